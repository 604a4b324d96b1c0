"""Features are compiled alone and run together."""

import numpy as np
import pandas as pd
import pytest

import f3nb as f3

rng = np.random.default_rng(0)
USERS = rng.integers(0, 40, 6000)
LOG = pd.DataFrame(
    {
        "user": USERS,
        "ts": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(6000), unit="min"),
        "clicked": (rng.random(6000) < np.linspace(0.05, 0.95, 40)[USERS]).astype(int),
        "price": rng.lognormal(size=6000),
    }
)
REQUESTS = LOG[["user", "ts", "clicked"]].iloc[3000:]


@pytest.fixture
def e():
    return f3.events("log", LOG, time="ts")


def ctr(e, size="7d", prior=1):
    window = e.by("user").window(size)
    return window.sum(e.clicked) / (window.count() + prior)


def id_of(expr):
    return f3.compile("f", expr).id


def run(*configs, **options):
    return f3.Runtime(f3.link(configs), {"log": LOG}, **options).backfill(REQUESTS)


class TestConfigs:
    def test_spelling_does_not_change_an_id(self, e):
        other = f3.events("log", LOG.astype({"user": "int32"}).assign(extra=1), time="ts")
        one = e.by("user").where(e.clicked == 1).where(e.price > 2).window("1d").count() + 1
        two = 1.0 + other.by("user").window("24h").where(other.price > 2).where(other.clicked == 1).count()
        assert f3.compile("one", one, owner="ads").id == f3.compile("two", two).id

    def test_meaning_does(self, e):
        n = e.by("user").window("1d").count()
        variants = [n, n - 1, 1 - n, e.by().window("1d").count(), e.by("user").window("1d", closed="both").count()]
        assert len({id_of(v) for v in variants}) == len(variants)

    def test_config_stands_alone(self, e):
        config = f3.Config.from_json(f3.compile("ctr", ctr(e)).to_json())
        seen = set()
        for node in config.nodes:
            assert set(node.inputs) <= seen
            seen.add(node.id)
        assert config.nodes[-1].id == config.id == id_of(ctr(e))

    def test_sharing_changes_cost_and_not_values(self, e):
        a, b = f3.compile("a", ctr(e)), f3.compile("b", ctr(e).log1p())
        assert len(f3.link([a, b]).nodes) < len(a.nodes) + len(b.nodes)
        assert run(b, a)["a"].to_numpy().tobytes() == run(a)["a"].to_numpy().tobytes()

    def test_a_failure_stays_with_its_feature(self, e):
        lost = f3.compile("lost", f3.events("gone", LOG, time="ts").by("user").window("1d").count())
        good = f3.compile("good", ctr(e))
        runtime = f3.Runtime(f3.link([lost, good]), {"log": LOG}, errors="isolate")
        out = runtime.backfill(REQUESTS)
        assert list(runtime.failures) == ["lost"]
        assert out["lost"].isna().all()
        assert out["good"].equals(run(good)["good"])

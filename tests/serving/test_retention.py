"""A trim changes no value without saying so, whatever the feature reads."""

import random

import pandas as pd
import pytest

import f3nb as f3
from f3nb.ir.durations import SECOND
from tests.runtime.features import Scope
from tests.runtime.helpers import assert_same_bits, bits
from tests.runtime.worlds import SPAN, START, World, make_world
from tests.serving.helpers import CLICKS, NOON, click, clicks, values


def day(number):
    return pd.Timestamp("2026-01-01", tz="UTC") + pd.Timedelta(days=number - 1)


def test_a_table_keeps_the_version_that_stood_until_a_correction_became_known(boot):
    rows = [(1, 1, 1), (2, 3, 2), (2, 2, 0), (3, 29, 3), (4, None, 4), (30, 30, 5), (1, 2, 6)]
    prices = pd.DataFrame([(1, day(at), seen and day(seen), bid) for at, seen, bid in rows])
    prices.columns = ["ad", "at", "seen", "bid"]
    table = f3.table("prices", prices, key="ad", time="at", known_at="seen")
    engine = boot({"bid": table.lookup("bid")}, {"prices": prices}, retention="5d")
    engine.trim()
    assert [values(engine, ad=1, ts=day(at))["bid"] for at in (1, 26, 29, 30)] == [None, 2, 3, 5]


def test_a_row_that_is_not_known_yet_expires_nothing(boot):
    source = f3.events("clicks", CLICKS.assign(seen=CLICKS.ts), time="ts", known_at="seen")
    engine = boot({"n": source.by("user_id").window("7d").count()}, {}, retention="7d")
    rows = [click(7, seen=NOON), click(7, ts="2026-03-01", seen=None), click(7, ts="2026-03-01", seen="2200-01-01")]
    engine.append("clicks", rows, None)
    engine.trim()
    assert values(engine) == {"n": 1}


def test_what_reaches_past_the_retention_is_named(boot):
    events = clicks.by("user_id")
    derived = f3.derive(clicks, before=events.window("2d").count())
    within = {
        "chain": derived.by("user_id").window("3d").max(derived.before),
        "first": events.where(f3.is_first(clicks.ad_id, within="2d")).window("3d").count(),
        "today": events.window(since=f3.now.floor("day")).count(),
    }
    beyond = {
        "long_chain": derived.by("user_id").window("4d").max(derived.before),
        "first_ever": events.where(f3.is_first(clicks.ad_id)).window("1d").count(),
        "month": events.window(since=f3.now.floor("month")).count(),
        "since_last": events.window(since=events.window("1d").last(clicks.ts)).count(),
        "session": events.window(session="30m").count(),
    }
    failures = boot(within | beyond, retention="5d").served.failures
    assert failures.keys() == beyond.keys()
    assert "6d back" in failures["long_chain"]
    assert "is_first a within" in failures["first_ever"]


def posted(table):
    rows = table.to_pylist()
    return [{name: it.isoformat() if hasattr(it, "isoformat") else it for name, it in row.items()} for row in rows]


def drawn_features(world, seed, pairs):
    """Mostly derived ones with short windows, since few of the usual draws have a reach that retention allows."""
    scope = Scope(world, random.Random(seed), 2)
    features = {}
    for number in range(pairs):
        log = scope.pick([world.log, world.late_log])
        value = Scope(world, scope.rng, 2, log).derived(scope.pick(["number", "condition", "text"]))
        window = log.by(scope.pick(["user", "flag"])).window(scope.pick(["10m", "30m"]), closed="both")
        features[f"derived_{number}"] = window.last_k(value, 50, keep_nulls=True)
        features[f"any_{number}"] = scope.build(scope.pick(["lookup", "last", "count", "last_k", "window_since"]))
    return features


@pytest.mark.parametrize(
    ("seed", "pairs"), [(0, 12), *[pytest.param(seed, 60, marks=pytest.mark.slow) for seed in (1, 2)]]
)
def test_random_features_have_a_runtimes_bits_through_posts_a_trim_and_a_restart(boot, seed, pairs):
    drawn = make_world(seed)
    times = [START + (SPAN - 90 * row) * SECOND for row in range(len(drawn.requests))]
    world = World(drawn.rows, drawn.asked | {"ts": times})
    features = drawn_features(world, seed, pairs)
    plan = f3.link(f3.compile(name, feature) for name, feature in features.items())
    runtime = f3.Runtime(plan, world.data)
    runtime.append("ads", changed := world.data["history"].take([0, 1, 2, 3]))
    expected = bits(runtime.backfill(world.requests))

    def served(engine):
        candidates = dict(zip(world.requests.column_names, world.requests.columns, strict=True))
        return bits(engine.score({}, candidates, lambda _: None).scores.to_pandas())

    files = {name: rows[: len(rows) // 3] for name, rows in world.data.items()}
    engine = boot(features, files, retention="90m")
    for name, rows in world.data.items():
        for start in range(len(files[name]), len(rows), 70):
            engine.append(name, posted(rows[start : start + 70]), None)
    engine.append("ads", posted(changed), None)
    assert_same_bits(plan, served(engine), expected)

    engine.trim()
    assert sum(len(run.table) for run in engine.journal.runs("log")) < 200
    trimmed = served(engine)
    engine = boot(features, files, retention="90m")
    engine.trim()
    assert_same_bits(plan, served(engine), trimmed)

    # Sums are added up in other blocks once rows are gone, which may change their last bits.
    exact = [name for name, it in plan.configs.items() if not any(node.operator.adds_blocks for node in it.nodes)]
    compared = 0
    for row, time in enumerate(times):
        whole = set(exact).difference(engine.served.reach.short_at(time, engine.horizons()))
        assert_same_bits(plan, *[{name: each[name][row] for name in whole} for each in (trimmed, expected)])
        compared += len(whole)
    assert compared > 15 * pairs

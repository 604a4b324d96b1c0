"""Aggregates that are kept between requests have the bits of new ones, and take bounded memory."""

import copy
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.kernels.families.aggregate_cache import NEEDED, RUN, TURN
from f3nb.runtime import aggregate_caches
from tests.runtime.features import AGGREGATES, random_configs
from tests.runtime.helpers import assert_same_bits, bits, plan_of
from tests.runtime.worlds import make_world


def events(count, seed, first=0, last=10_000):
    rng = np.random.default_rng(seed)
    columns = {"ts": pd.to_datetime(rng.integers(first, last, count), unit="s"), "ad": rng.zipf(1.3, count) % 150}
    x = np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count))
    return pd.DataFrame({**columns, "shop": rng.integers(0, 9, count), "x": x})


LOG, SHOPS = events(6000, 0), pd.DataFrame({"shop": range(9), "rate": np.arange(9.0)})
E, TABLE = f3.events("e", LOG, time="ts"), f3.table("shops", SHOPS, key="shop")
J = f3.derive(E, rate=TABLE.lookup("rate"))
DATA = {"e": LOG, "shops": SHOPS}


def aggregates(keyed, value):
    windows = [keyed.window("10m"), keyed.window("1h", offset="1m"), keyed.window(), keyed.window("2h", last=11)]
    names = ["count", "sum", "mean", "min", "max", "var", "std"]
    return [*[window.count() for window in windows], *[getattr(w, name)(value) for w in windows for name in names]]


EXPRS = [
    *aggregates(E.by("ad"), E.x),
    *aggregates(J.by("ad").where(J.rate > 3), J.rate),
    *aggregates(E.by("shop"), E.x),
]
PLAN = plan_of(**{f"f{i}": expr for i, expr in enumerate([*EXPRS, EXPRS[5].log1p() * EXPRS[-1]])})


def held(runtime):
    return [cache for own in runtime._state.binding.aggregate_caches._held.values() for cache in own]


def share_run(runtime):
    """Since it was last asked."""
    states = [lines.state for cache in held(runtime) for lines in cache.keys]
    run, needed = (sum(state[field] for state in states) for field in (RUN, NEEDED))
    for state in states:
        state[[RUN, NEEDED]] = 0
    return run / needed


def ask(rng, count=70):
    at = pd.Timestamp(rng.choice([9_000, 10_000]) + rng.randrange(40), unit="s")
    return {"ts": at}, {
        "ad": [rng.choice([None, *range(160)]) for _ in range(count)],
        "shop": rng.choices(range(10), k=count),
    }


def check(runtime, request, candidates, **options):
    expected = runtime.backfill(pd.DataFrame({**candidates, **request}), **options)
    assert_same_bits(runtime.plan, bits(runtime.score(request, candidates, **options).to_pandas()), bits(expected))


@pytest.mark.parametrize("lines", [70, 97, 2**14])
def test_through_appends_corrections_and_swaps(monkeypatch, seed, lines):
    monkeypatch.setattr(aggregate_caches, "MOST_LINES", lines)
    rng, runtime = random.Random(seed), f3.Runtime(PLAN, DATA)
    for step in range(45):
        check(runtime, *ask(rng, rng.choice([2, 64, 70])))
        assert [len(cache.keys) for cache in held(runtime)] == [2]
        if step % 9 == 8:
            runtime.append("shops", {"shop": [rng.randrange(9)], "rate": [rng.random() * 9]})
        elif step % 20 == 19:
            runtime.swap(PLAN.remove(f"f{step}"))
        elif step % 2:
            rows = events(rng.choice([1, 5, 900]), step, first=rng.choice([0, 9_990]))
            runtime.append("e", rows.assign(ad=rows.ad + step % 11))


def test_only_windows_whose_events_changed_are_computed_again():
    runtime = f3.Runtime(PLAN, DATA)
    request, candidates = {"ts": pd.Timestamp(10_000, unit="s"), "shop": 0}, {"ad": list(range(100))}
    for change, low, high in [(None, 1, 1), (None, 0, 0), ("time", 0.001, 0.1), ("append", 0.01, 0.01)]:
        if change == "time":
            request["ts"] += pd.Timedelta("3s")
        if change == "append":
            runtime.append("e", events(1, 0).assign(ad=17))
        check(runtime, request, candidates)
        assert low <= share_run(runtime) <= high


def test_any_feature_keeps_its_bits(monkeypatch, seed):
    monkeypatch.setattr("f3nb.plan.cached_aggregates.FEWEST", 1)
    monkeypatch.setattr(aggregate_caches, "MOST_LINES", 64)
    world, rng = make_world(seed, events=1200, requests=60), random.Random(seed)
    plan = f3.link(random_configs(world, seed, ["count", "sum", "mean", "std", "max"] * 12 + AGGREGATES, depth=2))
    runtime, requests = f3.Runtime(plan, {**world.data, "log": world.data["log"][:900]}), world.requests
    for start in range(900, 1200, 75):
        for row in rng.sample(range(len(requests)), 2):
            spelt_out = requests.drop_columns("ts").append_column("ts", requests["ts"].take([row] * len(requests)))
            scores = runtime.score(requests.select(["ts"]).to_pylist()[row], requests.drop_columns("ts"))
            assert_same_bits(plan, bits(scores.to_pandas()), bits(runtime.backfill(spelt_out)))
        runtime.append("log", world.data["log"][start : start + 75])
    assert held(runtime)


def test_a_copy_sees_what_the_other_appends():
    runtime, asked = f3.Runtime(PLAN, DATA), ask(random.Random(0))
    other = copy.copy(runtime)
    for step in range(4):
        check(runtime, *asked)
        other.append("e", events(300, step))
        if step == 1:
            other.swap(PLAN.remove("f0"))
        check(other, *asked)


def test_threads_never_share_a_cache():
    runtime, rng, together = f3.Runtime(PLAN, DATA), random.Random(0), threading.Barrier(4, timeout=30)
    asked = [ask(rng, 600) for _ in range(12)]
    expected = [runtime.backfill(pd.DataFrame({**own, **shared})).to_numpy() for shared, own in asked]

    def work(first):
        together.wait()
        for turn in range(first, first + 60):
            np.testing.assert_array_equal(runtime.score(*asked[turn % 12]).dense, expected[turn % 12])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4), timeout=60))


def test_caches_are_bounded_and_go_to_the_requests_that_are_made(monkeypatch):
    monkeypatch.setattr(aggregate_caches, "MOST_BYTES", 3 * 2**20)
    monkeypatch.setattr(aggregate_caches, "MOST_BYTES_FOR_A_KEY", 2**20)
    monkeypatch.setattr(aggregate_caches, "TERM", 8)
    runtime, asked = f3.Runtime(PLAN, DATA), ask(random.Random(0), 5)
    for first in range(6):
        check(runtime, *asked, features=PLAN.features[first:32])
        assert 0 < sum(cache.nbytes for cache in held(runtime)) <= 3 * 2**20
    before = held(runtime)
    for _ in range(20):
        runtime.score(*asked, features=PLAN.features[5:32])
    assert len(held(runtime)) == 1
    assert held(runtime)[0] not in before


def test_more_candidates_than_lines_go_without(monkeypatch):
    monkeypatch.setattr(aggregate_caches, "MOST_LINES", 69)
    runtime = f3.Runtime(PLAN, DATA)
    check(runtime, *ask(random.Random(0), 70))
    assert not held(runtime)


def test_a_cache_that_gains_nothing_rests(monkeypatch):
    monkeypatch.setattr(aggregate_caches, "TERM", 2)
    runtime, used = f3.Runtime(PLAN, DATA), []
    for turn in range(35):
        check(runtime, {"ts": pd.Timestamp(9_000, unit="s"), "shop": 0}, {"ad": [2 * turn, 2 * turn + 1]})
        used.append(held(runtime)[0].keys[0].state[TURN])
    assert used == [1, 2, *[2] * 32, 3]


@pytest.mark.parametrize("keys_with_room", [1, 2])
def test_keys_that_would_fill_all_the_room_share_it(monkeypatch, keys_with_room):
    monkeypatch.setattr(aggregate_caches, "MOST_BYTES", keys_with_room * 2**18)
    monkeypatch.setattr(aggregate_caches, "MOST_BYTES_FOR_A_KEY", 2**18)
    runtime = f3.Runtime(PLAN, DATA)
    check(runtime, *ask(random.Random(0)))
    assert 0 < sum(cache.nbytes for cache in held(runtime)) <= keys_with_room * 2**18

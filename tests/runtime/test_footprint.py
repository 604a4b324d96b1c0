"""Memory follows the events, however many keys there are and however the rows came."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from tests.runtime.helpers import bits, plan_of


def events(rng, count, keys):
    """A few keys are busy, and every row may be late."""
    times = pd.Timestamp(0) + pd.to_timedelta(rng.integers(0, 1000, count), unit="s")
    key = np.where(rng.random(count) < 0.2, rng.integers(0, 5, count), rng.integers(0, keys, count))
    known = times + pd.to_timedelta(rng.integers(0, 50, count), unit="s")
    return pd.DataFrame({"k": key, "ts": times, "known": known, "x": rng.random(count)})


E = f3.events("e", events(np.random.default_rng(0), 5, 5), time="ts")
FILTERED = plan_of(**{f"f{n}": E.by("k").where((E.x * 40).floor() == n).window().sum(E.x) for n in range(40)})


@pytest.mark.parametrize("kind", ["plain", "delayed", "derived"])
def test_appends_give_the_bits_of_a_new_runtime_whatever_share_of_keys_a_filter_has(kind):
    rng = np.random.default_rng(1)
    batches = [events(rng, 6000, 50_000)]
    e = f3.events("e", batches[0], time="ts", known_at="known" if kind == "delayed" else None)
    # A late row changes this in others, which then move between the filters.
    e = f3.derive(e, before=e.by("k").window().sum(e.x))
    share = (e.before + e.x) % 1 if kind == "derived" else e.x
    windows = [e.by("k").where(share < most).window("10m") for most in (0.0005, 0.02, 0.1, 0.6, 2)]
    sums = {f"sum{n}": window.sum(e.x) for n, window in enumerate(windows)}
    more = {f"last{n}": window.last(e.k) for n, window in enumerate(windows)}
    runtime = f3.Runtime(plan_of(**sums), {"e": batches[0]})
    for step, count in enumerate([1, 70, *[200] * 12, 30_000, 1, 64, 500]):
        batches.append(events(rng, count, 50_000 + 1000 * step))
        runtime.append("e", batches[-1])
        if step == 8:
            runtime.swap(plan_of(**sums, **more))
        if step % 4 == 1:
            rows = pd.concat(batches)
            requests = pd.concat([rows, events(rng, 100, 10**6)]).assign(ts=lambda it: it.ts + pd.Timedelta("1m"))
            assert bits(runtime.backfill(requests)) == bits(f3.Runtime(runtime.plan, {"e": rows}).backfill(requests))
    last = rows.sort_values("ts", kind="stable").groupby("k").x.sum()
    runtime.swap(plan_of(rare=e.by("k").where(e.x < 0.02).window().sum(e.x), all=e.by("k").window().sum(e.x)))
    scores = runtime.score({"ts": "now"}, {"k": last.index})
    assert np.allclose(scores["all"], last)
    assert np.allclose(scores["rare"], rows.x.where(rows.x < 0.02).groupby(rows.k).sum())


@pytest.mark.parametrize("most", [0, 0.01, 0.3])
def test_a_filter_that_few_keys_pass_counts_what_a_join_does(most):
    rng = np.random.default_rng(5)
    rows, requests = events(rng, 20_000, 50_000), events(rng, 3000, 60_000).query("k >= 5 or x < 0.05")[["k", "ts"]]
    runtime = f3.Runtime(plan_of(n=E.by("k").where(E.x < most).window("5m").count()), {"e": rows[:15_000]})
    runtime.append("e", rows[15_000:])
    pairs = requests.reset_index().merge(rows[rows.x < most], on="k")
    inside = pairs[(pairs.ts_x - pairs.ts_y).between(pd.Timedelta(0), pd.Timedelta("5m"), inclusive="right")]
    expected = inside.groupby("index").size().reindex(requests.index, fill_value=0)
    assert runtime.backfill(requests)["n"].tolist() == expected.tolist()


def test_filters_take_no_memory_for_keys_without_events():
    rows, whole = events(np.random.default_rng(2), 100_000, 100_000), plan_of(f=E.by("k").window().sum(E.x))
    assert f3.Runtime(FILTERED, {"e": rows}).index_bytes < 1.5 * f3.Runtime(whole, {"e": rows}).index_bytes


def test_memory_follows_many_appends_and_is_reported_truly():
    rows = events(np.random.default_rng(3), 200_000, 30_000)
    fresh = f3.Runtime(FILTERED, {"e": rows})
    fresh.append("e", rows[:1])
    tracemalloc.start()
    try:
        runtime = f3.Runtime(FILTERED, {"e": rows[:100_000]})
        sizes = [runtime.index_bytes]
        for start in range(100_000, len(rows), 1000):
            runtime.append("e", rows[start : start + 1000])
            sizes.append(runtime.index_bytes)
        held = tracemalloc.get_traced_memory()[0]
        runtime.swap(f3.link([]))
        held -= tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held == pytest.approx(sizes[-1], rel=0.1)
    assert sizes[-1] < 1.5 * fresh.index_bytes
    assert max(np.divide(sizes[1:], sizes[:-1])) < 1.15


def test_single_rows_give_the_bits_of_a_new_runtime():
    rows = events(np.random.default_rng(4), 300, 40).assign(
        big=lambda it: 2**60 + it.k % 3,
        word=lambda it: (it.k % 4).map({0: "a", 1: "b", 2: "c"}),
        narrow=lambda it: (it.k % 5).astype("float32"),
        known=lambda it: it.known.where(it.x < 0.9),
    )
    e = f3.events("e", rows, time="ts", known_at="known")
    d = f3.derive(e, before=e.by("k").window().count())
    plan = plan_of(
        wide=e.by("big", "word").window().max(e.big + e.k),
        narrow=e.by("narrow").where(e.big > 2**60).where(e.narrow != 1).window("5m").sum(e.x * 2),
        everyone=e.by().where(e.word != "a").window().n_unique(e.big),
        derived=d.by("k").where(d.before > 1).window().sum(d.before + d.x),
    )
    runtime, requests = f3.Runtime(plan, {"e": rows[:3]}), rows.assign(ts=rows.ts + pd.Timedelta("1m"))
    for row in range(3, len(rows)):
        runtime.append("e", rows[row : row + 1])
    assert bits(runtime.backfill(requests)) == bits(f3.Runtime(plan, {"e": rows}).backfill(requests))

"""What `score` remembers of long windows changes no bit. A backfill remembers nothing, and so is the yardstick."""

import copy
import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.kernels.shelf import TAKEN
from f3nb.runtime import long_windows
from f3nb.runtime.index.streams import Stream
from tests.runtime.helpers import assert_same_bits, bits, plan_of

SIZE, SPAN = 24_000, 12_000
NUMBERS = ["few", "many", "rising", "serial", "skewed", "rare", "wide", "unsigned", "narrow"]


def at(seconds):
    return pd.to_datetime(seconds, unit="s")


def events(rng, seconds, keys=None):
    """Key 0 is hot, key 1 has some hundred events, and the others a few. Times tie."""
    count = len(seconds)

    def with_gaps(values, share=0.1):
        return pd.arrays.ArrowExtensionArray(pa.array(values, mask=rng.random(count) < share))

    skewed = rng.zipf(1.3, count) % 10**6
    columns = {
        "k": rng.choice(5, count, p=[0.9, 0.085, 0.005, 0.005, 0.005]) if keys is None else keys,
        "ts": at(seconds),
        "seen": at(seconds + rng.integers(300, size=count)),
        "item": rng.integers(40, size=count),
        "few": with_gaps(rng.choice([-0.0, 0.0, 1.5, 7.0], count)),
        "many": with_gaps(rng.normal(size=count)),
        "rising": seconds + rng.random(count),
        "serial": with_gaps(seconds - 5000 + rng.integers(9, size=count)),
        "skewed": skewed,
        "rare": with_gaps(rng.integers(3, size=count), 0.9998),
        "wide": with_gaps(rng.choice([-(2**63), 2**63 - 5000, 0], count) + rng.integers(5000, size=count)),
        "unsigned": np.uint64(2**64 - 1) - skewed.astype(np.uint64),
        "narrow": rng.integers(9000, size=count).astype(np.float32) / 10,
        "word": with_gaps(skewed.astype(str)),
        "weight": with_gaps(rng.choice([-1.0, 0.0, 0.1, 2.0], count) * 1e20 ** (rng.random(count) < 1e-4)),
        "tags": pd.arrays.ArrowExtensionArray(pa.FixedSizeListArray.from_arrays(rng.integers(9, size=2 * count), 2)),
    }
    return pd.DataFrame(columns)


def aggregates(window, log, names):
    exprs = [window.top_k(log.tags, 2), window.n_unique(log.word, log.few)]
    for x in map(log.__getitem__, names):
        exprs += [window.n_unique(x), window.entropy(x), window.mode(x), window.top_k(x, 4)]
        exprs += [window.top_k(x, 3, log.weight)]
    for x in [log[name] for name in names if name != "word"]:
        exprs += [window.quantile(x, q) for q in (0, 0.5, 0.9, 1)]
    return exprs


def plan_from(exprs):
    return plan_of(**{f"f{i}": expr for i, expr in enumerate(exprs)})


def assert_scores_as_backfill(runtime, second, keys=(0, 1, 0, 2, 9, 0)):
    """With the key among the candidates, and in the request."""
    requests = pd.DataFrame({"k": keys, "ts": at(second)})
    expected = runtime.backfill(requests)
    request, candidates = ({}, requests) if np.ndim(second) else ({"ts": at(second)}, requests[["k"]])
    assert_same_bits(runtime.plan, bits(runtime.score(request, candidates).to_pandas()), bits(expected))
    assert_same_bits(runtime.plan, bits(runtime.score(requests.iloc[0]).to_pandas()), bits(expected[:1]))


def remembered_bytes(runtime):
    binding = runtime._state.binding
    return binding.long_windows.shelf(binding.stream).words[TAKEN]


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture
def rows(rng):
    return events(rng, np.sort(rng.integers(SPAN, size=SIZE)))


@pytest.mark.parametrize("known_at", [None, "seen"])
def test_windows_that_move_either_way_while_rows_come_in_time_and_late(seed, rows, known_at):
    rng = np.random.default_rng(seed)
    log = f3.events("log", rows, time="ts", known_at=known_at)
    key = log.by("k")
    windows = [key.window(), key.window("6000s", offset="20s"), key.window(last=5000)]
    names = np.array_split(rng.permutation([*NUMBERS, "word"]), len(windows))
    plan = plan_from([expr for pair in zip(windows, names, strict=True) for expr in aggregates(pair[0], log, pair[1])])
    runtime, now = f3.Runtime(plan, {"log": rows}), SPAN - 300
    for step, lateness in [(0, 0), (1, 0), (-9, 0), (400, 0), (5, 1), (0, 30), (-7, 9), (9, 60), (1, 9000), (300, 300)]:
        now += step
        if lateness:
            runtime.append("log", events(rng, now - rng.integers(lateness, size=min(3 * lateness, 700))))
        assert_scores_as_backfill(runtime, now)
    assert remembered_bytes(runtime) > 0


@pytest.mark.parametrize("times", [6, 80])
def test_candidates_with_times_of_their_own(rng, rows, times):
    log = f3.events("log", rows, time="ts")
    runtime = f3.Runtime(plan_from(aggregates(log.by("k").window("5000s"), log, ["rising", "word"])), {"log": rows})
    assert_scores_as_backfill(runtime, rng.integers(SPAN - 900, SPAN, size=times), np.arange(times) % 3 // 2)


def test_a_window_that_turns_over_and_meets_values_of_another_kind(rng):
    seconds = np.arange(15_000)
    ids = np.where(seconds < 9000, seconds, 2**60 + seconds)
    rows = pd.DataFrame({"k": 0, "ts": at(seconds), "id": ids, "half": np.where(seconds == 13_000, 0.5, np.nan)})
    log = f3.events("log", rows, time="ts")
    window, mixed = log.by("k").window("4500s"), log.half.fill_null(log.id)
    plan = plan_from([window.n_unique(log.id), window.top_k(mixed, 2), window.entropy(mixed), window.median(log.id)])
    runtime = f3.Runtime(plan, {"log": rows})
    for now in np.cumsum(rng.integers(500, size=45)) + 4000:
        assert_scores_as_backfill(runtime, now, [0, 0])


def test_corrections_swaps_and_copies(rng, rows):
    prices = pd.DataFrame({"item": np.arange(40), "price": np.arange(40.0)})
    plain, table = f3.events("log", rows, time="ts"), f3.table("prices", prices, key="item")
    log = f3.derive(plain, price=table.lookup("price"), before=plain.by("item").window("500s").count())
    exprs = aggregates(log.by("k").window(), log, ["price", "before"])
    exprs += aggregates(log.by("k").where(log.price > 3).window(), log, ["few"])
    runtime = f3.Runtime(plan_from(exprs), {"log": rows, "prices": prices})
    twin = copy.copy(runtime)
    for change in [
        lambda: None,
        lambda: runtime.append("prices", {"item": [39], "price": [1.0]}),
        lambda: runtime.append("prices", {"item": [1, 2], "price": [50.0, 50.0]}),
        lambda: twin.append("log", events(rng, np.array([SPAN - 400]), keys=4)),
        lambda: twin.swap(plan_from(exprs[::-1])),
        lambda: twin.append("log", events(rng, np.full(50, SPAN - 1))),
        lambda: runtime.swap(runtime.plan, {"log": rows.assign(few=rows["many"])}),
    ]:
        change()
        assert_scores_as_backfill(runtime, SPAN, [0, 1])
        assert_scores_as_backfill(twin, SPAN, [0, 1])


@pytest.mark.parametrize("most_bytes", [50_000, 2_000_000])
def test_threads_share_a_memory_that_stays_within_its_bound(rng, rows, most_bytes, monkeypatch):
    monkeypatch.setattr(long_windows, "MOST_BYTES", most_bytes)
    log = f3.events("log", rows, time="ts")
    runtime = f3.Runtime(plan_from(aggregates(log.by("k").window("9000s"), log, ["many", "word"])), {"log": rows})
    requests = pd.DataFrame({"k": 0, "ts": at(SPAN - 200 + np.arange(100) + rng.integers(20, size=100))})
    expected, later = runtime.backfill(requests), [events(rng, np.full(200, SPAN + i)) for i in range(10)]

    def score(row):
        if row % 10 == 0:
            runtime.append("log", later[row // 10])
        return runtime.score(requests.iloc[row])

    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(score, range(len(requests)), timeout=60))
    assert_same_bits(runtime.plan, bits(pd.concat([each.to_pandas() for each in scores])), bits(expected))
    assert 0 < remembered_bytes(runtime) <= most_bytes


def test_a_window_is_remembered_once_and_freed_with_its_runtime(rng, rows):
    log = f3.events("log", rows, time="ts")
    window = log.by("k").window()
    runtime = f3.Runtime(plan_from([window.n_unique(log.many), window.entropy(log.many)]), {"log": rows})
    runtime.score({"k": 2, "ts": at(SPAN)})
    tracemalloc.start()
    try:
        runtime.score({"k": 0, "ts": at(SPAN - 9)}, features=["f0"])
        held = remembered_bytes(runtime)
        runtime.score({"k": 0, "ts": at(SPAN)})
        assert remembered_bytes(runtime) == held > 300_000
        before = tracemalloc.take_snapshot()
        del runtime
        gc.collect()
        # By line, since other tests' finalisers and threads may allocate meanwhile.
        changes = tracemalloc.take_snapshot().compare_to(before, "lineno")
        assert sum(-change.size_diff for change in changes if change.size_diff < 0) >= held
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pattern", ["rising", "falling", "equal", "peak", "saw", "mostly null"])
def test_quantiles_of_values_in_awkward_orders_are_numpys(pattern):
    """Both a score and a lone row of a backfill select them."""
    place = np.arange(SIZE, dtype=float)
    x = {"rising": place, "falling": -place, "equal": place * 0, "peak": -abs(place - SPAN), "saw": place % 64}
    x = x.get(pattern, np.where(place % 999, np.nan, place))
    rows = pd.DataFrame({"k": 0, "ts": at(place), "x": x})
    log, shares = f3.events("log", rows, time="ts"), [0, 0.001, 0.3, 0.5, 0.999, 1]
    runtime = f3.Runtime(plan_from([log.by("k").window().quantile(log.x, q) for q in shares]), {"log": rows})
    for length in (1, 9, 127, 300, SIZE):
        assert_scores_as_backfill(runtime, length, [0, 0])
        found = runtime.score({"k": 0, "ts": at(length)}).dense[0]
        np.testing.assert_allclose(found, np.nanquantile(x[:length], shares), rtol=1e-12)


def test_while_its_kernel_is_not_compiled_keys_are_measured_only_now_and_then(monkeypatch):
    measured, longest = [], Stream.longest.fget
    monkeypatch.setattr(Stream, "longest", property(lambda stream: measured.append(stream) or longest(stream)))
    monkeypatch.setattr(long_windows.answer, "address", 0)
    monkeypatch.setattr(long_windows.answer, "is_cached", lambda: bool(measured[1:]))
    rows = pd.DataFrame({"k": 0, "ts": at(np.arange(4600)), "x": np.arange(4600.0)})
    log = f3.events("log", rows, time="ts")
    runtime = f3.Runtime(plan_from([log.by("k").window().median(log.x)]), {"log": rows[:100]})
    for start in range(100, len(rows), 500):
        assert runtime.score({"k": 0, "ts": at(SPAN)}).dense.item() == (start - 1) / 2
        assert len(measured) == 1
        runtime.append("log", rows[start : start + 500])
    assert runtime.score({"k": 0, "ts": at(SPAN)}).dense.item() == (len(rows) - 1) / 2
    assert remembered_bytes(runtime) > 0

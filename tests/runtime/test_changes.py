"""Appends and swaps: all or nothing, atomic to other threads, and no more work than they need."""

import copy
import gc
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.runtime.index.streams import Stream
from tests.runtime.helpers import asks, bits, listed, log, plan_of

EVENTS = log((1, 0, 2.0), (2, 0, 3.0))
E = f3.events("e", EVENTS.assign(y=1, word="a"), time="ts")
W = E.by("k").window()
PLAN = plan_of(total=W.sum(E.x), everyone=E.by().window().count())
REQUESTS = asks((1, 999), (2, 999))
UNCHANGED = {"total": [2, 3], "everyone": [2, 2]}


@pytest.fixture
def runtime():
    return f3.Runtime(PLAN, {"e": EVENTS})


def state(runtime):
    return {name: listed(column) for name, column in runtime.backfill(REQUESTS).items()}


class TestAppend:
    def test_events_are_never_deduplicated(self, runtime):
        runtime.append("e", EVENTS)
        runtime.append("e", EVENTS[:0])
        assert state(runtime) == {"total": [4, 6], "everyone": [4, 4]}

    def test_a_row_replaces_its_key_in_a_table_without_time(self):
        table = f3.table("t", EVENTS, key="k")
        runtime = f3.Runtime(plan_of(x=table.lookup("x")), {"t": EVENTS})
        runtime.append("t", log((1, 0, 7.0), (2, 0, None), (1, 0, 8.0)))
        assert state(runtime) == {"x": [8, None]}
        runtime.swap(f3.link([]))
        runtime.swap(plan_of(x=table.lookup("x") + 1))
        assert state(runtime) == {"x": [9, None]}

    @pytest.mark.parametrize(
        ("source", "rows", "message"),
        [
            ("e", log((1, 1, 1.0), (1, None, 1.0)), "'ts'"),
            ("e", log((1, 1, 1.0), (1.5, 1, 1.0)), "'k'"),
            ("e", log((1, 1, "a")), "'x'"),
            ("e", asks((1, 1)), "'x'"),
            ("e", EVENTS.set_index("k"), "reset_index"),
            ("e", pd.concat([EVENTS, EVENTS["x"]], axis=1), "Several columns"),
            ("ee", EVENTS, "Did you mean 'e'"),
        ],
    )
    def test_a_bad_batch_adds_nothing(self, runtime, source, rows, message):
        with pytest.raises(f3.F3Error, match=message):
            runtime.append(source, rows, before_commit=pytest.fail)
        assert state(runtime) == UNCHANGED

    def test_before_commit_runs_first_and_can_stop_the_append(self, runtime):
        seen = []
        with pytest.raises(ZeroDivisionError):
            runtime.append("e", EVENTS, before_commit=lambda: 1 / 0)
        runtime.append("e", EVENTS, before_commit=lambda: seen.append(state(runtime)))
        assert (seen, state(runtime)["total"]) == ([UNCHANGED], [4, 6])

    def test_a_later_plan_reads_columns_that_nothing_read_when_they_came(self):
        runtime = f3.Runtime(PLAN, {"e": EVENTS.assign(y=1)})
        runtime.append("e", EVENTS)
        runtime.append("e", EVENTS.assign(y=10))
        runtime.swap(plan_of(y=W.sum(E.y), n=W.count()))
        assert state(runtime) == {"y": [11, 11], "n": [3, 3]}

    def test_many_small_batches_of_mixed_storage_keep_their_values(self, monkeypatch):
        monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 2)
        runtime = f3.Runtime(PLAN, {"e": EVENTS.assign(y=0)})
        given = [2**53 + 1, 1.0, 2**64 - 1, -1, None, 5, True, 7]
        for value in given:
            runtime.append("e", EVENTS[:1].assign(y=value))
        runtime.swap(plan_of(y=W.last_k(E.y, 9)))
        assert state(runtime)["y"][0] == [*[value for value in reversed(given) if value is not None], 0]

    @pytest.mark.parametrize(
        ("given", "held"), [([1, 2.5, 3, None], 1), ([2**53, 2.0, 3, 4], 4), ([1, np.float32(0.5), 3, 4], 4)]
    )
    def test_integers_are_merged_with_floats_that_hold_them(self, monkeypatch, given, held):
        monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 4)
        monkeypatch.setattr("f3nb.runtime.index.small_batches.FEW_ROWS", 0)
        runtime = f3.Runtime(PLAN, {"e": EVENTS.assign(y=0)})
        for value in [*given, 0]:
            runtime.append("e", EVENTS[:1].assign(y=value))
        runtime.swap(plan_of(y=W.sum(E.y)))
        assert state(runtime)["y"][0] == pytest.approx(sum(filter(None, given)))
        assert len(runtime._state.binding.logs["e"]._batches) == held + 2

    def test_batches_with_different_columns_are_not_filled_with_nulls(self, runtime):
        rows = pa.table(log(*[(1, 0, 0.0)] * 200))
        before = pa.total_allocated_bytes()
        for number in range(257):
            runtime.append("e", rows.append_column(f"only{number}", rows["x"]))
        assert pa.total_allocated_bytes() - before < 2 * 257 * rows.nbytes

    def test_many_small_files_are_still_read_by_the_plans_types(self, tmp_path, monkeypatch):
        monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 2)
        (path := tmp_path / "rows.csv").write_text("k,ts,x,word\n1,1970-01-01T00:00:01,1,1.50\n")
        runtime = f3.Runtime(PLAN, {"e": EVENTS.assign(word="a")})
        for _ in range(2):
            runtime.append("e", path)
        runtime.swap(plan_of(words=W.last_k(E.word, 9)))
        assert state(runtime)["words"][0] == ["1.50", "1.50", "a"]

    def test_progress_may_score_while_another_thread_waits_to_append(self, runtime):
        writer = threading.Thread(target=runtime.append, args=("e", EVENTS), daemon=True)

        def progress(*_):
            writer.start()
            writer.join(0.1)
            runtime.score({"k": 1, "ts": "now"})

        reader = threading.Thread(target=runtime.backfill, args=(REQUESTS,), kwargs={"progress": progress}, daemon=True)
        reader.start()
        reader.join(30)
        assert not reader.is_alive()
        writer.join(30)
        assert state(runtime)["total"] == [4, 6]

    def test_progress_cannot_change_the_runtime(self, runtime):
        for change in (lambda *_: runtime.append("e", EVENTS), lambda *_: runtime.swap(PLAN)):
            with pytest.raises(f3.F3Error, match="progress function cannot change"):
                runtime.backfill(REQUESTS, progress=change)
        assert state(runtime)["total"] == [2, 3]


class TestSwap:
    @pytest.fixture
    def streams_built(self, monkeypatch):
        built, build = [], Stream.__init__
        monkeypatch.setattr(Stream, "__init__", lambda *args, **more: built.append(build(*args, **more)))
        return built

    def test_data_for_a_bound_source_replaces_its_rows(self, runtime):
        runtime.append("e", EVENTS)
        runtime.swap(PLAN, {"e": log((2, 0, 9.0))})
        assert state(runtime) == {"total": [0, 9], "everyone": [1, 1]}

    def test_indexes_are_reused_however_the_plan_was_built(self, runtime, streams_built):
        runtime.swap(plan_of(mean=E.by("k").window("1h").mean(E.x), n=E.by().window("1d").count().log1p()))
        assert len(streams_built) == 0
        runtime.swap(runtime.plan.add(f3.compile("large", W.where(E.x > 2).count())))
        assert len(streams_built) == 1
        assert state(runtime)["large"] == [0, 1]

    def test_indexes_that_no_feature_needs_are_freed(self):
        rows = 20_000
        events = pd.DataFrame({"k": np.arange(rows) % 50, "x": 1.0, "ts": pd.Timestamp(0)})
        large = plan_of(**{f"f{n}": W.where(E.x > -n).std(E.x + n) for n in range(10)}, total=W.sum(E.x))
        for plan in (PLAN, large):  # Kernels stay once they are loaded, which must not count.
            state(f3.Runtime(plan, {"e": events}))
        tracemalloc.start()
        try:
            runtime = f3.Runtime(PLAN, {"e": events})
            sizes, held = [], []
            for plan in [PLAN, large, PLAN]:
                runtime.swap(plan)
                state(runtime)
                gc.collect()
                sizes.append(runtime.index_bytes)
                held.append(tracemalloc.get_traced_memory()[0])
        finally:
            tracemalloc.stop()
        assert sizes[0] == sizes[2] < sizes[1] / 4
        assert held[2] - held[0] < (held[1] - held[0]) / 10


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_switching")
def test_readers_see_whole_batches_and_whole_plans():
    """Each batch adds a 1 to each of 20 keys, and each plan multiplies by its own factor."""

    def batch(number):
        return log(*[(key, 500 - number % 7, 1.0) for key in range(20)]).assign(word=f"batch {number}")

    def plan(factor):
        kept = W.where(E.x > -factor)
        exprs = [W.sum(E.x), kept.count(), kept.n_unique(E.word), E.by().window().count() / 20]
        return plan_of(**{f"f{n}": expr * factor for n, expr in enumerate(exprs)}, words=W.last_k(E.word, 999))

    plans = {factor: plan(factor) for factor in (1, 1000, 10**6)}
    factors = {each.id: factor for factor, each in plans.items()}
    runtime, done, was_read = f3.Runtime(plans[1], {"e": batch(0)}), threading.Event(), threading.Event()
    requests = asks(*[(key, 999) for key in range(20)])

    def read(scoring):
        counts = []
        while not done.is_set():
            scores = runtime.score({}, requests) if scoring else None
            frame = scores.to_pandas() if scoring else runtime.backfill(requests)
            (batches,) = {len(words) for words in listed(frame.pop("words"))}
            (value,) = set(frame.to_numpy().ravel())
            assert value / batches in ([factors[scores.plan_id]] if scoring else plans)
            counts.append(batches)
            was_read.set()
        return counts

    def append(numbers):
        for number in numbers:
            # Keeps the writers from finishing before the readers have begun.
            was_read.wait(1)
            was_read.clear()
            runtime.append("e", batch(number))

    with ThreadPoolExecutor(5) as pool:
        readers = [pool.submit(read, scoring) for scoring in (True, False)]
        writers = [
            pool.submit(append, range(1, 30)),
            pool.submit(append, range(30, 60)),
            pool.submit(lambda: [runtime.swap(each) for each in [*plans.values()] * 10]),
        ]
        try:
            for writer in writers:
                writer.result(60)
        finally:
            done.set()
        seen = [reader.result() for reader in readers]
    assert all(counts == sorted(counts) for counts in seen)
    assert len({*seen[0], *seen[1]}) > 2
    assert set(runtime.backfill(requests)["f0"]) == {60 * 10**6}


@pytest.mark.parametrize("added", [{"ad": [2], "price": [9.0]}, {"ad": [7], "price": [9.0]}])
def test_a_joined_table_takes_its_first_row_after_any_number_of_events(added):
    table, rows = pd.DataFrame({"ad": [3, 1, 2], "price": [1.0, 2.0, 4.0]}), log((1, 0, 2), (1, 1, 7), (1, 2, 3))
    ads = f3.table("ads", table, key="ad")
    e = f3.derive(f3.events("e", rows, time="ts"), price=ads.lookup("price", ad=f3.request("x", int)))
    plan = plan_of(spent=e.by("k").window().sum(e.price), price=ads.lookup("price"))
    runtime, requests = f3.Runtime(plan, {"ads": table, "e": rows[:1]}), asks(*[(1, 9)] * 4).assign(ad=[1, 2, 7, 8])
    runtime.append("e", rows[1:])
    before = runtime.index_bytes
    runtime.append("ads", added)
    assert runtime.index_bytes > before
    final = pd.concat([table, pd.DataFrame(added)]).drop_duplicates("ad", keep="last")
    assert bits(runtime.backfill(requests)) == bits(f3.Runtime(plan, {"ads": final, "e": rows}).backfill(requests))


def test_a_join_and_a_lookup_of_one_column_share_their_index():
    table, rows = pd.DataFrame({"x": range(10_000), "price": 1.0}), log((1, 0, 2))
    price = f3.table("ads", table, key="x").lookup("price")
    e = f3.derive(f3.events("e", rows, time="ts"), price=price)
    plan = plan_of(spent=e.by("k").window().sum(e.price), price=price)
    both, one = [f3.Runtime(each, {"ads": table, "e": rows}).index_bytes for each in (plan, plan.remove("spent"))]
    assert both < 1.05 * one


def test_a_shallow_copy_shares_appends_until_it_swaps():
    table, rows, request = {"x": [1, 2], "price": [1.0, 2.0]}, log((1, 0, 2)), asks((1, 9))
    e = f3.derive(f3.events("e", rows, time="ts"), price=f3.table("ads", table, key="x").lookup("price"))
    first = f3.Runtime(plan_of(f=e.by("k").window().sum(e.price)), {"ads": table, "e": rows})
    second = copy.copy(first)
    second.append("ads", {"x": [2], "price": [5.0]})
    assert [listed(each.backfill(request)["f"]) for each in (first, second)] == [[5], [5]]
    second.swap(second.plan.add(f3.compile("g", e.by("k").window().count())))
    second.append("e", log(*[(1, 1, 1)] * 100))
    first.append("e", log((1, 1, 2)))
    assert [listed(each.backfill(request)["f"]) for each in (first, second)] == [[10], [105]]
    assert first.plan.features == ("f",)

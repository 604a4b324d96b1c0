"""What the oracle's random features do not reach: real lengths, narrow floats, memory, and lists over time."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.errors import DataError
from f3nb.ir.types import MAX_LENGTH
from f3nb.runtime import quota, stages
from f3nb.runtime.runtime import inspected
from tests.runtime.helpers import asks, bits, frame, listed, log, plan_of, values

IDS, VECTOR, ITEM = f3.request("ids", list[int]), f3.request("vector", list[float]), f3.request("item", int)


def scored(expr, request, candidates=None):
    return listed(f3.Runtime(plan_of(f=expr), {}).score(request, candidates).to_arrow()["f"])


def shop(items=40, width=16, views=300, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    rows = frame(
        zip(rng.integers(3, size=views), range(views), rng.integers(items, size=views), strict=True), "k ts item"
    )
    data = {"items": {"item": np.arange(items), "vector": rng.normal(size=(items, width)).astype(dtype)}, "e": rows}
    table = f3.table("items", data["items"], key="item")
    return data, table, f3.derive(f3.events("e", rows, time="ts"), vector=table.lookup("vector"))


def allocated(work):
    """What is still held afterwards, the most that was, and the result."""
    gc.collect()
    tracemalloc.start()
    try:
        result = work()
        gc.collect()
        return *tracemalloc.get_traced_memory(), result
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("length", [0, 1, 50, 10_000, MAX_LENGTH])
@pytest.mark.parametrize("base", [-5, 2**62])
def test_a_shared_list_gives_each_candidate_what_a_list_of_its_own_would(length, base):
    rng = np.random.default_rng(length)
    ids = [None if at % 17 == 3 else base + int(it) for at, it in enumerate(rng.integers(length + 1, size=length))]
    items = [None, *(base + int(it) for it in rng.integers(length + 3, size=200))]
    counts = [None if item is None else ids.count(item) for item in items]
    assert scored(IDS.list.count(ITEM), {"ids": ids}, {"item": items}) == counts
    places = [ids.index(item) if count else None for item, count in zip(items, counts, strict=True)]
    assert scored(IDS.list.index(ITEM), {"ids": ids}, {"item": items}) == places
    assert scored(IDS.list.index(ITEM), {}, {"item": items[:20], "ids": [ids] * 20}) == places[:20]
    others = [items[at : at + 9] for at in range(0, 200, 7)]
    overlap = scored(IDS.list.overlap(f3.request("others", list[int])), {"ids": ids}, {"others": others})
    assert overlap == [len(set(ids) & set(other) - {None}) for other in others]


@pytest.mark.parametrize("width", [1, 8, 13, 64, 4096])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_taste_against_candidates(width, dtype):
    data, items, e = shop(width=width, dtype=dtype)
    taste, vectors = e.by("k").window(last=50).mean(e.vector), data["items"]["vector"].astype(float)
    plan = plan_of(dot=f3.dot(taste, items.lookup("vector")), cosine=f3.cosine(items.lookup("vector"), taste))
    runtime, requests = f3.Runtime(plan, data), frame([(1, 999, item) for item in range(40)], "k ts item")
    scores = runtime.score({"k": 1, "ts": requests.ts[0]}, {"item": np.arange(40)})
    mean = vectors[data["e"].query("k == 1").item[-50:]].mean(axis=0)
    np.testing.assert_allclose(scores["dot"], vectors @ mean, rtol=1e-9)
    np.testing.assert_allclose(
        scores["cosine"] * np.linalg.norm(vectors, axis=1) * np.linalg.norm(mean), vectors @ mean
    )
    wide = f3.Runtime(plan, data | {"items": data["items"] | {"vector": vectors}})
    assert bits(scores.to_pandas()) == bits(runtime.backfill(requests)) == bits(wide.backfill(requests))


@pytest.mark.parametrize("odd", [np.nan, np.inf, 0.0, 3e38, 1e-45])
def test_odd_float32_vectors_give_what_float64_ones_do(odd):
    vectors = np.float32([[odd] * 8, [odd, *range(7)], [1] * 8])
    for measure in (f3.dot, f3.cosine):
        expr, request = measure(VECTOR, f3.request("own", list[float])), {"vector": [0.0, *[1e290] * 7]}
        assert scored(expr, request, {"own": vectors}) == scored(expr, request, {"own": vectors.astype(float)})


def test_a_vector_has_a_cosine_of_one_with_itself():
    vectors = np.random.default_rng(0).normal(size=(300, 5)) * np.logspace(-300, 300, 300)[:, None]
    assert set(scored(f3.cosine(VECTOR, VECTOR), {}, {"vector": vectors})) == {1.0}


def test_float32_elements_are_compared_at_their_own_precision():
    narrow, x = np.float32([0.3, 0.1]), f3.request("x", float)
    assert scored(VECTOR.list.index(x), {"vector": narrow}, {"x": [0.1, 0.2] * 9}) == [1, None] * 9
    assert scored(VECTOR.list.index(x), {"vector": [0.3, 0.1]}, {"x": narrow.repeat(9)}) == [0] * 9 + [1] * 9
    assert scored(VECTOR.list.get(1) == 0.1, {"vector": narrow}) == [True]
    rows = log((1, 0, 0.1)).astype({"x": "float32"})
    e = f3.events("e", rows, time="ts")
    assert values(e.by("k").window().last_k(e.x, 2).list.contains(0.1), {"e": rows}, asks((1, 5))) == [True]


def test_lists_that_line_up():
    rows = frame([(1, 0, 7, 2.5), (1, 1, None, 1.0), (1, 2, 9, None), (1, 3, 8, 4.0)], "k ts item price")
    e = f3.events("e", rows, time="ts")
    items, prices = [e.by("k").window().last_k(column, 9, keep_nulls=True) for column in (e.item, e.price)]
    requests = frame([(1, 9, item) for item in (7, 8, 9, 10)], "k ts item")
    assert values(prices.list.get(items.list.index(ITEM)), {"e": rows}, requests) == [2.5, 4.0, None, None]


@pytest.mark.parametrize("sample", [[[], None], [None, None]])
def test_a_sample_without_elements_fits_any_list(sample):
    e = f3.events("e", log((1, 0, sample[0]), (1, 1, sample[1])), time="ts")
    newest, rows = e.by("k").window().last(e.x), {"e": log((1, 0, ["a", "b"]))}
    assert values(newest.list.contains("b"), rows, asks((1, 5))) == [True]
    assert values(newest.list.overlap(["a", "c"]), rows, asks((1, 5))) == [1]
    assert values(newest.fill_null(["z"]), rows, asks((1, 5), (2, 5))) == [["a", "b"], ["z"]]


def test_constant_lists_in_a_choice():
    assert scored(f3.where(ITEM > 0, [1], [2.5, None]), {}, {"item": [1, 0]}) == [[1.0], [2.5, None]]
    assert scored(f3.where(ITEM > 0, ["a"], None), {}, {"item": [1, 0]}) == [["a"], None]
    rows = log((1, 0, 7))
    e = f3.events("e", rows, time="ts")
    top = f3.where(f3.request("k", int) == 1, e.by().window().top_k(e.x, 1), None).fill_null([])
    assert values(top, {"e": rows}, asks((1, 5), (2, 5))) == [[{"id": 7, "score": 1}], []]


def test_two_rankings_of_one_stream_in_a_single_row():
    rows = frame([(1, 0, 7, 1.0, 5.0), (1, 1, 8, 2.0, 1.0), (1, 2, 7, 0.5, 1.0)], "k ts x a b")
    e = f3.events("e", rows, time="ts")
    past = e.by("k").window()
    plan = plan_of(a=past.top_k(e.x, 1, e.a), b=past.top_k(e.x, 2, e.b), n=past.top_k(e.x, 1))
    runtime = f3.Runtime(plan, {"e": rows})
    assert bits(runtime.score(asks((1, 5)).iloc[0]).to_pandas()) == bits(runtime.backfill(asks((1, 5))))


def test_a_text_with_too_many_parts_is_null():
    parts = f3.request("text", str).str.split(",").list.len()
    assert scored(parts, {}, {"text": ["," * (MAX_LENGTH - 1), "," * MAX_LENGTH]}) == [MAX_LENGTH, None]


class TestTwoLengths:
    ROWS = log((1, 0, [1.0, 2.0]), (1, 1, [3.0, 4.0]), (2, 2, [5.0]))
    E = f3.events("e", ROWS, time="ts")
    PLAN = plan_of(mean=E.by("k").window().mean(E.x), length=E.by("k").window().last(E.x).list.len())

    def test_they_fail_only_the_features_that_add_them_up(self):
        runtime = f3.Runtime(self.PLAN, {"e": self.ROWS}, errors="isolate")
        assert list(runtime.failures) == ["mean"]
        assert "'x' of source 'e' has a vector of 1 numbers in row 2, but of 2" in runtime.failures["mean"]
        assert bits(runtime.backfill(asks((2, 9)))) == {"mean": [None], "length": [1]}

    @pytest.mark.parametrize("first", [0, 2])
    def test_an_append_with_another_is_refused_whole(self, first):
        runtime = f3.Runtime(self.PLAN, {"e": self.ROWS[:first]})
        runtime.append("e", self.ROWS[first:2])
        with pytest.raises(DataError, match=r"in row 1, but of 2 .* No row was appended"):
            runtime.append("e", log((1, 3, []), (1, 4, [9.0])))
        assert listed(runtime.backfill(asks((1, 9)))["mean"]) == [[2.0, 3.0]]

    def test_a_refused_append_settles_no_length(self):
        runtime = f3.Runtime(self.PLAN, {"e": self.ROWS[:0]})
        with pytest.raises(ZeroDivisionError):
            runtime.append("e", self.ROWS[2:], before_commit=lambda: 1 / 0)
        runtime.append("e", self.ROWS[:2])
        assert listed(runtime.backfill(asks((1, 9)))["mean"]) == [[2.0, 3.0]]

    def test_a_later_plan_finds_one_that_came_unread(self):
        runtime = f3.Runtime(self.PLAN.select(["length"]), {"e": self.ROWS[:2]})
        runtime.append("e", self.ROWS[2:])
        with pytest.raises(DataError, match="row 0, but of 2"):
            runtime.swap(self.PLAN)

    def test_a_window_that_mixes_two_columns_of_different_lengths_is_null(self):
        rows = frame([(1, 0, [1.0], None), (1, 1, None, [2.0, 3.0])], "k ts a b")
        e = f3.events("e", rows, time="ts")
        total = e.by("k").window("2s").sum(e.a.fill_null(e.b))
        assert values(total, {"e": rows}, asks((1, 1), (1, 2), (1, 3))) == [[1.0], None, [2.0, 3.0]]


class TestMemory:
    @pytest.mark.parametrize("store", [lambda matrix: matrix, list, lambda matrix: pd.Series(list(matrix))])
    def test_a_table_is_held_once_at_its_own_width_and_events_only_refer_to_it(self, store):
        data, items, e = shop(items=2000, width=512, views=5000)
        plan = plan_of(f=f3.cosine(e.by("k").window().mean(e.vector), items.lookup("vector")))
        f3.Runtime(plan, data)  # Loads the kernels.
        given = data | {"items": data["items"] | {"vector": store(data["items"]["vector"])}}
        held, _, _ = allocated(lambda: f3.Runtime(plan, given))
        assert 1 < held / data["items"]["vector"].nbytes < 1.25

    def test_a_replaced_table_is_let_go(self):
        data, items, e = shop(items=2000, width=512)
        plan = plan_of(f=f3.cosine(e.by("k").window().mean(e.vector), items.lookup("vector")))
        runtime, requests = f3.Runtime(plan, data), frame([(1, 999, 3)], "k ts item")
        tables = [shop(items=2000, width=512, seed=seed)[0]["items"] for seed in range(1, 5)]
        held, _, _ = allocated(lambda: [runtime.swap(plan, {"items": table}) for table in tables])
        assert held < 1.25 * tables[0]["vector"].nbytes
        fresh = f3.Runtime(plan, data | {"items": tables[-1]})
        assert bits(runtime.backfill(requests)) == bits(fresh.backfill(requests))

    def test_a_replaced_table_is_let_go_though_reused_memory_still_has_its_codes(self, monkeypatch):
        data, items, e = shop(items=2000, width=512)
        plan = plan_of(f=f3.cosine(e.by("k").window().mean(e.vector), items.lookup("vector")))
        runtime, other = f3.Runtime(plan, data), shop(items=2000, width=512, seed=1)[0]["items"]
        old = inspected(
            runtime, lambda binding: max(binding._lists._blocks, key=lambda block: block.stop - block.start)
        )
        stale, empty = np.float64(old.start), np.empty

        def reused(*args, **kwargs):
            array = empty(*args, **kwargs)
            if array.dtype in (np.int64, np.float64):
                array.view(np.float64).fill(stale)
            return array

        monkeypatch.setattr(np, "empty", reused)
        runtime.swap(plan, {"items": other})
        monkeypatch.undo()
        assert old not in inspected(runtime, lambda binding: binding._lists._blocks)

    def test_lists_that_corrections_have_replaced_are_let_go(self):
        data, _, e = shop(width=128, views=100)
        e = f3.derive(e, taste=e.by("k").window().mean(e.vector))
        plan, late = plan_of(f=e.by("k").window().last(e.taste)), frame([(1, 0, 5)], "k ts item")
        runtime = f3.Runtime(plan, data)
        before = runtime.index_bytes
        for _ in range(100):
            runtime.append("e", late)
        assert runtime.index_bytes < 8 * before
        fresh = f3.Runtime(plan, data | {"e": pd.concat([data["e"], *[late] * 100])})
        assert bits(runtime.backfill(asks((1, 50), (2, 999)))) == bits(fresh.backfill(asks((1, 50), (2, 999))))

    @pytest.mark.parametrize("beside", ["another key", "a sweep", "text"])
    def test_a_backfill_holds_a_bounded_part_of_the_lists_that_it_only_reads(self, beside, monkeypatch):
        monkeypatch.setattr(stages, "_MOST_ELEMENTS", 2**18)
        data, _, e = shop(views=20_000)
        past, other = e.by().window(), e.by("item").window().last_k(e.k, 500)
        seen = past.last_k(e.item, 500)
        features = {
            "another key": {"f": seen.list.overlap(other)},
            "a sweep": {"f": seen.list.contains(ITEM), "g": past.n_unique(e.item)},
            "text": {"f": seen.list.contains(ITEM), "g": past.last(e.k).map({1: "a"}).str.len_chars()},
        }[beside]
        runtime = f3.Runtime(plan_of(**features), data, threads=1)
        runtime.backfill(data["e"][:10])
        held, peak, _ = allocated(lambda: runtime.backfill(data["e"]).shape)
        assert held < 10**5
        assert peak < 20_000 * 500 * 8 / 6

    def test_results_outlive_the_runtime(self):
        data, items, _ = shop()
        runtime = f3.Runtime(plan_of(f=items.lookup("vector")), data)
        scores = runtime.score({}, {"item": [3, 4]})
        del runtime
        gc.collect()
        assert listed(scores.to_arrow()["f"]) == data["items"]["vector"][3:5].tolist()

    def test_a_quota_stops_lists_before_they_are_built(self):
        data, _, e = shop(views=20_000)
        runtime = f3.Runtime(plan_of(f=e.by().window().last_k(e.item, 10_000)), data)
        candidates = {"ts": data["e"].ts[-2000:]}
        runtime.score({}, {"ts": candidates["ts"][:2]})

        def refused():
            with quota.limit(10_000), pytest.raises(quota.QuotaError):
                runtime.score({}, candidates)

        held, peak, _ = allocated(refused)
        assert (held < 10**5, peak < 3 * 10**6) == (True, True)


def test_small_appends_keep_every_digit_when_they_are_merged():
    e = f3.events("e", log((1, 0, [0.5])), time="ts")
    runtime = f3.Runtime(plan_of(), {"e": log((1, 0, [0.5]))})
    for second in range(1, 300):
        runtime.append("e", {"k": [1], "ts": [pd.Timestamp(second, unit="s")], "x": [[0.5, 2**60 + second]]})
    runtime.swap(plan_of(f=e.by("k").window().n_unique(e.x)))
    assert listed(runtime.backfill(asks((1, 999)))["f"]) == [300]

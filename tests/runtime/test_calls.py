"""What backfill and score take, return and refuse."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import f3nb as f3
from tests.runtime.helpers import asks, bits, listed, log, plan_of

EVENTS = log((1, 0, 2), (1, 1, 3), (2, 1, 10))
E = f3.events("e", EVENTS, time="ts")
W = E.by("k").window()
PLAN = plan_of(total=W.sum(E.x), ids=W.last_k(E.x, 5), newest=W.last(E.x), count=W.count())
LATER = pd.Timestamp(9, unit="s")


@pytest.fixture
def runtime():
    return f3.Runtime(PLAN, {"e": EVENTS})


def test_scores(runtime):
    scores = runtime.score({"ts": "now"}, {"k": [1, 3]})
    assert (scores.dense_names, scores.plan_id, scores.failures) == (("total", "count"), PLAN.id, {})
    assert scores.dense.tolist() == [[5, 2], [0, 0]]
    expected = {"total": [5, 0], "ids": [[3, 2], []], "newest": [3, None], "count": [2, 0]}
    assert scores.to_arrow().to_pydict() == expected
    assert {name: listed(scores[name]) for name in PLAN.features} == expected
    assert scores.to_pandas().equals(runtime.backfill(asks((1, 9), (3, 9))))
    with pytest.raises(f3.F3Error, match="Did you mean 'total'"):
        scores["totl"]


def test_scores_stay_valid_after_later_calls(runtime):
    kept = [runtime.score({"ts": LATER, "k": 1}), runtime.score({"ts": LATER}, {"k": [1, 2]})]
    before = bits(*[scores.to_pandas() for scores in kept])
    runtime.append("e", log(*[(1, 0, 7)] * 500))
    runtime.score({"ts": LATER, "k": 2})
    runtime.score({"ts": LATER}, {"k": [2, 1]})
    runtime.swap(plan_of(other=W.mean(E.x)), {"e": EVENTS[:1]})
    assert bits(*[scores.to_pandas() for scores in kept]) == before


@pytest.mark.parametrize("make", [list, tuple, np.array, pd.Series, pd.Categorical, pa.array, pl.Series])
def test_candidates_may_be_any_sequence(runtime, make):
    assert list(runtime.score({"ts": LATER}, {"k": make([2, 1])})["total"]) == [10, 5]


@pytest.mark.parametrize(
    "time", ["1970-01-01T01:00:01+01:00", datetime.datetime(1970, 1, 1, 0, 0, 1), np.datetime64(1, "s")]
)
def test_a_request_time_may_be_spelt_in_many_ways(runtime, time):
    assert list(runtime.score({"at": time, "k": np.int8(1)}, time="at")["total"]) == [2]


@pytest.mark.parametrize(
    ("fields", "candidates", "message"),
    [
        ({"k": 1}, None, "no field 'ts'"),
        ({"k": 1, "ts": None}, None, "'ts'"),
        ({"k": 1, "ts": 9}, None, "'ts'"),
        ({"ts": LATER}, None, "'total' and 3 more cannot run.*no field 'k'"),
        ({"ts": LATER, "k": "1"}, None, "'k'"),
        ({"ts": LATER, "k": 1.5}, None, "'k'"),
        ({"ts": LATER, "k": 2.0**53}, None, "'k'"),
        ({"ts": LATER, "k": [1, 2]}, None, "'k'"),
        ({"ts": LATER, "k": 1}, {"k": [1]}, "in both"),
        ({"ts": LATER}, {"k": 1}, "must be a sequence"),
        ({}, {"k": [1, 2], "ts": [LATER]}, "differ in length"),
        ([1], None, "Pass a dict"),
    ],
)
def test_bad_requests(runtime, fields, candidates, message):
    with pytest.raises(f3.F3Error, match=message):
        runtime.score(fields, candidates)


def test_only_the_named_features_are_computed():
    runtime = f3.Runtime(PLAN.add(f3.compile("needy", f3.request("absent", float))), {"e": EVENTS})
    assert runtime.backfill(asks((1, 9)), features=["count", "total"]).to_dict("list") == {"count": [2], "total": [5]}
    assert runtime.score({"k": 1, "ts": LATER}, features=["count", "total"]).dense.tolist() == [[2, 5]]
    assert runtime.backfill(asks((1, 9)), features=[]).shape == (1, 0)
    with pytest.raises(f3.F3Error, match="Did you mean 'count'"):
        runtime.backfill(asks((1, 9)), features=["cont"])
    with pytest.raises(f3.F3Error, match="flat list"):
        runtime.backfill(asks((1, 9)), features=[["count"]])


def test_progress_is_reported_and_can_interrupt(runtime, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("f3nb.runtime.chunks._CHUNK", 10)
    monkeypatch.setattr(runtime, "_threads", 2)
    requests, reports = asks(*[(1, 9)] * 60), []
    with pytest.raises(KeyboardInterrupt):
        runtime.backfill(requests, progress=interrupt)
    runtime.append("e", log((1, 2, 1)))
    assert set(runtime.backfill(requests, progress=lambda *report: reports.append(report))["total"]) == {6}
    assert reports == [(20, 60), (40, 60), (60, 60)], "Each thread takes a chunk."


def test_inputs_and_results_share_nothing_with_the_runtime():
    events, requests = log((1, 1, np.inf), (1, 0, 2.0)).assign(y=1.0), asks((1, 9), (1, 0)).assign(v=[np.inf, 1])
    untouched = events.copy(), requests.copy()
    e = f3.events("e", events, time="ts")
    plan = plan_of(total=W.sum(E.x), v=f3.request("v", float), same=f3.request("v", float))
    runtime = f3.Runtime(plan, {"e": events})
    out = runtime.backfill(requests)
    out.loc[1, "v"] = 7
    assert out.loc[1, "same"] == 1
    assert events.equals(untouched[0])
    assert requests.equals(untouched[1])
    events.loc[:, ["x", "y"]] = 100.0
    runtime.swap(plan.add(f3.compile("y", W.sum(e.y))))
    assert runtime.backfill(requests).loc[0, ["total", "y"]].tolist() == [2, 2]


def test_a_plan_without_windows_needs_no_time():
    table = f3.table("t", EVENTS[1:], key="k")
    runtime = f3.Runtime(plan_of(x=table.lookup("x")), {"t": EVENTS[1:]})
    assert list(runtime.score({"k": 2})["x"]) == list(runtime.backfill(pd.DataFrame({"k": [2]}))["x"]) == [10]


def test_one_name_may_be_read_as_events_and_as_a_table():
    plan = plan_of(total=W.sum(E.x), newest=f3.table("e", EVENTS, key="k", time="ts").lookup("x"))
    runtime = f3.Runtime(plan, {"e": EVENTS})
    runtime.append("e", log((1, 2, 4)))
    assert runtime.backfill(asks((1, 9))).to_dict("list") == {"total": [9], "newest": [4]}


def test_constants_can_be_aggregated_and_be_features():
    plan = plan_of(decayed=W.decayed_sum(1, "1s"), none=W.count(E.x + None), fixed=f3.maximum(1, 2))
    out = f3.Runtime(plan, {"e": EVENTS}).backfill(asks((1, 2)))
    assert out.to_dict("list") == {"decayed": [pytest.approx(0.75)], "none": [0], "fixed": [2]}


def test_naming_one_results_columns_leaves_the_next_alone():
    runtime = f3.Runtime(plan_of(f=f3.request("k", int) + 1), {})
    first = runtime.backfill(asks((1, 5)))
    first.columns.name = "features"
    again = runtime.backfill(asks((1, 5)))
    assert (again.columns.name, list(again)) == (None, ["f"])


def test_lists_take_memory_for_what_they_hold_and_not_for_k():
    events = log(*[(1, 1, 1.0)] * 9_999, (1, 2, 2.0))
    runtime = f3.Runtime(plan_of(top=W.top_k(E.x, 10_000)), {"e": events})
    requests = asks(*[(1, 2), (1, 9)] * 2_500)
    tracemalloc.start()
    try:
        top = runtime.backfill(requests)["top"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert listed(top) == [[{"id": 1, "score": 9_999}], [{"id": 1, "score": 9_999}, {"id": 2, "score": 1}]] * 2_500
    assert peak < 100 * 2**20

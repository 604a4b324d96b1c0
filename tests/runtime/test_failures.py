"""A failure stays with its feature."""

import pandas as pd
import pytest

import f3nb as f3
from tests.runtime.helpers import asks, listed, log, plan_of

EVENTS = log((1, 0, 2.5), (1, 1, 3.5)).assign(word="a")
REQUESTS = asks((1, 9), (2, 9)).assign(half=0.5, text="a")
SAMPLE = EVENTS.assign(gone=1, word=1, x=1)
E = f3.events("e", SAMPLE, time="ts")
W = E.by("k").window()
GOOD = W.sum(E.x)
LOST = f3.events("lost", SAMPLE, time="ts")

UNBOUND = {
    "source": (LOST.by("k").window().count(), "source 'lost'"),
    "column": (GOOD + W.sum(E.gone), "no column 'gone'"),
    "filter": (W.where(E.gone > 0).count(), "no column 'gone'"),
    "key": (E.by("gone").window().count().fill_null(1), "no column 'gone'"),
    "time": (f3.events("e", SAMPLE.assign(at=SAMPLE.ts), time="at").by("k").window().count(), "no column 'at'"),
    "text": (W.mean(E.word), "'word'"),
    "fraction": (W.last(E.x), "'x'"),
    "list": (W.top_k(E.gone, 2), "no column 'gone'"),
    "condition": (W.last(E.gone).is_null(), "no column 'gone'"),
    "repeated_key": (f3.table("e", SAMPLE, key="k").lookup("ts"), "more than once"),
}
UNASKED = {
    "field": (GOOD * f3.request("absent", float), "'absent'"),
    "type": (f3.request("text", float), "'text'"),
    "text_result": (f3.request("absent", str), "'absent'"),
    "key_field": (E.by(k=f3.request("half", int)).window().last_k(E.k, 2), "'half'"),
    "computed_key": (E.by(k=f3.request("half", float) * 3).window().count(), "1.5"),
    "negative_key": (E.by(k=f3.request("half", float) - 1).window().count(), "-0.5"),
}
BAD = UNBOUND | UNASKED


def outcomes(runtime):
    frame, scores = runtime.backfill(REQUESTS), runtime.score({}, REQUESTS)
    return [(frame, frame.attrs["failures"]), (scores.to_pandas(), scores.failures)]


@pytest.mark.parametrize("name", BAD)
def test_by_default_the_error_names_the_feature_and_the_cause(name):
    expr, cause = BAD[name]
    with pytest.raises(f3.F3Error, match=f"Feature '{name}'.*{cause}"):
        f3.Runtime(plan_of(good=GOOD, **{name: expr}), {"e": EVENTS}).backfill(REQUESTS)


@pytest.mark.parametrize("names", [*[[name] for name in BAD], list(BAD)], ids=lambda names: "+".join(names)[:20])
def test_isolated_features_are_null_and_the_rest_run(names):
    runtime = f3.Runtime(plan_of(**{name: BAD[name][0] for name in names}, good=GOOD), {"e": EVENTS}, errors="isolate")
    assert set(runtime.failures) == set(names) & set(UNBOUND)
    runtime.append("e", log((2, 0, 1.0)))
    for frame, failures in outcomes(runtime):
        assert set(failures) == set(names)
        assert list(frame["good"]) == [6, 1]
        for name in names:
            assert BAD[name][1] in failures[name]
            assert listed(frame[name]) == [None, None]


def test_one_call_does_not_spoil_the_next():
    runtime = f3.Runtime(plan_of(f=BAD["field"][0]), {"e": EVENTS}, errors="isolate")
    assert list(runtime.backfill(REQUESTS).attrs["failures"]) == ["f"]
    out = runtime.backfill(REQUESTS.assign(absent=2))
    assert (list(out["f"]), out.attrs["failures"], runtime.failures) == ([12, 0], {}, {})


def test_an_unreadable_file_is_isolated_until_a_swap_brings_the_data(tmp_path):
    plan = plan_of(good=GOOD, lost=BAD["source"][0])
    runtime = f3.Runtime(plan, {"e": EVENTS, "lost": tmp_path / "absent.csv"}, errors="isolate")
    assert "absent.csv" in runtime.failures["lost"]
    runtime.swap(plan, {"lost": EVENTS})
    assert (runtime.failures, list(runtime.backfill(REQUESTS)["lost"])) == ({}, [2, 0])


def test_a_missing_request_time_is_an_error_even_when_isolating():
    runtime = f3.Runtime(plan_of(good=GOOD), {"e": EVENTS}, errors="isolate")
    with pytest.raises(f3.F3Error, match="'ts'"):
        runtime.backfill(REQUESTS.assign(ts=[pd.NaT, REQUESTS.ts[0]]))


@pytest.mark.parametrize("data", [EVENTS, [EVENTS], {0: EVENTS}])
def test_data_must_map_names_to_rows(data):
    with pytest.raises(f3.F3Error, match="must map source names"):
        f3.Runtime(plan_of(good=GOOD), data)


def test_a_refused_swap_changes_nothing():
    plan = plan_of(good=GOOD)
    runtime = f3.Runtime(plan, {"e": EVENTS})
    with pytest.raises(f3.F3Error, match="gone"):
        runtime.swap(plan_of(good=W.max(E.x) * 1, bad=BAD["column"][0]), {"e": EVENTS[:1]})
    runtime.append("e", log((2, 0, 1.0)))
    assert (runtime.plan, list(runtime.backfill(REQUESTS)["good"])) == (plan, [6, 1])


def test_keep_working_keeps_the_previous_version_of_what_cannot_bind():
    runtime = f3.Runtime(plan_of(a=GOOD, b=GOOD), {"e": EVENTS}, errors="isolate")
    broken = plan_of(a=BAD["column"][0], b=GOOD * 2, c=BAD["source"][0])
    for _ in range(2):
        runtime.swap(broken, keep_working=True)
        assert [listed(column) for _, column in runtime.backfill(REQUESTS).items()] == [[6, 0], [12, 0], [None, None]]
        assert ["previous version" in runtime.failures[name] for name in "ac"] == [True, False]
    runtime.swap(broken)
    assert listed(runtime.backfill(REQUESTS)["a"]) == [None, None]


def test_keep_working_gives_null_if_the_previous_version_cannot_bind_either():
    runtime = f3.Runtime(plan_of(a=GOOD), {"e": EVENTS}, errors="isolate")
    runtime.swap(plan_of(a=BAD["column"][0]), {"e": EVENTS.drop(columns="x")}, keep_working=True)
    assert listed(runtime.backfill(REQUESTS)["a"]) == [None, None]
    assert "keeps running" not in runtime.failures["a"]

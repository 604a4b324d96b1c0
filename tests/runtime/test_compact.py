"""The form of scores that gives shared values once."""

import pickle

import numpy as np
import pytest

import f3nb as f3
from tests.runtime.helpers import frame, plan_of

EVENTS = frame([(1, 7, 0, 0.1), (1, 8, 1, 0.2), (2, 7, 1, 1e300)], "user ad ts x")
E = f3.events("e", EVENTS, time="ts")
BY_USER, BY_AD = (E.by(key).window().sum(E.x) for key in ("user", "ad"))
PLAN = plan_of(
    ad=BY_AD,
    user=BY_USER,
    seen=E.by("user").window().last_k(E.ad, 2),
    both=BY_USER * BY_AD,
    bid=f3.request("bid", "float"),
    twin=BY_USER,
    nothing=BY_USER / 0,
)
REQUEST = {"user": 1, "ts": "now", "bid": 2.5}


@pytest.fixture(scope="module")
def runtime():
    return f3.Runtime(PLAN, {"e": EVENTS})


def rebuilt(compact, names):
    columns = dict(zip(compact.candidate_names, compact.candidates.T, strict=True))
    columns |= {
        name: np.full(len(compact.candidates), value)
        for name, value in zip(compact.shared_names, compact.shared, strict=True)
    }
    return np.column_stack([columns[name] for name in names])


@pytest.mark.parametrize("ads", [[], [8], [8, 7, 9]])
def test_the_names_do_not_depend_on_the_number_of_candidates(runtime, ads):
    scores = runtime.score(REQUEST, {"ad": ads})
    for compact in (scores.compact(), pickle.loads(pickle.dumps(scores)).compact()):
        assert (compact.shared_names, compact.candidate_names) == (("user", "bid", "twin", "nothing"), ("ad", "both"))
        np.testing.assert_array_equal(compact.shared, [0.1 + 0.2, 2.5, 0.1 + 0.2, np.nan])
        assert compact.candidates.flags.f_contiguous
        assert rebuilt(compact, scores.dense_names).tobytes() == np.ascontiguousarray(scores.dense).tobytes()


def test_a_feature_is_shared_unless_it_reads_a_field_of_the_candidates(runtime):
    def own(request, candidates=None):
        return runtime.score(request, candidates).compact().candidate_names

    assert own({**REQUEST, "ad": 7}) == ()
    assert own({"user": 1, "ad": 7, "ts": "now"}, {" BID": [1.0, 2.0]}) == ("bid",)
    assert own({"user": 1, "ad": 7, "bid": 1}, {"ts": ["2026-01-01"]}) == ("ad", "user", "both", "twin", "nothing")


@pytest.mark.parametrize("dtype", ["float32", np.float32, np.dtype("float32")])
def test_float32_is_the_nearest_or_null_if_there_is_none(runtime, dtype):
    compact = runtime.score(REQUEST, {"ad": [8, 7]}, dtype=dtype).compact()
    assert compact.shared.dtype == compact.candidates.dtype == np.float32
    np.testing.assert_array_equal(compact.shared, np.float32([0.3, 2.5, 0.3, np.nan]))
    np.testing.assert_array_equal(compact.candidates, np.float32([[0.2, 0.06], [np.nan, np.nan]]))


@pytest.mark.parametrize("dtype", ["float16", "flaot32", int, 32, ["float32"]])
def test_another_type_is_refused(runtime, dtype):
    with pytest.raises(f3.F3Error, match='must be "float64" or "float32"'):
        runtime.score(REQUEST, {"ad": [7]}, dtype=dtype)


@pytest.mark.parametrize("count", [0, 1, 3, 5000])
def test_every_form_has_float32(count):
    named = PLAN.add(f3.compile("letters", f3.request("name", "str").str.to_lowercase().str.len_chars() / 3))
    runtime = f3.Runtime(named, {"e": EVENTS})
    candidates = {"ad": 8 + np.arange(count) % 2, "name": ["Ab" * (i % 5) for i in range(count)]}
    wide, narrow = (runtime.score(REQUEST, candidates, dtype=dtype) for dtype in ("float64", "float32"))
    expected = wide.to_pandas().astype(dict.fromkeys(wide.dense_names, "float32"))
    assert narrow.to_pandas().equals(expected)
    assert narrow.dense.dtype == narrow["user"].dtype == narrow.to_arrow()["ad"].to_numpy().dtype == np.float32
    np.testing.assert_array_equal(rebuilt(narrow.compact(), narrow.dense_names), wide.dense.astype("float32"))

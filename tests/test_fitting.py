from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import f3nb as f3

X = f3.request("x", float)
RNG = np.random.default_rng(0)
SKEWED = RNG.lognormal(1, 0.7, 2000)


def run(expr, requests, data=None):
    return f3.Runtime(f3.link([f3.compile("f", expr)]), data or {}).backfill(requests)["f"]


def fitted(how, values, field=X, **options):
    requests = pd.DataFrame({"x": values})
    expr = f3.fit(field, how, requests, **options)
    return f3.compile("f", expr).nodes[-1].params, run(expr, requests)


@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_zscore_matches_scipy(scale):
    _, values = fitted("zscore", [*(SKEWED * scale), None])
    np.testing.assert_allclose(values, [*stats.zscore(SKEWED, ddof=1), np.nan], atol=1e-12)


@pytest.mark.parametrize(
    "sample",
    [SKEWED, SKEWED * 1e-6, RNG.gamma(2, 50, 500), RNG.beta(8, 2, 500), 1 + RNG.pareto(3, 500), [1.0, 2.0, 9.0]],
)
def test_boxcox_matches_scipy(sample):
    params, values = fitted("boxcox", sample)
    assert params["lmbda"] == pytest.approx(stats.boxcox(sample)[1], abs=1e-4)
    np.testing.assert_allclose(values, stats.boxcox(sample, params["lmbda"]), rtol=1e-12)


@pytest.mark.parametrize("sample", [[2000, 2001, 2002, 2003, 2030], [1e-300, 1, 1e300], [1e200, 9e200, 9.5e200]])
def test_boxcox_keeps_extreme_values_finite_and_apart(sample):
    _, values = fitted("boxcox", sample)
    assert (np.diff(values) > 0).all()


def test_buckets_are_equally_full():
    _, values = fitted("buckets", SKEWED, buckets=8)
    assert values.value_counts().to_dict() == dict.fromkeys(range(8), 250)


def test_ties_merge_buckets_and_leave_none_empty():
    params, values = fitted("buckets", [0] * 97 + [4, 5, 6])
    assert params["edges"] == (4,)
    assert values.value_counts().to_dict() == {0: 97, 1: 3}


def test_buckets_of_large_integers_are_exact():
    params, _ = fitted("buckets", [2**63 + n for n in range(4)], f3.request("x", int), buckets=2)
    assert params["edges"] == (2**63 + 2,)


@pytest.mark.parametrize("order", [1, -1])
def test_a_vocabulary_numbers_the_most_frequent_values_whatever_their_order(order):
    words = ["b", "c", "c", "c", "a", None, "d", "d", "e"]
    _, codes = fitted("vocabulary", words[::order], f3.request("x", str), buckets=4)
    assert codes.tolist()[::order] == [0, 1, 1, 1, 3, pd.NA, 2, 2, 0]


@pytest.mark.parametrize(
    ("kind", "common", "rare"),
    [(int, 2**64 - 1, 2**64 - 2), (bool, False, True), (float, 0.1, 0.2), (datetime, pd.Timestamp(1), pd.Timestamp(2))],
)
def test_a_vocabulary_of_any_type_is_exact(kind, common, rare):
    assert fitted("vocabulary", [rare, common, common], f3.request("x", kind), buckets=2)[1].tolist() == [0, 1, 1]


def test_a_value_of_a_list_can_be_fitted():
    _, values = fitted("zscore", [[], [1], [1, 2], None], f3.request("x", list[int]).list.len())
    assert values.dropna().tolist() == [-1, 0, 1]


def test_a_condition_can_be_fitted():
    assert list(fitted("buckets", [0, 5, 0], X > 1)[1]) == [0, 1, 0]


def test_constants_come_from_the_declared_data_unless_replaced_and_stay_frozen():
    log = pd.DataFrame({"k": [1, 2, 3], "x": [1.0, 2.0, 3.0], "ts": pd.Timestamp("2026-01-01")})
    doubled, requests = log.assign(x=log.x * 2), pd.DataFrame({"k": [1, 2, 3], "at": pd.Timestamp("2026-01-02")})
    e = f3.events("e", log, time="ts")
    total = e.by("k").window().sum(e.x)
    assert f3.compile("f", f3.fit(total, "zscore", requests, time="at")) == f3.compile("f", total.zscore(2, 1))
    frozen = f3.fit(total, "zscore", requests, time="at", data={"e": doubled})
    assert list(run(frozen, requests.rename(columns={"at": "ts"}), {"e": log})) == [-1.5, -1, -0.5]


@pytest.mark.parametrize("how", ["zscore", "boxcox", "buckets"])
@pytest.mark.parametrize(
    ("values", "message"), [([], "no requests"), ([None, np.inf], "null in all 2"), ([3, 3, None], "only value .* 3")]
)
def test_samples_without_spread_are_refused(how, values, message):
    with pytest.raises(f3.F3Error, match=message):
        fitted(how, values)


@pytest.mark.parametrize(
    ("expr", "how", "options", "message"),
    [
        (X, "boxcox", {}, r"down to -2 .* \(x \+ 3\)"),
        (X, "z-score", {}, "Did you mean 'zscore'"),
        (X, "buckets", {"buckets": 1}, "from 2"),
        (X, "zscore", {"data": "log.csv"}, "must map source names"),
        (f3.request("x", str), "zscore", {}, "is text"),
        (f3.request("x", list[float]), "zscore", {}, r"is a list of numbers\. .*\.list\.get"),
        (f3.request("x", list[str]), "vocabulary", {}, r"is a list of text\. .*\.list\.hash"),
        ("x", "zscore", {}, "takes an expression"),
    ],
)
def test_mistakes(expr, how, options, message):
    with pytest.raises(f3.F3Error, match=message):
        fitted(how, [-2, 1], expr, **options)

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

import f3nb as f3
from f3nb.release.checks import metrics
from f3nb.release.store.samples import Sample
from tests.release.helpers import ADS, DATA, LOG, REQUESTS, ads, check, log, not_passed, rate

day = log.by("user").window("1d")
price = f3.request("price", float)


def test_only_the_checks_for_its_kind_run():
    common = ["config", "columns", "cost", "runs", "parity", "values"]
    assert list(check(f3.request("user", int), Sample(REQUESTS, {}))) == common
    assert list(check(rate())) == [*common, "windows", "leakage", "normalisation"]
    assert list(check(ads.lookup("shop"))) == [*common, "lookups"]


@pytest.mark.parametrize(
    "expr",
    [
        rate(),
        day.last(log.ad),
        day.last(log.ts),
        day.count() > 40,
        day.last_k(log.ad, 3),
        day.top_k(log.ad, 3),
        day.quantile(log.price, 0.5),
        log.by().window(last=3).mean(log.price.log()),
        ads.lookup("shop").hash(10**6),
        f3.cross(f3.request("user", int), f3.now.hour(), buckets=10**6),
        f3.now,
        f3.now - f3.request("ts", "datetime"),
    ],
    ids=str,
)
def test_sound_features_of_every_type_pass(expr):
    assert not_passed(check(expr, Sample(REQUESTS, DATA))) == {}


@pytest.mark.parametrize(
    ("requests", "data", "named"),
    [
        (REQUESTS, {"logs": LOG}, "Did you mean 'logs'"),
        (REQUESTS, {"log": LOG.drop(columns="clicked")}, "'clicked'"),
        (REQUESTS, {"log": LOG.drop(columns="ts")}, "'ts'"),
        (REQUESTS, {"log": LOG.assign(clicked="yes")}, "'clicked'"),
        (REQUESTS.drop(columns="user"), DATA, "'user'"),
    ],
)
def test_what_the_sample_lacks_is_named(requests, data, named):
    checks = check(rate(), Sample(requests, data))
    assert not_passed(checks) == {"columns": "fail"}
    assert named in checks["columns"].message


def test_an_error_while_running_fails():
    assert not_passed(check(log.by(user=price * 1).window("1d").count())) == {"runs": "fail"}


def test_parity_notices_one_bit(monkeypatch):
    backfill = f3.Runtime.backfill
    monkeypatch.setattr(f3.Runtime, "backfill", lambda *a, **k: np.nextafter(backfill(*a, **k), np.inf))
    assert not_passed(check(price + 1)) == {"parity": "fail"}


def test_cost_counts_only_what_is_not_live_and_grows_with_scans():
    distinct = log.by().window().n_unique(log.ad)
    alone = check(distinct + 1, max_added_cost=1000)
    assert not_passed(alone) == {"cost": "fail"}
    assert alone["cost"].figures["added_cost"] == pytest.approx(1500, abs=100)
    assert "runs" not in alone
    shared = check(distinct + 1, live={node.id for node in f3.compile("live", distinct).nodes}, max_added_cost=2)
    assert not_passed(shared) == {}
    assert (shared["cost"].figures["new_nodes"], shared["cost"].figures["added_cost"]) == (2, 2)


@pytest.mark.parametrize(
    ("expect", "named"),
    [
        ({"min": 0, "max": 100, "max_null_share": 0.6}, "hold"),
        ({"min": 2}, "min"),
        ({"max": 2}, "max"),
        ({"max_null_share": 0.4}, "null"),
    ],
)
def test_expectations(expect, named):
    found = check(f3.where(price > 1, price, price / 0), expect=expect)["expectations"]
    assert found.status == ("pass" if named == "hold" else "fail")
    assert named in found.message
    assert found.figures["max"] == REQUESTS["price"].max()


@pytest.mark.parametrize(("value", "shown"), [(4 / 3, "1.33333"), (1 + 2**-52, "1.0000000000000002")])
def test_a_value_out_of_range_has_the_digits_that_show_it(value, shown):
    message = check(price * 0 + value, expect={"max": 1})["expectations"].message
    assert f"It reaches {shown}, above the expected max of 1." in message


def test_a_window_that_sees_the_outcome():
    checks = check(log.by("user").window("1d", closed="both").last(log.clicked))
    assert not_passed(checks) == {"windows": "warn", "leakage": "warn"}
    assert checks["windows"].figures["same_instant_share"] == checks["leakage"].figures["label_agreement"] == 1
    assert not_passed(check(log.by("user").window("1d", closed="both", offset="1s").last(log.clicked))) == {}


@pytest.mark.parametrize("labels", [REQUESTS["price"] ** 2, np.where(REQUESTS["price"] > 1, "dear", "cheap")])
def test_leakage_with_other_labels(labels):
    assert not_passed(check(-price, Sample(REQUESTS.assign(y=labels), {}, "ts", "y"))) == {"leakage": "warn"}


def test_a_feature_that_finds_nothing():
    checks = check(day.where(log.price < 0).mean(log.price))
    assert not_passed(checks) == {"values": "warn", "windows": "warn"}


def test_lookups_count_rows_found_and_not_values():
    few = Sample(REQUESTS, {"ads": ADS.head(50).assign(bid=np.where(np.arange(50) < 25, np.nan, 1))})
    checks = check(ads.lookup("bid"), few)
    assert not_passed(checks) == {"lookups": "warn"}
    assert checks["lookups"].figures["hit_share"] == (REQUESTS["ad"] < 50).mean()
    assert not_passed(check(ads.lookup("bid"), few, min_hit_share=0.1)) == {}
    assert not_passed(check(ads.lookup("bid"), few, fail_on=["lookups"])) == {"lookups": "fail"}


def test_normalisation_of_requests_and_of_events():
    nulled = check((price - 1).log())["normalisation"]
    assert (nulled.status, nulled.figures["nulled_share"]) == ("warn", (REQUESTS["price"] <= 1).mean())
    clipped = check(day.sum(log.price.clip(0, 1)))["normalisation"]
    assert (clipped.status, clipped.figures["clipped_share"]) == ("warn", pytest.approx((LOG["price"] > 1).mean()))


def test_lists():
    found = check(day.last_k(log.ad, 5), max_mean_length=4)["lists"]
    assert (found.status, found.figures) == ("warn", {"mean_length": 5, "max_length": 5, "empty_share": 0})


def test_collisions_of_requests_and_of_events():
    for expr, rows in [(f3.request("ad", int).hash(10), REQUESTS), (day.last_k(log.ad.hash(10), 3), LOG)]:
        found = check(expr)["hashes"]
        assert (found.status, found.figures["collision_share"]) == ("warn", 1 - 10 / rows["ad"].nunique())


def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(1)
    scores = rng.integers(1, 10, 500) / 10
    labels = (rng.random(500) < scores).astype(float)
    base = reference.log_loss(labels, np.full(500, labels.mean()))
    assert metrics.auc(labels, scores) == pytest.approx(reference.roc_auc_score(labels, scores))
    assert metrics.normalised_entropy(labels, scores) == pytest.approx(reference.log_loss(labels, scores) / base)
    assert metrics.rmse(labels, scores) == pytest.approx(reference.root_mean_squared_error(labels, scores))
    noisy = scores + rng.random(500)
    assert metrics.rank_agreement(noisy, scores) == pytest.approx(pd.Series(noisy).corr(pd.Series(scores), "spearman"))

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import f3nb as f3
from f3nb.auditing.running import compare_shadow
from tests.auditing import world
from tests.auditing.world import REQUESTS, SALES
from tests.release.helpers import put_live, put_shadow

FEW = REQUESTS[-100:]
sales = f3.events("sales", SALES, time="ts")
day = sales.by("user").window("1d")
LIVE = {"visits": day.count(), "spend": day.sum(sales.price)}


def shadow(registry, **features):
    for name, expr in features.items():
        registry.submit(f3.compile(name, expr), shadow=True)
    registry.work()
    assert set(features) <= set(registry.snapshot().shadows)


@pytest.fixture
def registry(tmp_path):
    return world.release(tmp_path / "registry.db", LIVE)


def test_a_shadow_is_held_against_its_live_version_and_through_each_model(registry, tmp_path):
    capped = f3.minimum(LIVE["visits"], 18)
    shadow(registry, visits=capped, dearest=day.max(sales.price))
    live = f3.Runtime(registry.plan(), {"sales": SALES}).backfill(FEW)
    for name, weight in {"one": 2, "two": -0.5}.items():
        model = LinearRegression().fit(live, weight * live["visits"] + live["spend"])
        registry.add_model(name, model, holdout=FEW.assign(y=model.predict(live)), label="y", data=[sales])
    audit = f3.audit(world.serve(tmp_path / "log", registry, requests=FEW), registry, [sales])

    cut = (live["visits"] - 18).clip(lower=0)
    assert 0 < (cut > 0).mean() < 1
    new, one, two = audit.shadows.to_dict("records")
    assert (new["feature"], new["rows"], new["model"], np.isnan(new["differing"])) == ("dearest", 100, None, True)
    assert (one["feature"], one["state"], one["rows"], one["failed"]) == ("visits", "shadow", 100, 0)
    assert one["differing"] == (cut > 0).mean()
    assert (one["model"], one["mean_change"], one["max_change"]) == (
        "one",
        *map(pytest.approx, [2 * cut.mean(), 2 * cut.max()]),
    )
    assert (two["model"], two["mean_change"]) == ("two", pytest.approx(cut.mean() / 2))
    assert audit.shadows["added_seconds"].notna().all()
    assert audit.mismatches.empty
    assert audit._findings.shadows[1].examples[0].request.fields["ts"] == FEW["ts"][cut > 0].max()
    assert "one: Its predictions change by" in repr(audit)


def test_only_the_last_shadow_counts_and_it_needs_no_data(registry, tmp_path):
    log = tmp_path / "log"
    for part, expr in [(FEW[:10], LIVE["visits"] + 1), (FEW[10:30], LIVE["visits"] * 1)]:
        shadow(registry, visits=expr)
        world.serve(log, registry, requests=part)
    found = compare_shadow(log, registry, {}, "visits")
    assert (found.rows, found.differing, found.shift.distance, np.isnan(found.added_seconds)) == (20, 0, 0, True)
    assert compare_shadow(log, registry, {}, "spend") is None
    registry.promote("visits")
    registry.work()
    assert f3.audit(log, registry, [sales]).shadows["state"].tolist() == ["live"]


def test_rows_in_which_the_shadow_failed_are_counted_and_those_that_did_not_ask_are_not(registry, tmp_path):
    shadow(registry, visits=LIVE["visits"] * f3.request("basket", float))
    with world.serving(tmp_path, registry, SALES) as server:
        for request in world.as_json(FEW[:3]):
            server.score(**request)
            server.score(**request | {"basket": ...})
            server.score(options={"features": ["spend"]}, **request)
    found = f3.audit(tmp_path, registry, [sales]).shadows
    pd.testing.assert_frame_equal(found[["rows", "failed"]], pd.DataFrame({"rows": [3], "failed": [3]}))


def test_a_shadow_that_was_live_once_is_reported_as_the_shadow(registry, tmp_path):
    put_live(registry, f3.compile("visits", LIVE["visits"] + 1))
    (again,) = put_shadow(registry, f3.compile("visits", LIVE["visits"]))
    audit = f3.audit(world.serve(tmp_path / "log", registry, requests=FEW[:5]), registry, [sales])
    assert audit.shadows[["release", "state"]].to_numpy().tolist() == [[again.id, "shadow"]]


def test_the_last_shadow_is_the_one_logged_last_whatever_the_requests_times(registry, tmp_path):
    for cap, requests in [(10, FEW[-2:]), (20, FEW[:3])]:
        shadow(registry, visits=f3.minimum(LIVE["visits"], cap))
        world.serve(tmp_path / "log", registry, requests=requests)
    found = compare_shadow(tmp_path / "log", registry, [sales], "visits")
    assert (found.release.id, found.rows) == (registry.shadow("visits").id, 3)

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.auditing.calls import Period
from f3nb.auditing.changes import change_over_time
from tests.auditing import world
from tests.auditing.world import END, FAULT, REQUESTS, SALES

PRICED = {f"{name}_{size}" for name in ("spend", "dearest", "per_visit") for size in ("6h", "1d", "7d")}
IN_CENTS = SALES.assign(price=SALES["price"].where(SALES["ts"] < FAULT, SALES["price"] * 100))


def the_cause(audit):
    ((input_, kind),) = audit.causes[["input", "kind"]].to_numpy()
    assert set(audit.drift["input"]) <= {input_}
    assert len(audit.drift) == audit.causes["features"][0]
    return input_, kind


def began_at_the_fault(audit):
    return abs(audit.causes["since"][0] - FAULT) < pd.Timedelta("3h")


@pytest.mark.parametrize("since", [None, "2h", "10h", "30h", "5d", "2026-03-25"])
def test_steady_traffic_raises_nothing(shop, steady_log, since):
    audit = f3.audit(steady_log, shop, world.data(), since=since)
    assert (audit.mismatches.empty, audit.drift.empty, audit.causes.empty, audit.skipped) == (True, True, True, {})


@pytest.mark.slow
@pytest.mark.parametrize("hours", [4, 10, 30])
def test_a_short_log_raises_nothing_though_its_hours_differ(audited, hours):
    requests = world.make_requests(count=2500, start=END - pd.Timedelta("2D"))
    assert audited(requests=requests[requests["ts"] > END - pd.Timedelta(hours=hours)]).causes.empty


def test_a_changed_unit_is_one_cause(audited):
    audit = audited(IN_CENTS)
    assert the_cause(audit) == ("sales.price", "unit")
    assert (set(audit.drift["feature"]), audit.mismatches.empty, began_at_the_fault(audit)) == (PRICED, True, True)
    assert "100 times larger" in audit.causes["detail"][0]


@pytest.mark.slow
def test_three_hundred_moved_features_are_one_cause(audited, tmp_path):
    sales = f3.events("sales", SALES, time="ts")
    windows = [sales.by("user").window(f"{minutes}m") for minutes in range(360, 660)]
    defined = {f"spend_{at}": it.sum(sales.price) for at, it in enumerate(windows)}
    defined |= {f"items_{at}": it.sum(sales.quantity) for at, it in enumerate(windows[:50])}
    audit = audited(IN_CENTS, registry=world.release(tmp_path / "wide.db", defined))
    assert (the_cause(audit), len(audit.drift)) == (("sales.price", "unit"), 300)
    assert len(repr(audit).splitlines()) == 6


@pytest.mark.slow
def test_the_graph_finds_a_unit_that_changed_only_on_the_server(audited):
    audit = audited(IN_CENTS, offline=SALES)
    assert (the_cause(audit), set(audit.drift["feature"])) == (("sales.price", "unexplained"), PRICED)
    assert set(audit.mismatches["feature"]) == PRICED
    assert set(zip(audit.mismatches["cause"], audit.mismatches["input"], strict=True)) == {
        ("offline data differs", "sales.price")
    }
    assert "100 times larger" in audit.mismatches["detail"][0]


@pytest.mark.slow
def test_a_unit_that_changed_before_the_log_began_shows_against_the_sample(audited):
    audit = audited(SALES.assign(price=SALES["price"] / 100))
    assert (the_cause(audit), set(audit.drift["against"])) == (("sales.price", "unit"), {"sample"})
    assert "100 times smaller" in audit.causes["detail"][0]


@pytest.mark.slow
@pytest.mark.parametrize("is_offline_too", [False, True])
def test_a_stalled_source(audited, is_offline_too):
    before = SALES[SALES["ts"] < FAULT]
    audit = audited(before, offline=before if is_offline_too else SALES)
    assert (the_cause(audit), audit.causes["since"][0]) == (("sales", "stall"), before["ts"].max())
    assert ("upstream" if is_offline_too else "what feeds the server") in audit.causes["detail"][0]
    assert set(audit.mismatches["cause"]) == (set() if is_offline_too else {"late rows"})
    assert all("stalled" in detail for detail in audit.mismatches["detail"])


@pytest.mark.slow
def test_a_key_that_turns_null_in_the_events(audited):
    audit = audited(SALES.assign(user=SALES["user"].where(SALES["ts"] < FAULT)))
    assert (the_cause(audit), began_at_the_fault(audit)) == (("sales.user", "nulls"), True)
    assert "visits_6h" in set(audit.drift["feature"])


@pytest.mark.slow
@pytest.mark.parametrize(("later", "kind"), [(pd.NA, "nulls"), (REQUESTS["user"] + 1000, "unexplained")])
def test_a_key_that_goes_wrong_in_the_calls(audited, later, kind):
    audit = audited(requests=REQUESTS.assign(user=REQUESTS["user"].where(REQUESTS["ts"] < FAULT, later)))
    assert (the_cause(audit), audit.mismatches.empty) == (("request.user", kind), True)
    assert {"age", "visits_1d"} <= set(audit.drift["feature"])


@pytest.mark.slow
def test_text_in_another_spelling(audited):
    audit = audited(SALES.assign(shop=SALES["shop"].where(SALES["ts"] < FAULT, SALES["shop"].str.upper())))
    assert (the_cause(audit), audit.drift["feature"].tolist()) == (("sales.shop", "shift"), ["last_shop"])


@pytest.mark.slow
def test_fewer_rows(audited):
    audit = audited(SALES[(SALES["ts"] < FAULT) | (np.random.default_rng(0).random(len(SALES)) < 0.3)])
    assert the_cause(audit) == ("sales", "volume")


@pytest.mark.slow
def test_two_faults_are_two_causes(audited):
    audit = audited(IN_CENTS, requests=REQUESTS.assign(basket=REQUESTS["basket"].where(REQUESTS["ts"] < FAULT)))
    assert audit.causes[["input", "kind", "features"]].to_numpy().tolist() == [
        ["sales.price", "unit", 9],
        ["request.basket", "nulls", 1],
    ]


def test_a_unit_is_reported_before_any_feature_has_moved(shop, steady_log):
    audit = f3.audit(steady_log, shop, world.data(IN_CENTS))
    assert (the_cause(audit), audit.drift.empty) == (("sales.price", "unit"), True)


@pytest.mark.slow
def test_what_swings_from_day_to_day_raises_nothing(audited):
    by_day = np.array([1, 2.5, 1.6])[SALES["ts"].dt.day % 3]
    assert audited(SALES.assign(price=(SALES["price"] * by_day).round(2))).causes.empty


@pytest.mark.slow
def test_callers_who_ask_for_other_features_are_no_drift(shop, tmp_path):
    """They do not send the fields that those others read, either."""
    with world.serving(tmp_path, shop, SALES) as server:
        for at, request in enumerate(world.as_json(REQUESTS)):
            if at % 10 < (9 if pd.Timestamp(request["ts"]) >= FAULT - pd.Timedelta("1D") else 1):
                server.score(options={"features": ["age"]}, **request | {"basket": ...})
            else:
                server.score(**request)
    audit = f3.audit(tmp_path, shop, world.data())
    assert (audit.causes.empty, audit.mismatches.empty) == (True, True)


@pytest.mark.slow
def test_a_field_that_calls_leave_out(shop, tmp_path):
    with world.serving(tmp_path, shop, SALES) as server:
        for request in world.as_json(REQUESTS):
            server.score(**request | ({"basket": ...} if pd.Timestamp(request["ts"]) >= FAULT else {}))
    audit = f3.audit(tmp_path, shop, world.data())
    assert (the_cause(audit), audit.drift["feature"].tolist()) == (("request.basket", "nulls"), ["basket"])
    assert audit.mismatches.empty


def test_a_key_that_no_call_ever_had_is_found(audited):
    assert the_cause(audited(requests=REQUESTS[-100:].drop(columns="user"))) == ("request.user", "nulls")


@pytest.mark.parametrize("stray", ["1970-01-01", "2200-01-01"])
def test_a_request_with_a_stray_time_does_not_move_the_period(shop, tmp_path, stray):
    first = pd.Timestamp.now("UTC")
    with world.serving(tmp_path, shop, SALES) as server:
        for ts in [stray, *["now"] * 20]:
            server.score(user=1, basket=1, ts=ts)
    assert f3.audit(tmp_path, shop, world.data()).since > first
    assert f3.audit(tmp_path, shop, world.data(), since="1h").rows >= 20


def test_a_unit_of_values_of_both_signs_whose_shape_varies():
    random, day = np.random.default_rng(0), 86_400 * 10**9
    delays = np.concatenate([random.exponential(9, 7000) - 6, 100 * (random.exponential(25, 1000) - 15)])
    times = np.arange(8000) * (day // 1000)
    change = change_over_time(times, pa.array(delays), Period(0, 7 * day, 8 * day), among=10)
    assert (change.kind, change.is_gross, abs(change.since - 7 * day) < day // 100) == ("unit", True, True)

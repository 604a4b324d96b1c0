"""The leakage check finds columns that are filled in later, and leaves those alone that are only dated ahead."""

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.release.checks.late_outcomes import evidence
from f3nb.release.checks.standard import run_checks
from f3nb.release.store.samples import Sample
from tests.release.helpers import LOG, REQUESTS, ship

_rng = np.random.default_rng(1)
HIT = pd.Series(_rng.random(len(LOG)) < 0.1)
AMOUNT = LOG.price
LATER = LOG.ts + pd.to_timedelta(_rng.integers(1, 120, len(LOG)), unit="min")
SOMETIMES, TERM = LATER.where(HIT), LOG.ts + pd.Timedelta("1h")
BASE = LOG[["ts", "user", "ad"]]


def leakage(expr, **data):
    checks = run_checks(f3.compile("f", expr), Sample(REQUESTS, data), ())
    assert all(check.status != "fail" for check in checks)
    return next((check.message for check in checks if check.name == "leakage" and check.status == "warn"), None)


def of_last(columns, offset=0, **declared):
    """For a feature that reads the first of these columns."""
    rows = BASE.assign(**columns)
    log = f3.events("log", rows, time="ts", **declared)
    return leakage(log.by("user").window("1d", offset=offset).last(log[next(iter(columns))]), log=rows)


@pytest.mark.parametrize(
    "columns",
    [
        {"chargeback": HIT, "chargeback_at": SOMETIMES},
        {"chargeback": HIT.astype(int), "chargeback_at": TERM},
        {"isReturned": HIT, "ReturnTime": TERM.where(HIT)},
        {"cancelled": HIT, "cancellation_date": LATER.astype(str)},
        {"rating": LOG.ad % 5 + 1, "rated_at": LATER},
        {"refund_amount": AMOUNT.where(HIT, 0), "refunded_at": SOMETIMES},
        {"is_fraud": HIT, "report_ts": SOMETIMES},
        {"status": np.where(HIT, "returned", "kept"), "returned_at": SOMETIMES},
        {"returned": HIT.astype(float).where(LOG.ad > 50), "settled": LATER.where(LOG.ad > 50)},
        {"chargeback_at": SOMETIMES},
        {"shipped_at": TERM},
    ],
    ids=" beside ".join,
)
def test_a_column_that_is_filled_in_later_warns_until_its_time_is_declared(columns):
    column, time = next(iter(columns)), list(columns)[-1]
    message = of_last(columns)
    assert f"log.{column} looks filled in later" in message
    assert f"known_at={time!r}" in message
    assert of_last(columns, known_at=time) is None


@pytest.mark.parametrize(
    "columns",
    [
        {"amount": AMOUNT, "due": LATER, "expires_at": SOMETIMES},
        {"amount": AMOUNT, "chargeback": HIT, "chargeback_at": SOMETIMES},
        {"amount_due": AMOUNT.where(HIT), "due_date": SOMETIMES},
        {"has_coupon": HIT, "coupon_expires_at": SOMETIMES},
        {"expires_at": SOMETIMES},
        {"departure_time": LATER},
        {"flight": LOG.ad, "flight_date": LATER},
        {"delivery_fee": AMOUNT, "delivery_date": LATER},
        {"kind": np.where(HIT, "order", "view"), "shipped_at": SOMETIMES},
        {"is_trial": HIT, "billing_date": TERM.where(HIT)},
        {"is_mobile": LOG.clicked, "returned_at": SOMETIMES},
        {"verified": HIT, "verified_at": (LOG.ts - pd.Timedelta("9D")).where(HIT)},
        {"returned": HIT, "returned_at": "soon", "on_time": HIT, "return_time": LOG.ad},
        {"returned": False, "returned_at": pd.NaT},
    ],
    ids=" beside ".join,
)
def test_innocent_columns_do_not(columns):
    assert of_last(columns) is None


def test_an_offset_or_a_known_at_must_cover_the_delay():
    columns = {"returned": HIT, "returned_at": SOMETIMES, "logged": LOG.ts, "closed": LATER + pd.Timedelta("1s")}
    assert of_last(columns, offset="2h") is of_last(columns, known_at="closed") is None
    assert "returned_at" in of_last(columns, offset="10m")
    assert "returned_at" in of_last(columns, known_at="logged")


def test_it_is_found_through_derived_columns_whose_offsets_add_up():
    rows = BASE.assign(returned=HIT, returned_at=SOMETIMES)
    log = f3.events("log", rows, time="ts")

    def through(offset):
        derived = f3.derive(log, rate=log.by("ad").where(log.returned).window("1d", offset=offset).count())
        return leakage(derived.by("user").window("1d", offset="1h").mean(derived.rate), log=rows)

    assert "log.returned looks filled in later" in through(0)
    assert through("1h") is None


def test_tables_with_and_without_time():
    users = pd.DataFrame({"user": range(20), "ts": LOG.ts[0], "churned": np.arange(20) < 8})
    users = users.assign(churned_at=LOG.ts[1800], signed_up_at=LOG.ts[900])
    log, data = f3.events("log", BASE, time="ts"), {"users": users, "log": BASE}
    static, timed = f3.table("users", users, key="user"), f3.table("users", users, key="user", time="ts")
    derived = f3.derive(log, churned=static.lookup("churned"))
    assert "with a time and known_at='churned_at'" in leakage(static.lookup("churned"), **data)
    assert "users.churned" in leakage(derived.by("ad").window("1d").mean(derived.churned), **data)
    assert "with known_at='churned_at'" in leakage(timed.lookup("churned"), **data)
    assert leakage(f3.now - static.lookup("signed_up_at"), **data) is None
    declared = f3.table("users", users, key="user", time="ts", known_at="churned_at")
    assert leakage(declared.lookup("churned"), **data) is None


def test_the_columns_that_show_it_are_named_for_those_who_store_few():
    rows = BASE.assign(chargeback=HIT, chargeback_at=TERM, expires_at=LATER, shipped_at=LATER)
    log, data = f3.events("log", rows, time="ts"), Sample(REQUESTS, {"log": rows}).data
    for column, expected in [("chargeback", {"chargeback_at"}), ("chargeback_at", {"chargeback", "chargeback_at"})]:
        assert evidence(f3.compile("f", log.by("user").window().last(log[column])), data) == {"log": expected}


def test_a_release_can_be_rejected_for_it(sqlite_registry):
    rows = BASE.assign(returned=HIT, returned_at=SOMETIMES)
    sqlite_registry.set_sample(REQUESTS, {"log": rows})
    sqlite_registry.configure(fail_on=["leakage"])
    for known_at, state in [(None, "rejected"), ("returned_at", "live")]:
        log = f3.events("log", rows, time="ts", known_at=known_at)
        assert ship(sqlite_registry, f3.compile("f", log.by("user").window("1d").sum(log.returned))).state == state

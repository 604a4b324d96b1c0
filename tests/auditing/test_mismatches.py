import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest

import f3nb as f3
from f3nb.errors import F3Error
from f3nb.traffic.files import Log, encoded, write
from tests.auditing import world
from tests.auditing.world import END, REQUESTS, SALES

FEW = REQUESTS[-150:]
RANDOM = np.random.default_rng(0)
ARRIVALS = SALES["ts"] + pd.to_timedelta(RANDOM.integers(0, 1500, len(SALES)) * (RANDOM.random(len(SALES)) < 0.3), "s")
sales = f3.events("sales", SALES, time="ts")


def causes(audit):
    return set(zip(audit.mismatches["cause"], audit.mismatches["input"], strict=True))


def test_late_events_are_late_rows_with_how_late_and_what_to_do(audited):
    audit = audited(offline=SALES.assign(paid=SALES["ts"], received=ARRIVALS), requests=FEW, arrivals=ARRIVALS)
    assert causes(audit) == {("late rows", "sales")}
    assert {"rush", "spend_7d", "last_shops", "pause"} <= set(audit.mismatches["feature"])
    assert re.search(r"up to 2[45]m .* offset=\"30m\", .* known_at='received'", audit.mismatches["detail"][0])
    assert audit.causes.empty


@pytest.mark.slow
@pytest.mark.parametrize("fix", [{"offset": "30m"}, {"known_at": "received"}])
def test_either_advice_closes_the_gap(audited, tmp_path, fix):
    rows = SALES.assign(received=ARRIVALS + pd.Timedelta("1ms"))
    registry = world.release(tmp_path / "fixed.db", world.features(**fix), rows)
    audit = audited(rows, registry=registry, requests=FEW, arrivals=ARRIVALS)
    assert (audit.rows, audit.mismatches.empty) == (len(FEW), True)


@pytest.mark.slow
def test_late_rows_with_coarse_times_and_derived_columns(audited, tmp_path):
    rows = SALES.assign(ts=SALES["ts"].dt.floor("5min"))
    derived = f3.derive(sales, gap=sales.by("user").window().time_since_last())
    defined = {"gap": derived.by("user").window("1d").mean(derived.gap), "rush": sales.by().window("1h").count()}
    audit = audited(rows, registry=world.release(tmp_path / "own.db", defined), requests=FEW, arrivals=ARRIVALS)
    assert causes(audit) == {("late rows", "sales")}
    assert "record when rows arrive" in audit.mismatches["detail"][0]


@pytest.mark.slow
def test_rows_that_the_server_stamped_are_named(audited, tmp_path):
    rows = SALES.assign(received=SALES["ts"])
    own = f3.events("sales", rows, time="ts", known_at="received")
    defined = {"known": own.by().window("1h").count(), "rush": sales.by().window("1h").count()}
    registry = world.release(tmp_path / "own.db", defined, rows)
    with world.serving(tmp_path / "log", registry, rows[:-5]) as server:
        server.post(world.as_json(SALES[-5:]), "sales")
        server.score(ts=(SALES["ts"].max() + pd.Timedelta("1s")).isoformat())
    audit = f3.audit(tmp_path / "log", registry, {"sales": rows})
    assert causes(audit) == {("offline data differs", "sales.received")}
    assert "gets the server's clock" in audit.mismatches["detail"][0]


def test_lost_rows_are_data_that_differs(audited):
    audit = audited(SALES[RANDOM.random(len(SALES)) < 0.98], offline=SALES, requests=FEW)
    assert causes(audit) == {("offline data differs", "sales")}


@pytest.mark.slow
def test_late_rows_and_a_changed_table_are_told_apart(shop, tmp_path):
    world.serve(tmp_path, shop, requests=FEW, arrivals=ARRIVALS)
    users = world.USER_ROWS.assign(age=world.USER_ROWS["age"] + 1)
    audit = f3.audit(tmp_path, shop, {"sales": SALES, "users": users})
    assert causes(audit) == {("late rows", "sales"), ("offline data differs", "users")}
    assert "declare it with time=" in audit.mismatches.set_index("feature")["detail"]["age"]


def test_a_changed_column_is_named(shop, steady_log):
    audit = f3.audit(steady_log, shop, world.data(SALES.assign(quantity=SALES["quantity"].clip(upper=3))), since="1d")
    assert causes(audit) == {("offline data differs", "sales.quantity")}
    assert set(audit.mismatches["feature"]) == {"items_6h", "items_1d", "items_7d"}
    assert audit.rows == (REQUESTS["ts"] >= REQUESTS["ts"].max() - pd.Timedelta("1D")).sum()
    assert audit.mismatches["share"].is_monotonic_decreasing


def test_a_difference_of_one_bit_is_found(shop, steady_log):
    audit = f3.audit(steady_log, shop, world.data(SALES.assign(price=np.nextafter(SALES["price"], np.inf))), since="1d")
    assert causes(audit) == {("offline data differs", "sales.price")}
    assert "only by rounding" in audit.mismatches["detail"][0]


def test_offline_data_that_is_behind_is_named_and_no_drift(shop, steady_log):
    behind = world.data(SALES[SALES["ts"] < world.FAULT])
    audit = f3.audit(steady_log, shop, behind)
    assert (causes(audit), audit.causes.empty) == ({("offline data differs", "sales")}, True)
    assert "ends at 2026-03-30" in audit.mismatches["detail"][0]
    for until in (world.FAULT, "1d"):
        audit = f3.audit(steady_log, shop, behind, since="12h", until=until)
        assert (0 < audit.rows < 150, audit.mismatches.empty, audit.causes.empty) == (True, True, True)
    with pytest.raises(F3Error, match="Give a later until"):
        f3.audit(steady_log, shop, behind, until="2020-01-01")


def test_retention(shop, tmp_path):
    with world.serving(tmp_path, shop, SALES, retention="2d") as server:
        server.engine.trim()
        for user in range(10):
            server.score(user=user, basket=1, ts=END.isoformat())
    audit = f3.audit(tmp_path, shop, world.data())
    assert causes(audit) == {("retention", "sales")}
    assert {"visits_7d", "orders"} <= set(audit.mismatches["feature"])
    assert "Raise --retention" in audit.mismatches["detail"][0]


@pytest.mark.slow
def test_the_last_bits_that_a_trim_changes_are_no_mismatch(tmp_path):
    rows = SALES.assign(vector=[[price, -price] for price in SALES["price"]])
    own = f3.events("sales", rows, time="ts")
    day = own.by("user").window("1d")
    defined = {"vector": day.mean(own.vector), "shops": day.top_k(own.shop, 2, weight=own.price)}
    defined["balance"] = day.sum(own.price) - day.mean(own.price) * day.count()
    registry = world.release(tmp_path / "own.db", defined, rows)
    with world.serving(tmp_path / "log", registry, rows, retention="2d") as server:
        server.engine.trim()
        server.score({"user": list(range(world.USERS))}, ts=END.isoformat())
    served = f3.read(tmp_path / "log")
    again = f3.Runtime(registry.plan(), {"sales": rows}).backfill(served[["ts", "user"]])
    assert (served["balance"] != again["balance"]).any()
    assert f3.audit(tmp_path / "log", registry, {"sales": rows}).mismatches.empty
    dearer = rows.assign(vector=[[price + 1e-6, -price] for price in SALES["price"]])
    assert f3.audit(tmp_path / "log", registry, {"sales": dearer}).mismatches["feature"].tolist() == ["vector"]


@pytest.mark.parametrize("name", ["basket", "per_visit_7d"])
def test_a_value_that_no_data_accounts_for_is_unexplained(shop, tmp_path, name):
    (file,) = Log(world.serve(tmp_path, shop, requests=FEW[-5:])).row_files()
    table = file.read()
    write(file.location, encoded(table.set_column(table.schema.get_field_index(name), name, pc.add(table[name], 1))))
    found = f3.audit(tmp_path, shop, world.data()).mismatches
    assert found[["feature", "cause", "rows", "share"]].to_numpy().tolist() == [[name, "unexplained", 5, 1]]


def test_each_row_is_recomputed_with_the_version_that_served_it(tmp_path):
    day = sales.by("user").window("1d")
    registry = world.release(tmp_path / "own.db", {"spend": day.sum(sales.price), "gone": day.count()})
    world.serve(tmp_path / "log", registry, requests=FEW[:5])
    second = registry.submit(f3.compile("spend", day.max(sales.price), description="The dearest."))
    registry.work()
    registry.retire("gone")
    world.serve(tmp_path / "log", registry, requests=FEW[5:12])
    registry.rollback("spend")
    assert f3.audit(tmp_path / "log", registry.location, [sales]).mismatches.empty
    found = f3.audit(tmp_path / "log", registry, {"sales": SALES.assign(price=0.0)}).mismatches
    assert sorted(found[["release", "rows"]].to_numpy().tolist()) == [[registry.live("spend").id, 5], [second.id, 7]]


def test_candidates_and_values_that_failed(shop, tmp_path):
    with world.serving(tmp_path, shop, SALES) as server:
        for basket in (1.5, "unreadable", ..., None):
            server.score({"user": [1, 2, None]}, basket=basket, ts=END.isoformat())
    audit = f3.audit(tmp_path, shop, world.data())
    assert (audit.rows, audit.mismatches.empty, audit.skipped) == (12, True, {})


def test_a_feature_that_never_loaded_on_the_server_is_passed_over(shop, tmp_path):
    with world.serving(tmp_path, shop, SALES) as server:
        server.engine.deploy(replace(shop.snapshot(), failures={"broken": "It is cut short."}))
        assert "broken" in server.score(user=1, basket=1, ts=END.isoformat())["failures"]
    audit = f3.audit(tmp_path, shop, world.data())
    assert (audit.rows, audit.skipped) == (1, {})


def test_a_feature_without_its_data_is_named_and_stops_no_other(shop, steady_log):
    audit = f3.audit(steady_log, shop, {"sales": SALES}, since="1d")
    assert (list(audit.skipped), audit.mismatches.empty, audit.causes.empty) == (["age"], True, True)
    assert "'users'" in audit.skipped["age"]
    assert "Not recomputed" in repr(audit)


def test_mistakes_are_named(shop, steady_log, tmp_path):
    other, data = f3.Registry(tmp_path / "other.db"), world.data()
    for arguments, since, message in [
        ((tmp_path / "nowhere", shop, data), None, "no logged rows in .*nowhere"),
        ((SALES, shop, data), None, "log must be the folder"),
        ((steady_log, data, data), None, "registry must be"),
        ((steady_log, tmp_path / "none.db", data), None, "no registry"),
        ((steady_log, other, data), None, "is not in .*other.db"),
        ((steady_log, shop, SALES), None, "data must map"),
        ((steady_log, shop, data), "lately", "since must be a time"),
        ((steady_log, shop, data), "-1d", "since must be a time"),
        ((steady_log, shop, data), "2030-01-01", "Give an earlier since"),
    ]:
        with pytest.raises(F3Error, match=message):
            f3.audit(*arguments, since=since)

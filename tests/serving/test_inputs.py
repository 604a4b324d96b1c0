"""Where a real server's plans and rows come from, and the kinds of values that they hold."""

import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from tests.serving.helpers import CLICKS, NOON, clicks, eventually, export, week

pytest_plugins = ["tests.s3"]
pytestmark = pytest.mark.slow
USER = uuid.UUID(int=7)


@pytest.mark.parametrize("has_file", [True, False])
def test_nested_fields_uuids_durations_and_far_times_come_back_after_a_restart(start, tmp_path, has_file):
    rows = {
        "ts": np.array(["2026-01-09"], "datetime64[us]"),
        "user_id": pa.array([USER.bytes], pa.uuid()),
        "order": [{"total": 100.0, "tax": 10.0, "shop": {"city": "Oslo"}}],
        "wait": np.array([1500], "timedelta64[ms]"),
        "until": np.array(["9999-12-31"], "datetime64[us]"),
    }
    pq.write_table(pa.table(rows), path := tmp_path / "orders.parquet")
    orders = f3.events("orders", path, time="ts")
    window = orders.by("user_id").window("7d")
    features = {
        "spend": window.sum(orders["order.total"]),
        "city": window.last(orders["order.shop.city"]),
        "wait": window.sum(orders.wait),
        "open": window.where(orders.until > orders.ts).count(),
    }
    export(tmp_path / "export", features)
    arguments = [tmp_path / "export", "--state", tmp_path / "state", *["--data", f"orders={path}"] * has_file]
    server, shared = start(*arguments), {"ts": "2026-01-10", "user_id": str(USER), "wait": 2}

    def post(*rows):
        return server.post([shared | row for row in rows], source="orders").raise_for_status().json()

    def scores():
        reply = server.score(str(USER))
        assert reply["failures"] == {}
        return {name: value for name, (value,) in reply["features"].items()}

    assert "warnings" not in post({"order": None, "until": "0001-01-01"})
    post(
        {"order": {"total": 1, "shop": {"city": "Rome"}}, "until": "9999-12-31"}, {"order.total": 2.5}, {"order": None}
    )
    assert "'order.total'" in post({"order": {"tax": 4, "shop": None}, "until": None})["warnings"][0]
    for bad in ({"order": {"total": "free"}}, {"order": {"total": 1}, "order.total": 2}, {"ts": "9999-12-31"}):
        assert server.post([shared | bad], source="orders").status_code == 422
    expected = {"spend": 3.5 + 100 * has_file, "city": "Rome", "wait": 10 + 1.5 * has_file, "open": 1 + has_file}
    assert scores() == expected
    server.wait_for(export(tmp_path / "export", {**features, "tax": window.sum(orders["order.tax"])}))
    expected["tax"] = 4 + 10 * has_file
    assert scores() == expected
    server.kill()
    server = start(*arguments, "--retention", "30d")
    assert scores() == expected


def test_an_export_and_a_pattern_on_a_store_through_a_deploy_and_an_outage(start, s3, intercept):
    for day, rows in enumerate([CLICKS[:2], CLICKS[2:]]):
        s3.put(f"clicks/day{day}.csv", rows.to_csv(index=False).encode())
    export(s3.url("live"), {"n": week.count()})
    server = start(s3.url("live"), "--data", f"clicks={s3.url('clicks/day*.csv')}")
    assert server.score(ts=NOON)["features"] == {"n": [2]}
    server.wait_for(export(s3.url("live"), {"n": week.sum(clicks.price)}))
    intercept(lambda method, path: 403)
    eventually(lambda: server.health()["problems"])
    assert server.score()["features"] == {"n": [6]}
    intercept(lambda method, path: None)
    eventually(lambda: server.health()["status"] == "ok")

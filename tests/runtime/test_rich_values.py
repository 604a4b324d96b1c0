"""Nested fields, UUIDs and stand-ins for "never", in requests, appended rows and constants."""

import datetime
import uuid

import pandas as pd
import pyarrow as pa
import pytest

import f3nb as f3

ONE, NEVER = uuid.UUID(int=1), datetime.date(9999, 12, 31)
ITEMS = [{"item": {"price": 2}}, {"item": {"price": 3.5}}, {"item": None}]


def run(expr, data=None, **options):
    return f3.Runtime(f3.link([f3.compile("f", expr)]), data or {}, **options)


@pytest.mark.parametrize(
    "candidates", [ITEMS, pd.DataFrame(ITEMS), pa.Table.from_pylist(ITEMS), {"item": [row["item"] for row in ITEMS]}]
)
def test_a_request_and_its_candidates_have_nested_fields(candidates):
    runtime = run((f3.request("user.plan.seats", int) * f3.request("item.price", float)).fill_null(-1))
    assert runtime.score({"user": {"plan": {"seats": 2}}}, candidates)["f"].tolist() == [4, 7, -1]
    assert runtime.score({"user": {"plan": {"seats": 2}}, "user.plan.seats": 4}, candidates)["f"][0] == 8
    with pytest.raises(f3.F3Error, match=r"Did you mean 'user\.plan\.seat'"):
        runtime.score({"user": {"plan": {"seat": 2}}}, candidates)


def test_a_bad_nested_field_fails_alone():
    scores = run(f3.request("item.price", float), errors="isolate").score({}, {"item": [{"price": 1}, "lost"]})
    assert "'lost' in row 1" in scores.failures["f"]


def test_appended_rows_and_constants():
    rows = [{"meta": {"ts": "2026-01-01", "user": ONE}, "wait": datetime.timedelta(minutes=1), "until": NEVER}]
    e = f3.events("e", rows, time="meta.ts")
    runtime = run(
        e.by("meta.user").where((e.until == NEVER) & (e["meta.user"] == ONE)).window().sum(e.wait), {"e": rows}
    )
    runtime.append("e", [{"meta": {"ts": "2026-01-02", "user": str(ONE)}, "wait": 5, "until": "9999-12-31"}])
    request = {"meta": {"user": ONE}, "ts": "2026-02-01"}
    assert runtime.score(request)["f"].tolist() == runtime.backfill([request])["f"].tolist() == [65]


def test_a_repeated_nested_key_is_named():
    rows = [{"user": {"id": 7}, "x": 1}] * 2
    with pytest.raises(f3.F3Error, match=r"user\.id=7 more than once"):
        run(f3.table("t", rows, key="user.id").lookup("x"), {"t": rows})

"""Cards, explanations and stored samples, on columns that are more than plain numbers and text."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import f3nb as f3

ONE = uuid.UUID(int=1)
ROWS = pd.DataFrame(
    {
        "user": [ONE, ONE, uuid.UUID(int=2)],
        "ts": pd.date_range("2026-01-01", periods=3, freq="h"),
        "took": pd.to_timedelta([90_500, 250, 1], unit="ms"),
        "order": [
            {"total": total, "shop": "a", "paid": total > 200, "card": "secret"} for total in (104.45, 1200.5, 3)
        ],
        "until": np.array(["9999-12-31", "0001-01-01", "2026-02-01"], "datetime64[us]"),
        "day": [datetime.date.max, datetime.date.min, datetime.date(2026, 2, 1)],
        "share": np.array([0.1, 0.7, 0.3], "float32"),
        "price": [Decimal("0.35"), Decimal("1200.50"), Decimal("1")],
    }
)
ASKS = ROWS.assign(ts=pd.Timestamp("2026-01-02"))
WINDOW = 'r.by("user").window("7d")'
# Each feature, what its explanation of the first request holds, and its value there.
FEATURES = {
    "durations": (f"{WINDOW}.sum(r.took)", [str(ONE), " 90.5 "], "90.75"),
    "nested": ('r.by("order.shop").window().sum(r["order.total"])', ["order.shop", " 104.45"], "1307.95"),
    "far": (
        f'{WINDOW}.where(r.until > r.ts).where(r.day > r.ts).count() + (f3.request("until", "datetime") > f3.now)',
        ["request until 2262-04-11 or later", f"9999-12-31 00:00:00 {ONE}"],
        "2",
    ),
    "earliest": (f"{WINDOW}.min(r.until)", [f"0001-01-01 00:00:00 {ONE}"], "1677-09-21 or earlier"),
    "narrow": (f'{WINDOW}.where(r.share >= 0.7).count() + (f3.request("share", float) > 0.1)', [" 0.7 ", " 0.1 "], "1"),
    "decimals": (f"{WINDOW}.max(r.price)", [" 0.35 "], "1200.5"),
}


@pytest.mark.parametrize("saved", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["frame", "parquet"])
def test_every_tab_shows_them_and_their_features_are_released(notebook, saved):
    rows, asks = ROWS, ASKS
    if saved:
        rows, asks = "rows.parquet", "asks.parquet"
        for frame, path in [(ROWS, rows), (ASKS, asks)]:
            frame.astype({"user": str}).to_parquet(path)
    notebook.shell.push({"r": f3.events("rows", rows, time="ts"), "asks": asks})
    notebook.run("%f3sample asks --label order.paid")
    for name, (body, held, value) in FEATURES.items():
        card = notebook.card(name, body)
        for node in f3.workspace().configs[name].nodes:
            card.send("node", node.id)
            assert "f3-problem" not in card.html, card.text
        assert "order.paid value" in card.press("Test")
        explained = card.send("explain", 0)
        assert all(text in explained for text in held), explained
        assert f" {value} " in explained.partition("Each node's value")[2], explained
    queued = notebook.run(f"%f3queue {' '.join(FEATURES)} --wait")
    assert queued.count(" is live") == len(FEATURES), queued
    assert "3 requests (ts, order.shop, order.paid)" in queued
    assert "order," not in queued


def test_a_feature_may_hold_both_ends_of_time(notebook):
    notebook.shell.push({"t": f3.table("t", ROWS[["until"]].assign(k=[1, 2, 3]), key="k")})
    card = notebook.card("until", 't.lookup("until")')
    assert "1 2262-04-11 or later 1 1970-01-01 00:00:00 2 1677-09-21 or earlier" in card.text
    assert "3 distinct" in card.press("Test")
    assert "9999-12-31 00:00:00" in card.send("explain", 0)

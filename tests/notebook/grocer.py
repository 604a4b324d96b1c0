"""A few sales, with a join, a chain of derived columns and refunds that become known late."""

import pandas as pd

import f3nb as f3


def _frame(rows, columns):
    """Times are given as the hours of one day."""
    frame = pd.DataFrame(rows, columns=columns.split())
    times = frame.columns.intersection(["ts", "seen"])
    return frame.assign(**{name: pd.Timestamp("2026-01-01") + pd.to_timedelta(frame[name], "h") for name in times})


SALES = _frame(
    [
        ("a", 1, 1, "milk", 2.0),
        ("a", 1, 1, "soap", 3.0),
        ("b", 2, 2, "milk", 2.5),
        ("a", 5, 3, "tea", 7.0),
        ("a", 6, 4, "milk", 4.0),
    ],
    "home ts basket item paid",
)
PRODUCTS = _frame([("milk", "Food"), ("soap", "Home"), ("tea", "Food")], "item aisle")
REFUNDS = _frame([("a", 2, 3, 1.0), ("a", 3, 9, 2.0), ("a", 4, None, 4.0), ("a", 8, 8, 8.0)], "home ts seen sum")
ASKS = _frame([("a", 7, "Food"), ("b", 7, "Home")], "home ts dept")


def variables():
    lines, products = f3.events("sales", SALES, time="ts"), f3.table("products", PRODUCTS, key="item")
    refunds = f3.events("refunds", REFUNDS, time="ts", known_at="seen")
    joined = f3.derive(
        lines,
        dept=products.lookup("aisle"),
        gap=lines.by("home").window().time_since_last(),
        refunded=refunds.by("home").window("1d").sum(refunds.sum),
    )
    sales = f3.derive(joined, before=joined.by("home", "dept").window().count())
    return {"sales": sales, "refunds": refunds, "asks": ASKS}

"""The shop's seeded data and its features, described once for every contestant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

import f3nb as f3

HOUR = 3_600_000
DAY = 24 * HOUR
_START, _DAYS = pd.Timestamp("2026-01-01"), 60


class Feature(NamedTuple):
    """An aggregate over the `window` milliseconds before a request. The key "category" is looked up by item."""

    keys: tuple[str, ...]
    window: int
    operator: str
    column: str | None = None
    # The quantile's q, the half-life in milliseconds, or the list's k.
    parameter: float | None = None
    action: str | None = None


Features = dict[str, Feature]

KINDS: dict[str, Features] = {
    "string keys": {
        "user_events_7d": Feature(("user",), 7 * DAY, "count"),
        "user_spend_30d": Feature(("user",), 30 * DAY, "sum", "price", action="buy"),
        "item_price_1d": Feature(("item",), DAY, "mean", "price"),
    },
    "composite keys": {
        "user_device_events_7d": Feature(("user", "device"), 7 * DAY, "count"),
        "market_price_6h": Feature(("country", "device"), 6 * HOUR, "mean", "price"),
    },
    "looked-up keys": {
        "user_category_events_30d": Feature(("user", "category"), 30 * DAY, "count"),
        "category_sales_1d": Feature(("category",), DAY, "sum", "price", action="buy"),
    },
    "distinct counts": {
        "user_items_7d": Feature(("user",), 7 * DAY, "n_unique", "item"),
        "item_users_1d": Feature(("item",), DAY, "n_unique", "user"),
    },
    "quantiles": {
        "user_median_price_30d": Feature(("user",), 30 * DAY, "quantile", "price", 0.5),
        "item_high_price_1d": Feature(("item",), DAY, "quantile", "price", 0.9),
    },
    "decay": {
        "user_interest_30d": Feature(("user",), 30 * DAY, "decayed_sum", "price", 3 * DAY),
        "item_trend_7d": Feature(("item",), 7 * DAY, "decayed_sum", "price", DAY),
    },
    "last_k": {
        "user_recent_items": Feature(("user",), 30 * DAY, "last_k", "item", 10),
        "user_recent_purchases": Feature(("user",), 30 * DAY, "last_k", "item", 5, action="buy"),
    },
    "top_k": {
        "user_top_categories_30d": Feature(("user",), 30 * DAY, "top_k", "category", 3),
        "user_top_items_7d": Feature(("user",), 7 * DAY, "top_k", "item", 5),
    },
}


class Shop(NamedTuple):
    events: pd.DataFrame
    catalog: pd.DataFrame
    requests: pd.DataFrame


def generate(events: int, requests: int, seed: int = 7) -> Shop:
    """Both logs are in time order. Users and items are skewed, and some users, items and prices are unknown."""
    rng = np.random.default_rng(seed)
    users, items = _names("user", events // 20), _names("item", events // 50)
    activity, popularity = rng.lognormal(0, 1.2, len(users)), 1 / (np.arange(len(items)) + 10)
    categories = _names("category", 40).take(rng.integers(40, size=len(items)))
    countries, homes = _names("country", 30), rng.zipf(1.5, len(users)) % 30
    list_prices = rng.lognormal(3, 1, len(items))

    def visits(rows: int) -> tuple[pd.DataFrame, np.ndarray]:
        user = rng.choice(len(users), rows, p=activity / activity.sum())
        item = rng.choice(len(items), rows, p=popularity / popularity.sum())
        # Whole seconds, so that some events tie with each other, with a request and with a window's start.
        seconds = np.sort(rng.integers(_DAYS * 86_400, size=rows))
        columns = {
            "ts": _START + pd.to_timedelta(seconds, unit="s"),
            "user": pd.Series(users.take(user)).mask(rng.random(rows) < 0.01),
            "item": items.take(item),
            "country": countries.take(homes[user]),
            "device": pd.Index(["phone", "desktop", "tablet"]).take(rng.choice(3, rows, p=[0.6, 0.3, 0.1])),
        }
        return pd.DataFrame(columns), item

    log, item = visits(events)
    log["category"] = categories.take(item)
    log["action"] = pd.Index(["view", "cart", "buy"]).take(rng.choice(3, events, p=[0.75, 0.15, 0.1]))
    prices = (list_prices[item] * rng.uniform(0.7, 1.1, events)).round(2)
    log["price"] = np.where(rng.random(events) < 0.05, np.nan, prices)
    catalog = pd.DataFrame({"item": items, "category": categories})[rng.random(len(items)) < 0.98]
    return Shop(log, catalog.reset_index(drop=True), visits(requests)[0])


def _names(prefix: str, count: int) -> pd.Index:
    return pd.Index([f"{prefix}-{number:06x}" for number in range(count)])


def configs(shop: Shop, features: Features) -> list[f3.Config]:
    log, catalog = f3.events("events", shop.events, time="ts"), f3.table("catalog", shop.catalog, key="item")

    def expression(feature: Feature) -> f3.Expr:
        looked_up = {"category": catalog.lookup("category")} if "category" in feature.keys else {}
        rows = log.by(*[key for key in feature.keys if key not in looked_up], **looked_up)
        if feature.action:
            rows = rows.where(log.action == feature.action)
        arguments = [log[feature.column]] if feature.column else []
        if feature.parameter is not None:
            arguments.append(f"{feature.parameter}ms" if feature.operator == "decayed_sum" else feature.parameter)
        return getattr(rows.window(f"{feature.window}ms"), feature.operator)(*arguments)

    return [f3.compile(name, expression(feature)) for name, feature in features.items()]

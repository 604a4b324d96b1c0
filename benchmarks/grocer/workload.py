"""Will this household buy this product? The raw tables, requests, and features that need joins and chains.

The data is The Complete Journey, by 84.51°. It has no late outcomes, so the returns are made up from its lines.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import f3nb as f3
from f3nb.demo import grocer

TIME = "transaction_timestamp"
# Thousands of dollars.
INCOMES = {
    "Under 15K": 10,
    "15-24K": 20,
    "25-34K": 30,
    "35-49K": 42,
    "50-74K": 62,
    "75-99K": 87,
    "100-124K": 112,
    "125-149K": 137,
    "150-174K": 162,
    "175-199K": 187,
    "200-249K": 225,
    "250K+": 300,
}
TREATS, OUNCES = "CANDY|CHOC|COOKIE|ICE CREAM", r"^[\d.]+ ?oz$"
_RETURNED_SHARE, _MOST_DAYS_LATE = 0.05, 7


class Tables(NamedTuple):
    lines: pd.DataFrame
    products: pd.DataFrame
    demographics: pd.DataFrame
    returns: pd.DataFrame


def load(lines: int | None = None, seed: int = 13) -> Tables:
    """All lines, or the first so many."""
    files, rng = grocer.files(), np.random.default_rng(seed)
    sold, products, demographics = (pd.read_parquet(files[name]) for name in ("transactions", *Tables._fields[1:3]))
    sold = sold.iloc[:lines]
    returns = _some(sold, int(_RETURNED_SHARE * len(sold)), rng)[["household_id", "product_id", "sales_value", TIME]]
    delays = pd.to_timedelta(rng.integers(1, _MOST_DAYS_LATE * 86_400, len(returns)), unit="s")
    return Tables(sold, products, demographics, returns.assign(reported=returns[TIME] + delays))


def requests_for(lines: pd.DataFrame, count: int, seed: int = 14) -> pd.DataFrame:
    """In time order. Each is at the instant of some line, or a few whole hours after it."""
    rng = np.random.default_rng(seed)
    asked = _some(lines, count, rng)
    times = asked[TIME] + pd.to_timedelta(rng.integers(6, size=count), unit="h")
    return asked[["household_id", "product_id"]].assign(ts=times).sort_values("ts", ignore_index=True)


def _some(rows: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    return rows.iloc[np.sort(rng.choice(len(rows), count, replace=False))].reset_index(drop=True)


class Sources:
    def __init__(self, tables: Tables) -> None:
        known_at = "reported" if "reported" in tables.lines else None
        self.lines = f3.events("lines", tables.lines, time=TIME, known_at=known_at)
        self.products = f3.table("products", tables.products, key="product_id")
        self.people = f3.table("demographics", tables.demographics, key="household_id")
        self.returns = f3.events("returns", tables.returns, time=TIME, known_at="reported")


def derived_lines(sources: Sources) -> Any:
    raw, products, people = sources.lines, sources.products, sources.people
    basket = raw.by("basket_id").window("1s", closed="both")
    joined = f3.derive(
        raw,
        department=products.lookup("department"),
        category=products.lookup("product_category"),
        is_private=products.lookup("brand") == "Private",
        is_treat=products.lookup("product_type").str.contains(TREATS),
        is_in_ounces=products.lookup("package_size").str.to_lowercase().str.contains(OUNCES),
        income=people.lookup("income"),
        has_kids=people.lookup("kids_count") != "0",
        opens_basket=f3.is_first(raw.basket_id),
        is_new=f3.is_first(raw.household_id, raw.product_id),
        basket_value=basket.sum(raw.sales_value),
        basket_lines=basket.count(),
        gap=raw.by("household_id").window().time_since_last(),
        price_before=raw.by("product_id").window().last(raw.sales_value / raw.quantity),
    )
    return f3.derive(joined, category_gap=joined.by("household_id", "category").window().time_since_last())


def features(sources: Sources, e: Any) -> dict[str, f3.Expr]:
    """`e` has the columns of `derived_lines`."""
    department, category = sources.products.lookup("department"), sources.products.lookup("product_category")
    income, returns = sources.people.lookup("income"), sources.returns
    spend, month = e.sales_value, f3.now.floor("month")
    household, product = e.by("household_id"), e.by("product_id").window("28d")
    visits = household.where(e.opens_basket)
    in_department, in_category = e.by("household_id", department=department), e.by("household_id", category=category)
    recent, quarter, trip = household.window("28d"), visits.window("84d"), household.window(session="4h")
    return {
        "produce_spend_28d": recent.where(e.department == "PRODUCE").sum(spend),
        "private_spend_28d": recent.where(e.is_private).sum(spend),
        "department_spend_28d": in_department.window("28d").sum(spend),
        "category_lines_84d": in_category.window("84d").count(),
        "peer_category_spend_7d": e.by(income=income, category=category).window("7d").mean(spend),
        "buyers_with_kids_28d": product.mean(e.has_kids),
        "buyers_income_28d": product.mean(e.income.map(INCOMES)),
        "treat_spend_28d": recent.where(e.is_treat).sum(spend),
        "lines_in_ounces_28d": recent.where(e.is_in_ounces).count(),
        "categories_28d": recent.n_unique(e.category),
        "favourite_department_28d": recent.mode(e.department),
        "department_entropy_28d": recent.entropy(e.department),
        "baskets_28d": visits.window("28d").count(),
        "basket_value_mean_84d": quarter.mean(e.basket_value),
        "basket_value_median_84d": quarter.median(e.basket_value),
        "basket_value_decayed": visits.window().decayed_mean(e.basket_value, "14d"),
        "third_last_basket_value": visits.window().nth_last(e.basket_value, 3),
        "store_of_fullest_basket_84d": quarter.arg_max(e.store_id, e.basket_lines),
        "gap_mean_84d": quarter.mean(e.gap),
        "gap_std_84d": quarter.std(e.gap),
        "overdue": visits.window().time_since_last() / quarter.mean(e.gap),
        "category_overdue": in_category.window().time_since_last() / in_category.window("84d").mean(e.category_gap),
        "price_rises_28d": product.mean(spend / e.quantity > e.price_before),
        "new_products_28d": recent.where(e.is_new).count(),
        "trip_spend": trip.sum(spend),
        "trip_lines": trip.count(),
        "spend_this_month": household.window(since=month).sum(spend),
        "department_spend_this_month": in_department.window(since=month).sum(spend),
        "returned_value_28d": returns.by("household_id").window("28d").sum(returns.sales_value),
        "product_return_rate_28d": returns.by("product_id").window("28d").count() / product.count(),
    }


def plan_of(features: dict[str, f3.Expr]) -> f3.Plan:
    return f3.link([f3.compile(name, feature) for name, feature in features.items()])


def whole_plan(tables: Tables) -> f3.Plan:
    sources = Sources(tables)
    return plan_of(features(sources, derived_lines(sources)))

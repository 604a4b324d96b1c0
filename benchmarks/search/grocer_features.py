"""The features that search must match on the grocer's tasks. They were written before search was run on any."""

from __future__ import annotations

from typing import Any

import f3nb as f3
from benchmarks.grocer.workload import INCOMES, TIME

DAY = 86_400


def derived_lines(raw: Any, products: Any) -> Any:
    joined = f3.derive(
        raw,
        product_category=products.lookup("product_category"),
        department=products.lookup("department"),
        opens_basket=f3.is_first(raw.basket_id),
        gap=raw.by("household_id").window().time_since_last(),
    )
    basket = joined.by("basket_id").window("1s", closed="both")
    return f3.derive(
        joined,
        basket_value=basket.sum(raw.sales_value),
        basket_fuel=basket.where(joined.department == "FUEL").sum(raw.sales_value),
        opens_category=f3.is_first(raw.basket_id, joined.product_category),
        category_gap=joined.by("household_id", "product_category").window().time_since_last(),
    )


def _days_known(e: Any) -> f3.Expr:
    """Totals over all history grow through the year, so they are divided by this."""
    return (f3.now - e.by("household_id").window().first(e[TIME])) / DAY + 7


def repurchase(e: Any) -> dict[str, f3.Expr]:
    household, pair = e.by("household_id"), e.by("household_id", "product_category")
    visits, buys = household.where(e.opens_basket), pair.where(e.opens_category)
    category, everyone = e.by("product_category").where(e.opens_category), e.by().where(e.opens_basket)
    days, spend = _days_known(e), e.sales_value
    popularity = category.window("84d").count() / everyone.window("84d").count()
    # Shrunk towards the category's share of all baskets, for households with few visits.
    share = (buys.window().count() + 5 * popularity) / (visits.window().count() + 5)
    return {
        "category": f3.request("product_category", str),
        "buys_14d": buys.window("14d").count(),
        "buys_28d": buys.window("28d").count(),
        "buys_84d": buys.window("84d").count(),
        "buys_decayed": buys.window().decayed_sum(1, "30d"),
        "buys_a_day": buys.window().count() / days,
        "since_buy": pair.window().time_since_last(),
        "buy_gap": buys.window().mean(e.category_gap),
        "buy_overdue": pair.window().time_since_last() / buys.window().mean(e.category_gap),
        "share_of_visits": share,
        "expected_buys": share * visits.window().decayed_sum(1, "21d"),
        "category_spend_84d": pair.window("84d").sum(spend),
        "share_of_spend": pair.window().sum(spend) / household.window().sum(spend),
        "products_in_category_84d": pair.window("84d").n_unique(e.product_id),
        "bought_on_discount": pair.window().mean(e.retail_disc > 0),
        "since_visit": household.window().time_since_last(),
        "visits_14d": visits.window("14d").count(),
        "visits_84d": visits.window("84d").count(),
        "visit_trend": visits.window("28d").count() / (visits.window("84d").count() + 1),
        "spend_28d": household.window("28d").sum(spend),
        "lines_decayed": household.window().decayed_sum(1, "30d"),
        "categories_84d": household.window("84d").n_unique(e.product_category),
        "basket_value_84d": visits.window("84d").mean(e.basket_value),
        "popularity": popularity,
        "category_buyers_14d": category.window("14d").n_unique(e.household_id),
        "category_trend": category.window("7d").count() / category.window("56d").count(),
        "category_repeat_share": category.window("28d").mean(e.category_gap.fill_null(1e9) < 14 * DAY),
        "day_of_month": f3.now.day(),
    }


def spend(e: Any, people: Any) -> dict[str, f3.Expr]:
    household, value, days = e.by("household_id"), e.sales_value, _days_known(e)
    visits, quarter = household.where(e.opens_basket), household.window("84d")
    months = [household.window("28d", offset=f"{28 * back}d").sum(value) for back in range(3)]
    least, most = f3.minimum(f3.minimum(*months[:2]), months[2]), f3.maximum(f3.maximum(*months[:2]), months[2])
    return {
        "spend_7d": household.window("7d").sum(value),
        "spend_14d": household.window("14d").sum(value),
        "spend_28d": months[0],
        "spend_28d_before": months[1],
        "spend_56d": household.window("56d").sum(value),
        "spend_84d": quarter.sum(value),
        "median_month": months[0] + months[1] + months[2] - least - most,
        "spend_decayed_14d": household.window().decayed_sum(value, "14d"),
        "spend_decayed_45d": household.window().decayed_sum(value, "45d") / (1 - 0.5 ** (days / 45)),
        "spend_a_day": household.window().sum(value) / days,
        "spend_trend": months[0] / (quarter.sum(value) + 10),
        "visits_28d": visits.window("28d").count(),
        "visits_84d": visits.window("84d").count(),
        "since_visit": household.window().time_since_last(),
        "overdue": household.window().time_since_last() / visits.window("84d").mean(e.gap),
        "longest_gap_84d": visits.window("84d").max(e.gap),
        "basket_mean_84d": visits.window("84d").mean(e.basket_value),
        "basket_max_84d": visits.window("84d").max(e.basket_value),
        "last_basket": visits.window().last(e.basket_value),
        "lines_84d": quarter.count(),
        "categories_84d": quarter.n_unique(e.product_category),
        "grocery_spend_84d": quarter.where(e.department == "GROCERY").sum(value),
        "fuel_share_84d": quarter.where(e.department == "FUEL").sum(value) / quarter.sum(value),
        "discount_share_84d": quarter.sum(e.retail_disc) / quarter.sum(value),
        "income": people.lookup("income").map(INCOMES),
        "household_size": people.lookup("household_size").map({"1": 1, "2": 2, "3": 3, "4": 4, "5+": 5}),
        "day_of_month": f3.now.day(),
    }


def next_trip(e: Any, stock_up_dollars: float) -> dict[str, f3.Expr]:
    household, value = e.by("household_id"), e.basket_value
    visits = household.where(e.opens_basket)
    ever, quarter, since = visits.window(), visits.window("84d"), household.window().time_since_last()
    fuel = e.basket_fuel > value / 2
    stock_up, top_up = ~fuel & (value >= stock_up_dollars), ~fuel & (value < stock_up_dollars)
    by_weekday = f3.derive(e, weekday=f3.now.weekday())
    return {
        "visits_7d": visits.window("7d").count(),
        "visits_28d": visits.window("28d").count(),
        "visits_84d": quarter.count(),
        "visits_decayed": ever.decayed_sum(1, "21d"),
        "visits_a_day": ever.count() / _days_known(e),
        "weeks_active_84d": quarter.n_unique(e.week),
        "since_visit": since,
        "gap_median_84d": quarter.median(e.gap),
        "overdue": since / quarter.mean(e.gap),
        "fuel_share": ever.mean(fuel),
        "fuel_share_decayed": ever.decayed_mean(fuel, "21d"),
        "fuel_trips_84d": quarter.where(fuel).count(),
        "since_fuel": ever.where(fuel).time_since_last(),
        "stock_up_share": ever.mean(stock_up),
        "stock_up_share_decayed": ever.decayed_mean(stock_up, "21d"),
        "stock_ups_84d": quarter.where(stock_up).count(),
        "since_stock_up": ever.where(stock_up).time_since_last(),
        "top_up_share": ever.mean(top_up),
        "top_ups_decayed": ever.where(top_up).decayed_sum(1, "30d"),
        "since_top_up": ever.where(top_up).time_since_last(),
        "basket_median": ever.median(value),
        "basket_mean_84d": quarter.mean(value),
        "last_basket": ever.last(value),
        "spend_7d": household.window("7d").sum(e.sales_value),
        "spend_84d": household.window("84d").sum(e.sales_value),
        "basket_on_this_weekday": by_weekday.by("household_id", weekday=f3.now.weekday())
        .where(e.opens_basket)
        .window()
        .mean(value),
        "weekday": f3.now.weekday(),
        "day_of_month": f3.now.day(),
    }

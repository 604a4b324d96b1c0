"""Three tasks on a grocer's raw tables: The Complete Journey, by 84.51°."""

from __future__ import annotations

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.grocer.workload import TIME
from benchmarks.search import grocer_features
from benchmarks.search.task import Kind, Task, periods
from f3nb.demo import grocer

# The first quarter is only history. Jobs run in the morning, when the shops are quietest.
FIRST, LATER, LAST = (pd.Timestamp(f"{day} 08:00") for day in ("2017-04-03", "2017-10-02", "2017-12-31"))
ACTIVE_WITHIN = pd.Timedelta("84D")
CATEGORIES, STOCK_UP_DOLLARS = 50, 30
_TINY_HOUSEHOLDS = 60


class Grocer:
    def __init__(self, tiny: bool) -> None:
        files = grocer.files()
        few = [("household_id", "<=", _TINY_HOUSEHOLDS)] if tiny else None
        self.tables = {
            "lines": pd.read_parquet(files["transactions"], filters=few),
            "products": pd.read_parquet(files["products"]),
            "demographics": pd.read_parquet(files["demographics"]),
        }
        self.lines = f3.events("lines", self.tables["lines"], time=TIME)
        self.products = f3.table("products", self.tables["products"], key="product_id")
        self.people = f3.table("demographics", self.tables["demographics"], key="household_id")
        self.derived = grocer_features.derived_lines(self.lines, self.products)
        self.rng = np.random.default_rng(0)

    def households(self, every: str, count: int) -> pd.DataFrame:
        """For each run of a job, so many of the households that shopped lately."""
        visits = self.tables["lines"].drop_duplicates("basket_id")
        runs = []
        for time in pd.date_range(FIRST, LAST, freq=every):
            active = visits.loc[visits[TIME].between(time - ACTIVE_WITHIN, time), "household_id"].unique()
            runs.append(pd.DataFrame({"household_id": np.sort(self.rng.permutation(active)[:count]), "ts": time}))
        return pd.concat(runs, ignore_index=True)

    def task(self, kind: Kind, requests: pd.DataFrame, label: pd.Series, gap: str, written: dict[str, f3.Expr]) -> Task:
        sources = [self.lines, self.products, self.people]
        return Task(kind, *periods(requests, label, LATER, gap), self.tables, sources, written)


def repurchase(tiny: bool = False) -> Task:
    """Each Monday: will this household buy in this category, one of the best-selling, within 14 days?"""
    shop = Grocer(tiny)
    sold = shop.tables["lines"]
    early = sold[sold[TIME] < FIRST].merge(shop.tables["products"], on="product_id")
    popular = early["product_category"].value_counts().index[:CATEGORIES]
    requests = shop.households("7D", 20 if tiny else 2_000)
    requests.insert(1, "product_category", popular[shop.rng.integers(CATEGORIES, size=len(requests))])
    bought = shop.derived.by("household_id", "product_category").ahead("14d").count() > 0
    label = f3.label(requests, {"bought": bought}, data=shop.tables)["bought"].astype("Int64")
    return shop.task("binary", requests, label, "14D", grocer_features.repurchase(shop.derived))


def spend(tiny: bool = False) -> Task:
    """Each Monday: how many dollars will this household spend in the next 28 days?"""
    shop = Grocer(tiny)
    requests = shop.households("7D", 20 if tiny else 400)
    spent = shop.lines.by("household_id").ahead("28d").sum(shop.lines.sales_value)
    label = f3.label(requests, {"spent": spent}, data=shop.tables)["spent"]
    return shop.task("regression", requests, label, "28D", grocer_features.spend(shop.derived, shop.people))


def next_trip(tiny: bool = False) -> Task:
    """Every third day: is this household's next trip in a week for fuel, a top-up or a stock-up, or is there none?"""
    shop = Grocer(tiny)
    requests, e = shop.households("3D", 10 if tiny else 150), shop.derived
    week = e.by("household_id").ahead("7d")
    ahead = {"lines": week.count(), "fuel": week.first(e.basket_fuel), "value": week.first(e.basket_value)}
    trip = f3.label(requests, ahead, data=shop.tables)
    cases = [trip["lines"] == 0, trip["fuel"] > trip["value"] / 2, trip["value"] < STOCK_UP_DOLLARS]
    label = pd.Series(np.select(cases, ["none", "fuel", "top-up"], "stock-up")).mask(trip["lines"].isna())
    return shop.task("multiclass", requests, label, "7D", grocer_features.next_trip(e, STOCK_UP_DOLLARS))

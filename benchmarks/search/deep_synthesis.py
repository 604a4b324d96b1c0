"""Featuretools' side. It runs in the peers' environment, since it needs an older pandas, and never sees a label.

Usage: python -m benchmarks.search.deep_synthesis TASK FOLDER. It reads the requests and the tables from the folder, and
leaves the features and its time there.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import featuretools as ft
import pandas as pd

AGGREGATES = ["sum", "std", "max", "skew", "min", "mean", "count", "percent_true", "num_unique", "mode"]
TIME = "transaction_timestamp"
Tables = Mapping[str, pd.DataFrame]


class Problem(NamedTuple):
    entities: ft.EntitySet
    target: str
    instances: pd.Series
    """The target's row for each request."""
    training_window: str | None
    zone: str = "UTC"


def add(entities: ft.EntitySet, name: str, rows: pd.DataFrame, index: str, time_index: str | None = None) -> None:
    """IDs and text are categories. Left to inference, they would be summed, or have their words counted.

    A table must be added after those that it refers to.
    """
    types = {column: "Categorical" for column in rows if column.endswith("_id") or rows[column].dtype == object}
    # A key must have the type of the index that it refers to. Featuretools aggregates neither.
    keys = {index, *(parent.ww.index for parent in entities.dataframes)} & set(rows)
    entities.add_dataframe(
        rows.copy(),
        name,
        index=index,
        make_index=index not in rows,
        time_index=time_index,
        logical_types=types | {key: "Integer" for key in keys if rows[key].dtype != object},
    )


def households_of(tables: Tables) -> pd.DataFrame:
    return tables["lines"][["household_id"]].drop_duplicates().merge(tables["demographics"], how="left")


def per_household(tables: Tables, requests: pd.DataFrame) -> Problem:
    """Households have baskets, which have lines, which are of products."""
    entities, of_basket = ft.EntitySet(), ["household_id", "store_id"]
    # At depth 2, a condition is only used if it is on the lines' own column.
    lines = tables["lines"].drop(columns="week").merge(tables["products"][["product_id", "department"]], how="left")
    add(entities, "households", households_of(tables), "household_id")
    add(entities, "baskets", lines[["basket_id", *of_basket, TIME]].drop_duplicates("basket_id"), "basket_id", TIME)
    add(entities, "products", tables["products"].drop(columns="department"), "product_id")
    add(entities, "lines", lines.drop(columns=of_basket), "line", TIME)
    entities.add_relationship("households", "household_id", "baskets", "household_id")
    entities.add_relationship("baskets", "basket_id", "lines", "basket_id")
    entities.add_relationship("products", "product_id", "lines", "product_id")
    entities.add_interesting_values(dataframe_name="lines", values={"department": ["FUEL", "GROCERY"]})
    return Problem(entities, "households", requests["household_id"], "84 days")


def per_category(tables: Tables, requests: pd.DataFrame) -> Problem:
    """Featuretools cannot match on two keys, or through a table, so it is given a table of the pairs."""
    entities, keys = ft.EntitySet(), ["household_id", "product_category"]
    lines = tables["lines"].drop(columns="week").merge(tables["products"][["product_id", keys[1]]], how="left")
    lines = lines.fillna({"product_category": "NONE"})
    # Every combination, or a pair's mere presence would tell of a later purchase.
    households, categories = households_of(tables), lines[["product_category"]].drop_duplicates()
    pairs = households[["household_id"]].merge(categories, how="cross").reset_index(names="pair_id")
    add(entities, "households", households, "household_id")
    add(entities, "categories", categories, "product_category")
    add(entities, "pairs", pairs, "pair_id")
    add(entities, "lines", lines.merge(pairs).drop(columns=keys), "line", TIME)
    entities.add_relationship("households", "household_id", "pairs", "household_id")
    entities.add_relationship("categories", "product_category", "pairs", "product_category")
    entities.add_relationship("pairs", "pair_id", "lines", "pair_id")
    return Problem(entities, "pairs", requests.merge(pairs, how="left")["pair_id"], None)


def per_flight(tables: Tables, requests: pd.DataFrame) -> Problem:
    """Requests and departures share airports, carriers, destinations and planes."""
    entities = ft.EntitySet()
    add(entities, "requests", requests.reset_index(names="request"), "request", "ts")
    add(entities, "departures", tables["departures"], "departure", "ts")
    add(entities, "weather", tables["weather"], "reading", "ts")
    for name, key in {"airports": "origin", "carriers": "carrier", "destinations": "dest", "planes": "tailnum"}.items():
        rows = pd.concat([requests[[key]], tables["departures"][[key]]]).drop_duplicates()
        add(entities, name, rows.merge(tables[name], how="left") if name in tables else rows, key)
        for child in ("requests", "departures"):
            entities.add_relationship(name, key, child, key)
    entities.add_relationship("airports", "origin", "weather", "origin")
    return Problem(entities, "requests", requests.index.to_series(), "6 hours", "America/New_York")


PROBLEMS = {"repurchase": per_category, "late_flight": per_flight, "spend": per_household, "next_trip": per_household}


def synthesise(task: str, tables: Tables, requests: pd.DataFrame) -> pd.DataFrame:
    problem = PROBLEMS[task](tables, requests)
    problem.entities.add_last_time_indexes()
    cutoffs = pd.DataFrame({"instance_id": problem.instances, "time": requests["ts"]})
    features, _ = ft.dfs(
        entityset=problem.entities,
        target_dataframe_name=problem.target,
        cutoff_time=cutoffs,
        cutoff_time_in_index=True,
        training_window=problem.training_window,
        agg_primitives=[*AGGREGATES, "time_since_last"],
        where_primitives=["count", "sum"],
        max_depth=2,
        drop_contains=["(requests"],  # Aggregates of other requests would describe only the sample.
    )
    features = features.loc[pd.MultiIndex.from_frame(cutoffs)].reset_index(drop=True)
    # Featuretools makes nothing of the cutoff time itself, and the other contestants have a calendar.
    local = requests["ts"].dt.tz_localize("UTC").dt.tz_convert(problem.zone).dt
    return features.assign(cutoff_hour=local.hour, cutoff_weekday=local.weekday, cutoff_day=local.day)


def read(path: Path) -> pd.DataFrame:
    """With times as Featuretools keeps them: in nanoseconds, and without a zone."""
    rows = pd.read_parquet(path)
    for column in rows.select_dtypes(["datetime", "datetimetz"]):
        rows[column] = pd.to_datetime(rows[column], utc=True).dt.tz_localize(None).dt.as_unit("ns")
    return rows


def main(task: str, folder: Path) -> None:
    tables = {path.stem: read(path) for path in folder.glob("*.parquet")}
    requests = tables.pop("requests")
    start = time.perf_counter()
    features = synthesise(task, tables, requests)
    (folder / "seconds").write_text(str(time.perf_counter() - start))
    # A category of numbers would come back from Parquet as numbers.
    features.astype(dict.fromkeys(features.select_dtypes("category"), "string")).to_parquet(folder / "features")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

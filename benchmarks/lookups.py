"""Backfills a plan of one lookup against Polars, for each kind of key, size of table, order of requests and frame."""

from __future__ import annotations

import gc
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

import f3nb as f3
from benchmarks.harness import alternate, duration, is_tiny, report
from benchmarks.mixed.contest import require_same_features

_YEAR = 365 * 86_400 * 10**6
# The keys and the rows of each table.
_TABLES = {
    ("plain", "small"): (3_000, 3_000),
    ("plain", "large"): (500_000, 500_000),
    ("as-of", "small"): (100, 30_000),
    ("as-of", "large"): (100_000, 1_000_000),
}
_REQUESTS = 500_000
FRAMES: dict[str, Callable[[pl.DataFrame], Any]] = {
    "pandas": lambda frame: frame.to_pandas(),
    "Arrow": lambda frame: frame.to_arrow(),
    "Polars": lambda frame: frame,
}


class Case(NamedTuple):
    name: str
    plan: f3.Plan
    table: pl.DataFrame
    requests: pl.DataFrame
    # The ways to write it in Polars, of which the fastest counts.
    peers: list[Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame]]


def cases(shrink: int) -> Iterator[Case]:
    """One request in twenty has a key that the table lacks."""
    for ((kind, size), (keys, rows)), key in itertools.product(_TABLES.items(), ("text", "integer", "sparse integer")):
        random = np.random.default_rng(0)
        keys, rows, requested = max(keys // shrink, 20), max(rows // shrink, 20), _REQUESTS // shrink
        numbers = random.permutation(keys + keys // 20)
        ids = pl.Series(numbers * 0x9E3779B97F4A7C1 if key == "sparse integer" else numbers)
        ids = "item-" + ids.cast(pl.String) if key == "text" else ids
        table = pl.DataFrame({"id": ids.gather(random.permutation(rows) % keys), "value": random.random(rows)})
        requests = pl.DataFrame({"id": ids.gather(random.integers(len(ids), size=requested))})
        name = f"{kind}, {size} table, {key} keys"
        if kind == "plain":
            peers = [_join, _through_enum] if key == "text" else [_join]
            yield Case(name, _plan(table, None), table, requests, peers)
            continue
        table, requests = (frame.with_columns(ts=_times(random, len(frame))) for frame in (table, requests))
        plan = _plan(table, "ts")
        yield Case(f"{name}, in order", plan, table, requests, [_join_asof])
        yield Case(f"{name}, shuffled", plan, table, requests[random.permutation(requested)], [_sort_and_join_asof])


def _times(random: np.random.Generator, count: int) -> pl.Series:
    return pl.Series(50 * _YEAR + np.sort(random.choice(_YEAR, count, replace=False))).cast(pl.Datetime("us", "UTC"))


def _plan(table: pl.DataFrame, time: str | None) -> f3.Plan:
    return f3.link([f3.compile("value", f3.table("table", table, key="id", time=time).lookup("value"))])


def _join(table: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    return requests.lazy().join(table.lazy(), on="id", how="left", maintain_order="left").select("value").collect()


def _through_enum(table: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    row = pl.col("id").cast(pl.Enum(table["id"]), strict=False).to_physical()
    return requests.lazy().select(value=pl.lit(table["value"]).gather(row)).collect()


def _asof(table: pl.DataFrame, requests: pl.LazyFrame) -> pl.LazyFrame:
    return requests.join_asof(table.lazy(), on="ts", by="id", check_sortedness=False)


def _join_asof(table: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    return _asof(table, requests.lazy()).select("value").collect()


def _sort_and_join_asof(table: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    found = _asof(table, requests.lazy().with_row_index().sort("ts")).select("index", "value").collect()
    # Faster than sorting back.
    return found["value"].clone().scatter(found["index"], found["value"]).to_frame()


def backfill(plan: f3.Plan, table: Any, requests: Any) -> pd.DataFrame:
    return f3.Runtime(plan, {"table": table}).backfill(requests)


def race(case: Case, rounds: int) -> None:
    """Indexing is timed. Polars always starts from its own frames."""
    ours = {name: partial(backfill, case.plan, to(case.table), to(case.requests)) for name, to in FRAMES.items()}
    theirs = {peer.__name__: partial(peer, case.table, case.requests) for peer in case.peers}
    for found, expected in itertools.product([run() for run in ours.values()], [run() for run in theirs.values()]):
        require_same_features(found, expected)
    seconds = alternate({**ours, **theirs}, rounds)
    peer = min(seconds[name] for name in theirs)
    times = ", ".join(f"from {name} {duration(seconds[name])}" for name in ours)
    slowest = max(seconds[name] for name in ours)
    report(
        f"Lookup, {case.name}: speed against Polars", f"{peer / slowest:.2f}x", f"Polars {duration(peer)}; f3nb {times}"
    )


def main(tiny: bool) -> None:
    print(f"Lookups: {_REQUESTS // (500 if tiny else 1):,} rows. Each ratio is that of f3nb's slowest frame")
    for case in cases(500 if tiny else 1):
        race(case, rounds=1 if tiny else 5)


if __name__ == "__main__":
    gc.freeze()  # Or else the collection before each run would walk every imported module.
    main(is_tiny(__doc__))

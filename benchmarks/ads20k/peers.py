"""ads20k in Polars, DuckDB and NumPy, written as a careful user would write it.

Every peer computes each distinct aggregate once and filters before it windows. The arithmetic on
top is the same NumPy code for all. Each returns a rows x features matrix.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from benchmarks.ads20k.workload import Definition, aggregates

Values = dict[Definition, np.ndarray]
HOUR_US = 3_600_000_000


def _grouped(items: Iterable[Definition], by: Callable[[Definition], object]) -> dict:
    groups = defaultdict(list)
    for item in items:
        groups[by(item)].append(item)
    return groups


def _finish(features: list[Definition], values: Values, rows: int) -> np.ndarray:
    out = np.empty((rows, len(features)), order="F")
    for column, definition in enumerate(features):
        match definition:
            case ("log1p", x):
                out[:, column] = np.log1p(values[x])
            case ("ratio", x, y):
                out[:, column] = values[x] / (values[y] + 1)
            case ("zclip", x, mean, std):
                out[:, column] = ((values[x] - mean) / std).clip(-5, 5)
            case ("cross", x, y):
                out[:, column] = np.log1p(values[x]) * np.log1p(values[y])
            case _:
                out[:, column] = values[definition]
    return out


def polars_backfill(features: list[Definition], events: pd.DataFrame, requests: pd.DataFrame) -> np.ndarray:
    import polars as pl

    log = pl.from_pandas(events).lazy().with_columns(one=1.0)
    asked = pl.from_pandas(requests).lazy().with_row_index("row")
    values: Values = {}
    for (key, conditions), group in _grouped(aggregates(features), lambda a: a[1:3]).items():
        kept = log.filter(True, *[pl.col(c) == v for c, v in conditions])
        both = [kept.select(key, "ts", "one", "price", "dwell"), asked.select(key, "ts", "row")]
        # Spacing keys 100 days apart on one time axis avoids a slower window per group.
        axis = pl.col(key) * (2400 * HOUR_US) + pl.col("ts").dt.epoch("us")
        rolled = []
        for i, (*_, hours, stat, column) in enumerate(group):
            roll = getattr(pl.col(column or "one"), f"rolling_{'sum' if stat == 'count' else stat}_by")
            value = roll("axis", f"{hours * HOUR_US}i", closed="left")
            rolled.append((value.fill_null(0) if stat in ("count", "sum") else value).alias(str(i)))
        merged = pl.concat(both, how="diagonal").with_columns(axis=axis).sort("axis")
        result = merged.select("row", *rolled).drop_nulls("row").sort("row").collect()
        values |= {a: result[str(i)].to_numpy() for i, a in enumerate(group)}
    return _finish(features, values, len(requests))


def duckdb_backfill(features: list[Definition], events: pd.DataFrame, requests: pd.DataFrame) -> np.ndarray:
    import duckdb

    db = duckdb.connect()
    db.register("events", events)
    db.register("requests", requests.assign(i=np.arange(len(requests))))
    db.execute("CREATE TABLE log AS FROM events; CREATE TABLE asked AS FROM requests")
    calls = {"count": "count(one)", "sum": "sum({})", "mean": "avg({})", "max": "max({})", "std": "stddev({})"}
    values: Values = {}
    for (key, conditions), group in _grouped(aggregates(features), lambda a: a[1:3]).items():
        where = " AND ".join(["true", *[f"{c} = {v!r}" for c, v in conditions]])
        columns = ", ".join(
            f"{calls[stat].format(column)} OVER (PARTITION BY k ORDER BY t "
            f"RANGE BETWEEN {hours * HOUR_US} PRECEDING AND 1 PRECEDING)::DOUBLE AS c{i}"
            for i, (*_, hours, stat, column) in enumerate(group)
        )
        result = db.execute(
            f"SELECT {columns} FROM (SELECT {key} k, epoch_us(ts) t, 1 one, price, dwell, NULL i FROM log "
            f"WHERE {where} UNION ALL SELECT {key}, epoch_us(ts), NULL, NULL, NULL, i FROM asked) "
            "QUALIFY i IS NOT NULL ORDER BY i"
        ).fetchnumpy()
        for i, a in enumerate(group):
            values[a] = np.ma.filled(result[f"c{i}"], 0.0 if a[4] == "sum" else np.nan)
    return _finish(features, values, len(requests))


class NumpyIndex:
    """Hand-tuned NumPy: one sorted stream per filter, binary search, plain prefix sums.

    Prefix sums lose digits after large values, so this is a speed baseline, not a reference.
    """

    def __init__(self, features: list[Definition], events: pd.DataFrame) -> None:
        self.features = features
        self.streams = []
        groups = _grouped(aggregates(features), lambda a: a[1:3])
        logs = {key: events.sort_values(key, kind="stable") for key in {key for key, _ in groups}}
        masks: dict[tuple, np.ndarray] = {}
        for (key, conditions), group in groups.items():
            log = logs[key]
            keep = np.ones(len(log), bool)
            for column, value in conditions:
                if (key, column, value) not in masks:
                    masks[key, column, value] = (log[column] == value).to_numpy()
                keep &= masks[key, column, value]
            columns = {}
            for name in {a[5] for a in group} - {None}:
                x = log[name].to_numpy()[keep]
                known = np.nan_to_num(x)
                sums = [np.concatenate([[0], np.cumsum(v)]) for v in (~np.isnan(x), known, known**2)]
                columns[name] = (np.append(x, np.nan), *sums)
            axis = self._axis(log[key].to_numpy()[keep], log["ts"].to_numpy()[keep])
            self.streams.append((key, axis, columns, _grouped(group, lambda a: a[3])))

    @staticmethod
    def _axis(keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        return keys * (2400 * HOUR_US) + times.astype("datetime64[us]").astype("int64")

    def run(self, requests: pd.DataFrame) -> np.ndarray:
        asked = {}
        for key in {stream[0] for stream in self.streams}:
            at = self._axis(requests[key].to_numpy(), requests["ts"].to_numpy())
            asked[key] = np.unique(at, return_inverse=True)
        values: Values = {}
        with np.errstate(all="ignore"):
            for key, axis, columns, windows in self.streams:
                at, back = asked[key]
                hi = axis.searchsorted(at)
                for hours, group in windows.items():
                    lo = axis.searchsorted(at - hours * HOUR_US)
                    for a in group:
                        values[a] = self._stat(a[4], columns.get(a[5]), lo, hi)[back]
        return _finish(self.features, values, len(requests))

    @staticmethod
    def _stat(stat: str, column: tuple, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        if stat == "count":
            return (hi - lo).astype(float)
        x, counts, sums, squares = column
        if stat == "max":
            return np.where(hi > lo, np.fmax.reduceat(x, np.column_stack([lo, hi]).ravel())[::2], np.nan)
        total = sums[hi] - sums[lo]
        if stat == "sum":
            return total
        n = counts[hi] - counts[lo]
        if stat == "mean":
            return total / n
        spread = np.maximum(squares[hi] - squares[lo] - total**2 / n, 0)
        return np.where(n > 1, np.sqrt(spread / (n - 1)), np.nan)


def numpy_backfill(features: list[Definition], events: pd.DataFrame, requests: pd.DataFrame) -> np.ndarray:
    return NumpyIndex(features, events).run(requests)

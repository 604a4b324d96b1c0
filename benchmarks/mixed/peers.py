"""The shop's features in Polars, sharing whatever they can and using every core."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl

from benchmarks.mixed.polars_streams import Stream, codes
from benchmarks.mixed.workload import Feature, Features

# Keys and filters with so few events to a key that a hash join beats sorting.
_SPARSE = {(("user", "category"), None), (("user",), "buy")}


def polars_backfill(
    features: Features, events: pl.DataFrame, catalog: pl.DataFrame, requests: pl.DataFrame
) -> pl.DataFrame:
    keys = {key for feature in features.values() for key in feature.keys}
    counted = {feature.column for feature in features.values() if feature.operator in ("n_unique", "top_k")}
    if "category" in keys:
        requests = requests.join(catalog, on="item", how="left", maintain_order="left")
    coded = {column: codes(column, pl.Categories.random()).alias(f"{column}_code") for column in sorted(keys | counted)}
    events = events.with_columns(pl.col("ts").dt.epoch("ms"), *coded.values())
    requests = requests.select(pl.col("ts").dt.epoch("ms"), *[coded[key] for key in keys])

    groups: dict[tuple, Features] = defaultdict(dict)
    for name, feature in features.items():
        groups[feature.keys, feature.action][name] = feature
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        prepared = pool.map(lambda group: _prepare(list(group.values()), events, requests), groups.values())
        columns = {
            name: pool.submit(aggregate, feature)
            for aggregate, group in zip(prepared, groups.values(), strict=True)
            for name, feature in group.items()
        }
    return pl.DataFrame({name: columns[name].result() for name in features})


def _prepare(features: list[Feature], events: pl.DataFrame, requests: pl.DataFrame) -> Callable[[Feature], pl.Series]:
    """How to compute features that have the same keys and filter."""
    keys, action = features[0].keys, features[0].action
    first, *others = [f"{key}_code" for key in keys]
    key = pl.col(first)
    for other in others:
        key = key * (max(events[other].max(), requests[other].max()) + 1) + pl.col(other)
    events = events.with_columns(key=pl.when(pl.col("action") == action).then(key) if action else key)
    requests = requests.with_columns(key=key)
    if (keys, action) in _SPARSE and all(feature.operator in ("count", "sum") for feature in features):
        return partial(_join, events, requests)
    columns = {_sorted_column(feature) for feature in features if feature.operator not in ("count", "last_k")}
    return partial(_aggregate, Stream(events, requests, pl.col("key"), sorted(columns)))


def _join(events: pl.DataFrame, requests: pl.DataFrame, feature: Feature) -> pl.Series:
    pairs = requests.lazy().with_row_index("row").join(events.lazy().drop_nulls("key"), on="key")
    found = (
        pairs.filter((pl.col("ts") - pl.col("ts_right")).is_between(1, feature.window))
        .group_by("row")
        .agg(value=pl.len().cast(pl.Float64) if feature.operator == "count" else pl.col(feature.column).sum())
        .collect(engine="streaming")
    )
    return pl.zeros(len(requests), eager=True).scatter(found["row"], found["value"])


def _sorted_column(feature: Feature) -> str:
    return f"{feature.column}_code" if feature.operator in ("n_unique", "top_k") else feature.column


def _aggregate(stream: Stream, feature: Feature) -> pl.Series:
    if feature.operator == "top_k":
        return stream.top_k(feature.window, feature.column, feature.parameter, coded=_sorted_column(feature))
    arguments = [argument for argument in (_sorted_column(feature), feature.parameter) if argument is not None]
    return getattr(stream, feature.operator)(feature.window, *arguments)

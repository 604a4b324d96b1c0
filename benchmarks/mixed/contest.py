"""Races f3nb against Polars on each kind of feature alone, and then on all together."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import f3nb as f3
from benchmarks.harness import alternate, duration, report, require_agreement


def race_kinds(
    workload: str,
    kinds: Mapping[str, list[str]],
    plan: f3.Plan,
    data: Mapping[str, pd.DataFrame],
    requests: pd.DataFrame,
    polars_backfill: Callable[[list[str]], pl.DataFrame],
    rounds: int,
) -> None:
    for kind, names in {**kinds, "all features": list(plan.features)}.items():
        race(f"{workload}, {kind}", plan.select(names), data, requests, polars_backfill, rounds)


def race(
    subject: str,
    plan: f3.Plan,
    data: Mapping[str, pd.DataFrame],
    requests: pd.DataFrame,
    polars_backfill: Callable[[list[str]], pl.DataFrame],
    rounds: int,
) -> None:
    """Each contestant starts from frames of its own kind and keeps nothing between runs, so indexing is timed."""

    def ours() -> pd.DataFrame:
        return f3.Runtime(plan, data).backfill(requests)

    theirs = partial(polars_backfill, list(plan.features))
    require_same_features(ours(), theirs())
    seconds = alternate({"f3nb": ours, "Polars": theirs}, rounds)
    times = ", ".join(f"{name} {duration(taken)}" for name, taken in seconds.items())
    report(f"{subject}: speed against Polars", f"{seconds['Polars'] / seconds['f3nb']:.2f}x", times)


def require_same_features(ours: pd.DataFrame, theirs: pl.DataFrame) -> None:
    if list(ours.columns) != theirs.columns or len(ours) != len(theirs):
        raise AssertionError(
            f"f3nb gave {len(ours)} rows of {list(ours)}, and Polars {len(theirs)} of {theirs.columns}"
        )
    for a, b in zip(pl.from_pandas(ours), theirs, strict=True):
        if a.dtype not in (pl.List, pl.String):
            require_agreement(*[x.cast(pl.Float64).to_numpy()[:, np.newaxis] for x in (a, b)], f"Polars' {a.name}")
        elif len(rows := a.ne_missing(b).arg_true()):
            found, expected = (x.gather(rows[0]).to_list()[0] for x in (a, b))
            raise AssertionError(f"Row {rows[0]} of {a.name}: f3nb gave {found}, Polars {expected}")

"""Backfills the grocer's features from its raw tables, joins and index included, against Polars."""

from __future__ import annotations

import gc

import pandas as pd
import polars as pl

import f3nb as f3
from benchmarks.grocer.peer import polars_backfill
from benchmarks.grocer.workload import load, requests_for, whole_plan
from benchmarks.harness import alternate, duration, is_tiny, report
from benchmarks.mixed.contest import require_same_features


def main(tiny: bool) -> None:
    tables = load(40_000 if tiny else None)
    requests, plan = requests_for(tables.lines, 2_000 if tiny else 100_000), whole_plan(tables)
    frames = [pl.from_pandas(frame) for frame in (requests, *tables)]
    print(f"Grocer: {len(plan.features)} features, {len(tables.lines):,} lines, {len(requests):,} rows")

    def ours() -> pd.DataFrame:
        return f3.Runtime(plan, tables._asdict()).backfill(requests)

    def theirs() -> pl.DataFrame:
        return pl.DataFrame(polars_backfill(*frames)).select(plan.features)

    require_same_features(ours(), theirs())
    seconds = alternate({"f3nb": ours, "Polars": theirs}, 1 if tiny else 9)
    times = ", ".join(f"{name} {duration(taken)}" for name, taken in seconds.items())
    report("Grocer, backfill: speed against Polars", f"{seconds['Polars'] / seconds['f3nb']:.2f}x", times)


if __name__ == "__main__":
    gc.freeze()  # Or else the collection before each run would walk every imported module.
    main(is_tiny(__doc__))

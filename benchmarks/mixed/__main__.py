"""Backfills string, composite and looked-up keys, distinct counts, quantiles, decay and lists, against Polars."""

from __future__ import annotations

import gc

import polars as pl

import f3nb as f3
from benchmarks.harness import is_tiny
from benchmarks.mixed.contest import race_kinds
from benchmarks.mixed.peers import polars_backfill
from benchmarks.mixed.workload import KINDS, configs, generate


def main(tiny: bool) -> None:
    shop = generate(10_000, 2_000) if tiny else generate(1_000_000, 200_000)
    features = {name: feature for kind in KINDS.values() for name, feature in kind.items()}
    frames = [pl.from_pandas(frame) for frame in shop]
    print(f"Shop: {len(features)} features, {len(shop.events):,} events, {len(shop.requests):,} rows")
    race_kinds(
        "Shop",
        {kind: list(members) for kind, members in KINDS.items()},
        f3.link(configs(shop, features)),
        {"events": shop.events, "catalog": shop.catalog},
        shop.requests,
        lambda names: polars_backfill({name: features[name] for name in names}, *frames),
        rounds=1 if tiny else 3,
    )


if __name__ == "__main__":
    gc.freeze()  # Or else the collection before each run would walk every imported module.
    main(is_tiny(__doc__))

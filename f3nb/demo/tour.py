"""The whole path without a notebook: compile, link, backfill, release, export, reload."""

from __future__ import annotations

import time
from pathlib import Path

import pandas as pd

from f3nb.demo import flights
from f3nb.errors import F3Error
from f3nb.export import load
from f3nb.ir.text import spell
from f3nb.plan import link
from f3nb.release import Registry
from f3nb.runtime import Runtime

SAMPLE_ROWS = 5_000


def run(folder: Path) -> pd.DataFrame:
    """Tells each step as it goes, and returns the values of the reloaded export. Files go in `folder`."""
    data = flights.load()
    _step("Data", f"{len(data.requests):,} flights from New York in 2013, each asked about an hour before it is due")

    configs = flights.features(data)
    _step("Compile", f"{len(configs)} features, each alone")
    for config in configs:
        _step("", f"{config.id[:8]}  {config.name:<22} {spell(config.nodes[-1])}")

    plan = link(configs)
    _step("Link", f"{sum(len(config.nodes) for config in configs)} nodes become {len(plan.nodes)} in one shared plan")

    runtime = Runtime(plan, data.sources)
    started = time.perf_counter()
    values = runtime.backfill(data.requests)
    _step("Backfill", f"{len(values):,} rows in {time.perf_counter() - started:.2f} s, on {plan.slots} buffer slots")

    registry = Registry(folder / "registry.db")
    sample = data.requests.dropna(subset="late").sample(SAMPLE_ROWS, random_state=0)
    registry.set_sample(sample, data.sources, label="late")
    submitted = registry.submit_many(configs)
    registry.work()
    for release in (registry.release(each.id) for each in submitted):
        if release.state != "live":
            raise F3Error(f"{release.feature} is {release.state}: {release.reason} Try an empty folder.")
    _step("Release", f"{len(submitted)} features checked on {SAMPLE_ROWS:,} flights and live, each alone")

    registry.export(folder / "export")
    reloaded = Runtime(load(folder / "export").select(plan.features), data.sources).backfill(data.requests)
    if not reloaded.equals(values):
        raise RuntimeError("The exported configs gave other values than the plan that they were released from.")
    _step("Export", f"reloaded from JSON alone, all {reloaded.size:,} values are the same")
    print(f"\n{reloaded.iloc[len(reloaded) // 2 :].head(3).round(2).T.to_string()}")
    return reloaded


def _step(name: str, text: str) -> None:
    print(f"{name:<9}{text}", flush=True)

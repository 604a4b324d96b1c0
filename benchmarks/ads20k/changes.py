"""What it costs to change one feature among 20,000, to compile them all, and to load their export."""

from __future__ import annotations

import statistics
import tempfile
from pathlib import Path

import pandas as pd

import f3nb as f3
from benchmarks.ads20k import peers, workload
from benchmarks.ads20k.common import bind, compile_all
from benchmarks.harness import duration, is_tiny, report, timed
from benchmarks.memory import in_new_process, touch
from f3nb.export import Snapshot, write_export


def compare_swaps(configs: list[f3.Config], events: pd.DataFrame, rounds: int) -> None:
    """Each timing ends with a score, so that work put off until the first request is counted."""
    request = workload.ranking_request(events, 1, seed=0)
    source, runtime = f3.events("impressions", events, time="ts"), bind(configs, events)

    def change(step: str, subject: object) -> None:
        runtime.swap(getattr(runtime.plan, step)(subject))
        runtime.score(*request)

    seconds: dict[str, list[float]] = {}
    for turn in range(rounds):
        touch(2 * runtime.index_bytes)
        seconds.setdefault("scratch", []).append(timed(lambda: bind(configs, events).score(*request))[0])
        before = runtime.index_bytes
        by_user = source.by("user_id")
        for kind, rows in {"on indexed events": by_user, "with a new filter": by_user.where(source.price > 3)}.items():
            config = f3.compile("added", rows.window(f"{turn + 2}d").mean(source.dwell).sqrt())
            seconds.setdefault(f"add a feature {kind}", []).append(timed(change, "add", config)[0])
            seconds.setdefault("remove a feature", []).append(timed(change, "remove", "added")[0])
        if runtime.index_bytes != before:
            raise AssertionError("An index that nothing reads was not freed")
    scratch = statistics.median(seconds.pop("scratch"))
    for name, times in seconds.items():
        took = statistics.median(times)
        report(f"{name} and swap / from scratch", f"{took / scratch:.1%}", f"{duration(took)} / {duration(scratch)}")


def time_compile(features: int) -> float:
    return timed(compile_all, workload.definitions(features), workload.impressions(1000))[0]


def time_load(folder: Path) -> float:
    return timed(f3.load, folder)[0]


def compare_compiling(configs: list[f3.Config], events: pd.DataFrame, rounds: int) -> None:
    """In new processes, since f3nb would reuse the nodes that this one already holds."""
    few = list(workload.definitions(len(configs) // 100).values())
    requests = workload.training_rows(events, len(events) // 10)
    seconds: dict[str, list[float]] = {"polars": [], "compile": [], "load the export of": []}
    with tempfile.TemporaryDirectory() as folder:
        by_name = {config.name: config for config in configs}
        write_export(folder, lambda: Snapshot(by_name, {}, dict.fromkeys(by_name, 1), {}))
        for _ in range(rounds):
            touch(len(events) * 1000)
            seconds["polars"].append(timed(peers.polars_backfill, few, events, requests)[0])
            seconds["compile"].append(in_new_process(time_compile, len(configs)))
            seconds["load the export of"].append(in_new_process(time_load, Path(folder)))
    polars = statistics.median(seconds.pop("polars"))
    for name, times in seconds.items():
        took = statistics.median(times)
        label = f"{name} {len(configs):,} features / Polars backfill of {len(few)}"
        report(label, f"{took / polars:.2f}x", f"{duration(took)} / {duration(polars)}")


def main(tiny: bool) -> None:
    events = workload.impressions(5_000 if tiny else 1_000_000)
    configs = compile_all(workload.definitions(200 if tiny else 20_000), events)
    compare_swaps(configs, events, 1 if tiny else 7)
    compare_compiling(configs, events, 1 if tiny else 3)


if __name__ == "__main__":
    main(is_tiny(__doc__))

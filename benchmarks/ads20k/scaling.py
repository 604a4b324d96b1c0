"""How a backfill's time and memory grow with events, rows and features, and with one key holding all events."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.common import bind, compile_all, measure_memory
from benchmarks.harness import alternate, duration, is_tiny, report
from benchmarks.memory import in_new_process, touch


def backfill_of(events: int, rows: int, features: int) -> Callable[[], object]:
    log = workload.impressions(events)
    requests, configs = workload.training_rows(log, rows), compile_all(workload.definitions(features), log)
    return lambda: bind(configs, log).backfill(requests)


def compare_sizes(tiny: bool) -> None:
    base = {"events": 2_000, "rows": 200, "features": 5} if tiny else {"events": 10**6, "rows": 10**5, "features": 200}
    warm_up = functools.partial(touch, 3 * 80 * base["rows"] * base["features"])
    small, small_peak = backfill_of(**base), in_new_process(measure_memory, *base.values())[0]
    for grown in ["rows"] if tiny else base:
        size = {**base, grown: 10 * base[grown]}
        seconds = alternate({"small": small, "large": backfill_of(**size)}, 1 if tiny else 3, warm_up)
        figures = f"{duration(seconds['large'])} / {duration(seconds['small'])}"
        report(f"ten times the {grown}: time", f"{seconds['large'] / seconds['small']:.1f}x", figures)
        report("  memory", f"{in_new_process(measure_memory, *size.values())[0] / small_peak:.1f}x")


def compare_keys(tiny: bool) -> None:
    log = workload.impressions(2_000 if tiny else 10**6)
    source = f3.events("impressions", log, time="ts")
    windows = [source.by("user_id").window(f"{hours}h") for hours in workload.HOURS]
    features = [window.count() for window in windows]
    features += [getattr(w, stat)(source.price) for w in windows for stat in ("sum", "mean", "min", "max", "std")]
    configs = [f3.compile(f"f{number}", feature) for number, feature in enumerate(features)]
    contestants = {}
    for name, keys in {"even": np.arange(len(log)) % (len(log) // 200), "hot": 0}.items():
        keyed = log.assign(user_id=keys)
        contestants[name] = functools.partial(
            bind(configs, keyed).backfill, workload.training_rows(keyed, len(log) // 10)
        )
    seconds = alternate(contestants, 1 if tiny else 15)
    figures = f"{duration(seconds['hot'])} / {duration(seconds['even'])}"
    report(
        "one key with all events / 200 events a key: time per row", f"{seconds['hot'] / seconds['even']:.2f}x", figures
    )


def main(tiny: bool) -> None:
    compare_keys(tiny)
    compare_sizes(tiny)


if __name__ == "__main__":
    main(is_tiny(__doc__))

"""How long the card, a family's card and the plan take in the kernel, with 20,000 features live."""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
from pathlib import Path

from jupyter_client.manager import KernelManager

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.common import compile_all
from benchmarks.harness import duration, is_tiny, report, timed
from benchmarks.release_latency import fill

SETUP = """
import f3nb as f3
from benchmarks.ads20k import workload
%load_ext f3nb
events = workload.impressions({rows})
log = f3.events("impressions", events, time="ts")
requests = events[["user_id", "ad_id", "ts", "clicked"]].sample({rows} // 100, random_state=1)
%f3sample requests --label clicked
"""
# The windows are new in every round, so that no cell finds its work done.
CARD = '%%f3feature spend_{0}h\nlog.by("user_id").window("{0}h").sum(log.price).log1p()'
FAMILY = """%%f3feature price
windows = {{minutes: log.by("user_id").window(f"{{minutes}}m") for minutes in range({0}, 40 * 250, 250)}}
{{(name, size): {1} for size, window in windows.items() for name in {2}}}"""
FAMILIES = {
    "200 counts, sums and the like": ("getattr(window, name)(log.price)", ["count", "sum", "mean", "std", "max"]),
    "200 quantiles": ("window.quantile(log.price, name)", [0.1, 0.25, 0.5, 0.75, 0.9]),
}


def time_cells(cells: list[tuple[str, str]], folder: str, **environment: str) -> list[float]:
    """Runs each cell in one new kernel, and requires its text among what it shows."""
    manager = KernelManager(ip="127.0.0.1")
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=folder, env=os.environ | environment | {"PYTHONPATH": str(Path(__file__).parents[2])})
    client = manager.client()
    client.start_channels()

    def run(cell: str, expected: str) -> float:
        shown: list[dict] = []
        seconds, reply = timed(lambda: client.execute_interactive(cell, output_hook=shown.append, timeout=300))
        outputs = str([message["content"] for message in shown if message["msg_type"] != "execute_input"])
        if reply["content"]["status"] != "ok" or expected not in outputs or "Traceback" in outputs:
            raise AssertionError(f"{cell!r} did not show {expected!r}, but {outputs[-2000:]}")
        return seconds

    try:
        client.wait_for_ready(120)
        return [run(*each) for each in cells]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def main(tiny: bool) -> None:
    rows, features, rounds = (5_000, 20, 1) if tiny else (1_000_000, 20_000, 7)
    cells = [(SETUP.format(rows=rows), ""), ("%f3registry registry.db --no-worker", "")]
    for turn in range(1, rounds + 2):
        cells.append((CARD.format(turn), "already run in production"))
        cells += [(FAMILY.format(turn, *members), "a family of 200") for members in FAMILIES.values()]
    cells += [("%f3plan", "nodes in the plan")] * (rounds + 1)
    with tempfile.TemporaryDirectory() as folder:
        registry, sample = f3.Registry(f"{folder}/registry.db"), workload.impressions(100)
        registry.set_sample(workload.training_rows(sample, 10), {"impressions": sample})
        fill(registry, compile_all(workload.definitions(features), sample))
        _, opening, *views = time_cells(cells, folder)
    report(f"%f3registry, {features:,} features live", duration(opening))
    turns, plans = views[: -rounds - 1], views[-rounds - 1 :]
    names = [f"a card on {rows:,} events", *[f"a family of {members}" for members in FAMILIES]]
    timings = {name: turns[at :: len(names)] for at, name in enumerate(names)} | {"%f3plan": plans}
    card = statistics.median(timings[names[0]][1:])
    for name, (first, *later) in timings.items():
        median = statistics.median(later)
        report(name, duration(median), f"{median / card:.1f} cards; the first: {duration(first)}")


if __name__ == "__main__":
    main(is_tiny(__doc__))

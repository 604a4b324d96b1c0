"""Measures the memory of a runtime whose events each look up an embedding."""

from __future__ import annotations

import psutil
import pyarrow as pa

import f3nb as f3
from benchmarks.harness import is_tiny, report
from benchmarks.memory import in_new_process, peak_growth
from benchmarks.sequences.workload import generate, taste_plan


def measure(size: int) -> tuple[int, int, int]:
    """The bytes of the table and the log, and what a runtime with its own copy of both holds, and took at its peak."""
    small = generate(1000)
    f3.Runtime(taste_plan(small), {"items": small.items(), "views": small.log("item")})  # Loads the kernels.
    shop, process = generate(size), psutil.Process()
    plan, data = taste_plan(shop), {"items": shop.items(), "views": shop.log("item")}
    before = process.memory_info().rss
    peak, _runtime = peak_growth(lambda: f3.Runtime(plan, data))
    pa.default_memory_pool().release_unused()
    return sum(table.nbytes for table in data.values()), process.memory_info().rss - before, peak


def main(tiny: bool) -> None:
    given, held, peak = in_new_process(measure, 4_000 if tiny else 1_000_000)
    sizes = f"{held / 1e6:.0f} MB for {given / 1e6:.0f} MB; {peak / given:.2f}x while it is built"
    report("Sequences, memory: over the table and the log", f"{held / given:.2f}x", sizes)


if __name__ == "__main__":
    main(is_tiny(__doc__))

"""Measures the memory of a runtime whose events each look up an embedding."""

from __future__ import annotations

import tracemalloc

import psutil
import pyarrow as pa

import f3nb as f3
from benchmarks.harness import is_tiny, report
from benchmarks.memory import in_new_process, peak_growth
from benchmarks.sequences.workload import generate, taste_plan


def measure(size: int) -> tuple[int, int, int, int]:
    """The bytes of the table and the log. Then a runtime's, with its own copy: allocated, resident, at the peak."""
    small = generate(1000)
    f3.Runtime(taste_plan(small), {"items": small.items(), "views": small.log("item")})  # Loads the kernels.
    shop, process = generate(size), psutil.Process()
    plan, data = taste_plan(shop), {"items": shop.items(), "views": shop.log("item")}
    before, in_arrow = process.memory_info().rss, pa.total_allocated_bytes()
    tracemalloc.start()
    peak, _runtime = peak_growth(lambda: f3.Runtime(plan, data))
    allocated = tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes() - in_arrow
    return sum(table.nbytes for table in data.values()), allocated, process.memory_info().rss - before, peak


def main(tiny: bool) -> None:
    given, *taken = in_new_process(measure, 4_000 if tiny else 1_000_000)
    for what, size in zip(("allocated", "resident", "at the peak"), taken, strict=True):
        sizes = f"{size / 1e6:.0f} MB for {given / 1e6:.0f} MB"
        report(f"Sequences, memory {what}: over the table and the log", f"{size / given:.2f}x", sizes)


if __name__ == "__main__":
    main(is_tiny(__doc__))

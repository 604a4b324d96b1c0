"""Spreading kernel calls, which release the GIL, over cores."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# With fewer values than this to work through, starting threads costs more than they save.
_WORTH_THREADS = 200_000


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(values: int, threads: int) -> int:
    return threads if values >= _WORTH_THREADS else 1


def each(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads, thread_name_prefix="f3nb") as pool:
        return list(pool.map(work, items))


def split(rows: range, pieces: int) -> list[range]:
    return [rows[len(rows) * piece // pieces : len(rows) * (piece + 1) // pieces] for piece in range(pieces)]

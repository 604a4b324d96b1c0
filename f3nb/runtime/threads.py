"""Spreading kernel calls, which release the GIL, over cores."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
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
    """Raises the error of the first item that has one. Whatever is raised, no thread works on afterwards."""
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    pending = list(reversed(range(len(items))))
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def drain(busy: threading.RLock) -> None:
        with busy, contextlib.suppress(IndexError):
            while not errors:
                position = pending.pop()
                try:
                    results[position] = work(items[position])
                except Exception as error:
                    errors[position] = error

    locks = [threading.RLock() for _ in items[:threads]]
    try:
        for busy in locks[1:]:
            # Short of memory for another thread, the others do its share.
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=drain, args=(busy,), name="f3nb", daemon=True).start()
        drain(locks[0])
        _wait_for(locks)
        if errors:
            raise errors[min(errors)]
    finally:
        pending.clear()
        _wait_for(locks)
        errors.clear()  # Their tracebacks lead back here, and hold the work's arrays.
    return [results[position] for position in range(len(items))]


def _wait_for(locks: Sequence[threading.RLock]) -> None:
    """Even through another Ctrl-C, because kernels read memory that the caller is about to free."""
    try:
        for busy in locks:
            with busy:
                pass
    except BaseException:
        _wait_for(locks)
        raise


def split(rows: range, pieces: int) -> list[range]:
    return [rows[len(rows) * piece // pieces : len(rows) * (piece + 1) // pieces] for piece in range(pieces)]

"""Spreading kernel calls, which release the GIL, over cores."""

from __future__ import annotations

import _thread
import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# With fewer values than this to work through, starting threads costs more than they save.
_WORTH_THREADS = 200_000
# A thread that has scored within this time is taken to score again.
_CLAIM_SECONDS = 0.1
# The thread and the time of the latest scores, of all runtimes.
_claims: deque[tuple[int, float]] = deque(maxlen=64)
_gives_way = ContextVar("gives_way", default=False)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(values: int, threads: int) -> int:
    return threads if values >= _WORTH_THREADS else 1


def claim_core() -> None:
    """For a thread whose calls are short and urgent."""
    _claims.append((threading.get_ident(), time.monotonic()))


def giving_way(work: Callable[..., Result], *arguments: object) -> Result:
    """Meanwhile, `each` leaves a core to every other thread that claims one, as long as it keeps one itself.

    A low priority would not do: a thread that is put off while it holds the GIL stops all others.
    """
    context = copy_context()
    context.run(_gives_way.set, True)
    return context.run(work, *arguments)


def each(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Raises the error of the first item that has one. Whatever is raised, no thread works on afterwards."""
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    pending = list(reversed(range(len(items))))
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}
    caller, gives_way = threading.get_ident(), _gives_way.get()

    def has_core(number: int) -> bool:
        if not number or not gives_way:
            return True
        recently = time.monotonic() - _CLAIM_SECONDS
        claimants = {thread for thread, at in _claims.copy() if at > recently and thread != caller}
        return not claimants or number + len(claimants) < usable_cores()

    def drain(number: int) -> None:
        with locks[number], contextlib.suppress(IndexError):
            while pending and not errors:
                if not has_core(number):
                    if starting.acquire(timeout=_CLAIM_SECONDS):
                        starting.release()
                        return
                    continue
                position = pending.pop()
                try:
                    results[position] = work(items[position])
                except Exception as error:
                    errors[position] = error

    # The caller holds `starting` for as long as there are items to start on.
    locks, starting = [threading.RLock() for _ in items[:threads]], threading.Lock()
    try:
        with starting:
            for number in range(1, len(locks)):
                # Short of memory for another thread, the others do its share.
                with contextlib.suppress(RuntimeError):
                    _thread.start_new_thread(drain, (number,))  # A `Thread` would make this one wait until it runs.
            drain(0)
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

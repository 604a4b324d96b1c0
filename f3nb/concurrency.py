"""Threads for waiting, and locks and caches that neither an interrupt nor a fork can leave locked."""

from __future__ import annotations

import enum
import functools
import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A waiter is woken when the turn ends. This only bounds its wait if that was interrupted.
_PATIENCE_SECONDS = 0.1
_REQUESTS_AT_ONCE = 16


def map_requests(work: Callable[[Item], Result], items: Collection[Item], *, remote: bool) -> list[Result]:
    """In order. Remote ones run several at a time, since most of their time goes into waiting."""
    if not remote or len(items) == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(work, items))


class Turn(enum.IntEnum):
    """Reads run side by side, and so do a read and a change. A write waits for reads, and they for it."""

    READ = 0
    WRITE = 1
    CHANGE = 2


_WAITS_FOR = (Turn.WRITE, Turn.READ, Turn.CHANGE)
# For each fork that led to this process, the one thread that lived on.
_survivors: list[int] = []


class BusyError(Exception):
    """An impatient turn did not come soon."""


class Turns:
    """A lock that serves in order of arrival, so that no kind starves. A thread never waits for itself.

    It takes the work as a function, since an interrupt can skip the `__exit__` of a context manager that is written
    in Python.
    """

    def __init__(self) -> None:
        # Each turn that runs or waits, oldest first, under a lock that its thread holds meanwhile.
        self._queue: dict[threading.Lock, tuple[Turn, int, int]] = {}

    def take(self, kind: Turn, work: Callable[[], Result], is_patient: bool = True) -> Result:
        mine, thread, queue = threading.Lock(), threading.get_ident(), self._queue
        try:
            with mine:
                queue[mine] = kind, thread, len(_survivors)
                if len(queue) > 1:
                    self._wait(mine, kind, thread, is_patient)
                return work()
        finally:
            queue.pop(mine, None)

    def is_held_here(self, kind: Turn) -> bool:
        return bool(self._queue) and any(
            turn[:2] == (kind, threading.get_ident()) and lock.locked() and self._is_queued(lock)
            for lock, turn in self._queue.copy().items()
        )

    def _wait(self, mine: threading.Lock, kind: Turn, thread: int, is_patient: bool) -> None:
        ahead = []
        for lock, (other_kind, other_thread, _) in self._queue.copy().items():
            if lock is mine:
                break
            if other_thread != thread and other_kind is _WAITS_FOR[kind]:
                ahead.append(lock)
            elif other_thread == thread and other_kind is kind and lock.locked() and self._is_queued(lock):
                return
        for lock in ahead:
            while self._is_queued(lock):
                if lock.acquire(timeout=_PATIENCE_SECONDS):
                    self._queue.pop(lock, None)
                    lock.release()
                elif not is_patient:
                    raise BusyError

    def _is_queued(self, lock: threading.Lock) -> bool:
        """A turn is forgotten if its thread did not live through a fork."""
        if turn := self._queue.get(lock):
            _, thread, forks = turn
            if any(survivor != thread for survivor in _survivors[forks:]):
                self._queue.pop(lock, None)
        return lock in self._queue


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _survivors.append(threading.get_ident()))

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Without Python 3.11's lock, which all instances share and a forked child may find held."""

        def __get__(self, instance, owner=None):
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))

"""The calls that wait, within a bound on their memory."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import TypeVar

from f3nb.serving.log.calls import Call, Entry
from f3nb.serving.log.counters import Counters, Drop
from f3nb.serving.settings import MAX_LOG_BUFFER

Item = TypeVar("Item")


class Buffer:
    """A call takes its room until it is written or dropped. One thread at a time may take from each queue."""

    def __init__(self, counters: Counters) -> None:
        self.calls: deque[tuple[Call, int]] = deque()
        self.entries: deque[Entry] = deque()
        self.size, self.overflowed_at = 0, -math.inf
        self._counters, self._lock = counters, threading.Lock()

    def add(self, call: Call, size: int) -> None:
        with self._lock:
            if fits := self.size + size <= MAX_LOG_BUFFER:
                self.size += size
        if fits:
            self.calls.append((call, size))
        elif size > MAX_LOG_BUFFER:
            self._counters.drop(Drop.SIZE, call.rows)
        else:
            self.overflowed_at = time.monotonic()
            self._counters.drop(Drop.BUFFER, call.rows)

    def free(self, size: int) -> None:
        with self._lock:
            self.size -= size


def drained(queue: deque[Item]) -> Iterator[Item]:
    """Only those that wait now, since more may come for ever."""
    return (queue.popleft() for _ in range(len(queue)))

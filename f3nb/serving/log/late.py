"""The late rows that wait to be written."""

from __future__ import annotations

import threading
from typing import Final

import numpy as np
import pyarrow as pa

from f3nb.data.values import Times
from f3nb.serving.engine.newest import Positions
from f3nb.serving.log.counters import Counters, Drop
from f3nb.traffic.layout import LATE_ROWS

# In bytes, in memory or in a file.
_ROW, _BATCH = 16, 320
_MOST_BYTES: Final = 16 * 2**20


class LateRows:
    def __init__(self, counters: Counters, file_bytes: int) -> None:
        self._dropped, self._most = counters.late_dropped, min(file_bytes, _MOST_BYTES)
        self._waiting: list[tuple[str, Positions, Times]] = []
        self._lock, self._size = threading.Lock(), 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def is_filling(self) -> bool:
        return self._size > self._most // 2

    def add(self, source: str, positions: Positions, times: Times) -> None:
        with self._lock:
            if room := min(max(self._most - self._size - _BATCH, 0) // _ROW, len(times)):
                self._waiting.append((source, positions[:room].copy(), times[:room].copy()))
                self._size += _BATCH + _ROW * room
        if room < len(times):
            self._dropped.labels(Drop.BUFFER).inc(len(times) - room)

    def take(self) -> pa.Table:
        """Each different row once. There must be some."""
        with self._lock:
            waiting, self._waiting, self._size = self._waiting, [], 0
        sources, positions, times = zip(*waiting, strict=True)
        names = pa.array(sources).take(np.repeat(np.arange(len(waiting)), list(map(len, times))))
        table = pa.table([names, np.concatenate(positions), np.concatenate(times)], LATE_ROWS.names).cast(LATE_ROWS)
        return table.group_by(LATE_ROWS.names, use_threads=False).aggregate([])

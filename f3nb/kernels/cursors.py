"""Bounds for rows in time order whose few keys take turns. Each key moves on from its last, so they need no sorting."""

from __future__ import annotations

import numpy as np

from f3nb.kernels.intrinsics import WIDTH, Pointer, integer, ints, pick
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.keys import NO_KEY
from f3nb.kernels.layout import TIMES
from f3nb.kernels.scalars import LATEST
from f3nb.kernels.searches import search, segment_of

# A block must have this many rows for each key, because each key's cursor starts with a whole search.
_ROWS_PER_KEY = 8
_SAMPLE = 64


@inline
def keys_in_turns(n: int, keys: Pointer, edges: Pointer) -> int:
    """One more than the greatest key if the rows are of that kind, and otherwise zero."""
    changes, falls, greatest = integer(0), integer(0), integer(0)
    for i in range(1, _SAMPLE if n >= _SAMPLE else 0):
        changes, falls = changes + (keys[i] != keys[i - 1]), falls + (edges[i] < edges[i - 1])
    if falls or changes < 2:
        return 0
    for i in range(1, n):
        falls, greatest = falls + (edges[i] < edges[i - 1]), max(greatest, keys[i])
    greatest = max(greatest, keys[0])
    return 0 if falls or _ROWS_PER_KEY * greatest >= n else greatest + 1


@inline
def _move(cursor: Pointer, times: Pointer, at: int) -> None:
    cursor[0], cursor[2] = at, pick(at < cursor[1], times[at], LATEST)


@subroutine
def move_cursors(n: int, out: Pointer, keys: Pointer, edges: Pointer, stream: Pointer, count: int) -> None:
    # For each key, and first for none: its last bound, where its events stop, and the time of the event at the bound.
    work, times = np.empty(3 * count + 3, np.int64), ints(stream[TIMES])
    cursors = integer(work.ctypes.data) + 24
    for key in range(NO_KEY, count):
        cursor = ints(cursors + 24 * key)
        start, cursor[1] = segment_of(stream, key)
        _move(cursor, times, search(times, start, cursor[1], edges[0]))
    for row in range(n):
        cursor, edge = ints(cursors + 24 * keys[row]), edges[row]
        if cursor[2] < edge:
            at, stop, reach = cursor[0], cursor[1], integer(WIDTH)
            while stop - at > reach and times[at + reach] < edge:
                at, reach = at + reach, 2 * reach
            _move(cursor, times, search(times, at, min(stop, at + reach), edge))
        out[row] = cursor[0]
    work[0] = 0  # Only its address was used above, so it would otherwise be freed too early.

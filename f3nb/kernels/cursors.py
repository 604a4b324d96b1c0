"""Bounds for rows in time order whose few keys take turns. Each key moves on from its last, so they need no sorting."""

from __future__ import annotations

import numpy as np

from f3nb.kernels.intrinsics import WIDTH, Pointer, integer, ints
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.keys import NO_KEY
from f3nb.kernels.layout import TIMES
from f3nb.kernels.searches import search, segment_of

# A block must have this many rows for each key, because a key's first row takes a whole search.
ROWS_PER_KEY = 8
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
    return 0 if falls or ROWS_PER_KEY * greatest >= n else greatest + 1


@subroutine
def move_cursors(n: int, out: Pointer, keys: Pointer, edges: Pointer, stream: Pointer, count: int) -> None:
    # Where each key's last bound was and where its events stop, after a pair for the rows without a key.
    work = np.empty(2 * count + 2, np.int64)
    cursors, times = ints(work.ctypes.data + 16), ints(stream[TIMES])
    for key in range(NO_KEY, count):
        start, stop = segment_of(stream, key)
        cursors[2 * key], cursors[2 * key + 1] = search(times, start, stop, edges[0]), stop
    for row in range(n):
        key, edge, reach = keys[row], edges[row], integer(WIDTH)
        at, stop = cursors[2 * key], cursors[2 * key + 1]
        while (stop - at > reach) & (times[min(at + reach, stop)] < edge):
            at, reach = at + reach, 2 * reach
        out[row] = cursors[2 * key] = search(times, at, min(stop, at + reach), edge)
    work[0] = 0  # Only its address was used above, so it would otherwise be freed too early.

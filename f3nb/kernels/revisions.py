"""Changing events that a stream already holds, and finding those that a change concerns. The stream must have ROWS."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import floats, integer, ints
from f3nb.kernels.jit import INT, kernel, reads, writes
from f3nb.kernels.layout import HIGH, LENGTH, ROWS, START, TIMES
from f3nb.kernels.scalars import LATEST
from f3nb.kernels.searches import cell_of, search, search_row, segment_of

Ints = NDArray[np.int64]
Rows = NDArray[np.int32]


@kernel(reads("int64"), reads("int32"), reads("int64"), reads("int64"), writes("int64"), writes("int32"))
def locate(descriptor: Ints, codes: Rows, known: Ints, rows: Ints, positions: Ints, cells: Rows) -> None:
    """Where each row is among the events of that key, or -1. For those that are, the number of the key's cell."""
    stream = ints(descriptor.ctypes.data)
    for i in range(len(codes)):
        start, stop = segment_of(stream, integer(codes[i]))
        at = search_row(stream, start, stop, known[i], rows[i])
        positions[i] = at if at < stop and ints(stream[ROWS])[at] == rows[i] else -1
        cells[i] = cell_of(stream, integer(codes[i])) if positions[i] >= 0 else 0


@kernel(reads("int32", 2), reads("int32"), reads("int64"), reads("int32"), *[reads("int64")] * 2, writes("int64", 2))
def overwrite(
    segments: Rows, cells: Rows, positions: Ints, origins: Rows, sources: Ints, columns: Ints, changes: Ints
) -> int:
    """Gives new values to events, which come in order. `sources` and `columns` are addresses, and `origins` the
    events' places in the sources. Returns how many `changes` it listed for `trees.summarise_keys`.
    """
    changed = 0
    for i in range(len(cells)):
        differs, at = False, positions[i] - segments[cells[i], START]
        for part in range(len(columns)):
            value = ints(sources[part])[origins[i]]
            differs |= ints(columns[part])[positions[i]] != value
            ints(columns[part])[positions[i]] = value
        if differs and changed and changes[changed - 1, 0] == cells[i] and at - changes[changed - 1, 2] < 64:
            changes[changed - 1, 2] = at
        elif differs:
            changes[changed, 0], changes[changed, 1], changes[changed, 2] = cells[i], at, at
            changed += 1
    return changed


@kernel(writes("int32", 2), reads("int32"), reads("int64"), reads("int64"), writes("int64", 2))
def remove(segments: Rows, cells: Rows, positions: Ints, columns: Ints, changes: Ints) -> int:
    """Takes out the events at these ascending positions. Returns how many keys it listed in `changes`."""
    first = changed = 0
    while first < len(cells):
        cell, end = cells[first], first + 1
        while end < len(cells) and cells[end] == cell:
            end += 1
        start, length = integer(segments[cell, START]), integer(segments[cell, LENGTH])
        for column in columns:
            for i in range(first, end):
                for at in range(positions[i] + 1, positions[i + 1] if i + 1 < end else start + length):
                    ints(column)[at - (i + 1 - first)] = ints(column)[at]
        segments[cell, LENGTH] = length - (end - first)
        changes[changed, 0], changes[changed, 1], changes[changed, 2] = cell, positions[first] - start, length
        first, changed = end, changed + 1
    return changed


@kernel(reads("int64"), reads("int32"), reads("int64"), INT, writes("int64"))
def later_times(descriptor: Ints, codes: Rows, times: Ints, count: int, found: Ints) -> None:
    """For each key and time, that of the event which is so many further on, or LATEST.

    If the descriptor has a value, only the events count that have one. This needs no ROWS.
    """
    stream = ints(descriptor.ctypes.data)
    for i in range(len(codes)):
        start, stop = segment_of(stream, integer(codes[i]))
        at, left = search(ints(stream[TIMES]), start, stop, times[i] + 1) - 1, count
        while left and at < stop:
            at += 1
            left -= not (stream[HIGH] and math.isnan(floats(stream[HIGH])[at]))
        found[i] = ints(stream[TIMES])[at] if at < stop else LATEST


@kernel(reads("int64"), reads("int32"), *[reads("int64")] * 3, INT, writes("int64", 2))
def ranges(descriptor: Ints, codes: Rows, since: Ints, rows: Ints, until: Ints, most: int, found: Ints) -> None:
    """The positions of up to `most` of each key's events: from a time and a row, up to and at another time."""
    stream = ints(descriptor.ctypes.data)
    for i in range(len(codes)):
        start, stop = segment_of(stream, integer(codes[i]))
        start = found[0, i] = search_row(stream, start, stop, since[i], rows[i])
        found[1, i] = min(search_row(stream, start, stop, until[i], integer(LATEST)), start + most)

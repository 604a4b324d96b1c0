"""Filling a stream's arrays, in which each key owns one segment with room to grow."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import Pointer, address_of, int32s, ints, lowest_bit, pick, prefetch
from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.layout import CAPACITY, LENGTH, SEGMENT_SIZE, SEGMENTS, START, TIMES

_AHEAD = 96


@kernel(reads("int64"), writes("int32"))
def set_bits(words: NDArray[np.int64], rows: NDArray[np.int32]) -> int:
    found = 0
    for index in range(len(words)):
        word = words[index]
        while word:
            rows[np.uint64(found)] = 64 * index + lowest_bit(word)
            word &= word - 1
            found += 1
    return found


@kernel(reads("int64"), reads("int32"), writes("int64"))
def gather_bits(words: NDArray[np.int64], rows: NDArray[np.int32], out: NDArray[np.int64]) -> None:
    source, order = ints(words.ctypes.data), int32s(rows.ctypes.data)
    for index in range(len(out)):
        word = 0
        for bit in range(min(64, len(rows) - 64 * index)):
            row = order[64 * index + bit]
            word |= ((source[row >> 6] >> (row & 63)) & 1) << bit
        out[index] = word


@kernel(reads("int32"), reads("int32"), writes("int32", 2))
def lay_out(rows: NDArray[np.int32], codes: NDArray[np.int32], segments: NDArray[np.int32]) -> int:
    """Sizes zeroed segments for these rows. Returns how many entries they take."""
    for i in range(len(rows)):
        # The rows are in key order, so this leaves each key's end without waiting on a counter.
        segments[np.uint32(codes[np.uint32(rows[i])]), LENGTH] = i + 1
    used = before = 0
    for key in range(len(segments)):
        length = max(segments[key, LENGTH] - before, 0)
        # A little room, so that the first append to a long history does not have to move it.
        capacity = length + (length >> 5)
        segments[key, START], segments[key, LENGTH], segments[key, CAPACITY] = used, length, capacity
        used, before = used + capacity, before + length
    return used


@inline
def _fetch_ahead(values: Pointer, rows: NDArray[np.int32], i: int) -> None:
    prefetch(address_of(values) + 8 * rows[np.uint64(min(i + _AHEAD, len(rows) - 1))])


@kernel(reads("int32", 2), reads("int32"), reads("int64"), writes("int64"))
def fill(
    segments: NDArray[np.int32], rows: NDArray[np.int32], values: NDArray[np.int64], column: NDArray[np.int64]
) -> None:
    """Puts the values of rows, which are in key order, into their keys' segments. Without any, the rows' numbers."""
    source, target = ints(values.ctypes.data), ints(column.ctypes.data)
    done = key = 0
    while key < len(segments):
        start = stop = int(segments[key, START])
        # Segments that follow on without a gap are copied as one.
        while key < len(segments) and (segments[key, START] == stop or segments[key, LENGTH] == 0):
            stop += segments[key, LENGTH]
            key += 1
        if len(values):
            for i in range(stop - start):
                _fetch_ahead(source, rows, done + i)
                target[start + i] = source[rows[np.uint64(done + i)]]
        else:
            for i in range(stop - start):
                target[start + i] = rows[np.uint64(done + i)]
        done += stop - start


@inline
def _key_end(rows: NDArray[np.int32], codes: NDArray[np.int32], first: int) -> int:
    end = first + 1
    while end < len(rows) and codes[rows[end]] == codes[rows[first]]:
        end += 1
    return end


@inline
def _grown(length: int) -> int:
    return length + (length >> 1) + 2


@kernel(reads("int32", 2), reads("int32"), reads("int32"))
def room_needed(segments: NDArray[np.int32], rows: NDArray[np.int32], codes: NDArray[np.int32]) -> int:
    """How many free entries `insert` will take for the keys that outgrow their segments."""
    needed = first = 0
    while first < len(rows):
        key, end = codes[rows[first]], _key_end(rows, codes, first)
        length = segments[key, LENGTH] + end - first
        needed += _grown(length) if length > segments[key, CAPACITY] else 0
        first = end
    return needed


@kernel(writes("int32", 2), INT, *[reads("int32")] * 3, reads("int64"), reads("int64"), INT, writes("int64", 2))
def insert(
    segments: NDArray[np.int32],
    used: int,
    rows: NDArray[np.int32],
    codes: NDArray[np.int32],
    origins: NDArray[np.int32],
    sources: NDArray[np.int64],
    columns: NDArray[np.int64],
    ties: int,
    changes: NDArray[np.int64],
) -> tuple[int, int]:
    """Merges rows, which are in key and time order, into their segments. `sources` and `columns` are addresses,
    with the times first, and `origins` the rows' places in the sources. Returns the entries now used, and how many
    keys it listed in `changes`: those with a whole block of eight events to summarise.

    The column at `ties` orders rows with one time. If that is the times again, a new row is the newer.
    """
    new_times, times, new_ties, old_ties = ints(sources[0]), ints(columns[0]), ints(sources[ties]), ints(columns[ties])
    first = changed = 0
    while first < len(rows):
        key, end = codes[rows[first]], _key_end(rows, codes, first)
        start, length, added = int(segments[key, START]), int(segments[key, LENGTH]), end - first
        moved = length + added > segments[key, CAPACITY]
        if moved:
            for column in columns:
                for i in range(length):
                    ints(column)[used + i] = ints(column)[start + i]
            segments[key, START], segments[key, CAPACITY] = used, _grown(length + added)
            start, used = used, used + _grown(length + added)
        # From the back, so that only events newer than a late row move.
        old, new = start + length - 1, end - 1
        while new >= first:
            to = old + 1 + new - first
            keep_old = old >= start and (times[old], old_ties[old]) > (new_times[origins[new]], new_ties[origins[new]])
            for i in range(len(columns)):
                ints(columns[i])[to] = ints(columns[i])[old] if keep_old else ints(sources[i])[origins[new]]
            old, new = (old - 1, new) if keep_old else (old, new - 1)
        segments[key, LENGTH] = length + added
        changes[changed, 0], changes[changed, 1] = key, 0 if moved else old + 1 - start
        changes[changed, 2] = length + added
        first, changed = end, changed + (changes[changed, 1] >> 3 < (length + added) >> 3)
    return used, changed


@kernel(reads("int64"), reads("int32"), writes("int64"))
def gather(values: NDArray[np.int64], rows: NDArray[np.int32], out: NDArray[np.int64]) -> None:
    """`values[rows]`, several times faster than NumPy's, which checks each row."""
    source, target = ints(values.ctypes.data), ints(out.ctypes.data)
    for i in range(len(rows)):
        target[i] = source[rows[i]]


@kernel(reads("int64"), reads("int32"), writes("int64"))
def scatter(values: NDArray[np.int64], rows: NDArray[np.int32], out: NDArray[np.int64]) -> None:
    """`out[rows] = values`."""
    source, target = ints(values.ctypes.data), ints(out.ctypes.data)
    for i in range(len(rows)):
        _fetch_ahead(target, rows, i)
        target[rows[i]] = source[i]


@kernel(reads("int64"), reads("int32"), INT, writes("int64"))
def read_times(descriptor: NDArray[np.int64], codes: NDArray[np.int32], skipped: int, times: NDArray[np.int64]) -> None:
    """The times of a stream's events, given the code of each in order, after skipping some of the first key's."""
    stream, nth = ints(descriptor.ctypes.data), skipped - 1
    segments, stored = int32s(stream[SEGMENTS]), ints(stream[TIMES])
    for i in range(len(codes)):
        nth = pick(codes[i] == codes[max(i - 1, 0)], nth + 1, 0)
        times[i] = stored[segments[SEGMENT_SIZE * codes[i] + START] + nth] if codes[i] >= 0 else 0

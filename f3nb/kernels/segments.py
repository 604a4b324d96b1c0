"""Filling a stream's arrays, in which each key owns one segment with room to grow."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import (
    WIDTH,
    Pointer,
    address_of,
    floats,
    int32s,
    integer,
    ints,
    lowest_bit,
    pick,
    prefetch,
)
from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.layout import CAPACITY, LENGTH, START, TIMES
from f3nb.kernels.searches import search, segment_at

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


@kernel(reads("float64", 2), INT, writes("int64", 2), INT)
def pack_bits(columns: NDArray[np.float64], count: int, bitmaps: NDArray[np.int64], first: int) -> None:
    """For each bitmap, from its word `first` on: which of the first values of its column are true."""
    for number in range(len(bitmaps)):
        values = floats(columns[number].ctypes.data)
        for at in range(0, count, 64):
            word = 0
            for bit in range(min(64, count - at)):
                word |= (values[at + bit] == 1) << bit
            bitmaps[number, first + (at >> 6)] = word


@kernel(reads("int32"), reads("int32"), writes("int32"), writes("int32", 2))
def count_events(
    rows: NDArray[np.int32], codes: NDArray[np.int32], keys: NDArray[np.int32], segments: NDArray[np.int32]
) -> int:
    """Lists the keys of rows, which are in key order, and gives their segments a length. Returns how many there are."""
    last, key, before = -1, -1, 0
    for i in range(len(rows)):
        prefetch(integer(codes.ctypes.data) + 4 * rows[np.uint64(min(i + _AHEAD, len(rows) - 1))])
        code = integer(codes[np.uint32(rows[i])])
        last, key = last + (code != key), code
        # This leaves each key's end without a branch, and without waiting on a counter in memory.
        keys[np.uint64(last)], segments[np.uint64(last), LENGTH] = code, i + 1
    for number in range(last + 1):
        segments[number, LENGTH], before = segments[number, LENGTH] - before, segments[number, LENGTH]
    return last + 1


@kernel(writes("int32", 2), INT)
def lay_out(segments: NDArray[np.int32], slack: int) -> tuple[int, int]:
    """Places segments by their lengths, each with `slack` 1024ths more. Those too short for a tree come first.

    Returns how many entries those take, and how many all do.
    """
    treeless = 0
    for number in range(len(segments)):
        length = integer(segments[number, LENGTH])
        capacity = segments[number, CAPACITY] = min(length + (length * slack >> 10), 2**31 - 1)
        treeless += pick(capacity < WIDTH, capacity, 0)
    short, long = 0, treeless
    for number in range(len(segments)):
        capacity = integer(segments[number, CAPACITY])
        segments[number, START] = pick(capacity < WIDTH, short, long)
        short, long = short + pick(capacity < WIDTH, capacity, 0), long + pick(capacity < WIDTH, 0, capacity)
    return treeless, long


@kernel(reads("int32", 2), writes("int64", 2))
def list_long(segments: NDArray[np.int32], changes: NDArray[np.int64]) -> int:
    """Lists those with trees for `trees.summarise_keys`, as wholly changed. It writes one more than it returns."""
    count = 0
    for number in range(len(segments)):
        at = np.uint64(count)
        changes[at, 0], changes[at, 1], changes[at, 2] = number, 0, segments[number, LENGTH]
        count += segments[number, LENGTH] >= WIDTH
    return count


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
        while key < len(segments) and segments[key, START] == stop:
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


@kernel(reads("int32", 2), reads("int32", 2), reads("int64"), writes("int64"))
def move(old: NDArray[np.int32], new: NDArray[np.int32], values: NDArray[np.int64], column: NDArray[np.int64]) -> None:
    """Copies each key's values from its old segment to its new one."""
    for number in range(len(old)):
        source = ints(np.int64(values.ctypes.data) + 8 * old[number, START])
        target = ints(np.int64(column.ctypes.data) + 8 * new[number, START])
        for i in range(old[number, LENGTH]):
            target[i] = source[i]


@kernel(writes("int32", 2), reads("int64"), INT)
def start_at(segments: NDArray[np.int32], times: NDArray[np.int64], time: int) -> None:
    """Narrows segments to their events from that time on."""
    for number in range(len(segments)):
        stop = integer(segments[number, START] + segments[number, LENGTH])
        start = search(ints(times.ctypes.data), integer(segments[number, START]), stop, time)
        segments[number, START], segments[number, LENGTH] = start, stop - start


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
    stored = ints(stream[TIMES])
    for i in range(len(codes)):
        nth = pick(codes[i] == codes[max(i - 1, 0)], nth + 1, 0)
        times[i] = stored[segment_at(stream, integer(codes[i]))[START] + nth] if codes[i] >= 0 else 0

"""Adding a batch of rows to all of an index's streams, and to their trees."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.directories import claim
from f3nb.kernels.intrinsics import Pointer, int32s, integer, ints, lowest_bit, prefetch
from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.layout import (
    CAPACITY,
    COLUMN_COUNT,
    COLUMNS,
    DESCRIPTOR_SIZE,
    IS_FROZEN,
    LENGTH,
    SIZE,
    START,
    SUMMARISED,
    SUMMARISED_COUNT,
    TIES,
    USED,
)
from f3nb.kernels.searches import cell_at, fetch_segment, segment_at
from f3nb.kernels.trees import summarise_key, trees_of

Ints = NDArray[np.int64]
Rows = NDArray[np.int32]

# A stream's route: the address of its ledger, its number of conditions, the bitmap of each, then the row of values that
# each of its columns takes.
_LEDGER, _CONDITION_COUNT, _CONDITIONS = range(3)
# What a stream may lack.
NOTHING, OWN_ARRAYS, CELLS, ENTRIES = range(4)


@inline
def _key_end(keys: Pointer, first: int, count: int) -> int:
    end = first + 1
    while end < count and keys[end] == keys[first]:
        end += 1
    return end


@inline
def _grown(length: int) -> int:
    return length + (length + 2 >> 2)


@inline
def _mark_passing(route: Pointer, bitmaps: Ints, ranks: Pointer, rows: int, marks: Pointer) -> bool:
    """Sets the bit of the rank of each row that passes. Returns whether any does."""
    passing = 0
    for index in range(bitmaps.shape[1]):
        word = -1 if rows - 64 * index >= 64 else (1 << (rows & 63)) - 1
        for condition in range(route[_CONDITION_COUNT]):
            word &= bitmaps[route[_CONDITIONS + condition], index]
        passing |= word
        while word:
            rank, word = ranks[64 * index + lowest_bit(word)], word & word - 1
            marks[rank >> 6] |= 1 << (rank & 63)
    return passing != 0


@inline
def _lack(ledger: Pointer, keys: Pointer, count: int) -> int:
    """Gives each key a cell, and asks for the memory that `_insert` will write."""
    if ledger[IS_FROZEN]:
        return OWN_ARRAYS
    needed = first = 0
    while first < count:
        number, end = claim(ledger, integer(keys[first])), _key_end(keys, first, count)
        if number < 0:
            return CELLS
        segment = cell_at(ledger, number)
        for column in range(ledger[COLUMN_COUNT]):
            prefetch(ints(ledger[COLUMNS])[column] + 8 * (segment[START] + segment[LENGTH] - 1))
        length, first = segment[LENGTH] + end - first, end
        needed += _grown(length) if length > segment[CAPACITY] else 0
    return ENTRIES if ledger[USED] + needed > ledger[SIZE] else NOTHING


@inline
def _insert(ledger: Pointer, segment: Pointer, rows: Pointer, added: int, values: Ints, sources: Pointer) -> int:
    """Merges one key's rows, which are in time order. Returns the first of its events that has changed.

    If the column that orders ties is the times again, a new row is the newer.
    """
    columns, start, length = ints(ledger[COLUMNS]), integer(segment[START]), integer(segment[LENGTH])
    moves = length + added > segment[CAPACITY]
    if moves:
        for column in range(ledger[COLUMN_COUNT]):
            source, target = ints(columns[column] + 8 * start), ints(columns[column] + 8 * ledger[USED])
            for i in range(length):
                target[i] = source[i]
        start = segment[START] = ledger[USED]
        segment[CAPACITY] = _grown(length + added)
        ledger[USED] += segment[CAPACITY]
    times, ties, old, new = ints(columns[0]), ints(columns[ledger[TIES]]), start + length - 1, added - 1
    # From the back, so that only events newer than a late row move.
    while new >= 0:
        row = np.uint32(rows[new])
        keep_old = old >= start and (times[old], ties[old]) > (
            values[sources[0], row],
            values[sources[ledger[TIES]], row],
        )
        for i in range(ledger[COLUMN_COUNT]):
            ints(columns[i])[old + 1 + new] = ints(columns[i])[old] if keep_old else values[sources[i], row]
        old, new = (old - 1, new) if keep_old else (old, new - 1)
    segment[LENGTH] = length + added
    return 0 if moves else int(old + 1 - start)


@kernel(reads("int64"), INT, *[reads("int64", 2)] * 2, *[reads("int32")] * 2, *[reads("int64")] * 2, writes("int32"))
def merge(
    routes: Ints,
    at: int,
    bitmaps: Ints,
    values: Ints,
    codes: Rows,
    order: Rows,
    builders: Ints,
    texts: Ints,
    keys: Rows,
) -> tuple[int, int, int]:
    """Follows the routes from `at` on. `order` has the rows by key and time; all else is in their own order.

    It stops before a stream that lacks something. It then returns where that stream's route is, what it lacks, and how
    many rows it is to take, whose codes are left in `keys`.
    """
    total, words = len(order), bitmaps.shape[1]
    work = np.zeros(total + words, np.int64)
    marks, ranks = ints(work.ctypes.data), int32s(integer(work.ctypes.data) + 8 * words)
    taken, key_of = integer(work.ctypes.data) + 8 * words + 4 * total, int32s(keys.ctypes.data)
    calls, pools = ints(builders.ctypes.data), ints(texts.ctypes.data)
    for rank in range(total):
        ranks[order[rank]] = rank
    lack = count = 0
    while at < len(routes):
        route = ints(integer(routes.ctypes.data) + 8 * at)
        ledger, first_source, count = ints(route[_LEDGER]), at + _CONDITIONS + route[_CONDITION_COUNT], 0
        for index in range(words if _mark_passing(route, bitmaps, ranks, total, marks) else 0):
            word, marks[index] = marks[index], 0
            while word:
                row, word = order[np.uint64(64 * index + lowest_bit(word))], word & word - 1
                int32s(taken)[count], key_of[count] = row, codes[np.uint32(row)]
                fetch_segment(ledger, integer(key_of[count]))
                count += key_of[count] >= 0
        lack = _lack(ledger, key_of, count) if count else NOTHING
        if lack:
            break
        first, sources = 0, ints(integer(routes.ctypes.data) + 8 * first_source)
        while first < count:
            segment, end = segment_at(ledger, integer(key_of[first])), _key_end(key_of, first, count)
            changed = _insert(ledger, segment, int32s(taken + 4 * first), end - first, values, sources)
            for reading in range(ledger[SUMMARISED_COUNT] if changed >> 3 < segment[LENGTH] >> 3 else 0):
                stream = ints(ledger[SUMMARISED] + 8 * DESCRIPTOR_SIZE * reading)
                summarise_key(calls, stream, trees_of(calls, stream), segment, changed, integer(segment[LENGTH]), pools)
            first = end
        at = first_source + ledger[COLUMN_COUNT]
    work[0] = 0  # Only pointers to it were used above, so it would otherwise be freed too early.
    return at, lack, count

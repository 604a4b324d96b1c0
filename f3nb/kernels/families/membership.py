"""Looking for values in lists. A list that many rows share, as candidates do a history, gets a hash table."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import Pointer, bits_of, floats, int32s, integer, ints
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.lists import SCORED, place_of, read_parts, room_for
from f3nb.kernels.opcodes import Rows, each_row, loop
from f3nb.kernels.runs import power_of_two
from f3nb.kernels.scalars import NULL, at_shared_precision, is_narrow

# A find is how many elements match, above the first one's position in 32 bits. This is that of a null.
_NO_ANSWER = -1
_ONE_MORE = 2**32
# From so many rows with one list on, a table is quicker than a scan for each.
_WORTH_A_TABLE = 6
# Buckets for each element. Most searches then end at an empty one, and the processor learns to expect that.
_SPARSE = 8
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


class _Table(NamedTuple):
    """A list's elements. A bucket has the first position of a value, or -1; `notes` has one word for each position."""

    highs: Pointer
    lows: Pointer
    notes: Pointer
    buckets: Pointer


@inline
def _workspace(size: int) -> NDArray[np.int64]:
    return np.empty(3 * size + power_of_two(_SPARSE * size) // 2, np.int64)


@inline
def _table_in(work: int, size: int) -> _Table:
    return _Table(floats(work), floats(work + 8 * size), ints(work + 16 * size), int32s(work + 24 * size))


@inline
def _bucket(table: _Table, mask: int, high: float, low: float) -> int:
    """The one that has this value, or else the empty one where it belongs."""
    bits = bits_of(high + 0.0) + (bits_of(low + 0.0) >> 32)
    bucket = ((bits ^ bits >> 32) * _GOLDEN) >> 40 & mask
    while True:
        at = table.buckets[bucket]
        if at < 0 or ((table.highs[at] == high) & (table.lows[at] == low)):
            return int(bucket)
        bucket = (bucket + 1) & mask


@subroutine
def _fill(table: _Table, length: int) -> int:
    """Notes at each value's first position what a search for it finds. Returns the mask of the buckets."""
    mask = power_of_two(_SPARSE * length) - 1
    for bucket in range(mask + 1):
        table.buckets[bucket] = -1
    for at in range(length):
        if not math.isnan(table.highs[at]):
            table.lows[at] = np.trunc(table.lows[at])  # Without the fraction that marks a narrow float.
            bucket = _bucket(table, mask, table.highs[at], table.lows[at])
            if table.buckets[bucket] < 0:
                table.buckets[bucket] = table.notes[at] = at
            table.notes[table.buckets[bucket]] += _ONE_MORE
    return mask


@inline
def _any_narrow(lows: Pointer, start: int, stop: int) -> bool:
    found = False
    for i in range(start, stop):
        found |= is_narrow(lows[i])
    return found


@inline
def _scan(table: _Table, length: int, high: float, low: float) -> int:
    found = 0
    for at in range(length):
        a, a_low, b, b_low = at_shared_precision(table.highs[at], table.lows[at], high, low)
        if (a == b) & (a_low == b_low):
            found += _ONE_MORE + (0 if found else at)
    return found


@loop()
def find_element(rows: Rows) -> None:
    """Elements match as they would under `==`."""
    out, codes, highs, lows = ints(rows.out), floats(rows.a), floats(rows.b), floats(rows.c)
    size, first = room_for(codes, rows.n), 0
    work = _workspace(size)
    table = _table_in(integer(work.ctypes.data), size)
    while first < rows.n:
        end, length = first + 1, read_parts(codes[first], table.highs, table.lows)
        while end < rows.n and codes[end] == codes[first]:
            end += 1
        if end - first < _WORTH_A_TABLE or _any_narrow(table.lows, 0, length) or _any_narrow(lows, first, end):
            for i in range(first, end):
                is_null = math.isnan(codes[i]) or math.isnan(highs[i])
                out[i] = _NO_ANSWER if is_null else _scan(table, length, highs[i], lows[i])
        else:
            mask = _fill(table, length)
            for i in range(first, end):
                at = table.buckets[_bucket(table, mask, highs[i], lows[i])]
                out[i] = table.notes[at] if at >= 0 else _NO_ANSWER if math.isnan(highs[i]) else 0
        first = end
    work[0] = 0  # Only pointers to it were used above, so it would otherwise be freed too early.


@each_row()
def list_contains(found: int) -> float:
    return NULL if found == _NO_ANSWER else 1.0 if found else 0.0


@each_row()
def list_count(found: int) -> float:
    return NULL if found == _NO_ANSWER else float(found >> 32)


@each_row()
def list_index(found: int) -> float:
    return float(found & (_ONE_MORE - 1)) if found > 0 else NULL


@each_row()
def list_score(found: int, code: float) -> float:
    if found <= 0:
        return NULL if found else 0.0
    return float(floats(place_of(code)[0] + SCORED * (found & (_ONE_MORE - 1)))[2])


@inline
def _changes(codes: Pointer, count: int) -> int:
    changes = 0
    for i in range(1, count):
        changes += codes[i] != codes[i - 1]
    return changes


@loop()
def list_overlap(rows: Rows) -> None:
    out, steady, other = floats(rows.out), floats(rows.a), floats(rows.b)
    if _changes(steady, rows.n) > _changes(other, rows.n):
        steady, other = other, steady
    size, mask, tabled = room_for(steady, rows.n), 0, NULL
    work, sought = _workspace(size), np.empty((2, room_for(other, rows.n)))
    table = _table_in(integer(work.ctypes.data), size)
    highs, lows = floats(sought[0].ctypes.data), floats(sought[1].ctypes.data)
    for i in range(rows.n):
        if math.isnan(steady[i]) or math.isnan(other[i]):
            out[i] = NULL
        elif i and steady[i] == steady[i - 1] and other[i] == other[i - 1]:
            out[i] = out[i - 1]
        else:
            if steady[i] != tabled:
                tabled, mask = steady[i], _fill(table, read_parts(steady[i], table.highs, table.lows))
            common = 0
            for element in range(read_parts(other[i], highs, lows)):
                at = table.buckets[_bucket(table, mask, highs[element], np.trunc(lows[element]))]
                if at >= 0:
                    # Its note now says which row has counted it.
                    common, table.notes[at] = common + (table.notes[at] != i), i
            out[i] = common
    work[0] = sought[0, 0] = 0  # Only pointers to them were used above.

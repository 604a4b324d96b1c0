"""Looking for values in lists. A list that many rows share, as candidates do a history, gets a hash table."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import Pointer, bits_of, floats, int16s, integer, ints, pick
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.lists import SCORED, place_of, read_parts, room_for, same_until, steadier_first
from f3nb.kernels.opcodes import Rows, each_row, loop
from f3nb.kernels.runs import power_of_two
from f3nb.kernels.scalars import NULL, at_shared_precision, is_narrow

# A find is how many elements match, above the first one's position in 32 bits. This is that of a null.
_NO_ANSWER = -1
_ONE_MORE = 2**32
# From so many rows with one list on, a table is quicker than a scan for each.
_WORTH_A_TABLE = 6
# Buckets for each element. Few then overflow.
_SPARSE = 16
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
# A bucket has a value's first position plus one, or 0. Its sign is set if another value had to go on to the next.
_PLACE, _OVERFLOWS = 2**15 - 1, -(2**15)


class _Table(NamedTuple):
    """A list's elements, with a word of notes for each. At position -1, which an empty bucket gives, is a null."""

    highs: Pointer
    lows: Pointer
    notes: Pointer
    buckets: Pointer


@inline
def _workspace(size: int) -> NDArray[np.int64]:
    return np.empty(3 * size + power_of_two(_SPARSE * size) // 4, np.int64)


@inline
def _table_in(work: int, size: int) -> _Table:
    table = _Table(floats(work + 8), floats(work + 8 * size + 8), ints(work + 16 * size + 8), int16s(work + 24 * size))
    table.highs[-1], table.lows[-1], table.notes[-1] = NULL, 0.0, 0
    return table


@inline
def _home(mask: int, high: float, low: float) -> int:
    bits = bits_of(high + 0.0) + (bits_of(low + 0.0) >> 32)
    return int(((bits ^ bits >> 32) * _GOLDEN) >> 44 & mask)


@inline
def _position(table: _Table, mask: int, bucket: int, high: float, low: float) -> int:
    """The value's first, or -1, given its home. Only an overflow, which is rare, takes a branch."""
    while True:
        entry = integer(table.buckets[bucket])
        at = (entry & _PLACE) - 1
        found = pick((table.highs[at] == high) & (table.lows[at] == low), at, -1)
        if entry & found >= 0:
            return int(found)
        bucket = (bucket + 1) & mask


@subroutine
def _fill(table: _Table, length: int) -> int:
    """Notes at each value's first position what a search for it finds. Returns the mask of the buckets."""
    mask = power_of_two(_SPARSE * length) - 1
    for bucket in range(mask + 1):
        table.buckets[bucket] = 0
    for at in range(length):
        # Without the fraction that marks a narrow float.
        table.lows[at], table.notes[at] = np.trunc(table.lows[at]), at
    for at in range(length):
        high, low = table.highs[at], table.lows[at]
        bucket = _home(mask, high, low)
        while not math.isnan(high):
            entry = integer(table.buckets[bucket])
            entry = pick(entry == 0, at + 1, entry)
            first = (entry & _PLACE) - 1
            if (table.highs[first] == high) & (table.lows[first] == low):
                table.buckets[bucket] = entry
                table.notes[first] += _ONE_MORE
                break
            table.buckets[bucket], bucket = entry | _OVERFLOWS, (bucket + 1) & mask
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
        end, length = same_until(codes, first, rows.n), read_parts(codes[first], table.highs, table.lows)
        if math.isnan(codes[first]):
            out[first] = _NO_ANSWER
        elif end - first < _WORTH_A_TABLE or _any_narrow(table.lows, 0, length) or _any_narrow(lows, first, end):
            for i in range(first, end):
                out[i] = _NO_ANSWER if math.isnan(highs[i]) else _scan(table, length, highs[i], lows[i])
        else:
            # In three passes, of which the first and the last are vectorised.
            mask = _fill(table, length)
            for i in range(first, end):
                out[i] = _home(mask, highs[i], lows[i])
            for i in range(first, end):
                out[i] = table.notes[_position(table, mask, out[i], highs[i], lows[i])]
            for i in range(first, end):
                out[i] = _NO_ANSWER if math.isnan(highs[i]) else out[i]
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


@loop()
def list_overlap(rows: Rows) -> None:
    out, (steady, other) = floats(rows.out), steadier_first(floats(rows.a), floats(rows.b), rows.n)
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
                high, low = highs[element], np.trunc(lows[element])
                at = _position(table, mask, _home(mask, high, low), high, low)
                if at >= 0:
                    # Its note now says which row has counted it.
                    common, table.notes[at] = common + (table.notes[at] != i), i
            out[i] = common
    work[0] = sought[0, 0] = 0  # Only pointers to them were used above.

"""Instructions that read or make one list for each row. Rows that share a list, as candidates do, share the work."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels import hashing
from f3nb.kernels.intrinsics import Pointer, floats, integer, ints
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import FIRST_ARRAY, SECOND_ARRAY, TABLE_LENGTH
from f3nb.kernels.lists import (
    FLOAT64,
    IS_MADE,
    PAIR,
    length_of,
    low_at,
    place_of,
    read_highs,
    read_parts,
    room_for,
    widen,
)
from f3nb.kernels.making import begin, finish, made, room
from f3nb.kernels.opcodes import Rows, each_row, loop
from f3nb.kernels.scalars import NULL, clean, integer_bits, order_of_texts, text_of

# How elements are ordered and hashed.
NUMBERS, TEXTS, TIMES = range(3)
_SHRUNK = 2.0**-64


@inline
def repeats(rows: Rows, i: int) -> bool:
    """Whether a row has the first two operands of the one before."""
    return bool(i > 0 and ints(rows.a)[i] == ints(rows.a)[i - 1] and ints(rows.b)[i] == ints(rows.b)[i - 1])


@each_row()
def list_len(code: float) -> float:
    return NULL if math.isnan(code) else float(length_of(code))


@inline
def _position(code: float, index: float) -> int:
    """Or -1 if the list has no such element."""
    length = length_of(code)
    return int(index + length if index < 0 else index) if -length <= index < length and index == np.floor(index) else -1


@loop()
def element_high(rows: Rows) -> None:
    for i in range(rows.n):
        (start, _, kind), at = place_of(floats(rows.a)[i]), _position(floats(rows.a)[i], floats(rows.b)[i])
        floats(rows.out)[i] = NULL
        if at >= 0:
            widen(start + at * (kind & 31), integer(1), kind, floats(rows.out + 8 * i))


@each_row()
def element_low(code: float, index: float) -> float:
    (start, _, kind), at = place_of(code), _position(code, index)
    return low_at(start, kind, at) if at >= 0 else 0.0


@inline
def _total(values: Pointer, length: int, scale: float) -> tuple[float, int]:
    total, count = 0.0, 0
    for i in range(length):
        if not math.isnan(values[i]):
            total, count = total + values[i] * scale, count + 1
    return total, count


@loop()
def list_total(rows: Rows) -> None:
    """The sum or, if the second operand is 1, the mean."""
    out, work = floats(rows.out), np.empty(room_for(floats(rows.a), rows.n))
    values = floats(work.ctypes.data)
    for i in range(rows.n):
        if repeats(rows, i):
            out[i] = out[i - 1]
            continue
        length, scale = read_highs(floats(rows.a)[i], values), 1.0
        total, count = _total(values, length, scale)
        if not abs(total) < math.inf:
            total, scale = _total(values, length, _SHRUNK)[0], _SHRUNK
        out[i] = NULL if math.isnan(floats(rows.a)[i]) else clean(total / (count if ints(rows.b)[i] else 1) / scale)
    work[0] = 0  # Only a pointer to it was used above, so it would otherwise be freed too early.


@loop()
def extreme_element(rows: Rows) -> None:
    """The position of the least element, or of the greatest if the second operand is -1. The third is their sort."""
    out, work = floats(rows.out), np.empty((2, room_for(floats(rows.a), rows.n)))
    highs, lows = floats(work[0].ctypes.data), floats(work[1].ctypes.data)
    for i in range(rows.n):
        if repeats(rows, i):
            out[i] = out[i - 1]
            continue
        best = -1
        for at in range(read_parts(floats(rows.a)[i], highs, lows)):
            if math.isnan(highs[at]) or best < 0:
                best = best if math.isnan(highs[at]) else at
                continue
            # Without the fraction that marks a narrow float.
            order = highs[at] - highs[best] if highs[at] != highs[best] else np.trunc(lows[at]) - np.trunc(lows[best])
            if ints(rows.c)[i] == TEXTS:
                order = order_of_texts(rows.texts, highs[at], highs[best])
            best = at if order * ints(rows.b)[i] < 0 else best
        out[i] = best if best >= 0 else NULL
    work[0, 0] = 0  # Only pointers to it were used above.


@inline
def _hash(high: float, low: float, sort: int, texts: Pointer) -> int:
    if sort == TEXTS:
        return hashing.hash_bytes(integer(0), *text_of(texts, high))
    if sort == TIMES:
        return hashing.hash_tagged(0, hashing.TIME_TAG, integer_bits(high, low))
    return hashing.hash_number(0, high, low)


@loop(makes_lists=True)
def list_hash(rows: Rows) -> None:
    """The operands are the list, the number of buckets and the elements' sort."""
    out, chain = floats(rows.out), begin(rows)
    for i in range(rows.n):
        code = floats(rows.a)[i]
        if math.isnan(code) or repeats(rows, i):
            out[i] = NULL if math.isnan(code) else out[i - 1]
            continue
        start, length, kind = place_of(code)
        values = room(rows, chain, FLOAT64 * length)
        widen(start, length, kind, values)
        for at in range(length):
            if not math.isnan(values[at]):
                state = _hash(values[at], low_at(start, kind, at), ints(rows.c)[i], rows.texts)
                values[at] = np.uint64(state) % np.uint64(ints(rows.b)[i])
        out[i] = made(chain, length, FLOAT64)
    finish(rows, chain)


@loop(makes_lists=True)
def choose_list(rows: Rows) -> None:
    """As `where`. A list that was made is copied, since it must outlive its slot. One of a column stays put."""
    out, chain, code = floats(rows.out), begin(rows), NULL
    for i in range(rows.n):
        before, code = code, floats(rows.b if floats(rows.a)[i] == 1.0 else rows.c)[i]
        out[i] = code
        if code == before:
            out[i] = out[i - 1]
        elif not math.isnan(code) and ints(int(code))[0] & IS_MADE:
            start, length, kind = place_of(code)
            values = room(rows, chain, kind * length)
            for word in range(kind * length >> 3):
                values[word] = floats(start)[word]
            out[i] = made(chain, length, kind)
    finish(rows, chain)


@loop(makes_lists=True)
def constant_list(rows: Rows) -> None:
    out, chain = floats(rows.out), begin(rows)
    for i in range(rows.n if rows.step else 1):
        table = ints(rows.resources[i])
        values = room(rows, chain, PAIR * table[TABLE_LENGTH])
        for at in range(table[TABLE_LENGTH]):
            values[2 * at], values[2 * at + 1] = floats(table[FIRST_ARRAY])[at], floats(table[SECOND_ARRAY])[at]
        out[i] = made(chain, table[TABLE_LENGTH], PAIR)
    for i in range(1, 0 if rows.step else rows.n):
        out[i] = out[0]
    finish(rows, chain)

"""Dot products and cosines, in float64 whatever the vectors are stored as."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels.intrinsics import (
    WIDTH,
    Pointer,
    float32s,
    floats,
    integer,
    ints,
    lanes_sum,
    load,
    load_narrow,
    prefetch,
    splat,
)
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.lists import (
    FLOAT32,
    MOST_PREFETCHED,
    fetch,
    length_of,
    place_of,
    read_highs,
    room_for,
    same_until,
    steadier_first,
)
from f3nb.kernels.opcodes import Rows, loop
from f3nb.kernels.scalars import NULL, clean

DOT, COSINE = range(2)
# Rows. An embedding table is far larger than the cache.
_AHEAD = 32
# Between these, a product of two squared norms loses no digits.
_LEAST, _MOST = 1e-140, 1e140


@inline
def _products(a: Pointer, b: Pointer, length: int) -> tuple[float, float, float]:
    """Of a with b, a with a, and b with b."""
    both = first = second = splat(0.0)
    for at in range(0, length, WIDTH):
        x, y = load(a, at, length - at, 0.0), load(b, at, length - at, 0.0)
        both, first, second = both + x * y, first + x * x, second + y * y
    return lanes_sum(both), lanes_sum(first), lanes_sum(second)


@inline
def _normalise(values: Pointer, length: int) -> int:
    """Divides by the power of two that brings the largest near 1. Returns its exponent."""
    largest = 0.0
    for i in range(length):
        largest = max(largest, abs(values[i]))
    exponent = math.frexp(largest)[1]
    for i in range(length):
        values[i] = math.ldexp(values[i], -exponent)
    return exponent


@inline
def _cosine(both: float, first: float, second: float) -> float:
    ratio = both / math.sqrt(first * second)
    ratio = 1.0 if ratio > 1 else ratio
    return clean(-1.0 if ratio < -1 else ratio)


@subroutine
def _rescaled(a: Pointer, b: Pointer, length: int, measure: float) -> float:
    """For vectors whose products leave the range of floats. It overwrites them."""
    exponent = _normalise(a, length) + _normalise(b, length)
    both, first, second = _products(a, b, length)
    return _cosine(both, first, second) if measure == COSINE else clean(math.ldexp(both, exponent))


@inline
def _with_narrow(a: Pointer, b: Pointer, length: int) -> tuple[float, float]:
    """Of a with b and of b with b, as `_products` gives them, for whole lanes of float32 that need no copy."""
    both = second = splat(0.0)
    for at in range(0, length, WIDTH):
        y = load_narrow(b, at)
        both, second = both + load(a, at, WIDTH, 0.0) * y, second + y * y
    return lanes_sum(both), lanes_sum(second)


@inline
def _usual(both: float, first: float, second: float, measure: float) -> float:
    """Or null if a product has left the range in which it is accurate, or is null itself."""
    is_safe = (first > _LEAST) & (first < _MOST) & (second > _LEAST) & (second < _MOST)
    cosine = _cosine(both, first, second)
    return clean(both if measure == DOT else cosine if is_safe else NULL)


@subroutine
def _quickly(a: Pointer, length: int, codes: Pointer, rows: range, both: Pointer, squares: int) -> None:
    """`_with_narrow` for those of these lists that suit it, into `both` and `squares`. The others get nulls."""
    starts = ints(squares)
    for i in rows:
        prefetch(int(codes[i]) if codes[i] > 0 else 0)
    for i in rows:
        start, own_length, kind = place_of(codes[i])
        starts[i] = start if (own_length == length) & (kind == FLOAT32) & (length % WIDTH == 0) else 0
    reach = min(4 * length, MOST_PREFETCHED)
    for i in range(rows.start - _AHEAD, rows.stop):
        coming = starts[min(i + _AHEAD, rows.stop - 1)]
        for line in range(0, reach + 1, 64):
            prefetch(coming + min(line, reach - 1))
        if i >= rows.start:
            both[i], floats(squares)[i] = _with_narrow(a, float32s(starts[i]), length) if starts[i] else (NULL, NULL)


@loop()
def similarity(rows: Rows) -> None:
    """The third operand is the measure. Swapping the first two changes no bit."""
    out, n, measures = floats(rows.out), rows.n, floats(rows.c)
    steady, other = steadier_first(floats(rows.a), floats(rows.b), n)
    work, squares = np.empty((2, room_for(steady, n))), np.empty(n)
    a, b, start = floats(work[0].ctypes.data), floats(work[1].ctypes.data), 0
    while start < n:
        stop, length = same_until(steady, start, n), read_highs(steady[start], a)
        first = NULL if math.isnan(steady[start]) else _products(a, a, length)[0]
        for i in range(start + _AHEAD, min(stop + _AHEAD, n) if stop - start < _AHEAD else 0):
            fetch(other[i])
        _quickly(a, length, other, range(start, stop), out, integer(squares.ctypes.data))
        for i in range(start, stop):
            out[i] = _usual(out[i], first, floats(squares.ctypes.data)[i], measures[i])
        for i in range(start, start if math.isnan(first) else stop):
            if math.isnan(out[i]) and not math.isnan(other[i]) and length_of(other[i]) == length:
                if stop - start >= _AHEAD and i + _AHEAD < n:
                    fetch(other[i + _AHEAD])
                read_highs(other[i], b)
                both, _, second = _products(a, b, length)
                out[i] = _usual(both, first, second, measures[i])
                if math.isnan(out[i]) and not math.isnan(second):
                    out[i] = _rescaled(a, b, length, measures[i])
                    read_highs(steady[i], a)
        start = stop
    work[0, 0] = squares[0]  # Only pointers to them were used above, so they would otherwise be freed too early.

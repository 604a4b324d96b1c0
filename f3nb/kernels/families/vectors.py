"""Dot products and cosines, in float64 whatever the vectors are stored as."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels.intrinsics import WIDTH, Pointer, floats, lanes_sum, load, splat
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.lists import fetch, read_highs, room_for
from f3nb.kernels.opcodes import Rows, loop
from f3nb.kernels.scalars import NULL, clean

DOT, COSINE = range(2)
# Rows. An embedding table is far larger than the cache.
_AHEAD = 8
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
    return clean(1.0 if ratio > 1 else -1.0 if ratio < -1 else ratio)


@subroutine
def _rescaled(a: Pointer, b: Pointer, length: int, measure: int) -> float:
    """For vectors whose products leave the range of floats. It overwrites them."""
    exponent = _normalise(a, length) + _normalise(b, length)
    both, first, second = _products(a, b, length)
    return _cosine(both, first, second) if measure == COSINE else clean(math.ldexp(both, exponent))


@loop()
def similarity(rows: Rows) -> None:
    """The third operand is the measure."""
    out, left, right, n = floats(rows.out), floats(rows.a), floats(rows.b), rows.n
    work = np.empty((2, max(room_for(left, n), room_for(right, n))))
    a, b = floats(work[0].ctypes.data), floats(work[1].ctypes.data)
    in_a, in_b, a_length, b_length = NULL, NULL, 0, 0
    for i in range(n):
        for codes in (left, right):
            if i + _AHEAD < n and codes[i + _AHEAD] != codes[i + _AHEAD - 1]:
                fetch(codes[i + _AHEAD])
        if left[i] != in_a:
            in_a, a_length = left[i], read_highs(left[i], a)
        if right[i] != in_b:
            in_b, b_length = right[i], read_highs(right[i], b)
        out[i] = NULL
        if a_length == b_length and not math.isnan(in_a + in_b):
            (both, first, second), measure = _products(a, b, a_length), int(floats(rows.c)[i])
            if measure == DOT and abs(both) < math.inf:
                out[i] = both + 0.0
            elif measure == COSINE and _LEAST < first < _MOST and _LEAST < second < _MOST:
                out[i] = _cosine(both, first, second)
            elif not math.isnan(first + second):
                out[i], in_a, in_b = _rescaled(a, b, a_length, measure), NULL, NULL
    work[0, 0] = 0  # Only pointers to it were used above, so it would otherwise be freed too early.

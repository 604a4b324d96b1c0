"""Dot products and cosines, in float64 whatever the vectors are stored as."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels.intrinsics import WIDTH, Pointer, float32s, floats, lanes_sum, load, load_narrow, prefetch, splat
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.lists import FLOAT32, fetch, place_of, read_highs, room_for, steadier_first, widen
from f3nb.kernels.opcodes import Rows, loop
from f3nb.kernels.scalars import NULL, clean

DOT, COSINE = range(2)
# Rows. An embedding table is far larger than the cache.
_AHEAD = 16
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


@inline
def _with_narrow(a: Pointer, b: Pointer, length: int) -> tuple[float, float]:
    """Of a with b and of b with b, as `_products` gives them, for whole lanes of float32 that need no copy."""
    both = second = splat(0.0)
    for at in range(0, length, WIDTH):
        y = load_narrow(b, at)
        both, second = both + load(a, at, WIDTH, 0.0) * y, second + y * y
    return lanes_sum(both), lanes_sum(second)


@inline
def _usual(both: float, first: float, second: float, measure: int) -> float:
    """Or null if a product has left the range in which it is accurate, or is null itself."""
    if measure == DOT:
        return clean(both)
    return _cosine(both, first, second) if _LEAST < first < _MOST and _LEAST < second < _MOST else NULL


@loop()
def similarity(rows: Rows) -> None:
    """The third operand is the measure. Swapping the first two changes no bit."""
    out, n, measures = floats(rows.out), rows.n, floats(rows.c)
    steady, other = steadier_first(floats(rows.a), floats(rows.b), n)
    work = np.empty((2, room_for(steady, n)))
    a, b = floats(work[0].ctypes.data), floats(work[1].ctypes.data)
    in_a, length, first = NULL, 0, 0.0
    for i in range(-2 * _AHEAD, n):
        if i + 2 * _AHEAD < n and other[i + 2 * _AHEAD] > 0:
            prefetch(int(other[i + 2 * _AHEAD]))
        if 0 <= i + _AHEAD < n:
            fetch(other[i + _AHEAD])
        if i < 0:
            continue
        (start, own_length, kind), measure, out[i] = place_of(other[i]), int(measures[i]), NULL
        if steady[i] != in_a:
            in_a, length = steady[i], read_highs(steady[i], a)
            first = _products(a, a, length)[0]
        if own_length != length or math.isnan(in_a + other[i] + first):
            continue
        if kind == FLOAT32 and not length % WIDTH:
            both, second = _with_narrow(a, float32s(start), length)
            out[i] = _usual(both, first, second, measure)
        if math.isnan(out[i]):
            widen(start, length, kind, b)
            both, _, second = _products(a, b, length)
            out[i] = _usual(both, first, second, measure)
            if math.isnan(out[i]) and not math.isnan(second):
                out[i], in_a = _rescaled(a, b, length, measure), NULL
    work[0, 0] = 0  # Only pointers to it were used above, so it would otherwise be freed too early.

"""Instructions that read the event index: finding keys, bounding windows and aggregating them."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels import layout, trees
from f3nb.kernels.jit import INT, inline, kernel, reads, subroutine, writes
from f3nb.kernels.keys import find_key
from f3nb.kernels.layout import HIGH, KEY_COUNT, LENGTH, LOW, SEGMENT_SIZE, SEGMENTS, START, TIMES
from f3nb.kernels.machine import WIDTH, Pointer, count_below, floats, int32s, ints
from f3nb.kernels.opcodes import Op
from f3nb.kernels.scalars import NULL, clean
from f3nb.kernels.sweeps import distinct_counts, quantiles

Rows = Callable[[int, Pointer, Pointer, Pointer, Pointer, Pointer, int], None]


@inline
def _search(times: Pointer, start: int, length: int, edge: int) -> int:
    """The first position at or after the edge."""
    while length > WIDTH:
        half = length >> 1
        start += half if times[start + half - 1] < edge else 0
        length -= half
    return start + int(count_below(times, start, length, edge))


@subroutine
def _bounds(n: int, out: Pointer, keys: Pointer, edges: Pointer, resources: Pointer, step: int) -> None:
    row = 0
    while row < n:
        stream, key = ints(resources[row * step]), keys[row]
        start = stop = 0
        if 0 <= key < stream[KEY_COUNT]:
            segment = int32s(stream[SEGMENTS] + 4 * SEGMENT_SIZE * key)
            start = int(segment[START])
            stop = start + segment[LENGTH]
        times = ints(stream[TIMES])
        at = out[row] = _search(times, start, stop - start, edges[row])
        row += 1
        # A backfill's rows come in key and time order, so the next bound is seldom far from this one.
        while step == 0 and row < n and keys[row] == key and edges[row] >= edges[row - 1]:
            if stop - start <= WIDTH:
                at = start + count_below(times, start, stop - start, edges[row])
            else:
                passed = count_below(times, at, stop - at, edges[row])
                at = at + passed if passed < WIDTH else _search(times, at, stop - at, edges[row])
            out[row] = at
            row += 1


def _each_window(aggregate: Callable[[Pointer, int, int, int], float]) -> Rows:
    @subroutine
    def rows(n: int, out: Pointer, keys: Pointer, lo: Pointer, hi: Pointer, resources: Pointer, step: int) -> None:
        for i in range(n):
            out[i] = clean(aggregate(ints(resources[i * step]), keys[i], lo[i], hi[i]))

    return rows


@inline
def _variance(stream: Pointer, key: int, lo: int, hi: int) -> float:
    return trees.window_spread(stream, key, lo, hi, False)


@inline
def _deviation(stream: Pointer, key: int, lo: int, hi: int) -> float:
    return trees.window_spread(stream, key, lo, hi, True)


_sums, _means = _each_window(trees.window_sum), _each_window(trees.window_mean)
_maxima, _minima = _each_window(trees.window_max), _each_window(trees.window_min)
_variances, _deviations = _each_window(_variance), _each_window(_deviation)
_counts = _each_window(trees.window_count)


@subroutine
def _known_at(stream: Pointer, key: int, lo: int, hi: int, newest: bool) -> int:
    """The position of the window's newest or oldest value that is not null, or -1."""
    values = floats(stream[HIGH])
    for _ in range(min(WIDTH, hi - lo)):
        at = hi - 1 if newest else lo
        if not math.isnan(values[at]):
            return at
        lo, hi = (lo, hi - 1) if newest else (lo + 1, hi)
    # A long run of nulls is bisected by counting.
    while hi - lo > 1:
        middle = (lo + hi) >> 1
        near_lo, near_hi = (middle, hi) if newest else (lo, middle)
        in_near_half = trees.window_count(stream, key, near_lo, near_hi) > 0
        lo, hi = (middle, hi) if in_near_half == newest else (lo, middle)
    return lo if lo < hi and not math.isnan(values[lo]) else -1


@subroutine
def windows(
    op: int,
    n: int,
    out_at: int,
    a_at: int,
    b_at: int,
    c_at: int,
    d_at: int,
    resources: Pointer,
    step: int,
    texts: Pointer,
) -> None:
    """Aggregates read a key's code, and the positions where its window starts and stops."""
    out, place = floats(out_at), ints(out_at)
    keys, lo, hi = ints(a_at), ints(b_at), ints(c_at)
    if op == Op.BOUND:
        _bounds(n, place, keys, ints(b_at), resources, step)
    elif op == Op.SUM:
        _sums(n, out, keys, lo, hi, resources, step)
    elif op == Op.MEAN:
        _means(n, out, keys, lo, hi, resources, step)
    elif op == Op.MAX:
        _maxima(n, out, keys, lo, hi, resources, step)
    elif op == Op.MIN:
        _minima(n, out, keys, lo, hi, resources, step)
    elif op == Op.STD:
        _deviations(n, out, keys, lo, hi, resources, step)
    elif op == Op.VAR:
        _variances(n, out, keys, lo, hi, resources, step)
    elif op == Op.COUNT_VALUES:
        _counts(n, out, keys, lo, hi, resources, step)
    elif op == Op.N_UNIQUE:
        distinct_counts(n, out, lo, hi, resources, step)
    elif op == Op.QUANTILE:
        quantiles(n, out, lo, hi, floats(d_at), resources, step)
    elif op == Op.FIND:
        for i in range(n):
            place[i] = find_key(ints(resources[i * step]), keys[i], floats(b_at)[i], floats(c_at)[i])
    elif op == Op.DECAYED_SUM:
        for i in range(n):
            out[i] = clean(trees.window_decay(ints(resources[i * step]), keys[i], lo[i], hi[i], ints(d_at)[i]))
    elif op == Op.TIME_SINCE_LAST:
        for i in range(n):
            times = ints(ints(resources[i * step])[TIMES])
            out[i] = np.uint64(ints(d_at)[i] - times[hi[i] - 1]) / 1e9 if hi[i] > lo[i] else NULL
    elif op == Op.MIN_AT or op == Op.MAX_AT:
        tree = layout.MIN_AT_TREE if op == Op.MIN_AT else layout.MAX_AT_TREE
        for i in range(n):
            place[i] = trees.window_extreme(ints(resources[i * step]), keys[i], lo[i], hi[i], tree, texts)
    elif op == Op.FIRST_AT or op == Op.LAST_AT:
        for i in range(n):
            place[i] = _known_at(ints(resources[i * step]), keys[i], lo[i], hi[i], op == Op.LAST_AT)
    elif op == Op.TAKE_HIGH or op == Op.TAKE_LOW:
        part, at = HIGH if op == Op.TAKE_HIGH else LOW, ints(a_at)
        for i in range(n):
            out[i] = clean(floats(ints(resources[i * step])[part])[at[i]]) if at[i] >= 0 else NULL
    elif op == Op.LAST_K or op == Op.TOP_K:
        for i in range(n):
            place[i] = lo[i]


@kernel(reads("int64"), reads("int64"), reads("int64"), reads("int64"), INT, writes("int64"), writes("int64"))
def newest_values(
    descriptor: NDArray[np.int64],
    keys: NDArray[np.int64],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    k: int,
    offsets: NDArray[np.int64],
    positions: NDArray[np.int64],
) -> None:
    """The positions of each window's newest `k` values that are not null."""
    stream, found = ints(descriptor.ctypes.data), 0
    for row in range(len(keys)):
        offsets[row], at = found, stops[row]
        while found - offsets[row] < k:
            at = _known_at(stream, keys[row], starts[row], at, bool(k))
            if at < 0:
                break
            positions[found] = at
            found += 1
    offsets[len(keys)] = found

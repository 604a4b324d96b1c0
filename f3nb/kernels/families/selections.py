"""Aggregates that choose events. One instruction finds a position, and others take the value there."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from f3nb.kernels.delays import is_older
from f3nb.kernels.families.statistics import count_known
from f3nb.kernels.intrinsics import WIDTH, Pointer, floats, int32s, ints, prefetch, truth
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.keys import CACHED_KEYS
from f3nb.kernels.layout import COUNT_TREE, DETAIL, HIGH, IS_TEXT, KEY_COUNT, LOW, MAX_AT_TREE, MIN_AT_TREE
from f3nb.kernels.lists import FLOAT64, PAIR
from f3nb.kernels.making import begin, finish, made, room
from f3nb.kernels.opcodes import Op, Resource, Rows, Texts, each_row, loop
from f3nb.kernels.scalars import clean, order_of_texts
from f3nb.kernels.trees import builds
from f3nb.kernels.windows import Walk, on_both_walks

_AHEAD, _MOST_FETCHED = 12, 256


# The position of the least or greatest value, and on a tie the newest. State: that position, the tree and the texts.
@inline
def _better(state: Any, stream: Pointer, candidate: int) -> Any:
    best, tree, texts = state
    high, low = floats(stream[HIGH]), floats(stream[LOW])
    if candidate < 0 or math.isnan(high[candidate]):
        return state
    if best >= 0:
        a, b = (candidate, best) if tree == MIN_AT_TREE else (best, candidate)
        if stream[DETAIL] == IS_TEXT:
            order = order_of_texts(texts, high[a], high[b])
        elif high[a] == high[b] and stream[LOW]:
            # Without the fraction that marks a narrow float.
            order = np.trunc(low[a]) - np.trunc(low[b])
        else:
            order = high[a] - high[b]
        if order > 0 or (order == 0 and is_older(stream, candidate, best)):
            return state
    return candidate, tree, texts


@subroutine
def _extreme_events(state: Any, stream: Pointer, at: int, n: int) -> Any:
    for position in range(at, at + n):
        state = _better(state, stream, position)
    return state


@subroutine
def _extreme_blocks(state: Any, stream: Pointer, at: int, n: int) -> Any:
    for block in range(at, at + n):
        state = _better(state, stream, ints(stream[state[1]])[block])
    return state


def _keep_extremes(tree: int) -> None:
    @builds(tree)
    def summarise(stream: Pointer, at: int, block: int, is_lowest: bool, texts: Pointer) -> None:
        start = (np.int64(-1), np.int64(tree), texts)
        best = _extreme_events(start, stream, at, WIDTH) if is_lowest else _extreme_blocks(start, stream, at, WIDTH)
        ints(stream[tree])[block] = best[0]


_keep_extremes(MIN_AT_TREE)
_keep_extremes(MAX_AT_TREE)


def _extreme_at(walk: Walk, tree: int) -> Callable[..., int]:
    fold = walk.folding(_extreme_events, _extreme_blocks)

    def position(key: int, lo: int, hi: int, stream: Resource, texts: Texts) -> int:
        return int(fold((np.int64(-1), np.int64(tree), texts), stream, key, lo, hi)[0])

    return position


@on_both_walks(MIN_AT_TREE)
def min_at(walk: Walk) -> Callable[..., int]:
    return _extreme_at(walk, MIN_AT_TREE)


@on_both_walks(MAX_AT_TREE)
def max_at(walk: Walk) -> Callable[..., int]:
    return _extreme_at(walk, MAX_AT_TREE)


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
        in_near_half = count_known(stream, key, near_lo, near_hi) > 0
        lo, hi = (middle, hi) if in_near_half == newest else (lo, middle)
    return lo if lo < hi and not math.isnan(values[lo]) else -1


@each_row(trees=(COUNT_TREE,))
def first_at(key: int, lo: int, hi: int, stream: Resource) -> int:
    return _known_at(stream, key, lo, hi, False)


@each_row(trees=(COUNT_TREE,))
def last_at(key: int, lo: int, hi: int, stream: Resource) -> int:
    return _known_at(stream, key, lo, hi, True)


@each_row(trees=(COUNT_TREE,))
def nth_last_at(key: int, lo: int, hi: int, n: int, stream: Resource) -> int:
    at = hi - n
    if at < lo or count_known(stream, key, at, hi) == n:
        return at if at >= lo else -1
    if count_known(stream, key, lo, hi) < n:
        return -1
    # From `lo` on there are enough values, and from `at` on too few.
    while at - lo > 1:
        middle = (lo + at) >> 1
        lo, at = (middle, at) if count_known(stream, key, middle, hi) >= n else (lo, middle)
    return lo


def _taking(name: str, part: int) -> Op:
    def take(rows: Rows) -> None:
        places, out, first = ints(rows.a), ints(rows.out), ints(rows.resources[0])
        if rows.step:
            for i in range(rows.n):
                out[i] = _bits_at(ints(rows.resources[i])[part], places[i])
        else:
            values = first[part]
            for i in range(rows.n if first[KEY_COUNT] > CACHED_KEYS else 0):
                prefetch(values + 8 * places[i])
            for i in range(rows.n):
                out[i] = _bits_at(values, places[i])
        # By itself, this vectorises.
        for i in range(rows.n):
            floats(rows.out)[i] = clean(floats(rows.out)[i])

    return loop(name)(take)


@inline
def _bits_at(values: int, place: int) -> int:
    """Without a branch on whether there is a value. Even an empty stream's padding can be read."""
    is_missing = place >> 63
    return int(ints(values)[place & ~is_missing] | is_missing)


take_high, take_low = _taking("take_high", HIGH), _taking("take_low", LOW)


@inline
def listing(rows: Rows, chain: Pointer, stream: Pointer, positions: Pointer, count: int) -> float:
    """Makes a list of the stream's values at these positions. It has low parts only if one needs them."""
    highs, lows, has_lows = floats(stream[HIGH]), floats(stream[LOW]), False
    for i in range(count if stream[LOW] else 0):
        has_lows |= lows[positions[i]] != 0
    values = room(rows, chain, (PAIR if has_lows else FLOAT64) * count)
    for i in range(count):
        if has_lows:
            values[2 * i], values[2 * i + 1] = clean(highs[positions[i]]), clean(lows[positions[i]])
        else:
            values[i] = clean(highs[positions[i]])
    return made(chain, count, PAIR if has_lows else FLOAT64)


@inline
def repeats_window(rows: Rows, i: int) -> bool:
    a, b, c = ints(rows.a), ints(rows.b), ints(rows.c)
    return bool(i > 0 and not rows.step and a[i] == a[i - 1] and b[i] == b[i - 1] and c[i] == c[i - 1])


@loop(trees=(COUNT_TREE,), makes_lists=True)
def last_k(rows: Rows) -> None:
    """The fourth operand is k, or minus k to keep nulls."""
    out, keys, starts, stops, ks = floats(rows.out), ints(rows.a), ints(rows.b), ints(rows.c), ints(rows.d)
    most = 0
    for i in range(rows.n):
        wanted = min(abs(ks[i]), stops[i] - starts[i])
        most, end = max(most, wanted), ints(rows.resources[i * rows.step])[HIGH] + 8 * stops[i]
        for line in range(end - 8, end - 8 * min(wanted, _MOST_FETCHED) - 64 if rows.step else end, -64):
            prefetch(line)
    positions, chain = np.empty(most, np.int32), begin(rows)
    for i in range(rows.n):
        if repeats_window(rows, i):
            out[i] = out[i - 1]
            continue
        stream, coming = ints(rows.resources[i * rows.step]), min(i + _AHEAD, rows.n - 1)
        end = ints(rows.resources[coming * rows.step])[HIGH] + 8 * stops[coming]
        prefetch(end - 8)
        prefetch(end - 72)
        wanted, nulls = min(abs(ks[i]), stops[i] - starts[i]), 0
        for count in range(wanted):
            positions[count] = stops[i] - 1 - count
            nulls += math.isnan(floats(stream[HIGH])[stops[i] - wanted + count])
        count, at = 0 if nulls and ks[i] > 0 else wanted, stops[i] - 1
        while count < wanted and at >= starts[i]:
            if math.isnan(floats(stream[HIGH])[at]):
                at = _known_at(stream, keys[i], starts[i], at, truth(True))
            else:
                positions[count], count, at = at, count + 1, at - 1
        out[i] = listing(rows, chain, stream, int32s(positions.ctypes.data), count)
    finish(rows, chain)
    positions[:0] = 0  # Only a pointer to it was used above, so it would otherwise be freed too early.

"""Counts, sums, means, spreads, and the least and greatest float."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from f3nb.kernels.delays import Span, holds
from f3nb.kernels.intrinsics import (
    WIDTH,
    Lanes,
    Pointer,
    floats,
    greater,
    if_known,
    ints,
    lanes_max,
    lanes_sum,
    load,
    splat,
)
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import CENTRE_TREE, COUNT_TREE, HIGH, MAX_TREE, MIN_TREE, SPREAD_TREE, SUM_TREE, WHEN
from f3nb.kernels.opcodes import each_row
from f3nb.kernels.scalars import NULL, clean
from f3nb.kernels.trees import Step, builds
from f3nb.kernels.windows import PLAIN, Aggregate, Walk, each_window

# Squares below this may have lost digits to underflow.
_TINY = 1e-260


def _summary(
    tree: int, events: Step, blocks: Step, start: float, finish: Any
) -> Callable[[Walk], Callable[..., float]]:
    """Keeps a tree of one float for each block. Returns what builds the function that gives that float for a window."""

    @builds(tree)
    def summarise(stream: Pointer, at: int, block: int, is_lowest: bool, texts: Pointer) -> None:
        state = events(splat(start), stream, at, WIDTH) if is_lowest else blocks(splat(start), stream, at, WIDTH)
        floats(stream[tree])[block] = finish(state)

    @functools.cache
    def build(walk: Walk) -> Callable[..., float]:
        fold = walk.folding(events, blocks)

        @inline
        def of_window(stream: Pointer, key: int, lo: int, hi: int) -> float:
            return float(finish(fold(splat(start), stream, key, lo, hi)))

        return of_window

    return build


@inline
def _count_events(count: Lanes, stream: Pointer, at: int, n: int) -> Lanes:
    return count + if_known(load(floats(stream[HIGH]), at, n, NULL), splat(1.0))


@inline
def _count_blocks(count: Lanes, stream: Pointer, at: int, n: int) -> Lanes:
    return count + load(floats(stream[COUNT_TREE]), at, n, 0.0)


@inline
def _sum_events(total: Lanes, stream: Pointer, at: int, n: int) -> Lanes:
    x = load(floats(stream[HIGH]), at, n, NULL)
    return total + if_known(x, x)


@inline
def _sum_blocks(total: Lanes, stream: Pointer, at: int, n: int) -> Lanes:
    return total + load(floats(stream[SUM_TREE]), at, n, 0.0)


@inline
def _mean_events(state: Any, stream: Pointer, at: int, n: int) -> Any:
    return _count_events(state[0], stream, at, n), _sum_events(state[1], stream, at, n)


@inline
def _mean_blocks(state: Any, stream: Pointer, at: int, n: int) -> Any:
    return _count_blocks(state[0], stream, at, n), _sum_blocks(state[1], stream, at, n)


@inline
def _max_events(best: Lanes, stream: Pointer, at: int, n: int) -> Lanes:
    return greater(load(floats(stream[HIGH]), at, n, NULL), best)


@inline
def _max_blocks(best: Lanes, stream: Pointer, at: int, n: int) -> Lanes:
    return greater(load(floats(stream[MAX_TREE]), at, n, NULL), best)


# The minimum is kept as the maximum of the negated values.
@inline
def _min_events(best: Lanes, stream: Pointer, at: int, n: int) -> Lanes:
    return greater(splat(0.0) - load(floats(stream[HIGH]), at, n, NULL), best)


@inline
def _min_blocks(best: Lanes, stream: Pointer, at: int, n: int) -> Lanes:
    return greater(load(floats(stream[MIN_TREE]), at, n, NULL), best)


# The second pass of a variance. State: the mean, the count, and the sum, squares and largest of the deviations.
@inline
def _spread_events(state: Any, stream: Pointer, at: int, n: int) -> Any:
    mean, count, drift, squares, largest = state
    x = load(floats(stream[HIGH]), at, n, NULL)
    deviation = if_known(x, x - mean)
    count = count + if_known(x, splat(1.0))
    return mean, count, drift + deviation, squares + deviation * deviation, _magnitude(deviation, largest)


@inline
def _spread_blocks(state: Any, stream: Pointer, at: int, n: int) -> Any:
    mean, count, drift, squares, largest = state
    centre = load(floats(stream[CENTRE_TREE]), at, n, NULL)
    known = load(floats(stream[COUNT_TREE]), at, n, 0.0)
    deviation = if_known(centre, centre - mean)
    weighted = deviation * known
    squares = squares + (load(floats(stream[SPREAD_TREE]), at, n, 0.0) + weighted * deviation)
    return mean, count + known, drift + weighted, squares, _magnitude(deviation, largest)


@inline
def _magnitude(x: Lanes, largest: Lanes) -> Lanes:
    return greater(greater(x, splat(0.0) - x), largest)


@inline
def _start_spread(mean: float) -> Any:
    return splat(mean), splat(0.0), splat(0.0), splat(0.0), splat(0.0)


@inline
def _finish_spread(state: Any, mean: float, count: float) -> tuple[float, float]:
    """The corrected mean and the sum of squared deviations, or NaN for that if it left the range of floats.

    Taking out the first pass's rounding error is what makes equal values give exactly zero.
    """
    drift, squares = lanes_sum(state[2]), lanes_sum(state[3])
    error = drift / count
    if not squares < math.inf or (squares < _TINY and mean * mean < 1e30 * _TINY and lanes_max(state[4]) > 0):
        return mean, NULL
    return mean + error, max(squares - drift * error, 0.0)


@builds(SPREAD_TREE)
def _summarise_spread(stream: Pointer, at: int, block: int, is_lowest: bool, texts: Pointer) -> None:
    known = floats(stream[COUNT_TREE])[block]
    mean = floats(stream[SUM_TREE])[block] / known
    start = _start_spread(mean)
    state = _spread_events(start, stream, at, WIDTH) if is_lowest else _spread_blocks(start, stream, at, WIDTH)
    centre, squares = _finish_spread(state, mean, known)
    floats(stream[CENTRE_TREE])[block] = centre
    floats(stream[SPREAD_TREE])[block] = squares if known else 0.0


_known = _summary(COUNT_TREE, _count_events, _count_blocks, 0.0, lanes_sum)
_total = _summary(SUM_TREE, _sum_events, _sum_blocks, 0.0, lanes_sum)
_greatest = _summary(MAX_TREE, _max_events, _max_blocks, -math.inf, lanes_max)
_greatest_negated = _summary(MIN_TREE, _min_events, _min_blocks, -math.inf, lanes_max)
count_known = _known(PLAIN)


@inline
def _counts(stream: Pointer, span: Span, at: int) -> bool:
    return not math.isnan(floats(stream[HIGH])[at]) and holds(span, ints(stream[WHEN])[at], at)


@subroutine
def _rescaled(stream: Pointer, span: Span) -> tuple[float, float, float]:
    """Sum, mean and standard deviation by a slow scan, for values whose sums or squares leave the range of floats."""
    values = floats(stream[HIGH])
    count, largest, first = 0, 0.0, 0.0
    for i in range(span.lo, span.hi):
        if _counts(stream, span, i):
            count, largest, first = count + 1, max(largest, abs(values[i])), first if count else values[i]
    scale = 2.0**-600 if largest > 1 else 2.0**600
    total = drift = squares = 0.0
    for i in range(span.lo, span.hi):
        if _counts(stream, span, i):
            total += values[i] * scale
            drift += values[i] * scale - first * scale
    mean = first * scale + drift / count
    for i in range(span.lo, span.hi):
        if _counts(stream, span, i):
            squares += (values[i] * scale - mean) * (values[i] * scale - mean)
    return total / scale, total / count / scale, math.sqrt(squares / (count - 1)) / scale


def _spread(walk: Walk, root: bool) -> Aggregate:
    """The variance, or with `root` the standard deviation. The first pass, the mean, is an instruction of its own."""
    fold, span = walk.folding(_spread_events, _spread_blocks), walk.span

    def aggregate(stream: Pointer, key: int, lo: int, hi: int, mean_at: int) -> float:
        mean = floats(mean_at)[0]
        state = fold(_start_spread(mean), stream, key, lo, hi)
        count: float = lanes_sum(state[1])
        if count < 2:
            return NULL
        squares = _finish_spread(state, mean, count)[1]
        if math.isnan(squares):
            deviation = _rescaled(stream, span(stream, key, lo, hi))[2]
            return clean(deviation if root else deviation * deviation)
        return clean(math.sqrt(squares / (count - 1)) if root else squares / (count - 1))

    return aggregate


@each_row()
def count(start: int, stop: int) -> float:
    return float(stop - start)


@each_window(0.0, COUNT_TREE)
def count_values(walk: Walk) -> Aggregate:
    known = _known(walk)
    return lambda stream, key, lo, hi, _: clean(known(stream, key, lo, hi))


@each_window(0.0, SUM_TREE)
def sum_(walk: Walk) -> Aggregate:
    total_of, span = _total(walk), walk.span

    def aggregate(stream: Pointer, key: int, lo: int, hi: int, _: int) -> float:
        total = total_of(stream, key, lo, hi)
        return clean(total if abs(total) < math.inf else _rescaled(stream, span(stream, key, lo, hi))[0])

    return aggregate


@each_window(NULL, COUNT_TREE, SUM_TREE)
def mean(walk: Walk) -> Aggregate:
    fold, span = walk.folding(_mean_events, _mean_blocks), walk.span

    def aggregate(stream: Pointer, key: int, lo: int, hi: int, _: int) -> float:
        counts, totals = fold((splat(0.0), splat(0.0)), stream, key, lo, hi)
        total = lanes_sum(totals)
        if abs(total) < math.inf:
            return clean(total / lanes_sum(counts))
        return clean(_rescaled(stream, span(stream, key, lo, hi))[1])

    return aggregate


@each_window(NULL, MAX_TREE)
def max_(walk: Walk) -> Aggregate:
    greatest = _greatest(walk)
    return lambda stream, key, lo, hi, _: clean(greatest(stream, key, lo, hi))


@each_window(NULL, MIN_TREE)
def min_(walk: Walk) -> Aggregate:
    greatest_negated = _greatest_negated(walk)
    return lambda stream, key, lo, hi, _: clean(-greatest_negated(stream, key, lo, hi))


# These two always come with a mean, from whose trees theirs are built.
@each_window(NULL, COUNT_TREE, CENTRE_TREE, SPREAD_TREE)
def var(walk: Walk) -> Aggregate:
    return _spread(walk, root=False)


@each_window(NULL, COUNT_TREE, CENTRE_TREE, SPREAD_TREE)
def std(walk: Walk) -> Aggregate:
    return _spread(walk, root=True)

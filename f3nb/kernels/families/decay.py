"""Aggregates that read the ages of events."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from f3nb.kernels.delays import Span, holds
from f3nb.kernels.intrinsics import WIDTH, Pointer, floats, ints
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import DECAY_TREE, DETAIL, HIGH, LATEST_TREE, WEIGHT_TREE, WHEN
from f3nb.kernels.opcodes import Resource, each_row
from f3nb.kernels.scalars import NULL, clean
from f3nb.kernels.trees import Step, builds
from f3nb.kernels.windows import PLAIN, Walk, on_both_walks

_SHRUNK = 2.0**-64


# A block's decayed sum is as of its latest event. State: the total, and the time it is for.
@subroutine
def _decay(state: Any, stream: Pointer, values: Pointer, times: Pointer, at: int, n: int, scale: float) -> Any:
    """With a scale of zero, each value counts as one."""
    total, now = state
    rate = -0.5 * math.log(2.0) / stream[DETAIL]
    for i in range(at, at + n):
        if not math.isnan(values[i]):
            # In two halves, so that a huge value survives a weight that would underflow.
            half = math.exp(rate * (np.uint64(now) - np.uint64(times[i])))
            total += (values[i] * scale if scale else 1.0) * half * half
    return total, now


def _keep_decayed(tree: int, scale: float) -> tuple[Step, Step]:
    @inline
    def events(state: Any, stream: Pointer, at: int, n: int) -> Any:
        return _decay(state, stream, floats(stream[HIGH]), ints(stream[WHEN]), at, n, scale)

    @inline
    def blocks(state: Any, stream: Pointer, at: int, n: int) -> Any:
        return _decay(state, stream, floats(stream[tree]), ints(stream[LATEST_TREE]), at, n, 1.0)

    @builds(tree)
    def summarise(stream: Pointer, at: int, block: int, is_lowest: bool, texts: Pointer) -> None:
        start = (0.0, ints(stream[LATEST_TREE])[block])
        decayed = (events(start, stream, at, WIDTH) if is_lowest else blocks(start, stream, at, WIDTH))[0]
        floats(stream[tree])[block] = math.inf if math.isnan(decayed) else decayed

    return events, blocks


_VALUES, _WEIGHTS = _keep_decayed(DECAY_TREE, 1.0), _keep_decayed(WEIGHT_TREE, 0.0)


@subroutine
def _shrunk_total(stream: Pointer, span: Span, now: int) -> float:
    """For when a partial sum overflowed, which the result may not."""
    state, when = (0.0, now), ints(stream[WHEN])
    for at in range(span.lo, span.hi):
        if holds(span, when[at], at):
            state = _decay(state, stream, floats(stream[HIGH]), when, at, 1, _SHRUNK)
    return state[0]


@on_both_walks(LATEST_TREE, DECAY_TREE)
def decayed_sum(walk: Walk) -> Callable[..., float]:
    fold, span = walk.folding(*_VALUES), walk.span

    def aggregate(key: int, lo: int, hi: int, now: int, stream: Resource) -> float:
        total = fold((0.0, now), stream, key, lo, hi)[0]
        return clean(
            total if abs(total) < math.inf else _shrunk_total(stream, span(stream, key, lo, hi), now) / _SHRUNK
        )

    return aggregate


@on_both_walks(LATEST_TREE, DECAY_TREE, WEIGHT_TREE)
def decayed_mean(walk: Walk) -> Callable[..., float]:
    values, weights, span, is_plain = walk.folding(*_VALUES), walk.folding(*_WEIGHTS), walk.span, walk is PLAIN

    def aggregate(key: int, lo: int, hi: int, newest: int, stream: Resource) -> float:
        """As of the newest value, where the window then ends, so that the weights cannot all underflow."""
        if newest < 0:
            return NULL
        now = ints(stream[WHEN])[newest]
        end = newest + 1 if is_plain else now + 1
        total, weight = values((0.0, now), stream, key, lo, end)[0], weights((0.0, now), stream, key, lo, end)[0]
        if abs(total) < math.inf:
            return clean(total / weight)
        return clean(_shrunk_total(stream, span(stream, key, lo, end), now) / weight / _SHRUNK)

    return aggregate


@each_row()
def age_at(at: int, now: int, stream: Resource) -> float:
    return float((np.uint64(now) - np.uint64(ints(stream[WHEN])[at])) / 1e9) if at >= 0 else NULL

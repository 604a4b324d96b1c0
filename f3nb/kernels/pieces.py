"""Walking a window over a source with `known_at`, in whole blocks where it can. Streams are workspaces of `masks`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numba

from f3nb.kernels.delays import Span, block_at, delayed_span, has_begun, holds, largest_block
from f3nb.kernels.intrinsics import WIDTH, Pointer, call_at, floats, integer, ints, lowest_bit, truth
from f3nb.kernels.jit import INT, callee, inline, subroutine
from f3nb.kernels.layout import BUILDERS, COUNT_TREE, EARLIEST_TREE, HIGH, LATEST_TREE, NODES, WHEN
from f3nb.kernels.masks import count_inside, node_of, piece_of
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.kernels.trees import Step, share

# What a walk wants: whole blocks where it can, or else single events, or only those with a value.
BLOCKS, EVENTS, VALUES = range(3)


@inline
def _may_hold(span: Span, earliest: int, latest: int, last: int) -> bool:
    return (earliest < span.until) & has_begun(span, latest, last)


@inline
def _find_piece(
    stream: Pointer, window: Span, span: Span, at: int, forward: bool, wanted: int
) -> tuple[int, int, int, int]:
    while at < span.hi if forward else at > span.lo:
        room = span.hi - at if forward else at - span.lo
        size, is_passed = largest_block(span, at, room), False
        while size > 1 and not is_passed:
            first = at if forward else at - size
            block, count = block_at(span, first, size), size
            earliest, latest = ints(stream[EARLIEST_TREE])[block], ints(stream[LATEST_TREE])[block]
            is_passed = not _may_hold(span, earliest, latest, first + size - 1)
            is_passed |= wanted == VALUES and floats(stream[COUNT_TREE])[block] == 0
            is_summarised = has_begun(window, earliest, first) and latest < window.until
            if size > WIDTH and not (is_passed or is_summarised):
                node, nodes = node_of(stream, window, first, size), ints(stream[NODES])
                block, count, is_summarised = ~node, count_inside(stream, node), True
                earliest, latest = ints(nodes[EARLIEST_TREE])[node], ints(nodes[LATEST_TREE])[node]
                is_passed = not _may_hold(span, earliest, latest, first + size - 1)
            if wanted == BLOCKS and is_summarised and not is_passed:
                return first + size if forward else first, block, count, 0
            size >>= 0 if is_passed else 3
        if not is_passed:
            size = min(room, ((span.start - at - 1) & 7) + 1 if forward else ((at - span.start - 1) & 7) + 1)
        first, at = (at, at + size) if forward else (at - size, at - size)
        mask = 0
        for i in range(0 if is_passed else size):
            is_null = wanted == VALUES and math.isnan(floats(stream[HIGH])[first + i])
            mask |= (holds(span, ints(stream[WHEN])[first + i], first + i) & (not is_null)) << i
        if mask:
            return at, first, 0, mask
    return at, 0, 0, 0


def _step(arguments: Any) -> None:
    piece = piece_of(arguments[0])
    piece[0], piece[1], piece[2], piece[3] = _find_piece(*arguments)


# Compiled once and reached by address, since it is most of the code of every loop that walks such a window.
_SPAN = numba.types.NamedUniTuple(INT, len(Span._fields), Span)
share(NODES, callee(_step, numba.types.Tuple([numba.types.CPointer(INT), _SPAN, _SPAN, INT, numba.boolean, INT])))


@inline
def next_piece(
    stream: Pointer, window: Span, span: Span, at: int, forward: bool, wanted: int
) -> tuple[int, int, int, int]:
    """The next of a span's events from a position, in either direction. The span is the window, or a part of it.

    Returns the position to go on from, then either a block and how many events it has, or else a position and a mask
    of the events from there. The last is 0 for a block, and both are 0 when nothing is left. A node comes as `~node`.
    """
    call_at(ints(stream[BUILDERS])[NODES], (stream, window, span, integer(at), forward, integer(wanted)))
    piece = piece_of(stream)
    return piece[0], piece[1], piece[2], piece[3]


@inline
def _holder(stream: Pointer, block: int) -> tuple[Pointer, int]:
    """The descriptor whose trees have a block or a node, and its place there."""
    return (stream, block) if block >= 0 else (ints(stream[NODES]), ~block)


@subroutine
def extent(stream: Pointer, window: Span) -> tuple[int, int, int]:
    """How many events a window holds, and their earliest and latest time."""
    at, total, earliest, latest = window.lo, 0, LATEST, EARLIEST
    while at < window.hi:
        at, first, count, mask = next_piece(stream, window, window, at, truth(True), integer(BLOCKS))
        if count:
            trees, block = _holder(stream, first)
            total, earliest = total + count, min(earliest, ints(trees[EARLIEST_TREE])[block])
            latest = max(latest, ints(trees[LATEST_TREE])[block])
        while mask:
            time, mask = ints(stream[WHEN])[first + lowest_bit(mask)], mask & (mask - 1)
            total, earliest, latest = total + 1, min(earliest, time), max(latest, time)
    return total, earliest, latest


@functools.cache
def delayed_folding(events: Step, blocks: Step) -> Callable[[Any, Pointer, int, int, int], Any]:
    @inline
    def delayed_fold(state: Any, stream: Pointer, place: int, start: int, end: int) -> Any:
        window = delayed_span(stream, place, start, end)
        at = window.lo
        while at < window.hi:
            at, first, count, mask = next_piece(stream, window, window, at, truth(True), integer(BLOCKS))
            if count:
                trees, block = _holder(stream, first)
                state = blocks(state, trees, block, 1)
            while mask:
                gap = lowest_bit(mask)
                length = lowest_bit(~(mask >> gap))
                state = events(state, stream, first + gap, length)
                first, mask = first + gap + length, mask >> (gap + length)
        return state

    return delayed_fold

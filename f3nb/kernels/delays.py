"""Windows over a source with `known_at`, whose streams are in the order in which events became known.

What a request may see is a prefix of its key's events, so no summary that it reads holds a row from its future. That
is why rows not yet known change no bit. Within the prefix, a window's events lie scattered among others: a block is
taken or passed over whole if its earliest and latest time allow, and else opened.

Such a window's three slots are its place (the key and the prefix's end), its start and its end. The end is a time. So
is the start, unless `last=` has cut the window short; then it is the position of the oldest event.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from f3nb.kernels.intrinsics import WIDTH, Pointer, floats, int32s, integer, ints, lowest_bit, truth
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import (
    CAPACITY,
    COUNT_TREE,
    EARLIEST_TREE,
    HIGH,
    LATEST_TREE,
    SEGMENT_SIZE,
    SEGMENTS,
    TIMES,
    WHEN,
)
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.kernels.searches import search, segment_of
from f3nb.kernels.trees import TREE_SHARE, Step, builds

BLOCK_TIMES = (EARLIEST_TREE, LATEST_TREE)
# In a place, above the prefix's end.
IS_CUT = 2**31
# What a walk wants: whole blocks where it can, or else single events, or only those with a value.
BLOCKS, EVENTS, VALUES = range(3)


class Span(NamedTuple):
    """The events from `lo` to `hi` whose time is before `until`, and after `since` or at it from position `tie` on."""

    # Of the key's segment.
    start: int
    capacity: int
    lo: int
    hi: int
    since: int
    tie: int
    until: int


@inline
def is_delayed(stream: Pointer) -> bool:
    return bool(stream[WHEN] != stream[TIMES])


@inline
def is_older(stream: Pointer, a: int, b: int) -> bool:
    when = ints(stream[WHEN])
    return bool((when[a] < when[b]) | ((when[a] == when[b]) & (a < b)))


@inline
def has_begun(span: Span, time: int, at: int) -> bool:
    return (time > span.since) | ((time == span.since) & (at >= span.tie))


@inline
def holds(span: Span, time: int, at: int) -> bool:
    return has_begun(span, time, at) & (time < span.until)


@inline
def between(span: Span, since: int, tie: int, until: int) -> Span:
    return Span(span.start, span.capacity, span.lo, span.hi, integer(since), integer(tie), integer(until))


@inline
def plain_span(stream: Pointer, key: int, lo: int, hi: int) -> Span:
    zero = integer(0)
    return Span(zero, zero, lo, hi, integer(EARLIEST), zero, integer(LATEST))


@inline
def delayed_span(stream: Pointer, place: int, start: int, end: int) -> Span:
    key, hi = place >> 32, place & (IS_CUT - 1)
    since, tie = (ints(stream[WHEN])[start], start) if place & IS_CUT else (start, 0)
    first, stop = segment_of(stream, key)
    capacity = integer(int32s(stream[SEGMENTS] + 4 * SEGMENT_SIZE * key)[CAPACITY] if stop else 0)
    # No event is known before it happens.
    return Span(first, capacity, search(ints(stream[TIMES]), first, hi, since), hi, since, tie, end)


def _keep_times(tree: int) -> None:
    @builds(tree)
    def summarise(stream: Pointer, at: int, block: int, is_lowest: bool, texts: Pointer) -> None:
        times = ints(stream[WHEN if is_lowest else tree])
        best = times[at]
        for i in range(at + 1, at + WIDTH):
            best = min(best, times[i]) if tree == EARLIEST_TREE else max(best, times[i])
        ints(stream[tree])[block] = best


_keep_times(EARLIEST_TREE)
_keep_times(LATEST_TREE)


@inline
def largest_block(span: Span, at: int, room: int) -> int:
    """The number of events in the largest block that starts or ends at a position and fits the room; 1 for none."""
    size = 1
    while (at - span.start) & (WIDTH * size - 1) == 0 and WIDTH * size <= room:
        size *= WIDTH
    return size


@inline
def block_at(span: Span, first: int, size: int) -> int:
    """Where the trees have the block of this many events that starts at a position."""
    level, blocks, number = span.start // TREE_SHARE, span.capacity >> 3, (first - span.start) >> 3
    while size > WIDTH:
        level, blocks, number, size = level + blocks, blocks >> 3, number >> 3, size >> 3
    return level + number


@subroutine
def next_piece(stream: Pointer, span: Span, at: int, forward: bool, wanted: int) -> tuple[int, int, int, int]:
    """The next of a window's events from a position, in either direction.

    Returns the position to go on from, then either a block and its size, or else a position and a mask of the events
    from there. The last is 0 for a block, and both are 0 when nothing is left.
    """
    while at < span.hi if forward else at > span.lo:
        room = span.hi - at if forward else at - span.lo
        size, is_passed = largest_block(span, at, room), False
        while size > 1 and not is_passed:
            first = at if forward else at - size
            block = block_at(span, first, size)
            earliest, latest = ints(stream[EARLIEST_TREE])[block], ints(stream[LATEST_TREE])[block]
            is_passed = earliest >= span.until or not has_begun(span, latest, first + size - 1)
            is_passed |= wanted == VALUES and floats(stream[COUNT_TREE])[block] == 0
            if wanted == BLOCKS and has_begun(span, earliest, first) and latest < span.until:
                return first + size if forward else first, block, size, 0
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


@functools.cache
def delayed_folding(events: Step, blocks: Step) -> Callable[[Any, Pointer, int, int, int], Any]:
    @inline
    def delayed_fold(state: Any, stream: Pointer, place: int, start: int, end: int) -> Any:
        span = delayed_span(stream, place, start, end)
        at = span.lo
        while at < span.hi:
            at, first, size, mask = next_piece(stream, span, at, truth(True), integer(BLOCKS))
            if size:
                state = blocks(state, stream, first, 1)
            while mask:
                gap = lowest_bit(mask)
                length = lowest_bit(~(mask >> gap))
                state = events(state, stream, first + gap, length)
                first, mask = first + gap + length, mask >> (gap + length)
        return state

    return delayed_fold

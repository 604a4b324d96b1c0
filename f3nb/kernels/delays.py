"""Windows over a source with `known_at`, whose streams are in the order in which events became known.

What a request may see is a prefix of its key's events, so no summary that it reads holds a row from its future. That
is why rows not yet known change no bit. Within the prefix, a window's events lie scattered among others: a block is
taken or passed over whole if its earliest and latest time allow. The rest is up to `pieces` and `masks`.

Such a window's three slots are its place (the key and the prefix's end), its start and its end. The end is a time. So
is the start, unless `last=` has cut the window short; then it is the position of the oldest event.
"""

from __future__ import annotations

from typing import NamedTuple

from f3nb.kernels.intrinsics import WIDTH, Pointer, integer, ints
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import CAPACITY, EARLIEST_TREE, LATEST_TREE, TIMES, WHEN
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.kernels.searches import search, segment_at, segment_of
from f3nb.kernels.trees import TREE_SHARE, builds

BLOCK_TIMES = (EARLIEST_TREE, LATEST_TREE)
# In a place, above the prefix's end.
IS_CUT = 2**31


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
def capacity_of(stream: Pointer, key: int) -> int:
    has_events = segment_of(stream, key)[1] > 0
    return int(integer(segment_at(stream, key)[CAPACITY] if has_events else 0))


@inline
def delayed_span(stream: Pointer, place: int, start: int, end: int) -> Span:
    key, hi = place >> 32, place & (IS_CUT - 1)
    since, tie = (ints(stream[WHEN])[start], start) if place & IS_CUT else (start, 0)
    first, capacity = segment_of(stream, key)[0], capacity_of(stream, key)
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

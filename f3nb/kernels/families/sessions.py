"""Where a key's current session starts. A block without a long pause is crossed in one step."""

from __future__ import annotations

import numpy as np

from f3nb.kernels.delays import BLOCK_TIMES, Span, block_at, delayed_span, is_delayed, largest_block
from f3nb.kernels.intrinsics import WIDTH, Pointer, integer, ints
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import EARLIEST_TREE, GAP_TREE, LATEST_TREE, TIMES, WHEN
from f3nb.kernels.opcodes import Resource, Rows, each_row
from f3nb.kernels.pieces import extent
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.kernels.trees import builds
from f3nb.kernels.windows import delayed_loop


@inline
def _pause(earlier: int, later: int) -> int:
    """Zero if they are the other way round."""
    return int(integer(min(np.uint64(later - earlier), np.uint64(LATEST)))) if later > earlier else 0


@builds(GAP_TREE)
def _summarise(stream: Pointer, at: int, block: int, is_lowest: bool, texts: Pointer) -> None:
    """No two of the block's events that follow each other in time are further apart than this."""
    starts = ints(stream[WHEN if is_lowest else EARLIEST_TREE])
    ends = ints(stream[WHEN if is_lowest else LATEST_TREE])
    widest, is_in_order = 0, not is_delayed(stream)
    for i in range(at, at + WIDTH):
        before = ends[i - 1] if is_in_order and i > at else EARLIEST
        for other in range(at, at if is_in_order else at + WIDTH):
            before = max(before, ends[other] if starts[other] < starts[i] else EARLIEST)
        widest = max(widest, 0 if before == EARLIEST else _pause(before, starts[i]))
        widest = max(widest, 0 if is_lowest else ints(stream[GAP_TREE])[i])
    ints(stream[GAP_TREE])[block] = widest


@subroutine
def _reach_back(stream: Pointer, span: Span, start: int, gap: int, enough: int) -> int:
    """Extends a session's start in one pass from the newest event back, until it is at or before `enough`."""
    at, known, when = span.hi, ints(stream[TIMES]), ints(stream[WHEN])
    while at > span.lo and start > enough and _pause(known[at - 1], start) <= gap:
        size = largest_block(span, at, at - span.lo)
        while size > 1:
            block = block_at(span, at - size, size)
            earliest, latest = ints(stream[EARLIEST_TREE])[block], ints(stream[LATEST_TREE])[block]
            if earliest >= start or _pause(latest, start) > gap:
                break
            if ints(stream[GAP_TREE])[block] <= gap:
                start = earliest
                break
            size >>= 3
        if size == 1 and _pause(when[at - 1], start) <= gap:
            start = min(start, when[at - 1])
        at -= size
    return start


@each_row(trees=(*BLOCK_TIMES, GAP_TREE))
def session_start(place: int, now: int, gap: int, stream: Resource) -> int:
    """The time of its first event, or else the request's. The place is as for a source with `known_at`."""
    span = delayed_span(stream, place, integer(EARLIEST), integer(LATEST))
    return _reach_back(stream, span, now, gap, integer(EARLIEST))


def _delayed_session_starts(rows: Rows) -> None:
    """Blocks of late events show few short pauses. So a row goes on from the session of an earlier one that knew no
    more than it does: `earlier` is a stack of those, whose places ascend.
    """
    stream, out, places, times = ints(rows.resources[0]), ints(rows.out), ints(rows.a), ints(rows.b)
    earlier, size = np.empty(rows.n, np.int64), 0
    for row in range(rows.n):
        place, start, gap = places[row], times[row], ints(rows.c)[row]
        if row and (place >> 32 != places[row - 1] >> 32 or start < times[row - 1]):
            size = 0
        while size and places[earlier[size - 1]] > place:
            size -= 1
        since, until = (out[earlier[size - 1]], times[earlier[size - 1]]) if size else (EARLIEST, EARLIEST)
        span = delayed_span(stream, place, integer(EARLIEST), integer(LATEST))
        while True:
            start = _reach_back(stream, span, start, gap, until)
            start = min(start, since) if size and start <= until else start
            # An event that became known late may have come within reach only after it was passed.
            count, earliest, _ = extent(stream, delayed_span(stream, place, max(start, EARLIEST + gap) - gap, start))
            if not count:
                break
            start = earliest
        out[row], earlier[size], size = start, row, size + 1


delayed_session_start = delayed_loop("delayed_session_start", _delayed_session_starts, (), (GAP_TREE,))

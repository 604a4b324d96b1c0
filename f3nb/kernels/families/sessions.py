"""Where a key's current session starts. A block without a long pause is crossed in one step."""

from __future__ import annotations

import numpy as np

from f3nb.kernels.delays import BLOCK_TIMES, IS_CUT, Span, block_at, delayed_span, is_delayed, largest_block
from f3nb.kernels.intrinsics import WIDTH, Pointer, integer, ints
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import EARLIEST_TREE, GAP_TREE, LATEST_TREE, TIMES, WHEN
from f3nb.kernels.opcodes import Resource, Rows, each_row, loop
from f3nb.kernels.runs import sort_known
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.kernels.searches import search
from f3nb.kernels.trees import builds

# Sorting costs about so many steps of a pass for each event.
_STEPS_TO_SORT = 4


@inline
def _pause(earlier: int, later: int) -> int:
    """Zero if they are the other way round. Unsigned, since the compiler takes it that no signed integer overflows."""
    return int(integer(min(np.uint64(later) - np.uint64(earlier), np.uint64(LATEST)))) if later > earlier else 0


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
def _reach_back(stream: Pointer, span: Span, start: int, gap: int) -> tuple[int, int]:
    """Extends a session's start in one pass from the newest event back. Also returns how many steps that took."""
    at, steps, known, when = span.hi, 0, ints(stream[TIMES]), ints(stream[WHEN])
    while at > span.lo and _pause(known[at - 1], start) <= gap:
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
        at, steps = at - size, steps + 1
    return start, steps


@each_row(trees=(*BLOCK_TIMES, GAP_TREE))
def session_start(place: int, now: int, gap: int, stream: Resource) -> int:
    """The time of its first event, or else the request's. The place is as for a source with `known_at`."""
    span = delayed_span(stream, place, integer(EARLIEST), integer(LATEST))
    return _reach_back(stream, span, now, gap)[0]


@loop(trees=(*BLOCK_TIMES, GAP_TREE), sweeps=True)
def delayed_session_start(rows: Rows) -> None:
    """Blocks of late events hide which pauses are short. Once a key's rows have cost more than a sort, it is sorted."""
    places, row, spent = ints(rows.a), 0, 0
    while row < rows.n:
        stream, gap, end = ints(rows.resources[row * rows.step]), ints(rows.c)[row], row + 1
        span = delayed_span(stream, places[row], integer(EARLIEST), integer(LATEST))
        start, budget = ints(rows.b)[row], _STEPS_TO_SORT * (span.hi - span.lo + WIDTH)
        # An event that became known late may have come within reach only after it was passed.
        while spent <= budget:
            before = start
            start, steps = _reach_back(stream, span, start, gap)
            spent += steps
            if start == before:
                break
        ints(rows.out)[row] = start
        if spent > budget:
            while end < rows.n and not rows.step and places[end] >> 32 == places[row] >> 32:
                end += 1
            _by_sorting(stream, span.lo, rows, row, end)
        spent = spent if end < rows.n and not rows.step and places[end] >> 32 == places[row] >> 32 else 0
        row = end


@subroutine
def _by_sorting(stream: Pointer, lo: int, rows: Rows, first: int, end: int) -> None:
    """For rows of the key that starts at `lo`. Events come in as they became known, and join groups into sessions.

    A group is at most one gap long, and the next starts more than a gap after it does. So only neighbours can join.
    """
    places, gap, when, length = ints(rows.a + 8 * first), ints(rows.c)[first], ints(stream[WHEN] + 8 * lo), 0
    for row in range(end - first):
        length = max(length, (places[row] & (IS_CUT - 1)) - lo)
    work, of_rows = np.empty((5, length + WIDTH), np.int64), np.empty((2, end - first), np.int64)
    by_time, _ = sort_known(when, length, ints(work[0].ctypes.data), ints(work[1].ctypes.data))
    group_of, opens, count = ints(work[2].ctypes.data), ints(work[3].ctypes.data), 0
    for i in range(length):
        if not count or _pause(opens[count - 1], when[by_time[i]]) > gap:
            opens[count], count = when[by_time[i]], count + 1
        group_of[by_time[i]] = count - 1
    # Each group's earliest and latest known time, and an earlier group of its session, or else itself.
    earliest, latest, joined = ints(work[0].ctypes.data), ints(work[1].ctypes.data), ints(work[4].ctypes.data)
    for group in range(count):
        earliest[group], latest[group], joined[group] = LATEST, EARLIEST, group
    by_place, _ = sort_known(places, end - first, ints(of_rows[0].ctypes.data), ints(of_rows[1].ctypes.data))
    known = 0
    for i in range(end - first):
        while lo + known < places[by_place[i]] & (IS_CUT - 1):
            own = group_of[known]
            earliest[own], latest[own] = min(earliest[own], when[known]), max(latest[own], when[known])
            for group in range(max(own, 1), min(own + 2, count)):
                if joined[group] == group and _pause(latest[group - 1], earliest[group]) <= gap:
                    joined[group] = group - 1
            known += 1
        start = ints(rows.b)[first + by_place[i]]
        group = search(opens, 0, count, min(start, LATEST - 1) + 1) - 1
        group -= group >= 0 and earliest[group] > start
        if group >= 0 and _pause(latest[group], start) <= gap:
            while joined[group] != group:
                joined[group] = joined[joined[group]]
                group = joined[group]
            start = earliest[group]
        ints(rows.out)[first + by_place[i]] = start
    work[0, :0] = of_rows[0, :0]  # Only pointers to them were used above, so they would otherwise be freed too early.

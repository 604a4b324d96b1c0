"""For windows over a source with `known_at`: their slots, their size, and their oldest and newest events."""

from __future__ import annotations

import numpy as np

from f3nb.kernels.delays import IS_CUT, Span, between, delayed_span, is_older
from f3nb.kernels.families.selections import listing, repeats_window
from f3nb.kernels.intrinsics import Pointer, floats, int32s, integer, ints, lowest_bit, truth
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import COUNT_TREE, WHEN
from f3nb.kernels.making import begin, finish
from f3nb.kernels.opcodes import Resource, Rows, each_row
from f3nb.kernels.pieces import BLOCKS, EVENTS, VALUES, extent, next_piece
from f3nb.kernels.windows import delayed_loop, each_delayed

# Among more events than this, finding the outermost time first spares more than it costs.
_MANY = 1024


@each_row()
def delayed_place(key: int, stop: int) -> int:
    return key << 32 | stop


@each_row()
def cut_place(place: int, oldest: int) -> int:
    return place | IS_CUT if oldest >= 0 else place


@each_row()
def cut_start(start: int, oldest: int) -> int:
    return oldest if oldest >= 0 else start


@each_delayed()
def delayed_count(place: int, start: int, end: int, stream: Resource) -> float:
    return float(extent(stream, delayed_span(stream, place, start, end))[0])


@each_delayed()
def delayed_any(place: int, start: int, end: int, stream: Resource) -> float:
    span = delayed_span(stream, place, start, end)
    _, _, size, mask = next_piece(stream, span, span, span.hi, truth(False), integer(BLOCKS))
    return 1.0 if size | mask else 0.0


@subroutine
def _outermost(stream: Pointer, window: Span, forward: bool, wanted: int) -> int:
    """The oldest event, or backwards the newest, or -1."""
    if window.hi - window.lo > _MANY:
        count, earliest, latest = extent(stream, window)
        if not count:
            return -1
        time = earliest if forward else latest
        tie = window.tie if time == window.since else 0
        found = _search(stream, window, between(window, time, tie, time + 1), forward, wanted)
        if found >= 0:
            return found
    return _search(stream, window, window, forward, wanted)


@subroutine
def _search(stream: Pointer, window: Span, span: Span, forward: bool, wanted: int) -> int:
    """Each find narrows the span, so that more blocks are passed."""
    best, at = -1, span.lo if forward else span.hi
    while True:
        at, first, _, mask = next_piece(stream, window, span, at, forward, wanted)
        if not mask:
            return best
        while mask:
            event, mask = first + lowest_bit(mask), mask & (mask - 1)
            best = event if best < 0 or is_older(stream, event, best) == forward else best
        time = ints(stream[WHEN])[best]
        span = between(span, span.since, span.tie, time) if forward else between(span, time, best, span.until)


@each_delayed()
def delayed_row_at(place: int, start: int, end: int, stream: Resource) -> int:
    return _outermost(stream, delayed_span(stream, place, start, end), truth(False), integer(EVENTS))


@each_delayed(trees=(COUNT_TREE,))
def delayed_first_at(place: int, start: int, end: int, stream: Resource) -> int:
    return _outermost(stream, delayed_span(stream, place, start, end), truth(True), integer(VALUES))


@each_delayed(trees=(COUNT_TREE,))
def delayed_last_at(place: int, start: int, end: int, stream: Resource) -> int:
    return _outermost(stream, delayed_span(stream, place, start, end), truth(False), integer(VALUES))


@inline
def _sink(stream: Pointer, heap: Pointer, size: int, at: int, event: int) -> None:
    """Puts an event at or below a place of a heap whose top is the oldest."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and is_older(stream, heap[child + 1], heap[child])
        if is_older(stream, event, heap[child]):
            break
        heap[at], at = heap[child], child
    heap[at] = event


@subroutine
def _newest(stream: Pointer, window: Span, wanted: int, heap: Pointer, most: int) -> int:
    """Makes a heap of up to so many of the newest events. Returns how many there are."""
    size, at, span = 0, window.hi, window
    while most:
        at, first, _, mask = next_piece(stream, window, span, at, truth(False), wanted)
        if not mask:
            break
        while mask:
            event, mask = first + lowest_bit(mask), mask & (mask - 1)
            if size < most:
                place, size = size, size + 1
                while place and is_older(stream, event, heap[(place - 1) >> 1]):
                    heap[place], place = heap[(place - 1) >> 1], (place - 1) >> 1
                heap[place] = event
            elif is_older(stream, heap[0], event):
                _sink(stream, heap, size, 0, event)
        if size == most:
            span = between(span, ints(stream[WHEN])[heap[0]], heap[0], span.until)
    return size


@subroutine
def _nth_newest(stream: Pointer, span: Span, wanted: int, n: int) -> int:
    if span.hi - span.lo < n:
        return -1
    heap = np.empty(n, np.int32)
    size = _newest(stream, span, wanted, int32s(heap.ctypes.data), n)
    return int(heap[0]) if size == len(heap) else -1


@each_delayed()
def delayed_keep_last(place: int, start: int, end: int, most: int, stream: Resource) -> int:
    return _nth_newest(stream, delayed_span(stream, place, start, end), integer(EVENTS), most)


@each_delayed(trees=(COUNT_TREE,))
def delayed_nth_last_at(place: int, start: int, end: int, n: int, stream: Resource) -> int:
    return _nth_newest(stream, delayed_span(stream, place, start, end), integer(VALUES), n)


def _last_k(rows: Rows) -> None:
    """As `selections.last_k`."""
    out, stream, k = floats(rows.out), ints(rows.resources[0]), ints(rows.d)[0]
    positions, chain = np.empty(abs(k), np.int32), begin(rows)
    heap = int32s(positions.ctypes.data)
    for i in range(rows.n):
        if repeats_window(rows, i):
            out[i] = out[i - 1]
            continue
        span = delayed_span(stream, ints(rows.a)[i], ints(rows.b)[i], ints(rows.c)[i])
        count = _newest(stream, span, integer(VALUES if k > 0 else EVENTS), heap, abs(k))
        for size in range(count - 1, 0, -1):
            oldest = heap[0]
            _sink(stream, heap, size, 0, heap[size])
            heap[size] = oldest
        out[i] = listing(rows, chain, stream, heap, count)
    finish(rows, chain)
    positions[0] = 0  # Only a pointer to it was used above, so it would otherwise be freed too early.


delayed_loop("delayed_last_k", _last_k, (), (COUNT_TREE,)).makes_lists = True

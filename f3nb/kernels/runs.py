"""Runs of rows whose windows overlap and only move forward, as those in key and time order do.

A run shares one state, which each event enters and leaves once, so a hot key costs its events plus its rows and not
their product. Events count from the run's first. A move is twice an event, plus one if it leaves.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.delays import Span, delayed_span, has_begun, holds, is_delayed, plain_span
from f3nb.kernels.hashing import avalanche
from f3nb.kernels.intrinsics import Pointer, bits_of, floats, int32s, integer, ints, pick
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import DETAIL, HIGH, IS_TEXT, LOW, WHEN
from f3nb.kernels.opcodes import Rows

_UNSEEN = -2


class Run(NamedTuple):
    """The rows from `first` to `end`, and the `length` events from `start` that their windows lie in."""

    first: int
    end: int
    stream: Pointer
    start: int
    length: int


@inline
def span_of(rows: Rows, row: int) -> Span:
    stream, window = ints(rows.resources[row * rows.step]), (ints(rows.a)[row], ints(rows.b)[row], ints(rows.c)[row])
    return delayed_span(stream, *window) if is_delayed(stream) else plain_span(stream, *window)


@subroutine
def run_from(rows: Rows, first: int) -> Run:
    resource, last = rows.resources[first * rows.step], span_of(rows, first)
    start, end = last.lo, first + 1
    while end < rows.n and rows.resources[end * rows.step] == resource:
        span = span_of(rows, end)
        if not (
            last.lo <= span.lo < last.hi <= span.hi
            and last.until <= span.until
            and has_begun(last, span.since, span.tie)
        ):
            break
        last, end = span, end + 1
    return Run(first, end, ints(resource), start, last.hi - start)


@inline
def longest_run(rows: Rows) -> int:
    longest = first = integer(0)
    while first < rows.n:
        run = run_from(rows, first)
        longest, first = max(longest, run.length), run.end
    return int(longest)


@subroutine
def list_moves(rows: Rows, run: Run, moves: NDArray[np.uint32], ends: NDArray[np.int64]) -> None:
    """`ends` gets how many of the moves lead to each row's window."""
    if is_delayed(run.stream):
        _list_delayed_moves(rows, run, moves, ends)
        return
    left = right = 0
    for row in range(run.first, run.end):
        lo, hi = ints(rows.b)[row] - run.start, ints(rows.c)[row] - run.start
        for event in range(left, lo):
            moves[np.uint64(right + event)] = 2 * event + 1
        for event in range(right, hi):
            moves[np.uint64(lo + event)] = 2 * event
        left, right, ends[row] = lo, hi, lo + hi


@subroutine
def _list_delayed_moves(rows: Rows, run: Run, moves: NDArray[np.uint32], ends: NDArray[np.int64]) -> None:
    """Events leave in the order of their times. They enter once they are known and the window has reached them."""
    when, work = ints(run.stream[WHEN] + 8 * run.start), np.zeros((3, run.length), np.int64)
    by_time, _ = sort_known(when, run.length, ints(work[0].ctypes.data), ints(work[1].ctypes.data))
    left = right = known = count = 0
    for row in range(run.first, run.end):
        span = span_of(rows, row)
        while left < run.length and not has_begun(span, when[by_time[left]], run.start + by_time[left]):
            if work[2, by_time[left]]:
                moves[count], count = 2 * by_time[left] + 1, count + 1
            left += 1
        while True:
            if known < span.hi - run.start:
                event, known = known, known + 1
            elif right < run.length and when[by_time[right]] < span.until:
                event, right = by_time[right], right + 1
            else:
                break
            if event < known and not work[2, event] and holds(span, when[event], run.start + event):
                moves[count], work[2, event], count = 2 * event, 1, count + 1
        ends[row] = count


@inline
def power_of_two(at_least: int) -> int:
    size = 1
    while size < at_least:
        size *= 2
    return size


@subroutine
def label_values(run: Run, labels: NDArray[np.int32], buckets: NDArray[np.int32]) -> int:
    """Numbers the different values from zero, with -1 for null. Returns how many there are."""
    high = floats(run.stream[HIGH] + 8 * run.start)
    low = floats((run.stream[LOW] or run.stream[HIGH]) + 8 * run.start)
    mask, different = power_of_two(2 * run.length) - 1, 0
    if run.stream[DETAIL] == IS_TEXT:
        room = min(len(buckets), 8 * run.length)
        found = _label_codes(high, run.length, int32s(labels.ctypes.data), int32s(buckets.ctypes.data), room)
        if found >= 0:
            return found
    for bucket in range(mask + 1):
        buckets[bucket] = -1
    for i in range(run.length):
        labels[i] = -1
        if math.isnan(high[i]):
            continue
        # Without the fraction that marks a narrow float, since a 7 is a 7 however it was stored.
        rest = np.trunc(low[i])
        bucket = avalanche(bits_of(high[i] + 0.0) + 3 * (bits_of(rest + 0.0) >> 32)) & mask
        while buckets[bucket] >= 0 and (high[buckets[bucket]] != high[i] or np.trunc(low[buckets[bucket]]) != rest):
            bucket = (bucket + 1) & mask
        if buckets[bucket] < 0:
            buckets[bucket], labels[i] = i, different
            different += 1
        else:
            labels[i] = labels[buckets[bucket]]
    return different


@inline
def _label_codes(codes: Pointer, length: int, labels: Pointer, seen: Pointer, room: int) -> int:
    """As `label_values` for the codes of text, if they lie so close that `seen` has a place for each. Else -1."""
    least, most = math.inf, -math.inf
    for i in range(length):
        least, most = codes[i] if codes[i] < least else least, codes[i] if codes[i] > most else most
    if not 0 <= most - least < room - 1:
        return -1
    seen[0], different = -1, 0
    for place in range(1, int(most - least) + 2):
        seen[place] = _UNSEEN
    for i in range(length):
        place = int(codes[i] - least + 1 if codes[i] >= least else 0.0)
        is_new = seen[place] == _UNSEEN
        labels[i] = seen[place] = pick(is_new, different, seen[place])
        different += is_new
    return different


@subroutine
def sort_known(values: Pointer, size: int, order: Pointer, spare: Pointer) -> tuple[Pointer, int]:
    """Merge-sorts the positions of the values that are not null. Returns them, and how many there are."""
    known = 0
    for i in range(size):
        order[known] = i
        known += not math.isnan(values[i])
    width = 1
    while width < known:
        for left in range(0, known, 2 * width):
            a, middle, stop = left, min(left + width, known), min(left + 2 * width, known)
            b, to = middle, left
            while a < middle and b < stop:
                second = values[order[b]] < values[order[a]]
                spare[to] = order[b] if second else order[a]
                a, b, to = a + 1 - second, b + second, to + 1
            for rest in range(stop - to):
                spare[to + rest] = order[(a if a < middle else b) + rest]
        order, spare, width = spare, order, 2 * width
    return order, known

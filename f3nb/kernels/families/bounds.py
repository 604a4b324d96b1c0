"""Finding keys, rows, and where windows start and stop."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels.cursors import keys_in_turns, move_cursors
from f3nb.kernels.intrinsics import (
    WIDTH,
    Lanes,
    Pointer,
    count_below,
    floats,
    from_bits,
    integer,
    ints,
    load_ints,
    lowest_bit,
    pick,
    prefetch,
    run_length,
    same_length,
    splat,
    store_ints,
    tally,
)
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.keys import CACHED_KEYS, find_key, find_keys
from f3nb.kernels.layout import DETAIL, IS_SPARSE, KEY_COUNT, ONE_EACH, ROWS, SEGMENT_SIZE, SEGMENTS, TIMES
from f3nb.kernels.opcodes import Resource, Rows, each_row, loop
from f3nb.kernels.scalars import EARLIEST, LATEST, NULL, integer_bits
from f3nb.kernels.searches import cell_of, fetch_segment, halve, search, search_row, segment_of
from f3nb.kernels.windows import scattered

# With more events than this between eight rows, searching for each beats stepping through the events.
_STEP_LIMIT = 128
# A segment of up to this many events is not searched.
_FEW = 4 * WIDTH
# The rows that are searched for together. A set of them is a word, with a bit for each.
_TOGETHER = 64


@loop()
def find(rows: Rows) -> None:
    """The code of a key, from that of the columns before and this one's value."""
    parents, highs, lows = ints(rows.a), floats(rows.b), floats(rows.c)
    if not rows.step:
        find_keys(ints(rows.resources[0]), parents, highs, lows, rows.n, ints(rows.out))
        return
    for i in range(rows.n):
        ints(rows.out)[i] = find_key(ints(rows.resources[i]), parents[i], highs[i], lows[i])


@each_row()
def edge(time: int, back: int) -> int:
    too_early, too_late = (back > 0) & (time < EARLIEST + back), (back < 0) & (time > LATEST + back)
    return EARLIEST if too_early else LATEST if too_late else time - back


@each_row()
def edge_since(high: float, low: float, back: int) -> int:
    """`back` is -1 if an event at that very time is out. No time is all history."""
    return EARLIEST if math.isnan(high) else min(integer_bits(high, low), LATEST - 1) - back


@each_row()
def no_later(start: int, stop: int) -> int:
    return min(start, stop)


@each_row(trees=(ROWS,))
def own_place(key: int, known: int, row: int, stream: Resource) -> int:
    """The position of the event that asks."""
    start, stop = segment_of(stream, key)
    return search_row(stream, start, stop, known, row)


@each_row()
def is_first(key: int, earlier: float) -> float:
    """The event that asks is in the index itself, so its key is missing only if that is null."""
    return NULL if key < 0 else 1.0 if earlier == 0 else 0.0


@each_row(trees=(ROWS,))
def is_first_ever(key: int, row: int, stream: Resource) -> float:
    start, stop = segment_of(stream, key)
    return NULL if key < 0 else 1.0 if start == stop or ints(stream[ROWS])[start] == row else 0.0


@each_row()
def keep_last(start: int, stop: int, most: int) -> int:
    return start if start > stop - most else stop - most


@each_row()
def row_at(start: int, stop: int) -> int:
    return stop - 1 if stop > start else -1


@each_row()
def history_start(key: int, stream: Resource) -> int:
    return segment_of(stream, key)[0]


@loop()
def newest_row(rows: Rows) -> None:
    keys, first = ints(rows.a), ints(rows.resources[0])
    if not rows.step and first[DETAIL] == ONE_EACH:
        count = first[KEY_COUNT]
        for i in range(rows.n):
            ints(rows.out)[i] = pick(keys[i] < count, keys[i], -1)
        return
    for i in range(rows.n if not rows.step and first[KEY_COUNT] > CACHED_KEYS else 0):
        fetch_segment(first, keys[i])
    for i in range(rows.n):
        start, stop = segment_of(ints(rows.resources[i * rows.step]), keys[i])
        ints(rows.out)[i] = stop - 1 if stop > start else -1


@loop()
def bound(rows: Rows) -> None:
    """The position of each key's first event at or after an edge."""
    n, out, keys, edges, resources, step = rows.n, ints(rows.out), ints(rows.a), ints(rows.b), rows.resources, rows.step
    if count := 0 if step else keys_in_turns(n, keys, edges):
        move_cursors(n, out, keys, edges, ints(resources[0]), count)
        return
    if not scattered(min(n, 256), keys, step):
        _follow(n, out, keys, edges, resources)
        return
    if not step and n >= _TOGETHER and ints(resources[0])[SEGMENTS] & IS_SPARSE:
        _search_present(n, out, keys, edges, resources)
        return
    for first in range(0, n, _TOGETHER):
        _search_together(first, min(first + _TOGETHER, n), out, keys, edges, resources, step)


@subroutine
def _search_present(n: int, out: Pointer, keys: Pointer, edges: Pointer, resources: Pointer) -> None:
    """Most keys have no events in a sparse stream, so the rows of the others are gathered and searched alone."""
    stream, work, count = ints(resources[0]), np.empty(4 * n, np.int64), 0
    at = integer(work.ctypes.data)
    places, found, their_keys, their_edges = ints(at), ints(at + 8 * n), ints(at + 16 * n), ints(at + 24 * n)
    for row in range(n):
        out[row], places[count] = 0, row
        count += 0 <= keys[row] < stream[KEY_COUNT] and cell_of(stream, keys[row]) != 0
    for i in range(count):
        their_keys[i], their_edges[i] = keys[places[i]], edges[places[i]]
        prefetch(stream[SEGMENTS] + 4 * SEGMENT_SIZE * cell_of(stream, their_keys[i]))
    for first in range(0, count, _TOGETHER):
        _search_together(first, min(first + _TOGETHER, count), found, their_keys, their_edges, resources, 0)
    for i in range(count):
        out[places[i]] = found[i]
    work[0] = 0  # Only its address was used above, so it would otherwise be freed too early.


@inline
def _search_together(
    first: int, end: int, out: Pointer, keys: Pointer, edges: Pointer, resources: Pointer, step: int
) -> None:
    """Takes one step of every row's search in turn, so that their waits for memory overlap.

    Meanwhile `out` holds each row's remaining length and start, in 32 bits each.
    """
    for row in range(first, end):
        fetch_segment(ints(resources[row * step]), keys[row])
    searching = 0
    for row in range(first, end):
        stream = ints(resources[row * step])
        start, stop = segment_of(stream, keys[row])
        searching |= _note(out, row, stream[TIMES], start, stop - start) << (row - first)
    while searching:
        rows, searching = searching, 0
        while rows:
            row, rows = first + lowest_bit(rows), rows & (rows - 1)
            times = ints(resources[row * step])[TIMES]
            start, length = halve(ints(times), out[row] & 0xFFFFFFFF, out[row] >> 32, edges[row])
            searching |= _note(out, row, times, start, length) << (row - first)
    for row in range(first, end):
        start, times = out[row] & 0xFFFFFFFF, ints(resources[row * step])[TIMES]
        out[row] = start + count_below(ints(times), start, out[row] >> 32, edges[row])


@inline
def _note(out: Pointer, row: int, times: int, start: int, length: int) -> bool:
    """Keeps a search's state and asks for what it reads next. Returns whether it needs another step."""
    out[row] = length << 32 | start
    prefetch(times + 8 * pick(length > WIDTH, start + (length >> 1) - 1, start))
    prefetch(times + 8 * pick(length > WIDTH, start + (length >> 1) - 1, start + WIDTH - 1))
    return length > WIDTH


@inline
def _count_all(times: Pointer, start: int, stop: int, edges: Lanes) -> Lanes:
    """Eight rows' bounds in one short segment. Comparing with every event costs less than a branch to stop early."""
    found, at = splat(from_bits(start)), start
    while True:
        for i in range(WIDTH):
            found = tally(found, edges, pick(at + i < stop, times[at + i], LATEST))
        at += WIDTH
        if at >= stop:
            return found


@inline
def _follow(n: int, out: Pointer, keys: Pointer, edges: Pointer, resources: Pointer) -> None:
    """For rows in key and time order: eight at a time move on from the bound before."""
    stream = ints(resources[0])
    times = ints(stream[TIMES])
    row = 0
    while row < n:
        key = keys[row]
        at, stop = segment_of(stream, key)
        if stop - at <= _FEW and row + WIDTH <= n:
            store_ints(out, row, _count_all(times, at, stop, load_ints(edges, row)))
            row += same_length(keys, row)
            continue
        at = out[row] = search(times, at, stop, edges[row])
        row += 1
        while row < n and keys[row] == key and edges[row] >= edges[row - 1]:
            count = run_length(keys, edges, row) if row + WIDTH < n else 1
            latest = edges[row + count - 1]
            if row + WIDTH >= n or (stop - at > _STEP_LIMIT and times[at + _STEP_LIMIT] < latest):
                reach = _STEP_LIMIT
                while stop - at > reach and times[at + reach] < latest:
                    reach *= 4
                for i in range(row, row + count):
                    out[i] = search(times, at, min(stop, at + reach), edges[i])
                at = out[row + count - 1]
            else:
                found, limits = splat(from_bits(at)), load_ints(edges, row)
                while at < stop and times[at] < latest:
                    found = tally(found, limits, times[at])
                    at += 1
                # Lanes beyond `count` hold nonsense, which the next rows overwrite.
                store_ints(out, row, found)
            row += count

"""Finding a key's events in a stream, and a position among them."""

from __future__ import annotations

from f3nb.kernels.intrinsics import WIDTH, Pointer, count_below, int32s, ints, pick, prefetch
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import KEY_COUNT, LENGTH, ROWS, SEGMENT_SIZE, SEGMENTS, START, TIMES


@inline
def segment_of(stream: Pointer, key: int) -> tuple[int, int]:
    if not 0 <= key < stream[KEY_COUNT]:
        return 0, 0
    segment = int32s(stream[SEGMENTS] + 4 * SEGMENT_SIZE * key)
    return int(segment[START]), int(segment[START] + segment[LENGTH])


@inline
def fetch_segment(stream: Pointer, key: int) -> None:
    """Asks for what `segment_of` will read."""
    prefetch(stream[SEGMENTS] + 4 * SEGMENT_SIZE * key)


@inline
def halve(times: Pointer, start: int, length: int, edge: int) -> tuple[int, int]:
    half = length >> 1
    return pick(times[start + half - 1] < edge, start + half, start), length - half


@inline
def search(times: Pointer, start: int, stop: int, edge: int) -> int:
    """The first position at or after the edge."""
    length = stop - start
    while length > WIDTH:
        start, length = halve(times, start, length, edge)
    return start + int(count_below(times, start, length, edge))


@inline
def search_row(stream: Pointer, start: int, stop: int, known: int, row: int) -> int:
    """Where the row that became known at that time is, or would be."""
    times, rows = ints(stream[TIMES]), ints(stream[ROWS])
    while start < stop:
        middle = (start + stop) >> 1
        is_before = (times[middle] < known) | ((times[middle] == known) & (rows[middle] < row))
        start, stop = pick(is_before, middle + 1, start), pick(is_before, stop, middle)
    return start

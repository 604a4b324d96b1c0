"""Finding a key's events in a stream, and a position among them."""

from __future__ import annotations

from f3nb.kernels.intrinsics import WIDTH, Pointer, count_below, count_bits, int32s, integer, ints, pick, prefetch
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import (
    BRANCH_BITS,
    CHILDREN,
    IS_SPARSE,
    KEY_COUNT,
    LENGTH,
    ROWS,
    SEGMENT_SIZE,
    SEGMENTS,
    START,
    TIMES,
)


@inline
def cell_at(stream: Pointer, number: int) -> Pointer:
    return int32s((stream[SEGMENTS] & ~IS_SPARSE) + 4 * SEGMENT_SIZE * number)


@inline
def upper_branch(key: int) -> int:
    return 1 + (key >> 2 * BRANCH_BITS)


@inline
def child_bit(digits: int) -> int:
    return 1 << (digits & (1 << BRANCH_BITS) - 1)


@inline
def child_of(branch: Pointer, digits: int) -> int:
    """The number of the cell that the lowest digit leads to."""
    children, bit = integer(branch[CHILDREN]), child_bit(digits)
    return int(pick(children & bit != 0, branch[START] + count_bits(children & bit - 1), 0))


@inline
def _lower_branch(stream: Pointer, key: int) -> Pointer:
    return cell_at(stream, child_of(cell_at(stream, upper_branch(key)), key >> BRANCH_BITS))


@inline
def cell_of(stream: Pointer, key: int) -> int:
    """The number of a key's cell. The key must be below KEY_COUNT."""
    return child_of(_lower_branch(stream, key), key) if stream[SEGMENTS] & IS_SPARSE else key


@inline
def segment_at(stream: Pointer, key: int) -> Pointer:
    """The key must be below KEY_COUNT."""
    return cell_at(stream, cell_of(stream, key))


@inline
def segment_of(stream: Pointer, key: int) -> tuple[int, int]:
    if not 0 <= key < stream[KEY_COUNT]:
        return 0, 0
    segment = segment_at(stream, key)
    return int(segment[START]), int(segment[START] + segment[LENGTH])


@inline
def fetch_segment(stream: Pointer, key: int) -> None:
    """Asks for the first cell that `segment_of` may have to wait for."""
    if stream[SEGMENTS] & IS_SPARSE:
        is_known = (key >= 0) & (key < stream[KEY_COUNT])
        key = child_of(cell_at(stream, pick(is_known, upper_branch(key), 0)), key >> BRANCH_BITS)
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

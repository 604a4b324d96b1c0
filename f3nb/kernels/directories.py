"""Making, listing and adding to the directories that hold streams' segments. `layout` has their form."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import Pointer, count_bits, integer, ints, lowest_bit, pick
from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.layout import (
    BRANCH_BITS,
    CAPACITY,
    CELL_COUNT,
    CELLS_USED,
    CHILDREN,
    IS_SPARSE,
    KEY_COUNT,
    LENGTH,
    SEGMENT_SIZE,
    SEGMENTS,
    START,
)
from f3nb.kernels.searches import cell_at, child_bit, child_of, upper_branch

Rows = NDArray[np.int32]
_FAN = 1 << BRANCH_BITS


@inline
def _children(branch: Pointer) -> int:
    return int(branch[CHILDREN] & (1 << _FAN) - 1)


@inline
def _copy(source: Pointer, target: Pointer) -> None:
    for field in range(SEGMENT_SIZE):
        target[field] = source[field]


@kernel(reads("int32"), reads("int32", 2), writes("int32", 2))
def spread(keys: Rows, segments: Rows, cells: Rows) -> None:
    """`cells[keys] = segments`, many times faster than NumPy's."""
    for i in range(len(keys)):
        for field in range(SEGMENT_SIZE):
            cells[np.uint32(keys[i]), field] = segments[i, field]


@kernel(reads("int32"), INT, INT, writes("int32", 2))
def link(keys: Rows, first_branch: int, first_segment: int, cells: Rows) -> None:
    """Makes the branches of zeroed cells lead to these keys' segments. The lower ones go from `first_branch` on."""
    lower, group = first_branch - 1, -1
    for i in range(len(keys)):
        key = integer(keys[i])
        lower, group, upper = lower + (key >> BRANCH_BITS != group), key >> BRANCH_BITS, upper_branch(key)
        cells[lower, CHILDREN] |= child_bit(key)
        cells[lower, CAPACITY] += 1
        cells[lower, START] = first_segment + i + 1 - cells[lower, CAPACITY]
        cells[upper, CHILDREN] |= child_bit(group)
        cells[upper, CAPACITY] += cells[lower, CAPACITY] == 1
        cells[upper, START] = lower + 1 - cells[upper, CAPACITY]


@kernel(reads("int64"), writes("int32"), writes("int32", 2))
def list_segments(ledger: NDArray[np.int64], keys: Rows, segments: Rows) -> int:
    """Copies those with events, in key order. Both arrays need one place to spare. Returns how many there are."""
    stream, count = ints(ledger.ctypes.data), 0
    if not stream[SEGMENTS] & IS_SPARSE:
        for key in range(stream[KEY_COUNT]):
            count = _listed(key, cell_at(stream, key), keys, segments, count)
        return count
    for first in range(0, stream[KEY_COUNT], _FAN * _FAN):
        upper = cell_at(stream, upper_branch(first))
        groups = _children(upper)
        for nth in range(count_bits(groups)):
            lower, base = cell_at(stream, upper[START] + nth), first + _FAN * lowest_bit(groups)
            members, groups = _children(lower), groups & groups - 1
            for number in range(lower[START], lower[START] + count_bits(members)):
                count = _listed(base + lowest_bit(members), cell_at(stream, number), keys, segments, count)
                members &= members - 1
    return count


@inline
def _listed(key: int, segment: Pointer, keys: Rows, segments: Rows, count: int) -> int:
    keys[np.uint64(count)] = key
    for field in range(SEGMENT_SIZE):
        segments[np.uint64(count), field] = segment[field]
    return count + int(segment[LENGTH] > 0)


@kernel(reads("int32"), reads("int32", 2), reads("int32"), writes("int32"), writes("int32", 2), writes("int32"))
def join(keys: Rows, segments: Rows, coming: Rows, all_keys: Rows, all_segments: Rows, added: Rows) -> int:
    """Merges the keys of coming events, which ascend, into a list. Fills zeros, and returns the new list's length."""
    count = old = new = 0
    while old < len(keys) or new < len(coming):
        is_old = new == len(coming) or (old < len(keys) and keys[old] <= coming[new])
        key = all_keys[count] = keys[old] if is_old else coming[new]
        for field in range(SEGMENT_SIZE if is_old else 0):
            all_segments[count, field] = segments[old, field]
        while new < len(coming) and coming[new] == key:
            added[count], new = added[count] + 1, new + 1
        count, old = count + 1, old + is_old
    return count


@inline
def _claim_child(ledger: Pointer, branch: Pointer, digits: int) -> int:
    """As `child_of`, but a child that is missing is added, empty. If there is no room for that, returns 0."""
    children, bit = _children(branch), child_bit(digits)
    if children & bit:
        return child_of(branch, digits)
    count, rank, old = count_bits(children), count_bits(children & bit - 1), integer(branch[START])
    if count == branch[CAPACITY]:
        capacity = min(count + (count >> 1) + 1, _FAN)
        if ledger[CELLS_USED] + capacity > ledger[CELL_COUNT]:
            return 0
        branch[START], branch[CAPACITY] = ledger[CELLS_USED], capacity
        ledger[CELLS_USED] += capacity
    start = integer(branch[START])
    for i in range(count - 1, pick(start == old, rank, 0) - 1, -1):
        _copy(cell_at(ledger, old + i), cell_at(ledger, start + i + (i >= rank)))
    _copy(cell_at(ledger, 0), cell_at(ledger, start + rank))
    branch[CHILDREN] = children | bit
    return int(start + rank)


@inline
def claim(ledger: Pointer, key: int) -> int:
    """The number of a key's own cell, or -1 if the directory has no room for it. Other keys' cells may move."""
    if key >= ledger[KEY_COUNT]:
        return -1
    if not ledger[SEGMENTS] & IS_SPARSE:
        return key
    number = upper_branch(key)
    for shift in range(BRANCH_BITS, -1, -BRANCH_BITS):
        number = _claim_child(ledger, cell_at(ledger, number), key >> shift)
        if not number:
            return -1
    return number

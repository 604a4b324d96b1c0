"""Summaries of just those events of a block that a window holds, for sources with `known_at`.

On a busy key, the events near a window's edge lie mixed with many outside it. Each such block gets a node, which the
trees' own builders fill as if the events outside were null. So its bits depend only on which events are inside. A node
stays good until an edge passes one of its events, and rows in time order therefore redo only a few nodes each.

A workspace starts with a copy of the stream's descriptor, and stands in for that. Then comes the nodes' descriptor.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.delays import BLOCK_TIMES, Span, block_at, has_begun
from f3nb.kernels.intrinsics import WIDTH, Pointer, address_of, call_at, floats, integer, ints, lowest_bit, truth
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import (
    BUILDERS,
    DESCRIPTOR_SIZE,
    EARLIEST_TREE,
    HIGH,
    LATEST_TREE,
    NODES,
    SPREAD_TREE,
    SUM_TREE,
    WHEN,
)
from f3nb.kernels.scalars import EARLIEST, LATEST, NULL
from f3nb.kernels.trees import TREE_SHARE

# After the two descriptors: the trees as bits, the pools of text, the start of the key that the nodes are of, how many
# are in use, the address of each further field of the nodes, one block of values, and a walk's last piece.
_TREES, _TEXTS, _KEY, _USED = range(2 * DESCRIPTOR_SIZE, 2 * DESCRIPTOR_SIZE + 4)
# How many events are inside, the latest time before the window, the earliest after it, and the node's relatives.
_INSIDE, _BEFORE, _AFTER, _CHILDREN, _PARENT = _FIELDS = tuple(range(_USED + 1, _USED + 6))
_VALUES = _PARENT + 1
_PIECE = _VALUES + WIDTH
_HEADER = _PIECE + 4
_EMPTY, _ROOT, _UNSET = 0, 1, -1
_MOST_LEVELS = 11


def tree_bits(trees: tuple[int, ...]) -> int:
    """The trees of values that nodes need, for a walk that reads these. A spread is built from a sum."""
    needed = {*trees, *([SUM_TREE] if SPREAD_TREE in trees else [])}
    return sum(1 << tree for tree in needed.difference(BLOCK_TIMES))


@subroutine
def new_workspace(capacity: int, trees: int, texts: Pointer) -> NDArray[np.int64]:
    """For keys of up to this capacity. Only the nodes in use are ever touched."""
    count, kept = capacity // TREE_SHARE + 2 * WIDTH * _MOST_LEVELS, trees | 1 << EARLIEST_TREE | 1 << LATEST_TREE
    arrays = len(_FIELDS)
    for tree in range(DESCRIPTOR_SIZE):
        arrays += kept >> tree & 1
    work = np.empty(_HEADER + arrays * count, np.int64)
    address = integer(work.ctypes.data) + 8 * _HEADER
    for field in range(DESCRIPTOR_SIZE, _HEADER):
        work[field] = 0
        if _INSIDE <= field <= _PARENT or (field < _TREES and kept >> (field - DESCRIPTOR_SIZE) & 1):
            work[field], address = address, address + 8 * count
    work[NODES], work[_TREES] = integer(work.ctypes.data) + 8 * DESCRIPTOR_SIZE, trees
    work[_TEXTS] = address_of(texts)
    return work


@subroutine
def attach(work: Pointer, stream: Pointer) -> None:
    """Makes the workspace stand in for this stream."""
    nodes, kept = ints(work[NODES]), work[_TREES] | 1 << EARLIEST_TREE | 1 << LATEST_TREE
    for field in range(DESCRIPTOR_SIZE):
        if field != NODES:
            work[field] = stream[field]
        if not kept >> field & 1:
            nodes[field] = stream[field]
    work[_KEY] = _UNSET


@inline
def piece_of(work: Pointer) -> Pointer:
    return ints(address_of(work) + 8 * _PIECE)


@inline
def count_inside(work: Pointer, node: int) -> int:
    return int(ints(work[_INSIDE])[node])


@inline
def node_of(work: Pointer, window: Span, first: int, size: int) -> int:
    """The node of the block of this many events that starts at a position, brought up to date."""
    if work[_KEY] != window.start:
        _start_key(work, window.start)
    node, shift = _ROOT, 3
    while 1 << shift < window.capacity:
        shift += 3
    while 1 << shift > size:
        shift -= 3
        node = _children(work, node) + ((first - window.start) >> shift & 7)
    if not _is_current(work, window, node, first, size):
        _refresh(work, window, node, first, size)
    return node


@subroutine
def _start_key(work: Pointer, start: int) -> None:
    if work[_KEY] == _UNSET:
        for i in range(WIDTH):
            floats(address_of(work) + 8 * _VALUES)[i] = NULL
        ints(ints(work[NODES])[LATEST_TREE])[_EMPTY] = EARLIEST
        _build(work, integer(_EMPTY), start, truth(True))
    work[_KEY], work[_USED] = start, WIDTH
    ints(work[_INSIDE])[_ROOT] = ints(work[_CHILDREN])[_ROOT] = _UNSET


@inline
def _children(work: Pointer, node: int) -> int:
    """The first of eight, which is a multiple of eight."""
    if ints(work[_CHILDREN])[node] == _UNSET:
        ints(work[_CHILDREN])[node] = first = work[_USED]
        ints(work[_PARENT])[first], work[_USED] = node, first + WIDTH
        for child in range(first, first + WIDTH):
            ints(work[_INSIDE])[child] = ints(work[_CHILDREN])[child] = _UNSET
    return int(ints(work[_CHILDREN])[node])


@inline
def _is_current(work: Pointer, window: Span, node: int, first: int, size: int) -> bool:
    nodes, before = ints(work[NODES]), ints(work[_BEFORE])[node]
    return bool(
        (ints(work[_INSIDE])[node] != _UNSET)
        & has_begun(window, ints(nodes[EARLIEST_TREE])[node], first)
        & ((before == EARLIEST) | (not has_begun(window, before, first + size - 1)))
        & (ints(nodes[LATEST_TREE])[node] < window.until)
        & (window.until <= ints(work[_AFTER])[node])
    )


@subroutine
def _refresh(work: Pointer, window: Span, top: int, first: int, size: int) -> None:
    """Visits the outdated nodes from this one down, depth first."""
    node = top
    while True:
        if not (_is_current(work, window, node, first, size) or _take_whole(work, window, node, first, size)):
            if size > WIDTH:
                node, size = _children(work, node), size >> 3
                continue
            _of_events(work, window, node, first)
        while node != top and node & 7 == 7:
            node, first, size = ints(work[_PARENT])[node - 7], first - 7 * size, size << 3
            _of_children(work, node)
        if node == top:
            return
        node, first = node + 1, first + size


@inline
def _note(work: Pointer, node: int, inside: int, earliest: int, latest: int, before: int, after: int) -> None:
    nodes = ints(work[NODES])
    ints(nodes[EARLIEST_TREE])[node], ints(nodes[LATEST_TREE])[node] = earliest, latest
    ints(work[_INSIDE])[node], ints(work[_BEFORE])[node], ints(work[_AFTER])[node] = inside, before, after


@inline
def _take_whole(work: Pointer, window: Span, node: int, first: int, size: int) -> bool:
    """If the block lies all inside the window, or all on one side of it."""
    block, nodes = block_at(window, first, size), ints(work[NODES])
    earliest, latest = ints(work[EARLIEST_TREE])[block], ints(work[LATEST_TREE])[block]
    origin, trees = nodes, work[_TREES]
    if earliest >= window.until:
        block = _EMPTY
        _note(work, node, 0, LATEST, EARLIEST, EARLIEST, earliest)
    elif not has_begun(window, latest, first + size - 1):
        block = _EMPTY
        _note(work, node, 0, LATEST, EARLIEST, latest, LATEST)
    elif has_begun(window, earliest, first) and latest < window.until:
        origin = work
        _note(work, node, size, earliest, latest, EARLIEST, LATEST)
    else:
        return False
    while trees:
        tree, trees = lowest_bit(trees), trees & (trees - 1)
        ints(nodes[tree])[node] = ints(origin[tree])[block]
    return True


@inline
def _of_events(work: Pointer, window: Span, node: int, first: int) -> None:
    values = floats(address_of(work) + 8 * _VALUES)
    inside, earliest, latest, before, after = 0, LATEST, EARLIEST, EARLIEST, LATEST
    for i in range(WIDTH):
        time, values[i] = ints(work[WHEN])[first + i], NULL
        if time >= window.until:
            after = min(after, time)
        elif not has_begun(window, time, first + i):
            before = max(before, time)
        else:
            inside, earliest, latest = inside + 1, min(earliest, time), max(latest, time)
            values[i] = floats(work[HIGH])[first + i] if work[_TREES] else NULL
    _note(work, node, inside, earliest, latest, before, after)
    _build(work, node, first, truth(True))


@inline
def _of_children(work: Pointer, node: int) -> None:
    nodes, first = ints(work[NODES]), ints(work[_CHILDREN])[node]
    inside, earliest, latest, before, after = 0, LATEST, EARLIEST, EARLIEST, LATEST
    for child in range(first, first + WIDTH):
        inside += ints(work[_INSIDE])[child]
        earliest = min(earliest, ints(nodes[EARLIEST_TREE])[child])
        latest = max(latest, ints(nodes[LATEST_TREE])[child])
        before, after = max(before, ints(work[_BEFORE])[child]), min(after, ints(work[_AFTER])[child])
    _note(work, node, inside, earliest, latest, before, after)
    _build(work, node, first, truth(False))


@inline
def _build(work: Pointer, node: int, at: int, is_lowest: bool) -> None:
    """From the eight nodes at `at`, or else from the workspace's values, as if those were the events there."""
    nodes, builders, trees = ints(work[NODES]), ints(work[BUILDERS]), work[_TREES]
    nodes[HIGH] = address_of(work) + 8 * (_VALUES - at) if is_lowest else work[HIGH]
    while trees:
        tree, trees = lowest_bit(trees), trees & (trees - 1)
        if builders[tree]:
            call_at(builders[tree], (nodes, integer(at), integer(node), integer(1), is_lowest, ints(work[_TEXTS])))
    nodes[HIGH] = work[HIGH]

"""Window aggregates in logarithmic time, from trees that summarise each key's events eight at a time.

Only summaries of blocks that lie wholly inside a window are read, so values outside it cannot disturb the result.
Blocks count from the key's first event, so the same events give the same bits however they were appended.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import WIDTH, Pointer, call_at, int32s, ints, lowest_bit, prefetch, truth
from f3nb.kernels.jit import INT, Unit, callee, inline, kernel, reads
from f3nb.kernels.layout import CAPACITY, DESCRIPTOR_SIZE, HIGH, LENGTH, SEGMENT_SIZE, START
from f3nb.kernels.searches import segment_at

# step(state, stream, at, count) takes up to eight events, or up to eight blocks, into a state.
Step = Callable[[Any, Pointer, int, int], Any]
# A key's levels take capacity/8 + capacity/64 + ... entries, so its trees fit at a seventh of its position.
# A key with fewer than eight events may have none there, so they must not be read.
TREE_SHARE = WIDTH - 1

_builders: dict[int, Unit] = {}
# For each of a descriptor's fields that is a tree, the address of its builder, once that is loaded.
BUILDERS = np.zeros(DESCRIPTOR_SIZE, np.int64)
# A builder takes the arguments of `summarise` for the first of several blocks, with their number after `block`.
_BLOCKS = numba.types.Tuple([numba.types.CPointer(INT), INT, INT, INT, numba.boolean, numba.types.CPointer(INT)])


@functools.cache
def folding(events: Step, blocks: Step) -> Callable[[Any, Pointer, int, int, int], Any]:
    """The walk over a window: its ragged ends at each level, then whatever is left at the top."""

    @inline
    def fold(state: Any, stream: Pointer, key: int, lo: int, hi: int) -> Any:
        if hi - lo <= WIDTH:
            return events(state, stream, lo, hi - lo)
        segment = segment_at(stream, key)
        start, size = int(segment[START]), int(segment[CAPACITY]) >> 3
        lo, hi = lo - start, hi - start
        state = events(state, stream, start + lo, -lo & 7)
        state = events(state, stream, start + (hi & ~7), hi & 7)
        level, lo, hi = start // TREE_SHARE, (lo + 7) >> 3, hi >> 3
        while hi - lo > WIDTH:
            state = blocks(state, stream, level + lo, -lo & 7)
            state = blocks(state, stream, level + (hi & ~7), hi & 7)
            level, size, lo, hi = level + size, size >> 3, (lo + 7) >> 3, hi >> 3
        return blocks(state, stream, level + lo, hi - lo)

    return fold


@inline
def _fetch_events(nothing: int, stream: Pointer, at: int, n: int) -> int:
    prefetch(stream[HIGH] + 8 * at)
    prefetch(stream[HIGH] + 8 * (at + WIDTH - 1))
    return nothing


@functools.cache
def prefetcher(trees: tuple[int, ...]) -> Callable[[Any, Pointer, int, int, int], Any]:
    """A walk that only asks for the memory that a walk over these trees will read."""

    @inline
    def blocks(nothing: int, stream: Pointer, at: int, n: int) -> int:
        for tree in trees:
            prefetch(stream[tree] + 8 * at)
            prefetch(stream[tree] + 8 * (at + WIDTH - 1))
        return nothing

    return folding(_fetch_events, blocks)


def builds(tree: int) -> Callable[[Callable[[Pointer, int, int, bool, Pointer], None]], None]:
    """Says how a tree's blocks are made. `summarise(stream, at, block, is_lowest, texts)` fills in one block from the
    eight events or blocks at `at`. It may read that block of the trees whose fields come before its own.
    """

    def define(function: Callable[[Pointer, int, int, bool, Pointer], None]) -> None:
        summarise = inline(function)

        def build(blocks: Any) -> None:
            stream, at, first, count, is_lowest, texts = blocks
            for i in range(count):
                summarise(stream, at + WIDTH * i, first + i, is_lowest, texts)

        _builders[tree] = callee(build, _BLOCKS)

    return define


def share(field: int, unit: Unit) -> None:
    """Lists among the builders a function that loops call through a field which is not a tree."""
    _builders[field] = unit


def load_builders(trees: Iterable[int]) -> None:
    for tree in _builders.keys() & trees:
        BUILDERS[tree] = _builders[tree].load()


@inline
def trees_of(builders: Pointer, stream: Pointer) -> int:
    """Its fields that are trees, as bits."""
    trees = 0
    for tree in range(DESCRIPTOR_SIZE):
        trees |= ((builders[tree] != 0) & (stream[tree] != 0)) << tree
    return trees


@inline
def summarise_key(
    builders: Pointer, stream: Pointer, trees: int, segment: Pointer, first: int, last: int, texts: Pointer
) -> None:
    """Brings a key's trees up to date, given the first and the last of its events that changed."""
    below, size, count = np.int64(segment[START]), np.int64(segment[CAPACITY]), np.int64(segment[LENGTH])
    level, is_lowest = below // TREE_SHARE, truth(True)
    while first >> 3 < count >> 3:
        size, count, first, last, left = size >> 3, count >> 3, first >> 3, last >> 3, trees
        blocks = stream, below + WIDTH * first, level + first, min(last + 1, int(count)) - first, is_lowest, texts
        while left:
            call_at(builders[lowest_bit(left)], blocks)
            left &= left - 1
        below, level, is_lowest = level, level + size, truth(False)


@kernel(reads("int64"), reads("int64", 2), reads("int32", 2), reads("int64", 2), reads("int64"))
def summarise_keys(
    builders: NDArray[np.int64],
    descriptors: NDArray[np.int64],
    segments: NDArray[np.int32],
    changes: NDArray[np.int64],
    texts: NDArray[np.int64],
) -> None:
    """`changes` has the number of one of the segments, then the first and the last of its events that changed."""
    calls, pools = ints(builders.ctypes.data), ints(texts.ctypes.data)
    for row in range(len(descriptors)):
        stream = ints(descriptors.ctypes.data + 8 * DESCRIPTOR_SIZE * row)
        trees = trees_of(calls, stream)
        for i in range(len(changes)):
            segment = int32s(np.int64(segments.ctypes.data) + 4 * SEGMENT_SIZE * changes[i, 0])
            summarise_key(calls, stream, trees, segment, changes[i, 1], changes[i, 2], pools)

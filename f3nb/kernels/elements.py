"""Runs over a stream of lists. Each element stands as an event of its own, so the loops that count need not know."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.delays import is_delayed
from f3nb.kernels.intrinsics import Pointer, floats, integer, ints
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import DESCRIPTOR_SIZE, DETAIL, HIGH, HOLDS_LISTS, LOW, TIMES, WHEN
from f3nb.kernels.lists import length_of, read_parts
from f3nb.kernels.opcodes import Rows
from f3nb.kernels.runs import Run, list_moves, run_from

# A move is twice an event, in 32 bits.
_MOST_ELEMENTS = 2**31 - 1


@subroutine
def room_for_runs(rows: Rows) -> tuple[int, NDArray[np.int64]]:
    """The most events or elements that a run has, and a workspace for `open_run`."""
    longest = words = first = integer(0)
    while first < rows.n:
        run = run_from(rows, first)
        longest, first = max(longest, run.length), run.end
        if run.stream[HOLDS_LISTS]:
            elements = 0
            for at in range(run.start, run.start + run.length):
                elements += length_of(floats(run.stream[HIGH])[at])
            if elements > _MOST_ELEMENTS:
                raise MemoryError("One key's lists hold too many elements. Give the window a size, or shorten them.")
            longest, words = max(longest, elements), max(words, DESCRIPTOR_SIZE + 3 * run.length + 4 * elements + 1)
    return longest, np.empty(words, np.int64)


@inline
def open_run(
    rows: Rows, first: int, weights: int, moves: NDArray[np.uint32], ends: NDArray[np.int64], work: NDArray[np.int64]
) -> tuple[Run, Pointer]:
    """The run from a row on, with its moves listed, and its weights. `weights` is the address of the stream's, or 0."""
    run = run_from(rows, first)
    list_moves(rows, run, moves, ends)
    if run.stream[HOLDS_LISTS]:
        return _of_elements(run, weights, moves, ends, integer(work.ctypes.data))
    return run, floats(weights + 8 * run.start)


@subroutine
def _of_elements(
    run: Run, weights: int, moves: NDArray[np.uint32], ends: NDArray[np.int64], work: int
) -> tuple[Run, Pointer]:
    codes, stream, starts = floats(run.stream[HIGH] + 8 * run.start), ints(work), ints(work + 8 * DESCRIPTOR_SIZE)
    of_events = ints(work + 8 * (DESCRIPTOR_SIZE + run.length + 1))
    starts[0] = 0
    for event in range(run.length):
        starts[event + 1] = starts[event] + length_of(codes[event])
    count, highs = starts[run.length], work + 8 * (DESCRIPTOR_SIZE + 3 * run.length + 1)
    stream[HIGH], stream[LOW], stream[WHEN] = highs, highs + 8 * count, highs + 16 * count
    stream[TIMES], stream[DETAIL] = 0 if is_delayed(run.stream) else stream[WHEN], run.stream[DETAIL]
    spread = floats(highs + 24 * count)
    for event in range(run.length):
        read_parts(codes[event], floats(highs + 8 * starts[event]), floats(stream[LOW] + 8 * starts[event]))
        for element in range(starts[event], starts[event + 1]):
            ints(stream[WHEN])[element] = ints(run.stream[WHEN])[run.start + event]
            spread[element] = floats(weights)[run.start + event] if weights else 0.0
    for i in range(ends[run.end - 1]):
        of_events[i] = moves[i]
    done = listed = 0
    for row in range(run.first, run.end):
        for i in range(done, ends[row]):
            for element in range(starts[of_events[i] >> 1], starts[(of_events[i] >> 1) + 1]):
                moves[listed], listed = 2 * element + (of_events[i] & 1), listed + 1
        done, ends[row] = ends[row], listed
    return Run(run.first, run.end, stream, integer(0), count), spread

"""A window's most frequent or most heavily weighted values, from a tournament that slides along runs."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.delays import is_delayed, is_older
from f3nb.kernels.exact_sums import add_term, digits_for, rounded
from f3nb.kernels.intrinsics import Pointer, floats, int32s, integer, ints
from f3nb.kernels.jit import INT, inline, kernel, reads, subroutine, writes
from f3nb.kernels.opcodes import Rows, each_row, loop
from f3nb.kernels.runs import label_values, list_moves, longest_run, power_of_two, run_from


@inline
def _is_newer(stream: Pointer, a: int, b: int) -> bool:
    """No event, which is -1, is the oldest."""
    return is_older(stream, b, a) if is_delayed(stream) and min(a, b) >= 0 else a > b


@inline
def _enter(stream: Pointer, scores: Pointer, seen: Pointer, node: int, score: float, newest: int) -> None:
    """Sets a leaf of the tournament. A value's merit is its score, then where it was last seen."""
    while True:
        scores[node], seen[node] = score, newest
        if node == 1:
            return
        rival_score, rival = scores[node ^ 1], seen[node ^ 1]
        if rival_score > score or (rival_score == score and _is_newer(stream, rival, newest)):
            score, newest = rival_score, rival
        node >>= 1
        if scores[node] == score and seen[node] == newest:
            return


@subroutine
def _rank(rows: Rows, weights: int, room: Pointer, positions: Pointer, results: Pointer) -> None:
    """Lists each row's best values from `room[2 * row]` up to `room[2 * row + 1]`, which then says where they end.

    `weights` is the address of the events' weights, or 0 to count them.
    """
    size, first = longest_run(rows), integer(0)
    moves, ends = np.empty(2 * size, np.uint32), np.empty(rows.n, np.int64)
    labels, buckets = np.empty(size, np.int32), np.empty(power_of_two(2 * size), np.int32)
    tournament, counts = np.empty((2, 2 * power_of_two(size)), np.int64), np.empty(size, np.int32)
    scores, seen, sums = floats(tournament[0].ctypes.data), ints(tournament[1].ctypes.data), np.empty(0, np.int64)
    # The values that a row's moves have changed enter the tournament once each, afterwards.
    changed, is_changed, newest = np.empty(size + 1, np.int32), np.empty(size, np.bool_), np.empty(size, np.int64)
    while first < rows.n:
        run = run_from(rows, first)
        list_moves(rows, run, moves, ends)
        stream, weight, different = run.stream, floats(weights + 8 * run.start), label_values(run, labels, buckets)
        lowest, width = digits_for(weight, run.length) if weights else (0, 0)
        sums = sums if len(sums) >= different * width else np.empty(2 * different * width, np.int64)
        leaves, done, delayed = power_of_two(different), 0, is_delayed(stream)
        for i in range(2 * leaves):
            scores[i], seen[i] = -math.inf, -1
        for i in range(different):
            counts[i], newest[i], is_changed[i] = 0, -1, False
        for i in range(different * width):
            sums[i] = 0
        for row in range(first, run.end):
            waiting = 0
            for move in moves[done : ends[row]]:
                event, change = integer(move >> 1), 1 - 2 * integer(move & 1)
                label = labels[event]
                if label < 0 or (weights and math.isnan(weight[event])):
                    continue
                changed[waiting], waiting, is_changed[label] = label, waiting + (not is_changed[label]), True
                counts[label] += change
                if weights:
                    add_term(ints(sums.ctypes.data + 8 * width * label), lowest, change * weight[event])
                if not delayed:
                    newest[label] = max(newest[label], run.start + event)
                elif change > 0 and (counts[label] == 1 or is_older(stream, newest[label], run.start + event)):
                    newest[label] = run.start + event
            for label in changed[:waiting]:
                score, is_changed[label] = float(counts[label]), False
                if weights:
                    score = rounded(ints(sums.ctypes.data + 8 * width * label), lowest, width)
                score, at = (score, newest[label]) if counts[label] else (-math.inf, -1)
                _enter(stream, scores, seen, leaves + label, score, at)
            done, found = ends[row], room[2 * row]
            while found < room[2 * row + 1] and seen[1] >= 0:
                positions[found], results[found], found = seen[1], scores[1], found + 1
                if found < room[2 * row + 1]:
                    _enter(stream, scores, seen, leaves + labels[seen[1] - run.start], -math.inf, -1)
            room[2 * row + 1] = found
            for i in range(room[2 * row], found):
                _enter(stream, scores, seen, leaves + labels[positions[i] - run.start], results[i], positions[i])
        first = run.end
    tournament[0, :0] = sums[:0]  # Only pointers to them were used above, so they would otherwise be freed too early.


@loop(sweeps=True)
def mode_at(rows: Rows) -> None:
    room, positions, scores = np.empty(2 * rows.n, np.int64), np.empty(rows.n, np.int32), np.empty(rows.n)
    for row in range(rows.n):
        room[2 * row], room[2 * row + 1] = row, row + 1
    _rank(rows, integer(0), ints(room.ctypes.data), int32s(positions.ctypes.data), floats(scores.ctypes.data))
    for row in range(len(scores)):
        ints(rows.out)[row] = positions[row] if room[2 * row + 1] > row else -1


@each_row()
def top_k(slot: int) -> int:
    """Passes a part of the window on to `top_values`, which runs after the program and needs the stream."""
    return slot


@kernel(reads("int64"), reads("int64", 2), INT, writes("int64", 2), writes("int32"), writes("float64"))
def top_values(
    descriptor: NDArray[np.int64],
    windows: NDArray[np.int64],
    weights: int,
    room: NDArray[np.int64],
    positions: NDArray[np.int32],
    scores: NDArray[np.float64],
) -> None:
    """`windows` has a row for each of the three slots. The rest is as for `_rank`."""
    resource, zero = np.full(1, integer(descriptor.ctypes.data)), integer(0)
    a, b, c = integer(windows[0].ctypes.data), integer(windows[1].ctypes.data), integer(windows[2].ctypes.data)
    rows = Rows(len(room), zero, a, b, c, zero, ints(resource.ctypes.data), zero, ints(zero))
    _rank(rows, weights, ints(room.ctypes.data), int32s(positions.ctypes.data), floats(scores.ctypes.data))
    resource[0] = 0  # Only its address was used above.

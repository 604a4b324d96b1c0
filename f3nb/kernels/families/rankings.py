"""A window's most frequent or most heavily weighted values, from a tournament that slides along runs."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels.delays import is_delayed, is_older
from f3nb.kernels.elements import open_run, room_for_runs
from f3nb.kernels.exact_sums import add_term, digits_for, rounded
from f3nb.kernels.intrinsics import Pointer, address_of, bits_of, floats, from_bits, integer, ints, pick
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import HIGH, LOW
from f3nb.kernels.lists import SCORED
from f3nb.kernels.making import begin, finish, made, room
from f3nb.kernels.opcodes import Resource, Rows, each_row, loop
from f3nb.kernels.runs import label_values, power_of_two
from f3nb.kernels.scalars import clean
from f3nb.kernels.shelf import MODE, TOP_K, is_recalled

_K_BITS = 14


@inline
def k_and_weights(operand: int) -> tuple[int, int]:
    """From the fourth operand. The second is the address of the weights' descriptor, or 0."""
    return operand & (1 << _K_BITS) - 1, operand >> _K_BITS << 3


@inline
def write_scored(elements: Pointer, i: int, stream: Pointer, event: int, score: float) -> None:
    elements[3 * i], elements[3 * i + 2] = floats(stream[HIGH])[event] + 0.0, clean(score)
    elements[3 * i + 1] = floats(stream[LOW])[event] + 0.0 if stream[LOW] else 0.0


@inline
def is_newer(stream: Pointer, a: int, b: int) -> bool:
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
        loses = (rival_score > score) | ((rival_score == score) & is_newer(stream, rival, newest))
        score, newest = from_bits(pick(loses, bits_of(rival_score), bits_of(score))), pick(loses, rival, newest)
        node >>= 1
        if scores[node] == score and seen[node] == newest:
            return


@inline
def _play_all(stream: Pointer, scores: Pointer, seen: Pointer, leaves: int) -> None:
    """Fills the tournament from its leaves, which is quicker than entering most of them one by one."""
    for node in range(leaves - 1, 0, -1):
        a, b = 2 * node, 2 * node + 1
        is_second = (scores[b] > scores[a]) | ((scores[b] == scores[a]) & is_newer(stream, seen[b], seen[a]))
        scores[node], seen[node] = scores[a + is_second], seen[a + is_second]


@inline
def _with_same_weights(rows: Rows, first: int) -> Rows:
    """The rows up to where a run must end. On a single row, alike instructions may weigh one stream differently."""
    end = first + 1 if rows.step else rows.n
    return Rows(end, rows.out, rows.a, rows.b, rows.c, rows.d, rows.resources, rows.step, rows.texts)


@subroutine
def _rank(rows: Rows, chain: Pointer) -> None:
    """Makes a list of each row's best values. Without a chain to make it in, gives the position of the best."""
    (size, work), first = room_for_runs(rows), integer(0)
    best, results = np.empty(size, np.int64), np.empty(size)
    moves, ends = np.empty(2 * size, np.uint32), np.empty(rows.n, np.int64)
    labels, buckets = np.empty(size, np.int32), np.empty(power_of_two(2 * size), np.int32)
    tournament, counts = np.empty((2, 2 * power_of_two(size)), np.int64), np.empty(size, np.int32)
    scores, seen, sums = floats(tournament[0].ctypes.data), ints(tournament[1].ctypes.data), np.empty(0, np.int64)
    # The values that a row's moves have changed enter the tournament once each, afterwards.
    changed, is_changed, newest = np.empty(size + 1, np.int32), np.empty(size, np.bool_), np.empty(size, np.int64)
    while first < rows.n:
        k, weighing = k_and_weights(ints(rows.d)[first])
        weights = ints(weighing)[HIGH] if weighing else 0
        run, weight = open_run(_with_same_weights(rows, first), first, weights, moves, ends, work)
        stream, different = run.stream, label_values(run, labels, buckets)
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
            is_most = 4 * waiting > leaves
            for label in changed[:waiting]:
                score, is_changed[label] = float(counts[label]), False
                if weights:
                    score = rounded(ints(sums.ctypes.data + 8 * width * label), lowest, width)
                score, at = (score, newest[label]) if counts[label] else (-math.inf, -1)
                if is_most:
                    scores[leaves + label], seen[leaves + label] = score, at
                else:
                    _enter(stream, scores, seen, leaves + label, score, at)
            if is_most:
                _play_all(stream, scores, seen, leaves)
            done, found = ends[row], 0
            if not address_of(chain):
                ints(rows.out)[row] = seen[1]
                continue
            if row > first and not waiting:
                floats(rows.out)[row] = floats(rows.out)[row - 1]
                continue
            while found < k and seen[1] >= 0:
                best[found], results[found], found = seen[1], scores[1], found + 1
                if found < k:
                    _enter(stream, scores, seen, leaves + labels[seen[1] - run.start], -math.inf, -1)
            values = room(rows, chain, SCORED * found)
            for i in range(found):
                if row + 1 < run.end:
                    _enter(stream, scores, seen, leaves + labels[best[i] - run.start], results[i], best[i])
                write_scored(values, i, stream, best[i], results[i])
            floats(rows.out)[row] = made(chain, found, SCORED)
        first = run.end
    # Only pointers to them were used above, so they would otherwise be freed too early.
    tournament[0, :0] = work[:0] = sums[:0]


@loop(sweeps=True)
def mode_at(rows: Rows) -> None:
    """Takes the fourth operand of `top_k`."""
    if not is_recalled(rows, MODE):
        _rank(rows, ints(0))


@loop(sweeps=True, makes_lists=True)
def top_k(rows: Rows) -> None:
    """The fourth operand is k, or what `weighted` makes of that."""
    if is_recalled(rows, TOP_K):
        return
    chain = begin(rows)
    _rank(rows, chain)
    finish(rows, chain)


@each_row()
def weighted(k: int, weights: Resource) -> int:
    """An instruction has one resource, so the address of a second one travels above k."""
    return int(address_of(weights) >> 3 << _K_BITS | k)

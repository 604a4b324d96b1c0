"""Distinct counts, entropies and quantiles, which no block summary can answer exactly. Each slides along runs."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.delays import holds, is_delayed
from f3nb.kernels.elements import open_run, room_for_runs
from f3nb.kernels.intrinsics import Pointer, floats, integer, ints
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import HIGH, WHEN
from f3nb.kernels.opcodes import Rows, loop
from f3nb.kernels.runs import Run, label_values, list_moves, longest_run, power_of_two, run_from, sort_known, span_of
from f3nb.kernels.scalars import NULL, clean
from f3nb.kernels.selecting import STACK_SIZE, sort_part
from f3nb.kernels.shelf import ENTROPY, N_UNIQUE, QUANTILE, is_recalled

# How many of a run's windows an event may be in, on average, for a quantile to read each of them whole.
_MOST_OVERLAP = 8


@loop(sweeps=True)
def n_unique(rows: Rows) -> None:
    if is_recalled(rows, N_UNIQUE):
        return
    (size, work), out, first = room_for_runs(rows), floats(rows.out), integer(0)
    moves, ends = np.empty(2 * size, np.uint32), np.empty(rows.n, np.int64)
    labels, counts = np.empty(size, np.int32), np.empty(size, np.int32)
    buckets = np.empty(power_of_two(2 * size), np.int32)
    while first < rows.n:
        run, _ = open_run(rows, first, integer(0), moves, ends, work)
        for label in range(label_values(run, labels, buckets)):
            counts[label] = 0
        done = present = 0
        for row in range(first, run.end):
            for move in moves[done : ends[row]]:
                label = labels[move >> 1]
                if label >= 0:
                    before = counts[label]
                    after = counts[label] = before + 1 - 2 * (move & 1)
                    present += (before == 0) - (after == 0)
            out[row], done = present, ends[row]
        first = run.end
    work[:0] = 0  # Only pointers to it were used above, so it would otherwise be freed too early.


@inline
def entropy_weight(count: int) -> tuple[int, int]:
    """count * log(count) as two integers, in units of 2^-20 and 2^-52. Sums of these are exact in any order."""
    scaled = count * math.log(count) * 2.0**20 if count > 1 else 0.0
    return int(scaled), int((scaled - np.floor(scaled)) * 2.0**32)


@inline
def entropy_of(total: int, most: int, coarse: int, fine: int) -> float:
    """The most frequent value is taken apart from the sum of weights, where its share would cancel against the rest."""
    own_coarse, own_fine = entropy_weight(most)
    others = (total - most) * math.log(total) - ((coarse - own_coarse) * 2.0**-20 + (fine - own_fine) * 2.0**-52)
    return clean((most * math.log1p((total - most) / most) + others) / total)


@loop(sweeps=True)
def entropy(rows: Rows) -> None:
    if is_recalled(rows, ENTROPY):
        return
    (size, work), out, first = room_for_runs(rows), floats(rows.out), integer(0)
    moves, ends = np.empty(2 * size, np.uint32), np.empty(rows.n, np.int64)
    labels, buckets = np.empty(size, np.int32), np.empty(power_of_two(2 * size), np.int32)
    # How often each value occurs, and for each count how many values have more.
    counts, above = np.empty(size, np.int32), np.empty(size, np.int32)
    # Those of the counts that have been reached, since a logarithm costs more than the rest of a move.
    weights, reached = np.empty((size + 1, 2), np.int64), 0
    weights[0, 0] = weights[0, 1] = 0
    while first < rows.n:
        run, _ = open_run(rows, first, integer(0), moves, ends, work)
        label_values(run, labels, buckets)
        for i in range(run.length):
            counts[i] = above[i] = 0
        done = total = most = coarse = fine = 0
        for row in range(first, run.end):
            for move in moves[done : ends[row]]:
                label = labels[move >> 1]
                if label >= 0:
                    leaves = integer(move & 1)
                    before, change = integer(counts[label]), 1 - 2 * leaves
                    most += change if above[before - leaves] == leaves else 0
                    above[before - leaves] += change
                    counts[label], total = before + change, total + change
                    if before + change > reached:
                        reached += 1
                        weights[reached, 0], weights[reached, 1] = entropy_weight(reached)
                    coarse += weights[before + change, 0] - weights[before, 0]
                    fine += weights[before + change, 1] - weights[before, 1]
            out[row], done = entropy_of(total, most, coarse, fine) if total else NULL, ends[row]
        first = run.end
    work[:0] = 0  # Only pointers to it were used above.


@inline
def _count_rank(counts: NDArray[np.int32], size: int, rank: int, change: int) -> int:
    """Updates a Fenwick tree over ranks that count from one. Null has rank zero and changes nothing."""
    if rank == 0:
        return 0
    while rank <= size:
        counts[rank] += change
        rank += rank & -rank
    return change


@inline
def _kth_rank(counts: NDArray[np.int32], size: int, k: int) -> int:
    rank, stride = 0, size >> 1
    while stride:
        below = counts[rank + stride]
        rank, k = (rank + stride, k - below) if below <= k else (rank, k)
        stride >>= 1
    return rank


@inline
def interpolated(lower: float, upper: float, share: float) -> float:
    gap = upper - lower
    return clean(lower + gap * share if gap < math.inf else lower * (1 - share) + upper * share)


@inline
def quantile_places(q: float, count: int) -> tuple[int, int, float]:
    """Of the two values that the quantile lies between, and its share of the way."""
    place = q * (count - 1)
    return int(place), min(int(place) + 1, count - 1), place - int(place)


@subroutine
def _select_each(rows: Rows, run: Run, values: Pointer, stack: Pointer) -> bool:
    """Reads each row's window by itself, if they overlap so little that this beats sorting the run."""
    events, when, budget = floats(run.stream[HIGH]), ints(run.stream[WHEN]), _MOST_OVERLAP * run.length
    for row in range(run.first, run.end):
        span = span_of(rows, row)
        budget -= span.hi - span.lo
        if budget < 0:
            return False
    for row in range(run.first, run.end):
        span, count, delayed = span_of(rows, row), integer(0), is_delayed(run.stream)
        for at in range(span.lo, span.hi):
            value = values[count] = events[at]
            count += (not math.isnan(value)) & (not delayed or holds(span, when[at], at))
        lower, upper, share = quantile_places(floats(rows.d)[row], count)
        sort_part(values, count, lower, upper + 1, stack)
        floats(rows.out)[row] = interpolated(values[lower], values[upper], share) if count else NULL
    return True


@loop(sweeps=True)
def quantile(rows: Rows) -> None:
    if is_recalled(rows, QUANTILE):
        return
    longest, out, first = longest_run(rows), floats(rows.out), integer(0)
    moves, ends = np.empty(2 * longest, np.uint32), np.empty(rows.n, np.int64)
    work = np.empty(2 * longest + STACK_SIZE, np.int64)
    ranks, counts = np.empty(longest, np.int32), np.empty(power_of_two(longest) + 1, np.int32)
    while first < rows.n:
        run = run_from(rows, first)
        if _select_each(rows, run, floats(work.ctypes.data), ints(work[longest:].ctypes.data)):
            first = run.end
            continue
        list_moves(rows, run, moves, ends)
        values = floats(run.stream[HIGH] + 8 * run.start)
        order, known = sort_known(values, run.length, ints(work.ctypes.data), ints(work[longest:].ctypes.data))
        size = power_of_two(known)
        for i in range(run.length):
            ranks[i] = 0
        for i in range(known):
            ranks[order[i]] = i + 1
        for i in range(size + 1):
            counts[i] = 0
        done = present = 0
        for row in range(first, run.end):
            for move in moves[done : ends[row]]:
                present += _count_rank(counts, size, int(ranks[move >> 1]), 1 - 2 * integer(move & 1))
            out[row], done = NULL, ends[row]
            if present:
                lower, upper, share = quantile_places(floats(rows.d)[row], present)
                below, above = order[_kth_rank(counts, size, lower)], order[_kth_rank(counts, size, upper)]
                out[row] = interpolated(values[below], values[above], share)
        first = run.end
    work[:0] = 0  # Only pointers to it were used above, so it would otherwise be freed too early.

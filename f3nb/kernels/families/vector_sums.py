"""Sums and means of a window's vectors, decayed or not.

A stored summary of vectors would outweigh the index, so each run builds its own tree, of the events that are inside
the window now. A row redoes only the nodes above its moves. Nodes count from the key's first event, so the bits of the
root depend on which events are inside and on nothing else.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from f3nb.kernels.delays import is_delayed
from f3nb.kernels.intrinsics import Pointer, float32s, floats, integer, ints
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import DETAIL, HIGH, WHEN
from f3nb.kernels.lists import FLOAT32, FLOAT64, fetch, place_of, room_for, widen
from f3nb.kernels.making import begin, finish, made, room
from f3nb.kernels.opcodes import Rows, loop
from f3nb.kernels.runs import Run, list_moves, run_from
from f3nb.kernels.scalars import EARLIEST, NULL, clean
from f3nb.kernels.searches import segment_of

# In place of the time that a sum is for.
MEAN = EARLIEST
# A leaf has 2^4 events, and any other node 2^3 nodes.
_LEAF, _FAN = 4, 3
_MOST_LEVELS = 11
# A node is its vector's length, the time of its latest event, whether it waits to be redone, its weight and its
# vector. The last two are as of that time.
_LENGTH, _LATEST, _WAITS, _WEIGHT, _VECTOR = range(5)
_EMPTY, _MIXED = 0, -1
_SHRUNK = 2.0**-64
_MOST_FETCHED = 256


class _Tree(NamedTuple):
    run: Run
    # Of the run's first event among its key's.
    first: int
    # The logarithm of half a weight, for each nanosecond.
    rate: float
    inside: Pointer
    # Where each level's nodes start, the address of the first of all, and the bytes of each.
    levels: Pointer
    nodes: int
    size: int
    # Room for one event's vector.
    vector: Pointer


@inline
def _span(tree: _Tree, level: int) -> tuple[int, int]:
    """The numbers of the first and the last node that the run has there."""
    shift = _LEAF + _FAN * level
    return tree.first >> shift, (tree.first + max(tree.run.length, 1) - 1) >> shift


@inline
def _lay_out(tree: _Tree) -> int:
    """Fills in `levels`. Returns that of the root."""
    top = tree.levels[0] = 0
    while True:
        first, last = _span(tree, top)
        if first == last:
            return top
        tree.levels[top + 1], top = tree.levels[top] + last - first + 1, top + 1


@inline
def _node(tree: _Tree, level: int, number: int) -> int:
    return int(tree.nodes + tree.size * (tree.levels[level] + number - _span(tree, level)[0]))


@inline
def _half_weight(rate: float, later: int, earlier: int) -> float:
    """In two halves, so that a huge value survives a weight that would underflow."""
    return math.exp(rate * (np.uint64(later) - np.uint64(earlier))) if later > earlier else 1.0


@inline
def _add(node: int, rate: float, vector: Pointer, length: int, latest: int, weight: float) -> None:
    head, total = ints(node), floats(node + 8 * _VECTOR)
    if head[_LENGTH] == _EMPTY:
        head[_LENGTH], head[_LATEST], floats(node)[_WEIGHT] = length, latest, weight
        for i in range(length):
            total[i] = vector[i]
    elif head[_LENGTH] != length:
        head[_LENGTH] = _MIXED
    elif not rate:
        floats(node)[_WEIGHT] += weight
        for i in range(length):
            total[i] += vector[i]
    else:
        old, new = _half_weight(rate, latest, head[_LATEST]), _half_weight(rate, head[_LATEST], latest)
        head[_LATEST] = max(head[_LATEST], latest)
        floats(node)[_WEIGHT] = floats(node)[_WEIGHT] * old * old + weight * new * new
        for i in range(length):
            total[i] = total[i] * old * old + vector[i] * new * new


@subroutine
def _of_events(tree: _Tree, node: int, start: int, stop: int, scale: float) -> None:
    """Fills a node from those of these events of the run that are inside."""
    run, vector = tree.run, tree.vector
    ints(node)[_LENGTH] = _EMPTY
    for event in range(max(start, 0), min(stop, run.length)):
        if tree.inside[event]:
            (at, length, kind), has_null = place_of(floats(run.stream[HIGH])[run.start + event]), False
            if kind == FLOAT32:
                for i in range(length):
                    vector[i] = float32s(at)[i] * scale
                    has_null |= not abs(float32s(at)[i]) < math.inf
            else:
                widen(at, length, kind, vector)
                for i in range(length):
                    vector[i], has_null = vector[i] * scale, has_null | math.isnan(vector[i])
            if length and not has_null:
                _add(node, tree.rate, vector, length, ints(run.stream[WHEN])[run.start + event], 1.0)


@inline
def _redo(tree: _Tree, level: int, number: int) -> None:
    node = _node(tree, level, number)
    ints(node)[_WAITS], ints(node)[_LENGTH] = 0, _EMPTY
    if not level:
        _of_events(tree, node, (number << _LEAF) - tree.first, (number + 1 << _LEAF) - tree.first, 1.0)
        return
    first, last = _span(tree, level - 1)
    for below in range(max(number << _FAN, first), min(number + 1 << _FAN, last + 1)):
        child = _node(tree, level - 1, below)
        length = ints(child)[_LENGTH]
        if length != _EMPTY:
            _add(node, tree.rate, floats(child + 8 * _VECTOR), length, ints(child)[_LATEST], floats(child)[_WEIGHT])


@inline
def _queued(tree: _Tree, queue: Pointer, count: int, level: int, number: int) -> int:
    """Returns how many nodes the queue has afterwards."""
    head = ints(_node(tree, level, number))
    if head[_WAITS]:
        return count
    head[_WAITS], queue[count] = 1, level << 32 | number
    return count + 1


@subroutine
def _write(tree: _Tree, root: int, spare: int, now: int, out: Pointer) -> None:
    length, overflows = ints(root)[_LENGTH], False
    half = 1.0 if now == MEAN or not tree.rate else _half_weight(tree.rate, now, ints(root)[_LATEST])
    over = floats(root)[_WEIGHT] if now == MEAN else 1.0
    for i in range(length):
        out[i] = clean(floats(root + 8 * _VECTOR)[i] * half * half / over)
        overflows |= math.isnan(out[i])
    if overflows:
        # A partial sum did, which the result may not.
        _of_events(tree, spare, integer(0), tree.run.length, _SHRUNK)
        for i in range(length):
            if math.isnan(out[i]):
                out[i] = clean(floats(spare + 8 * _VECTOR)[i] * half / over * (half / _SHRUNK))


@loop(sweeps=True, makes_lists=True)
def vector_total(rows: Rows) -> None:
    """The fourth operand is the time that the sum is for, or MEAN."""
    longest = widest = first = integer(0)
    while first < rows.n:
        run = run_from(rows, first)
        codes, first = floats(run.stream[HIGH] + 8 * run.start), run.end
        longest, widest = max(longest, run.length), max(widest, room_for(codes, run.length))
    moves, ends, out = np.empty(2 * longest, np.uint32), np.empty(rows.n, np.int64), floats(rows.out)
    # The last two nodes are spare.
    nodes = np.empty((longest // 14 + 2 * _MOST_LEVELS + 2, _VECTOR + widest), np.int64)
    inside, queue, levels = (
        np.empty(longest, np.int64),
        np.empty(len(nodes), np.int64),
        np.empty(_MOST_LEVELS, np.int64),
    )
    chain, first, waiting = begin(rows), integer(0), ints(queue.ctypes.data)
    while first < rows.n:
        run, key = run_from(rows, first), ints(rows.a)[first]
        list_moves(rows, run, moves, ends)
        tree = _Tree(
            run,
            run.start - segment_of(run.stream, key >> 32 if is_delayed(run.stream) else key)[0] if run.length else 0,
            -0.5 * math.log(2.0) / run.stream[DETAIL] if run.stream[DETAIL] else 0.0,
            ints(inside.ctypes.data),
            ints(levels.ctypes.data),
            integer(nodes.ctypes.data),
            8 * nodes.shape[1],
            floats(nodes[-1].ctypes.data),
        )
        top = _lay_out(tree)
        for node in range(levels[top] + 1):
            nodes[node, _LENGTH], nodes[node, _WAITS] = _EMPTY, 0
        for event in range(run.length):
            inside[event] = 0
            if event < _MOST_FETCHED:
                fetch(floats(run.stream[HIGH])[run.start + event])
        root, done = _node(tree, top, _span(tree, top)[0]), 0
        for row in range(first, run.end):
            count = at = 0
            for move in moves[done : ends[row]]:
                inside[move >> 1] = 1 - (move & 1)
                count = _queued(tree, waiting, count, 0, tree.first + integer(move >> 1) >> _LEAF)
            while at < count:
                level, number, at = queue[at] >> 32, queue[at] & 0xFFFFFFFF, at + 1
                _redo(tree, level, number)
                count = _queued(tree, waiting, count, level + 1, number >> _FAN) if level < top else count
            length, now, done = ints(root)[_LENGTH], ints(rows.d)[row], ends[row]
            if row > first and not count and now == ints(rows.d)[row - 1]:
                out[row] = out[row - 1]
            elif length > 0:
                _write(tree, root, integer(nodes[-2].ctypes.data), now, room(rows, chain, FLOAT64 * length))
                out[row] = made(chain, length, FLOAT64)
            else:
                out[row] = NULL
        first = run.end
    finish(rows, chain)
    # Only pointers to them were used above, so they would otherwise be freed too early.
    nodes[0, 0] = queue[0] = levels[0] = len(inside)

"""The loops over many rows' windows, for aggregates that walk a summary tree."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from f3nb.kernels.delays import BLOCK_TIMES, Span, capacity_of, delayed_span, plain_span
from f3nb.kernels.intrinsics import WIDTH, Pointer, address_of, floats, integer, ints, lowest_bit, pick
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import NODES
from f3nb.kernels.masks import attach, new_workspace, tree_bits
from f3nb.kernels.opcodes import Op, Rows, each_row, loop, row_loop
from f3nb.kernels.pieces import delayed_folding
from f3nb.kernels.trees import Step, folding, prefetcher

# About the lengths from which a window's walk takes in a second and a third level of blocks.
_TWO_LEVELS, _THREE_LEVELS = 80, 700


@inline
def scattered(n: int, keys: Pointer, step: int) -> bool:
    """Whether most rows read other events than the row before, and so will wait for memory."""
    changes = 0
    for i in range(1, 0 if step else n):
        changes += keys[i] != keys[i - 1]
    return step != 0 or 2 * changes > n


class Walk(NamedTuple):
    """How the events behind a window's three slots are visited."""

    # Before the names of its loops.
    prefix: str
    folding: Callable[[Step, Step], Callable[[Any, Pointer, int, int, int], Any]]
    span: Callable[[Pointer, int, int, int], Span]


PLAIN, DELAYED = Walk("", folding, plain_span), Walk("delayed_", delayed_folding, delayed_span)
Aggregate = Callable[[Pointer, int, int, int, int], float]


def delayed_loop(name: str, run: Callable[[Rows], None], summaries: tuple[int, ...], trees: tuple[int, ...]) -> Op:
    """Makes an opcode of a loop whose first slot is a place, and which gets a workspace of `masks` for its stream.

    `summaries` are the trees that it reads of nodes as well, and `trees` those that it reads only of the stream.
    """
    bits, inner = tree_bits(summaries), inline(run)

    def masked(rows: Rows) -> None:
        capacity, count = integer(0), 1 if rows.step else rows.n
        for i in range(rows.n):
            capacity = max(capacity, capacity_of(ints(rows.resources[i * rows.step]), ints(rows.a)[i] >> 32))
        work = new_workspace(capacity, integer(bits), rows.texts)
        stream, resource = ints(work.ctypes.data), np.empty(1, np.int64)
        resource[0] = address_of(stream)
        for i in range(rows.n if rows.step else 1):
            attach(stream, ints(rows.resources[i]))
            slots = rows.out + 8 * i, rows.a + 8 * i, rows.b + 8 * i, rows.c + 8 * i, rows.d + 8 * i
            inner(Rows(count, *slots, ints(resource.ctypes.data), integer(0), rows.texts))
        work[0] = resource[0]  # Only pointers to them were used above, so they would otherwise be freed too early.

    op = loop(name, trees=(*summaries, *trees, *BLOCK_TIMES), sweeps=True)(masked)
    op.calls = (NODES,)
    return op


def each_delayed(
    *, summaries: tuple[int, ...] = (), trees: tuple[int, ...] = ()
) -> Callable[[Callable[..., float]], Op]:
    """A `delayed_loop` of a function of one row, as for `each_row`."""
    return lambda function: delayed_loop(function.__name__, row_loop(function), summaries, trees)


def on_both_walks(*trees: int) -> Callable[[Callable[[Walk], Callable[..., float]]], None]:
    """Makes two opcodes, as `each_row` would, of the functions that this one builds."""

    def define(build: Callable[[Walk], Callable[..., float]]) -> None:
        each_row(trees=trees)(_named(build, PLAIN))
        each_delayed(summaries=trees)(_named(build, DELAYED))

    return define


def each_window(over_nothing: float, *trees: int) -> Callable[[Callable[[Walk], Aggregate]], None]:
    """Like `on_both_walks` for `aggregate(stream, key, lo, hi, fourth)`, with a quicker loop for plain windows.

    `fourth` is the address of the row's value in the instruction's fourth slot, if it has one.
    """

    def define(build: Callable[[Walk], Aggregate]) -> None:
        _in_kinds(over_nothing, trees, _named(build, PLAIN))
        aggregate = inline(function := _named(build, DELAYED))

        def run(rows: Rows) -> None:
            for i in range(rows.n):
                window = ints(rows.a)[i], ints(rows.b)[i], ints(rows.c)[i]
                floats(rows.out)[i] = aggregate(ints(rows.resources[i * rows.step]), *window, rows.d + 8 * i)

        delayed_loop(function.__name__, run, trees, ())

    return define


def _named(build: Callable[[Walk], Callable[..., float]], walk: Walk) -> Callable[..., float]:
    function = build(walk)
    function.__name__ = walk.prefix + build.__name__
    return function


def _in_kinds(over_nothing: float, trees: tuple[int, ...], function: Aggregate) -> None:
    fetch, aggregate = prefetcher(trees), inline(function)

    @loop(function.__name__, trees=trees)
    def run(rows: Rows) -> None:
        """Sorts 64 rows at a time into kinds, by bit masks, so that no branch depends on a single row."""
        n, out, resources, step, fourth = rows.n, floats(rows.out), rows.resources, rows.step, rows.d
        keys, lo, hi = ints(rows.a), ints(rows.b), ints(rows.c)
        far_apart = scattered(min(n, 256), keys, step)
        for first in range(0, n, 64):
            short = long = longer = longest = repeated = 0
            for i in range(min(64, n - first)):
                length = hi[first + i] - lo[first + i]
                short, long = short | ((length > 0) << i), long | ((length > WIDTH) << i)
                out[first + i] = over_nothing
            for i in range(min(64, n - first) if far_apart else 0):
                length = hi[first + i] - lo[first + i]
                longer, longest = longer | ((length > _TWO_LEVELS) << i), longest | ((length > _THREE_LEVELS) << i)
            for i in range(1, 0 if far_apart else min(64, n - first)):
                repeated |= ((lo[first + i] == lo[first + i - 1]) & (hi[first + i] == hi[first + i - 1])) << i
            short, long, repeated = short & ~long & ~repeated, long & ~repeated, repeated & short
            kinds = long & ~longer, longer & ~longest, longest
            for kind in (short, *kinds) if far_apart else (0, 0, 0, 0):
                while kind:
                    i, kind = first + lowest_bit(kind), kind & (kind - 1)
                    fetch(i, ints(resources[i * step]), keys[i], lo[i], hi[i])
            while short:
                i, short = first + lowest_bit(short), short & (short - 1)
                # The `min` changes nothing, but lets the compiler drop the code for long windows.
                stop = lo[i] + min(hi[i] - lo[i], WIDTH)
                out[i] = aggregate(ints(resources[i * step]), keys[i], lo[i], stop, fourth + 8 * i)
            for kind in kinds:
                while kind:
                    i, kind = first + lowest_bit(kind), kind & (kind - 1)
                    out[i] = aggregate(ints(resources[i * step]), keys[i], lo[i], hi[i], fourth + 8 * i)
            results, before = ints(rows.out + 8 * first), integer(0)
            for i in range(min(64, n - first) if repeated else 0):
                results[i] = before = pick((repeated >> i) & 1 != 0, before, results[i])

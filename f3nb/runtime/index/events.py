"""Evaluating keys, conditions and aggregate arguments on a source's rows, with the kernels that requests use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from f3nb.data import Numbers
from f3nb.ir import types
from f3nb.ir.entry import Family
from f3nb.ir.node import Node
from f3nb.kernels import layout
from f3nb.kernels.segments import pack_bits
from f3nb.plan.program import Program
from f3nb.plan.resources import WIDE, Keying
from f3nb.runtime.arrays import Floats, Ints
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.streams import Wanted, parts_of, parts_of_value
from f3nb.runtime.stages import Machine, store
from f3nb.runtime.threads import each, threads_for

Conditions = tuple[Node, ...]
Needs = Mapping[Conditions, Wanted]
# Rows evaluated at a time. A multiple of 64, so that each chunk fills whole words of a bitmap.
_CHUNK = 16_384
# Operators on text cost some calls of Python for each chunk.
_CHUNK_WITH_TEXT = 4 * _CHUNK
_NO_OUTPUTS = np.empty((0, 0))


class Recipe:
    """What some streams need of each row. The program's columns start with the conditions, then the computed parts."""

    def __init__(self, keying: Keying, needs: Needs, schedule: Callable[[Iterable[tuple[Node, int]]], Program]) -> None:
        self.keying, self.streams = keying, tuple(needs)
        self.conditions = tuple(dict.fromkeys(condition for conditions in needs for condition in conditions))
        read = [part for wanted in needs.values() for part in parts_of(wanted)]
        self.parts, self.reads = list(dict.fromkeys(read)), len(read)
        values = [part for part in self.parts if isinstance(part, tuple)]
        keys = [part for key in keying.columns for part in parts_of_value(key)]
        self.computed = [part for part in dict.fromkeys([*values, *keys]) if not _is_stored(part[0])]
        self.program = schedule([*[(condition, 0) for condition in self.conditions], *self.computed])
        stored = [node for node, _ in [*keys, *values] if _is_stored(node)]
        # The program's inputs come first.
        self.columns = list(dict.fromkeys([*[target.node for target in self.program.inputs], *stored]))
        # Hashing nodes would cost an append of a few rows more than its work, so each has a number here.
        numbers = {condition: number for number, condition in enumerate(self.conditions)}
        self.bitmaps = {conditions: [numbers[condition] for condition in conditions] for conditions in needs}
        places = {part: place for place, part in enumerate(self.computed)}
        places |= {
            (node, half): len(self.computed) + 2 * number + half
            for number, node in enumerate(self.columns)
            for half in range(2)
        }
        # Where each part lies among the computed ones, which are followed by both halves of each column.
        self.part_places = [part if isinstance(part, int) else (places[part],) for part in self.parts]
        self.key_places = [
            (places[key, 0], places[key, 1] if key.type in WIDE else None, key.type == types.NUMBER)
            for key in keying.columns
        ]


class Evaluated(NamedTuple):
    """In the rows' own order, and in that of the recipe's conditions and parts."""

    keys: list[Numbers]
    bitmaps: Ints
    # As their bits.
    parts: list[Ints]
    known: Ints


def evaluate(given: Columns, recipe: Recipe, machine: Machine, threads: int) -> Evaluated:
    clocks, columns = given.clocks[recipe.keying.source], [given.values[node] for node in recipe.columns]
    total = len(clocks.known)
    bitmaps = np.empty((len(recipe.conditions), total + 63 >> 6), np.int64)
    halves: list[Any] = _run(columns, total, recipe, machine, threads, bitmaps) if recipe.program.roots else []
    for column in columns:
        halves += column
    keys, parts = [], []
    for high, low, is_number in recipe.key_places:
        lows = None if low is None else halves[low]
        # Without the fraction that marks a narrow float.
        keys.append(Numbers(halves[high], np.trunc(lows) if is_number and lows is not None else lows))
    for place in recipe.part_places:
        if isinstance(place, int):
            parts.append(given.numbers if place == layout.ROWS else clocks[place == layout.WHEN])
        else:
            values = halves[place[0]]
            parts.append(np.zeros(total, np.int64) if values is None else values.view(np.int64))
    return Evaluated(keys, bitmaps, parts, clocks.known)


def _is_stored(node: Node) -> bool:
    return node.family is Family.COLUMN or node.is_derived


def _run(
    inputs: list[Numbers], total: int, recipe: Recipe, machine: Machine, threads: int, bitmaps: Ints
) -> list[Floats]:
    """Fills the bitmaps, and returns the computed parts."""
    program, results = recipe.program, range(len(bitmaps), len(bitmaps) + len(recipe.computed))
    chunk = _CHUNK_WITH_TEXT if program.stages[0].text_steps else _CHUNK

    def run_chunk(start: int, count: int, columns: Floats) -> None:
        rows, filled = slice(start, start + count), columns[:, :count]
        for target, values in zip(program.inputs, inputs, strict=False):
            store(filled, target, values, rows)
        machine.run_rows(program.stages[0], _NO_OUTPUTS, columns, range(count))
        if len(bitmaps):
            pack_bits(columns, count, bitmaps, start >> 6)

    if total <= chunk:
        run_chunk(0, total, columns := np.empty((program.columns, total)))
        return [columns[result] for result in results]
    computed = np.empty((len(results), total))

    def run(starts: range) -> None:
        columns = np.empty((program.columns, min(chunk + 8, total)))
        for start in starts:
            run_chunk(start, count := min(chunk, total - start), columns)
            computed[:, start : start + count] = columns[results.start : results.stop, :count]

    threads = threads_for(total * len(program.stages[0].code) // 16, threads)
    each(run, [range(first * chunk, total, threads * chunk) for first in range(threads)], threads)
    return list(computed)

"""Evaluating keys, conditions and aggregate arguments on a source's rows, with the kernels that requests use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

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
from f3nb.runtime.index.streams import Part, Wanted, parts_of, parts_of_value
from f3nb.runtime.stages import Machine, store
from f3nb.runtime.threads import each, threads_for

Conditions = tuple[Node, ...]
Needs = Mapping[Conditions, Wanted]
# Rows evaluated at a time. A multiple of 64, so that each chunk fills whole words of a bitmap.
_CHUNK = 16_384
# Operators on text cost some calls of Python for each chunk.
_CHUNK_WITH_TEXT = 4 * _CHUNK
# Scheduling even nothing takes a good part of a small plan's binding.
_NO_PROGRAM = Program((), 0, 0, 0, (), ())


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
        roots = [*[(condition, 0) for condition in self.conditions], *self.computed]
        self.program = schedule(roots) if roots else _NO_PROGRAM
        stored = [node for node, _ in [*keys, *values] if _is_stored(node)]
        self.columns = list(dict.fromkeys([*[target.node for target in self.program.inputs], *stored]))
        numbers = {condition: number for number, condition in enumerate(self.conditions)}
        # For each stream, the numbers of its conditions.
        self.bitmaps = {conditions: [numbers[condition] for condition in conditions] for conditions in needs}


class Evaluated(NamedTuple):
    """In the rows' own order."""

    keys: list[Numbers]
    # One for each of the recipe's conditions.
    bitmaps: Ints
    # As their bits.
    parts: dict[Part, Ints]


def evaluate(given: Columns, recipe: Recipe, machine: Machine, threads: int) -> Evaluated:
    bitmaps = np.empty((len(recipe.conditions), -(-len(given) // 64)), np.int64)
    computed = _run(given, recipe, machine, threads, bitmaps) if recipe.program.roots else {}

    def part_of(node: Node, part: int) -> Floats | None:
        return computed[node, part] if (node, part) in computed else given.values[node][part]

    def bits_of(part: Part) -> Ints:
        if isinstance(part, int):
            return given.numbers if part == layout.ROWS else given.clocks[recipe.keying.source][part == layout.WHEN]
        values = part_of(*part)
        return np.zeros(len(given), np.int64) if values is None else values.view(np.int64)

    def key(node: Node) -> Numbers:
        high, low = part_of(node, 0), part_of(node, 1) if node.type in WIDE else None
        assert high is not None
        # Without the fraction that marks a narrow float.
        return Numbers(high, np.trunc(low) if low is not None and node.type == types.NUMBER else low)

    return Evaluated(list(map(key, recipe.keying.columns)), bitmaps, {part: bits_of(part) for part in recipe.parts})


def _is_stored(node: Node) -> bool:
    return node.family is Family.COLUMN or node.is_derived


def _run(given: Columns, recipe: Recipe, machine: Machine, threads: int, bitmaps: Ints) -> dict[Part, Floats]:
    """Fills the bitmaps, and returns the computed parts."""
    program, total, conditions = recipe.program, len(given), len(recipe.conditions)
    computed = np.empty((len(recipe.computed), total))
    chunk = _CHUNK_WITH_TEXT if program.stages[0].text_steps else _CHUNK

    def run(starts: range) -> None:
        columns = np.empty((program.columns, min(chunk + 8, total)))
        for start in starts:
            rows, filled = slice(start, start + chunk), columns[:, : min(chunk, total - start)]
            for target in program.inputs:
                store(filled, target, given.values[target.node], rows)
            machine.run_rows(program.stages[0], columns[:0], columns, range(filled.shape[1]))
            pack_bits(columns, filled.shape[1], bitmaps, start // 64)
            computed[:, rows] = filled[conditions : conditions + len(computed)]

    threads = threads_for(total * len(program.stages[0].code) // 16, threads)
    each(run, [range(first * chunk, total, threads * chunk) for first in range(threads)], threads)
    return dict(zip(recipe.computed, computed, strict=True))

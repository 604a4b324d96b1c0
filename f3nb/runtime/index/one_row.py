"""`events.evaluate` for a single row, which would spend most of its time making arrays. These are made once."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from f3nb.data import Numbers
from f3nb.ir import types
from f3nb.ir.node import Node
from f3nb.kernels import layout
from f3nb.kernels.opcodes import NONE
from f3nb.kernels.segments import pack_bits
from f3nb.plan.resources import WIDE
from f3nb.runtime.arrays import Floats
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.events import Recipe
from f3nb.runtime.stages import Machine

_NO_OUTPUTS, _ROW = np.empty((0, 0)), range(1)


class OneRow:
    """`keys`, `bitmaps` and `values` (of the recipe's parts) are those of the last row that it took."""

    def __init__(self, recipe: Recipe) -> None:
        program, self._source = recipe.program, recipe.keying.source
        self._stage, self._columns = program.stages[0] if program.roots else None, np.empty((program.columns, 1))
        self.bitmaps = np.empty((len(recipe.conditions), 1), np.int64)
        self.values = np.empty((len(recipe.parts), 1), np.int64)
        wanted: dict[tuple[Node, int], list[Floats]] = defaultdict(list)
        for node, *columns in program.inputs:
            for half, column in enumerate(columns):
                wanted[node, half] += [self._columns[column]] if column != NONE else []
        self._of_events = []
        for part, target in zip(recipe.parts, self.values, strict=True):
            if isinstance(part, int):
                self._of_events.append((part, target))
            else:
                wanted[part].append(target.view(np.float64))
        self.keys, self._narrow = [], []
        for node in recipe.keying.columns:
            self.keys.append(key := Numbers(np.empty(1), np.empty(1) if node.type in WIDE else None))
            wanted[node, 0].append(key.high)
            if key.low is not None:
                wanted[node, 1].append(key.low)
                self._narrow += [key.low] if node.type == types.NUMBER else []
        results = zip(recipe.computed, self._columns[len(recipe.conditions) :], strict=False)
        self._computed = [(result, target) for part, result in results for target in wanted[part]]
        self._stored = [(node, wanted[node, 0], wanted[node, 1]) for node in recipe.columns]

    def take(self, given: Columns, machine: Machine) -> None:
        for node, highs, lows in self._stored:
            high, low = given.values[node]
            for target in highs:
                target[0] = high[0]
            for target in lows:
                target[0] = 0.0 if low is None else low[0]
        clocks = given.clocks[self._source]
        for field, bits in self._of_events:
            bits[0] = (given.numbers if field == layout.ROWS else clocks[field == layout.WHEN])[0]
        if self._stage:
            machine.run_rows(self._stage, _NO_OUTPUTS, self._columns, _ROW)
            pack_bits(self._columns, 1, self.bitmaps, 0)
            for result, target in self._computed:
                target[0] = result[0]
        # A key is without the fraction that marks a narrow float.
        for low in self._narrow:
            if low[0]:
                np.trunc(low, low)

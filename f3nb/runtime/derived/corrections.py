"""What one append has changed of a source's stored rows, for the levels and indexes that come after."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from f3nb.data import Numbers
from f3nb.ir.node import Node
from f3nb.runtime.arrays import Ints
from f3nb.runtime.derived.store import Store, written
from f3nb.runtime.index.columns import Columns


class Corrections:
    def __init__(self, store: Store) -> None:
        self.store = store
        # For each derived value, the rows in which it changed, and what it was there.
        self._undo: dict[Node, tuple[Ints, Numbers]] = {}

    def changed(self, nodes: Iterable[Node]) -> list[Ints]:
        """The rows in which each of these has."""
        return [self._undo[node][0] for node in nodes if node in self._undo] if self._undo else []

    def apply(self, old: Columns, new: Mapping[Node, Numbers]) -> None:
        for node, values in new.items():
            differs = _bits(values, len(old)) != _bits(old.values[node], len(old))
            if len(places := np.flatnonzero(differs[0] | differs[1])):
                self._undo[node] = old.numbers[places], _at(old.values[node], places)
                self.store.overwrite(node, old.numbers[places], _at(values, places))

    def before(self, rows: Ints) -> Columns:
        """These rows, which ascend, as they were."""
        columns = self.store.take(rows)
        for node, (changed, values) in self._undo.items():
            _, places, origins = np.intersect1d(rows, changed, assume_unique=True, return_indices=True)
            columns.values[node] = written(columns.values[node], places, _at(values, origins))
        return columns


def _bits(values: Numbers, count: int) -> Ints:
    return np.stack([values.high, np.zeros(count) if values.low is None else values.low]).view(np.int64)


def _at(values: Numbers, places: Ints) -> Numbers:
    return Numbers(values.high[places], None if values.low is None else values.low[places])

"""What one append has changed of a source's stored rows, for the levels and indexes that come after."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from f3nb.data import Numbers
from f3nb.ir.node import Node
from f3nb.runtime.arrays import Floats, Ints
from f3nb.runtime.derived.store import Store, written
from f3nb.runtime.index.columns import Columns


class Corrections:
    def __init__(self, store: Store) -> None:
        self.store = store
        # For each derived value, the rows in which it changed, and what it was there.
        self._undo: dict[Node, tuple[Ints, Numbers]] = {}

    def changed(self, nodes: Iterable[Node]) -> dict[Node, Ints]:
        """Those of these that have, each with the rows in which it has."""
        return {node: self._undo[node][0] for node in nodes if node in self._undo} if self._undo else {}

    def apply(self, old: Columns, new: Mapping[Node, Numbers]) -> None:
        for node, values in new.items():
            before = old.values[node]
            if len(places := _differing(before, values)):
                rows = old.numbers[places]
                self._undo[node] = rows, _at(before, places)
                self.store.overwrite(node, rows, _at(values, places))

    def before(self, rows: Ints) -> Columns:
        """These rows, which ascend, as they were."""
        columns = self.store.take(rows)
        for node, (changed, values) in self._undo.items():
            _, places, origins = np.intersect1d(rows, changed, assume_unique=True, return_indices=True)
            columns.values[node] = written(columns.values[node], places, _at(values, origins))
        return columns


def _differing(a: Numbers, b: Numbers) -> Ints:
    """The places at which any bit does."""
    differs = _bits(a.high) != _bits(b.high)
    if a.low is not None or b.low is not None:
        differs |= _bits(a.low) != _bits(b.low)
    places: Ints = differs.nonzero()[0]
    return places


def _bits(part: Floats | None) -> Any:
    return 0 if part is None else part.view(np.int64)


def _at(values: Numbers, places: Ints) -> Numbers:
    return Numbers(values.high[places], None if values.low is None else values.low[places])

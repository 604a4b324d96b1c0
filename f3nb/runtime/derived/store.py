"""The derived values of a source's rows, with the columns that correcting any of those rows needs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f3nb.data import Numbers
from f3nb.data.values import NO_TIME
from f3nb.ir import types
from f3nb.ir.entry import Family
from f3nb.ir.node import Node
from f3nb.runtime.arrays import Floats, Ints, with_room
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.logs import Clocks


class Store:
    """Its arrays have room beyond its length. Only those of derived values are ever written within it."""

    def __init__(self, log: Columns, nodes: Iterable[Node]) -> None:
        """`nodes` are the columns, derived values and declarations to keep."""
        self.length, kept = len(log), list(nodes)
        self._values = {node: log.values[node] for node in kept if node.family is not Family.SOURCE}
        self._clocks = {node: log.clocks[node] for node in kept if node.family is Family.SOURCE}
        # When the last row of each declaration became known.
        self.latest = {source: int(clocks.known.max(initial=NO_TIME)) for source, clocks in self._clocks.items()}

    @property
    def arrays(self) -> list[NDArray[Any]]:
        pairs = [*self._values.values(), *self._clocks.values()]
        return [array for pair in pairs for array in pair if array is not None]

    @property
    def list_codes(self) -> list[Floats]:
        return [values.high for node, values in self._values.items() if node.type in types.LISTS]

    def take(self, rows: Ints | None = None, nodes: Iterable[Node] | None = None) -> Columns:
        """A copy of these rows, or else a view of all. It has their times, and these or else all of their values."""
        chosen = slice(self.length) if rows is None else rows
        columns = Columns(range(self.length) if rows is None else rows)
        for node in self._values if nodes is None else nodes:
            high, low = self._values[node]
            columns.values[node] = Numbers(high[chosen], None if low is None else low[chosen])
        for source, (known, happened) in self._clocks.items():
            times = known[chosen]
            columns.clocks[source] = Clocks(times, times if happened is known else happened[chosen])
        return columns

    def extend(self, rows: Columns) -> None:
        new = slice(self.length, self.length + len(rows))
        for node, stored in self._values.items():
            if new.stop > len(stored.high):
                stored = Numbers(
                    with_room(stored.high, new.stop), None if stored.low is None else with_room(stored.low, new.stop)
                )
            self._values[node] = written(stored, new, rows.values[node])
        for source, (known, happened) in self._clocks.items():
            if new.stop > len(known):
                grown = with_room(known, new.stop)
                known, happened = self._clocks[source] = Clocks(
                    grown, grown if happened is known else with_room(happened, new.stop)
                )
            known[new], happened[new] = rows.clocks[source]
            self.latest[source] = max(self.latest[source], int(known[new].max()))
        self.length = new.stop

    def overwrite(self, node: Node, rows: Ints, values: Numbers) -> None:
        self._values[node] = written(self._values[node], rows, values)


def written(target: Numbers, rows: Ints | slice, values: Numbers) -> Numbers:
    """The target with these values in it. It is another object only if it needed low parts."""
    high, low = target
    high[rows] = values.high
    if low is None and values.low is None:
        return target
    lows: Floats = np.zeros(len(high)) if low is None else low
    lows[rows] = 0.0 if values.low is None else values.low
    return Numbers(high, lows)

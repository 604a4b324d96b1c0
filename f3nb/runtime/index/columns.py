"""Some of a source's rows as arrays, in the form that kernels read."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from f3nb.concurrency import cached_property
from f3nb.data import Numbers
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.runtime.arrays import Ints, Rows
from f3nb.runtime.index.keys import time_order
from f3nb.runtime.index.logs import Clocks, Log
from f3nb.runtime.index.streams import MAX_ENTRIES
from f3nb.runtime.texts import TextPool
from f3nb.runtime.threads import each, threads_for


class Columns:
    def __init__(self, numbers: range | Ints) -> None:
        self._numbers = numbers
        # By the node of a column or of a derived value, and by that of each declaration of the source.
        self.values: dict[Node, Numbers] = {}
        self.clocks: dict[Node, Clocks] = {}
        self._by_time: dict[Node, Rows] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    @cached_property
    def numbers(self) -> Ints:
        """Of the rows in their source."""
        numbers = self._numbers
        return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers

    def by_time(self, source: Node) -> Rows:
        """In the order in which they became known."""
        if source not in self._by_time:
            self._by_time[source] = time_order(self.clocks[source].known)
        return self._by_time[source]

    def load(self, log: Log, nodes: Iterable[Node], texts: TextPool, threads: int) -> dict[str, str]:
        """Reads each source's times and each column, once. Returns the reasons, by node ID, for what it cannot."""
        wanted = [node for node in dict.fromkeys(nodes) if node not in self.values and node not in self.clocks]
        reasons: dict[str, str] = {}

        def read(node: Node) -> None:
            try:
                self.read(log, node, texts, threads)
                if node.family is Family.SOURCE:
                    self.by_time(node)
            except DataError as error:
                reasons[node.id] = str(error)

        # Only one thread can add texts, and two would each flatten a column of lists.
        alone = [node for node in wanted if node.type == types.STR or node.type in types.LISTS]
        each(read, [node for node in wanted if node not in alone], threads_for(len(self), threads))
        each(read, alone, 1)
        return {node.id: reasons[node.id] for node in wanted if node.id in reasons}

    def read(self, log: Log, node: Node, texts: TextPool, threads: int) -> None:
        family = node.family
        if family is Family.COLUMN:
            self.values[node] = log.column(node, texts, threads)
        elif family is Family.SOURCE:
            if len(self._numbers) > MAX_ENTRIES:
                raise DataError(f"Source {source_name(node)!r} is over the limit of {MAX_ENTRIES:,} rows. Use Dask.")
            self.clocks[node] = log.times(node)

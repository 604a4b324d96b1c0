"""A source's rows as they were given, kept so that a later plan can read other columns of them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from f3nb.data import Dataset, Numbers, Texts, open_dataset
from f3nb.errors import DataError
from f3nb.ir.node import Node
from f3nb.runtime.arrays import Ints
from f3nb.runtime.texts import TextPool

_MERGE_EVERY = 256


class Log:
    """The rows that a source was bound to, then each batch appended since."""

    def __init__(self, first: Dataset) -> None:
        self.first = first
        self._merged: list[Dataset] = []
        self._recent: list[Dataset] = []

    def __len__(self) -> int:
        return sum(map(len, self._batches))

    def add(self, batch: Dataset) -> None:
        self._recent.append(batch)
        if len(self._recent) == _MERGE_EVERY:
            self._merged += _merge(self._recent)
            self._recent = []

    def times(self, source: Node) -> Ints:
        """A table without time has all its rows at zero."""
        if "time" not in source.params:
            return np.zeros(len(self), np.int64)
        return _joined([batch.times(source.params["time"]) for batch in self._batches if batch.names], np.int64)

    def column(self, node: Node, texts: TextPool, threads: int) -> Numbers:
        """Appended rows that lack a column, which nothing read when they came, are null in it."""
        name, parts = node.params["name"], []
        for batch in self._batches:
            if batch.has(name) or (batch is self.first and batch.names):
                values = batch.column(name, node.type)
                parts.append(Numbers(texts.encode(values, threads), None) if isinstance(values, Texts) else values)
            else:
                parts.append(Numbers(np.full(len(batch), np.nan), None))
        high = _joined([part.high for part in parts], np.float64)
        if all(part.low is None for part in parts):
            return Numbers(high, None)
        return Numbers(high, _joined([np.zeros(len(h)) if low is None else low for h, low in parts], np.float64))

    @property
    def _batches(self) -> list[Dataset]:
        return [self.first, *self._merged, *self._recent]


def _joined(arrays: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate([np.empty(0, dtype), *arrays])


def _merge(batches: list[Dataset]) -> list[Dataset]:
    """Many small batches as one, which is smaller and quicker to read, if their columns agree in type."""
    with contextlib.suppress(DataError, pa.ArrowException):
        if not all(batch.survives_arrow() for batch in batches):
            return batches
        table = pa.concat_tables([batch.to_arrow() for batch in batches], promote_options="default")
        # Names that differ only in case would split one column in two.
        if len({name.strip().casefold() for name in table.column_names}) == table.num_columns:
            return [open_dataset(table.combine_chunks(), name=batches[0].name)]
    return batches

"""A batch as it was sent, taken apart into flat columns once. No value is cast yet."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa

from f3nb.data import Dataset
from f3nb.data.columns.nested import split_fields
from f3nb.data.columns.storage import may_hold_fields
from f3nb.data.context import NO_OPTIONS
from f3nb.data.rows import Rows
from f3nb.data.values import Mask
from f3nb.errors import DataError, brief
from f3nb.ir.reads import SourceReads
from f3nb.names import folded
from f3nb.serving.engine.fields import Row, Shapes, flatten, inner_prefix, spellings


class Posted(ABC):
    def __init__(self, columns: Mapping[str, Any], shapes: Shapes) -> None:
        self.shapes = shapes
        self.rows = Dataset(Rows.of(columns, sum(shapes.values())), "", None, NO_OPTIONS)

    def __len__(self) -> int:
        return len(self.rows)

    def count(self, field: str) -> int:
        """The rows that have the field, even as null."""
        return sum(rows for names, rows in self.shapes.items() if field in names)

    @abstractmethod
    def having(self, field: str) -> Mask:
        """Which those are."""

    @abstractmethod
    def _shapes_without_values_in(self, outer: Set[str]) -> Shapes:
        """{"user": 1} does not give `user.id` a value, as {"user": null} does."""

    def absences(self, use: SourceReads, stamped: Iterable[str] = ()) -> dict[str, int]:
        """How many rows leave out each key, and each other column that is read and gets no stamps if all do."""
        outer = set().union(*map(spellings, use.columns)).difference(map(folded, use.columns))
        given = self._shapes_without_values_in(outer) if outer else self.shapes
        shapes = [(set(map(folded, names)), count) for names, count in given.items()]
        together = [(set().union(*(names for names, _ in shapes)), len(self))]
        found = {}
        for column in sorted(use.columns.keys() - stamped):
            wanted, among = spellings(column), shapes if column in use.keys else together
            if lacking := sum(count for names, count in among if wanted.isdisjoint(names)):
                found[column] = lacking
        return found


class PostedRows(Posted):
    def __init__(self, rows: list[Row], read: Set[str] = frozenset()) -> None:
        """`read` has the folded columns that features read."""
        columns = split_fields(rows, text_may_be_dates=False)
        if any(map(may_hold_fields, columns.values())):
            rows = [flatten(row, read) for row in rows]
            columns = split_fields(rows, text_may_be_dates=False)
        is_even = len(columns) * len(rows) == sum(map(len, rows))
        super().__init__(columns, {tuple(columns): len(rows)} if is_even else Counter(map(tuple, rows)))
        self._given = rows

    def having(self, field: str) -> Mask:
        return np.fromiter(map(dict.__contains__, self._given, itertools.repeat(field)), np.bool_, len(self))

    def _shapes_without_values_in(self, outer: Set[str]) -> Shapes:
        names = {name for name in self.rows.names if folded(name) in outer}
        if not names:
            return self.shapes
        return Counter(tuple(name for name in row if name not in names or row[name] is None) for row in self._given)


class PostedTable(Posted):
    """Each of its rows has every field."""

    def __init__(self, table: pa.Table, read: Set[str] = frozenset()) -> None:
        self._columns: dict[str, pa.ChunkedArray] = {}
        for name, values in _leaves(zip(table.schema.names, table.columns, strict=True), "", read):
            if self._columns.setdefault(name, values) is not values:
                raise DataError(f"The rows give {brief(name)} twice. Give it once.")
        super().__init__(self._columns, {tuple(self._columns): len(table)})

    def having(self, field: str) -> Mask:
        return np.ones(len(self), np.bool_)

    def _shapes_without_values_in(self, outer: Set[str]) -> Shapes:
        empty = {name for name, values in self._columns.items() if values.null_count == len(self)}
        return {tuple(name for name in self._columns if name in empty or folded(name) not in outer): len(self)}


def _leaves(
    columns: Iterable[tuple[str, pa.ChunkedArray]], prefix: str, read: Set[str]
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    for name, values in columns:
        if pa.types.is_struct(values.type):
            fields = zip(values.type.names, values.flatten(), strict=True)
            yield from _leaves(fields, inner_prefix(prefix, name, read), read)
        else:
            yield prefix + name, values if _has_values(values) else pa.chunked_array([pa.nulls(len(values))])


def _has_values(values: pa.ChunkedArray) -> bool:
    """The type of a column without any is a guess, such as pandas' float, which later batches must not be held to."""
    if pa.types.is_floating(values.type):
        return any(np.isfinite(chunk.to_numpy(zero_copy_only=False)).any() for chunk in values.chunks)
    return bool(values.null_count < len(values))

"""A source's rows as they were given, kept so that a later plan can read other columns of them."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data import Dataset, Lists, Numbers, open_dataset
from f3nb.data.columns.lists import is_list_type
from f3nb.data.columns.stored import require_one_length
from f3nb.data.values import EXACT_LIMIT, NO_TIME, Gathered, join_numbers
from f3nb.errors import DataError
from f3nb.ir.node import Node, known_column, time_column
from f3nb.ir.types import VECTOR
from f3nb.names import folded
from f3nb.runtime.arrays import Ints
from f3nb.runtime.coding import encoded
from f3nb.runtime.texts import Encoder

_MERGE_EVERY = 256
# Batches that would fill more cells than this gain little by merging, and may be mostly nulls afterwards.
_MOST_MERGED_CELLS = 2**22
# Lists are read where they lie, so merging would leave two copies of them.
_MOST_LIST_BYTES = 2**20


class Clocks(NamedTuple):
    """When each row became known, or NO_TIME for never, and when it happened."""

    known: Ints
    happened: Ints


class Log:
    """The rows that a source was bound to, then each batch appended since."""

    def __init__(self, first: Dataset, before: Log | None = None) -> None:
        """`before` is the log that these rows are to be added to."""
        self.first = first
        # The length of each column's vectors, once a row has one.
        self._lengths: dict[str, int | None] = dict(before._lengths) if before else {}
        self._batches = [first]
        # The batches before this one will not be merged again.
        self._settled = 1

    def __len__(self) -> int:
        return sum(map(len, self._batches))

    def __copy__(self) -> Log:
        other = Log(self.first, self)
        other._batches, other._settled = list(self._batches), self._settled
        return other

    @property
    def widest(self) -> int:
        """The length of its longest vectors that have been read."""
        return max([length or 0 for length in self._lengths.values()], default=0)

    def add(self, later: Log) -> None:
        self._lengths = later._lengths
        self._batches.append(later.first)

    def tidy(self) -> None:
        """Changes how the rows are held, but no row, even if it is cut short."""
        if len(self._batches) - self._settled >= _MERGE_EVERY:
            self._batches[self._settled :] = _merge(self._batches[self._settled :])
            self._settled = len(self._batches)

    def times(self, source: Node) -> Clocks:
        """A table without time has all its rows at zero."""
        time, known_at = time_column(source), known_column(source)
        batches = [batch for batch in self._batches if batch.names]
        known = happened = _joined([batch.times(time) for batch in batches]) if time else np.zeros(len(self), np.int64)
        if known_at:
            stamps = _joined(
                [
                    batch.optional_times(known_at) if self._reads(batch, known_at) else np.full(len(batch), NO_TIME)
                    for batch in batches
                ]
            )
            known = np.where(stamps == NO_TIME, NO_TIME, np.maximum(stamps, happened))
        if "until" in source.params:
            known = np.where(known > source.params["until"], NO_TIME, known)
        return Clocks(known, happened)

    def column(self, node: Node, texts: Encoder, threads: int) -> Numbers:
        name, parts = node.params["name"], []
        for batch in self._batches:
            if self._reads(batch, name):
                column, context = batch.stored(name), batch.context_of(name)
                values = column.cast_in_place(node.type, context)
                if isinstance(values, Lists | Gathered) and node.type == VECTOR:
                    self._lengths[name] = require_one_length(values, context, self._lengths.get(name))
                parts.append(encoded(values, texts, threads))
            else:
                parts.append(Numbers(np.full(len(batch), np.nan), None))
        return join_numbers(parts)

    def _reads(self, batch: Dataset, column: str) -> bool:
        """Appended rows that lack a column, which nothing read when they came, are null in it."""
        return batch.has(column) or (batch is self.first and bool(batch.names))


def _joined(times: list[Ints]) -> Ints:
    return times[0] if len(times) == 1 else np.concatenate([np.empty(0, np.int64), *times])


def _merge(batches: list[Dataset]) -> list[Dataset]:
    """Many small batches as one, which is smaller and quicker to read, if one type holds each column's values."""
    names = {name for batch in batches for name in batch.names}
    # Names that differ only in case would split one column in two.
    has_twins = len(set(map(folded, names))) < len(names)
    if has_twins or len(names) * sum(map(len, batches)) > _MOST_MERGED_CELLS:
        return batches
    with contextlib.suppress(DataError, pa.ArrowException):
        if all(batch.survives_arrow() for batch in batches):
            tables = [batch.to_arrow() for batch in batches]
            list_bytes = sum(column.nbytes for table in tables for column in table if is_list_type(column.type))
            if list_bytes > _MOST_LIST_BYTES:
                return batches
            floats = {field.name for table in tables for field in table.schema if pa.types.is_float64(field.type)}
            table = pa.concat_tables([_as_floats(table, floats) for table in tables], promote_options="default")
            return [open_dataset(table.combine_chunks(), name=batches[0].name)]
    return batches


def _as_floats(table: pa.Table, names: set[str]) -> pa.Table:
    """Those of these columns that hold only integers which a float tells apart."""
    for position, field in enumerate(table.schema):
        if field.name in names and pa.types.is_integer(field.type):
            floats = table.column(position).cast(pa.float64(), safe=False)
            if (pc.max(pc.abs(floats)).as_py() or 0) < EXACT_LIMIT:
                table = table.set_column(position, field.name, floats)
    return table

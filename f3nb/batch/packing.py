"""Columns after their cast, as Arrow tables that can be cut, sent and joined however each part was stored.

A column `x` becomes up to four: `high:x` and `low:x` (an exact number), `text:x` and `time:x`. One of lists
becomes `number_lists:x`, `text_lists:x` or `time_lists:x`, and `scores:x` if it has them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.batch.packed_lists import of_one_type, pack_lists, unpack_lists
from f3nb.batch.vector_lengths import VectorLengths
from f3nb.data import Dataset, Lists, Numbers, Texts, to_arrow_array
from f3nb.data.columns.stored import Column, times_to_arrow
from f3nb.data.context import NO_OPTIONS, Context, row_number
from f3nb.data.rows import Rows
from f3nb.data.values import NO_TIME, Mask, Times
from f3nb.ir.node import Node
from f3nb.ir.reads import reads_of
from f3nb.ir.types import DATETIME, FLOAT, INT, NUMBER, STR, VECTOR, ListOf, item_type, named

# Read like a datetime, but every row must have one.
ROW_TIME: Final = "row time"
# Column names, each with a type that it is read as.
Reads: TypeAlias = Sequence[tuple[str, str]]
_EXACT: Final = (INT, NUMBER)


def source_reads(nodes: Iterable[Node]) -> dict[str, Reads]:
    """What the nodes read of each source."""
    return {
        name: sorted([*_pairs(source.values), *[(time, ROW_TIME) for time in source.times]])
        for name, source in reads_of(nodes).sources.items()
    }


def field_reads(nodes: Iterable[Node]) -> Reads:
    return _pairs(reads_of(nodes).fields)


def request_reads(nodes: Iterable[Node], time: str) -> Reads:
    """The fields, and the time if a node needs it or there is no other column to count the rows by."""
    _, asked, is_timed = reads_of(nodes)
    return [*_pairs(asked), (time, ROW_TIME)] if is_timed or not asked else _pairs(asked)


def _pairs(read_as: Mapping[str, set[str]]) -> Reads:
    return sorted((name, type_) for name, types in read_as.items() for type_ in types)


def pack(dataset: Dataset, reads: Reads) -> pa.Table:
    """Makes every cast, so that a bad value is reported where its file and row are still known."""
    packed: dict[str, pa.Array] = {}
    notes: dict[str, str] = {}
    for name, type_ in reads:
        # Which vectors are the odd ones depends on the other pieces.
        read_as = ListOf(FLOAT) if type_ == VECTOR else type_
        values = dataset.times(name) if type_ == ROW_TIME else dataset.column(name, read_as)
        if isinstance(values, Lists):
            if type_ == VECTOR:
                notes[name] = VectorLengths.of(values, dataset.context_of(name)).note()
            parts = pack_lists(name, values, item := item_type(named(type_)))
            # Of the ways that one column's numbers are read, the most exact serves all.
            is_exacter = item == NUMBER or (item == INT and (name, ListOf(NUMBER)) not in reads)
            packed = packed | parts if is_exacter else parts | packed
        elif isinstance(values, Texts):
            packed[f"text:{name}"] = values.strings
        elif not isinstance(values, Numbers):
            packed[f"time:{name}"] = times_to_arrow(values)
        elif type_ == DATETIME:
            packed[f"time:{name}"] = to_arrow_array(values, DATETIME)
        else:
            packed[f"high:{name}"] = pa.array(values.high)
            if values.low is not None:
                packed[f"low:{name}"] = pa.array(values.low)
    return pa.table(packed, metadata=notes or None)


def join(tables: Sequence[pa.Table]) -> pa.Table:
    """One after another. A part without large integers has no `low:` column."""
    labels = [label for label in tables[0].schema.names if label.startswith("number_lists:")]
    if labels and any(table.schema != tables[0].schema for table in tables):
        lists = {label: of_one_type([table[label] for table in tables]) for label in labels}
        tables = [
            pa.table({label: lists[label][at] if label in lists else table[label] for label in table.schema.names})
            for at, table in enumerate(tables)
        ]
    return pa.concat_tables(tables, promote_options="default")


def unpack(
    table: pa.Table, name: str, locate: Callable[[int], str] = row_number, more: Mapping[str, Any] | None = None
) -> Dataset:
    """The dataset that gives back the casts, and also holds the columns in `more`."""
    packed = dict.fromkeys(label.partition(":")[2] for label in table.schema.names if ":" in label)
    columns = {**{each: PackedColumn.of(table, each) for each in packed}, **(more or {})}
    return Dataset(Rows.of(columns, len(table), locate), name, None, NO_OPTIONS)


def hash_rows(table: pa.Table, reads: Reads) -> tuple[NDArray[np.uint64], Mask]:
    """A hash of each row's values, the same in every process, and whether any of them is null."""
    hashes, null = np.zeros(len(table), np.uint64), np.zeros(len(table), np.bool_)
    for name, type_ in reads:
        column, context = PackedColumn.of(table, name), Context(name)
        if isinstance(type_, ListOf):
            bits = _hash_lists(column.lists(type_, context))
        elif type_ == STR:
            bits, is_null = _hash_texts(column.texts(context))
            null |= is_null
        elif type_ in (DATETIME, ROW_TIME):
            times = column.times(context)
            bits = times.view(np.uint64)
            null |= times == NO_TIME
        else:
            high, low = column.numbers(type_, context)
            bits = pd.util.hash_array(high + 0.0)  # Adding zero turns -0.0 into 0.0.
            if low is not None:
                bits ^= low.astype(np.int64).view(np.uint64)
            null |= np.isnan(high)
        hashes = pd.util.hash_array(hashes ^ bits)
    return hashes, null


def _hash_texts(texts: Texts) -> tuple[NDArray[np.uint64], Mask]:
    codes, values = texts.distinct()
    return pd.util.hash_array(np.array([*values.to_pylist(), ""], object), categorize=False)[codes], codes < 0


def _hash_lists(lists: Lists) -> NDArray[np.uint64]:
    """Only to notice rows that have changed, since a list is no key."""
    items, sums = lists.items, np.zeros(lists.offsets[-1] + 1, np.uint64)
    if isinstance(items, Texts):
        bits = _hash_texts(items)[0]
    else:
        bits = pd.util.hash_array(items.high if isinstance(items, Numbers) else items)
    bits.cumsum(out=sums[1:])
    return np.diff(sums[lists.offsets])


@dataclass(eq=False)
class PackedColumn(Column):
    """Casts that have been checked. Its numbers fit whichever numeric type is asked for."""

    high: pa.ChunkedArray | None = None
    low: pa.ChunkedArray | None = None
    text: pa.ChunkedArray | None = None
    time: pa.ChunkedArray | None = None
    number_lists: pa.ChunkedArray | None = None
    text_lists: pa.ChunkedArray | None = None
    time_lists: pa.ChunkedArray | None = None
    scores: pa.ChunkedArray | None = None

    @staticmethod
    def of(table: pa.Table, name: str) -> PackedColumn:
        places = {part: table.schema.get_field_index(f"{part}:{name}") for part in PackedColumn.__dataclass_fields__}
        return PackedColumn(**{part: table.column(at) for part, at in places.items() if at >= 0})

    def __len__(self) -> int:
        return next(len(part) for part in vars(self).values() if part is not None)

    def type(self, context: Context) -> str | None:
        return NUMBER if self.high is not None else STR if self.text is not None else DATETIME

    def to_arrow(self, context: Context) -> pa.Array:
        if self.high is None:
            return times_to_arrow(self.times(context)) if self.text is None else self.text.combine_chunks()
        high, _ = numbers = self.numbers(NUMBER, context)
        whole = not ((high > np.floor(high)) | (high < -(2.0**63)) | (high > 2.0**64)).any()
        return to_arrow_array(numbers, INT if whole else FLOAT)

    def numbers(self, type_: str, context: Context) -> Numbers:
        assert self.high is not None
        low = self.low.fill_null(0.0).to_numpy() if type_ in _EXACT and self.low is not None else None
        if low is not None and type_ == INT:
            low = np.trunc(low)  # Without the fraction that marks a narrow float.
        # Copied, since Arrow's memory is read-only.
        return Numbers(self.high.to_numpy().copy(), low.copy() if low is not None and low.any() else None)

    def lists(self, type_: ListOf, context: Context) -> Lists:
        return unpack_lists(self.of_lists(type_), self.scores, type_)

    def of_lists(self, type_: str) -> pa.ChunkedArray:
        return {STR: self.text_lists, DATETIME: self.time_lists}.get(item_type(type_), self.number_lists)

    def texts(self, context: Context) -> Texts:
        assert self.text is not None
        return Texts(self.text.combine_chunks())

    def times(self, context: Context) -> Times:
        assert self.time is not None
        return np.require(self.time.cast(pa.int64()).fill_null(NO_TIME).to_numpy(), np.int64, "W")

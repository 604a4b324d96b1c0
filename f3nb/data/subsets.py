"""Some of a dataset's rows, in which every column is read as it was among all of them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data.columns.nested import Field
from f3nb.data.columns.storage import is_polars, polars_values, to_column
from f3nb.data.columns.stored import Column, TextColumn
from f3nb.data.context import Context
from f3nb.data.csv.cells import CellColumn
from f3nb.data.csv.number_text import FileHabits
from f3nb.data.dataset import Dataset
from f3nb.data.rows import Rows
from f3nb.data.sources.joining import PartitionColumn
from f3nb.data.sources.mixed import MixedColumn, Piece
from f3nb.data.values import Cast, Gathered, Lists, Mask, Numbers, Texts, Times, offsets_of
from f3nb.errors import DataError
from f3nb.ir.types import ListOf

# Other rows tell whether 03/04/2026 is in March, and in a CSV file whether 1,234 is a fraction.
_OPEN_DATE: Final = r"^\D*\d\d?[-/.] ?\d\d?[-/.] ?\d"
_OPEN_CELL: Final = _OPEN_DATE + r"|^\D*\d{1,3}[.,]\d{3}(?:\D|$)"


def subset(rows: Dataset, keep: Mask) -> Dataset:
    """A copy of those rows, so that the others can be freed."""
    length = int(np.count_nonzero(keep))

    def chosen(whole: Rows) -> Rows:
        some = Rows(whole.names, length, lambda at, context: _chosen(whole.load(at, context), keep))
        some = some.loaded(lambda _: Context(""))
        if rows.held:
            some.held = {name: some.load(at, Context("")) for at, name in enumerate(some.names)}
        return some

    kept = rows.rebuilt(chosen)
    # A nested field must stay readable even if only the other rows had it.
    lost = [name for name in rows.leaves() if not kept.has(name)]
    return with_columns(kept, dict.fromkeys(lost, pa.nulls(length))) if lost else kept


def with_columns(rows: Dataset, columns: Mapping[str, pa.Array]) -> Dataset:
    def widened(own: Rows) -> Rows:
        def load(position: int, context: Context) -> Any:
            return own.load(position, context) if position < len(own.names) else columns[names[position]]

        names = [*own.names, *columns]
        return replace(own, names=names, load=load)

    return rows.rebuilt(widened)


def _chosen(values: Any, keep: Mask) -> Any:
    """From and to anything that `to_column` takes."""
    if isinstance(values, MixedColumn):
        masks = np.split(keep, np.cumsum([piece.length for piece in values.pieces])[:-1])
        pieces = zip(values.pieces, masks, strict=True)
        return MixedColumn([Piece(_chosen(piece.values, own), int(own.sum())) for piece, own in pieces])
    if isinstance(values, _View):
        return _View(values.whole, values.rows[keep])
    some = _copied(values, keep)
    if some is None or _needs_other_rows(some):
        return _View(to_column(values, Context("a column")), np.flatnonzero(keep))
    return some


def _copied(values: Any, keep: Mask) -> Any:
    """None if they cannot be copied as they are stored."""
    if isinstance(values, CellColumn):
        cells = values.written.filter(keep)
        return PartitionColumn(cells) if isinstance(values, PartitionColumn) else CellColumn(cells, FileHabits())
    if isinstance(values, Field):
        stays = keep if values.rows is None else keep[values.rows]
        rows = None if values.rows is None else (np.cumsum(keep) - 1)[values.rows][stays].tolist()
        return values._replace(values=_copied(values.values, stays), rows=rows, length=int(keep.sum()))
    if is_polars(values):
        return _copied(polars_values(values), keep)
    with contextlib.suppress(pa.ArrowNotImplementedError):
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values.filter(pa.array(keep))
        if isinstance(values, pd.Series | pd.Index):
            return values.array[keep]
        if isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray):
            return values[keep]
    return list(itertools.compress(values, keep.tolist())) if isinstance(values, Sequence) else None


def _needs_other_rows(values: Any) -> bool:
    with contextlib.suppress(DataError):
        if isinstance(column := to_column(values, context := Context("")), TextColumn | CellColumn):
            pattern = _OPEN_CELL if isinstance(column, CellColumn) else _OPEN_DATE
            return bool(pc.match_substring_regex(column.texts(context).strings, pattern).true_count)
    return False


class _View(Column):
    """Casts all of a column, and gives some of its rows."""

    def __init__(self, whole: Column, rows: Times) -> None:
        super().__init__(len(rows))
        self.whole, self.rows = whole, rows

    def type(self, context: Context) -> str | None:
        return self.whole.type(context)

    def to_arrow(self, context: Context) -> pa.Array:
        array = self.whole.to_arrow(context)
        return (array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array).take(self.rows)

    def numbers(self, type_: str, context: Context) -> Numbers:
        return _numbers_at(self.whole.numbers(type_, context), self.rows)

    def texts(self, context: Context) -> Texts:
        return Texts(self.whole.texts(context).strings.take(self.rows))

    def times(self, context: Context) -> Times:
        return self.whole.times(context)[self.rows]

    def lists(self, type_: ListOf, context: Context) -> Lists:
        return _lists_at(self.whole.lists(type_, context), self.rows)

    def cast_in_place(self, type_: str, context: Context) -> Cast | Gathered:
        if not isinstance(type_, ListOf):
            return self.cast(type_, context)
        if isinstance(lists := self.whole.cast_in_place(type_, context), Gathered):
            return lists._replace(rows=lists.rows[self.rows])
        assert isinstance(lists, Lists)
        return _lists_at(lists, self.rows)

    def fields(self, context: Context) -> Mapping[str, Any] | None:
        if (fields := self.whole.fields(context)) is None:
            return None
        keep = np.isin(np.arange(len(self.whole)), self.rows)
        return {name: _chosen(values, keep) for name, values in fields.items()}


def _numbers_at(numbers: Numbers, rows: Times) -> Numbers:
    return Numbers(numbers.high[rows], None if numbers.low is None else numbers.low[rows])


def _lists_at(lists: Lists, rows: Times) -> Lists:
    lengths = np.diff(lists.offsets)[rows]
    offsets, items = offsets_of(lengths), lists.items
    places = np.repeat(lists.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
    if isinstance(items, Texts):
        items = Texts(items.strings.take(places))
    else:
        items = _numbers_at(items, places) if isinstance(items, Numbers) else items[places]
    return Lists(offsets, None if lists.null is None else lists.null[rows], items)

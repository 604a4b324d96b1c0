"""Several datasets as one. Each is cast alone, so a CSV file and JSON batches need no common storage type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data import Cast, Dataset, Lists, Numbers, Texts, to_arrow_array
from f3nb.data.columns.stored import Column
from f3nb.data.context import NO_OPTIONS, Context
from f3nb.data.rows import Rows
from f3nb.data.values import MAX_TIME, NO_TIME, Gathered, Mask, Times
from f3nb.ir.types import BOOL, DATETIME, EMPTY_LISTS, FLOAT, INT, STR, VECTOR, ListOf

_WIDEST_FIRST: tuple[str, ...] = (STR, DATETIME, FLOAT, INT, BOOL)
_WIDEST_FIRST = (*map(ListOf, _WIDEST_FIRST), EMPTY_LISTS, *_WIDEST_FIRST)


def holds(rows: Dataset, column: str) -> bool:
    """Under exactly that name, or nested."""
    return column in rows.names or ("." in column and rows.has(column))


class Part(NamedTuple):
    """Some rows. Several layers may have a column, but only one of them a value in any row."""

    layers: Sequence[Dataset]
    keep: Mask | None = None

    def having(self, column: str) -> list[Dataset]:
        return [layer for layer in self.layers if holds(layer, column)]

    @property
    def length(self) -> int:
        return len(self.layers[0]) if self.keep is None else int(np.count_nonzero(self.keep))

    @property
    def selection(self) -> Mask | slice:
        return slice(None) if self.keep is None else self.keep


def stack(name: str, columns: Sequence[str], parts: Sequence[Part]) -> Dataset:
    """The parts' rows in order. A column is null in the parts that lack it."""
    names = list(columns)
    rows = Rows(names, sum(part.length for part in parts), lambda position, _: _Stacked(names[position], parts))
    return Dataset(rows, name, None, NO_OPTIONS)


class _Stacked(Column):
    def __init__(self, name: str, parts: Sequence[Part]) -> None:
        super().__init__(sum(part.length for part in parts))
        self._name, self._parts = name, parts

    def type(self, context: Context) -> str | None:
        found = [layer.type_of(self._name) for part in self._parts for layer in part.having(self._name)]
        return next((type_ for type_ in _WIDEST_FIRST if type_ in found), None)

    def to_arrow(self, context: Context) -> pa.Array:
        type_ = self.type(context)
        return pa.nulls(len(self)) if type_ is None else to_arrow_array(self.cast(type_, context), type_)

    def cast_in_place(self, type_: str, context: Context) -> Cast | Gathered:
        if not isinstance(type_, ListOf):
            return self.cast(type_, context)
        # The runtime checks the lengths of vectors, among the rows that are kept.
        type_ = ListOf(FLOAT) if type_ == VECTOR else type_
        pieces: list[Lists] = []
        rows, before = np.full(len(self), -1), 0
        for place, part, layer in self._places():
            found = _gathered(layer.stored(self._name).cast_in_place(type_, layer.context_of(self._name)))
            own = found.rows[part.selection]
            np.copyto(rows[place], before + own, where=own >= 0)
            pieces += found.pieces
            before += sum(len(piece.offsets) - 1 for piece in found.pieces)
        return Gathered(pieces, rows)

    def lists(self, type_: ListOf, context: Context) -> Lists:
        raise TypeError("Stacked lists are read in place, since their parts may differ in width.")

    def numbers(self, type_: str, context: Context) -> Numbers:
        high = np.full(len(self), np.nan)
        low = None
        for place, part, layer in self._places():
            cast = layer.column(self._name, type_)
            assert isinstance(cast, Numbers)
            is_free = np.isnan(high[place])
            np.copyto(high[place], cast.high[part.selection], where=is_free)
            if cast.low is not None:
                low = np.zeros(len(high)) if low is None else low
                np.copyto(low[place], cast.low[part.selection], where=is_free)
        return Numbers(high, low if low is not None and low.any() else None)

    def texts(self, context: Context) -> Texts:
        pieces = [pa.nulls(0, pa.large_string())]
        for part in self._parts:
            if part.length and (layers := part.having(self._name)):
                strings = pc.coalesce(*(to_arrow_array(layer.column(self._name, STR), STR) for layer in layers))
                pieces.append(strings if part.keep is None else strings.filter(part.keep))
            else:
                pieces.append(pa.nulls(part.length, pa.large_string()))
        return Texts(pa.concat_arrays(pieces))

    def times(self, context: Context) -> Times:
        times = np.full(len(self), NO_TIME)
        for place, part, layer in self._places():
            own = layer.optional_times(self._name)[part.selection]
            np.copyto(times[place], own, where=times[place] == NO_TIME)
        if context.is_row_time and ((times == MAX_TIME).any() or (times == -MAX_TIME).any()):
            for _, _, layer in self._places():
                layer.times(self._name)  # Refuses a far time, which the cast made the first or last that can be held.
        return times

    def _places(self) -> list[tuple[slice, Part, Dataset]]:
        """Each layer that has values of this column, and where they go."""
        places, start = [], 0
        for part in self._parts:
            if length := part.length:
                places += [(slice(start, start + length), part, layer) for layer in part.having(self._name)]
            start += length
        return places


def _gathered(lists: Cast | Gathered) -> Gathered:
    if isinstance(lists, Gathered):
        return lists
    assert isinstance(lists, Lists)
    rows = np.arange(len(lists.offsets) - 1)
    return Gathered([lists], rows if lists.null is None else np.where(lists.null, -1, rows))

"""Named columns that are converted only when they are asked for."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from f3nb.data.columns import Column, times_to_arrow
from f3nb.data.context import NO_OPTIONS, Context, TimeOptions, row_number
from f3nb.data.results import arrow_to_pandas
from f3nb.data.storage import to_column
from f3nb.data.times import require_all
from f3nb.data.values import Numbers, Texts, Times
from f3nb.errors import DataError, did_you_mean
from f3nb.ir.types import DATETIME


@dataclass(frozen=True)
class Rows:
    """What every kind of input is opened as."""

    names: list[str]
    length: int
    load: Callable[[int, Context], Any]
    """The values of the column at a position, as anything that `to_column` takes."""
    locate: Callable[[int], str] = row_number
    frame: pd.DataFrame | None = None
    """The frame that the rows came from, if they came from pandas."""


class Dataset:
    """Rows that do not change. Threads may share one: at worst, two of them convert the same column."""

    def __init__(self, rows: Rows, name: str, time: str | None, options: TimeOptions) -> None:
        self.name = name
        self.names = rows.names
        self._rows, self._options = rows, options
        self._columns: dict[int, Column] = {}
        self._time = None if time is None else self._position(time)

    def __len__(self) -> int:
        return self._rows.length

    def __repr__(self) -> str:
        return f"<Dataset {self._subject}: {len(self):,} rows, {len(self.names):,} columns>"

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(len(self)) if self._rows.frame is None else self._rows.frame.index

    def reopened(self, name: str, time: str | None, options: TimeOptions) -> Dataset:
        """The same rows. Whatever is given replaces what this was opened with."""
        old = self._options
        options = TimeOptions(
            options.unit or old.unit,
            options.timezone or old.timezone,
            old.dayfirst if options.dayfirst is None else options.dayfirst,
        )
        if name in ("", self.name) and time is None and options == old:
            return self
        other = copy.copy(self)
        other.name = name or self.name
        if options != old:
            other._options, other._columns = options, {}
        if time is not None:
            other._time = other._position(time)
        return other

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def resolve(self, name: str) -> str:
        """The exact name, or else the only one that differs in case or surrounding spaces."""
        return self.names[self._position(name)]

    def type_of(self, name: str) -> str | None:
        """The column's type, or None if neither its values nor its storage tell."""
        position = self._position(name)
        if position == self._time:
            return DATETIME
        column, context = self._open(position)
        return column.type(context)

    def column(self, name: str, type: str) -> Numbers | Texts:
        """The column cast to a type, without loss."""
        column, context = self._open(self._position(name))
        return column.cast(type, context)

    def array(self, name: str) -> pa.Array:
        """The column in its own type."""
        return self._to_arrow(self._position(name))

    def times(self, name: str) -> Times:
        """UTC nanoseconds. A missing time is an error."""
        return self._times(self._position(name))

    def survives_arrow(self) -> bool:
        """Whether `to_arrow` reads back the same under every type. A CSV file's "1.50", for one, does not."""
        columns = (self._open(position)[0] for position in range(len(self.names)))
        return self._options == NO_OPTIONS and all(column.survives_arrow for column in columns)

    def to_arrow(self) -> pa.Table:
        if not self.names:
            return pa.table({"rows": pa.nulls(len(self))}).select([])
        return pa.Table.from_arrays([self._to_arrow(position) for position in range(len(self.names))], self.names)

    def to_pandas(self) -> pd.DataFrame:
        original = self._rows.frame
        if original is None:
            columns = {position: _to_pandas(self._to_arrow(position)) for position in range(len(self.names))}
            return pd.DataFrame(columns, index=self.index, copy=False).set_axis(self.names, axis="columns")
        frame = original.copy(deep=False)
        for position, dtype in enumerate(original.dtypes):
            # The zone must go into the frame, or the next reader would take its times for UTC.
            if position == self._time or (self._options.timezone is not None and self._holds_times(position, dtype)):
                frame.isetitem(position, arrow_to_pandas(self._to_arrow(position)))
        return frame

    def _holds_times(self, position: int, dtype: Any) -> bool:
        if dtype.kind == "O":
            return pd.api.types.infer_dtype(self._rows.load(position, self._context(position))) in ("date", "datetime")
        return bool(dtype.kind == "M")

    @property
    def _subject(self) -> str:
        return self.name or "the data"

    def _matches(self, name: str) -> list[int]:
        if self.names.count(name) == 1:
            return [self.names.index(name)]
        if name in self.names:
            return [position for position, known in enumerate(self.names) if known == name]
        folded = str(name).strip().casefold()
        return [position for position, known in enumerate(self.names) if known.strip().casefold() == folded]

    def _position(self, name: str) -> int:
        matches = self._matches(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            found = ", ".join(repr(self.names[position]) for position in matches)
            raise DataError(f"Several columns of {self._subject} match {name!r}: {found}. Rename all but one.")
        if name is not None and name in self.index.names:
            raise DataError(f"{name!r} is the index of {self._subject}, not a column. Call .reset_index() first.")
        raise DataError(f"There is no column {name!r} in {self._subject}. {did_you_mean(name, self.names)}")

    def _context(self, position: int) -> Context:
        return Context(f"column {self.names[position]!r} of {self._subject}", self._rows.locate, self._options)

    def _open(self, position: int) -> tuple[Column, Context]:
        context = self._context(position)
        if position not in self._columns:
            self._columns[position] = to_column(self._rows.load(position, context), context)
        return self._columns[position], context

    def _times(self, position: int) -> Times:
        column, context = self._open(position)
        return require_all(column.times(context), context)

    def _to_arrow(self, position: int) -> pa.Array:
        if position == self._time:
            return times_to_arrow(self._times(position))
        column, context = self._open(position)
        return column.to_arrow(context)


def _to_pandas(array: pa.Array) -> Any:
    if not array.null_count and (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)):
        return array.to_numpy(zero_copy_only=False, writable=True)
    return arrow_to_pandas(array)

"""Named columns as their input stores them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from f3nb.data.context import Context, row_number
from f3nb.errors import DataError


@dataclass
class Rows:
    """What every kind of input is opened as."""

    names: list[str]
    length: int
    load: Callable[[int, Context], Any]
    """The values of the column at a position, as anything that `to_column` takes."""
    locate: Callable[[int], str] = row_number
    frame: pd.DataFrame | None = None
    """The frame that the rows came from, if they came from pandas."""
    values: int | None = None
    """How many values there are, if rows may leave columns out."""
    ranges: Mapping[str, bool] = field(default_factory=dict)
    """The indexes that pandas stored as a range, and whether that still fits the rows, and so is a column."""
    schema: pa.Schema | None = None
    """The columns' types, if they came from Arrow."""
    held: Mapping[str, Any] | None = None
    """What `load` gives, by name, if all of it is at hand."""

    @classmethod
    def of(cls, columns: Mapping[str, Any], length: int, locate: Callable[[int], str] = row_number) -> Rows:
        return cls(list(columns), length, functools.partial(_load_from, list(columns.values())), locate)

    @classmethod
    def of_arrow(cls, table: pa.Table | pa.RecordBatch) -> Rows:
        return cls(table.schema.names, table.num_rows, lambda position, _: table.column(position), schema=table.schema)

    def loaded(self, context_of: Callable[[int], Context]) -> Rows:
        """Without closures, so that they can be pickled. A column that cannot be read keeps its error."""
        columns: list[Any] = []
        for position in range(len(self.names)):
            try:
                columns.append(self.load(position, context_of(position)))
            except DataError as error:
                columns.append(error)
        return Rows(self.names, self.length, functools.partial(_load_from, columns), values=self.values)


def _load_from(loaded: list[Any], position: int, _: Context) -> Any:
    if isinstance(loaded[position], DataError):
        raise loaded[position]
    return loaded[position]

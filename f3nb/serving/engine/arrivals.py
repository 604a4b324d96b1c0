"""When posted rows arrived, which stands in for a `known_at` field that they left out.

Each batch is stored with notes: its arrival, and which of its nulls were sent as such. Stamps are made from them
whenever rows are read. So a feature that is deployed later gets stamps too, and a rollback leaves none behind.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Iterable, Mapping
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data.values import NO_TIME, Mask, Times, to_mask
from f3nb.errors import DataError, brief
from f3nb.ir.reads import Layout
from f3nb.names import folded
from f3nb.serving.engine.fields import spellings
from f3nb.serving.engine.posted import Posted

# Notes are columns whose names start with this.
_NOTE: Final = "\0"
_ARRIVAL, _SENT_NULL = f"{_NOTE}arrival", f"{_NOTE}null "


def stamped_columns(layouts: Iterable[Layout]) -> frozenset[str]:
    """A row must bring its time, also where that is its `known_at`."""
    return frozenset(it.known_at for it in layouts if it.known_at and folded(it.known_at) != folded(it.time or ""))


def with_notes(arrays: Mapping[str, pa.Array], rows: Posted, fields: Mapping[str, str]) -> pa.Table:
    """A batch that arrives now. `fields` has the name that each column has in the rows."""
    if reserved := [name for name in arrays if is_note(name)]:
        raise DataError(f"The name of the field {brief(reserved[0])} starts with a NUL character. Rename it.")
    notes = {_ARRIVAL: pa.repeat(pa.scalar(time.time_ns(), pa.timestamp("ns", "UTC")), len(rows))}
    for column, array in arrays.items():
        if array.null_count and (sent := rows.count(fields[column])) > len(rows) - array.null_count:
            is_sent_null = array.is_null()
            if sent < len(rows):
                is_sent_null = pc.and_(is_sent_null, rows.having(fields[column]))
            # The same bits serve as the values and as their validity: true, or else null.
            notes[_SENT_NULL + column] = pa.Array.from_buffers(pa.bool_(), len(rows), [is_sent_null.buffers()[1]] * 2)
    return pa.table({**arrays, **notes})


def is_note(column: str) -> bool:
    return column.startswith(_NOTE)


def without_notes(table: pa.Table) -> pa.Table:
    return table.select([at for at, name in enumerate(table.schema.names) if not is_note(name)])


def stamps(table: pa.Table, column: str) -> Times:
    """The arrival of each row that left this column out, and NO_TIME for the others."""
    return np.where(_left_out(table, column), _arrivals(table), NO_TIME)


def count_unstamped(table: pa.Table, column: str) -> int:
    """The rows without this column that were stored before arrivals were."""
    return int(np.count_nonzero(_left_out(table, column) & (_arrivals(table) == NO_TIME)))


def _arrivals(table: pa.Table) -> Times:
    if _ARRIVAL not in table.schema.names:
        return np.full(len(table), NO_TIME)
    return np.asarray(table[_ARRIVAL].cast(pa.int64()).fill_null(NO_TIME))


def _left_out(table: pa.Table, column: str) -> Mask:
    own, nulls = folded(column), spellings(column)
    given = [
        to_mask(values.combine_chunks().is_valid())
        for name, values in zip(table.schema.names, table.columns, strict=True)
        if folded(name) == own or (name.startswith(_SENT_NULL) and folded(name.removeprefix(_SENT_NULL)) in nulls)
    ]
    return ~functools.reduce(np.logical_or, given, np.zeros(len(table), np.bool_))

"""Many small batches of a log as one, which is smaller and quicker to read. No cast reads a value otherwise."""

from __future__ import annotations

import contextlib
import datetime
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data import Dataset, open_dataset
from f3nb.data.batches import FEW_ROWS
from f3nb.data.columns.copies import PLAIN_CLASSES
from f3nb.data.columns.lists import is_list_type
from f3nb.data.columns.sequences import plain_times
from f3nb.data.inputs import open_held
from f3nb.data.values import EXACT_LIMIT
from f3nb.errors import DataError
from f3nb.names import folded

# Batches that would fill more cells than this gain little by merging, and may be mostly nulls afterwards.
_MOST_CELLS = 2**22
# Lists are read where they lie, so merging would leave two copies of them.
_MOST_LIST_BYTES = 2**20
_DEEPEST_FIELD = 4
_MIXABLE = PLAIN_CLASSES | {np.float32, np.datetime64}


def merged(batches: list[Dataset]) -> list[Dataset]:
    """As few as can hold the same rows."""
    names = set(itertools.chain.from_iterable(batch.names for batch in batches))
    if _has_twins(names) or len(names) * sum(map(len, batches)) > _MOST_CELLS:
        return batches
    runs = itertools.groupby(batches, _is_simple)
    return _in_arrow([it for is_simple, run in runs for it in (_joined(list(run)) if is_simple else run)])


def _has_twins(names: Collection[str]) -> bool:
    """Names that differ only in case would split one column in two."""
    return len(set(map(folded, names))) < len(names)


def _is_simple(batch: Dataset) -> bool:
    """Whether its columns are lists and short, flat arrays."""
    for values in batch.held.values():
        if values.__class__ is not list and (values.__class__ is not np.ndarray or values.ndim != 1):
            return False
    return bool(batch.held) and (len(batch) <= FEW_ROWS or set(map(type, batch.held.values())) == {list})


def _joined(batches: list[Dataset]) -> list[Dataset]:
    """Without converting them first, which takes longer for one row than for a hundred."""
    lengths, held = list(map(len, batches)), [batch.held for batch in batches]
    columns = {
        name: _end_to_end([each.get(name) for each in held], lengths)
        for name in dict.fromkeys(itertools.chain.from_iterable(held))
    }
    if not _fields_agree(columns, 0):
        return batches
    return [open_held(columns, sum(lengths), batches[0].name)]


def _end_to_end(parts: Sequence[Any], lengths: Sequence[int]) -> Any:
    classes = set(map(type, parts))
    if classes == {np.ndarray} and len({part.dtype for part in parts}) == 1:
        return np.concatenate(parts)
    if classes != {list}:
        parts = [[None] * length if part is None else part for part, length in zip(parts, lengths, strict=True)]
    return _packed(list(itertools.chain.from_iterable(parts)))


def _packed(values: list[Any]) -> Any:
    """As an array, if that is quick and loses nothing."""
    if values[0].__class__ in (datetime.datetime, pd.Timestamp):
        times = plain_times(values)
        return values if times is None else times.view("M8[ns]")
    if (class_ := values[0].__class__) in (int, float) and set(map(type, values)) == {class_}:
        with contextlib.suppress(OverflowError):
            return np.array(values, np.int64 if class_ is int else np.float64)
    return values


def _fields_agree(columns: Mapping[str, Iterable[Any]], depth: int) -> bool:
    """Whether each column, and each field nested in one, reads in these rows together as it did in each alone."""
    for values in columns.values():
        if isinstance(values, np.ndarray) or (classes := set(map(type, values)) - {type(None)}) <= _MIXABLE:
            continue
        if len(classes) > 1:
            return False
        if issubclass(classes.pop(), Mapping):
            dicts = [value for value in values if value is not None]
            keys = set(itertools.chain.from_iterable(dicts))
            if depth == _DEEPEST_FIELD or len(keys) * len(dicts) > _MOST_CELLS or not set(map(type, keys)) <= {str}:
                return False
            if _has_twins(keys) or any("." in name for name in columns):
                return False
            if not _fields_agree({key: [it.get(key) for it in dicts] for key in keys}, depth + 1):
                return False
    return True


def _in_arrow(batches: list[Dataset]) -> list[Dataset]:
    """As one, if one type holds each column's values."""
    with contextlib.suppress(DataError, pa.ArrowException):
        if all(batch.survives_arrow() for batch in batches):
            tables = [batch.to_arrow() for batch in batches]
            list_bytes = sum(column.nbytes for table in tables for column in table if is_list_type(column.type))
            if list_bytes > _MOST_LIST_BYTES:
                return batches
            stored = {(field.name, field.type) for table in tables for field in table.schema if field.type != pa.null()}
            mixed = {name for name, count in Counter(name for name, _ in stored).items() if count > 1}
            floats = {name for name, type_ in stored if pa.types.is_float64(type_)}
            table = pa.concat_tables([_widened(table, mixed, floats) for table in tables], promote_options="default")
            return [open_dataset(table.combine_chunks(), name=batches[0].name)]
    return batches


def _widened(table: pa.Table, mixed: set[str], floats: set[str]) -> pa.Table:
    """With the mixed columns in the widest type of their kind."""
    for position, name in enumerate(table.schema.names if mixed else ()):
        if name in mixed:
            table = table.set_column(position, name, _widest(table.column(position), name in floats))
    return table


def _widest(column: pa.ChunkedArray, is_beside_floats: bool) -> pa.ChunkedArray:
    stored, is_ = column.type, pa.types
    if is_.is_integer(stored) and is_beside_floats:
        floats = column.cast(pa.float64(), safe=False)
        return floats if (pc.max(pc.abs(floats)).as_py() or 0) < EXACT_LIMIT else column
    if is_.is_integer(stored):
        return column.cast(pa.int64())
    if is_.is_timestamp(stored):
        return column.cast(pa.timestamp("ns", stored.tz))
    values = stored.value_type if is_.is_dictionary(stored) else stored
    return column.cast(pa.large_string()) if is_.is_string(values) or is_.is_large_string(values) else column

"""Copies of a caller's rows, for whatever keeps them after the call.

Copy-on-write and Arrow's immutability are not enough: a frame can lie over an array that its owner fills again.
"""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data.columns.lists import holds_plain_numbers
from f3nb.data.columns.packed import packed_cells, packed_chunks, packed_matrix
from f3nb.data.columns.storage import is_polars, polars_values

_SEQUENCES: Final = (list, bytearray, np.ndarray, pd.Series, pd.api.extensions.ExtensionArray)
_MUTABLE: Final = (Mapping, *_SEQUENCES)
# The usual classes of values that hold no others and cannot be changed.
PLAIN_CLASSES: Final = frozenset(
    {type(None), bool, int, float, str, datetime.datetime, pd.Timestamp, np.int64, np.float64}
)


def private_copy(data: Any) -> Any:
    """Rows that `open_dataset` reads as it would `data` now, whatever is changed later. A path stays as it is."""
    if isinstance(data, pd.DataFrame):
        return _frame(data)
    if isinstance(data, pa.RecordBatchReader):
        data = data.read_all()
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.Table.from_arrays(list(map(_arrow, data.columns)), data.schema.names) if data.num_columns else data
    if isinstance(data, Mapping):
        return {name: private_column(values) for name, values in data.items()}
    if isinstance(data, list | tuple):
        # Opening gathers the rows' values into columns of its own.
        values = itertools.chain.from_iterable(row.values() for row in data if isinstance(row, dict | Mapping))
        return _cells(data) if _any_mutable(values) else data
    if is_polars(data) and hasattr(data, "lazy"):
        return {
            series.name: private_column(series) for series in (data.collect() if hasattr(data, "collect") else data)
        }
    return data


def _frame(original: pd.DataFrame) -> pd.DataFrame:
    frame = original.copy()
    for position, dtype in enumerate(original.dtypes.tolist()):
        # What pandas' deep copy still shares.
        if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype | pd.ArrowDtype):
            frame.isetitem(position, private_column(original.iloc[:, position].array))
        elif isinstance(dtype, np.dtypes.ObjectDType) and _any_mutable(cells := original.iloc[:, position].to_numpy()):
            frame.isetitem(position, private_column(cells))
    return frame


def private_column(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        if values.ndim == 2 and holds_plain_numbers(values):
            return packed_matrix(values)
        if values.dtype != object or values.ndim != 1 or not _any_mutable(values):
            return values.copy()
        if not isinstance(values, np.ma.MaskedArray) and (lists := packed_cells(values)) is not None:
            return pd.arrays.ArrowExtensionArray(lists)
        copied = values.copy()
        np.asarray(copied)[:] = np.fromiter(_cells(np.asarray(values)), object)
        return copied
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _arrow(values)
    if isinstance(values, pd.Series | pd.Index):
        return private_column(values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array)
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        chunks = _arrow(values.__arrow_array__())
        is_string = isinstance(values.dtype, pd.StringDtype)
        return values.dtype.__from_arrow__(chunks) if is_string else pd.arrays.ArrowExtensionArray(chunks)
    if isinstance(values, pd.Categorical):
        used = values.remove_unused_categories() if len(values.categories) > len(values) else values
        categories = pd.Index(private_column(used.categories), used.categories.dtype, copy=False, tupleize_cols=False)
        return pd.Categorical.from_codes(used.codes.copy(), categories, used.ordered, validate=False)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values.copy()
    if is_polars(values) and hasattr(values, "to_list"):
        return private_column(polars_values(values))
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        if not _any_mutable(values):
            return list(values)
        return _cells(values) if (lists := packed_cells(values)) is None else lists
    return values


def _arrow(values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Takes only the memory that these rows need, even if they are a slice of many."""
    stored, is_ = values.type, pa.types
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    if (lists := packed_chunks(chunks)) is not None:
        return pa.chunked_array([lists])
    can_decode = is_.is_dictionary(stored) and not is_.is_string_view(stored.value_type)
    if can_decode and sum(len(chunk.dictionary) for chunk in chunks) > len(values):
        return _arrow(pa.chunked_array([chunk.dictionary_decode() for chunk in chunks]))
    copies = [pa.concat_arrays([chunk]) for chunk in chunks]
    if not (is_.is_primitive(stored) or is_.is_string(stored) or is_.is_large_string(stored)):
        # Joining leaves dictionaries and the text behind views where they were, at any depth.
        copies = [chunk.copy_to(pa.default_cpu_memory_manager()) for chunk in copies]
    return pa.chunked_array(copies, stored)


def private_cells(values: list[object]) -> list[object]:
    """The list itself, or one of copies if any value can be changed."""
    return _cells(values) if _any_mutable(values) else values


def are_plain(values: Iterable[object]) -> bool:
    return PLAIN_CLASSES.issuperset(map(type, values))


def _any_mutable(values: Iterable[object]) -> bool:
    return any(issubclass(class_, _MUTABLE) for class_ in set(map(type, values)) - PLAIN_CLASSES)


def _cells(values: Iterable[object]) -> list[object]:
    """Follows nested fields without recursion, since they may be of any depth or hold themselves."""
    cells = dict[object, object](enumerate(values))
    # With its copy, each original is kept, so that no other takes its ID.
    copies: dict[int, tuple[object, dict[object, object]]] = {}
    pending = [cells]
    while pending:
        fields = pending.pop()
        for name, value in fields.items():
            if isinstance(value, Mapping):
                if id(value) not in copies:
                    pending.append(dict(value))
                    copies[id(value)] = value, pending[-1]
                fields[name] = copies[id(value)][1]
            elif isinstance(value, _SEQUENCES):
                fields[name] = value.copy()
    return list(cells.values())

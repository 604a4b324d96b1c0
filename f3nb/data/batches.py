"""Copies of a caller's rows by column, made quickly enough for a single row.

A few values become a list of Python's own, which is quicker to cast and to join with others than any array is.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, Final, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.data.columns.copies import PLAIN_CLASSES, are_plain, private_cells, private_column
from f3nb.data.columns.nested import split_fields
from f3nb.data.columns.sequences import plain_times
from f3nb.data.columns.storage import is_polars, polars_values

Each: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
_Copier: TypeAlias = Callable[[Any], Any]
# The columns by name, and the number of rows.
_Found: TypeAlias = tuple[dict[Any, Any], int] | None

FEW_ROWS: Final = 16
_DEEPEST_FIELD: Final = 4
_LISTED_NUMPY: Final = frozenset(map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f8"]))
_LISTED_ARROW: Final = frozenset(
    type_.id for type_ in [*map(pa.from_numpy_dtype, _LISTED_NUMPY), pa.string(), pa.large_string(), pa.string_view()]
)
_LISTED_POLARS: Final = frozenset(
    ["Boolean", "Float64", "String", "Categorical", "Enum", "Null"]
    + [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
)
_NUMPY_POLARS: Final = ("Datetime", "Float32")
_TIMES: Final = {unit: np.dtype(f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")}
_NULLABLE: Final = (
    pd.arrays.IntegerArray,
    pd.arrays.FloatingArray,
    pd.arrays.BooleanArray,
    pd.arrays.ArrowExtensionArray,
)
_TEXT: Final = frozenset({str})
_ARROW_TABLES: Final = (pa.Table, pa.RecordBatch)
# Taking a schema apart costs as much as reading a row. Hashing one does too.
_recent_schemas: deque[tuple[pa.Schema, list[str], list[_Copier]]] = deque(maxlen=8)


def copied_columns(data: Any, each: Each) -> _Found:
    """None for what is unusual, or needs its own form for an error."""
    class_ = data.__class__
    if class_ is dict:
        found = _of_dict(data)
    elif class_ is list:
        found = _of_records(data)
    elif class_ in _ARROW_TABLES:
        found = _of_arrow(data)
    elif isinstance(data, pd.DataFrame):
        found = _of_pandas(data, each)
    else:
        found = _of_polars(data) if class_.__name__ == "DataFrame" and is_polars(data) else None
    return found if found and found[0] and found[1] and _TEXT.issuperset(map(type, found[0])) else None


def _named(names: list[Any], columns: Iterable[Any], length: int) -> _Found:
    by_name = dict(zip(names, columns))  # noqa: B905  # A keyword doubles the time.
    return (by_name, length) if len(by_name) == len(names) else None


def _of_dict(data: dict[Any, Any]) -> _Found:
    copies, length = {}, -1
    for name, values in data.items():
        if values.__class__ is list:
            is_plain = values[0].__class__ in PLAIN_CLASSES if len(values) == 1 else are_plain(values)
            copies[name] = values.copy() if is_plain else private_column(values)
        elif values.__class__ is np.ndarray and values.ndim:
            copies[name] = _of_numpy(values)
        else:
            return None
        if len(values) != length:
            if length >= 0:
                return None
            length = len(values)
    return copies, length


def _of_numpy(values: NDArray[Any]) -> Any:
    if values.ndim != 1 or len(values) > FEW_ROWS:
        return private_column(values)
    if values.dtype in _LISTED_NUMPY:
        return values.tolist()
    return private_column(values.tolist()) if values.dtype.kind == "O" else values.copy()


def _of_records(records: list[Any]) -> _Found:
    if len(records) == 1 and (row := records[0]).__class__ is dict and are_plain(row.values()):
        return {name: [value] for name, value in row.items()}, 1
    if set(map(type, records)) != {dict}:
        return None
    columns: dict[Any, Any] = {}
    for name, field in split_fields(records, text_may_be_dates=False).items():
        values = private_cells(field.values)
        columns[name] = values if field.rows is None else field._replace(values=values)
    return columns, len(records)


def _of_arrow(table: pa.Table | pa.RecordBatch) -> _Found:
    if (length := table.num_rows) > FEW_ROWS:
        return None
    schema = table.schema
    for known, names, copiers in _recent_schemas.copy():  # noqa: B007
        if known.equals(schema):
            break
    else:
        names, copiers = schema.names, list(map(_arrow_copier, schema.types))
        _recent_schemas.appendleft((schema, names, copiers))
    return _named(names, map(operator.call, copiers, table.columns), length)


def _arrow_copier(stored: pa.DataType) -> _Copier:
    if _is_listed(stored):
        return _arrow_list
    return _arrow_numpy if pa.types.is_timestamp(stored) or pa.types.is_float32(stored) else private_column


def _is_listed(stored: pa.DataType, depth: int = 0) -> bool:
    """Whether Python's values hold all that it does."""
    if pa.types.is_struct(stored):
        return depth < _DEEPEST_FIELD and len(stored) > 0 and all(_is_listed(it.type, depth + 1) for it in stored)
    return (stored.value_type if pa.types.is_dictionary(stored) else stored).id in _LISTED_ARROW


def _arrow_list(values: pa.Array | pa.ChunkedArray) -> Any:
    try:
        return [values[0].as_py()] if len(values) == 1 else values.to_pylist()
    except ValueError:  # Text that is not Unicode, or two fields with one name.
        return private_column(values)


def _arrow_numpy(values: pa.Array | pa.ChunkedArray) -> Any:
    return values.to_numpy(zero_copy_only=False).copy()


def _of_pandas(frame: pd.DataFrame, each: Each) -> _Found:
    # A named index has an error of its own.
    if (index := frame.index).nlevels > 1 or index.name is not None or not (length := len(index)):
        return None
    labels, is_few = frame.columns, length <= FEW_ROWS
    is_arrow = labels.__class__ is pd.Index and isinstance(labels.array, pd.arrays.ArrowStringArray)
    names = labels.array.__arrow_array__().to_pylist() if is_arrow else list(map(str, labels.tolist()))
    columns: list[Any] = [None] * len(names)
    for positions, block in _blocks(frame):
        if block.ndim == 1:
            columns[positions[0]] = _few_of_pandas(block) if is_few else block
            continue
        if block.__class__ is pd.arrays.DatetimeArray:
            block = block.asi8.view(_TIMES[block.unit])
        if is_few and block.__class__ is np.ndarray:
            block = block.tolist() if block.dtype in _LISTED_NUMPY else _each_row(block)
        elif is_few:
            block = block.copy()
        for row, position in enumerate(positions):
            columns[position] = block[row]
    return _named(names, columns if is_few else each(private_column, columns), length)


def _each_row(matrix: NDArray[Any]) -> Any:
    return list(map(_of_numpy, matrix)) if matrix.dtype.kind == "O" else matrix.copy()


def _blocks(frame: pd.DataFrame) -> list[tuple[list[int], Any]]:
    """The arrays that pandas stores, each with the positions of its columns. A matrix has a row for each."""
    try:
        # Not public, but making a Series of one column takes as long as a score.
        return [(block.mgr_locs.as_array.tolist(), block.values) for block in frame._mgr.blocks]
    except AttributeError:
        columns = [it.to_numpy()[None] if isinstance(it.dtype, np.dtype) else it.array for _, it in frame.items()]
        return [([position], values) for position, values in enumerate(columns)]


def _few_of_pandas(values: Any) -> Any:
    if values.__class__ is pd.arrays.ArrowStringArray:
        return _arrow_list(values.__arrow_array__())
    if values.__class__ is pd.Categorical and isinstance(values.categories.dtype, pd.StringDtype):
        return [None if code < 0 else values.categories[code] for code in values.codes.tolist()]
    return _few_of_any(values.__arrow_array__() if isinstance(values, _NULLABLE) else values)


def _few_of_any(values: Any) -> Any:
    copier = _arrow_copier(values.type) if isinstance(values, pa.Array | pa.ChunkedArray) else private_column
    return copier(values)


def _of_polars(frame: Any) -> _Found:
    if not 0 < (length := frame.height) <= FEW_ROWS:
        return None
    others, gives_rows = {}, True
    for position, dtype in enumerate(frame.dtypes):
        if (kind := dtype.__class__.__name__) not in _LISTED_POLARS:
            series = frame.to_series(position)
            values = others[position] = (
                series.to_numpy().copy() if kind in _NUMPY_POLARS else _few_of_any(polars_values(series))
            )
            # Polars panics at a time that Python cannot hold.
            gives_rows &= kind == "Datetime" and dtype.time_zone in (None, "UTC") and plain_times(values) is not None
    if gives_rows:
        columns: list[Any] = list(map(list, zip(*frame.rows())))  # noqa: B905
    else:
        columns = [None if at in others else series.to_list() for at, series in enumerate(frame.get_columns())]
    for position, values in others.items():
        columns[position] = values
    return _named(frame.columns, columns, length)

"""Recognises how a sequence of values is stored: NumPy, pandas, Arrow, Polars or Python objects."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from f3nb.data.columns import (
    TOO_BIG,
    ArrowColumn,
    Column,
    DatedTextColumn,
    NumberColumn,
    PartlyNarrowColumn,
    TextColumn,
    TimeColumn,
    WideNumberColumn,
)
from f3nb.data.context import Context
from f3nb.data.narrow_floats import EPSILONS
from f3nb.data.time_text import parse_times
from f3nb.data.values import EXACT_LIMIT
from f3nb.ir.types import BOOL, DATETIME, FLOAT, INT, MAX_INT, MIN_INT, STR, in_words, kind

_OTHER: Final = "neither a number, text nor a time"
_OBJECT_TYPES: Final = (
    (bool | np.bool_, BOOL),
    (np.timedelta64, _OTHER),
    (int | np.integer, INT),
    (float | np.floating | Decimal, FLOAT),
    (str, STR),
    (datetime.date | np.datetime64, DATETIME),
)
_NEVER_NULL: Final = frozenset({bool, int, str, datetime.datetime})


def is_polars(data: object) -> bool:
    return any(base.__module__.startswith("polars.") for base in type(data).__mro__)


def to_column(values: Any, context: Context) -> Column:
    if isinstance(values, Column):
        return values
    if isinstance(values, np.ndarray):
        return _from_numpy(values, context)
    if isinstance(values, pd.Series | pd.Index):
        return _from_pandas(values.array, context)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return _from_pandas(values, context)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return from_arrow(values)
    if is_polars(values) and hasattr(values, "to_list"):
        if str(values.dtype) in ("Object", "Int128", "UInt128"):
            return from_objects(values.to_list(), context)
        return from_arrow(values.to_arrow())
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        return from_objects(values, context)
    raise context.error(f"must be a list or an array of values, not {type(values).__name__}.")


def _from_numpy(array: NDArray[Any], context: Context) -> Column:
    if array.ndim != 1:
        raise context.error(f"must be a flat array of values, not one of shape {array.shape}.")
    if isinstance(array, np.ma.MaskedArray):
        masked = zip(array.data, np.ma.getmaskarray(array), strict=True)
        return from_objects([None if hidden else value for value, hidden in masked], context)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype.kind in "biuf":
        return NumberColumn(array)
    if array.dtype.kind == "M":
        return TimeColumn(array, has_zone=False)
    return from_objects(list(array) if array.dtype.kind == "m" else array.tolist(), context)


def _from_pandas(array: Any, context: Context) -> Column:
    if isinstance(array, pd.arrays.DatetimeArray):
        return TimeColumn(array.to_numpy(f"datetime64[{array.unit}]"), has_zone=array.tz is not None)
    if isinstance(array, pd.Categorical) and array.categories.dtype == object:
        return from_objects(array.tolist(), context)
    if hasattr(array, "__arrow_array__"):
        return from_arrow(array.__arrow_array__())
    if isinstance(array, pd.Categorical):
        return from_arrow(pa.array(array))
    return _from_numpy(np.asarray(array), context)


def from_arrow(array: pa.Array | pa.ChunkedArray) -> Column:
    if isinstance(array, pa.ChunkedArray):
        if array.num_chunks > 1 and pa.types.is_string(array.type):
            array = array.cast(pa.large_string())  # Together, the chunks may pass 2 GB.
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    stored, is_ = array.type, pa.types
    if _is_text(stored):
        return TextColumn(array)
    if is_.is_integer(stored) or is_.is_boolean(stored):
        if not array.null_count:
            return NumberColumn(array.to_numpy(zero_copy_only=False))
        filled = array.fill_null(False if is_.is_boolean(stored) else 0)
        return NumberColumn(filled.to_numpy(zero_copy_only=False), array.is_null().to_numpy(zero_copy_only=False))
    if is_.is_floating(stored):
        return NumberColumn(array.to_numpy(zero_copy_only=False))
    if is_.is_timestamp(stored) or is_.is_date(stored):
        return TimeColumn(array.to_numpy(zero_copy_only=False), has_zone=getattr(stored, "tz", None) is not None)
    if is_.is_dictionary(stored):
        if _is_text(stored.value_type) and len(array.dictionary) <= len(array):
            return TextColumn(array)
        entries = array.dictionary
        return from_arrow(
            (entries.cast(pa.large_string()) if is_.is_string_view(entries.type) else entries).take(array.indices)
        )
    if is_.is_decimal(stored):
        return WideNumberColumn(array.to_pylist(), array, INT if stored.scale <= 0 else FLOAT)
    if is_.is_string_view(stored) or is_.is_binary(stored) or is_.is_large_binary(stored):
        try:
            return TextColumn(array.cast(pa.large_string()))
        except pa.ArrowInvalid:
            return ArrowColumn(array)
    if is_.is_run_end_encoded(stored):
        return from_arrow(pc.run_end_decode(array))
    return ArrowColumn(array)


def _is_text(stored: pa.DataType) -> bool:
    return bool(pa.types.is_large_string(stored) or pa.types.is_string(stored))


def from_objects(values: Sequence[Any], context: Context, *, text_may_be_dates: bool = False) -> Column:
    classes = set(map(type, values)) - {type(None)}
    if classes == {float}:
        return NumberColumn(np.array(values, np.float64))
    if not classes <= _NEVER_NULL:
        values = [None if _is_null(value) else value for value in values]
        classes = set(map(type, values)) - {type(None)}
    types = set(map(_type_of_class, classes))
    if not types:
        return ArrowColumn(pa.nulls(len(values)))
    if types == {STR}:
        return (DatedTextColumn if text_may_be_dates else TextColumn)(_strings(values, context))
    if types == {BOOL}:
        return from_arrow(pa.array(values, pa.bool_()))
    if types <= {BOOL, INT, FLOAT}:
        numbers = from_numbers(values if classes <= {int, float} else list(map(_python_number, values)), context)
        if classes.isdisjoint(EPSILONS):
            return numbers
        return PartlyNarrowColumn(numbers, np.array([EPSILONS.get(type(value), 0.0) for value in values]))
    if types <= {DATETIME, STR}:
        return _from_times(values, context)
    if types == {_OTHER}:
        try:
            return from_arrow(pa.array(values))
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            pass
    raise _mixture(values, context)


def _is_null(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return not math.isfinite(value)
    if isinstance(value, Decimal):
        return not value.is_finite()
    return value is None or value is pd.NA or value is pd.NaT or (isinstance(value, np.datetime64) and np.isnat(value))


def _type_of_class(class_: type) -> str:
    return next((type_ for classes, type_ in _OBJECT_TYPES if issubclass(class_, classes)), _OTHER)


def _strings(values: Sequence[str | None], context: Context) -> pa.Array:
    try:
        return pa.array(values, pa.large_string())
    except UnicodeError as error:
        text = error.args[1]
        raise context.bad_value(values.index(text), text, "which is not valid Unicode. Correct it.") from None


def _python_number(value: Any) -> int | float | None:
    if value is None:
        return None
    is_whole_decimal = isinstance(value, Decimal) and value == value.to_integral_value() and abs(value) <= MAX_INT
    return int(value) if is_whole_decimal or isinstance(value, int | np.integer | np.bool_) else float(value)


def from_numbers(values: Sequence[int | float | None], context: Context) -> Column:
    """Python ints and floats, in the narrowest storage that keeps the ints exact."""
    integers = [value for value in values if isinstance(value, int)]
    least, greatest = min(integers, default=0), max(integers, default=0)
    if len(integers) + values.count(None) == len(values) and least >= MIN_INT and greatest <= MAX_INT:
        if greatest < 2**63 or least >= 0:
            return from_arrow(pa.array(values, pa.int64() if greatest < 2**63 else pa.uint64()))
        return WideNumberColumn(values, pa.array(values, pa.decimal128(20, 0)), INT)
    try:
        floats = np.array(values, np.float64)
    except OverflowError:
        row = values.index(max(least, greatest, key=abs))
        raise context.bad_value(row, "an integer of over 300 digits", TOO_BIG) from None
    if max(-least, greatest) < EXACT_LIMIT:
        return NumberColumn(floats)
    return WideNumberColumn(values, pa.array(floats, from_pandas=True), FLOAT)


def _from_times(values: Sequence[Any], context: Context) -> Column:
    """Goes through ISO text, which keeps each value's own zone and its nanoseconds."""
    text = [value.isoformat() if isinstance(value, datetime.date) else _text_or_none(value) for value in values]
    return TimeColumn(parse_times(_strings(text, context), context).view("datetime64[ns]"), has_zone=True)


def _text_or_none(value: object) -> str | None:
    return None if value is None else str(value)


def _mixture(values: Sequence[Any], context: Context) -> Exception:
    present = [(row, value, _type_of_class(type(value))) for row, value in enumerate(values) if value is not None]
    first_row, _, first_type = present[0]
    for row, value, type_ in present:
        if type_ == _OTHER:
            return context.bad_value(
                row, value, f"a {type(value).__name__}. Features read bool, int, float, str and datetime: convert it."
            )
        if kind(type_) != kind(first_type):
            return context.bad_value(
                row,
                value,
                f"which is {in_words(kind(type_))}, but {in_words(kind(first_type))} in {context.locate(first_row)}. "
                "Give all its values one type.",
            )
    raise AssertionError("The values are of one kind.")

"""Recognises how a sequence of values is stored: NumPy, pandas, Arrow, Polars or Python objects."""

from __future__ import annotations

import contextlib
import datetime
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import compress, count
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from f3nb.data.columns.lists import LIST_CLASSES, ArrowListColumn, ObjectListColumn, from_matrix, is_list, is_list_type
from f3nb.data.columns.meanings import DURATIONS, RICH_CLASSES, RichColumn, plain_array, plain_value, seconds
from f3nb.data.columns.narrow_floats import EPSILONS
from f3nb.data.columns.nested import DictColumn, Field, ObjectColumn, SparseColumn, StructColumn
from f3nb.data.columns.number_columns import TOO_BIG, NumberColumn, PartlyNarrowColumn, SecondsColumn, WideNumberColumn
from f3nb.data.columns.stored import (
    ArrowColumn,
    Column,
    DatedTextColumn,
    TextColumn,
    TextViewColumn,
    TimeColumn,
    TimeObjectColumn,
)
from f3nb.data.context import Context
from f3nb.data.times.instants import in_usual_unit
from f3nb.data.values import EXACT_LIMIT, decoded
from f3nb.ir.types import BOOL, DATETIME, FLOAT, INT, MAX_INT, MIN_INT, STR, in_words, kind

_OTHER: Final = "neither a number, text nor a time"
_RICH: Final = "read as what it means"
_OBJECT_TYPES: Final = (
    (bool | np.bool_, BOOL),
    (RICH_CLASSES, _RICH),
    (int | np.integer, INT),
    (float | np.floating | Decimal, FLOAT),
    (str, STR),
    (datetime.date | np.datetime64, DATETIME),
)
# Short cuts for columns of text cost more than they save on up to this many values.
_FEW: Final = 1024
_NEVER_NULL: Final = frozenset({bool, int, str, datetime.datetime})


def is_polars(data: object) -> bool:
    return any(base.__module__.startswith("polars.") for base in type(data).__mro__)


def polars_values(series: Any) -> Any:
    """An Arrow array, or a list for the types that Arrow lacks."""
    return series.to_list() if str(series.dtype) in ("Object", "Int128", "UInt128") else series.to_arrow()


def to_column(values: Any, context: Context) -> Column:
    if isinstance(values, Column):
        return values
    if isinstance(values, Field):
        return _from_field(values, context)
    if isinstance(values, np.ndarray):
        return _from_numpy(values, context)
    if isinstance(values, pd.Series | pd.Index):
        return _from_pandas(values.array, context)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return _from_pandas(values, context)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return from_arrow(values)
    if is_polars(values) and hasattr(values, "to_list"):
        # `to_arrow` would copy the text out of its views.
        has_views = len(values) > _FEW and str(values.dtype) == "String" and hasattr(values, "__arrow_c_stream__")
        return to_column(pa.chunked_array(values) if has_views else polars_values(values), context)
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        return from_objects(values, context)
    raise context.error(f"must be a list or an array of values, not {type(values).__name__}.")


def may_hold_fields(values: Any) -> bool:
    """Tells the plain values of rows, as a server gets them, without converting them."""
    return not isinstance(values, Field) or _any_of(set(map(type, values.values)), Mapping)


def _any_of(classes: set[type], bases: type | tuple[type, ...]) -> bool:
    return any(issubclass(class_, bases) for class_ in classes)


def _from_field(field: Field, context: Context) -> Column:
    if field.rows is None:
        return from_objects(field.values, context, text_may_be_dates=field.text_may_be_dates)
    values = [*field.values, None]
    present = from_objects(values, context.within(field.rows), text_may_be_dates=field.text_may_be_dates)
    return SparseColumn(present, field.rows, field.length)


def _from_numpy(array: NDArray[Any], context: Context) -> Column:
    if array.ndim == 2:
        return to_column(from_matrix(array), context)
    if array.ndim != 1:
        raise context.error(f"must be a flat array of values, or a matrix of vectors, not one of shape {array.shape}.")
    if isinstance(array, np.ma.MaskedArray):
        masked = zip(array.data, np.ma.getmaskarray(array), strict=True)
        return from_objects([None if hidden else value for value, hidden in masked], context)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype.kind in "biuf":
        return NumberColumn(array)
    if array.dtype.kind == "M":
        return TimeColumn(array, has_zone=False)
    if array.dtype.kind == "m":
        _require_length(array.dtype, context)
        return from_arrow(pa.array(in_usual_unit(array).copy(), from_pandas=True))
    if array.dtype == np.object_ and len(array) > _FEW and pd.api.types.infer_dtype(array) == "string":
        # As pandas 2 keeps text. What Arrow refuses gets its error below.
        with contextlib.suppress(UnicodeError, pa.ArrowException):
            return TextColumn(pa.array(array, pa.large_string(), from_pandas=True))
    return from_objects(array.tolist(), context)


def _require_length(duration: np.dtype[Any], context: Context) -> None:
    if np.datetime_data(duration)[0] in ("Y", "M", "generic"):
        raise context.error(f"holds {duration}, whose unit has no fixed length. Count in days, or in a shorter unit.")


def _from_pandas(array: Any, context: Context) -> Column:
    if isinstance(array, pd.arrays.DatetimeArray):
        return TimeColumn(array.to_numpy(f"datetime64[{array.unit}]"), has_zone=array.tz is not None)
    if isinstance(array, pd.Categorical):
        return _from_categories(array, context)
    if hasattr(array, "__arrow_array__"):
        with contextlib.suppress(UnicodeError):  # It gets its error below.
            return from_arrow(array.__arrow_array__())
    return _from_numpy(np.asarray(array), context)


def _from_categories(array: pd.Categorical, context: Context) -> Column:
    stored = array.categories.dtype
    if isinstance(stored, pd.PeriodDtype):
        return _from_pandas(array.astype(stored), context)
    if isinstance(stored, pd.IntervalDtype):
        labels = pa.array(map(str, array.categories), pa.large_string())
        return from_arrow(pa.DictionaryArray.from_arrays(array.codes.copy(), labels, mask=array.codes < 0))
    if stored != np.object_:
        with contextlib.suppress(UnicodeError):
            return from_arrow(pa.array(array))
    return from_objects(array.tolist(), context)


def one_chunk(array: pa.ChunkedArray) -> pa.Array:
    """A single chunk is not copied."""
    if array.num_chunks > 1 and pa.types.is_string(array.type):
        array = array.cast(pa.large_string())  # Together, the chunks may pass 2 GB.
    elif array.num_chunks > 1 and pa.types.is_list(array.type):
        array = array.cast(pa.large_list(array.type.value_field))
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def from_arrow(array: pa.Array | pa.ChunkedArray) -> Column:
    if isinstance(array, pa.ChunkedArray):
        array = one_chunk(array)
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
    if is_.is_duration(stored):
        return RichColumn(array, SecondsColumn(seconds(array.to_numpy(zero_copy_only=False))))
    if (plain := plain_array(array)) is not None:
        return RichColumn(array, from_arrow(plain))
    if is_list_type(stored):
        return ArrowListColumn(array, to_column)
    if is_.is_struct(stored) or (is_.is_map(stored) and _is_text(stored.key_type)):
        return StructColumn(array)
    if is_.is_dictionary(stored):
        if _is_text(stored.value_type) and len(array.dictionary) <= len(array):
            return TextColumn(array)
        return from_arrow(decoded(array))
    if is_.is_decimal(stored):
        return WideNumberColumn(array.to_pylist(), array, INT if stored.scale <= 0 else FLOAT)
    if is_.is_string_view(stored):
        return TextViewColumn(array)
    if is_.is_binary(stored) or is_.is_large_binary(stored):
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
    if classes == {int}:
        with contextlib.suppress(OverflowError):
            return from_arrow(pa.array(values, pa.int64(), from_pandas=False))
    if classes == {int, float}:
        with contextlib.suppress(OverflowError):
            # With a fraction among them they are floats, and small integers are exact as such.
            floats = np.array(values, np.float64)
            if not (np.abs(floats) >= EXACT_LIMIT).any() and (floats > np.floor(floats)).any():
                return NumberColumn(floats)
    if not classes <= _NEVER_NULL:
        values = [None if _is_null(value) else value for value in values]
        classes = set(map(type, values)) - {type(None)}
    types = set(map(_type_of_class, classes))
    if not types:
        return ArrowColumn(pa.nulls(len(values)))
    if _OTHER in types:
        return _from_others(values, classes, text_may_be_dates)
    if _RICH in types:
        return RichColumn(values, _from_meanings(values, classes, context))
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
        return TimeObjectColumn(_strings(list(map(_iso_text, values)), context))
    raise _mixture(values, context)


def _from_others(values: Sequence[Any], classes: set[type], text_may_be_dates: bool) -> Column:
    if all(issubclass(class_, bytes | bytearray | memoryview) for class_ in classes):
        return from_arrow(pa.array(values, pa.large_binary()))
    if _any_of(classes, Mapping):
        row = next(row for row, value in enumerate(values) if isinstance(value, Mapping))
        return DictColumn(values, row, text_may_be_dates=text_may_be_dates)
    if _any_of(classes, LIST_CLASSES) and (first := next(compress(count(), map(is_list, values)), None)) is not None:
        return ObjectListColumn(values, first, to_column)
    row = next(row for row, value in enumerate(values) if value is not None and _type_of_class(type(value)) == _OTHER)
    return ObjectColumn(values, row)


def _from_meanings(values: Sequence[Any], classes: set[type], context: Context) -> Column:
    for dtype in {value.dtype for value in values if isinstance(value, np.timedelta64)}:
        _require_length(dtype, context)
    plain = list(map(plain_value, values))
    if all(issubclass(class_, DURATIONS) for class_ in classes):
        return SecondsColumn(np.array(plain, np.float64))
    return from_objects(plain, context)


def _is_null(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return not math.isfinite(value)
    if isinstance(value, Decimal):
        return not value.is_finite()
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    return value is None or value is pd.NA or value is pd.NaT


def _type_of_class(class_: type) -> str:
    return next((type_ for classes, type_ in _OBJECT_TYPES if issubclass(class_, classes)), _OTHER)


def _strings(values: Sequence[str | None], context: Context) -> pa.Array:
    try:
        return pa.array(values, pa.large_string(), from_pandas=False)
    except UnicodeError as error:
        text = error.args[1]
        raise context.bad_value(values.index(text), text, "which is not valid Unicode. Correct it.") from None


def _python_number(value: Any) -> int | float | None:
    if value is None:
        return None
    is_whole_decimal = isinstance(value, Decimal) and MIN_INT <= value <= MAX_INT and value == value.to_integral_value()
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


def _iso_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    text = value.isoformat() if isinstance(value, datetime.date) else str(value)
    # NumPy and pandas reach years that four digits do not.
    if text.startswith(("-", "0000")) or text[:5].isdigit():
        return "0001-01-01" if text[0] in "-0" else "9999-12-31"
    return text if isinstance(value, datetime.date) else str(in_usual_unit(np.array(value)))


def _mixture(values: Sequence[Any], context: Context) -> Exception:
    present = [(row, value, _type_of_class(type(value))) for row, value in enumerate(values) if value is not None]
    first_row, _, first_type = present[0]
    for row, value, type_ in present:
        if kind(type_) != kind(first_type):
            return context.bad_value(
                row,
                value,
                f"which is {in_words(kind(type_))}, but {in_words(kind(first_type))} in {context.locate(first_row)}. "
                "Give all its values one type.",
            )
    raise AssertionError("The values are of one kind.")

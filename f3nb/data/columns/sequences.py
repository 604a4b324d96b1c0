"""Casts of a single sequence, with short cuts for the few plain values of an online request or an append."""

from __future__ import annotations

import datetime
import operator
import re
from collections.abc import Sequence
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.data.columns.narrow_floats import epsilons_of
from f3nb.data.columns.storage import to_column
from f3nb.data.context import NANOSECONDS, Context
from f3nb.data.times.instants import require_all
from f3nb.data.values import EXACT_LIMIT, MAX_TIME, Cast, Numbers, Texts, Times, finite_floats, split_integers
from f3nb.ir.types import BOOL, DATETIME, FLOAT, INT, LISTS, NUMBER, STR

_EPOCH: Final = datetime.datetime(1970, 1, 1)
_EPOCH_UTC: Final = _EPOCH.replace(tzinfo=datetime.UTC)
_AS_UTC: Final = (None, datetime.UTC)
_zone_of: Final = operator.attrgetter("tzinfo")
_STEPS: Final = {np.dtype(f"M8[{unit}]"): step for unit, step in NANOSECONDS.items()}
# What `fromisoformat` reads in full. It would drop nanoseconds, and it takes forms that a column does not.
_PLAIN_ISO: Final = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][0-2]\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:[0-5]\d)?)?")
_NUMBERS: Final = (INT, NUMBER, FLOAT)
_INTEGER_CLASSES: Final = frozenset({int, bool, np.int64, np.int32})
_FLOAT_CLASSES: Final = frozenset({float, np.float64})
_NUMBER_CLASSES: Final = _INTEGER_CLASSES | _FLOAT_CLASSES | {type(None)}
_TEXT_CLASSES: Final = frozenset({str, type(None)})
_FEW: Final = 8
# Beyond this many values, Arrow is faster than a Python loop.
_MANY: Final = 1000
# The same for times that are written as text.
_MANY_TEXTS: Final = 32


def column_from_values(values: Any, type: str, *, name: str) -> Cast:
    """Casts a list, ndarray, Series or Arrow array. Errors call it `name`, such as "the request's field 'ad_id'"."""
    if column := plain_column(values, type):
        return column
    context = Context(_subject(name))
    return to_column(values, context).cast(type, context)


def times_from_values(values: Any, *, name: str) -> Times:
    """UTC nanoseconds. A missing time is an error."""
    if (times := plain_times(values)) is not None:
        return times
    context = Context(_subject(name), is_row_time=True)
    return require_all(to_column(values, context).times(context), context)


def plain_column(values: Any, type_: str) -> Numbers | Texts | None:
    """None leaves the values, and any error, to the general way."""
    class_ = values.__class__
    if class_ is list or class_ is tuple:
        return _from_objects(values, type_) if len(values) <= _MANY else None
    if class_ is np.ndarray and values.ndim == 1 and type_ in _NUMBERS:
        kind = values.dtype.kind
        if kind in "iu":
            return Numbers(values.astype(np.float64), None) if type_ == FLOAT else split_integers(values)
        if kind == "f" and type_ != INT:
            return Numbers(finite_floats(values), epsilons_of(values))
    return None


def plain_times(values: Any) -> Times | None:
    """As `plain_column`, for times that are all there and none far."""
    class_, times = values.__class__, None
    if class_ is list or class_ is tuple:
        if len(values) > _FEW and (stamps := _many_times(values)) is not None:
            return plain_times(stamps)
        times = times_of_objects(values)
    elif class_ is np.ndarray and values.ndim == 1 and len(values) and (step := _STEPS.get(values.dtype)):
        counts, limit = values.view(np.int64), MAX_TIME // step
        if len(values) > _FEW:
            return counts * step if -limit <= counts.min() and counts.max() <= limit else None
        times = [count * step for count in counts.tolist() if -limit <= count <= limit]
    return np.array(times, np.int64) if times is not None and len(times) == len(values) else None


def _subject(name: str) -> str:
    return name if " " in name else f"field {name!r}"


def _from_objects(values: Sequence[Any], type_: str) -> Numbers | Texts | None:
    if len(values) == 1 and type_ in _NUMBERS:
        class_ = (value := values[0]).__class__
        if (class_ is int or (class_ is float and type_ != INT)) and -EXACT_LIMIT < value < EXACT_LIMIT:
            return Numbers(np.array(values, np.float64), None)
    if type_ == DATETIME:
        times = times_of_objects(values)
        return None if times is None else _few_integers(times)
    classes = set(map(type, values))
    if type_ == STR:
        return _plain_texts(values) if classes <= _TEXT_CLASSES else None
    if type_ in LISTS or not classes <= _NUMBER_CLASSES:
        return None
    try:
        high = np.array(values, np.float64)
    except OverflowError:
        return None
    if type_ == BOOL:
        return Numbers(high, None) if set(values) <= {0, 1, None} else None
    if type_ == INT and not classes.isdisjoint(_FLOAT_CLASSES):
        return None
    if len(values) == 1 and -EXACT_LIMIT < high.item() < EXACT_LIMIT:
        return Numbers(high, None)
    if not np.count_nonzero(np.abs(high) >= EXACT_LIMIT):
        return Numbers(high, None)
    if classes == {int} and min(values) >= 0 and max(values) < 2**64:
        return _few_integers(values) if type_ != FLOAT else Numbers(high, None)
    return None


def _few_integers(integers: Sequence[int]) -> Numbers:
    if len(integers) > _FEW:
        return split_integers(np.array(integers, np.int64 if min(integers) < 0 else np.uint64))
    low = [integer - int(float(integer)) for integer in integers]
    return Numbers(np.array(integers, np.float64), np.array(low, np.float64) if any(low) else None)


def _plain_texts(values: Sequence[str | None]) -> Texts | None:
    try:
        return Texts(pa.array(values, pa.large_string(), from_pandas=False))
    except UnicodeError:
        return None


def _many_times(values: Sequence[Any]) -> NDArray[np.datetime64] | None:
    """Only times in UTC, since an environment variable can make Arrow ignore their zones."""
    if set(map(type, values)) == {datetime.datetime} and all(zone in _AS_UTC for zone in map(_zone_of, values)):
        stamps: NDArray[np.datetime64] = pa.array(values, pa.timestamp("us")).to_numpy()
        return stamps
    return None


def times_of_objects(values: Sequence[Any]) -> list[int] | None:
    if len(values) > (_MANY_TEXTS if values and values[0].__class__ is str else _MANY):
        return None
    times = []
    for value in values:
        try:
            if value.__class__ is str and _PLAIN_ISO.fullmatch(value):
                value = datetime.datetime.fromisoformat(value)
            if value.__class__ is pd.Timestamp:
                time = value.value
            elif value.__class__ is datetime.datetime:
                since = value - (_EPOCH if value.tzinfo is None else _EPOCH_UTC)
                time = (since.days * 86_400 + since.seconds) * 10**9 + since.microseconds * 1000
            else:
                return None
        except (ValueError, OverflowError):
            return None
        if abs(time) > MAX_TIME:
            return None
        times.append(time)
    return times

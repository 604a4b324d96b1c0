"""Stored columns, and their casts to a config's types: without loss, or refused."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from f3nb.data import times
from f3nb.data.context import Context
from f3nb.data.narrow_floats import as_stored, epsilons_of
from f3nb.data.time_text import are_times, as_written, parse_times
from f3nb.data.values import (
    EXACT_LIMIT,
    MAX_TIME,
    NO_TIME,
    Floats,
    Mask,
    Numbers,
    Texts,
    Times,
    decoded,
    finite_floats,
    first_true,
    split_integers,
    to_mask,
)
from f3nb.errors import DataError
from f3nb.ir.types import BOOL, DATETIME, FLOAT, INT, MAX_INT, MIN_INT, NUMBER, STR, in_words

TOO_BIG: Final = "which does not fit in 64 bits. Store such IDs as text."
_NUMPY_TYPES: Final = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT}


class Column(ABC):
    """One column as it is stored. Subclasses give the casts that their storage allows."""

    # Whether `to_arrow` keeps all that any cast could read. It does not if it must guess a type.
    survives_arrow = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def type(self, context: Context) -> str | None:
        """The column type that the values have when nothing is asked for."""

    @abstractmethod
    def to_arrow(self, context: Context) -> pa.Array: ...

    def cast(self, type_: str, context: Context) -> Numbers | Texts:
        if type_ == STR:
            return self.texts(context)
        if type_ == DATETIME:
            stamps = self.times(context)
            return split_integers(stamps, stamps == NO_TIME)
        return self.numbers(type_, context)

    def numbers(self, type_: str, context: Context) -> Numbers:
        self._require_empty(type_, context)
        return Numbers(np.full(len(self), np.nan), None)

    def texts(self, context: Context) -> Texts:
        self._require_empty(STR, context)
        return Texts(pa.nulls(len(self), pa.large_string()))

    def times(self, context: Context) -> Times:
        self._require_empty(DATETIME, context)
        return np.full(len(self), NO_TIME)

    def time_array(self, context: Context) -> pa.Array:
        """The times in UTC. With a far one among them they take a coarser unit, so that it keeps its date."""
        stamps = self.times(context)
        has_far = np.count_nonzero(np.abs(stamps) == MAX_TIME)
        written = self._written_times(context) if has_far else None
        exact = None if written is None else times.with_far_times(stamps, written)
        return times_to_arrow(stamps) if exact is None else exact

    def fields(self, context: Context) -> Mapping[str, Any] | None:
        """The values of each field, as anything that `to_column` takes, if the cells hold fields."""
        return None

    def _written_times(self, context: Context) -> NDArray[Any] | None:
        """NumPy datetimes that hold the far times too."""
        return None

    def _times_or(self, text: pa.Array, context: Context) -> pa.Array:
        """Text with a far time in it stays as written, unless that would lose the options that it is read with."""
        with contextlib.suppress(DataError):
            return times_to_arrow(self.times(context._replace(is_row_time=True)))
        array = self.time_array(context)
        return text if context.options.timezone is None and context.options.dayfirst is None else array

    def _require_empty(self, wanted: str, context: Context) -> None:
        """Only a column without values fits a type of another kind."""
        array = self.to_arrow(context)
        array = decoded(array) if pa.types.is_dictionary(array.type) else array
        present = pc.is_finite(array) if pa.types.is_floating(array.type) else array.is_valid()
        if (row := first_true(to_mask(present))) is not None:
            stored = self.type(context)
            found = "true or false" if stored == BOOL else in_words(str(stored))
            needed = "true or false" if wanted == BOOL else in_words(wanted)
            value = array[row : row + 1]
            raise context.bad_value(
                row,
                value.to_numpy(zero_copy_only=False)[0] if stored == DATETIME else value[0].as_py(),
                f"which is {found}, where {needed} is needed. Convert the values, or declare the type that they have.",
            )


class NumberColumn(Column):
    """Bools, integers or floats. Casts copy, because the array may be the user's own."""

    survives_arrow = True

    def __init__(self, values: NDArray[Any], null: Mask | None = None) -> None:
        self._values, self._null = values, null

    def __len__(self) -> int:
        return len(self._values)

    def type(self, context: Context) -> str | None:
        return _NUMPY_TYPES[self._values.dtype.kind]

    def to_arrow(self, context: Context) -> pa.Array:
        values = self._values.copy()
        if values.dtype.kind == "f":
            values[np.isinf(values)] = np.nan
        return pa.array(values, mask=self._null, from_pandas=True)

    def numbers(self, type_: str, context: Context) -> Numbers:
        is_float = self._values.dtype.kind == "f"
        if not is_float and type_ in (INT, NUMBER):
            return split_integers(self._values, self._null)
        high = finite_floats(self._values) if is_float else self._values.astype(np.float64)
        if self._null is not None:
            high[self._null] = np.nan
        if type_ == BOOL and (row := first_true((high != 0) & (np.abs(high - 1) > 0))) is not None:
            raise context.bad_value(
                row, self._values[row], "where true or false (1 or 0) is needed. Correct it, or declare it a number."
            )
        if type_ == INT and (row := first_true((high > np.floor(high)) | (np.abs(high) >= EXACT_LIMIT))) is not None:
            raise _not_an_integer(row, float(high[row]), context)
        return Numbers(high, epsilons_of(self._values) if type_ in (FLOAT, NUMBER) else None)

    def times(self, context: Context) -> Times:
        numbers = self.numbers(NUMBER, context)
        if self._values.dtype.kind == "b" or np.isnan(numbers.high).all():
            return super().times(context)
        return times.from_numbers(numbers, context)


class PartlyNarrowColumn(Column):
    """Numbers of which some were stored as narrow floats. `epsilons` is zero for the others."""

    def __init__(self, widened: Column, epsilons: Floats) -> None:
        self._widened, self._epsilons = widened, epsilons

    def __len__(self) -> int:
        return len(self._widened)

    def type(self, context: Context) -> str | None:
        return FLOAT

    def to_arrow(self, context: Context) -> pa.Array:
        return pa.array(as_stored(self.numbers(FLOAT, context)), from_pandas=True)

    def numbers(self, type_: str, context: Context) -> Numbers:
        high, low = self._widened.numbers(type_, context)
        return Numbers(high, self._epsilons + (0 if low is None else low) if type_ in (FLOAT, NUMBER) else low)

    def times(self, context: Context) -> Times:
        return self._widened.times(context)


def _not_an_integer(row: int, value: float | Decimal, context: Context) -> DataError:
    if value != int(value):
        return context.bad_value(
            row, value, "where a whole number is needed. Round it or, unless it is a key, declare the column a float."
        )
    return context.bad_value(
        row,
        value,
        "a float of 2^53 or more, which may have lost digits, where an exact integer is needed. "
        "Keep the column as integers from the start (in pandas, the dtype 'Int64' holds nulls).",
    )


class WideNumberColumn(Column):
    """Numbers that no one machine type holds: decimals, or huge integers beside negative ones or floats."""

    def __init__(self, values: Sequence[int | float | Decimal | None], stored: pa.Array, type_: str) -> None:
        self._values, self._stored, self._type = values, stored, type_

    def __len__(self) -> int:
        return len(self._values)

    def type(self, context: Context) -> str | None:
        return self._type

    def to_arrow(self, context: Context) -> pa.Array:
        return self._stored

    def numbers(self, type_: str, context: Context) -> Numbers:
        # Through text, because Arrow's cast from decimal to float does not round to the nearest.
        floats = self._stored.cast(pa.string()) if pa.types.is_decimal(self._stored.type) else self._stored
        high = finite_floats(floats.cast(pa.float64()).to_numpy(zero_copy_only=False))
        if type_ in (FLOAT, BOOL):
            return NumberColumn(high).numbers(type_, context)
        low = np.zeros(len(high))
        for row in np.flatnonzero(np.abs(high) >= (0 if type_ == INT else EXACT_LIMIT)).tolist():
            value = self._values[row]
            assert value is not None
            if value != int(value) or (isinstance(value, float) and abs(value) >= EXACT_LIMIT):
                if type_ == INT:
                    raise _not_an_integer(row, value, context)
            elif MIN_INT <= value <= MAX_INT:
                low[row] = int(value) - int(high[row])
            elif type_ == INT or isinstance(value, int) or self._type == INT:
                raise context.bad_value(row, value, TOO_BIG)
        return Numbers(high, low if np.count_nonzero(low) else None)

    def times(self, context: Context) -> Times:
        numbers = self.numbers(NUMBER, context)
        return np.full(len(self), NO_TIME) if np.isnan(numbers.high).all() else times.from_numbers(numbers, context)


class TimeColumn(Column):
    """NumPy datetimes of any unit: in UTC if they had a zone, else as on the wall clock."""

    survives_arrow = True

    def __init__(self, stamps: NDArray[Any], *, has_zone: bool) -> None:
        self._stamps, self._has_zone = times.in_usual_unit(stamps), has_zone

    def __len__(self) -> int:
        return len(self._stamps)

    def type(self, context: Context) -> str | None:
        return DATETIME

    def to_arrow(self, context: Context) -> pa.Array:
        if not self._has_zone and context.options.timezone is not None:
            return self.time_array(context)
        unit = np.datetime_data(self._stamps.dtype)[0]
        return pa.array(self._stamps.copy(), pa.timestamp(unit, "UTC"), from_pandas=True)

    def times(self, context: Context) -> Times:
        stamps = times.from_datetime64(self._stamps, context)
        return stamps if self._has_zone else times.localize(stamps, context)

    def _written_times(self, context: Context) -> NDArray[Any]:
        return self._stamps


class SecondsColumn(NumberColumn):
    """Durations."""

    def times(self, context: Context) -> Times:
        if (row := first_true(~np.isnan(self._values))) is not None:
            raise context.error(
                f"has a duration in {context.locate(row)}, where a time is needed. Add the time that it counts from."
            )
        return super().times(context)


def times_to_arrow(stamps: Times) -> pa.Array:
    return pa.array(stamps, pa.timestamp("ns", "UTC"), mask=stamps == NO_TIME)


class ArrowColumn(Column):
    """An Arrow array that holds no column type: all null, or lists and the like."""

    survives_arrow = True

    def __init__(self, array: pa.Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def type(self, context: Context) -> str | None:
        if pa.types.is_null(self._array.type):
            return None
        raise context.error(
            f"holds {self._array.type}, which features cannot read. Turn it into bool, int, float, str or datetime."
        )

    def to_arrow(self, context: Context) -> pa.Array:
        return self._array


class TextColumn(ArrowColumn):
    """Arrow strings, plain or dictionary-encoded. Text may spell times, but never numbers."""

    def type(self, context: Context) -> str | None:
        return STR

    def texts(self, context: Context) -> Texts:
        return Texts(self._array)

    def times(self, context: Context) -> Times:
        return parse_times(self._decoded(), context)

    def _written_times(self, context: Context) -> NDArray[Any]:
        return as_written(self._decoded(), context).stamps

    def _decoded(self) -> pa.Array:
        return decoded(self._array) if pa.types.is_dictionary(self._array.type) else self._array


class DatedTextColumn(TextColumn):
    """Text from a format that has no other way to write a time."""

    survives_arrow = False

    def type(self, context: Context) -> str | None:
        return DATETIME if are_times(self._array) else STR

    def to_arrow(self, context: Context) -> pa.Array:
        return self._times_or(self._array, context) if self.type(context) == DATETIME else self._array


class TimeObjectColumn(TextColumn):
    """Python's times as ISO text, which keeps each value's own zone and its nanoseconds."""

    def type(self, context: Context) -> str | None:
        return DATETIME

    def to_arrow(self, context: Context) -> pa.Array:
        return self.time_array(context)

    def texts(self, context: Context) -> Texts:
        return Column.texts(self, context)

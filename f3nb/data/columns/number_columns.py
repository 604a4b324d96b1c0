"""Stored numbers, and their casts: without loss, or refused."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.data.columns.narrow_floats import as_stored, epsilons_of
from f3nb.data.columns.stored import Column
from f3nb.data.context import Context
from f3nb.data.times import instants
from f3nb.data.values import (
    EXACT_LIMIT,
    NO_TIME,
    Floats,
    Mask,
    Numbers,
    Raw,
    Texts,
    Times,
    finite_floats,
    first_true,
    split_integers,
)
from f3nb.errors import DataError
from f3nb.ir.types import BOOL, FLOAT, INT, MAX_INT, MIN_INT, NUMBER

TOO_BIG: Final = "which does not fit in 64 bits. Store such IDs as text."
_NUMPY_TYPES: Final = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT}
_RAW: Final = frozenset(map(np.dtype, ["float64", "float32", "float16", "int8", "uint8"]))


class NumberColumn(Column):
    """Bools, integers or floats. Casts copy, because the array may be the user's own."""

    survives_arrow = True

    def __init__(self, values: NDArray[Any], null: Mask | None = None) -> None:
        super().__init__(len(values))
        self._values, self._null = values, null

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

    def plain_integers(self) -> NDArray[np.int64] | None:
        is_plain = self._null is None and self._values.dtype == np.int64 and self._values.flags.aligned
        return self._values if is_plain else None

    def as_items(self, type_: str, context: Context) -> Numbers | Texts | Raw:
        """Not copied if kernels can read them as they are, which spares an embedding table a second, wider self."""
        if self._values.dtype in _RAW and self._null is None and type_ in (FLOAT, NUMBER):
            return np.require(self._values, requirements=["C", "A"])
        return super().as_items(type_, context)

    def times(self, context: Context) -> Times:
        numbers = self.numbers(NUMBER, context)
        if self._values.dtype.kind == "b" or np.isnan(numbers.high).all():
            return super().times(context)
        return instants.from_numbers(numbers, context)


class PartlyNarrowColumn(Column):
    """Numbers of which some were stored as narrow floats. `epsilons` is zero for the others."""

    def __init__(self, widened: Column, epsilons: Floats) -> None:
        super().__init__(len(widened))
        self._widened, self._epsilons = widened, epsilons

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
        super().__init__(len(values))
        self._values, self._stored, self._type = values, stored, type_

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
        return np.full(len(self), NO_TIME) if np.isnan(numbers.high).all() else instants.from_numbers(numbers, context)


class SecondsColumn(NumberColumn):
    """Durations."""

    def times(self, context: Context) -> Times:
        if (row := first_true(~np.isnan(self._values))) is not None:
            raise context.error(
                f"has a duration in {context.locate(row)}, where a time is needed. Add the time that it counts from."
            )
        return super().times(context)

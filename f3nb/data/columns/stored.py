"""Stored columns, and their casts to a config's types: without loss, or refused."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from f3nb.concurrency import cached_property
from f3nb.data.context import Context
from f3nb.data.times import instants
from f3nb.data.times.time_text import are_times, as_written, parse_times
from f3nb.data.values import (
    MAX_TIME,
    NO_TIME,
    Cast,
    Gathered,
    Lists,
    Numbers,
    Raw,
    Texts,
    Times,
    decoded,
    first_true,
    split_integers,
    to_mask,
)
from f3nb.errors import DataError
from f3nb.ir.types import BOOL, DATETIME, NUMBER, STR, VECTOR, ListOf, in_words, kind, named


class Column(ABC):
    """One column as it is stored. Subclasses give the casts that their storage allows."""

    # Whether `to_arrow` keeps all that any cast could read. It does not if it must guess a type.
    survives_arrow = False

    def __init__(self, length: int) -> None:
        self._length = length

    def __len__(self) -> int:
        return self._length

    @abstractmethod
    def type(self, context: Context) -> str | None:
        """The column type that the values have when nothing is asked for."""

    @abstractmethod
    def to_arrow(self, context: Context) -> pa.Array: ...

    def cast(self, type_: str, context: Context) -> Cast:
        if not isinstance(type_ := named(type_), ListOf):
            return self._singles(type_, context)
        lists = self.lists(type_, context)
        if type_ == VECTOR:
            require_one_length(lists, context)
        return lists

    def cast_in_place(self, type_: str, context: Context) -> Cast | Gathered:
        """For a runtime, which needs no lists joined."""
        return self.cast(type_, context)

    def plain_integers(self) -> NDArray[np.int64] | None:
        """The stored array itself, if that is of int64 without nulls, and so can be cast a piece at a time."""
        return None

    def as_items(self, type_: str, context: Context) -> Numbers | Texts | Raw:
        """As the elements of lists."""
        return self._singles(type_, context)

    def _singles(self, type_: str, context: Context) -> Numbers | Texts:
        if type_ == STR:
            return self.texts(context)
        if type_ == DATETIME:
            stamps = self.times(context)
            return split_integers(stamps, stamps == NO_TIME)
        return self.numbers(type_, context)

    def lists(self, type_: ListOf, context: Context) -> Lists:
        self._require_empty(type_, context)
        items = ArrowColumn(pa.nulls(0)).as_items(type_.item, context)
        return Lists(np.zeros(len(self) + 1, np.int64), np.ones(len(self), np.bool_), items)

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
        exact = None if written is None else instants.with_far_times(stamps, written)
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
        array = decoded(self.to_arrow(context))
        # Older versions of Arrow cannot tell whether a float16 is finite.
        present = pc.is_finite(array.cast(pa.float64())) if pa.types.is_floating(array.type) else array.is_valid()
        if (row := first_true(to_mask(present))) is not None:
            stored = self.type(context)
            found = "true or false" if stored == BOOL else in_words(stored or "")
            cell = array[row : row + 1]
            value = cell.to_numpy(zero_copy_only=False)[0] if stored == DATETIME else cell[0].as_py()
            raise self._unfit(row, value, found, wanted, context)

    @staticmethod
    def _unfit(row: int, value: object, found: str, wanted: str, context: Context) -> DataError:
        needed = "true or false" if wanted == BOOL else in_words(wanted)
        fix = "Convert the values, or declare the type that they have."
        return context.bad_value(row, value, f"which is {found}, where {needed} is needed. {fix}")


def require_one_length(lists: Lists | Gathered, context: Context, length: int | None = None) -> int | None:
    """Of the lists that aggregates of vectors do not skip. Returns it; earlier rows may have settled it as `length`."""
    lengths = lists.vector_lengths()
    rows = np.flatnonzero(lengths)
    usual = length or (int(np.bincount(lengths[rows]).argmax()) if len(rows) else None)
    if (odd := first_true(lengths[rows] != usual)) is not None:
        raise odd_vector(context, context.locate(int(rows[odd])), lengths[rows[odd]], usual)
    return usual


def odd_vector(context: Context, place: str, length: int, usual: int | None) -> DataError:
    return context.error(
        f"has a vector of {length:,} numbers in {place}, but of {usual:,} in other rows. "
        "Vectors that are added up need one length. Correct that row, or make it null."
    )


class DelegatingColumn(Column):
    """Read as `own`, except for the kinds of value that `by_kind` has another column for."""

    def __init__(self, own: Column, by_kind: Mapping[str, Column] | None = None) -> None:
        super().__init__(len(own))
        self._own, self._by_kind = own, by_kind or {}

    def type(self, context: Context) -> str | None:
        return self._own.type(context)

    def to_arrow(self, context: Context) -> pa.Array:
        return self._own.to_arrow(context)

    def numbers(self, type_: str, context: Context) -> Numbers:
        return self._by_kind.get(NUMBER, self._own).numbers(type_, context)

    def texts(self, context: Context) -> Texts:
        return self._by_kind.get(STR, self._own).texts(context)

    def times(self, context: Context) -> Times:
        return self._by_kind.get(DATETIME, self._own).times(context)

    def lists(self, type_: ListOf, context: Context) -> Lists:
        return self._by_kind.get(kind(type_), self._own).lists(type_, context)

    def time_array(self, context: Context) -> pa.Array:
        return self._by_kind.get(DATETIME, self._own).time_array(context)


class TimeColumn(Column):
    """NumPy datetimes of any unit: in UTC if they had a zone, else as on the wall clock."""

    survives_arrow = True

    def __init__(self, stamps: NDArray[Any], *, has_zone: bool) -> None:
        super().__init__(len(stamps))
        self._stamps, self._has_zone = instants.in_usual_unit(stamps), has_zone

    def type(self, context: Context) -> str | None:
        return DATETIME

    def to_arrow(self, context: Context) -> pa.Array:
        if not self._has_zone and context.options.timezone is not None:
            return self.time_array(context)
        unit = np.datetime_data(self._stamps.dtype)[0]
        return pa.array(self._stamps.copy(), pa.timestamp(unit, "UTC"), from_pandas=True)

    def times(self, context: Context) -> Times:
        stamps = instants.from_datetime64(self._stamps, context)
        return stamps if self._has_zone else instants.localize(stamps, context)

    def _written_times(self, context: Context) -> NDArray[Any]:
        return self._stamps


def times_to_arrow(stamps: Times) -> pa.Array:
    return pa.array(stamps, pa.timestamp("ns", "UTC"), mask=stamps == NO_TIME)


class ArrowColumn(Column):
    """An Arrow array that holds no column type: all null, or maps and the like."""

    survives_arrow = True

    def __init__(self, array: pa.Array) -> None:
        super().__init__(len(array))
        self._array = array

    def type(self, context: Context) -> str | None:
        if pa.types.is_null(self._array.type):
            return None
        raise context.error(
            f"holds {self._array.type}, which features cannot read. Turn it into bool, int, float, str or datetime, "
            "or a list of one."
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
        return parse_times(decoded(self._array), context)

    def _written_times(self, context: Context) -> NDArray[Any]:
        return as_written(decoded(self._array), context).stamps


class TextViewColumn(TextColumn):
    """Arrow's string views, as Polars has them. Kernels read those, but few of Arrow's functions do."""

    def __init__(self, views: pa.StringViewArray) -> None:
        Column.__init__(self, len(views))
        self._views = views

    @cached_property
    def _array(self) -> pa.Array:
        return self._views.cast(pa.large_string())

    def texts(self, context: Context) -> Texts:
        return Texts(self._views)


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

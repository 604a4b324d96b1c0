"""Columns whose cells hold other values: dicts, lists, and Arrow's structs and maps."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, ValuesView
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.data.columns.stored import ArrowColumn, Column
from f3nb.data.context import Context
from f3nb.data.values import Lists, Numbers, Texts, Times, offsets_of
from f3nb.errors import DataError, brief
from f3nb.ir.types import ListOf

MAX_DEPTH: Final = 100
# What Arrow descends into, by recursion and without a limit.
_CONTAINERS: Final = (list, tuple, set, frozenset, dict, ValuesView, np.ndarray)
# A table of more cells than this must have a value in one cell of so many.
_MANY_CELLS, _CELLS_FOR_A_VALUE = 20_000_000, 250
# Up to this many cells for each value, a field is kept with a cell for every row.
_DENSE: Final = 4


class Field(NamedTuple):
    """One field of some dicts."""

    values: list[Any]
    # The rows that have the field, or None if `values` has a cell for every row.
    rows: list[int] | None
    length: int
    text_may_be_dates: bool


def split_fields(dicts: Sequence[Mapping[Any, Any]], *, text_may_be_dates: bool) -> dict[Any, Field]:
    """By key. Together they take memory for the values that there are, however many keys the dicts differ in."""
    if set(map(type, dicts)) == {dict} and len(set(map(len, dicts))) == 1:
        with contextlib.suppress(KeyError):  # Most often, all have the keys of the first.
            return {key: Field([each[key] for each in dicts], None, len(dicts), text_may_be_dates) for key in dicts[0]}
    keys = dict.fromkeys(itertools.chain.from_iterable(dicts))
    if len(keys) * len(dicts) <= _DENSE * sum(map(len, dicts)):
        return {key: Field([each.get(key) for each in dicts], None, len(dicts), text_may_be_dates) for key in keys}
    rows = defaultdict(list)
    for row, each in enumerate(dicts):
        for key in each:
            rows[key].append(row)
    return {
        key: Field([dicts[row][key] for row in rows[key]], rows[key], len(dicts), text_may_be_dates) for key in keys
    }


def require_filled(rows: int, fields: int, values: int, context: Context) -> None:
    """Refuses to make a huge table of nearly nothing but nulls."""
    if rows * fields > max(_MANY_CELLS, _CELLS_FOR_A_VALUE * values):
        raise context.error(
            f"has {fields:,} different fields in {rows:,} rows, but only {values:,} values. "
            f"Past {_MANY_CELLS:,} cells, a table needs a value in one cell of {_CELLS_FOR_A_VALUE}. "
            'Keep what varies out of the names of fields: write {"item": "a7", "count": 1}, not {"a7": 1}.'
        )


def require_shallow(values: Iterable[Any], context: Context, *, filled: bool = False) -> None:
    """Refuses values that would overflow Arrow's stack and, with `filled`, those that would fill the memory."""
    level: list[Iterable[Any]] = [values]
    for _ in range(MAX_DEPTH + 1):
        if not any(issubclass(class_, _CONTAINERS) for class_ in set(map(type, itertools.chain.from_iterable(level)))):
            return
        # Each once, or a list that holds itself twice would double every level.
        inner = {id(value): value for value in itertools.chain.from_iterable(level) if isinstance(value, _CONTAINERS)}
        if filled and (dicts := [value for value in inner.values() if isinstance(value, dict)]):
            require_filled(len(dicts), len(set(itertools.chain.from_iterable(dicts))), sum(map(len, dicts)), context)
        level = list(map(_items, inner.values()))
    raise context.error(
        f"has a value that contains itself, or is nested more than {MAX_DEPTH} deep, which is the limit. Flatten it."
    )


def _items(container: Any) -> Iterable[Any]:
    if isinstance(container, np.ndarray):
        return container.ravel() if container.dtype == object else ()
    items: Iterable[Any] = container.values() if isinstance(container, dict) else container
    return items


def _holds_fields(names: Iterable[str], context: Context) -> DataError:
    example = f", as in {f'{context.column}.{name}'!r}" if (name := next(iter(names), None)) is not None else ""
    return context.error(f"holds fields, which features read one at a time. Name one after a dot{example}.")


class ObjectColumn(Column):
    """Python objects that no feature reads, such as sets, beside any others. Not all are null."""

    survives_arrow = True

    def __init__(self, values: Sequence[Any], row: int) -> None:
        """`row` holds such an object."""
        super().__init__(len(values))
        self._values, self._row = values, row

    def type(self, context: Context) -> str | None:
        require_shallow(self._values[self._row : self._row + 1], context)
        raise self._refusal(context)

    def to_arrow(self, context: Context) -> pa.Array:
        require_shallow(self._values, context, filled=True)
        try:
            return pa.array(self._values)
        except (pa.ArrowException, OverflowError, TypeError, ValueError, RecursionError):
            raise context.error(
                f"holds values, such as the {type(self._values[self._row]).__name__} in {context.locate(self._row)}, "
                "that have no one type as a column. Give them one, or leave the column out."
            ) from None

    def _require_empty(self, wanted: str, context: Context) -> None:
        self.type(context)

    def _refusal(self, context: Context) -> DataError:
        value = self._values[self._row]
        name = type(value).__name__
        return context.error(
            f"holds {name} values, which features cannot read. The first is {brief(value)} in "
            f"{context.locate(self._row)}, and each {name} must become a bool, int, float, str, datetime or list."
        )


class DictColumn(ObjectColumn):
    """Objects of which some are dicts. Each field has its own type, and is converted only if it is read."""

    survives_arrow = False

    def __init__(self, values: Sequence[Any], row: int, *, text_may_be_dates: bool) -> None:
        super().__init__(values, row)
        self._text_may_be_dates = text_may_be_dates

    def fields(self, context: Context) -> Mapping[str, Any]:
        dicts: list[Any] = [{} if value is None else value for value in self._values]
        for row, value in enumerate(dicts):
            if not isinstance(value, dict | Mapping):
                problem = f"but a dict of fields in {context.locate(self._row)}. Make each value a dict, or null."
                raise context.bad_value(row, value, problem)
        fields = split_fields(dicts, text_may_be_dates=self._text_may_be_dates)
        return {str(key): field for key, field in fields.items()}

    def _refusal(self, context: Context) -> DataError:
        return _holds_fields(map(str, self._values[self._row]), context)


class StructColumn(ArrowColumn):
    """An Arrow struct, or a map with text for keys."""

    # Joined with other rows, a field could lose to a column that has its name.
    survives_arrow = False

    def type(self, context: Context) -> str | None:
        if self._array.null_count == len(self):
            return None
        raise _holds_fields(self.fields(context), context)

    def fields(self, context: Context) -> Mapping[str, Any]:
        array = self._array
        if pa.types.is_struct(array.type):
            return {field.name: values for field, values in zip(array.type, array.flatten(), strict=True)}
        dicts = [dict(pairs or ()) for pairs in array.to_pylist()]
        return {str(key): field for key, field in split_fields(dicts, text_may_be_dates=False).items()}


class SparseColumn(Column):
    """A field that few rows have. `present` holds their values, and then one null for all the other rows."""

    def __init__(self, present: Column, rows: list[int], length: int) -> None:
        super().__init__(length)
        self._present, self._rows = present, rows

    def type(self, context: Context) -> str | None:
        return self._present.type(context.within(self._rows))

    def to_arrow(self, context: Context) -> pa.Array:
        return self._present.to_arrow(context.within(self._rows)).take(self._places())

    def numbers(self, type_: str, context: Context) -> Numbers:
        (high, low), places = self._present.numbers(type_, context.within(self._rows)), self._places()
        return Numbers(high[places], None if low is None else low[places])

    def texts(self, context: Context) -> Texts:
        return Texts(self._present.texts(context.within(self._rows)).stored.take(self._places()))

    def times(self, context: Context) -> Times:
        return self._present.times(context.within(self._rows))[self._places()]

    def lists(self, type_: ListOf, context: Context) -> Lists:
        lists, places = self._present.lists(type_, context.within(self._rows)), self._places()
        assert lists.null is not None
        return Lists(offsets_of(np.diff(lists.offsets)[places]), lists.null[places], lists.items)

    def fields(self, context: Context) -> Mapping[str, Any] | None:
        if (fields := self._present.fields(context.within(self._rows))) is None:
            return None
        return {name: self._among_all_rows(field) for name, field in fields.items()}

    def _among_all_rows(self, field: Field) -> Field:
        if field.rows is None:
            return field._replace(values=field.values[:-1], rows=self._rows, length=self._length)
        return field._replace(rows=[self._rows[row] for row in field.rows], length=self._length)

    def _places(self) -> Times:
        places = np.full(self._length, len(self._rows))
        places[self._rows] = np.arange(len(self._rows))
        return places

"""A column that files store in different types."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.data.columns.lists import Flat, as_arrow, is_list_type, taken_apart
from f3nb.data.columns.narrow_floats import as_stored, widened
from f3nb.data.columns.storage import from_arrow, from_objects, to_column
from f3nb.data.columns.stored import Column, times_to_arrow
from f3nb.data.columns.to_arrow import to_arrow_array
from f3nb.data.context import Context
from f3nb.data.sources.names import Part, Source, align
from f3nb.data.values import (
    Cast,
    Gathered,
    Lists,
    Numbers,
    Raw,
    Texts,
    Times,
    first_true,
    join_numbers,
    offsets_of,
    to_mask,
)
from f3nb.errors import DataError
from f3nb.ir.types import BOOL, DATETIME, EMPTY_LISTS, FLOAT, INT, STR, ListOf

CANNOT_HOLD: Final = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


def from_row(start: int, context: Context) -> Context:
    """For errors about the rows from `start` on."""
    return context._replace(locate=lambda row: context.locate(start + row))


class Piece(NamedTuple):
    values: Any
    """Anything that `to_column` takes."""
    length: int


class MixedColumn(Column):
    """Each piece is cast by itself, so a value means what it does in its own file."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        super().__init__(sum(piece.length for piece in pieces))
        self.pieces = pieces
        self._columns: dict[int, Column] = {}

    def type(self, context: Context) -> str | None:
        types = {piece.type(own) for piece, own in self._each(context)} - {None}
        if types == {DATETIME, STR}:
            with contextlib.suppress(DataError):
                self.times(context)
                return DATETIME
        if lists := {each for each in types if isinstance(each, ListOf)}:
            item = _widest({each.item for each in lists - {EMPTY_LISTS}})
            return ListOf(item) if item else EMPTY_LISTS
        return _widest(types)

    def numbers(self, type_: str, context: Context) -> Numbers:
        return join_numbers([piece.numbers(type_, own) for piece, own in self._each(context)])

    def texts(self, context: Context) -> Texts:
        return Texts(pa.concat_arrays([piece.texts(own).strings for piece, own in self._each(context)]))

    def times(self, context: Context) -> Times:
        return np.concatenate([piece.times(own) for piece, own in self._each(context)])

    def lists(self, type_: ListOf, context: Context) -> Lists:
        parts = [piece.lists(type_, own) for piece, own in self._each(context)]
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        null = np.concatenate([np.zeros(len(it.offsets) - 1, np.bool_) if it.null is None else it.null for it in parts])
        items = _join_items([part.items for part in parts if part.offsets[-1]] or [parts[0].items])
        return Lists(offsets_of(lengths), null if null.any() else None, items)

    def cast_in_place(self, type_: str, context: Context) -> Cast | Gathered:
        if not isinstance(type_, ListOf):
            return self.cast(type_, context)
        return Gathered([piece.lists(type_, own) for piece, own in self._each(context)], np.arange(len(self)))

    def time_array(self, context: Context) -> pa.Array:
        arrays = [piece.time_array(own) for piece, own in self._each(context)]
        for unit in ("ns", "us"):  # Microseconds hold the years that nanoseconds cannot.
            with contextlib.suppress(pa.ArrowInvalid):
                return pa.concat_arrays([array.cast(pa.timestamp(unit, "UTC")) for array in arrays])
        return times_to_arrow(self.times(context))

    def to_arrow(self, context: Context) -> pa.Array:
        type_ = None
        with contextlib.suppress(DataError):  # Fields and the like have none.
            type_ = self.type(context)
        if type_ == STR:
            return self.texts(context).stored
        arrays = [piece.to_arrow(own) for piece, own in self._each(context)]
        filled = [array.type for array in arrays if array.null_count < len(array)]
        if (shared := shared_type(filled or [pa.null()])) is not None:
            with contextlib.suppress(*CANNOT_HOLD):
                return pa.concat_arrays([conform(array, shared, context) for array in arrays])
        if type_ == DATETIME:
            return self.time_array(context)
        if isinstance(type_, ListOf) and type_ != EMPTY_LISTS:
            with contextlib.suppress(DataError):
                return to_arrow_array(self.lists(type_, context), type_)
        return from_objects([value for array in arrays for value in array.to_pylist()], context).to_arrow(context)

    def fields(self, context: Context) -> Mapping[str, Any] | None:
        found = [piece.fields(own) for piece, own in self._each(context)]
        if all(fields is None for fields in found):
            return None
        for fields, (piece, own) in zip(found, self._each(context), strict=True):
            if fields is None and (row := first_true(to_mask((array := piece.to_arrow(own)).is_valid()))) is not None:
                raise own.bad_value(row, array[row].as_py(), "but fields in other files. Store it one way in all.")
        names, sources = align([Part(context.subject, list(fields or ())) for fields in found])
        stored = [dict[Source, Any](enumerate((fields or {}).values())) for fields in found]
        return {
            name: MixedColumn(
                [
                    Piece(values[own[position]] if position in own else pa.nulls(length), length)
                    for values, own, (_, length) in zip(stored, sources, self.pieces, strict=True)
                ]
            )
            for position, name in enumerate(names)
        }

    def _each(self, context: Context) -> Iterator[tuple[Column, Context]]:
        start = 0
        for at, (values, length) in enumerate(self.pieces):
            own = from_row(start, context)
            if at not in self._columns:
                self._columns[at] = to_column(values, own)
            yield self._columns[at], own
            start += length


def _widest(types: Set[str | None]) -> str | None:
    if types <= {BOOL, INT, FLOAT}:
        return next((widest for widest in (FLOAT, INT, BOOL) if widest in types), None)
    return next(iter(types)) if len(types) == 1 else STR


def _join_items(parts: Sequence[Any]) -> Numbers | Texts | Raw:
    if isinstance(parts[0], Texts):
        return Texts(pa.concat_arrays([part.strings for part in parts]))
    if all(isinstance(part, np.ndarray) and part.dtype == parts[0].dtype for part in parts):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    return join_numbers(list(map(widened, parts)))


def with_room(type_: pa.DataType) -> pa.DataType:
    """pandas numbers up to 127 categories with one byte, which is too little for those of all files."""
    if not pa.types.is_dictionary(type_):
        return type_
    entries = type_.value_type
    # Arrow cannot join dictionaries of intervals or of string views.
    if isinstance(entries, pa.BaseExtensionType):
        return entries
    return pa.large_string() if pa.types.is_string_view(entries) else pa.dictionary(pa.int32(), entries, type_.ordered)


def shared_type(types: Iterable[pa.DataType]) -> pa.DataType | None:
    """One type for values of all these, if there is one."""
    distinct = list(dict.fromkeys(map(with_room, types)))
    if len(distinct) == 1:
        return distinct[0]
    if all(map(pa.types.is_struct, filled := [each for each in distinct if not pa.types.is_null(each)])):
        return _shared_struct(filled)
    if all(map(is_list_type, filled)):
        stored = [each.value_type for each in filled]
        item = shared_type([each for each in stored if not pa.types.is_null(each)] or stored)
        return None if item is None else filled[0] if len(filled) == 1 else pa.large_list(item)
    plain = [each.value_type if pa.types.is_dictionary(each) else each for each in distinct]
    # Arrow would join integers and narrow floats as narrow floats.
    plain = [pa.float64() if pa.types.is_floating(each) else each for each in plain]
    if len({each.tz for each in plain if pa.types.is_timestamp(each)}) > 1:
        plain = [pa.timestamp(each.unit, "UTC") if pa.types.is_timestamp(each) else each for each in plain]
    try:
        return pa.unify_schemas([pa.schema([("values", each)]) for each in plain], promote_options="permissive")[0].type
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return None


def _shared_struct(structs: Sequence[pa.StructType]) -> pa.DataType | None:
    names, sources = _align_fields(structs)
    types = [
        shared_type(struct[own[at]].type for struct, own in zip(structs, sources, strict=True) if at in own)
        for at in range(len(names))
    ]
    return None if any(each is None for each in types) else pa.struct(zip(names, types, strict=True))


def _align_fields(structs: Sequence[pa.StructType]) -> tuple[list[str], list[dict[int, Any]]]:
    return align([Part("one file's fields", [field.name for field in struct]) for struct in structs])


def conform(array: pa.Array, type_: pa.DataType, context: Context) -> pa.Array:
    """The same values in a shared type. Raises one of CANNOT_HOLD if they do not fit it."""
    if array.type == type_:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), type_)
    is_ = pa.types
    if is_.is_struct(type_) and is_.is_struct(array.type):
        values, (_, (_, own)) = array.flatten(), _align_fields([type_, array.type])
        fields = [
            conform(values[own[at]] if at in own else pa.nulls(len(array)), field.type, context)
            for at, field in enumerate(type_)
        ]
        return pa.StructArray.from_arrays(fields, fields=list(type_), mask=array.is_null())
    if is_.is_large_list(type_) and is_list_type(array.type):
        lengths, null, items = taken_apart(array)
        offsets = offsets_of(lengths)
        return as_arrow(offsets, null, conform(items, type_.value_type, Flat(offsets, null, items).of_items(context)))
    if is_.is_float64(type_) and (is_.is_decimal(array.type) or is_.is_floating(array.type)):
        # As features read them: Arrow's own casts would turn 0.35 into a neighbour of it.
        high, low = from_arrow(array).numbers(FLOAT, context)
        beside_a_double = Numbers(np.append(high, 0), None if low is None else np.append(low, 0))
        return pa.array(as_stored(beside_a_double)[:-1], from_pandas=True)
    if is_.is_timestamp(type_) and type_.tz:
        array = from_arrow(array).to_arrow(context)
    return array.cast(type_)

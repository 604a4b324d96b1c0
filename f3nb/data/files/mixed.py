"""A column that files store in different types."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from f3nb.data.columns import Column, times_to_arrow
from f3nb.data.context import Context
from f3nb.data.narrow_floats import as_stored
from f3nb.data.storage import from_arrow, from_objects
from f3nb.data.values import Numbers, Texts, Times
from f3nb.errors import DataError
from f3nb.ir.types import BOOL, DATETIME, FLOAT, INT, STR


def from_row(start: int, context: Context) -> Context:
    """For errors about the rows from `start` on."""
    return context._replace(locate=lambda row: context.locate(start + row))


class MixedColumn(Column):
    """Each piece is cast by itself, so a value means what it does in its own file."""

    def __init__(self, pieces: Sequence[Column]) -> None:
        self._pieces = pieces

    def __len__(self) -> int:
        return sum(map(len, self._pieces))

    def type(self, context: Context) -> str | None:
        types = {piece.type(own) for piece, own in self._each(context)} - {None}
        if types == {DATETIME, STR}:
            with contextlib.suppress(DataError):
                self.times(context)
                return DATETIME
        if types <= {BOOL, INT, FLOAT}:
            return next((widest for widest in (FLOAT, INT, BOOL) if widest in types), None)
        return types.pop() if len(types) == 1 else STR

    def numbers(self, type_: str, context: Context) -> Numbers:
        parts = [piece.numbers(type_, own) for piece, own in self._each(context)]
        high = np.concatenate([part.high for part in parts])
        if all(part.low is None for part in parts):
            return Numbers(high, None)
        return Numbers(high, np.concatenate([np.zeros(len(each)) if low is None else low for each, low in parts]))

    def texts(self, context: Context) -> Texts:
        return Texts(pa.concat_arrays([piece.texts(own).strings for piece, own in self._each(context)]))

    def times(self, context: Context) -> Times:
        return np.concatenate([piece.times(own) for piece, own in self._each(context)])

    def to_arrow(self, context: Context) -> pa.Array:
        type_ = None
        with contextlib.suppress(DataError):  # Lists and the like have none.
            type_ = self.type(context)
        if type_ == STR:
            return self.texts(context).stored
        arrays = [piece.to_arrow(own) for piece, own in self._each(context)]
        filled = [array.type for array in arrays if array.null_count < len(array)]
        # Microseconds hold the years that nanoseconds cannot.
        for shared in (shared_type(filled or [pa.null()]), pa.timestamp("us", "UTC") if type_ == DATETIME else None):
            if shared is not None:
                with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
                    return pa.concat_arrays([conform(array, shared, context) for array in arrays])
        if type_ == DATETIME:
            return times_to_arrow(self.times(context))
        return from_objects([value for array in arrays for value in array.to_pylist()], context).to_arrow(context)

    def _each(self, context: Context) -> Iterator[tuple[Column, Context]]:
        starts = itertools.accumulate(map(len, self._pieces), initial=0)
        return ((piece, from_row(start, context)) for piece, start in zip(self._pieces, starts, strict=False))


def with_room(type_: pa.DataType) -> pa.DataType:
    """pandas numbers up to 127 categories with one byte, which is too little for those of all files."""
    return pa.dictionary(pa.int32(), type_.value_type, type_.ordered) if pa.types.is_dictionary(type_) else type_


def shared_type(types: Iterable[pa.DataType]) -> pa.DataType | None:
    """One type for values of all these, if there is one."""
    distinct = set(map(with_room, types))
    if len(distinct) == 1:
        return distinct.pop()
    plain = [each.value_type if pa.types.is_dictionary(each) else each for each in distinct]
    # Arrow would join integers and narrow floats as narrow floats.
    plain = [pa.float64() if pa.types.is_floating(each) else each for each in plain]
    if len({each.tz for each in plain if pa.types.is_timestamp(each)}) > 1:
        plain = [pa.timestamp(each.unit, "UTC") if pa.types.is_timestamp(each) else each for each in plain]
    try:
        return pa.unify_schemas([pa.schema([("values", each)]) for each in plain], promote_options="permissive")[0].type
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return None


def conform(array: pa.Array, type_: pa.DataType, context: Context) -> pa.Array:
    """The same values in a shared type. Arrow raises if it cannot hold them."""
    if array.type == type_:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), type_)
    is_ = pa.types
    if is_.is_float64(type_) and (is_.is_decimal(array.type) or is_.is_floating(array.type)):
        # As features read them: Arrow's own casts would turn 0.35 into a neighbour of it.
        high, low = from_arrow(array).numbers(FLOAT, context)
        beside_a_double = Numbers(np.append(high, 0), None if low is None else np.append(low, 0))
        return pa.array(as_stored(beside_a_double)[:-1], from_pandas=True)
    if is_.is_timestamp(type_) and type_.tz and (is_.is_string(array.type) or is_.is_large_string(array.type)):
        array = times_to_arrow(from_arrow(array).times(context))
    elif is_.is_timestamp(type_) and type_.tz and is_.is_timestamp(array.type):
        array = from_arrow(array).to_arrow(context)
    return array.cast(type_)

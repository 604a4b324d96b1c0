"""Lists after their cast, as Arrow lists whose numbers are exact and as narrow as they were stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from f3nb.data import Lists, Numbers, Texts, to_arrow_array
from f3nb.data.columns.lists import as_arrow, taken_apart
from f3nb.data.columns.narrow_floats import EPSILONS, widened
from f3nb.data.columns.storage import from_arrow, one_chunk
from f3nb.data.context import Context
from f3nb.data.values import Raw, offsets_of
from f3nb.ir.types import DATETIME, FLOAT, NUMBER, STR, ListOf

_PAIR: Final = pa.struct([(part, pa.float64()) for part in Numbers._fields])
# Their elements have no low parts.
_PLAIN: Final = frozenset({pa.float64(), pa.int8(), pa.uint8()})


def pack_lists(name: str, lists: Lists, item: str) -> dict[str, pa.Array]:
    """The columns of a packed table, by label."""
    items: Any = lists.items
    if item in (STR, DATETIME):
        parts = {"text_lists" if item == STR else "time_lists": to_arrow_array(items, item)}
    else:
        items = _narrowest(items) if isinstance(items, Numbers) else items
        parts = {"number_lists": _as_pairs(items) if isinstance(items, Numbers) else pa.array(items)}
    if lists.scores is not None:
        parts["scores"] = pa.array(lists.scores)
    return {f"{part}:{name}": as_arrow(lists.offsets, lists.null, values) for part, values in parts.items()}


def unpack_lists(packed: pa.ChunkedArray, scores: pa.ChunkedArray | None, type_: ListOf) -> Lists:
    lengths, null, stored = taken_apart(one_chunk(packed))
    items: Numbers | Texts | Raw
    if type_.item in (STR, DATETIME):
        items = from_arrow(stored).as_items(type_.item, Context(""))
    else:
        items = _numbers(stored)
        if isinstance(items, Numbers) or type_.is_scored or type_.item not in (FLOAT, NUMBER):
            high, low = widened(items)
            # An integer loses the fraction that marks a narrow float, and a float what makes an integer exact.
            low = None if low is None or type_.item == FLOAT else low if type_.item == NUMBER else np.trunc(low)
            items = Numbers(high, low if low is not None and low.any() else None)
    flat_scores = None if scores is None or not type_.is_scored else one_chunk(scores).flatten().to_numpy()
    return Lists(offsets_of(lengths), null, items, flat_scores)


def from_result(array: pa.Array, type_: ListOf) -> Lists:
    """The lists that a runtime gave as this array."""
    lengths, null, items = taken_apart(array)
    items, scores = items.flatten() if type_.is_scored else (items, None)
    values = _numbers(items) if type_.item == NUMBER else from_arrow(items).as_items(type_.item, Context(""))
    return Lists(offsets_of(lengths), null, values, None if scores is None else scores.to_numpy(zero_copy_only=False))


def of_one_type(columns: Sequence[pa.ChunkedArray]) -> Sequence[pa.ChunkedArray | pa.Array]:
    """Parts of one column of numbers' lists, which may have been stored at different widths."""
    if len({column.type for column in columns}) == 1:
        return columns
    filled = {column.type.value_type for column in columns if len(pc.list_flatten(column))}
    shared = filled.pop() if len(filled) == 1 else pa.float64() if filled <= _PLAIN else _PAIR

    def converted(column: pa.ChunkedArray) -> pa.Array:
        lengths, null, items = taken_apart(one_chunk(column))
        if not len(items):
            items = pa.array([], shared)
        items = _as_pairs(widened(_numbers(items))) if shared == _PAIR else items.cast(shared)
        return as_arrow(offsets_of(lengths), null, items)

    return [column if column.type.value_type == shared else converted(column) for column in columns]


def high_parts(packed: pa.ChunkedArray) -> NDArray[Any]:
    """Of all elements of numbers' lists."""
    items = _numbers(one_chunk(packed).flatten())
    return items.high if isinstance(items, Numbers) else items


def _numbers(items: pa.Array) -> Numbers | Raw:
    return Numbers(*[part.to_numpy() for part in items.flatten()]) if items.type == _PAIR else items.to_numpy()


def _as_pairs(numbers: Numbers) -> pa.Array:
    high, low = numbers
    return pa.StructArray.from_arrays([high, np.zeros(len(high)) if low is None else low], fields=list(_PAIR))


def _narrowest(numbers: Numbers) -> Numbers | Raw:
    """Only numbers that were a narrow float become one again, since those compare at their own precision."""
    high, low = numbers
    null = np.isnan(high)
    # The low part of a null is arbitrary.
    if low is not None and (low := np.where(null, 0.0, low)).any():
        narrow = [each for each, epsilon in EPSILONS.items() if ((low == epsilon) | null).all()]
        return high.astype(narrow[0]) if narrow else Numbers(high, low)
    small: NDArray[Any]
    for byte in (np.int8, np.uint8):
        fits = np.iinfo(byte).min <= high.min(initial=0) and high.max(initial=0) <= np.iinfo(byte).max
        if fits and ((small := high.astype(byte)) == high).all():
            return small
    return high

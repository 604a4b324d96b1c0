"""List features, gathered from the windows that the program found."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from f3nb.data import Numbers, to_arrow_array
from f3nb.data.values import finite_floats
from f3nb.ir import types
from f3nb.ir.node import known_column
from f3nb.kernels.families import delayed, rankings, selections
from f3nb.kernels.layout import HIGH
from f3nb.kernels.opcodes import NONE
from f3nb.plan.linked import Typed
from f3nb.runtime import quota
from f3nb.runtime.arrays import Floats, Ints, Rows, gathered
from f3nb.runtime.binding import Binding
from f3nb.runtime.texts import CallTexts

# A list may turn out far shorter than its window and k allow, so room is made for only so many items at a time.
_MOST_ROOM = 2**22


def typed_array(values: Numbers, type_: str, texts: CallTexts) -> pa.Array:
    if type_ == types.NUMBER:
        # No one Arrow type holds these. Only the parts of a plan that Dask has cut end in one.
        return pa.StructArray.from_arrays(list(values), Numbers._fields)
    return texts.decode(values.high) if type_ == types.STR else to_arrow_array(values, type_)


def list_array(binding: Binding, feature: Typed, columns: Floats, texts: CallTexts) -> pa.Array:
    node, rows = feature.node, columns.shape[1]
    assert isinstance(node.type, types.ListOf)
    value, k, scored = node.input("x"), node.operator.length(node), node.type.is_scored
    if feature.resource == NONE:
        item = typed_array(Numbers(np.empty(0), None), value.type, texts).type
        return pa.nulls(rows, pa.large_list(pa.struct({"id": item, "score": pa.float64()}) if scored else item))

    windows = columns[feature.column : feature.column + 3].view(np.int64)
    most, step = np.minimum(columns[feature.column + 3], k).astype(np.int64), _MOST_ROOM // k
    find = functools.partial(_top if scored else _newest, binding, feature)
    pieces = [
        find(windows[:, row : row + step], _offsets(most[row : row + step])) for row in range(0, max(rows, 1), step)
    ]
    lengths, found, scores = pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
    parts = binding.stream(feature.resource).parts
    high = gathered(parts[value, 0], found).view(np.float64)
    high += 0.0  # Turns -0.0 into 0.0.
    low = gathered(parts[value, 1], found).view(np.float64) if (value, 1) in parts else None
    items = typed_array(Numbers(high, low), value.type, texts)
    if scored:
        items = pa.StructArray.from_arrays([items, pa.array(finite_floats(scores), from_pandas=True)], ["id", "score"])
    return pa.LargeListArray.from_arrays(_offsets(lengths), items)


def _newest(binding: Binding, feature: Typed, windows: Ints, room: Ints) -> tuple[Ints, Rows, Floats]:
    lengths, positions = np.empty(len(room) - 1, np.int64), np.full(room[-1], NONE, np.int32)
    find: Callable[..., None] = selections.newest_values
    if known_column(feature.node.input("window")):
        find = functools.partial(delayed.newest_values, np.lexsort((windows[2], windows[0] >> 32)))
    descriptor, skips_nulls = binding.descriptors[feature.resource], not feature.node.param("keep_nulls")
    find(descriptor, *windows, room, int(skips_nulls), lengths, positions)
    return lengths, positions[_used(lengths, positions, 1)], np.empty(0)


def _top(binding: Binding, feature: Typed, windows: Ints, room: Ints) -> tuple[Ints, Rows, Floats]:
    """The length of each window's list, then the position of each item in the stream, and its score."""
    is_delayed = known_column(feature.node.input("window"))
    order = np.lexsort(windows[::-1]) if is_delayed else np.argsort(windows[1] << 32 | windows[2])
    weights = binding.descriptors[feature.weights, HIGH] if "weight" in feature.node.operator.inputs else 0
    lengths, positions, scores = np.empty(len(order), np.int64), np.full(room[-1], NONE, np.int32), np.empty(room[-1])
    places = np.column_stack([room[order], room[order + 1]])
    descriptor = binding.descriptors[feature.resource]
    rankings.top_values(
        descriptor, np.ascontiguousarray(windows.take(order, axis=1)), weights, places, positions, scores
    )
    lengths[order] = places[:, 1] - places[:, 0]
    used = _used(lengths, positions, 2)
    return lengths, positions[used], scores[used]


def _used(lengths: Ints, positions: Rows, values_in_an_item: int) -> Any:
    """An index for the part of the room that the lists took."""
    items = int(lengths.sum())
    quota.charge(items * values_in_an_item)
    return slice(None) if items == len(positions) else positions != NONE


def _offsets(lengths: Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets

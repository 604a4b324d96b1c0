"""List features, gathered from the windows that the program found."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from f3nb.data import Numbers, to_arrow_array
from f3nb.ir import types
from f3nb.kernels import sweeps, windows
from f3nb.kernels.opcodes import NONE
from f3nb.plan.linked import Typed
from f3nb.runtime.arrays import Floats, Ints, gathered
from f3nb.runtime.binding import Binding
from f3nb.runtime.texts import CallTexts


def typed_array(values: Numbers, type_: str, texts: CallTexts) -> pa.Array:
    if type_ == types.NUMBER:
        # No one Arrow type holds these. Only the parts of a plan that Dask has cut end in one.
        return pa.StructArray.from_arrays(list(values), Numbers._fields)
    return texts.decode(values.high) if type_ == types.STR else to_arrow_array(values, type_)


def list_array(binding: Binding, feature: Typed, columns: Floats, texts: CallTexts) -> pa.Array:
    value, k, rows = feature.node.operands[1], feature.node.params["k"], columns.shape[1]
    scored = feature.node.op == "top_k"
    if feature.resource == NONE:
        item = typed_array(Numbers(np.empty(0), None), value.type, texts).type
        return pa.nulls(rows, pa.large_list(pa.struct({"id": item, "score": pa.float64()}) if scored else item))

    keys, starts, stops = columns[feature.column : feature.column + 3].view(np.int64)
    descriptor, room = binding.descriptors[feature.resource], _offsets(np.minimum(stops - starts, k))
    lengths, positions = np.empty(rows, np.int64), np.full(room[-1], NONE, np.int32)
    if scored:
        order, scores = np.argsort(starts << 32 | stops), np.empty(len(positions))
        sweeps.top_values(descriptor, order, starts[order], stops[order], room, lengths, positions, scores)
    else:
        windows.newest_values(descriptor, keys, starts, stops, room, lengths, positions)
    offsets = _offsets(lengths)
    used = slice(None) if offsets[-1] == room[-1] else positions != NONE
    found, parts = positions[used], binding.stream(feature.resource).parts
    high = gathered(parts[value, 0], found).view(np.float64)
    high += 0.0  # Turns -0.0 into 0.0.
    low = gathered(parts[value, 1], found).view(np.float64) if (value, 1) in parts else None
    items = typed_array(Numbers(high, low), value.type, texts)
    if scored:
        items = pa.StructArray.from_arrays([items, scores[used]], ["id", "score"])
    return pa.LargeListArray.from_arrays(offsets, items)


def _offsets(lengths: Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets

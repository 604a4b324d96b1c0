"""List features, gathered from the windows that the program found."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from f3nb.data import Numbers, to_arrow_array
from f3nb.ir import types
from f3nb.kernels import sweeps, windows
from f3nb.kernels.opcodes import NONE
from f3nb.plan.linked import Typed
from f3nb.runtime.arrays import Floats
from f3nb.runtime.binding import Binding
from f3nb.runtime.texts import CallTexts


def typed_array(values: Numbers, type_: str, texts: CallTexts) -> pa.Array:
    return texts.decode(values.high) if type_ == types.STR else to_arrow_array(values, type_)


def list_array(binding: Binding, feature: Typed, columns: Floats, texts: CallTexts) -> pa.Array:
    value, k, rows = feature.node.operands[1], feature.node.params["k"], columns.shape[1]
    scored = feature.node.op == "top_k"
    if feature.resource == NONE:
        item = typed_array(Numbers(np.empty(0), None), value.type, texts).type
        return pa.nulls(rows, pa.large_list(pa.struct({"id": item, "score": pa.float64()}) if scored else item))

    keys, starts, stops = columns[feature.column : feature.column + 3].view(np.int64)
    descriptor = binding.descriptors[feature.resource]
    offsets, positions = np.empty(rows + 1, np.int64), np.empty(np.minimum(stops - starts, k).sum(), np.int64)
    if scored:
        order, scores = np.lexsort((stops, starts)), np.empty(len(positions))
        sweeps.top_values(descriptor, starts[order], stops[order], k, offsets, positions, scores)
    else:
        windows.newest_values(descriptor, keys, starts, stops, k, offsets, positions)
    found, parts = positions[: offsets[-1]], binding.stream(feature.resource).parts
    low = parts[value, 1][found].view(np.float64) if (value, 1) in parts else None
    items = typed_array(Numbers(parts[value, 0][found].view(np.float64) + 0.0, low), value.type, texts)
    if not scored:
        return pa.LargeListArray.from_arrays(offsets, items)
    items = pa.StructArray.from_arrays([items, scores[: len(found)]], ["id", "score"])
    return pa.LargeListArray.from_arrays(offsets, items).take(np.argsort(order))

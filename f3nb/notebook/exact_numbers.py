"""Comparisons, searches and hashes read a number in two parts, which no one Arrow type holds. People want one."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data import Numbers, arrow_to_pandas, to_arrow_array
from f3nb.data.columns.lists import as_arrow, taken_apart
from f3nb.data.values import offsets_of
from f3nb.ir import types


def readable(array: pa.Array, type_: str) -> pd.Series:
    """A node's values. Such numbers, also inside lists, are integers if all of them are whole, and else floats."""
    return pd.Series(arrow_to_pandas(_joined(array) if types.item_type(type_) == types.NUMBER else array), copy=False)


def _joined(array: pa.Array) -> pa.Array:
    if pa.types.is_large_list(array.type):
        lengths, null, items = taken_apart(array)
        return as_arrow(offsets_of(lengths), null, _joined(items))
    if array.type.field(0).name == "id":
        return pa.StructArray.from_arrays([_joined(array.field("id")), array.field("score")], ["id", "score"])
    high, low = (array.field(part).to_numpy(zero_copy_only=False) for part in Numbers._fields)
    is_integer = (high == np.floor(high)) & (high >= -(2.0**63))
    # Only an integer can have been rounded up to 2^64.
    is_integer &= (high < 2.0**64) | ((high == 2.0**64) & (low < 0))
    if (is_integer | np.isnan(high)).all():
        return to_arrow_array(Numbers(high, np.trunc(low)), types.INT)
    return to_arrow_array(Numbers(high, None), types.FLOAT)

"""Turns computed values into Arrow and pandas columns that keep them exact."""

from __future__ import annotations

from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data.columns.lists import as_arrow
from f3nb.data.columns.narrow_floats import as_stored
from f3nb.data.values import Cast, Lists, Texts, decoded
from f3nb.ir.types import BOOL, DATETIME, FLOAT, INT, item_type, named

# What pandas 3 calls "str". pandas 2.2 has it under another name.
_TEXT: Final = (
    pd.StringDtype("pyarrow_numpy") if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", na_value=np.nan)
)


def to_arrow_array(values: Cast, type: str) -> pa.Array:
    """The inverse of a cast to a column type."""
    if isinstance(values, Lists):
        items, item = values.items, item_type(named(type))
        array = pa.array(items, from_pandas=True) if isinstance(items, np.ndarray) else to_arrow_array(items, item)
        return as_arrow(values.offsets, values.null, array)
    if isinstance(values, Texts):
        return values.strings
    high, low = values
    null = np.isnan(high)
    mask = null if np.count_nonzero(null) else None
    if type == FLOAT:
        return pa.array(as_stored(values), mask=mask)
    if type == BOOL:
        return pa.array(high != 0, mask=mask)
    if type not in (INT, DATETIME):
        raise ValueError(f"Numbers cannot become a column of type {type!r}.")
    if mask is not None:
        high = np.where(null, 0.0, high)
        low = None if low is None else np.where(null, 0.0, low)
    signed = pa.timestamp("ns", "UTC") if type == DATETIME else pa.int64()
    if not len(high) or high.max() < 2.0**63:
        return pa.array(
            high.astype(np.int64) if low is None else high.astype(np.int64) + low.astype(np.int64), signed, mask=mask
        )

    # `high` may have been rounded up to 2^63 or 2^64, so the value's 64 bits are built from a quarter of it.
    low = np.zeros(len(high)) if low is None else low
    quarter = np.floor(high / 4)
    bits = quarter.astype(np.int64) * 4 + (high - quarter * 4 + low).astype(np.int64)
    unsigned = (high > 0) & (bits < 0)
    if not unsigned.any():
        return pa.array(bits, signed, mask=mask)
    if high.min() >= 0:
        return pa.array(bits.view(np.uint64), mask=mask)
    exact = [None if absent else int(a) + int(b) for a, b, absent in zip(high, low, null, strict=True)]
    return pa.array(exact, pa.decimal128(20, 0))


def arrow_to_pandas(array: pa.Array | pa.ChunkedArray) -> Any:
    """An ExtensionArray, or for floats an ndarray, whose dtype does not depend on whether there are nulls."""
    stored, is_ = array.type, pa.types
    if is_.is_floating(stored):
        return np.require(array.to_numpy(zero_copy_only=False), requirements="W")
    if is_.is_integer(stored):
        return (pd.UInt64Dtype() if is_.is_uint64(stored) else pd.Int64Dtype()).__from_arrow__(array)
    if is_.is_boolean(stored):
        return pd.BooleanDtype().__from_arrow__(array)
    if is_.is_string(stored) or is_.is_large_string(stored) or is_.is_string_view(stored):
        return _TEXT.__from_arrow__(array.cast(pa.large_string()))
    if is_.is_dictionary(stored):
        return arrow_to_pandas(decoded(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array))
    if is_.is_timestamp(stored):
        return pd.DatetimeIndex(array.to_numpy(zero_copy_only=False), copy=True).tz_localize("UTC").array
    if is_.is_null(stored):
        return np.full(len(array), None)
    if getattr(stored, "extension_name", None) == "pandas.period":
        return stored.to_pandas_dtype().__from_arrow__(array)
    return pd.arrays.ArrowExtensionArray(array)

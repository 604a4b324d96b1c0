"""Columns of lists, looked at in Arrow: as Python objects, a sample of long vectors would take gigabytes."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data import arrow_to_pandas
from f3nb.data.columns.lists import is_list_type

_MOST_DRAWN = 200_000


def is_list(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.ArrowDtype) and is_list_type(values.dtype.pyarrow_dtype)


def to_arrow(values: pd.Series) -> pa.Array:
    array = pa.array(values, from_pandas=True)
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return getattr(array, "storage", array)


def cells(values: pd.Series) -> Iterable[object]:
    """The values one by one. A list is an Arrow array, or None."""
    return (cell.values for cell in to_arrow(values)) if is_list(values) else values.array


def lengths(values: pd.Series) -> np.ndarray:
    """With NaN for a null list."""
    return np.asarray(to_arrow(values).value_lengths().to_numpy(zero_copy_only=False), np.float64)


def holds_floats(values: pd.Series) -> bool:
    return bool(pa.types.is_floating(values.dtype.pyarrow_dtype.value_type))


def dimension(values: pd.Series) -> int | None:
    """The length of vectors: lists of floats that have only one, empty lists aside."""
    sizes = lengths(values)
    found = np.unique(sizes[sizes > 0])
    return int(found[0]) if len(found) == 1 and holds_floats(values) else None


def norms(vectors: pd.Series) -> np.ndarray:
    """With NaN for one that is null, empty or holds a null."""
    is_filled, found = lengths(vectors) > 0, np.full(len(vectors), np.nan)
    matrix = to_arrow(vectors).flatten().to_numpy(zero_copy_only=False).reshape(np.count_nonzero(is_filled), -1)
    found[is_filled] = norms_of(matrix)
    return found


def norms_of(matrix: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        found = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
    return np.where(np.isfinite(found), found, np.nan)


def ids(values: pd.Series) -> pd.Series:
    """The elements of all the lists. Those of a `top_k` are without their scores."""
    items = to_arrow(values).flatten()
    return pd.Series(arrow_to_pandas(items.field("id") if pa.types.is_struct(items.type) else items), copy=False)


def some_floats(values: pd.Series) -> pd.Series:
    """Enough elements for a histogram, of whole lists from all over. A stored infinity is null."""
    step = int(np.nansum(lengths(values))) // _MOST_DRAWN + 1
    floats = ids(values.iloc[::step]).astype(np.float64)
    return floats[np.isfinite(floats)]

"""Copies of lists of numbers in one array, so that a runtime holds an embedding table once and reads it in place."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.data.columns.lists import as_arrow, is_list_type, joined, lengths_of, one_array, taken_apart
from f3nb.data.values import Mask, offsets_of, to_mask


def packed_chunks(chunks: Sequence[pa.Array]) -> pa.Array | None:
    """None unless they are lists of numbers."""
    if not chunks or not is_list_type(chunks[0].type):
        return None
    stored = getattr(chunks[0].type, "value_type", pa.null())
    if not (pa.types.is_floating(stored) or pa.types.is_integer(stored)):
        return None
    lengths, _, parts = zip(*map(taken_apart, chunks), strict=True)
    null = np.concatenate([to_mask(chunk.is_null()) for chunk in chunks])
    if any(part.null_count for part in parts):
        return _packed(np.concatenate(lengths), null, pa.concat_arrays(parts))
    return _packed(np.concatenate(lengths), null, pa.array(joined([part.to_numpy() for part in parts])))


def packed_cells(cells: Sequence[Any] | NDArray[np.object_]) -> pa.Array | None:
    """As `packed_chunks`, for NumPy arrays of one type or lists of floats, beside nulls."""
    null = np.array([cell is None or (isinstance(cell, float) and np.isnan(cell)) for cell in cells])
    present = list(itertools.compress(cells, ~null))
    items = one_array(present)
    if set(map(type, present)) == {list} and set(map(type, itertools.chain.from_iterable(present))) == {float}:
        items = np.fromiter(itertools.chain.from_iterable(present), np.float64)
    if items is None:
        return None
    lengths = np.zeros(len(cells), np.int64)
    lengths[~null] = lengths_of(present)
    return _packed(lengths, null, pa.array(items))


def packed_matrix(matrix: NDArray[Any]) -> pa.Array:
    """As `packed_chunks`, for a matrix of numbers."""
    lengths = np.full(len(matrix), matrix.shape[1])
    return _packed(lengths, np.zeros(len(matrix), np.bool_), pa.array(joined([matrix.reshape(-1)])))


def _packed(lengths: NDArray[np.int64], null: Mask, items: pa.Array) -> pa.Array:
    if len(items) and (lengths == lengths[0]).all():
        return pa.FixedSizeListArray.from_arrays(items, int(lengths[0]))
    return as_arrow(offsets_of(lengths), null if null.any() else None, items)

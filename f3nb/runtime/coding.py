"""Between columns and the slots that kernels read, in which text and lists are codes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.data import Cast, Lists, Numbers, Texts, to_arrow_array
from f3nb.data.columns.lists import as_arrow
from f3nb.data.values import NO_TIME, Gathered
from f3nb.ir import types
from f3nb.kernels import lists as kernels
from f3nb.kernels.results import join_integers
from f3nb.plan.resources import WIDE
from f3nb.runtime import quota
from f3nb.runtime.arrays import Floats, address
from f3nb.runtime.blocks import Block
from f3nb.runtime.texts import Encoder


def encoded(values: Cast | Gathered, texts: Encoder, threads: int = 1) -> Numbers:
    if isinstance(values, Numbers):
        return values
    if isinstance(values, Gathered):
        codes = [_codes(piece, texts, threads) for piece in values.pieces]
        return Numbers(np.concatenate([*codes, [np.nan]])[values.rows], None)
    return Numbers(texts.encode(values, threads) if isinstance(values, Texts) else _codes(values, texts, threads), None)


def typed_array(values: Numbers, type_: str, texts: Encoder) -> pa.Array:
    if isinstance(type_, types.ListOf):
        return _list_array(np.ascontiguousarray(values.high), type_, texts)
    if type_ == types.NUMBER:
        # No one Arrow type holds these. Only the parts of a plan that Dask has cut end in one.
        low = np.zeros(len(values.high)) if values.low is None else values.low
        return pa.StructArray.from_arrays([values.high, low], Numbers._fields)
    return texts.decode(values.high) if type_ == types.STR else to_arrow_array(values, type_)


def pandas_array(values: Numbers, type_: str) -> Any | None:
    """What `typed_array` would become in pandas, if these can get there in one pass."""
    high, low = values
    if type_ == types.BOOL:
        return pd.arrays.BooleanArray(high > 0, np.isnan(high))
    if type_ not in (types.INT, types.DATETIME) or low is None:
        return None
    integers, null = np.empty(len(high), np.int64), np.empty(len(high), np.bool_)
    if not join_integers(high, low, 0 if type_ == types.INT else NO_TIME, integers, null):
        return None
    if type_ == types.INT:
        return pd.arrays.IntegerArray(integers, null)
    return pd.array(integers, pd.DatetimeTZDtype("ns", "UTC"), copy=False)


def _codes(lists: Lists, texts: Encoder, threads: int) -> Floats:
    values = _elements(lists, texts, threads)
    size = values.itemsize * (values.shape[1] if values.ndim > 1 else 1)
    kind = kernels.UINT8 if values.dtype == np.uint8 else size
    offsets = lists.offsets * size + (address(values) | kind << kernels.KIND_SHIFT)
    texts.blocks.append(block := Block(offsets, values, is_shared=values is lists.items))
    codes = np.arange(block.start, block.stop - 8, 8, dtype=np.float64)
    if lists.null is not None:
        codes[lists.null] = np.nan
    return codes


def _elements(lists: Lists, texts: Encoder, threads: int) -> NDArray[Any]:
    if isinstance(lists.items, np.ndarray):
        return lists.items
    high, low = encoded(lists.items, texts, threads)
    if lists.scores is not None:
        return np.column_stack([high, np.zeros(len(high)) if low is None else low, lists.scores])
    return np.ascontiguousarray(high) if low is None else np.column_stack([high, low])


def _list_array(codes: Floats, type_: types.ListOf, texts: Encoder) -> pa.Array:
    offsets, null = np.empty(len(codes) + 1, np.int64), np.isnan(codes)
    has_lows = kernels.list_offsets(codes, offsets)
    quota.charge(int(offsets[-1]) * (1 + type_.is_scored))

    def part(number: int) -> Floats:
        values = np.empty(offsets[-1])
        kernels.copy_lists(codes, number, values)
        return values

    needs_lows = type_.item == types.NUMBER or (has_lows and type_.item in WIDE)
    items = typed_array(Numbers(part(0), part(1) if needs_lows else None), type_.item, texts)
    if type_.is_scored:
        items = pa.StructArray.from_arrays([items, pa.array(part(2), from_pandas=True)], ["id", "score"])
    return as_arrow(offsets, null if np.count_nonzero(null) else None, items)

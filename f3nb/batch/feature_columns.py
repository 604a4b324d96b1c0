"""Features as Arrow columns: the size of a chunk, and which integer type holds all chunks."""

from __future__ import annotations

import enum
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.errors import F3Error
from f3nb.ir import types
from f3nb.ir.node import Node
from f3nb.plan import Plan

DEFAULT_CHUNK_BYTES: Final = 128 * 10**6


class Chunk(NamedTuple):
    """Consecutive rows of the result."""

    requests: pa.Table | pd.DataFrame
    features: Mapping[str, pa.Array]


def chunk_bytes(chunk_mb: float | None, default: int = DEFAULT_CHUNK_BYTES) -> int:
    if chunk_mb is None:
        return default
    if not isinstance(chunk_mb, numbers.Real) or not 0 < chunk_mb < math.inf:
        raise F3Error(f"The chunk size must be a number of megabytes above zero, such as 64, not {chunk_mb!r}.")
    return math.ceil(chunk_mb * 10**6)


def roots(plan: Plan) -> list[Node]:
    return [config.nodes[-1] for config in plan.configs.values()]


def integer_features(plan: Plan) -> list[str]:
    """Those whose Arrow type depends on their values."""
    return [name for name, config in plan.configs.items() if types.item_type(config.type) == types.INT]


class Reach(enum.Flag):
    """Where integers lie, as far as it decides their type."""

    SMALL = 0
    NEGATIVE = enum.auto()
    UNSIGNED = enum.auto()

    @staticmethod
    def of(array: pa.Array) -> Reach:
        """Of integers, or of the IDs in a list."""
        while pa.types.is_nested(array.type):
            array = array.flatten()[0] if pa.types.is_struct(array.type) else array.flatten()
        least, greatest = (value.as_py() or 0 for value in pc.min_max(array).values())
        return (Reach.NEGATIVE if least < 0 else Reach.SMALL) | (Reach.UNSIGNED if greatest >= 2**63 else Reach.SMALL)

    def retype(self, type_: pa.DataType) -> pa.DataType:
        """The type of that shape which `Runtime.backfill` gives to such values."""
        if pa.types.is_struct(type_):
            first, *rest = type_
            return pa.struct([first.with_type(self.retype(first.type)), *rest])
        if pa.types.is_nested(type_):
            return (pa.large_list if pa.types.is_large_list(type_) else pa.list_)(self.retype(type_.value_type))
        if Reach.UNSIGNED not in self:
            return pa.int64()
        return pa.decimal128(20, 0) if Reach.NEGATIVE in self else pa.uint64()

    def cast(self, array: pa.Array) -> pa.Array:
        return array.cast(self.retype(array.type))


def concatenate(arrays: Sequence[pa.Array]) -> pa.Array:
    """Parts of one feature, whose integer types may differ."""
    if len({array.type for array in arrays}) > 1:
        reach = Reach.SMALL
        for array in arrays:
            reach |= Reach.of(array)
        arrays = [reach.cast(array) for array in arrays]
    return pa.concat_arrays(arrays)

"""Columns in the least memory that holds their values, for rows that stay for long."""

from __future__ import annotations

from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_INTEGERS: Final = (np.int8, np.int16, np.int32)
# So many texts tell whether a column repeats its values.
_SAMPLE: Final = 2**14


def is_flat(type_: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(type_) or pa.types.is_null(type_) or _is_text(type_))


def compacted(values: pa.ChunkedArray) -> pa.Array:
    """A copy of a flat column. Every cast reads it as it does the original, and needs to keep no form of its own."""
    type_ = values.type
    if pa.types.is_floating(type_) and values.null_count:
        return pa.array(values.to_numpy(), type_, from_pandas=False)
    if pa.types.is_integer(type_):
        values = _narrowed(values)
    elif _is_text(type_):
        values = values.cast(pa.large_string())
        if _repeats(values):
            encoded = values.dictionary_encode().combine_chunks()
            return pa.DictionaryArray.from_arrays(_narrowed(encoded.indices), encoded.dictionary, safe=False)
    return pa.concat_arrays(values.chunks or [pa.nulls(0, values.type)])


def _is_text(type_: pa.DataType) -> bool:
    return bool(pa.types.is_string(type_) or pa.types.is_large_string(type_))


def _narrowed(integers: pa.Array | pa.ChunkedArray) -> Any:
    least, greatest = (each.as_py() or 0 for each in pc.min_max(integers).values())
    fitting = (it for it in _INTEGERS if np.iinfo(it).min <= least and greatest <= np.iinfo(it).max)
    narrow = pa.from_numpy_dtype(next(fitting, np.int64))
    return integers.cast(narrow, safe=False) if narrow.bit_width < integers.type.bit_width else integers


def _repeats(texts: pa.ChunkedArray) -> bool:
    sample = texts[:_SAMPLE]
    return 0 < 2 * len(sample.unique()) <= len(sample)

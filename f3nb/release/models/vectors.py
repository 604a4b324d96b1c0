"""Vectors as the columns of numbers that models take."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data.columns.lists import is_list_type
from f3nb.errors import F3Error


def spread(features: pd.DataFrame, widths: Mapping[str, int] | None = None, whole: Container[str] = ()) -> pd.DataFrame:
    """With the columns `taste_0`, `taste_1` and so on in place of each list `taste` that is not in `whole`."""
    lists = {name for name in _lists(features) if name not in whole}
    if not lists:
        return features
    parts = [
        _columns(features[name], (widths or {}).get(name)) if name in lists else features[name] for name in features
    ]
    return pd.concat(parts, axis=1)


def widths_of(features: pd.DataFrame) -> dict[str, int]:
    """The length of each feature whose lists have but one."""
    found = {name: set(_lengths(features[name].array.__arrow_array__()).tolist()) - {0} for name in _lists(features)}
    return {name: lengths.pop() for name, lengths in found.items() if len(lengths) == 1}


def _lists(features: pd.DataFrame) -> list[str]:
    dtypes = features.dtypes
    lists = {it for it in set(dtypes.tolist()) if isinstance(it, pd.ArrowDtype) and is_list_type(it.pyarrow_dtype)}
    return [name for name, dtype in dtypes.items() if dtype in lists] if lists else []


def are_numbers(features: pd.DataFrame) -> bool:
    """Asks once for each type. Asking for each of a few hundred columns would take longer than a prediction."""
    return all(map(pd.api.types.is_numeric_dtype, set(features.dtypes.tolist())))


def _lengths(lists: pa.Array | pa.ChunkedArray) -> Any:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _columns(feature: pd.Series, width: int | None) -> pd.DataFrame:
    """A null or empty list is NaN in each."""
    lists = feature.array.__arrow_array__().combine_chunks()
    lengths, items = _lengths(lists), lists.flatten()
    is_filled = lengths > 0
    widths = np.unique(lengths[is_filled]).tolist()
    if width is not None and (others := [each for each in widths if each != width]):
        raise F3Error(f"It takes {feature.name!r} as vectors of {width} numbers, but one has {others[0]}.")
    if (width is None and len(widths) != 1) or not (
        pa.types.is_floating(items.type) or pa.types.is_integer(items.type)
    ):
        raise F3Error(
            f"The lists of {feature.name!r} are not numbers of one length, so they make no columns. Give the model "
            "vectors, or single values such as .list.get(0)."
        )
    width = width or widths[0]
    matrix = items.to_numpy(zero_copy_only=False).reshape(-1, width)
    if not is_filled.all():
        filled, matrix = matrix, np.full((len(lists), width), np.nan)
        matrix[is_filled] = filled
    return pd.DataFrame(matrix, feature.index, [f"{feature.name}_{position}" for position in range(width)])

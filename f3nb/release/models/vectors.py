"""Vectors as the columns of numbers that models take."""

from __future__ import annotations

from collections.abc import Container

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data.columns.lists import is_list_type
from f3nb.errors import F3Error


def spread(features: pd.DataFrame, whole: Container[str] = ()) -> pd.DataFrame:
    """With the columns `taste_0`, `taste_1` and so on in place of each list `taste` that is not in `whole`."""
    lists = {
        name
        for name, dtype in features.dtypes.items()
        if name not in whole and isinstance(dtype, pd.ArrowDtype) and is_list_type(dtype.pyarrow_dtype)
    }
    if not lists:
        return features
    return pd.concat([_columns(features[name]) if name in lists else features[name] for name in features], axis=1)


def _columns(feature: pd.Series) -> pd.DataFrame:
    """A null or empty list is NaN in each."""
    lists = feature.array.__arrow_array__().combine_chunks()
    lengths, items = lists.value_lengths().fill_null(0).to_numpy(), lists.flatten()
    widths, is_filled = np.unique(lengths[lengths > 0]), lengths > 0
    if len(widths) != 1 or not (pa.types.is_floating(items.type) or pa.types.is_integer(items.type)):
        raise F3Error(
            f"The lists of {feature.name!r} are not numbers of one length, so they make no columns. Give the model "
            "vectors, or single values such as .list.get(0)."
        )
    matrix = items.to_numpy(zero_copy_only=False).reshape(-1, widths[0])
    if not is_filled.all():
        filled, matrix = matrix, np.full((len(lists), widths[0]), np.nan)
        matrix[is_filled] = filled
    return pd.DataFrame(matrix, feature.index, [f"{feature.name}_{position}" for position in range(widths[0])])

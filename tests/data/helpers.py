import itertools
import math

import numpy as np
import pandas as pd

from f3nb.data import Lists, Numbers, Texts


def plain(column):
    """A cast column as Python values, with whole numbers as exact ints."""
    if isinstance(column, Lists):
        offsets, null, items, _ = column
        values = plain(Numbers(items.astype(np.float64), None) if isinstance(items, np.ndarray) else items)
        lists = [values[start:stop] for start, stop in itertools.pairwise(offsets)]
        return lists if null is None else [None if absent else each for each, absent in zip(lists, null, strict=True)]
    if isinstance(column, Texts):
        return column.strings.to_pylist()
    lows = [0] * len(column.high) if column.low is None else column.low.tolist()
    return [
        None if math.isnan(high) else high if high % 1 else int(high) + int(low)
        for high, low in zip(column.high.tolist(), lows, strict=True)
    ]


def listed(series):
    return [None if pd.isna(value) else value for value in series.astype(object)]


def ns(text):
    return pd.Timestamp(text).value

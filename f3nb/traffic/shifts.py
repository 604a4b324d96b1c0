"""How far one set of values lies from another, beyond what chance would do."""

from __future__ import annotations

import math
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data.values import Floats

# A feature that all requests share, such as a global mean, creeps. Each value would then be new, though none far off.
_SLACK: Final = 0.1
# Of categories, the most frequent are told apart, and the rest count as one.
_CATEGORIES: Final = 10
# How often chance alone may pass for a shift, in one comparison of any number of features.
_CHANCE: Final = 0.001
THRESHOLD: Final = 0.1


class Shift(NamedTuple):
    # Of the values that are not null, the share that would have to change. From 0 to 1.
    distance: float
    nulls_before: float
    nulls_now: float
    # The greater of the distance and the change in nulls, each less what chance could make of it. Also from 0 to 1.
    score: float
    is_of_nulls: bool


def shift(before: pa.Array, now: pa.Array, among: int = 1) -> Shift:
    """Each value must come from another call. `among` is how many comparisons are made together."""
    old, new = _present(before), _present(now)
    nulls_before, nulls_now = 1 - len(old) / max(len(before), 1), 1 - len(new) / max(len(now), 1)
    distance = _distance(old, new) if len(old) and len(new) else 0.0
    of_values = distance - _noise(len(old), len(new), among)
    of_nulls = abs(nulls_now - nulls_before) - _noise(len(before), len(now), among)
    return Shift(distance, nulls_before, nulls_now, max(of_values, of_nulls, 0.0), of_nulls > max(of_values, 0.0))


def is_numeric(type_: pa.DataType) -> bool:
    return bool(pa.types.is_floating(type_) or pa.types.is_integer(type_) or pa.types.is_boolean(type_))


def comparable(values: pa.Array) -> pa.Array:
    """Numbers and conditions as floats, and lists by their lengths. Text and times stay."""
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        values = pc.list_value_length(values)
    return values.cast(pa.float64(), safe=False) if is_numeric(values.type) else values


def _present(values: pa.Array) -> Floats | pa.Array:
    if (values := comparable(values)).type != pa.float64():
        return values.drop_null()
    numbers: Floats = np.sort(values.to_numpy(zero_copy_only=False))
    return numbers[: np.searchsorted(numbers, np.nan)]


def _distance(old: Floats | pa.Array, new: Floats | pa.Array) -> float:
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        return max(_share_above(old, new), _share_above(new, old))
    if isinstance(old, np.ndarray) or isinstance(new, np.ndarray):
        return 1.0
    # Times always move on.
    return 0.0 if pa.types.is_timestamp(new.type) else _of_categories(old, new)


def _share_above(low: Floats, high: Floats) -> float:
    """One side of Kolmogorov and Smirnov's statistic for sorted values, after moving `low` up by the slack."""
    with np.errstate(over="ignore"):
        raised = low * np.where(low < 0, 1 - _SLACK, 1 + _SLACK)
    return float((np.arange(1, len(low) + 1) / len(low) - np.searchsorted(high, raised, "right") / len(high)).max())


def _of_categories(old: pa.Array, new: pa.Array) -> float:
    """The greatest change in the share of one frequent value, or of all that were frequent before."""
    codes = pa.concat_arrays([old.cast(pa.large_string()), new.cast(pa.large_string())]).dictionary_encode()
    indices, size = codes.indices.to_numpy(), len(codes.dictionary)
    before, now = (np.bincount(part, minlength=size) / len(part) for part in np.split(indices, [len(old)]))
    frequent = np.argsort(-before, kind="stable")[: min(_CATEGORIES, np.count_nonzero(before))]
    return float(max(np.abs(now - before).max(), abs(now[frequent].sum() - before[frequent].sum())))


def _noise(first: int, second: int, among: int) -> float:
    """The bound of Dvoretzky, Kiefer and Wolfowitz for two samples."""
    return math.sqrt(math.log(2 * among / _CHANCE) / 2 * (1 / first + 1 / second)) if first and second else 1.0

"""Tables of constants for the kernels: sets, mappings, bucket edges and time zones."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.data import Texts
from f3nb.data.zones import load_zone, offsets_of
from f3nb.kernels.layout import FIRST_ARRAY, SECOND_ARRAY, TABLE_LENGTH, THIRD_ARRAY
from f3nb.plan.resources import Constants, Zone, split
from f3nb.runtime.arrays import Floats, Ints, address, descriptor
from f3nb.runtime.texts import TextPool

# Every zone kept local mean time until after 1840, and int64 nanoseconds end in 2262.
_DAYS = range(-47_500, 106_753)


class Table(NamedTuple):
    descriptor: Ints
    # What the descriptor points into.
    arrays: tuple[Floats, ...]


def build_table(resource: Constants | Zone, texts: TextPool) -> Table:
    if isinstance(resource, Zone):
        return _zone_table(resource.name)
    values: Sequence[Any] = resource.values
    if any(isinstance(value, str) for value in values):
        values = texts.encode(Texts(pa.array(values, pa.large_string()))).tolist()
    order = sorted(range(len(values)), key=values.__getitem__) if resource.is_searched else range(len(values))
    parts = [(math.nan, 0.0) if values[at] is None else split(values[at]) for at in order]
    return _table([high for high, _ in parts], [low for _, low in parts], order)


def _table(highs: Sequence[float], lows: Sequence[float], origins: Sequence[int] = ()) -> Table:
    arrays = tuple(np.array(each, np.float64) for each in (highs, lows, origins))
    addresses = dict(zip((FIRST_ARRAY, SECOND_ARRAY, THIRD_ARRAY), map(address, arrays), strict=True))
    return Table(descriptor({**addresses, TABLE_LENGTH: len(lows)}), arrays)


@functools.cache
def _zone_table(name: str) -> Table:
    changes, offsets = offsets_of(load_zone(name), _DAYS)
    return _table([*changes, *offsets], [0.0] * len(changes))

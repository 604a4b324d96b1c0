"""Tables of constants for the kernels: sets, bucket edges and time zones."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.data import Texts
from f3nb.data.zones import load_zone, offsets_of
from f3nb.kernels.layout import FIRST_ARRAY, SECOND_ARRAY, TABLE_LENGTH
from f3nb.plan.resources import Constants, Zone, split
from f3nb.runtime.arrays import Floats, Ints, address, descriptor
from f3nb.runtime.texts import TextPool

# Every zone kept local mean time until after 1840, and int64 nanoseconds end in 2262.
_DAYS = range(-47_500, 106_753)


class Table(NamedTuple):
    descriptor: Ints
    # What the descriptor points into.
    arrays: tuple[Floats, Floats]


def build_table(resource: Constants | Zone, texts: TextPool) -> Table:
    if isinstance(resource, Zone):
        return _zone_table(resource.name)
    words = [value for value in resource.values if isinstance(value, str)]
    numbers = [value for value in resource.values if not isinstance(value, str)]
    codes = texts.encode(Texts(pa.array(words, pa.large_string()))).tolist() if words else []
    parts = [split(number) for number in (*numbers, *sorted(codes))]
    return _table([high for high, _ in parts], [low for _, low in parts])


def _table(highs: Sequence[float], lows: Sequence[float]) -> Table:
    first, second = np.array(highs, np.float64), np.array(lows, np.float64)
    row = descriptor({FIRST_ARRAY: address(first), SECOND_ARRAY: address(second), TABLE_LENGTH: len(lows)})
    return Table(row, (first, second))


@functools.cache
def _zone_table(name: str) -> Table:
    changes, offsets = offsets_of(load_zone(name), _DAYS)
    return _table([*changes, *offsets], [0.0] * len(changes))

"""Tables of constants for the kernels: sets, bucket edges and time zones."""

from __future__ import annotations

import datetime
import functools
import zoneinfo
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.data import Texts
from f3nb.kernels.layout import FIRST_ARRAY, SECOND_ARRAY, TABLE_LENGTH
from f3nb.plan.resources import Constants, Zone, split
from f3nb.runtime.arrays import Floats, Ints, address, descriptor
from f3nb.runtime.texts import TextPool

_DAY = 86_400
# Every zone kept local mean time until after 1840, and int64 nanoseconds end in 2262.
_FIRST_DAY, _LAST_DAY = -47_500, 106_753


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
    """zoneinfo does not list a zone's changes, so each day is sampled and a change is bisected to its second."""
    zone = zoneinfo.ZoneInfo(name)
    epoch = datetime.datetime(1970, 1, 1, tzinfo=zone)

    def offset(second: int) -> datetime.timedelta:
        return zone.fromutc(epoch + datetime.timedelta(0, second)).utcoffset() or datetime.timedelta()

    changes: list[int] = []
    offsets = [offset(_FIRST_DAY * _DAY)]
    # Only a zone that never changes has an offset without a time.
    for day in range(_FIRST_DAY, _LAST_DAY) if zone.utcoffset(None) is None else ():
        while offset((day + 1) * _DAY) != offsets[-1]:
            before, after = max([day * _DAY, *changes[-1:]]), (day + 1) * _DAY
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if offset(middle) == offsets[-1] else (before, middle)
            changes.append(after)
            offsets.append(offset(after))
    return _table([*changes, *[each.total_seconds() for each in offsets]], [0.0] * len(changes))

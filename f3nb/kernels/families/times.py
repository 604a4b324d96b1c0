"""Times, and their fields on the clocks of a zone."""

from __future__ import annotations

import math
from collections.abc import Callable

from f3nb.kernels.families.categorical import at_or_below
from f3nb.kernels.intrinsics import Pointer, floats, ints
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import FIRST_ARRAY, TABLE_LENGTH
from f3nb.kernels.opcodes import Op, Resource, Rows, each_row, loop
from f3nb.kernels.scalars import EARLIEST, LATEST, NULL, clean, integer_bits

_THURSDAY = 3
_SECOND, _HOUR, _DAY = 1_000_000_000, 3600, 86_400
# What a time can be floored to, by number.
UNITS = ("hour", "day", "week", "month", "year")


@each_row()
def time_high(time: int) -> float:
    return NULL if time == EARLIEST else float(time)


@each_row()
def time_low(time: int) -> float:
    return float(time - integer_bits(float(time), 0.0))


@each_row()
def seconds_between(a: float, a_low: float, b: float, b_low: float) -> float:
    return clean(((a - b) + (a_low - b_low)) / 1e9)


@each_row()
def shift(high: float, low: float, by: int) -> int:
    """What would pass the first or last time that there is stays there, as in a column."""
    time = integer_bits(high, low)
    if math.isnan(high):
        return EARLIEST
    return min(time, LATEST - by) + by if by > 0 else max(time, -LATEST - by) + by


@inline
def _period(zone: Pointer, seconds: int) -> tuple[float, float, int]:
    """From when and until when a zone has the offset from UTC that it has at this time, and that offset.

    Its table holds the seconds at which the offset changes, and then each offset.
    """
    table, changes, passed = floats(zone[FIRST_ARRAY]), zone[TABLE_LENGTH], at_or_below(zone, float(seconds), 0.0)
    since, until = table[passed - 1] if passed else -math.inf, table[passed] if passed < changes else math.inf
    return since, until, int(table[changes + passed])


def _on_local_clock(function: Callable[[int], int]) -> Op:
    """An opcode from a function of the local seconds since 1970."""
    field = inline(function)

    @loop(function.__name__)
    def local(rows: Rows) -> None:
        out, high, low = floats(rows.out), floats(rows.a), floats(rows.b)
        since, until, offset = 0.0, 0.0, 0
        for i in range(rows.n):
            if math.isnan(high[i]):
                out[i] = NULL
                continue
            seconds = integer_bits(high[i], low[i]) // _SECOND
            if rows.step or not since <= seconds < until:
                since, until, offset = _period(ints(rows.resources[i * rows.step]), seconds)
            out[i] = field(seconds + offset)

    return local


@_on_local_clock
def hour(seconds: int) -> int:
    return seconds // _HOUR % 24


@_on_local_clock
def weekday(seconds: int) -> int:
    return (seconds // _DAY + _THURSDAY) % 7


@inline
def _days_before(year: int) -> int:
    """From 1970 to the year's first day."""
    return 365 * (year - 1970) + (year - 1969) // 4 - (year - 1901) // 100 + (year - 1601) // 400


@inline
def _date(seconds: int) -> tuple[int, int, int]:
    days = seconds // _DAY
    year = 1971 + days * 400 // 146_097
    while _days_before(year) > days:
        year -= 1
    day, month, is_leap = days - _days_before(year), 1, _days_before(year + 1) - _days_before(year) - 365
    while True:
        length = 28 + is_leap if month == 2 else 30 + (month + month // 8) % 2
        if day < length:
            return year, month, day + 1
        day, month = day - length, month + 1


@_on_local_clock
def day(seconds: int) -> int:
    return _date(seconds)[2]


@_on_local_clock
def month(seconds: int) -> int:
    return _date(seconds)[1]


@_on_local_clock
def year(seconds: int) -> int:
    return _date(seconds)[0]


@inline
def _start_of(seconds: int, unit: int) -> int:
    days = seconds // _DAY
    if unit < 3:
        return seconds // _HOUR * _HOUR if unit == 0 else _DAY * (days if unit == 1 else days - (days + _THURSDAY) % 7)
    year, _, day = _date(seconds)
    return _DAY * (days + 1 - day if unit == 3 else _days_before(year))


@each_row()
def floor_time(high: float, low: float, unit: int, zone: Resource) -> int:
    """An hour that the clocks repeat counts as two."""
    if math.isnan(high):
        return EARLIEST
    seconds = integer_bits(high, low) // _SECOND
    since, _, offset = _period(zone, seconds)
    local = _start_of(seconds + offset, unit)
    first = local - offset
    # Back through each change of the clocks, for as long as the second before it lies in the same unit.
    while first < since or (first == since and unit > 0):
        changed = int(since)
        since, _, offset = _period(zone, changed - 1)
        if changed - 1 + offset < local:
            first = changed
            break
        first = local - offset
    return first * _SECOND if first > EARLIEST // _SECOND else -LATEST

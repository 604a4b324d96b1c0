"""Turns stored times and counts of a unit into UTC nanoseconds."""

from __future__ import annotations

from typing import Any, Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from f3nb.data.context import NANOSECONDS, Context
from f3nb.data.values import NO_TIME, Mask, Numbers, Times, first_true
from f3nb.errors import DataError

MAX_TIME: Final = 2**63 - 1
_STEPS: Final = {**NANOSECONDS, "D": 86_400 * 10**9}


class TimeRangeError(DataError):
    """Its own class, so that a stand-in such as 9999-12-31 fails only in a column that is used."""


def out_of_range(row: int, value: object, context: Context, fix: str = "Correct it or leave it empty.") -> DataError:
    problem = f"which is outside the times that can be held, 1677-09-22 to 2262-04-11. {fix}"
    return TimeRangeError(*context.bad_value(row, value, problem).args)


def from_datetime64(stamps: NDArray[Any], context: Context) -> Times:
    """A copy in nanoseconds. NumPy's own cast would wrap around silently."""
    unit, multiple = np.datetime_data(stamps.dtype)
    if unit not in _STEPS or multiple != 1:
        unit = "ns" if unit in ("ps", "fs", "as") else "us"
        stamps = stamps.astype(f"datetime64[{unit}]")
    counts, step = stamps.view(np.int64), _STEPS[unit]
    if step == 1 or not len(counts):
        return counts.copy()
    limit = MAX_TIME // step
    if -limit <= counts.min() and counts.max() <= limit:
        return counts * step
    null = counts == NO_TIME
    if (row := first_true(~null & (np.abs(counts) > limit))) is not None:
        raise out_of_range(row, stamps[row], context)
    return np.where(null, NO_TIME, counts * step)


def from_numbers(numbers: Numbers, context: Context) -> Times:
    """Times from counts of the user's unit since 1970."""
    null = np.isnan(numbers.high)
    high = np.where(null, 0.0, numbers.high)
    unit = context.options.unit
    if unit is None:
        row = int(null.argmin())
        if 20_000 < high[row] < 80_000:
            fix = "If it is a spreadsheet's day number, format the column as dates. If it counts from 1970, pass"
        else:
            fix = "If it counts from 1970, pass"
        raise context.bad_value(
            row,
            high[row] if high[row] % 1 else int(high[row]) + (0 if numbers.low is None else int(numbers.low[row])),
            f"a number, where a time is needed. {fix} its unit ('s', 'ms', 'us' or 'ns'): "
            f"f3.read(..., time=..., unit={_likely_unit(high[row])!r}), or --unit to a command.",
        )
    step = NANOSECONDS[unit]
    if (far := first_true(np.abs(high) >= MAX_TIME / step)) is not None:
        raise out_of_range(
            far, int(high[far]), context, f"Check unit={unit!r}: it looks like {_likely_unit(high[far])!r}."
        )
    whole = np.floor(high)
    times = whole.astype(np.int64)
    if numbers.low is not None:
        times += numbers.low.astype(np.int64)
    times *= step
    if np.count_nonzero(fraction := high - whole):
        # Digits beyond a float's precision are noise: 1700000000.123 s means 123 ms, not 122.999907 ms.
        precision = 10 ** np.ceil(np.log10(np.maximum(np.spacing(np.abs(high)) * step, 1)))
        times += (np.rint(fraction * step / precision) * precision).astype(np.int64)
    times[null] = NO_TIME
    return times


def _likely_unit(count: float) -> str:
    return next((unit for unit, step in NANOSECONDS.items() if abs(count) < MAX_TIME / step), "ns")


def localize(times: Times, context: Context, zoneless: Mask | None = None) -> Times:
    """Reads wall-clock times, all or those marked, in the user's zone."""
    zone = context.options.timezone
    if zone is None:
        return times
    local = times if zoneless is None else np.where(zoneless, times, NO_TIME)
    wall = pd.DatetimeIndex(local.view("datetime64[ns]"))
    try:
        utc: Times = wall.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").asi8
    except (pd.errors.OutOfBoundsDatetime, OverflowError):
        far = int(np.abs(local).argmax())
        raise out_of_range(far, wall[far], context) from None
    if (row := first_true((utc == NO_TIME) & (local != NO_TIME))) is not None:
        if wall[row].tz_localize(zone, ambiguous=True, nonexistent="NaT") is pd.NaT:
            problem = f"which never occurs in {zone}, because the clocks skip it. Check timezone=, or correct the time."
        else:
            problem = (
                f"which occurs twice in {zone}, because the clocks go back, so timezone= cannot place it. "
                "Write the times with their UTC offset, or in UTC."
            )
        raise context.bad_value(row, wall[row], problem)
    return utc if zoneless is None else np.where(zoneless, utc, times)


def require_all(times: Times, context: Context) -> Times:
    if (row := first_true(times == NO_TIME)) is not None:
        raise context.error(f"has no time in {context.locate(row)}. Every row needs one: fill it in or drop the row.")
    return times

"""Times, lengths of time and shares within a sentence."""

from __future__ import annotations

import math
from typing import Final

import pandas as pd

from f3nb.ir.durations import format_duration, parse_duration

_ROUND: Final = "1ms 10ms 100ms 1s 2s 5s 10s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h"
_UNITS: Final = tuple(map(parse_duration, ["1d", "1h", "1m", "1s", "1ms", "1us", "1ns"]))


def span(nanoseconds: float) -> str:
    """To two figures or so, as in "3h5m" or "40s"."""
    unit = next((size for size in _UNITS if nanoseconds >= 5 * size), 1)
    return format_duration(round(nanoseconds / unit) * unit)


def rounded_up(nanoseconds: int) -> str:
    """A duration that one would type."""
    days = -(-nanoseconds // _UNITS[0])
    return next((text for text in _ROUND.split() if parse_duration(text) >= nanoseconds), f"{days}d")


def moment(nanoseconds: int) -> str:
    return f"{pd.Timestamp(nanoseconds):%Y-%m-%d %H:%M:%S} UTC"


def factor_in_words(factor: float) -> str:
    """To two figures, or as the power of ten that an estimate is all but."""
    size = max(factor, 1 / factor)
    power = 10.0 ** round(math.log10(size))
    rounded = power if math.isclose(size, power, rel_tol=0.1) else float(f"{size:.2g}")
    return f"{rounded:,g} times {'larger' if factor > 1 else 'smaller'}"


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is not."""
    return f"{100 * share:.2g}%" if share < 0.1 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"

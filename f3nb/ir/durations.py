"""Durations, as whole nanoseconds and as text."""

from __future__ import annotations

import datetime
import functools
import re
from fractions import Fraction

from f3nb.errors import DefinitionError, brief

SECOND = 10**9
# Largest first. Canonical text is part of computation IDs, so this order never changes.
_CANONICAL_UNITS = {"d": 86_400 * SECOND, "h": 3_600 * SECOND, "m": 60 * SECOND, "s": SECOND}
_CANONICAL_UNITS |= {"ms": 10**6, "us": 10**3, "ns": 1}
_UNITS = {"w": 7 * _CANONICAL_UNITS["d"], **_CANONICAL_UNITS}
_PART = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) *([A-Za-z]+) *")
_CALENDAR_UNITS = {"M", "mo", "month", "months", "q", "Q", "y", "Y", "yr", "year", "years"}
# A window's size and offset together must fit 63 bits.
LONGEST = 50_000 * _UNITS["d"]


def parse_duration(value: object) -> int:
    """Nanoseconds in a `timedelta` or in text such as "1h30m". The number 0 needs no unit."""
    if isinstance(value, str):
        nanoseconds = _parse_text(value)
    elif isinstance(value, datetime.timedelta):
        microseconds = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        nanoseconds = microseconds * 1000 + getattr(value, "nanoseconds", 0)
    elif type(value) is int and value == 0:
        nanoseconds = 0
    else:
        raise DefinitionError(f'{brief(value)} is not a duration. Give a timedelta, or text with a unit such as "7d".')
    if abs(nanoseconds) > LONGEST:
        raise DefinitionError(f"{brief(value)} is over the limit of {format_duration(LONGEST)}. Shorten or omit it.")
    return nanoseconds


@functools.lru_cache(maxsize=1024)
def _parse_text(text: str) -> int:
    body = text.strip().removeprefix("-")
    parts = _PART.findall(body)
    if any(unit in _CALENDAR_UNITS for _, unit in parts):
        raise DefinitionError(
            f"{brief(text)} is ambiguous: months and years vary in length. "
            'Write days ("30d", "365d"), or "m" for minutes.'
        )
    if not parts or _PART.sub("", body) or any(unit not in _UNITS for _, unit in parts):
        raise DefinitionError(
            f'{brief(text)} is not a duration. Use the units {", ".join(_UNITS)}, as in "7d" or "1h30m".'
        )
    total = sum(Fraction(amount) * _UNITS[unit] for amount, unit in parts)
    if total != int(total):
        raise DefinitionError(f"{brief(text)} is finer than a nanosecond. Round it.")
    return -int(total) if text.strip().startswith("-") else int(total)


@functools.lru_cache(maxsize=1024)
def format_duration(nanoseconds: int) -> str:
    """The one spelling that configs use: "1d" for "24h", "1h30m" for "90m"."""
    text, rest = "-" if nanoseconds < 0 else "", abs(nanoseconds)
    for unit, size in _CANONICAL_UNITS.items():
        amount, rest = divmod(rest, size)
        if amount:
            text += f"{amount}{unit}"
    return text or "0s"

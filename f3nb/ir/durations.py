"""Durations, as whole nanoseconds and as text."""

from __future__ import annotations

import datetime
import functools
import re
from fractions import Fraction

import numpy as np
import pandas as pd

from f3nb.errors import DefinitionError, brief

SECOND = 10**9
# Largest first. Canonical text is part of computation IDs, so this order never changes.
_CANONICAL_UNITS = {"d": 86_400 * SECOND, "h": 3_600 * SECOND, "m": 60 * SECOND, "s": SECOND}
_CANONICAL_UNITS |= {"ms": 10**6, "us": 10**3, "ns": 1}
_UNITS = {"w": 7 * _CANONICAL_UNITS["d"], **_CANONICAL_UNITS}
# As pandas spells them, now or formerly. Letter case does not matter, except in the calendar's "M" and "MS".
_OTHER_SPELLINGS = {
    "w": "week weeks",
    "d": "day days",
    "h": "hr hrs hour hours",
    "m": "t min mins minute minutes",
    "s": "sec secs second seconds",
    "ms": "l milli millis millisecond milliseconds",
    "us": "u \N{GREEK SMALL LETTER MU}s micro micros microsecond microseconds",
    "ns": "n nano nanos nanosecond nanoseconds",
}
_SIZES = {spelling: _UNITS[unit] for unit, others in _OTHER_SPELLINGS.items() for spelling in (unit, *others.split())}
_CALENDAR_UNIT = re.compile(r"M|MS|(?i:me|mo|months?|[qy][se]?|quarters?|yrs?|years?)")
_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})"
_PART = re.compile(rf"({_NUMBER}) *([^\W\d_]+),? *")
# The end of a printed timedelta, as in "1 days 02:30:00".
_CLOCK = re.compile(rf"(?<![0-9.:])([0-9]{{1,20}}):([0-5][0-9]):({_NUMBER})$")
_ISO_8601 = re.compile(rf"P((?:{_NUMBER}[YMWD])*)(?:T((?:{_NUMBER}[HMS])+))?")
# A window's size and offset together must fit 63 bits.
LONGEST = 50_000 * _UNITS["d"]


def parse_duration(value: object) -> int:
    """Nanoseconds in a `timedelta` or in text such as "1h30m". The number 0 needs no unit."""
    if isinstance(value, str):
        nanoseconds = _parse_text(value)
    elif isinstance(value, datetime.timedelta):
        microseconds = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        nanoseconds = microseconds * 1000 + getattr(value, "nanoseconds", 0)
    elif isinstance(value, np.timedelta64):
        nanoseconds = _parse_text(str(value))
    elif isinstance(value, pd.offsets.BaseOffset):
        nanoseconds = _parse_text(value.freqstr)
    elif type(value) is int and value == 0:
        nanoseconds = 0
    else:
        raise DefinitionError(f'{brief(value)} is not a duration. Give a timedelta, or text with a unit such as "7d".')
    if abs(nanoseconds) > LONGEST:
        raise DefinitionError(f"{brief(value)} is over the limit of {format_duration(LONGEST)}. Shorten or omit it.")
    return nanoseconds


@functools.lru_cache(maxsize=1024)
def _parse_text(text: str) -> int:
    body = _as_parts(text.strip().removeprefix("-"))
    parts = _PART.findall(body)
    if any(_CALENDAR_UNIT.fullmatch(unit) for _, unit in parts):
        raise DefinitionError(
            f"{brief(text)} is ambiguous: months and years vary in length. "
            'Write days ("30d", "365d"), or "m" for minutes.'
        )
    if not parts or _PART.sub("", body) or any(unit.casefold() not in _SIZES for _, unit in parts):
        raise DefinitionError(
            f'{brief(text)} is not a duration. Use the units {", ".join(_UNITS)}, as in "7d" or "1h30m".'
        )
    total = sum(Fraction(amount) * _SIZES[unit.casefold()] for amount, unit in parts)
    if total != int(total):
        raise DefinitionError(f"{brief(text)} is finer than a nanosecond. Round it.")
    return -int(total) if text.strip().startswith("-") else int(total)


def _as_parts(text: str) -> str:
    """Other notations, as amounts that each have a unit."""
    if iso := _ISO_8601.fullmatch(text):
        return iso[1] + (iso[2] or "").lower()
    return f"1{text}" if text.isalpha() else _CLOCK.sub(r"\1h\2m\3s", text)


@functools.lru_cache(maxsize=1024)
def format_duration(nanoseconds: int) -> str:
    """The one spelling that configs use: "1d" for "24h", "1h30m" for "90m"."""
    text, rest = "-" if nanoseconds < 0 else "", abs(nanoseconds)
    for unit, size in _CANONICAL_UNITS.items():
        amount, rest = divmod(rest, size)
        if amount:
            text += f"{amount}{unit}"
    return text or "0s"

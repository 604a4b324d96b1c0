"""Operators on times."""

from __future__ import annotations

import math
from typing import Any

from f3nb.ir import params as p
from f3nb.ir import types as t
from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import Describe, Family, Operator, format_2
from f3nb.ir.node import Node, time_column
from f3nb.ir.text import bracketed
from f3nb.ir.wording import input_words

_TIME = (t.DATETIME,)
# The longest that each can be, in a zone whose clocks change.
_UNITS = {"hour": "2h", "day": "26h", "week": "7d2h", "month": "31d2h", "year": "366d2h"}


def _in_zone(name: str, phrase: Any, gives: str = t.INT, params: Any = None, **details: Any) -> Operator:
    params = {**(params or {}), "tz": p.zone}
    return Operator(
        name, Family.ARITHMETIC, {"time": _TIME}, gives, phrase, params=params, defaults={"tz": "UTC"}, **details
    )


def _calendar(name: str, **details: Any) -> Operator:
    return _in_zone(name, f"the {name} of {{time}} in {{tz}}", **details)


def _is_now(time: Node) -> bool:
    """Whether it is the request's time, or an event's own."""
    return time.family is Family.CLOCK or (time.family is Family.COLUMN and time.params["name"] == time_column(time))


def _phrase_floor(node: Node, words: Describe) -> str:
    time, unit = node.input("time"), node.params["unit"]
    if _is_now(time):
        period = f"the event's {unit}" if time.source else f"the request's {unit}"
    else:
        period = f"the {unit} of {input_words(node, words)[0]}"
    return f"the start of {period} in {node.param('tz')}"


def _phrase_shift(node: Node, words: Describe) -> str:
    by = node.params["by"]
    return f"{by.lstrip('-')} {'before' if by[0] == '-' else 'after'} {input_words(node, words)[0]}"


def _spell_shift(node: Node, code: Describe) -> str:
    by = node.params["by"]
    return f"({bracketed(node.input('time'), code)} {'-' if by[0] == '-' else '+'} Timedelta({by.lstrip('-')!r}))"


def greatest_age(time: Node) -> float:
    """How many nanoseconds at most a time lies before the request's. Infinite if its form does not tell."""
    age = 0
    while time.op in ("floor_time", "shift"):
        age += (
            parse_duration(_UNITS[time.params["unit"]]) if "unit" in time.params else -parse_duration(time.params["by"])
        )
        time = time.input("time")
    return max(age, 0) if _is_now(time) else math.inf


ENTRIES = (
    Operator(
        "seconds_between",
        Family.ARITHMETIC,
        {"end": _TIME, "start": _TIME},
        t.FLOAT,
        "the seconds from {start} to {end}",
        symbol="-",
    ),
    _calendar("hour"),
    _calendar("weekday"),
    *[_calendar(name, format=format_2) for name in ("day", "month", "year")],
    _in_zone(
        "floor_time",
        _phrase_floor,
        t.DATETIME,
        {"unit": p.one_of(*_UNITS)},
        method="floor",
        format=format_2,
    ),
    Operator(
        "shift",
        Family.ARITHMETIC,
        {"time": _TIME},
        t.DATETIME,
        _phrase_shift,
        params={"by": p.duration},
        spelling=_spell_shift,
        is_loose=True,
        format=format_2,
    ),
)

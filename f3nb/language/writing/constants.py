"""Constants, parameters and types as the Python that gives exactly them."""

from __future__ import annotations

from typing import Any

import pandas as pd

from f3nb.ir import types as t
from f3nb.ir.durations import parse_duration
from f3nb.language.readings import is_whole
from f3nb.language.writing.code import Code, Codes, quoted

_UNITS = ("days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds")


def scalar_text(value: Any, type_: str = "", *, is_exact: bool = False) -> str:
    """Unless it `is_exact`, a whole float is written as an integer."""
    if value is None:
        return "None"
    if isinstance(value, str):
        return quoted(value)
    if type_ == t.DATETIME:
        return f'pd.Timestamp("{pd.Timestamp(value).isoformat().removesuffix("T00:00:00")}", tz="UTC")'
    if type_ == t.BOOL:
        return repr(bool(value))
    if type_ == t.FLOAT and is_exact:
        value = float(value)
    elif isinstance(value, float) and is_whole(value):
        value = int(value)
    return repr(value).replace("e+", "e")


def value_code(codes: Codes, value: Any, type_: str = "", *, is_exact: bool = False) -> Code:
    if isinstance(value, tuple):
        return codes.listed([value_code(codes, item, type_, is_exact=is_exact) for item in value])
    return codes.string(value) if isinstance(value, str) else codes.word(scalar_text(value, type_, is_exact=is_exact))


def length_code(codes: Codes, duration: str) -> Code:
    """Without its sign."""
    amounts = pd.Timedelta(abs(parse_duration(duration))).components
    named = {unit: codes.word(str(amount)) for unit, amount in zip(_UNITS, amounts, strict=True) if amount}
    return codes.call("pd.Timedelta", [], named)

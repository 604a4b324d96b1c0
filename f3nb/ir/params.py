"""Checks for operators' parameters. Each returns the one canonical form, which goes into the ID."""

from __future__ import annotations

import itertools
import math
import numbers
import zoneinfo
from collections.abc import Callable
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import types
from f3nb.ir.durations import format_duration, parse_duration

Check = Callable[[Any], Any]

MAX_K = 10_000
MAX_LAST = 2**31 - 1
MAX_BUCKETS = 2**53
MAX_VALUES = 100_000


def text(value: object) -> str:
    if not isinstance(value, str):
        raise DefinitionError(f"must be text, not {value!r}.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise DefinitionError(f"must be valid Unicode, not {value!r}.") from None
    return str(value)


def name(value: object) -> str:
    if value == "":
        raise DefinitionError("must not be empty.")
    return text(value)


def names(value: object) -> tuple[str, ...]:
    found = sorted(name(item) for item in _items(value))
    if not found or len(set(found)) < len(found):
        raise DefinitionError(f"must name one or more different columns, not {value!r}.")
    return tuple(found)


def one_of(*choices: str) -> Check:
    def check(value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise DefinitionError(f"must be one of {', '.join(map(repr, choices))}, not {value!r}.")
        return value

    return check


def count_up_to(most: int) -> Check:
    def check(value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 1 <= int(value) <= most:
            raise DefinitionError(f"must be a whole number from 1 to {most:,}, not {value!r}.")
        return int(value)

    return check


def real(value: object) -> float:
    try:
        if isinstance(value, numbers.Real) and math.isfinite(value):
            return float(value) + 0.0  # Adding zero turns -0.0 into 0.0.
    except OverflowError:
        pass
    raise DefinitionError(f"must be a finite number, not {value!r}.")


def share(value: object) -> float:
    if not 0 <= (number := real(value)) <= 1:
        raise DefinitionError(f"must be between 0 and 1, not {value!r}.")
    return number


def integer(value: object) -> int:
    if not isinstance(value, numbers.Integral) or not types.MIN_INT <= int(value) <= types.MAX_INT:
        raise DefinitionError(f"must be an integer that fits 64 bits, not {value!r}. Write larger numbers as floats.")
    return int(value)


def exact_number(value: object) -> int | float:
    """7 and 7.0 are one number, and no integer is rounded."""
    if isinstance(value, numbers.Integral):
        return integer(value)
    number = real(value)
    return int(number) if number.is_integer() and types.MIN_INT <= number <= types.MAX_INT else number


def positive_duration(value: object) -> str:
    if (nanoseconds := parse_duration(value)) <= 0:
        raise DefinitionError(f'must be longer than zero, not {value!r}. Give a length such as "7d".')
    return format_duration(nanoseconds)


def offset(value: object) -> str:
    if (nanoseconds := parse_duration(value)) < 0:
        raise DefinitionError(f"must not be negative, since {value!r} would look into the future. Drop the sign.")
    return format_duration(nanoseconds)


def zone(value: object) -> str:
    key = name(value)
    try:
        zoneinfo.ZoneInfo(key)
    except (KeyError, ValueError, OSError):
        raise DefinitionError(f'must be an IANA time zone such as "Europe/Paris", not {value!r}.') from None
    return key


def literal(value: object) -> object:
    """Any constant. `typed_literal` settles its form once its type is known."""
    return value


def typed_literal(value: object, type_: str) -> object:
    if value is None:
        return None
    if type_ == types.BOOL:
        if not isinstance(value, bool):
            raise DefinitionError(f"must be true or false, not {value!r}.")
        return value
    checks: dict[str, Check] = {types.FLOAT: real, types.NUMBER: exact_number, types.STR: text}
    return checks.get(type_, integer)(value)


def value_set(value: object) -> tuple[Any, ...]:
    items = _items(value)
    check: Check = text if items and isinstance(items[0], str) else exact_number
    return tuple(sorted({check(item) for item in items}))


def edges(value: object) -> tuple[int | float, ...]:
    found = tuple(exact_number(item) for item in _items(value))
    if not found or any(a >= b for a, b in itertools.pairwise(found)):
        raise DefinitionError("must be one or more numbers, each greater than the one before. Sort them, drop repeats.")
    return found


def _items(value: object) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise DefinitionError(f"must be a list, not {value!r}.")
    if len(value) > MAX_VALUES:
        raise DefinitionError(f"has {len(value):,} values, over the limit of {MAX_VALUES:,}. Look them up in a table.")
    return list(value)

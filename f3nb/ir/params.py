"""Checks for operators' parameters. Each returns the one canonical form, which goes into the ID."""

from __future__ import annotations

import datetime
import decimal
import functools
import importlib.resources
import itertools
import math
import numbers
from collections.abc import Callable
from typing import Any

from f3nb.errors import DefinitionError, brief
from f3nb.ir import types
from f3nb.ir.durations import format_duration, parse_duration
from f3nb.names import folded, resembling

Check = Callable[[Any], Any]

MAX_K = 10_000
MAX_LAST = 2**31 - 1
MAX_BUCKETS = 2**53
MAX_VALUES = 100_000
MAX_DECIMALS = 308


def text(value: object) -> str:
    if not isinstance(value, str):
        raise DefinitionError(f"must be text, not {brief(value)}.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise DefinitionError(f"must be valid Unicode, not {brief(value)}.") from None
    return str.__str__(value)


def name(value: object) -> str:
    if not (checked := text(value)):
        raise DefinitionError("must not be empty.")
    return checked


def names(value: object) -> tuple[str, ...]:
    found = sorted(name(item) for item in _items(value))
    if not found or len(set(found)) < len(found):
        raise DefinitionError(f"must name one or more different columns, not {brief(value)}.")
    return tuple(found)


def one_of(*choices: str) -> Check:
    def check(value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise DefinitionError(f"must be one of {', '.join(map(repr, choices))}, not {brief(value)}.")
        return str.__str__(value)

    return check


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise DefinitionError(f"must be True or False, not {brief(value)}.")
    return value


def count_up_to(most: int) -> Check:
    return whole_between(1, most)


def whole_between(least: int, most: int) -> Check:
    def check(value: object) -> int:
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # As in hash(1e6).
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
            raise DefinitionError(f"must be a whole number from {least:,} to {most:,}, not {brief(value)}.")
        return int(value)

    return check


def real(value: object) -> float:
    try:
        if isinstance(value, numbers.Real | decimal.Decimal) and math.isfinite(value):
            return float(value) + 0.0  # Adding zero turns -0.0 into 0.0.
    except OverflowError:
        pass
    raise DefinitionError(f"must be a finite number, not {brief(value)}.")


def share(value: object) -> float:
    if not 0 <= (number := real(value)) <= 1:
        raise DefinitionError(f"must be between 0 and 1, not {brief(value)}.")
    return number


def integer(value: object) -> int:
    if not isinstance(value, numbers.Integral) or not types.MIN_INT <= int(value) <= types.MAX_INT:
        raise DefinitionError(
            f"must be an integer that fits 64 bits, not {brief(value)}. Write larger numbers as floats."
        )
    return int(value)


def instant(value: object) -> int:
    if not isinstance(value, int) or not abs(value) < 2**63:
        raise DefinitionError(f"must be nanoseconds that fit a signed 64-bit integer, not {brief(value)}.")
    return int(value)


def exact_number(value: object) -> int | float:
    """7 and 7.0 are one number, and no integer is rounded."""
    if isinstance(value, numbers.Integral):
        return integer(value)
    number = real(value)
    return int(number) if number.is_integer() and types.MIN_INT <= number <= types.MAX_INT else number


def positive_duration(value: object) -> str:
    if (nanoseconds := parse_duration(value)) <= 0:
        raise DefinitionError(f'must be longer than zero, not {brief(value)}. Give a length such as "7d".')
    return format_duration(nanoseconds)


def duration(value: object) -> str:
    return format_duration(parse_duration(value))


def offset(value: object) -> str:
    if (nanoseconds := parse_duration(value)) < 0:
        raise DefinitionError(
            f"must not be negative, since {brief(value)} would look into the future. Drop the sign. Only labels look "
            "ahead, with .ahead(size)."
        )
    return format_duration(nanoseconds)


def zone(value: object) -> str:
    key = str(value) if isinstance(value, datetime.tzinfo) else name(value)
    if key not in zone_names():
        places = [known for known in zone_names() if "GMT" not in known]
        example = zone_ending_in(key) or next(iter(resembling(key, places)), "Europe/Paris")
        raise DefinitionError(f'must be an IANA time zone such as "{example}", not {brief(value)}.')
    return key


def zone_ending_in(place: str) -> str | None:
    """Such as "Europe/Berlin" for "berlin"."""
    # Etc/GMT+2 is two hours behind UTC, which is not what "GMT+2" means.
    places = sorted(known for known in zone_names() if not known.startswith("Etc/GMT"))
    return min((known for known in places if folded(f"/{known}").endswith(f"/{folded(place)}")), key=len, default=None)


@functools.cache
def zone_names() -> list[str]:
    """The system's own list has names such as "localtime", which would give one ID other values on other machines."""
    return importlib.resources.files("tzdata").joinpath("zones").read_text("utf-8").split()


def literal(value: object) -> object:
    """Any constant. `typed_literal` settles its form once its type is known."""
    return value


def typed_literal(value: object, type_: str) -> object:
    if value is None:
        return None
    if isinstance(kind := types.named(type_), types.ListOf):
        if not isinstance(value, list | tuple) or len(value) > (0 if kind.is_scored else types.MAX_LENGTH):
            raise DefinitionError(f"must be a list of up to {types.MAX_LENGTH:,} constants, not {brief(value)}.")
        return tuple(typed_literal(item, kind.item) for item in value)
    if type_ == types.BOOL:
        if not isinstance(value, bool):
            raise DefinitionError(f"must be true or false, not {brief(value)}.")
        return value
    checks: dict[str, Check] = {types.FLOAT: real, types.NUMBER: exact_number, types.STR: text}
    return checks.get(type_, instant if type_ == types.DATETIME else integer)(value)


def value_set(value: object) -> tuple[Any, ...]:
    items = _items(value)
    check: Check = text if items and isinstance(items[0], str) else exact_number
    return tuple(sorted({check(item) for item in items}))


def value_list(value: object) -> tuple[Any, ...]:
    """Constants of one kind, and nulls, in the order given."""
    items = _items(value)
    check: Check = text if any(isinstance(item, str) for item in items) else exact_number
    return tuple(None if item is None else check(item) for item in items)


def edges(value: object) -> tuple[int | float, ...]:
    found = tuple(exact_number(item) for item in _items(value))
    if not found or any(a >= b for a, b in itertools.pairwise(found)):
        raise DefinitionError("must be one or more numbers, each greater than the one before. Sort them, drop repeats.")
    return found


def _items(value: object) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise DefinitionError(f"must be a list, not {brief(value)}.")
    if len(value) > MAX_VALUES:
        raise DefinitionError(f"may hold up to {MAX_VALUES:,} items. Look them up in a table instead.")
    return list(value)

"""The types of nodes."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import Any, Final, Self, get_args, get_origin

from f3nb.errors import DefinitionError, brief

BOOL: Final = "bool"
INT: Final = "int"
FLOAT: Final = "float"
STR: Final = "str"
DATETIME: Final = "datetime"
# An int or a float, whichever the data holds, kept exact. Comparisons and hashes read this type,
# so their IDs do not depend on how a column is stored. No feature has it.
NUMBER: Final = "number"

COLUMN_TYPES: Final = (BOOL, INT, FLOAT, STR, DATETIME)
NUMERIC: Final = frozenset({BOOL, INT, FLOAT, NUMBER})
SCALARS: Final = frozenset({*COLUMN_TYPES, NUMBER})

# Nodes that stand for rows, not for a value.
EVENTS: Final = "events"
TABLE: Final = "table"
KEYED_EVENTS: Final = "keyed events"
KEYED_TABLE: Final = "keyed table"
WINDOW: Final = "window"
ROW: Final = "row"

MIN_INT: Final = -(2**63)
MAX_INT: Final = 2**64 - 1

_PYTHON_TYPES: Final = {bool: BOOL, int: INT, float: FLOAT, str: STR, datetime.datetime: DATETIME}


class ListOf(str):
    """A type with parameters. Like every type it is also its own spelling, which exports and replies hold."""

    item: str
    # Whether each item comes with a score.
    is_scored: bool

    def __new__(cls, item: str, is_scored: bool = False) -> Self:
        type_ = super().__new__(cls, f"{'scored' if is_scored else 'list'}[{item}]")
        type_.item, type_.is_scored = item, is_scored
        return type_

    def __reduce__(self) -> tuple[type[ListOf], tuple[str, bool]]:
        return ListOf, (self.item, self.is_scored)


class _Vector(ListOf):
    def __new__(cls) -> Self:
        type_ = str.__new__(cls, "vector")
        type_.item, type_.is_scored = FLOAT, False
        return type_

    def __reduce__(self) -> Any:
        return _Vector, ()


# Lists of floats that must all have one length. Aggregates that go element by element read a column as this type, so
# that two lengths fail only them. No feature has it.
VECTOR: Final = _Vector()
# What a column holds whose lists have no values. It fits any list, and no node has it.
EMPTY_LISTS: Final = ListOf("null")
# Real lists reach 10,000 elements, and vectors 4,096.
MAX_LENGTH: Final = 2**14

NUMBER_LISTS: Final = frozenset({VECTOR, *map(ListOf, NUMERIC)})
PLAIN_LISTS: Final = frozenset({VECTOR, *map(ListOf, SCALARS)})
SCORED_LISTS: Final = frozenset(ListOf(item, is_scored=True) for item in SCALARS)
LISTS: Final = PLAIN_LISTS | SCORED_LISTS
VALUES: Final = SCALARS | LISTS
_BY_SPELLING: Final = {type_: type_ for type_ in VALUES}


def named(spelling: str) -> str:
    """The type of a value, from its plain text."""
    return _BY_SPELLING[spelling]


def item_type(type_: str) -> str:
    """The type of a list's items. That of a single value is its own."""
    return type_.item if isinstance(type_, ListOf) else type_


def with_items(type_: str, item: str) -> str:
    """The type of that shape, single value or list, with other items."""
    return ListOf(item, type_.is_scored) if isinstance(type_, ListOf) else item


def of_last_input(_: object, inputs: Sequence[str]) -> str:
    return inputs[-1]


def is_feature_type(type_: str) -> bool:
    return item_type(type_) in COLUMN_TYPES


def kind(type_: str) -> str:
    """Values can be compared or take each other's place exactly when their kinds are equal."""
    return with_items(type_, NUMBER) if item_type(type_) in NUMERIC else type_


def in_words(type_: str) -> str:
    if isinstance(type_, ListOf):
        items = {STR: " of text", DATETIME: " of times", NUMBER: " of numbers"}.get(kind(type_.item), "")
        return "a list of IDs with scores" if type_.is_scored else f"a list{items}"
    return {STR: "text", DATETIME: "a time", BOOL: "a condition"}.get(type_, "a number" if type_ in NUMERIC else type_)


def column_type(spelling: object) -> str:
    """The type that a user wrote as `float`, `"float"`, `list[float]` or `"list[float]"`."""
    if isinstance(spelling, str) and spelling in {*COLUMN_TYPES, *map(ListOf, COLUMN_TYPES)}:
        return named(spelling)
    if isinstance(spelling, type) and spelling in _PYTHON_TYPES:
        return _PYTHON_TYPES[spelling]
    if get_origin(spelling) is list and (items := [it for it in _PYTHON_TYPES if (it,) == get_args(spelling)]):
        return ListOf(_PYTHON_TYPES[items[0]])
    raise DefinitionError(
        f"{brief(spelling)} is not a column type. Use bool, int, float, str or datetime, or a list of one, as in "
        "list[int]."
    )

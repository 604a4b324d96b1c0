"""The types of nodes."""

from __future__ import annotations

import datetime
from typing import Final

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


def id_list(item: str) -> str:
    return f"list[{item}]"


def scored_list(item: str) -> str:
    return f"scored[{item}]"


def item_type(type_: str) -> str | None:
    """The type of a list's IDs, or None if this is no list."""
    return type_.partition("[")[2][:-1] or None


def is_feature_type(type_: str) -> bool:
    return (item_type(type_) or type_) in COLUMN_TYPES


def kind(type_: str) -> str:
    """Values can be compared exactly when their kinds are equal."""
    return NUMBER if type_ in NUMERIC else type_


def in_words(type_: str) -> str:
    if item_type(type_):
        return "a list"
    return {STR: "text", DATETIME: "a time", BOOL: "a condition"}.get(type_, "a number" if type_ in NUMERIC else type_)


def column_type(spelling: object) -> str:
    """The type that a user wrote as `float` or `"float"`."""
    if isinstance(spelling, str) and spelling in COLUMN_TYPES:
        return spelling
    if isinstance(spelling, type) and spelling in _PYTHON_TYPES:
        return _PYTHON_TYPES[spelling]
    raise DefinitionError(f"{brief(spelling)} is not a column type. Use bool, int, float, str or datetime.")

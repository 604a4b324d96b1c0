"""Which fields posted rows have: looked at before any table is made of them."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Set
from http import HTTPStatus
from typing import Any, Final, NoReturn, TypeAlias

from f3nb.errors import DataError, brief
from f3nb.ir.reads import SourceReads
from f3nb.names import folded
from f3nb.serving.errors import RequestError

Row: TypeAlias = dict[str, Any]
# How many rows have each tuple of fields.
Shapes: TypeAlias = Mapping[tuple[str, ...], int]
MAX_COLUMNS: Final = 1000
# Beyond the fields of the batch's widest row.
_MAX_NEW_COLUMNS: Final = 500
# How many cells a batch may leave empty.
_FEW_GAPS, _GAPS_FOR_A_VALUE, _MAX_GAPS = 1_000_000, 50, 16_000_000
_LONGEST_PREFIX: Final = 255
_FIX: Final = 'Keep what varies out of the names of fields: write {"item": "a7", "count": 1}, not {"a7": 1}.'


def flatten(row: Row, read: Set[str]) -> Row:
    """With {"order.total": 5} for {"order": {"total": 5}}. `read` has the folded columns that features read."""
    if dict not in map(type, row.values()):
        return row
    flat: Row = {}
    for name, value in _leaves(row, "", read):
        if flat.setdefault(name, value) != value:
            raise DataError(f"A row gives {brief(name)} twice, nested and with a dot. Give it once.")
    return flat


def _leaves(fields: Row, prefix: str, read: Set[str]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _leaves(value, inner_prefix(prefix, name, read), read)
        else:
            yield sys.intern(prefix + name), value


def inner_prefix(prefix: str, name: str, read: Set[str]) -> str:
    """What the fields of an object are named after."""
    if folded(prefix + name) in read:
        raise DataError(f"A row has an object for {prefix + name!r}, which features read. Send a value or a list.")
    if len(inner := f"{prefix}{name.strip()}.") > _LONGEST_PREFIX:
        _refuse(f"The names around the nested field {brief(inner)} have over {_LONGEST_PREFIX} characters. Flatten it.")
    return inner


def refuse_scattered(shapes: Shapes, columns: int, new: int) -> None:
    """Rows that differ in nearly all their fields would make a huge table, and use up the source's columns."""
    if new > max(map(len, shapes)) + _MAX_NEW_COLUMNS:
        _refuse(
            f"The rows bring {new:,} new columns. The limit is {_MAX_NEW_COLUMNS} more than the widest row has. {_FIX}"
        )
    rows, values = sum(shapes.values()), sum(len(names) * count for names, count in shapes.items())
    if (empty := rows * columns - values) > (limit := min(max(_GAPS_FOR_A_VALUE * values, _FEW_GAPS), _MAX_GAPS)):
        _refuse(
            f"As a table, the {rows:,} rows and their {columns:,} different fields have {empty:,} empty cells, "
            f"over the limit of {limit:,}. Split the batch. {_FIX}"
        )


def _refuse(message: str) -> NoReturn:
    raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message, "rows")


def spellings(column: str) -> set[str]:
    """The folded fields that give a column a value: itself, and those around it, which can be null."""
    parts = folded(column).split(".")
    return {".".join(parts[:count]) for count in range(1, len(parts) + 1)}


def absence_warning(column: str, lacking: int, rows: int, use: SourceReads) -> str:
    effect = "a key: no feature by that key counts them" if column in use.keys else "null for the features that read it"
    return f"{lacking:,} of {rows:,} rows lack {column!r}, which is {effect}. Send it, as null if that is meant."

"""Which fields posted rows have: looked at before any table is made of them."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Any, Final, NoReturn, TypeAlias

from f3nb.errors import DataError, brief
from f3nb.ir.reads import SourceReads
from f3nb.names import folded
from f3nb.serving.errors import RequestError

Row: TypeAlias = dict[str, Any]
MAX_COLUMNS: Final = 1000
# Beyond the fields of the batch's widest row.
_MAX_NEW_COLUMNS: Final = 500
# How many cells a batch may leave empty.
_FEW_GAPS, _GAPS_FOR_A_VALUE, _MAX_GAPS = 1_000_000, 50, 16_000_000
_LONGEST_PREFIX: Final = 255
_FIX: Final = 'Keep what varies out of the names of fields: write {"item": "a7", "count": 1}, not {"a7": 1}.'


def flatten(row: Row, read: set[str]) -> Row:
    """With {"order.total": 5} for {"order": {"total": 5}}. `read` has the folded columns that features read."""
    if dict not in map(type, row.values()):
        return row
    flat: Row = {}
    for name, value in _leaves(row, "", read):
        if flat.setdefault(name, value) != value:
            raise DataError(f"A row gives {brief(name)} twice, nested and with a dot. Give it once.")
    return flat


def _leaves(fields: Row, prefix: str, read: set[str]) -> Iterator[tuple[str, Any]]:
    if len(prefix) > _LONGEST_PREFIX:
        _refuse(
            f"The names around the nested field {brief(prefix)} have over {_LONGEST_PREFIX} characters. Flatten it."
        )
    for name, value in fields.items():
        if not isinstance(value, dict):
            yield sys.intern(prefix + name), value
        elif folded(prefix + name) in read:
            raise DataError(f"A row has an object for {prefix + name!r}, which features read. Send a value or a list.")
        else:
            yield from _leaves(value, f"{prefix}{name.strip()}.", read)


def refuse_scattered(rows: list[Row], columns: int, new: int) -> None:
    """Rows that differ in nearly all their fields would make a huge table, and use up the source's columns."""
    if new > max(map(len, rows)) + _MAX_NEW_COLUMNS:
        _refuse(
            f"The rows bring {new:,} new columns. The limit is {_MAX_NEW_COLUMNS} more than the widest row has. {_FIX}"
        )
    values = sum(map(len, rows))
    if (empty := len(rows) * columns - values) > (limit := min(max(_GAPS_FOR_A_VALUE * values, _FEW_GAPS), _MAX_GAPS)):
        _refuse(
            f"As a table, the {len(rows):,} rows and their {columns:,} different fields have {empty:,} empty cells, "
            f"over the limit of {limit:,}. Split the batch. {_FIX}"
        )


def _refuse(message: str) -> NoReturn:
    raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message, "rows")


def spellings(column: str) -> set[str]:
    """The folded fields that give a column a value: itself, and those around it, which can be null."""
    parts = folded(column).split(".")
    return {".".join(parts[:count]) for count in range(1, len(parts) + 1)}


def _fields(rows: list[Row], use: SourceReads) -> Iterator[tuple[str, ...]]:
    """Each row's names. {"user": 1} does not give `user.id` a value, as {"user": null} does."""
    outer = set().union(*map(spellings, use.columns)).difference(map(folded, use.columns))
    if not outer:
        return map(tuple, rows)
    return (tuple(name for name, value in row.items() if value is None or folded(name) not in outer) for row in rows)


def absences(rows: list[Row], use: SourceReads, stamped: Iterable[str] = ()) -> dict[str, int]:
    """How many rows leave out each key, and each other column that features read and that gets no stamps if all do."""
    shapes = [(set(map(folded, names)), count) for names, count in Counter(_fields(rows, use)).items()]
    together = [(set().union(*(names for names, _ in shapes)), len(rows))]
    found = {}
    for column in sorted(use.columns.keys() - stamped):
        wanted = spellings(column)
        if lacking := sum(n for names, n in (shapes if column in use.keys else together) if wanted.isdisjoint(names)):
            found[column] = lacking
    return found


def absence_warning(column: str, lacking: int, rows: int, use: SourceReads) -> str:
    effect = "a key: no feature by that key counts them" if column in use.keys else "null for the features that read it"
    return f"{lacking:,} of {rows:,} rows lack {column!r}, which is {effect}. Send it, as null if that is meant."

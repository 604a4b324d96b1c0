"""The values that a request or an event has: its own columns, and those that it reaches through tables."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Final, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from f3nb.data import Dataset
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.durations import parse_duration
from f3nb.ir.node import time_columns
from f3nb.names import folded
from f3nb.searching import roles
from f3nb.searching.roles import Role
from f3nb.searching.written import Written

MOST_COLUMNS: Final = 1000
SAMPLE_ROWS: Final = 20_000
# Each part of the time, with the nanoseconds after which it repeats.
CALENDAR: Final = {"hour": parse_duration("1d"), "weekday": parse_duration("7d")}
# How many of a table's keys must be among the values for a match by name, and for one by contents alone.
_SOME, _MOST_TEXTS, _MOST_NUMBERS = 0.02, 0.3, 0.95
_FEWEST_TO_MATCH, _ROWS_TO_MATCH, _ROWS_TO_GLANCE = 3, 500, 20
# So many columns that match one with a namesake only share its vocabulary, such as low, medium and high.
_MOST_ALIASES: Final = 5


class Origin(NamedTuple):
    """A stored column. The requests have no name, and a whole source has no column."""

    source: str
    column: str


class Hints(NamedTuple):
    """Folded names of columns."""

    # Those that several sets of rows have, as keys do.
    shared: Container[str]
    # The label, if it is an amount. A log may hold the earlier ones.
    amount: str | None


@dataclass(frozen=True, eq=False)
class Column:
    origin: Origin
    role: Role
    # What it is read as.
    type: str
    # Of a code, all that occur.
    distinct: pd.Index | None = None

    @functools.cached_property
    def stem(self) -> tuple[str, ...]:
        return roles.stem(self.origin.column, self.origin.source)


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    column: Column
    # As a feature. For events, that is what `f3.derive` takes.
    asked: Written
    # On some of the requests or events.
    sample: pd.Series = field(repr=False)
    # Whether the rows hold it under its name.
    is_own: bool = False
    # The values that it was computed from.
    parents: tuple[Value, ...] = ()

    @property
    def role(self) -> Role:
        return self.column.role

    @property
    def origins(self) -> frozenset[Origin]:
        return frozenset({self.column.origin}).union(*[parent.origins for parent in self.parents])

    @property
    def period(self) -> int:
        """Of a part of the time. Any other value has 0."""
        return 0 if self.is_own or self.parents else CALENDAR[self.name]

    def share_among(self, known: pd.Index, rows: int = _ROWS_TO_MATCH) -> float:
        return fmean([it in known for it in self._some[:rows]] or [0])

    @functools.cached_property
    def _some(self) -> list[object]:
        present = self.sample.dropna()
        return list(present.sample(min(len(present), _ROWS_TO_MATCH), random_state=0))


class Table:
    def __init__(self, written: Written, rows: Dataset, hints: Hints) -> None:
        declaration = written.value._f3_declaration
        self.written, self.name = written, declaration.name
        keys, times = declaration.node.params["key"], time_columns(declaration.node)
        found = {
            folded(it.origin.column): it for it in columns_of(rows, declared_types(written), self.name, hints, keys)
        }
        self.keys = {name: found.pop(folded(name), None) for name in keys}
        self.columns = [column for name, column in found.items() if name not in map(folded, times)]

    def joins(self, values: Sequence[Value]) -> list[dict[str, Value]]:
        """The ways to give it its keys."""
        matches = {name: matching(key, values) if key else [] for name, key in self.keys.items()}
        if len(matches) == 1:
            return [{name: value} for name, found in matches.items() for value in found]
        return [{name: found[0] for name, found in matches.items()}] if all(matches.values()) else []


def declared_types(source: Written) -> dict[str, str | None]:
    """Of the stored columns that can be read at all."""
    declaration, found = source.value._f3_declaration, {}
    for name in limited(declaration._dataset):
        with contextlib.suppress(DataError, AttributeError):
            found[name] = declaration.column(name).type
    return found


def limited(rows: Dataset) -> list[str]:
    if len(names := rows.leaves()) > MOST_COLUMNS:
        raise DataError(
            f"There are {len(names):,} columns in {rows.name}, and a search takes up to {MOST_COLUMNS:,}. "
            "Leave out those that cannot matter."
        )
    return names


def columns_of(
    rows: Dataset, declared: Mapping[str, str | None], owner: str, hints: Hints, keys: Sequence[str] = ()
) -> Iterator[Column]:
    """Without lists, and without what the rows lack or hold as another type."""
    for name, type_ in declared.items():
        if type_ in types.SCALARS:
            with contextlib.suppress(DataError):
                role = _role(rows, name, type_, hints, folded(name) in map(folded, keys))
                read = {Role.NUMBER: types.FLOAT, Role.TIME: types.DATETIME}.get(role, type_)
                read = types.INT if read == types.FLOAT and role is not Role.NUMBER else read
                values = rows.array(name, read)
                distinct = pd.Index(pc.unique(values).drop_null().to_pandas()) if role is Role.CODE else None
                yield Column(Origin(owner, name), role, read, distinct)


def matching(key: Column, values: Sequence[Value]) -> list[Value]:
    """The values that can equal this key: by their names, or else by what they hold."""
    alike = [it for it in values if it.role is key.role and it.column.type == key.type and it.column is not key]
    namesakes = [it for it in alike if folded(it.name) == folded(key.origin.column)]
    exact = [it for it in namesakes if it.column.stem == key.stem]
    loose = [it for it in alike if key.stem and it.column.stem[-len(key.stem) :] == key.stem and it not in exact]
    by_name = loose if exact or loose else [it for it in namesakes if it.is_own]
    exact, by_name = (_overlapping(each, key) for each in (exact, by_name))
    rest = (it for it in alike if it.is_own and it not in exact and it not in by_name)
    by_contents = (it for it in rest if _holds_the_same(it, key, bool(exact or by_name)))
    others = list(itertools.islice(itertools.chain(by_name, by_contents), _MOST_ALIASES))
    return exact if exact and len(others) == _MOST_ALIASES else exact + others


def _overlapping(values: Sequence[Value], key: Column) -> list[Value]:
    return [it for it in values[:_MOST_ALIASES] if key.distinct is None or it.share_among(key.distinct) >= _SOME]


def _holds_the_same(value: Value, key: Column, has_namesake: bool) -> bool:
    own, other = value.column.distinct, key.distinct
    if own is None or other is None or min(len(own), len(other)) < _FEWEST_TO_MATCH:
        return False
    # Every column meets every other here, and most pairs have nothing in common.
    if not value.share_among(other, _ROWS_TO_GLANCE):
        return False
    if key.type == types.STR:
        return value.share_among(other) >= _MOST_TEXTS
    # Any small numbers are among the IDs from 1 up, so they must reach about as far.
    reach = float(own.max()) / (float(other.max()) or 1)
    return not has_namesake and 0.9 <= reach <= 1.1 and value.share_among(other) >= _MOST_NUMBERS


def _role(rows: Dataset, name: str, type_: str, hints: Hints, is_key: bool) -> Role:
    if type_ == types.DATETIME:
        return Role.TIME
    if type_ == types.BOOL:
        return Role.FLAG
    if type_ == types.STR or is_key or roles.is_an_id(name):
        return Role.CODE
    numbers = rows.array(name, types.FLOAT).to_numpy(zero_copy_only=False)
    known = numbers[~np.isnan(numbers)]
    if folded(name) == hints.amount or not len(known) or (known != np.floor(known)).any():
        return Role.NUMBER
    return roles.of_whole_numbers(name, known, is_shared=folded(name) in hints.shared)

"""What there is to build features from: the requests' values, and each event log's keys, conditions and windows."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data import Dataset, open_dataset
from f3nb.data.values import Times
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.durations import parse_duration
from f3nb.ir.node import time_column, time_columns
from f3nb.language import functions
from f3nb.language.sources import Events, Source
from f3nb.language.writing.code import Codes, Namespace, as_variable
from f3nb.names import folded
from f3nb.plan import link
from f3nb.runtime import Runtime
from f3nb.searching import written
from f3nb.searching.conditions import Condition, conditions_on, first_of
from f3nb.searching.roles import Role, short
from f3nb.searching.task import Task
from f3nb.searching.values import (
    CALENDAR,
    SAMPLE_ROWS,
    Column,
    Hints,
    Origin,
    Table,
    Value,
    columns_of,
    declared_types,
    limited,
    matching,
)
from f3nb.searching.written import Written

_LADDER: Final = (
    "1s", "10s", "1m", "5m", "15m", "1h", "3h", "6h", "12h", "1d", "3d", "7d", "14d", "30d", "60d", "90d", "180d",
    "365d", "730d",
)  # fmt: skip
_HOPS, _MOST_REACHED, _MOST_COMPARED, _MOST_GAPS, _MOST_TOTALS = 2, 200, 20, 3, 4
_LONG_TAIL: Final = 4
_FEWEST_GROUPS, _AT_ONE_MOMENT = 20, 0.95


class Key(NamedTuple):
    of_event: Value
    of_request: Value


class Schema:
    def __init__(self, task: Task, sources: Sequence[Source], data: Mapping[str, Dataset]) -> None:
        self.codes, self.data, variables = Codes(), data, Namespace(["f3"])
        self.sources: dict[str, Written] = {}
        for source in sources:
            name = source._f3_declaration.name
            self.sources[name] = Written(source, self.codes.word(variables.take(as_variable(name))), self.codes)
        names = [limited(task.requests), *[limited(data[name]) for name in self.sources]]
        counts = pd.Series([folded(name) for each in names for name in each]).value_counts()
        self.hints = Hints(set(counts.index[counts > 1]), None if task.has_classes else folded(task.label))
        events = {name: it for name, it in self.sources.items() if isinstance(it.value, Events)}
        self._tables = [Table(it, data[name], self.hints) for name, it in self.sources.items() if name not in events]
        self.runtime = Runtime(link([]), data)

        columns = list(columns_of(task.requests, _request_types(task), "", self.hints))
        self.fields = {column.origin.column: column.type for column in columns}
        self.requests = task.table(task.choosing, self.fields)
        self.values = self.reach(columns, self.requests, task.time)
        self.logs = [Log(self, source, task.end) for source in events.values()]
        self.runtime.swap(link([]))  # Frees its indexes.

    def reach(self, columns: Sequence[Column], rows: pa.Table, time: str) -> list[Value]:
        """The rows' own values, then what tables and the calendar add. A time becomes its age."""
        values = [
            Value(name, it, written.field(self.codes, name, it.type), _series(rows[name]), is_own=True)
            for it in columns
            for name in [it.origin.column]
        ]
        joined: set[tuple[Table, tuple[Value, ...]]] = set()
        for _ in range(_HOPS):
            found: list[Value] = []
            for table in self._tables:
                usable = [it for it in values if table.name not in {origin.source for origin in it.origins}]
                for keys in (joins := table.joins(usable)):
                    if (table, tuple(keys.values())) not in joined:
                        joined.add((table, tuple(keys.values())))
                        found += _lookups(table, keys, is_ambiguous=len(joins) > 1)
            values += self.sampled(found[:_MOST_REACHED], rows, time)
        now = written.now(self.codes)
        ages = [
            Value(
                f"since_{it.name}",
                _computed(it.column.origin, Role.NUMBER),
                now.symbol("-", it.asked),
                _NONE,
                parents=(it,),
            )
            for it in values
            if it.role is Role.TIME
        ]
        calendar = [Value(unit, _computed(Origin("", unit), Role.CODE), now.call(unit), _NONE) for unit in CALENDAR]
        computed = [*ages, *calendar, *itertools.islice(_agreements(values), _MOST_COMPARED)]
        values = [it for it in values if it.role is not Role.TIME] + self.sampled(computed, rows, time)
        return [it for it in values if it.sample.nunique(dropna=False) > 1]

    def sampled(self, values: Sequence[Value], rows: pa.Table, time: str) -> list[Value]:
        samples = self.run([value.asked for value in values], rows, time)
        return [dataclasses.replace(value, sample=it) for value, it in zip(values, samples, strict=True)]

    def run(self, features: Sequence[Written], rows: pa.Table, time: str) -> list[pd.Series]:
        self.runtime.swap(link(functions.compile(f"f{at}", each.value) for at, each in enumerate(features)))
        return [values for _, values in self.runtime.backfill(rows, time=time).items()]


class Log:
    """An event source, as far as it was known to the requests that choose."""

    def __init__(self, schema: Schema, source: Written, end: int) -> None:
        self.source, declaration = source, source.value._f3_declaration
        self.name, rows, time = declaration.name, schema.data[declaration.name], str(time_column(declaration.node))
        times = rows.times(time)
        past = np.flatnonzero(times <= end)
        self.count, self._free = len(past), Namespace(source.value._f3_names, folded)
        self._columns: dict[Value, Written] = {}
        self._names: dict[Value, str] = {}
        # At random, since every nth row of a log in which keys take turns may have only one of them.
        picked = np.random.default_rng(0).choice(past, min(len(past), SAMPLE_ROWS), replace=False)
        picked = picked[np.argsort(times[picked], kind="stable")]
        clocks = set(map(folded, time_columns(declaration.node)))
        stored = {name: type_ for name, type_ in declared_types(source).items() if folded(name) not in clocks}
        columns = list(columns_of(rows, stored, self.name, schema.hints))
        sample = pa.table(
            {it.origin.column: rows.array(it.origin.column, it.type).take(picked) for it in columns}
            | {time: rows.array(time, types.DATETIME).take(picked)}
        )
        derived, sample = self._with_derived(schema, sample, time)
        self.values = schema.reach([*columns, *derived], sample, time) if len(past) else []
        self.keys = [Key(it, other) for it in self.values for other in _asked_for(it, schema.values)]
        own_keys = dict.fromkeys(
            key.of_event for key in self.keys if key.of_event.is_own and key.of_event.role is Role.CODE
        )
        gaps, times_of_sample = [self._gap(key) for key in own_keys][:_MOST_GAPS], times[picked]
        # What the events of one moment share, such as a basket, with the condition that one event of each passes.
        self.group = next((it for it in self.values if _groups_events(it, times_of_sample)), None)
        self.opens_group = self.group and first_of(self.group, self.column(self.group))
        self.totals = schema.sampled(self._totals(self.group), sample, time) if self.group else []
        capped = [each for it in self.values if it.is_own and it.role is Role.NUMBER and (each := self._capped(it))]
        self.values += [*self.totals, *schema.sampled(gaps, sample, time)]
        self.numbers = capped + [it for it in self.values if it.role in (Role.NUMBER, Role.FLAG)]
        self.codes = [it for it in self.values if it.role is Role.CODE and it.column.distinct is not None]
        self._conditions: dict[Value, list[Condition]] = {}
        instants = np.unique(times[past])
        self.span = float(instants[-1]) - float(instants[0]) if len(past) else 0.0
        shortest = max(np.diff(instants).min(initial=2**62), self.span / max(self.count, 1))
        self.sizes = [size for size in map(parse_duration, _LADDER) if shortest <= size <= self.span * 0.6]

    def column(self, value: Value) -> Written:
        if value not in self._columns:
            self._columns[value] = self.with_columns([value]).column(self.name_of(value))
        return self._columns[value]

    def with_columns(self, values: Sequence[Value]) -> Written:
        derived = {self.name_of(value): value.asked for value in values if not value.is_own}
        return self.source.given_to("derive", **derived) if derived else self.source

    def with_all_columns(self) -> Source:
        source: Source = self.with_columns(list(self._names)).value
        return source

    def name_of(self, value: Value) -> str:
        if value not in self._names:
            self._names[value] = value.name if value.is_own else self._free.take(as_variable(value.name))
        return self._names[value]

    def conditions(self, value: Value) -> list[Condition]:
        """The most common first."""
        if value not in self._conditions:
            self._conditions[value] = list(conditions_on(value, self.column(value)))
        return self._conditions[value]

    def usual_events(self, keys: Sequence[Key]) -> float:
        """How many events in all share these keys with a typical one."""
        if not keys:
            return max(self.count, 1)
        groups = pd.DataFrame({at: key.of_event.sample for at, key in enumerate(keys)}).value_counts().to_numpy(float)
        rows = max(groups.sum(), 2)
        return float(1 + self.count * (groups * (groups - 1)).sum() / (rows * (rows - 1)))

    def _gap(self, key: Value) -> Value:
        asked = self.source.call("by", key.name).call("window").call("time_since_last")
        name = f"{short(key.name)}_gap"
        return Value(name, _computed(Origin(self.name, name), Role.NUMBER), asked, _NONE, parents=(key,))

    def _capped(self, value: Value) -> Value | None:
        """Of a number with a long tail, so that one event does not decide a mean."""
        middle, high, cap, wild = value.sample.quantile([0.5, 0.9, 0.97, 0.999])
        if not middle < high < cap or wild - middle < _LONG_TAIL * (high - middle):
            return None
        name, cap = f"capped_{value.name}", float(f"{cap:.2g}")
        self._columns[found := dataclasses.replace(value, name=name, sample=value.sample.clip(None, cap))] = (
            self.column(value).call("clip", None, cap)
        )
        return found

    def _totals(self, group: Value) -> list[Value]:
        window = self.source.call("by", group.name).call("window", "1s", closed="both")
        numbers = [it for it in self.values if it.is_own and it.role is Role.NUMBER][:_MOST_TOTALS]
        totals = {f"{short(group.name)}_{it.name}": (window.call("sum", self.column(it)), it) for it in numbers}
        totals[f"{short(group.name)}_size"] = window.call("count"), group
        return [
            Value(name, _computed(Origin(self.name, name), Role.NUMBER), asked, _NONE, parents=(parent,))
            for name, (asked, parent) in totals.items()
        ]

    def _with_derived(self, schema: Schema, sample: pa.Table, time: str) -> tuple[list[Column], pa.Table]:
        """The columns that the user derived. Each sampled event gets those of the last one at its instant."""
        scalars = {name: it._readings.type for name, it in self.source.value._f3_derived.items()}
        scalars = {name: type_ for name, type_ in scalars.items() if type_ in types.SCALARS}
        if not scalars:
            return [], sample
        newest = self.source.call("by").call("window", last=1, closed="both")
        found = schema.run([newest.call("last", self.source.column(name)) for name in scalars], sample, time)
        rows = open_dataset(dict(zip(scalars, found, strict=True)), name=f"source {self.name!r}")
        columns = list(columns_of(rows, scalars, self.name, schema.hints))
        for column in columns:
            sample = sample.append_column(column.origin.column, rows.array(column.origin.column, column.type))
        return columns, sample


_NONE: Final = pd.Series([], dtype=float)


def _request_types(task: Task) -> dict[str, str | None]:
    found = {}
    for name in task.requests.leaves():
        if name not in (task.time, task.label):
            with contextlib.suppress(DataError):
                found[name] = task.requests.type_of(name)
    return found


def _series(values: pa.ChunkedArray) -> pd.Series:
    return open_dataset(pa.table({"x": values})).to_pandas()["x"]


def _computed(origin: Origin, role: Role) -> Column:
    return Column(origin, role, {Role.NUMBER: types.FLOAT, Role.FLAG: types.BOOL}.get(role, types.INT))


def _agreements(values: Sequence[Value]) -> Iterator[Value]:
    """Whether a row's code is the one that a table has for it, as the country of a payment and that of its card."""
    own = [it for it in values if it.is_own and it.role is Role.CODE]
    for found in (it for it in values if not it.is_own and it.role is Role.CODE):
        for value in matching(found.column, own):
            name = f"{short(value.name)}_is_{short(found.name)}"
            column = _computed(Origin(value.column.origin.source, name), Role.FLAG)
            yield Value(name, column, value.asked.symbol("==", found.asked), _NONE, parents=(value, found))


def _groups_events(value: Value, times: Times) -> bool:
    if not value.is_own or value.role is not Role.CODE:
        return False
    groups = pd.Series(times).groupby(value.sample.reset_index(drop=True)).agg(["size", "nunique"])
    instants = groups.loc[groups["size"] > 1, "nunique"]
    return bool(len(instants) >= _FEWEST_GROUPS and (instants == 1).mean() >= _AT_ONE_MOMENT)


def _lookups(table: Table, keys: Mapping[str, Value], *, is_ambiguous: bool) -> Iterator[Value]:
    mapped = {name: value.asked for name, value in keys.items() if not (value.is_own and value.name == name)}
    prefix = "".join(f"{short(value.name)}_" for value in keys.values()) * is_ambiguous
    for column in table.columns:
        asked = table.written.call("lookup", column.origin.column, **mapped)
        yield Value(prefix + column.origin.column, column, asked, _NONE, parents=tuple(keys.values()))


def _asked_for(value: Value, of_requests: Sequence[Value]) -> list[Value]:
    """The requests' values that can be its key."""
    if value.role not in (Role.CODE, Role.FLAG):
        return []
    same = [it for it in of_requests if it.column.origin == value.column.origin]
    others = [it for it in of_requests if it.is_own or value.is_own]
    return list(dict.fromkeys(itertools.chain(same, matching(value.column, others))))

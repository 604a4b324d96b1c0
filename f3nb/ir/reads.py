"""The one answer to what some features read: which sources, columns and fields, by which keys, and how far back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from f3nb.ir import types
from f3nb.ir.entry import READERS, ROWS, Family
from f3nb.ir.node import Node, conditions, key_pairs, known_column, source_name, time_column

# Of two ways to read one column, data that suits the earlier also suits the later.
_STRICTEST_FIRST: tuple[str, ...] = (types.BOOL, types.INT, types.NUMBER, types.FLOAT, types.DATETIME, types.STR)
_STRICTEST_FIRST += (*map(types.ListOf, _STRICTEST_FIRST), *sorted(types.SCORED_LISTS))


class Layout(NamedTuple):
    """How a feature declares a source. Events have no keys; a table's are pairs of a column and its type."""

    time: str | None
    keys: tuple[tuple[str, str], ...] = ()
    known_at: str | None = None


@dataclass
class SourceReads:
    # Of the first declaration. Features may order one source by different columns, which are all in `times`.
    kind: str = types.EVENTS
    time: str | None = None
    times: set[str] = field(default_factory=set)
    # The types that each column is read as: in `values` by operators, and in `columns` also as the rows' time.
    values: dict[str, set[str]] = field(default_factory=dict)
    columns: dict[str, set[str]] = field(default_factory=dict)
    # A table's key, or every column that events are keyed by.
    keys: set[str] = field(default_factory=set)
    layouts: set[Layout] = field(default_factory=set)
    # Nanoseconds before the request's time from which the rows must be complete. None if they have no time.
    reach: float | None = None


class Reads(NamedTuple):
    # Sorted by name.
    sources: dict[str, SourceReads]
    fields: dict[str, set[str]]
    # Whether the request's time is read.
    is_timed: bool


def reads_of(nodes: Iterable[Node]) -> Reads:
    """Of the nodes of a config or a plan, inputs first."""
    sources: dict[str, SourceReads] = {}
    fields: dict[str, set[str]] = {}
    is_timed = False
    nodes = list(nodes)
    ages = _ages_of_askers(nodes)
    for node in nodes:
        family = node.family
        if family is Family.FIELD:
            fields.setdefault(node.params["name"], set()).add(node.type)
        elif family is Family.CLOCK:
            is_timed = True
        elif family is Family.SOURCE:
            source = sources.setdefault(source_name(node), SourceReads(node.type, time := time_column(node)))
            if time:
                is_timed = True
                source.times.add(time)
                source.columns.setdefault(time, set()).add(types.DATETIME)
            for columns in (source.values, source.columns) if (known_at := known_column(node)) else ():
                columns.setdefault(str(known_at), set()).add(types.DATETIME)
        elif family is Family.COLUMN:
            source = sources[source_name(node)]
            for columns in (source.values, source.columns):
                columns.setdefault(node.params["name"], set()).add(node.type)
        elif node.operator.reach:
            source, time = sources[source_name(node)], time_column(node)
            stored = [column for column, _ in key_pairs(node.operands[0]) if column.family is Family.COLUMN]
            keys = tuple((column.params["name"], column.type) for column in stored)
            source.keys.update(name for name, _ in keys)
            source.layouts.add(Layout(time, keys if node.type == types.ROW else (), known_column(node)))
            if time:
                source.reach = max(source.reach or 0, ages.get(node.id, 0) + node.operator.reach(node))
    return Reads(dict(sorted(sources.items())), fields, is_timed)


def _ages_of_askers(nodes: Sequence[Node]) -> dict[str, float]:
    """For whatever is derived, how old the events can be at which it is needed. So reaches add up along a chain."""
    ages: dict[str, float] = {}

    def need(values: Iterable[Node], age: float) -> None:
        for value in values:
            ages[value.id] = max(ages.get(value.id, 0), age)

    for node in reversed([node for node in nodes if node.depth]):
        own = ages.get(node.id, 0)
        if node.family in READERS:
            selection, by = node.operands[0], node.operands[0].operands[0]
            assert selection.operator.reach
            need([selection, *selection.operands[1:], *by.operands[2::2]], own)
            need([*node.operands[1:], *by.operands[1::2], *conditions(by)], own + selection.operator.reach(selection))
        elif node.family not in ROWS:
            need(node.operands, own)
    return ages


def strictest(read_as: Mapping[str, set[str]]) -> dict[str, str]:
    """One type for each column or field, sorted by name. It does not say that vectors need one length."""
    floats = types.ListOf(types.FLOAT)
    return {
        name: min((floats if it == types.VECTOR else it for it in read_as[name]), key=_STRICTEST_FIRST.index)
        for name in sorted(read_as)
    }

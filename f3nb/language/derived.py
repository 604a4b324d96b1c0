"""Columns that are computed at each event."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Container

from f3nb.errors import DefinitionError, UnknownColumnError, brief
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.deriving import at_events
from f3nb.ir.node import Node, source_name, walk
from f3nb.ir.scopes import require_past
from f3nb.ir.text import spell
from f3nb.language.declaration import newest
from f3nb.language.expr import Expr, lift
from f3nb.language.readings import Readings
from f3nb.language.sources import Events, Table
from f3nb.language.unfinished import require_finished
from f3nb.language.windows import Duration
from f3nb.names import folded


def derive(source: Events, /, **columns: object) -> Events:
    """The event source with more columns, which can be keys, conditions and arguments like any other.

    A value is an expression of the source's columns, or any feature expression. That is computed with the event as
    the request: request fields are the event's columns, and the request's time is the event's. The values of one
    call cannot see each other, so chain calls for that.

    >>> joined = f3.derive(log, campaign=ads.lookup("campaign"), gap=log.by("user").window().time_since_last())
    >>> show(joined.by("user").where(joined.campaign == 5).window().max(joined.gap))
    [3600.0, nan, nan]
    """
    if not isinstance(source, Events):
        if isinstance(source, Table):
            raise DefinitionError('derive takes events, not a table. Chain lookups: b.lookup("y", key=a.lookup("x")).')
        raise DefinitionError(f"derive takes events first, not a {type(source).__name__}. Declare them with f3.events.")
    derived, repeats = dict(source._f3_derived), Counter(map(folded, columns))
    for name, value in columns.items():
        if source._f3_has(name) or repeats[folded(name)] > 1:
            raise DefinitionError(
                f"Source {source._f3_declaration.name!r} already has a column {name!r}. Give the new one another "
                "name; if this ran before, start again from the source that f3.events gave."
            )
        require_finished(value)
        if isinstance(value, str) and source._f3_has(value):
            column = f"{source._f3_declaration.name}[{value!r}]"
            raise DefinitionError(f"derive takes a column, not its name. Write {name}={column}.")
        derived[name] = _column(source, name, lift(value), siblings=columns)
    return Events(source._f3_declaration, derived)


def is_first(*values: Expr, within: Duration | None = None) -> Expr:
    """A condition on events: whether no earlier one has the same values; null if one of them is null.

    Earlier means known earlier, then the earlier row, so exactly one of several rows at an instant is first. With
    `within`, only earlier events count that are at most that far away in time.

    >>> show(log.by("user").where(f3.is_first(log.user, log.ad)).window().count())
    [2.0, 1.0, 0.0]
    """
    require_finished(*values)
    sources = [value._readings.own.source if isinstance(value, Expr) else None for value in values]
    wrong = [value for value, source in zip(values, sources, strict=True) if not source or source.type != t.EVENTS]
    if wrong or not sources or not (source := sources[0]):
        given = brief(wrong[0]) if wrong else "nothing"
        raise DefinitionError(f"is_first() takes columns of events, as in f3.is_first(sales.basket), not {given}.")
    nodes = {value._readings.read(t.NUMBER) for value in values}
    by = make_node("by", make_node("at_events", source, source), *[each for node in nodes for each in (node, node)])
    first = make_node("is_first", make_node("earlier", by, within=within))
    return Expr(Readings.only(first), newest(value._sources for value in values))


def _column(source: Events, name: str, value: Expr, siblings: Container[str]) -> Expr:
    declaration, own = source._f3_declaration, value._readings.own
    require_past(walk([own]), f"The derived column {name!r}")
    if own.source not in (None, declaration.node):
        other = source_name(own)
        origin = f"another declaration of {other!r}" if other == declaration.name else repr(other)
        raise DefinitionError(
            f"The derived column {name!r} is {spell(own)}, which has a value for each row of {origin}. Bring it to "
            f"the events of {declaration.name!r} with a lookup or an aggregate."
        )
    sources = [{declaration.name: declaration}, value._sources]

    @functools.cache
    def field(asked: Node) -> Node:
        column = _asked_column(source, name, asked.params["name"], siblings)
        sources.append(column._sources)
        readings = column._readings
        node = readings.key(t.INT, of_events=True) if asked.type == t.INT else readings.widened(asked.type)
        if t.kind(node.type) != t.kind(asked.type) or (asked.type == t.BOOL != node.type):
            if source._f3_find_derived(asked.params["name"]) is None:
                return make_node("column", declaration.node, **asked.params)  # Cast, as a request's field would be.
            raise DefinitionError(
                f"The derived column {name!r} reads {asked.params['name']!r} as {t.in_words(asked.type)}, but that "
                f"is {t.in_words(node.type)}. Use one type, or pin the column's type with types=."
            )
        return node

    new = at_events(declaration.node, list(value._readings.nodes.values()), field)
    return Expr(value._readings.select(lambda node: new[node.id]), newest(sources))


def _asked_column(source: Events, derived: str, field: str, siblings: Container[str]) -> Expr:
    try:
        return source[field]
    except UnknownColumnError as error:
        fix = (
            "The values of one call cannot see each other, so derive that in an earlier call."
            if field in siblings
            else f"{error} For a key, name another column with {field}=f3.request(name, type)."
        )
        raise UnknownColumnError(f"The derived column {derived!r} needs each event's {field!r}. {fix}") from None

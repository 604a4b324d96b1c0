"""Where a node has values: once per event of a source, once per request, or everywhere (a constant)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from f3nb.errors import DefinitionError
from f3nb.ir import types
from f3nb.ir.entry import READERS, Family, Operator
from f3nb.ir.node import Node, source_name, walk
from f3nb.ir.text import spell


class Scope(NamedTuple):
    """The fields of a node that have these names."""

    source: Node | None
    per_request: bool
    asker: Node | None = None


def scope_of(operator: Operator, operands: Sequence[Node]) -> Scope:
    """A new node's scope, or an error if its inputs live in different places."""
    family = operator.family
    if not operands:
        return Scope(None, family in (Family.FIELD, Family.CLOCK))
    first, *rest = operands
    source, asker = first.source or first, first.asker
    if family is Family.ASKER:
        return Scope(source, False, rest[0])
    if family in (Family.KEY, Family.SELECTION):
        of_rows, asked = (rest[::2], rest[1::2]) if family is Family.KEY else ([], rest)
        for operand in of_rows:
            _require_event_value(operand, source)
        for operand in asked:
            _require_event_value(operand, asker) if asker else require_request_value(operand, beside=operator)
        return Scope(source, asker is None, asker)
    if family in (Family.COLUMN, Family.FILTER, *READERS):
        for operand in rest:
            _require_event_value(operand, source)
        if first.op == "earlier" and operator.name not in ("is_first", "count"):
            raise DefinitionError(f"{operator.title} cannot read the earlier events, which only is_first() looks for.")
        return Scope(asker, asker is None) if family in READERS else Scope(source, False)
    per_request = any(operand.per_request for operand in operands)
    first_source = next((operand.source for operand in operands if operand.source), None)
    for operand in operands if first_source else ():
        if per_request:
            require_request_value(operand, beside=operator)
        elif first_source:
            _require_event_value(operand, first_source)
    return Scope(first_source, per_request)


def require_request_value(node: Node, *, beside: Operator | None = None) -> None:
    """`beside` is the operator that would join it with a value of the request."""
    if node.source is None:
        return
    name, value = source_name(node), _first_event_value(node)
    spelt, key = spell(value), value.params.get("name")
    if node.source.type == types.TABLE:
        raise DefinitionError(f"{spelt} is a whole column of a table. Read it with {name}.lookup({key!r}).")
    other_way = ""
    if beside and beside.symbol == "==" and node is value and key and value.type != types.DATETIME:
        mapping = f"{key}=..." if key.isidentifier() else f"**{{{key!r}: ...}}"
        other_way = f" To match it with the request, write {name}.by({mapping})."
    elif beside and beside.family in (Family.KEY, Family.SELECTION):
        type_ = {types.STR: "str", types.DATETIME: "datetime"}.get(value.type, "int")
        other_way = (
            f" For each event's own value, write f3.request({key or '...'!r}, {type_}) in its place, inside "
            f"f3.derive({name}, x=...), where the event is the request."
        )
    elif beside:
        other_way = f" To meet a lookup or an aggregate, first make that alone a column with f3.derive({name}, x=...)."
    if value.type == types.DATETIME:
        other_way += " The request's own time is f3.now, and .window(size, offset=...) chooses events by their age."
    raise DefinitionError(
        f"{spelt} has a value for each event, so it cannot meet request values or be a feature. "
        f"Use it inside an aggregate, as in {name}.by(...).window(...).last({spelt}).{other_way}"
    )


def require_past(nodes: Iterable[Node], subject: str) -> None:
    for node in nodes:
        if node.operator.is_for_labels(node):
            rows = f"{spell(node)}{' until a fixed time' if node.family is Family.SOURCE else ''}"
            raise DefinitionError(
                f"{subject} reads {rows}, which production cannot know yet at the request's time. "
                "Compute it as a label, with f3.label(requests, {...}), or look back with .window(...)."
            )


def _first_event_value(node: Node) -> Node:
    """The first column, derived or not, in an expression of events."""
    while node.family is not Family.COLUMN and not node.is_derived:
        node = next(operand for operand in node.operands if operand.source)
    return node


def _require_event_value(node: Node, source: Node) -> None:
    name = source_name(source)
    if node.per_request:
        below = {each.family for each in walk([node])}
        can_match = node.family is not Family.AGGREGATE and Family.CLOCK not in below
        match = f"Match it with {name}.by(column=...), or apply" if can_match else "Apply"
        derive = f" To compute it at each event, make it a column with f3.derive({name}, x=...)."
        raise DefinitionError(
            f"{spell(node)} is a value of the request, but conditions and aggregate arguments read only columns of "
            f"{name!r} and constants. {match} it after the aggregate.{'' if below.isdisjoint(READERS) else derive}"
        )
    if node.source is not None and node.source != source:
        other = source_name(node)
        origin = f"another declaration of {other!r}" if other == name else f"{other!r}"
        raise DefinitionError(
            f"{spell(node)} comes from {origin} and cannot be mixed with the rows of {name!r}. "
            f"Aggregate each source by itself and combine the results, or join them with f3.derive({name}, x=...)."
        )

"""Turns a value of the request into one of each event of a source, with the event as the request."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from f3nb.ir import types
from f3nb.ir.build import make_node, rewritten
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, time_column, walk


def at_events(source: Node, roots: Sequence[Node], field: Callable[[Node], Node]) -> dict[str, Node]:
    """The new form of each root, by its ID. `field` gives the value of the events that stands for a request's field."""

    def change(node: Node, operands: list[Node]) -> Node | None:
        if not node.per_request:
            return node
        if node.family is Family.FIELD:
            return field(node)
        if node.family is Family.CLOCK:
            return make_node("column", source, name=time_column(source), type=types.DATETIME)
        if node.family is Family.KEY:
            return make_node(node.operator, make_node("at_events", operands[0], source), *operands[1:])
        return make_node("whole_or_null", *operands) if node.op == "whole" else None

    return rewritten(walk(roots), change)

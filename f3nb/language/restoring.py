"""From a config's nodes back to an expression, with the other readings that the config does not hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.entry import Family
from f3nb.ir.node import Node
from f3nb.language.expr import Expr
from f3nb.language.readings import Readings, choice, constant, list_constant

__all__ = ["Expr", "restored"]


def restored(nodes: Sequence[Node]) -> Expr:
    """The expression of the last of these nodes, which come inputs first."""
    root = nodes[-1]
    needed = {root}
    for node in reversed(nodes):
        if node in needed:
            needed.update(_handed_on(node))
    found: dict[Node, Readings] = {}
    for node in filter(needed.__contains__, nodes):
        readings = _readings(node, found)
        # A config that was not compiled from the language may hold what no expression reads as.
        found[node] = readings if node in readings.nodes.values() else Readings.only(node)
    readings = found[root]
    return Expr(readings if readings.own == root else Readings(root.type, readings.nodes | {root.type: root}), {})


def _handed_on(node: Node) -> list[Node]:
    values = [node.operands[place] for place in node.operator.handed_on]
    return list(map(_before_widening, values)) if node.operator.alike else values


def _before_widening(node: Node) -> Node:
    """A choice adds zero to a computed int or bool to make a float of it."""
    others = [each for each in node.operands if each != constant(t.FLOAT, 0.0).own] if node.op == "add" else []
    return others[0] if len(others) == 1 and others[0].type in (t.INT, t.BOOL) else node


def _readings(node: Node, found: Mapping[Node, Readings]) -> Readings:
    operator, places = node.operator, node.operator.handed_on
    if node.family is Family.CONSTANT:
        return _of_constant(node)
    if node.family in (Family.COLUMN, Family.FIELD):
        name = node.params["name"]
        return Readings.of_leaf(node.type, lambda type_: make_node(operator, *node.operands, name=name, type=type_))
    if not places:
        is_vector = node.family is Family.AGGREGATE and node.type in t.LISTS
        return Readings.of_vector(node) if is_vector else Readings.only(node)

    def build(*values: Node) -> Node:
        operands = dict(enumerate(node.operands)) | dict(zip(places, values, strict=True))
        return make_node(operator, *operands.values(), **node.params)

    first, *others = [found[value] for value in _handed_on(node)]
    takes = list(operator.inputs.values())[places[0]]
    if others:
        return choice(build, first, others[0], takes)
    return first.select(build) if takes == t.VALUES else first.of_items(build)


def _of_constant(node: Node) -> Readings:
    value = node.param("value")
    if isinstance(value, tuple):
        return list_constant(t.item_type(node.type) if any(item is not None for item in value) else None, value)
    return constant(None if value is None else node.type, value)

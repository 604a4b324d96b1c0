"""Labels as they stand at some moment: without the rows known later, and null where a window has not closed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from f3nb.ir import types
from f3nb.ir.build import make_node, rewritten
from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, walk


def as_known(roots: Sequence[Node], until: Mapping[Node, int]) -> list[Node]:
    """`until` has the moment for each source with time."""

    def change(node: Node, operands: list[Node]) -> Node | None:
        if node in until:
            return make_node(node.operator, **node.params, until=until[node])
        if node.family not in (Family.AGGREGATE, Family.LIST) or node.is_derived:
            return None
        value = make_node(node.operator, *operands, **node.params)
        return make_node("where", _is_complete(value), value, make_node("constant", type=value.type))

    new = rewritten(walk(roots), change)
    return [new[root.id] for root in roots]


def _is_complete(aggregate: Node) -> Node:
    """The condition that its window has closed."""
    window = aggregate.operands[0]
    assert window.source is not None
    offset = parse_duration(window.params.get("offset", 0))
    end = offset + parse_duration(window.params["size"]) if window.op == "ahead" else -offset
    latest = min(max(window.source.params["until"] - end, 1 - 2**63), 2**63 - 1)
    return make_node("less_equal", make_node("now"), make_node("constant", type=types.DATETIME, value=latest))

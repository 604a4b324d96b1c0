"""Labels as they stand at some moment: without the rows known later, and null where a window has not closed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from f3nb.ir import types
from f3nb.ir.build import make_node, rewritten
from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, walk


def as_known(roots: Sequence[Node], until: Mapping[Node, int]) -> list[Node]:
    """`until` has the moment for each source with time. A list is left for the caller to test with `is_complete`."""

    def change(node: Node, operands: list[Node]) -> Node | None:
        if node in until:
            return make_node(node.operator, **node.params, until=until[node])
        if node.family is not Family.AGGREGATE:
            return None
        value = make_node(node.operator, *operands, **node.params)
        test = is_complete(value)
        return make_node("where", test, value, make_node("constant", type=value.type)) if test else value

    new = rewritten(walk(roots), change)
    return [new[root.id] for root in roots]


def is_complete(reader: Node) -> Node | None:
    """The condition that its window has closed, or None if that does not look ahead."""
    window = reader.operands[0]
    if window.op != "ahead":
        return None
    assert window.source is not None
    latest = (
        window.source.params["until"] - parse_duration(window.param("offset")) - parse_duration(window.param("size"))
    )
    return make_node(
        "less_equal", make_node("now"), make_node("constant", type=types.DATETIME, value=max(latest, 1 - 2**63))
    )

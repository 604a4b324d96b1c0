"""The one node type, and the walk over a graph of them."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from f3nb.ir.entry import READERS, Family, Operator


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False, repr=False)
class Node:
    """One computation. Made by `make_node`; two nodes are equal when their IDs are."""

    id: str
    operator: Operator
    params: Mapping[str, Any]
    inputs: tuple[str, ...]
    type: str
    # The nodes that `inputs` names.
    operands: tuple[Node, ...]
    # The source whose rows this node stands for, or has one value for each of.
    source: Node | None
    # True if it depends on the request. A constant has neither this nor a source.
    per_request: bool
    # For rows that are chosen for each event of a source in place of the request, that source.
    asker: Node | None
    # The longest chain of derived values that it needs, counting itself.
    depth: int
    # True if it, or a node under it, has many inputs or a long parameter.
    _is_bulky: bool = False

    @property
    def op(self) -> str:
        return self.operator.name

    @property
    def family(self) -> Family:
        return self.operator.family

    @property
    def is_derived(self) -> bool:
        """Whether it is an aggregate or a lookup with a value for each event of a source."""
        return self.source is not None and self.operator.family in READERS

    def input(self, name: str) -> Node:
        return self.operands[list(self.operator.inputs).index(name)]

    def param(self, name: str) -> Any:
        """A parameter, also when it is at its default and so absent from `params`."""
        return self.params[name] if name in self.params else self.operator.defaults[name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __deepcopy__(self, _: object) -> Node:
        return self

    def __repr__(self) -> str:
        return f"<Node {self.id[:8]} {self.op}{f' {dict(self.params)}' if self.params else ''}: {self.type}>"


def walk(roots: Iterable[Node], skip: Container[str] = ()) -> list[Node]:
    """Every node under `roots` once, inputs first, leaving out the IDs in `skip` and what only they need."""
    found: dict[str, Node] = {}
    # The nodes whose inputs are being visited, each with the siblings that follow it.
    path: list[tuple[Node, Iterator[Node]]] = []
    siblings = iter(roots)
    while True:
        for node in siblings:
            if node.id not in found and node.id not in skip:
                path.append((node, siblings))
                siblings = iter(node.operands)
                break
        else:
            if not path:
                return list(found.values())
            node, siblings = path.pop()
            found[node.id] = node


def key_pairs(by: Node) -> list[tuple[Node, Node]]:
    """The key columns of a `by` node, each with the value of the request, or of the asker, that it must equal."""
    return list(zip(by.operands[1::2], by.operands[2::2], strict=True))


def conditions(by: Node) -> tuple[Node, ...]:
    """The conditions that a `by` node's rows have passed."""
    rows = by.input("rows")
    rows = rows.input("rows") if rows.family is Family.ASKER else rows
    return rows.operands[1:] if rows.family is Family.FILTER else ()


def source_name(node: Node) -> str:
    """The name of the source that a source, rows or column node reads."""
    return str((node.source or node).params["source"])


def time_column(node: Node) -> str | None:
    """The column that orders the rows of that source. A table may have none."""
    return (node.source or node).params.get("time")


def time_columns(node: Node) -> list[str]:
    """Its `time_column` and its `known_column`, as far as it has them."""
    return list(filter(None, [time_column(node), known_column(node)]))


def known_column(node: Node) -> str | None:
    """The column that says when the rows of that source became known, if it has one."""
    return (node.source or node).params.get("known_at")

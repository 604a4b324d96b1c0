"""The types to declare for columns and fields. A config holds only how each is read, which may leave a choice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from f3nb.ir import types as t
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name, time_columns
from f3nb.ir.reads import strictest
from f3nb.language.declaration import Declarations
from f3nb.language.readings import Readings, is_whole, leaf_types, shared_type

# A column of a source, or with None a field of the request.
_Place: TypeAlias = tuple[Node | None, str]


class ColumnTypes:
    def __init__(self, nodes: Sequence[Node], roots: Iterable[Node], declared: Declarations) -> None:
        """`nodes` come inputs first. Where the features leave a choice, a column has the type that was `declared`."""
        leaves: dict[_Place, list[Node]] = defaultdict(list)
        for node in nodes:
            if node.family in (Family.COLUMN, Family.FIELD):
                leaves[_place(node)].append(node)
        returned = set(map(_returned, roots))
        self._usual = {place: _usual(place, reads, returned, declared) for place, reads in leaves.items()}
        # The type of each node's items when it is written in the plainest way. None if it has only nulls.
        self._plainest: dict[Node, str | None] = {}
        for node in nodes:
            self._plainest[node] = self._find_plainest(node)

    def columns(self) -> dict[Node, dict[str, str]]:
        """The usual type of each column that is read, by source."""
        found: dict[Node, dict[str, str]] = defaultdict(dict)
        for (source, name), type_ in self._usual.items():
            if source:
                found[source][name] = type_
        return found

    def of_leaf(self, leaf: Node, *, is_exact: bool = False) -> str:
        usual = self._usual[_place(leaf)]
        return usual if leaf.type in leaf_types(usual) and not is_exact else _declarable(leaf.type)

    def is_usual(self, leaf: Node, *, is_exact: bool = False) -> bool:
        return self.of_leaf(leaf, is_exact=is_exact) == self._usual[_place(leaf)]

    def needs_care(self, node: Node) -> bool:
        """Whether, written in the plainest way, it would have another type of its own."""
        return t.item_type(node.type) in t.NUMERIC and self._plainest[node] not in (None, t.item_type(node.type))

    def exact_inputs(self, node: Node, *, is_exact: bool) -> list[Node]:
        """The inputs that must have their types as their own, for this node to be read as it is or to have its own."""
        values = [node.operands[place] for place in node.operator.handed_on]
        # An int and a condition can be read as an int only if that is their own type.
        is_exact |= {value.type for value in values} == {t.INT, t.BOOL} and self.needs_care(node)
        if not is_exact:
            return []
        values = [value for value in values if self.needs_care(value)]
        if self._plainest[node] == t.FLOAT:
            return values
        # To widen a choice one side is enough, and a constant takes no further declaration.
        return sorted(values, key=lambda value: value.family is not Family.CONSTANT)[:1]

    def _find_plainest(self, node: Node) -> str | None:
        if node.family in (Family.COLUMN, Family.FIELD):
            return t.item_type(self.of_leaf(node))
        if node.family is Family.CONSTANT:
            value, item = node.param("value"), t.item_type(_declarable(node.type))
            values = [each for each in (value if isinstance(value, tuple) else [value]) if each is not None]
            return None if not values else t.INT if item == t.FLOAT and all(map(is_whole, values)) else item
        if places := node.operator.handed_on:
            return shared_type([Readings(self._plainest[node.operands[place]], {}) for place in places])
        return t.item_type(node.type)


def _place(leaf: Node) -> _Place:
    return leaf.source, leaf.params["name"]


def _returned(root: Node) -> Node:
    """The node that alone gives a feature its type."""
    while len(places := root.operator.handed_on) == 1:
        root = root.operands[places[0]]
    return root


def _declarable(type_: str) -> str:
    return t.with_items(type_, t.FLOAT) if t.item_type(type_) in (t.NUMBER, t.FLOAT) else type_


def _usual(place: _Place, reads: Sequence[Node], returned: set[Node], declared: Declarations) -> str:
    """The type that suits the most of the ways in which a column or field is read."""
    source, name = place
    if source and name in time_columns(source):
        return t.DATETIME
    declaration = declared.get(source_name(source)) if source else None
    known = declaration.column(name).type if declaration and declaration.has(name) else None
    types = sorted({_declarable(read.type) for read in reads})
    choices = [*filter(None, [known]), strictest({name: set(types)})[name], *types]
    return max(
        choices,
        key=lambda type_: sum(it.type == type_ if it in returned else it.type in leaf_types(type_) for it in reads),
    )

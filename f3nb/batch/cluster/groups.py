"""What one shuffle serves: the aggregates or lookups that match the same keys of a source with the same values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from f3nb.batch.arrow_runtime import travelling_type
from f3nb.batch.cluster.payloads import Layout
from f3nb.ir import probes, types
from f3nb.ir.build import make_node
from f3nb.ir.config import MAX_NAME
from f3nb.ir.entry import Family
from f3nb.ir.node import Node
from f3nb.ir.text import spell


class Group:
    """Its answers read only columns of the rows that it is sent, so what they need besides is computed before that.

    Its questions are the requests or, for derived values, the events of `asker`.
    """

    def __init__(self, by: Node, depth: int, feature: str, outside: Callable[[Node], Node]) -> None:
        """`outside` gives a node's form for where the source's rows or the questions are."""
        assert by.source is not None
        self.source, self.asker = by.source, by.asker
        # The longest chain of groups that it waits for, counting itself.
        self.depth = depth
        # The first feature that needs it, for errors to name.
        self.feature = feature
        # Each event asks for its own key, so the questions are the events, and travel once.
        self.is_reflexive = by.asker == by.source and by.inputs[1::2] == by.inputs[2::2]
        # By name, what is computed for each of the source's rows, and for each question.
        self.computed: dict[str, Node] = {}
        self.given = self.computed if self.is_reflexive else {}
        self._stand_ins: dict[Node, Node] = {}
        # The values that are needed outside, by name.
        self.answers: dict[str, Node] = {}
        # The source that the questions are to its answers, if events ask.
        self.questions = by.asker
        if by.asker and not self.is_reflexive:
            self.questions = make_node(by.asker.operator, **{**by.asker.params, "source": f"_{by.source.id}"})

        keys, asked = by.operands[1::2], by.operands[2::2]
        # As errors show the keys.
        self.labels = [key.params["name"] if key.family is Family.COLUMN else spell(key) for key in keys]
        columns = [
            key if key.family is Family.COLUMN else self._compute(at, outside(key)) for at, key in enumerate(keys)
        ]
        matched = columns if self.is_reflexive else [self.give(outside(value), "key") for value in asked]
        self.key, self.asked_key = _reads(columns), _reads(matched)
        self._pairs = list(itertools.chain(*zip(columns, matched, strict=True)))

    def give(self, value: Node, role: str) -> Node:
        """Sends a value with each question. Returns what stands for it in the answers."""
        if value not in self._stand_ins:
            name, rows = f"{role}{len(self.given)}_of_{self.feature}"[:MAX_NAME], self.questions
            self.given[name] = value
            self._stand_ins[value] = probes.column(rows, name, value.type) if rows else probes.field(name, value.type)
        return self._stand_ins[value]

    def by(self, by: Node, flat: Callable[[Node], Node]) -> Node:
        """Its form of one of its `by` nodes. `flat` makes a filter read derived values as columns."""
        rows = by.input("rows")
        rows = make_node(rows.operator, flat(rows.input("rows")), self.questions) if self.questions else flat(rows)
        return make_node(by.operator, rows, *self._pairs)

    @property
    def layout(self) -> Layout:
        layout: dict[str, list[str]] = {types.FLOAT: [], types.NUMBER: [], "": []}
        lists = {}
        for name, node in self.answers.items():
            if isinstance(type_ := travelling_type(node.type), types.ListOf):
                lists[name] = type_
            else:
                layout.get(type_, layout[""]).append(name)
        return Layout(layout[types.FLOAT], layout[types.NUMBER], layout[""], lists)

    def _compute(self, position: int, key: Node) -> Node:
        self.computed[name := f"_{position}_{key.id}"] = key
        return probes.column(self.source, name, key.type)


def _reads(leaves: Sequence[Node]) -> list[tuple[str, str]]:
    return [(leaf.params["name"], leaf.type) for leaf in leaves]

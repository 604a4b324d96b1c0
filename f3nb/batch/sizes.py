"""How much memory a row of values takes. The plan rarely knows how long a list is, so the inputs are measured."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Final, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.batch.feature_columns import roots
from f3nb.batch.packing import PackedColumn, Reads
from f3nb.data.values import Floats
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, walk
from f3nb.ir.types import LISTS, STR, VECTOR, ListOf, item_type
from f3nb.plan import Plan

_TEXT_BYTES: Final = 32
# The bytes of text that are taken to split into one element.
_WORD_BYTES: Final = 6
_LEAVES: Final = (Family.COLUMN, Family.FIELD)
# For each column, the sum of its lists' lengths, and of their squares.
Lengths: TypeAlias = Mapping[str, Floats]


def measure(packed: pa.Table, reads: Reads) -> Lengths:
    found = {}
    for name, type_ in reads:
        column = PackedColumn.of(packed, name)
        counts = pc.list_value_length(column.of_lists(type_)) if type_ in LISTS else pc.binary_length(column.text)
        lengths = counts.fill_null(0).to_numpy() / (1 if type_ in LISTS else _WORD_BYTES)
        found[name] = np.array([lengths.sum(), lengths @ lengths])
    return found


class Sizes:
    def __init__(self, plan: Plan) -> None:
        passed_on = [node for node in plan.nodes if node.family not in _LEAVES]
        under = walk(filter(_is_open, [*passed_on, *roots(plan)]))
        splits = [node for node in under if _is_open(node) and LISTS.isdisjoint(it.type for it in node.operands)]
        leaves = [*[it for it in under if it.type in LISTS], *[it for it in walk(splits) if it.type == STR]]
        self._measured = {(leaf.params["name"], leaf.type) for leaf in leaves if leaf.family in _LEAVES}
        # By the name of a column, field or answer. Of those that share a name, the longest counts.
        self._lengths: dict[str, float] = {}

    def to_measure(self, reads: Reads) -> Reads:
        return [read for read in reads if read in self._measured or read[1] == VECTOR]

    def add(self, pieces: Iterable[Lengths]) -> None:
        """Of one input. Lists weigh by their length: an active user has a long one, and is asked for more often."""
        totals: dict[str, Floats] = {}
        for piece in pieces:
            totals |= {name: totals.get(name, 0.0) + sums for name, sums in piece.items()}
        for name, (elements, squares) in totals.items():
            self._lengths[name] = max(self._lengths.get(name, 0), squares / max(elements, 1))

    def add_answers(self, answers: Mapping[str, Node]) -> None:
        """Values that later parts of a cut plan read by these names."""
        lengths = self._of_nodes(answers.values())
        self._lengths |= {name: lengths[node.id] for name, node in answers.items()}

    def read_bytes(self, reads: Reads) -> int:
        """Of a row of packed columns."""
        return int(8 * sum(1 + self._lengths.get(name, 0) for name, _ in reads))

    def row_bytes(self, nodes: Iterable[Node]) -> int:
        nodes, total = list(nodes), 0.0
        lengths = self._of_nodes(node for node in nodes if node.type in LISTS)
        for node in nodes:
            size = _TEXT_BYTES if item_type(node.type) == STR else 8
            total += 8 + (size + 8 * node.type.is_scored) * lengths[node.id] if isinstance(node.type, ListOf) else size
        return int(total)

    def _of_nodes(self, nodes: Iterable[Node]) -> dict[str, float]:
        """A list is as long as the longest that it is made from, unless its operator says how long."""
        found: dict[str, float] = {}
        for node in walk(nodes):
            if node.family in _LEAVES:
                found[node.id] = self._lengths.get(node.params["name"], 0)
            elif isinstance(value := node.params.get("value"), tuple):
                found[node.id] = len(value)
            else:
                made_from = [found[it.id] for it in node.operands if it.type == STR or it.type in LISTS]
                found[node.id] = node.operator.length(node) or max(made_from, default=0)
        return found


def _is_open(node: Node) -> bool:
    """Whether it is a list whose length the plan does not bound."""
    return node.type in LISTS and not node.operator.length(node)

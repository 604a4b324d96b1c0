"""The nodes of a plan that are worth a look: the most shared and the most costly."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from f3nb.errors import F3Error
from f3nb.ir.entry import LEAVES, READERS, Family, Work
from f3nb.ir.node import Node, conditions, key_pairs
from f3nb.ir.types import ListOf
from f3nb.notebook.sharing import Catalog
from f3nb.notebook.state import State

MOST_LISTED = 10
MOST_TIMED = 16


class Cost(NamedTuple):
    node: Node
    work: str
    # For each request. None if the node cannot run here.
    seconds: float | None


def most_shared(nodes: Sequence[Node], catalog: Catalog) -> list[Node]:
    """Sources and leaves are left out: nearly every feature has them, and they compute nothing."""
    computing = (
        node for node in nodes if node.family not in (Family.SOURCE, *LEAVES) and len(catalog.users[node.id]) > 1
    )
    return heapq.nlargest(MOST_LISTED, computing, key=lambda node: len(catalog.users[node.id]))


def most_costly(nodes: Sequence[Node], catalog: Catalog, state: State) -> list[Cost]:
    """A large plan cannot be timed node by node, so the shape of the graph chooses which ones to time."""
    costs, readers = [], (node for node in nodes if node.family in READERS and node.per_request)
    for node in heapq.nlargest(MOST_TIMED, readers, key=_reach):
        try:
            seconds = state.trial(catalog.configs[catalog.users[node.id][0]]).seconds_per_request(node)
        except F3Error:
            seconds = None
        costs.append(Cost(node, str(node.operator.work), seconds))
    return sorted(costs, key=lambda cost: -(cost.seconds or 0))[:MOST_LISTED]


def derived_by_cost(nodes: Sequence[Node]) -> list[Node]:
    """The likely costliest first."""
    return sorted((node for node in nodes if node.is_derived), key=_reach, reverse=True)


def _reach(node: Node) -> tuple[float, ...]:
    """Orders nodes by how many events they are likely to touch."""
    if node.family is Family.LOOKUP:
        return (-1,)
    window = node.operands[0]
    by = window.input("events")
    assert window.operator.reach
    length = window.operator.reach(window) - window.operator.lead(window)
    narrowing = len(key_pairs(by)) + len(conditions(by)) + ("last" in window.params)
    scans = node.operator.work is Work.SCAN
    return scans, isinstance(node.type, ListOf), -narrowing, length

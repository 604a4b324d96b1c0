"""The nodes of a plan that are worth a look and need no timing: the most shared, and the derived values."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from f3nb.ir.entry import LEAVES, Family, Work
from f3nb.ir.node import Node, conditions, key_pairs
from f3nb.ir.types import ListOf
from f3nb.notebook.sharing import FeatureSet

MOST_LISTED = 10


def most_shared(nodes: Sequence[Node], feature_set: FeatureSet) -> list[Node]:
    """Sources and leaves are left out: nearly every feature has them, and they compute nothing."""
    computing = (
        node for node in nodes if node.family not in (Family.SOURCE, *LEAVES) and len(feature_set.users[node.id]) > 1
    )
    return heapq.nlargest(MOST_LISTED, computing, key=lambda node: len(feature_set.users[node.id]))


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

"""What a release adds to the work for one request and one event, from its graph and a few figures of the sample.

It is the same on any machine. Nothing here runs a feature, so a worker can price one as it deploys it.
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from f3nb.ir import types
from f3nb.ir.entry import Family, Work
from f3nb.ir.node import Node
from f3nb.ir.probes import visited_lists
from f3nb.release.records import Check

# For each event: a derived value with its indexed copy, and the indexes of a key by which one is derived.
_VALUE_BYTES, _KEY_BYTES = 16, 48
_BYTES_FOR_ONE: Final = 8
_ELEMENT_BYTES: Final = 8
# Vectors are added several elements at a time.
_ADDED_FOR_ONE: Final = 8


@dataclass(frozen=True, eq=False)
class Prices:
    """Of any of the nodes that were measured, which come with their inputs."""

    lengths: Mapping[str, float]
    """The usual length of each list, by node."""
    events: Mapping[str, float]
    """The mean number of events that each scan of a window visits, by node."""

    def cost(self, nodes: Sequence[Node]) -> int:
        work = 0.0
        for node in nodes:
            elements = sum(self.lengths[each.id] for each in visited_lists(node))
            if node.id in self.events:
                adds_vectors = node.family is Family.AGGREGATE and node.type in types.LISTS
                work += self.events[node.id] * max(elements / _ADDED_FOR_ONE if adds_vectors else elements, 1)
            else:
                work += elements
            work += node.operator.cost + (self.lengths[node.id] if _makes_lists(node) else 0)
        return round(work) + self.event_bytes(nodes) // _BYTES_FOR_ONE

    def event_bytes(self, nodes: Sequence[Node]) -> int:
        keys = [node for node in nodes if node.family is Family.KEY and node.asker]
        derived = [node for node in nodes if node.is_derived]
        elements = round(sum(self.lengths[node.id] for node in derived if _makes_lists(node)))
        return _VALUE_BYTES * len(derived) + _KEY_BYTES * len(keys) + _ELEMENT_BYTES * elements

    def check(self, nodes: Sequence[Node], live_ids: Container[str], budget: float) -> Check:
        new = [node for node in nodes if node.id not in live_ids]
        alone, cost = self.cost(nodes), self.cost(new)
        figures: dict[str, float] = {"nodes": len(nodes), "new_nodes": len(new)}
        figures |= {"added_cost": cost, "cost_alone": alone, "budget": budget}
        shared = f"{len(nodes) - len(new):,} of {len(nodes):,} nodes already run in production; this adds {len(new):,}"
        derived = ""
        if stored := self.event_bytes(new):
            for_events = self.cost([node for node in new if not node.per_request])
            figures |= {"added_event_cost": for_events, "added_event_bytes": stored}
            derived = (
                f" Of that, {for_events:,} is paid for each event, whose derived values take about {stored:,} bytes."
            )
        if cost <= budget:
            message = f"{shared}, at a cost of {cost:,} of the {budget:,.0f} allowed.{derived}"
            return Check("cost", "pass", message, figures)
        scans = any(node.operator.work is Work.SCAN for node in new)
        fix = "Shorten its windows or bound them with last=" if scans else "Simplify it"
        if not scans and any(map(visited_lists, new)):
            fix = "Shorten its lists or read them fewer times"
        over = f"{shared}, at a cost of {cost:,}, over the budget of {budget:,.0f}."
        return Check("cost", "fail", f"{over}{derived} {fix}, or raise max_added_cost.", figures)


def _makes_lists(node: Node) -> bool:
    """Any other node that gives a list refers to one that is there."""
    return node.type in types.LISTS and (node.family in (Family.LIST, Family.TEXT) or bool(visited_lists(node)))

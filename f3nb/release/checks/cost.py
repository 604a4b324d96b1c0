"""What a release adds to the work for one request and one event, estimated from its graph and the sample.

It is the same on any machine.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Final

import numpy as np

from f3nb.data import Dataset, Lists
from f3nb.ir import types
from f3nb.ir.entry import Family, Work
from f3nb.ir.node import Node, source_name
from f3nb.ir.probes import as_value, length, visited_lists
from f3nb.release.checks.measuring import Probes, Trial, can_probe
from f3nb.release.records import Check

# For each event: a derived value with its indexed copy, and the indexes of a key by which one is derived.
_VALUE_BYTES, _KEY_BYTES = 16, 48
_BYTES_FOR_ONE: Final = 8
_ELEMENT_BYTES: Final = 8
# Vectors are added several elements at a time.
_ADDED_FOR_ONE: Final = 8
# For the text of a table's rows or of a constant, which no probe can split.
_USUAL_PARTS: Final = 10


def check_cost(trial: Trial, live_ids: Container[str], budget: float) -> Check:
    nodes = trial.config.nodes
    new = [node for node in nodes if node.id not in live_ids]
    prices = Prices(trial, nodes)
    alone, cost = prices.cost(nodes), prices.cost(new)
    figures = {"nodes": len(nodes), "new_nodes": len(new), "added_cost": cost, "cost_alone": alone, "budget": budget}
    shared = f"{len(nodes) - len(new):,} of {len(nodes):,} nodes already run in production; this adds {len(new):,}"
    derived = ""
    if stored := prices.event_bytes(new):
        for_events = prices.cost([node for node in new if not node.per_request])
        figures |= {"added_event_cost": for_events, "added_event_bytes": stored}
        derived = f" Of that, {for_events:,} is paid for each event, whose derived values take about {stored:,} bytes."
    if cost <= budget:
        message = f"{shared}, at a cost of {cost:,} of the {budget:,.0f} allowed.{derived}"
        return Check("cost", "pass", message, figures)
    scans = any(node.operator.work is Work.SCAN for node in new)
    fix = "Shorten its windows or bound them with last=" if scans else "Simplify it"
    if not scans and any(map(visited_lists, new)):
        fix = "Shorten its lists or read them fewer times"
    over = f"{shared}, at a cost of {cost:,}, over the budget of {budget:,.0f}."
    return Check("cost", "fail", f"{over}{derived} {fix}, or raise max_added_cost.", figures)


class Prices:
    """Of any of these nodes, which come with their inputs."""

    def __init__(self, probes: Probes, nodes: Sequence[Node]) -> None:
        self._lengths = _lengths(probes, nodes)
        scans = [node for node in nodes if node.operator.work is Work.SCAN]
        self._events = dict(zip(scans, probes.means([as_value(node.input("window")) for node in scans]), strict=True))

    def cost(self, nodes: Sequence[Node]) -> int:
        work = 0.0
        for node in nodes:
            elements = sum(self._lengths[each.id] for each in visited_lists(node))
            if node in self._events:
                adds_vectors = node.family is Family.AGGREGATE and node.type in types.LISTS
                work += self._events[node] * max(elements / _ADDED_FOR_ONE if adds_vectors else elements, 1)
            else:
                work += elements
            work += node.operator.cost + (self._lengths[node.id] if _makes_lists(node) else 0)
        return round(work) + self.event_bytes(nodes) // _BYTES_FOR_ONE

    def event_bytes(self, nodes: Sequence[Node]) -> int:
        keys = [node for node in nodes if node.family is Family.KEY and node.asker]
        derived = [node for node in nodes if node.is_derived]
        elements = round(sum(self._lengths[node.id] for node in derived if _makes_lists(node)))
        return _VALUE_BYTES * len(derived) + _KEY_BYTES * len(keys) + _ELEMENT_BYTES * elements


def _makes_lists(node: Node) -> bool:
    """Any other node that gives a list refers to one that is there."""
    return node.type in types.LISTS and (node.family in (Family.LIST, Family.TEXT) or bool(visited_lists(node)))


def _lengths(probes: Probes, nodes: Sequence[Node]) -> dict[str, float]:
    """The usual length of each list, by node. It follows from those of the data, so no costly list is made to tell."""
    splits = [node for node in nodes if node.family is Family.TEXT and node.type in types.LISTS and can_probe(node)]
    lengths = dict(zip([node.id for node in splits], probes.means(list(map(length, splits))), strict=True))
    for node in nodes:
        if node.type not in types.LISTS or node.id in lengths:
            continue
        if node.family is Family.COLUMN:
            lengths[node.id] = _mean_length(probes.sample.data[source_name(node)], node)
        elif node.family is Family.FIELD:
            lengths[node.id] = _mean_length(probes.sample.requests, node)
        elif node.family is Family.CONSTANT:
            lengths[node.id] = len(node.params.get("value") or ())
        else:
            given = [lengths[each.id] for each in node.operands if each.id in lengths]
            lengths[node.id] = node.operator.length(node) or max(given, default=_USUAL_PARTS)
    return lengths


def _mean_length(rows: Dataset, leaf: Node) -> float:
    """Null lists aside."""
    lists = rows.column(leaf.params["name"], leaf.type)
    assert isinstance(lists, Lists)
    present = len(rows) - (0 if lists.null is None else np.count_nonzero(lists.null))
    return float(lists.offsets[-1] / max(present, 1))

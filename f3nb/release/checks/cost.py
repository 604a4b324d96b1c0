"""What a release adds to the work for one request and one event, estimated from its graph and the sample.

It is the same on any machine.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Final

from f3nb.ir.entry import Family, Work
from f3nb.ir.node import Node
from f3nb.ir.probes import as_value
from f3nb.release.checks.measuring import Trial
from f3nb.release.records import Check

# For each event: a derived value with its indexed copy, and the indexes of a key by which one is derived.
_VALUE_BYTES, _KEY_BYTES = 16, 48
_BYTES_FOR_ONE: Final = 8


def check_cost(trial: Trial, live_ids: Container[str], budget: float) -> Check:
    nodes = trial.config.nodes
    new = [node for node in nodes if node.id not in live_ids]
    alone, cost = _cost(trial, nodes), _cost(trial, new)
    figures = {"nodes": len(nodes), "new_nodes": len(new), "added_cost": cost, "cost_alone": alone, "budget": budget}
    shared = f"{len(nodes) - len(new):,} of {len(nodes):,} nodes already run in production; this adds {len(new):,}"
    derived = ""
    if stored := _bytes(new):
        for_events = _cost(trial, [node for node in new if not node.per_request])
        figures |= {"added_event_cost": for_events, "added_event_bytes": stored}
        derived = f" Of that, {for_events:,} is paid for each event, whose derived values take about {stored:,} bytes."
    if cost <= budget:
        message = f"{shared}, at a cost of {cost:,} of the {budget:,.0f} allowed.{derived}"
        return Check("cost", "pass", message, figures)
    scans = any(node.operator.work is Work.SCAN for node in new)
    fix = "Shorten its windows or bound them with last=" if scans else "Simplify it"
    over = f"{shared}, at a cost of {cost:,}, over the budget of {budget:,.0f}."
    return Check("cost", "fail", f"{over}{derived} {fix}, or raise max_added_cost.", figures)


def _cost(trial: Trial, nodes: Sequence[Node]) -> int:
    scanned = trial.means([as_value(node.input("window")) for node in nodes if node.operator.work is Work.SCAN])
    work = sum(node.operator.cost + node.operator.length(node) for node in nodes) + round(sum(scanned))
    return work + _bytes(nodes) // _BYTES_FOR_ONE


def _bytes(nodes: Sequence[Node]) -> int:
    keys = [node for node in nodes if node.family is Family.KEY and node.asker]
    return _VALUE_BYTES * sum(node.is_derived for node in nodes) + _KEY_BYTES * len(keys)

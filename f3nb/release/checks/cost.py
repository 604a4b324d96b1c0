"""Measures, on the sample, the figures that a feature's cost depends on."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Final

import numpy as np

from f3nb.data import Dataset, Lists
from f3nb.ir import types
from f3nb.ir.entry import Family, Work
from f3nb.ir.node import Node, source_name
from f3nb.ir.probes import as_value, length
from f3nb.release.checks.measuring import Probes, Trial, can_probe
from f3nb.release.checks.prices import Prices
from f3nb.release.records import Check

# For the text of a table's rows or of a constant, which no probe can split.
_USUAL_PARTS: Final = 10


def check_cost(trial: Trial, live_ids: Container[str], budget: float) -> Check:
    return measure_prices(trial.rig, trial.config.nodes).check(trial.config.nodes, live_ids, budget)


def measure_prices(probes: Probes, nodes: Sequence[Node]) -> Prices:
    """Of these nodes, which come with their inputs."""
    lengths, scans = _lengths(probes, nodes), [node for node in nodes if node.operator.work is Work.SCAN]
    events = probes.means([as_value(node.input("window")) for node in scans])
    return Prices(lengths, dict(zip([node.id for node in scans], events, strict=True)))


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

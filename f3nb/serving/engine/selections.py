"""The features that calls ask for, and what is worked out once for each such set."""

from __future__ import annotations

from collections.abc import Mapping

from f3nb.concurrency import cached_property
from f3nb.ir import types
from f3nb.ir.entry import Family, Work
from f3nb.ir.node import Node, known_column
from f3nb.ir.probes import visited_lists
from f3nb.plan import Plan

# What a quick score may go through: nodes, nodes times rows, and elements of lists.
_FEW_NODES, _FEW_STEPS, _FEW_ELEMENTS = 4000, 2**18, 2**16


class Selection:
    def __init__(self, whole: Plan, names: tuple[str, ...] | None, failures: Mapping[str, str]) -> None:
        """`names` is None for all features. `failures` are those that every call of the whole plan has."""
        self.names = names
        self.plan = whole if names is None else whole.select(names)
        self.failures = self.own(failures)

    def own(self, reasons: Mapping[str, str]) -> dict[str, str]:
        configs = self.plan.configs
        return {name: reason for name, reason in reasons.items() if name in configs}

    @cached_property
    def quick_rows(self) -> int:
        """How many rows take next to no time, whatever the data."""
        plan = self.plan
        if len(plan.features) > _FEW_NODES or len(plan.nodes) > _FEW_NODES or any(map(_can_be_slow, plan.nodes)):
            return 0
        lists = [each for node in plan.nodes if node.source is None for each in visited_lists(node)]
        if any(types.item_type(each.type) == types.STR for each in lists):
            return 0
        elements = sum(each.operator.length(each) or types.MAX_LENGTH for each in lists)
        return min(_FEW_STEPS // max(len(plan.nodes), 1), _FEW_ELEMENTS // max(elements, 1))


def _can_be_slow(node: Node) -> bool:
    """Work for each event was done when the event came. Text can be long, and rows known late lie scattered."""
    if not node.per_request:
        return False
    is_scattered = node.family is Family.SELECTION and bool(known_column(node))
    return node.operator.work is Work.SCAN or node.family is Family.TEXT or is_scattered

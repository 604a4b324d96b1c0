"""A feature's standard checks ahead of its turn. Only its cost depends on what is live by then."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from f3nb.ir.node import Node
from f3nb.release.checks.prices import Prices
from f3nb.release.records import Check


class Findings(NamedTuple):
    """Only of a feature that is within its budget by itself, since the checks after `cost` have been run."""

    before: Sequence[Check]
    prices: Prices
    after: Sequence[Check]

    def checks(self, nodes: Sequence[Node], live_ids: Container[str], budget: float) -> list[Check]:
        return [*self.before, self.prices.check(nodes, live_ids, budget), *self.after]

    def to_record(self) -> dict[str, Any]:
        return {
            "before": list(map(vars, self.before)),
            "prices": vars(self.prices),
            "after": list(map(vars, self.after)),
        }

    @staticmethod
    def from_record(record: Mapping[str, Any]) -> Findings:
        before, after = ([Check(**check) for check in record[side]] for side in ("before", "after"))
        return Findings(before, Prices(**record["prices"]), after)

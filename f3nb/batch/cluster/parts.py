"""Named values of a cut plan, in a form that travels to the workers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from f3nb.batch.arrow_runtime import travelling_type
from f3nb.ir import probes, types
from f3nb.ir.config import make_config
from f3nb.ir.node import Node
from f3nb.plan import Plan, link


class Part(NamedTuple):
    """No config may end in exact numbers or a derived value, so each of those lies under a probe."""

    probed: Plan
    exact: frozenset[str] = frozenset()

    @staticmethod
    def of(values: Mapping[str, Node]) -> Part:
        exact = frozenset(
            name
            for name, node in values.items()
            if types.item_type(travelling_type(node.type)) == types.NUMBER and not node.is_derived
        )

        def root(name: str, node: Node) -> Node:
            if node.is_derived:
                return probes.count_of_nulls(node)
            return probes.is_null(probes.as_type(node, travelling_type(node.type))) if name in exact else node

        return Part(link(make_config(name, root(name, node)) for name, node in values.items()), exact)

    def plan(self) -> Plan:
        """The one to run, in which the exact numbers are themselves."""
        return link(
            replace(config, id=config.nodes[-2].id, type=config.nodes[-2].type, nodes=config.nodes[:-1])
            if name in self.exact
            else config
            for name, config in self.probed.configs.items()
        )

    def derived(self, name: str) -> Node:
        [node] = [node for node in self.probed.configs[name].nodes if node.is_derived]
        return node

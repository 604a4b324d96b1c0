"""The table of rules. A rule takes the tape, a node and each input's values, and gives the node's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from f3nb.ir.entry import Family, Operator
from f3nb.ir.node import Node
from f3nb.ir.operators import OPERATORS
from f3nb.kernels.opcodes import OP_NAMED, Op
from f3nb.plan.tape import Tape

Values = tuple[int, ...]
# A single value is a high part whose low part is zero.
Rule = TypeVar("Rule", bound=Callable[..., Values | int])
RULES: dict[Operator | Family, Callable[..., Values | int]] = {}


def lowers(*names: str, version: int = 1) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update({OPERATORS[name, version]: rule for name in names})
        return rule

    return register


def lowers_rest_of(*families: Family) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(families, rule))
        return rule

    return register


def apply_rule(tape: Tape, node: Node, inputs: Sequence[Values]) -> Values:
    values = (RULES.get(node.operator) or RULES[node.family])(tape, node, *inputs)
    return (values, tape.zero) if isinstance(values, int) else values


def own_name(node: Node) -> str:
    """Of the loop that has the operator's name: `mean`, or for a later version `mean_v2`."""
    operator = node.operator
    return operator.name if operator.version == 1 else f"{operator.name}_v{operator.version}"


def own_op(node: Node) -> Op:
    return OP_NAMED[own_name(node)]

"""The operator table, a file for each family. What an operator computes is in `f3nb.kernels.families`."""

from f3nb.ir.entry import Operator
from f3nb.ir.operators import aggregates, categorical, leaves, lists, logic, numbers, rows, texts, times, windows

# Every version that was ever released.
OPERATORS: dict[tuple[str, int], Operator] = {}
# What the language compiles to.
NEWEST: dict[str, Operator] = {}


def register(operator: Operator) -> None:
    if OPERATORS.setdefault((operator.name, operator.version), operator) is not operator:
        raise ValueError(f"Version {operator.version} of {operator.name!r} has two entries.")
    NEWEST[operator.name] = max(NEWEST.get(operator.name, operator), operator, key=lambda each: each.version)


for _family in (leaves, rows, windows, aggregates, numbers, times, logic, categorical, texts, lists):
    for _operator in _family.ENTRIES:
        register(_operator)

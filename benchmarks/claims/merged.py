"""Baseline (a): all features built together as one graph, merged by comparing whole expressions.

It shares neither the feature language nor `make_node` with f3nb, and computes no computation ID. An expression is a
nested tuple, `(op, parameters, *operands)`, and two are one node when the tuples are equal all the way down.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import f3nb as f3
from benchmarks.ads20k.workload import Definition
from f3nb.ir.config import make_config
from f3nb.ir.node import Node
from f3nb.ir.operators import NEWEST
from f3nb.ir.scopes import scope_of

Expression = tuple[Any, ...]

# The nodes that are counted: those that do work for each request. Filters and keys are paid for in the event index.
COUNTED = frozenset(
    {"window", "count", "sum", "mean", "max", "std", "log1p", "add", "subtract", "multiply", "divide", "clip"}
)


def count_nodes(definitions: Iterable[Definition]) -> int:
    """How many nodes these features execute when they are merged. No f3nb code takes part."""
    seen: set[Expression] = set()
    pending = [_expand(definition) for definition in definitions]
    while pending:
        if (expression := pending.pop())[0] in COUNTED and expression not in seen:
            seen.add(expression)
            pending += expression[2:]
    return len(seen)


def merged_plan(definitions: Mapping[str, Definition]) -> f3.Plan:
    """The merged graph in a form that f3nb's kernels run. Its nodes have serial numbers for IDs."""
    nodes: dict[Expression, Node] = {}

    def node_for(expression: Expression) -> Node:
        if (node := nodes.get(expression)) is None:
            op, params, operands = expression[0], dict(expression[1]), tuple(map(node_for, expression[2:]))
            gives = NEWEST[op].gives
            type_ = gives if isinstance(gives, str) else gives(params, [operand.type for operand in operands])
            inputs, scope = tuple(operand.id for operand in operands), scope_of(NEWEST[op], operands)
            node = nodes[expression] = Node(str(len(nodes)), NEWEST[op], params, inputs, type_, operands, *scope, 0)
        return node

    return f3.link([make_config(name, node_for(_expand(definition))) for name, definition in definitions.items()])


def _apply(op: str, /, *operands: Expression, **params: Any) -> Expression:
    return (op, tuple(params.items()), *operands)


def _number(value: float) -> Expression:
    return _apply("constant", type="float", value=float(value))


def _expand(definition: Definition) -> Expression:
    match definition:
        case ("agg", key, conditions, hours, stat, column):
            return _aggregate(key, conditions, hours, stat, column)
        case ("log1p", x):
            return _apply("log1p", _expand(x))
        case ("ratio", x, y):
            return _apply("divide", _expand(x), _apply("add", _expand(y), _number(1)))
        case ("zclip", x, mean, std):
            score = _apply("divide", _apply("subtract", _expand(x), _number(mean)), _number(std))
            return _apply("clip", score, lo=-5.0, hi=5.0)
        case ("cross", x, y):
            return _apply("multiply", _apply("log1p", _expand(x)), _apply("log1p", _expand(y)))
    raise ValueError(f"not a definition: {definition!r}")


def _aggregate(key: str, conditions: Iterable[tuple[str, Any]], hours: int, stat: str, column: str) -> Expression:
    source = _apply("events", source="impressions", time="ts")

    def read(name: str, type_: str) -> Expression:
        return _apply("column", source, name=name, type=type_)

    def equals(name: str, value: Any) -> Expression:
        type_ = "str" if isinstance(value, str) else "number"
        return _apply("equal", read(name, type_), _apply("constant", type=type_, value=value))

    rows = _apply("filter", source, *[equals(*condition) for condition in conditions]) if conditions else source
    keyed = _apply("by", rows, read(key, "int"), _apply("request", name=key, type="int"))
    window = _apply("window", keyed, size=f"{hours}h")
    return _apply("count", window) if stat == "count" else _apply(stat, window, read(column, "float"))

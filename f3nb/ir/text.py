"""Nodes as the code that would define them, for messages and `repr`."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import TypeVar

from f3nb.ir import types
from f3nb.ir.node import Node, conditions, key_pairs, source_name

T = TypeVar("T")

SYMBOLS = {
    "add": "+", "subtract": "-", "seconds_between": "-", "multiply": "*", "divide": "/", "power": "**",
    "equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<=", "and": "&", "or": "|",
}  # fmt: skip
_MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!=", "+": "+", "*": "*"}
_FUNCTIONS = ("where", "minimum", "maximum")
_METHODS = {"count_values": "count", "filter": "where"}
_MOST_VALUES = 6


def spell(node: Node, budget: int = 40) -> str:
    """One line that spells at most `budget` nodes, so that deep and heavily shared graphs stay cheap."""
    return _Speller(budget).spell(node)


def spell_operator(op: str) -> str:
    """An operator as users know it, to start a sentence with."""
    if op in ("equal", "not_equal", "less", "less_equal"):
        return "A comparison"
    if symbol := (SYMBOLS | {"not": "~", "negate": "-"}).get(op):
        return f"The operator {symbol}"
    return f"{'lookup' if op == 'row' else _METHODS.get(op, op)}()"


def infix(node: Node, sides: Sequence[T]) -> tuple[T, str, T]:
    """The node's symbol between its two sides, turned round where that puts a constant last."""
    symbol, (left, right) = SYMBOLS[node.op], sides
    if node.operands[0].op == "constant" and symbol in _MIRRORED:
        return right, _MIRRORED[symbol], left
    return left, symbol, right


def spell_value(value: object, type_: str) -> str:
    if type_ == types.DATETIME and isinstance(value, int):
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=value // 1000)
        return f"{moment.isoformat()}Z"
    if isinstance(value, tuple):
        shown = [spell_value(item, type_) for item in value[:_MOST_VALUES]]
        return f"[{', '.join(shown)}{', ...' if len(value) > _MOST_VALUES else ''}]"
    return repr(value).removesuffix(".0") if isinstance(value, float) else repr(value)


class _Speller:
    def __init__(self, budget: int) -> None:
        self._budget = budget

    def spell(self, node: Node) -> str:
        if node.family == "source":
            return source_name(node)
        if node.family == "leaf":
            return self._leaf(node)
        self._budget -= 1
        if self._budget < 0:
            return "..."
        if node.op in SYMBOLS:
            return self._infix(node)
        first, *rest = node.operands
        match node.op:
            case "not" | "negate":
                return ("~" if node.op == "not" else "-") + self._bracketed(first)
            case "whole":
                return self._bracketed(first)
            case "by":
                return self._by(node)
            case "row":
                return self._lookup(node, "...")
            case "lookup":
                column = repr(rest[0].params["name"]) if rest[0].op == "column" else self.spell(rest[0])
                return self._lookup(first, column)
        if node.op in _FUNCTIONS or (node.op == "hash" and rest):
            arguments = [*map(self.spell, node.operands), *_params(node)]
            return f"{'cross' if node.op == 'hash' else node.op}({', '.join(arguments)})"
        method = _METHODS.get(node.op, node.op)
        return f"{self._bracketed(first)}.{method}({', '.join([*map(self.spell, rest), *_params(node)])})"

    def _leaf(self, node: Node) -> str:
        if node.op == "constant":
            return spell_value(node.param("value"), node.type)
        if node.op == "now":
            return "now"
        name = node.params["name"]
        if node.op == "request":
            return f"request({name!r})"
        return f"{source_name(node)}.{name}" if name.isidentifier() else f"{source_name(node)}[{name!r}]"

    def _infix(self, node: Node) -> str:
        left, symbol, right = infix(node, node.operands)
        base = self._bracketed(left)
        if symbol == "**" and base.startswith("-"):
            base = f"({base})"
        return f"{base} {symbol} {self._bracketed(right)}"

    def _bracketed(self, node: Node) -> str:
        text = self.spell(node)
        return f"({text})" if text != "..." and node.op in (*SYMBOLS, "not", "negate") else text

    def _lookup(self, row: Node, column: str) -> str:
        keys = self._keys(row.operands[0], only_mapped=True)
        return f"{source_name(row)}.lookup({', '.join([column, *keys, *_params(row)])})"

    def _by(self, node: Node) -> str:
        filters = "".join(f".where({self.spell(condition)})" for condition in conditions(node))
        return f"{source_name(node)}.by({', '.join(self._keys(node))}){filters}"

    def _keys(self, by: Node, only_mapped: bool = False) -> list[str]:
        plain, mapped = [], []
        for column, value in key_pairs(by):
            name = column.params["name"]
            if value.op == "request" and value.params["name"] == name:
                plain.append(repr(name))
            else:
                mapped.append(f"{name}={self.spell(value)}")
        return mapped if only_mapped else plain + mapped


def _params(node: Node) -> list[str]:
    type_ = node.operands[0].type
    return [("" if name == "size" else f"{name}=") + spell_value(value, type_) for name, value in node.params.items()]

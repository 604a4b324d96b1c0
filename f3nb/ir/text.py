"""Nodes as the code that would define them, for messages and `repr`."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TypeAlias, TypeVar

from f3nb.errors import DefinitionError
from f3nb.ir import types
from f3nb.ir.entry import LEAVES, Describe, Family
from f3nb.ir.node import Node, key_pairs, source_name

T = TypeVar("T")
MOST_VALUES = 6
# What a user calls derived columns, by ID. Configs do not hold that.
Names: TypeAlias = Mapping[str, str]
NO_NAMES: Names = MappingProxyType({})


def spell(root: Node, budget: int = 40, names: Names = NO_NAMES) -> str:
    """One line that spells at most `budget` nodes, so that deep and heavily shared graphs stay cheap."""

    root_id = root.id  # `code` refers to itself, so whatever it holds would live until a collection.

    def code(node: Node) -> str:
        nonlocal budget
        if node.id in names and node.id != root_id:
            return spell_column(node, names[node.id])
        if node.family not in (Family.SOURCE, *LEAVES):
            budget -= 1
            if budget < 0:
                return "..."
        return (_as_symbol if node.operator.symbol else node.operator.spelling or as_method)(node, code)

    return code(root)


def spell_column(node: Node, name: str) -> str:
    return f"{source_name(node)}.{name}" if name.isidentifier() else f"{source_name(node)}[{name!r}]"


def key_names(by: Node, describe: Describe) -> list[tuple[str, Node | None]]:
    """Each key's name, and what it must equal unless that is the request's field of the same name.

    A config does not hold the name of a derived key, so that goes by its field's name, or as `describe` gives it.
    """
    found: list[tuple[str, Node | None]] = []
    for key, value in key_pairs(by):
        field = value.params["name"] if value.family is Family.FIELD else None
        name = key.params["name"] if key.family is Family.COLUMN else field or describe(key)
        found.append((name, None if name == field else value))
    return found


def as_method(node: Node, code: Describe) -> str:
    first, *rest = node.operands
    name = node.operator.method or node.op
    return f"{bracketed(first, code)}.{name}({', '.join([*map(code, rest), *spell_params(node)])})"


def as_function(node: Node, code: Describe, name: str = "") -> str:
    return f"{name or node.op}({', '.join([*map(code, node.operands), *spell_params(node)])})"


def _as_symbol(node: Node, code: Describe) -> str:
    if not node.operator.is_infix:
        return node.operator.symbol + bracketed(node.operands[0], code)
    left, symbol, right = infix(node, node.operands)
    base = bracketed(left, code)
    if symbol == "**" and base.startswith("-"):
        base = f"({base})"
    return f"{base} {symbol} {bracketed(right, code)}"


def bracketed(node: Node, code: Describe) -> str:
    text = code(node)
    return f"({text})" if text != "..." and node.operator.symbol else text


def infix(node: Node, sides: Sequence[T]) -> tuple[T, str, T]:
    """The node's symbol between its two sides, turned round where that puts a constant last."""
    left, right = sides
    if node.operands[0].family is Family.CONSTANT and node.operator.mirrored_symbol:
        return right, node.operator.mirrored_symbol, left
    return left, node.operator.symbol, right


def spell_params(node: Node) -> list[str]:
    return [("" if name == "size" else f"{name}=") + spell_param(node, name) for name in node.params]


def spell_param(node: Node, name: str) -> str:
    value = node.param(name)
    return spell_value(value, param_type(node, value))


def param_type(node: Node, value: object) -> str:
    """A list holds values of the first input. Any other parameter, such as a number of buckets, is only itself."""
    return types.kind(node.operands[0].type) if isinstance(value, tuple) else types.NUMBER


def spell_value(value: object, type_: str) -> str:
    if type_ == types.DATETIME and isinstance(value, int):
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=value // 1000)
        return f"{moment.isoformat()}Z"
    if isinstance(value, tuple):
        shown = [spell_value(item, type_) for item in value[:MOST_VALUES]]
        return f"[{', '.join(shown)}{', ...' if len(value) > MOST_VALUES else ''}]"
    return repr(value).removesuffix(".0") if isinstance(value, float) else repr(value)


def spell_mapping(node: Node, most: int | None = None) -> tuple[list[str], str]:
    """The first pairs of a `map`, and its default."""

    def result(value: object) -> str:
        return spell_value(bool(value) if node.type == types.BOOL and value is not None else value, node.type)

    keys, values = node.params["keys"][:most], node.params["values"]
    pairs = [f"{spell_value(key, node.input('x').type)}: {result(it)}" for key, it in zip(keys, values, strict=False)]
    return pairs, result(values[-1])


def require_alike(subject: str, a: Node, b: Node) -> None:
    if types.kind(a.type) != types.kind(b.type):
        fix = "Write a time as a datetime or pd.Timestamp" if types.DATETIME in (a.type, b.type) else "Use one type"
        raise DefinitionError(
            f"{subject} cannot mix {spell(a)}, which is {types.in_words(a.type)}, with {spell(b)}, which is "
            f"{types.in_words(b.type)}. {fix}, or pin the column's type with types=."
        )

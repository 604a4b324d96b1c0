"""Conditions, and choices between two values."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from f3nb.ir import types as t
from f3nb.ir.entry import Family, Operator, format_2_on_lists
from f3nb.ir.text import as_function

_PAIR = {"a": t.SCALARS, "b": t.SCALARS}
_ANY_PAIR = {"a": t.VALUES, "b": t.VALUES}
_BOOL = (t.BOOL,)


def _comparison(name: str, symbol: str, phrase: str, mirrored_symbol: str, mirrored_phrase: str = "") -> Operator:
    return Operator(
        name,
        Family.LOGIC,
        _PAIR,
        t.BOOL,
        phrase,
        alike=("a", "b"),
        commutative=symbol == mirrored_symbol,
        symbol=symbol,
        mirrored_symbol=mirrored_symbol,
        mirrored_phrase=mirrored_phrase,
    )


def _connective(name: str, symbol: str) -> Operator:
    inputs = {"a": _BOOL, "b": _BOOL}
    return Operator(name, Family.LOGIC, inputs, t.BOOL, f"{{a}} {name} {{b}}", commutative=True, symbol=symbol)


def _of_either(_: Mapping[str, Any], inputs: Sequence[str]) -> str:
    choices = set(inputs[-2:])
    if len(choices) == 1:
        return inputs[-1]
    if isinstance(inputs[-1], t.ListOf):
        items = set(map(t.item_type, choices))
        return t.with_items(inputs[-1], next(item for item in (t.NUMBER, t.FLOAT, t.INT) if item in items))
    if t.NUMBER in choices or choices == {t.INT, t.FLOAT}:
        return t.NUMBER
    return t.FLOAT if t.FLOAT in choices else t.INT


def _choice(name: str, family: Family, inputs: Mapping[str, Collection[str]], phrase: str, **details: Any) -> Operator:
    return Operator(name, family, inputs, _of_either, phrase, alike=("a", "b"), format=format_2_on_lists, **details)


ENTRIES = (
    _comparison("equal", "==", "{a} is {b}", "=="),
    _comparison("not_equal", "!=", "{a} is not {b}", "!="),
    _comparison("less", "<", "{a} is below {b}", ">", "{a} is above {b}"),
    _comparison("less_equal", "<=", "{a} is at most {b}", ">=", "{a} is at least {b}"),
    _connective("and", "&"),
    _connective("or", "|"),
    Operator("not", Family.LOGIC, {"x": _BOOL}, t.BOOL, "it is false that {x}", symbol="~"),
    Operator("is_null", Family.LOGIC, {"x": t.VALUES}, t.BOOL, "{x} is null", format=format_2_on_lists),
    _choice(
        "where",
        Family.LOGIC,
        {"test": _BOOL, **_ANY_PAIR},
        "{a} if {test}, else {b}",
        spelling=as_function,
        is_loose=True,
    ),
    _choice("fill_null", Family.LOGIC, _ANY_PAIR, "{a}, or {b} if that is null", is_loose=True),
    _choice("minimum", Family.ARITHMETIC, _PAIR, "the lesser of {a} and {b}", commutative=True, spelling=as_function),
    _choice("maximum", Family.ARITHMETIC, _PAIR, "the greater of {a} and {b}", commutative=True, spelling=as_function),
)

"""Arithmetic, and the steps that normalise a number."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as p
from f3nb.ir import types as t
from f3nb.ir.entry import Describe, Family, Operator, format_2
from f3nb.ir.node import Node
from f3nb.ir.text import as_function, bracketed
from f3nb.ir.wording import as_call, input_words, parameter_words


def _binary(name: str, symbol: str, phrase: str, commutative: bool = False, **details: Any) -> Operator:
    details |= {"symbol": symbol, "commutative": commutative, "mirrored_symbol": symbol if commutative else ""}
    return Operator(name, Family.ARITHMETIC, {"a": t.NUMERIC, "b": t.NUMERIC}, t.FLOAT, phrase, **details)


def _transform(name: str, phrase: Any, **details: Any) -> Operator:
    return Operator(name, Family.NORMALISE, {"x": t.NUMERIC}, t.FLOAT, phrase, **details)


def _check_whole(operands: Sequence[Node], _: object) -> None:
    if operands[0].source:
        raise DefinitionError("whole must read a value of the request.")


def _check_clip(_: object, params: Mapping[str, Any]) -> None:
    if params.get("lo", -math.inf) > params.get("hi", math.inf):
        raise DefinitionError(f"clip() has lo={params['lo']} above hi={params['hi']}. Swap them.")


def _phrase_clip(node: Node, words: Describe) -> str:
    sides = {"lo": "at least", "hi": "at most"}
    limits = [f"{side} {parameter_words(node)[name]}" for name, side in sides.items() if name in node.params]
    return f"{input_words(node, words)[0]}, clipped to {' and '.join(limits) or 'any value'}"


ENTRIES = (
    _binary("add", "+", "{a} plus {b}", commutative=True),
    _binary("subtract", "-", "{a} minus {b}"),
    _binary("multiply", "*", "{a} times {b}", commutative=True),
    _binary("divide", "/", "{a} divided by {b}", has_domain=True),
    _binary("power", "**", "{a} to the power of {b}", has_domain=True),
    _binary("remainder", "%", "the remainder of {a} divided by {b}", has_domain=True, format=format_2),
    _binary("floor_divide", "//", "{a} divided by {b}, rounded down", has_domain=True, format=format_2),
    Operator("negate", Family.ARITHMETIC, {"x": t.NUMERIC}, t.FLOAT, "minus {x}", symbol="-"),
    # A computed float used as a key. A value that is fractional or reaches 2^53 is an error.
    Operator(
        "whole",
        Family.ARITHMETIC,
        {"x": (t.FLOAT,)},
        t.INT,
        "{x}",
        check=_check_whole,
        spelling=lambda node, code: bracketed(node.input("x"), code),
        label=lambda node: as_call("as key", node),
    ),
    # The same for a key of events. No request could be refused for it, so such a value is null.
    Operator(
        "whole_or_null",
        Family.ARITHMETIC,
        {"x": (t.FLOAT,)},
        t.INT,
        "{x}",
        spelling=lambda node, code: bracketed(node.input("x"), code),
        label=lambda node: as_call("as key", node),
        has_domain=True,
        format=format_2,
    ),
    Operator(
        "distance_km",
        Family.ARITHMETIC,
        dict.fromkeys(["lat1", "lon1", "lat2", "lon2"], t.NUMERIC),
        t.FLOAT,
        "the kilometres from ({lat1}, {lon1}) to ({lat2}, {lon2})",
        spelling=as_function,
        cost=10,
        format=format_2,
    ),
    _transform("abs", "the absolute value of {x}"),
    _transform("log", "the logarithm of {x}", has_domain=True),
    _transform("log1p", "the logarithm of one plus {x}", has_domain=True),
    _transform("exp", "e to the power of {x}", has_domain=True),
    _transform("sqrt", "the square root of {x}", has_domain=True),
    _transform("sin", "the sine of {x}"),
    _transform("cos", "the cosine of {x}", format=format_2),
    _transform("floor", "{x} rounded down", is_loose=True, format=format_2),
    _transform("ceil", "{x} rounded up", is_loose=True, format=format_2),
    _transform(
        "round",
        "{x} rounded to {decimals} decimals",
        params={"decimals": p.whole_between(-p.MAX_DECIMALS, p.MAX_DECIMALS)},
        defaults={"decimals": 0},
        is_loose=True,
        format=format_2,
    ),
    _transform("boxcox", "the Box-Cox transform ({lmbda}) of {x}", params={"lmbda": p.real}, has_domain=True),
    _transform(
        "clip",
        _phrase_clip,
        params={"lo": p.real, "hi": p.real},
        defaults={"lo": None, "hi": None},
        check=_check_clip,
        is_loose=True,
        has_domain=True,
        clips=True,
    ),
)

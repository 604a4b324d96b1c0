"""The functions of the language that belong to no source."""

from __future__ import annotations

from collections.abc import Mapping

from f3nb.errors import DefinitionError
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.config import Config, check_feature_name, make_config
from f3nb.language.expr import Expr, apply, either, lift
from f3nb.language.readings import Readings
from f3nb.language.unfinished import kind_and_fix

now = Expr(Readings.only(make_node("now")), {})


def request(name: str, dtype: type | str) -> Expr:
    """A field of the request. `dtype` is bool, int, float, str or datetime."""
    return Expr(Readings.of_leaf(t.column_type(dtype), lambda type_: make_node("request", name=name, type=type_)), {})


def where(c: Expr, a: object, b: object) -> Expr:
    """`a` where the condition is true; `b` where it is false or null."""
    return either("where", a, b, lift(c))


def minimum(a: object, b: object) -> Expr:
    """The lesser of two values; null if either is."""
    return either("minimum", a, b)


def maximum(a: object, b: object) -> Expr:
    """The greater of two values; null if either is."""
    return either("maximum", a, b)


def cross(*values: object, buckets: int) -> Expr:
    """A stable bucket for an ordered combination of values; null if any is."""
    if len(values) < 2:
        raise DefinitionError("cross() takes two or more values, each as its own argument. For one, use x.hash(n).")
    return apply("hash", t.NUMBER, *values, buckets=buckets)


def compile(
    name: str, expr: Expr, *, description: str = "", owner: str = "", expect: Mapping[str, float] | None = None
) -> Config:
    """The standalone config of one feature.

    `expect` may hold "min", "max" and "max_null_share". A release is rejected if its sample breaks them.
    """
    check_feature_name(name)
    if not isinstance(expr, Expr):
        raise DefinitionError(f"Feature {name!r} must be an expression, not {kind_and_fix(expr)}")
    return make_config(name, expr._readings.own, description=description, owner=owner, expect=expect)

"""The functions of the language that belong to no source."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from f3nb.errors import DefinitionError
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.config import Config, check_feature_name, make_config
from f3nb.language.expr import Expr, apply, either, lift, on_lists
from f3nb.language.lists import of_vectors
from f3nb.language.readings import Readings
from f3nb.language.unfinished import kind_and_fix

now = Expr(Readings.only(make_node("now")), {})
"""The request's time. Subtracting two times gives seconds.

>>> show(f3.now - day.first(log.ts))
[10800.0, 1800.0, nan]
"""


def request(name: str, dtype: object) -> Expr:
    """A field of the request. `dtype` is bool, int, float, str or datetime, or a list such as `list[int]`.

    >>> show(f3.request("country", str) == "NZ", country=["NZ", "nz", None])
    [True, False, <NA>]
    """
    return Expr(Readings.of_leaf(t.column_type(dtype), lambda type_: make_node("request", name=name, type=type_)), {})


def where(c: Expr, a: object, b: object) -> Expr:
    """`a` where the condition is true; `b` where it is false or null.

    >>> show(f3.where(x > 0, "up", "down"), x=[1, -1, None])
    ['up', 'down', 'down']
    """
    return either("where", a, b, lift(c))


def minimum(a: object, b: object) -> Expr:
    """The lesser of two values; null if either is.

    >>> show(f3.minimum(x, 5), x=[1, 9, None])
    [1.0, 5.0, nan]
    """
    return either("minimum", a, b)


def maximum(a: object, b: object) -> Expr:
    """The greater of two values; null if either is.

    >>> show(f3.maximum(x, 5), x=[1, 9, None])
    [5.0, 9.0, nan]
    """
    return either("maximum", a, b)


def cross(*values: object, buckets: int) -> Expr:
    """A stable bucket for an ordered combination of values; null if any is.

    >>> show(f3.cross(f3.request("user", int), ads.lookup("category"), buckets=1000))
    [7, 855, <NA>]
    """
    if len(values) < 2:
        raise DefinitionError("cross() takes two or more values, each as its own argument. For one, use x.hash(n).")
    return apply("hash", t.NUMBER, *values, buckets=buckets)


def concat(*texts: object, separator: str = "") -> Expr:
    """Texts joined into one; null if any is.

    >>> show(f3.concat(ads.lookup("category"), "sale", separator="/"))
    ['hats/sale', 'shoes/sale', nan]
    """
    if len(texts) < 2:
        raise DefinitionError("concat() takes two or more texts, each as its own argument.")
    return apply("concat", t.STR, *texts, separator=separator)


def distance_km(lat1: object, lon1: object, lat2: object, lon2: object) -> Expr:
    """The great-circle distance between two points in degrees, on a sphere with a radius of 6371.0088 km.

    >>> show(f3.distance_km(0, 0, 0, x).round(), x=[1, 180, None])
    [111.0, 20015.0, nan]
    """
    return apply("distance_km", t.FLOAT, lat1, lon1, lat2, lon2)


def dot(a: object, b: object) -> Expr:
    """The dot product of two lists of numbers; null if their lengths differ or an element is null.

    >>> show(f3.dot(vector, [1, 10]), vector=[[3, 4], [3], [3, None]])
    [43.0, nan, nan]
    """
    return on_lists(functools.partial(of_vectors, "dot"), a, b)


def cosine(a: object, b: object) -> Expr:
    """The cosine of the angle between two lists of numbers; null as for `f3.dot`, and if either is all zeros.

    >>> show(f3.cosine(vector, [1, 0]), vector=[[3, 4], [-2, 0], [0, 0]])
    [0.6, -1.0, nan]
    """
    return on_lists(functools.partial(of_vectors, "cosine"), a, b)


def compile(
    name: str, expr: Expr, *, description: str = "", owner: str = "", expect: Mapping[str, float] | None = None
) -> Config:
    """The standalone config of one feature.

    `expect` may hold "min", "max" and "max_null_share". A release is rejected if its sample breaks them.

    >>> config = f3.compile("spend_1d", log.by("user").window("24h").sum(log.price), expect={"min": 0})
    >>> config.id == spend.id, config.digest == spend.digest  # The same computation, under another name.
    (True, False)
    """
    check_feature_name(name)
    if not isinstance(expr, Expr):
        raise DefinitionError(f"Feature {name!r} must be an expression, not {kind_and_fix(expr)}")
    return make_config(name, expr._readings.own, description=description, owner=owner, expect=expect)

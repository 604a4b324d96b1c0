"""Operators on lists and vectors."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as p
from f3nb.ir import types as t
from f3nb.ir.entry import Family, Operator, format_2
from f3nb.ir.node import Node
from f3nb.ir.text import as_function, spell

_COST = 10


def _method(
    name: str, gives: Any, phrase: str, lists: Collection[str] = t.PLAIN_LISTS, **inputs: Collection[str]
) -> Operator:
    is_search = "x" in inputs or "other" in inputs
    return Operator(
        f"list_{name}",
        Family.ELEMENTS,
        {"list": lists, **inputs},
        gives,
        phrase,
        check=_check_search if is_search else None,
        method=f"list.{name}",
        cost=_COST,
        format=format_2,
    )


def _of_vectors(name: str, phrase: str) -> Operator:
    return Operator(
        name,
        Family.ELEMENTS,
        {"a": t.NUMBER_LISTS, "b": t.NUMBER_LISTS},
        t.FLOAT,
        phrase,
        commutative=True,
        spelling=as_function,
        cost=2 * _COST,
        has_domain=True,
        format=format_2,
    )


def _of_items(_: Mapping[str, Any], inputs: Sequence[str]) -> str:
    return t.item_type(inputs[0])


def _check_search(operands: Sequence[Node], _: object) -> None:
    searched, sought = operands
    if t.kind(t.item_type(searched.type)) != t.kind(t.item_type(sought.type)):
        raise DefinitionError(
            f"{spell(searched)} is {t.in_words(searched.type)}, and cannot be searched for {spell(sought)}, which is "
            f"{t.in_words(sought.type)}. Use one type, or pin the column's type with types=."
        )


ENTRIES = (
    _method("len", t.INT, "the length of {list}"),
    _method("get", _of_items, "the element at position {i} of {list}", i=t.NUMERIC),
    _method("contains", t.BOOL, "{x} is among {list}", x=t.SCALARS),
    _method("count", t.FLOAT, "how often {x} is among {list}", x=t.SCALARS),
    _method("index", t.INT, "the first position of {x} among {list}", x=t.SCALARS),
    _method("overlap", t.FLOAT, "the number of different values both in {list} and in {other}", other=t.PLAIN_LISTS),
    _method("sum", t.FLOAT, "the sum of the elements of {list}", t.NUMBER_LISTS),
    _method("mean", t.FLOAT, "the mean of the elements of {list}", t.NUMBER_LISTS),
    _method("min", _of_items, "the least element of {list}"),
    _method("max", _of_items, "the greatest element of {list}"),
    _method("ids", lambda _, inputs: t.ListOf(t.item_type(inputs[0])), "the IDs of {list}", t.SCORED_LISTS),
    _method("score", t.FLOAT, "the score of {x} among {list}", t.SCORED_LISTS, x=t.SCALARS),
    Operator(
        "list_hash",
        Family.HASH,
        {"list": t.PLAIN_LISTS},
        t.ListOf(t.INT),
        "{list}, each hashed into {buckets} buckets",
        params={"buckets": p.count_up_to(p.MAX_BUCKETS)},
        method="list.hash",
        is_loose=True,
        cost=_COST,
        length=lambda node: node.operands[0].operator.length(node.operands[0]),
        format=format_2,
    ),
    _of_vectors("dot", "the dot product of {a} and {b}"),
    _of_vectors("cosine", "the cosine between {a} and {b}"),
)

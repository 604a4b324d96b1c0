"""The ways one expression can be read, depending on what uses it.

`ads.lookup("price")` is an int if the sample held ints. Multiplied by 2 it reads the column as a float, compared
with 2 as an exact number, and as a key as an int. So an expression keeps one node for each type it can be read
as, and its user picks one. That keeps storage types out of IDs wherever they do not change the result's type.
"""

from __future__ import annotations

import datetime
import decimal
import functools
import math
import numbers
import sys
import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from f3nb.data.columns.meanings import plain_value
from f3nb.data.values import MAX_TIME
from f3nb.errors import DefinitionError, brief
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.node import Node
from f3nb.language.unfinished import require_finished


@dataclass(frozen=True, slots=True)
class Readings:
    # None for a null, or a column without values: those fit any type.
    type: str | None
    nodes: dict[str, Node]

    @classmethod
    def only(cls, node: Node) -> Readings:
        return cls(node.type, {node.type: node})

    @classmethod
    def of_vector(cls, node: Node) -> Readings:
        """A computed list that always has one length."""
        return cls(node.type, {node.type: node, t.VECTOR: node})

    @classmethod
    def of_leaf(cls, type_: str | None, build: Callable[[str], Node]) -> Readings:
        """A column or a request field, whose data is cast to whichever type is asked of it."""
        return cls(_FLOATS if type_ == t.EMPTY_LISTS else type_, {each: build(each) for each in leaf_types(type_)})

    @property
    def own(self) -> Node:
        return self.nodes[self.type or t.FLOAT]

    def read(self, type_: str) -> Node:
        """The node for that type, or for a list of it, if there is one. Otherwise its own, which may be refused."""
        node = self.nodes.get(type_)
        return node or self.nodes.get(t.with_items(self.type or type_, t.item_type(type_))) or self.own

    def as_lists(self) -> Readings:
        """For an operator that needs a list, which a column without values may be."""
        is_open = self.type is None and _FLOATS in self.nodes
        return Readings(_FLOATS, {each: self.nodes[each] for each in t.PLAIN_LISTS}) if is_open else self

    def widened(self, type_: str) -> Node:
        """Like `read`, but whatever is asked for as a float is one."""
        node = self.read(type_)
        if type_ == t.FLOAT and node.type in (t.INT, t.BOOL):
            return make_node("add", node, make_node("constant", type=t.FLOAT, value=0.0))
        return node

    def key(self, type_: str, *, of_events: bool = False) -> Node:
        """At an event, a number that is not whole is null and so matches nothing. Elsewhere it is an error."""
        node = self.read(type_)
        if type_ != t.INT or node.type not in (t.FLOAT, t.BOOL):
            return node
        if node.op == "constant" and not of_events:
            raise DefinitionError(f"The key {node.param('value')!r} is fractional or reaches 2^53. Use an integer.")
        op = "whole_or_null" if of_events or node.source else "whole"
        return make_node(op, node if node.type == t.FLOAT else make_node("abs", node))

    def select(self, build: Callable[[Node], Node]) -> Readings:
        """The readings of an operator that returns one of this expression's values."""
        return Readings(self.type, {type_: build(node) for type_, node in self.nodes.items()})

    def of_items(self, build: Callable[[Node], Node]) -> Readings:
        """The readings of an operator that returns single values of this expression, or a list of them."""
        types = [each for each in self.nodes if each != t.VECTOR] if self.type else t.SCALARS
        shape = build(self.own).type
        nodes = {t.with_items(shape, t.item_type(each)): build(self.nodes[each]) for each in types}
        is_open = self.type is None and shape in t.SCALARS
        return Readings(None if is_open else t.with_items(shape, t.item_type(self.type or t.FLOAT)), nodes)


_WIDER = (t.FLOAT, t.NUMBER, t.INT)
_FLOATS = t.ListOf(t.FLOAT)


def leaf_types(type_: str | None) -> Collection[str]:
    """The types that a column or a request field of this type can be read as."""
    if type_ is None:
        return t.VALUES
    if type_ == t.EMPTY_LISTS:
        return t.PLAIN_LISTS
    wider = [t.with_items(type_, item) for item in _WIDER if t.item_type(type_) in t.NUMERIC]
    return {type_, *wider, *[t.VECTOR] * (type_ in t.NUMBER_LISTS)}


def shared_type(operands: Sequence[Readings]) -> str | None:
    """The type that holds the values of all operands. For operands that clash, the first one's."""
    known = [operand.type for operand in operands if operand.type]
    if len(set(map(t.kind, known))) == 1 and t.NUMERIC.issuperset(items := list(map(t.item_type, known))):
        return t.with_items(known[0], next(item for item in (t.FLOAT, t.INT, t.BOOL) if item in items))
    return known[0] if known else None


def choice(build: Callable[[Node, Node], Node], a: Readings, b: Readings, types: Collection[str]) -> Readings:
    """The readings of an operator that returns a value of `a` or of `b`, and takes these types."""
    # Lists without values take the type of the other side.
    type_ = shared_type([it for it in (a, b) if not it.nodes.keys() >= t.PLAIN_LISTS] or [a, b])
    if type_ is None:
        return Readings(
            None, {each: build(a.read(each), b.read(each)) for each in types if each in a.nodes.keys() & b.nodes.keys()}
        )
    wanted = {type_}
    if t.item_type(type_) in t.NUMERIC:
        wanted |= {t.with_items(type_, item) for item in (t.FLOAT, t.NUMBER)}
        wanted |= {t.with_items(type_, t.INT), t.VECTOR} & a.nodes.keys() & b.nodes.keys()
    return Readings(type_, {each: build(a.widened(each), b.widened(each)) for each in wanted})


def literal(value: object) -> Readings:
    """The readings of a Python, NumPy or pandas scalar."""
    return constant(*plain(value))


def listed(values: Sequence[object]) -> Readings:
    """The readings of a list of constants."""
    if len(values) > t.MAX_LENGTH:
        raise DefinitionError(f"A list may have up to {t.MAX_LENGTH:,} elements. For more, use isin() or a table.")
    if any(hasattr(value, "_readings") for value in values):
        raise DefinitionError("A list in square brackets holds constants, not expressions. Use each by itself.")
    constants = [plain(value) for value in values]
    types = {type_ for type_, _ in constants if type_}
    if len(set(map(t.kind, types))) > 1:
        raise DefinitionError(f"The list {brief(values)} mixes types. Give all its elements one.")
    item = next((each for each in (t.FLOAT, t.INT, *types) if each in types), None)
    return list_constant(item, [value for _, value in constants])


def list_constant(item: str | None, items: Sequence[Any]) -> Readings:
    """Of values as configs hold them. `item` is None if there are only nulls."""
    are_whole = all(value is None or is_whole(value) for value in items if item == t.FLOAT)

    def build(type_: str) -> Node:
        if t.item_type(type_) != t.INT:
            return make_node("constant", type=type_, value=items)
        if not are_whole:
            return build(_FLOATS)
        return make_node("constant", type=type_, value=[None if value is None else int(value) for value in items])

    if not items:
        return Readings(_FLOATS, {each: build(each) for each in t.LISTS})
    return Readings.of_leaf(t.ListOf(item) if item else t.EMPTY_LISTS, build)


def plain(value: object) -> tuple[str | None, Any]:
    """A scalar's type and its value as configs hold it. Every kind of null gives (None, None)."""
    if isinstance(value, uuid.UUID | pd.Period | pd.Interval):
        value = plain_value(value)
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if value is None or value is pd.NaT or value is pd.NA:
        return None, None
    if isinstance(value, bool | np.bool_):
        return t.BOOL, bool(value)
    if isinstance(value, str):
        return t.STR, str.__str__(value)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        raise DefinitionError(
            f"{value!r} can only be added to a time or taken from one. Subtracting two times gives seconds, so use "
            "seconds, as in (f3.now - time) < 3600. To choose events by their time, use "
            ".window(size, offset=...)."
        )
    if isinstance(value, numbers.Integral):
        return _integer(int(value))
    if isinstance(value, numbers.Real | decimal.Decimal):
        return (t.FLOAT, float(value)) if math.isfinite(value) else (None, None)
    if isinstance(value, datetime.date):
        try:
            return t.DATETIME, int(pd.Timestamp(value).as_unit("ns").value)
        except (ValueError, OverflowError):
            # As in a column, so that valid_to == date(9999, 12, 31) holds.
            return t.DATETIME, MAX_TIME if value.year > 1970 else -MAX_TIME
    require_finished(value)
    if type(value).__module__.startswith("polars.expr"):
        raise DefinitionError("An expression cannot hold one of Polars. For pl.col('price'), write source.price.")
    raise DefinitionError(
        f"An expression cannot hold this {type(value).__name__}. Use a number, text, a time or another "
        "expression; rows are declared with f3.events or f3.table, and read through an aggregate or a lookup."
    )


def is_whole(number: float) -> bool:
    """Whether it is an integer that no other rounds to as a float."""
    return number == int(number) and abs(number) < 2**53


def _integer(value: int) -> tuple[str, int | float]:
    if t.MIN_INT <= value <= t.MAX_INT:
        return t.INT, value
    if value.bit_length() < sys.float_info.max_exp and float(value) == value:
        return t.FLOAT, float(value)
    raise DefinitionError(f"An integer of {value.bit_length():,} bits does not fit in 64. Write it as a float.")


@functools.lru_cache(maxsize=4096)
def constant(type_: str | None, value: Any) -> Readings:
    if type_ is None:
        return Readings.of_leaf(None, lambda each: make_node("constant", type=each))
    nodes = {type_: make_node("constant", type=type_, value=value)}
    if type_ in t.NUMERIC:
        nodes[t.FLOAT] = make_node("constant", type=t.FLOAT, value=float(value))
        nodes[t.NUMBER] = make_node("constant", type=t.NUMBER, value=value)
        if is_whole(value):
            nodes[t.INT] = make_node("constant", type=t.INT, value=int(value))
    return Readings(type_, nodes)

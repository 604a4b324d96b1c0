"""Columns, request fields, constants and the request's time."""

from __future__ import annotations

from f3nb.ir import types
from f3nb.ir.node import Node
from f3nb.kernels.families import categorical, lists
from f3nb.plan.lowering.rules import Values, lowers
from f3nb.plan.lowering.scalars import time_parts
from f3nb.plan.resources import WIDE, Constants, split
from f3nb.plan.tape import Tape


@lowers("column", "request")
def as_input(tape: Tape, node: Node, *_: Values) -> Values:
    return tape.new_input(0), tape.new_input(1) if node.type in WIDE else tape.zero


@lowers("now")
def _now(tape: Tape, _: Node) -> Values:
    return time_parts(tape, tape.time)


@lowers("constant")
def _constant(tape: Tape, node: Node) -> Values | int:
    value = node.param("value")
    if value is None:
        return tape.null
    if node.type in types.LISTS:
        return tape.add(lists.constant_list, resource=tape.resource(Constants(value, is_searched=False)))
    if node.type == types.STR:
        return tape.add(categorical.text, resource=tape.resource(Constants((value,))))
    return tuple(map(tape.number, split(value)))

"""Comparisons and choices, which keep both parts of an exact number."""

from __future__ import annotations

from f3nb.ir import types
from f3nb.ir.entry import Family
from f3nb.ir.node import Node
from f3nb.kernels.families import lists, logic
from f3nb.plan.lowering.rules import Values, lowers, own_op
from f3nb.plan.tape import Tape

_EXACT_IN_FLOAT16 = 2**11


@lowers("equal", "not_equal")
def _equality(tape: Tape, node: Node, a: Values, b: Values) -> int:
    return _compare(tape, own_op(node), node, a, b)


@lowers("less", "less_equal")
def _ordering(tape: Tape, node: Node, a: Values, b: Values) -> int:
    return _order(tape, own_op(node), node, a, b)


@lowers("where")
def _where(tape: Tape, node: Node, test: Values, a: Values, b: Values) -> Values:
    if node.type in types.LISTS:
        return tape.add(lists.choose_list, test[0], a[0], b[0]), tape.zero
    return _choose(tape, logic.where, test[0], a, b)


@lowers("fill_null")
def _fill_null(tape: Tape, node: Node, a: Values, b: Values) -> Values:
    return _where(tape, node, (tape.add(logic.is_null, a[0]),), b, a)


@lowers("minimum")
def _minimum(tape: Tape, node: Node, a: Values, b: Values) -> Values:
    return _choose(tape, logic.where_known, _order(tape, logic.less, node, a, b), a, b)


@lowers("maximum")
def _maximum(tape: Tape, node: Node, a: Values, b: Values) -> Values:
    return _choose(tape, logic.where_known, _order(tape, logic.less, node, a, b), b, a)


def _order(tape: Tape, op: int, node: Node, a: Values, b: Values) -> int:
    if node.input("a").type == types.STR:
        a, b = (tape.add(logic.text_order, a[0], b[0]), tape.zero), (tape.zero, tape.zero)
    return _compare(tape, op, node, a, b)


def _compare(tape: Tape, op: int, node: Node, a: Values, b: Values) -> int:
    left, right = node.operands
    return tape.add(op, *_beside(tape, left, a, b), *_beside(tape, right, b, a))


def _beside(tape: Tape, node: Node, values: Values, other: Values) -> Values:
    """A whole constant takes the precision of a narrow float beside it, which an integer from the data does not."""
    value = node.param("value") if node.family is Family.CONSTANT and node.type in types.NUMERIC else None
    if value is None or abs(value) <= _EXACT_IN_FLOAT16 or other[1] == tape.zero:
        return values
    return values[0], tape.add(logic.narrow_or, other[1], values[1])


def _choose(tape: Tape, op: int, condition: int, yes: Values, no: Values) -> Values:
    low = tape.zero if yes[1] == no[1] == tape.zero else tape.add(op, condition, yes[1], no[1])
    return tape.add(op, condition, yes[0], no[0]), low

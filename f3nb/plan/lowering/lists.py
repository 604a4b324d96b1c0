"""Operators on lists and vectors. A list is one value, its code."""

from __future__ import annotations

from f3nb.ir import types
from f3nb.ir.node import Node
from f3nb.kernels.families import lists, membership, vectors
from f3nb.plan.lowering.rules import Values, lowers, own_op
from f3nb.plan.resources import WIDE
from f3nb.plan.tape import Tape

_SORTS = {types.STR: lists.TEXTS, types.DATETIME: lists.TIMES}


def element(tape: Tape, node: Node, code: int, index: int) -> Values:
    low = tape.add(lists.element_low, code, index) if node.type in WIDE else tape.zero
    return tape.add(lists.element_high, code, index), low


@lowers("list_len", "list_overlap")
def _plain(tape: Tape, node: Node, *inputs: Values) -> int:
    return tape.add(own_op(node), *[values[0] for values in inputs])


@lowers("list_ids")
def _ids(_: Tape, __: Node, scored: Values) -> Values:
    """What reads elements passes over their scores."""
    return scored


@lowers("list_get")
def _get(tape: Tape, node: Node, list_: Values, index: Values) -> Values:
    return element(tape, node, list_[0], index[0])


@lowers("list_contains", "list_count", "list_index", "list_score")
def _search(tape: Tape, node: Node, list_: Values, x: Values) -> int:
    found = tape.add(membership.find_element, list_[0], *x)
    return tape.add(own_op(node), found, *list_[: node.op == "list_score"])


@lowers("list_sum", "list_mean")
def _total(tape: Tape, node: Node, list_: Values) -> int:
    return tape.add(lists.list_total, list_[0], tape.integer(int(node.op == "list_mean")))


@lowers("list_min", "list_max")
def _extreme(tape: Tape, node: Node, list_: Values) -> Values:
    sign = tape.integer(1 if node.op == "list_min" else -1)
    return element(tape, node, list_[0], tape.add(lists.extreme_element, list_[0], sign, _sort(tape, node)))


@lowers("list_hash")
def _hash(tape: Tape, node: Node, list_: Values) -> int:
    return tape.add(lists.list_hash, list_[0], tape.integer(node.params["buckets"]), _sort(tape, node))


@lowers("dot", "cosine")
def _similarity(tape: Tape, node: Node, a: Values, b: Values) -> int:
    return tape.add(vectors.similarity, a[0], b[0], tape.number(vectors.DOT if node.op == "dot" else vectors.COSINE))


def _sort(tape: Tape, node: Node) -> int:
    return tape.integer(_SORTS.get(types.item_type(node.input("list").type), lists.NUMBERS))

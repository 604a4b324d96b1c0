"""Aggregates, lists and lookups. The values of what they read are in their series, and not on the tape."""

from __future__ import annotations

from f3nb.ir import types
from f3nb.ir.build import make_node
from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import Family, Operator, Work
from f3nb.ir.node import Node, known_column, time_column
from f3nb.kernels.families import bounds, decay, delayed, rankings, selections, statistics, vector_sums
from f3nb.kernels.opcodes import OP_NAMED, TEXT, Op
from f3nb.plan.lowering.lists import element
from f3nb.plan.lowering.rows import series
from f3nb.plan.lowering.rules import Values, lowers, lowers_rest_of, own_name, own_op
from f3nb.plan.resources import WIDE, TextStep
from f3nb.plan.tape import Tape

# Two values of an event as one, which is their bytes as a text. No config holds it.
_PAIR = Operator("pair", Family.TEXT, {"a": types.SCALARS, "b": types.SCALARS}, types.STR)


@lowers_rest_of(Family.AGGREGATE)
def _plain(tape: Tape, node: Node, window: Values, *_: Values) -> int:
    parameters = [tape.number(node.param(name)) for name in node.operator.params]
    return tape.add(_op(node), *window, *parameters, resource=_stream(tape, node))


@lowers("count")
def _count(tape: Tape, node: Node, window: Values) -> int:
    if known_column(selection := node.operands[0]):
        return tape.add(delayed.delayed_count, *window, resource=series(tape, selection))
    return tape.add(statistics.count, *window[1:])


@lowers("is_first")
def _is_first(tape: Tape, node: Node, window: Values) -> int:
    stream = _stream(tape, node)
    if known_column(node):
        return tape.add(bounds.is_first, window[0], tape.add(delayed.delayed_any, *window, resource=stream))
    if node.input("earlier").param("within") is None:
        return tape.add(bounds.is_first_ever, window[0], tape.row, resource=stream)
    return tape.add(bounds.is_first, window[0], _count(tape, node, window))


@lowers("var", "std")
def _around_mean(tape: Tape, node: Node, window: Values, _: Values) -> int:
    stream = _stream(tape, node)
    return tape.add(_op(node), *window, tape.add(_op(node, "mean"), *window, resource=stream), resource=stream)


@lowers("n_unique")
def _n_unique(tape: Tape, node: Node, window: Values, *_: Values) -> int:
    selection, combined, *others = node.operands
    for other in others:
        parts = *tape.values_of[combined.id], *tape.values_of[other.id]
        combined = make_node(_PAIR, combined, other)
        tape.values_of[combined.id] = tape.add(TEXT, *parts, resource=tape.resource(TextStep(_PAIR.name))), tape.zero
    return tape.add(own_op(node), *window, resource=series(tape, selection, combined))


@lowers("decayed_sum")
def _decayed_sum(tape: Tape, node: Node, window: Values, _: Values) -> int:
    return tape.add(_op(node), *window, tape.time, resource=_stream(tape, node))


@lowers("decayed_mean")
def _decayed_mean(tape: Tape, node: Node, window: Values, _: Values) -> int:
    newest = tape.add(_op(node, "last_at"), *window, resource=series(tape, node.input("window"), node.input("x")))
    return tape.add(_op(node), *window, newest, resource=_stream(tape, node))


@lowers("time_since_last")
def _age(tape: Tape, node: Node, window: Values) -> int:
    return tape.add(decay.age_at, _newest_row(tape, node, window), tape.time, resource=_stream(tape, node))


@lowers("min", "max")
def _extreme(tape: Tape, node: Node, window: Values, x: Values) -> Values | int:
    return (_plain if node.type in (types.FLOAT, types.BOOL) else _chosen)(tape, node, window, x)


@lowers("first", "last", "nth_last")
def _chosen(tape: Tape, node: Node, window: Values, _: Values) -> Values:
    parameters = map(tape.integer, node.params.values())
    at = tape.add(_op(node, f"{node.op}_at"), *window, *parameters, resource=_stream(tape, node))
    return _value_at(tape, node, at)


@lowers("arg_min", "arg_max")
def _at_extreme(tape: Tape, node: Node, window: Values, *_: Values) -> Values:
    compared = series(tape, node.input("window"), node.input("by"))
    return _value_at(tape, node, tape.add(_op(node, f"{node.op.removeprefix('arg_')}_at"), *window, resource=compared))


@lowers("lookup")
def _lookup(tape: Tape, node: Node, row: Values, _: Values) -> Values:
    return _value_at(tape, node, _newest_row(tape, node, row))


@lowers("mode")
def _mode(tape: Tape, node: Node, window: Values, _: Values) -> Values:
    one, stream = tape.integer(1), _stream(tape, node)
    if node.input("x").type in types.LISTS:
        return element(tape, node, tape.add(rankings.top_k, *window, one, resource=stream), tape.zero)
    return _value_at(tape, node, tape.add(rankings.mode_at, *window, one, resource=stream))


@lowers("last_k")
def _last_k(tape: Tape, node: Node, window: Values, _: Values) -> int:
    k = -node.params["k"] if node.param("keep_nulls") else node.params["k"]
    return tape.add(_op(node), *window, tape.integer(k), resource=_stream(tape, node))


@lowers("top_k", "weighted_top_k")
def _top_k(tape: Tape, node: Node, window: Values, _: Values, *weight: Values) -> int:
    k = tape.integer(node.params["k"])
    if weight:
        k = tape.add(rankings.weighted, k, resource=series(tape, node.input("window"), node.input("weight")))
    return tape.add(rankings.top_k, *window, k, resource=_stream(tape, node))


@lowers("vector_sum", "vector_mean", "vector_decayed_sum", "vector_decayed_mean")
def _of_vectors(tape: Tape, node: Node, window: Values, _: Values) -> int:
    as_of = {"vector_sum": tape.zero, "vector_decayed_sum": tape.time}.get(node.op, tape.integer(vector_sums.MEAN))
    return tape.add(vector_sums.vector_total, *window, as_of, resource=_stream(tape, node))


def _newest_row(tape: Tape, reader: Node, values: Values) -> int:
    selection = reader.operands[0]
    if not time_column(selection):
        return tape.add(bounds.newest_row, values[0], resource=series(tape, selection))
    if known_column(selection):
        return tape.add(delayed.delayed_row_at, *values, resource=series(tape, selection))
    return tape.add(bounds.row_at, *values[1:])


def _value_at(tape: Tape, node: Node, at: int) -> Values:
    stream = _stream(tape, node)
    high = tape.add(selections.take_high, at, resource=stream)
    return high, tape.add(selections.take_low, at, resource=stream) if node.type in WIDE else tape.zero


def _op(reader: Node, name: str = "") -> Op:
    """The loop of that name for the order of the reader's source. One that scans serves either order."""
    is_own = known_column(reader.operands[0]) and reader.operator.work is not Work.SCAN
    return OP_NAMED[("delayed_" if is_own else "") + (name or own_name(reader))]


def _stream(tape: Tape, node: Node) -> int:
    selection, *value = node.operands
    return series(tape, selection, value[0] if value else None, parse_duration(node.params.get("half_life", 0)))

"""Arithmetic, times, sets, mappings, hashes and text."""

from __future__ import annotations

import math

from f3nb.ir import types
from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import Family
from f3nb.ir.node import Node
from f3nb.kernels.families import arithmetic, categorical, times
from f3nb.kernels.opcodes import TEXT
from f3nb.plan.lowering.rules import Values, lowers, lowers_rest_of, own_op
from f3nb.plan.resources import WIDE, Constants, TextStep, Zone
from f3nb.plan.tape import Tape

_HASH_STEPS = {types.STR: categorical.hash_text, types.DATETIME: categorical.hash_time}


@lowers_rest_of(Family.ARITHMETIC, Family.LOGIC, Family.NORMALISE)
def _plain(tape: Tape, node: Node, *inputs: Values) -> int:
    parameters = [tape.number(node.param(name)) for name in node.operator.params]
    return tape.add(own_op(node), *[values[0] for values in inputs], *parameters)


@lowers("clip")
def _clip(tape: Tape, node: Node, x: Values) -> int:
    bounds = node.params.get("lo", -math.inf), node.params.get("hi", math.inf)
    return tape.add(own_op(node), x[0], *map(tape.number, bounds))


@lowers("round")
def _round(tape: Tape, node: Node, x: Values) -> int:
    decimals = node.param("decimals")
    scales = float(10 ** max(decimals, 0)), float(10 ** max(-decimals, 0))
    return tape.add(arithmetic.round_, x[0], *map(tape.number, scales))


@lowers("whole")
def _whole(tape: Tape, node: Node, x: Values) -> int:
    """One value for each node, so that a bad key is blamed on the right features."""
    return tape.add(own_op(node), x[0], detail=len(tape))


@lowers("seconds_between")
def _exact(tape: Tape, node: Node, end: Values, start: Values) -> int:
    return tape.add(own_op(node), *end, *start)


@lowers("hour", "weekday", "day", "month", "year")
def _in_zone(tape: Tape, node: Node, time: Values) -> int:
    return tape.add(own_op(node), *time, resource=tape.resource(Zone(node.param("tz"))))


@lowers("floor_time")
def _floor_time(tape: Tape, node: Node, time: Values) -> Values:
    unit, zone = tape.integer(times.UNITS.index(node.params["unit"])), tape.resource(Zone(node.param("tz")))
    return time_parts(tape, tape.add(times.floor_time, *time, unit, resource=zone))


@lowers("shift")
def _shift(tape: Tape, node: Node, time: Values) -> Values:
    return time_parts(tape, tape.add(times.shift, *time, tape.integer(parse_duration(node.params["by"]))))


def time_parts(tape: Tape, nanoseconds: int) -> Values:
    return tape.add(times.time_high, nanoseconds), tape.add(times.time_low, nanoseconds)


@lowers("map")
def _map(tape: Tape, node: Node, x: Values) -> Values:
    at = tape.add(categorical.position_among, *x, resource=tape.resource(Constants(node.params["keys"])))
    values = tape.resource(Constants(node.params["values"], is_searched=False))
    low = tape.add(categorical.listed_low, at, resource=values) if node.type in WIDE else tape.zero
    return tape.add(categorical.listed_high, at, resource=values), low


@lowers_rest_of(Family.TEXT)
def _on_text(tape: Tape, node: Node, x: Values, *more: Values) -> int:
    step = tape.resource(TextStep(node.op, tuple(map(node.param, node.operator.params))))
    text = tape.add(TEXT, x[0], *[other[0] for other in more[:1]], resource=step)
    for other in more[1:]:
        text = tape.add(TEXT, text, other[0], resource=step)
    return text


@lowers("isin", "bucketize")
def _among_constants(tape: Tape, node: Node, x: Values) -> int:
    return tape.add(own_op(node), *x, resource=tape.resource(Constants(*node.params.values())))


@lowers("hash")
def _hash(tape: Tape, node: Node, *inputs: Values) -> int:
    state = tape.integer(0)
    for operand, values in zip(node.operands, inputs, strict=True):
        state = tape.add(_HASH_STEPS.get(operand.type, categorical.hash_number), state, *values)
    return tape.add(categorical.hash_bucket, state, tape.number(node.params["buckets"]))

"""From nodes to the values on a tape.

A scalar node becomes a high and a low value. A window becomes its key's code, its start and its stop. An operator
with no case of its own here becomes the opcode of the same name, on its inputs' high parts.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from f3nb.ir import types
from f3nb.ir.durations import parse_duration
from f3nb.ir.node import Node, conditions, key_pairs
from f3nb.kernels.arithmetic import EARLIEST
from f3nb.kernels.opcodes import Op
from f3nb.plan.resources import WIDE, Constants, Keying, KeyPart, Series, Zone, split
from f3nb.plan.tape import Tape

Values = tuple[int, ...]
_HASH_STEPS = {types.STR: Op.HASH_TEXT, types.DATETIME: Op.HASH_TIME}
_EXACT_IN_FLOAT16 = 2**11


class Lowering:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._series_numbers: dict[tuple[str, str | None, int], int] = {}

    def add(self, nodes: Sequence[Node]) -> Values:
        """Lowers the nodes that the tape lacks, inputs first. Returns the last one's values."""
        tape, values_of = self._tape, self._tape.values_of
        for node in nodes:
            if node.id not in values_of:
                tape.current = node
                inputs = [values_of[input_id] for input_id in node.inputs]
                family = node.family
                if family in ("source", "rows"):
                    values = self._rows(node, inputs)
                elif family in ("aggregate", "list", "lookup"):
                    values = self._aggregate(node, *inputs[0][:3])
                elif family == "leaf":
                    values = self._leaf(node)
                else:
                    values = self._scalar(node, inputs)
                values_of[node.id] = values if len(values) != 1 else (values[0], tape.zero)
        return values_of[nodes[-1].id]

    def _leaf(self, node: Node) -> Values:
        tape = self._tape
        if node.op == "now":
            return tape.add(Op.TIME_HIGH, tape.time), tape.add(Op.TIME_LOW, tape.time)
        if node.op != "constant":
            return tuple(tape.new_input(part) for part in range(2 if node.type in WIDE else 1))
        value = node.param("value")
        if value is None:
            return (tape.null,)
        if node.type == types.STR:
            return (tape.add(Op.TEXT, resource=tape.resource(Constants((value,)))),)
        return tuple(map(tape.number, split(value)))

    def _scalar(self, node: Node, inputs: list[Values]) -> Values:
        tape = self._tape
        first = inputs[0]
        match node.op:
            case "less" | "less_equal":
                return (self._order(Op[node.op.upper()], node, *inputs),)
            case "equal" | "not_equal":
                return (self._compare(Op[node.op.upper()], node, *inputs),)
            case "seconds_between":
                return (tape.add(Op.SECONDS_BETWEEN, *first, *inputs[1]),)
            case "where":
                return self._choose(Op.WHERE, first[0], inputs[1], inputs[2])
            case "fill_null":
                return self._choose(Op.WHERE, tape.add(Op.IS_NULL, first[0]), inputs[1], first)
            case "minimum" | "maximum":
                choices = inputs if node.op == "minimum" else inputs[::-1]
                return self._choose(Op.WHERE_KNOWN, self._order(Op.LESS, node, *inputs), *choices)
            case "clip":
                bounds = node.params.get("lo", -math.inf), node.params.get("hi", math.inf)
                return (tape.add(Op.CLIP, first[0], *map(tape.number, bounds)),)
            case "boxcox":
                return (tape.add(Op.BOXCOX, first[0], tape.number(node.params["lmbda"])),)
            case "isin" | "bucketize":
                (values,) = node.params.values()
                return (tape.add(Op[node.op.upper()], *first, resource=tape.resource(Constants(values))),)
            case "hour" | "weekday":
                return (tape.add(Op[node.op.upper()], *first, resource=tape.resource(Zone(node.param("tz")))),)
            case "hash":
                state = tape.integer(0)
                for operand, values in zip(node.operands, inputs, strict=True):
                    state = tape.add(_HASH_STEPS.get(operand.type, Op.HASH_NUMBER), state, *values)
                return (tape.add(Op.HASH_BUCKET, state, tape.number(node.params["buckets"])),)
            case "whole":
                # One value for each node, so that a bad key is blamed on the right features.
                return (tape.add(Op.WHOLE, first[0], detail=len(tape)),)
        return (tape.add(Op[node.op.upper()], *[values[0] for values in inputs]),)

    def _order(self, op: Op, node: Node, a: Values, b: Values) -> int:
        tape = self._tape
        if node.operands[0].type == types.STR:
            a, b = (tape.add(Op.TEXT_ORDER, a[0], b[0]), tape.zero), (tape.zero, tape.zero)
        return self._compare(op, node, a, b)

    def _compare(self, op: Op, node: Node, a: Values, b: Values) -> int:
        left, right = node.operands
        return self._tape.add(op, *self._beside(left, a, b), *self._beside(right, b, a))

    def _beside(self, node: Node, values: Values, other: Values) -> Values:
        """A whole constant takes the precision of a narrow float beside it, which an integer from the data does not."""
        value = node.param("value") if node.op == "constant" and node.type in types.NUMERIC else None
        if value is None or abs(value) <= _EXACT_IN_FLOAT16 or other[1] == self._tape.zero:
            return values
        return values[0], self._tape.add(Op.NARROW_OR, other[1], values[1])

    def _choose(self, op: Op, condition: int, yes: Values, no: Values) -> Values:
        tape = self._tape
        low = tape.zero if yes[1] == no[1] == tape.zero else tape.add(op, condition, yes[1], no[1])
        return tape.add(op, condition, yes[0], no[0]), low

    def _rows(self, node: Node, inputs: list[Values]) -> Values:
        if node.op == "by":
            return self._find(node, inputs[2::2])
        return self._bounds(node, *inputs[0]) if node.op in ("window", "row") else ()

    def _find(self, by: Node, parts: list[Values]) -> Values:
        """The key's code, and the ordering that visits each key's rows together."""
        tape, keying = self._tape, _keying(by)
        timed = "time" in keying.source.params
        ordering = tape.ordering(tuple(value for part in parts for value in part)) if timed else 0
        code = tape.integer(0)
        for position, part in enumerate(parts or [(tape.zero, tape.zero)]):
            code = tape.add(Op.FIND, code, *part, resource=tape.resource(KeyPart(keying, position)))
        return code, ordering

    def _bounds(self, node: Node, key: int, ordering: int) -> Values:
        if not ordering:
            # A table without time has no window to find.
            return key, self._tape.zero, self._tape.zero
        tape, times = self._tape, self._series(node)

        def first_from(back: int | None) -> int:
            """The position of the first event that is at most `back` nanoseconds old, or of any age."""
            if back is None:
                edge = tape.integer(EARLIEST)
            else:
                edge = tape.add(Op.EDGE, tape.time, tape.integer(back), ordering=ordering)
            return tape.add(Op.BOUND, key, edge, resource=times, ordering=ordering)

        size = node.param("size" if node.op == "window" else "max_age")
        closed = node.param("closed") if node.op == "window" else "both"
        offset = parse_duration(node.param("offset"))
        stop = first_from(offset - (closed in ("right", "both")))
        start = first_from(size and offset + parse_duration(size) - (closed in ("right", "none")))
        if last := node.params.get("last"):
            start = tape.add(Op.KEEP_LAST, start, stop, tape.integer(last))
        return key, start, stop

    def _aggregate(self, node: Node, *window: int) -> Values:
        tape = self._tape
        key, start, stop = window
        if node.op == "count":
            return (tape.add(Op.COUNT, start, stop),)
        half_life = parse_duration(node.params.get("half_life", 0))
        series = self._series(node.operands[0], node.operands[1] if len(node.operands) > 1 else None, half_life)
        match node.op:
            case "lookup" if start == tape.zero:
                at = tape.add(Op.NEWEST_ROW, key, resource=series)
            case "lookup":
                at = tape.add(Op.ROW_AT, start, stop)
            case "min" | "max" if node.type in (types.FLOAT, types.BOOL):
                return (tape.add(Op[node.op.upper()], *window, resource=series),)
            case "min" | "max" | "first" | "last":
                at = tape.add(Op[f"{node.op.upper()}_AT"], *window, resource=series)
            case "decayed_sum" | "time_since_last":
                return (tape.add(Op[node.op.upper()], *window, tape.time, resource=series),)
            case "var" | "std":
                mean = tape.add(Op.MEAN, *window, resource=series)
                return (tape.add(Op[node.op.upper()], *window, mean, resource=series),)
            case "quantile":
                return (tape.add(Op.QUANTILE, *window, tape.number(node.params["q"]), resource=series),)
            case "last_k" | "top_k":
                return key, tape.add(Op[node.op.upper()], *window, resource=series), stop
            case _:
                return (tape.add(Op[node.op.upper()], *window, resource=series),)
        parts = (Op.TAKE_HIGH, Op.TAKE_LOW) if node.type in WIDE else (Op.TAKE_HIGH,)
        return tuple(tape.add(take, at, resource=series) for take in parts)

    def _series(self, window: Node, value: Node | None = None, half_life: int = 0) -> int:
        by = window.operands[0]
        key = by.id, value.id if value else None, half_life
        if key not in self._series_numbers:
            self._series_numbers[key] = self._tape.resource(Series(_keying(by), conditions(by), value, half_life))
        return self._series_numbers[key]


def _keying(by: Node) -> Keying:
    assert by.source is not None
    return Keying(by.source, tuple(column for column, _ in key_pairs(by)))

"""Aggregates and lookups at each event. The runtime stores each as a column, which is what the nodes above it read."""

from __future__ import annotations

import math

from f3nb.ir import types
from f3nb.ir.node import Node, key_pairs, known_column
from f3nb.kernels.intrinsics import WIDTH
from f3nb.plan.lowering.leaves import as_input
from f3nb.plan.lowering.rows import series
from f3nb.plan.lowering.rules import Values, apply_rule
from f3nb.plan.resources import Derivation, Influence, Keying, Series
from f3nb.plan.tape import Tape


def stored(tape: Tape, reader: Node) -> Values:
    selection = reader.operands[0]

    def lowered(node: Node, rows: Values) -> Values:
        return apply_rule(tape, node, [rows, *[tape.values_of[it] for it in node.inputs[1:]]])

    key = lowered(selection.operands[0], ())
    tape.derivations[reader.id] = Derivation(lowered(reader, lowered(selection, key)), key[0], _influence(tape, reader))
    return as_input(tape, reader)


def _influence(tape: Tape, reader: Node) -> Influence:
    selection, asker = reader.operands[0], reader.source
    assert asker is not None
    assert selection.operator.reach is not None
    is_delayed, follows, last = (
        bool(known_column(selection)),
        selection.op == "earlier",
        selection.params.get("last", 0),
    )
    reach = math.inf if selection.type == types.ROW else selection.operator.reach(selection)
    newest, value = last or reader.operator.newest(reader), None
    if newest and not last and selection.type == types.WINDOW and reader.inputs[1:]:
        value = reader.input("x")
    if _rounds_by_position(reader) and (is_delayed or reader.type in types.LISTS or not 0 < last <= WIDTH):
        reach, newest = math.inf, 0
    if is_delayed or known_column(asker):
        # Neither is in the order of time, but the first of some events stays the first to become known.
        newest = newest if follows and "within" not in selection.params else 0
        reach = math.inf if known_column(asker) else reach
    read = tape.resources[series(tape, selection, value)]
    assert isinstance(read, Series)
    return Influence(
        read,
        Keying(asker, tuple(asked for _, asked in key_pairs(selection.operands[0])), reader.depth),
        0 if is_delayed and not follows else selection.operator.lead(selection),
        reach,
        0 if selection.op == "session" else newest,
        follows,
    )


def _rounds_by_position(reader: Node) -> bool:
    """Whether its last bits depend on where blocks start, and so on how many older events the key has."""
    is_exact = reader.op in ("sum", "mean") and reader.input("x").type == types.BOOL
    return reader.operator.adds_blocks and not is_exact

"""From nodes to the values on a tape, a file for each family.

A scalar node becomes a high and a low value. A window becomes its key's code, its start and its stop, or
over a source with `known_at` the slots that `f3nb.kernels.delays` describes. An operator with no rule of its own
becomes the loop of its name, on its inputs and then its parameters.
"""

from __future__ import annotations

from collections.abc import Sequence

from f3nb.ir.node import Node
from f3nb.plan.lowering import aggregates, derived, leaves, lists, logic, rows, scalars
from f3nb.plan.lowering.rules import Values, apply_rule
from f3nb.plan.tape import Tape

__all__ = ["aggregates", "leaves", "lists", "logic", "lower", "rows", "scalars"]


def lower(tape: Tape, nodes: Sequence[Node]) -> Values:
    """Lowers the nodes that the tape lacks, inputs first. Returns the last one's values."""
    values_of = tape.values_of
    for node in nodes:
        if node.id not in values_of:
            tape.current = node
            if node.depth and node.is_derived:
                values_of[node.id] = derived.stored(tape, node)
            else:
                # What a derived value asks for is lowered with it, since the index depends on its depth.
                values_of[node.id] = () if node.asker else apply_rule(tape, node, [values_of[it] for it in node.inputs])
    return values_of[nodes[-1].id]

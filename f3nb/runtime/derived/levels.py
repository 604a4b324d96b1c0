"""The derived values of one source and one depth: a backfill whose requests are the source's own rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from f3nb.concurrency import cached_property
from f3nb.data import Numbers
from f3nb.ir.node import Node, source_name
from f3nb.plan.linked import Linked, resource_uses
from f3nb.plan.program import Program
from f3nb.plan.tape import Tape
from f3nb.runtime.arrays import Floats
from f3nb.runtime.chunks import filled_columns, run_in_chunks
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.streams import Stream, parts_of_value
from f3nb.runtime.stages import Machine

# Up to so many rows are not worth sorting, unless each would scan its window alone.
_FEW, _FEW_TO_SCAN = 2048, 4


class Level:
    def __init__(self, linked: Linked, nodes: Sequence[Node]) -> None:
        assert nodes[0].source is not None
        self.nodes, self.source, self.depth = nodes, nodes[0].source, nodes[0].depth
        self.name, derivations = source_name(self.source), linked.tape.derivations
        self._roots = roots_of(linked.tape, nodes)
        self.scheduler, _ = linked.schedule(list(self._roots.values()), len(self._roots))
        self.uses = resource_uses(linked, self.scheduler)
        self.influences = list(dict.fromkeys(derivations[node.id].influence for node in nodes))
        self._unsorted = self.scheduler.for_rows()
        # The columns and the derived values of lower levels that it reads of each row.
        self.columns = [target.node for target in self._unsorted.inputs]
        self._swept = [number for number, op in self.uses if op.sweeps]

    @cached_property
    def _sorted(self) -> Program:
        return self.scheduler.for_backfill()

    def compute(
        self, rows: Columns, machine: Machine, stream: Callable[[int], Stream], threads: int
    ) -> dict[Node, Numbers]:
        known, happened = rows.clocks[self.source]
        is_few = len(rows) <= (_FEW_TO_SCAN if self._swept else _FEW)
        program = self._unsorted if is_few else self._sorted
        inputs, clocks = [rows.values[target.node] for target in program.inputs], [happened, known, rows.numbers]
        if is_few:
            outputs = np.empty((program.outputs, len(rows)))
            columns = filled_columns(program, inputs, clocks, slice(0, len(rows)))
            machine.run_rows(program.stages[0], outputs, columns, range(len(rows)))
        else:
            sweep = max([stream(number).longest for number in self._swept if len(rows) > _FEW], default=0)
            outputs, _ = run_in_chunks(machine, program, inputs, clocks, sweep, threads)
        return values_of(self._roots, [output.copy() for output in outputs])


def roots_of(tape: Tape, nodes: Iterable[Node]) -> dict[tuple[Node, int], int]:
    """The value that computes each high part, and each low part that can be other than zero."""
    parts = {(node, part): tape.derivations[node.id].values[part] for it in nodes for node, part in parts_of_value(it)}
    return {(node, part): value for (node, part), value in parts.items() if not part or value != tape.zero}


def values_of(parts: Iterable[tuple[Node, int]], outputs: Sequence[Floats]) -> dict[Node, Numbers]:
    """A low part is kept only if some value has one."""
    values = {}
    for (node, part), output in zip(parts, outputs, strict=True):
        if part == 0:
            values[node] = Numbers(output, None)
        elif output.any() and (low := np.where(np.isnan(values[node].high), 0.0, output)).any():
            values[node] = Numbers(values[node].high, low)
    return values


def levels_of(linked: Linked, nodes: Iterable[Node]) -> list[Level]:
    """For these derived values, lowest first."""
    groups: dict[tuple[int, Node | None], list[Node]] = defaultdict(list)
    for node in nodes:
        groups[node.depth, node.source].append(node)
    return sorted((Level(linked, group) for group in groups.values()), key=lambda level: level.depth)

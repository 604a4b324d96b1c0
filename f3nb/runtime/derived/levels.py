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
        self._parts = [part for node in nodes for part in parts_of_value(node)]
        roots = [derivations[node.id][0][part] for node, part in self._parts]
        self.scheduler, _ = linked.schedule(roots, len(roots))
        self.uses = resource_uses(linked, self.scheduler)
        self.influences = list(dict.fromkeys(derivations[node.id][1] for node in nodes))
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
            outputs, columns = (
                np.empty((program.outputs, len(rows))),
                filled_columns(program, inputs, clocks, slice(0, len(rows))),
            )
            machine.run_rows(program.stages[0], outputs, columns, range(len(rows)))
        else:
            sweep = max([stream(number).longest for number in self._swept if len(rows) > _FEW], default=0)
            outputs, _ = run_in_chunks(machine, program, inputs, clocks, sweep, threads)
        values = {}
        for at, (node, part) in enumerate(self._parts):
            if part == 0:
                values[node] = Numbers(outputs[at].copy(), None)
            elif (low := np.where(np.isnan(outputs[at - 1]), 0.0, outputs[at])).any():
                values[node] = Numbers(values[node].high, low)
        return values


def levels_of(linked: Linked, nodes: Iterable[Node]) -> list[Level]:
    """For these derived values, lowest first."""
    groups: dict[tuple[int, Node | None], list[Node]] = defaultdict(list)
    for node in nodes:
        groups[node.depth, node.source].append(node)
    return sorted((Level(linked, group) for group in groups.values()), key=lambda level: level.depth)

"""Derived values for all of a source's rows. Most need no sort, and no search for their key.

An event that asks for its own key already has its code and its place in that key's index.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from f3nb.data import Numbers
from f3nb.ir.node import Node, known_column
from f3nb.kernels import segments
from f3nb.kernels.opcodes import NONE
from f3nb.plan.linked import Linked, resource_uses
from f3nb.plan.program import Scheduler
from f3nb.plan.resources import Keying
from f3nb.runtime.chunks import filled_columns
from f3nb.runtime.derived.levels import Level, roots_of, values_of
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.keyed import Index
from f3nb.runtime.index.streams import Stream
from f3nb.runtime.stages import Machine
from f3nb.runtime.threads import each, split, threads_for

# Rows at a time, whose columns stay in the cache.
_PIECE = 2**15


@dataclass(frozen=True)
class FirstPass:
    linked: Linked
    log: Columns
    machine: Machine
    stream: Callable[[int], Stream]
    threads: int

    def derive(self, nodes: Sequence[Node], indexes: Mapping[Keying, Index]) -> dict[Node, Numbers]:
        """The nodes are of one source and depth."""
        groups: dict[Keying, list[Node]] = defaultdict(list)
        others = []
        for node in nodes:
            influence = self.linked.tape.derivations[node.id].influence
            read = influence.series.keying
            if read == influence.askers and indexes[read].order and not known_column(read.source):
                groups[read].append(node)
            else:
                others.append(node)
        values = Level(self.linked, others).compute(self.log, self.machine, self.stream, self.threads) if others else {}
        for keying, group in groups.items():
            values |= self._in_key_order(group, indexes[keying])
        return values

    def _in_key_order(self, nodes: list[Node], index: Index) -> dict[Node, Numbers]:
        linked, log, order = self.linked, self.log, index.order
        assert order is not None
        roots, codes = roots_of(linked.tape, nodes), list({linked.tape.derivations[node.id].key for node in nodes})
        scheduler = Scheduler(linked.tape, linked.graph, list(roots.values()), len(roots), codes)
        swept = [self.stream(number).longest for number, op in resource_uses(linked, scheduler) if op.sweeps]
        program, sweep, results = scheduler.for_rows(), max(swept, default=0), [np.empty(len(log)) for _ in roots]
        inputs, stream = [log.values[target.node] for target in program.inputs], index.streams[()]

        def run(piece: range) -> None:
            rows, keys = order.rows[piece.start : piece.stop], order.codes[piece.start : piece.stop]
            times, outputs = np.empty(len(piece), np.int64), np.empty((len(roots), len(piece)))
            if set(program.clock_columns[:2]) != {NONE}:
                skipped = piece.start - int(order.codes.searchsorted(keys[0]))
                segments.read_times(stream.descriptors[None, 0], keys, skipped, times)
            columns = filled_columns(program, inputs, [times, times, rows, *[keys] * len(codes)], rows)
            self.machine.run_rows(program.stages[0], outputs, columns, range(len(piece)), block=sweep)
            for output, result in zip(outputs.view(np.int64), results, strict=True):
                segments.scatter(output, rows, result.view(np.int64))

        pieces = split(range(len(log)), -(-len(log) // max(_PIECE, sweep)))
        each(run, pieces, threads_for(len(log) * len(roots), self.threads))
        return values_of(roots, results)

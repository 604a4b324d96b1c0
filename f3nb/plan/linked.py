"""A plan on a tape: where each feature's result lies, and the programs that compute them."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.concurrency import Turn, cached_property
from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.node import Node
from f3nb.kernels.families.arithmetic import whole
from f3nb.kernels.opcodes import INPUT, NONE, OPCODE, OPS, RESOURCE, Op
from f3nb.plan.candidates import Candidates
from f3nb.plan.layout import Layout
from f3nb.plan.lowering import lower
from f3nb.plan.program import Program, Scheduler
from f3nb.plan.tape import Graph, Tape


class Typed(NamedTuple):
    """A feature that is not a float. Its values start at this column."""

    node: Node
    column: int


class Linked(Layout):
    def __init__(self, configs: Mapping[str, Config], digests: bytes, after: Linked | None = None) -> None:
        """Continues the tape of `after`, and looks only at the configs between the first and last that differ."""
        self.configs, names = configs, tuple(configs)
        self.tape: Tape = after.tape if after else Tape()
        self._digests = np.frombuffer(digests, "V16")
        head = _matching(self._digests, after._digests) if after else 0
        tail = _matching(self._digests[head:][::-1], after._digests[head:][::-1]) if after else 0
        new = [configs[name] for name in names[head : len(configs) - tail]]
        rows, self.graph = self.tape.turns.take(Turn.CHANGE, lambda: _lower(self.tape, new))
        # For each feature, whether it is a float, and its first value.
        self._results: NDArray[np.int32] = np.array(rows, np.int32).reshape(-1, 2)
        if after:
            before = after._results
            self._results = np.concatenate([before[:head], self._results, before[len(before) - tail :]])
        super().__init__(names, self._results[:, 0] == 1)
        self._arrange(())

    def without(self, failed: Collection[str]) -> Linked:
        """The same features, with these null and nothing computed for them."""
        if not failed:
            return self
        other = Linked(self.configs, self._digests.tobytes(), self)
        other._arrange(failed)
        return other

    def _arrange(self, failed: Collection[str]) -> None:
        tape, is_float, firsts = self.tape, self.is_float, self._results[:, 1]
        if failed:
            firsts = np.where([name in failed for name in self.names], tape.null, firsts)
        others: list[int] = []
        self.typed: dict[str, Typed] = {}
        for position in np.flatnonzero(~is_float).tolist():
            config = self.configs[name := self.names[position]]
            values = (tape.null, tape.zero) if name in failed else tape.values_of[config.id]
            self.typed[name] = Typed(config.nodes[-1], len(others))
            others += values
        roots = np.append(firsts[is_float], np.array(others, np.int32))
        self.lists = [name for name, feature in self.typed.items() if feature.node.type in types.LISTS]
        self.scheduler, self.computed_keys = self.schedule(roots, len(self.dense_names))
        candidates = functools.partial(Candidates, tape, self.graph, self.scheduler, self.dense_names)
        self.candidates = functools.lru_cache(maxsize=16)(candidates)

    def schedule(self, roots: Sequence[int] | NDArray[np.int32], outputs: int) -> tuple[Scheduler, dict[int, Node]]:
        """A scheduler for these roots, and the columns that hold computed keys, which the runtime must check."""
        scheduler = Scheduler(self.tape, self.graph, roots, outputs)
        keys = scheduler.values(whole)
        nodes = {len(roots) - outputs + i: node for i, key in enumerate(keys) if (node := self.tape.origin(key))}
        return (Scheduler(self.tape, self.graph, [*roots, *keys], outputs) if keys else scheduler), nodes

    @cached_property
    def backfill(self) -> Program:
        return self.scheduler.for_backfill()

    @cached_property
    def one_row(self) -> Program:
        return self.scheduler.for_one_row()

    @cached_property
    def fields(self) -> frozenset[str]:
        """The request fields that are read."""
        nodes = [self.tape.origin(value) for value in self.scheduler.values(INPUT)]
        return frozenset(node.params["name"] for node in nodes if node)

    @cached_property
    def uses(self) -> list[tuple[int, Op]]:
        """Each resource with each operation that reads it."""
        return resource_uses(self, self.scheduler)

    @property
    def live_values(self) -> int:
        return int(np.count_nonzero(self.scheduler.live))


def _lower(tape: Tape, configs: Sequence[Config]) -> tuple[list[tuple[bool, int]], Graph]:
    known = tape.values_of
    rows = [(config.type == types.FLOAT, (known.get(config.id) or lower(tape, config.nodes))[0]) for config in configs]
    return rows, tape.graph()


def _matching(a: NDArray[np.void], b: NDArray[np.void]) -> int:
    """How many leading digests are equal."""
    length = min(len(a), len(b))
    return int(np.append(a[:length] != b[:length], True).argmax())


def resource_uses(linked: Linked, scheduler: Scheduler) -> list[tuple[int, Op]]:
    code = linked.graph.instructions
    readers = code[scheduler.live & (code[:, RESOURCE] != NONE)]
    pairs = np.flatnonzero(np.bincount(readers[:, RESOURCE] * len(OPS) + readers[:, OPCODE]))
    return [(pair // len(OPS), OPS[pair % len(OPS)]) for pair in pairs.tolist()]

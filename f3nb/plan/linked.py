"""A plan on a tape: where each feature's result lies, and the programs that compute them."""

from __future__ import annotations

import functools
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.node import Node
from f3nb.kernels.jit import load_kernels
from f3nb.kernels.opcodes import NONE, OPCODE, RESOURCE, Op
from f3nb.plan.lowering import Lowering
from f3nb.plan.program import Program, Scheduler
from f3nb.plan.tape import Graph, Tape


class Typed(NamedTuple):
    """A feature that is not a float. Its values start at this column; a list has the resource that it reads."""

    node: Node
    column: int
    resource: int


class Linked:
    def __init__(
        self,
        configs: Mapping[str, Config],
        tape: Tape | None = None,
        failed: Container[str] = (),
        graph: Graph | None = None,
    ) -> None:
        """The features named in `failed` are null, and nothing is computed for them.

        `graph` is the tape as it was when these configs were last linked on it, if they were.
        """
        load_kernels()
        self.configs, self.names = configs, tuple(configs)
        self.tape = tape = tape or Tape()
        values_of = tape.values_of
        self.graph = graph or _lower(configs, tape)

        self.dense_names = tuple([name for name, config in configs.items() if config.type == types.FLOAT])
        roots = [tape.null if name in failed else values_of[configs[name].id][0] for name in self.dense_names]
        self.typed: dict[str, Typed] = {}
        for name in self.names if len(self.dense_names) < len(configs) else ():
            if (config := configs[name]).type != types.FLOAT:
                values = (tape.null, tape.zero) if name in failed else values_of[config.id]
                resource = int(self.graph.instructions[values[1], RESOURCE])
                self.typed[name] = Typed(config.nodes[-1], len(roots) - len(self.dense_names), resource)
                roots += values
        self.lists = {name: feature for name, feature in self.typed.items() if feature.node.family == "list"}
        self._scheduler, self.computed_keys = self.schedule(roots, len(self.dense_names))
        self.for_request = functools.lru_cache(maxsize=16)(self._scheduler.for_request)

    def schedule(self, roots: Sequence[int], outputs: int) -> tuple[Scheduler, dict[int, Node]]:
        """A scheduler for these roots, and the columns that hold computed keys, which the runtime must check."""
        scheduler = Scheduler(self.tape, self.graph, roots, outputs)
        keys = scheduler.values(Op.WHOLE)
        nodes = {len(roots) - outputs + i: node for i, key in enumerate(keys) if (node := self.tape.origins[key])}
        return (Scheduler(self.tape, self.graph, [*roots, *keys], outputs) if keys else scheduler), nodes

    @cached_property
    def backfill(self) -> Program:
        return self._scheduler.for_backfill()

    @cached_property
    def dense_positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.dense_names)}

    @cached_property
    def fields(self) -> frozenset[str]:
        """The request fields that are read."""
        nodes = [self.tape.origins[value] for value in self._scheduler.values(Op.INPUT)]
        return frozenset(node.params["name"] for node in nodes if node)

    @cached_property
    def uses(self) -> list[tuple[int, Op]]:
        """Each resource with each operation that reads it."""
        return resource_uses(self, self._scheduler)

    @property
    def live_values(self) -> int:
        return int(np.count_nonzero(self._scheduler.live))


def _lower(configs: Mapping[str, Config], tape: Tape) -> Graph:
    with tape.lock:
        lowering = Lowering(tape)
        for config in [config for config in configs.values() if config.id not in tape.values_of]:
            lowering.add(config.nodes)
        return tape.graph()


def resource_uses(linked: Linked, scheduler: Scheduler) -> list[tuple[int, Op]]:
    code = linked.graph.instructions
    readers = code[scheduler.live & (code[:, RESOURCE] != NONE)]
    pairs = np.flatnonzero(np.bincount(readers[:, RESOURCE] * len(Op) + readers[:, OPCODE]))
    ops = list(Op)
    return [(pair // len(ops), ops[pair % len(ops)]) for pair in pairs.tolist()]

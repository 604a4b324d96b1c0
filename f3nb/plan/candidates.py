"""How a plan runs for requests of one shape."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.concurrency import cached_property
from f3nb.kernels.opcodes import load_loops
from f3nb.kernels.results import to_float32
from f3nb.plan.cached_aggregates import CachedAggregates, reading_cache, worth_caching
from f3nb.plan.layout import Split
from f3nb.plan.program import Program, Scheduler
from f3nb.plan.tape import Graph, Tape

# The request fields that the candidates have, and whether they have the time.
Shape = tuple[frozenset[str], bool]
Slots = NDArray[np.intp]


class Ranking(NamedTuple):
    """A program whose outputs are the float features that vary, and where its single row has the rest."""

    program: Program
    shared: Slots
    # For each key that is cached, the slot for its cache's address, and the slots that this reads.
    caches: tuple[tuple[int, Slots], ...]


class Candidates:
    """`whole` has every feature as a root."""

    def __init__(self, tape: Tape, graph: Graph, whole: Scheduler, dense_names: tuple[str, ...], shape: Shape) -> None:
        self._tape, self._graph, self._live, self._varies = tape, graph, whole.live, whole.varying(*shape)
        self._floats, self._others = np.split(whole.roots, [len(dense_names)])
        self.split = Split(dense_names, self._varies[self._floats])
        self._rankings: dict[tuple[bool, bool], Ranking] = {}

    @cached_property
    def cached(self) -> tuple[CachedAggregates, ...]:
        return worth_caching(self._graph.instructions, self._live, self._varies)

    def ranking(self, has_cache: bool, is_narrow: bool) -> Ranking:
        """With `is_narrow`, its outputs are float32."""
        if (kind := (has_cache, is_narrow)) not in self._rankings:
            self._rankings[kind] = self._schedule(self.cached if has_cache else (), is_narrow)
        return self._rankings[kind]

    def _schedule(self, cached: tuple[CachedAggregates, ...], is_narrow: bool) -> Ranking:
        graph, own, addresses = self._graph, self._floats[self.split.varies], []
        for of_key in cached:
            graph, address = reading_cache(graph, of_key)
            addresses.append(address)
        if is_narrow:
            graph, own = graph.extended(to_float32, len(own), own), len(graph) + np.arange(len(own), dtype=np.int32)
        varies = np.pad(self._varies, (0, len(graph) - len(self._graph)), constant_values=True)
        varies[addresses] = False
        kept = [np.array(addresses, np.int32), self._floats[~self.split.varies], *[it.shared for it in cached]]
        roots = np.append(own, self._others)
        scheduler = Scheduler(self._tape, graph, roots, len(own), addresses, np.concatenate(kept))
        load_loops(scheduler.opcodes())
        program, slots = scheduler.for_candidates(varies)
        address_slots, shared, *read = np.split(slots.astype(np.intp), np.cumsum([len(it) for it in kept[:-1]]))
        return Ranking(program, shared, tuple(zip(address_slots.tolist(), read, strict=True)))

"""Which aggregates of candidates' keys can be kept between requests, laid out for `families.aggregate_cache`."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels import graph as passes
from f3nb.kernels.families.aggregate_cache import IN_SHARED, refresh
from f3nb.kernels.families.bounds import bound, find, history_start, keep_last
from f3nb.kernels.opcodes import (
    CACHED,
    CONSTANT,
    INPUT,
    NONE,
    OP_NAMED,
    OPCODE,
    OPS,
    OUT,
    RESOURCE,
    VALUE,
    A,
    B,
    C,
    D,
)
from f3nb.plan.program import Ints
from f3nb.plan.tape import Graph

Mask = NDArray[np.bool_]
_POSITIONS = [bound, history_start, keep_last]
# Floats that depend on nothing but the events of their window.
_RESULTS = [OP_NAMED[name] for name in ("count", "count_values", "sum", "mean", "min", "max", "var", "std")]
# With fewer results than this for a key, a cache saves less than it costs.
FEWEST = 24


class CachedAggregates:
    """What is kept for one key of the candidates: its results, and the positions that they read."""

    def __init__(self, code: Ints, key: int, results: NDArray[np.intp]) -> None:
        # The resource that gives the key's code.
        self.key, self.key_part = key, int(code[key, RESOURCE])
        starts = np.where(code[results, C] == NONE, code[results, A], code[results, B])
        # Those of a stream lie together, since features mostly read them together.
        self.results = results[np.lexsort([starts, code[starts, RESOURCE]])]
        outer = np.setdiff1d(code[results, A : C + 1], [NONE, key])
        positions = np.union1d(outer, code[outer[code[outer, OPCODE] == keep_last], A : B + 1])
        positions = positions[np.lexsort([code[positions, RESOURCE], code[positions, OPCODE] != bound])]
        self.bounds, self.key_slot = int(np.count_nonzero(code[positions, OPCODE] == bound)), len(results)
        self.line_size = self.key_slot + 1 + 2 * self.bounds + len(positions)
        # The values of the single row that it reads.
        self.shared = np.setdiff1d(code[positions, A : D + 1], [NONE, key, *positions.tolist()]).astype(np.int32)
        self.code = self._instructions(code, positions)

    def _instructions(self, code: Ints, positions: Ints) -> Ints:
        slots = np.full(len(code) + 1, NONE, np.int32)
        slots[self.results], slots[self.key] = np.arange(self.key_slot), self.key_slot
        slots[positions] = np.arange(self.line_size - len(positions), self.line_size)
        slots[self.shared] = IN_SHARED - np.arange(len(self.shared))
        values = np.concatenate([positions, self.results])
        stages, levels = np.zeros((2, len(code)), np.int32)
        stages[values] = 1
        passes.mark_readers(code, levels, 1, stages)
        runs = np.where(code[values, OPCODE] == bound, 0, levels[values] * len(OPS) + code[values, OPCODE])
        order = np.argsort(runs, kind="stable")
        own: Ints = code[values[order]]
        own[:, OUT], own[:, A : D + 1], own[:, VALUE] = slots[values[order]], slots[own[:, A : D + 1]], runs[order]
        return own


def worth_caching(code: Ints, live: Mask, varies: Mask) -> tuple[CachedAggregates, ...]:
    owners = _owners(code, live, varies)
    is_result = np.isin(code[:, OPCODE], _RESULTS) & (owners != NONE)
    keys = np.flatnonzero(np.bincount(owners[is_result]) >= FEWEST).tolist()
    return tuple(CachedAggregates(code, key, np.flatnonzero(is_result & (owners == key))) for key in keys)


def reading_cache(graph: Graph, cached: CachedAggregates) -> tuple[Graph, int]:
    """A graph that reads these results from a cache, and its input for that cache's address."""
    address, lines = len(graph), len(graph) + 1
    graph = graph.extended(INPUT, 1).extended(refresh, 1, cached.key, address)
    code, results = graph.instructions, cached.results
    # Passes take operands to come first. The lines do not, so their readers name what those need as well.
    code[results, :RESOURCE] = CACHED, NONE, lines, cached.key, NONE, NONE
    code[results, RESOURCE] = np.arange(len(results))
    return graph, address


def _owners(code: Ints, live: Mask, varies: Mask) -> Ints:
    """For each value that follows from one key's events and from edges that the candidates share, that key."""
    ops, operands = code[:, OPCODE], code[:, A : D + 1]
    owners = np.append(np.where(varies & (ops == find), np.arange(len(code)), NONE), NONE).astype(np.int32)
    is_free = np.append(ops == CONSTANT, True)
    pending = np.flatnonzero(live & varies & np.isin(ops, _POSITIONS + _RESULTS))
    while len(pending):
        read = operands[pending]
        is_known = (owners[read] != NONE) | is_free[read]
        is_known[:, 1] |= (ops[pending] == bound) & ~varies[read[:, 1]]
        if not (is_ready := is_known.all(axis=1)).any():
            break
        owners[pending[is_ready]] = owners[read[is_ready, 0]]
        pending = pending[~is_ready]
    return owners[:-1]

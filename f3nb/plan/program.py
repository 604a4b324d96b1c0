"""A tape's values as instructions in order, each with its slot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.concurrency import cached_property
from f3nb.ir.node import Node
from f3nb.kernels import graph as passes
from f3nb.kernels.families.bounds import bound
from f3nb.kernels.opcodes import (
    CACHED,
    CONSTANT,
    COPY,
    INPUT,
    INSTRUCTION_SIZE,
    NONE,
    OPCODE,
    OPS,
    OUT,
    RESOURCE,
    TEXT,
    VALUE,
    A,
    D,
)
from f3nb.plan.tape import Graph, Tape

Ints = NDArray[np.int32]


class Input(NamedTuple):
    """A request field or an event column, and the columns that take its parts (NONE if nothing reads one)."""

    node: Node
    high: int
    low: int


@dataclass(frozen=True)
class Stage:
    """Instructions that visit the rows in one order."""

    code: Ints
    buffer_slots: int
    # The slots of its key's code in each index. Rows are ordered by these and then by time, or else left as they are.
    key: tuple[int, ...] = ()
    # For each list that it makes for many rows, its slot and its greatest length, or 0 if the plan does not tell.
    lists: tuple[tuple[int, int], ...] = ()
    # For a single row, the code in the form that the interpreter takes.
    batches: Ints | None = None

    @cached_property
    def runnable(self) -> Ints:
        return self.code if self.batches is None else self.batches

    @cached_property
    def text_steps(self) -> list[int]:
        """The positions of the instructions that the interpreter cannot run."""
        return list(np.flatnonzero(self.code[:, OPCODE] == TEXT).tolist())

    @cached_property
    def makes_lists(self) -> bool:
        return any(OPS[op].makes_lists for op in np.flatnonzero(np.bincount(self.code[:, OPCODE])))


@dataclass(frozen=True)
class Program:
    """Slots count through `outputs` result columns, then `columns` other full columns, then the buffer.

    The other columns are the remaining roots, the inputs, and the values that one stage leaves for a later one.
    """

    stages: tuple[Stage, ...]
    outputs: int
    columns: int
    roots: int
    inputs: tuple[Input, ...]
    # For each of the tape's clocks, and then each given value, its column or NONE.
    clock_columns: tuple[int, ...]

    @property
    def time_column(self) -> int:
        return self.clock_columns[0]

    @property
    def slots(self) -> int:
        return self.outputs + self.columns - self.roots + max(stage.buffer_slots for stage in self.stages)


class Scheduler:
    """Makes programs that leave `roots[i]` in slot i. They read the `given` values as they do the clocks.

    The `kept` values, which all candidates share, stay on the single row.
    """

    def __init__(
        self,
        tape: Tape,
        graph: Graph,
        roots: Sequence[int] | Ints,
        outputs: int,
        given: Sequence[int] = (),
        kept: Sequence[int] | Ints = (),
    ) -> None:
        graph, self._clocks = graph.given(given) if given else graph, [*tape.clocks, *given]
        self._tape, self._graph, self._code = tape, graph, graph.instructions
        self.roots, self._outputs, self._kept = np.array(roots, np.int32), outputs, np.array(kept, np.int32)
        self._ops = np.ascontiguousarray(self._code[:, OPCODE])
        self._one_stage = np.zeros(len(graph), np.int32)
        marks = self._one_stage.copy()
        marks[self.roots] = marks[self._kept] = 1
        passes.mark_operands(self._code, marks)
        self.live = marks.astype(bool)
        self._constant = self._ops == CONSTANT
        self._inputs = self.values(INPUT)

    def values(self, op: int) -> list[int]:
        """The values of this operation that the roots need."""
        return list(np.flatnonzero(self.live & (self._ops == op)).tolist())

    def opcodes(self) -> list[int]:
        """Those that its programs can hold."""
        return [COPY, *np.flatnonzero(np.bincount(self._ops[self.live])).tolist()]

    def for_rows(self) -> Program:
        """One pass over rows in any order."""
        return self._in_stages(self._one_stage, [[]])

    def for_backfill(self) -> Program:
        """A stage for each key, so that its windows can be visited in key and time order."""
        orderings = np.where(self.live, self._graph.orderings, 0)
        used, sizes = np.unique(orderings[orderings > 0], return_counts=True)
        # Keys that are looked up wait for their lookups. Otherwise small stages lead, to leave few values behind.
        waits = {ordering: self._wait(ordering, orderings) for ordering in used.tolist()}
        ranked = sorted(zip(used.tolist(), sizes.tolist(), strict=True), key=lambda pair: (waits[pair[0]], pair[1]))
        stage_of = np.zeros(len(self._tape.keys), np.int32)
        stage_of[[ordering for ordering, _ in ranked]] = np.arange(1, len(ranked) + 1)
        stages = stage_of[orderings]
        passes.mark_readers(self._code, stages, 0, self._one_stage)
        bounds = np.flatnonzero(self.live & (self._ops == bound))
        codes = [self._code[bounds[orderings[bounds] == ordering], A] for ordering, _ in ranked]
        return self._in_stages(stages, [[], *map(_commonest_first, codes)])

    def varying(self, fields: frozenset[str], time_varies: bool) -> NDArray[np.bool_]:
        """Which values differ between candidates that have these fields."""
        marks = self._one_stage.copy()
        for value in self._inputs:
            node = self._tape.origin(value)
            marks[value] = time_varies if node is None else node.params["name"] in fields
        passes.mark_readers(self._code, marks, 0, self._one_stage)
        return marks.astype(bool)

    def for_one_row(self) -> Program:
        slots, columns = self._place_columns(np.empty(0, np.int32))
        single = self._single_row(self._one_stage, slots, self._outputs + columns, self._copies(slots))
        return self._program([single], slots, columns)

    def for_candidates(self, varies: NDArray[np.bool_]) -> tuple[Program, Ints]:
        """A stage for the one row that all candidates share and one for the candidates, and the kept values' slots."""
        stages, (slots, columns) = varies.astype(np.int32), self._place_columns(np.empty(0, np.int32))
        first = self._outputs + columns
        single = self._single_row(stages, slots, first, np.empty((0, 2), np.int32))
        access = np.where(self._constant, passes.AS_CONSTANT, np.where(varies, passes.IN_PLACE, passes.BY_SPREADING))
        places = np.arange(len(self.roots), dtype=np.int32)
        copies = np.column_stack([self.roots, places])[~varies[self.roots] | (slots[self.roots] != places)]
        order, last_read = self._by_stream(varies, stages, self.roots), np.full(len(stages), NONE, np.int32)
        rest = self._assign(order, access.astype(np.int32), last_read, slots, first, copies)
        return self._program([single, self._stage(*rest)], slots, columns), slots[self._kept]

    def _wait(self, ordering: int, orderings: Ints) -> int:
        """How many ordered values a key needs. A key that needs another's lookup has more than that one."""
        marks = self._one_stage.copy()
        marks[list(self._tape.keys[ordering])] = 1
        passes.mark_operands(self._code, marks)
        return int(np.count_nonzero(orderings[marks > 0]))

    def _in_stages(self, stages: Ints, keys: Sequence[list[int]]) -> Program:
        carried = np.flatnonzero(self._read_later(stages)).astype(np.int32)
        slots, columns = self._place_columns(carried)
        access = np.where(self._constant, passes.AS_CONSTANT, passes.IN_PLACE).astype(np.int32)
        sinks, copies = np.concatenate([self.roots, carried]), self._copies(slots)
        built = []
        for stage, key in enumerate(keys):
            order = self._by_stream(stages == stage, stages, sinks)
            own_copies = copies[stages[copies[:, 0]] == stage]
            last_read = np.full(len(stages), NONE, np.int32)
            code, size = self._assign(order, access, last_read, slots, self._outputs + columns, own_copies)
            built.append(self._stage(code, size, tuple(slots[key].tolist())))
        return self._program(built, slots, columns)

    def _read_later(self, stages: Ints) -> NDArray[np.bool_]:
        later = np.zeros(len(stages) + 1, bool)
        readers = np.flatnonzero(self.live & (stages > 0))
        operands = self._code[readers, A : D + 1]
        later[operands[stages[operands] < stages[readers, None]]] = True
        later[:-1][self._constant] = False
        return later[:-1]

    def _place_columns(self, carried: Ints) -> tuple[Ints, int]:
        """The slots of the values that have a full column, and how many columns follow the outputs."""
        slots = np.full(len(self._graph), NONE, np.int32)
        slots[self.roots] = np.arange(len(self.roots))
        slots[self._constant] = slots[self._inputs] = NONE
        rest = np.union1d(self._inputs, carried[slots[carried] == NONE]).astype(np.int32)
        slots[rest] = len(self.roots) + np.arange(len(rest))
        return slots, len(self.roots) - self._outputs + len(rest)

    def _copies(self, slots: Ints) -> Ints:
        """The roots that are not computed straight into their slot, each with that slot."""
        places = np.flatnonzero(slots[self.roots] != np.arange(len(self.roots))).astype(np.int32)
        return np.column_stack([self.roots[places], places])

    def _by_stream(self, chosen: NDArray[np.bool_], stages: Ints, sinks: Ints) -> Ints:
        """Finishes with one stream before it starts the next, which keeps few slots and few cache lines in use."""
        streams = np.where(np.isin(self._ops, [bound, CACHED]), self._code[:, RESOURCE], NONE).astype(np.int32)
        passes.mark_readers(self._code, streams, 0, stages)
        pending = chosen & self.live & ~self._constant
        pending[self._inputs] = False
        sinks = sinks[pending[sinks]]
        order = np.empty(len(pending), np.int32)
        return order[: passes.depth_first(self._code, sinks[_stable_order(streams[sinks])], pending, order)]

    def _single_row(self, stages: Ints, slots: Ints, first: int, copies: Ints) -> Stage:
        """The first stage. Alike instructions that do not depend on each other lie side by side, to run as one loop."""
        last_read = np.where(self._read_later(stages), passes.FOR_EVER, NONE).astype(np.int32)
        access = np.full(len(stages), passes.IN_PLACE, np.int32)
        levels = self._one_stage.copy()
        passes.mark_readers(self._code, levels, 1, self._one_stage)
        values = np.flatnonzero((stages == 0) & self.live & (self._ops != INPUT)).astype(np.int32)
        values = values[_stable_order(self._code[values, RESOURCE])]
        runs = levels[values] * len(OPS) + self._ops[values]
        order = _stable_order(runs)
        last_read[self.roots] = last_read[self._kept] = passes.FOR_EVER
        code, size = self._assign(values[order], access, last_read, slots, first, copies)
        starts = np.flatnonzero(np.diff(np.append(runs[order], np.full(len(copies), NONE)), prepend=NONE - 1))
        return Stage(code, size, batches=passes.batched(code, np.diff(starts, append=len(code))))

    def _stage(self, code: Ints, size: int, key: tuple[int, ...] = ()) -> Stage:
        makers = code[np.array([op.makes_lists for op in OPS])[code[:, OPCODE]]]
        made = [(slot, self._tape.origin(value)) for slot, value in makers[:, [OUT, VALUE]].tolist()]
        return Stage(code, size, key, tuple((slot, node.operator.length(node)) for slot, node in made if node))

    def _assign(
        self, order: Ints, access: Ints, last_read: Ints, slots: Ints, first: int, copies: Ints
    ) -> tuple[Ints, int]:
        code = np.empty((5 * len(order) + len(copies), INSTRUCTION_SIZE), np.int32)
        count, size = passes.assign_slots(self._code, order, access, last_read, slots, first, copies, code)
        return code[:count].copy(), size

    def _program(self, stages: Sequence[Stage], slots: Ints, columns: int) -> Program:
        parts: dict[Node, list[int]] = {}
        clocks = dict.fromkeys(self._clocks, NONE)
        for value in self._inputs:
            column = int(slots[value]) - self._outputs
            if value in clocks or (node := self._tape.origin(value)) is None:
                clocks[value] = column
            else:
                parts.setdefault(node, [NONE, NONE])[self._graph.constants[value] % 2] = column
        inputs = tuple(Input(node, *found) for node, found in parts.items())
        return Program(tuple(stages), self._outputs, columns, len(self.roots), inputs, tuple(clocks.values()))


def _commonest_first(values: Ints) -> list[int]:
    distinct, counts = np.unique(values, return_counts=True)
    return list(distinct[np.argsort(-counts, kind="stable")].tolist())


def _stable_order(keys: Ints) -> NDArray[np.intp]:
    # NumPy sorts 16-bit keys in linear time.
    small = not len(keys) or keys.max() < 2**15
    return np.argsort(keys.astype(np.int16) if small else keys, kind="stable")

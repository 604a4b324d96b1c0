"""A program over many rows: a chunk at a time, each stage visiting the chunk in its own key's order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from f3nb.concurrency import cached_property
from f3nb.data import Numbers
from f3nb.kernels import interpreter
from f3nb.kernels.families import bounds, selections
from f3nb.kernels.keys import NO_KEY
from f3nb.kernels.opcodes import NONE, OPCODE, OPS, OUT, RESOURCE, A, D
from f3nb.plan.program import Program, Stage
from f3nb.runtime.arrays import Floats, Ints, Rows
from f3nb.runtime.blocks import Block, outside
from f3nb.runtime.index.keys import is_in_order, key_order, time_order
from f3nb.runtime.stages import Machine, block_rows, store
from f3nb.runtime.threads import each, split, threads_for

# Large enough that a key's rows are close in time, small enough that reordering a column stays in the cache.
_CHUNK = 2**17
# In a program this short, sorting the rows is much of the work, and only whole chunks can share that out.
_SHORT = 256
# Up to these, lookups by rows in time order are quicker with a cursor for each key than with sorted rows.
_FEW_KEYS, _FEW_BOUNDS = 1024, 2
# Cursors start afresh in each block.
_CURSORS_BLOCK = 2**14 + 8
_LOOKING_UP = frozenset(
    [bounds.find, bounds.bound, bounds.history_start, bounds.newest_row, selections.take_high, selections.take_low]
)
Progress = Callable[[int, int], object]
# Puts some rows of an input into a chunk's full columns, with up to so many threads.
Filler = Callable[[Floats, slice, int], object]


def run_in_chunks(
    machine: Machine,
    program: Program,
    inputs: Sequence[Numbers | Filler],
    clocks: Sequence[Ints],
    sweep: int,
    threads: int,
    progress: Progress | None = None,
) -> tuple[Floats, Floats]:
    """The program's outputs, and its other roots. `clocks` starts with the rows' times.

    A sweep starts afresh in each block, which is cheap only if blocks are as long as keys. `sweep` is that length.
    """
    total = len(clocks[0])
    outputs, kept = np.empty((program.outputs, total)), np.empty((program.roots - program.outputs, total))
    between_stages = range(program.roots, program.outputs + program.columns)
    fitting = machine.rows_that_fit(it for stage in program.stages for it in stage.lists if it[0] in between_stages)
    chunks = -(-total // min(max(_CHUNK, sweep), fitting))
    at_once = threads if sum(len(stage.code) for stage in program.stages) <= _SHORT and chunks > 1 else 1

    def run(rows: range) -> None:
        span, own_threads = slice(rows.start, rows.stop), threads // at_once
        columns = filled_columns(program, inputs, [clock[span] for clock in clocks], span, own_threads)
        _Chunk(machine, outputs, rows.start, columns, clocks[0][span], own_threads).run(program, sweep)
        kept[:, span] = columns[: len(kept)]

    pieces = split(range(total), min(-(-chunks // at_once) * at_once, total))
    # The threads meet only where progress is told.
    for batch in split(range(len(pieces)), -(-len(pieces) // at_once) if progress else 1):
        each(run, pieces[batch.start : batch.stop], at_once)
        if progress:
            progress(pieces[batch[-1]].stop, total)
    return outputs, kept


def filled_columns(
    program: Program,
    inputs: Sequence[Numbers | Filler],
    clocks: Sequence[Ints | Rows],
    rows: slice | Rows,
    threads: int = 1,
) -> Floats:
    """The program's full columns, with these rows of its inputs. The clocks are of just those rows."""
    columns = np.empty((program.columns, rows.stop - rows.start if isinstance(rows, slice) else len(rows)))
    for target, values in zip(program.inputs, inputs, strict=True):
        if isinstance(values, Numbers):
            store(columns, target, values, rows)
        else:
            assert isinstance(rows, slice)
            values(columns, rows, threads)
    for column, clock in zip(program.clock_columns, clocks, strict=False):
        if column != NONE:
            columns[column].view(np.int64)[:] = clock
    return columns


def _sweeps(stage: Stage) -> bool:
    return bool(np.isin(stage.code[:, OPCODE], [op for op in OPS if op.sweeps]).any())


def _only_looks_up(stage: Stage) -> bool:
    """Whether it reads single rows of the index, at so few bounds that sorting would be most of its work."""
    reading = stage.code[stage.code[:, RESOURCE] != NONE, OPCODE].tolist()
    return reading.count(bounds.bound) <= _FEW_BOUNDS and _LOOKING_UP.issuperset(reading)


class _Chunk:
    """Each full column stays in the row order of the stage that last used it, until another order is needed."""

    def __init__(
        self, machine: Machine, outputs: Floats, offset: int, columns: Floats, times: Ints, threads: int
    ) -> None:
        self._machine, self._outputs, self._offset, self._columns = machine, outputs, offset, columns
        self._rows, self._times, self._threads = columns.shape[1], times, threads
        # The first stands for the rows' own.
        self._orders: list[Rows] = [np.empty(0, np.int32)]
        self._blocks: list[Block] = []
        self._order_of = np.zeros(len(outputs) + len(columns), np.int64)

    def run(self, program: Program, sweep: int) -> None:
        for stage in program.stages:
            order, block = self._order_for(stage) if stage.key else (0, 0)
            if len(self._orders) > 1:
                written = self._full_columns(stage.code[:, OUT])
                self._reorder(np.flatnonzero(self._full_columns(stage.code[:, A : D + 1]) & ~written), order)
                self._order_of[written] = order
            self._run_stage(stage, sweep if sweep and _sweeps(stage) else block)
        self._reorder(np.arange(program.roots), 0)
        # The lists that only went from one stage to another end with the chunk.
        self._machine.texts.blocks.extend(outside(self._blocks, self._columns[program.roots - program.outputs :]))

    def _run_stage(self, stage: Stage, block: int) -> None:
        def run(rows: range) -> None:
            self._machine.run_rows(
                stage, self._outputs, self._columns, rows, output_offset=self._offset, block=block, blocks=self._blocks
            )

        threads = threads_for(self._rows * len(stage.code), self._threads)
        # Several pieces for each thread, because hot keys make some rows dearer than others.
        pieces = max(threads, min(8 * threads, self._rows // max(block, block_rows(stage)))) if threads > 1 else 1
        each(run, split(range(self._rows), pieces), threads)

    def _full_columns(self, slots: np.ndarray) -> np.ndarray:
        """For each full column, whether it is among the slots."""
        among = np.zeros(len(self._order_of), bool)
        among[slots[(slots != NONE) & (slots < len(among))]] = True
        return among

    @cached_property
    def _by_time(self) -> Rows:
        return time_order(self._times)

    def _order_for(self, stage: Stage) -> tuple[int, int]:
        """The order in which to visit the rows, and how long blocks must be for it.

        Keys follow in the order in which their events are stored, so that the index is read from front to back.
        """
        self._reorder(np.array(stage.key, np.int64), 0)
        codes, *others = [self._columns[slot - len(self._outputs)].view(np.int64) for slot in stage.key]
        for other in others:
            codes = np.where((codes == NO_KEY) & (other != NO_KEY), codes.max() + 1 + other, codes)
        keys = int(codes.max()) + 1
        if keys <= _FEW_KEYS and _only_looks_up(stage) and is_in_order(self._times):
            return 0, _CURSORS_BLOCK
        self._orders.append(key_order(codes, keys, self._by_time))
        return len(self._orders) - 1, 0

    def _reorder(self, slots: Ints, order: int) -> None:
        if len(self._orders) == 1:
            return
        first, tasks = len(self._outputs), []
        threads = threads_for(self._rows * len(slots), self._threads)
        for current in set(self._order_of[slots].tolist()) - {order}:
            sources = self._orders[order] if order else np.arange(self._rows, dtype=np.int32)
            if current:
                sources = interpreter.places(self._orders[current], sources)
            for group in np.array_split(slots[self._order_of[slots] == current], threads):
                tasks.append((self._outputs, self._offset, group[group < first], sources))
                tasks.append((self._columns, 0, group[group >= first] - first, sources))
        each(lambda task: interpreter.reorder(*task), [task for task in tasks if len(task[2])], threads)
        self._order_of[slots] = order

"""Calls the interpreter on a stage's code."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from f3nb.data import Numbers
from f3nb.kernels import interpreter
from f3nb.kernels.layout import SHELF
from f3nb.kernels.opcodes import LOOPS, NONE, OUT, RESOURCE, A, D
from f3nb.plan.program import Input, Stage
from f3nb.plan.resources import Resource, TextStep
from f3nb.runtime.arrays import AnyFloats, Floats, Ints, Rows
from f3nb.runtime.blocks import Block, Maker
from f3nb.runtime.text_steps import Memories, TextSteps
from f3nb.runtime.texts import Encoder

# What the buffer may take: about half of a core's second-level cache.
_BUFFER_BYTES = 2**19
_NARROWEST, _WIDEST = 64, 2048
# Each block costs an operator on text some calls of Python, and its work is once for each different text.
_TEXT_BUFFER_BYTES = 2**24
# Of the lists that are held for the rows of one block or chunk. A sweep starts afresh in each of those, which on a key
# of up to so many events costs less than making the lists.
_MOST_ELEMENTS = 2**24
# Stands for a length that neither the plan nor a column of vectors tells.
_USUAL_LENGTH = 256
_NO_ROW, _NO_MATRIX, _NO_BYTES = np.empty(0), np.empty((0, 0)), np.empty((0, 0), np.uint8)


class Machine:
    """What instructions read besides their slots. The threads of one call share it."""

    __slots__ = ("_constants", "_descriptors", "_resources", "_text_steps", "_widest", "shelf", "texts")

    def __init__(
        self,
        constants: Ints,
        descriptors: Ints,
        resources: Sequence[Resource],
        texts: Encoder,
        widest: int,
        memories: Memories | None,
    ) -> None:
        """`widest` is the length of the longest vectors in the data."""
        self._widest = widest
        # The address of the shelf on which a score finds long windows, or 0.
        self.shelf = 0
        self._constants, self._descriptors, self._resources, self.texts = constants, descriptors, resources, texts
        self._text_steps = TextSteps(texts, memories)

    def rows_that_fit(self, lists: Iterable[tuple[int, int]]) -> int:
        """How many rows' lists to hold at a time, given each list's slot and length."""
        longest: dict[int, int] = {}
        for slot, length in lists:
            longest[slot] = max(longest.get(slot, 0), length or max(self._widest, _USUAL_LENGTH))
        return max(_MOST_ELEMENTS // sum(longest.values()), _NARROWEST) if longest else sys.maxsize

    def run_single(self, stage: Stage, slots: Floats) -> None:
        where = slots, _NO_BYTES, 0, 0, _NO_MATRIX, _NO_MATRIX, NONE, 0
        maker = Maker(None, self.texts.blocks) if stage.makes_lists else None
        try:
            if stage.text_steps:
                self._run_with_text(stage, where, maker, lambda slot: slots[slot : slot + 1])
            else:
                self._run(stage.runnable, where, maker)
        finally:
            if maker:
                maker.close()

    def run_rows(
        self,
        stage: Stage,
        outputs: AnyFloats,
        columns: Floats,
        rows: range,
        *,
        output_offset: int = 0,
        block: int = 0,
        shared: Floats = _NO_ROW,
        blocks: list[Block] | None = None,
    ) -> None:
        """Works through the rows with one buffer, whose width is at least `block` if its lists allow.

        The lists that it leaves in full columns last as long as its texts, unless `blocks` is given to hold them.
        """
        width = min(max(block, block_rows(stage)), len(rows) or 1)
        if stage.lists:
            width = min(width, self.rows_that_fit(it for it in stage.lists if it[0] >= len(outputs) + len(columns)))
        buffer = np.empty((stage.buffer_slots, width))
        maker = Maker(buffer, self.texts.blocks if blocks is None else blocks) if stage.makes_lists else None
        places = shared, outputs.view(np.uint8), outputs.itemsize, output_offset, columns, buffer
        try:
            if not stage.text_steps:
                self._run(stage.runnable, (*places, rows.start, rows.stop), maker)
                return
            for start in range(rows.start, rows.stop, width):
                stop = min(start + width, rows.stop)
                areas = (
                    outputs[:, output_offset + start : output_offset + stop],
                    columns[:, start:stop],
                    buffer[:, : stop - start],
                )
                self._run_with_text(stage, (*places, start, stop), maker, functools.partial(_slot, areas))
        finally:
            if maker:
                maker.close()

    def _run(self, code: Rows, where: tuple[Any, ...], maker: Maker | None) -> None:
        pools = self.texts.published
        state = maker.after(pools.addresses) if maker else pools.addresses
        if self.shelf:
            state = state if maker else state.copy()
            state[SHELF] = self.shelf
        interpreter.run(LOOPS, code, self._constants, self._descriptors, state, *where)

    def _run_with_text(
        self, stage: Stage, where: tuple[Any, ...], maker: Maker | None, values_in: Callable[[int], Floats]
    ) -> None:
        done = 0
        for at in stage.text_steps:
            self._run(stage.runnable[done:at], where, maker)
            instruction, done = stage.code[at].tolist(), at + 1
            step = self._resources[instruction[RESOURCE]]
            assert isinstance(step, TextStep)
            operands = [values_in(slot) for slot in instruction[A : D + 1] if slot != NONE]
            values_in(instruction[OUT])[:] = self._text_steps.apply(step, operands)
        self._run(stage.runnable[done:], where, maker)


def _slot(areas: Sequence[Floats], slot: int) -> Floats:
    for area in areas[:-1]:
        if slot < len(area):
            return area[slot, :]
        slot -= len(area)
    return areas[-1][slot, :]


def block_rows(stage: Stage) -> int:
    slot_bytes = 8 * max(stage.buffer_slots, 1)
    fitting = _TEXT_BUFFER_BYTES // slot_bytes if stage.text_steps else min(_BUFFER_BYTES // slot_bytes, _WIDEST)
    # An odd number of cache lines, so that the slots do not all compete for the same cache sets.
    return max(fitting, _NARROWEST) // 16 * 16 + 8


def store(columns: Floats, target: Input, values: Numbers, rows: slice | Rows) -> None:
    """Puts some rows of an input's values into its columns."""
    if target.high != NONE:
        columns[target.high] = values.high[rows]
    if target.low != NONE:
        columns[target.low] = 0.0 if values.low is None else values.low[rows]

"""The memory behind the codes of lists, and who keeps it. `f3nb.kernels.lists` has the format."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels import making
from f3nb.kernels.layout import BUFFER_END, BUFFER_START, IN_BUFFER, IN_COLUMNS, LIST_ROOM
from f3nb.runtime import quota
from f3nb.runtime.arrays import Floats, Ints, address

_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))
_HEAD = ctypes.c_int64 * making.HEAD
# What a value of a quota allows lists on their way to a result, where they are wider and have room to grow.
_BYTES_FOR_A_VALUE = 32
# Python's own share of a block, which counts where each append brings a few lists.
_OVERHEAD = 512


class Block:
    """Lists whose codes lie from `start` to `stop`. They can be read for as long as this object lives."""

    __slots__ = ("_held", "nbytes", "start", "stop")

    def __init__(self, offsets: Ints, values: NDArray[Any], *, is_shared: bool) -> None:
        """Values that are shared with a source's rows do not count as the block's memory."""
        self._held, self.start = (offsets, values), address(offsets)
        self.stop = self.start + offsets.nbytes
        self.nbytes = _OVERHEAD + offsets.nbytes + (0 if is_shared else values.nbytes)


class MadeBlock(Block):
    """One that a kernel allocated, for the slot at an address."""

    # Its finaliser is an attribute and not a method, since Ctrl-C is lost if it comes while Python code finalises.
    __slots__ = ("__del__", "slot")

    def __init__(self, start: int, slot: int, size: int) -> None:
        self.start, self.stop, self.slot, self.nbytes = start, start + size, slot, _OVERHEAD + size
        self.__del__ = functools.partial(_free, start)


class Maker:
    """The state of `f3nb.kernels.making` while one thread runs one stage. Then `kept` gets the full columns' blocks."""

    __slots__ = ("_kept", "_state")

    def __init__(self, buffer: Floats | None, kept: list[Block]) -> None:
        self._kept, left = kept, quota.left()
        self._state = state = np.zeros(LIST_ROOM + 1, np.int64)
        state[LIST_ROOM] = 2**62 if left is None else _BYTES_FOR_A_VALUE * left + 2**20
        if buffer is not None:
            state[BUFFER_START] = start = address(buffer)
            state[BUFFER_END] = start + buffer.nbytes

    def after(self, pools: Ints) -> Ints:
        """For the kernels, in place of the pools of text."""
        self._state[:BUFFER_START] = pools
        return self._state

    def close(self) -> None:
        self._take(IN_BUFFER, [])
        self._take(IN_COLUMNS, self._kept)
        if self._state.item(LIST_ROOM) < 0:
            raise quota.exceeded()

    def _take(self, chain: int, blocks: list[Block]) -> None:
        start = self._state.item(chain)
        while start:
            head = _HEAD.from_address(start)
            blocks.append(MadeBlock(start, head[making.SLOT], head[making.SIZE]))
            start = head[making.NEXT]


def outside(blocks: Iterable[Block], columns: Floats) -> list[Block]:
    """Without those that were made for these columns."""
    slots = range(address(columns), address(columns) + columns.nbytes)
    return [block for block in blocks if not (isinstance(block, MadeBlock) and block.slot in slots)]


class Kept:
    """The blocks that a binding's arrays of codes point into.

    Lists are passed on by code, from tables to events and from level to level, so no one array owns them. What none
    points into any more, such as a table that was replaced, is found by looking.
    """

    def __init__(self, previous: Kept | None) -> None:
        self._blocks: list[Block] = list(previous._blocks) if previous else []
        self.nbytes: int = previous.nbytes if previous else 0
        # Held, so that no other array takes the address of one.
        self._searched: Sequence[NDArray[Any]] = previous._searched if previous else ()
        self._enough = 0

    def add(self, new: list[Block]) -> bool:
        """Returns whether so many have come that a sweep is worth its time."""
        self._blocks += new
        self.nbytes += sum(block.nbytes for block in new)
        self._searched = () if new else self._searched
        return self.nbytes > self._enough

    def sweep(self, arrays: Sequence[NDArray[Any]]) -> None:
        """Forgets the blocks that none of the arrays has a code of. It reads their gaps too."""
        if self._blocks and not (self._searched and set(map(address, arrays)) >= set(map(address, self._searched))):
            blocks = sorted(self._blocks, key=lambda block: block.start)
            edges, is_used = np.array([(it.start, it.stop) for it in blocks], np.float64), np.zeros(len(blocks), bool)
            for codes in arrays:
                # Codes between the edges of a block have an odd number of edges at or below them.
                places = edges.ravel().searchsorted(codes.view(np.float64), "right")
                is_used |= np.bincount(places, minlength=edges.size + 1)[1::2] > 0
            self._blocks = [block for block, used in zip(blocks, is_used, strict=True) if used]
            self.nbytes = sum(block.nbytes for block in self._blocks)
        self._searched, self._enough = arrays, 2 * self.nbytes + sum(codes.nbytes for codes in arrays)

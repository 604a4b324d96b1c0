"""What a binding's scores remember of hot keys' windows, on a shelf that `f3nb.kernels.shelf` describes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

import numpy as np

from f3nb.concurrency import cached_property
from f3nb.kernels import shelf
from f3nb.kernels.families import rankings, sweeps
from f3nb.kernels.jit import load_units
from f3nb.kernels.long_windows import answer
from f3nb.kernels.opcodes import LOOPS
from f3nb.plan.linked import Linked
from f3nb.plan.resources import Keying, Series
from f3nb.runtime.arrays import address
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.keyed import Touched
from f3nb.runtime.index.streams import Stream

MOST_BYTES = 2**27
# On a key with fewer events, a sweep takes well under a millisecond.
_WORTH_COMPILING = 4096
_KINDS = {
    sweeps.n_unique: shelf.N_UNIQUE,
    sweeps.entropy: shelf.ENTROPY,
    sweeps.quantile: shelf.QUANTILE,
    rankings.mode_at: shelf.MODE,
    rankings.top_k: shelf.TOP_K,
}


class Shelf:
    """Its states are freed when the last call has let go of it."""

    # Its finaliser is an attribute and not a method, since Ctrl-C is lost if it comes while Python code finalises.
    __slots__ = ("__del__", "address", "words")

    def __init__(self) -> None:
        load_units("shelf.")
        self.words = words = np.zeros(shelf.SHELF_SIZE, np.int64)
        words[shelf.LIMIT], words[shelf.ANSWER] = MOST_BYTES, answer.load()
        for op, kind in _KINDS.items():
            words[shelf.SWEEPS + kind] = LOOPS[op]
        self.address, self.__del__ = address(words), functools.partial(shelf.clear, words)


class LongWindows:
    def __init__(self, linked: Linked) -> None:
        # Finding the longest key reads every key, so without a shelf it waits for so many more rows.
        self._linked, self._rows_to_wait = linked, 0
        self._shelf: Shelf | None = None

    def shelf(self, stream: Callable[[int], Stream]) -> Shelf | None:
        """None if there is nothing to remember. While no key is long, nobody waits for the kernel to be compiled."""
        if not self._shelf and self._rows_to_wait <= 0:
            is_ready = self._series and (answer.address or answer.is_cached())
            if any(is_ready or stream(number).longest >= _WORTH_COMPILING for number in self._series):
                self._shelf = Shelf()
            self._rows_to_wait = _WORTH_COMPILING
        return self._shelf

    def forget(self, touched: Mapping[Keying, list[Touched]], added: Columns) -> None:
        """After an append. A state sees by itself which events were added, but not which were corrected."""
        self._rows_to_wait -= len(added)
        if self._shelf:
            codes = [it.codes for keying in self._keyings for it in touched.get(keying, ()) if it.rows is not added]
            if codes:
                shelf.forget(self._shelf.words, np.unique(np.concatenate(codes)))

    @cached_property
    def _series(self) -> list[int]:
        return [number for number, op in self._linked.uses if op in _KINDS]

    @cached_property
    def _keyings(self) -> set[Keying]:
        read = [self._linked.tape.resources[number] for number in self._series]
        return {series.keying for series in read if isinstance(series, Series)}

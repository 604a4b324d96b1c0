"""Dense codes for keys, and the order that groups rows by them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from f3nb.data import Numbers
from f3nb.kernels import keys as kernels
from f3nb.kernels.layout import BUCKET_MASK, BUCKETS, ENTRIES
from f3nb.runtime.arrays import Ints, Rows, address, descriptor, with_room

_NO_LOWS = np.empty(0)


class KeyTable:
    """Codes for one column of a key, given the codes of the columns before it."""

    def __init__(self) -> None:
        self.count = 0
        self._entries = np.zeros((0, kernels.ENTRY_SIZE), np.int64)
        self._resize(16)

    def add(self, codes: Rows, values: Numbers) -> None:
        done, lows = 0, _NO_LOWS if values.low is None else values.low
        while True:
            self.count, done = kernels.add_keys(self.descriptor, self.count, codes, values.high, lows, done)
            if done == len(codes):
                return
            self._resize(2 * len(self._buckets))

    def _resize(self, size: int) -> None:
        self._buckets = np.full(size, kernels.NO_KEY, np.int32)
        self._entries = with_room(self._entries, size // 2)
        fields = {BUCKETS: address(self._buckets), BUCKET_MASK: size - 1, ENTRIES: address(self._entries)}
        self.descriptor = descriptor(fields)
        kernels.rehash_keys(self.descriptor, self.count)

    @property
    def nbytes(self) -> int:
        return int(self._buckets.nbytes + self._entries.nbytes)


class KeyCodes:
    """Codes for whole keys. A key of no columns is one column of zeros."""

    def __init__(self, columns: int) -> None:
        self.tables = [KeyTable() for _ in range(max(columns, 1))]

    def __len__(self) -> int:
        return self.tables[-1].count

    def add(self, columns: Sequence[Numbers], rows: int) -> Rows:
        """Each row's code, or NO_KEY if part of its key is null."""
        codes = np.zeros(rows, np.int32)
        for table, values in zip(self.tables, columns or [Numbers(np.zeros(rows), None)], strict=True):
            table.add(codes, values)
        return codes


def time_order(times: Ints) -> Rows:
    if (times[1:] >= times[:-1]).all():
        return np.arange(len(times), dtype=np.int32)
    return np.argsort(times, kind="stable").astype(np.int32)


def key_order(codes: Rows, keys: int, rows: Rows) -> Rows:
    """These rows by code, and otherwise in the order given. Rows without a key come first."""
    if keys > 16 * len(rows):
        return rows[np.argsort(codes[rows], kind="stable")]
    order = np.empty(len(rows), np.int32)
    kernels.order_by_code(codes, rows, np.zeros(keys + 2, np.int64), order)
    return order

"""Dense codes for keys, and the order that groups rows by them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from f3nb.data import Numbers
from f3nb.data.values import Mask
from f3nb.kernels import keys as kernels
from f3nb.kernels import layout
from f3nb.kernels.buckets import BUCKET_SIZE
from f3nb.runtime.arrays import Ints, Rows, address, descriptor, more_buckets

_NO_LOWS = np.empty(0)
# A direct array takes four bytes for each possible key, and may have this many for each row that it is made for.
_DIRECT_PER_ROW = 4


class KeyTable:
    """Codes for one column of a key, given the codes of the columns before it."""

    def __init__(self, values: Numbers, parents: int) -> None:
        """Made for the range of these values. It takes any others too."""
        first = np.floor(np.fmin.reduce(values.high, initial=np.inf))
        # In Python's floats, which overflow without a warning.
        span = float(np.floor(np.fmax.reduce(values.high, initial=-np.inf))) - float(first) + 1
        if not (0 < span * max(parents, 1) <= _DIRECT_PER_ROW * len(values.high) and abs(first) < 2**52):
            first = span = np.float64(0)
        self.count = 0
        self._direct, self._buckets = np.zeros(int(span) * parents, np.int32), np.zeros((1, BUCKET_SIZE), np.int64)
        fields = {layout.DIRECT_START: first.view(np.int64), layout.DIRECT_SPAN: span, layout.DIRECT_PARENTS: parents}
        self.descriptor = descriptor(
            {**fields, layout.DIRECT: address(self._direct), layout.BUCKETS: address(self._buckets)}
        )

    def add(self, codes: Rows, values: Numbers) -> None:
        done, lows = 0, _NO_LOWS if values.low is None else values.low
        while True:
            self.count, done = kernels.add_keys(self.descriptor, self.count, codes, values.high, lows, done)
            if done == len(codes):
                return
            self._buckets, self.descriptor = more_buckets(self._buckets), self.descriptor.copy()
            self.descriptor[[layout.BUCKETS, layout.BUCKET_MASK]] = address(self._buckets), len(self._buckets) - 1

    @property
    def nbytes(self) -> int:
        return int(self._direct.nbytes + self._buckets.nbytes)


class KeyCodes:
    """Codes for whole keys. A key of no columns is one column of zeros."""

    def __init__(self) -> None:
        self.tables: list[KeyTable] = []

    def __len__(self) -> int:
        return self.tables[-1].count

    def add(self, columns: Sequence[Numbers], left_out: Mask) -> Rows:
        """Each row's code, or NO_KEY if it is left out or part of its key is null."""
        codes = left_out * np.int32(kernels.NO_KEY)
        for position, values in enumerate(columns or [Numbers(np.zeros(len(codes)), None)]):
            if position == len(self.tables):
                self.tables.append(KeyTable(values, len(self) if position else 1))
            self.tables[position].add(codes, values)
        return codes


def time_order(times: Ints) -> Rows:
    if (times[1:] >= times[:-1]).all():
        return np.arange(len(times), dtype=np.int32)
    return np.argsort(times, kind="stable").astype(np.int32)


def key_order(codes: Rows | Ints, keys: int, rows: Rows) -> Rows:
    """These rows by code and otherwise in the order given. Rows without a key come first."""
    if keys > 16 * len(rows):
        return rows[np.argsort(codes[rows], kind="stable")]
    order = np.empty(len(rows), np.int32)
    kernels.order_by_code(codes.astype(np.int32, copy=False), rows, np.zeros(keys + 2, np.int32), order)
    return order

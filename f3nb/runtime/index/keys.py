"""Dense codes for keys, and the order that groups rows by them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from f3nb.data import Numbers
from f3nb.data.values import Mask
from f3nb.kernels import keys as kernels
from f3nb.kernels import layout
from f3nb.kernels.buckets import BUCKET_SIZE
from f3nb.runtime.arrays import Ints, Rows, address, descriptor, gathered, more_buckets, owned, shared
from f3nb.runtime.growth import growth

_NO_LOWS = np.empty(0)
# A direct array takes four bytes for each possible key, and may have this many for each row that it is made for.
_DIRECT_PER_ROW = 4
# With more keys than this for each row, comparing rows beats counting them.
_SPARSE = 16
# Merging runs is quickest for few times, and for those of which an even sample falls only a few times.
_FEW_TO_SORT, _SAMPLE, _FEW_RUNS = 2048, 256, 3


class KeyTable:
    """Codes for one column of a key, given the codes of the columns before it."""

    def __init__(self, values: Numbers, parents: int) -> None:
        """Made for the range of these values. It takes any others too."""
        least, greatest = kernels.extremes(np.ascontiguousarray(values.high))
        first = np.floor(least)
        # In Python's floats, which overflow without a warning.
        span = float(np.floor(greatest)) - float(first) + 1
        if not (0 < span * max(parents, 1) <= _DIRECT_PER_ROW * len(values.high) and abs(first) < 2**52):
            first = span = np.float64(0)
        self.count = 0
        self._direct, self._buckets = np.zeros(int(span) * parents, np.int32), np.zeros((1, BUCKET_SIZE), np.int64)
        fields = {layout.DIRECT_START: first.view(np.int64), layout.DIRECT_SPAN: span, layout.DIRECT_PARENTS: parents}
        self.descriptor = descriptor(
            {**fields, layout.DIRECT: address(self._direct), layout.BUCKETS: address(self._buckets)}
        )

    def add(self, codes: Rows, values: Numbers) -> None:
        if not self._direct.flags.writeable:
            self._move(owned(self._direct), owned(self._buckets))
        done, before, lows = 0, self.count, _NO_LOWS if values.low is None else values.low
        while True:
            self.count, done = kernels.add_keys(self.descriptor, self.count, codes, values.high, lows, done)
            if done == len(codes):
                return
            times = growth(len(self._buckets), self.count - before, done, len(codes) - done)
            self._move(self._direct, more_buckets(self._buckets, times))

    def twin(self) -> KeyTable:
        other = copy.copy(self)
        other._move(shared(self._direct), shared(self._buckets))
        return other

    def _move(self, direct: Rows, buckets: Ints) -> None:
        moved = self.descriptor.copy()
        moved[[layout.DIRECT, layout.BUCKETS, layout.BUCKET_MASK]] = address(direct), address(buckets), len(buckets) - 1
        self._direct, self._buckets, self.descriptor = direct, buckets, moved

    @property
    def arrays(self) -> list[Ints | Rows]:
        return [self._direct, self._buckets]


class KeyCodes:
    """Codes for whole keys. A key of no columns is one column of zeros."""

    def __init__(self, tables: Sequence[KeyTable] = ()) -> None:
        self.tables = [table.twin() for table in tables]

    def __len__(self) -> int:
        return self.tables[-1].count

    def add(self, columns: Sequence[Numbers], left_out: Mask) -> Rows:
        """Each row's code, or NO_KEY if it is left out or part of its key is null."""
        codes = np.zeros(len(left_out), np.int32)
        if np.count_nonzero(left_out):
            codes[left_out] = kernels.NO_KEY
        for position, values in enumerate(columns or [Numbers(np.zeros(len(codes)), None)]):
            if position == len(self.tables):
                self.tables.append(KeyTable(values, len(self) if position else 1))
            self.tables[position].add(codes, values)
        return codes


def is_in_order(times: Ints) -> bool:
    return bool((times[1:] >= times[:-1]).all())


def time_order(times: Ints) -> Rows:
    """Rows with one time stay in their order."""
    if is_in_order(times):
        return np.arange(len(times), dtype=np.int32)
    sample = times[:: len(times) // _SAMPLE + 1]
    if len(times) < _FEW_TO_SORT or np.count_nonzero(sample[1:] < sample[:-1]) < _FEW_RUNS:
        return np.argsort(times, kind="stable").astype(np.int32)
    # NumPy sorts values many times as fast as it orders them, so each row goes below the leading bits of its time.
    least, row_bits = times.min(), len(times).bit_length()
    dropped = max((int(times.max()) - int(least)).bit_length() + row_bits - 64, 0)
    packed = (times - least).view(np.uint64)
    packed >>= np.uint64(dropped)
    packed <<= np.uint64(row_bits)
    packed |= np.arange(len(times), dtype=np.uint32)
    packed.sort()
    order: Rows = packed.astype(np.int32)
    order &= 2**row_bits - 1
    if not dropped:
        return order
    nearly = gathered(times, order)
    return order if is_in_order(nearly) else order[np.argsort(nearly, kind="stable")]


class Sorted(NamedTuple):
    """Rows by code and then time, and their codes. Those without a key come first."""

    rows: Rows
    codes: Rows

    def keyed(self) -> Sorted:
        keyless = self.codes.searchsorted(np.int32(0))
        return Sorted(self.rows[keyless:], self.codes[keyless:]) if keyless else self


def key_order(codes: Rows | Ints, keys: int, rows: Rows) -> Rows:
    """These rows by code and otherwise in the order given. Rows without a key come first."""
    if keys > _SPARSE * len(rows):
        return rows[np.argsort(codes[rows], kind="stable")]
    return _counted(codes, keys, rows)[0]


def sorted_by_key(codes: Rows, keys: int, rows: Rows) -> Sorted:
    if keys > _SPARSE * len(rows):
        return Sorted(order := key_order(codes, keys, rows), codes[order])
    order, ends = _counted(codes, keys, rows)
    kernels.sorted_codes(ends, codes := np.zeros(len(rows), np.int32))
    return Sorted(order, codes)


def _counted(codes: Rows | Ints, keys: int, rows: Rows) -> tuple[Rows, Rows]:
    order, ends = np.empty(len(rows), np.int32), np.zeros(keys + 2, np.int32)
    kernels.order_by_code(codes.astype(np.int32, copy=False), rows, ends, order)
    return order, ends

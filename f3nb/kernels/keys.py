"""Hash tables from key values to dense codes. A composite key goes through one table for each column."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.hashing import avalanche
from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.layout import BUCKET_MASK, BUCKETS, ENTRIES
from f3nb.kernels.machine import Pointer, bits_of, int32s, ints

NO_KEY = -1
# An entry is the code from the previous column's table, and the bits of a value's high and low parts.
ENTRY_SIZE = 3


@inline
def _bucket(table: Pointer, parent: int, high: int, low: int) -> int:
    """The bucket that holds this key's code, or else the empty one where it belongs."""
    buckets, entries, mask = int32s(table[BUCKETS]), ints(table[ENTRIES]), table[BUCKET_MASK]
    bucket: int = avalanche(high + avalanche(parent ^ low)) & mask
    while buckets[bucket] != NO_KEY:
        at = buckets[bucket] * ENTRY_SIZE
        if entries[at + 1] == high and entries[at] == parent and entries[at + 2] == low:
            break
        bucket = (bucket + 1) & mask
    return bucket


@inline
def find_key(table: Pointer, parent: int, high: float, low: float) -> int:
    if parent == NO_KEY or math.isnan(high):
        return NO_KEY
    return int(int32s(table[BUCKETS])[_bucket(table, parent, bits_of(high + 0.0), bits_of(low + 0.0))])


@kernel(reads("int64"), INT, writes("int32"), reads("float64"), reads("float64"), INT)
def add_keys(
    descriptor: NDArray[np.int64],
    count: int,
    codes: NDArray[np.int32],
    highs: NDArray[np.float64],
    lows: NDArray[np.float64],
    start: int,
) -> tuple[int, int]:
    """Replaces each row's parent code by its own. Returns the new count, and the row at which the table got full."""
    table = ints(descriptor.ctypes.data)
    buckets, entries = int32s(table[BUCKETS]), ints(table[ENTRIES])
    for row in range(start, len(codes)):
        parent = int(codes[row])
        if parent == NO_KEY or math.isnan(highs[row]):
            codes[row] = NO_KEY
            continue
        high, low = bits_of(highs[row] + 0.0), bits_of(lows[row] + 0.0) if len(lows) else 0
        bucket = _bucket(table, parent, high, low)
        if buckets[bucket] == NO_KEY:
            if 2 * count > table[BUCKET_MASK]:
                return count, row
            at = count * ENTRY_SIZE
            entries[at], entries[at + 1], entries[at + 2] = parent, high, low
            buckets[bucket] = count
            count += 1
        codes[row] = buckets[bucket]
    return count, len(codes)


@kernel(reads("int64"), INT)
def rehash_keys(descriptor: NDArray[np.int64], count: int) -> None:
    table = ints(descriptor.ctypes.data)
    entries = ints(table[ENTRIES])
    for code in range(count):
        at = code * ENTRY_SIZE
        int32s(table[BUCKETS])[_bucket(table, entries[at], entries[at + 1], entries[at + 2])] = code


@kernel(reads("int32"), reads("int32"), writes("int64"), writes("int32"))
def order_by_code(
    codes: NDArray[np.int32], rows: NDArray[np.int32], next_place: NDArray[np.int64], order: NDArray[np.int32]
) -> None:
    """A stable counting sort of `rows`, with NO_KEY first. `next_place` comes as zeros, two more than the keys."""
    for code in codes:
        next_place[code + 2] += 1
    for code in range(1, len(next_place)):
        next_place[code] += next_place[code - 1]
    for row in rows:
        order[next_place[codes[row] + 1]] = row
        next_place[codes[row] + 1] += 1

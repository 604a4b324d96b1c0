"""Tables from key values to dense codes. A composite key goes through one table for each column.

Whole numbers in the range that a table was made for are looked up by position, and all others by hash.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.buckets import (
    BATCH,
    BATCH_WORDS,
    BUCKET_SIZE,
    CODE_BITS,
    batch_at,
    bucket_hash,
    fetch_bucket,
    is_full,
    label_of,
    put,
    search,
)
from f3nb.kernels.intrinsics import (
    WIDTH,
    Pointer,
    bits_of,
    floats,
    from_bits,
    greater,
    int32s,
    integer,
    ints,
    lanes_max,
    load,
    pick,
    prefetch,
    splat,
)
from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.layout import BUCKET_MASK, BUCKETS, DIRECT, DIRECT_PARENTS, DIRECT_SPAN, DIRECT_START, HASHED

NO_KEY = -1
_AHEAD = 24
# An array with more keys than this is mostly out of the cache. Asking for a block's entries first overlaps the waits.
CACHED_KEYS = 2**17
# Rows whose places are asked for together, before any is filled in.
_BLOCK = 256


class _Direct(NamedTuple):
    """A table's direct array, and the range that it covers. Held apart, so that loops keep it in registers."""

    codes: Pointer
    first: float
    span: int
    parents: int


@inline
def _direct_of(table: Pointer) -> _Direct:
    return _Direct(int32s(table[DIRECT]), from_bits(table[DIRECT_START]), table[DIRECT_SPAN], table[DIRECT_PARENTS])


@inline
def _position(direct: _Direct, parent: int, high: float, low: float) -> int:
    """Where the direct array holds this key's code plus one, or -1 if the key is outside its range."""
    _, first, span, parents = direct
    inside = (first <= high) & (high < first + span) & (np.floor(high) == high) & (low == 0)
    return int(pick(inside & (parent >= 0) & (parent < parents), parent * span + int(high - first), -1))


@inline
def _first_bucket(table: Pointer, parent: int, high: float, low: float) -> int:
    return int(bucket_hash(bits_of(high + 0.0), bits_of(low + 0.0), parent) & table[BUCKET_MASK])


@inline
def _bucket(table: Pointer, parent: int, high: float, low: float) -> Pointer:
    """The bucket that holds this key, or else the empty one where it belongs."""
    number = _first_bucket(table, parent, high, low)
    while True:
        bucket = ints(table[BUCKETS] + 8 * BUCKET_SIZE * number)
        same = (bucket[0] == bits_of(high + 0.0)) & (bucket[1] == bits_of(low + 0.0)) & (bucket[2] >> 32 == parent)
        if same | (bucket[2] == 0):
            return bucket
        number = (number + 1) & table[BUCKET_MASK]


@inline
def find_key(table: Pointer, parent: int, high: float, low: float) -> int:
    at = _position(_direct_of(table), parent, high, low)
    if at >= 0:
        return int(int32s(table[DIRECT])[at]) - 1
    if parent == NO_KEY or math.isnan(high):
        return NO_KEY
    return int(_bucket(table, parent, high, low)[2] & CODE_BITS) - 1


@inline
def find_keys(table: Pointer, parents: Pointer, highs: Pointer, lows: Pointer, count: int, out: Pointer) -> None:
    """`find_key` for many rows, without a branch on any one. A null key is searched for too, and is in no table."""
    direct, work = _direct_of(table), np.empty(BATCH_WORDS + BATCH, np.int64)
    batch, places = batch_at(work.ctypes.data), ints(work.ctypes.data + 8 * BATCH_WORDS)
    size, buckets, mask = direct.span * direct.parents, table[BUCKETS], table[BUCKET_MASK]
    # All at once, so that their waits overlap. Any address will do for a key that is not in the direct array.
    for i in range(count if size > CACHED_KEYS else 0):
        place = bits_of(highs[i] - direct.first + 2.0**52) & 0xFFFFFFFF
        prefetch(table[DIRECT] + 4 * (parents[i] * direct.span + place))
    for first in range(0, count, BATCH):
        n, outside, found = min(BATCH, count - first), integer(0), integer(0)
        for i in range(n):
            places[i] = _position(direct, parents[first + i], highs[first + i], lows[first + i])
        for i in range(n if mask else 0):
            outside |= (places[i] < 0) << i
        if outside:
            for i in range(n):
                put(batch, i, bits_of(highs[first + i] + 0.0), bits_of(lows[first + i] + 0.0), parents[first + i])
            found = search(buckets, mask, integer(CODE_BITS), batch, outside)
        for i in range(n if size else 0):
            is_outside = places[i] >> 63
            out[first + i] = direct.codes[places[i] & ~is_outside] - 1 | is_outside
        for i in range(n if outside or not size else 0):
            out[first + i] = pick(found >> i & 1 != 0, batch.codes[i], pick(size > 0, out[first + i], NO_KEY))
    work[0] = 0  # Only its address was used above, so it would otherwise be freed too early.


@kernel(writes("int64"), INT, writes("int32"), reads("float64"), reads("float64"), INT)
def add_keys(
    descriptor: NDArray[np.int64],
    count: int,
    codes: NDArray[np.int32],
    highs: NDArray[np.float64],
    lows: NDArray[np.float64],
    start: int,
) -> tuple[int, int]:
    """Replaces each row's parent code by its own. Returns the new count, and the row at which the table got full."""
    table, parents = ints(descriptor.ctypes.data), int32s(codes.ctypes.data)
    direct, first_count, last = _direct_of(table), count, (integer(0), math.nan, 0.0)
    for row in range(start, len(codes)):
        parent, high, low = integer(parents[row]), highs[np.uint64(row)], lows[np.uint64(row)] if len(lows) else 0.0
        at = _position(direct, parent, high, low)
        if at >= 0:
            code = direct.codes[at]
            # While new keys are common, a branch on them would often be mispredicted.
            if (8 * (count - first_count) > row) | (code == 0):
                is_new = code == 0
                code = direct.codes[at] = code + is_new * (count + 1)
                count += is_new
            parents[row] = code - 1
        elif parent == NO_KEY or math.isnan(high):
            parents[row] = NO_KEY
        elif (parent, high, low) == last:
            parents[row] = parents[row - 1]
        else:
            later = np.uint64(min(row + _AHEAD, len(codes) - 1))
            coming = _first_bucket(table, int(parents[later]), highs[later], lows[later] if len(lows) else 0.0)
            fetch_bucket(table[BUCKETS], coming)
            bucket = _bucket(table, parent, high, low)
            if bucket[2] == 0:
                if is_full(table[HASHED], table[BUCKET_MASK]):
                    return count, row
                bucket[0], bucket[1], bucket[2] = bits_of(high + 0.0), bits_of(low + 0.0), label_of(parent, count)
                table[HASHED] += 1
                count += 1
            parents[row] = (bucket[2] & CODE_BITS) - 1
        last = parent, high, low
    return count, len(codes)


@kernel(reads("int32"), reads("int32"), writes("int32"), writes("int32"))
def order_by_code(
    codes: NDArray[np.int32], rows: NDArray[np.int32], ends: NDArray[np.int32], order: NDArray[np.int32]
) -> None:
    """A stable counting sort of `rows`, with NO_KEY first.

    `ends` comes as zeros, two more than the keys. Afterwards, `ends[code + 1]` is where that code's rows end.
    """
    code_of, next_place, placed = int32s(codes.ctypes.data), int32s(ends.ctypes.data), int32s(order.ctypes.data)
    for code in codes:
        next_place[code + 2] += 1
    for code in range(1, len(ends)):
        next_place[code] += next_place[code - 1]
    places = np.empty(_BLOCK, np.int32)
    for first in range(0, len(rows), _BLOCK):
        block = rows[first : first + _BLOCK]
        for i in range(len(block)):
            at = code_of[block[i]] + 1
            places[i] = place = next_place[at]
            next_place[at] = place + 1
            prefetch(integer(order.ctypes.data) + 4 * place)
        for i in range(len(block)):
            placed[places[i]] = block[i]


@kernel(reads("int32"), writes("int32"))
def sorted_codes(ends: NDArray[np.int32], codes: NDArray[np.int32]) -> None:
    """Fills zeros with the codes in the order that `order_by_code` made, from its `ends`."""
    for end in ends:
        if end < len(codes):
            codes[np.uint32(end)] += 1
    code = np.int32(NO_KEY)
    for i in range(len(codes)):
        code = codes[i] = code + codes[i]


@kernel(reads("float64"))
def extremes(values: NDArray[np.float64]) -> tuple[float, float]:
    """The least and the greatest that are not null, in one pass."""
    source, below, above = floats(values.ctypes.data), splat(-math.inf), splat(-math.inf)
    whole = len(values) - len(values) % WIDTH
    for at in range(0, whole, WIDTH):
        lanes = load(source, at, WIDTH, 0.0)
        below, above = greater(splat(0.0) - lanes, below), greater(lanes, above)
    for at in range(whole, len(values)):
        below, above = greater(splat(-source[at]), below), greater(splat(source[at]), above)
    return -lanes_max(below), lanes_max(above)

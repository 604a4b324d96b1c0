"""Pools that give each distinct text a code, read straight from Arrow's buffers and written back to them."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.buckets import BUCKET_SIZE, bucket_hash, label_of
from f3nb.kernels.hashing import hash_bytes
from f3nb.kernels.intrinsics import Pointer, bits_of, floats, from_bits, ints, octets, pick, prefetch
from f3nb.kernels.jit import INT, inline, kernel, reads, subroutine, writes
from f3nb.kernels.layout import EXTRA, KNOWN, TEXT_BUCKETS, TEXT_COUNT, TEXT_MASK, TEXT_OFFSETS, UTF8, UTF8_ROOM
from f3nb.kernels.opcodes import NONE
from f3nb.kernels.scalars import NULL, text_of

# A bucket holds a text's first and last eight bytes, and its length as the tag. That settles a text of up to this
# many bytes; a longer one has its hash in place of the first eight. Short texts are also copied as this many bytes,
# so every array of UTF-8 has as many to spare.
INLINE_BYTES = 16
# In place of the code of a row that is yet to get one.
PENDING = math.inf
_CODE_BITS = 0xFFFFFFFF
_BATCH = 32
# Its sum with a whole number counts in the lowest bits.
_SHIFT = 1.5 * 2**52 + 1


@subroutine
def _last_word(address: int, length: int) -> int:
    """A short text at the very end of its buffer, where a whole word cannot be read."""
    word = 0
    for i in range(length):
        word |= int(np.int64(octets(address)[i])) << (8 * i)
    return word


@inline
def _ends(address: int, length: int, limit: int) -> tuple[int, int]:
    if address + 8 > limit:
        word = _last_word(address, length)
        return word, word
    mask = pick(length < 8, (1 << (8 * length & 63)) - 1, -1)
    head, tail = ints(address)[0] & mask, ints(address + max(length - 8, 0))[0] & mask
    return hash_bytes(length, address, length) if length > INLINE_BYTES else head, tail


@subroutine
def _same_bytes(a: int, b: int, length: int) -> bool:
    differences = 0
    for i in range(length):
        differences |= octets(a)[i] ^ octets(b)[i]
    return differences == 0


@inline
def _find(pool: Pointer, hashed: int, head: int, tail: int, address: int, length: int) -> tuple[int, int]:
    """A text's code, or else -1 and the bucket where it belongs.

    A code that is not below the pool's count was added after this copy of its description, and counts as empty.
    """
    buckets, mask = ints(pool[TEXT_BUCKETS]), pool[TEXT_MASK]
    bucket = hashed & mask
    while True:
        at = BUCKET_SIZE * bucket
        label = buckets[at + 2]
        code = (label & _CODE_BITS) - 1
        if not 0 <= code < pool[TEXT_COUNT]:
            return -1, at
        alike = (buckets[at] == head) & (buckets[at + 1] == tail) & (label == label_of(length, code))
        if alike and (length <= INLINE_BYTES or _holds(pool, code, address, length)):
            return code, at
        bucket = (bucket + 1) & mask


@inline
def _holds(pool: Pointer, code: int, address: int, length: int) -> bool:
    return _same_bytes(pool[UTF8] + ints(pool[TEXT_OFFSETS])[code], address, length)


@inline
def _add(pool: Pointer, at: int, head: int, tail: int, address: int, length: int) -> int:
    """The new text's code, or -1 if the pool has no room for it."""
    code, offsets, buckets = int(pool[TEXT_COUNT]), ints(pool[TEXT_OFFSETS]), ints(pool[TEXT_BUCKETS])
    if 2 * code >= pool[TEXT_MASK] or offsets[code] + length > pool[UTF8_ROOM]:
        return -1
    target = octets(pool[UTF8] + offsets[code])
    for i in range(length):
        target[i] = octets(address)[i]
    offsets[code + 1] = offsets[code] + length
    buckets[at], buckets[at + 1], buckets[at + 2] = head, tail, label_of(length, code)
    pool[TEXT_COUNT] = code + 1
    return code


@kernel(writes("int64"), INT, INT, INT, INT, INT, INT, INT, writes("float64"))
def encode_texts(
    pools: NDArray[np.int64],
    growing: int,
    validity: int,
    offsets_at: int,
    utf8: int,
    shift: int,
    start: int,
    stop: int,
    out: NDArray[np.float64],
) -> int:
    """Gives codes to the pending rows of a large_string array, which comes as its buffers' addresses and its offset.

    New texts go to the `growing` pool, or stay pending if that is NONE. Returns the row at which it got full.
    """
    known, pool = ints(pools.ctypes.data + 8 * KNOWN), ints(pools.ctypes.data + 8 * growing)
    offsets, codes, work = ints(offsets_at + 8 * shift), floats(out.ctypes.data), np.empty((4, _BATCH), np.int64)
    limit = utf8 + offsets[len(out)]
    for first in range(start, stop, _BATCH):
        count = np.uint64(0)
        for row in range(first, min(first + _BATCH, stop)):
            work[0, count] = row
            count += np.uint64(codes[row] == PENDING)
        for i in range(count):
            row = work[0, i]
            length = offsets[row + 1] - offsets[row]
            head, tail = _ends(utf8 + offsets[row], length, limit)
            work[1, i], work[2, i], work[3, i] = bucket_hash(head, tail, length), head, tail
            bucket = known[TEXT_BUCKETS] + 8 * BUCKET_SIZE * (work[1, i] & known[TEXT_MASK])
            prefetch(bucket)
            prefetch(bucket + 8 * (BUCKET_SIZE - 1))
        for i in range(count):
            row, hashed, head, tail = work[0, i], work[1, i], work[2, i], work[3, i]
            if validity and not (octets(validity)[(shift + row) >> 3] >> ((shift + row) & 7)) & 1:
                codes[row] = NULL
                continue
            address, length = utf8 + offsets[row], offsets[row + 1] - offsets[row]
            code, at = _find(known, hashed, head, tail, address, length)
            if code >= 0:
                codes[row] = code
            elif growing != NONE:
                if growing == EXTRA:
                    code, at = _find(pool, hashed, head, tail, address, length)
                if code < 0:
                    code = _add(pool, at, head, tail, address, length)
                if code < 0:
                    return int(row)
                codes[row] = -1 - code if growing == EXTRA else code
    return stop


@kernel(reads("int64"), reads("float64"), writes("int64"))
def text_offsets(pools: NDArray[np.int64], codes: NDArray[np.float64], offsets: NDArray[np.int64]) -> int:
    """Where each code's text will start, and the last one end. Returns how many are null."""
    end = nulls = offsets[0] = 0
    for i in range(len(codes)):
        if math.isnan(codes[i]):
            nulls += 1
        else:
            end += text_of(ints(pools.ctypes.data), codes[i])[1]
        offsets[i + 1] = end
    return nulls


@kernel(reads("int64"), reads("float64"), writes("uint8"))
def copy_texts(pools: NDArray[np.int64], codes: NDArray[np.float64], utf8: NDArray[np.uint8]) -> None:
    target = int(np.int64(utf8.ctypes.data))
    for code in codes:
        if not math.isnan(code):
            address, length = text_of(ints(pools.ctypes.data), code)
            ints(target)[0], ints(target)[1] = ints(address)[0], ints(address)[1]
            for i in range(INLINE_BYTES, length):
                octets(target)[i] = octets(address)[i]
            target += length


@inline
def _place(code: int, places: int) -> int:
    """From its bits. Neighbouring codes get neighbouring places."""
    return int(bits_of(from_bits(code) + _SHIFT) & (places - 1))


@kernel(reads("int64", 2), reads("int64"), writes("int64"), writes("int64"))
def recall(
    memory: NDArray[np.int64], codes: NDArray[np.int64], results: NDArray[np.int64], missed: NDArray[np.int64]
) -> int:
    """`memory` has the bits of a code and of its result in each place. Lists and counts the rows that it lacks."""
    count = 0
    for row in range(len(codes)):
        at = np.uint64(_place(codes[row], len(memory)))
        results[row], missed[np.uint64(count)] = memory[at, 1], row
        count += memory[at, 0] != codes[row]
    return count


@kernel(writes("int64", 2), reads("int64"), reads("int64"))
def remember(memory: NDArray[np.int64], codes: NDArray[np.int64], results: NDArray[np.int64]) -> None:
    for i in range(len(codes)):
        at = _place(codes[i], len(memory))
        memory[at, 0], memory[at, 1] = codes[i], results[i]

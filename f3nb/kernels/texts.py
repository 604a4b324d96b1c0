"""Pools that give each distinct text a code, read straight from Arrow's buffers and written back to them."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.buckets import (
    BATCH,
    BATCH_WORDS,
    BUCKET_SIZE,
    CODE_BITS,
    Batch,
    batch_at,
    is_full,
    label_of,
    put,
    search,
)
from f3nb.kernels.hashing import hash_bytes
from f3nb.kernels.intrinsics import (
    Pointer,
    bits_of,
    floats,
    folded_product,
    from_bits,
    int32s,
    integer,
    ints,
    lowest_bit,
    octets,
    pick,
    prefetch,
)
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
# The bytes that Arrow takes to say where a text is: an offset of `string` or of `large_string`, or a view.
NARROW, WIDE, VIEW = 4, 8, 16
# A text of up to this many bytes lies in its view.
_IN_VIEW = 12
# A text of up to this many words, such as a UUID, is hashed with one product for each.
_FEW_WORDS, _SEED = 8, 0x2545F4914F6CDD1D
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
def _mask(length: int) -> int:
    return int(pick(length < 8, (1 << (8 * length & 63)) - 1, -1))


@inline
def _ends(address: int, length: int, limit: int) -> tuple[int, int]:
    if address + 8 > limit:
        word = _last_word(address, length)
        return word, word
    head, tail = ints(address)[0] & _mask(length), ints(address + max(length - 8, 0))[0] & _mask(length)
    if length > _FEW_WORDS * 8:
        return hash_bytes(length, address, length), tail
    for at in range(8, length - 8, 8):
        head += folded_product(ints(address + at)[0] ^ _SEED, _SEED + 2 * at * _SEED)
    return head, tail


@inline
def _holds(pool: Pointer, code: int, address: int, length: int) -> bool:
    """For a long text whose length and last eight bytes are those of that code's."""
    held, differences = pool[UTF8] + ints(pool[TEXT_OFFSETS])[code], integer(0)
    for word in range(length - 1 >> 3):
        differences |= ints(held)[word] ^ ints(address)[word]
    return bool(differences == 0)


@inline
def _find(pool: Pointer, batch: Batch, i: int, address: int) -> tuple[int, int]:
    """A text's code, or else -1 and the bucket where it belongs.

    A code that is not below the pool's count was added after this copy of its description, and counts as empty.
    """
    buckets, mask, length = ints(pool[TEXT_BUCKETS]), pool[TEXT_MASK], batch.tags[i]
    bucket = batch.hashes[i] & mask
    while True:
        at = BUCKET_SIZE * bucket
        label = buckets[at + 2]
        code = (label & CODE_BITS) - 1
        if not 0 <= code < pool[TEXT_COUNT]:
            return -1, at
        alike = (buckets[at] == batch.firsts[i]) & (buckets[at + 1] == batch.seconds[i]) & (label >> 32 == length)
        if alike and (length <= INLINE_BYTES or _holds(pool, code, address, length)):
            return code, at
        bucket = (bucket + 1) & mask


@subroutine
def _find_all(pool: Pointer, batch: Batch, addresses: Pointer, wanted: int, long: int) -> int:
    """Which of the wanted texts the pool has. It leaves their codes in the batch."""
    found = search(pool[TEXT_BUCKETS], pool[TEXT_MASK], pool[TEXT_COUNT], batch, wanted)
    rest = found & long
    while rest:
        i, rest = lowest_bit(rest), rest & (rest - 1)
        prefetch(pool[UTF8] + ints(pool[TEXT_OFFSETS])[batch.codes[i]])
    rest = found & long
    while rest:
        i, rest = lowest_bit(rest), rest & (rest - 1)
        if not _holds(pool, batch.codes[i], addresses[i], batch.tags[i]):
            batch.codes[i] = _find(pool, batch, i, addresses[i])[0]
            found ^= (batch.codes[i] < 0) << i
    return found


@inline
def _add(pool: Pointer, at: int, batch: Batch, i: int, address: int) -> int:
    """The new text's code, or -1 if the pool has no room for it."""
    code, offsets, buckets = int(pool[TEXT_COUNT]), ints(pool[TEXT_OFFSETS]), ints(pool[TEXT_BUCKETS])
    head, tail, length = batch.firsts[i], batch.seconds[i], batch.tags[i]
    if is_full(code, pool[TEXT_MASK]) or offsets[code] + length > pool[UTF8_ROOM]:
        return -1
    target = pool[UTF8] + offsets[code]
    for done in range(0, length - 8, 8):
        ints(target + done)[0] = ints(address + done)[0]
    ints(target + max(length - 8, 0))[0] = tail
    offsets[code + 1] = offsets[code] + length
    buckets[at], buckets[at + 1], buckets[at + 2] = head, tail, label_of(length, code)
    pool[TEXT_COUNT] = code + 1
    return code


@inline
def _bits_from(bitmap: int, start: int, count: int) -> int:
    """Up to 64 of them, and perhaps some that follow."""
    word = integer(octets(bitmap)[start >> 3]) >> (start & 7)
    for byte in range((start >> 3) + 1, (start + count + 7) >> 3):
        word |= integer(octets(bitmap)[byte]) << (8 * byte - start)
    return int(word)


@inline
def _located(layout: int, entries: int, utf8: int, row: int) -> tuple[int, int]:
    """The address and the length of a text. For views, `utf8` is where the addresses of their buffers are."""
    if layout == WIDE:
        return utf8 + ints(entries)[row], ints(entries)[row + 1] - ints(entries)[row]
    if layout == NARROW:
        return utf8 + int32s(entries)[row], integer(int32s(entries)[row + 1] - int32s(entries)[row])
    view = int32s(entries + VIEW * row)
    is_inside = view[0] <= _IN_VIEW
    elsewhere = ints(utf8)[pick(is_inside, 0, view[2])] + view[3]
    return pick(is_inside, entries + VIEW * row + 4, elsewhere), integer(view[0])


@inline
def _put_short(batch: Batch, addresses: Pointer, layout: int, entries: int, utf8: int, row: int, valid: int) -> bool:
    """Puts a whole batch, in loops that vectorise, unless a text is long. A word can be read from each one's start."""
    longest = integer(0)
    if layout == VIEW:
        for i in range(BATCH):
            # A null's view may hold anything.
            place = pick(valid >> i & 1 != 0, i, lowest_bit(valid))
            addresses[i], batch.tags[i] = _located(VIEW, entries, utf8, row + place)
    elif layout == WIDE:
        for i in range(BATCH):
            addresses[i], batch.tags[i] = _located(WIDE, entries, utf8, row + i)
    else:
        for i in range(BATCH):
            addresses[i], batch.tags[i] = _located(NARROW, entries, utf8, row + i)
    for i in range(BATCH):
        longest = max(longest, batch.tags[i])
    if longest > INLINE_BYTES:
        return False
    for i in range(BATCH):
        batch.firsts[i] = batch.seconds[i] = ints(addresses[i])[0]
    for i in range(BATCH if longest > 8 else 0):
        batch.seconds[i] = ints(addresses[i] + max(batch.tags[i] - 8, 0))[0]
    for i in range(BATCH):
        put(batch, i, batch.firsts[i] & _mask(batch.tags[i]), batch.seconds[i] & _mask(batch.tags[i]), batch.tags[i])
    return True


@kernel(writes("int64"), INT, INT, INT, INT, INT, INT, INT, INT, writes("float64"))
def encode_texts(
    pools: NDArray[np.int64],
    growing: int,
    layout: int,
    validity: int,
    entries: int,
    utf8: int,
    shift: int,
    start: int,
    stop: int,
    out: NDArray[np.float64],
) -> int:
    """Gives codes to the pending rows of an Arrow array, which comes as its buffers' addresses and its offset.

    New texts go to the `growing` pool, or stay pending if that is NONE. Returns the row at which it got full.
    """
    known, pool = ints(pools.ctypes.data + 8 * KNOWN), ints(pools.ctypes.data + 8 * growing)
    work, limit = np.empty(BATCH_WORDS + BATCH, np.int64), integer(2**63 - 1)
    batch, addresses = batch_at(work.ctypes.data), ints(work.ctypes.data + 8 * BATCH_WORDS)
    if layout != VIEW:
        address, length = _located(layout, entries, utf8, shift + len(out) - 1)
        limit = address + length
    for first in range(start, stop, BATCH):
        codes, count = floats(out.ctypes.data + 8 * first), min(BATCH, stop - first)
        wanted, long = integer(0), integer(0)
        for i in range(count):
            wanted |= (codes[i] == PENDING) << i
        is_whole = wanted == -1 and (
            layout == VIEW or _located(layout, entries, utf8, shift + first + BATCH - 1)[0] + 8 <= limit
        )
        rest = wanted & ~_bits_from(validity, shift + first, count) if validity else 0
        wanted ^= rest
        while rest:
            codes[lowest_bit(rest)], rest = NULL, rest & (rest - 1)
        if not wanted:
            continue
        is_whole = is_whole and _put_short(batch, addresses, layout, entries, utf8, shift + first, wanted)
        rest = 0 if is_whole else wanted
        while rest:
            i, rest = lowest_bit(rest), rest & (rest - 1)
            address, length = _located(layout, entries, utf8, shift + first + i)
            head, tail = _ends(address, length, limit)
            put(batch, i, head, tail, length)
            addresses[i] = address
            if length > INLINE_BYTES:
                long |= 1 << i
        found = _find_all(known, batch, addresses, -1 if is_whole else wanted, long) & wanted
        for i in range(count):
            codes[i] = batch.codes[i] if found >> i & 1 else codes[i]
        rest = wanted & ~found if growing != NONE else 0
        found = _find_all(pool, batch, addresses, rest, long) if growing == EXTRA and rest else 0
        while rest:
            i, rest = lowest_bit(rest), rest & (rest - 1)
            code = batch.codes[i]
            if not found >> i & 1:
                code, at = _find(pool, batch, i, addresses[i])
                if code < 0:
                    code = _add(pool, at, batch, i, addresses[i])
                if code < 0:
                    return int(first + i)
            codes[i] = -1 - code if growing == EXTRA else code
    work[0] = 0  # Only its address was used above, so it would otherwise be freed too early.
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

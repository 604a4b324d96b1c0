"""What the hash tables of keys and of texts share.

A bucket is three words, so that one wait for memory settles it: two of the value, then a label. The label has a
tag that is also part of the value, above the code plus one. It is zero in an empty bucket.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import Pointer, integer, ints, lowest_bit, pick, prefetch
from f3nb.kernels.jit import inline, kernel, reads, writes

BUCKET_SIZE = 3
# The values that are searched for together. A set of them is a word, with a bit for each.
BATCH = 64
CODE_BITS = 0xFFFFFFFF
# A table with more buckets than this is mostly out of the nearer caches.
_CACHED_BUCKETS = 2**14
_ODD = np.array([0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xA0761D6478BD642F, 0x2545F4914F6CDD1D], np.uint64)
_FIRST_FACTOR, _SECOND_FACTOR, _TAG_FACTOR, _LAST_FACTOR = _ODD.view(np.int64).tolist()


@inline
def _folded(word: int) -> int:
    return word ^ (word >> 32 & 0xFFFFFFFF)


@inline
def bucket_hash(first: int, second: int, tag: int) -> int:
    """Of steps that vectors have."""
    total = _folded(first) * _FIRST_FACTOR + _folded(second) * _SECOND_FACTOR + tag * _TAG_FACTOR
    return _folded(_folded(total) * _LAST_FACTOR)


@inline
def label_of(tag: int, code: int) -> int:
    return (tag << 32) + code + 1


@inline
def is_full(count: int, mask: int) -> bool:
    """A small table stays emptier, which costs little memory and settles most searches at their first bucket."""
    return (4 if mask < _CACHED_BUCKETS else 2) * count >= mask


class Batch(NamedTuple):
    """Room for what is known of each value that is searched for."""

    firsts: Pointer
    seconds: Pointer
    tags: Pointer
    hashes: Pointer
    codes: Pointer


BATCH_WORDS = BATCH * len(Batch._fields)


@inline
def batch_at(address: int) -> Batch:
    at, step = integer(address), 8 * BATCH
    return Batch(ints(at), ints(at + step), ints(at + 2 * step), ints(at + 3 * step), ints(at + 4 * step))


@inline
def put(batch: Batch, i: int, first: int, second: int, tag: int) -> None:
    batch.firsts[i], batch.seconds[i], batch.tags[i] = first, second, tag
    batch.hashes[i] = bucket_hash(first, second, tag)


@inline
def fetch_bucket(buckets: int, number: int) -> None:
    """Asks for it and the next, which may lie across two cache lines."""
    prefetch(buckets + 8 * BUCKET_SIZE * number)
    prefetch(buckets + 8 * BUCKET_SIZE * (number + 2) - 1)


@inline
def _visit(buckets: int, number: int, batch: Batch, i: int) -> None:
    """Notes the bucket's code if it holds the value, and otherwise minus two minus that code, so -1 if it is empty."""
    bucket = ints(buckets + 8 * BUCKET_SIZE * number)
    differences = (bucket[0] ^ batch.firsts[i]) | (bucket[1] ^ batch.seconds[i]) | (bucket[2] >> 32 ^ batch.tags[i])
    batch.codes[i] = pick(differences == 0, (bucket[2] & CODE_BITS) - 1, -1 - (bucket[2] & CODE_BITS))


@inline
def search(buckets: int, mask: int, count: int, batch: Batch, wanted: int) -> int:
    """Which of the wanted values have a code below `count`. It leaves those codes in the batch.

    All look at one bucket, and then those that met another value at the next. So no branch depends on a single value,
    and their waits for memory overlap.
    """
    rest = wanted if mask > _CACHED_BUCKETS else 0
    while rest:
        i, rest = lowest_bit(rest), rest & (rest - 1)
        fetch_bucket(buckets, batch.hashes[i] & mask)
    rest, step, found = wanted, integer(0), integer(0)
    if wanted == -1:
        rest, step = 0, 1
        for i in range(BATCH):
            _visit(buckets, batch.hashes[i] & mask, batch, i)
        for i in range(BATCH):
            rest |= _is_below(-2 - batch.codes[i], count) << i
    while rest:
        visiting, rest = rest, 0
        while visiting:
            i, visiting = lowest_bit(visiting), visiting & (visiting - 1)
            _visit(buckets, (batch.hashes[i] + step) & mask, batch, i)
            rest |= _is_below(-2 - batch.codes[i], count) << i
        step += 1
    for i in range(BATCH):
        found |= _is_below(batch.codes[i], count) << i
    return int(found & wanted)


@inline
def _is_below(code: int, count: int) -> bool:
    return bool(np.uint64(code) < np.uint64(count))


@kernel(reads("int64", 2), writes("int64", 2))
def rehash(old: NDArray[np.int64], new: NDArray[np.int64]) -> None:
    source, target, mask = ints(old.ctypes.data), ints(new.ctypes.data), len(new) - 1
    for start in range(0, len(old), BATCH):
        taken = integer(0)
        for i in range(min(BATCH, len(old) - start)):
            taken |= (source[BUCKET_SIZE * (start + i) + 2] != 0) << i
        while taken:
            at, taken = BUCKET_SIZE * (start + lowest_bit(taken)), taken & (taken - 1)
            first, second, label = source[at], source[at + 1], source[at + 2]
            bucket = bucket_hash(first, second, label >> 32) & mask
            while target[BUCKET_SIZE * bucket + 2]:
                bucket = (bucket + 1) & mask
            at = BUCKET_SIZE * bucket
            target[at], target[at + 1], target[at + 2] = first, second, label

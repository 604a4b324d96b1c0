"""Instructions that read text or a table of constants: sets, mappings, buckets and hashes."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels import hashing
from f3nb.kernels.intrinsics import Pointer, floats, ints
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import FIRST_ARRAY, SECOND_ARRAY, TABLE_LENGTH, THIRD_ARRAY
from f3nb.kernels.opcodes import Resource, Rows, Texts, each_row, loop
from f3nb.kernels.scalars import NULL, integer_bits, is_below, is_narrow, narrowed, text_of

# The hash state after a null. A real hash equals it once in 2^64.
_NO_HASH = -1


@inline
def _entry(table: Pointer, at: int, low: float) -> tuple[float, float]:
    """One of a table's numbers, at the precision of the value that has this low part."""
    high = floats(table[FIRST_ARRAY])[at]
    return (narrowed(high, low), low) if is_narrow(low) else (high, floats(table[SECOND_ARRAY])[at])


@inline
def at_or_below(table: Pointer, high: float, low: float) -> int:
    """How many of a sorted table's exact numbers are at or below this one."""
    start, stop = 0, table[TABLE_LENGTH]
    while start < stop:
        middle = (start + stop) >> 1
        entry_high, entry_low = _entry(table, middle, low)
        above = is_below(high, low, entry_high, entry_low)
        start, stop = (start, middle) if above else (middle + 1, stop)
    return start


@loop()
def text(rows: Rows) -> None:
    """The code of a constant text."""
    out = floats(rows.out)
    for i in range(rows.n if rows.step else 1):
        out[i] = floats(ints(rows.resources[i])[FIRST_ARRAY])[0]
    code = out[0]
    for i in range(0 if rows.step else rows.n):
        out[i] = code


@each_row()
def isin(high: float, low: float, table: Resource) -> float:
    at = at_or_below(table, high, low) - 1
    found = at >= 0 and _entry(table, at, low) == (high, low)
    return NULL if math.isnan(high) else 1.0 if found else 0.0


@each_row()
def position_among(high: float, low: float, table: Resource) -> int:
    """As the constants were given, before their texts were sorted by code. One past them if it is none, -1 if null."""
    at = at_or_below(table, high, low) - 1
    found = at >= 0 and _entry(table, at, low) == (high, low)
    return -1 if math.isnan(high) else int(floats(table[THIRD_ARRAY])[at] if found else table[TABLE_LENGTH])


@each_row()
def listed_high(at: int, table: Resource) -> float:
    return floats(table[FIRST_ARRAY])[at] if at >= 0 else NULL


@each_row()
def listed_low(at: int, table: Resource) -> float:
    return floats(table[SECOND_ARRAY])[at] if at >= 0 else 0.0


@each_row()
def bucketize(high: float, low: float, edges: Resource) -> float:
    return NULL if math.isnan(high) else at_or_below(edges, high, low)


@each_row()
def hash_number(seed: int, high: float, low: float) -> int:
    return _NO_HASH if seed == _NO_HASH or math.isnan(high) else hashing.hash_number(seed, high, low)


@each_row()
def hash_time(seed: int, high: float, low: float) -> int:
    if seed == _NO_HASH or math.isnan(high):
        return _NO_HASH
    return hashing.hash_tagged(seed, hashing.TIME_TAG, integer_bits(high, low))


@each_row()
def hash_text(seed: int, code: float, texts: Texts) -> int:
    return _NO_HASH if seed == _NO_HASH or math.isnan(code) else hashing.hash_bytes(seed, *text_of(texts, code))


@each_row()
def hash_bucket(state: int, buckets: float) -> float:
    return NULL if state == _NO_HASH else float(np.uint64(state) % np.uint64(buckets))

"""Sets of rows, as one bit for each in 64-bit words."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from f3nb.ir.node import Node
from f3nb.kernels import segments as kernels
from f3nb.runtime.arrays import Ints, Rows


def all_of(bitmaps: Mapping[Node, Ints], conditions: Sequence[Node]) -> Ints:
    return functools.reduce(np.bitwise_and, [bitmaps[condition] for condition in conditions])


def rows_of(words: Ints) -> Rows:
    rows = np.empty(64 * len(words), np.int32)
    return rows[: kernels.set_bits(words, rows)]


def permuted(words: Ints, order: Rows) -> Ints:
    """Bit i of the result is bit `order[i]`."""
    result = np.empty(-(-len(order) // 64), np.int64)
    kernels.gather_bits(words, order, result)
    return result


def bitmaps_of(sets: Sequence[Rows], total: int) -> Ints:
    """One for each of these sets of rows, out of so many."""
    bitmaps = np.zeros((len(sets), -(-total // 64)), np.int64)
    for words, rows in zip(bitmaps, sets, strict=True):
        np.bitwise_or.at(words, rows >> 6, np.int64(1) << (rows & 63).astype(np.int64))
    return bitmaps

"""Small things that the runtime's arrays share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.buckets import BUCKET_SIZE, rehash
from f3nb.kernels.layout import DESCRIPTOR_SIZE
from f3nb.kernels.segments import gather

Floats = NDArray[np.float64]
# Of float64 or float32.
AnyFloats = NDArray[Any]
Ints = NDArray[np.int64]
Rows = NDArray[np.int32]


def address(array: NDArray[Any]) -> int:
    return int(array.ctypes.data)


def descriptor(fields: dict[int, int]) -> Ints:
    row = np.zeros(DESCRIPTOR_SIZE, np.int64)
    row[list(fields)] = list(fields.values())
    return row


def gathered(values: Ints, rows: Rows) -> Ints:
    result = np.empty(len(rows), np.int64)
    gather(values, rows, result)
    return result


def shared(array: NDArray[Any]) -> NDArray[Any]:
    """Makes it read-only, so that each of its holders takes a copy with `owned` before changing it."""
    array.flags.writeable = False
    return array


def owned(array: NDArray[Any]) -> NDArray[Any]:
    return array if array.flags.writeable else array.copy()


def bytes_of(arrays: Iterable[NDArray[Any]]) -> int:
    """Counts a shared array once."""
    return sum({address(array): array.nbytes for array in arrays}.values())


def with_room(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array itself, or a copy padded with zeros. It grows by half, so that repeated growth takes linear time."""
    if length <= len(array):
        return array
    grown = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def more_buckets(buckets: Ints, times: int = 2) -> Ints:
    """A larger copy of a hash table."""
    grown = np.zeros((max(times * len(buckets), 256), BUCKET_SIZE), np.int64)
    rehash(buckets, grown)
    return grown

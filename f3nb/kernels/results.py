"""From one form of a request's float features to another."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import floats
from f3nb.kernels.jit import kernel, reads, writes


@kernel(reads("bool_"), reads("float64"), reads("float64", 2), writes("float64", 2))
def expand(
    varies: NDArray[np.bool_], shared: NDArray[np.float64], own: NDArray[np.float64], whole: NDArray[np.float64]
) -> None:
    """Each row of `whole` is the next of `own` if it varies, and else repeats the next shared value."""
    rows, taken = whole.shape[1], 0
    for feature in range(len(varies)):
        target = floats(whole.ctypes.data + 8 * rows * feature)
        if varies[feature]:
            source = floats(own.ctypes.data + 8 * rows * taken)
            for i in range(rows):
                target[i] = source[i]
            taken += 1
        else:
            value = shared[feature - taken]
            for i in range(rows):
                target[i] = value


@kernel(reads("float64"), writes("float32"))
def narrow(values: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    """What is too large becomes null, like any other infinity."""
    for i in range(len(values)):
        nearest = np.float32(values[i])
        out[i] = nearest if abs(nearest) < np.float32(math.inf) else np.float32(math.nan)

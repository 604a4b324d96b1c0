"""From one form of computed features to another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import Pointer, float32s, floats, prefetch
from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.opcodes import Rows, loop

_BYTES_AHEAD = 2048


@inline
def _narrow(values: Pointer, out: Pointer, count: int) -> None:
    """What is too large becomes null, like any other infinity."""
    for i in range(count):
        nearest = np.float32(values[i])
        out[i] = nearest if abs(nearest) < np.float32(np.inf) else np.float32(np.nan)


@loop()
def to_float32(rows: Rows) -> None:
    """Its slot must be an output of that type."""
    _narrow(floats(rows.a), float32s(rows.out), rows.n)


@kernel(reads("float64"), writes("float32"))
def narrow(values: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    _narrow(floats(values.ctypes.data), float32s(out.ctypes.data), len(values))


def _expander(dtype: str) -> Callable[..., None]:
    def expand(varies: NDArray[np.bool_], shared: NDArray[Any], own: NDArray[Any], whole: NDArray[Any]) -> None:
        """Each row of `whole` is the next of `own` if it varies, and else repeats the next shared value."""
        rows, taken = whole.shape[1], 0
        for feature in range(len(varies)):
            coming = np.int64(whole.ctypes.data) + whole.strides[0] * feature + _BYTES_AHEAD
            for line in range(coming, coming + min(whole.strides[0], _BYTES_AHEAD), 64):
                prefetch(line)
            if varies[feature]:
                for i in range(rows):
                    whole[feature, i] = own[taken, i]
                taken += 1
            else:
                value = shared[feature - taken]
                for i in range(rows):
                    whole[feature, i] = value

    expand.__qualname__ = f"expand_{dtype}"
    return kernel(reads("bool_"), reads(dtype), reads(dtype, 2), writes(dtype, 2))(expand)


EXPAND = {np.dtype(dtype): _expander(dtype) for dtype in ("float64", "float32")}


@kernel(reads("float64"), reads("float64"), INT, writes("int64"), writes("bool_"))
def join_integers(
    highs: NDArray[np.float64], lows: NDArray[np.float64], filler: int, out: NDArray[np.int64], null: NDArray[np.bool_]
) -> bool:
    """From their two parts, with the filler for null. Returns whether all are far enough inside int64 for that."""
    fit = True
    for i in range(len(highs)):
        null[i] = is_null = highs[i] != highs[i]
        out[i] = filler if is_null else int(highs[i]) + int(lows[i])
        fit &= is_null | (abs(highs[i]) < 2.0**63)
    return fit

"""Putting just some places of an array in order, in linear time."""

from __future__ import annotations

from f3nb.kernels.hashing import avalanche
from f3nb.kernels.intrinsics import Pointer, integer
from f3nb.kernels.jit import inline, subroutine

# For the ranges that wait to be sorted. The smaller half comes first, so few do.
STACK_SIZE = 2 * 32
_FEW = 8


@inline
def scattered(seed: int, start: int, stop: int) -> int:
    """A place that no pattern in the values is likely to follow."""
    return start + ((avalanche(seed) & 0xFFFFFFFF) * (stop - start) >> 32)


@inline
def _partition(values: Pointer, start: int, stop: int, pivot: float, takes_equal: bool) -> int:
    """Moves the smaller values to the front, without a branch. Returns where they end."""
    for i in range(start, stop):
        value = values[i]
        values[i], values[start] = values[start], value
        start += value <= pivot if takes_equal else value < pivot
    return start


@subroutine
def sort_part(values: Pointer, count: int, first: int, end: int, stack: Pointer) -> None:
    """A quicksort that leaves out whatever does not reach the places from `first` to `end`."""
    start, stop, top, seed = integer(0), count, 0, integer(0)
    while True:
        if start < end and stop > first and stop - start > _FEW:
            a, b = values[scattered(seed + 1, start, stop)], values[scattered(seed + 2, start, stop)]
            pivot, seed = max(min(a, b), min(max(a, b), values[scattered(seed + 3, start, stop)])), seed + 3
            middle = _partition(values, start, stop, pivot, False)
            if middle == start:
                start = _partition(values, start, stop, pivot, True)
            elif middle - start < stop - middle:
                stack[top], stack[top + 1], top, stop = middle, stop, top + 2, middle
            else:
                stack[top], stack[top + 1], top, start = start, middle, top + 2, middle
            continue
        for i in range(start + 1, stop if stop - start <= _FEW else 0):
            value, at = values[i], i
            while at > start and values[at - 1] > value:
                values[at], at = values[at - 1], at - 1
            values[at] = value
        if not top:
            return
        start, stop, top = stack[top - 2], stack[top - 1], top - 2

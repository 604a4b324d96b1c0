"""Putting just some places of an array in order, in linear time."""

from __future__ import annotations

from f3nb.kernels.hashing import avalanche
from f3nb.kernels.intrinsics import Pointer, integer
from f3nb.kernels.jit import inline, subroutine

# For the ranges that wait to be sorted. The smaller half comes first, so few do.
STACK_SIZE = 2 * 32
_FEW, _MANY = 8, 128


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


@inline
def _pivot(values: Pointer, start: int, stop: int) -> float:
    """The median of three. In a short range, a bad choice costs too little to be worth a hash."""
    a, b, c = values[start], values[(start + stop) >> 1], values[stop - 1]
    if stop - start >= _MANY:
        seed = 3 * (start << 31 | stop)
        a, b = values[scattered(seed, start, stop)], values[scattered(seed + 1, start, stop)]
        c = values[scattered(seed + 2, start, stop)]
    return float(max(min(a, b), min(max(a, b), c)))


@inline
def _sort_few(values: Pointer, start: int, stop: int) -> None:
    """By insertion, with no branch that depends on the values."""
    for i in range(start + 1, stop):
        value = values[i]
        for at in range(i, start, -1):
            values[at], value = max(values[at - 1], value), min(values[at - 1], value)
        values[start] = value


@subroutine
def sort_part(values: Pointer, count: int, first: int, end: int, stack: Pointer) -> None:
    """A quicksort that leaves out whatever does not reach the places from `first` to `end`."""
    start, stop, top = integer(0), count, 0
    while True:
        if stop - start > _FEW and start < end:
            pivot = _pivot(values, start, stop)
            middle = _partition(values, start, stop, pivot, False)
            if middle == start:
                start = _partition(values, start, stop, pivot, True)
            elif middle >= end:
                stop = middle
            elif middle <= first:
                start = middle
            elif middle - start < stop - middle:
                stack[top], stack[top + 1], top, stop = middle, stop, top + 2, middle
            else:
                stack[top], stack[top + 1], top, start = start, middle, top + 2, middle
            continue
        if start < end:
            _sort_few(values, start, stop)
        if not top:
            return
        start, stop, top = stack[top - 2], stack[top - 1], top - 2

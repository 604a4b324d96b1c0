"""When and how far the hash tables of keys and of texts grow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from f3nb.kernels import buckets

is_full: Callable[[int, int], bool] = cast("Any", buckets.is_full).py_func
# Up to this many buckets, a step costs more in calls than a table that turns out too large does in memory.
_SMALL = 2**14


def growth(size: int, added: int, done: int, left: int) -> int:
    """By what factor, after `done` rows have added so many values. While most add one, doublings are skipped."""
    if done >= 2 * added or left <= 3 * added:
        return 2
    times = 4
    while times * size < min(_SMALL, 4 * (added + left)):
        times *= 2
    return times

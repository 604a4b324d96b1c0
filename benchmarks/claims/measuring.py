"""CPU time and memory, measured finely enough to tell 3% from noise."""

from __future__ import annotations

import gc
import sys
import time
import tracemalloc
import types
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba.core.dispatcher import Dispatcher

# A shorter turn is rehearsed first, or it would measure what the last contestant left in the processor's caches.
_SHORT_SECONDS = 0.02
# Code, which the whole process shares.
_NOT_DATA = (type, types.ModuleType, types.FunctionType, Dispatcher)


class Ratio(NamedTuple):
    """The median of the rounds' ratios, and its 95% bootstrap interval."""

    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.low:.3f} to {self.high:.3f})"


def cpu_rounds(contestants: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, np.ndarray]:
    """Each contestant's CPU seconds in every round, after one to warm up. They take turns, always in one order."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    gc.disable()  # A collection would charge one contestant for the objects of all.
    try:
        is_short = min(map(_cpu_seconds, contestants.values())) < _SHORT_SECONDS
        for _ in range(rounds):
            for name, work in contestants.items():
                if is_short:
                    work()
                seconds[name].append(_cpu_seconds(work))
    finally:
        gc.enable()
    return {name: np.array(times) for name, times in seconds.items()}


def _cpu_seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def paired_ratio(seconds: np.ndarray, baseline: np.ndarray) -> Ratio:
    ratios = seconds / baseline
    medians = np.median(np.random.default_rng(0).choice(ratios, (2000, len(ratios))), axis=1)
    return Ratio(float(np.median(ratios)), *np.quantile(medians, [0.025, 0.975]).tolist())


def verdict(ratio: Ratio, floor: Ratio, margin: float) -> str:
    """Whether a contestant costs at most `margin` more. `floor` is the baseline against a second copy of itself."""
    noise = max(floor.high - 1, 1 - floor.low)
    if ratio.high <= 1 + margin and noise <= margin:
        return f"within +{margin:.0%}"
    return f"over +{margin:.0%}" if ratio.low > 1 + max(margin, noise) else "too noisy to tell"


def working_bytes(call: Callable[[], Any], result_bytes: int) -> int:
    """The most memory that a call holds at once, beside its result."""
    tracemalloc.start()
    try:
        call()
        return max(tracemalloc.get_traced_memory()[1] - result_bytes, 0)
    finally:
        tracemalloc.stop()


def held_bytes(root: object) -> int:
    """The size of all the data that an object refers to, directly or not."""
    seen, pending, total = set(), [root], 0
    while pending:
        if id(item := pending.pop()) not in seen and not isinstance(item, _NOT_DATA):
            seen.add(id(item))
            total += sys.getsizeof(item)
            pending += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return total

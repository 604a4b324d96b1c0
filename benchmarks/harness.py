"""What every benchmark shares: alternating contestants, checking that they agree, and printing figures."""

from __future__ import annotations

import argparse
import gc
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tiny", action="store_true", help="a size that only shows that everything runs and agrees")
    return parser


def is_tiny(description: str | None) -> bool:
    return bool(options(description).parse_args().tiny)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def alternate(
    contestants: Mapping[str, Callable[[], Any]], rounds: int, before_each: Callable[[], object] = gc.collect
) -> dict[str, float]:
    """Each contestant's median seconds. They take turns, so that drift in the machine's speed hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, work in contestants.items():
            before_each()
            seconds[name].append(timed(work)[0])
    return {name: statistics.median(times) for name, times in seconds.items()}


def require_agreement(ours: np.ndarray, theirs: np.ndarray, peer: str, tolerance: float = 1e-6) -> None:
    """Nulls must coincide. The tolerance is for the peers, whose running totals lose digits."""
    if ours.shape != theirs.shape:
        raise AssertionError(f"f3nb gave shape {ours.shape}, and {peer} gave {theirs.shape}")
    for column in range(ours.shape[1]):
        a, b = ours[:, column], theirs[:, column]
        if len(rows := np.flatnonzero(~np.isclose(a, b, rtol=tolerance, atol=tolerance, equal_nan=True))):
            raise AssertionError(f"Row {rows[0]} of feature {column}: f3nb gave {a[rows[0]]}, {peer} {b[rows[0]]}")


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def report(what: str, figure: str, detail: str = "") -> None:
    print(f"{what:<62} {figure:>9}   {detail}".rstrip(), flush=True)

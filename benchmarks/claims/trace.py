"""The simulation's assumptions, and the seeded trace of submissions that both pipelines replay."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass
from statistics import NormalDist

MINUTE, HOUR = 60.0, 3600.0


@dataclass(frozen=True)
class Assumptions:
    """Meta's workload is not public, so these are guesses. They were fixed before the first run: do not tune them."""

    submissions: int = 1000
    arrivals_per_hour: float = 2.0
    change_share: float = 0.2
    failure_rate: float = 0.05
    models: int = 8
    workers_per_lane: int = 2
    # Medians of log-normal durations, in seconds, and the standard deviation of their logarithms.
    standard_checks: float = 5 * MINUTE
    model_test: float = 2 * HOUR
    fix: float = 2 * HOUR
    spread: float = 0.5
    seed: int = 0


@dataclass(frozen=True)
class Submission:
    """One author's work on one feature. Times are in seconds."""

    feature: str
    at: float
    standard_checks: float
    # The model that consumes the feature, and the length of its test. A new feature has neither.
    model: str | None = None
    model_test: float = 0.0
    # If it is broken, how long its author takes from the verdict to a version that passes.
    fix: float | None = None

    @property
    def kind(self) -> str:
        return "broken" if self.fix is not None else "change" if self.model else "new"

    @property
    def checks(self) -> float:
        return self.standard_checks + self.model_test


def make_trace(assumed: Assumptions) -> list[Submission]:
    """Every submission takes the same draws whatever is assumed, so a sweep varies one thing and not the luck."""
    draw = random.Random(assumed.seed).random  # The one method whose stream Python promises to keep.

    def around(median: float) -> float:
        return float(round(median * math.exp(assumed.spread * NormalDist().inv_cdf(draw()))))

    trace, at = [], 0.0
    for number in range(assumed.submissions):
        at += round(-math.log(1 - draw()) * HOUR / assumed.arrivals_per_hour)
        is_change, is_broken = draw() < assumed.change_share, draw() < assumed.failure_rate
        model = f"model{int(draw() * assumed.models)}"
        checks, test, fix = around(assumed.standard_checks), around(assumed.model_test), around(assumed.fix)
        consumer = (model, test) if is_change else (None, 0.0)
        trace.append(Submission(f"f{number:06d}", at, checks, *consumer, fix if is_broken else None))
    return trace

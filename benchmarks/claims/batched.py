"""The baseline: features are released in batches, which wait for their slowest check and are held by a failure.

Everything else favours it. A batch starts as soon as the last one is out, any worker takes any check, model tests go
first and may overlap for one model, and only a fixed feature is checked again.
"""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Sequence

from benchmarks.claims.trace import Submission


def replay_in_batches(trace: Sequence[Submission], workers: int) -> dict[str, float]:
    """The seconds from each feature's first submission until it is live."""
    waiting, now, waits = deque(trace), 0.0, {}
    while waiting:
        now, batch = max(now, waiting[0].at), []
        while waiting and waiting[0].at <= now:
            batch.append(waiting.popleft())
        now = _all_passed(batch, now, workers)
        waits |= {submission.feature: now - submission.at for submission in batch}
    return waits


def _all_passed(batch: Sequence[Submission], start: float, workers: int) -> float:
    free_at = [start] * workers
    in_order = sorted(batch, key=lambda submission: submission.model is None)
    # When a check can start, its turn, its length, and how long the fix takes if it fails.
    ready = [(start, turn, submission.checks, submission.fix) for turn, submission in enumerate(in_order)]
    while ready:
        at, turn, seconds, fix = heapq.heappop(ready)
        verdict = max(at, free_at[0]) + seconds
        heapq.heapreplace(free_at, verdict)
        if fix is not None:
            heapq.heappush(ready, (verdict + fix, turn, seconds, None))
    return max(free_at)

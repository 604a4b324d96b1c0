"""Running a plan on data: the event index, backfills and scoring."""

from f3nb.runtime.calls.scores import CompactScores, Scores
from f3nb.runtime.runtime import Runtime

__all__ = ["CompactScores", "Runtime", "Scores"]

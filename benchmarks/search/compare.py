"""Scores feature search on a later period, against hand-written features and Featuretools' deep feature synthesis.

Every contestant has the same tables and requests, and only the learning period's labels. Its time runs from raw frames
to the features of both periods. The tasks are sized so that Featuretools takes two to five minutes on each, and the
whole about 20 minutes on two cores. Featuretools' time grows with the number of different request times, so requests
come as scheduled jobs make them, many at one time. With a time for each request it would take far longer.

getML is left out: its engine listens on every network interface, and version 1.5.1 has no setting to prevent that.
"""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.grocer.workload import plan_of
from benchmarks.harness import duration, options, report, timed
from benchmarks.search import peer
from benchmarks.search.judge import METRICS, Judge
from benchmarks.search.task import Task
from benchmarks.search.tasks import TASKS

MAX_FEATURES, BUDGET_SECONDS = 30, 120
_TINY_BUDGET_SECONDS = 2
# Of the time that a short search could have. Its features may be slower to backfill than those of the long one.
_MARGIN = 0.9


def backfill(task: Task, features: Mapping[str, f3.Expr]) -> pd.DataFrame:
    return f3.Runtime(plan_of(dict(features)), task.tables).backfill(task.requests)


def search(task: Task, seconds: float) -> Any:
    budget = pd.Timedelta(seconds=seconds).round("ms")
    labelled = task.learning.requests.assign(label=task.learning.label)
    with contextlib.redirect_stderr(io.StringIO()):  # Its progress bar would bury the figures.
        return f3.search(labelled, "label", task.sources, data=task.tables, max_features=MAX_FEATURES, budget=budget)


class Contest:
    def __init__(self, name: str, task: Task, tiny: bool) -> None:
        self.name, self.task, self.tiny = name, task, tiny
        self.judge = Judge(task, trees=20) if tiny else Judge(task)
        self.predictions: dict[str, list[np.ndarray]] = {}

    def run(self) -> None:
        self._describe()
        self._enter("hand-written", *timed(backfill, self.task, self.task.hand_written))
        _, backfilling = self._search("search", _TINY_BUDGET_SECONDS if self.tiny else BUDGET_SECONDS)
        self._compare("search", "hand-written")
        if not peer.python().exists():
            print(f"{self.name}: Featuretools was not run, since it is not installed. `make bench` installs it.")
            return

        theirs, features = peer.featuretools(self.name, self.task)
        self._enter("Featuretools", theirs, features)
        choosing, best = timed(self.judge.best, features, MAX_FEATURES)
        self._enter("Featuretools' best", theirs + choosing, best)
        budget = _TINY_BUDGET_SECONDS if self.tiny else max(_MARGIN * (theirs / 10 - backfilling), 1)
        ours, _ = self._search("short search", budget)
        report(f"{self.name}, short search: share of Featuretools' time", f"{ours / theirs:.3f}", "the aim is 0.1")
        for other in ("Featuretools", "Featuretools' best", "hand-written"):
            self._compare("short search", other)

    def _describe(self) -> None:
        learning, later = (
            f"{len(times):,} requests at {times.nunique()} times from {times.min():%Y-%m-%d} to {times.max():%Y-%m-%d}"
            for times in (self.task.learning.requests["ts"], self.task.later.requests["ts"])
        )
        print(f"{self.name}: learns from {learning}; {METRICS[self.task.kind]} of {later}", flush=True)

    def _search(self, contestant: str, budget: float) -> tuple[float, float]:
        """The seconds in all, and those of the backfill."""
        searching, found = timed(search, self.task, budget)
        backfilling, features = timed(backfill, self.task, found.features)
        detail = f" ({duration(searching)} of a budget of {duration(budget)}, then the backfill)"
        self._enter(contestant, searching + backfilling, features, detail)
        return searching + backfilling, backfilling

    def _enter(self, contestant: str, seconds: float, features: pd.DataFrame, detail: str = "") -> None:
        self.predictions[contestant] = self.judge.predictions(features)
        score = self.judge.score(self.predictions[contestant])
        detail = f"{features.shape[1]} features in {duration(seconds)}{detail}"
        report(f"{self.name}, {contestant}: score", f"{score:.4f}", detail)

    def _compare(self, contestant: str, other: str) -> None:
        ours, theirs = self.predictions[contestant], self.predictions[other]
        lead = self.judge.score(ours) - self.judge.score(theirs)
        error = self.judge.error(ours, theirs, draws=10 if self.tiny else 200)
        report(f"{self.name}, {contestant}: lead over {other}", f"{lead:+.4f}", f"standard error {error:.4f}")


def main(tiny: bool, names: Iterable[str] = TASKS) -> None:
    print("getML is not run: its engine cannot be told to listen on 127.0.0.1 only.")
    for name in names:
        Contest(name, TASKS[name](tiny), tiny).run()


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS), help="only these")
    arguments = parser.parse_args()
    main(arguments.tiny, arguments.tasks)

"""What /metrics reports."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Iterator, Mapping
from typing import Final

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from f3nb.serving.errors import StateError
from f3nb.serving.http.whole import Progress, Status, Whole
from f3nb.serving.journal.store import Journal

_SECONDS: Final = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics(Collector):
    def __init__(self, journal: Journal, whole: Whole) -> None:
        self._journal, self._whole = journal, whole
        self._last: tuple[int, int, dict[str, int]] = 0, 0, {}
        registry = CollectorRegistry()
        calls = Counter("f3nb_requests", "Calls answered.", ["route", "status"], registry=registry)
        seconds = Histogram(
            "f3nb_request_seconds", "Time to answer a call.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.scored_rows = Counter("f3nb_scored_rows", "Rows scored.", registry=registry)
        self.appended_rows = Counter("f3nb_appended_rows", "Rows appended.", ["source"], registry=registry)
        self.erased_rows = Counter("f3nb_erased_rows", "Rows erased.", registry=registry)
        self.incomplete_rows = Counter(
            "f3nb_incomplete_rows",
            "Rows appended without a column that features read.",
            ["source", "column"],
            registry=registry,
        )
        for counter in whole.logbook.counters if whole.logbook else ():
            registry.register(counter)
        self.registry = CollectorRegistry()
        for collector in (*whole.collectors(registry), self):
            self.registry.register(collector)
        # Looking up labels takes longer than counting.
        self._series = functools.cache(lambda route, status: (calls.labels(route, status), seconds.labels(route)))

    def count_call(self, route: str, status: int, seconds: float) -> None:
        counter, histogram = self._series(route, status)
        counter.inc()
        histogram.observe(seconds)

    def collect(self) -> Iterator[Metric]:
        status, progress = self._whole.status(), self._whole.progress()
        yield InfoMetricFamily("f3nb_plan", "The plan being served.", {"plan_id": status.plan_id})
        yield GaugeMetricFamily("f3nb_features", "Features in the plan.", status.features)
        yield GaugeMetricFamily("f3nb_failing_features", "Features named in every reply.", len(status.failures))
        yield CounterMetricFamily("f3nb_deploys", "Changes taken up since the start.", status.deploys)
        yield GaugeMetricFamily("f3nb_index_bytes", "Memory that the indexes take.", progress.index_bytes)
        yield from self._of_journal(progress)
        yield _gauges("f3nb_source_age_seconds", "Time since a source's newest row.", "source", self._whole.ages())
        is_failing = {task: problem is not None for task, problem in status.problems.items()}
        yield _gauges("f3nb_problem", "1 while a background task is failing.", "task", is_failing)
        if self._whole.logbook:
            yield from _of_log(status)

    def _of_journal(self, progress: Progress) -> Iterator[Metric]:
        """While its database is down, the figures are the last that it gave."""
        journal, position = self._journal, progress.position
        if not self._whole.chores["appends"].problem:
            with contextlib.suppress(StateError):
                self._last = journal.head().position, journal.database.size(), journal.letter_counts()
        head, size, letter_counts = self._last
        yield GaugeMetricFamily("f3nb_state_bytes", "Size of the stored batches and keys.", size)
        yield GaugeMetricFamily("f3nb_position", "The journal position that scores see.", position)
        yield GaugeMetricFamily("f3nb_lag_positions", "Writes that are not applied yet.", max(head - position, 0))
        seconds = time.monotonic() - progress.caught_up_at
        yield GaugeMetricFamily("f3nb_lag_seconds", "Time since the server last had all of the journal.", seconds)
        letters = CounterMetricFamily("f3nb_dead_letters", "Kafka records that did not fit.", labels=["source"])
        for source, count in letter_counts.items():
            letters.add_metric([source], count)
        yield letters


def _of_log(status: Status) -> Iterator[Metric]:
    yield GaugeMetricFamily("f3nb_shadows", "Shadows beside the plan.", len(status.shadows))
    yield GaugeMetricFamily("f3nb_failing_shadows", "Shadows that fail.", len(status.shadow_failures))
    yield GaugeMetricFamily("f3nb_drifting_features", "Features past the threshold of drift.", status.drift.drifting)
    yield _gauges(
        "f3nb_drift_score", "How far the worst features have moved, from 0 to 1.", "feature", status.drift.worst
    )


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family

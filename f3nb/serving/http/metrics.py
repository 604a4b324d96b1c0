"""What /metrics reports."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Final

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from f3nb.serving.engine.engine import Engine
from f3nb.serving.engine.feeds import Follower
from f3nb.serving.periodic import Chore

_SECONDS: Final = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics(Collector):
    def __init__(self, engine: Engine, follower: Follower, chores: Sequence[Chore]) -> None:
        self._engine, self._follower, self._chores = engine, follower, chores
        self.registry = registry = CollectorRegistry()
        calls = Counter("f3nb_requests", "Calls answered.", ["route", "status"], registry=registry)
        seconds = Histogram(
            "f3nb_request_seconds", "Time to answer a call.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.scored_rows = Counter("f3nb_scored_rows", "Rows scored.", registry=registry)
        self.appended_rows = Counter("f3nb_appended_rows", "Rows appended.", ["source"], registry=registry)
        self.incomplete_rows = Counter(
            "f3nb_incomplete_rows",
            "Rows appended without a column that features read.",
            ["source", "column"],
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)
        # Looking up labels takes longer than counting.
        self._series = functools.cache(lambda route, status: (calls.labels(route, status), seconds.labels(route)))

    def count_call(self, route: str, status: int, seconds: float) -> None:
        counter, histogram = self._series(route, status)
        counter.inc()
        histogram.observe(seconds)

    def collect(self) -> Iterator[Metric]:
        engine, served = self._engine, self._engine.served
        yield InfoMetricFamily("f3nb_plan", "The plan being served.", {"plan_id": served.plan.id})
        yield GaugeMetricFamily("f3nb_features", "Features in the plan.", len(served.plan.features))
        yield GaugeMetricFamily("f3nb_failing_features", "Features named in every reply.", len(served.failures))
        yield CounterMetricFamily("f3nb_deploys", "Changes taken up since the start.", self._follower.deploys)
        yield GaugeMetricFamily("f3nb_index_bytes", "Memory that the indexes take.", engine.index_bytes)
        yield GaugeMetricFamily("f3nb_state_bytes", "Size of the stored batches and keys.", engine.journal.size())
        problems = GaugeMetricFamily("f3nb_problem", "1 while a background task is failing.", labels=["task"])
        for chore in self._chores:
            problems.add_metric([chore.name], chore.problem is not None)
        yield problems

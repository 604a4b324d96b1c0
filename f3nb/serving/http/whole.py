"""What the routes say of the server as a whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from prometheus_client import ProcessCollector
from prometheus_client.registry import Collector

from f3nb.serving.engine.engine import Engine
from f3nb.serving.engine.feeds import Follower
from f3nb.serving.log.drift import NO_DRIFT, Drift
from f3nb.serving.log.logbook import Logbook
from f3nb.serving.periodic import Chore


class Status(NamedTuple):
    plan_id: str
    features: int
    deploys: int
    failures: Mapping[str, str]
    # For every background task, also those that work.
    problems: Mapping[str, str | None]
    shadows: Sequence[str]
    shadow_failures: Mapping[str, str]
    drift: Drift


class Progress(NamedTuple):
    position: int
    caught_up_at: float
    index_bytes: int


class Whole:
    """A server of one process. A worker has a subclass that takes in its siblings."""

    def __init__(
        self, engine: Engine, follower: Follower, chores: Sequence[Chore], logbook: Logbook | None = None
    ) -> None:
        self._engine, self._follower, self.logbook = engine, follower, logbook
        self.chores = {chore.name: chore for chore in chores}

    def status(self) -> Status:
        served, problems = self._engine.served, {name: chore.problem for name, chore in self.chores.items()}
        return Status(
            served.plan.id,
            len(served.plan.features),
            self._follower.deploys,
            served.failures,
            problems,
            list(self._engine.shadows.configs),
            self.logbook.shadow_failures() if self.logbook else {},
            self.logbook.drift() if self.logbook else NO_DRIFT,
        )

    def ages(self) -> Mapping[str, float]:
        return self._engine.progression.ages()

    def progress(self) -> Progress:
        return Progress(self._engine.position, self._engine.caught_up_at, self._engine.index_bytes)

    def collectors(self, counters: Collector) -> list[Collector]:
        """Those that report what is counted in calls, and the use of memory and CPU."""
        return [counters, ProcessCollector(registry=None)]

    async def reaches(self, position: int) -> bool:
        """Waits until all of the server has a write that this process has applied. False if that took too long."""
        return True

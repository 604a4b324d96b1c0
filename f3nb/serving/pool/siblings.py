"""A worker's view of the whole server."""

from __future__ import annotations

import asyncio
import contextlib
import os
import select
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final, NamedTuple

import orjson
from prometheus_client import ProcessCollector
from prometheus_client.core import Metric, Sample
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from f3nb.serving.engine.engine import Engine
from f3nb.serving.engine.feeds import Follower
from f3nb.serving.http.whole import Progress, Status, Whole
from f3nb.serving.log.drift import Drift, worst_of
from f3nb.serving.log.logbook import Logbook
from f3nb.serving.periodic import Chore
from f3nb.serving.pool.board import Job, Slot
from f3nb.serving.settings import SIBLING_SECONDS

_REPORT_SECONDS: Final = 0.2
# Adding up a wide plan's index holds the interpreter for milliseconds.
_MEASURE_SECONDS: Final = 5


class _Report(NamedTuple):
    status: Status
    plan_since: float
    files: Mapping[str, str]


class Siblings(Whole):
    def __init__(
        self,
        engine: Engine,
        follower: Follower,
        chores: Sequence[Chore],
        logbook: Logbook | None,
        job: Job,
        number: int,
        files: Mapping[str, str],
    ) -> None:
        self._reporting = Chore("workers", _REPORT_SECONDS, self._report)
        super().__init__(engine, follower, [*chores, self._reporting], logbook)
        self._job, self._number, self._files, self._slots = job, number, files, job.slots()
        self.slot = self._slots[number]
        self._written: _Report | None = None
        # A replacement counts on from its siblings' deploys.
        earlier = map(self._read, range(len(self._slots)))
        self._earlier_deploys = max((it.status.deploys for it in earlier if it), default=0)
        # By worker, the position that it was last waited for in vain.
        self._missed: dict[int, int] = {}

    @contextlib.contextmanager
    def joined(self) -> Iterator[None]:
        """Meanwhile, this worker has every write that a sibling acknowledges."""
        with contextlib.ExitStack() as cleanup:
            self._report()
            self._measure()
            self.slot.pid = os.getpid()
            for chore in (
                self._reporting,
                Chore("bell", 0, self._answer_bell),
                Chore("index", _MEASURE_SECONDS, self._measure),
            ):
                chore.start()
                cleanup.callback(chore.stop)
            cleanup.callback(setattr, self.slot, "pid", 0)
            self._engine.catch_up()
            yield

    def status(self) -> Status:
        """A new plan is named once all workers have it."""
        reports = [self._own(), *filter(None, map(self._read, self._others()))]
        statuses = [it.status for it in sorted(reports, key=lambda it: it.plan_since)]
        problems = dict(statuses[0].problems)
        problems |= {task: problem for it in statuses for task, problem in it.problems.items() if problem}
        if any(it.files != self._files for it in reports):
            problems["workers"] = "workers: One has read newer --data files than the others. Restart the server."
        if len(reports) < len(self._slots):
            problems["workers"] = f"workers: Only {len(reports)} of {len(self._slots)} serve. The log has the cause."
        return statuses[0]._replace(
            deploys=max(it.deploys for it in statuses),
            failures={name: reason for it in statuses for name, reason in it.failures.items()},
            problems=problems,
            shadow_failures={name: reason for it in statuses for name, reason in it.shadow_failures.items()},
            drift=worst_of([Drift(*it.drift) for it in statuses]),
        )

    def progress(self) -> Progress:
        own = Progress(self._engine.position, self._engine.caught_up_at, self.slot.index_bytes)
        every: list[Progress | Slot] = [own, *(self._slots[number] for number in self._others())]
        return Progress(
            min(it.position for it in every), min(it.caught_up_at for it in every), sum(it.index_bytes for it in every)
        )

    def collectors(self, counters: Collector) -> list[Collector]:
        """The counters are in prometheus_client's files, where those of a dead worker stay."""
        return [MultiProcessCollector(None), _Processes(self._slots)]  # type: ignore[no-untyped-call]

    async def reaches(self, position: int) -> bool:
        start, slots = time.monotonic(), self._slots
        while behind := [number for number in self._others() if slots[number].position < position]:
            for number in behind:
                with contextlib.suppress(BlockingIOError):
                    os.write(self._job.bells[number][1], b"\0")
            # One that hangs would otherwise hold up every write in turn.
            if not (awaited := [it for it in behind if slots[it].position >= self._missed.get(it, 0)]):
                return False
            if (waited := time.monotonic() - start) > SIBLING_SECONDS:
                self._missed |= dict.fromkeys(awaited, position)
                return False
            await asyncio.sleep(0.001 + waited / 8)
        return True

    def _others(self) -> list[int]:
        return [number for number, slot in enumerate(self._slots) if slot.pid and number != self._number]

    def _answer_bell(self) -> None:
        # Unlike select, poll takes any descriptor's number.
        poll, (bell, _) = select.poll(), self._job.bells[self._number]
        poll.register(bell, select.POLLIN)
        if poll.poll(_REPORT_SECONDS * 1000):
            os.read(bell, 2**16)
            self.chores["appends"].run_once()
            self.slot.position = self._engine.position

    def _own(self) -> _Report:
        status, last = super().status(), self._written
        since = last.plan_since if last and last.status.plan_id == status.plan_id else time.monotonic()
        return _Report(status._replace(deploys=self._earlier_deploys + status.deploys), since, self._files)

    def _measure(self) -> None:
        self.slot.index_bytes = self._engine.index_bytes

    def _report(self) -> None:
        self.slot.caught_up_at, self.slot.position = self._engine.caught_up_at, self._engine.position
        if (report := self._own()) != self._written:
            path = self._path(self._number)
            path.with_suffix(".partial").write_bytes(orjson.dumps(report, default=tuple))
            path.with_suffix(".partial").replace(path)
            self._written = report

    def _read(self, number: int) -> _Report | None:
        try:
            status, *rest = orjson.loads(self._path(number).read_bytes())
        except FileNotFoundError:
            return None
        return _Report(Status(*status), *rest)

    def _path(self, number: int) -> Path:
        return self._job.folder / f"{number}.json"


class _Processes(Collector):
    """Each worker's memory and CPU under its own label, since a sum would fall when one is replaced."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._slots = slots

    def collect(self) -> Iterator[Metric]:
        samples: dict[tuple[str, str, str], list[Sample]] = defaultdict(list)
        for number, slot in enumerate(self._slots, 1):
            for it in ProcessCollector(pid=slot.pid.__int__, registry=None).collect():
                labelled = [sample._replace(labels={"worker": str(number)}) for sample in it.samples]
                samples[it.name, it.documentation, it.type] += labelled
        for description, found in samples.items():
            family = Metric(*description)
            family.samples = found
            yield family

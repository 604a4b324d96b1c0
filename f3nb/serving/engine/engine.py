"""What the routes and the background tasks call: scores side by side, and changes in turn."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeAlias, TypeVar

from f3nb.data import Dataset
from f3nb.data.erasing import Key
from f3nb.errors import ConfigError, DataError, F3Error
from f3nb.runtime import Scores
from f3nb.runtime.allocators import Growth, release_freed_memory
from f3nb.runtime.runtime import mark_of, shadows_of
from f3nb.runtime.shadows import Shadows, label
from f3nb.serving.engine.erasing import Erased, erase, require_columns
from f3nb.serving.engine.grouping import SharedTurns, Stored, Waiting
from f3nb.serving.engine.posted import Posted
from f3nb.serving.engine.replica import Replica
from f3nb.serving.engine.served import Served
from f3nb.serving.engine.sources import Sources
from f3nb.serving.engine.trimming import trim
from f3nb.serving.engine.writer import Post, Writer
from f3nb.serving.journal.records import Receipt
from f3nb.serving.journal.store import Journal
from f3nb.serving.settings import Settings

if TYPE_CHECKING:
    from f3nb.export import Snapshot

_SLOW_SCORE_SECONDS: Final = 0.5
# How many slow scores in a row a batch lets pass. Without an end, a steady flow of them would keep it out for good.
_MOST_WAITS: Final = 4
Result = TypeVar("Result")
Select: TypeAlias = Callable[[Served], tuple[str, ...] | None]


class Answer(NamedTuple):
    """Scores, with the plan that gave them, the features that were asked for, and the position that they saw."""

    scores: Scores
    served: Served
    selection: tuple[str, ...] | None
    position: int


class _Erasing(NamedTuple):
    key: Key
    needs_source: bool


class Engine:
    def __init__(self, snapshot: Snapshot, files: Mapping[str, Dataset], journal: Journal, settings: Settings) -> None:
        self.journal, self._settings = journal, settings
        # When it was last known to have everything in the journal, by the monotonic clock.
        self.caught_up_at = time.monotonic()
        self.sources = Sources(files, journal, settings)
        self._writing = threading.Lock()
        self._no_rows_wait = threading.Event()
        self._no_rows_wait.set()
        self._scores_under_way: set[threading.Lock] = set()
        release_freed_memory()
        self._replica = Replica(snapshot, self.sources, settings, self._outwait_scores)
        release_freed_memory()
        self._runtime, self._writer = self._replica.runtime, Writer(self._replica)
        self.progression, self.has_shadows = self._replica.progression, settings.log is not None
        self._posts: SharedTurns[Post, Stored] = SharedTurns(self._settle_posts)
        self._erasures: SharedTurns[_Erasing, Erased] = SharedTurns(self._settle_erasures)
        self._growth = Growth()

    @property
    def served(self) -> Served:
        return self._replica.served

    @property
    def position(self) -> int:
        """Every score that starts now sees the journal up to here."""
        return self._replica.position

    @property
    def index_bytes(self) -> int:
        return self._runtime.index_bytes

    @property
    def shadows(self) -> Shadows:
        return shadows_of(self._runtime)

    def horizons(self) -> Mapping[str, int]:
        """For each source that retention has cut, the time from which it is complete."""
        return self.sources.horizons

    def score(
        self, request: Mapping[str, Any], candidates: Mapping[str, Any] | None, select: Select, dtype: str = "float64"
    ) -> Answer:
        """Scores the features that `select` picks from the plan. A call that a deploy overtakes starts again."""
        replica = self._replica
        while True:
            served, position = replica.served, replica.position
            selection = select(served)
            try:
                scores = self._score(request, candidates, selection, dtype)
            except F3Error:
                if self._runtime.plan.id == served.plan.id:
                    raise
            else:
                if scores.plan_id == served.plan.id:
                    # Writes that change nothing in the runtime leave no mark.
                    return Answer(scores, served, selection, max(position, mark_of(scores)))
            with replica.published:
                if replica.served is served:
                    replica.published.wait(0.1)

    def score_shadows(self, request: Mapping[str, Any], candidates: Mapping[str, Any] | None) -> tuple[Shadows, Scores]:
        """Each one that runs, under its `label`, and at the same position its live version, under its name."""
        self._no_rows_wait.wait()  # Or they would wait for this too, and hold back every score meanwhile.
        while True:
            shadows, plan = self.shadows, self._runtime.plan
            running, live = shadows.running, plan.configs
            names = (*map(label, running.values()), *(name for name in running if name in live))
            try:
                return shadows, self._score(request, candidates, names, "float64")
            except ConfigError:
                if self.shadows is shadows and self._runtime.plan is plan:
                    raise

    def if_idle(self, score: Callable[[], Result]) -> Result | None:
        """Calls it only if it cannot have to wait."""
        if not self._writing.acquire(blocking=False):
            return None
        try:
            return score()
        finally:
            self._writing.release()

    def _score(
        self,
        request: Mapping[str, Any],
        candidates: Mapping[str, Any] | None,
        selection: tuple[str, ...] | None,
        dtype: str,
    ) -> Scores:
        under_way = threading.Lock()
        with under_way:
            self._scores_under_way.add(under_way)
            try:
                return self._runtime.score(
                    request, candidates, time=self._settings.time, features=selection, dtype=dtype
                )
            finally:
                self._scores_under_way.remove(under_way)

    def _outwait_scores(self) -> None:
        """The runtime holds back new scores while an append waits, so slow ones are waited for here."""
        self._no_rows_wait.clear()
        for _ in range(_MOST_WAITS):
            start = time.monotonic()
            for under_way in self._scores_under_way.copy():
                with under_way:
                    pass
            if time.monotonic() - start < _SLOW_SCORE_SECONDS:
                return

    @contextlib.contextmanager
    def _write_turn(self) -> Iterator[None]:
        with self._writing:
            try:
                yield
            finally:
                self._no_rows_wait.set()

    def deploy(self, snapshot: Snapshot) -> None:
        release_freed_memory()  # What is built is too large for the holes that appends have left.
        with self._write_turn():
            self._replica.deploy(snapshot)
        release_freed_memory()

    def append(self, name: str, rows: Posted, receipt: Receipt | None) -> Stored:
        """Stores a batch whole and makes it count, unless its idempotency key already has."""
        return self._posts.take(Post(name, rows, receipt))

    def erase(self, key: Key, is_known_elsewhere: Callable[[Key], bool] = lambda _: False) -> Erased:
        """A key whose columns no source has is refused, unless something else has them."""
        try:
            return self._erasures.take(_Erasing(key, needs_source=True))
        except DataError:
            if not is_known_elsewhere(key):
                raise
        return self._erasures.take(_Erasing(key, needs_source=False))

    def catch_up(self) -> None:
        """Applies all that the journal has now. Deploys and posts get turns in between."""
        asked_at, head = time.monotonic(), self.journal.head()
        is_done = self.sources.is_at(head) and self._replica.is_whole
        while not is_done:
            with self._write_turn():
                is_done = self._replica.advance() or self.position >= head.position
            self._growth.release_if_large()
        self.caught_up_at = max(self.caught_up_at, asked_at)

    def trim(self) -> None:
        """Applies the retention to every source, even if one of them fails."""
        if self._settings.retention is not None:
            errors = trim(self.sources, self._settings.retention)
            release_freed_memory()
            self.catch_up()
            if errors:
                raise errors[0]

    def _settle_posts(self, waiting: Waiting[Post, Stored]) -> None:
        with self._write_turn():
            self._writer.settle(waiting)
        self._growth.release_if_large()

    def _settle_erasures(self, waiting: Waiting[_Erasing, Erased]) -> None:
        self.catch_up()
        for (key, needs_source), outcome in waiting:
            try:
                if needs_source:
                    require_columns(self.sources, key)
            except DataError as error:
                outcome.set_exception(error)
        if waiting := [each for each in waiting if not each[1].done()]:
            outcomes = erase(self.sources, [asked.key for asked, _ in waiting])
            self.catch_up()
            for (_, outcome), erased in zip(waiting, outcomes, strict=True):
                outcome.set_result(erased)

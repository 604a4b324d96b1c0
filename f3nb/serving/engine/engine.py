"""The runtime, its sources and the journal, kept in step through deploys, appends and trims."""

from __future__ import annotations

import dataclasses
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeAlias, TypeVar

import pyarrow as pa

from f3nb.data import Dataset
from f3nb.errors import F3Error, did_you_mean
from f3nb.ir import probes
from f3nb.ir.config import Config, make_config
from f3nb.ir.durations import SECOND
from f3nb.ir.reads import SourceReads, reads_of
from f3nb.names import folded
from f3nb.plan import Plan, link
from f3nb.runtime import Runtime, Scores
from f3nb.runtime.allocators import Growth, release_freed_memory
from f3nb.runtime.runtime import lasting_share, renew
from f3nb.serving.engine.arrivals import stamped_columns
from f3nb.serving.engine.batches import as_dataset, to_batch
from f3nb.serving.engine.grouping import Checked, Group, SharedTurns, Waiting, joined
from f3nb.serving.engine.never_known import lacking_in_files, lacking_in_state
from f3nb.serving.engine.posted import Posted
from f3nb.serving.engine.retention import Reach, Reaches, reaches_of
from f3nb.serving.engine.served import Served
from f3nb.serving.engine.source import Source
from f3nb.serving.errors import RequestError
from f3nb.serving.journal.store import Journal, Receipt
from f3nb.serving.settings import Settings

if TYPE_CHECKING:
    from f3nb.export import Snapshot

log = logging.getLogger("f3nb.serve")
_SHORTEST_RECEIPT_SECONDS: Final = 86_400
_SLOW_SCORE_SECONDS: Final = 0.5
# How many slow scores in a row a batch lets pass. Without an end, a steady flow of them would keep it out for good.
_MOST_WAITS: Final = 4
# Up to this share of the streams, keys and texts are not worth building the index again.
_FEW_LASTING: Final = 0.25
Result = TypeVar("Result")
Select: TypeAlias = Callable[[Served], tuple[str, ...] | None]


class Answer(NamedTuple):
    """Scores, with the plan that gave them and the features that were asked for."""

    scores: Scores
    served: Served
    selection: tuple[str, ...] | None


class _Post(NamedTuple):
    source: str
    rows: Posted
    receipt: Receipt | None


class _Bound(NamedTuple):
    """What the runtime has of a source: the columns it had when it was bound, and those that get stamps."""

    columns: frozenset[str]
    stamped: frozenset[str]

    def differs(self, use: SourceReads, stamped: frozenset[str]) -> bool:
        """Whether stamping these columns instead would change one that is read."""
        return not set(map(folded, self.stamped ^ stamped)).isdisjoint(map(folded, use.columns))


class Engine:
    """Scores run side by side. Deploys, appends and rebinds take turns."""

    served: Served

    def __init__(self, snapshot: Snapshot, files: Mapping[str, Dataset], journal: Journal, settings: Settings) -> None:
        self.journal, self._settings = journal, settings
        self._sources = {name: self._source(name, files.get(name)) for name in [*files, *journal.sources()]}
        self._runtime = Runtime(link([]), {}, errors="isolate")
        # The sources that the runtime has every row of.
        self._bound: dict[str, _Bound] = {}
        self._working: Mapping[str, SourceReads] = {}
        # How much of the index was keys and texts when it was last built afresh for their sake.
        self._lasting_at_best = 0.0
        self._reaches: dict[str, Reaches] = {}
        self._writing, self._published = threading.Lock(), threading.Condition()
        self._scores_under_way: set[threading.Lock] = set()
        self._posts: SharedTurns[_Post, bool] = SharedTurns(self._settle)
        self.deploy(snapshot)
        self._growth = Growth()

    @property
    def index_bytes(self) -> int:
        return self._runtime.index_bytes

    def horizons(self) -> dict[str, int]:
        """For each source that retention has cut, the time from which it is complete."""
        return {source.name: source.horizon for source in list(self._sources.values()) if source.horizon is not None}

    def score(
        self, request: Mapping[str, Any], candidates: Mapping[str, Any] | None, select: Select, dtype: str = "float64"
    ) -> Answer:
        """Scores the features that `select` picks from the plan. A call that a deploy overtakes starts again."""
        while True:
            served = self.served
            selection = select(served)
            try:
                scores = self._score(request, candidates, selection, dtype)
            except F3Error:
                if self._runtime.plan.id == served.plan.id:
                    raise
            else:
                if scores.plan_id == served.plan.id:
                    return Answer(scores, served, selection)
            with self._published:
                if self.served is served:
                    self._published.wait(0.1)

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
        for _ in range(_MOST_WAITS):
            start = time.monotonic()
            for under_way in self._scores_under_way.copy():
                with under_way:
                    pass
            if time.monotonic() - start < _SLOW_SCORE_SECONDS:
                return

    def deploy(self, snapshot: Snapshot) -> None:
        release_freed_memory()  # What is built is too large for the holes that appends have left.
        with self._writing:
            self._swap(snapshot)
        release_freed_memory()

    def append(self, name: str, rows: Posted, receipt: Receipt | None) -> bool:
        """Stores a batch whole and makes it count. False if its idempotency key already has."""
        return self._posts.take(_Post(name, rows, receipt))

    def merge(self) -> None:
        for source in list(self._sources.values()):
            source.merge()

    def trim(self) -> None:
        """Applies the retention to every source, even if one of them fails."""
        retention = self._settings.retention
        if retention is None:
            return
        self.journal.forget_receipts(max(retention / SECOND, _SHORTEST_RECEIPT_SECONDS))
        errors, shrunk = [], []
        for source in list(self._sources.values()):
            try:
                if source.trim(retention):
                    shrunk.append(source.name)
            except F3Error as error:
                errors.append(error)
        release_freed_memory()
        if shrunk:
            with self._writing:
                self._drop_trimmed(shrunk)
            release_freed_memory()
        if errors:
            raise errors[0]

    def _drop_trimmed(self, names: list[str]) -> None:
        for name in names:
            self._renew(name, self._sources[name].horizon)
        # Keys and texts stay when their rows go, and the pool of text is freed only when all sources are replaced.
        if lasting_share(self._runtime) > max(_FEW_LASTING, 2 * self._lasting_at_best):
            self._bound = {}
            self._swap(self._snapshot, also=self._sources)
            self._lasting_at_best = lasting_share(self._runtime)
        else:
            self._swap(self._snapshot, also=set(names) - self._bound.keys())

    def _renew(self, name: str, since: int | None) -> None:
        """Gives the runtime the source's rows and columns of now within its indexes, or else leaves it unbound."""
        source, bound = self._sources[name], self._bound.pop(name, None)
        if bound and renew(self._runtime, name, lambda: source.rows(source.layouts, bound.stamped), since):
            self._bound[name] = bound._replace(columns=frozenset(source.columns))

    def _source(self, name: str, file: Dataset | None) -> Source:
        return Source(name, file, self.journal, self._settings.read_options)

    def _known_source(self, name: str) -> Source:
        if name not in self._sources:
            if name not in self.served.wanted:
                hint = did_you_mean(name, sorted({*self._sources, *self.served.wanted}))
                raise RequestError(HTTPStatus.NOT_FOUND, f"There is no source {name!r}. {hint}")
            self._sources[name] = self._source(name, None)
        return self._sources[name]

    def _is_repeat(self, name: str, receipt: Receipt) -> bool:
        earlier = self.journal.receipt(name, receipt.key)
        if earlier not in (None, receipt):
            message = f"The Idempotency-Key {receipt.key!r} already brought other rows. Give each batch its own key."
            raise RequestError(HTTPStatus.CONFLICT, message, "Idempotency-Key")
        return earlier is not None

    def _settle(self, waiting: Waiting[_Post, bool]) -> None:
        """Batches that waited together share a write and an append, with the outcome that each would have alone."""
        groups: dict[str, Group] = defaultdict(Group)
        with self._writing:
            for post, outcome in waiting:
                group = groups[post.source]
                if group.has_key_of(post.receipt):
                    self._commit(post.source, group.take())
                try:
                    batch = self._check(post)
                except Exception as error:
                    outcome.set_exception(error)
                    continue
                if batch is None or not len(batch):
                    outcome.set_result(batch is not None)
                    continue
                is_routine = self._sources[post.source].is_routine(batch)
                if not (is_routine and group.has_room_for(batch)):
                    self._commit(post.source, group.take())
                group.add(Checked(batch, post.receipt, outcome))
                if not is_routine:
                    self._commit(post.source, group.take())
            for name, group in groups.items():
                self._commit(name, group.take())
        self._growth.release_if_large()

    def _check(self, post: _Post) -> pa.Table | None:
        """The rows as they are to be stored, or None if they have been."""
        name, source = post.source, self._known_source(post.source)
        if post.receipt is not None and self._is_repeat(name, post.receipt):
            return None
        if not len(post.rows):
            return pa.table({})
        working, wanted = (uses.get(name, SourceReads()) for uses in (self.served.working, self.served.wanted))
        return to_batch(post.rows, source, working, wanted)

    def _commit(self, name: str, group: Sequence[Checked]) -> None:
        if not group:
            return
        try:
            self._append(self._sources[name], joined(group), [each.receipt for each in group if each.receipt])
        except Exception as error:
            if len(group) == 1:
                group[0].outcome.set_exception(error)
                return
            for each in group:
                self._commit(name, [each])
        else:
            for each in group:
                each.outcome.set_result(True)

    def _append(self, source: Source, batch: pa.Table, receipts: list[Receipt]) -> None:
        """If it raises, nothing is stored."""
        working, wanted = self.served.working.get(source.name), self.served.wanted.get(source.name, SourceReads())
        # The runtime reads what is stored, so that a restart changes no value.
        bound = self._bound.get(source.name)
        opened = as_dataset(batch, source.columns, bound.stamped if bound else stamped_columns(source.layouts))
        known_columns, is_stored = len(source.columns), False

        def store() -> None:
            nonlocal is_stored
            self.journal.add(source.name, batch, *receipts)
            is_stored = True
            source.note_stored(batch, opened)
            if working is not None:
                self._outwait_scores()

        try:
            if working is None:
                store()
            else:
                self._runtime.append(source.name, opened, before_commit=store)
            if not set(source.columns[known_columns:]).isdisjoint(map(source.spelling, wanted.columns)):
                self._swap(self._snapshot)
        except Exception:
            if not is_stored:
                raise
            # The batch is durable, so it must be acknowledged. The next rebind reads it from the journal.
            log.exception("A stored batch of %r could not be applied.", source.name)
            self._bound.pop(source.name, None)

    def catch_up(self) -> None:
        """Binds again any source whose rows the runtime has lost track of."""
        with self._writing:
            if not self._bound.keys() >= self._working.keys():
                self._swap(self._snapshot)

    def _swap(self, snapshot: Snapshot, also: Iterable[str] = ()) -> None:
        """Runs the snapshot, binding afresh the sources that need it and those in `also`."""
        previous, failures = self._runtime.plan.configs, snapshot.failures
        plan = _linked(snapshot, failures, previous)
        # Calls wait from the runtime's swap until its description is published, so the usual one is made ahead.
        served = self._describe(snapshot, failures, plan, plan, {})
        if refused := lacking_in_files(plan, served.wanted, self._sources):
            failures = _merged([failures, refused])
            plan = _linked(snapshot, failures, previous)
            served = self._describe(snapshot, failures, plan, plan, {})
        uses = {**dict.fromkeys(also, SourceReads()), **self._working, **served.wanted}
        # The versions that run now may have to go on.
        stamped = {
            name: stamped_columns(use.layouts | self._working.get(name, use).layouts) for name, use in uses.items()
        }
        for name, use in uses.items():
            bound = self._bound.get(name)
            if bound and not bound.differs(use, stamped[name]) and self._needs_binding(name, use, stamped[name]):
                self._renew(name, None)
        data = {
            name: self._sources[name].rows(use.layouts, stamped[name])
            for name, use in uses.items()
            if self._needs_binding(name, use, stamped[name])
        }
        self._runtime.swap(plan, data, keep_working=True)
        self._snapshot = snapshot
        if unbound := self._runtime.failures:
            served = self._describe(snapshot, failures, plan, self._runtime.plan, unbound)
        if short := lacking_in_state(served.plan, served.working, self._sources):
            served = dataclasses.replace(served, failures=_merged([served.failures, short]))
        with self._published:
            self.served = served
            self._published.notify_all()

        self._working = served.working
        self._bound |= {name: _Bound(frozenset(self._sources[name].columns), stamped[name]) for name in data}
        self._bound = {name: bound for name, bound in self._bound.items() if name in served.working}
        for name, use in served.working.items():
            self._sources[name].layouts = use.layouts
        # A feature may read a column whose stamps have just left with the last one that had it as its known_at.
        for name, bound in self._bound.items():
            use = served.wanted[name]
            if bound.differs(use, stamped_columns(use.layouts)):
                self._swap(snapshot)
                break

    def _needs_binding(self, name: str, use: SourceReads, stamped: frozenset[str]) -> bool:
        """Whether the source has rows that the runtime lacks, or lacks a needed column or stamp of."""
        if (source := self._sources.get(name)) is None or not source.columns:
            return False
        source.find_fields(use.columns)
        if (bound := self._bound.get(name)) is None:
            return True
        needed = set(map(source.spelling, use.columns)).intersection(source.columns)
        return not needed <= bound.columns or bound.differs(use, stamped)

    def _describe(
        self, snapshot: Snapshot, unloaded: Mapping[str, str], asked: Plan, plan: Plan, unbound: Mapping[str, str]
    ) -> Served:
        """`plan` is what runs when `asked` is asked for and the features in `unbound` fail."""
        # A failed feature that the plan has in another version than was asked for is running its last good one.
        null = {name for name in unbound if plan.configs[name] == asked.configs[name]}
        running = plan.select(name for name in plan.features if name not in null) if null else plan
        known, configs = self._reaches, running.configs
        self._reaches = {it.digest: known.get(it.digest) or reaches_of(it) for it in configs.values()}
        reach = Reach({name: self._reaches[config.digest] for name, config in configs.items()})
        retention = self._settings.retention
        failures = _merged([unloaded, unbound, {} if retention is None else reach.beyond(retention)])
        working = reads_of(running.nodes).sources
        wanted = reads_of([*plan.nodes, *asked.nodes]).sources if unbound else working
        held_back = {name: reason for name, reason in unbound.items() if name not in null}
        null |= {name for name in unloaded if plan.configs[name] == _null_feature(name)}
        return Served(plan, snapshot.models, snapshot._model_files, failures, null, held_back, working, wanted, reach)


def _linked(snapshot: Snapshot, failed: Iterable[str], previous: Mapping[str, Config]) -> Plan:
    """With the previous version of each feature that failed."""
    stand_ins = {name: previous.get(name) or _null_feature(name) for name in failed}
    return link(config for _, config in sorted({**snapshot.configs, **stand_ins}.items()))


def _null_feature(name: str) -> Config:
    """Holds the place of a feature that has never loaded."""
    return make_config(name, probes.null())


def _merged(reasons: Sequence[Mapping[str, str]]) -> dict[str, str]:
    merged: dict[str, str] = {}
    for each in reasons:
        for name, reason in each.items():
            merged[name] = f"{merged[name]} {reason}" if name in merged else reason
    return merged

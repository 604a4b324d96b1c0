"""The runtime, kept at a position of the journal through deploys, appends, trims and erasures."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.data import Dataset
from f3nb.errors import DataError, F3Error
from f3nb.ir.reads import Layout, SourceReads
from f3nb.names import folded
from f3nb.plan import Plan, link
from f3nb.runtime import Runtime
from f3nb.runtime.allocators import release_freed_memory
from f3nb.runtime.runtime import lasting_share, mark_changes, renew, rows_of, shadows_of, swap_with_shadows
from f3nb.runtime.shadows import NO_SHADOWS, Shadows
from f3nb.serving.engine.arrivals import stamped_columns, without_notes
from f3nb.serving.engine.batches import as_dataset
from f3nb.serving.engine.describing import Describer, linked, merged
from f3nb.serving.engine.never_known import lacking_in_files, lacking_in_state
from f3nb.serving.engine.newest import Positions, Progression
from f3nb.serving.engine.served import Served
from f3nb.serving.engine.shadowing import Wants, shadow_reads
from f3nb.serving.engine.source import Source
from f3nb.serving.engine.sources import Sources
from f3nb.serving.journal.runs import layers
from f3nb.serving.settings import Settings

if TYPE_CHECKING:
    from f3nb.export import Snapshot

log = logging.getLogger("f3nb.serve")
# Up to this share of the streams, keys and texts are not worth building the index again.
_FEW_LASTING: Final = 0.25


class _Bound(NamedTuple):
    """What the runtime has of a source: the columns it had when it was bound, and those that get stamps."""

    version: int
    columns: frozenset[str]
    stamped: frozenset[str]
    replacing: frozenset[Layout]
    # Those of the stamped columns that only shadows asked for.
    for_shadows: frozenset[str]

    def has_rows_of(self, source: Source, use: SourceReads) -> bool:
        return (self.version, self.replacing) == (source.version, source.replacing(use.layouts))

    def differs(self, use: SourceReads, stamped: frozenset[str]) -> bool:
        """Whether stamping these columns instead would change one that is read."""
        return not set(map(folded, self.stamped ^ stamped)).isdisjoint(map(folded, use.columns))


def _opened(source: Source, batch: pa.Table, bound: _Bound | None) -> tuple[Dataset, Dataset]:
    """With the stamps of the live features, and with those of the shadows too."""
    stamped = stamped_columns(source.layouts)
    if bound:
        stamped = bound.stamped - (bound.for_shadows - stamped)
    opened = as_dataset(batch, source.columns, stamped)
    if bound and bound.stamped != stamped:
        with contextlib.suppress(DataError):  # The shadow then fails on the column as it is.
            return opened, as_dataset(batch, source.columns, bound.stamped)
    return opened, opened


class _NotNextError(Exception):
    """A batch was stored behind others that the runtime does not have yet."""


class Replica:
    """One thread at a time may change it."""

    served: Served

    def __init__(
        self, snapshot: Snapshot, sources: Sources, settings: Settings, before_commit: Callable[[], None]
    ) -> None:
        self.sources, self._journal, self._before_commit = sources, sources.journal, before_commit
        self.runtime = Runtime(link([]), {}, errors="isolate")
        # Every score that starts now sees at least this. It is behind the sources' while they wait to be bound.
        self.position = 0
        self.published = threading.Condition()
        self.progression = Progression()
        self._describe, self._has_shadows = Describer(settings.retention), settings.log is not None
        self._shadow_reads: Mapping[str, SourceReads] = {}
        # The sources that the runtime has every row of.
        self._bound: dict[str, _Bound] = {}
        self._working: Mapping[str, SourceReads] = {}
        # How much of the index was keys and texts when it was last built afresh for their sake.
        self._lasting_at_best = 0.0
        self.deploy(snapshot)

    @property
    def is_whole(self) -> bool:
        """Whether the runtime has all that the sources have."""
        sources = self.sources
        return (
            self.position == sources.position and self._bound.keys() >= self._working.keys() and not sources.must_skip
        )

    def repair(self) -> None:
        if not self.is_whole:
            self.deploy(self._snapshot)

    def advance(self) -> bool:
        """Takes a step towards the journal's head, and says whether that reached it."""
        self.repair()
        sources = self.sources
        with self._journal.snapshot():
            head = self._journal.head()
            has_skipped = sources.take_up_rewrites(head)
            runs, until = self._journal.tail(sources.position, head.position)
        if has_skipped:
            self.deploy(self._snapshot)
            release_freed_memory()
        for name, run in runs:
            for position, batch in run.appendable():
                # Binding a source again may have taken all of them further.
                if position > sources.position:
                    positions = run.positions if batch is run.table else np.full(len(batch), position)
                    self._follow(sources.add(name), batch, positions)
        self.position = sources.position = max(sources.position, until)
        if sources.trimmed:
            self._drop_trimmed()
        return self.position >= head.position

    def append(self, source: Source, batch: pa.Table, store: Callable[[], int]) -> int:
        """Checks a batch, has it stored, and gives its position. If it raises, `store` did not return."""
        position = 0

        def store_next() -> int:
            nonlocal position
            if (position := store()) != self.position + 1:
                raise _NotNextError
            return position

        try:
            self._apply(source, batch, store_next)
        except _NotNextError:
            pass
        except Exception:
            if not position:
                raise
            self._lose_track(source)
        return position

    def _follow(self, source: Source, batch: pa.Table, positions: Positions) -> None:
        try:
            self._apply(source, batch, lambda: int(positions[-1]), positions)
        except Exception:  # Its writer may have had another plan.
            self._lose_track(source)
            self.repair()

    def _apply(
        self, source: Source, batch: pa.Table, store: Callable[[], int], positions: Positions | None = None
    ) -> None:
        """`positions` are those of the rows, if they are of several writes."""
        bound, is_read = self._bound.get(source.name), source.name in self._working
        # The runtime reads what is stored, so that a restart changes no value.
        opened, for_runtime = _opened(source, batch, bound)
        known_columns = len(source.columns)

        def before_commit() -> None:
            position = store()
            source.learn_batch(batch, opened)
            self.sources.position = position
            of_rows = np.full(len(batch), position) if positions is None else positions
            self.progression.add(source.name, [opened], of_rows)
            mark_changes(self.runtime, position)
            if is_read or bound:
                self._before_commit()

        if is_read:
            self.runtime.append(source.name, for_runtime, before_commit=before_commit)
        else:
            before_commit()
            if bound:  # Only shadows read it, so nothing that this finds may refuse the batch.
                self.runtime.append(source.name, for_runtime)
        uses = [it[source.name] for it in (self.served.wanted, self._shadow_reads) if source.name in it]
        wanted = (source.spelling(column) for use in uses for column in use.columns)
        if (new := source.columns[known_columns:]) and not set(new).isdisjoint(wanted):
            self.deploy(self._snapshot)
        self.position = self.sources.position

    def _lose_track(self, source: Source) -> None:
        """The next binding reads the batch from the journal."""
        log.exception("A stored batch of %r could not be applied, so the source is bound again.", source.name)
        self._bound.pop(source.name, None)
        self.sources.must_skip = True

    def _drop_trimmed(self) -> None:
        names, self.sources.trimmed = self.sources.trimmed, set()
        for name in names:
            self._renew(name, self.sources.horizons.get(name))
        # Keys and texts stay when their rows go, and the pool of text is freed only when all sources are replaced.
        if lasting_share(self.runtime) > max(_FEW_LASTING, 2 * self._lasting_at_best):
            self._bound = {}
            self.deploy(self._snapshot, also=self.sources)
            self._lasting_at_best = lasting_share(self.runtime)
        else:
            self.deploy(self._snapshot, also=names - self._bound.keys())
        release_freed_memory()

    def _renew(self, name: str, since: int | None) -> None:
        """Gives the runtime the source's rows and columns of now within its indexes, or else leaves it unbound."""
        source, bound = self.sources[name], self._bound.pop(name, None)

        def read(stamped: frozenset[str]) -> Dataset:
            with self._journal.snapshot():
                return source.rows(self.sources.position, source.layouts, stamped)

        if bound and renew(self.runtime, name, lambda: read(bound.stamped), since):
            self._bound[name] = bound._replace(columns=frozenset(source.columns))

    def deploy(self, snapshot: Snapshot, also: Iterable[str] = ()) -> None:
        """Runs the snapshot, binding afresh the sources that need it and those in `also`."""
        previous, failures, sources = self.runtime.plan.configs, snapshot.failures, self.sources
        plan = linked(snapshot, failures, previous)
        # Calls wait from the runtime's swap until its description is published, so the usual one is made ahead.
        served = self._describe(snapshot, failures, plan, plan, {})
        if refused := lacking_in_files(plan, served.wanted, sources):
            failures = merged([failures, refused])
            plan = linked(snapshot, failures, previous)
            served = self._describe(snapshot, failures, plan, plan, {})
        uses = {**dict.fromkeys(also, SourceReads()), **self._working, **served.wanted}
        # The versions that run now may have to go on.
        stamped = {
            name: stamped_columns(use.layouts | self._working.get(name, use).layouts) for name, use in uses.items()
        }
        live = Wants(uses, stamped)
        shadows = live.admitted(snapshot.shadows, sources) if self._has_shadows else NO_SHADOWS
        try:
            bound_now = self._swap(plan, shadows, live)
        except Exception as error:
            if not shadows.running:
                raise
            log.exception("The shadows could not be bound, so the plan runs without them.")
            reason = f"The shadows could not be bound: {error if isinstance(error, F3Error) else repr(error)}"
            bound_now = self._swap(plan, Shadows(shadows.configs, dict.fromkeys(shadows.configs, reason)), live)
        self._snapshot = snapshot
        if unbound := self.runtime.failures:
            served = self._describe(snapshot, failures, plan, self.runtime.plan, unbound)
        if short := lacking_in_state(served.plan, served.working, sources):
            served = dataclasses.replace(served, failures=merged([served.failures, short]))
        with self.published:
            self.served = served
            self.published.notify_all()

        self._working, self.position = served.working, sources.position
        self.progression.keep_only({*served.wanted, *self._shadow_reads})
        read = {*served.working, *shadow_reads(shadows_of(self.runtime))}
        self._bound = {name: bound for name, bound in (self._bound | bound_now).items() if name in read}
        for name, use in served.working.items():
            sources[name].layouts = use.layouts
        # A feature may read a column whose stamps have just left with the last one that had it as its known_at.
        for name, bound in self._bound.items():
            if name in served.working and bound.differs(use := served.wanted[name], stamped_columns(use.layouts)):
                self.deploy(snapshot)
                break

    def _swap(self, plan: Plan, shadows: Shadows, live: Wants) -> dict[str, _Bound]:
        """Gives the sources that were bound afresh."""
        reads = shadow_reads(shadows)
        sources, (uses, stamped) = self.sources, live.with_shadows(reads)
        data = self._lacking_rows(uses, stamped)
        times = {name: use.times for name, use in uses.items() if use.times}
        self.progression.bind(sources.position, times, data, functools.partial(rows_of, self.runtime))
        mark_changes(self.runtime, sources.position)
        swap_with_shadows(self.runtime, plan, shadows, data)
        self._shadow_reads = reads
        return {
            name: _Bound(
                sources[name].version,
                frozenset(sources[name].columns),
                stamped[name],
                sources[name].replacing(uses[name].layouts),
                stamped[name].difference(live.stamped.get(name, ())),
            )
            for name in data
        }

    def _note_skipped(self, names: Iterable[str]) -> None:
        """Rows that are bound and not appended may be late too."""
        after, until = max(self.position, self.progression.position), self.sources.position
        for name in names if self.progression.take_late and after < until else ():
            for run in self._journal.rows(name, after, until):
                opened = [self.sources[name].open(layer, name) for layer in layers(without_notes(run.table))]
                self.progression.add(name, opened, run.positions)

    def _lacking_rows(
        self, uses: Mapping[str, SourceReads], stamped: Mapping[str, frozenset[str]]
    ) -> dict[str, Dataset]:
        """The journal is read only if it must be, so that most deploys work while its database is down."""
        sources = self.sources

        def lacking() -> list[str]:
            return [name for name, use in uses.items() if self._needs_binding(name, use, stamped[name])]

        for name in lacking():
            bound = self._bound.get(name)
            if bound and bound.has_rows_of(sources[name], uses[name]) and not bound.differs(uses[name], stamped[name]):
                self._renew(name, None)
        if not lacking() and not sources.must_skip:
            return {}
        with self._journal.snapshot():
            sources.take_up_rewrites(self._journal.head())
            self._note_skipped(names := lacking())
            return {name: sources[name].rows(sources.position, uses[name].layouts, stamped[name]) for name in names}

    def _needs_binding(self, name: str, use: SourceReads, stamped: frozenset[str]) -> bool:
        """Whether the source has rows that the runtime lacks, or lacks a needed column or stamp of."""
        if (source := self.sources.get(name)) is None or not source.columns:
            return False
        source.find_fields(use.columns)
        if (bound := self._bound.get(name)) is None or not bound.has_rows_of(source, use):
            return True
        needed = set(map(source.spelling, use.columns)).intersection(source.columns)
        return not needed <= bound.columns or bound.differs(use, stamped)

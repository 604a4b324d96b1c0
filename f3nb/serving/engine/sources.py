"""All sources, as they are at one position of the journal."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

from f3nb.data import Dataset
from f3nb.serving.engine.retention import Trim
from f3nb.serving.engine.source import Source
from f3nb.serving.errors import StateError
from f3nb.serving.journal.records import Head
from f3nb.serving.journal.store import Journal
from f3nb.serving.settings import Settings


class Sources(Mapping[str, Source]):
    def __init__(self, files: Mapping[str, Dataset], journal: Journal, settings: Settings) -> None:
        self.journal, self._read_options = journal, settings.read_options
        self._sources = {name: Source(name, file, journal, self._read_options) for name, file in files.items()}
        self.position = 0
        # By source, the time before which rows may have been dropped.
        self.horizons: dict[str, int] = {}
        # Those that have only lost their oldest rows, which the runtime still has.
        self.trimmed: set[str] = set()
        # Those whose columns must be learnt anew, since the rows that told of them may be gone.
        self._outdated: set[str] = set()
        # The last rewrite that is accounted for.
        self._rewritten = 0
        # Whether the way to the journal's head is to bind again, and not batch by batch.
        self.must_skip = True
        with journal.snapshot():
            head = journal.head()
            # A server that is alone gives its files their rows back, in case the retention has grown.
            self._first_trim = 0 if journal.database.is_shared else head.position + 1
            self.take_up_rewrites(head)
        self.horizons, self.trimmed = journal.horizons(), set()
        with contextlib.suppress(StateError):  # A full disk must not stop the start. The next merge tries again.
            journal.merge(is_eager=True)

    def __getitem__(self, name: str) -> Source:
        return self._sources[name]

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._sources))

    def __len__(self) -> int:
        return len(self._sources)

    def add(self, name: str) -> Source:
        """If it is not there yet."""
        known = self._sources
        return known.get(name) or known.setdefault(name, Source(name, None, self.journal, self._read_options))

    def is_at(self, head: Head) -> bool:
        return (self.position, self._rewritten) == (head.position, head.rewritten)

    def take_up_rewrites(self, head: Head) -> bool:
        """Accounts for trims and erasures, within a snapshot. True if that took the sources to its head.

        They cannot get there batch by batch, since those before a rewrite are no longer what other replicas applied.
        """
        if head.position < self.position:  # The database was restored from a backup.
            self.position, self._rewritten, self.must_skip = 0, 0, True
            self._outdated.update(self)
            for source in self.values():
                source.forget_rewrites()
        if head.rewritten != self._rewritten:
            self._apply_rewrites()
            self._rewritten = head.rewritten
        if not self.must_skip:
            return False
        for source in map(self.add, self._outdated.union(self.journal.sources(self.position))):
            source.version += 1
            if is_outdated := source.name in self._outdated:
                source.forget_batches()
            for run in self.journal.rows(source.name, 0 if is_outdated else self.position, head.position):
                source.learn_run(run)
        self.position, self.must_skip, self._outdated = head.position, False, set()
        return True

    def _apply_rewrites(self) -> None:
        journal = self.journal
        erasures, horizons = [it for _, it in journal.erasures(self._rewritten)], journal.horizons()
        rewritten = {name for name, position in journal.facts("rewritten").items() if position > self._rewritten}
        trims = {name: Trim.from_data(data) for name, data in journal.facts("trim").items()}
        self.horizons = horizons
        # Cutting indexes short takes little memory, but has steps in between that no other replica would share.
        self.must_skip |= bool(rewritten and (erasures or journal.database.is_shared))
        for source in self.values():
            if source.erase_in_file(erasures):
                source.version, self.must_skip = source.version + 1, True
        for source in map(self.add, rewritten):
            if (trim := trims.get(source.name)) and trim.position >= self._first_trim:
                source.cut_file(trim.cutoffs)
        (self._outdated if self.must_skip else self.trimmed).update(rewritten)

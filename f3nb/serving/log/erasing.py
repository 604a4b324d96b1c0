"""Takes erased keys out of the log.

A mark stands for the journal's erasures up to one of them. Each file has the mark that it was written under, so all of
its rows are of calls from before any later erasure.
"""

from __future__ import annotations

import contextlib
import hashlib
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from f3nb.data import open_dataset
from f3nb.data.values import Mask
from f3nb.errors import DataError
from f3nb.names import folded
from f3nb.serving.engine.hashed_keys import erasing
from f3nb.serving.errors import StateError
from f3nb.serving.journal.records import Erasure
from f3nb.serving.journal.store import Journal
from f3nb.serving.log.folder import Folder, locked
from f3nb.traffic.files import LogFile, encoded
from f3nb.traffic.layout import POSITION, Header

_MARK: Final = b"f3nb.erased"
# How often it looks for files that a server wrote, and did not live to check.
_LOOK_SECONDS: Final = 60
_SEARCHED_FILES: Final = 200


class Known(NamedTuple):
    """The journal's erasures at one moment."""

    erasures: Sequence[Erasure] = ()
    positions: Sequence[int] = ()
    # How many of them each mark stands for.
    counts: Mapping[str, int] = {}
    mark: str = ""

    def since(self, mark: str) -> Sequence[Erasure]:
        """All, if it is that of another journal."""
        return self.erasures[self.counts.get(mark, 0) :]

    def applied(self, table: pa.Table, header: Header) -> pa.Table:
        """New rows, without those of calls that came before an erasure of their key."""
        done, stays = (
            np.searchsorted(self.positions, table[POSITION].to_numpy(), "right"),
            np.ones(len(table), np.bool_),
        )
        for count in np.unique(done[done < len(self.erasures)]).tolist():
            if fields := _key_columns(header, table.column_names, erasures := self.erasures[count:]):
                stays[done == count] = _stays(table.select(fields.values()).filter(done == count), fields, erasures)
        return _marked(table if stays.all() else table.filter(stays), header.to_metadata(), self.mark)


class Eraser:
    def __init__(self, journal: Journal, folder: Folder) -> None:
        self._journal, self._folder, self._record = journal, folder, folder.erasures / "checked.json"
        self._known: tuple[int, Known] = 0, Known()
        # By file name, the last mark that it is known to be clean up to.
        self._marks: dict[str, str] = {}
        self._swept, self._swept_at, self._sweeping = "", 0.0, threading.Lock()

    def known(self) -> Known:
        (seen, known), rewritten = self._known, self._journal.head().rewritten
        if rewritten != seen:
            found, digest, counts, mark = self._journal.erasures(0), hashlib.blake2b(digest_size=16), {}, ""
            for count, (position, erasure) in enumerate(found, 1):
                digest.update(orjson.dumps([position, erasure.hashes]))
                counts[mark := digest.hexdigest()] = count
            known = Known([it for _, it in found], [at for at, _ in found], counts, mark)
            self._known = rewritten, known
        return known

    def last_known(self) -> Known:
        """Logging goes on while the journal's database is down. A sweep makes up for it."""
        try:
            return self.known()
        except StateError:
            return self._known[1]

    def is_at(self, known: Known) -> bool:
        return self.last_known().mark == known.mark

    def written(self, file: LogFile, mark: str) -> None:
        """A store has no lock to keep an erasure from coming while a file is on its way."""
        if mark:
            self._marks[file.location.name] = mark
        if (known := self.last_known()).mark != mark:
            with contextlib.suppress(DataError):  # A sweep tries again, and says what is wrong.
                self._clean(file, known)

    def keep_up(self) -> None:
        if self.last_known().mark != self._swept or time.monotonic() - self._swept_at > _LOOK_SECONDS:
            self.sweep(self.last_known)

    def sweep(self, read: Callable[[], Known]) -> None:
        """Applies all erasures so far to all files. One that cannot be cleaned stops no other."""
        with self._sweeping:
            known, errors = read(), list[DataError]()
            if known.mark:
                with locked(self._folder.erasures):
                    errors = self._sweep(known)
            if errors:
                raise errors[0]
            self._swept, self._swept_at = known.mark, time.monotonic()

    def has_fields(self, names: Collection[str]) -> bool:
        """Whether one of the newest files has them all."""
        for file in reversed(self._folder.log.row_files()[-_SEARCHED_FILES:]):
            with contextlib.suppress(DataError), file.opened() as parquet:
                if parquet is not None:
                    fields = file.header_of(schema := parquet.schema_arrow).fields_among(schema.names)
                    if set(map(folded, names)) <= set(map(folded, fields)):
                        return True
        return False

    def _sweep(self, known: Known) -> list[DataError]:
        files = {file.location.name: file for file in self._folder.row_files()}
        recorded, errors = self._recorded(), []
        for name in self._marks.copy().keys() - files.keys():
            del self._marks[name]
        for name, file in files.items():
            marks = self._marks.get(name, ""), recorded.get(name, "")
            self._marks[name] = max(marks, key=lambda mark: known.counts.get(mark, 0))
            if self._marks[name] != known.mark:
                try:
                    self._clean(file, known)
                except DataError as error:
                    errors.append(error)
        if (marks_now := {name: self._marks[name] for name in files}) != recorded:
            with contextlib.suppress(DataError):  # It only saves work.
                self._folder.put(self._record, orjson.dumps(marks_now))
        return errors

    def _recorded(self) -> dict[str, str]:
        """It only saves work, so one that is missing or damaged says nothing."""
        with contextlib.suppress(OSError, ValueError, AttributeError):
            return {name: str(mark) for name, mark in orjson.loads(self._record.read_bytes()).items()}
        return {}

    def _clean(self, file: LogFile, known: Known) -> None:
        # What it wrote may have replaced what another server wrote for a later erasure.
        while self._rewrite(file, known) and (later := self.last_known()).mark != known.mark:
            known = later
        self._marks[file.location.name] = known.mark

    def _rewrite(self, file: LogFile, known: Known) -> bool:
        """False if it has no row to erase, which takes only the keys' columns to find out."""
        with file.opened() as parquet:
            if parquet is None:
                return False
            metadata = (schema := parquet.schema_arrow).metadata or {}
            own = metadata.get(_MARK, b"").decode(errors="replace")
            if own and own not in known.counts:  # It may be of a later erasure, and not of another journal.
                known = self.known()
            if not (erasures := known.since(own)):
                return False
            if not (fields := _key_columns(file.header_of(schema), schema.names, erasures)):
                return False
            if (stays := _stays(parquet.read(fields.values()).select(fields.values()), fields, erasures)).all():
                return False
            rest = _marked(parquet.read().filter(stays), metadata, known.mark)
        self._folder.replace(file, encoded(rest) if len(rest) else None)
        return True


def _key_columns(header: Header, columns: Sequence[str], erasures: Sequence[Erasure]) -> dict[str, str]:
    wanted = {folded(name) for erasure in erasures for name in erasure.hashes}
    return {name: column for name, column in header.fields_among(columns).items() if folded(name) in wanted}


def _stays(columns: pa.Table, fields: Mapping[str, str], erasures: Sequence[Erasure]) -> Mask:
    return erasing([open_dataset(columns.rename_columns(list(fields)))], erasures) < 0


def _marked(table: pa.Table, metadata: Mapping[bytes, bytes], mark: str) -> pa.Table:
    return table.replace_schema_metadata({**metadata, _MARK: mark.encode()})

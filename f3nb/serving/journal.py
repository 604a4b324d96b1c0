"""Appended rows and their idempotency keys, in one SQLite file.

SQLite brings what a hand-made log would have to: a commit that is whole and on disk, recovery from a torn write, and
a lock that ends with its process.
"""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple

import pyarrow as pa

from f3nb.serving.errors import StateError

FORMAT: Final = 1
FILE: Final = "events.sqlite"
_RUN_BATCHES: Final = 1000
_RUN_BYTES: Final = 4 * 2**20
_SCHEMA: Final = f"""
BEGIN;
CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, arrow BLOB NOT NULL);
CREATE INDEX batches_by_source ON batches (source, id);
CREATE TABLE receipts (
    source TEXT NOT NULL, key TEXT NOT NULL, digest BLOB NOT NULL, received REAL NOT NULL, PRIMARY KEY (source, key)
) WITHOUT ROWID;
CREATE INDEX receipts_by_age ON receipts (received);
CREATE TABLE horizons (source TEXT PRIMARY KEY, nanoseconds INTEGER NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Receipt(NamedTuple):
    """An idempotency key, and the digest of the rows that came with it."""

    key: str
    digest: bytes


class Run(NamedTuple):
    """Batches that follow each other in one source and have the same columns."""

    first: int
    last: int
    table: pa.Table


class Journal:
    """Threads may share one. Without a folder, it lives in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        try:
            if folder is not None:
                folder.mkdir(parents=True, exist_ok=True)
            path = folder / FILE if folder else ":memory:"
            self._database = sqlite3.connect(path, timeout=0, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise StateError(f"Cannot keep state in {str(folder)!r}: {error}. Give --state a folder.") from None
        try:
            self._prepare()
        except StateError:
            self._database.close()
            raise

    def _prepare(self) -> None:
        with self._transaction() as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise StateError(f"{self._name} has format {found}, but this f3nb reads {FORMAT}. Upgrade f3nb.")
            for pragma in (
                "auto_vacuum = FULL",
                "journal_mode = WAL",
                f"journal_size_limit = {_RUN_BYTES}",
                "synchronous = FULL",
                "fullfsync = ON",
            ):
                database.execute(f"PRAGMA {pragma}")
            database.executescript("BEGIN EXCLUSIVE; COMMIT;" if found else _SCHEMA)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @property
    def is_durable(self) -> bool:
        return self._folder is not None

    def size(self) -> int:
        """In bytes."""
        with self._transaction() as database:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(database.execute(query).fetchone()[0])

    def sources(self) -> list[str]:
        with self._transaction() as database:
            return [name for (name,) in database.execute("SELECT DISTINCT source FROM batches")]

    def add(self, source: str, table: pa.Table, receipt: Receipt | None) -> None:
        """When this returns, the rows and the receipt are on disk. If it raises, neither is."""
        arrow = _encode(table)
        with self._transaction() as database:
            database.execute("INSERT INTO batches (source, arrow) VALUES (?, ?)", (source, arrow))
            if receipt is not None:
                database.execute("INSERT INTO receipts VALUES (?, ?, ?, ?)", (source, *receipt, time.time()))

    def receipt(self, source: str, key: str) -> Receipt | None:
        with self._transaction() as database:
            query = "SELECT key, digest FROM receipts WHERE source = ? AND key = ?"
            found = database.execute(query, (source, key)).fetchone()
        return None if found is None else Receipt(*found)

    def forget_receipts(self, older_than_seconds: float) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM receipts WHERE received < ?", (time.time() - older_than_seconds,))

    def runs(self, source: str) -> list[Run]:
        """A source's rows in the order of their arrival. `add` may go on meanwhile, but `replace` may not."""
        runs: list[Run] = []
        waiting: list[tuple[int, pa.Table]] = []
        size = 0
        for batch_id, arrow in self._batches(source):
            table = self._decode(arrow)
            if waiting and (table.schema != waiting[0][1].schema or len(waiting) == _RUN_BATCHES or size > _RUN_BYTES):
                runs.append(_joined(waiting))
                waiting, size = [], 0
            waiting.append((batch_id, table))
            size += len(arrow)
        return [*runs, _joined(waiting)] if waiting else runs

    def replace(self, source: str, run: Run, horizon: int | None) -> None:
        """Stores `run.table` in place of the run's batches, and notes that rows before `horizon` may be gone."""
        arrow = _encode(run.table)
        with self._transaction() as database:
            query = "DELETE FROM batches WHERE source = ? AND id BETWEEN ? AND ?"
            database.execute(query, (source, run.first, run.last))
            if run.table.num_rows:
                database.execute("INSERT INTO batches VALUES (?, ?, ?)", (run.last, source, arrow))
            if horizon is not None:
                database.execute("INSERT OR REPLACE INTO horizons VALUES (?, ?)", (source, horizon))

    def horizon(self, source: str) -> int | None:
        with self._transaction() as database:
            found = database.execute("SELECT nanoseconds FROM horizons WHERE source = ?", (source,)).fetchone()
        return None if found is None else int(found[0])

    def _batches(self, source: str) -> Iterator[tuple[int, bytes]]:
        """Reads a page at a time, so that a long read holds up no append."""
        query = "SELECT id, arrow FROM batches WHERE source = ? AND id > ? ORDER BY id LIMIT 64"
        after = 0
        while True:
            with self._transaction() as database:
                page = database.execute(query, (source, after)).fetchall()
            if not page:
                return
            yield from page
            after = page[-1][0]

    def _decode(self, arrow: bytes) -> pa.Table:
        try:
            table = pa.ipc.open_stream(arrow).read_all()
            table.validate(full=True)
        except (pa.ArrowException, OSError) as error:
            raise StateError(f"{self._name} holds a damaged batch ({error}). Restore it from a backup.") from None
        return table

    @property
    def _name(self) -> str:
        return "The state in memory" if self._folder is None else f"The state in {str(self._folder)!r}"

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise StateError(f"{self._name} is in use by another server. Give each its own --state.") from None
            raise StateError(f"{self._name} cannot be used: {error}. Check the disk and {FILE}.") from None


def _encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _joined(batches: list[tuple[int, pa.Table]]) -> Run:
    return Run(batches[0][0], batches[-1][0], pa.concat_tables([table for _, table in batches]).combine_chunks())

"""Appended rows and their idempotency keys, in one SQLite file.

SQLite brings what a hand-made log would have to: a commit that is whole and on disk, recovery from a torn write, and
a lock that ends with its process.
"""

from __future__ import annotations

import contextlib
import itertools
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple

import pyarrow as pa

from f3nb.data.columns.lists import is_list_type
from f3nb.serving.errors import StateError
from f3nb.serving.journal.runs import RUN_BYTES, Batch, Run, join_batches, layers

# A file starts in format 1, which earlier versions read. It has format 2 once a batch holds lists, or repeats
# a column, as runs may.
FORMAT: Final = 2
FILE: Final = "events.sqlite"
_LAST_ID: Final = 2**63 - 1
_LEAST_FREE_BYTES: Final = 2**20
# More than a batch writes besides its rows.
_BOOKKEEPING_BYTES: Final = 2**16
_SCHEMA: Final = """
BEGIN;
CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, arrow BLOB NOT NULL);
CREATE INDEX batches_by_source ON batches (source, id);
CREATE TABLE receipts (
    source TEXT NOT NULL, key TEXT NOT NULL, digest BLOB NOT NULL, received REAL NOT NULL, PRIMARY KEY (source, key)
) WITHOUT ROWID;
CREATE INDEX receipts_by_age ON receipts (received);
CREATE TABLE horizons (source TEXT PRIMARY KEY, nanoseconds INTEGER NOT NULL);
PRAGMA user_version = 1;
COMMIT;
"""


class Receipt(NamedTuple):
    """An idempotency key, and the digest of the rows that came with it."""

    key: str
    digest: bytes


class Journal:
    """Threads may share one. Without a folder, it lives in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        # The size of the last batch, if it could not be written.
        self._refused_bytes = 0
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
            if not found:  # Setting it writes, and a server must start on a full disk too.
                database.execute("PRAGMA auto_vacuum = FULL")
            for pragma in (
                "journal_mode = WAL",
                f"journal_size_limit = {RUN_BYTES}",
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

    def add(self, source: str, table: pa.Table, *receipts: Receipt) -> None:
        """When this returns, the rows and the receipts are on disk. If it raises, none is."""
        arrow = _encode(table)
        try:
            with self._transaction() as database:
                database.execute("INSERT INTO batches (source, arrow) VALUES (?, ?)", (source, arrow))
                if any(map(is_list_type, table.schema.types)):
                    database.execute(f"PRAGMA user_version = {FORMAT}")
                for receipt in receipts:
                    database.execute("INSERT INTO receipts VALUES (?, ?, ?, ?)", (source, *receipt, time.time()))
        except StateError:
            self._refused_bytes = len(arrow)
            raise
        self._refused_bytes = 0

    def check(self) -> None:
        """Raises while batches cannot be stored, or soon cannot. It writes only after one was refused."""
        if self._folder is not None and (free := shutil.disk_usage(self._folder).free) < _LEAST_FREE_BYTES:
            raise StateError(f"{self._name} is on a full disk, with {free:,} bytes left. Free some space.")
        if size := self._refused_bytes:
            with self._transaction() as database:
                # Each commits by itself. Together, they would write nothing.
                database.execute("DROP TABLE IF EXISTS probe")
                database.execute("CREATE TABLE probe AS SELECT zeroblob(?)", (size + _BOOKKEEPING_BYTES,))
                database.execute("DROP TABLE probe")
            self._refused_bytes = 0

    def receipt(self, source: str, key: str) -> Receipt | None:
        with self._transaction() as database:
            query = "SELECT key, digest FROM receipts WHERE source = ? AND key = ?"
            found = database.execute(query, (source, key)).fetchone()
        return None if found is None else Receipt(*found)

    def forget_receipts(self, older_than_seconds: float) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM receipts WHERE received < ?", (time.time() - older_than_seconds,))

    def runs(self, source: str, after: int = 0, until: int = _LAST_ID) -> Iterator[Run]:
        """A source's rows in the order of their arrival, each run read only when it is asked for.

        Meanwhile `add` may go on, and so may `replace` for the runs that have come.
        """
        return join_batches(self._batches(source, after, until))

    def replace(self, source: str, run: Run, horizon: int | None) -> None:
        """Stores `run.table` in place of the run's batches, and notes that rows before `horizon` may be gone."""
        arrow = _encode(run.table)
        with self._transaction() as database:
            query = "DELETE FROM batches WHERE source = ? AND id BETWEEN ? AND ?"
            database.execute(query, (source, run.first, run.last))
            if run.table.num_rows:
                database.execute("INSERT INTO batches VALUES (?, ?, ?)", (run.last, source, arrow))
            if len(layers(run.table)) > 1:
                database.execute(f"PRAGMA user_version = {FORMAT}")
            if horizon is not None:
                database.execute("INSERT OR REPLACE INTO horizons VALUES (?, ?)", (source, horizon))

    def horizon(self, source: str) -> int | None:
        with self._transaction() as database:
            found = database.execute("SELECT nanoseconds FROM horizons WHERE source = ?", (source,)).fetchone()
        return None if found is None else int(found[0])

    def _batches(self, source: str, after: int, until: int) -> Iterator[Batch]:
        """Reads a page at a time, so that a long read holds up no append."""
        rest = "FROM batches WHERE source = ? AND id > ? AND id <= ? ORDER BY id LIMIT ?"
        while True:
            with self._transaction() as database:
                sizes = database.execute(f"SELECT length(arrow) {rest}", (source, after, until, 64)).fetchall()
                count = 1 + sum(total < RUN_BYTES for total in itertools.accumulate(size for (size,) in sizes))
                page = database.execute(f"SELECT id, arrow {rest}", (source, after, until, count)).fetchall()
            if not page:
                return
            yield from (Batch(number, self._decode(arrow), len(arrow)) for number, arrow in page)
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


def _encode(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue())

"""Transactions and the clock. All that differs between SQLite and PostgreSQL is in this file."""

from __future__ import annotations

import functools
import itertools
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, ColumnElement, Connection, Engine, bindparam, create_engine, event, inspect, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from f3nb.release.records import NoRegistryError, RegistryError
from f3nb.release.store import schema
from f3nb.release.store.location import describe, parse_location, sqlite_path

T = TypeVar("T")

_PATIENCE_SECONDS = 120
_CHECKPOINT_SECONDS = 2
# How long an erasure waits for transactions that can still read what it deleted.
_READERS_SECONDS = 30
_OLDEST_SQLITE = (3, 35)  # The first with RETURNING.
_MIGRATION_LOCK = 0xF3B
# Nothing is set for the session, which behind a pooler is another client's by the next transaction.
# The timeout frees the lock of a machine that vanishes in the middle of a change.
_POSTGRES_BEGIN = "SET TRANSACTION ISOLATION LEVEL {}; SET LOCAL idle_in_transaction_session_timeout = '60s'"
_LOCK = select(schema.registry.c.id).with_for_update()
_VERSION = text(f"SELECT version_num FROM {schema.VERSION_TABLE}")
_SERVER_TIME = text("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
_HISTORY_GUARD = "f3nb_no_update"
_NEXT_TRANSACTION = text("SELECT (txid_current() % 4294967296)::text")
_HAS_OLDER_TRANSACTIONS = text(
    "SELECT count(*) > 0 FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL "
    "AND greatest(age(backend_xmin), age(backend_xid)) > age(CAST(:since AS xid))"
)
_TABLE_FILE = text("SELECT pg_relation_filenode(CAST(:table AS regclass))")
_alembic_is_not_thread_safe = threading.Lock()


class Database:
    """`clock` gives seconds, and stands in for the database's own clock in simulations."""

    def __init__(
        self, location: str | os.PathLike[str], *, create: bool = True, clock: Callable[[], float] | None = None
    ) -> None:
        url = parse_location(location)
        self.location = describe(url)
        self._clock, self._path, self._process = clock, sqlite_path(url), os.getpid()
        self._engine = self._sqlite_engine(url, self._path, create) if self._path else self._postgres_engine(url)
        weakref.finalize(self, _dispose, self._engine, self._process)
        self._migrate(create)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction that sees one state of the registry throughout, and waits for no writer."""
        with self._transaction("BEGIN" if self._path else _POSTGRES_BEGIN.format("REPEATABLE READ")) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction during which nobody else writes."""
        with self._exclusive() as connection:
            connection.execute(_LOCK)
            # A newer f3nb may have migrated it since this process opened it.
            if (version := connection.scalar(_VERSION)) not in schema.USABLE_VERSIONS:
                raise self._too_new(version)
            yield connection

    def now(self, connection: Connection) -> int:
        """Microseconds on the one clock that all workers share."""
        if self._clock:
            return round(self._clock() * 1e6)
        # SQLite is shared only within a machine, whose clock it would read, but more coarsely.
        return time.time_ns() // 1000 if self._path else int(connection.execute(_SERVER_TIME).scalar_one())

    def require_newest(self, connection: Connection, what: str) -> None:
        if (version := connection.scalar(_VERSION)) != schema.NEWEST_MIGRATION:
            raise RegistryError(
                f"The registry at {self.location} has version {version}, which cannot hold {what}, and this role "
                "may not migrate it. Have the owner of its tables open it once with this f3nb."
            )

    def give_back_space(self) -> None:
        """Returns the room of deleted blobs to the disk. PostgreSQL keeps some of it, for the next ones."""
        if not self._path:
            with self._transaction(None) as connection:
                connection.exec_driver_sql(f"VACUUM {schema.blobs.name}")
            return
        with self._transaction(None) as connection:
            if connection.exec_driver_sql("PRAGMA freelist_count").scalar():
                connection.exec_driver_sql("VACUUM")
            # If a reader outlasts it, a later checkpoint shrinks the file.
            _checkpoint(connection)

    def overwrite_deleted(self) -> None:
        """Writes the tables that can hold rows' values anew, so that their files keep nothing that was deleted."""
        with self._transaction(None) as connection:
            if self._path:
                connection.exec_driver_sql("VACUUM")
                self._outlast_readers(lambda: _checkpoint(connection))
                return
            # A deleted row is copied for as long as a transaction may see it.
            since = {"since": connection.scalar(_NEXT_TRANSACTION)}
            self._outlast_readers(lambda: not connection.scalar(_HAS_OLDER_TRANSACTIONS, since))
            for table in (schema.blobs, schema.releases, schema.transitions):
                before = connection.scalar(_TABLE_FILE, {"table": table.name})
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table.name}")
                # Without the right to, it only warns.
                if connection.scalar(_TABLE_FILE, {"table": table.name}) == before:
                    raise self._bytes_remain(f"this role may not vacuum {table.name}", "as the tables' owner")

    @contextmanager
    def editing_history(self, connection: Connection) -> Iterator[None]:
        """Lifts the guard against updates inside one writing transaction, whose failure restores it too."""
        if self._path:
            restore = connection.scalar(text("SELECT sql FROM sqlite_master WHERE name = :it"), {"it": _HISTORY_GUARD})
            connection.exec_driver_sql(f"DROP TRIGGER {_HISTORY_GUARD}")
        else:
            restore = f"ALTER TABLE {schema.transitions.name} ENABLE TRIGGER {_HISTORY_GUARD}"
            connection.exec_driver_sql(restore.replace("ENABLE", "DISABLE"))
        yield
        connection.exec_driver_sql(restore)

    def _outlast_readers(self, have_ended: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _READERS_SECONDS
        while not have_ended():
            if time.monotonic() > deadline:
                raise self._bytes_remain("an older transaction is still open", "once that has ended")
            time.sleep(0.05)

    def _bytes_remain(self, cause: str, when: str) -> RegistryError:
        return RegistryError(
            f"The rows are gone from the registry at {self.location}, but their bytes may still be in its files, "
            f"because {cause}. Erase again {when}."
        )

    def _exclusive(self) -> Any:
        return self._transaction("BEGIN IMMEDIATE" if self._path else _POSTGRES_BEGIN.format("READ COMMITTED"))

    @contextmanager
    def _transaction(self, begin: str | None) -> Iterator[Connection]:
        """Without `begin`, each statement stands alone."""
        if self._process != os.getpid():  # Connections must not be shared with a forked parent.
            self._engine.dispose(close=False)
            self._process = os.getpid()
        try:
            engine = (
                self._engine if begin or self._path else self._engine.execution_options(isolation_level="AUTOCOMMIT")
            )
            with engine.begin() as connection:
                if begin:
                    connection.exec_driver_sql(begin)
                yield connection
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise RegistryError(
                f"Cannot use the registry at {self.location}: {cause}. Check the location and your access to it."
            ) from None

    def _sqlite_engine(self, url: URL, path: Path, create: bool) -> Engine:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise RegistryError(
                f"A registry needs SQLite 3.35 or newer, but this Python has {sqlite3.sqlite_version}. "
                "Use a Python with a newer one, such as conda-forge's or uv's, or keep the registry in PostgreSQL."
            )
        try:
            if not create and not path.exists():
                raise self._absent()
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RegistryError(f"Cannot make a registry at {path}: {error.strerror}. Give another path.") from None
        engine = create_engine(url, connect_args={"timeout": _PATIENCE_SECONDS}, max_overflow=-1)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine

    def _postgres_engine(self, url: URL) -> Engine:
        # Prepared statements belong to a session too.
        options: dict[str, Any] = {"prepare_threshold": None, "client_encoding": "utf8"}
        if "connect_timeout" not in url.query:
            options["connect_timeout"] = 10
        try:
            return create_engine(url, connect_args=options, pool_pre_ping=True, max_overflow=-1)
        except ArgumentError:
            raise RegistryError(f"The hosts and ports of {self.location} do not pair up. Give each a port.") from None

    def _migrate(self, create: bool) -> None:
        with self.reading() as connection:
            version = _version(connection)
            if version is None:
                if not create:
                    raise self._absent()
                self._check_encoding(connection)
        if version != schema.NEWEST_MIGRATION:
            try:
                self._upgrade()
            except RegistryError:
                if version not in schema.USABLE_VERSIONS:
                    raise

    def _check_encoding(self, connection: Connection) -> None:
        if not self._path and (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
            raise RegistryError(
                f"The database at {self.location} has the encoding {encoding}, but a registry needs UTF8 to hold any "
                "text. Make one with: CREATE DATABASE name ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0"
            )

    def _upgrade(self) -> None:
        # Alembic takes a while to import, and most registries are up to date.
        from alembic import command, config, util

        with _alembic_is_not_thread_safe, self._exclusive() as connection:
            if not self._path:
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "f3nb.release.store:migrations")
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise self._too_new(_version(connection)) from None

    def _absent(self) -> RegistryError:
        return NoRegistryError(f"There is no registry at {self.location}. Check the location.")

    def _too_new(self, version: str | None) -> RegistryError:
        return RegistryError(
            f"The registry at {self.location} has version {version}, "
            f"but this f3nb reads up to {schema.NEWEST_MIGRATION}. Upgrade f3nb."
        )


def in_batches(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Lists short enough for an IN clause."""
    remaining = iter(values)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def rows_among(connection: Connection, query: Any, column: ColumnElement[Any], values: Iterable[Any]) -> list[Any]:
    """The query's rows in which a column has one of the values, however many those are."""
    return [row for batch in in_batches(values) for row in connection.execute(_among(query, column), {"among": batch})]


@functools.lru_cache(maxsize=64)
def _among(query: Any, column: ColumnElement[Any]) -> Any:
    """Building a statement costs more than running it."""
    return query.where(column.in_(bindparam("among", expanding=True)))


def _checkpoint(connection: Connection) -> bool:
    """Whether SQLite's log was emptied. Writers wait while this waits for readers."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_SECONDS * 1000}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")


def _version(connection: Connection) -> str | None:
    return connection.scalar(_VERSION) if inspect(connection).has_table(schema.VERSION_TABLE) else None


def _dispose(engine: Any, process: int) -> None:
    engine.dispose(close=process == os.getpid())


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would begin transactions too late, and never for reads.
    connection.execute("PRAGMA foreign_keys = ON")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # Processes that create one file at once can be refused here without the usual wait.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)

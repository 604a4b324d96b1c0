"""Appended rows in one order, with their idempotency keys and offsets, and what was trimmed or erased."""

from __future__ import annotations

import itertools
import json
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Final

import pyarrow as pa

from f3nb.data.columns.lists import is_list_type
from f3nb.errors import require
from f3nb.serving.errors import StateError
from f3nb.serving.journal.database import Database, Statement
from f3nb.serving.journal.records import Erasure, Head, Letter, Receipt, Span
from f3nb.serving.journal.runs import MANY_ROWS, RUN_BYTES, Batch, Run, encode, in_order, join_batches, layers
from f3nb.serving.journal.sqlite import SQLite

_LAST_ID: Final = 2**63 - 1
_PAGE: Final = 256
_MERGE_EVERY: Final = 256
_RUNS_IN_A_MERGE: Final = 8
_FORGOTTEN_AT_ONCE: Final = 10_000
_NO_OFFSET: Final = -1
# Where the writer is out of date, a null breaks a constraint, and with it the whole write.
_MOVE_HEAD: Final = """UPDATE @head SET position = CASE WHEN ? BETWEEN shaped AND position THEN position + 1 END,
    shaped = CASE WHEN ? THEN shaped ELSE position + 1 END"""
_ADD_SPANS: Final = """INSERT INTO @offsets SELECT ?, column1, column2, column3, CASE WHEN column3 < 0 OR EXISTS (
    SELECT 1 FROM @offsets WHERE (source, topic, part) = (?, column1, column2)) THEN column4 END, column5
    FROM @head, {} WHERE true
    ON CONFLICT (source, topic, part) DO UPDATE SET first_offset = excluded.first_offset,
    next_offset = CASE WHEN @offsets.next_offset = excluded.first_offset THEN excluded.next_offset END,
    letters = @offsets.letters + excluded.letters"""


class Journal:
    """In a folder, in PostgreSQL if it is given text, or else in memory. Threads may share one.

    A batch's ID is the position of its write. Merged batches are stored under the last of their IDs.
    """

    def __init__(self, location: Path | str | None, *, is_shared: bool = False, admits_readers: bool = False) -> None:
        """A folder is for one process, unless all open it as shared. Readers open it as shared too."""
        self.database: Database
        if isinstance(location, str):
            require("psycopg", "postgres")
            from f3nb.serving.journal.postgres import PostgreSQL

            self.database = PostgreSQL(location)
        else:
            if admits_readers:  # This fails if another has it.
                SQLite(location, is_shared=False, is_exclusive=True).close()
            self.database = SQLite(location, is_shared=is_shared, is_exclusive=not (is_shared or admits_readers))
        self._read, self._write = self.database.read, self.database.write
        # By source, how many small batches this process knows of, and how many of those have been through a merge.
        self._small: Counter[str] = Counter()
        self._merged: Counter[str] = Counter()
        # By source, the ID up to which no batch is worth merging.
        self._settled: dict[str, int] = {}

    def close(self) -> None:
        self.database.close()

    def head(self) -> Head:
        return Head(*self._read("SELECT position, shaped, rewritten FROM @head")[0])

    def add(
        self,
        source: str,
        table: pa.Table,
        *,
        seen: int,
        is_routine: bool,
        receipts: Sequence[Receipt] = (),
        spans: Sequence[Span] = (),
        letters: Sequence[Letter] = (),
    ) -> int:
        """Stores all of it or none, and gives its position. After an UnreachableError, either may be so.

        `seen` is the position up to which the table was checked against earlier ones. It is an OvertakenError if a
        later one was not routine, if a receipt's key is taken, or if a span does not start at the stored offset.
        """
        steps: list[Statement] = []

        def insert(sql: str, common: Sequence[Any], rows: Sequence[Sequence[Any]]) -> None:
            if rows:
                values = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
                steps.append((sql.format(f"(VALUES {values}) AS given"), [*common, *itertools.chain(*rows)]))

        if len(table):
            steps.append(("INSERT INTO @batches SELECT position, ?, ? FROM @head", (source, encode(table))))
        now, position = time.time(), ", position" * self.database.receipts_have_positions
        insert(f"INSERT INTO @receipts SELECT ?, given.*, ?{position} FROM @head, {{}}", (source, now), receipts)
        counts = Counter(letter[:2] for letter in letters)
        moves = [(*it[:2], _NO_OFFSET if it.first is None else it.first, it.next, counts[it[:2]]) for it in spans]
        insert(_ADD_SPANS, (source, source), moves)
        numbered = [
            (number, source, now, *it._replace(reason=it.reason.replace("\0", r"\0")))
            for number, it in enumerate(letters)
        ]
        insert("INSERT INTO @letters SELECT position, given.* FROM @head, {}", (), numbered)
        has_lists = any(map(is_list_type, table.schema.types))
        written = self.database.append((_MOVE_HEAD, (seen, is_routine)), steps, 2 if has_lists else 1)
        if 0 < len(table) < MANY_ROWS:
            self._want_merge(source, written, 1)
        return written

    def snapshot(self) -> AbstractContextManager[None]:
        """Meanwhile, this thread reads one state of the journal."""
        return self.database.snapshot()

    def sources(self, after: int = 0) -> list[str]:
        """Those that have rows from after a position."""
        return [name for (name,) in self._read("SELECT DISTINCT source FROM @batches WHERE id > ?", after)]

    def rows(self, source: str, after: int, until: int) -> Iterator[Run]:
        """A source's rows between two positions, in order, each run read only when it is asked for."""
        [(last,)] = self._read("SELECT min(id) FROM @batches WHERE source = ? AND id >= ?", source, until)
        for run in self.runs(source, after, last or until):
            if run.is_worth_merging:
                self._want_merge(source, run.first, run.batches)
            yield run.between(after, until)

    def tail(self, after: int, head: int) -> tuple[list[tuple[str, Run]], int]:
        """The next rows of all sources in their order, and the position that they lead to. It needs a snapshot."""
        page = self._page("id > ?", after)
        until = page[-1][0] if page else head
        if page and until < head:  # A later batch may have been merged with earlier ones.
            next_ids = "SELECT min(id) FROM @batches WHERE id > ? GROUP BY source"
            page += self._read(f"SELECT id, source, arrow FROM @batches WHERE id IN ({next_ids})", until)
        batches = defaultdict(list)
        for number, source, arrow in page:
            batches[source].append(self._batch(number, arrow))
        runs = [(name, run.between(after, until)) for name, each in batches.items() for run in join_batches(each)]
        return list(in_order(runs)), until

    def receipts(self, source: str, keys: Collection[str]) -> dict[str, tuple[Receipt, int]]:
        """Those that are stored, each with a position from which its batch counts."""
        position = "batch" if self.database.receipts_have_positions else "(SELECT position FROM @head)"
        query = (
            f"SELECT key, digest, {position} FROM @receipts WHERE source = ? AND key IN ({', '.join('?' * len(keys))})"
        )
        return {key: (Receipt(key, digest), at) for key, digest, at in self._read(query, source, *keys)}

    def forget(self, older_than_seconds: float) -> None:
        """Drops old receipts and dead letters."""
        before = time.time() - older_than_seconds
        for table in ("@receipts", "@letters"):
            # A few at a time, since a statement has a time limit.
            old = f"SELECT received FROM {table} WHERE received < ? LIMIT ?"
            while self._read(old, before, 1):
                self._write(f"DELETE FROM {table} WHERE received IN ({old})", before, _FORGOTTEN_AT_ONCE)

    def offsets(self, source: str) -> dict[tuple[str, int], int]:
        """By topic and partition, the offset to read next."""
        found = self._read("SELECT topic, part, next_offset FROM @offsets WHERE source = ?", source)
        return {(topic, partition): offset for topic, partition, offset in found}

    def letters(self, after: int = 0) -> Iterator[tuple[tuple[int, int], str, Letter]]:
        """The dead letters from after a position, oldest first, each with its ID and its source."""
        query = """SELECT id, number, source, topic, part, record_offset, reason, record FROM @letters
            WHERE (id, number) > (?, ?) ORDER BY id, number LIMIT ?"""
        last = after + 1, -1
        while page := self._read(query, *last, _PAGE):
            yield from (((id_, number), source, Letter(*rest)) for id_, number, source, *rest in page)
            last = page[-1][:2]

    def letter_counts(self) -> dict[str, int]:
        """By source, how many records have ever become dead letters."""
        found = self._read("SELECT source, sum(letters) FROM @offsets GROUP BY source")
        return {source: int(count) for source, count in found}

    def facts(self, name: str) -> dict[str, Any]:
        """By source, what was recorded under that name."""
        found = self._read("SELECT source, value FROM @facts WHERE name = ?", name)
        return {source: json.loads(value) for source, value in found}

    def record(self, name: str, source: str, value: Any, *, replaces: bool = True) -> None:
        conflict = "UPDATE SET value = excluded.value" if replaces else "NOTHING"
        query = f"INSERT INTO @facts VALUES (?, ?, ?) ON CONFLICT (name, source) DO {conflict}"
        self._write(query, name, source, json.dumps(value))

    def horizons(self) -> dict[str, int]:
        """By source, the time before which rows may be gone."""
        return dict(self._read("SELECT source, nanoseconds FROM @horizons"))

    def erasures(self, after: int) -> list[tuple[int, Erasure]]:
        """Each with its position, in an order that never changes."""
        return [
            (position, Erasure(salt, {name: tuple(it) for name, it in json.loads(hashes).items()}))
            for position, hashes, salt in sorted(
                self._read("SELECT id, hashes, salt FROM @erasures WHERE id > ?", after)
            )
        ]

    def salt(self) -> bytes | None:
        """That of the erasures so far."""
        return next((salt for (salt,) in self._read("SELECT salt FROM @erasures LIMIT 1")), None)

    def merge(self, *, is_eager: bool = False) -> None:
        """Joins small batches once there are many, which changes no row and no position."""
        for source, small in self._small.copy().items():
            if small - self._merged[source] >= (1 if is_eager else _MERGE_EVERY) and self._merge(source):
                self._merged[source] = small

    # What follows is for a rewrite, and counts from its end.

    def rewriting(self, *, waits: bool = True) -> AbstractContextManager[bool]:
        """Meanwhile, nobody else changes stored batches, though more may be added. False if it would have to wait."""
        return self.database.rewriting(waits=waits)

    def runs(self, source: str, after: int = 0, until: int = _LAST_ID) -> Iterator[Run]:
        """The batches with those IDs, whole. Those that have come may be replaced meanwhile."""
        return join_batches(self._batches(source, after, until))

    def replace(self, source: str, run: Run) -> None:
        """Stores the run in place of its batches."""
        self._write("DELETE FROM @batches WHERE source = ? AND id BETWEEN ? AND ?", source, run.first, run.last)
        if run.table.num_columns:
            self._write("INSERT INTO @batches VALUES (?, ?, ?)", run.last, source, encode(run.stored_table()))
        if len(layers(run.table)) > 1:
            self.database.require_format(2)

    def set_horizon(self, source: str, horizon: int) -> None:
        query = "INSERT INTO @horizons VALUES (?, ?) ON CONFLICT (source) DO UPDATE SET nanoseconds = ?"
        self._write(query, source, horizon, horizon)

    def drop_letter(self, id_: tuple[int, int]) -> None:
        self._write("DELETE FROM @letters WHERE id = ? AND number = ?", *id_)

    def publish(self, sources: Iterable[str], erasures: Iterable[Erasure] = ()) -> int:
        """Gives the rewrite of these sources a position."""
        self.database.hold_appends()
        self._write("UPDATE @head SET position = position + 1, shaped = position + 1, rewritten = position + 1")
        position = self.head().position
        for source in sources:
            self.record("rewritten", source, position)
        for salt, hashes in erasures:
            query = "INSERT INTO @erasures VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            self._write(query, position, salt, json.dumps(hashes))
            self.database.require_format(3)
        return position

    def _want_merge(self, source: str, first: int, batches: int) -> None:
        self._small[source] += batches
        self._settled[source] = min(self._settled.get(source, first), first - 1)

    def _merge(self, source: str) -> bool:
        """False if another rewrite is under way."""
        runs, until = _RUNS_IN_A_MERGE, self.head().position
        while runs == _RUNS_IN_A_MERGE:
            runs, settled = 0, self._settled[source]
            with self.rewriting(waits=False) as is_free:
                if not is_free:
                    return False
                for run in itertools.islice(self.runs(source, settled, until), _RUNS_IN_A_MERGE):
                    if run.is_worth_merging:
                        self.replace(source, run)
                    # The last run may have room for more.
                    runs, settled = runs + 1, run.first - 1
            self._settled[source] = settled
        return True

    def _batches(self, source: str, after: int, until: int) -> Iterator[Batch]:
        while page := self._page("source = ? AND id > ? AND id <= ?", source, after, until):
            yield from (self._batch(number, arrow) for number, _, arrow in page)
            after = page[-1][0]

    def _page(self, condition: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """About a run's worth of batches, so that a long read takes little memory and holds up no append."""
        rest = f"FROM @batches WHERE {condition} ORDER BY id LIMIT ?"
        sizes = [size for (size,) in self._read(f"SELECT length(arrow) {rest}", *parameters, _PAGE)]
        count = 1 + sum(total < RUN_BYTES for total in itertools.accumulate(sizes))
        return self._read(f"SELECT id, source, arrow {rest}", *parameters, count) if sizes else []

    def _batch(self, number: int, arrow: bytes) -> Batch:
        try:
            table = pa.ipc.open_stream(arrow).read_all()
            table.validate(full=True)
        except (pa.ArrowException, OSError) as error:
            name = self.database.name
            raise StateError(f"{name} holds a damaged batch ({error}). Restore it from a backup.") from None
        return Batch(number, table, len(arrow))

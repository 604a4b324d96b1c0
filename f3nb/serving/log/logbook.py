"""Takes calls from the request path, and has two threads bring them to the log.

The first computes their shadows before more rows arrive. Only the second writes, so only it can hang.
"""

from __future__ import annotations

import functools
import itertools
import logging
import random
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from http import HTTPStatus
from typing import Any, Final, TypeVar

from f3nb.data.erasing import Key
from f3nb.data.values import NO_TIME
from f3nb.errors import DataError, F3Error
from f3nb.ir.reads import reads_of
from f3nb.names import folded
from f3nb.plan import Plan
from f3nb.serving.engine.engine import Engine
from f3nb.serving.errors import RequestError
from f3nb.serving.log.calls import Call, Entry, times_of, without
from f3nb.serving.log.counters import Counters, Drop
from f3nb.serving.log.drift import Drift, Sample
from f3nb.serving.log.erasing import Eraser
from f3nb.serving.log.fields import Habits, OddFieldsError, fields_of
from f3nb.serving.log.folder import Folder
from f3nb.serving.log.late import LateRows
from f3nb.serving.log.shadows import Shadower
from f3nb.serving.log.tables import Pack, packed
from f3nb.serving.periodic import Chore
from f3nb.serving.settings import MAX_LOG_BUFFER, SECONDS_FOR_THE_LOG, Settings
from f3nb.traffic.files import encoded
from f3nb.traffic.layout import horizon_column, newest_column

log = logging.getLogger("f3nb.serve")
_TICK_SECONDS: Final = 0.1
_COMPARE_SECONDS: Final = 1
# How long a row waits for others. It doubles with each write, and starts again with a deploy.
_FIRST_WAIT, _LONGEST_WAIT = 2.0, 60.0
_HANG_SECONDS: Final = 20
_RETRY_SECONDS: Final = 5
Item = TypeVar("Item")


class Logbook:
    def __init__(self, engine: Engine, folder: Folder, settings: Settings) -> None:
        assert settings.log
        self._engine, self._folder, self._settings, self._share = engine, folder, settings, settings.log.share
        self.counters = counters = Counters()
        self._eraser, self._shadower = Eraser(engine.journal, folder), Shadower(engine, counters)
        self._habits, self._sample, self._late = Habits(), Sample(), LateRows(counters, folder.late_bytes)
        engine.progression.take_late = self._late.add
        self._calls: deque[tuple[Call, int]] = deque()
        self._entries: deque[Entry] = deque()
        # The bytes of all calls that are neither written nor dropped, and how many one write takes.
        self._size, self._batch_size = 0, min(MAX_LOG_BUFFER // 4, folder.max_bytes // 4)
        self._counting, self._preparing, self._writing = threading.Lock(), threading.Lock(), threading.Lock()
        self._reads: tuple[str, Mapping[str, Set[str]]] = "", {}
        self._versions: object = None
        self._wait, self._compared_at, self._overflowed_at = _FIRST_WAIT, 0.0, -_LONGEST_WAIT
        self._waiting_since: float | None = None
        self._writing_since: float | None = None
        # The last write's error and its time.
        self._failure: tuple[Exception, float] | None = None
        self._writer = Chore("log", _TICK_SECONDS, self._write_if_due)
        self.chores = [
            Chore("log-buffer", _TICK_SECONDS, self._prepare),
            self._writer,
            Chore("log-erasures", 1, self._eraser.keep_up),
        ]

    def draws(self) -> bool:
        return random.random() < self._share

    def expect(self, request: Mapping[str, Any], candidates: Mapping[str, Any] | None) -> None:
        """Before a drawn call is scored, so that no row which it lacks passes unnoted."""
        latest, progression = int(times_of(request, candidates, self._settings.time).max()), self._engine.progression
        with self._counting:
            progression.latest_request = max(progression.latest_request or NO_TIME, latest)

    def add(self, call: Call, values: int) -> None:
        """Never waits, and never raises. `values` is the size of the reply."""
        try:
            size = call.size(values, len(self._engine.shadows.configs), self._settings.time)
        except TypeError:  # Nested too deeply.
            return self._drop(Drop.FIELDS, call.rows)
        if size > MAX_LOG_BUFFER:
            return self._drop(Drop.SIZE, call.rows)
        with self._counting:
            if self._size + size <= MAX_LOG_BUFFER:
                self._size += size
                return self._calls.append((call, size))
        self._overflowed_at = time.monotonic()
        return self._drop(Drop.BUFFER, call.rows)

    def shadow_failures(self) -> Mapping[str, str]:
        return self._shadower.failures()

    def drift(self) -> Drift:
        return self._sample.drift

    def has_fields(self, key: Key) -> bool:
        """Whether calls have its columns."""
        self._take_calls()
        read = self._fields_read(self._engine.served.plan)
        return all(name in self._habits or folded(name) in read for name in key) or self._eraser.has_fields(key)

    def erase(self) -> None:
        """Takes the journal's erasures out of the files. Rows that wait lose theirs when they are written."""
        try:
            self._eraser.known()
            self._eraser.sweep()
        except DataError as error:
            message = f"The erasure is stored, but has not reached all of the log. {error} Then send it again."
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, message) from None

    def close(self) -> None:
        """Writes all that waits, unless that hangs."""

        def finish() -> None:
            self._take_calls()
            self._write()

        thread = threading.Thread(target=Chore("log", 0, finish).run_once, daemon=True)
        thread.start()
        thread.join(SECONDS_FOR_THE_LOG)

    def _drop(self, reason: Drop, rows: int) -> None:
        self.counters.dropped.labels(reason).inc(rows)

    def _free(self, size: int) -> None:
        with self._counting:
            self._size -= size

    def _prepare(self) -> None:
        self._take_calls()
        if (now := time.monotonic()) - self._compared_at > _COMPARE_SECONDS:
            with self._preparing:
                self._sample.follow(self._engine.served.plan)
                self._sample.compare()
            self._compared_at = now
        if (since := self._writing_since) is not None and now - since > _HANG_SECONDS:
            self._writer.report(
                F3Error(f"A write has taken over {_HANG_SECONDS} seconds. Check the disk or the store.")
            )
        if now - self._overflowed_at < _LONGEST_WAIT:
            raise F3Error("Calls come faster than they are written, so some are not logged. Lower --log-share.")

    def _take_calls(self) -> None:
        with self._preparing:
            for call, size in _drained(self._calls):
                try:
                    entry = self._entry(call, size)
                    self._sample.follow(self._engine.served.plan)
                    self._sample.add(entry)
                except Exception as error:
                    if not (is_odd := isinstance(error, OddFieldsError)):
                        log.exception("A call could not be logged.")
                    self._drop(Drop.FIELDS if is_odd else Drop.ERROR, call.rows)
                    self._free(size)
                else:
                    self._entries.append(entry)

    def _entry(self, call: Call, size: int) -> Entry:
        plan, name = call.served.plan, self._settings.time
        given = {field: [value] for field, value in call.request.items()} | dict(call.candidates or {})
        if folded(name) in (fields := fields_of(without(given, name), self._fields_read(plan))):
            raise OddFieldsError
        shadows = self._shadower.compute(call)
        self._habits.learn(fields)
        times = times_of(call.request, call.candidates, name)
        moment = max(int(times.max()), call.logged_at)
        seen = {newest_column(source): newest.up_to(moment) for source, newest in call.newest.items()}
        if self._settings.retention is not None or call.horizons:
            seen |= {horizon_column(source): call.horizons.get(source, NO_TIME) for source in call.newest}
        return Entry(
            secrets.randbits(63),
            call.rows,
            size,
            plan.id,
            plan.configs,
            times,
            fields,
            call.features(),
            shadows,
            seen,
            call.position,
            call.logged_at,
        )

    def _fields_read(self, plan: Plan) -> Mapping[str, Set[str]]:
        """By folded name, the types that they are read as."""
        if (reads := self._reads)[0] != plan.id:
            types: dict[str, set[str]] = {}
            for name, own in reads_of(plan.nodes).fields.items():
                types.setdefault(folded(name), set()).update(own)
            reads = self._reads = plan.id, types
        return reads[1]

    def _write_if_due(self) -> None:
        now, engine = time.monotonic(), self._engine
        if (versions := (engine.served.plan.id, engine.shadows.configs)) != self._versions:
            self._versions, self._wait = versions, _FIRST_WAIT
        if self._entries or self._late:
            self._waiting_since = self._waiting_since or now
            if now - self._waiting_since >= self._wait or self._size >= self._batch_size or self._late.is_filling:
                self._waiting_since, self._wait = None, min(self._wait * (2 if self._entries else 1), _LONGEST_WAIT)
                return self._write()
        if self._failure is None:
            return None
        if now - self._failure[1] < _RETRY_SECONDS:
            raise self._failure[0].with_traceback(None)
        return self._write(checks=True)

    def _write(self, *, checks: bool = False) -> None:
        """What cannot be written is dropped, since it would only take the room of newer calls."""
        with self._writing:
            self._writing_since, self._failure = time.monotonic(), None
            if checks:
                self._attempt(self._folder.check, lambda _: None)
            if self._late:
                self._write_late()
            for batch in _batches(_drained(self._entries), self._batch_size):
                try:
                    self._write_batch(batch)
                finally:
                    self._free(sum(it.size for it in batch))
            self._writing_since = None
        if self._failure:
            raise self._failure[0]

    def _attempt(self, write: Callable[[], object], drop: Callable[[Drop], None]) -> bool:
        try:
            write()
        except Exception as error:
            if not isinstance(error, F3Error):
                log.exception("Rows could not be logged.")
            self._failure = F3Error(str(error) if isinstance(error, F3Error) else repr(error)), time.monotonic()
            drop(Drop.WRITE if isinstance(error, F3Error) else Drop.ERROR)
            return False
        return True

    def _write_late(self) -> None:
        table, counters = self._late.take(), self.counters
        if self._attempt(
            lambda: self._folder.add(encoded(table), is_late=True, is_current=lambda: True),
            lambda reason: counters.late_dropped.labels(reason).inc(len(table)),
        ):
            counters.late.inc(len(table))

    def _write_batch(self, entries: list[Entry]) -> None:
        with self._preparing:
            is_usual = [self._habits.are_usual(it.fields) for it in entries]
        packs = packed(itertools.compress(entries, is_usual))
        self._drop(Drop.FIELDS, sum(it.rows for it in entries) - sum(pack.rows for pack in packs))
        for pack in packs:
            self._attempt(functools.partial(self._write_pack, pack), functools.partial(self._drop, rows=pack.rows))

    def _write_pack(self, pack: Pack) -> None:
        whole, header = pack.table(self._habits, self._settings.time)
        file = None
        while file is None:
            known = self._eraser.last_known()
            if not len(table := known.applied(whole, header)):
                return self._drop(Drop.ERASED, pack.rows)
            if (content := encoded(table)).size > self._folder.max_bytes:
                self._drop(Drop.SIZE, pack.rows)
                message = (
                    f"One file would take {content.size:,} bytes, more than all of the log. Raise --log-max-bytes."
                )
                self._failure = F3Error(message), time.monotonic()
                return None
            file = self._folder.add(content, is_late=False, is_current=functools.partial(self._eraser.is_at, known))
        self.counters.logged.inc(len(table))
        self._drop(Drop.ERASED, pack.rows - len(table))
        return self._eraser.written(file, known.mark)


def _drained(queue: deque[Item]) -> Iterator[Item]:
    """Only those that wait now, since more may come for ever."""
    return (queue.popleft() for _ in range(len(queue)))


def _batches(entries: Iterable[Entry], most_bytes: int) -> Iterator[list[Entry]]:
    """Each ends with the entry that fills it."""
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        if (size := size + entry.size) >= most_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

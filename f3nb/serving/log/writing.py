"""When and how what waits becomes files. What cannot be written is dropped, or it would crowd out newer calls."""

from __future__ import annotations

import contextlib
import functools
import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Final

from f3nb.errors import F3Error
from f3nb.serving.log.buffer import Buffer, drained
from f3nb.serving.log.calls import Entry
from f3nb.serving.log.counters import Counters, Drop
from f3nb.serving.log.erasing import Eraser
from f3nb.serving.log.fields import Habits
from f3nb.serving.log.folder import Folder
from f3nb.serving.log.late import LateRows
from f3nb.serving.log.tables import Pack, packed
from f3nb.serving.settings import MAX_LOG_BUFFER
from f3nb.traffic.files import encoded

log = logging.getLogger("f3nb.serve")
# How long a row waits for others. It doubles with each write, and starts again with a deploy.
_FIRST_WAIT, _LONGEST_WAIT = 2.0, 60.0
_RETRY_SECONDS: Final = 5


class _TooLargeError(F3Error):
    pass


class Writer:
    def __init__(
        self, buffer: Buffer, habits: Habits, eraser: Eraser, folder: Folder, counters: Counters, time: str
    ) -> None:
        self._buffer, self._habits, self._eraser, self._folder = buffer, habits, eraser, folder
        self._counters, self._time, self._lock = counters, time, threading.Lock()
        self.late = LateRows(counters, folder.late_bytes)
        self.busy_since: float | None = None
        # Each file costs time for every column, but deleting the oldest must take only a part of the log.
        self._batch_size = min(MAX_LOG_BUFFER // 2, folder.max_bytes // 4)
        self._versions: object = None
        self._wait = _FIRST_WAIT
        self._waiting_since: float | None = None
        # Of the last write.
        self._problem: str | None = None
        self._tried_at = 0.0

    def write_if_due(self, versions: object) -> None:
        """`versions` changes with each deploy. It raises for as long as the last write has failed."""
        now, entries = time.monotonic(), self._buffer.entries
        if versions != self._versions:
            self._versions, self._wait = versions, _FIRST_WAIT
        if entries or self.late:
            self._waiting_since = self._waiting_since or now
            if now - self._waiting_since >= self._wait or self._buffer.size >= self._batch_size or self.late.is_filling:
                self._waiting_since, self._wait = None, min(self._wait * (2 if entries else 1), _LONGEST_WAIT)
                self.write()
        elif self._problem and now - self._tried_at > _RETRY_SECONDS:
            with self._turn(), self._attempt(lambda _: None):
                self._folder.check()
        if self._problem:
            raise F3Error(self._problem)

    def write(self) -> None:
        with self._turn():
            if self.late:
                self._write_late()
            for batch in self._batches():
                size, rows = sum(it.size for it in batch), sum(it.rows for it in batch)
                with self._attempt(functools.partial(self._counters.drop, rows=rows)):
                    packs = packed(it for it in batch if self._habits.are_usual(it.fields))
                    self._counters.drop(Drop.FIELDS, rows - sum(pack.rows for pack in packs))
                    for pack in packs:
                        with self._attempt(functools.partial(self._counters.drop, rows=pack.rows)):
                            self._write_pack(pack)
                self._buffer.free(size)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            self.busy_since, self._problem = time.monotonic(), None
            try:
                yield
            finally:
                self.busy_since, self._tried_at = None, time.monotonic()

    @contextlib.contextmanager
    def _attempt(self, drop: Callable[[Drop], None]) -> Iterator[None]:
        try:
            yield
        except F3Error as error:
            self._problem = str(error)
            drop(Drop.SIZE if isinstance(error, _TooLargeError) else Drop.WRITE)
        except Exception as error:
            log.exception("Rows could not be logged.")
            self._problem = repr(error)
            drop(Drop.ERROR)

    def _batches(self) -> Iterator[list[Entry]]:
        """Each ends with the entry that fills it."""
        batch, size = [], 0
        for entry in drained(self._buffer.entries):
            batch.append(entry)
            if (size := size + entry.size) >= self._batch_size:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _write_late(self) -> None:
        table, counters = self.late.take(), self._counters
        with self._attempt(lambda reason: counters.late_dropped.labels(reason).inc(len(table))):
            self._folder.add(encoded(table), is_late=True)
            counters.late.inc(len(table))

    def _write_pack(self, pack: Pack) -> None:
        whole, header = pack.table(self._habits, self._time)
        file = None
        while file is None:
            known = self._eraser.last_known()
            if not len(table := known.applied(whole, header)):
                self._counters.drop(Drop.ERASED, pack.rows)
                return
            if (content := encoded(table)).size > self._folder.max_bytes:
                raise _TooLargeError(f"A file of {content.size:,} bytes is larger than the log. Raise --log-max-bytes.")
            file = self._folder.add(content, is_current=functools.partial(self._eraser.is_at, known))
        self._counters.logged.inc(len(table))
        self._counters.drop(Drop.ERASED, pack.rows - len(table))
        self._eraser.written(file, known.mark)

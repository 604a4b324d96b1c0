"""Takes calls from the request path, and has two threads bring them to the log.

The first computes their shadows before more rows arrive. Only the second writes, so only it can hang.
"""

from __future__ import annotations

import contextlib
import logging
import random
import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Set
from http import HTTPStatus
from typing import Any, Final

from f3nb.data.erasing import Key
from f3nb.data.values import NO_TIME
from f3nb.errors import DataError, F3Error
from f3nb.ir.entry import Family
from f3nb.ir.reads import reads_of
from f3nb.names import folded
from f3nb.plan import Plan
from f3nb.serving.engine.engine import Engine
from f3nb.serving.errors import RequestError
from f3nb.serving.log.buffer import Buffer, drained
from f3nb.serving.log.calls import Call, Entry, times_of, without
from f3nb.serving.log.counters import Counters, Drop
from f3nb.serving.log.drift import Drift, Sample
from f3nb.serving.log.erasing import Eraser
from f3nb.serving.log.fields import Habits, OddFieldsError, fields_of
from f3nb.serving.log.folder import Folder
from f3nb.serving.log.shadows import Shadower
from f3nb.serving.log.writing import Writer
from f3nb.serving.periodic import Chore
from f3nb.serving.settings import SECONDS_FOR_THE_LOG, Settings
from f3nb.traffic.layout import horizon_column, newest_column

log = logging.getLogger("f3nb.serve")
_TICK_SECONDS: Final = 0.1
_COMPARE_SECONDS: Final = 1
_HANG_SECONDS: Final = 20
_OVERFLOW_SECONDS: Final = 60


class Logbook:
    def __init__(self, engine: Engine, folder: Folder, settings: Settings) -> None:
        assert settings.log
        self._engine, self._settings, self._share = engine, settings, settings.log.share
        self.counters = counters = Counters()
        self._buffer, self._habits, self._sample = Buffer(counters), Habits(), Sample()
        self._eraser, self._shadower = Eraser(engine.journal, folder), Shadower(engine, counters)
        self._writer = Writer(self._buffer, self._habits, self._eraser, folder, counters, settings.time)
        engine.progression.take_late = self._writer.late.add
        self._preparing, self._compared_at = threading.Lock(), 0.0
        self._reads: tuple[str, Mapping[str, Set[str]]] = "", {}
        self._writing = Chore("log", _TICK_SECONDS, self._write_if_due)
        self.chores = [
            Chore("log-buffer", _TICK_SECONDS, self._prepare),
            self._writing,
            Chore("log-erasures", 1, self._eraser.keep_up),
        ]

    def draws(self) -> bool:
        return random.random() < self._share

    def expect(self, request: Mapping[str, Any], candidates: Mapping[str, Any] | None) -> None:
        """Before a drawn call is scored, so that no row which it lacks passes unnoted."""
        self._engine.progression.asked_at(int(times_of(request, candidates, self._settings.time).max()))

    def add(self, call: Call, values: int) -> None:
        """Never waits. `values` is the size of the reply."""
        try:
            size = call.size(values, len(self._engine.shadows.configs), self._settings.time)
        except TypeError:  # Its fields are nested too deeply.
            self.counters.drop(Drop.FIELDS, call.rows)
        else:
            self._buffer.add(call, size)

    def shadow_failures(self) -> Mapping[str, str]:
        return self._shadower.failures()

    def drift(self) -> Drift:
        return self._sample.drift

    def has_fields(self, key: Key) -> bool:
        """Whether calls have its columns."""
        self._take_calls()
        read = self._fields_read(self._engine.served.plan)
        with _unavailable("No source has the key's columns, and the log cannot be searched for them."):
            return all(name in self._habits or folded(name) in read for name in key) or self._eraser.has_fields(key)

    def erase(self) -> None:
        """Takes the journal's erasures out of the files. Rows that wait lose theirs when they are written."""
        with _unavailable("The erasure is stored, but has not reached all of the log."):
            self._eraser.sweep(self._eraser.known)

    def close(self) -> None:
        """Writes all that waits, unless that hangs."""

        def finish() -> None:
            self._take_calls()
            self._writer.write()
            self._writing.run_once()  # It reports what failed.

        thread = threading.Thread(target=finish, daemon=True)
        thread.start()
        thread.join(SECONDS_FOR_THE_LOG)

    def _write_if_due(self) -> None:
        self._writer.write_if_due((self._engine.served.plan.id, self._engine.shadows.configs))

    def _prepare(self) -> None:
        self._take_calls()
        if (now := time.monotonic()) - self._compared_at > _COMPARE_SECONDS:
            with self._preparing:
                self._sample.compare()
            self._compared_at = now
        if (since := self._writer.busy_since) is not None and now - since > _HANG_SECONDS:
            self._writing.report(
                F3Error(f"A write has taken over {_HANG_SECONDS} seconds. Check the disk or the store.")
            )
        if now - self._buffer.overflowed_at < _OVERFLOW_SECONDS:
            raise F3Error("Calls come faster than they are written, so some are not logged. Lower --log-share.")

    def _take_calls(self) -> None:
        with self._preparing:
            calls = drained(self._buffer.calls)
            self._sample.follow(self._engine.served.plan)
            for call, size in calls:
                try:
                    self._sample.add(entry := self._entry(call, size))
                except Exception as error:
                    if not (is_odd := isinstance(error, OddFieldsError)):
                        log.exception("A call could not be logged.")
                    self.counters.drop(Drop.FIELDS if is_odd else Drop.ERROR, call.rows)
                    self._buffer.free(size)
                else:
                    self._buffer.entries.append(entry)

    def _entry(self, call: Call, size: int) -> Entry:
        plan, name = call.served.plan, self._settings.time
        given = {field: [value] for field, value in call.request.items()} | dict(call.candidates or {})
        if folded(name) in (fields := fields_of(without(given, name), self._fields_read(plan))):
            raise OddFieldsError
        self._habits.learn(fields)
        times = times_of(call.request, call.candidates, name)
        moment = max(int(times.max()), call.logged_at)
        seen = {newest_column(source): newest.up_to(moment) for source, newest in call.newest.items()}
        if self._settings.retention is not None or call.horizons:
            seen |= {horizon_column(source): call.horizons.get(source, NO_TIME) for source in call.newest}
        return Entry(
            id=secrets.randbits(63),
            rows=call.rows,
            size=size,
            plan=plan,
            times=times,
            fields=fields,
            features=call.features(),
            shadows=self._shadower.compute(call),
            seen=seen,
            position=call.position,
            logged_at=call.logged_at,
        )

    def _fields_read(self, plan: Plan) -> Mapping[str, Set[str]]:
        """By folded name, the types that they are read as."""
        if (reads := self._reads)[0] != plan.id:
            types: dict[str, set[str]] = {}
            for name, own in reads_of(node for node in plan.nodes if node.family is Family.FIELD).fields.items():
                types.setdefault(folded(name), set()).update(own)
            reads = self._reads = plan.id, types
        return reads[1]


@contextlib.contextmanager
def _unavailable(situation: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, f"{situation} {error} Then send it again.") from None

"""What /events and /erase do with a body."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Set
from http import HTTPStatus
from typing import Any

import orjson

from f3nb.data.erasing import read_key
from f3nb.errors import DataError
from f3nb.ir.reads import SourceReads
from f3nb.names import folded
from f3nb.serving.engine.arrivals import stamped_columns
from f3nb.serving.engine.engine import Engine
from f3nb.serving.engine.fields import absence_warning
from f3nb.serving.engine.posted import Posted, PostedRows, PostedTable
from f3nb.serving.errors import RequestError, StateError
from f3nb.serving.http import schemas
from f3nb.serving.http.arrow_body import read_table
from f3nb.serving.http.metrics import Metrics
from f3nb.serving.http.replies import ARROW
from f3nb.serving.http.transport import parse_body
from f3nb.serving.journal.records import Receipt
from f3nb.serving.log.logbook import Logbook
from f3nb.serving.periodic import Chore
from f3nb.serving.settings import MAX_KEY, Settings


class Receiver:
    def __init__(
        self, engine: Engine, metrics: Metrics, storage: Chore, logbook: Logbook | None, settings: Settings
    ) -> None:
        self._engine, self._metrics, self._storage, self._logbook = engine, metrics, storage, logbook
        self._max_body, self._is_durable = settings.max_body, settings.state is not None
        # Parsing holds the interpreter, so more at once would only keep scores waiting.
        self._parsing = threading.Semaphore(2)

    def reply(self, name: str, body: bytes, content_type: str, key: str | None) -> dict[str, Any]:
        """Once the batch is stored."""
        engine, metrics = self._engine, self._metrics
        read = set(map(folded, engine.served.working.get(name, SourceReads()).columns))
        is_arrow = content_type.partition(";")[0].strip().lower() == ARROW
        try:
            with self._parsing:
                rows, receipt = self._from_arrow(body, read, key) if is_arrow else _from_json(body, read, key)
            position, is_new = engine.append(name, rows, receipt)
        except DataError as error:
            raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, str(error), "rows") from None
        except StateError as error:
            self._storage.report(error)
            raise
        use = engine.served.wanted.get(name, SourceReads())
        absent = rows.absences(use, stamped_columns(use.layouts))
        if is_new:
            metrics.appended_rows.labels(name).inc(len(rows))
            for column, lacking in absent.items():
                metrics.incomplete_rows.labels(name, column).inc(lacking)
        reply: dict[str, Any] = {
            "rows": len(rows),
            "durable": self._is_durable,
            "duplicate": not is_new,
            "position": position,
        }
        if absent:
            reply["warnings"] = [absence_warning(column, lacking, len(rows), use) for column, lacking in absent.items()]
        return reply

    def erase(self, body: bytes) -> dict[str, Any]:
        """Once the rows are gone from the journal, from this server's values and from its log."""
        logbook = self._logbook
        try:
            key = read_key(parse_body(body, schemas.EraseRequest).key)
            rows, position = self._engine.erase(key, lambda key: logbook is not None and logbook.has_fields(key))
        except DataError as error:
            raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, str(error), "key") from None
        self._metrics.erased_rows.inc(rows)
        if logbook:
            logbook.erase()
        return {"rows": rows, "durable": self._is_durable, "position": position}

    def _from_arrow(self, body: bytes, read: Set[str], key: str | None) -> tuple[Posted, Receipt | None]:
        return PostedTable(read_table(body, self._max_body), read), None if key is None else _receipt(key, body)


def _from_json(body: bytes, read: Set[str], key: str | None) -> tuple[Posted, Receipt | None]:
    given = parse_body(body, schemas.EventsRequest).rows
    rows = PostedRows(given, read)
    try:
        return rows, None if key is None else _receipt(key, orjson.dumps(given, option=orjson.OPT_SORT_KEYS))
    except orjson.JSONEncodeError:
        raise DataError(
            "The rows are nested too deeply. Give each field a number, text, true, false, null or a list of them."
        ) from None


def _receipt(key: str, content: bytes) -> Receipt:
    if not 0 < len(key) <= MAX_KEY:
        message = f"The Idempotency-Key must have from 1 to {MAX_KEY} characters. A UUID will do."
        raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, "Idempotency-Key")
    return Receipt(key, hashlib.sha256(content).digest())

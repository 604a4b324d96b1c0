"""One call of /score, from its checked body to the reply's bytes."""

from __future__ import annotations

import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from f3nb.data import open_dataset, times_from_values
from f3nb.errors import DataError, F3Error
from f3nb.ir.reads import reads_of
from f3nb.kernels.warming import load_kernels
from f3nb.runtime import Scores, quota
from f3nb.serving.engine.engine import Engine
from f3nb.serving.engine.models import Models
from f3nb.serving.engine.selections import Selection
from f3nb.serving.engine.served import Served
from f3nb.serving.errors import ReplyTooLargeError, RequestError
from f3nb.serving.http.arrow_replies import to_arrow, to_compact_arrow
from f3nb.serving.http.json_replies import to_compact_json, to_json
from f3nb.serving.http.replies import ARROW, JSON, Chunks, Columns, Predictions, Reply
from f3nb.serving.http.schemas import ScoreRequest
from f3nb.serving.log.calls import Call
from f3nb.serving.log.logbook import Logbook
from f3nb.serving.settings import MAX_VALUES, Settings


class Scorer:
    def __init__(self, engine: Engine, models: Models, settings: Settings, logbook: Logbook | None = None) -> None:
        self._engine, self._models, self._settings, self._logbook = engine, models, settings, logbook
        self._columns: WeakKeyDictionary[Selection, Columns] = WeakKeyDictionary()

    def warm_up(self) -> None:
        """Does what the first call would otherwise wait for. No call or deploy compiles after this."""
        load_kernels()
        fields = dict.fromkeys(reads_of(self._engine.served.plan.nodes).fields)
        for media_type in (ARROW, JSON):
            self._reply(ScoreRequest(request={**fields, self._settings.time: "now"}), 1, media_type, MAX_VALUES, None)

    def count_rows(self, call: ScoreRequest) -> int:
        """Refuses candidates that are too many or do not line up, before any work is queued."""
        rows, limit = None, self._settings.max_candidates
        for name, values in (call.candidates or {}).items():
            field = f"candidates.{name}"
            if len(values) > limit:
                message = f"{field} has {len(values):,} values, over the limit of {limit:,}. Split the call."
                raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message, field)
            if rows not in (None, len(values)):
                message = f"{field} has {len(values):,} values, but the list before it has {rows:,}. Make them equal."
                raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field)
            if name in call.request:
                message = f"{name!r} is in both request and candidates. Give it once."
                raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field)
            rows = len(values)
        return 1 if rows is None else rows

    def reply(self, call: ScoreRequest, rows: int, media_type: str, limit: int = MAX_VALUES) -> tuple[str, Chunks]:
        """The ID of the plan that answered, and the body. One of over `limit` values is refused before it is built."""
        logbook = self._logbook
        return self._reply(call, rows, media_type, limit, logbook if logbook and rows and logbook.draws() else None)

    def _reply(
        self, call: ScoreRequest, rows: int, media_type: str, limit: int, logbook: Logbook | None
    ) -> tuple[str, Chunks]:
        _require_companions(call)
        try:
            with quota.limit(limit):
                reply, logged = self._score(call, rows, limit, logbook)
                if call.compact:
                    compact = reply.compact(call.dtype, call.layout_id)
                    chunks = (to_compact_arrow if media_type == ARROW else to_compact_json)(reply, compact)
                else:
                    chunks = (to_arrow if media_type == ARROW else to_json)(reply)
                if logbook and logged:
                    logbook.add(logged, limit - (quota.left() or 0))
                return reply.columns.plan_id, chunks
        except quota.QuotaError:
            message = (
                f"The reply would be over the limit of {limit:,} values: rows times features, and one more for each "
                "item of a list and each 8 bytes of text. Lists that features make on the way count too. "
                "Send fewer candidates, or name features or a model."
            )
            raise ReplyTooLargeError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message, "candidates") from None

    def _score(self, call: ScoreRequest, rows: int, limit: int, logbook: Logbook | None) -> tuple[Reply, Call | None]:
        selections: list[Selection] = []

        def select(served: Served) -> tuple[str, ...] | None:
            selections.append(selection := served.selection(call.features, call.model))
            quota.reset(limit)  # A deploy can make the call start again.
            quota.charge(rows * len(selection.plan.features))
            return selection.names

        request, candidates, earliest = self._with_times(call)
        if logbook:
            logbook.expect(request, candidates)
        dtype = "float64" if call.predict or logbook else call.dtype
        scores, served, _, position = self._engine.score(request, candidates, select, dtype)
        logged = None
        if logbook:
            newest, horizons = self._engine.progression.at(position), self._engine.horizons()
            logged = Call(request, candidates, rows, scores, served, position, newest, horizons, time.time_ns())
        selection = selections[-1]
        if (columns := self._columns.get(selection)) is None:
            columns = self._columns[selection] = Columns(served.plan.id, selection.plan)
        failures = scores.failures | selection.failures
        if earliest is not None and (horizons := self._engine.horizons()):
            failures = selection.own(served.reach.short_at(earliest, horizons)) | failures
        predictions = self._predict(served, call.model, scores) if call.predict and call.model is not None else None
        return Reply(scores, rows, columns, failures, predictions, position), logged

    def _predict(self, served: Served, model: str, scores: Scores) -> Predictions:
        served.require_values(model, scores.failures)
        predictor = self._models.get(model, served.model_file(model))
        quota.charge(len(scores.dense) * len(predictor.classes or [None]))
        try:
            return Predictions(predictor.predictions(scores.to_pandas()), predictor.classes)
        except F3Error as error:
            message = f"Model {model!r} cannot predict. {error}"
            raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, "predict") from None

    def _with_times(self, call: ScoreRequest) -> tuple[Mapping[str, Any], Mapping[str, Any] | None, int | None]:
        """The fields, with the time read as the sources' times are, and the earliest time in nanoseconds."""
        name, request, candidates = self._settings.time, call.request, call.candidates or None
        if candidates is not None and name in candidates:
            times = self._read_times(candidates[name], f"candidates.{name}")
            return request, {**candidates, name: times.view("datetime64[ns]")}, min(times.tolist(), default=None)
        field = f"request.{name}"
        if name not in request:
            message = f'{field} is missing. Give the time to score at, in ISO 8601 or as "now".'
            raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field)
        if request[name] == "now":
            stamp = pd.Timestamp.now("UTC")
        else:
            stamp = pd.Timestamp(self._read_times([request[name]], field).item())
        return {**request, name: stamp}, candidates, stamp.value

    def _read_times(self, values: list[Any], field: str) -> Any:
        try:
            if options := self._settings.read_options:
                return open_dataset({field: values}, name="the call", **options).times(field)
            return times_from_values(values, name=field)
        except DataError as error:
            raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, str(error), field) from None


def _require_companions(call: ScoreRequest) -> None:
    if call.predict and call.model is None:
        message = 'predict needs a model. Name one beside it, as in {"model": "clicks", "predict": true}.'
        raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, "model")
    if not call.compact and (call.dtype != "float64" or call.layout_id is not None):
        field = "dtype" if call.layout_id is None else "layout_id"
        message = f'{field} is only for the compact reply. Add "compact": true, or leave it out.'
        raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field)

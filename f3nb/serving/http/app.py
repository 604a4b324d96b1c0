"""The routes."""

from __future__ import annotations

import functools
import time
from collections.abc import Mapping
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, Final

from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from f3nb.errors import F3Error
from f3nb.serving.engine.engine import Engine
from f3nb.serving.errors import RequestError, StateError
from f3nb.serving.http import schemas
from f3nb.serving.http.docs_page import docs_page
from f3nb.serving.http.events import Receiver
from f3nb.serving.http.metrics import Metrics
from f3nb.serving.http.replies import ARROW
from f3nb.serving.http.score_route import PATH, ScoreRoute
from f3nb.serving.http.transport import (
    DirectRoute,
    Measure,
    authorize,
    error_response,
    has_token,
    json_response,
    read_body,
)
from f3nb.serving.http.whole import Whole
from f3nb.serving.http.workers import Workers
from f3nb.serving.settings import MAX_VALUES, Settings

_READING: Final = ["GET", "HEAD"]
_ROUTES: Final = "Use POST /score, /events/NAME or /erase, or GET /healthz, /readyz, /metrics or /docs."
_BAD_BODY: Final = {
    400: "The body is not JSON, or not the Arrow stream that it is said to be.",
    408: "The call stalled.",
    413: "The call is over a limit.",
    415: "The body is compressed.",
}
_BAD_CALL: Final = {
    422: "A field is missing, unknown or malformed, or the model cannot predict.",
    503: "The server has not reached min_position, or the model's file cannot be read at the moment.",
}
_BAD_BATCH: Final = {
    404: "There is no such source.",
    409: "The Idempotency-Key already brought other rows.",
    422: "A row does not fit the source. Nothing was appended.",
    503: "The batch could not be stored. Send it again with the same key.",
}
_BAD_KEY: Final = {
    422: "The key is malformed, or no source has its columns.",
    503: "The erasure could not be finished. Send it again.",
}
_LATE: Final = "A worker is busy, as with a long deploy, and its scores do not have this change yet."
_ARROW_LAYOUT: Final = (
    f"With Accept: {ARROW}, the reply is an Arrow IPC stream of one record: plan_id, rows, dense_names, "
    "dense (the float features, one after another, null as NaN), other (a struct for each row), failures and "
    "position. "
    "With predict, it also has predictions and classes. With compact, it has layout_id, shared_names, "
    "candidate_names, shared and candidates in place of dense_names and dense."
)
_SCORES: Final = {
    "content": {ARROW: {"schema": {"type": "string", "format": "binary", "description": _ARROW_LAYOUT}}},
    "headers": {"F3-Plan-Id": {"description": "The plan that answered.", "schema": {"type": "string"}}},
}


def make_app(
    engine: Engine, scoring: ScoreRoute, workers: Workers, metrics: Metrics, whole: Whole, settings: Settings
) -> FastAPI:
    app = FastAPI(
        title="f3nb scoring server",
        version=version("f3nb"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.route_class = DirectRoute
    app.add_middleware(Measure, metrics=metrics)
    for kind in (F3Error, HTTPException, MemoryError, Exception):
        app.add_exception_handler(kind, _refuse)
    receiver = Receiver(engine, metrics, whole.chores["storage"], whole.logbook, settings)
    started_at = time.monotonic()
    bearer = [] if settings.token is None else [Depends(HTTPBearer(scheme_name="bearer"))]
    denied = {} if settings.token is None else {401: "The bearer token is missing or wrong."}

    @app.post(
        PATH,
        summary="Computes features for one request and its candidates.",
        description=f"The time is the field {settings.time!r}. The limits are {settings.max_body:,} bytes of body, "
        f"{settings.max_candidates:,} candidates and {MAX_VALUES:,} values in the reply. {_ARROW_LAYOUT}",
        dependencies=[*bearer, Depends(schemas.score_inputs)],
        response_model=schemas.ScoreReply | schemas.CompactScoreReply,
        response_description="The values.",
        responses={200: _SCORES, **_errors(denied | _BAD_BODY | _BAD_CALL)},
    )
    async def score(request: Request) -> Response:
        return await scoring.answer(request)

    @app.post(
        "/events/{name:path}",
        summary="Appends a batch to a source, whole or not at all.",
        description=f"The limit is {settings.max_body:,} bytes of body. With Content-Type: {ARROW}, the body is "
        "the rows as an Arrow IPC stream without compression.",
        openapi_extra={"requestBody": {"content": {ARROW: {"schema": {"type": "string", "format": "binary"}}}}},
        dependencies=[*bearer, Depends(schemas.events_inputs)],
        response_model=schemas.EventsReply,
        response_description="The batch is stored.",
        responses=_errors(denied | _BAD_BODY | _BAD_BATCH),
    )
    async def events(request: Request) -> Response:
        authorize(request.headers, settings.token)
        body, key = await read_body(request, settings.max_body), request.headers.get("idempotency-key")
        name, content_type = request.path_params["name"], request.headers.get("content-type", "")
        reply = await workers.append(functools.partial(receiver.reply, name, body, content_type, key), len(body))
        if not await whole.reaches(reply["position"]):
            reply.setdefault("warnings", []).append(f"{_LATE} To be sure of it, give /score min_position.")
        return json_response(reply)

    @app.post(
        "/erase",
        summary="Removes every row that has the key's values, from every source that has its columns.",
        description="It reaches every server of the journal, and lasts through restarts.",
        dependencies=[*bearer, Depends(schemas.erase_inputs)],
        response_model=schemas.EraseReply,
        response_description="The rows are gone.",
        responses=_errors(denied | _BAD_BODY | _BAD_KEY),
    )
    async def erase(request: Request) -> Response:
        authorize(request.headers, settings.token)
        body = await read_body(request, settings.max_body)
        reply = await workers.erase(functools.partial(receiver.erase, body))
        if not await whole.reaches(reply["position"]):
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, f"{_LATE} The erasure is stored. Send it again.")
        return json_response(reply)

    @app.get(
        "/readyz",
        summary="Says whether to route calls here.",
        description="Once ready, a server stays so, also while its database is down.",
        response_model=schemas.Readiness,
        response_description="The server has caught up.",
        responses={503: {"model": schemas.Readiness, "description": "It still lacks writes from before it listened."}},
    )
    @app.api_route("/readyz", methods=_READING, include_in_schema=False)
    async def readyz(request: Request) -> Response:
        is_ready = engine.caught_up_at > started_at
        return json_response({"ready": is_ready}, HTTPStatus.OK if is_ready else HTTPStatus.SERVICE_UNAVAILABLE)

    # HEAD has a route of its own, or it would be described as a second operation.
    @app.get(
        "/healthz",
        summary="Says what is being served.",
        description="If the server has a token, a caller without it gets the status alone.",
        response_model=schemas.Health,
        response_description="The server can score.",
    )
    @app.api_route("/healthz", methods=_READING, include_in_schema=False)
    async def healthz(request: Request) -> Response:
        served = whole.status()
        problems = list(filter(None, served.problems.values()))
        status = {"status": "degraded" if served.failures or problems else "ok"}
        if not has_token(request.headers, settings.token):
            return json_response(status)
        plan = {"plan_id": served.plan_id, "features": served.features}
        shadows = {"shadows": served.shadows, "shadow_failures": served.shadow_failures} if whole.logbook else {}
        return json_response({**status, **plan, "failures": served.failures, "problems": problems, **shadows})

    @app.get(
        "/metrics",
        name="metrics",
        summary="Reports calls, latency, deploys, failures and memory.",
        dependencies=bearer,
        response_class=Response,
        response_description="Prometheus text format.",
        responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}, **_errors(denied)},
    )
    @app.api_route("/metrics", methods=_READING, include_in_schema=False)
    async def prometheus(request: Request) -> Response:
        authorize(request.headers, settings.token)
        return Response(await run_in_threadpool(generate_latest, metrics.registry), media_type=CONTENT_TYPE_LATEST)

    page = docs_page(app.openapi())

    @app.api_route("/docs", methods=_READING, include_in_schema=False)
    async def docs(request: Request) -> Response:
        return HTMLResponse(page)

    return app


def _errors(meanings: Mapping[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": schemas.Error, "description": meanings[status]} for status in sorted(meanings)}


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestError):
        return error_response(error.status, str(error), error.field)
    if isinstance(error, StateError):
        return error_response(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
    if isinstance(error, MemoryError):
        return error_response(HTTPStatus.SERVICE_UNAVAILABLE, "The server ran out of memory. Send a smaller call.")
    if isinstance(error, F3Error):
        return error_response(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
    if isinstance(error, HTTPException):
        response = error_response(error.status_code, f"{error.detail}. {_ROUTES}")
        response.headers.update(error.headers or {})
        return response
    return error_response(HTTPStatus.INTERNAL_SERVER_ERROR, "The server failed. Its log has the cause.")

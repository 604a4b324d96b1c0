"""Starts the server: nothing listens until the data is bound and the kernels are warm."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Final, NoReturn, TypeVar

import uvicorn

from f3nb.ir.durations import SECOND
from f3nb.runtime.allocators import release_freed_memory, share_one_heap
from f3nb.serving.engine.descriptions import Recorder
from f3nb.serving.engine.engine import Engine
from f3nb.serving.engine.feeds import Feed, Follower, log_plan
from f3nb.serving.engine.files import DataFiles
from f3nb.serving.engine.retention import trim_interval
from f3nb.serving.http.app import make_app
from f3nb.serving.http.connection import Connection
from f3nb.serving.http.metrics import Metrics
from f3nb.serving.http.score_route import ScoreRoute
from f3nb.serving.http.scoring import Scorer
from f3nb.serving.http.whole import Whole
from f3nb.serving.http.workers import Workers
from f3nb.serving.journal.store import Journal
from f3nb.serving.listener import bound, open_up
from f3nb.serving.log.folder import Folder
from f3nb.serving.log.logbook import Logbook
from f3nb.serving.periodic import Chore
from f3nb.serving.settings import SECONDS_FOR_CALLS, Settings

_FOLLOW_SECONDS: Final = 0.05
AnyWhole = TypeVar("AnyWhole", bound=Whole)


def serve(feed: Feed, paths: Mapping[str, str], settings: Settings) -> None:
    """Runs until the process is told to stop."""
    with process(settings) as cleanup:
        follower = Follower(feed)
        # `f3nb dead-letters` is such a reader.
        journal = Journal(settings.state, admits_readers=settings.kafka is not None)
        cleanup.callback(journal.close)
        listener = cleanup.enter_context(bound(settings))
        files = DataFiles(paths, settings.read_options, is_compared=settings.has_replicas)
        config, _ = load(follower, files, journal, settings, Whole, cleanup)
        open_up(listener, settings)
        uvicorn.Server(config).run([listener])


@contextlib.contextmanager
def process(settings: Settings) -> Iterator[contextlib.ExitStack]:
    """Sets this process up to serve, and gives what it does before it ends."""
    share_one_heap()
    with contextlib.ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():
            end = functools.partial(_exit, settings.seconds_to_end)
            # uvicorn ends its calls and then raises the signal again, which by default would skip the clean-up.
            cleanup.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, end))
        yield cleanup


def load(
    follower: Follower,
    files: DataFiles,
    journal: Journal,
    settings: Settings,
    make_whole: Callable[[Engine, Follower, Sequence[Chore], Logbook | None], AnyWhole],
    cleanup: contextlib.ExitStack,
) -> tuple[uvicorn.Config, AnyWhole]:
    """Binds the data, warms the kernels and starts the background tasks."""
    folder = Folder(settings.log) if settings.log else None
    engine = Engine(follower.snapshot, files.rows, journal, settings)
    logbook = Logbook(engine, folder, settings) if folder else None
    following = Chore("appends", _FOLLOW_SECONDS, engine.catch_up)
    chores = [
        Chore("deploys", follower.poll_seconds, lambda: follower.poll(engine)),
        following,
        Chore("storage", 1, journal.database.check),
        Chore("merges", 1, journal.merge),
    ]
    if settings.has_replicas:
        files.offer(journal, replaces=settings.adopts_data)
        chores.append(Chore("data", 1, lambda: files.compare(journal)))
    if settings.retention is not None:
        chores.append(Chore("retention", trim_interval(settings.retention) / SECOND, engine.trim))
    if settings.state is not None or settings.kafka:
        chores.append(Chore("descriptions", 1, Recorder(engine, settings.read_options).record))
    if settings.kafka:
        from f3nb.serving.kafka.running import ingesters

        chores += cleanup.enter_context(ingesters(journal, settings.kafka, settings.read_options))
    for chore in chores:
        chore.run_once()
    chores += logbook.chores if logbook else ()
    scorer = Scorer(engine, follower.models, settings, logbook)
    scorer.warm_up()
    workers = Workers()
    whole = make_whole(engine, follower, chores, logbook)
    metrics = Metrics(engine.journal, whole)
    scoring = ScoreRoute(engine, scorer, workers, metrics, following, settings)
    app = make_app(engine, scoring, workers, metrics, whole, settings)
    # A full collection would walk every node of the plan, and stall each call in flight.
    gc.collect()
    gc.freeze()
    release_freed_memory()
    for chore in chores:
        chore.start()
        cleanup.callback(chore.stop)
    if logbook:
        cleanup.callback(logbook.close)
    cleanup.callback(workers.stop)
    following.wake()

    log_plan(engine)
    config = uvicorn.Config(
        app,
        http=functools.partial(Connection, scoring=scoring, stall_timeout=settings.stall_timeout),  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=settings.keep_alive,
        timeout_graceful_shutdown=SECONDS_FOR_CALLS,
    )
    return config, whole


def _exit(seconds: int, *_: object) -> NoReturn:
    """A score cannot be interrupted, and Python would wait for its thread. Every stored batch is on disk already."""
    deadline = threading.Timer(seconds, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    sys.exit()

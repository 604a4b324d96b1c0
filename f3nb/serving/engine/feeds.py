"""Where plans come from, and the following of one."""

from __future__ import annotations

import functools
import logging
import time
from collections.abc import Callable
from typing import Final, NamedTuple

from f3nb.data.sources.locations import Location
from f3nb.export import ReadModel, Snapshot, export_version, read_export, read_exported_model
from f3nb.serving.engine.engine import Engine
from f3nb.serving.engine.models import Models

log = logging.getLogger("f3nb.serve")
_POLL_SECONDS: Final = 0.2
# A store bills each request.
_STORE_POLL_SECONDS: Final = 1.0
_RETRY_SECONDS: Final = 2.0
_LOGGED_FAILURES: Final = 10


class Feed(NamedTuple):
    version: Callable[[], object]
    """Cheap, and different whenever the snapshot may be."""
    snapshot: Callable[[], Snapshot]
    read_model: ReadModel
    poll_seconds: float = _POLL_SECONDS


def folder_feed(folder: str) -> Feed:
    seconds = _POLL_SECONDS if Location.of(folder).local else _STORE_POLL_SECONDS
    return Feed(
        lambda: export_version(folder),
        lambda: read_export(folder),
        functools.partial(read_exported_model, folder),
        seconds,
    )


def registry_feed(location: str) -> Feed:
    # Imported here so that serving a folder needs no SQLAlchemy.
    from f3nb.release import Registry
    from f3nb.release.registry import read_model

    registry = Registry(location, create=False)
    return Feed(registry.revision, registry.snapshot, functools.partial(read_model, registry))


class Follower:
    """Reads the feed when it is made, and again on each `poll` that finds it changed."""

    def __init__(self, feed: Feed) -> None:
        self._feed, self.poll_seconds = feed, feed.poll_seconds
        # The version is read first, so a change between the two reads is found by the next poll.
        self._version = feed.version()
        self.snapshot = feed.snapshot()
        self.models = Models(feed.read_model)
        self.deploys = 0
        self._retry_at: float | None = 0.0 if self.snapshot.failures else None
        self._error: Exception | None = None

    def poll(self, engine: Engine) -> None:
        """Raises for as long as the feed's newest plan cannot be served."""
        version = self._feed.version()
        if version != self._version or (self._retry_at is not None and time.monotonic() >= self._retry_at):
            self._version, self._error = version, None
            try:
                self._deploy(engine, self._feed.snapshot())
            except Exception as error:
                self._error = error
            # A config that is still being copied can arrive without the manifest changing.
            is_whole = self._error is None and not self.snapshot.failures
            self._retry_at = None if is_whole else time.monotonic() + _RETRY_SECONDS
        if self._error is not None:
            raise self._error.with_traceback(None)

    def _deploy(self, engine: Engine, snapshot: Snapshot) -> None:
        if _contents(snapshot, engine) != _contents(self.snapshot, engine):
            engine.deploy(snapshot)
            self.snapshot = snapshot
            self.models.keep_only(snapshot._model_files.values())
            self.deploys += 1
            log_plan(engine)


def log_plan(engine: Engine) -> None:
    plan, failures = engine.served.plan, engine.served.failures
    log.info("Serving plan %s: %d features, %d with failures.", plan.id, len(plan.features), len(failures))
    for name in list(failures)[:_LOGGED_FAILURES]:
        log.warning("%s: %s", name, failures[name])
    for name, reason in list(engine.shadows.failures.items())[:_LOGGED_FAILURES]:
        log.warning("The shadow of %s: %s", name, reason)


def _contents(snapshot: Snapshot, engine: Engine) -> object:
    return (
        [config.digest for config in snapshot.configs.values()],
        [config.digest for config in snapshot.shadows.values() if engine.has_shadows],
        snapshot.failures,
        snapshot.models,
        snapshot._model_files,
    )

"""Takes releases from the queue and sees them through, with a thread for each lane."""

from __future__ import annotations

import contextlib
import datetime
import functools
import logging
import os
import shlex
import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator

from f3nb.errors import F3Error
from f3nb.ir.durations import SECOND, parse_duration
from f3nb.release.changes.queue import Claim, Queue
from f3nb.release.records import MODEL, STANDARD, RegistryError, Release, lanes_of
from f3nb.release.store.database import Database
from f3nb.release.store.ledger import current_user
from f3nb.release.workers.checker import AbandonedError, start_early
from f3nb.release.workers.lookahead import Lookahead
from f3nb.release.workers.validation import foreseen, validate

log = logging.getLogger("f3nb.worker")

_POLL_SECONDS = 0.05
_IDLE_POLL_SECONDS = 0.2
_RETRY_SECONDS = 2
# A lease that ends before it can be renewed would pass a release from lane to lane for ever.
_SHORTEST_LEASE_SECONDS = 0.25


class Worker:
    """Validates and deploys a registry's releases. If it dies, another takes its release once `lease` has passed."""

    def __init__(self, database: Database, *, lane: str | None = None, lease: str | datetime.timedelta = "30s") -> None:
        self._lanes = lanes_of(lane)
        self._lease = parse_duration(lease) / SECOND
        if self._lease < _SHORTEST_LEASE_SECONDS:
            raise F3Error(f'lease must be at least 250ms, not {lease!r}. Give a length such as "30s".')
        self._database = database
        self._queue = Queue(database)
        # Beside a model's test, the standard checks are too quick to be worth sharing.
        self._ahead = {STANDARD: Lookahead(self._queue.upcoming), MODEL: Lookahead(list)}
        self._name = f"{current_user()}@{socket.gethostname()} (worker {os.getpid()})"
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    @property
    def running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def start(self) -> Worker:
        """Works in the background until `stop`, and outlasts any trouble with the database."""
        if not self.running:
            self._stopping.clear()
            self._threads = [_started(self._serve, lane) for lane in self._lanes]
        return self

    def stop(self) -> None:
        """Ends the checks under way, and returns their releases to the queue."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def run(self) -> None:
        """Works until it is interrupted or stopped."""
        try:
            self.start()
            while not self._stopping.is_set():
                time.sleep(_IDLE_POLL_SECONDS)
        finally:
            self.stop()

    def drain(self) -> None:
        """Works until nothing is left that it can take. While one lane is busy, the other goes on taking arrivals."""
        errors: list[BaseException] = []
        busy: dict[str, threading.Thread] = {}
        ended = threading.Event()

        def empty(lane: str) -> None:
            try:
                while not self._stopping.is_set() and self._step(lane):
                    pass
            except BaseException as error:
                errors.append(error)
            finally:
                self._ahead[lane].forget()
                del busy[lane]
                ended.set()

        self._stopping.clear()
        try:
            while not errors:
                ended.clear()
                # Noted before looking, because a lane that is finishing may hand a release to the other.
                idle = [lane for lane in self._lanes if lane not in busy]
                waiting = list(filter(self._queue.has_work, idle))
                if not waiting and len(idle) == len(self._lanes):
                    break
                for lane in waiting:
                    thread = busy[lane] = threading.Thread(target=empty, args=[lane], daemon=True)
                    thread.start()
                ended.wait(_POLL_SECONDS)
        finally:
            self._stopping.set()
            for thread in list(busy.values()):
                if thread.is_alive():
                    thread.join()
        if errors:
            raise errors[0]

    def _serve(self, lane: str) -> None:
        warm, last_trouble, last_work = lane != STANDARD, "", time.monotonic()
        while not self._stopping.is_set():
            try:
                if not warm:
                    start_early(lane)
                    warm = True
                if self._queue.has_work(lane) and self._step(lane):
                    last_work = time.monotonic()
                else:
                    self._ahead[lane].forget()
                    self._stopping.wait(_POLL_SECONDS if time.monotonic() - last_work < 60 else _IDLE_POLL_SECONDS)
                last_trouble = ""
            except Exception as error:
                if str(error) != last_trouble:
                    unexpected = not isinstance(error, F3Error)
                    log.warning("The %s lane will keep trying. %s", lane, error, exc_info=unexpected)
                last_trouble = str(error)
                self._stopping.wait(_RETRY_SECONDS)

    def _step(self, lane: str) -> bool:
        """Sees the lane's next release through, and those behind it that were checked with it. False if none waits."""
        if (claim := self._queue.claim(lane, self._name, self._lease)) is None:
            return False
        ahead = self._ahead[lane]
        try:
            with self._heartbeat(claim) as lost:
                checks = validate(self._database, claim, ahead, lambda: lost.is_set() or self._stopping.is_set())
            if release := self._queue.finish(claim, checks):
                _say(release)
        except AbandonedError:
            self._queue.give_back(claim, "Its worker was stopped.")
        except Exception as error:
            with contextlib.suppress(RegistryError):  # Then the lease runs out instead.
                self._queue.give_back(claim, f"Its worker could not go on. {error}")
            raise
        if (ready := ahead.ready_after(claim.candidate)) and not self._stopping.is_set():
            for release in self._queue.finish_next(self._name, ready, functools.partial(foreseen, ahead)):
                _say(release)
        return True

    @contextlib.contextmanager
    def _heartbeat(self, claim: Claim) -> Iterator[threading.Event]:
        """Renews the lease meanwhile, and gives an event that is set if the release stops being this worker's."""
        done, lost = threading.Event(), threading.Event()

        def beat() -> None:
            # At least every second, so that a cancelled model test frees its lane promptly.
            while not done.wait(min(self._lease / 3, 1)):
                with contextlib.suppress(RegistryError):
                    if not self._queue.renew(claim, self._lease):
                        lost.set()
                        return

        threading.Thread(target=beat, name="f3nb lease", daemon=True).start()
        try:
            yield lost
        finally:
            done.set()


def no_worker_hint(lanes: Collection[str], location: str) -> str:
    where = "either lane" if len(lanes) > 1 else f"the {''.join(lanes)} lane"
    return (
        f"No worker is checking releases in {where} at the moment. If none is running, start one:\n"
        f"  f3nb worker --registry {shlex.quote(location)}"
    )


def _say(release: Release) -> None:
    log.info("%s (release %d) is %s. %s", release.feature, release.id, release.state, release.reason)


def _started(work: Callable[[str], None], lane: str) -> threading.Thread:
    thread = threading.Thread(target=work, args=[lane], name=f"f3nb {lane} lane", daemon=True)
    thread.start()
    return thread

"""The worker's side of the child process that runs checks. Starting one takes seconds, so they are kept and reused."""

from __future__ import annotations

import atexit
import contextlib
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from f3nb.errors import F3Error
from f3nb.processes import start_module
from f3nb.release.records import LANES
from f3nb.release.workers import messages

# The longest that starting, or compiling kernels, may take before it counts against a check's own time.
_COMPILE_SECONDS = 900
_POLL_SECONDS = 0.05


class CheckerLostError(Exception):
    """The process hung or died while it ran a job. That is the job's failure."""


class AbandonedError(Exception):
    """The worker no longer wants the job's result."""


class Checker:
    def __init__(self, lane: str) -> None:
        self._inbox: queue.SimpleQueue[messages.Message | None] = queue.SimpleQueue()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._ready = False
        started: queue.SimpleQueue[subprocess.Popen[bytes] | OSError] = queue.SimpleQueue()
        threading.Thread(target=self._keep, args=[lane, started], name=f"f3nb {lane} checker", daemon=True).start()
        process = started.get()
        if isinstance(process, OSError):
            raise F3Error(f"Cannot start a process for the checks: {process}.")
        self._process = process

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(
        self, job: dict[str, Any], seconds: float, fetch: Callable[[str], bytes], abandoned: Callable[[], bool]
    ) -> Any:
        """The job's result. After any exception, the process is gone."""
        try:
            self._await_start(abandoned)
            self._send(job)
            deadline, paused_at = time.monotonic() + seconds, None
            while True:
                header = self._next(deadline + (_COMPILE_SECONDS if paused_at else 0), abandoned)
                if "result" in header:
                    return header["result"]
                # Neither the database's time nor the compiler's is the check's.
                paused_at = paused_at or time.monotonic()
                if "fetch" in header:
                    self._send({}, fetch(header["fetch"]))
                if not header.get("compiling"):
                    deadline, paused_at = deadline + time.monotonic() - paused_at, None
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            if self._process.stdin:
                self._process.stdin.close()
        self._errors.close()

    def _keep(self, lane: str, started: queue.SimpleQueue[subprocess.Popen[bytes] | OSError]) -> None:
        """Starts the process and reads from it. Linux ends it with the thread that started it, so that is this one."""
        try:
            process = start_module(
                "f3nb.release.workers.checker_main", lane, stdout=subprocess.PIPE, stderr=self._errors
            )
        except OSError as error:
            started.put(error)
            return
        started.put(process)
        assert process.stdout
        with process.stdout:
            while True:
                try:
                    self._inbox.put(message := messages.receive(process.stdout))
                except (TypeError, ValueError):
                    continue  # Something printed while the process was still importing.
                if message is None:
                    return

    def _await_start(self, abandoned: Callable[[], bool]) -> None:
        if self._ready:
            return
        try:
            self._next(time.monotonic() + _COMPILE_SECONDS, abandoned)
        except CheckerLostError as error:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise F3Error(f"While starting, the process for the checks {error}. {said}".strip()) from None
        self._ready = True

    def _send(self, header: dict[str, Any], content: bytes = b"") -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # If it has died, the next read says how.
            messages.send(self._process.stdin, header, content)

    def _next(self, deadline: float, abandoned: Callable[[], bool]) -> dict[str, Any]:
        while True:
            try:
                message = self._inbox.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if abandoned():
                    raise AbandonedError from None
                if time.monotonic() > deadline:
                    raise CheckerLostError("ran out of time") from None
                continue
            if message is None:
                code = self._process.wait()
                raise CheckerLostError(f"crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})")
            return message[0]


# Each lane has its own, so that a model test never takes the warm process from the standard lane.
_idle: dict[str, list[Checker]] = {lane: [] for lane in LANES}


@contextlib.contextmanager
def borrowed(lane: str) -> Iterator[Checker]:
    checker = _take_idle(lane) or Checker(lane)
    try:
        yield checker
    finally:
        if checker.alive:
            _idle[lane].append(checker)


def start_early(lane: str) -> None:
    """Starts a process ahead of the first check, unless one is idle."""
    with borrowed(lane):
        pass


def _take_idle(lane: str) -> Checker | None:
    with contextlib.suppress(IndexError):
        while not (checker := _idle[lane].pop()).alive:
            checker.close()
        return checker
    return None


@atexit.register
def close_idle() -> None:
    for lane in LANES:
        while checker := _take_idle(lane):
            checker.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _idle.update({lane: [] for lane in LANES}))

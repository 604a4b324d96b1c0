"""The parent, which starts and replaces the workers, and hands each connection to the one that has the fewest.

If workers accepted for themselves, the quickest would take most connections, and SO_REUSEPORT deals them by chance.
"""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
import pickle
import selectors
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Final, NoReturn

from f3nb.errors import F3Error
from f3nb.processes import start_module
from f3nb.serving.listener import bound, open_up
from f3nb.serving.pool.board import READY, Job, Slot
from f3nb.serving.pool.folders import held_state, scratch_folder
from f3nb.serving.settings import SECONDS_FOR_CALLS, Settings

log = logging.getLogger("f3nb.serve")
# From one start of a worker to the next, at least. It doubles while they fail.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_TICK_SECONDS: Final = 0.5
_BUSY_SECONDS: Final = 0.01


def serve_with_workers(open_feed: Callable[[], object], paths: Mapping[str, str], settings: Settings) -> None:
    """Runs until the process is told to stop. `open_feed` is pickled."""
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _exit))
        folder = cleanup.enter_context(scratch_folder())
        journal = cleanup.enter_context(held_state(settings.state or folder / "state"))
        bells = [os.pipe() for _ in range(settings.workers)]
        for end in (end for bell in bells for end in bell):
            os.set_blocking(end, False)
            cleanup.callback(os.close, end)
        pool = _Pool(Job(open_feed, paths, settings, journal, folder, bells))
        cleanup.callback(pool.stop)
        listener = cleanup.enter_context(bound(settings))
        pool.start()
        open_up(listener, settings)
        pool.run(listener)


def _exit(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


class _Worker:
    def __init__(self, job: Job, number: int, slot: Slot) -> None:
        self.number, self.slot = number, slot
        self.is_ready, self.started_at, self._said = False, time.monotonic(), b""
        self._handed = slot.closed_connections = 0
        self.channel, theirs = socket.socketpair()
        self.channel.setblocking(False)
        with theirs:
            self.process = start_module(
                "f3nb.serving.pool.worker",
                str(number),
                str(theirs.fileno()),
                variables={"PROMETHEUS_MULTIPROC_DIR": str(job.folder)},
                pass_fds=[theirs.fileno(), *(end for bell in job.bells for end in bell)],
            )
        assert self.process.stdin is not None
        # Not in its arguments, where others could read the token.
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(job, self.process.stdin)
            self.process.stdin.flush()

    @property
    def connections(self) -> int:
        return int(self._handed - self.slot.closed_connections)

    def take(self, connection: socket.socket) -> bool:
        """False if it has ended, or has too many to open."""
        try:
            socket.send_fds(self.channel, [b"\0"], [connection.fileno()])
        except OSError:
            return False
        self._handed += 1
        return True

    def hear(self) -> bool:
        """False once it has ended."""
        try:
            said = self.channel.recv(2**16)
        except ConnectionError:
            return False
        self.is_ready, self._said = said == READY, self._said + said.removeprefix(READY)
        return bool(said)

    def end(self) -> str:
        """Gives the cause."""
        self.process.kill()
        code, self.slot.pid = self.process.wait(), 0
        self.channel.close()
        assert self.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        if self._said:
            return self._said.decode()
        if code == -signal.SIGKILL:
            return f"Worker {self.number + 1} was killed. If memory ran out, give fewer --workers: each has all rows."
        return f"Worker {self.number + 1} ended with code {code}. If it failed, the cause is above."


class _Pool:
    def __init__(self, job: Job) -> None:
        self._job, self._slots, self._selector = job, job.slots(), selectors.DefaultSelector()
        # Among equals, the first gets the next connection.
        self._workers: list[_Worker] = []
        self._pauses = [_FIRST_PAUSE] * len(self._slots)
        self._due: dict[int, float] = {}

    def start(self) -> None:
        for number in range(len(self._slots)):
            self._start(number)
        while not all(it.is_ready for it in self._workers):
            for key, _ in self._selector.select():
                if not key.data.hear():
                    raise F3Error(self._end(key.data))
        # A replacement must not undo what a later server has adopted.
        self._job = self._job._replace(settings=dataclasses.replace(self._job.settings, adopts_data=False))

    def run(self, listener: socket.socket) -> NoReturn:
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)
        connection = None
        while True:
            self._look_after_workers(0 if connection else _TICK_SECONDS)
            with contextlib.suppress(BlockingIOError, ConnectionError):
                connection = connection or listener.accept()[0]
            if connection and self._hand_over(connection):
                connection.close()
                connection = None
            elif connection:
                time.sleep(_BUSY_SECONDS)

    def stop(self) -> None:
        deadline = time.monotonic() + SECONDS_FOR_CALLS + self._job.settings.seconds_to_end + 1
        try:
            for worker in self._workers:
                worker.process.terminate()
            for worker in self._workers:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    worker.process.wait(deadline - time.monotonic())
        finally:  # A second Ctrl-C does not wait.
            for worker in self._workers:
                worker.end()
            self._selector.close()

    def _hand_over(self, connection: socket.socket) -> bool:
        """False if it must wait. While no worker serves, it is turned away, as by a server that is down."""
        ready = sorted((it for it in self._workers if it.is_ready), key=lambda it: it.connections)
        for worker in ready:
            if worker.take(connection):
                self._workers.sort(key=lambda it: it is worker)
                return True
        return not ready

    def _look_after_workers(self, seconds: float) -> None:
        for worker in [key.data for key, _ in self._selector.select(seconds) if key.data]:
            number = worker.number
            if not worker.hear():
                log.error("%s Starting worker %d again.", self._end(worker), number + 1)
                self._due[number] = worker.started_at + self._pauses[number]
                self._pauses[number] = min(2 * self._pauses[number], _LONGEST_PAUSE)
            elif worker.is_ready:
                log.info("Worker %d serves again.", number + 1)
                self._pauses[number] = _FIRST_PAUSE
        for number in [number for number, due in self._due.items() if due <= time.monotonic()]:
            try:
                self._start(number)
                del self._due[number]
            except F3Error as error:
                log.error("%s", error)
                self._due[number] = time.monotonic() + _LONGEST_PAUSE

    def _start(self, number: int) -> None:
        try:
            worker = _Worker(self._job, number, self._slots[number])
        except OSError as error:
            raise F3Error(f"Cannot start worker {number + 1}: {error.strerror}. Give fewer --workers.") from None
        self._workers.append(worker)
        self._selector.register(worker.channel, selectors.EVENT_READ, worker)

    def _end(self, worker: _Worker) -> str:
        self._workers.remove(worker)
        self._selector.unregister(worker.channel)
        return worker.end()

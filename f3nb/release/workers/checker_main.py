"""The child process that runs checks, so that one which hangs or crashes takes nothing else with it.

It has no connection to the registry. It asks its worker for samples and model files, and keeps the last few open.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import functools
import gc
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from typing import IO, Any

import pandas as pd

from f3nb.errors import F3Error
from f3nb.ir import probes
from f3nb.ir.config import Config, make_config
from f3nb.kernels.jit import announce_with
from f3nb.release.checks.standard import run_checks
from f3nb.release.checks.together import check_waiting
from f3nb.release.models import predictors
from f3nb.release.models.holdout import Holdout
from f3nb.release.models.model_checks import check_model
from f3nb.release.records import MODEL, Check, ModelTest, checks_to_json
from f3nb.release.settings import Settings
from f3nb.release.store.samples import Sample
from f3nb.release.store.shelf import Shelf
from f3nb.release.workers import messages
from f3nb.runtime.allocators import release_freed_memory

_PR_SET_PDEATHSIG = 1


class _Session:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._outgoing, self._sending = outgoing, threading.Lock()
        self._inbox: queue.SimpleQueue[messages.Message] = queue.SimpleQueue()
        self._shelf = Shelf(self._fetch)
        self._predictor = functools.lru_cache(maxsize=4)(lambda kind, id: predictors.from_file(kind, self._fetch(id)))
        threading.Thread(target=self._listen, args=[incoming], daemon=True).start()

    def serve(self) -> None:
        self.send({"ready": True})
        while True:
            job, _ = self._inbox.get()
            if "together" in job:
                self.send({"result": check_waiting(job["together"], self._shelf, Settings(**job["settings"]))})
                # So that none of it weighs on a check that runs by itself, or on an idle worker.
                gc.collect()
                release_freed_memory()
            else:
                self.send({"result": checks_to_json(self._run(job))})

    def send(self, header: dict[str, Any]) -> None:
        with self._sending:
            messages.send(self._outgoing, header)

    @contextlib.contextmanager
    def compiling(self, _: str) -> Iterator[None]:
        """The wait for a kernel is no sign of a hang."""
        self.send({"compiling": True})
        try:
            yield
        finally:
            self.send({"compiling": False})

    def _listen(self, incoming: IO[bytes]) -> None:
        while message := messages.receive(incoming):
            self._inbox.put(message)
        os._exit(0)  # The worker has gone, perhaps in the middle of a check.

    def _fetch(self, blob: str) -> bytes:
        self.send({"fetch": blob})
        return self._inbox.get()[1]

    def _run(self, job: dict[str, Any]) -> list[Check]:
        test = ModelTest(**job["test"]) if "test" in job else None
        try:
            config = Config.from_json(job["config"])
            if test is None:
                return run_checks(
                    config, self._shelf.sample(job["sample"]), set(job["live"]), Settings(**job["settings"])
                )
            holdout = Holdout(self._shelf.sample(test.holdout), self._predictor(test.format, test.file))
            return [check_model(test, holdout, list(map(Config.from_json, job["features"])), config)]
        except F3Error as error:
            cause, name = str(error), "config"
        except Exception as error:
            cause, name = f"A check crashed with {type(error).__name__}: {error}", "runs"
        if test is None:
            return [Check(name, "fail", cause)]
        return [Check(f"model {test.model}", "fail", f"Model {test.model!r} could not be tested. {cause}")]


def _warm_up() -> None:
    """Does what the first release would otherwise spend its own time on."""
    rows = pd.DataFrame({"ts": pd.to_datetime(["2000-01-01"])})
    run_checks(make_config("warm", probes.count_of_events("rows", "ts")), Sample(rows, {"rows": rows}), ())


def main(lane: str) -> None:
    if sys.platform == "linux":  # Unlike the listening thread, this also ends a check that holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if lane == MODEL and hasattr(os, "nice"):
        os.nice(3)
    faulthandler.enable()
    # Whatever a library prints must not land among the messages.
    outgoing = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    session = _Session(os.fdopen(os.dup(0), "rb"), outgoing)
    _warm_up()
    gc.freeze()
    announce_with(session.compiling)
    session.serve()


if __name__ == "__main__":
    main(sys.argv[1])

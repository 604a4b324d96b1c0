"""A real `f3nb serve` for as long as one `with` block of a tutorial."""

from __future__ import annotations

import contextlib
import functools
import http.client
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from f3nb.errors import F3Error
from f3nb.serving.settings import TOKEN_VARIABLE

_HOST = "127.0.0.1"
_SECONDS_FOR_A_CALL = 120


@contextlib.contextmanager
def running(export: str | Path, files: Mapping[str, str | Path], *flags: str) -> Iterator[Callable[[str, object], Any]]:
    """Serves the export on a free port of this machine, and gives `post(route, body)`, which returns the reply."""
    data = [f"{name}={path}" for name, path in files.items()]
    command = [sys.executable, "-m", "f3nb", "serve", str(export), "--host", _HOST, "--port", "0"]
    command += [*flags, "--data", *data]
    # A token that is set for another server would lock the tutorial out of its own.
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment) as process,
    ):
        try:
            assert process.stdout is not None
            greeting = process.stdout.readline()
            if not greeting:
                log.seek(0)
                raise F3Error(f"The server did not start. It said:\n{log.read().strip()}")
            print(greeting, end="")
            yield functools.partial(_post, int(greeting.rpartition(":")[2]))
            # It writes the rest of any log as it stops.
            process.terminate()
            process.wait(_SECONDS_FOR_A_CALL)
        finally:
            process.kill()
            process.wait()


def _post(port: int, route: str, body: object) -> Any:
    # Unlike urllib, this asks no proxy.
    with contextlib.closing(http.client.HTTPConnection(_HOST, port, timeout=_SECONDS_FOR_A_CALL)) as connection:
        connection.request("POST", route, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        reply = json.load(response)
    if response.status != http.HTTPStatus.OK:
        raise F3Error(f"The server answered {route} with {response.status}. {reply['error']}")
    return reply

"""What the server's benchmarks share: a server in a second process, and clients that take next to no time."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.harness import timed
from f3nb.export import ModelFile, Snapshot, write_export
from f3nb.release.models.predictors import to_file
from f3nb.serving.http.replies import JSON

_HEAD = re.compile(rb"HTTP/1.1 (\d+).*?content-length: (\d+).*?\r\n\r\n", re.DOTALL)


class Client:
    """One kept-alive connection. http.client would take longer over a small call than the server does."""

    def __init__(self, port: int, token: str) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._token, self._buffer = token, memoryview(bytearray(2**16))

    def message(
        self, path: str, body: bytes | None = None, accept: str = JSON, headers: Mapping[str, str] | None = None
    ) -> bytes:
        fields = {"Host": "127.0.0.1", "Accept": accept, "Authorization": f"Bearer {self._token}", **(headers or {})}
        if body is not None:
            fields = {"Content-Type": JSON, **fields, "Content-Length": str(len(body))}
        lines = [f"{'GET' if body is None else 'POST'} {path} HTTP/1.1", *map(": ".join, fields.items()), "", ""]
        return "\r\n".join(lines).encode() + (body or b"")

    def send(self, message: bytes) -> memoryview:
        self.socket.sendall(message)
        return self.reply()

    def reply(self) -> memoryview:
        """The body, which the next one overwrites."""
        filled = 0
        while not (head := _HEAD.match(self._buffer[:filled])):
            filled += self._receive(filled)
        status, start, end = head[1], head.end(), head.end() + int(head[2])
        if end > len(self._buffer):
            self._buffer = memoryview(bytearray(self._buffer[:filled]).ljust(end))
        while filled < end:
            filled += self._receive(filled)
        if status != b"200":
            raise RuntimeError(f"The server answered: {bytes(self._buffer[:end])!r}")
        return self._buffer[start:end]

    def call(
        self, path: str, body: bytes | None = None, accept: str = JSON, headers: Mapping[str, str] | None = None
    ) -> memoryview:
        return self.send(self.message(path, body, accept, headers))

    def close(self) -> None:
        self.socket.close()

    def _receive(self, at: int) -> int:
        if not (count := self.socket.recv_into(self._buffer[at:])):
            raise RuntimeError("The server closed the connection.")
        return count


Connect = Callable[[], contextlib.AbstractContextManager[Client]]


def export(
    folder: Path,
    plan: f3.Plan,
    models: Mapping[str, Sequence[str]] | None = None,
    fitted: object = None,
    shadows: Sequence[f3.Config] = (),
) -> None:
    """`fitted` is what each of the models predicts with."""
    files, content = {}, b""
    if fitted is not None:
        format, content = to_file(fitted)
        files = dict.fromkeys(models, ModelFile(hashlib.sha256(content).hexdigest()[:32], format))
    snapshot = Snapshot(
        plan.configs, {}, dict.fromkeys(plan.features, 1), models or {}, files, {it.name: it for it in shadows}
    )
    write_export(folder / "export", lambda: snapshot, read_model=lambda _: content)


def score_body(request: dict[str, Any], candidates: dict[str, Any], **options: object) -> bytes:
    lists = {name: values.tolist() for name, values in candidates.items()}
    return json.dumps({"request": request, "candidates": lists, **options}, default=pd.Timestamp.isoformat).encode()


@contextlib.contextmanager
def serving(folder: Path, *flags: str) -> Iterator[Connect]:
    """Serves the folder's export, with each of its Parquet files as the source of that name."""
    token = secrets.token_urlsafe()
    command = [sys.executable, "-m", "f3nb", "serve", str(folder / "export"), "--state", str(folder / "state")]
    command += ["--port", "0", *flags, *(f"--data={file.stem}={file}" for file in folder.glob("*.parquet"))]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env={**os.environ, "F3NB_TOKEN": token}
    ) as server:
        try:
            if not (line := server.stdout.readline()):
                raise RuntimeError("The server did not start.")
            yield lambda: contextlib.closing(Client(int(line.rpartition(":")[2]), token))
        finally:
            server.terminate()


def under_load(
    connect: Connect, clients: int, seconds: float, path: str, bodies: list[bytes], accept: str = JSON
) -> dict[str, Any]:
    """Each client sends its next call as soon as it has the last reply."""

    def keep_calling(first: int) -> list[float]:
        with connect() as client:
            latencies = []
            for body in itertools.islice(itertools.cycle(bodies), first, None):
                latencies.append(timed(client.send, client.message(path, body, accept))[0])
                if time.perf_counter() > start + seconds:
                    break
            return latencies

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        latencies = np.concatenate(list(pool.map(keep_calling, range(clients))))
    rate = len(latencies) / (time.perf_counter() - start)
    p50, p99 = np.percentile(latencies, [50, 99]) * 1000
    return {"clients": clients, "calls": len(latencies), "calls/s": rate, "p50 ms": p50, "p99 ms": p99}

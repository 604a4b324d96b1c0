"""A worker, which the parent runs as a program: a server that is handed its connections."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
import os
import pickle
import select
import shutil
import socket
import sys
import threading
from typing import Any

import uvicorn

from f3nb.errors import F3Error
from f3nb.serving.engine.feeds import Follower
from f3nb.serving.engine.files import DataFiles
from f3nb.serving.journal.store import Journal
from f3nb.serving.pool.board import READY, Job, Slot
from f3nb.serving.pool.siblings import Siblings
from f3nb.serving.server import load, process


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, channel: socket.socket, slot: Slot) -> None:
        super().__init__(config)
        self._channel, self._slot = channel, slot
        self._opening: set[asyncio.Task[None]] = set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        asyncio.get_running_loop().add_reader(self._channel.fileno(), self._receive)
        self._channel.sendall(READY)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().remove_reader(self._channel.fileno())
        # The parent's next connection then goes to a sibling.
        self._channel.shutdown(socket.SHUT_RD)
        while self._receive():
            pass
        await asyncio.gather(*self._opening)
        await super().shutdown(sockets)

    def _receive(self) -> bool:
        message, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if descriptors:
            task = asyncio.create_task(self._open(socket.socket(fileno=descriptors[0])))
            self._opening.add(task)
            task.add_done_callback(self._opening.remove)
        elif message:  # This process has no descriptor to spare.
            self._count_closed()
        return bool(message)

    async def _open(self, connection: socket.socket) -> None:
        protocol: Any = self.config.http_protocol_class
        options = {"config": self.config, "server_state": self.server_state, "app_state": {}}
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: protocol(**options, on_close=self._count_closed), connection
            )
        except OSError:
            connection.close()
            self._count_closed()

    def _count_closed(self) -> None:
        self._slot.closed_connections += 1


def _work(job: Job, number: int, channel: socket.socket) -> None:
    with process(job.settings) as cleanup:
        follower = Follower(job.open_feed())
        journal = cleanup.enter_context(contextlib.closing(Journal(job.journal, is_shared=True)))
        files = DataFiles(job.paths, job.settings.read_options, is_compared=True)
        make_whole = functools.partial(Siblings, job=job, number=number, files=files.digests)
        config, siblings = load(follower, files, journal, job.settings, make_whole, cleanup)
        with siblings.joined():
            _Server(config, channel, siblings.slot).run([])


def _end_with_parent(job: Job) -> None:
    """At once, as one process would, so that the state is free for the next server."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(job.folder, ignore_errors=True)
    os._exit(1)


def _main() -> None:
    number, channel = int(sys.argv[1]), socket.socket(fileno=int(sys.argv[2]))
    try:
        job = pickle.load(sys.stdin.buffer)
    except EOFError:
        return
    if select.select([sys.stdin], [], [], 0)[0]:  # It died during the imports, and loading would make the folder again.
        _end_with_parent(job)
    threading.Thread(target=_end_with_parent, args=[job], daemon=True).start()
    logging.basicConfig(format=f"%(asctime)s %(levelname)s worker {number + 1}: %(message)s")
    logging.getLogger("f3nb.serve").setLevel(logging.INFO)
    try:
        _work(job, number, channel)
    except F3Error as error:
        channel.sendall(str(error).encode(errors="replace"))
    finally:
        channel.detach()  # The parent takes its closing for the end of this process.


if __name__ == "__main__":
    _main()

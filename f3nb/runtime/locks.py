"""A lock that readers share."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator


class SharedLock:
    """`with lock:` reads. A waiting writer holds back new readers, so that a stream of them cannot starve it."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._changed = threading.Condition(self._mutex)
        self._readers = 0
        self._writing = False

    def __enter__(self) -> None:
        with self._mutex:
            while self._writing:
                self._changed.wait()
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            self._readers -= 1
            if self._writing and not self._readers:
                self._changed.notify_all()

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """Writers must take turns by other means."""
        try:
            with self._mutex:
                self._writing = True
                self._changed.wait_for(lambda: not self._readers)
            yield
        finally:
            with self._mutex:
                self._writing = False
                self._changed.notify_all()

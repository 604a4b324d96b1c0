"""A lock that readers share."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator


class SharedLock:
    """`with lock:` reads. A waiting writer holds back new readers, so that a stream of them cannot starve it.

    A thread that is reading may read again, since the writer waits for it anyway.
    """

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._changed = threading.Condition(self._mutex)
        self._readers: list[int] = []
        self._writing = False

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._mutex:
            while self._writing and thread not in self._readers:
                self._changed.wait()
            self._readers.append(thread)

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            self._readers.remove(threading.get_ident())
            if self._writing and not self._readers:
                self._changed.notify_all()

    @property
    def is_read_here(self) -> bool:
        return threading.get_ident() in self._readers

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

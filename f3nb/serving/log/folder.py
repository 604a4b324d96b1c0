"""The log's folder as its servers share it: who may write, how much it holds, and what a killed one left."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Final

import pyarrow as pa
from pyarrow import fs

from f3nb.data.sources.locations import Location
from f3nb.errors import DataError
from f3nb.serving.settings import MAX_LOG_FILES, LogSettings
from f3nb.traffic.files import Log, LogFile, write

# How long a half-written file stays where no lock says that its writer is gone.
_PARTIAL_SECONDS: Final = 600
_LOCK_SECONDS: Final = 60


class Folder:
    """Raises at once if it cannot be written."""

    def __init__(self, settings: LogSettings) -> None:
        self.log, self.max_bytes = Log(settings.location), settings.max_bytes
        self.late_bytes = self.max_bytes // 10
        self.erasures = self.log.location / "_erasures"
        try:
            self.check()
        except DataError as error:
            raise DataError(f"--log needs a folder that it can write and list. {error}") from None

    def check(self) -> None:
        """Also brings it within its bounds."""
        with self._tidied():
            _delete(write(self.log.location / ".f3nb-check", pa.py_buffer(b"\n")).location)
            self._make_room([], [])

    def row_files(self) -> list[LogFile]:
        """On a local disk, with any that a server has begun to write."""
        with self._tidied():
            return self.log.row_files()

    def add(
        self, content: pa.Buffer, *, is_late: bool = False, is_current: Callable[[], bool] = lambda: True
    ) -> LogFile | None:
        """None if `is_current`, which is asked at the last moment, says no."""
        with self._tidied():
            self._make_room(*(([], [content.size]) if is_late else ([content.size], [])))
            if not is_current():
                return None
            file = self.log.add(content, is_late=is_late)
        if not self.log.location.local:  # Another server may have taken the same room.
            with contextlib.suppress(DataError):
                self._make_room([], [])
        return file

    def replace(self, file: LogFile, content: pa.Buffer | None) -> None:
        """None deletes it. One that has gone meanwhile stays so."""
        with locked(self.log.location), file.location.reporting():
            if content is None:
                _delete(file.location)
            elif file.location.info().type != fs.FileType.NotFound:
                write(file.location, content)

    def put(self, file: Location, content: bytes) -> None:
        with locked(self.log.location):
            write(file, pa.py_buffer(content))

    @contextlib.contextmanager
    def _tidied(self) -> Iterator[None]:
        """Every writer holds the lock, so what is half written when it is taken was left by a kill."""
        with locked(self.log.location) as is_alone:
            folders = [self.log.location, self.log.late_folder, self.erasures]
            # S3 has no such files, and bills each listing.
            for folder in () if self.log.location.scheme in ("s3", "s3a") else folders:
                with folder.reporting():
                    found = folder.filesystem.get_file_info(fs.FileSelector(folder.path, allow_not_found=True))
                for info in [it for it in found if it.base_name.endswith(".partial")]:
                    is_left = is_alone or time.time() - (info.mtime_ns or 0) / 1e9 > _PARTIAL_SECONDS
                    if is_left and info.base_name.startswith(".f3nb-"):
                        _delete(folder / info.base_name)
            yield

    def _make_room(self, new_rows: list[int], new_late: list[int]) -> None:
        """For files of these sizes."""
        late = _within(self.log.late_files(), new_late, self.late_bytes, MAX_LOG_FILES // 2)
        every = sorted([*self.log.row_files(), *late], key=lambda file: file.location.name)
        _within(every, new_rows + new_late, self.max_bytes, MAX_LOG_FILES)


def _within(files: Sequence[LogFile], new: list[int], most_bytes: int, most_files: int) -> Sequence[LogFile]:
    """Deletes the oldest, and gives the rest."""
    size, gone = sum(file.size for file in files) + sum(new), 0
    while gone < len(files) and (size > most_bytes or len(files) - gone + len(new) > most_files):
        _delete(files[gone].location)
        size, gone = size - files[gone].size, gone + 1
    return files[gone:]


def _delete(file: Location) -> None:
    with file.reporting("delete"), contextlib.suppress(FileNotFoundError):
        file.filesystem.delete_file(file.path)


@contextlib.contextmanager
def locked(folder: Location) -> Iterator[bool]:
    """Against other threads and processes. False where there are no locks, as in a store."""
    if not folder.local or os.name != "posix":
        yield False
        return
    with folder.reporting("write"):
        folder.local.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder.local, os.O_RDONLY)
    try:
        yield _lock(descriptor, folder)
    finally:
        os.close(descriptor)


def _lock(descriptor: int, folder: Location) -> bool:
    import fcntl

    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
        except OSError:  # Not every file system has locks.
            return False
        else:
            return True
    raise DataError(f"Another server has held {str(folder)!r} for {_LOCK_SECONDS} seconds. If it hangs, end it.")

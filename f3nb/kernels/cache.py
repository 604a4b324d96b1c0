"""Where compiled kernels are kept.

numba's own choice of place depends on the package's path and must be writable, so a cache that was filled while an
image was built would be ignored in its containers.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numba
import platformdirs
from numba.core import caching


def folder() -> Path:
    """Named after all kernel sources, since numba would only notice an edit to the file that holds the kernel."""
    sources = hashlib.sha256()
    for path in sorted(Path(__file__).parent.glob("*.py")):
        sources.update(path.read_bytes())
    root = os.environ.get("F3NB_CACHE_DIR") or platformdirs.user_cache_dir("f3nb", appauthor=False)
    return Path(root) / f"kernels-{sources.hexdigest()[:16]}"


@contextlib.contextmanager
def turn() -> Iterator[bool]:
    """Makes processes that start together wait for the first one's compile. Gives whether the cache can be written."""
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(folder() / "lock"))
            writable = True
        except OSError:
            writable = False
        yield writable


def attach(dispatcher: Any) -> None:
    dispatcher._cache = _Cache(dispatcher.py_func)


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    @classmethod
    def from_function(cls, function: object, file: str) -> _Locator:
        return cls()

    def get_cache_path(self) -> str:
        return str(folder())

    def get_source_stamp(self) -> None:
        """The folder's name does this work."""

    def get_disambiguator(self) -> str:
        """Environments with different versions would otherwise overwrite each other's entries."""
        return str(numba.__version__)


class _Entries(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that cannot be read or written costs only time."""

    _impl_class = _Entries

    @contextlib.contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        with contextlib.suppress(OSError):
            yield

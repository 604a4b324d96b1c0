"""How kernels are compiled: all at once, on first use, into a cache that later processes load."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import os
import pkgutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import filelock
import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would let vector and scalar loops round differently, and so make values depend on batching.
_OPTIONS = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_entries: list[tuple[Any, tuple[Any, ...]]] = []
_loading = threading.Lock()

INT = numba.int64


def reads(dtype: str, dimensions: int = 1) -> Any:
    """The type of an array argument that a kernel only reads."""
    return numba.types.Array(getattr(numba, dtype), dimensions, "C", readonly=True)


def writes(dtype: str, dimensions: int = 1) -> Any:
    return numba.types.Array(getattr(numba, dtype), dimensions, "C")


def inline(function: Function) -> Function:
    """A step that is compiled into each kernel that calls it."""
    return cast("Function", numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """A loop or a rare step, which only kernels call. Left unsaid, `forceinline` would come from its caller."""
    return cast("Function", numba.njit(forceinline=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def kernel(*arguments: Any) -> Callable[[Function], Function]:
    """A function that Python calls, after `load_kernels`. It has one signature, so no input causes a compile."""

    def register(function: Function) -> Function:
        dispatcher = numba.njit(**_OPTIONS)(function)
        _entries.append((dispatcher, arguments))
        return cast("Function", dispatcher)

    return register


def load_kernels() -> None:
    with _loading:
        _load_once()


@functools.cache
def _load_once() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    folder = _cache_folder()
    with _cached_in(folder), event.install_listener("numba:compile", _Announcer(folder)):
        for dispatcher, arguments in _entries:
            if not dispatcher.signatures:
                if folder:
                    dispatcher.enable_caching()
                dispatcher.compile(arguments)
                dispatcher.disable_compile()


def _cache_folder() -> Path | None:
    """Named after all kernel sources, since numba would only notice an edit to the file that holds the kernel."""
    sources = hashlib.sha256()
    for path in sorted(Path(__file__).parent.glob("*.py")):
        sources.update(path.read_bytes())
    root = os.environ.get("F3NB_CACHE_DIR") or platformdirs.user_cache_dir("f3nb", appauthor=False)
    folder = Path(root) / f"kernels-{sources.hexdigest()[:16]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


@contextlib.contextmanager
def _cached_in(folder: Path | None) -> Iterator[None]:
    if folder is None:
        yield
        return
    # numba rereads its environment before it compiles, so the folder is set here, for as short a time as possible.
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        # Processes that start together wait for the first one's compile instead of repeating it.
        with filelock.FileLock(folder / "lock"):
            yield
    finally:
        numba.config.CACHE_DIR = before


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, folder: Path | None) -> None:
        self._message: str | None = "f3nb: compiling kernels, which takes a minute or two. " + (
            "Later runs load them from a cache." if folder else "To do it only once, set F3NB_CACHE_DIR to a folder."
        )

    def on_start(self, _: object) -> None:
        if self._message:
            print(self._message, file=sys.stderr, flush=True)
            self._message = None

    def on_end(self, _: object) -> None:
        pass

"""How kernels are compiled: all at once, on first use, into a cache that later processes load."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from f3nb.kernels import cache

Function = TypeVar("Function", bound=Callable[..., Any])
Announcer = Callable[[str], contextlib.AbstractContextManager[object]]

# No fastmath: it would let vector and scalar loops round differently, and so make values depend on batching.
_OPTIONS = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_entries: list[tuple[Any, tuple[Any, ...]]] = []
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child that was forked half-way through would find this lock, and numba's, held for ever.
    os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)

INT = numba.int64


@contextlib.contextmanager
def _on_stderr(message: str) -> Iterator[None]:
    print(message, file=sys.stderr, flush=True)
    yield


_announcer: Announcer = _on_stderr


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


def announce_with(announcer: Announcer) -> None:
    """Replaces the line on stderr. `announcer(message)` is entered if kernels must be compiled, for that time."""
    global _announcer
    _announcer = announcer


@functools.cache
def _load_once() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    with (
        cache.turn() as writable,
        contextlib.ExitStack() as notice,
        event.install_listener("numba:compile", _FirstCompile(notice, writable)),
    ):
        for dispatcher, arguments in _entries:
            if not dispatcher.signatures:
                cache.attach(dispatcher)
                dispatcher.compile(arguments)
                dispatcher.disable_compile()


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, notice: contextlib.ExitStack, cached: bool) -> None:
        self._notice = notice
        self._message: str | None = "f3nb: compiling kernels, which takes a minute or two. " + (
            "Later runs load them from a cache."
            if cached
            else "To do it only once, set F3NB_CACHE_DIR to a folder that can be written."
        )

    def on_start(self, _: object) -> None:
        if self._message:
            self._notice.enter_context(_announcer(self._message))
            self._message = None

    def on_end(self, _: object) -> None:
        pass

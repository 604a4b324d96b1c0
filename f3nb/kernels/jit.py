"""How kernels are compiled: each by itself, when it is first needed, into a cache that later processes load."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba

from f3nb.kernels import cache

Function = TypeVar("Function", bound=Callable[..., Any])
Announcer = Callable[[str], contextlib.AbstractContextManager[object]]

INT = numba.int64
UNITS: list[Unit] = []
# No fastmath: it would let vector and scalar loops round differently, and so make values depend on batching.
_OPTIONS = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_loading = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child that was forked half-way through would find this lock, and numba's, held for ever.
    os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)


class Unit:
    """A function that is compiled and cached by itself. It has one signature, so no input causes a compile."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], **options: bool) -> None:
        self.dispatcher, self._arguments = _jit(function, **options), arguments
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"
        # Of its machine code, once that is loaded.
        self.address = 0
        UNITS.append(self)

    def load(self) -> int:
        """Its address. Processes that start together wait for the first one's compile."""
        if not self.address:
            with _loading, contextlib.ExitStack() as held:
                if not self.is_cached():
                    held.enter_context(_announcer(_notice(cache.fill_in_background())))
                    held.enter_context(cache.turn(self.name))
                self.compile()
        return self.address

    def is_cached(self) -> bool:
        return os.access(self._cache().path, os.R_OK)

    def compile(self) -> None:
        """Takes it from the cache, or else compiles it into the cache."""
        if not self.dispatcher.overloads:
            self.dispatcher._cache = self._cache()
            self.dispatcher.compile(self._arguments)
        self.dispatcher.disable_compile()
        [result] = self.dispatcher.overloads.values()
        self.address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)

    def _cache(self) -> cache.Cache:
        return cache.Cache(self.name, self.dispatcher.targetctx)


@functools.cache
def load_units(*prefixes: str) -> None:
    """Loads ahead those whose names start so."""
    for unit in UNITS:
        if unit.name.startswith(prefixes):
            unit.load()


def load_if_cached(*prefixes: str) -> None:
    """As `load_units`, for those that may never be needed, and so are not worth compiling."""
    if all(unit.address or unit.is_cached() for unit in UNITS if unit.name.startswith(prefixes)):
        load_units(*prefixes)


def reads(dtype: str, dimensions: int = 1) -> Any:
    """The type of an array argument that a kernel only reads."""
    return numba.types.Array(getattr(numba, dtype), dimensions, "C", readonly=True)


def writes(dtype: str, dimensions: int = 1) -> Any:
    return numba.types.Array(getattr(numba, dtype), dimensions, "C")


def inline(function: Function) -> Function:
    """A step that is compiled into each kernel that calls it."""
    return cast("Function", _jit(function, forceinline=True, no_cpython_wrapper=True))


def subroutine(function: Function) -> Function:
    """A loop or a rare step, which only kernels call. Left unsaid, `forceinline` would come from its caller."""
    return cast("Function", _jit(function, forceinline=False, no_cpython_wrapper=True))


def kernel(*arguments: Any) -> Callable[[Function], Function]:
    """A function that Python calls."""

    def define(function: Function) -> Function:
        unit = Unit(function, arguments)
        # numba asks this for something to call while it has no code. A wrapper would slow every later call.
        unit.dispatcher._compile_for_args = lambda *_: unit.load() and unit.dispatcher
        return cast("Function", unit.dispatcher)

    return define


def callee(function: Callable[[Any], None], argument: Any) -> Unit:
    """A function that kernels reach with `call_at`, so that they can be compiled without it."""
    return Unit(function, (argument,), forceinline=False, no_cpython_wrapper=True)


def announce_with(announcer: Announcer) -> None:
    """Replaces the line on stderr. `announcer(message)` is entered for as long as a kernel is compiled."""
    global _announcer
    _announcer = announcer


def _jit(function: Callable[..., Any], **options: bool) -> Any:
    # Code that several processes compiled is linked by name, so the closures of one function need different names.
    if function.__closure__:
        held = [cell.cell_contents for cell in function.__closure__]
        names = [(each.__module__, each.__qualname__) if callable(each) else each for each in held]
        function.__qualname__ = f"{function.__name__}_{hashlib.sha256(repr(names).encode()).hexdigest()[:12]}"
    return numba.njit(**_OPTIONS, **options)(function)


def _notice(is_kept: bool) -> str:
    return "f3nb: compiling kernels, which takes some seconds. " + (
        "Later runs load them from a cache."
        if is_kept
        else "To do it only once, set F3NB_CACHE_DIR to a folder that can be written."
    )


@functools.cache
def _print_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def _on_stderr(message: str) -> Iterator[None]:
    _print_once(message)
    yield


_announcer: Announcer = _on_stderr

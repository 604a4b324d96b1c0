"""A bound on the lists and text of results, whose size is known only just before they are built."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from f3nb.errors import F3Error

_left: ContextVar[int | None] = ContextVar("quota", default=None)


class QuotaError(F3Error):
    """A result that would pass the limit."""


@contextlib.contextmanager
def limit(values: int) -> Iterator[None]:
    """Bounds what this thread builds. A value is 8 bytes: a number, or that much text."""
    token = _left.set(values)
    try:
        yield
    finally:
        _left.reset(token)


def reset(values: int) -> None:
    """Within `limit`, for work that starts again."""
    _left.set(values)


def left() -> int | None:
    return _left.get()


def exceeded() -> QuotaError:
    return QuotaError("The result is over its limit. Ask for fewer rows or features.")


def charge(values: int) -> None:
    if (before := left()) is not None:
        if values > before:
            raise exceeded()
        _left.set(before - values)

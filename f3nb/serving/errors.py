"""Refusals that carry their own HTTP status."""

from __future__ import annotations

from http import HTTPStatus

from f3nb.errors import F3Error


class RequestError(F3Error):
    """A call that the server turns down. `field` is the part of the call at fault, if one is."""

    def __init__(self, status: HTTPStatus, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field


class ReplyTooLargeError(RequestError):
    """A reply of more values than it may hold."""


class StateError(F3Error):
    """A state folder that cannot be opened, read or written."""

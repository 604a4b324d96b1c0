"""Promoting a shadow: the same release goes through the queue again, and so faces every test that is due by then."""

from __future__ import annotations

from typing import Any

from sqlalchemy import Connection, select

from f3nb.errors import F3Error, did_you_mean
from f3nb.release.changes.conflicts import refuse_if_changed
from f3nb.release.changes.submission import queue_shadows
from f3nb.release.records import SHADOW, UNFINISHED, ConflictError, Release
from f3nb.release.store.ledger import IS_SHADOW, Ledger, find, find_shadow, read_release
from f3nb.release.store.schema import releases


def promote(ledger: Ledger, name: str, expected: object, expected_shadow: object) -> Release:
    connection = ledger.connection
    refuse_if_changed(connection, name, expected, None, expected_shadow)
    shadow, waiting = find_shadow(connection, name), find(connection, name, *UNFINISHED)
    if shadow is None:
        raise _no_shadow(connection, name, waiting)
    if shadow.state == SHADOW:
        if waiting:
            raise ConflictError(
                f"The shadow of {name!r} was not promoted, because release {waiting.id}, by {waiting.author}, "
                f"is {waiting.state}. Wait for that release, or cancel it."
            )
        queue_shadows(ledger, [shadow], shadow.priority, shadow.sample)
    return read_release(connection, shadow.id)


def _no_shadow(connection: Connection, name: str, waiting: Any) -> F3Error:
    if waiting:
        return F3Error(
            f"Feature {name!r} has no shadow to promote. Wait for release {waiting.id}: it is {waiting.state}."
        )
    others = connection.scalars(select(releases.c.feature).where(IS_SHADOW))
    return F3Error(f"Feature {name!r} has no shadow to promote. Submit a version as one. {did_you_mean(name, others)}")

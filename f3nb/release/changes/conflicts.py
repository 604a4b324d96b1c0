"""Refusing a change that was decided on an older state of its feature, since it would undo someone's work unseen."""

from __future__ import annotations

from typing import Any

from sqlalchemy import Connection, select

from f3nb.release.records import LIVE, RETIRED, UNFINISHED, ConflictError, Transition, transition_from_row
from f3nb.release.store.ledger import find, find_shadow, release_row
from f3nb.release.store.schema import transitions


def refuse_if_changed(
    connection: Connection, name: str, expected: object, expected_queued: object, expected_shadow: object = None
) -> None:
    """Each is the release that the caller saw in that place: 0 for none, and None if it does not matter."""
    if expected is None and expected_queued is None and expected_shadow is None:
        return
    live, waiting = find(connection, name, LIVE), find(connection, name, *UNFINISHED)
    seen_live, seen_waiting = _id(connection, expected), _id(connection, expected_queued)
    if seen_live not in (None, live.id if live else 0):
        saw = f"release {seen_live}" if seen_live else "nothing"
        found = [f"You saw {saw} live.", _what_is_live(connection, name, live)]
    elif waiting and seen_waiting not in (None, waiting.id):
        found = [_what_is_live(connection, name, live)]
    elif other := _other_shadow(connection, name, _id(connection, expected_shadow)):
        found = [other]
    else:
        return
    if waiting:
        found.append(f"Release {waiting.id}, by {waiting.author}, is {waiting.state}.")
    raise ConflictError(
        f"{name!r} has changed since you saw it, so nothing was done. {' '.join(found)} "
        "Look at its history, and try again if you still mean it."
    )


def _other_shadow(connection: Connection, name: str, seen: int | None) -> str | None:
    if seen is None or seen == (shadow.id if (shadow := find_shadow(connection, name)) else 0):
        return None
    saw = f"Release {seen} is {release_row(connection, seen).state}" if seen else "You saw no shadow"
    return (
        f"{saw}, and its shadow is release {shadow.id}, by {shadow.author}."
        if shadow
        else f"{saw}, and it has no shadow."
    )


def _id(connection: Connection, release: object) -> int | None:
    if release is None:
        return None
    return 0 if str(release) == "0" else int(release_row(connection, release).id)


def _what_is_live(connection: Connection, name: str, live: Any) -> str:
    if (row := live or find(connection, name, RETIRED)) is None:
        return "Nothing is live."
    entries = select(transitions).where(transitions.c.release_id == row.id).order_by(transitions.c.id)
    *earlier, last = map(transition_from_row, connection.execute(entries))
    if live is None:
        return f"Nothing is live: {last.actor} retired release {row.id} at {_moment(last)}."
    if any(step.state == LIVE for step in earlier):
        return f"Release {row.id} is live: {last.actor} rolled back to it at {_moment(last)}."
    return f"Release {row.id}, by {row.author}, is live since {_moment(last)}."


def _moment(step: Transition) -> str:
    return f"{step.at:%Y-%m-%d %H:%M:%S} UTC"

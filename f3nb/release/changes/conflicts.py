"""Refusing a change that was decided on an older state of its feature, since it would undo someone's work unseen."""

from __future__ import annotations

from typing import Any

from sqlalchemy import Connection, select

from f3nb.release.records import LIVE, RETIRED, UNFINISHED, ConflictError, Transition, transition_from_row
from f3nb.release.store.ledger import find, release_row
from f3nb.release.store.schema import transitions


def refuse_if_changed(connection: Connection, name: str, expected: object, expected_queued: object) -> None:
    """Each is the release that the caller saw, live or unfinished: 0 for none, and None if it does not matter."""
    if expected is None and expected_queued is None:
        return
    live, waiting = find(connection, name, LIVE), find(connection, name, *UNFINISHED)
    seen_live, seen_waiting = _id(connection, expected), _id(connection, expected_queued)
    if seen_live not in (None, live.id if live else 0):
        saw = f"release {seen_live}" if seen_live else "nothing"
        found = [f"You saw {saw} live.", _what_is_live(connection, name, live)]
    elif waiting and seen_waiting not in (None, waiting.id):
        found = [_what_is_live(connection, name, live)]
    else:
        return
    if waiting:
        found.append(f"Release {waiting.id}, by {waiting.author}, is {waiting.state}.")
    raise _changed(name, " ".join(found))


def refuse_if_other_shadow(connection: Connection, name: str, shadow: Any, expected: object) -> None:
    if (seen := _id(connection, expected)) not in (None, shadow.id if shadow else 0):
        saw = f"Release {seen} is {release_row(connection, seen).state}" if seen else "You saw no shadow"
        now = f"its shadow is release {shadow.id}, by {shadow.author}" if shadow else "it has no shadow"
        raise _changed(name, f"{saw}, and {now}.")


def _changed(name: str, found: str) -> ConflictError:
    return ConflictError(
        f"{name!r} has changed since you saw it, so nothing was done. {found} "
        "Look at its history, and try again if you still mean it."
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

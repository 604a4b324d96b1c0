"""Taking a release back: cancel, rollback and retire. Each is one step that skips the queue."""

from __future__ import annotations

from typing import Any

from sqlalchemy import Connection

from f3nb.errors import F3Error
from f3nb.release.records import CANCELLED, LIVE, RESTORED, RETIRED, ROLLED_BACK, SUPERSEDED, UNFINISHED, Release
from f3nb.release.store.consumers import refuse_if_consumed
from f3nb.release.store.ledger import Ledger, find, not_live, read_release, release_row


def cancel(ledger: Ledger, id: object) -> Release:
    row = release_row(ledger.connection, id)
    if row.state in UNFINISHED:
        ledger.move([row.id], CANCELLED, f"Cancelled by {ledger.actor}.")
    elif row.state != CANCELLED:
        fix = "Roll the feature back, or retire it." if row.state == LIVE else "There is nothing left to do."
        raise F3Error(f"Release {row.id} of {row.feature!r} is {row.state}, so it cannot be cancelled. {fix}")
    return read_release(ledger.connection, row.id)


def rollback(ledger: Ledger, name: str, to: object, reason: str) -> Release:
    connection = ledger.connection
    current = _live_or_retired(connection, name)
    target = _previous(connection, current) if to is None else _chosen(connection, name, to)
    ledger.cancel_unfinished(name, f"{ledger.actor} rolled the feature back.")
    if target.state != LIVE:
        if target.type != current.type:
            refuse_if_consumed(connection, name, f"go back from {current.type} to {target.type}")
        why = f"Rolled back to release {target.id}. {reason}".strip()
        newer, older = _around(connection, current, target)
        if current.state == LIVE:
            ledger.take_down(current, ROLLED_BACK if newer else SUPERSEDED, why)
        # Those in between are rolled back too, or an old notebook could bring one of them back.
        ledger.move([row.id for row in newer if row.state != LIVE], ROLLED_BACK, why)
        ledger.put_live(target, f"{RESTORED} {reason}".strip(), replaces=older)
    elif reason:
        ledger.record([target.id], LIVE, f"Kept live by a rollback. {reason}")
    return read_release(connection, target.id)


def retire(ledger: Ledger, name: str, reason: str) -> Release:
    current = _live_or_retired(ledger.connection, name)
    refuse_if_consumed(ledger.connection, name, "be retired")
    ledger.cancel_unfinished(name, f"{ledger.actor} retired the feature.")
    if current.state == LIVE:
        ledger.take_down(current, RETIRED, reason or f"Retired by {ledger.actor}.")
    return read_release(ledger.connection, current.id)


def _live_or_retired(connection: Connection, name: str) -> Any:
    if current := find(connection, name, LIVE) or find(connection, name, RETIRED):
        return current
    if unfinished := find(connection, name, *UNFINISHED):
        raise F3Error(f"Feature {name!r} is not live yet. To stop it, cancel release {unfinished.id}.")
    raise not_live(connection, name)


def _previous(connection: Connection, current: Any) -> Any:
    if current.state == RETIRED:
        return current
    if current.replaces is None:
        raise F3Error(
            f"Feature {current.feature!r} has no earlier live release to go back to. "
            "To take it out of the plan, retire it."
        )
    return release_row(connection, current.replaces)


def _around(connection: Connection, current: Any, target: Any) -> tuple[list[Any], int | None]:
    """Of the releases that rollbacks would go through: those newer than the target, and the ID of the first older.

    A target that was itself rolled back rejoins the line there, so the line never holds a rolled-back release.
    """
    newer, id = [], current.id
    while id is not None and id >= target.id:
        row = release_row(connection, id)
        if id != target.id:
            newer.append(row)
        id = row.replaces
    return newer, id


def _chosen(connection: Connection, name: str, to: object) -> Any:
    target = release_row(connection, to)
    if target.feature != name:
        raise F3Error(f"Release {target.id} belongs to {target.feature!r}. Choose one from the history of {name!r}.")
    if target.live_at is None:
        raise F3Error(f"Release {target.id} of {name!r} was never live, so it is unproven. Submit its config instead.")
    return target

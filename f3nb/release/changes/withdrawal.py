"""Taking a release back: cancel, rollback and retire. Each is one step that skips the queue."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, func, select

from f3nb.errors import F3Error
from f3nb.phrases import some
from f3nb.release.lineage import built_on
from f3nb.release.records import (
    CANCELLED,
    LIVE,
    RESTORED,
    RETIRED,
    ROLLED_BACK,
    SHADOW,
    SUPERSEDED,
    UNFINISHED,
    Release,
)
from f3nb.release.store.consumers import refuse_if_consumed
from f3nb.release.store.ledger import (
    Ledger,
    find,
    find_shadow,
    live_among,
    node_ids,
    not_live,
    read_release,
    release_row,
)
from f3nb.release.store.schema import configs, releases, transitions

_STILL_BUILT_ON = "Still built on the withdrawn version:"
_MOST_NAMED = 50


def cancel(ledger: Ledger, id: object) -> Release:
    row = release_row(ledger.connection, id)
    if row.state in (SHADOW, *UNFINISHED):
        ledger.move([row.id], CANCELLED, f"Cancelled by {ledger.actor}.")
    elif row.state != CANCELLED:
        fix = "Roll the feature back, or retire it." if row.state == LIVE else "There is nothing left to do."
        raise F3Error(f"Release {row.id} of {row.feature!r} is {row.state}, so it cannot be cancelled. {fix}")
    return read_release(ledger.connection, row.id)


def rollback(ledger: Ledger, name: str, to: object, reason: str) -> Release:
    connection = ledger.connection
    current = _live_or_retired(connection, name)
    target = _previous(connection, current) if to is None else _chosen(connection, name, to)
    cause = f"{ledger.actor} rolled the feature back."
    _cancel_unfinished(ledger, name, cause)
    if target.state != LIVE:
        if target.type != current.type:
            refuse_if_consumed(connection, name, f"go back from {current.type} to {target.type}")
        newer, older = _around(connection, current, target)
        dependants = _dependants(connection, [current, *newer], target)
        why = {id: _reason(f"Rolled back to release {target.id}.", names, reason) for id, names in dependants.items()}
        if current.state == LIVE:
            ledger.take_down(current, ROLLED_BACK if newer else SUPERSEDED, why[current.id])
        # Those in between are rolled back too, or an old notebook could bring one of them back.
        for row in newer:
            if row.state != LIVE:
                ledger.move([row.id], ROLLED_BACK, why[row.id])
        ledger.put_live(target, _reason(RESTORED, set().union(*dependants.values()), reason), replaces=older)
        # Promoting a shadow with the withdrawn values would bring them back without `force`.
        withdrawn = {row.computation for row in newer} - {target.computation}
        if (shadow := find_shadow(connection, name)) and shadow.digest == target.digest:
            ledger.move([shadow.id], SUPERSEDED, f"Release {target.id} went live with the same version.")
        elif shadow and shadow.computation in withdrawn:
            ledger.move([shadow.id], CANCELLED, f"{cause} This shadow computes what was withdrawn.")
    elif reason:
        ledger.record([target.id], LIVE, f"Kept live by a rollback. {reason}")
    return read_release(connection, target.id)


def still_built_on(restored: Release, live_before: int) -> str:
    """The sentence in which a rollback named the features that keep what it withdrew, if there were any."""
    found = re.match(rf"{re.escape(RESTORED)} ({_STILL_BUILT_ON} [^.]*\.)", restored.reason)
    return found[1] if found and restored.id != live_before else ""


def retire(ledger: Ledger, name: str, reason: str) -> Release:
    current = _live_or_retired(ledger.connection, name)
    refuse_if_consumed(ledger.connection, name, "be retired")
    cause = f"{ledger.actor} retired the feature."
    if shadow := find_shadow(ledger.connection, name):
        ledger.move([shadow.id], CANCELLED, cause)
    _cancel_unfinished(ledger, name, cause)
    if current.state == LIVE:
        ledger.take_down(current, RETIRED, reason or f"Retired by {ledger.actor}.")
    return read_release(ledger.connection, current.id)


def _cancel_unfinished(ledger: Ledger, name: str, reason: str) -> None:
    if unfinished := find(ledger.connection, name, *UNFINISHED):
        ledger.displace(unfinished, CANCELLED, reason)


def _live_or_retired(connection: Connection, name: str) -> Any:
    if current := find(connection, name, LIVE) or find(connection, name, RETIRED):
        return current
    if coming := find(connection, name, SHADOW, *UNFINISHED):
        raise F3Error(f"Feature {name!r} is not live yet. To stop it, cancel release {coming.id}.")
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
    # Not by ID, since a shadow can go live after releases that were submitted later.
    went_live = select(releases.c.id, func.min(transitions.c.id).label("step")).join_from(releases, transitions)
    went_live = went_live.where(releases.c.feature == target.feature, transitions.c.state == LIVE)
    first_live = {row.id: row.step for row in connection.execute(went_live.group_by(releases.c.id))}
    newer, id = [], current.id
    while id is not None and first_live[id] >= first_live[target.id]:
        row = release_row(connection, id)
        if id != target.id:
            newer.append(row)
        id = row.replaces
    return newer, id


def _dependants(connection: Connection, withdrawn: Sequence[Any], target: Any) -> dict[int, list[str]]:
    """The other live features that are built on each of these releases. No config is parsed."""

    @functools.cache
    def holders(node_id: str) -> dict[str, str]:
        if not live_among(connection, [node_id]):
            return {}
        live = select(*releases.c["feature", "computation"]).join(configs).where(releases.c.state == LIVE)
        rows = connection.execute(
            live.where(configs.c.node_ids.contains(node_id), releases.c.feature != target.feature)
        )
        return {row.feature: row.computation for row in rows}

    restored = node_ids(connection, target.digest)
    return {row.id: built_on(node_ids(connection, row.digest), restored, holders) for row in withdrawn}


def _reason(start: str, dependants: Collection[str], given: str) -> str:
    """The caller's words come last, where a notebook looks for its own."""
    kept = f" {_STILL_BUILT_ON} {some(sorted(dependants), _MOST_NAMED)}." if dependants else ""
    return f"{start}{kept} {given}".strip()


def _chosen(connection: Connection, name: str, to: object) -> Any:
    target = release_row(connection, to)
    if target.feature != name:
        raise F3Error(f"Release {target.id} belongs to {target.feature!r}. Choose one from the history of {name!r}.")
    if target.live_at is None:
        raise F3Error(f"Release {target.id} of {name!r} was never live, so it is unproven. Submit its config instead.")
    return target

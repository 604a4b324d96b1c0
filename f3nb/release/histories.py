"""The releases of many features at once."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import func, select

from f3nb.release.records import LIVE, SHADOW, UNFINISHED, Release, release_from_row, to_datetime
from f3nb.release.registry import Registry
from f3nb.release.store.database import in_batches, rows_among
from f3nb.release.store.ledger import RELEASES
from f3nb.release.store.schema import releases, transitions


class Change(NamedTuple):
    """A release, and when and through whom it came to its state."""

    release: int
    state: str
    reason: str
    author: str
    actor: str
    at: datetime.datetime
    # How many releases its feature has had.
    among: int


def latest_changes(of: Registry, names: Iterable[str], most: int) -> dict[str, list[Change]]:
    """Of each feature, the `most` newest releases, the live one and the shadow, newest first."""
    found: dict[str, list[Change]] = {}
    with of._database.reading() as connection:
        for batch in in_batches(names):
            place = func.row_number().over(partition_by=releases.c.feature, order_by=releases.c.id.desc())
            among = func.count().over(partition_by=releases.c.feature)
            columns = *releases.c["feature", "id", "state", "reason", "author"], place.label("place")
            ranked = select(*columns, among.label("among")).where(releases.c.feature.in_(batch)).subquery()
            steps = transitions.alias()
            last = select(func.max(steps.c.id)).where(steps.c.release_id == ranked.c.id).scalar_subquery()
            query = select(ranked, *transitions.c["actor", "at"]).join_from(
                ranked, transitions, transitions.c.id == last
            )
            query = query.where((ranked.c.place <= most) | ranked.c.state.in_([LIVE, SHADOW]))
            for row in connection.execute(query.order_by(ranked.c.id.desc())):
                change = Change(row.id, row.state, row.reason, row.author, row.actor, to_datetime(row.at), row.among)
                found.setdefault(row.feature, []).append(change)
    return found


def histories_of(of: Registry, names: Iterable[str]) -> dict[str, list[Release]]:
    """As `history`, for those of many features that have one."""
    found: dict[str, list[Release]] = {}
    with of._database.reading() as connection:
        for row in rows_among(connection, RELEASES.order_by(releases.c.id), releases.c.feature, names):
            found.setdefault(row.feature, []).append(release_from_row(row))
    return found


def releases_of(of: Registry, digests: Iterable[str]) -> dict[str, Release]:
    """The newest release of each of these versions that has one. One that has been live goes before any other."""
    in_order = RELEASES.order_by(releases.c.live_at.is_not(None), releases.c.id)
    with of._database.reading() as connection:
        return {
            row.digest: release_from_row(row) for row in rows_among(connection, in_order, releases.c.digest, digests)
        }


def in_shadow(of: Registry, limit: int | None = None) -> list[Release]:
    """The releases in state "shadow", newest first."""
    return of._releases(RELEASES.where(releases.c.state == SHADOW).order_by(releases.c.id.desc()).limit(limit))


def last_changed(of: Registry, limit: int) -> list[Release]:
    """The finished releases, but for shadows, whose state changed last, as by a rollback. Newest change first."""
    changed = select(func.max(transitions.c.at)).where(transitions.c.release_id == releases.c.id).scalar_subquery()
    finished = select(releases.c.id).where(releases.c.state.not_in([SHADOW, *UNFINISHED]))
    newest_first = changed.desc(), releases.c.id.desc()
    chosen = finished.order_by(*newest_first).limit(limit).correlate(None)
    return of._releases(RELEASES.where(releases.c.id.in_(chosen)).order_by(*newest_first))

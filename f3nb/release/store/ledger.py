"""The only way that a release changes state, so that the history and the live nodes always keep step."""

from __future__ import annotations

import getpass
import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, text, update

from f3nb.errors import F3Error, did_you_mean
from f3nb.release.records import CALLED_OFF, LIVE, SHADOW, UNFINISHED, Release, is_promotion, release_from_row
from f3nb.release.store.database import Database, in_batches, rows_among
from f3nb.release.store.schema import configs, live_nodes, registry, releases, transitions

# With whichever columns there are, so that a registry can be used before it is migrated.
ROWS = select(text(f"{releases.name}.*")).select_from(releases)
RELEASES = ROWS.add_columns(configs.c.json).join(configs)
# A shadow stays one while its promotion waits, so that servers keep its indexes.
IS_SHADOW = releases.c.state.in_([SHADOW, *UNFINISHED]) & releases.c.checks.is_not(None)

# Built once, because building a statement costs more than running it, and these run for every release.
_OF_FEATURE = ROWS.where(
    releases.c.feature == bindparam("name"), releases.c.state.in_(bindparam("states", expanding=True))
)
_SHADOW_OF = RELEASES.where(releases.c.feature == bindparam("name"), IS_SHADOW)
_BY_ID = RELEASES.where(releases.c.id == bindparam("id"))
_UPDATE = update(releases).where(releases.c.id == bindparam("release"))
_RECORD = insert(transitions)
_NEXT_REVISION = update(registry).values(revision=registry.c.revision + 1)
_SETTINGS = select(registry.c.settings)
_NODE_IDS = select(configs.c.node_ids).where(configs.c.digest == bindparam("digest"))
_USES = select(live_nodes)
_DROP = delete(live_nodes).where(live_nodes.c.id.in_(bindparam("ids", expanding=True)))
_COUNT = insert(live_nodes)


class Move(NamedTuple):
    id: int
    state: str
    reason: str
    columns: Mapping[str, Any]


class LiveNodes:
    """How many live features use each of some nodes. It is counted here, and then written at once."""

    def __init__(self, connection: Connection, ids: Iterable[str]) -> None:
        self._connection = connection
        rows = rows_among(connection, _USES, live_nodes.c.id, ids)
        self._stored = Counter({row.id: row.uses for row in rows})
        self.uses = self._stored.copy()

    def among(self, ids: Iterable[str]) -> frozenset[str]:
        return frozenset(id for id in ids if self.uses[id] > 0)

    def write(self) -> None:
        changed = [id for id, uses in self.uses.items() if uses != self._stored[id]]
        for batch in in_batches(id for id in changed if id in self._stored):
            self._connection.execute(_DROP, {"ids": batch})
        if used := [{"id": id, "uses": self.uses[id]} for id in changed if self.uses[id] > 0]:
            self._connection.execute(_COUNT, used)


@dataclass
class Ledger:
    """One atomic change, made by one actor at one time."""

    connection: Connection
    now: int
    actor: str
    changed: bool = False

    def record(self, ids: Sequence[int], state: str, reason: str) -> None:
        self._record([Move(id, state, reason, {}) for id in ids])

    def move(self, ids: Sequence[int], state: str, reason: str, **columns: Any) -> None:
        self.move_each([Move(id, state, reason, columns) for id in ids])

    def move_each(self, moves: Sequence[Move]) -> None:
        """Moves that set the same columns. This ends any lease on the releases, which is what stops a stale worker."""
        if moves:
            unheld = {"lease": None, "lease_ends": None}
            rows = [
                {"release": id, "state": state, "reason": storable(why), **unheld, **more}
                for id, state, why, more in moves
            ]
            self.connection.execute(_UPDATE, rows)
            self._record(moves)

    def put_live(self, release: Any, reason: str, **columns: Any) -> None:
        self.move([release.id], LIVE, reason, live_at=self.now, **columns)
        self._count(release, 1)

    def take_down(self, release: Any, state: str, reason: str) -> None:
        self.move([release.id], state, reason)
        self._count(release, -1)

    def displace(self, unfinished: Any, state: str, reason: str) -> None:
        """Takes a release out of the queue. A shadow loses only its promotion."""
        if is_promotion(unfinished):
            self.move([unfinished.id], SHADOW, f"{CALLED_OFF} {reason}", shadow=True)
        else:
            self.move([unfinished.id], state, reason)

    def _record(self, moves: Sequence[Move]) -> None:
        entries = [
            {"release_id": id, "state": state, "reason": storable(reason), "checks": columns.get("checks")}
            | {"at": self.now, "actor": self.actor}
            for id, state, reason, columns in moves
        ]
        self.connection.execute(_RECORD, entries)
        self.changed = True

    def _count(self, release: Any, step: int) -> None:
        live = LiveNodes(self.connection, ids := node_ids(self.connection, release.digest))
        live.uses.update(dict.fromkeys(ids, step))
        live.write()


@contextmanager
def changing(database: Database, actor: str | None = None) -> Iterator[Ledger]:
    with database.writing() as connection:
        ledger = Ledger(connection, database.now(connection), storable(actor or current_user()))
        yield ledger
        if ledger.changed:
            connection.execute(_NEXT_REVISION)


def find(connection: Connection, feature: str, *states: str) -> Any:
    """The row of a feature's release in one of these states, or None. Of several, the one that went live last."""
    rows = connection.execute(_OF_FEATURE, {"name": feature, "states": states})
    return max(rows, key=went_live, default=None)


def went_live(row: Any) -> tuple[int, int]:
    """Orders releases. IDs alone do not, since a shadow can go live after releases that were submitted later."""
    return row.live_at or 0, row.id


def find_shadow(connection: Connection, feature: str) -> Any:
    return connection.execute(_SHADOW_OF, {"name": feature}).first()


def not_live(connection: Connection, name: str) -> F3Error:
    live = connection.scalars(select(releases.c.feature).where(releases.c.state == LIVE))
    return F3Error(f"There is no live feature {name!r}. {did_you_mean(name, live)}")


def release_row(connection: Connection, id: object) -> Any:
    """The row of a release given as a Release, an ID or an ID's digits."""
    digits = str(id.id if isinstance(id, Release) else id)
    is_id = digits.isdecimal() and len(digits) < 11 and int(digits) < 2**31
    if is_id and (row := connection.execute(_BY_ID, {"id": int(digits)}).first()):
        return row
    raise F3Error(f"There is no release {id!r}. history(name) lists a feature's releases with their IDs.")


def read_release(connection: Connection, id: object) -> Release:
    return release_from_row(release_row(connection, id))


def read_releases(connection: Connection, ids: Collection[Any]) -> list[Release]:
    found = {row.id: row for row in rows_among(connection, RELEASES, releases.c.id, ids)}
    return [release_from_row(found[id]) for id in ids]


def node_ids(connection: Connection, digest: str) -> list[str]:
    return str(connection.execute(_NODE_IDS, {"digest": digest}).scalar_one()).split()


def live_among(connection: Connection, ids: Iterable[str]) -> frozenset[str]:
    return frozenset(LiveNodes(connection, ids).uses)


def chosen_settings(connection: Connection) -> dict[str, Any]:
    """Only those that were configured, so that the rest follow the defaults."""
    return dict(json.loads(connection.execute(_SETTINGS).scalar_one()))


def current_user() -> str:
    try:
        return os.environ.get("F3NB_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # A container may run under a user ID that has no name.
        return "unknown"


def storable(text: str) -> str:
    """Without what a database's text cannot hold: NUL and lone surrogates."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()

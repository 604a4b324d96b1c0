"""The only way that a release changes state, so that the history and the live nodes always keep step."""

from __future__ import annotations

import getpass
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from f3nb.errors import F3Error, did_you_mean
from f3nb.release.records import CANCELLED, LIVE, UNFINISHED, Release, release_from_row
from f3nb.release.store.database import Database, in_batches
from f3nb.release.store.schema import configs, live_nodes, registry, releases, transitions

RELEASES = select(releases, configs.c.json).join(configs)

# Built once, because building a statement costs more than running it, and these run for every release.
_OF_FEATURE = select(releases).where(
    releases.c.feature == bindparam("name"), releases.c.state.in_(bindparam("states", expanding=True))
)
_BY_ID = RELEASES.where(releases.c.id == bindparam("id"))
_UPDATE = update(releases).where(releases.c.id == bindparam("release"))
_RECORD = insert(transitions)
_NEXT_REVISION = update(registry).values(revision=registry.c.revision + 1)
_SETTINGS = select(registry.c.settings)
_NODE_IDS = select(configs.c.node_ids).where(configs.c.digest == bindparam("digest"))
_AMONG = live_nodes.c.id.in_(bindparam("ids", expanding=True))
_LIVE_NODES = select(live_nodes.c.id).where(_AMONG)
_COUNT_USE = update(live_nodes).where(_AMONG).values(uses=live_nodes.c.uses + bindparam("step"))
_DROP_UNUSED = delete(live_nodes).where(_AMONG, live_nodes.c.uses == 0)


@dataclass
class Ledger:
    """One atomic change, made by one actor at one time."""

    connection: Connection
    now: int
    actor: str
    changed: bool = False

    def record(self, ids: Sequence[int], state: str, reason: str, checks: str | None = None) -> None:
        entry = {"state": state, "at": self.now, "actor": self.actor, "reason": storable(reason), "checks": checks}
        self.connection.execute(_RECORD, [{"release_id": id, **entry} for id in ids])
        self.changed = True

    def move(self, ids: Sequence[int], state: str, reason: str, **columns: Any) -> None:
        """Puts releases in a state. This ends any lease on them, which is what stops a stale worker."""
        values = {"state": state, "reason": storable(reason), "lease": None, "lease_ends": None, **columns}
        if ids:
            self.connection.execute(_UPDATE, [{"release": id, **values} for id in ids])
            self.record(ids, state, reason, columns.get("checks"))

    def put_live(self, release: Any, reason: str, **columns: Any) -> None:
        self.move([release.id], LIVE, reason, live_at=self.now, **columns)
        ids = node_ids(self.connection, release.digest)
        known = live_among(self.connection, ids)
        for batch in in_batches(known):
            self.connection.execute(_COUNT_USE, {"ids": batch, "step": 1})
        if new := [{"id": id, "uses": 1} for id in ids if id not in known]:
            self.connection.execute(insert(live_nodes), new)

    def take_down(self, release: Any, state: str, reason: str) -> None:
        self.move([release.id], state, reason)
        for batch in in_batches(node_ids(self.connection, release.digest)):
            self.connection.execute(_COUNT_USE, {"ids": batch, "step": -1})
            self.connection.execute(_DROP_UNUSED, {"ids": batch})

    def cancel_unfinished(self, feature: str, reason: str) -> None:
        if unfinished := find(self.connection, feature, *UNFINISHED):
            self.move([unfinished.id], CANCELLED, reason)


@contextmanager
def changing(database: Database, actor: str | None = None) -> Iterator[Ledger]:
    with database.writing() as connection:
        ledger = Ledger(connection, database.now(connection), storable(actor or current_user()))
        yield ledger
        if ledger.changed:
            connection.execute(_NEXT_REVISION)


def find(connection: Connection, feature: str, *states: str) -> Any:
    """The row of a feature's newest release in one of these states, or None."""
    rows = connection.execute(_OF_FEATURE, {"name": feature, "states": states})
    return max(rows, key=lambda row: row.id, default=None)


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


def node_ids(connection: Connection, digest: str) -> list[str]:
    return str(connection.execute(_NODE_IDS, {"digest": digest}).scalar_one()).split()


def live_among(connection: Connection, ids: Iterable[str]) -> frozenset[str]:
    return frozenset(id for batch in in_batches(ids) for id in connection.scalars(_LIVE_NODES, {"ids": batch}))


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

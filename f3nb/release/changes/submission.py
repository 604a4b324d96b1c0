"""Entering the queue."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, insert, select

from f3nb.errors import F3Error, brief
from f3nb.ir.config import Config
from f3nb.ir.scopes import require_past
from f3nb.plan import link
from f3nb.release.changes.conflicts import refuse_if_changed
from f3nb.release.records import (
    LIVE,
    PASSED,
    QUEUED,
    ROLLED_BACK,
    SHADOW,
    SUPERSEDED,
    UNFINISHED,
    Release,
    RolledBackError,
    fulfils,
)
from f3nb.release.store.blobs import take
from f3nb.release.store.consumers import consumed_computations, lane_for
from f3nb.release.store.database import Database, rows_among
from f3nb.release.store.ledger import ROWS, Ledger, Move, changing, read_releases, storable, went_live
from f3nb.release.store.schema import configs, registry, releases, samples

MAX_PRIORITY = 1000
# Waiting this long is worth one point of priority, so a release can be overtaken only for a bounded time.
SECONDS_PER_PRIORITY = 600

_IS_OPEN = releases.c.state.in_([SHADOW, *UNFINISHED])
_OPEN = ROWS.where(_IS_OPEN)
_CLOSED = select(*releases.c["id", "feature", "digest", "computation", "state", "live_at"]).where(~_IS_OPEN)
_DEFAULT_SAMPLE = select(registry.c.default_sample)
_SAMPLES, _DIGESTS = select(samples.c.id), select(configs.c.digest)
_STORE, _ENQUEUE = insert(configs), insert(releases).returning(releases.c.feature, releases.c.id)


def submit(
    database: Database,
    given: Iterable[Config],
    *,
    priority: int = 0,
    sample: str | None = None,
    force: bool = False,
    shadow: bool = False,
    cell: str | None = None,
    expected: object = None,
    expected_queued: object = None,
    expected_shadow: object = None,
) -> list[Release]:
    """Queues all of the configs or none, and gives the release that stands for each."""
    if not isinstance(given, Iterable) or isinstance(given, Mapping | str):
        raise F3Error("submit_many takes a list of configs, such as plan.configs.values(). Use submit for one.")
    if isinstance(priority, bool) or not isinstance(priority, numbers.Integral) or abs(int(priority)) > MAX_PRIORITY:
        raise F3Error(f"priority must be a whole number from -{MAX_PRIORITY} to {MAX_PRIORITY}, not {priority!r}.")
    if not isinstance(cell, str | None):
        raise F3Error(f"cell must be the text that defined the feature, not {type(cell).__name__}.")
    if shadow not in (True, False):
        raise F3Error(f"shadow must be True or False, not {brief(shadow)}.")
    listed = list(given)
    if strangers := [type(config).__name__ for config in listed if not isinstance(config, Config)]:
        raise F3Error(f"Only a config can be submitted, not {strangers[0]}. Make one with f3.compile(name, expr).")
    for config in listed:
        require_past(config.nodes, f"Feature {config.name!r}")
    wanted = link(listed).configs
    texts = {config.digest: config.to_json() for config in wanted.values()}  # Before the lock is taken.
    with changing(database) as ledger:
        if shadow:
            database.require_newest(ledger.connection, "shadows")
        for name in wanted:
            refuse_if_changed(ledger.connection, name, expected, expected_queued, expected_shadow)
        past = _past_releases(ledger.connection, wanted)
        standing = {name: _make_way(ledger, config, past[name], force, shadow) for name, config in wanted.items()}
        ids = {name: row.id for name, row in standing.items() if row}
        new = [wanted[name] for name, row in standing.items() if row is None]
        promoted = [row for row in standing.values() if row and row.state == SHADOW and not shadow]
        if new or promoted:
            sample = _sample_or_default(ledger.connection, sample)
            queue_shadows(ledger, promoted, int(priority), sample)
            _store_configs(ledger.connection, new, texts)
            ids |= _enqueue(ledger, new, int(priority), sample, cell and storable(cell), shadow)
        found = dict(zip(ids, read_releases(ledger.connection, ids.values()), strict=True))
    return [found[config.name] for config in listed]


def queue_shadows(ledger: Ledger, rows: Sequence[Any], priority: int, sample: str) -> None:
    """Sends releases in state "shadow" on their way to going live."""
    consumed = consumed_computations(ledger.connection, [row.feature for row in rows])
    shared = {"shadow": False, "sample": sample, **_urgency(ledger, priority)}
    reason = f"Promoted by {ledger.actor}."
    ledger.move_each(
        [
            Move(row.id, QUEUED, reason, shared | {"lane": lane_for(row.feature, row.computation, consumed)})
            for row in rows
        ]
    )


def refusals(connection: Connection, given: Sequence[Config]) -> dict[str, str]:
    """Why `submit` would refuse each of those that were rolled back, by name."""
    past = _past_releases(connection, [config.name for config in given])
    return {config.name: why for config in given if (why := _refusal(config, past[config.name]))}


def default_sample(connection: Connection) -> str:
    if default := connection.scalar(_DEFAULT_SAMPLE):
        return str(default)
    raise F3Error(
        "This registry has no default sample to run checks on. "
        "Call set_sample(requests, data) first, or give the command --requests and --data."
    )


def _sample_or_default(connection: Connection, sample: object) -> str:
    if sample is None:
        return default_sample(connection)
    if isinstance(sample, str) and rows_among(connection, _SAMPLES, samples.c.id, [storable(sample)]):
        return take(connection, sample)
    shown = repr(sample) if isinstance(sample, str) else f"a {type(sample).__name__}"
    raise F3Error(f"sample must be an ID from this registry's store_sample(requests, data), not {shown}.")


def _past_releases(connection: Connection, names: Iterable[str]) -> dict[str, list[Any]]:
    past: dict[str, list[Any]] = {name: [] for name in names}
    # Only the few that are still open need all their columns.
    for query in (_OPEN, _CLOSED):
        for row in rows_among(connection, query, releases.c.feature, past):
            past[row.feature].append(row)
    return past


def _make_way(ledger: Ledger, config: Config, past: Sequence[Any], force: bool, shadow: bool) -> Any:
    """Supersedes what this config replaces. Gives the row of the release that already carries it, if one does."""
    if unfinished := next((row for row in past if row.state in UNFINISHED), None):
        if unfinished.digest != config.digest:
            ledger.displace(unfinished, SUPERSEDED, f"{ledger.actor} submitted another version before it went live.")
        elif fulfils(unfinished, shadow=shadow):
            return unfinished
        else:
            ledger.displace(
                unfinished, SUPERSEDED, f"{ledger.actor} submitted it {'as a shadow' if shadow else 'to go live'}."
            )
            return None
    if carrier := next((row for row in past if row.state in PASSED and row.digest == config.digest), None):
        return carrier
    if not force and (why := _refusal(config, past)):
        raise RolledBackError(why)
    return None


def _refusal(config: Config, past: Sequence[Any]) -> str | None:
    if any(row.digest == config.digest and row.state in (*PASSED, *UNFINISHED) for row in past):
        return None
    live = next((row for row in past if row.state == LIVE), None)
    # A new description does not make a rolled-back computation a new version.
    changes_values = live is None or live.computation != config.id
    alike = [row for row in past if (row.computation == config.id if changes_values else row.digest == config.digest)]
    last = max((row for row in alike if row.live_at is not None), key=went_live, default=None)
    if last and last.state == ROLLED_BACK:
        return (
            f"This version of {config.name!r} was rolled back (release {last.id}), so it was not queued. "
            "Change it, or submit it with force to release it again."
        )
    return None


def _store_configs(connection: Connection, new: Sequence[Config], texts: dict[str, str]) -> None:
    digests = [config.digest for config in new]
    stored = {row.digest for row in rows_among(connection, _DIGESTS, configs.c.digest, digests)}
    rows = [
        {"digest": one.digest, "json": texts[one.digest], "node_ids": " ".join([node.id for node in one.nodes])}
        for one in new
        if one.digest not in stored
    ]
    if rows:
        connection.execute(_STORE, rows)


def _enqueue(
    ledger: Ledger, new: Sequence[Config], priority: int, sample: str, cell: str | None, shadow: bool
) -> dict[str, int]:
    if not new:
        return {}
    consumed = consumed_computations(ledger.connection, [config.name for config in new])
    shared = {"state": QUEUED, "reason": "", "sample": sample, "cell": cell, "author": ledger.actor}
    timing = {"submitted_at": ledger.now, **_urgency(ledger, priority)}
    marks = {"shadow": True} if shadow else {}  # A registry that is not migrated yet lacks the column.
    rows = [
        {"feature": config.name, "digest": config.digest, "computation": config.id, "type": config.type}
        | {"lane": lane_for(config.name, config.id, consumed), **shared, **timing, **marks}
        for config in new
    ]
    inserted = ledger.connection.execute(_ENQUEUE, rows)
    ids = {row.feature: row.id for row in inserted}
    ledger.record(sorted(ids.values()), QUEUED, "Submitted as a shadow." if shadow else "Submitted.")
    return ids


def _urgency(ledger: Ledger, priority: int) -> dict[str, int]:
    return {"priority": priority, "place": ledger.now - priority * SECONDS_PER_PRIORITY * 10**6}

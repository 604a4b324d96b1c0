"""Deletes the samples and model files that nothing needs. Releases and their history are never touched."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, delete, func, select

from f3nb.release.records import LIVE, SHADOW, UNFINISHED
from f3nb.release.store.blobs import HOLD, SUCCESSOR
from f3nb.release.store.database import Database, in_batches, rows_among
from f3nb.release.store.samples import blobs_of
from f3nb.release.store.schema import blobs, models, registry, releases, samples

# How long something that was stored waits for its first use.
HOLD_SECONDS = 3600


@dataclass(frozen=True)
class Pruned:
    """What a prune deleted, or would.

    Attributes:
        samples: The IDs of the samples.
        freed_bytes: Of their columns that no other sample has, and of the files of removed models.
        kept_bytes: By the first reason that applies: "default", "models", "unfinished", "shadow", "live" and
            "recent".
    """

    samples: tuple[str, ...]
    freed_bytes: int
    kept_bytes: dict[str, int]


def prune(database: Database, *, dry_run: bool = False, aggressive: bool = False) -> Pruned:
    """`aggressive` keeps only what a check can ask for."""
    # One transaction, so that nothing comes to need a blob between the look and the deletion.
    with database.reading() if dry_run else database.writing() as connection:
        sized = select(blobs.c.id, func.sum(func.length(blobs.c.content))).group_by(blobs.c.id)
        unneeded = {id: int(size) for id, size in connection.execute(sized) if not id.startswith(SUCCESSOR)}
        holds = [id for id in unneeded if id.startswith(HOLD)]
        needs = dict(_needed_by_checks(connection))
        if not aggressive:
            needs["live"] = _whole(connection, select(releases.c.sample).where(releases.c.state == LIVE))
            needs["recent"] = _held(connection, holds, database.now(connection) - HOLD_SECONDS * 10**6)
        for id in holds:
            unneeded[id] = 0
        kept = {reason: sum(unneeded.pop(id, 0) for id in ids) for reason, ids in needs.items()}
        # Their rows stay, for the releases that name them and to tell a pruned ID from a wrong one.
        gone = sorted(unneeded.keys() & set(connection.scalars(select(samples.c.id))))
        if not dry_run:
            _delete(connection, unneeded)
    if not dry_run:
        database.give_back_space()
    return Pruned(tuple(gone), sum(unneeded.values()), {reason: size for reason, size in kept.items() if size})


def whole_samples(connection: Connection) -> set[str]:
    """All that are not pruned, even those whose writers have yet to list them."""
    stored = set(connection.scalars(select(blobs.c.id).where(blobs.c.part == 0)))
    held = {id for id, hold in _holds(connection, stored).items() if not _is_of_model_file(id, hold)}
    return stored & {*held, *connection.scalars(select(samples.c.id))}


def delete_leftovers(connection: Connection) -> None:
    """Deletes what is neither a model's file nor part of a whole sample, such as a sample that was half written."""
    stored, whole = set(connection.scalars(select(blobs.c.id))), whole_samples(connection)
    kept = whole | {id for id, hold in _holds(connection, stored).items() if _is_of_model_file(id, hold)}
    kept |= {HOLD + id for id in kept} | {id for id in stored if id.startswith(SUCCESSOR)}
    _delete(
        connection, stored - kept - _with_columns(connection, whole) - set(connection.scalars(select(models.c.file)))
    )


def _holds(connection: Connection, ids: Iterable[str]) -> dict[str, Any]:
    """Those among these blobs, by the ID that each holds."""
    found = _contents(connection, [id for id in ids if id.startswith(HOLD)])
    return {id.removeprefix(HOLD): json.loads(content) for id, content in found}


def _is_of_model_file(id: str, hold: Any) -> bool:
    return bool(hold["blobs"] == [id])


def _delete(connection: Connection, ids: Iterable[str]) -> None:
    for batch in in_batches(ids):
        connection.execute(delete(blobs).where(blobs.c.id.in_(batch)))


def _needed_by_checks(connection: Connection) -> Iterator[tuple[str, set[str]]]:
    yield "default", _whole(connection, select(registry.c.default_sample))
    yield "models", _whole(connection, select(models.c.holdout)) | set(connection.scalars(select(models.c.file)))
    yield "unfinished", _whole(connection, select(releases.c.sample).where(releases.c.state.in_(UNFINISHED)))
    yield "shadow", _whole(connection, select(releases.c.sample).where(releases.c.state == SHADOW))


def _whole(connection: Connection, sample_ids: Select[Any]) -> set[str]:
    """The blobs of those samples, as far as they were not pruned before."""
    return _with_columns(connection, set(filter(None, connection.scalars(sample_ids.distinct()))))


def _with_columns(connection: Connection, ids: set[str]) -> set[str]:
    return ids.union(*[blobs_of(description) for _, description in _contents(connection, ids)])


def _held(connection: Connection, holds: Iterable[str], since: int) -> set[str]:
    found = _holds(connection, holds).items()
    return {each for id, hold in found if hold["at"] > since for each in [HOLD + id, *hold["blobs"]]}


def _contents(connection: Connection, ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    for batch in in_batches(ids):
        pieces: dict[str, list[bytes]] = {}
        for row in rows_among(connection, select(blobs).order_by(blobs.c.part), blobs.c.id, batch):
            pieces.setdefault(row.id, []).append(row.content)
        yield from ((id, b"".join(parts)) for id, parts in pieces.items())

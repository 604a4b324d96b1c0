"""Deletes the samples and model files that nothing needs. Releases and their history are never touched."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, delete, func, select

from f3nb.release.records import LIVE, UNFINISHED
from f3nb.release.store.blobs import HOLD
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
        kept_bytes: By the first reason that applies: "default", "models", "unfinished", "live" and "recent".
    """

    samples: tuple[str, ...]
    freed_bytes: int
    kept_bytes: dict[str, int]


def prune(database: Database, *, dry_run: bool = False, aggressive: bool = False) -> Pruned:
    """`aggressive` keeps only what a check can ask for."""
    # One transaction, so that nothing comes to need a blob between the look and the deletion.
    with database.reading() if dry_run else database.writing() as connection:
        sized = select(blobs.c.id, func.sum(func.length(blobs.c.content))).group_by(blobs.c.id)
        unneeded = {id: int(size) for id, size in connection.execute(sized)}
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
        for batch in () if dry_run else in_batches(unneeded):
            connection.execute(delete(blobs).where(blobs.c.id.in_(batch)))
    if not dry_run:
        database.give_back_space()
    return Pruned(tuple(gone), sum(unneeded.values()), {reason: size for reason, size in kept.items() if size})


def _needed_by_checks(connection: Connection) -> Iterator[tuple[str, set[str]]]:
    yield "default", _whole(connection, select(registry.c.default_sample))
    yield "models", _whole(connection, select(models.c.holdout)) | set(connection.scalars(select(models.c.file)))
    yield "unfinished", _whole(connection, select(releases.c.sample).where(releases.c.state.in_(UNFINISHED)))


def _whole(connection: Connection, sample_ids: Select[Any]) -> set[str]:
    """The blobs of those samples, as far as they were not pruned before."""
    ids = set(filter(None, connection.scalars(sample_ids.distinct())))
    return ids.union(*[blobs_of(description) for _, description in _contents(connection, ids)])


def _held(connection: Connection, holds: Iterable[str], since: int) -> set[str]:
    found = ((id, json.loads(content)) for id, content in _contents(connection, holds))
    return {each for id, hold in found if hold["at"] > since for each in [id, *hold["blobs"]]}


def _contents(connection: Connection, ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    for batch in in_batches(ids):
        pieces: dict[str, list[bytes]] = {}
        for row in rows_among(connection, select(blobs).order_by(blobs.c.part), blobs.c.id, batch):
            pieces.setdefault(row.id, []).append(row.content)
        yield from ((id, b"".join(parts)) for id, parts in pieces.items())

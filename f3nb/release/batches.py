"""Work on many features at once, in which none can hold up another."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from f3nb.ir.config import Config
from f3nb.release.changes import submission, withdrawal
from f3nb.release.changes.conflicts import refuse_if_changed
from f3nb.release.changes.queue import Candidate, grounds_for
from f3nb.release.records import STANDARD, Check, Release, RolledBackError
from f3nb.release.registry import Registry, when_finished, worker_for
from f3nb.release.store.blobs import blob_id
from f3nb.release.store.ledger import changing, current_user
from f3nb.release.store.samples import Sample
from f3nb.release.workers.lookahead import Lookahead
from f3nb.release.workers.validation import judge


def rolled_back(registry: Registry, configs: Sequence[Config]) -> dict[str, str]:
    """Why each of those that need `force` would be refused, by name."""
    with registry._database.reading() as connection:
        return submission.refusals(connection, configs)


def submit_each(
    registry: Registry, configs: Sequence[Config], *, force: bool, **how: Any
) -> tuple[list[Release], dict[str, str]]:
    """The releases of those that could be queued, in one transaction, and why the others could not."""
    while True:
        refusals = {} if force else rolled_back(registry, configs)
        try:
            allowed = [config for config in configs if config.name not in refusals]
            return registry.submit_many(allowed, force=force, **how), refusals
        except RolledBackError:
            continue  # One was rolled back just now.


def see_through(registry: Registry, releases: Sequence[Release]) -> list[Release]:
    """Works on the queue until these are finished."""
    if not releases:
        return []
    worker = worker_for(registry).start()
    try:
        return when_finished(registry, releases)
    finally:
        worker.stop()


def retire_as_seen(registry: Registry, name: str, reason: str, expected: int | None, expected_queued: int) -> Release:
    with changing(registry._database) as ledger:
        refuse_if_changed(ledger.connection, name, expected, expected_queued)
        return withdrawal.retire(ledger, name, reason)


def rehearse(registry: Registry, configs: Sequence[Config], sample: Sample | None) -> Iterator[list[Check]]:
    """The checks that each would face if it alone were submitted now, on this sample or the default. Stores nothing."""
    database = registry._database
    unstored = {blob_id(content): content for content in sample.to_blobs()} if sample else {}
    if not configs:
        return
    with database.reading() as connection:
        id = next(reversed(unstored)) if sample else submission.default_sample(connection)
    waiting = deque(Candidate(config.digest, config.to_json(), current_user(), id) for config in configs)
    ahead = Lookahead(lambda: waiting)
    for config in configs:
        with database.reading() as connection:
            grounds = grounds_for(connection, config.name, config.id, [node.id for node in config.nodes])
        yield judge(database, grounds, waiting.popleft(), STANDARD, ahead, unstored=unstored)

"""Leaving the queue: claims, leases and verdicts. Nothing here runs a check or reads the wall clock."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select, update

from f3nb.release.changes.verdicts import Verdicts
from f3nb.release.records import (
    LIVE,
    MODEL,
    QUEUED,
    STANDARD,
    UNFINISHED,
    VALIDATING,
    Check,
    ModelTest,
    Release,
)
from f3nb.release.settings import Settings, settings_with
from f3nb.release.store import consumers
from f3nb.release.store.database import Database
from f3nb.release.store.ledger import (
    ROWS,
    Ledger,
    changing,
    chosen_settings,
    live_among,
    node_ids,
    read_release,
    read_releases,
)
from f3nb.release.store.schema import configs, model_features, releases

# How far down the model lane a worker looks for a release whose models are free.
_LOOK_AHEAD = 200
# How many releases are checked and finished together, and the characters that each one's config may have.
AT_ONCE, LONGEST_SHARED_JSON = 256, 2**16

_AGAIN = "while it was validating, so it is checked again."
_MODELS_CHANGED = f"A model that consumes it, or another of that model's features, changed {_AGAIN}"
_SHARED_WORK_LEFT = f"Work that it shared left production {_AGAIN}"

_WAITING = ROWS.where(releases.c.state == QUEUED, releases.c.lane == bindparam("lane")).order_by(
    releases.c.place, releases.c.id
)
_FIRST_WAITING = _WAITING.limit(1)
_IS_SHORT = func.length(configs.c.json) <= LONGEST_SHARED_JSON
_UPCOMING = (
    _WAITING.params(lane=STANDARD)
    .add_columns(*[case((_IS_SHORT, text)).label(text.name) for text in (configs.c.json, configs.c.node_ids)])
    .join(configs)
    .limit(bindparam("most"))
)
_ABANDONED = ROWS.where(releases.c.state == VALIDATING, releases.c.lease_ends <= bindparam("now"))
_UNATTENDED = (
    select(releases.c.lane)
    .where(releases.c.state.in_(UNFINISHED))
    .group_by(releases.c.lane)
    .having(func.coalesce(func.max(releases.c.lease_ends), 0) <= bindparam("now"))
)
_IS_HELD = (releases.c.id == bindparam("release")) & (releases.c.lease == bindparam("held"))
_HELD = ROWS.add_columns(configs.c.node_ids).join(configs).where(_IS_HELD)
_RENEW = update(releases).where(_IS_HELD)
_LIVE_JSON = (
    select(configs.c.json).join(releases).where(releases.c.feature == bindparam("name"), releases.c.state == LIVE)
)


class Candidate(NamedTuple):
    """A version of a feature that is to be judged."""

    digest: str
    config_json: str
    author: str
    sample: str
    priority: int = 0


@dataclass(frozen=True)
class Grounds:
    """The state of the registry that a version of a feature is judged against."""

    settings: Settings
    live_ids: frozenset[str]
    """Those of its nodes that are live already."""
    model_tests: tuple[ModelTest, ...]
    live_json: str | None
    """The config that it would replace."""


@dataclass(frozen=True)
class Claim(Grounds):
    """A worker's lease on a release."""

    release: Release
    lease: str
    worker: str

    @property
    def key(self) -> dict[str, Any]:
        return {"release": self.release.id, "held": self.lease}

    @property
    def candidate(self) -> Candidate:
        release = self.release
        return Candidate(release.digest, release._config_json, release.author, release.sample, release.priority)


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def has_work(self, lane: str) -> bool:
        """Whether `claim` is worth calling. It takes no lock, so idle workers can ask often."""
        with self._database.reading() as connection:
            return bool(
                _next_in(connection, lane)
                or connection.execute(_ABANDONED, {"now": self._database.now(connection)}).first()
            )

    def unattended(self) -> frozenset[str]:
        """The lanes in which releases wait while no worker holds one. A running worker ends that in a moment."""
        with self._database.reading() as connection:
            return frozenset(connection.scalars(_UNATTENDED, {"now": self._database.now(connection)}))

    def claim(self, lane: str, worker: str, seconds: float) -> Claim | None:
        """Leases the lane's next release, if there is one."""
        with changing(self._database, worker) as ledger:
            connection = ledger.connection
            for abandoned in connection.execute(_ABANDONED, {"now": ledger.now}).all():
                _requeue(ledger, abandoned, "Its worker's lease ran out.")
            if (row := _next_in(connection, lane)) is None:
                return None
            lease = uuid.uuid4().hex
            ledger.move([row.id], VALIDATING, "", lease=lease, lease_ends=ledger.now + round(seconds * 1e6))
            grounds = grounds_for(connection, row.feature, row.computation, node_ids(connection, row.digest))
            return Claim(**vars(grounds), release=read_release(connection, row.id), lease=lease, worker=worker)

    def renew(self, claim: Claim, seconds: float) -> bool:
        """Extends the lease. False if the release is no longer this worker's, or its model tests are out of date."""
        with changing(self._database, claim.worker) as ledger:
            if (row := ledger.connection.execute(_HELD, claim.key).first()) is None:
                return False
            # A model test can take hours, which would all be lost if this were left to `finish`.
            if claim.model_tests and _tests_changed(ledger.connection, claim, row):
                _requeue(ledger, row, _MODELS_CHANGED)
                return False
            ledger.connection.execute(_RENEW, claim.key | {"lease_ends": ledger.now + round(seconds * 1e6)})
            return True

    def give_back(self, claim: Claim, reason: str) -> None:
        """Returns an unjudged release to its place in the queue."""
        with changing(self._database, claim.worker) as ledger:
            if row := ledger.connection.execute(_HELD, claim.key).first():
                _requeue(ledger, row, reason)

    def finish(self, claim: Claim, checks: Sequence[Check]) -> Release | None:
        """Deploys or rejects the release, or requeues it if its checks are out of date. None if the lease is lost."""
        with changing(self._database, claim.worker) as ledger:
            if (row := ledger.connection.execute(_HELD, claim.key).first()) is None:
                return None
            verdicts, passes = Verdicts(ledger, [row]), all(check.status != "fail" for check in checks)
            if _tests_changed(ledger.connection, claim, row):
                _requeue(ledger, row, _MODELS_CHANGED)
            elif passes and _needs_sharing(checks) and not claim.live_ids <= verdicts.live_ids(row):
                _requeue(ledger, row, _SHARED_WORK_LEFT)
            else:
                verdicts.add(row, checks)
                verdicts.write()
            return read_release(ledger.connection, row.id)

    def upcoming(self) -> list[Candidate]:
        """Those next in the standard lane that are short enough to be checked together. It takes none of them."""
        with self._database.reading() as connection:
            return [_candidate(row) for row in connection.execute(_UPCOMING, {"most": AT_ONCE}) if row.json]

    def finish_next(
        self, worker: str, most: int, known: Callable[[Candidate, Grounds], Sequence[Check] | None]
    ) -> list[Release]:
        """Claims and finishes the standard lane's next releases in one step, up to the first with unknown checks."""
        with changing(self._database, worker) as ledger:
            connection = ledger.connection
            rows = list(itertools.takewhile(lambda row: row.json, connection.execute(_UPCOMING, {"most": most}).all()))
            settings, verdicts = settings_with(chosen_settings(connection)), Verdicts(ledger, rows)
            consumed = consumers.consumed_computations(connection, [row.feature for row in rows])
            finished: list[int] = []
            for row in rows:
                grounds = Grounds(settings, verdicts.live_ids(row), (), verdicts.live_json(row))
                needs_test = consumers.lane_for(row.feature, row.computation, consumed) == MODEL
                if needs_test or not (checks := known(_candidate(row), grounds)):
                    break
                verdicts.add(row, checks)
                finished.append(row.id)
            if finished:
                ledger.record(finished, VALIDATING, "")
                verdicts.write()
            return read_releases(connection, finished)


def check_again(ledger: Ledger, samples: Container[str], cause: str) -> None:
    """Takes the releases that are being checked on these samples from their workers."""
    for row in ledger.connection.execute(ROWS.where(releases.c.state == VALIDATING)).all():
        if row.sample in samples:
            _requeue(ledger, row, f"{cause} {_AGAIN}")


def grounds_for(connection: Connection, feature: str, computation: str, nodes: Iterable[str]) -> Grounds:
    return Grounds(
        settings_with(chosen_settings(connection)),
        live_among(connection, nodes),
        _tests_for(connection, feature, computation),
        connection.scalar(_LIVE_JSON, {"name": feature}),
    )


def _candidate(row: Any) -> Candidate:
    return Candidate(row.digest, row.json, row.author, row.sample, row.priority)


def _next_in(connection: Connection, lane: str) -> Any:
    if lane != MODEL:
        return connection.execute(_FIRST_WAITING, {"lane": lane}).first()
    # One test at a time for each model, since the second would only have to be repeated on top of the first.
    running = select(releases.c.feature).where(releases.c.state == VALIDATING, releases.c.lane == MODEL)
    taken = set(connection.scalars(select(model_features.c.model).where(model_features.c.feature.in_(running))))
    for row in connection.execute(_WAITING.limit(_LOOK_AHEAD), {"lane": lane}).all():
        needed = {model.name for model in consumers.consumers_of(connection, row.feature)}
        if not needed & taken:
            return row
        taken |= needed  # Held for this release, or one that needs two models might never find both free.
    return None


def _lane_of(connection: Connection, feature: str, computation: str) -> str:
    return consumers.lane_for(feature, computation, consumers.consumed_computations(connection, [feature]))


def _tests_for(connection: Connection, feature: str, computation: str) -> tuple[ModelTest, ...]:
    tests = consumers.model_tests(connection, feature)
    return tests if tests and _lane_of(connection, feature, computation) == MODEL else ()


def _tests_changed(connection: Connection, claim: Claim, row: Any) -> bool:
    return _tests_for(connection, row.feature, row.computation) != claim.model_tests


def _needs_sharing(checks: Sequence[Check]) -> bool:
    """Whether it is within its budget only thanks to other features. If not, their leaving must not delay it."""
    return any(check.name == "cost" and check.figures["cost_alone"] > check.figures["budget"] for check in checks)


def _requeue(ledger: Ledger, row: Any, reason: str) -> None:
    ledger.move([row.id], QUEUED, reason, lane=_lane_of(ledger.connection, row.feature, row.computation))

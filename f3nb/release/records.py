"""What a registry hands out. Each record is a picture of one moment, and does not change afterwards."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, Literal

from f3nb.errors import F3Error
from f3nb.ir.config import Config

STANDARD: Final = "standard"
MODEL: Final = "model"
LANES: Final = (STANDARD, MODEL)

QUEUED: Final = "queued"
VALIDATING: Final = "validating"
LIVE: Final = "live"
REJECTED: Final = "rejected"
CANCELLED: Final = "cancelled"
SUPERSEDED: Final = "superseded"
ROLLED_BACK: Final = "rolled_back"
RETIRED: Final = "retired"
UNFINISHED: Final = (QUEUED, VALIDATING)

# How the reason of a live release begins if a rollback brought it back.
RESTORED: Final = "Restored by a rollback."

Status = Literal["pass", "warn", "fail"]

EPOCH: Final = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class RegistryError(F3Error):
    """The registry's database cannot be reached or used."""


class RolledBackError(F3Error):
    """A version that was rolled back was submitted again without `force`."""


class ConflictError(F3Error):
    """A feature's releases are no longer those that the caller expected."""


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    message: str
    figures: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Release:
    """One version of one feature on its way to production, or back."""

    id: int
    feature: str
    lane: str
    state: str
    reason: str
    digest: str = field(repr=False)
    priority: int = field(repr=False)
    author: str = field(repr=False)
    submitted_at: datetime.datetime = field(repr=False)
    cell: str | None = field(repr=False)
    sample: str = field(repr=False)
    replaces: int | None = field(repr=False)
    """While it is live: the ID of the release that a rollback returns to."""
    _config_json: str = field(repr=False)
    _checks_json: str | None = field(repr=False)

    @cached_property
    def config(self) -> Config:
        return Config.from_json(self._config_json)

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        return checks_from_json(self._checks_json)


@dataclass(frozen=True)
class Transition:
    """A release's entry into a state: who, when, why, and on the strength of which checks."""

    state: str
    at: datetime.datetime
    actor: str
    reason: str
    checks: tuple[Check, ...] = field(repr=False)


@dataclass(frozen=True)
class Model:
    name: str
    features: tuple[str, ...]
    tolerances: Mapping[str, float] = field(repr=False)
    author: str = field(repr=False)
    added_at: datetime.datetime = field(repr=False)


@dataclass(frozen=True)
class ModelTest:
    """Everything that a model test depends on. If this is unchanged, the test's verdict still stands."""

    model: str
    format: str
    file: str
    holdout: str
    tolerances: Mapping[str, float]
    computations: tuple[tuple[str, str], ...]
    """The name and the live computation ID of each of the model's features, in its order."""
    digests: tuple[str, ...] = field(compare=False)
    """Where to find their configs. A new description changes a digest, but no verdict."""


def checks_to_json(checks: Iterable[Check]) -> str:
    return json.dumps([vars(check) for check in checks])


def checks_from_json(text: str | None) -> tuple[Check, ...]:
    return tuple(Check(**record) for record in json.loads(text or "[]"))


def to_datetime(microseconds: int) -> datetime.datetime:
    return EPOCH + datetime.timedelta(microseconds=microseconds)


def release_from_row(row: Any) -> Release:
    return Release(
        *(row.id, row.feature, row.lane, row.state, row.reason, row.digest, row.priority, row.author),
        *(to_datetime(row.submitted_at), row.cell, row.sample, row.replaces, row.json, row.checks),
    )


def transition_from_row(row: Any) -> Transition:
    return Transition(row.state, to_datetime(row.at), row.actor, row.reason, checks_from_json(row.checks))


def lanes_of(lane: str | None) -> tuple[str, ...]:
    if lane is not None and lane not in LANES:
        raise F3Error(f'lane must be "standard", "model" or None for both, not {lane!r}.')
    return LANES if lane is None else (lane,)

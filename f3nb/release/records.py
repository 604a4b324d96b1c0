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
SHADOW: Final = "shadow"
LIVE: Final = "live"
REJECTED: Final = "rejected"
CANCELLED: Final = "cancelled"
SUPERSEDED: Final = "superseded"
ROLLED_BACK: Final = "rolled_back"
RETIRED: Final = "retired"
UNFINISHED: Final = (QUEUED, VALIDATING)
PASSED: Final = (SHADOW, LIVE)

# How the reason of a live release begins if a rollback brought it back.
RESTORED: Final = "Restored by a rollback."
# And that of a shadow whose promotion lost its place in the queue.
CALLED_OFF: Final = "Its promotion was called off."

Status = Literal["pass", "warn", "fail"]

EPOCH: Final = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class RegistryError(F3Error):
    """The registry's database cannot be reached or used."""


class NoRegistryError(RegistryError):
    """The location can be reached, but holds no registry."""


class RolledBackError(F3Error):
    """A version that was rolled back was submitted again without `force`."""


class ConflictError(F3Error):
    """A feature's releases are no longer those that the caller expected."""


@dataclass(frozen=True)
class Check:
    """One check's verdict on a release.

    Attributes:
        name: Which check, such as "parity".
        status: "pass", "warn" or "fail".
        message, figures: What it found, in words and as numbers by name.

    >>> {check.name: check.status for check in registry.release(1).checks[:3]}
    {'config': 'pass', 'columns': 'pass', 'cost': 'pass'}
    """

    name: str
    status: Status
    message: str
    figures: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Release:
    """One version of one feature on its way to production, or back.

    Attributes:
        id, feature, digest: The release's number, the feature's name and its config's digest.
        lane: "model" if it changes values that a model consumes, or else "standard".
        state: "queued", "validating", "shadow", "live", "rejected", "cancelled", "superseded", "rolled_back" or
            "retired".
        reason: Why it is in that state. For a live release or a shadow, any warnings.
        priority, author, submitted_at: How it was submitted, by whom and when.
        cell: The text that defined the feature, if that was given.
        sample: The ID of the sample that it is checked on.
        replaces: While it is live: the ID of the release that a rollback returns to.
        shadow: Whether it was submitted as a shadow, and has not been promoted.

    >>> registry.release(1)
    Release(id=1, feature='spend', lane='standard', state='live', reason='')
    """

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
    _config_json: str = field(repr=False)
    _checks_json: str | None = field(repr=False)
    shadow: bool = field(default=False, repr=False)

    @cached_property
    def config(self) -> Config:
        """The version that it carries.

        >>> registry.release(2).config
        <Config visits 71a8ffac: log.by('user').window('1d').count()>
        """
        return Config.from_json(self._config_json)

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """The verdicts on it. There are none before it has been validated.

        >>> registry.release(1).checks[0].status, registry.submit(new_spend).checks
        ('pass', ())
        """
        return checks_from_json(self._checks_json)


@dataclass(frozen=True)
class Transition:
    """A release's entry into a state: who, when, why, and on the strength of which checks.

    Attributes:
        state, at, actor, reason: The state that it entered, when, through whom and why.
        checks: The verdicts that led there.

    >>> registry.transitions(registry.retire("spend", reason="Unused.").id)[-1].reason
    'Unused.'
    """

    state: str
    at: datetime.datetime
    actor: str
    reason: str
    checks: tuple[Check, ...] = field(repr=False)


@dataclass(frozen=True)
class Model:
    """A model whose tests guard the features that it consumes.

    Attributes:
        name, author, added_at: Its name, who added it and when.
        features: The features that it takes, in its order.
        tolerances: How much worse a change may make each measure.

    >>> registry.models()[0].tolerances
    {'loss': 0.005, 'calibration': 0.05}
    """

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
    registered: tuple[tuple[str, str], ...]
    """The same as of when the model was registered, for those that have changed since."""
    digests: tuple[str, ...] = field(compare=False)
    """Where to find the configs of both, in turn. A new description changes a digest, but no verdict."""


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
        shadow=stops_at_shadow(row),
    )


def stops_at_shadow(row: Any) -> bool:
    """A registry that is not migrated yet lacks the column."""
    return bool(getattr(row, "shadow", False))


def is_promotion(row: Any) -> bool:
    """Whether a row or a Release is a shadow on its way to going live. No other is unfinished and has verdicts."""
    return row.state in UNFINISHED and bool(row.checks)


def fulfils(row: Any, *, shadow: bool) -> bool:
    """Whether a row or a Release is, or is on its way to being, all that submitting its version again would ask."""
    if row.state == LIVE or is_promotion(row):
        return True
    return row.state in (SHADOW, *UNFINISHED) and stops_at_shadow(row) == shadow


def transition_from_row(row: Any) -> Transition:
    return Transition(row.state, to_datetime(row.at), row.actor, row.reason, checks_from_json(row.checks))


def lanes_of(lane: str | None) -> tuple[str, ...]:
    if lane is not None and lane not in LANES:
        raise F3Error(f'lane must be "standard", "model" or None for both, not {lane!r}.')
    return LANES if lane is None else (lane,)

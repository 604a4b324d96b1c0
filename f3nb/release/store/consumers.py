"""Which models consume which features."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select

from f3nb.errors import F3Error, did_you_mean
from f3nb.ir.config import Config
from f3nb.release.records import LIVE, MODEL, QUEUED, STANDARD, Model, ModelTest, to_datetime
from f3nb.release.store.blobs import take
from f3nb.release.store.database import rows_among
from f3nb.release.store.ledger import Ledger
from f3nb.release.store.schema import model_features, models, releases

_CONSUMERS = select(models).join(model_features).where(model_features.c.feature == bindparam("name"))
_CONSUMED = (
    select(*releases.c["feature", "digest", "computation", "type"])
    .select_from(model_features)
    .join(releases, (releases.c.feature == model_features.c.feature) & (releases.c.state == LIVE))
    .order_by(model_features.c.position)
)


def consumers_of(connection: Connection, feature: str) -> list[Any]:
    return sorted(connection.execute(_CONSUMERS, {"name": feature}), key=lambda row: row.name)


def model_tests(connection: Connection, feature: str) -> tuple[ModelTest, ...]:
    tests = []
    for row in consumers_of(connection, feature):
        live = connection.execute(_CONSUMED.where(model_features.c.model == row.name)).all()
        computations, digests = tuple((one.feature, one.computation) for one in live), tuple(one.digest for one in live)
        limits = json.loads(row.tolerances)
        tests.append(ModelTest(row.name, row.format, row.file, row.holdout, limits, computations, digests))
    return tuple(tests)


def consumed_computations(connection: Connection, features: Iterable[str]) -> dict[str, str]:
    """The live computation ID of each of these features that a model consumes."""
    rows = rows_among(connection, _CONSUMED, model_features.c.feature, features)
    return {row.feature: row.computation for row in rows}


def lane_for(feature: str, computation: str, consumed: Mapping[str, str]) -> str:
    """A new description or owner leaves the values as they are, so no model needs to see it."""
    return STANDARD if consumed.get(feature, computation) == computation else MODEL


def refuse_if_consumed(connection: Connection, feature: str, what: str) -> None:
    if names := [row.name for row in consumers_of(connection, feature)]:
        raise F3Error(
            f"Feature {feature!r} cannot {what}, because it is consumed by {', '.join(map(repr, names))}. "
            "Release a breaking change under a new name, or first replace or remove the model."
        )


def list_models(connection: Connection) -> list[Model]:
    features: dict[str, list[str]] = {}
    for row in connection.execute(select(model_features).order_by(model_features.c.position)):
        features.setdefault(row.model, []).append(row.feature)
    return [
        Model(row.name, tuple(features[row.name]), json.loads(row.tolerances), row.author, to_datetime(row.added_at))
        for row in sorted(connection.execute(select(models)), key=lambda row: row.name)
    ]


def add_model(ledger: Ledger, name: str, features: Mapping[str, Config], **columns: str) -> None:
    """Registers a model that was tried on these configs, in place of any of that name."""
    connection = ledger.connection
    take(connection, columns["file"], "The model's file")
    take(connection, columns["holdout"], "The holdout")
    _delete(connection, name)
    connection.execute(insert(models), {"name": name, "author": ledger.actor, "added_at": ledger.now, **columns})
    rows = [{"model": name, "position": position, "feature": feature} for position, feature in enumerate(features)]
    connection.execute(insert(model_features), rows)
    types = {row.feature: row.type for row in connection.execute(_CONSUMED.where(model_features.c.model == name))}
    for feature, config in features.items():
        if types.get(feature) != config.type:
            raise F3Error(f"Feature {feature!r} was retired or changed type while {name!r} was added. Add it again.")
    _sort_lanes(ledger, f"Model {name!r} was added.")


def remove_model(ledger: Ledger, name: str) -> None:
    if not _delete(ledger.connection, name):
        known = ledger.connection.scalars(select(models.c.name))
        raise F3Error(f"There is no model {name!r}. {did_you_mean(name, known)}")
    _sort_lanes(ledger, f"Model {name!r} was removed.")


def _delete(connection: Connection, name: str) -> bool:
    connection.execute(delete(model_features).where(model_features.c.model == name))
    return bool(connection.execute(delete(models).where(models.c.name == name)).rowcount)


def _sort_lanes(ledger: Ledger, reason: str) -> None:
    """Moves waiting releases to the lane that they now need. One that is validating is caught by its worker."""
    waiting = ledger.connection.execute(select(releases).where(releases.c.state == QUEUED)).all()
    consumed = consumed_computations(ledger.connection, [row.feature for row in waiting])
    for row in waiting:
        if (lane := lane_for(row.feature, row.computation, consumed)) != row.lane:
            ledger.move([row.id], QUEUED, reason, lane=lane)
    ledger.changed = True

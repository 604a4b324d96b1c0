"""Which models consume which features."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select

from f3nb.errors import F3Error, did_you_mean
from f3nb.export import ModelFile
from f3nb.ir.config import Config
from f3nb.release.records import LIVE, MODEL, QUEUED, STANDARD, Model, ModelTest, to_datetime
from f3nb.release.store.blobs import take
from f3nb.release.store.database import rows_among
from f3nb.release.store.ledger import ROWS, Ledger
from f3nb.release.store.schema import model_features, models, releases, transitions

_CONSUMERS = select(models).join(model_features).where(model_features.c.feature == bindparam("name"))
_CONSUMED = (
    select(*releases.c["feature", "digest", "computation", "type", "live_at"])
    .select_from(model_features)
    .join(releases, (releases.c.feature == model_features.c.feature) & (releases.c.state == LIVE))
    .order_by(model_features.c.position)
)
_WENT_LIVE = (
    select(*releases.c["feature", "digest", "computation"], transitions.c.at)
    .join_from(releases, transitions)
    .where(transitions.c.state == LIVE)
    .order_by(transitions.c.id)
)


def consumers_of(connection: Connection, feature: str) -> list[Any]:
    return sorted(connection.execute(_CONSUMERS, {"name": feature}), key=lambda row: row.name)


def model_tests(connection: Connection, feature: str) -> tuple[ModelTest, ...]:
    tests = []
    for row in consumers_of(connection, feature):
        live = connection.execute(_CONSUMED.where(model_features.c.model == row.name)).all()
        registered = _as_registered(connection, live, row.added_at)
        now, then = (tuple((one.feature, one.computation) for one in each) for each in (live, registered))
        digests = tuple(one.digest for one in [*live, *registered])
        limits = json.loads(row.tolerances)
        tests.append(ModelTest(row.name, row.format, row.file, row.holdout, limits, now, then, digests))
    return tuple(tests)


def _as_registered(connection: Connection, live: Sequence[Any], added_at: int) -> list[Any]:
    """The releases that were live when a model was added, where they compute something else than today's."""
    since = {one.feature: one.computation for one in live if one.live_at > added_at}
    then: dict[str, Any] = {}
    for row in rows_among(connection, _WENT_LIVE, releases.c.feature, since):
        # If a clock was set back, the first release stands in.
        if row.at <= added_at or row.feature not in then:
            then[row.feature] = row
    return [then[name] for name, computation in since.items() if then[name].computation != computation]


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
    rows = sorted(connection.execute(select(models)), key=lambda row: row.name)
    return [_model_from(row, features[row.name]) for row in rows]


def model_files(connection: Connection) -> dict[str, ModelFile]:
    return {row.name: ModelFile(row.file, row.format) for row in connection.execute(select(models))}


def find_model(connection: Connection, name: str) -> tuple[Model, ModelFile, dict[str, str]]:
    """With its file, and the type of each of its features."""
    if (row := connection.execute(select(models).where(models.c.name == name)).first()) is None:
        raise _unknown(connection, name)
    types = _types(connection, name)
    return _model_from(row, types), ModelFile(row.file, row.format), types


def _model_from(row: Any, features: Iterable[str]) -> Model:
    return Model(row.name, tuple(features), json.loads(row.tolerances), row.author, to_datetime(row.added_at))


def _types(connection: Connection, name: str) -> dict[str, str]:
    return {row.feature: row.type for row in connection.execute(_CONSUMED.where(model_features.c.model == name))}


def _unknown(connection: Connection, name: str) -> F3Error:
    return F3Error(f"There is no model {name!r}. {did_you_mean(name, connection.scalars(select(models.c.name)))}")


def add_model(ledger: Ledger, name: str, features: Mapping[str, Config], **columns: str) -> None:
    """Registers a model that was tried on these configs, in place of any of that name."""
    connection = ledger.connection
    take(connection, columns["file"], "The model's file")
    columns["holdout"] = take(connection, columns["holdout"], "The holdout")
    _delete(connection, name)
    connection.execute(insert(models), {"name": name, "author": ledger.actor, "added_at": ledger.now, **columns})
    rows = [{"model": name, "position": position, "feature": feature} for position, feature in enumerate(features)]
    connection.execute(insert(model_features), rows)
    types = _types(connection, name)
    for feature, config in features.items():
        if types.get(feature) != config.type:
            raise F3Error(f"Feature {feature!r} was retired or changed type while {name!r} was added. Add it again.")
    _sort_lanes(ledger, f"Model {name!r} was added.")


def remove_model(ledger: Ledger, name: str) -> None:
    if not _delete(ledger.connection, name):
        raise _unknown(ledger.connection, name)
    _sort_lanes(ledger, f"Model {name!r} was removed.")


def _delete(connection: Connection, name: str) -> bool:
    connection.execute(delete(model_features).where(model_features.c.model == name))
    return bool(connection.execute(delete(models).where(models.c.name == name)).rowcount)


def _sort_lanes(ledger: Ledger, reason: str) -> None:
    """Moves waiting releases to the lane that they now need. One that is validating is caught by its worker."""
    waiting = ledger.connection.execute(ROWS.where(releases.c.state == QUEUED)).all()
    consumed = consumed_computations(ledger.connection, [row.feature for row in waiting])
    for row in waiting:
        if (lane := lane_for(row.feature, row.computation, consumed)) != row.lane:
            ledger.move([row.id], QUEUED, reason, lane=lane)
    ledger.changed = True

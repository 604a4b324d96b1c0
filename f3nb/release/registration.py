"""Adding a model. It is first tried as a worker would run it, so that a bad one cannot block its features later."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from sqlalchemy import select

from f3nb.errors import DefinitionError, F3Error, did_you_mean
from f3nb.release import consumers, predictors
from f3nb.release.blobs import get_blob, put_blob, put_sample
from f3nb.release.database import Database
from f3nb.release.holdout import REGRESSION, Holdout
from f3nb.release.ledger import changing
from f3nb.release.records import Model
from f3nb.release.samples import Sample
from f3nb.release.schema import registry
from f3nb.release.settings import not_negative
from f3nb.release.snapshots import Snapshots

DEFAULT_TOLERANCES = {"loss": 0.005, "calibration": 0.05}
MAX_NAME = 120


def register(
    database: Database,
    snapshots: Snapshots,
    name: str,
    model: Any,
    features: Iterable[str],
    holdout: Any,
    label: str | None,
    data: Mapping[str, Any] | None,
    time: str,
    tolerances: Mapping[str, float] | None,
) -> Model:
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name.strip()) <= len(name) <= MAX_NAME:
        raise F3Error(f"{name!r} cannot name a model. Use printable text of up to {MAX_NAME} characters.")
    try:
        limits = _checked_tolerances(tolerances)
        names = _checked_names(features)
        live = snapshots.of(names).plan().configs
        if missing := [feature for feature in names if feature not in live]:
            raise F3Error(f"Its feature {missing[0]!r} is not live. Release that first.")
        configs = {feature: live[feature] for feature in names}
        if label is None:
            raise F3Error("label must name the column of the holdout that it predicts.")
        sample = Sample(holdout, _default_data(database) if data is None else data, time, label)
        format, file = predictors.to_file(model)
        trial = Holdout(sample, predictors.from_file(format, file))
        values = trial.backfill(list(configs.values()))
        if uncovered := trial.uncovered_sources(list(configs.values())):
            raise F3Error(
                f"The data does not cover its holdout: no request finds any row of {uncovered[0]!r}, so comparisons "
                "would be empty. Give data= from the holdout's period, with the same keys."
            )
        task = trial.task(trial.predict(values))
        if task == REGRESSION and "auc" in limits:
            raise F3Error('It is tested as a regression, which has no AUC. Drop the tolerance "auc".')
    except F3Error as error:
        raise type(error)(f"Model {name!r} was not added. {error}") from None
    stored = {"file": put_blob(database, file), "holdout": put_sample(database, sample.to_blobs())}
    with changing(database) as ledger:
        consumers.add_model(ledger, name, configs, format=format, task=task, tolerances=json.dumps(limits), **stored)
        return next(added for added in consumers.list_models(ledger.connection) if added.name == name)


def _checked_names(features: Iterable[str]) -> list[str]:
    names = list(features) if isinstance(features, Iterable) and not isinstance(features, str | set) else []
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise F3Error("features must list the names of its features, each once, in the order that it takes them.")
    return list(map(str, names))


def _checked_tolerances(tolerances: Mapping[str, float] | None) -> dict[str, float]:
    if not isinstance(tolerances, Mapping | None):
        raise F3Error('tolerances must be a dict such as {"loss": 0.01}.')
    limits, known = dict(DEFAULT_TOLERANCES), [*DEFAULT_TOLERANCES, "auc"]
    for key, value in (tolerances or {}).items():
        if key not in known:
            raise F3Error(f"{key!r} is not a tolerance. {did_you_mean(key, known)}")
        try:
            limits[key] = not_negative(value)
        except DefinitionError as error:
            raise F3Error(f"The tolerance {key!r} {error}") from None
    return limits


def _default_data(database: Database) -> Mapping[str, Any]:
    with database.reading() as connection:
        id = connection.scalar(select(registry.c.default_sample))
    if id is None:
        raise F3Error("The registry has no default sample to take its data from. Pass data=.")
    return Sample.from_blobs(id, partial(get_blob, database)).data

"""Adding a model. It is first tried as a worker would run it, so that a bad one cannot block its features later."""

from __future__ import annotations

import dataclasses
import json
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import select

from f3nb.errors import DefinitionError, F3Error, did_you_mean
from f3nb.ir.config import Config
from f3nb.names import folded
from f3nb.release.models import predictors
from f3nb.release.models.holdout import Holdout
from f3nb.release.models.model_checks import GUARDS_NOTHING, WITHOUT_GROUPS
from f3nb.release.models.notes import RANKER, packed, unpacked
from f3nb.release.models.predictor import are_made_up, are_pairs
from f3nb.release.models.stored import StoredModel
from f3nb.release.records import Model
from f3nb.release.settings import not_negative
from f3nb.release.store import consumers
from f3nb.release.store.blobs import get_blob, put_blob, put_sample
from f3nb.release.store.database import Database
from f3nb.release.store.declared import rows_by_source
from f3nb.release.store.ledger import changing
from f3nb.release.store.samples import Sample
from f3nb.release.store.schema import registry
from f3nb.release.store.snapshots import Snapshots

DEFAULT_TOLERANCES = {"loss": 0.005, "calibration": 0.05}
MAX_NAME = 120


def register(
    database: Database,
    snapshots: Snapshots,
    name: str,
    model: Any,
    features: Iterable[str] | None,
    holdout: Any,
    label: str | None,
    data: Any,
    time: str,
    tolerances: Mapping[str, float] | None,
    group: str | Sequence[str] | None,
) -> Model:
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name.strip()) <= len(name) <= MAX_NAME:
        raise F3Error(f"{name!r} cannot name a model. Use printable text of up to {MAX_NAME} characters.")
    try:
        if isinstance(model, StoredModel):
            format, file = model._format, model._file
            tolerances = model.tolerances if tolerances is None else tolerances
        else:
            format, file = predictors.to_file(model)
        limits = _checked_tolerances(tolerances)
        predictor = predictors.from_file(format, file)
        # The first version may have listed them in another order than the model's own.
        if isinstance(model, StoredModel) and features is None and set(model.features) != set(predictor.names):
            features = model.features
        configs = _features_of(predictor.names, None if features is None else _checked_names(features), snapshots)
        if label is None:
            raise F3Error("label must name the column of the holdout that it predicts.")
        sample = Sample(holdout, _default_data(database) if data is None else rows_by_source(data), time, label)
        trial = Holdout(sample, predictor)
        values = trial.backfill(list(configs.values()))
        if uncovered := trial.uncovered_sources(list(configs.values())):
            raise F3Error(
                f"The data does not cover its holdout: no request finds any row of {uncovered[0]!r}, so comparisons "
                "would be empty. Give data= from the holdout's period, with the same keys."
            )
        # What an earlier holdout showed of the same features, this one may not.
        if not isinstance(model, StoredModel) or model._types != {key: it.type for key, it in configs.items()}:
            predictor.settle(values)
        outputs = trial.predict(values)
        predictor.notes = dataclasses.replace(
            predictor.notes, group=_group_of(trial, group), gives_pairs=are_pairs(outputs)
        )
        yardstick = trial.yardstick(outputs)
        if "auc" in limits and "auc" not in yardstick.figures(outputs):
            raise F3Error('Its label has over two values, so it has no AUC. Drop the tolerance "auc".')
    except F3Error as error:
        raise type(error)(f"Model {name!r} was not added. {error}") from None
    if not yardstick.beats_chance:
        warnings.warn(f"Model {name!r} {GUARDS_NOTHING}", stacklevel=3)
    if predictor.kind == RANKER and not predictor.notes.group:
        warnings.warn(f"Ranker {name!r} {WITHOUT_GROUPS}", stacklevel=3)
    file = packed(unpacked(file)[0], predictor.notes)
    stored = {"file": put_blob(database, file), "holdout": put_sample(database, sample.to_blobs())}
    with changing(database) as ledger:
        consumers.add_model(
            ledger, name, configs, format=format, task=trial.task, tolerances=json.dumps(limits), **stored
        )
        return next(added for added in consumers.list_models(ledger.connection) if added.name == name)


def _group_of(trial: Holdout, given: str | Sequence[str] | None) -> tuple[str, ...]:
    """By default a ranker's groups are its requests, whose candidates share their time."""
    sample, predictor = trial.sample, trial.predictor
    if given is None and not predictor.notes.group:
        return (sample.time,) if predictor.kind == RANKER and trial.is_grouped_by(sample.time) else ()
    names = predictor.notes.group if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise F3Error(
            "group must name the holdout's column that a query's rows share, as in group=\"query_id\", or list "
            "several. It takes neither their sizes nor their values."
        )
    return tuple(dict.fromkeys(map(sample.requests.resolve, names)))


def _features_of(own: Sequence[str], given: list[str] | None, snapshots: Snapshots) -> dict[str, Config]:
    """The live configs that a model takes, in its order. `own` is what the model itself calls its inputs."""
    live = snapshots.of({*own, *(given or ())}).plan().configs
    if given is None:
        if not own or (own[0] not in live and are_made_up(own)):
            raise F3Error("It holds no names of features. Pass features=, in the order that it takes them.")
        if missing := [name for name in own if name not in live]:
            raise F3Error(f"Its input {missing[0]!r} is not a live feature. Release that first, or pass features=.")
    elif _contradict(own, given, live):
        raise F3Error(
            f"It takes its features in the order {list(own)}, but features is {given}. "
            "Give that order, or leave features out."
        )
    elif missing := [name for name in given if name not in live]:
        raise F3Error(f"Its feature {missing[0]!r} is not live. Release that first.")
    return {name: live[name] for name in given or own}


def _contradict(own: Sequence[str], given: Sequence[str], live: Collection[str]) -> bool:
    """An input that is not named after a live feature, such as "input_1", says nothing."""
    if len(own) == len(given):
        known = set(map(_plain, given))
        return any(
            name != feature if name in live else _plain(name) in known and _plain(name) != _plain(feature)
            for name, feature in zip(own, given, strict=True)
        )
    # A pipeline may have been fitted on columns that it drops. If it does need them, it fails when it is tried.
    return [name for name in own if name in given] != [name for name in given if name in own]


def _plain(name: str) -> str:
    """A warehouse gives CTR for ctr, and a ColumnTransformer num__ctr."""
    return folded(name.rpartition("__")[2])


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

"""A real model on its holdout: its features, its labels and its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from f3nb.data.columns.lists import is_list_type
from f3nb.data.values import Floats
from f3nb.errors import DataError, F3Error, brief
from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.node import source_name
from f3nb.ir.probes import finds_rows, is_meant_to_hold_rows
from f3nb.plan import link
from f3nb.release.checks.measuring import Rig
from f3nb.release.models import yardstick
from f3nb.release.models.notes import REGRESSOR
from f3nb.release.models.predictor import Predictor
from f3nb.release.models.yardstick import CLASSIFICATION, RANKING, REGRESSION, Yardstick, has_auc, have_order
from f3nb.release.store.samples import Sample
from f3nb.runtime import Runtime

# Beyond this, squared errors overflow and two losses cannot be compared.
_LARGEST_PREDICTION = 1e100


class Holdout:
    def __init__(self, sample: Sample, predictor: Predictor) -> None:
        self.sample, self.predictor = sample, predictor
        labels = _labels(sample, str(sample.label), predictor)
        self._labelled = ~np.isnan(labels)
        self.labels = labels[self._labelled]
        if len(np.unique(self.labels)) < 2:
            raise DataError(
                f"The holdout's label {sample.label!r} has fewer than two different values, so no comparison could "
                "tell a better model from a worse one. Give a larger holdout."
            )

    @property
    def task(self) -> str:
        if self.predictor.notes.group:
            return RANKING
        is_binary = has_auc(self.labels) and self.predictor.kind != REGRESSOR
        return CLASSIFICATION if is_binary or self.predictor.has_many_classes else REGRESSION

    def yardstick(self, outputs: Floats) -> Yardstick:
        labels, task, group = self.labels, self.task, self.predictor.notes.group
        if task == RANKING:
            if self.predictor.has_many_classes:
                raise F3Error("It has a score for each of several classes, so it gives no one order. Leave group out.")
            if not have_order(labels, groups := self._groups(group)).any():
                raise DataError(
                    f"No two rows of the holdout with the same {' and '.join(map(repr, group))} have different labels, "
                    "so there is no order to judge. Name the column that a query's candidates share."
                )
            return yardstick.RankYardstick(labels, outputs, groups, group)
        if self.predictor.has_many_classes:
            return yardstick.ClassYardstick(labels, outputs, self.predictor.classes or ())
        if task == CLASSIFICATION:  # Labels such as -1 and 1 are two classes too.
            labels = np.where(labels == labels.max(), 1.0, 0.0)
        return yardstick.NumberYardstick(labels, outputs, task)

    def is_grouped_by(self, column: str) -> bool:
        """Whether most rows share its value with another, and some of those differ in their labels."""
        groups = self._groups([column])
        return bool(np.mean(np.bincount(groups)[groups] > 1) > 0.5 and have_order(self.labels, groups).any())

    def _groups(self, columns: Sequence[str]) -> Any:
        """The number of each labelled row's group."""
        keys = {}
        for name in columns:
            values = self.sample.field(name).filter(self._labelled)
            if values.null_count or is_list_type(values.type):
                problem = "has nulls" if values.null_count else "holds lists"
                raise DataError(f"The holdout's group {name!r} {problem}. Give each labelled row one value of it.")
            keys[name] = values.dictionary_encode().indices.to_numpy()
        return pd.DataFrame(keys).groupby(list(keys)).ngroup().to_numpy()

    def backfill(self, configs: Sequence[Config]) -> pd.DataFrame:
        frame = Runtime(link(configs), self.sample.data).backfill(self.sample.requests, time=self.sample.time)
        return frame[self._labelled]

    def uncovered_sources(self, configs: Sequence[Config]) -> list[str]:
        """The sources of which no window or lookup of these features finds a row for any request.

        One that only derived columns read must have a row for some event.
        """
        covered: dict[str, bool] = {}
        asked = {source_name(node) for config in configs for node in config.nodes if node.per_request and node.source}
        for config in configs:
            reads = [node for node in config.nodes if is_meant_to_hold_rows(node)]
            reads = [node for node in reads if node.per_request or source_name(node) not in asked]
            if reads := [node for node in reads if not covered.get(source_name(node))]:
                shares = Rig(self.sample).means(list(map(finds_rows, reads)))
                for node, share in zip(reads, shares, strict=True):
                    covered[source_name(node)] = covered.get(source_name(node)) or share > 0
        return [name for name, found in covered.items() if not found]

    def predict(self, features: pd.DataFrame) -> Floats:
        """A row for each labelled row, with one number or one for each class."""
        result = self.predictor.outputs(features)
        if not (np.abs(result) < _LARGEST_PREDICTION).all():
            raise F3Error("Its predict gave NaN or unbounded values. Fill the features' nulls, or bound them.")
        return result


def _labels(sample: Sample, label: str, predictor: Predictor) -> Floats:
    if predictor.classes is None:
        return np.asarray(sample.requests.column(label, types.FLOAT)[0])
    given = sample.field(label).to_pylist()
    codes = {None: np.nan} | {name: place for place, name in enumerate(predictor.classes)}
    if strangers := [value for value in given if value not in codes]:
        raise DataError(
            f"The holdout's label {label!r} holds {strangers[0]!r}, but the model's classes are "
            f"{brief(list(predictor.classes))}. Give the label as the model was fitted on it."
        )
    return np.array([codes[value] for value in given], np.float64)

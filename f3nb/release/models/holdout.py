"""A real model on its holdout: its features, its labels and its outputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from f3nb.data.values import Floats
from f3nb.errors import DataError, F3Error
from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.node import source_name
from f3nb.ir.probes import finds_rows, is_meant_to_hold_rows
from f3nb.plan import link
from f3nb.release.checks.measuring import Trial
from f3nb.release.models.predictors import Predictor
from f3nb.release.models.yardstick import CLASSIFICATION, REGRESSION, has_auc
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
        self.task = CLASSIFICATION if has_auc(self.labels) and not predictor.is_regressor else REGRESSION
        if self.task == CLASSIFICATION:  # Labels such as -1 and 1 are two classes too.
            self.labels = np.where(self.labels == self.labels.max(), 1.0, 0.0)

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
                shares = Trial(config, self.sample).means(list(map(finds_rows, reads)))
                for node, share in zip(reads, shares, strict=True):
                    covered[source_name(node)] = covered.get(source_name(node)) or share > 0
        return [name for name, found in covered.items() if not found]

    def predict(self, features: pd.DataFrame) -> Floats:
        """A row for each labelled row, with one number or one for each class."""
        try:
            result = np.asarray(self.predictor.predict(features), dtype=np.float64)
        except Exception as error:
            cause = " ".join(str(error).split())
            names = list(self.predictor.names)
            hint = f" Its inputs, in order, are {names}." if names and names != list(features.columns) else ""
            raise F3Error(f"Its predict failed with {type(error).__name__}: {cause[:300].rstrip('.')}.{hint}") from None
        if result.shape not in [(len(features), *width) for width in ((), (1,), (2,))]:
            raise F3Error(f"Its predict gave the shape {result.shape}, not a number or two probabilities for each row.")
        if not (np.abs(result) < _LARGEST_PREDICTION).all():
            raise F3Error("Its predict gave NaN or unbounded values. Fill the features' nulls, or bound them.")
        return result.reshape(len(features), -1)


def _labels(sample: Sample, label: str, predictor: Predictor) -> Floats:
    if predictor.classes is None:
        return np.asarray(sample.requests.column(label, types.FLOAT)[0])
    given, codes = sample.field(label).to_pylist(), {None: np.nan, predictor.classes[0]: 0, predictor.classes[-1]: 1}
    if strangers := [value for value in given if value not in codes]:
        raise DataError(
            f"The holdout's label {label!r} holds {strangers[0]!r}, but the model is tested as a classifier of "
            f"{predictor.classes[0]!r} and {predictor.classes[-1]!r}. Give a two-class model and its own label."
        )
    return np.array([codes[value] for value in given], np.float64)

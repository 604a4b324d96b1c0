"""How a model's outputs are held against its labels.

A loss means something only on the label's scale. Log-odds, margins, ranks, the logarithm of a price and the
probabilities of reweighted classes are not on it, and their loss can fall when a feature is ruined. Such outputs are
first mapped by a line that is fitted once, to the outputs with the live features.
"""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from typing import Any, Final

import numpy as np
import pandas as pd

from f3nb.data.values import Floats
from f3nb.release.checks import metrics
from f3nb.release.models.predictor import are_pairs, are_scores, numbers_of

CLASSIFICATION: Final = "classification"
REGRESSION: Final = "regression"
RANKING: Final = "ranking"

# Equal predictions must pass a tolerance of zero, whatever order their sums were taken in.
ROUNDING: Final = 1e-12
_RESCALED: Final = " (of its outputs on the label's scale)"
# LightGBM and XGBoost take labels up to this as grades, each worth twice the one below.
_HIGHEST_GRADE: Final = 31

Figures = Mapping[str, float]


class Yardstick(abc.ABC):
    """Made from the outputs that others are compared with: for each label, a number or one for each class."""

    measure: str
    """Which of the figures the tolerance "loss" is about."""
    words: str
    """That figure in a sentence."""
    beats_chance: bool

    @abc.abstractmethod
    def figures(self, outputs: Floats) -> dict[str, float]: ...

    @abc.abstractmethod
    def mean_changes(self, was: Figures, now: Figures) -> dict[str, float]:
        """The share by which each mean prediction moves, by its name in a sentence."""

    def loss_change(self, was: Figures, now: Figures) -> float:
        """The share by which the measure gets worse."""
        return _relative(now[self.measure] - was[self.measure], was[self.measure])


class NumberYardstick(Yardstick):
    """For a regression, or two classes."""

    def __init__(self, labels: Floats, outputs: Floats, task: str) -> None:
        self._labels, self._classifies = labels, task == CLASSIFICATION
        self._loss = metrics.normalised_entropy if self._classifies else metrics.rmse
        self._are_scores = self._classifies and are_scores(outputs)
        self._are_pairs = self._classifies and are_pairs(outputs)
        self._line: tuple[float, float] | None = None
        self.beats_chance = metrics.beats_chance(labels, self._numbers(outputs))
        if self.beats_chance:
            self._line = (metrics.logistic_line if self._classifies else metrics.line)(labels, self._linear(outputs))
            if not self._are_scores and not self._gains_from_line(outputs):
                self._line = None
        self.measure, self.words = (
            ("normalised_entropy", "normalised entropy") if self._classifies else ("rmse", "RMSE")
        )
        self.words += _RESCALED if self._line else ""
        # The mean itself, unless predictions of both signs cancel out.
        self._size = float(np.abs(self._predictions(outputs)).mean())

    def figures(self, outputs: Floats) -> dict[str, float]:
        labels, predictions = self._labels, self._predictions(outputs)
        loss = self._loss(labels, self._rescaled(outputs) if self._line else predictions)
        figures = {"mean_prediction": float(predictions.mean()), self.measure: loss}
        if self._classifies:
            figures["calibration"] = float(predictions.mean() / labels.mean())
        if has_auc(labels):
            figures["auc"] = metrics.auc(labels, self._numbers(outputs))
        return figures

    def mean_changes(self, was: Figures, now: Figures) -> dict[str, float]:
        return {"the mean prediction": _relative(now["mean_prediction"] - was["mean_prediction"], self._size)}

    def _predictions(self, outputs: Floats) -> Floats:
        """As the model means them, or for scores the probabilities that they stand for."""
        return self._rescaled(outputs) if self._are_scores else self._numbers(outputs)

    def _gains_from_line(self, outputs: Floats) -> bool:
        mean = np.full(len(self._labels), self._labels.mean())
        chance, plain, mapped = (
            self._loss(self._labels, it) for it in (mean, self._numbers(outputs), self._rescaled(outputs))
        )
        return _doubles_gain(chance, plain, mapped)

    def _numbers(self, outputs: Floats) -> Floats:
        return numbers_of(outputs, self._are_pairs)

    def _linear(self, outputs: Floats) -> Floats:
        """Log-odds for probabilities, and otherwise the numbers themselves."""
        if self._are_scores or not self._classifies:
            return self._numbers(outputs)
        # Trees and neighbours say exactly 0 or 1, which must not outweigh all the other rows.
        rate = self._labels.mean()
        probabilities = np.clip(self._numbers(outputs), rate / 1000, 1 - (1 - rate) / 1000)
        return np.asarray(np.log(probabilities / (1 - probabilities)))

    def _rescaled(self, outputs: Floats) -> Floats:
        slope, intercept = self._line or (1, 0)
        mapped = slope * self._linear(outputs) + intercept
        return metrics.sigmoid(mapped) if self._classifies else mapped


class ClassYardstick(Yardstick):
    """For three or more classes. A label is the place of its class."""

    measure, words = "normalised_entropy", "normalised entropy"

    def __init__(self, labels: Floats, outputs: Floats, classes: Sequence[Any]) -> None:
        self._classes, self._are_scores = classes, are_scores(outputs)
        self._truth = truth = (labels[:, None] == np.arange(len(classes))).astype(np.float64)
        self._rates = truth.mean(0)
        self._chance = metrics.cross_entropy(truth, self._rates)
        # Less each row's mean, since adding one number to all of its scores changes nothing.
        centred = outputs - outputs.mean(1, keepdims=True)
        agreement = sum(map(metrics.standard_errors, truth.T, centred.T))
        self.beats_chance = bool(agreement > 2 * np.sqrt(np.count_nonzero(self._rates)))
        self._line = metrics.softmax_line(truth, self._linear(outputs)) if self.beats_chance else None
        if self._line and not self._are_scores:
            plain, mapped = (metrics.cross_entropy(truth, it(outputs)) for it in (self._predictions, self._rescaled))
            if not _doubles_gain(self._chance, plain, mapped):
                self._line = None
        self.words += _RESCALED if self._line else ""

    def figures(self, outputs: Floats) -> dict[str, float]:
        predictions = self._predictions(outputs)
        loss = metrics.cross_entropy(self._truth, self._rescaled(outputs) if self._line else predictions)
        figures = {"log_loss": loss, self.measure: loss / self._chance}
        for name, mean, rate in zip(self._classes, predictions.mean(0).tolist(), self._rates.tolist(), strict=True):
            figures[f"mean_prediction_{name}"] = mean
            if rate:
                figures[f"calibration_{name}"] = mean / rate
        return figures

    def mean_changes(self, was: Figures, now: Figures) -> dict[str, float]:
        keys = {f"the mean prediction of class {name!r}": f"mean_prediction_{name}" for name in self._classes}
        return {words: _relative(now[key] - was[key], was[key]) for words, key in keys.items()}

    def _predictions(self, outputs: Floats) -> Floats:
        if self._are_scores:
            return self._rescaled(outputs)
        # The probabilities of each class against the rest need not add up to 1.
        return np.asarray(outputs / np.maximum(outputs.sum(1, keepdims=True), ROUNDING))

    def _linear(self, outputs: Floats) -> Floats:
        # As for two classes, a probability of exactly 0 must not outweigh all the other rows.
        least = self._rates[self._rates > 0].min() / 1000
        return outputs if self._are_scores else np.log(np.maximum(outputs, least))

    def _rescaled(self, outputs: Floats) -> Floats:
        slope, intercepts = self._line or (1, 0)
        return metrics.softmax(slope * self._linear(outputs) + intercepts)


class RankYardstick(Yardstick):
    """For the order within groups, where the scores' level means nothing. A group of equal labels has no order."""

    measure = "ndcg"

    def __init__(self, labels: Floats, outputs: Floats, groups: Any, names: Sequence[str]) -> None:
        self.words = f"NDCG within each {' and '.join(map(repr, names))}"
        self._labels, self._are_pairs = labels, are_pairs(outputs)
        self._ranked = have_order(labels, groups)
        self._groups = groups = np.unique(groups[self._ranked], return_inverse=True)[1]
        grades = labels[self._ranked] - min(labels.min(), 0)
        self._gains = 2**grades - 1 if grades.max() <= _HIGHEST_GRADE and not (grades % 1).any() else grades
        within = (
            values - (np.bincount(groups, values) / np.bincount(groups))[groups]
            for values in (grades, numbers_of(outputs, self._are_pairs)[self._ranked])
        )
        # Rounded, or a score that is the same throughout each group would seem to vary.
        self.beats_chance = metrics.beats_chance(*(values.round(9) for values in within))

    def figures(self, outputs: Floats) -> dict[str, float]:
        scores = numbers_of(outputs, self._are_pairs)
        figures = {self.measure: metrics.ndcg(self._gains, scores[self._ranked], self._groups)}
        if has_auc(self._labels):
            figures["auc"] = metrics.auc(self._labels, scores)
        return figures

    def mean_changes(self, was: Figures, now: Figures) -> dict[str, float]:
        return {}

    def loss_change(self, was: Figures, now: Figures) -> float:
        return _relative(was[self.measure] - now[self.measure], was[self.measure])


def have_order(labels: Floats, groups: Any) -> Any:
    """For each row, whether its group has different labels."""
    return pd.Series(labels).groupby(groups).transform("nunique").to_numpy() > 1


def has_auc(labels: Floats) -> bool:
    return len(np.unique(labels)) == 2


def _doubles_gain(chance: float, plain: float, mapped: float) -> bool:
    """Whether a line more than doubles what the model gains over always predicting the mean label."""
    return chance - mapped > 2 * (chance - plain)


def _relative(change: float, base: float) -> float:
    return change / max(base, ROUNDING)

"""How well scores tell labels. Written on NumPy because the standard checks must work without scikit-learn."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def auc(labels: Floats, scores: Floats) -> float:
    """The chance that a row labelled 1 scores above one labelled 0, with ties counted as half."""
    positive = labels == 1
    ones, zeros = int(positive.sum()), int((~positive).sum())
    return float((_ranks(scores)[positive].sum() - ones * (ones + 1) / 2) / (ones * zeros))


def normalised_entropy(labels: Floats, probabilities: Floats) -> float:
    """Log loss, over that of always predicting the mean label."""
    return _log_loss(labels, probabilities) / _log_loss(labels, np.full(len(labels), labels.mean()))


def rmse(labels: Floats, predictions: Floats) -> float:
    return float(np.sqrt(np.mean((labels - predictions) ** 2)))


def rank_agreement(labels: Floats, scores: Floats) -> float:
    """From 0 for no relation to 1 for the same or the opposite order: Gini for two labels, else Spearman's rho."""
    kinds = np.unique(labels)
    if len(kinds) < 2 or scores.min() == scores.max():
        return 0.0
    if len(kinds) == 2:
        return abs(2 * auc((labels == kinds[1]).astype(np.float64), scores) - 1)
    return abs(float(np.corrcoef(_ranks(labels), _ranks(scores))[0, 1]))


def _log_loss(labels: Floats, probabilities: Floats) -> float:
    safe = np.clip(probabilities, 1e-15, 1 - 1e-15)
    return float(-np.mean(labels * np.log(safe) + (1 - labels) * np.log1p(-safe)))


def _ranks(values: Floats) -> Floats:
    return np.asarray(pd.Series(values).rank())

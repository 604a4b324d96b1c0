"""How well scores tell labels. Written on NumPy because the standard checks must work without scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np

from f3nb.data.values import Floats


def auc(labels: Floats, scores: Floats) -> float:
    """Of two labels, the chance that a row with the greater scores above one with the lesser. Ties count half."""
    positive = labels == labels.max()
    ones, zeros = int(positive.sum()), int((~positive).sum())
    lesser, greater = np.sort(scores[~positive]), np.sort(scores[positive])
    halves = lesser.searchsorted(greater, "left").sum() + lesser.searchsorted(greater, "right").sum()
    return float(halves / 2 / (ones * zeros))


def normalised_entropy(labels: Floats, probabilities: Floats) -> float:
    """Log loss, over that of always predicting the mean label."""
    return _log_loss(labels, probabilities) / _log_loss(labels, np.full(len(labels), labels.mean()))


def rmse(labels: Floats, predictions: Floats) -> float:
    return float(np.sqrt(np.mean((labels - predictions) ** 2)))


def rank_agreement(labels: Floats, scores: Floats) -> float:
    """From 0 for no relation to 1 for the same or the opposite order: Gini for two labels, else Spearman's rho."""
    least, greatest = labels.min(), labels.max()
    if least == greatest or scores.min() == scores.max():
        return 0.0
    if ((labels == least) | (labels == greatest)).all():
        return abs(2 * auc(labels, scores) - 1)
    return abs(float(np.corrcoef(ranks(labels), ranks(scores))[0, 1]))


def beats_chance(labels: Floats, scores: Floats) -> bool:
    """Whether higher scores go with higher labels, by more than two standard errors of Spearman's rho."""
    return standard_errors(labels, scores) > 2


def standard_errors(labels: Floats, scores: Floats) -> float:
    """How many of them Spearman's rho lies above zero."""
    if scores.min() == scores.max() or labels.min() == labels.max():
        return 0.0
    return float(np.corrcoef(ranks(labels), ranks(scores))[0, 1] * np.sqrt(len(labels) - 1))


def cross_entropy(truth: Floats, probabilities: Floats) -> float:
    """Log loss, with a column of both for each class."""
    return float(-np.mean(np.sum(truth * np.log(np.maximum(probabilities, 1e-15)), axis=1)))


def ndcg(gains: Floats, scores: Floats, groups: Any) -> float:
    """The mean over the groups, numbered from 0, of which each has some gain. Tied rows share their places."""
    return float(np.mean(_discounted_gains(gains, scores, groups) / _discounted_gains(gains, gains, groups)))


def _discounted_gains(gains: Floats, scores: Floats, groups: Any) -> Floats:
    order = np.lexsort([-scores, groups])
    gains, scores, groups = gains[order], scores[order], groups[order]
    discounts = 1 / np.log2(np.arange(len(groups)) - np.searchsorted(groups, groups) + 2)
    ties = np.cumsum(np.r_[False, (groups[1:] != groups[:-1]) | (scores[1:] != scores[:-1])])
    return np.asarray(np.bincount(groups, gains * (np.bincount(ties, discounts) / np.bincount(ties))[ties]))


def line(labels: Floats, scores: Floats) -> tuple[float, float]:
    """The slope and intercept that map scores to labels with the least squared error."""
    centred = scores - scores.mean()
    slope = float(centred @ labels / (centred @ centred))
    return slope, float(labels.mean() - slope * scores.mean())


def logistic_line(labels: Floats, scores: Floats) -> tuple[float, float]:
    """The slope and intercept that map scores to the labels' log-odds: Platt scaling, by Newton's method."""
    ones = labels.sum()
    # Just short of 0 and 1, so that the slope is finite even if the scores separate the labels.
    targets = np.where(labels == 1, (ones + 1) / (ones + 2), 1 / (len(labels) - ones + 2))
    centre, spread = scores.mean(), scores.std() or 1
    rows = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])
    weights = np.zeros(2)
    for _ in range(100):
        fitted = sigmoid(rows @ weights)
        step = np.linalg.lstsq(rows.T * (fitted * (1 - fitted)) @ rows, rows.T @ (targets - fitted))[0]
        loss = _log_loss(targets, fitted)
        while _log_loss(targets, sigmoid(rows @ (weights + step))) > loss:
            step /= 2
        weights += step
        if np.abs(step).max() < 1e-6:
            break
    return float(weights[0] / spread), float(weights[1] - weights[0] * centre / spread)


def softmax_line(truth: Floats, scores: Floats) -> tuple[float, Floats]:
    """`logistic_line` with a column for each class: one slope, and an intercept for each."""
    rows, classes = scores.shape
    targets = (truth * rows + 1) / (rows + classes)
    centres = scores.mean(0)
    spread = float((scores - centres).std()) or 1
    scaled, weights = (scores - centres) / spread, np.zeros(classes + 1)

    def fitted_by(weights: Floats) -> Floats:
        return softmax(weights[0] * scaled + weights[1:])

    for _ in range(100):
        fitted = fitted_by(weights)
        deviations = scaled - (fitted * scaled).sum(1, keepdims=True)
        mixed = (fitted * deviations).sum(0)
        curvature = np.block(
            [
                [(fitted * deviations**2).sum(), mixed],
                [mixed[:, None], np.diag(fitted.sum(0)) - fitted.T @ fitted],
            ]
        )
        errors = targets - fitted
        step = np.linalg.lstsq(curvature, np.r_[(errors * scaled).sum(), errors.sum(0)], rcond=1e-12)[0]
        loss = cross_entropy(targets, fitted)
        while cross_entropy(targets, fitted_by(weights + step)) > loss:
            step /= 2
        weights += step
        if np.abs(step).max() < 1e-6:
            break
    return float(weights[0] / spread), weights[1:] - weights[0] * centres / spread


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def _log_loss(labels: Floats, probabilities: Floats) -> float:
    safe = np.clip(probabilities, 1e-15, 1 - 1e-15)
    return float(-np.mean(labels * np.log(safe) + (1 - labels) * np.log1p(-safe)))


def ranks(values: Floats) -> Floats:
    """From 1, of values without NaN. Equal values share the mean of theirs."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[positions])

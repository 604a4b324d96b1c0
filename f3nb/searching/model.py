"""The search's own model: a sum of one curve for each feature, with logistic regression for each class."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3nb.data.values import Floats
from f3nb.release.checks.metrics import auc, sigmoid
from f3nb.searching.curves import WIDTH, Curve, design
from f3nb.searching.task import Task

_ROWS_AT_ONCE: Final = 2048
# In log-odds. A full Newton step overshoots where a class is rare.
_LONGEST_STEP, _SETTLED, _MOST_STEPS = 2.0, 0.02, 12
LEAST_WEIGHT: Final = 1e-4


class Model(NamedTuple):
    # Both have a column for each of the label's. The first height is the intercept.
    heights: Floats
    margins: Floats

    def predict(self, features: Sequence[Curve], count: int) -> Floats:
        return _margins(self.heights, features, count)


def fit(task: Task, features: Sequence[Curve], start: Model | None = None) -> Model:
    """On all the requests that choose. A similar model to start from saves steps."""
    targets = task.targets
    if not task.has_classes:
        heights = _least_squares(features, np.ones(len(targets)), targets[:, 0])[:, None]
        return Model(heights, _margins(heights, features, len(targets)))
    shares = targets.mean(0)
    margins = start.margins if start else np.broadcast_to(np.log(shares / (1 - shares)), targets.shape)
    for _ in range(_MOST_STEPS):
        chances = sigmoid(margins)
        weights = np.maximum(chances * (1 - chances), LEAST_WEIGHT)
        wanted = margins + (targets - chances) / weights
        heights = np.column_stack([_least_squares(features, *each) for each in zip(weights.T, wanted.T, strict=True)])
        step = _margins(heights, features, len(targets)) - margins
        margins = margins + step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        if np.abs(step).mean() < _SETTLED:
            break
    return Model(heights, margins)


def score(task: Task, margins: Floats) -> float:
    """On the newest requests: the classes' mean AUC, or else R². NaN if their labels are all the same."""
    labels = task.newest.labels
    varying = np.flatnonzero(labels.min(0) < labels.max(0))
    if not len(varying):
        return float("nan")
    if task.has_classes:
        return float(np.mean([auc(labels[:, column], margins[:, column]) for column in varying]))
    return float(1 - np.mean((labels - margins) ** 2) / labels.var())


def chunks(rows: slice) -> Iterator[slice]:
    """Sums are taken in float32 only within one, and no design matrix is ever whole."""
    return (
        slice(start, min(start + _ROWS_AT_ONCE, rows.stop)) for start in range(rows.start, rows.stop, _ROWS_AT_ONCE)
    )


def weighted_columns(features: Sequence[Curve], weights: Floats, wanted: Floats, rows: slice) -> NDArray[np.float32]:
    """The intercept, the features' columns, and last what they should predict."""
    ones = np.ones((rows.stop - rows.start, 1), np.float32)
    columns = np.hstack([ones, design(features, rows), wanted[rows]], dtype=np.float32)
    columns *= np.sqrt(weights[rows, None]).astype(np.float32)
    return columns


def penalties(features: Sequence[Curve], labels: int) -> Floats:
    """What is added to the products of `weighted_columns`."""
    whole = np.eye(1 + WIDTH * len(features) + labels) * 1e-6
    for start, feature in zip(range(1, len(whole), WIDTH), features, strict=False):
        whole[start : start + WIDTH, start : start + WIDTH] = feature.penalty
    return whole


def _least_squares(features: Sequence[Curve], weights: Floats, wanted: Floats) -> Floats:
    centre, scale = np.average(wanted, weights=weights), wanted.std() or 1
    scaled, products = ((wanted - centre) / scale)[:, None], penalties(features, 1)
    for rows in chunks(slice(0, len(weights))):
        columns = weighted_columns(features, weights, scaled, rows)
        products += columns.T @ columns
    heights = scale * np.linalg.solve(products[:-1, :-1], products[:-1, -1])
    heights[0] += centre
    return np.asarray(heights)


def _margins(heights: Floats, features: Sequence[Curve], count: int) -> Floats:
    return np.asarray(
        heights[0] + np.vstack([design(features, rows) @ heights[1:] for rows in chunks(slice(0, count))])
    )

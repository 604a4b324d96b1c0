"""What a feature gains beside others, on folds in time order.

Around a fitted model, the loss is close to a weighted sum of squares. So once the products of the features' columns are
summed for each block of time, any set of them is fitted and validated without reading a row.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from f3nb.data.values import Floats
from f3nb.release.checks.metrics import sigmoid
from f3nb.searching import shocks
from f3nb.searching.curves import BASIS, NULL, WIDTH, Curve, design
from f3nb.searching.model import LEAST_WEIGHT, Model, chunks, penalties, weighted_columns
from f3nb.searching.task import Task


class _Products(NamedTuple):
    """For each block. The known columns are the intercept, those of the features in the model, and the label's.

    The first block, which every fit reads and no fold predicts, includes the penalties.
    """

    known: Floats
    # Of the known columns with those of each candidate, and of each candidate's own with each other.
    mixed: Floats
    own: Floats


class Judge:
    """Gains are in nats: the logarithm of how much likelier the folds' labels become."""

    def __init__(self, task: Task, model: Model, *, is_wary: bool = True) -> None:
        """One that is wary discounts what requests at the same time may share by luck."""
        self._task, self._blocks, targets, margins = task, task.blocks, task.targets, model.margins
        validated = len(targets) - task.blocks[0].stop
        if task.has_classes:
            chances = sigmoid(margins)
            curvatures = np.maximum(chances * (1 - chances), LEAST_WEIGHT)
            # Classes share their products, so each curvature is taken as that of its row times that of its class.
            self._weights = curvatures.mean(1)
            scales = np.sqrt(curvatures.mean(0) / curvatures.mean())
            errors = (targets - chances) / (self._weights[:, None] * scales)
            wanted = margins * scales + errors
            # Each class against the rest counts what tells two of them apart twice.
            self._nats = 0.5 * (1 - 1 / targets.shape[1] or 1)
            shares = targets.mean(0)
            entropy = -float(np.sum(shares * np.log(shares) + (1 - shares) * np.log1p(-shares)))
            self.loss = 2 * self._nats * validated * entropy
        else:
            self._weights, wanted = np.ones(len(targets)), targets / targets.std()
            errors = (targets - margins) / targets.std()
            self._nats = 0.5 / max(float(errors.var()), 1e-4)
            self.loss = self._nats * validated
        self._wanted = wanted - np.average(wanted, axis=0, weights=self._weights)
        self._discounts = [is_wary * each for each in shocks.discounts(task, self._weights, errors)]
        self._cells = np.repeat(
            np.arange(len(task.slab_starts)) * (NULL + 1), np.diff([*task.slab_starts, len(errors)])
        )

    def screen(self, given: Sequence[Curve], candidates: Sequence[Curve]) -> Floats:
        """The gain of each candidate beside the given features."""
        size = 1 + WIDTH * len(given) + self._wanted.shape[1]
        known = np.zeros((len(self._blocks), size, size))
        mixed = np.zeros((len(self._blocks), size, WIDTH * len(candidates)))
        for at, block in enumerate(self._blocks):
            for rows in chunks(block):
                columns = weighted_columns(given, self._weights, self._wanted, rows)
                known[at] += columns.T @ columns
                columns *= np.sqrt(self._weights[rows, None]).astype(np.float32)
                mixed[at] += columns.T @ design(candidates, rows)
        own, sums, starts = [], [], [slabs.start for slabs in self._task.slabs_of_blocks]
        for counts in map(self._counts, candidates):
            own.append(BASIS.T * np.add.reduceat(counts, starts)[:, None] @ BASIS)
            sums.append(counts @ BASIS)
        theirs, squares = self._sums(given), np.stack(own, 1) - np.stack([self._shared(it, it) for it in sums], 1)
        known, mixed = known - self._shared(theirs, theirs), mixed - self._shared(theirs, np.hstack(sums))
        known[0] += penalties(given, self._wanted.shape[1])
        squares[0] += [it.penalty for it in candidates]
        return self.gains(_Products(known, mixed, squares))

    def pool(self, features: Sequence[Curve]) -> Pool:
        sums = self._sums(features)
        products = -self._shared(sums, sums)
        products[0] += penalties(features, self._wanted.shape[1])
        for at, block in enumerate(self._blocks):
            for rows in chunks(block):
                columns = weighted_columns(features, self._weights, self._wanted, rows)
                products[at] += columns.T @ columns
        return Pool(self, products, len(features))

    def gains(self, products: _Products) -> Floats:
        """A gain that comes from one fold alone is an accident of that time, and counts as none."""
        pasts = itertools.starmap(_Products, zip(*[each[:-1].cumsum(0) for each in products], strict=True))
        folds = itertools.starmap(_Products, zip(*[each[1:] for each in products], strict=True))
        gains = [_fold_gains(past, fold, self._wanted.shape[1]) for past, fold in zip(pasts, folds, strict=True)]
        total, best = self._nats * np.sum(gains, 0), self._nats * np.max(gains, 0)
        return np.asarray(np.where(total > best, total, np.minimum(total, 0)))

    def _counts(self, curve: Curve) -> Floats:
        """The rows' weight for each slab and place."""
        cells = len(self._task.slab_starts) * (NULL + 1)
        return (
            np.bincount(self._cells + curve.places, self._weights, cells)
            .reshape(-1, NULL + 1)
            .astype(float, copy=False)
        )

    def _sums(self, features: Sequence[Curve]) -> Floats:
        """Of the known columns in each slab."""
        first, last = (shocks.slab_sums(self._task, self._weights[:, None] * it) for it in (1, self._wanted))
        return np.hstack([first, *[self._counts(it) @ BASIS for it in features], last])

    def _shared(self, left: Floats, right: Floats) -> Floats:
        """For each block, the part of the columns' products that shocks may explain."""
        blocks = zip(self._task.slabs_of_blocks, self._discounts, strict=True)
        return np.array([left[slabs].T @ discount @ right[slabs] for slabs, discount in blocks])


class Pool:
    """Some features, by number, of which any can be judged beside any others."""

    def __init__(self, judge: Judge, products: Floats, count: int) -> None:
        self._judge, self._products = judge, products
        self._columns = 1 + np.arange(WIDTH * count).reshape(count, WIDTH)

    def gains(self, given: Sequence[int], candidates: Sequence[int]) -> Floats:
        known = np.r_[0, self._columns[list(given)].ravel(), 1 + self._columns.size : self._products.shape[1]]
        rows, others = self._products[:, known], self._columns[np.array(candidates, int)]
        own = self._products[:, others[:, :, None], others[:, None, :]]
        return self._judge.gains(_Products(rows[:, :, known], rows[:, :, others.ravel()], own))


def _fold_gains(past: _Products, fold: _Products, labels: int) -> Floats:
    """By how much each candidate lowers the fold's squared error, when the whole model is fitted again on the past."""
    size, count = len(past.known) - labels, len(past.own)
    inverse = np.linalg.inv(past.known[:size, :size])
    heights = inverse @ past.known[:size, size:]

    def by_candidate(matrix: Floats) -> Floats:
        return matrix.reshape(len(matrix), count, WIDTH).transpose(1, 0, 2)

    def with_errors(products: _Products) -> Floats:
        """The products of each candidate's columns with what the known features leave unexplained."""
        return by_candidate(products.mixed[size:] - heights.T @ products.mixed[:size]).mT

    explained = by_candidate(inverse @ past.mixed[:size])
    news = past.own - by_candidate(past.mixed[:size]).mT @ explained
    added = np.linalg.solve(news, with_errors(past))
    # The known features give up what the candidate now explains.
    removed = explained @ added
    known_errors = fold.known[:size, size:] - fold.known[:size, :size] @ heights
    moved = np.tensordot(removed, fold.known[:size, :size], (1, 0)).mT - 2 * by_candidate(fold.mixed[:size]) @ added
    by_added = (added * (2 * with_errors(fold) - fold.own @ added)).sum((1, 2))
    return np.asarray(by_added - (removed * (2 * known_errors + moved)).sum((1, 2)))

"""What moves the labels of all requests at once, such as a holiday.

Ten thousand requests on ten days say little about a feature that only differs by day. So the errors of each slab of
time are taken to share a shock that fades over the next slabs, and generalised least squares discounts it.
"""

from __future__ import annotations

from typing import Final

import numpy as np

from f3nb.data.values import Floats
from f3nb.searching.task import Task

_MOST_LASTING: Final = 0.95


def slab_sums(task: Task, values: Floats) -> Floats:
    return np.add.reduceat(values, task.slab_starts)


def discounts(task: Task, weights: Floats, errors: Floats) -> list[Floats]:
    """For each block, the matrix D for which the products of two columns lose `sums @ D @ other_sums`."""
    totals = slab_sums(task, weights)
    means = slab_sums(task, weights[:, None] * errors) / totals[:, None]
    noise = max(float(np.mean(weights[:, None] * errors**2)), 1e-12)
    variance = max(float(np.average(np.mean(means**2, 1) - noise / totals, weights=totals)), 1e-12 * noise)
    lasting = np.clip(np.mean(means[1:] * means[:-1]) / variance, 0, _MOST_LASTING)
    found = []
    for slabs in task.slabs_of_blocks:
        steps = np.arange(slabs.stop - slabs.start)
        covariance = variance / noise * lasting ** np.abs(steps[:, None] - steps)
        found.append(np.linalg.solve(np.eye(len(steps)) + covariance * totals[slabs], covariance))
    return found

"""The judge works on sums of products. Here each fold is fitted on its rows instead."""

import numpy as np
import pytest

from f3nb.data import open_dataset
from f3nb.searching import curves, model
from f3nb.searching.judge import Judge
from f3nb.searching.task import Task
from tests.searching.shop import visits


def squared_error(task, features):
    wanted = (task.targets - task.targets.mean()) / task.targets.std()
    columns = np.c_[np.ones(len(wanted)), curves.design(features, slice(0, len(wanted)))]
    total = 0.0
    for fold in task.blocks[1:]:
        past = columns[: fold.start]
        heights = np.linalg.solve(past.T @ past + model.penalties(features, 0), past.T @ wanted[: fold.start])
        total += np.sum((wanted[fold] - columns[fold] @ heights) ** 2)
    return total


def test_a_gain_is_that_of_fitting_each_fold_again():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(3, 3000)) + rng.normal(size=3000)
    requests = visits().assign(y=numbers[0] + np.abs(numbers[1]) + rng.normal(size=60).repeat(50))
    task = Task(open_dataset(requests), "ts", "y", rng)
    places = [curves.places_of(it[task.choosing.rows], curves.knots_of(it)) for it in numbers]
    given, *others = [curves.curve_of(it, task.errors, task.weights) for it in places]
    fitted = model.fit(task, [given])
    nats = 0.5 * task.targets.var() / np.var(task.targets - fitted.margins)
    expected = [nats * (squared_error(task, [given]) - squared_error(task, [given, it])) for it in others]

    assert Judge(task, fitted, is_wary=False).screen([given], others) == pytest.approx(expected, rel=1e-3, abs=0.05)
    wary = Judge(task, fitted)
    pooled = wary.pool([given, *others]).gains([0], [1, 2])
    assert pooled == pytest.approx(wary.screen([given], others), rel=1e-3, abs=0.05)

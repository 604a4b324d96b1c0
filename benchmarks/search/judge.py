"""The one model that scores every contestant's features, and the error of a difference between two scores."""

from __future__ import annotations

import lightgbm as lgb
import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks.search.task import Task

METRICS = {"binary": "AUC", "multiclass": "mean one-vs-rest AUC", "regression": "R²"}
SEEDS = (0, 1, 2)
_PARAMETERS = {
    "learning_rate": 0.04,
    "num_leaves": 15,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.7,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 5,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


class Judge:
    """Features have a row for each of `task.requests`."""

    def __init__(self, task: Task, trees: int = 200) -> None:
        self.task, self.trees, self.learned = task, trees, len(task.learning.label)
        labels = pd.concat([task.learning.label, task.later.label])
        self.labels = labels.to_numpy(float) if task.kind == "regression" else pd.factorize(labels, sort=True)[0]

    def predictions(self, features: pd.DataFrame) -> list[np.ndarray]:
        """For the later requests, from each seed."""
        # A search may find nothing, and LightGBM needs a column.
        matrix = self._matrix(features if features.shape[1] else pd.DataFrame({"none": np.zeros(len(self.labels))}))
        return [np.asarray(self._model(matrix, seed).predict(matrix[self.learned :])) for seed in SEEDS]

    def best(self, features: pd.DataFrame, count: int) -> pd.DataFrame:
        """The columns with the most gain in the learning period."""
        gain = self._model(self._matrix(features), SEEDS[0]).feature_importance("gain")
        return features.iloc[:, np.argsort(-gain, kind="stable")[:count]]

    def score(self, predictions: list[np.ndarray], rows: np.ndarray | slice = slice(None)) -> float:
        truth = self.labels[self.learned :][rows]
        return float(np.mean([self._metric(truth, predicted[rows]) for predicted in predictions]))

    def error(self, ours: list[np.ndarray], theirs: list[np.ndarray], draws: int = 200) -> float:
        """The standard error of the difference, by a paired bootstrap.

        The requests of one household, or else of one day, have related outcomes, so they are drawn together.
        """
        requests = self.task.later.requests
        groups = list(requests.groupby(requests.get("household_id", requests["ts"].dt.floor("D"))).indices.values())
        rng, differences = np.random.default_rng(0), []
        for _ in range(draws):
            rows = np.concatenate([groups[group] for group in rng.integers(len(groups), size=len(groups))])
            differences.append(self.score(ours, rows) - self.score(theirs, rows))
        return float(np.std(differences, ddof=1))

    def _metric(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        if self.task.kind == "regression":
            return float(r2_score(truth, predicted))
        if self.task.kind == "binary":
            return float(roc_auc_score(truth, predicted))
        return float(np.mean([roc_auc_score(truth == kind, predicted[:, kind]) for kind in np.unique(truth)]))

    def _model(self, matrix: pd.DataFrame, seed: int) -> lgb.Booster:
        classes = int(self.labels.max()) + 1 if self.task.kind == "multiclass" else 1
        parameters = _PARAMETERS | {"objective": self.task.kind, "num_class": classes, "seed": seed}
        return lgb.train(parameters, lgb.Dataset(matrix[: self.learned], self.labels[: self.learned]), self.trees)

    def _matrix(self, features: pd.DataFrame) -> pd.DataFrame:
        """Numbers and conditions are floats. All else is a category, null unless the learning period has it."""
        columns = {}
        for place, (_, values) in enumerate(features.reset_index(drop=True).items()):
            if pd.api.types.is_numeric_dtype(values):
                column = values.astype("float64").replace([np.inf, -np.inf], np.nan)
            else:
                text = values.astype("string")
                column = text.astype("category").cat.set_categories(sorted(text[: self.learned].dropna().unique()))
            columns[f"f{place}"] = column  # LightGBM refuses the punctuation in the peers' names.
        return pd.DataFrame(columns)

"""Predicting with a model of scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from f3nb.errors import F3Error, require
from f3nb.release.models.notes import REGRESSOR, Notes
from f3nb.release.models.predictor import Predictor, are_made_up
from f3nb.release.models.vectors import are_numbers, spread


class Estimator(Predictor):
    def __init__(self, model: Any, notes: Notes) -> None:
        self._model, self.notes = model, notes
        if (classes := getattr(model, "classes_", None)) is not None:
            if len(classes) < 2 or np.ndim(classes[0]):
                raise F3Error("A classifier must predict one label, of two or more classes. Fit it on such a label.")
            self.classes = np.asarray(classes).tolist()
        self.names = _input_names(model)
        if hasattr(model, "get_params") and require("sklearn.base", "models").is_regressor(model):
            self.kind = REGRESSOR

    def predict(self, features: pd.DataFrame) -> Any:
        model, given = self._model, self._arranged(features)
        if self.classes is None:
            return model.predict(given)
        if hasattr(model, "predict_proba"):
            return model.predict_proba(given)
        if hasattr(model, "decision_function") and not (self.has_many_classes and _scores_pairs(model)):
            return model.decision_function(given)
        chosen = model.predict(given)[:, None] == model.classes_
        return chosen if self.has_many_classes else chosen[:, 1]

    def _arranged(self, features: pd.DataFrame) -> Any:
        if (len(self.names) or getattr(self._model, "n_features_in_", None)) != features.shape[1]:
            features = spread(features, self.notes.widths, self.names)
        if not self.names:
            return features.to_numpy(np.float64 if are_numbers(features) else object, na_value=np.nan)
        if set(self.names) == set(features.columns.tolist()):  # The first version stored models in any order.
            return features[list(self.names)]
        if are_made_up(self.names) and len(self.names) == features.shape[1]:
            return features.set_axis(self.names, axis=1)
        return features


def _scores_pairs(model: Any) -> bool:
    """An SVC may give a score for each pair of classes, and three classes have three pairs."""
    return any(name.endswith("decision_function_shape") and it == "ovo" for name, it in model.get_params().items())


def _input_names(model: Any) -> list[str]:
    if hasattr(model, "steps"):
        return _input_names(next(step for _, step in model.steps if step not in (None, "passthrough")))
    if hasattr(model, "feature_name_"):  # LightGBM, inside another estimator.
        return list(model.feature_name_)
    if hasattr(model, "feature_names_in_"):
        return list(map(str, model.feature_names_in_))
    wrapped = getattr(model, "estimator_", getattr(model, "estimator", None))
    return [] if wrapped is None else _input_names(wrapped)

"""Predicting with a model of scikit-learn, LightGBM or XGBoost, each of which wants its features in its own way."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from f3nb.errors import F3Error, require
from f3nb.release.models.vectors import spread

_LIGHTGBM_REGRESSIONS = ("regression", "huber", "fair", "poisson", "quantile", "mape", "gamma", "tweedie")


def are_made_up(names: Sequence[str]) -> bool:
    """Whether they only count the columns, as Column_0, Column_1 or f0, f1 do."""
    return all(re.fullmatch(f"(Column_|f|x|){position}", name) for position, name in enumerate(names))


class Estimator:
    def __init__(self, model: Any) -> None:
        self._model = model
        classes = getattr(model, "classes_", None)
        self.classes: Sequence[Any] | None = None if classes is None else np.asarray(classes).tolist()
        if self.classes is not None and len(self.classes) != 2:
            raise F3Error("A classifier must have two classes. Register a regressor, or such a one.")
        self.names: Sequence[str] = _input_names(model)
        self.is_regressor: bool = _is_regressor(model)

    def predict(self, features: pd.DataFrame) -> Any:
        model, given = self._model, self._arranged(features)
        if _is_booster(model, "xgboost"):
            return model.predict(require("xgboost", "models").DMatrix(given, enable_categorical=True))
        if self.classes is None:
            return model.predict(given)
        for method in ("predict_proba", "decision_function"):
            if hasattr(model, method):
                return getattr(model, method)(given)
        return model.predict(given) == self.classes[1]

    def _arranged(self, features: pd.DataFrame) -> Any:
        if (len(self.names) or getattr(self._model, "n_features_in_", None)) != features.shape[1]:
            features = spread(features, self.names)
        if not self.names:
            return _matrix(features)
        if set(self.names) == set(features.columns):  # The first version stored models in any order.
            features = features[list(self.names)]
        elif are_made_up(self.names) and len(self.names) == features.shape[1]:
            features = features.set_axis(self.names, axis=1)
        # Given anything but categories, a booster refuses text, and takes IDs for the codes of other IDs.
        if (positions := _categorical(self._model, features)) is None:
            return _matrix(features)
        names = features.columns[positions]
        # By way of objects, since XGBoost cannot read categories of a nullable type.
        return features.astype(dict.fromkeys(names, object)).astype(dict.fromkeys(names, "category"))


def _matrix(features: pd.DataFrame) -> Any:
    numeric = all(map(pd.api.types.is_numeric_dtype, features.dtypes))
    return features.to_numpy(np.float64 if numeric else object, na_value=np.nan)


def _is_booster(model: Any, library: str) -> bool:
    return type(model).__name__ == "Booster" and type(model).__module__.startswith(library)


def _input_names(model: Any) -> list[str]:
    if _is_booster(model, "xgboost"):
        return list(model.feature_names or [])
    if _is_booster(booster := getattr(model, "booster_", model), "lightgbm"):
        return list(booster.feature_name())
    if hasattr(model, "steps"):
        return _input_names(next(step for _, step in model.steps if step not in (None, "passthrough")))
    if hasattr(model, "feature_names_in_"):
        return list(map(str, model.feature_names_in_))
    wrapped = getattr(model, "estimator_", getattr(model, "estimator", None))
    return [] if wrapped is None else _input_names(wrapped)


def _is_regressor(model: Any) -> bool:
    if _is_booster(model, "xgboost"):
        objective: str = json.loads(model.save_config())["learner"]["objective"]["name"]
        return objective.startswith(("reg:", "count:")) and objective != "reg:logistic"
    if _is_booster(model, "lightgbm"):
        return str(model.dump_model(num_iteration=1).get("objective")).startswith(_LIGHTGBM_REGRESSIONS)
    return hasattr(model, "get_params") and bool(require("sklearn.base", "models").is_regressor(model))


def _categorical(model: Any, features: pd.DataFrame) -> list[int] | None:
    """The positions of the columns that were pandas categories when a booster was fitted. None if values are codes."""
    booster = model.get_booster() if hasattr(model, "get_booster") else getattr(model, "booster_", model)
    if _is_booster(booster, "xgboost"):
        return _xgboost_categorical(booster, features)
    if _is_booster(booster, "lightgbm") and booster.pandas_categorical:
        return _lightgbm_categorical(booster, features)
    return []


def _xgboost_categorical(booster: Any, features: pd.DataFrame) -> list[int]:
    types = (booster.feature_types or [])[: features.shape[1]]
    # Without the categories that it was fitted on, which versions before 3.1 do not keep, codes would be made anew.
    if "c" not in types or not hasattr(booster, "get_categories") or booster.get_categories().empty():
        return []
    return [position for position, type_ in enumerate(types) if type_ == "c"]


def _lightgbm_categorical(booster: Any, features: pd.DataFrame) -> list[int] | None:
    """LightGBM keeps their categories, but lists only the unordered ones, among any that were declared by hand."""
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
    positions = [position for position in range(features.shape[1]) if position in declared]
    texts = [position for position, dtype in enumerate(features.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
    for guess in (positions, sorted({*positions, *texts}), texts):
        if len(guess) == len(booster.pandas_categorical):
            return guess
    if not texts and all(each == list(range(len(each))) for each in booster.pandas_categorical):
        return None
    raise F3Error(
        "LightGBM does not record which columns were ordered categories of numbers. "
        "Fit it on those columns as plain numbers, or as unordered categories."
    )

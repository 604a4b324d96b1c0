"""What LightGBM and XGBoost share: each is given a matrix of numbers, with categories as the codes that it learnt."""

from __future__ import annotations

import abc
import dataclasses
import importlib
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from f3nb.data.values import Floats
from f3nb.errors import F3Error
from f3nb.release.models.notes import CLASSIFIER, RANKER, REGRESSOR, Notes
from f3nb.release.models.predictor import Predictor
from f3nb.release.models.vectors import are_numbers, spread

Categories = Mapping[str, Sequence[Any]]


class Booster(Predictor):
    def __init__(self, notes: Notes, names: Sequence[str], width: int, outputs: int, kind: str | None) -> None:
        self.notes, self.names, self._width = notes, names, width
        self.kind = notes.kind or kind
        self.classes = notes.classes or (list(range(outputs)) if outputs > 1 else None)
        self._codes = None if notes.categories is None else _codes_of(notes.categories)

    @abc.abstractmethod
    def _categories(self, columns: pd.DataFrame) -> Categories:
        """Of the columns that were categories when it was fitted."""

    @abc.abstractmethod
    def _run(self, matrix: Floats) -> Any: ...

    def settle(self, features: pd.DataFrame) -> None:
        super().settle(features)
        categories = self._categories(self._columns(features))
        self.notes, self._codes = dataclasses.replace(self.notes, categories=categories), _codes_of(categories)

    def predict(self, features: pd.DataFrame) -> Any:
        columns = self._columns(features)
        codes = _codes_of(self._categories(columns)) if self._codes is None else self._codes
        if codes:
            columns = columns.copy(deep=False)
            for name, by_value in codes.items():
                columns[name] = _coded(columns[name], by_value)
        if not are_numbers(columns):
            name = next(name for name, column in columns.items() if is_text(column))
            raise F3Error(
                f"Its feature {name!r} is not a number, and it holds no categories for it. Fit it on the column "
                'as .astype("category"), or turn the values into numbers in the feature, as .map() does.'
            )
        result = self._run(columns.to_numpy(np.float64, na_value=np.nan))
        return np.column_stack([1 - result, result]) if self.classes and result.ndim == 1 else result

    def _columns(self, features: pd.DataFrame) -> pd.DataFrame:
        columns = spread(features, self.notes.widths)
        if columns.shape[1] != self._width:
            order = f" Its inputs, in order, are {list(self.names)}." if self.names else ""
            raise F3Error(f"It takes {self._width} columns, but its features make {columns.shape[1]}.{order}")
        # The first version stored models in any order.
        own, given = list(self.names), columns.columns.tolist()
        return columns[own] if own != given and set(own) == set(given) else columns


def library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError) as error:  # The second if OpenMP is missing.
        raise F3Error(f"The model needs {name}, which cannot be imported ({error}). Run: pip install {name}") from None


def is_from(name: str, model: Any) -> bool:
    """Whether it is the library's booster or a wrapper. A subclass of the user's own may predict otherwise."""
    kind = type(model)
    return kind.__module__.partition(".")[0] == name and (kind.__name__ == "Booster" or hasattr(kind, "fit"))


def notes_on_wrapper(model: Any) -> Notes:
    name = type(model).__name__
    if not model.__sklearn_is_fitted__():
        raise F3Error(f"This {name} is not fitted. Call its fit first.")
    kind = next((kind for kind in (CLASSIFIER, RANKER, REGRESSOR) if name.lower().endswith(kind)), None)
    return Notes(kind, np.asarray(model.classes_).tolist() if kind == CLASSIFIER else None)


def is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column.dtype)


def _codes_of(categories: Categories) -> dict[str, dict[Any, int]]:
    return {name: {value: code for code, value in enumerate(values)} for name, values in categories.items()}


def _coded(column: pd.Series, codes: Mapping[Any, int]) -> Floats:
    """A value that the model has never seen is null. Python compares them, so that large IDs stay exact."""
    places, values = column.factorize()
    return np.asarray(np.array([*(codes.get(value, np.nan) for value in values.tolist()), np.nan])[places])

"""A registered model, loaded so that it predicts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from f3nb.data import arrow_to_pandas, open_dataset
from f3nb.data.values import Floats
from f3nb.errors import DataError, F3Error
from f3nb.release.models.predictor import Predictor
from f3nb.release.records import Model
from f3nb.runtime import Scores


@dataclass(frozen=True)
class StoredModel(Model):
    """A `Model` that also predicts. It stays as it is when the registry's model is replaced.

    Attributes:
        name, features, tolerances, author, added_at: As in `Model`.

    >>> registry.model("orders")
    StoredModel(name='orders', features=('visits',))
    """

    _types: Mapping[str, str] = field(repr=False)
    _format: str = field(repr=False)
    _file: bytes = field(repr=False)
    _predictor: Predictor = field(repr=False, compare=False)

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """A classifier's labels, in the order of its probabilities. None if the model holds none.

        >>> registry.model("orders").classes is None
        True
        """
        return None if self._predictor.classes is None else tuple(self._predictor.classes)

    def predict(self, frame: Any) -> Floats:
        """A number for each row: of two classes, the probability of the second. With more, a column for each class.

        `frame` is anything that `f3.read` takes, or `Scores`. It holds the model's features, in any order among others.

        >>> registry.model("orders").predict(f3.Runtime(registry.plan(), data).backfill(requests)).round(1).tolist()
        [4.9, 2.2, 0.9]
        """
        try:
            return self._predictor.predictions(self._features(frame))
        except F3Error as error:
            raise type(error)(f"Model {self.name!r} cannot predict. {error}") from None

    def _features(self, frame: Any) -> pd.DataFrame:
        """As a backfill gives them, whatever became of their types on the way."""
        if isinstance(frame, Scores):
            if failed := [name for name in self.features if name in frame.failures]:
                raise DataError(f"Its feature {failed[0]!r} failed. {frame.failures[failed[0]]}")
            return pd.DataFrame({name: frame[name] for name in self.features})
        rows = open_dataset(frame, name="the features")
        return pd.DataFrame({name: arrow_to_pandas(rows.array(name, type_)) for name, type_ in self._types.items()})

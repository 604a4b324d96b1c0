"""What every loaded model can do, whichever library runs it."""

from __future__ import annotations

import abc
import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from f3nb.data.values import Floats
from f3nb.errors import F3Error
from f3nb.release.models.notes import Notes
from f3nb.release.models.vectors import widths_of


class Predictor(abc.ABC):
    notes: Notes
    names: Sequence[str]
    """What it calls its inputs, in its order. Empty if it does not say."""
    classes: Sequence[Any] | None = None
    """A classifier's labels, if it knows them."""
    kind: str | None = None
    """REGRESSOR or RANKER, if it says so itself."""

    @abc.abstractmethod
    def predict(self, features: pd.DataFrame) -> Any:
        """For each row, a number, or one for each class."""

    def settle(self, features: pd.DataFrame) -> None:
        """Notes what a whole holdout shows and a few rows may not."""
        self.notes = dataclasses.replace(self.notes, widths=widths_of(features))

    @property
    def has_many_classes(self) -> bool:
        return len(self.classes or ()) > 2

    def outputs(self, features: pd.DataFrame) -> Floats:
        """`predict` as a matrix, or an F3Error."""
        rows, classes = len(features), len(self.classes or ())
        if not rows:  # Which most libraries refuse.
            return np.empty((0, classes or 1))
        try:
            result = np.asarray(self.predict(features), dtype=np.float64)
        except F3Error:
            raise
        except Exception as error:
            cause, names = " ".join(str(error).split()), list(self.names)
            hint = f" Its inputs, in order, are {names}." if names and names != list(features.columns) else ""
            raise F3Error(f"Its predict failed with {type(error).__name__}: {cause[:300].rstrip('.')}.{hint}") from None
        if result.shape not in ([(rows, classes)] if self.has_many_classes else [(rows,), (rows, 1), (rows, 2)]):
            raise F3Error(f"Its predict gave the shape {result.shape}, not a number for each row, or for each class.")
        return result.reshape(rows, -1)

    def predictions(self, features: pd.DataFrame) -> Floats:
        """As users get them: a number for each row, or with over two classes a row of them."""
        outputs = self.outputs(features)
        return np.ascontiguousarray(outputs if self.has_many_classes else numbers_of(outputs, self.notes.gives_pairs))


def are_scores(outputs: Floats) -> bool:
    """Whether they cannot be probabilities."""
    return bool(((outputs < 0) | (outputs > 1)).any())


def are_pairs(outputs: Floats) -> bool:
    """Whether they are two scores, as before a softmax, which tell only by their difference."""
    return are_scores(outputs) and outputs.shape[1] == 2 and not np.allclose(outputs.sum(1), 1, atol=1e-3)


def numbers_of(outputs: Floats, are_pairs: bool) -> Floats:
    return outputs[:, 1] - outputs[:, 0] if are_pairs else outputs[:, -1]


def are_made_up(names: Sequence[str]) -> bool:
    """Whether they only count the columns, as Column_0, Column_1 or f0, f1 do."""
    return all(re.fullmatch(f"(Column_|f|x|){position}", name) for position, name in enumerate(names))

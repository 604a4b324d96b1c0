"""How well a feature's values alone tell the sample's label."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from f3nb.data.values import Floats
from f3nb.notebook import lists
from f3nb.notebook.views.value_text import as_text
from f3nb.phrases import some
from f3nb.release.checks.metrics import ranks

MOST_CLASSES = 100
_GROUPS = 10


class Power(NamedTuple):
    metric: str
    value: float
    # From 0 to 1, whichever way the values go.
    strength: float


class Label:
    """Numbers, unless it is text or categories, or has just two values. Classes are numbered in sorted order."""

    def __init__(self, name: str, values: pd.Series) -> None:
        self.name, self._is_number = name, values.dtype.kind in "biuf"
        readable = not lists.is_list(values) and pd.api.types.infer_dtype(values) not in ("mixed", "unknown-array")
        codes, self._classes = pd.factorize(values if readable else np.full(len(values), np.nan), sort=True)
        self._codes, self._is_known = codes, codes >= 0
        self._is_number = self._is_number and len(self._classes) > 2
        self._numbers = values.to_numpy(np.float64, na_value=np.nan) if self._is_number else codes.astype(np.float64)

    def __str__(self) -> str:
        """What it is taken for, and so how power is measured."""
        count, name = len(self._classes), self.name
        if not self._can_be_told:
            found = {0: "has no single values", 1: "has one value"}.get(count, f"has {count:,} classes")
            return f"The label {name} {found}, so no power is shown. Give numbers, or 2 to {MOST_CLASSES} classes."
        listed = some([as_text(each) for each in self._classes[: MOST_CLASSES + 1]])
        if count == 2:
            return f"The label {name} has two classes ({listed}), so power is the AUC for the second."
        if not self._is_number:
            return f"The label {name} has {count} classes ({listed}), so power is the mean AUC of one against the rest."
        if count > _GROUPS:
            return f"The label {name} is a number, so power is rank correlation."
        return (
            f"The label {name} has {count} values ({listed}), taken as amounts, so power is rank correlation. "
            'If they are classes without an order, give it as text or as a "category".'
        )

    def power(self, values: Floats, ranked: Floats | None = None) -> Power | None:
        """`ranked` saves work if the caller has the ranks of the values that are not null."""
        if not self._can_be_told:
            return None
        has_value = ~np.isnan(values)
        both = has_value & self._is_known
        if ranked is None or np.count_nonzero(both) != len(ranked):
            ranked = ranks(values[both])
        sizes = np.bincount(codes := self._codes[both], minlength=len(self._classes))
        if np.count_nonzero(sizes) < 2:
            return None
        if self._is_number:
            label_ranks = (sizes.cumsum() - (sizes - 1) / 2)[codes]
            rho = float(np.corrcoef(ranked, label_ranks)[0, 1]) if ranked.min() < ranked.max() else 0.0
            return Power("rank correlation", rho, abs(rho))
        aucs = _each_against_the_rest(ranked, codes, sizes)
        if len(sizes) == 2:
            return Power("AUC", float(aucs[1]), abs(2 * float(aucs[1]) - 1))
        strength = float(np.average(np.abs(2 * aucs - 1), weights=sizes))
        return Power("mean AUC", (strength + 1) / 2, strength)

    def means(self, values: Floats) -> tuple[str, pd.Series]:
        """A title, and the label's mean in each tenth of the values, under that tenth's median value.

        Of several classes, it is the share of the one that adds most to the power.
        """
        both = ~np.isnan(values) & self._is_known
        title, known = f"Mean of {self.name}", pd.DataFrame({"value": values[both], "label": self._numbers[both]})
        ranked = known["value"].rank(method="min")
        if not self._is_number and len(self._classes) > 2:
            sizes = np.bincount(codes := self._codes[both])
            best = np.argmax(sizes * np.abs(_each_against_the_rest(ranks(values[both]), codes, sizes) - 0.5))
            title, known["label"] = f"Share of {self.name} = {as_text(self._classes[best])}", codes == best
        few = known["value"].nunique() <= _GROUPS
        groups = known.groupby(known["value"] if few else (ranked - 1) * _GROUPS // len(known))
        return title, groups["label"].mean().set_axis(groups["value"].median())

    @property
    def _can_be_told(self) -> bool:
        return self._is_number or 2 <= len(self._classes) <= MOST_CLASSES


def _each_against_the_rest(ranked: Floats, codes: np.ndarray, sizes: np.ndarray) -> Floats:
    """The AUC of each class, or 0 for one that no row has."""
    above = np.bincount(codes, ranked, len(sizes)) - sizes * (sizes + 1) / 2
    return np.asarray(above / np.maximum(sizes * (len(codes) - sizes), 1))

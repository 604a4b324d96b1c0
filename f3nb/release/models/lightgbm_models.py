"""LightGBM models, in LightGBM's own text format."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final

import pandas as pd

from f3nb.data.values import Floats
from f3nb.errors import F3Error
from f3nb.release.models.boosters import Booster, Categories, is_text, library, notes_on_wrapper
from f3nb.release.models.notes import RANKER, REGRESSOR, Notes

_REGRESSIONS: Final = ("regression", "huber", "fair", "poisson", "quantile", "mape", "gamma", "tweedie")
_RANKINGS: Final = ("lambdarank", "rank_xendcg")

_Fits = Callable[[int, int], bool]


def dump(model: Any) -> tuple[bytes, Notes]:
    """After early stopping, LightGBM writes only the trees up to the best iteration."""
    if hasattr(model, "fit"):
        notes = notes_on_wrapper(model)
        return model.booster_.model_to_string().encode(), notes
    return model.model_to_string().encode(), Notes()


class LightGBMModel(Booster):
    def __init__(self, content: bytes, notes: Notes, threads: int) -> None:
        text = content.decode().replace("\r\n", "\n")
        if "\nend of parameters" not in text:
            raise F3Error("The LightGBM model is cut short. Save or copy it again.")
        # With the sizes it reads trees in threads, where a damaged one ends the process instead of raising an error.
        self._booster = booster = library("lightgbm").Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))
        self._threads = threads
        header = dict(re.findall(r"(?m)^(\w+)=(.*)$", text.partition("\nTree=")[0]))
        self._ranges = header["feature_infos"].split(" ")
        objective = header.get("objective", "")
        kind = REGRESSOR if objective.startswith(_REGRESSIONS) else RANKER if objective.startswith(_RANKINGS) else None
        super().__init__(notes, booster.feature_name(), booster.num_feature(), int(header["num_class"]), kind)

    def _run(self, matrix: Floats) -> Any:
        return self._booster.predict(matrix, num_threads=self._threads)

    def _categories(self, columns: pd.DataFrame) -> Categories:
        """LightGBM keeps the categories in the order of their columns, but not which columns those were."""
        lists: list[list[Any]] = self._booster.pandas_categorical or []
        if not lists:
            return {}
        values = [column for _, column in columns.items()]
        are_texts = [any(isinstance(value, str) for value in each) for each in lists]

        def can_be(which: int, position: int) -> bool:
            is_alike = is_text(values[position]) == are_texts[which]
            return is_alike and _are_codes(self._ranges[position], len(lists[which]))

        def occurs(which: int, position: int) -> bool:
            return can_be(which, position) and bool(values[position].isin(lists[which]).any())

        def declared(fits: _Fits) -> _Fits:
            return lambda which, at: (are_texts[which] or not self._ranges[at].startswith("[")) and fits(which, at)

        # From what is certain to what is only likely.
        for fits in (can_be, declared(occurs), occurs, declared(can_be)):
            first = _matched(range(len(lists)), range(len(values)), fits)
            last = _matched(range(len(lists))[::-1], range(len(values))[::-1], fits)[::-1]
            if len(first) == len(lists):
                open_ = [each for each, a, b in zip(lists, first, last, strict=True) if a != b]
                # Categories that equal their codes need no column.
                if all(each == list(range(len(each))) for each in open_):
                    return {columns.columns[a]: each for each, a, b in zip(lists, first, last, strict=True) if a == b}
        raise F3Error(
            "LightGBM does not record which columns were categories, and its features do not show it. Fit it on the "
            "features' own values: text as categories, and numbers as unordered categories or as plain numbers."
        )


def _are_codes(seen: str, count: int) -> bool:
    """Whether what a column held in training, as "[0:2]", "-1:2:0" or "none", can be codes of so many categories."""
    numbers = [] if seen == "none" else map(float, seen.strip("[]").split(":"))
    return all(number.is_integer() and -1 <= number < count for number in numbers)


def _matched(lists: Sequence[int], positions: Iterable[int], fits: _Fits) -> list[int]:
    """For each list in turn, the next position that fits. It stops at the first list that finds none."""
    found: list[int] = []
    for position in positions:
        if len(found) < len(lists) and fits(lists[len(found)], position):
            found.append(position)
    return found

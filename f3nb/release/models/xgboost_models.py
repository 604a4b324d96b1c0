"""XGBoost models, in XGBoost's own formats: JSON and its binary form, UBJSON."""

from __future__ import annotations

import dataclasses
import itertools
import json
import threading
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data.values import Floats
from f3nb.errors import F3Error
from f3nb.release.checks.metrics import softmax
from f3nb.release.models.boosters import Booster, Categories, is_text, library, notes_on_wrapper
from f3nb.release.models.notes import RANKER, REGRESSOR, Notes


def dump(model: Any) -> tuple[bytes, Notes]:
    if not hasattr(model, "fit"):
        return bytes(model.save_raw("ubj")), Notes()
    missing = None if pd.isna(model.missing) else float(model.missing)
    notes = dataclasses.replace(notes_on_wrapper(model), missing=missing)
    return bytes(model.get_booster().save_raw("ubj")), notes


class XGBoostModel(Booster):
    def __init__(self, content: bytes, notes: Notes, threads: int) -> None:
        self._xgboost = library("xgboost")
        self._booster = booster = self._xgboost.Booster({"nthread": threads}, model_file=bytearray(content))
        learner = json.loads(booster.save_config())["learner"]
        objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
        if int(sizes.get("num_target", 1)) > 1:
            raise F3Error("It predicts several labels or quantiles at once. Register a model for each.")
        self._gives_labels = objective == "multi:softmax"
        self._is_linear, self._turn = learner["gradient_booster"]["name"] == "gblinear", threading.Lock()
        best = booster.attr("best_iteration")
        self._rounds = (0, 0 if best is None else min(int(best) + 1, booster.num_boosted_rounds()))
        is_regressor = objective.startswith(("reg:", "count:")) and objective != "reg:logistic"
        kind = REGRESSOR if is_regressor else RANKER if objective.startswith("rank:") else None
        super().__init__(notes, booster.feature_names or [], booster.num_features(), int(sizes["num_class"]), kind)

    def _run(self, matrix: Floats) -> Any:
        missing = np.nan if self.notes.missing is None else self.notes.missing
        if self._is_linear:
            with self._turn:  # Only trees predict in place, and in several threads at once.
                rows = self._xgboost.DMatrix(matrix, missing=missing)
                result = self._booster.predict(rows, output_margin=self._gives_labels, validate_features=False)
        else:
            kind = "margin" if self._gives_labels else "value"
            result = self._booster.inplace_predict(
                matrix, iteration_range=self._rounds, predict_type=kind, missing=missing, validate_features=False
            )
        return softmax(result) if self._gives_labels else result

    def _categories(self, columns: pd.DataFrame) -> Categories:
        """Versions before 3.1 keep none, and nor does a model that was fitted on codes."""
        booster = self._booster
        if "c" not in (booster.feature_types or []) or not hasattr(booster, "get_categories"):
            return {}
        kept, categories = booster.get_categories(export_to_arrow=True), {}
        for name, (_, values) in zip(columns, [] if kept.empty() else kept.to_arrow(), strict=False):
            if values is not None:
                are_texts = pa.types.is_string(values.type)
                if are_texts != is_text(columns[name]):
                    raise F3Error(
                        f"Its categories of {name!r} are {'text' if are_texts else 'numbers'}, but the feature's "
                        "values are not. Fit it on the feature's own values."
                    )
                categories[name] = _texts(values, columns[name]) if are_texts else values.to_pylist()
        return categories


def _texts(kept: pa.Array, column: pd.Series) -> list[str]:
    """XGBoost measures pandas' categories in characters but cuts them in bytes, which garbles any beyond ASCII."""
    pieces = kept.view(pa.binary()).to_pylist()
    plain = [piece.decode(errors="replace") for piece in pieces]
    if (joined := b"".join(pieces)).isascii():
        return plain
    seen = set(column.dropna().unique())
    text, ends = joined.decode(errors="ignore"), list(itertools.accumulate(map(len, pieces)))
    recut = [text[end - len(piece) : end] for piece, end in zip(pieces, ends, strict=True)]
    whole = [each for each, end in zip(recut, ends, strict=True) if end <= len(text)]
    # The last ones have lost their ends, or all their letters.
    lost = [(start, len(piece)) for start, piece in zip(recut, pieces, strict=True)][len(whole) :]
    found = _restored(lost, seen.difference(whole))
    if len(seen.intersection(plain)) >= len(seen.intersection(whole + found)) and "\ufffd" not in "".join(plain):
        return plain  # As from Polars, or from a version without the fault.
    if len(found) < len(lost):
        raise F3Error(
            f"XGBoost has cut short its last {len(lost)} categories of {column.name!r}, as it does beyond ASCII, and "
            "the holdout does not show what they were. Give a holdout that has them all, or number the values in the "
            "feature with .map()."
        )
    return whole + found


def _restored(lost: list[tuple[str, int]], values: Collection[str]) -> list[str]:
    """The values with these beginnings and lengths, if it is clear which they are. pandas sorts categories."""
    by_length = defaultdict(list)
    for value in values:
        by_length[len(value)].append(value)
    found: list[str] = []
    for (start, length), alike in Counter(lost).items():
        fitting = [value for value in by_length[length] if value.startswith(start)]
        if len(fitting) != alike:
            return []
        found += fitting
        by_length[length] = [value for value in by_length[length] if not value.startswith(start)]
    if len(set(lost)) == len(lost):
        return found
    found.sort()
    return found if [len(value) for value in found] == [length for _, length in lost] else []

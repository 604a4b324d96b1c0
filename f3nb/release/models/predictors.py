"""Model files: their own formats for LightGBM and XGBoost, skops for scikit-learn and ONNX for the rest.

None of them can carry code to run.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final

from f3nb.data.sources.locations import is_url, without_secrets
from f3nb.errors import F3Error
from f3nb.release.models import lightgbm_models, skops_files, xgboost_models
from f3nb.release.models.boosters import is_from
from f3nb.release.models.estimators import Estimator
from f3nb.release.models.notes import Notes, packed, unpacked
from f3nb.release.models.onnx_models import OnnxModel, read_onnx
from f3nb.release.models.predictor import Predictor

SKOPS: Final = "skops"
ONNX: Final = "onnx"
LIGHTGBM: Final = "lightgbm"
XGBOOST: Final = "xgboost"

_DUMPS: Final = {LIGHTGBM: lightgbm_models.dump, XGBOOST: xgboost_models.dump}
_LOADS: Final[dict[str, Callable[[bytes, Notes, int], Predictor]]] = {
    LIGHTGBM: lightgbm_models.LightGBMModel,
    XGBOOST: xgboost_models.XGBoostModel,
    ONNX: OnnxModel,
}
_PICKLES: Final = (".pkl", ".pickle", ".joblib")


def to_file(model: Any) -> tuple[str, bytes]:
    """The format and the bytes in which a model is stored."""
    if isinstance(model, str) and model.startswith(("tree\n", "tree\r")):  # From LightGBM's model_to_string.
        model = model.encode()
    if isinstance(model, str | os.PathLike):
        return _read(model)
    if isinstance(model, bytes | bytearray):
        return _saved_by(model) or ONNX, bytes(model)
    if hasattr(type(model), "SerializeToString"):
        return ONNX, model.SerializeToString()
    try:
        format, content, notes = _native(model) or (SKOPS, skops_files.dump(model), Notes())
        return format, packed(content, notes)
    except F3Error:
        raise
    except Exception as error:
        raise F3Error(
            f"This {type(model).__name__} cannot be stored ({_cause(error)}). "
            "Give a fitted one, whose labels and categories are numbers or text."
        ) from None


def from_file(format: str, content: bytes, threads: int = 0) -> Predictor:
    """With `threads=0`, the library chooses how many a prediction takes."""
    if format != SKOPS and format not in _LOADS:
        raise F3Error(f"The model is stored as {format!r}, which this f3nb does not know. Upgrade f3nb.")
    try:
        content, notes = unpacked(content)
        if format == SKOPS:
            model = skops_files.load(content)
            if (native := _native(model)) is None:
                return Estimator(model, notes)
            format, content, own = native  # Earlier versions stored boosters with skops.
            notes = own if notes == Notes() else notes
        return _LOADS[format](content, notes, threads)
    except F3Error:
        raise
    except Exception as error:
        raise F3Error(f"The model cannot be loaded as {format} ({_cause(error)}). Save it again.") from None


def _cause(error: Exception) -> str:
    return str(error).partition("\nStack trace:")[0].strip()[:300]


def _native(model: Any) -> tuple[str, bytes, Notes] | None:
    while "best_estimator_" in getattr(model, "__dict__", ()):  # A search predicts with it alone.
        model = model.best_estimator_
    return next(((name, *dump(model)) for name, dump in _DUMPS.items() if is_from(name, model)), None)


def _read(given: str | os.PathLike[str]) -> tuple[str, bytes]:
    if is_url(given):
        raise F3Error(f"{without_secrets(given)} is not a local file. Download it, and give its path or its bytes.")
    path = Path(given).expanduser()
    if path.suffix.lower() == ".onnx":
        return ONNX, read_onnx(path)
    if path.suffix.lower() not in _PICKLES:
        try:
            content = path.read_bytes()
        except (OSError, ValueError) as error:
            raise F3Error(f"Cannot read the model {str(path)!r} ({error}). Check the path.") from None
        if format := _saved_by(content):
            return format, content
    raise F3Error(
        f"{str(path)!r} is not an .onnx file, nor one from the save_model of LightGBM or XGBoost. "
        "Give such a file, or the fitted model itself."
    )


def _saved_by(content: bytes | bytearray) -> str | None:
    """By the first bytes, since their files go by any name. What their dump_model writes cannot be loaded."""
    if re.match(rb"tree\r?\n", content):
        return LIGHTGBM
    return XGBOOST if re.match(rb'(?s)\{.{0,20}?learner|\{\s*"version"\s*:\s*\[', content) else None

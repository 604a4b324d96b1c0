"""Model files: skops for scikit-learn-style models and ONNX for the rest. Neither can carry code to run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final, Protocol

import numpy as np
import pandas as pd

from f3nb.errors import F3Error, require

SKOPS: Final = "skops"
ONNX: Final = "onnx"

_AS_ONNX = "Convert it to ONNX, and give the path of the .onnx file."
_BOOSTING = "sklearn.ensemble._hist_gradient_boosting"
_LOSSES = ("HalfBinomialLoss", "HalfSquaredError", "AbsoluteError", "HalfPoissonLoss", "HalfGammaLoss")
_LOSSES_WITH_PARAMETERS = ("HalfTweedieLoss", "PinballLoss", "HuberLoss", "ExponentialLoss")
# What common models hold beyond the types that skops trusts by itself. A file never adds to this list.
TRUSTED_TYPES: Final = [
    "builtins.object",
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",  # The function that it wraps must be trusted too.
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._univariate_selection.f_regression",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
    f"{_BOOSTING}.binning._BinMapper",
    f"{_BOOSTING}.predictor.TreePredictor",
    *[f"sklearn._loss.link.{name}" for name in ("IdentityLink", "LogitLink", "HalfLogitLink", "LogLink", "Interval")],
    *[f"sklearn._loss.loss.{name}" for name in (*_LOSSES, *_LOSSES_WITH_PARAMETERS)],
    *[f"sklearn._loss._loss.Cy{name}" for name in (*_LOSSES, *_LOSSES_WITH_PARAMETERS)],
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
]
_ONNX_TYPES: Final = {"float": np.float32, "double": np.float64, "string": object}


class Predictor(Protocol):
    classes: Sequence[Any] | None
    """A classifier's two labels, if it names them."""
    is_regressor: bool
    """Whether it says so itself."""

    def predict(self, features: pd.DataFrame) -> Any:
        """For each row, a number or the probabilities of the two classes."""


def to_file(model: Any) -> tuple[str, bytes]:
    """The format and the bytes in which a model is stored."""
    if isinstance(model, str | os.PathLike):
        return ONNX, _read_onnx(Path(model).expanduser())
    if isinstance(model, bytes):
        return ONNX, model
    if hasattr(model, "SerializeToString"):
        return ONNX, model.SerializeToString()
    if not hasattr(model, "predict"):
        raise F3Error(f"A {type(model).__name__} is not a scikit-learn-style model, as it has no predict. {_AS_ONNX}")
    skops = require("skops.io", "models")
    try:
        # A search such as GridSearchCV predicts with its best estimator, and its scorers are not trusted.
        return SKOPS, skops.dumps(getattr(model, "best_estimator_", model))
    except Exception as error:
        raise F3Error(f"This {type(model).__name__} cannot be stored with skops ({error}). {_AS_ONNX}") from None


def from_file(format: str, content: bytes) -> Predictor:
    try:
        return _Onnx(content) if format == ONNX else _Estimator(content)
    except F3Error:
        raise
    except Exception as error:
        raise F3Error(f"The model cannot be loaded as {format} ({error}). Save it again.") from None


def _read_onnx(path: Path) -> bytes:
    if path.suffix.lower() != ".onnx":
        raise F3Error(f"{str(path)!r} is not an .onnx file. Give one, or a fitted scikit-learn-style model itself.")
    onnx = require("onnx", "models")
    try:
        return bytes(onnx.load(path).SerializeToString())  # Which takes in weights that lie beside the file.
    except Exception as error:
        raise F3Error(f"Cannot read the ONNX model {str(path)!r} ({error}). Check the path and the file.") from None


class _Estimator:
    def __init__(self, content: bytes) -> None:
        skops = require("skops.io", "models")
        if untrusted := sorted(set(skops.get_untrusted_types(data=content)).difference(TRUSTED_TYPES)):
            raise F3Error(f"The model holds {', '.join(untrusted)}, which workers do not trust to load. {_AS_ONNX}")
        self._model = skops.loads(content, trusted=TRUSTED_TYPES)
        is_estimator = hasattr(self._model, "get_params")
        self.is_regressor: bool = is_estimator and require("sklearn.base", "models").is_regressor(self._model)
        classes = getattr(self._model, "classes_", None)
        self.classes: Sequence[Any] | None = None if classes is None else np.asarray(classes).tolist()
        if self.classes is not None and (len(self.classes) != 2 or not hasattr(self._model, "predict_proba")):
            raise F3Error("A classifier must have two classes and predict_proba. Register a regressor, or such a one.")

    def predict(self, features: pd.DataFrame) -> Any:
        names = list(getattr(self._model, "feature_names_in_", []))
        if names:
            given = features[names] if set(names) == set(features.columns) else features
        else:
            numeric = all(map(pd.api.types.is_numeric_dtype, features.dtypes))
            given = features.to_numpy(np.float64 if numeric else object, na_value=np.nan)
        return self._model.predict(given) if self.classes is None else self._model.predict_proba(given)


class _Onnx:
    """Takes one matrix of all the features, or one input for each, by name or else in order."""

    is_regressor = False

    def __init__(self, content: bytes) -> None:
        runtime = require("onnxruntime", "models")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # Its errors are raised, and need not be printed too.
        self._session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self.classes: Sequence[Any] | None = _onnx_classes(content)

    def predict(self, features: pd.DataFrame) -> Any:
        inputs = self._session.get_inputs()
        if len(inputs) == 1:
            feed = {inputs[0].name: _tensor(features, inputs[0])}
        else:
            by_name = {input.name for input in inputs} <= set(features.columns)
            names = [input.name for input in inputs] if by_name else features.columns
            feed = {input.name: _tensor(features[[name]], input) for name, input in zip(names, inputs, strict=True)}
        # Converted classifiers give the label first and the probabilities last.
        result = self._session.run(None, feed)[-1]
        if isinstance(result, list):
            return [[row[label] for label in self.classes or sorted(row)] for row in result]
        return result


def _onnx_classes(content: bytes) -> Sequence[Any] | None:
    for node in require("onnx", "models").load_from_string(content).graph.node:
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [label.decode() for label in attribute.strings] or list(attribute.ints)
    return None


def _tensor(features: pd.DataFrame, input: Any) -> Any:
    element = input.type.removeprefix("tensor(").removesuffix(")")
    dtype = _ONNX_TYPES.get(element, element)
    array = features.to_numpy(dtype, na_value=np.nan) if element in ("float", "double") else features.to_numpy(dtype)
    return array[:, 0] if len(input.shape) == 1 and array.shape[1] == 1 else array

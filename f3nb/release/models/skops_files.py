"""Python models as skops files, which hold data and the names of types. Only types listed here are ever loaded."""

from __future__ import annotations

import importlib
import inspect
from typing import Any, Final

import pandas as pd

from f3nb.errors import F3Error, require

_AS_ONNX = "Convert it to ONNX, and give the path of the .onnx file."
_BOOSTING = "sklearn.ensemble._hist_gradient_boosting"
_LOSSES = (
    "AbsoluteError ExponentialLoss HalfBinomialLoss HalfGammaLoss HalfMultinomialLoss HalfPoissonLoss "
    "HalfSquaredError HalfTweedieLoss HalfTweedieLossIdentity HuberLoss PinballLoss"
)
# By module, what stock models hold beyond the types that skops trusts by itself. A file never adds to this. It can
# call any of these with arguments of its own, so nothing belongs here that writes a file or runs what it is given.
_TRUSTED_NAMES: Final = {
    "builtins": "abs object",
    "collections": "OrderedDict defaultdict",
    "functools": "partial",  # The function that it wraps must be trusted too.
    "numpy": (
        "amax amin argmax argmin argsort around array asanyarray asarray ascontiguousarray atleast_2d average clip "
        "column_stack copy count_nonzero cumprod cumsum diff digitize dot dtype expand_dims fix flip floating hstack "
        "integer interp max mean median min nan_to_num nanmax nanmean nanmedian nanmin nanstd nansum nanvar number "
        "ones_like percentile prod ptp quantile ravel real reshape round sinc sort squeeze std sum take transpose var "
        "where zeros_like"
    ),
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "scipy.sparse._csc": "csc_array csc_matrix",
    "scipy.sparse._csr": "csr_array csr_matrix",
    "sklearn._loss._loss": " ".join(f"Cy{name}" for name in _LOSSES.split()),
    "sklearn._loss.link": "HalfLogitLink IdentityLink Interval LogitLink LogLink MultinomialLogit",
    "sklearn._loss.loss": _LOSSES,
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.cluster._bisect_k_means": "_BisectingTree",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    f"{_BOOSTING}.binning": "_BinMapper",
    f"{_BOOSTING}.predictor": "TreePredictor",
    "sklearn.feature_selection._univariate_selection": "f_classif f_regression",  # In files of the first version.
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.impute._iterative": "_ImputerTriplet IterativeImputer",
    "sklearn.multiclass": "_ConstantPredictor",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils.validation": "check_array",
    # Inside other estimators, and by themselves in the files of earlier versions.
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMModel LGBMRanker LGBMRegressor",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBModel XGBRanker XGBRegressor XGBRFClassifier XGBRFRegressor",
}
# Every class that one of these defines is a formula and its parameters.
_TRUSTED_MODULES: Final = ("sklearn.gaussian_process.kernels", "sklearn.metrics._dist_metrics")

# Attributes that only fitting reads. They hold splitters, scorers and callbacks, which are often the user's own code.
_FOR_FITTING: Final = frozenset(
    {"cv", "scoring", "scorer_", "_scorer", "_curve_scorer", "score_func", "_kmeans_single"}
    | {"callbacks", "eval_metric", "memory", "oob_score", "_metadata_request"}
)
_OBJECTIVES: Final = ("objective", "_objective")


def dump(model: Any) -> bytes:
    if not hasattr(model, "predict"):
        raise F3Error(f"A {type(model).__name__} is not a scikit-learn-style model, as it has no predict. {_AS_ONNX}")
    skops = require("skops.io", "models")
    try:
        return bytes(skops.dumps(_for_predicting(model)))
    except Exception as error:
        raise F3Error(f"This {type(model).__name__} cannot be stored with skops ({error}). {_AS_ONNX}") from None


def load(content: bytes) -> Any:
    skops = require("skops.io", "models")
    names = skops.get_untrusted_types(data=content)
    if untrusted := [name for name in names if not _is_trusted(name)]:
        raise F3Error(
            f"The model holds {', '.join(untrusted)}, which workers do not trust to load, since a registry holds no "
            "code. Move that step into a feature, or convert the model to ONNX."
        )
    return skops.loads(content, trusted=names)


def _is_trusted(full_name: str) -> bool:
    module, _, name = full_name.rpartition(".")
    if module in _TRUSTED_MODULES:
        found = getattr(importlib.import_module(module), name, None)
        return isinstance(found, type) and found.__module__ == module
    return name in _TRUSTED_NAMES.get(module, "").split()


def _for_predicting(part: Any) -> Any:
    """A copy of a model, or of a part of one, without what only fitting needs. Arrays are shared."""
    from sklearn.base import BaseEstimator
    from sklearn.calibration import _CalibratedClassifier
    from sklearn.utils import Bunch

    if type(part) in (list, tuple):
        return type(part)(map(_for_predicting, part))
    if type(part) in (dict, Bunch):
        lean = type(part)()
        lean.update({key: _for_predicting(value) for key, value in part.items()})
        return lean
    if isinstance(part, pd.Index | pd.Series):  # A choice of columns.
        return part.tolist()
    if not isinstance(part, BaseEstimator | _CalibratedClassifier):
        return part
    if hasattr(part, "best_estimator_"):  # A search predicts with it alone.
        return _for_predicting(part.best_estimator_)
    lean = object.__new__(type(part))
    for name, value in vars(part).items():
        unused = name in _FOR_FITTING or (name in _OBJECTIVES and callable(value))
        if not (inspect.ismethod(value) and value.__self__ is part):  # Early stopping leaves one behind.
            vars(lean)[name] = None if unused else _for_predicting(value)
    return lean

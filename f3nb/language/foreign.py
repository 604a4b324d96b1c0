"""NumPy's and pandas' functions work on arrays. Given an expression, most would fail obscurely or return a constant."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any, Final

import numpy as np
import pandas as pd

from f3nb.errors import UnsupportedError
from f3nb.language.hints import FUNCTION_HINTS

# These only arrange, add or multiply what they are given, which an expression allows.
_HARMLESS: Final = frozenset({
    "ndim", "shape", "size", "atleast_1d", "atleast_2d", "ravel", "repeat", "tile", "append", "insert", "concatenate",
    "stack", "hstack", "vstack", "column_stack", "block", "dot", "multi_dot", "inner", "outer", "kron", "convolve",
})  # fmt: skip


def refusal_of(library: str, name: str) -> UnsupportedError:
    fix = FUNCTION_HINTS.get(name, "Use operators, or a form such as x.log(), f3.where(c, a, b) or f3.maximum(a, b).")
    return UnsupportedError(f"{library}.{name} cannot take an expression, which has no values until it runs. {fix}")


def call_numpy(function: Callable[..., Any], arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
    if function.__name__ not in _HARMLESS:
        raise refusal_of("np", function.__name__)
    return np.empty(0).__array_function__(function, (), arguments, named)


def refuse_pandas_function() -> None:
    """For `__getattr__`, where pandas probes what it was given. It has no protocol by which to refuse `pd.isna(x)`.

    Its classes are let through: a Series or a frame may hold expressions.
    """
    frame: FrameType | None = sys._getframe(2)
    called = ""
    while frame and frame.f_globals.get("__name__", "").startswith("pandas."):
        if "<locals>" not in frame.f_code.co_qualname:
            called = frame.f_code.co_qualname
        frame = frame.f_back
    if called in pd.__all__:
        raise refusal_of("pd", called)

"""Finds normalisation constants on a sample and freezes them into an expression."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from f3nb.errors import DataError, DefinitionError, brief, did_you_mean
from f3nb.ir import types
from f3nb.ir.node import walk
from f3nb.ir.params import MAX_VALUES
from f3nb.ir.reads import reads_of
from f3nb.language import functions
from f3nb.language.declaration import newest
from f3nb.language.expr import Expr
from f3nb.language.sources import declarations
from f3nb.language.unfinished import kind_and_fix
from f3nb.plan import link
from f3nb.runtime import Runtime

_METHODS = ("zscore", "boxcox", "buckets", "vocabulary")
_MOST_LAMBDA = 5.0
# Bounds on log(x ** lambda): above, the transform overflows; below, subtracting 1 loses half of its digits.
_OVERFLOWS, _FLATTENS = 300.0, -18.0
_GOLDEN = (math.sqrt(5) - 1) / 2


def fit(
    expr: Expr,
    how: Literal["zscore", "boxcox", "buckets", "vocabulary"],
    requests: Any,
    *,
    data: Mapping[str, Any] | None = None,
    time: str = "ts",
    buckets: int = 10,
) -> Expr:
    """`expr` normalised with constants that come from its values on `requests`. Nulls are skipped.

    "zscore" fits the mean and standard deviation, "boxcox" the most likely lambda, and "buckets" the edges of
    up to `buckets` equally full buckets. "vocabulary" maps the `buckets - 1` most frequent values to 1, 2, ... and
    the rest to 0. A source that `data` does not name has the data it was declared with.

    >>> f3.fit(day.sum(log.price), "buckets", requests, buckets=3)
    log.by('user').window('1d').sum(log.price).bucketize(edges=[1, 12])
    >>> f3.fit(ads.lookup("category"), "vocabulary", requests)
    ads.lookup('category').map({'hats': 1, 'shoes': 2}, default=0)
    """
    if not isinstance(how, str) or how not in _METHODS:
        raise DefinitionError(f"fit has no method {brief(how)}. {did_you_mean(how, _METHODS)}")
    if not isinstance(buckets, numbers.Integral) or not 2 <= buckets <= MAX_VALUES:
        raise DefinitionError(f"buckets must be a whole number from 2 to {MAX_VALUES:,}, not {brief(buckets)}.")
    sample = _sample(expr, requests, data, time, takes_any=how == "vocabulary")
    if how == "vocabulary":
        # Sorted first, so that ties do not depend on the order of the requests.
        counts = sample.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        return expr.map({value: code for code, value in enumerate(counts.index[: buckets - 1], 1)}, default=0)
    values = np.sort(sample.to_numpy())
    if how == "buckets":
        _require_spread(expr, values)
        return expr.bucketize(_quantile_edges(values, int(buckets)))
    values = values.astype(np.float64)
    _require_spread(expr, values)
    if how == "zscore":
        return expr.zscore(*_mean_and_std(values))
    if values[0] <= 0:
        raise DataError(
            f"Box-Cox needs values above zero, but {expr!r} goes down to {values[0]:g} on the sample. "
            f"Shift it first, as in (x + {1 - values[0]:g})."
        )
    return expr.boxcox(_likeliest_lambda(np.log(values)))


def with_declared(exprs: Collection[Expr], data: Mapping[str, Any] | None) -> dict[str, Any]:
    """`data`, and for each other source that the expressions read the data that it was declared with."""
    if data is not None and not isinstance(data, Mapping):
        raise DataError('data must map source names to their rows, as in {"clicks": "clicks.parquet"}.')
    found, declared = dict(data or {}), newest(map(declarations, exprs))
    for name in reads_of(walk(expr._readings.own for expr in exprs)).sources:
        if name in found:
            continue
        if name not in declared:
            raise DataError(
                f"Source {name!r} has no rows here, because an expression from a config holds none. "
                f"Give them as data={{{name!r}: rows}}."
            )
        found[name] = declared[name].dataset
    return found


def _sample(expr: Expr, requests: Any, data: Mapping[str, Any] | None, time: str, takes_any: bool) -> pd.Series:
    """The values that are not null."""
    if not isinstance(expr, Expr):
        raise DefinitionError(f"fit takes an expression, not {kind_and_fix(expr)}")
    sources, config = with_declared([expr], data), functions.compile("fitted", expr)
    if config.type not in (types.SCALARS if takes_any else types.NUMERIC):
        wanted = "a single value" if takes_any else "a number"
        other = ' To number its values, use "vocabulary".' if config.type == types.STR else ""
        if config.type in types.LISTS:
            other = (
                " No operator normalises each element. Fit one value of it, such as .list.get(0) or .list.len(), "
                "or number its elements with .list.hash(buckets)."
            )
        raise DefinitionError(f"fit needs {wanted}, but {expr!r} is {types.in_words(config.type)}.{other}")
    column = Runtime(link([config]), sources).backfill(requests, time=time)[config.name]
    if column.isna().all():
        found = f"it is null in all {len(column):,} requests" if len(column) else "there are no requests"
        raise DataError(f"Cannot fit {expr!r}: {found}. Give requests whose keys and times meet the data.")
    return column.dropna()


def _require_spread(expr: Expr, values: np.ndarray) -> None:
    if values[0] == values[-1]:
        raise DataError(f"Cannot fit {expr!r}: its only value on the sample is {values[0]}. Give more varied requests.")


def _quantile_edges(values: np.ndarray, buckets: int) -> list[int | float]:
    """Edges are values of the sample, so that integers stay exact and no bucket is empty."""
    above_least = np.searchsorted(values, values[0], side="right")
    starts = np.maximum(np.arange(1, buckets) * len(values) // buckets, above_least)
    return list(np.unique(values[starts]).tolist())


def _mean_and_std(values: np.ndarray) -> tuple[float, float]:
    # Scaling by a power of two is exact, and keeps the squares within the range of floats.
    exponent = math.frexp(np.abs(values).max())[1]
    scaled = np.ldexp(values, -exponent)
    return float(np.ldexp(scaled.mean(), exponent)), float(np.ldexp(scaled.std(ddof=1), exponent))


def _likeliest_lambda(logs: np.ndarray) -> float:
    """With the geometric mean divided out, the likeliest lambda is the one that leaves the least variance."""
    centre = float(logs.mean())
    centred = logs - centre
    reach = max(np.abs(logs).max(), np.abs(centred).max())
    high = min(_MOST_LAMBDA, _OVERFLOWS / reach)
    low = -high
    if centre > 0:
        low = max(low, _FLATTENS / centre)
    elif centre < 0:
        high = min(high, _FLATTENS / centre)
    best = _minimise(lambda lmbda: np.var(np.expm1(lmbda * centred) / lmbda if lmbda else centred), low, high)
    # Further digits are noise, and would give the feature another ID on another machine.
    return round(best, 4)


def _minimise(cost: Callable[[float], Any], low: float, high: float) -> float:
    """Golden-section search, for a function with one minimum."""
    left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
    at_left, at_right = cost(left), cost(right)
    while high - low > 1e-6:
        if at_left < at_right:
            high, right, at_right = right, left, at_left
            left = high - _GOLDEN * (high - low)
            at_left = cost(left)
        else:
            low, left, at_left = left, right, at_right
            right = low + _GOLDEN * (high - low)
            at_right = cost(right)
    return float(low + high) / 2

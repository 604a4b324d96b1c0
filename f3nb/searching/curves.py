"""A feature as the model sees it: one byte for each value, which says where it lies on a curve of straight pieces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from f3nb.data.values import Floats

Places: TypeAlias = NDArray[np.uint8]

_KNOTS, _STEPS = 7, 32
# A curve has a height at each knot, and one for null.
WIDTH: Final = _KNOTS + 1
_LAST: Final = (_KNOTS - 1) * _STEPS
NULL: Final = _LAST + 1
_SHARES: Final = (0.002, 0.08, 0.3, 0.55, 0.78, 0.94, 0.998)
_BEND_NATS, _BEND_SHARE = 10, 0.04
_ROWS_FOR_KNOTS, _ROWS_FOR_LIKENESS = 8192, 4096
# From this correlation on, and with nearly the same nulls, two features say the same.
_ALIKE: Final = 0.975


def _basis() -> NDArray[np.float32]:
    table = np.zeros((NULL + 1, WIDTH), np.float32)
    table[:NULL, :_KNOTS] = np.maximum(1 - np.abs(np.arange(NULL)[:, None] / _STEPS - np.arange(_KNOTS)), 0)
    table[NULL, _KNOTS] = 1
    return table


def _penalty(stiffness: float) -> Floats:
    """With few rows, a curve stays nearly straight. Its slope is almost free, or a copy would gain by sharing it."""
    slopes, bends = (np.diff(np.eye(WIDTH)[:_KNOTS], order, axis=0) for order in (1, 2))
    return np.asarray(np.diag([0.1] * _KNOTS + [1]) + slopes.T @ slopes + stiffness * bends.T @ bends)


# For each place, the weight of each height.
BASIS: Final = _basis()
_STIFF, _SUPPLE = _penalty(100), _penalty(0.3)


class Curve(NamedTuple):
    places: Places
    # For its heights.
    penalty: Floats
    # In nats, roughly what it gains with no other feature.
    strength: float


def sums_by_place(places: Places, weights: Floats | None = None) -> Floats:
    return np.bincount(places, weights, NULL + 1).astype(float, copy=False)


def curve_of(places: Places, errors: Floats, weights: Floats) -> Curve:
    """A stiff curve fits less noise. It is supple only if the labels clearly bend, as at a threshold.

    `errors` has a row for each class, and `weights` says how much one request weighs in it.
    """
    squares, fits = BASIS.T * sums_by_place(places) @ BASIS, np.zeros(2)
    for each, weight in zip(errors, weights, strict=True):
        sums = sums_by_place(places, each) @ BASIS
        fits += [sums @ np.linalg.solve(weight * squares + penalty, sums) / 2 for penalty in (_STIFF, _SUPPLE)]
    bends = fits[1] - fits[0] > max(_BEND_NATS * len(errors), _BEND_SHARE * fits[0])
    return Curve(places, _SUPPLE if bends else _STIFF, float(fits[int(bends)]))


def knots_of(values: Floats) -> Floats:
    """Quantiles, in which one very common value, such as a count of 0, takes a single knot. Empty if all are null."""
    # Knots that are float32 are far enough apart, and small enough, for every slope between them to be finite.
    known = values[np.abs(values) < np.finfo(np.float32).max].astype(np.float32).astype(np.float64)
    distinct, counts = np.unique(known[:: len(known) // _ROWS_FOR_KNOTS + 1], return_counts=True)
    if len(distinct) <= _KNOTS:
        ends = [known.min(), known.max()] if len(known) and len(distinct) < _KNOTS - 1 else []
        return np.unique([*distinct, *ends])
    totals = np.minimum(counts, max(counts.sum() - counts.max(), 1) / 4).cumsum()
    return np.unique(distinct[totals.searchsorted(np.multiply(_SHARES, totals[-1]))])


def places_of(values: Floats, knots: Floats) -> Places:
    found = np.interp(values, knots, np.linspace(0.5, _LAST + 0.5, len(knots))) if len(knots) else 0.0
    return np.where(np.isnan(values), NULL, found).astype(np.uint8)


def design(features: Sequence[Curve], rows: slice) -> NDArray[np.float32]:
    """The model's columns for some rows: WIDTH for each feature."""
    places = np.array([each.places[rows] for each in features], np.uint8).reshape(len(features), rows.stop - rows.start)
    return BASIS.take(places.T, axis=0).reshape(rows.stop - rows.start, WIDTH * len(features))


def alike(features: Sequence[Places]) -> NDArray[np.bool_]:
    """For each pair, whether they are near-duplicates."""
    places = np.array([each[:: len(each) // _ROWS_FOR_LIKENESS + 1] for each in features], np.float32, ndmin=2)
    known = (places != NULL).astype(np.float32)
    counts = known.sum(1, keepdims=True)
    # A feature that is constant where it is known still says where that is.
    centred = (places - (places * known).sum(1, keepdims=True) / np.maximum(counts, 1) + 1e-3) * known
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    differing = counts + counts.T - 2 * (known @ known.T)
    return np.asarray((np.abs(centred @ centred.T) >= _ALIKE) & (differing <= (1 - _ALIKE) * places.shape[1]))

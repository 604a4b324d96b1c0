"""Whether one column or field has changed, since when, and how."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.auditing.calls import DAY, Period, evenly
from f3nb.auditing.words import factor_in_words, percent
from f3nb.data.values import Times, to_mask
from f3nb.errors import brief
from f3nb.traffic.shifts import THRESHOLD, Shift, comparable, shift

UNIT, NULLS, SHIFT, STALL, VOLUME, UNEXPLAINED = "unit", "nulls", "shift", "stall", "volume", "unexplained"
WEEK: Final = 7 * DAY
_MOST_VALUES, _FEWEST_VALUES = 4000, 20
# What was also so on that many of these days is usual.
_HABIT, _REMEMBERED_DAYS = 3, 56
# Choosing the moment that divides the values best is like making this many comparisons.
_MOMENTS: Final = 100
# All quantiles grow or shrink by at least so much with a new unit, and about alike. A mile is 1.6 km.
_LEAST_FACTOR, _MOST_SPREAD = 1.5, 1.5
# A factor past which no change in business is likely.
GROSS_FACTOR: Final = 5


@dataclass(frozen=True)
class Change:
    kind: str
    score: float
    detail: str
    since: int | None = None
    # Whether it is a fault even while no feature has moved.
    is_gross: bool = False
    # Whether the same happened a day or a week before, or often.
    is_usual: bool = False
    # For pictures: values in the order of their times, or else those of a sample and those of now.
    over_time: tuple[Times, pa.Array] | None = None
    compared: tuple[pa.Array, pa.Array] | None = None


def change_over_time(times: Times, values: pa.Array, period: Period, among: int) -> Change | None:
    def between(start: int, end: int) -> Times:
        rows = np.flatnonzero((times >= start) & (times < end))
        return rows[evenly(len(rows), _MOST_VALUES)]

    end = period.end + 1
    earlier, recent = between(min(period.start, period.since - WEEK), period.since), between(period.since, end)
    if not len(earlier) or not len(recent):
        return None
    rows = np.concatenate([earlier, recent])
    rows = rows[np.argsort(times[rows], kind="stable")]
    ordered = comparable(values.take(rows))
    shifts = {at: shift(ordered[:at], ordered[at:], among * _MOMENTS) for at in _turning_points(ordered)}
    at = max(shifts, key=lambda at: shifts[at].score)
    if (found := shifts[at]).score <= THRESHOLD:
        return None
    # What changed long ago has become the norm.
    if at < len(earlier) and shift(ordered[: len(earlier)], ordered[len(earlier) :], among).score <= THRESHOLD:
        return None
    since = int(times[rows[at]])

    def was_alike(days_ago: int) -> bool:
        then = between(since - days_ago * DAY, end - days_ago * DAY)
        return len(then) >= _FEWEST_VALUES and _size(shift(values.take(then), ordered[at:])) < _size(found) / 2

    alike = {days for days in range(1, _REMEMBERED_DAYS + 1) if end - since <= days * DAY and was_alike(days)}
    is_usual = len(alike) >= _HABIT or not alike.isdisjoint([1, 7])
    change = _described(ordered[:at], ordered[at:], found, "before")
    return replace(change, since=since, is_usual=is_usual, over_time=(times[rows], ordered))


def change_from_sample(sample: pa.Array, now: pa.Array, among: int) -> Change | None:
    sample, now = (comparable(it.take(evenly(len(it), _MOST_VALUES))) for it in (sample, now))
    if (found := shift(sample, now, among)).score <= THRESHOLD:
        return None
    return replace(_described(sample, now, found, "in the release's sample"), is_gross=False, compared=(sample, now))


def _size(found: Shift) -> float:
    return max(found.distance, abs(found.nulls_now - found.nulls_before))


def _turning_points(values: pa.Array) -> set[int]:
    """Where the nulls, and where the values, are most unlike before and after."""
    if values.type == pa.float64():
        # A new unit takes values of both signs outwards, which only their sizes show.
        numbers = pd.Series(values.to_numpy(zero_copy_only=False))
        levels = [it.rank(pct=True).fillna(0.5).to_numpy() for it in (numbers, numbers.abs())]
    else:  # Codes are given in the order of first appearance, so new values have high ones.
        levels = [values.dictionary_encode().indices.fill_null(0).to_numpy()]
    before = np.arange(1, len(values))
    weight = np.sqrt(before * (len(values) - before))
    series = [*levels, to_mask(values.is_null(nan_is_null=True))]
    return {1 + int(np.argmax(np.abs(np.cumsum(each - each.mean())[:-1]) / weight)) for each in series}


def _described(before: pa.Array, now: pa.Array, found: Shift, then: str) -> Change:
    if found.is_of_nulls:
        detail = f"It is null in {percent(found.nulls_now)} of rows, and was in {percent(found.nulls_before)} {then}."
        return Change(NULLS, found.score, detail, is_gross=found.nulls_now > found.nulls_before)
    if now.type != pa.float64():
        old, new = (brief(pd.Series(it.drop_null().to_pylist()).mode()[0]) for it in (before, now))
        detail = f"Its values have other shares. The most frequent is {new}, and was {old} {then}."
        return Change(SHIFT, found.score, detail)
    old, new = (pc.quantile(it, 0.5)[0].as_py() for it in (before, now))
    medians = f"Its median is {new:.4g}, and was {old:.4g} {then}."
    if (factor := _common_factor(before, now)) is None:
        return Change(SHIFT, found.score, f"Its values have moved. {medians}")
    detail = f"Its values are about {factor_in_words(factor)}, as after a change of unit. {medians}"
    return Change(UNIT, found.score, detail, is_gross=max(factor, 1 / factor) >= GROSS_FACTOR)


def _common_factor(before: pa.Array, now: pa.Array) -> float | None:
    """Of the values that are not zero, which no unit changes."""
    sizes = [np.abs(it.to_numpy(zero_copy_only=False)) for it in (before, now)]
    if min(np.count_nonzero(it > 0) for it in sizes) < _FEWEST_VALUES:
        return None
    old, new = (np.quantile(it[it > 0], [0.25, 0.5, 0.75]) for it in sizes)
    factors = np.sort(new / old)
    is_large = not 1 / _LEAST_FACTOR < factors[1] < _LEAST_FACTOR
    # The shape of a day's values may vary too, but not so as to move them all this far.
    is_gross = factors[0] >= GROSS_FACTOR or factors[2] <= 1 / GROSS_FACTOR
    return float(factors[1]) if is_gross or (is_large and factors[2] <= _MOST_SPREAD * factors[0]) else None

"""Finds what looks like a leak: a column that is filled in later, or a feature that all but repeats the label."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np
import pandas as pd

from f3nb.data.values import Floats
from f3nb.language import functions
from f3nb.release.checks.late_outcomes import late_outcomes
from f3nb.release.checks.measuring import Rig, Trial
from f3nb.release.checks.metrics import ranks
from f3nb.searching.candidates import Aggregate, Candidate, Combined, Plain
from f3nb.searching.curves import NULL, Places, knots_of, places_of, sums_by_place
from f3nb.searching.roles import Role, is_an_entity
from f3nb.searching.schema import Schema
from f3nb.searching.task import Task
from f3nb.searching.trials import Tried
from f3nb.searching.values import Origin, Value

# For classes and for numbers. A window ends before its request, but nothing says when a field or a table was filled in.
_OF_WINDOWS, _OF_OTHERS = (0.98, 0.995), (0.93, 0.98)
_CERTAIN: Final = 0.995
# With fewer rows of a class for each group of values, a perfect order happens by chance.
_ROWS_FOR_A_GROUP: Final = 8
# A habit shows in at least this share of the requests, where earlier labels agree within this of what the feature does.
_OLD_KEYS, _AS_WELL = 0.25, 0.02
# The share of the rarer class that a field must give away, and the fewest rows that show it.
_GIVEN_AWAY, _FEWEST_GIVEN_AWAY = 0.5, 20


class Leak(NamedTuple):
    candidate: Candidate
    reason: str
    # What no other feature may read.
    banned: frozenset[Origin]


def filled_in_later(schema: Schema, rig: Rig) -> Iterator[Leak]:
    """As the check of a release would find."""
    plain: list[Plain | Aggregate] = [Plain(it, it.asked, it.name) for it in schema.values if it.parents]
    plain += [Aggregate(log, (), "last", None, value) for log in schema.logs for value in log.values]
    for candidate in plain:
        for reason in late_outcomes(Trial(functions.compile("column", candidate.written.value), rig.sample, rig)):
            yield Leak(candidate, reason, candidate.subjects)


class Agreement:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._labels = (
            np.ascontiguousarray(task.targets.T) if task.has_classes else ranks(task.choosing.labels[:, 0])[None]
        )

    def leak_in(self, tried: Tried) -> Leak | None:
        candidate, task = tried.candidate, self._task
        agreements = [self._agreement(tried.curve.places, labels) for labels in self._labels]
        agreement, labels = max(agreements), self._labels[np.argmax(agreements)]
        is_high = agreement > (_OF_OTHERS if isinstance(candidate, Plain) else _OF_WINDOWS)[not task.has_classes]
        if not self._gives_away(tried) and (not is_high or self._is_habit(candidate, agreement, labels)):
            return None
        # Only a feature of one column shows that the column is to blame.
        banned = (
            candidate.subjects
            if isinstance(candidate, Plain | Aggregate) and len(candidate.subjects) == 1
            else frozenset()
        )
        if isinstance(candidate, Aggregate) and not candidate.subjects and agreement > _CERTAIN:
            banned = frozenset({Origin(candidate.log.name, "")})
        so = "".join(f" Nothing that reads {_in_words(origin)} is proposed." for origin in banned)
        fix = "" if isinstance(candidate, Plain) else "Declare when its events are known, with known_at. "
        reason = (
            f"It predicts {task.label!r} suspiciously well (agreement {agreement:.3f}), so it may read the outcome."
        )
        return Leak(candidate, f"{reason}{so} {fix}If it is sound, pass it in baseline.", banned)

    def _agreement(self, places: Places, labels: Floats) -> float:
        if self._task.has_classes:
            return _gini(sums_by_place(places), sums_by_place(places, labels))
        return _correlation(sums_by_place(places), sums_by_place(places, (labels - labels.mean()) / labels.std()))

    def _gives_away(self, tried: Tried) -> bool:
        """Whether a value of the request is only ever set in the rarer class, as a refund is."""
        if not self._task.has_classes or not isinstance(tried.candidate, Plain):
            return False
        is_set = tried.curve.places != sums_by_place(tried.curve.places).argmax()
        rarer = (labels == (labels.mean() <= 0.5) for labels in self._labels)
        return any(
            it[is_set].sum() >= max(_GIVEN_AWAY * it.sum(), _CERTAIN * is_set.sum(), _FEWEST_GIVEN_AWAY) for it in rarer
        )

    def _is_habit(self, candidate: Candidate, agreement: float, labels: Floats) -> bool:
        """Whether the earlier labels of its user or shop tell about as much, so that it needs no look at this one."""
        if isinstance(candidate, Plain) and _is_entity(candidate.value):
            return True
        if not (keys := [it.sample.to_numpy() for it in _entities(candidate)]):
            return False
        groups = pd.Series(labels).groupby(keys)
        # The requests of one visit may share an outcome that none of them knew, so the key must be a block old.
        rows = pd.Series(np.arange(len(labels)))
        is_old = (rows - rows.groupby(keys).transform("min") >= self._task.blocks[0].stop).to_numpy()
        if is_old.mean() < _OLD_KEYS or not np.ptp(later := labels[is_old]):
            return False
        earlier = (it[is_old].to_numpy() for it in (groups.shift(), (groups.cumsum() - labels) / groups.cumcount()))
        return any(self._agreement(places_of(it, knots_of(it)), later) > agreement - _AS_WELL for it in earlier)


def _entities(candidate: Candidate) -> list[Value]:
    """The keys of its windows that say who or what a request is about."""
    if isinstance(candidate, Combined):
        return _entities(candidate.left) + _entities(candidate.right)
    keys = candidate.keys if isinstance(candidate, Aggregate) else ()
    return [key.of_request for key in keys if _is_entity(key.of_request)]


def _is_entity(value: Value) -> bool:
    """One that some requests lack may have been set by the outcome, as the ID of an order is."""
    return value.role is Role.CODE and not value.sample.hasnans and is_an_entity(value.name, value.sample.nunique())


def _in_words(origin: Origin) -> str:
    owner = f"source {origin.source!r}" if origin.source else "the requests"
    return f"{origin.column!r} of {owner}" if origin.column else owner


def _groups(sizes: Floats, sums: Floats, rows: float) -> tuple[Floats, Floats]:
    """From the size and the labels' sum of each place to those of groups of neighbours. Null is one of its own."""
    count = min(int(rows) // _ROWS_FOR_A_GROUP + 1, NULL)
    group = np.arange(NULL + 1) * count // NULL if count > 1 else np.zeros(NULL + 1, int)
    totals = np.array([np.bincount(group, sizes), np.bincount(group, sums)])
    return tuple(totals[:, totals[0] > 0])


def _gini(sizes: Floats, ones: Floats) -> float:
    """With the groups in their best order, so that a leak through nulls or through one value shows too."""
    sizes, ones = _groups(sizes, ones, min(ones.sum(), sizes.sum() - ones.sum()))
    order = np.argsort(ones / sizes)
    ones, zeros = ones[order], (sizes - ones)[order]
    return float(2 * (ones * (zeros.cumsum() - zeros / 2)).sum() / (ones.sum() * zeros.sum()) - 1)


def _correlation(sizes: Floats, sums: Floats) -> float:
    """With labels whose mean is 0 and whose variance is 1."""
    sizes, sums = _groups(sizes, sums, sizes.sum())
    return float(np.sqrt(np.average((sums / sizes) ** 2, weights=sizes)))

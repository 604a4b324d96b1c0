"""Picks a set from a pool: by gain beside the others, then by cost."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Final, NamedTuple, TypeVar

import numpy as np

from f3nb.data.values import Floats
from f3nb.searching.curves import alike
from f3nb.searching.judge import Judge
from f3nb.searching.trials import Feature, Tried, added_cost

F = TypeVar("F", bound=Feature)

_SHORTLIST, _MOST_TWINS, _RIVALS = 60, 30, 2
# Gains count as equal within this many nats, or within this share.
_EQUAL_NATS, _EQUAL_SHARE = 1.0, 0.04
# Noise makes labels e^x times likelier with a chance of at most e^-x. So among n candidates, it gains log(n) + 3 nats
# in one search of twenty at most. Once something is known to help, a lower bar loses fewer weak features.
_FIRST_MARGIN, _LATER_MARGIN, _LOWEST_BAR = 3.0, -2.0, 3.0
# A simple feature that gains so many bars by itself is no noise, so it only has to add something to the others.
_BARS_OF_THE_PROVEN, _MOST_TWISTS_OF_THE_PROVEN = 5, 2
# Each twist of a feature takes this share of its gain, and raises its bar by so many nats.
_TWIST_SHARE, _TWIST_NATS = 0.06, 1.5
# Of the loss. Less is not worth a feature, however sure it is.
_LEAST_SHARE: Final = 1e-4


class Limits(NamedTuple):
    features: int
    cost: float


def merits(features: Sequence[Tried], gains: Floats, bars: Floats | float = 0) -> Floats:
    """What the features are compared by. It is 0 or less for those that fall short of their bar."""
    twists = np.array([it.candidate.twists for it in features])
    spare = gains - bars - _TWIST_NATS * twists
    return np.asarray(np.where(spare > 0, gains * (1 - _TWIST_SHARE) ** twists, spare))


def shortlist(chosen: Sequence[Tried], gains: Mapping[Tried, float]) -> list[Tried]:
    """Those that gain most, without near-duplicates, and those that might take the place of one."""
    ranked = [*chosen, *sorted(gains, key=lambda it: -gains[it])]
    twins, costs = alike([it.curve.places for it in ranked]), np.array([added_cost([it]) for it in ranked])
    best: list[int] = []
    for at in range(len(chosen), len(ranked)):
        if len(best) < _SHORTLIST and gains[ranked[at]] > 0 and not twins[at, best].any():
            best.append(at)
    kept = [*range(len(chosen)), *best]
    cheaper = [min(np.flatnonzero(twins[at]).tolist(), key=lambda other: costs[other], default=at) for at in kept]
    cheaper = [other for at, other in zip(kept, cheaper, strict=True) if costs[other] < costs[at] and other not in kept]
    found = [ranked[at] for at in (*best, *cheaper[:_MOST_TWINS])]
    return list(dict.fromkeys([*found, *_rivals(chosen, list(gains))]))


def _rivals(chosen: Sequence[Tried], others: Sequence[Tried]) -> list[Tried]:
    """The strongest with the keys and the filter of each. Beside it they may gain nothing, and yet be better."""
    strengths = merits(others, np.array([it.curve.strength for it in others]))
    ranked = [others[at] for at in np.argsort(-strengths, kind="stable")]
    streams = dict.fromkeys(it.candidate.stream for it in chosen)
    return [it for stream in streams for it in [each for each in ranked if each.candidate.stream == stream][:_RIVALS]]


class Choice:
    """Features go by their numbers here, and the baseline's come first."""

    def __init__(self, judge: Judge, baseline: Sequence[Feature], pool: Sequence[Tried]) -> None:
        curves = [it.curve for it in (*baseline, *pool)]
        self._pool, self._twins = judge.pool(curves), alike([it.places for it in curves])
        self._baseline, self._least_merit = list(range(len(baseline))), _LEAST_SHARE * judge.loss
        self._features = dict(enumerate(pool, len(baseline)))
        self._alone = self._pool.gains(self._baseline, list(self._features))

    def improved(self, start: int, limits: Limits, tried: int, check: Callable[[], None]) -> list[Tried]:
        """Begins with so many of the pool. Each of those is kept, replaced or dropped, and then others are added."""
        chosen = list(self._features)[:start]
        for member in list(chosen):
            check()
            best = self._best([it for it in chosen if it != member], limits, tried, member)
            chosen = [it if it != member else best for it in chosen if it != member or best is not None]  # type: ignore[misc]
        while len(chosen) < limits.features and (best := self._best(chosen, limits, tried)) is not None:
            check()
            chosen.append(best)
        return [self._features[it] for it in chosen]

    def gain_of(self, features: Sequence[Tried]) -> float:
        """Of these together."""
        numbers = [at for at, it in self._features.items() if it in features]
        return sum(self._pool.gains([*self._baseline, *numbers[:at]], [it])[0] for at, it in enumerate(numbers))

    def in_order(self) -> dict[Tried, float]:
        """Those of the pool that gain, best first, each with its gain beside those before it."""
        found = _greedy(self._pool.gains, self._baseline, list(self._features), len(self._features))
        gains = zip(found, _falling(found.values()), strict=True)
        return {self._features[it]: gain for it, gain in gains if gain > 0}

    def _best(self, others: Sequence[int], limits: Limits, tried: int, holder: int | None = None) -> int | None:
        given, held = [*self._baseline, *others], [self._features[it] for it in others]
        costs = {at: added_cost([*held, it]) for at, it in self._features.items() if at not in others}
        free = [at for at, cost in costs.items() if cost <= limits.cost and not self._twins[at, given].any()]
        if not free:
            return None
        bar = max(math.log(tried) + (_LATER_MARGIN if others else _FIRST_MARGIN), _LOWEST_BAR)
        is_proven = self._alone[np.subtract(free, len(self._baseline))] >= _BARS_OF_THE_PROVEN * bar
        is_proven &= [self._features[at].candidate.twists <= _MOST_TWISTS_OF_THE_PROVEN for at in free]
        bars = np.where(is_proven, _EQUAL_NATS, bar)
        found = merits([self._features[at] for at in free], self._pool.gains(given, free), bars)
        least = max(found.max() - max(_EQUAL_NATS, _EQUAL_SHARE * found.max()), self._least_merit)
        equal = {at: merit for at, merit in zip(free, found, strict=True) if merit >= least}
        return min(equal, key=lambda at: (costs[at], at != holder, -equal[at]), default=None)


def strongest(judge: Judge, features: Sequence[F], most: int) -> list[F]:
    """Stand-ins for more features than the model can hold."""
    kept = list(features[:most])
    for start in range(most, len(features), most):
        kept += features[start : start + most]
        pool = judge.pool([it.curve for it in kept])
        kept = [kept[at] for at in _greedy(pool.gains, [], list(range(len(kept))), most)]
    return kept


def _falling(gains: Iterable[float]) -> list[float]:
    """One that gains more than those before it owes that to them, so they share it equally."""
    runs: list[list[float]] = []
    for gain in gains:
        runs.append([gain])
        while len(runs) > 1 and fmean(runs[-1]) > fmean(runs[-2]):
            runs[-2:] = [runs[-2] + runs[-1]]
    return [fmean(run) for run in runs for _ in run]


def _greedy(gains: Callable[..., Floats], given: Sequence[int], left: list[int], most: int) -> dict[int, float]:
    found: dict[int, float] = {}
    while left and len(found) < most:
        each = gains([*given, *found], left)
        found[left.pop(int(each.argmax()))] = float(each.max())
    return found

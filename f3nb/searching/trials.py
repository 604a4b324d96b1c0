"""Runs features on the requests that choose, a batch at a time, and prices them."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from f3nb.data.values import Floats
from f3nb.ir import types
from f3nb.ir.config import Config, make_config
from f3nb.release.checks.cost import measure_prices
from f3nb.release.checks.measuring import Rig, as_floats
from f3nb.searching.candidates import Candidate
from f3nb.searching.curves import Curve, curve_of, knots_of, places_of
from f3nb.searching.task import Task

# A feature may index every event, so longer logs get smaller batches.
_MOST_AT_ONCE, _FEWEST_AT_ONCE, _INDEXED_AT_ONCE = 64, 4, 5 * 10**7


@dataclass(frozen=True, eq=False)
class Feature:
    """One that has run. Its values are not kept, only their places."""

    config: Config
    knots: Floats
    curve: Curve
    # Of text, the number that stands for each value.
    ranks: pd.Series | None

    def curve_for(self, values: pd.Series) -> Curve:
        """Of other requests."""
        return self.curve._replace(places=places_of(_numbers(values, self.ranks), self.knots))


@dataclass(frozen=True, eq=False)
class Tried(Feature):
    candidate: Candidate
    # By ID, of its nodes that do not run yet.
    costs: Mapping[str, int]


class Trials:
    def __init__(self, task: Task, rig: Rig, running: Container[str], known: Iterable[str]) -> None:
        """Both hold IDs: of the nodes that cost nothing, and of the features that need no trial."""
        self._task, self._rig, self._running, self._known = task, rig, running, set(known)
        self.at_once = _at_once(rig)

    def of_candidates(self, candidates: Sequence[Candidate]) -> Iterator[list[Tried]]:
        """Without those that have been tried in another spelling, or that are the same for every request."""
        new: dict[Config, Candidate] = {}
        for candidate in sorted(candidates, key=lambda it: it.stream):
            root = candidate.written.value._readings.own
            if root.id not in self._known:
                self._known.add(root.id)
                new[make_config(f"f{root.id}", root)] = candidate
        for configs in _batches(self._rig, list(new)):
            batch = features_of(self._task, self._rig, configs)
            prices = measure_prices(self._rig, list({node: None for it in batch for node in it.config.nodes}))
            yield [
                Tried(
                    **vars(it),
                    candidate=new[it.config],
                    costs={node.id: prices.cost([node]) for node in it.config.nodes if node.id not in self._running},
                )
                for it in batch
            ]


def features_of(task: Task, rig: Rig, configs: Sequence[Config]) -> list[Feature]:
    """Those that differ among the requests."""
    found = []
    for config, values in zip(configs, values_of(rig, configs), strict=True):
        ranks = task.ranks(values) if config.type == types.STR else None
        knots = knots_of(numbers := _numbers(values, ranks))
        if (places := places_of(numbers, knots)).min() < places.max():
            found.append(Feature(config, knots, curve_of(places, task.errors, task.weights), ranks))
    return found


def values_of(rig: Rig, configs: Sequence[Config]) -> Iterator[pd.Series]:
    for batch in _batches(rig, configs):
        rig.bind(batch)
        yield from map(rig.values, batch)


def added_cost(features: Iterable[Tried]) -> int:
    """Of all of them, with what they share counted once."""
    return sum({node: cost for feature in features for node, cost in feature.costs.items()}.values())


def _numbers(values: pd.Series, ranks: pd.Series | None) -> Floats:
    return as_floats(values if ranks is None else values.map(ranks))


def _at_once(rig: Rig) -> int:
    events = max(map(len, rig.sample.data.values()), default=0)
    return min(max(_INDEXED_AT_ONCE // (events + 1), _FEWEST_AT_ONCE), _MOST_AT_ONCE)


def _batches(rig: Rig, configs: Sequence[Config]) -> list[Sequence[Config]]:
    size = _at_once(rig)
    return [configs[start : start + size] for start in range(0, len(configs), size)]

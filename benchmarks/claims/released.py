"""Contestant (c): features compiled in other processes, and released onto one runtime while it serves requests."""

from __future__ import annotations

import multiprocessing
import random
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.workload import Definition

# The share of lone releases that take a detour, and how many releases later it ends.
_DETOUR_SHARE, _DETOUR_LENGTH = 0.15, 10
_DETOURS = ("change", "rollback", "retirement")
_RELEASES_PER_REQUEST = 10
_GROUP = 200


def compile_apart(features: Sequence[tuple[str, Definition]], processes: int) -> list[f3.Config]:
    """Deals the features out to new interpreters. Nothing comes back but each config's JSON."""
    texts = [""] * len(features)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for first, share in enumerate(pool.map(_compile, [features[first::processes] for first in range(processes)])):
            texts[first::processes] = share
    return [f3.Config.from_json(text) for text in texts]


def _compile(features: Sequence[tuple[str, Definition]]) -> list[str]:
    source = f3.events("impressions", workload.impressions(1000), time="ts")
    return [f3.compile(name, workload.to_f3nb(definition, source)).to_json() for name, definition in features]


class Production:
    """A runtime that starts empty and is only ever changed by `swap`.

    A swap takes time in proportion to the plan. So only the features in `alone` get one each, and the rest arrive in
    groups, as they would at a server that polls a busy registry.
    """

    def __init__(
        self, definitions: Mapping[str, Definition], alone: set[str], events: pd.DataFrame, processes: int
    ) -> None:
        rng = random.Random(0)
        chosen = sorted(rng.sample(sorted(alone), round(_DETOUR_SHARE * len(alone))))
        self._detours = {name: _DETOURS[turn % len(_DETOURS)] for turn, name in enumerate(chosen)}
        names = [f"{name}_trial" if detour == "retirement" else name for name, detour in self._detours.items()]
        drafts = list(zip(names, _drafts(len(chosen), rng), strict=True))
        self.configs = compile_apart([*definitions.items(), *drafts], processes)
        """Every version that is ever released, with the lasting ones first."""
        self._drafts = dict(zip(chosen, self.configs[len(definitions) :], strict=True))
        self._alone, self._request = alone, workload.ranking_request(events, 10, seed=0)
        self.runtime = f3.Runtime(f3.link([]), {"impressions": events}, threads=1)
        self.swaps: Counter[str] = Counter()

    def grow_to(self, size: int) -> None:
        """Releases features until the first `size` are live, each in its lasting version."""
        group: list[f3.Config] = []
        endings: deque[tuple[int, Callable[[], None]]] = deque()
        for number in range(len(self.runtime.plan.features), size):
            config = self.configs[number]
            if config.name not in self._alone:
                group.append(config)
            if group and (config.name in self._alone or len(group) == _GROUP or number == size - 1):
                self._swap("group", f3.link([*self.runtime.plan.configs.values(), *group]))
                group = []
            if config.name in self._detours:
                endings.append((number + _DETOUR_LENGTH, self._start_detour(config)))
            elif config.name in self._alone:
                self._put("release", config)
            while endings and (endings[0][0] <= number or number == size - 1):
                endings.popleft()[1]()

    def _start_detour(self, config: f3.Config) -> Callable[[], None]:
        """Puts a draft live, and returns what takes it out again."""
        detour, draft = self._detours[config.name], self._drafts[config.name]
        if detour != "change":
            self._put("release", config)
        self._put("change" if detour == "rollback" else "release", draft)
        if detour == "retirement":
            return lambda: self._swap(detour, self.runtime.plan.remove(draft.name))
        return lambda: self._put(detour, config)

    def _put(self, reason: str, config: f3.Config) -> None:
        self._swap(reason, self.runtime.plan.add(config))

    def _swap(self, reason: str, plan: f3.Plan) -> None:
        self.runtime.swap(plan)
        self.swaps[reason] += 1
        if self.swaps.total() % _RELEASES_PER_REQUEST == 0:
            self.runtime.score(*self._request)


def _drafts(count: int, rng: random.Random) -> list[Definition]:
    """Half overlap with what lasts. Half have a filter and a window of their own, so that leftovers would show."""
    drafts = list(workload.definitions(count, seed=3).values())
    for position in range(0, count, 2):
        conditions = (("category", rng.choice(workload.CATEGORIES)), ("placement", rng.choice(workload.PLACEMENTS)))
        drafts[position] = ("log1p", ("agg", "user_id", conditions, 48, *rng.choice(workload.STATS)))
    return drafts

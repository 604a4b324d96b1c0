"""Each feature's recent values against its earlier ones, and against those of its release's sample."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Final

import numpy as np
import pyarrow as pa

from f3nb.auditing.calls import Period, evenly
from f3nb.auditing.offline import Offline, times_in, values_of
from f3nb.auditing.picked import Picked
from f3nb.data import Dataset
from f3nb.data.subsets import subset
from f3nb.data.values import Times
from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.ir.entry import Family
from f3nb.plan import link
from f3nb.release.registry import read_sample
from f3nb.release.store.samples import Sample
from f3nb.runtime import Runtime
from f3nb.traffic.shifts import Shift, comparable, shift

EARLIER: Final = "earlier"
SAMPLE: Final = "sample"
_FEWEST_PERIODS, _MOST_PERIODS = 3, 14
# A few periods seldom show the greatest swing that is usual.
_SWINGS: Final = 2


@dataclass
class Move:
    config: Config
    recent: pa.Array
    # By EARLIER and SAMPLE, as far as there are any.
    references: dict[str, pa.Array] = field(default_factory=dict)
    shifts: dict[str, Shift] = field(default_factory=dict)
    # The references from which time alone may carry it away: it reads the clock, or its windows were still filling.
    wanders_from: set[str] = field(default_factory=set)
    # The score that it reaches by habit from one period to the next, as whatever follows the weather does.
    swing: float = 0.0

    @property
    def against(self) -> str:
        return max(self.shifts, key=lambda name: self.shifts[name].score)

    @property
    def shift(self) -> Shift:
        return self.shifts[self.against]

    def unusual_score(self, reference: str) -> float:
        return max(self.shifts[reference].score - _SWINGS * self.swing, 0.0) if reference in self.shifts else 0.0

    def firm_score(self, reference: str) -> float:
        return 0.0 if reference in self.wanders_from else self.unusual_score(reference)


class Moves:
    """Of the features that served recently, and that there is anything to compare with."""

    def __init__(self, offline: Offline, picked: Picked, period: Period, most_requests: int) -> None:
        self._offline = offline
        configs = offline.configs(picked.versions)
        self._among = 2 * len(configs)
        moves, history = {}, _History(offline.data)
        self._by_sample: dict[str, list[str]] = defaultdict(list)
        for name, config in configs.items():
            times, values = picked.feature(name)
            move = moves[name] = Move(config, values.filter(times >= period.since))
            if (is_earlier := times < period.since).any():
                self._compare(move, EARLIER, values.filter(is_earlier), history, int(times.min()))
            self._by_sample[offline.releases[config.digest].sample].append(name)
        for sample, names in self.samples(set(moves)):
            keep = np.zeros(len(sample.requests), np.bool_)
            keep[evenly(len(keep), most_requests)] = True
            runtime = Runtime(link(configs[name] for name in names), sample.data, errors="isolate")
            history, start = _History(sample.data), int(sample.requests.times(sample.time).min())
            for name, values in values_of(runtime.backfill(subset(sample.requests, keep), time=sample.time)).items():
                self._compare(moves[name], SAMPLE, comparable(values), history, start)
        self.by_name: dict[str, Move] = {name: move for name, move in moves.items() if move.shifts}
        for name, move in self.by_name.items():
            if move.shift.score:
                move.swing = _swing(*picked.feature(name), period)

    def samples(self, features: set[str]) -> Iterator[tuple[Sample, list[str]]]:
        """Those that these were released on, one at a time, and without any that was pruned."""
        for id_, names in self._by_sample.items():
            sample = None
            if own := [name for name in names if name in features]:
                with contextlib.suppress(F3Error):
                    sample = read_sample(self._offline.registry, id_)
            if sample:
                yield sample, own

    def _compare(self, move: Move, reference: str, values: pa.Array, history: _History, start: int) -> None:
        move.references[reference], move.shifts[reference] = values, shift(values, move.recent, self._among)
        sources = self._offline.reads(move.config).sources.items()
        if any(node.family is Family.CLOCK for node in move.config.nodes) or any(
            read.reach and start - read.reach < history.start(name, read.time) for name, read in sources
        ):
            move.wanders_from.add(reference)


def _swing(times: Times, values: pa.Array, period: Period) -> float:
    """Between earlier periods as long as the recent one. The greatest step is left out, since it may be the fault."""
    start = max(int(times.min()), period.since - _MOST_PERIODS * (length := period.end + 1 - period.since))
    edges = np.linspace(start, period.since, max(round((period.since - start) / length), _FEWEST_PERIODS) + 1)
    parts = [values.filter((times >= first) & (times < end)) for first, end in itertools.pairwise(edges)]
    return sorted(shift(*pair).score for pair in itertools.pairwise(parts))[-2]


class _History:
    def __init__(self, data: Mapping[str, Dataset]) -> None:
        self._data, self.start = data, functools.cache(self._start)

    def _start(self, source: str, time: str | None) -> float:
        return np.inf if (times := times_in(self._data.get(source), time)) is None else float(times.min())

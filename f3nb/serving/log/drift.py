"""How far each feature's recent values lie from its earlier ones, in a small sample of the logged calls."""

from __future__ import annotations

import heapq
import random
import time
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.ir.config import Config
from f3nb.ir.types import STR
from f3nb.plan import Plan
from f3nb.plan.layout import Layout
from f3nb.serving.log.calls import Entry
from f3nb.traffic.shifts import THRESHOLD, comparable, shift

# In calls: the last ones, and a uniform sample of all before them.
RECENT, EARLIER = 200, 400
WORST: Final = 10
_FEWEST: Final = 20
_SECONDS_AT_ONCE: Final = 0.02
# A worker that no longer gets calls must not keep an alert alive.
_STALE_SECONDS: Final = 3600
# Texts are kept as hashes that a float32 holds.
_HASHES: Final = 2**24


class Drift(NamedTuple):
    worst: Mapping[str, float]
    drifting: int


NO_DRIFT: Final = Drift({}, 0)


def worst_of(drifts: Sequence[Drift]) -> Drift:
    """Workers see shares of the same traffic, so their figures do not add up."""
    scores = dict(sorted((item for it in drifts for item in it.worst.items()), key=lambda item: item[1]))
    worst = dict(heapq.nlargest(WORST, scores.items(), key=lambda item: item[1]))
    return Drift(worst, max(sum(it > THRESHOLD for it in scores.values()), *(it.drifting for it in drifts)))


class Sample:
    """One row of each call. Only one thread may add and compare."""

    def __init__(self) -> None:
        self._plan_id, self._configs, self._places = "", list[Config](), dict[str, int]()
        self._values = np.empty((RECENT + EARLIER, 0), np.float32)
        # For each feature: the calls that returned it, how many that were at its last comparison, and the result.
        self._counts, self._compared, self._scores = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        self._dense_places: WeakKeyDictionary[Layout, NDArray[np.intp]] = WeakKeyDictionary()
        self._next, self._added_at, self._drift = 0, 0.0, NO_DRIFT

    @property
    def drift(self) -> Drift:
        return self._drift if time.monotonic() - self._added_at < _STALE_SECONDS else NO_DRIFT

    def follow(self, plan: Plan) -> None:
        """A feature whose computation has changed starts afresh."""
        if plan.id == self._plan_id:
            return
        configs, known = list(plan.configs.values()), {(it.name, it.id): at for at, it in enumerate(self._configs)}
        earlier = np.array([known.get((it.name, it.id), -1) for it in configs], np.intp)

        def moved(array: Any) -> Any:
            new = np.zeros((*array.shape[:-1], len(configs)), array.dtype)
            new[..., earlier >= 0] = array[..., earlier[earlier >= 0]]
            return new

        arrays = self._values, self._counts, self._compared, self._scores
        self._values, self._counts, self._compared, self._scores = map(moved, arrays)
        self._plan_id, self._configs, self._places = (
            plan.id,
            configs,
            {name: at for at, name in enumerate(plan.configs)},
        )
        self._dense_places.clear()
        self._publish()

    def add(self, entry: Entry) -> None:
        if entry.plan.id != self._plan_id:
            return
        features, row = entry.features, random.randrange(entry.rows)
        if (dense := self._dense_places.get(features.layout)) is None:
            dense = np.array([self._places[name] for name in features.layout.dense_names], np.intp)
            self._dense_places[features.layout] = dense
        typed = np.array([self._places[name] for name in features.typed], np.intp)
        places = np.concatenate([dense[features.split.shared_places], dense[features.split.candidate_places], typed])
        values = np.concatenate(
            [features.shared, features.own[:, row], [_number(it, row) for it in features.typed.values()]]
        )
        # The value that leaves the ring of recent ones goes to the reservoir, or nowhere.
        counts = self._counts[places]
        left = counts - RECENT
        slots = np.where(left < EARLIER, left, (random.random() * (left + 1)).astype(np.int64))
        kept = (slots >= 0) & (slots < EARLIER)
        self._values[RECENT + slots[kept], places[kept]] = self._values[counts[kept] % RECENT, places[kept]]
        with np.errstate(over="ignore"):
            self._values[counts % RECENT, places] = values
        self._counts[places] = counts + 1
        self._added_at = time.monotonic()

    def compare(self) -> None:
        """Goes on with the features that have new values, for a moment."""
        due = np.flatnonzero((self._counts > self._compared) & (self._counts >= _FEWEST))
        deadline = time.perf_counter() + _SECONDS_AT_ONCE
        for place in np.roll(due, -due.searchsorted(self._next)).tolist():
            self._scores[place], self._compared[place], self._next = self._score(place), self._counts[place], place + 1
            if time.perf_counter() > deadline:
                break
        if len(due):
            self._publish()

    def _score(self, place: int) -> float:
        count, column = int(self._counts[place]), self._values[:, place]
        recent = np.roll(column[:RECENT], -count) if count > RECENT else column[:count]
        values = pa.array(np.append(column[RECENT:count], recent), from_pandas=True)
        if self._configs[place].type == STR:
            values = values.cast(pa.int64()).cast(pa.string())
        earlier = len(values) - min(len(values) // 2, RECENT)
        return shift(values[:earlier], values[earlier:], len(self._configs)).score

    def _publish(self) -> None:
        scores = self._scores
        worst = [at for at in np.argsort(-scores, kind="stable")[:WORST].tolist() if scores[at] > 0]
        self._drift = Drift(
            {self._configs[at].name: float(scores[at]) for at in worst}, int((scores > THRESHOLD).sum())
        )


def _number(values: pa.Array, row: int) -> float:
    """Of a time, only whether it is null counts."""
    if not (value := comparable(values.slice(row, 1))[0]).is_valid:
        return np.nan
    if pa.types.is_large_string(value.type):
        return zlib.crc32(value.as_buffer()) % _HASHES
    return float(value.as_py()) if pa.types.is_floating(value.type) else 0.0

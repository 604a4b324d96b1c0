"""Each shadow against the version that was live beside it, on the logged rows."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.auditing.batches import Batch, Request, as_times
from f3nb.auditing.calls import evenly
from f3nb.auditing.offline import Offline
from f3nb.data.columns.comparing import differ
from f3nb.data.values import Mask
from f3nb.errors import F3Error
from f3nb.ir.config import make_config
from f3nb.release import Release
from f3nb.traffic.layout import CALL, LOGGED_AT, Version, shadow_column
from f3nb.traffic.shifts import Shift, comparable, shift

_EXAMPLES, _KEPT_VALUES = 20, 4000
_TIMED_CALLS, _REPEATS, _SECONDS_TO_TIME = 20, 7, 0.3


class Difference(NamedTuple):
    request: Request
    live: Any
    shadow: Any


@dataclass
class Effect:
    """On one model's predictions, in the rows that hold all its features."""

    rows: int = 0
    total: float = 0.0
    greatest: float = 0.0
    problem: str = ""

    @property
    def mean(self) -> float:
        return self.total / self.rows if self.rows else np.nan


@dataclass(eq=False)
class Comparison:
    release: Release
    live_version: Version | None
    effects: dict[str, Effect]
    rows: int = 0
    differing: int = 0
    failed: int = 0
    # The last that were logged come first.
    examples: list[Difference] = field(default_factory=list)
    # Of a logged call as it was served, and how much longer it takes with the shadow in the live version's place.
    seconds: float = np.nan
    added_seconds: float = np.nan
    # Some rows of each version, as `comparable` gives them.
    live: pa.Array | None = None
    shadow: pa.Array | None = None

    @property
    def shift(self) -> Shift | None:
        return None if self.live is None or self.shadow is None else shift(self.live, self.shadow)


class Shadows:
    def __init__(self, offline: Offline, only: str | None = None) -> None:
        self._offline, self._only = offline, only
        # By feature and by the digests of both versions, with when the last call was logged.
        self._found: dict[str, dict[tuple[Version, Version | None], Comparison]] = {}
        self._last: dict[str, tuple[int, Comparison]] = {}

    def add(self, batch: Batch) -> None:
        header, logged_at = batch.header, int(as_times(batch.table[LOGGED_AT]).max())
        shadows = {name: version for name, version in header.shadows.items() if self._only in (None, name)}
        for name in self._offline.configs(shadows):
            versions, own = (shadows[name], header.features.get(name)), self._found.setdefault(name, {})
            if versions not in own:
                effects = {model.name: Effect() for model in self._offline.registry.models(feature=name)}
                # The newest, since a version that was live before may have come back as a shadow.
                *_, release = (it for it in self._offline.registry.history(name) if it.digest == versions[0].digest)
                own[versions] = Comparison(release, versions[1], effects)
            if name not in self._last or logged_at >= self._last[name][0]:
                self._last[name] = logged_at, own[versions]
            if batch.failed & {name, shadow_column(name)}:
                own[versions].failed += len(batch)
            else:
                self._compare(own[versions], name, batch)

    def found(self) -> list[Comparison]:
        """Of each feature, the pair of versions that was logged last."""
        return [self._last[name][1] for name in sorted(self._last)]

    def _compare(self, found: Comparison, name: str, batch: Batch) -> None:
        shadow = batch.column(shadow_column(name))
        if not found.rows:
            found.seconds, found.added_seconds = self._timed(found.release, batch)
        found.shadow = _with_some(found.shadow, found.rows, shadow)
        if found.live_version:
            found.live = _with_some(found.live, found.rows, live := batch.column(name))
            found.differing += int(np.count_nonzero(differs := differ(live, shadow)))
            rows = np.flatnonzero(differs)[::-1][:_EXAMPLES].tolist()
            new = [Difference(batch.request(row), live[row].as_py(), shadow[row].as_py()) for row in rows]
            found.examples = [*new, *found.examples][:_EXAMPLES]
            for model, effect in found.effects.items():
                try:
                    self._predict(effect, model, name, batch, differs)
                except F3Error as error:
                    effect.problem = str(error)
        found.rows += len(batch)

    def _predict(self, effect: Effect, model_name: str, name: str, batch: Batch, differs: Mask) -> None:
        model = self._offline.registry.model(model_name)
        if not batch.served.keys() >= set(model.features):
            return
        if differs.any():
            live = {it: batch.column(it).filter(differs) for it in model.features}
            shadow = live | {name: batch.column(shadow_column(name)).filter(differs)}
            changes = np.abs(model.predict(shadow) - model.predict(live))
            changes = changes.reshape(len(changes), -1).max(axis=1)
            effect.total, effect.greatest = effect.total + changes.sum(), max(effect.greatest, changes.max())
        effect.rows += len(batch)

    def _timed(self, release: Release, batch: Batch) -> tuple[float, float]:
        """Replays logged calls both ways in turn. The best of a few tries leaves out what else the machine does."""
        live, shadow = self._offline.configs(batch.served), make_config(f"_{release.digest}", release.config.nodes[-1])
        runtime = self._offline.running([*live.values(), shadow])
        both = tuple(live), (*(name for name in live if name != release.feature), shadow.name)
        seconds, deadline = [], time.monotonic() + _SECONDS_TO_TIME
        for request, candidates in _calls(batch):
            tries = np.empty((_REPEATS, len(both)))
            for place in np.ndindex(tries.shape):
                start = time.perf_counter()
                scores = runtime.score(request, candidates, time=batch.header.time, features=both[place[1]])
                tries[place] = time.perf_counter() - start
            if not scores.failures.keys().isdisjoint([release.feature, shadow.name]):
                return np.nan, np.nan
            seconds.append(tries.min(axis=0))
            if time.monotonic() > deadline:
                break
        before, after = np.transpose(seconds)
        return float(np.median(before)), float(np.median(after - before))


def _calls(batch: Batch) -> Iterator[tuple[dict[str, Any], dict[str, list[Any]] | None]]:
    """A field that is the same in all rows of a call counts as the request's."""
    ids = batch.column(CALL).to_numpy()
    for id_ in np.unique(ids)[:_TIMED_CALLS]:
        fields = batch.requests.filter(ids == id_).to_pydict()
        varying = {name: values for name, values in fields.items() if values.count(values[0]) < len(values)}
        yield {name: values[0] for name, values in fields.items() if name not in varying}, varying or None


def _with_some(kept: pa.Array | None, seen: int, values: pa.Array) -> pa.Array:
    """An even sample of the `seen` rows that `kept` stands for and of these."""
    share = min(_KEPT_VALUES / (seen + len(values)), 1)
    new = comparable(values.take(evenly(len(values), max(round(share * len(values)), 1))))
    if kept is None:
        return new
    return pa.concat_arrays([kept.take(evenly(len(kept), max(round(share * seen), 1))), new])

"""Computes the shadows of calls that have been answered."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from f3nb.data.values import Mask
from f3nb.errors import F3Error
from f3nb.runtime import Scores, quota
from f3nb.runtime.shadows import label
from f3nb.serving.engine.engine import Engine
from f3nb.serving.log.calls import Call, Shadowed
from f3nb.serving.log.counters import Counters
from f3nb.serving.settings import MAX_VALUES


class Shadower:
    def __init__(self, engine: Engine, counters: Counters) -> None:
        self._engine, self._counter = engine, counters.shadows
        # By digest, why a shadow failed on the last call that it was computed for.
        self._failures: Mapping[str, str] = {}

    def failures(self) -> dict[str, str]:
        shadows, known = self._engine.shadows, self._failures
        of_calls = {name: known[it.digest] for name, it in shadows.configs.items() if it.digest in known}
        return of_calls | dict(shadows.failures)

    def compute(self, call: Call) -> dict[str, Shadowed]:
        """All of them, though with values only for those whose live version the call returned, or that have none."""
        shadows, live, returned = self._engine.shadows, call.served.plan.configs, call.scores._values.layout

        def is_wanted(name: str) -> bool:
            return name not in live or name in returned.typed_names or name in returned.dense_positions

        scores, error_of_all = None, ""
        if any(map(is_wanted, shadows.running)):
            try:
                with quota.limit(MAX_VALUES):
                    quota.charge(call.rows * len(shadows.configs))
                    shadows, scores = self._engine.score_shadows(call.request, call.candidates)
            except Exception as error:
                error_of_all = str(error) if isinstance(error, F3Error) else repr(error)
        found = {name: Shadowed(config) for name, config in shadows.configs.items()}
        digests = {config.digest for config in shadows.configs.values()}
        failures = {digest: reason for digest, reason in self._failures.items() if digest in digests}
        counts = dict.fromkeys(("computed", "stale", "failed"), 0)
        for name in filter(is_wanted, found):
            config = shadows.configs[name]
            if scores is None or name in shadows.failures or label(config) in scores.failures:
                failures[config.digest] = scores.failures.get(label(config), "") if scores else error_of_all
                counts["failed"] += call.rows
                continue
            failures.pop(config.digest, None)
            stale = _differs(call.scores, scores, name, call.rows) if name in live else None
            found[name] = Shadowed(config, scores._values.arrow(label(config)), stale)
            counts["stale"] += (count := 0 if stale is None else int(stale.sum()))
            counts["computed"] += call.rows - count
        self._failures = {digest: reason for digest, reason in failures.items() if reason}
        for outcome, count in counts.items():
            if count:
                self._counter.labels(outcome).inc(count)
        return found


def _differs(served: Scores, later: Scores, name: str, rows: int) -> Mask | None:
    """The rows in which a live feature no longer has its served value, if there are any."""
    old, new = _column(served, name), _column(later, name)
    if old is not None and new is not None and old.equals(new):
        return None
    if old is None or new is None:
        return np.ones(rows, np.bool_)
    return np.array([one != other for one, other in zip(old.to_pylist(), new.to_pylist(), strict=True)])


def _column(scores: Scores, name: str) -> pa.Array | None:
    """Without repeating every shared feature for every row."""
    values = scores._values
    if name in values.layout.typed_names:
        return values.arrow(name)
    if (place := values.layout.dense_positions.get(name)) is None:
        return None
    split, (shared, own) = values.split, values.parts
    if split.varies[place]:
        return pa.array(own[split.candidate_places.searchsorted(place)], from_pandas=True)
    return pa.array(np.full(own.shape[1], shared[split.shared_places.searchsorted(place)]), from_pandas=True)

"""A logged call, as it is handed over and as it waits to be written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from f3nb.data.values import Floats, Mask, Times
from f3nb.ir.config import Config
from f3nb.plan import Plan
from f3nb.plan.layout import Layout, Split
from f3nb.runtime import Scores
from f3nb.serving.engine.newest import Newest
from f3nb.serving.engine.served import Served
from f3nb.serving.log.fields import Field

# In bytes, at most: what a call, an array, a failure's name in a row, and a byte of JSON take in memory.
_CALL, _ARRAY, _NAME, _JSON_AS_OBJECTS, _JSON_AS_COLUMNS = 4096, 512, 64, 32, 4


class Call(NamedTuple):
    """Only references to what the score has made anyway."""

    # With the time parsed.
    request: Mapping[str, Any]
    candidates: Mapping[str, Any] | None
    rows: int
    scores: Scores
    served: Served
    position: int
    newest: Mapping[str, Newest]
    horizons: Mapping[str, int]
    logged_at: int

    def features(self) -> Features:
        scores, served, values = self.scores, self.served, self.scores._values
        layout = values.layout
        failed = {name for name, reason in scores.failures.items() if reason != served.held_back.get(name)}
        typed = {name: values.arrow(name) for name in layout.typed_names}
        failed.update(name for name in served.null if name in typed or name in layout.dense_positions)
        shared, own = values.parts
        return Features(layout, values.split, shared, own, typed, frozenset(failed))

    def size(self, values: int, shadows: int, time: str) -> int:
        """An upper estimate of its bytes, until it is written. `values` is how many the reply was charged for."""
        shared, own = (len(orjson.dumps(without(it or {}, time))) for it in (self.request, self.candidates))
        failures, layout = len(self.scores.failures) + len(self.served.null), self.scores._values.layout
        of_fields = _JSON_AS_OBJECTS * (shared + own) + _JSON_AS_COLUMNS * shared * self.rows
        arrays = len(layout.names) - len(layout.dense_names) + shadows
        return _CALL + 8 * values + of_fields + _NAME * (failures + shadows) * self.rows + _ARRAY * arrays


def without(fields: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {other: value for other, value in fields.items() if other != name}


def times_of(request: Mapping[str, Any], candidates: Mapping[str, Any] | None, time: str) -> Times:
    """One for each row, or one for all."""
    return np.array([request[time].value]) if time in request else np.asarray((candidates or {})[time]).view(np.int64)


class Shadowed(NamedTuple):
    config: Config
    # None if it was not computed for any row.
    values: pa.Array | None = None
    # The rows for which it saw other events than the call did, if there are any.
    stale: Mask | None = None


class Features(NamedTuple):
    """The served values, without the buffers and texts that they were made from."""

    layout: Layout
    split: Split
    shared: Floats
    own: Floats
    typed: Mapping[str, pa.Array]
    # Those that have no value.
    failed: frozenset[str]


class Entry(NamedTuple):
    id: int
    rows: int
    size: int
    plan: Plan
    times: Times
    fields: Mapping[str, Field]
    features: Features
    shadows: Mapping[str, Shadowed]
    # The columns that say what the call could see, and the time of each.
    seen: Mapping[str, int]
    position: int
    logged_at: int

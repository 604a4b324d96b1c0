"""What a reply of /score holds, whatever its format. docs/reference/server.md specifies the formats."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.concurrency import cached_property
from f3nb.data.values import Floats
from f3nb.ir.types import FLOAT
from f3nb.plan import Plan
from f3nb.runtime import Scores
from f3nb.runtime.calls.scoring import narrowed

JSON: Final = "application/json"
ARROW: Final = "application/vnd.apache.arrow.stream"
Chunks: TypeAlias = list[bytes | memoryview]
_KEPT_SPLITS: Final = 16


class Predictions(NamedTuple):
    values: Floats
    classes: Sequence[Any] | None


class Columns:
    """The names in a reply, which are the same for every call with one plan and selection."""

    def __init__(self, plan_id: str, selected: Plan) -> None:
        configs = selected.configs
        self.plan_id, self.names = plan_id, selected.features
        self.dense_names = tuple(name for name in self.names if configs[name].type == FLOAT)
        self.other_names = tuple(name for name in self.names if configs[name].type != FLOAT)
        # Arrow streams without their floats, by all else that they depend on.
        self.frames: dict[Hashable, Any] = {}
        self._splits: dict[int, SplitNames] = {}

    def split(self, shared_names: tuple[str, ...], candidate_names: tuple[str, ...]) -> SplitNames:
        """The runtime gives one tuple for requests of one shape, so no name has to be looked at."""
        if (split := self._splits.get(id(shared_names))) is None:
            if len(self._splits) >= _KEPT_SPLITS:
                self._splits.clear()
                self.frames.clear()
            split = self._splits[id(shared_names)] = SplitNames(
                shared_names, candidate_names, self.other_names, self.names
            )
        return split

    @cached_property
    def arrow_plan_id(self) -> pa.Array:
        return pa.array([self.plan_id], pa.string())

    @cached_property
    def arrow_names(self) -> pa.Array:
        return pa.array(self.dense_names, pa.string())

    @cached_property
    def json_parts(self) -> list[bytes]:
        """The inside of the object `features`, with a gap for the values at each odd place."""
        parts = [part for name in self.names for part in (b"],%s:[" % orjson.dumps(name), b"")]
        return [parts[0][2:], *parts[1:], b"]"] if parts else []


class SplitNames:
    """Which float features all candidates share."""

    def __init__(
        self, shared: tuple[str, ...], candidate: tuple[str, ...], other: tuple[str, ...], names: tuple[str, ...]
    ) -> None:
        self.shared_names, self.candidate_names, self._other_names, self._names = shared, candidate, other, names

    @cached_property
    def id(self) -> str:
        """Follows from the names alone, so replicas agree on it, and a deploy that keeps them keeps it."""
        return hashlib.sha256(orjson.dumps([self.shared_names, self.candidate_names])).hexdigest()[:32]

    @cached_property
    def arrow_names(self) -> tuple[pa.Array, pa.Array]:
        return pa.array(self.shared_names, pa.string()), pa.array(self.candidate_names, pa.string())

    @cached_property
    def places(self) -> list[int] | None:
        """Where each feature lies among the shared ones, the candidates' and the others. None if they are in order."""
        apart = self.shared_names + self.candidate_names + self._other_names
        places = {name: place for place, name in enumerate(apart)}
        return None if apart == self._names else [places[name] for name in self._names]


class Compact(NamedTuple):
    """The float features of a compact reply."""

    split: SplitNames
    shared: NDArray[np.floating[Any]]
    # A row for each feature.
    candidates: NDArray[np.floating[Any]]
    has_names: bool


class Reply(NamedTuple):
    scores: Scores
    rows: int
    columns: Columns
    failures: Mapping[str, str]
    predictions: Predictions | None
    position: int

    def compact(self, dtype: Literal["float64", "float32"] = "float64", known: str | None = None) -> Compact:
        """`known` is the ID of the split whose names the caller has."""
        values = self.scores.compact()
        split = self.columns.split(values.shared_names, values.candidate_names)
        shared, candidates = np.ascontiguousarray(values.shared), np.ascontiguousarray(values.candidates.T)
        if dtype == "float32" and shared.itemsize == 8:  # They were scored for a model, or for the log.
            shared, candidates = narrowed(shared), narrowed(candidates.ravel()).reshape(candidates.shape)
        return Compact(split, shared, candidates, known is None or known != split.id)

    def other(self, name: str) -> pa.Array:
        """`scores[name]` would go through pandas, and `to_arrow` would also convert every float feature."""
        return self.scores._values.arrow(name)

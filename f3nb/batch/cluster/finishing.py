"""The last step: from a chunk's requests and all their answers to rows of the result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from f3nb.batch.cluster.evaluation import Evaluator
from f3nb.batch.cluster.payloads import Parcels
from f3nb.batch.cluster.streams import Addressed
from f3nb.batch.feature_columns import Chunk, Reach
from f3nb.data import arrow_to_pandas


@dataclass(frozen=True)
class Finisher:
    top: Evaluator
    # The features that `top` lacks, each with the answer that it is.
    copies: Mapping[str, str]
    # Every feature without rows, in order.
    empty: Mapping[str, pa.Array]

    def chunk(self, parcels: Parcels) -> tuple[Chunk, int]:
        """With the position of its first row."""
        [(requests, answers, features)] = self.top.run(parcels)
        if not len(requests.fields):
            return Chunk(requests.stored, self.empty), requests.start
        for name, answer in self.copies.items():
            features[name] = pa.array(answers[answer], from_pandas=True)
        return Chunk(requests.stored, {name: features[name] for name in self.empty}), requests.start


def finish_chunk(parcels: Parcels, finisher: Finisher) -> Addressed:
    return [(0, finisher.chunk(parcels)[0])]


def find_reaches(parcels: Parcels, finisher: Finisher, names: Sequence[str]) -> Addressed:
    features = finisher.chunk(parcels)[0].features
    return [(0, [Reach.of(features[name]) for name in names])]


def finish_frame(parcels: Parcels, finisher: Finisher, reaches: Mapping[str, Reach]) -> pd.DataFrame:
    return to_pandas(*finisher.chunk(parcels), reaches)


def to_pandas(chunk: Chunk, start: int, reaches: Mapping[str, Reach]) -> pd.DataFrame:
    """With types that do not depend on the chunk's values."""
    requests = chunk.requests
    if isinstance(requests, pa.Table):
        columns = {name: _as_stored(requests[name]) for name in requests.schema.names}
        requests = pd.DataFrame(columns, index=pd.RangeIndex(start, start + len(requests)), copy=False)
    features = {
        name: arrow_to_pandas(reaches[name].cast(array) if name in reaches else array)
        for name, array in chunk.features.items()
    }
    return pd.concat([requests, pd.DataFrame(features, index=requests.index)], axis="columns")


def _as_stored(column: pa.ChunkedArray) -> Any:
    keeps_type = pa.types.is_timestamp(column.type) or pa.types.is_floating(column.type)
    return column.to_pandas().array if keeps_type else arrow_to_pandas(column)

"""The requests that features are tried on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from f3nb.data import arrow_to_pandas, open_dataset
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.node import source_name, time_column
from f3nb.ir.reads import reads_of
from f3nb.language.declaration import Declaration
from f3nb.notebook.derived_columns import DerivedColumns
from f3nb.notebook.power import Label

MOST_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Requests:
    frame: pd.DataFrame
    time: str
    label: str | None
    origin: str
    # How many rows there were before thinning.
    total: int
    # What the user calls each row. The frame's own index counts from 0, as `--row` does.
    index: pd.Index
    # Where each row lay before thinning, and the source of events that they are from, if those stand in for requests.
    positions: NDArray[np.int64]
    events: str | None = None

    def __str__(self) -> str:
        share = "" if len(self.frame) == self.total else f"{len(self.frame):,} of "
        return f"{share}{self.total:,} {'row' if self.total == 1 else 'rows'} of {self.origin}"

    @cached_property
    def labels(self) -> Label | None:
        return None if self.label is None else Label(self.label, self.frame[self.label])

    def rows(self, positions: Sequence[int], columns: Sequence[str]) -> pd.DataFrame:
        return self.frame[columns].iloc[positions].set_axis(self.index[positions])

    def with_fields(self, names: Iterable[str]) -> Requests:
        """Gives each nested field among these, such as "order.total", a column of its own."""
        dataset = open_dataset(self.frame, name=self.origin)
        nested = sorted({dataset.resolve(name) for name in names if dataset.has(name)} - {*dataset.names})
        columns = {name: arrow_to_pandas(dataset.array(name)) for name in nested}
        return replace(self, frame=self.frame.assign(**columns)) if nested else self

    def with_column(self, name: str, values: pd.Series) -> Requests:
        return replace(self, frame=pd.concat([self.frame, values.rename(name)], axis="columns"))

    @property
    def index_title(self) -> str:
        """For an index without a name: "row" only where it is the number that `--row` takes."""
        return "row" if self.index.equals(self.frame.index) else "index"


def thinned(count: int, most: int = MOST_ROWS) -> NDArray[np.int64]:
    """At most `most` positions, evenly spread, so that a card stays quick and the same rows are chosen every time."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def from_frame(data: Any, origin: str, time: str, label: str | None = None, most: int = MOST_ROWS) -> Requests:
    dataset = open_dataset(data, name=origin, time=time)
    if not len(dataset):
        raise DataError(f"There are no rows in {origin}, so there is nothing to try a feature on. Give some.")
    label = None if label is None else dataset.resolve(label)
    frame = dataset.to_pandas().set_axis(dataset.names, axis="columns")
    positions = thinned(len(frame), most)
    frame, time = frame.iloc[positions], dataset.resolve(time)
    requests = Requests(frame.reset_index(drop=True), time, label, origin, len(dataset), frame.index, positions)
    return requests if label is None else requests.with_fields([label])


def stand_in(config: Config, sources: Mapping[str, Declaration], derived: DerivedColumns) -> Declaration:
    """The source whose rows serve as requests when there is no sample: the feature's own, if it has the fields."""
    needed = reads_of(config.nodes)
    # Before those that it reads only through a derived column.
    direct = {source_name(node) for node in config.nodes if node.per_request and node.source}
    own = [sources[name] for name in sorted(needed.sources, key=lambda name: name not in direct) if name in sources]
    timed = [source for source in [*own, *sources.values()] if time_column(source.node)]
    timed.sort(key=lambda source: source.node.type != types.EVENTS)

    def has(source: Declaration, field: str) -> bool:
        return source.dataset.has(field) or derived.as_field(field, source.name, config) is not None

    fitting = [source for source in [*timed, *own] if all(has(source, field) for field in needed.fields)]
    if choices := fitting or own or timed:
        return choices[0]
    raise DataError(f"There are no requests to try {config.name!r} on. Name a frame of them with %f3sample FRAME.")


def from_source(source: Declaration) -> Requests:
    origin = f"source {source.name!r}"
    if time := time_column(source.node):
        return replace(from_frame(source.dataset, origin, time), events=source.name)
    # A table without time is always true, so any moment will do.
    rows, time = source.dataset.to_pandas(), "request time"
    return from_frame(rows.assign(**{time: pd.Timestamp(0, tz="UTC")}), origin, time)

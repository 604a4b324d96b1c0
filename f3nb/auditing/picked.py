"""One row of each of some logged calls, which stand for the traffic."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Final

import numpy as np
import pyarrow as pa

from f3nb.auditing.batches import Batch, Request, merged
from f3nb.auditing.calls import Period
from f3nb.data import Dataset, open_dataset
from f3nb.data.values import Times
from f3nb.ir.config import Config
from f3nb.release import Registry
from f3nb.release.histories import releases_of
from f3nb.traffic.layout import Version, newest_column
from f3nb.traffic.shifts import comparable

_LAST_ROWS: Final = 5


class LastRows:
    """The newest few rows of each batch, as examples of what any version served."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = [
            replace(it, table=it.table.take(np.argsort(it.times, kind="stable")[::-1][:_LAST_ROWS])) for it in batches
        ]

    def served_by(self, config: Config) -> list[tuple[Request, Any]]:
        """Requests and their values, newest first."""
        rows = [
            (batch, row)
            for batch in self._batches
            if (version := batch.served.get(config.name)) and version.digest == config.digest
            for row in range(len(batch))
        ]
        rows.sort(key=lambda it: -it[0].times[it[1]])
        return [(batch.request(row), batch.column(config.name)[row].as_py()) for batch, row in rows[:_LAST_ROWS]]


class Picked:
    def __init__(self, batches: Iterable[Batch], period: Period, registry: Registry) -> None:
        self._batches = sorted(merged(filter(len, batches)), key=lambda batch: batch.times.max())
        # The version of each feature that served last, if it served recently.
        self.versions: dict[str, Version] = {}
        # One that never gave a value, and that the registry lacks, stood in for a config that did not load.
        real = {it.digest for batch in self._batches for it in batch.served.values()}
        asked = {it.digest for batch in self._batches for it in batch.header.features.values()}
        real.update(releases_of(registry, asked - real))
        for batch in self._batches:
            if batch.times.max() >= period.since:
                self.versions |= {name: it for name, it in batch.header.features.items() if it.digest in real}

    def last_rows(self) -> LastRows:
        return LastRows(self._batches)

    def feature(self, name: str) -> tuple[Times, pa.Array]:
        """From every version with the same computation. Where it failed, it is null."""

        def read(batch: Batch) -> pa.Array | None:
            version = batch.header.features.get(name)
            return comparable(batch.column(name)) if version and version.id == self.versions[name].id else None

        return self._joined(read)

    def fields(self, readers: Iterable[str], field: Callable[[Dataset], pa.Array | None]) -> tuple[Times, pa.Array]:
        """One field, in the calls that asked for any of its readers. It is null where `field` finds none."""

        def read(batch: Batch) -> pa.Array | None:
            if batch.header.features.keys().isdisjoint(readers):
                return None
            return pa.nulls(len(batch)) if (values := field(open_dataset(batch.requests))) is None else values

        return self._joined(read)

    def newest(self, source: str) -> tuple[Times, Times]:
        """The calls' times, in order, and those of the newest row that they could see."""

        def read(batch: Batch) -> pa.Array | None:
            return None if (times := batch.optional_times(newest_column(source))) is None else pa.array(times)

        times, newest = self._joined(read)
        order = np.argsort(times, kind="stable")
        return times[order], newest.cast(pa.int64()).to_numpy()[order]

    def _joined(self, read: Callable[[Batch], pa.Array | None]) -> tuple[Times, pa.Array]:
        parts = [(batch.times, values) for batch in self._batches if (values := read(batch)) is not None]
        type_ = next((values.type for _, values in parts if values.type != pa.null()), pa.float64())
        arrays = [pa.array([], type_), *(values.cast(type_) for _, values in parts)]
        return np.concatenate([np.empty(0, np.int64), *(times for times, _ in parts)]), pa.concat_arrays(arrays)

"""Computing beside the askers: from their own columns and the answers that have come back to them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.batch.arrow_runtime import ArrowRuntime
from f3nb.batch.cluster.parts import Part
from f3nb.batch.cluster.payloads import Answers, Askers, Layout, Parcels
from f3nb.batch.feature_columns import concatenate
from f3nb.batch.local import row_from
from f3nb.batch.packing import PackedColumn, Reads, field_reads, join, pack, unpack
from f3nb.errors import DataError


def unsteady(subject: str) -> DataError:
    return DataError(
        f"The rows of {subject} changed from one reading to the next. Leave their files alone while the backfill runs, "
        "and write a Dask DataFrame whose rows have no fixed order (after a merge or shuffle) to Parquet first."
    )


@dataclass(frozen=True)
class Evaluator:
    """Runs values that read no source on chunks of askers."""

    part: Part
    subject: str
    time: str
    # Of the groups whose answers it takes, by number.
    layouts: Mapping[int, Layout]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _runtime(self) -> ArrowRuntime:
        return ArrowRuntime(self.part.plan(), {}, threads=1)

    @cached_property
    def _fields(self) -> set[str]:
        return {name for name, _ in field_reads(self.part.probed.nodes)}

    def run(self, parcels: Parcels) -> Iterator[tuple[Askers, dict[str, Any], dict[str, Any]]]:
        """Each chunk's askers, its answers by name, and its values."""
        chunks: list[Askers] = []
        answered: dict[tuple[int, int], list[Answers]] = {}
        for parcel in parcels:
            if isinstance(parcel, Askers):
                chunks.append(parcel)
            elif parcel.group in self.layouts:
                answered.setdefault((parcel.chunk, parcel.group), []).append(parcel)
        for askers in chunks:
            answers: dict[str, Any] = {}
            for group, layout in self.layouts.items():
                parts = answered.pop((askers.chunk, group), [])
                if {part.stamp for part in parts} != ({askers.stamp} if len(askers.fields) else set()):
                    raise unsteady(self.subject)
                answers |= _in_order(parts, layout, askers) if parts else dict.fromkeys(layout.names, pa.nulls(0))
            yield askers, answers, self._values(askers, answers)

    def _values(self, askers: Askers, answers: Mapping[str, Any]) -> dict[str, Any]:
        if not self.part.probed.features:
            return {}
        read = {name: answers[name] for name in self._fields.intersection(answers)}
        dataset = unpack(askers.fields, self.subject, partial(row_from, askers.start), read)
        values = self._runtime.arrays(dataset, self.time)
        return values | {name: _exact(*values[name].flatten()) for name in self.part.exact}


class Projection(NamedTuple):
    """Some of the askers' own columns, answers and computed values."""

    evaluator: Evaluator
    reads: Reads

    def run(self, parcels: Parcels) -> Iterator[tuple[Askers, pa.Table]]:
        for askers, answers, values in self.evaluator.run(parcels):
            added = answers | values
            more = {name: added[name] for name, _ in self.reads if name in added}
            yield askers, pack(unpack(askers.fields, self.evaluator.subject, more=more), self.reads)


def _in_order(parts: Sequence[Answers], layout: Layout, askers: Askers) -> dict[str, Any]:
    columns = np.empty((parts[0].floats.shape[1], len(askers.fields)))
    for part in parts:
        columns[:, part.positions - askers.start] = part.floats.T
    floats, highs, lows = np.split(columns, np.cumsum([len(layout.floats), len(layout.numbers)]))
    answers: dict[str, Any] = dict(zip(layout.floats, floats, strict=True))
    answers |= zip(layout.numbers, map(_exact, highs, lows), strict=True)
    if layout.others or layout.lists:
        order = np.argsort(np.concatenate([part.positions for part in parts]))
        for position, name in enumerate(layout.others):
            answers[name] = concatenate([part.others[position] for part in parts]).take(order)
        if layout.lists:
            lists = join([part.lists for part in parts]).take(order)
            answers |= {name: PackedColumn.of(lists, name) for name in layout.lists}
    return answers


def _exact(high: Any, low: Any) -> PackedColumn:
    """The low part of a null is arbitrary."""
    return PackedColumn(pa.chunked_array([high]), pa.chunked_array([np.where(np.isnan(high), 0.0, low)]))

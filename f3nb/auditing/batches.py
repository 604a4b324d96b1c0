"""A log's rows, in batches that one backfill can compute."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data.values import NO_TIME, Mask, Times
from f3nb.traffic.files import LogFile
from f3nb.traffic.layout import CALL, FAILED, UNASKED, Header, Version, shadow_column

_MOST_VALUES: Final = 2**24


class Request(NamedTuple):
    """One logged row's fields, and the name of the one that holds its time."""

    fields: Mapping[str, Any]
    time: str


@dataclass(frozen=True)
class Batch:
    # With only the features and shadows that these calls asked for.
    header: Header
    table: pa.Table
    # The column of each of the requests' fields.
    fields: Mapping[str, str]
    # The columns that hold no value in any of these rows.
    failed: frozenset[str]

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @cached_property
    def served(self) -> dict[str, Version]:
        return {name: version for name, version in self.header.features.items() if name not in self.failed}

    @cached_property
    def requests(self) -> pa.Table:
        return self.table.select(list(self.fields.values())).rename_columns(list(self.fields))

    @cached_property
    def times(self) -> Times:
        return as_times(self.requests[self.header.time])

    def column(self, name: str) -> pa.Array:
        return self.table[name].combine_chunks()

    def optional_times(self, column: str) -> Times | None:
        return as_times(self.table[column]) if self.table.schema.get_field_index(column) >= 0 else None

    def where(self, keep: Mask) -> Batch:
        return self if keep.all() else replace(self, table=self.table.filter(keep))

    def request(self, row: int) -> Request:
        return Request(self.requests.slice(row, 1).to_pylist()[0], self.header.time)

    def one_row_of(self, calls: Times, random: np.random.Generator) -> Batch:
        """Of each of these calls. The rows of one call share most values, so more would only seem to tell more."""
        own, keep = self.column(CALL).to_numpy(), np.zeros(len(self), np.bool_)
        rows = random.permutation(np.flatnonzero(np.isin(own, calls)))
        keep[rows[np.unique(own[rows], return_index=True)[1]]] = True
        return self.where(keep)


def as_times(column: pa.ChunkedArray) -> Times:
    times: Times = column.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    return times


def read_batches(files: Iterable[LogFile]) -> Iterator[Batch]:
    """Those of one file each."""
    header = metadata = None
    for file in files:
        if (table := file.read()) is None or not table.num_rows:
            continue
        if header is None or table.schema.metadata != metadata:
            header, metadata = file.header_of(table.schema), table.schema.metadata
        failed, unasked = (table[name].combine_chunks().cast(pa.list_(pa.string())) for name in (FAILED, UNASKED))
        kinds = pc.binary_join_element_wise(pc.binary_join(failed, " "), pc.binary_join(unasked, " "), "/")
        kinds, fields = kinds.dictionary_encode(), header.fields_among(table.schema.names)
        for at, kind in enumerate(kinds.dictionary.to_pylist()):
            without_values, not_asked = (frozenset(names.split()) for names in kind.split("/"))
            batch = Batch(_without(header, not_asked), table, fields, without_values)
            yield batch.where(kinds.indices.to_numpy() == at)


def _without(header: Header, columns: frozenset[str]) -> Header:
    features = {name: it for name, it in header.features.items() if name not in columns}
    shadows = {name: it for name, it in header.shadows.items() if shadow_column(name) not in columns}
    return replace(header, features=features, shadows=shadows)


def merged(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same rows in fewer batches, with a bounded number of values held at once."""
    groups: list[list[Batch]] = []
    values = 0
    for batch in batches:
        if (group := next((it for it in groups if _fit(it[0], batch)), None)) is None:
            groups.append(group := [])
        group.append(batch)
        if (values := values + len(batch) * batch.table.num_columns) >= _MOST_VALUES:
            yield from map(_joined, groups)
            groups, values = [], 0
    yield from map(_joined, groups)


def _fit(one: Batch, other: Batch) -> bool:
    return (one.failed, one.header, one.table.schema) == (other.failed, other.header, other.table.schema)


def _joined(group: list[Batch]) -> Batch:
    return replace(group[0], table=pa.concat_tables([batch.table for batch in group]).combine_chunks())

"""A backfill on one machine: the sources are held in memory, while requests and results stream through."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from f3nb.batch.arrow_runtime import ArrowRuntime
from f3nb.batch.feature_columns import Chunk, chunk_bytes, roots
from f3nb.batch.inputs import REQUESTS, Input, check_names, needed_sources, open_input, source_subject
from f3nb.batch.packing import Reads, join, request_reads, unpack
from f3nb.batch.sizes import Sizes, measure
from f3nb.batch.vector_lengths import VectorLengths, require_one_length
from f3nb.data import Dataset
from f3nb.data.columns.lists import is_list_type
from f3nb.data.context import TimeOptions
from f3nb.plan import Plan


class LocalJob:
    def __init__(
        self,
        plan: Plan,
        data: Mapping[str, Any],
        requests: Any,
        time: str,
        options: TimeOptions,
        chunk_mb: float | None,
    ) -> None:
        budget = chunk_bytes(chunk_mb)
        reads = needed_sources(plan, data)
        sources = {name: open_input(data[name], source_subject(name), options) for name in reads}
        given = open_input(requests, REQUESTS, options)
        check_names(plan, {name: source.head for name, source in sources.items()}, given.head, time)

        self._plan, self._time, self._budget, self._sizes = plan, time, budget, Sizes(plan)
        self._fields = request_reads(plan.nodes, time)
        self._pieces = given.pieces(self._fields, budget, stored=True)
        self._runtime = ArrowRuntime(plan, {name: self._load(each, reads[name]) for name, each in sources.items()})
        self.rows = sum(piece.length for piece in self._pieces)

    def chunks(self) -> Iterator[Chunk]:
        done = 0
        for piece in self._pieces:
            for fields, stored in piece.read():
                self._sizes.add([measure(fields, self._sizes.to_measure(self._fields))])
                step = max(1, self._budget // max(1, self._sizes.row_bytes(roots(self._plan))))
                for start in range(0, max(1, len(fields)), step):
                    requests = unpack(fields.slice(start, step), REQUESTS, partial(row_from, done))
                    yield Chunk(stored.slice(start, step), self._runtime.arrays(requests, self._time))
                    done += len(requests)

    def _load(self, source: Input, reads: Reads) -> Dataset:
        """Only the columns that the plan reads."""
        parts = [packed for piece in source.pieces(reads, self._budget) for packed, _ in piece.read()]
        require_one_length(map(VectorLengths.noted_in, parts))
        self._sizes.add(measure(part, self._sizes.to_measure(reads)) for part in parts)
        rows = join(parts)
        # The runtime reads lists where they lie, so it would otherwise keep them both in parts and joined.
        columns = [column.combine_chunks() if is_list_type(column.type) else column for column in rows.columns]
        return unpack(pa.table(columns, rows.schema.names), source.head.name)


def row_from(start: int, row: int) -> str:
    return f"row {start + row}"

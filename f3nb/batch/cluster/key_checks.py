"""Refuses keys that have too many rows, and names them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Final

import numpy as np
import pyarrow as pa

from f3nb.batch.cluster.connection import Capacity, limit_for_key
from f3nb.batch.cluster.groups import Group
from f3nb.batch.cluster.payloads import Block, Questions
from f3nb.batch.cluster.routes import Integers, slots_of
from f3nb.batch.cluster.streams import Addressed, Stream, collect
from f3nb.batch.packing import Reads, unpack
from f3nb.errors import DataError
from f3nb.ir.node import source_name

_HEAVIEST_KEPT: Final = 16


def require_keys_fit(group: Group, events: Stream, rows: Integers, row_bytes: float, capacity: Capacity) -> None:
    """Before any worker runs out of memory on it. `rows` counts the events in each slot."""
    crowded = np.flatnonzero(rows * row_bytes > capacity.key_bytes)
    if not len(crowded):
        return
    source = repr(source_name(group.source))
    if group.key:
        [[counts]] = collect([events.map(_count_keys, group.key, group.labels, crowded).total()])
        [(key, count)] = counts.most_common(1)
        subject, fix = f"The key {key} of source {source} has", "set that key to null if it stands for no one"
    else:
        count = int(rows.sum())
        subject, fix = f"by() with no key makes one key of all of source {source}, which has", "give by() a key"
    if count * row_bytes > capacity.key_bytes:
        needed = limit_for_key(count * row_bytes)
        raise DataError(
            f"{subject} {count:,} rows, and one key's history must fit one worker. It needs a memory limit of about "
            f"{needed / 1e6:,.0f} MB, but a worker has {capacity.worker_bytes / 1e6:,.0f} MB. "
            f"Use larger workers, or {fix}. Feature {group.feature!r} reads it."
        )


def require_unique_keys(rows: pa.Table, key: Reads, source: str) -> None:
    """The runtime would refuse too, but with row numbers that mean nothing after a shuffle."""
    for spelled, count in _heaviest_keys(rows, key, [name for name, _ in key]).items():
        if count > 1:
            raise DataError(
                f"Table {source!r} has the key {spelled} in {count:,} rows. Keep one, or declare the table with time=."
            )


def _count_keys(blocks: Iterable[Block | Questions], key: Reads, labels: Sequence[str], slots: Integers) -> Addressed:
    for block in blocks:
        yield 0, _heaviest_keys(block.packed.filter(np.isin(slots_of(block.packed, key), slots)), key, labels)


def _heaviest_keys(rows: pa.Table, key: Reads, labels: Sequence[str]) -> Counter[str]:
    names = [name for name, _ in key]
    parts = [label for label in rows.schema.names if label.partition(":")[2] in names]
    # By position, since a column could have the name that Arrow gives to the count.
    positions = list(map(str, range(len(names))))
    values = unpack(rows.select(parts), "").to_arrow().select(names).rename_columns(positions)
    counts = values.group_by(positions, use_threads=False).aggregate([([], "count_all")])
    heaviest = counts.sort_by([("count_all", "descending")]).slice(0, _HEAVIEST_KEPT).to_pylist()
    return Counter(
        {", ".join(map(_spell, labels, [row[at] for at in positions])): row["count_all"] for row in heaviest}
    )


def _spell(name: str, value: Any) -> str:
    return f"{name}={value!r}" if isinstance(value, str) else f"{name}={value}"

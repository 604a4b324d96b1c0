"""The rows that checks run on, and their stored form: a Parquet file for each table, and JSON that lists them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from f3nb.data import open_dataset
from f3nb.errors import DataError
from f3nb.ir.types import FLOAT, ListOf
from f3nb.release.store.blobs import blob_id
from f3nb.release.store.stored_rows import from_parquet, read_as, to_parquet

FORMAT = 1


class Sample:
    """Request rows, the sources' rows, and the names of the requests' time and label columns."""

    def __init__(self, requests: Any, data: Mapping[str, Any], time: str = "ts", label: str | None = None) -> None:
        if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
            raise DataError('data must map source names to their rows, as in {"clicks": frame}.')
        if not isinstance(time, str) or not isinstance(label, str | None):
            raise DataError('time and label must be names of columns of the requests, as in label="clicked".')
        self.requests = open_dataset(requests, name="the sample's requests", time=time)
        self.data = {name: open_dataset(rows, name=f"source {name!r}") for name, rows in data.items()}
        self.time = self.requests.resolve(time)
        self.label = None if label is None else self.requests.resolve(label)
        if not len(self.requests):
            raise DataError("There are no request rows, so no check could fail. Give some.")
        # Refused now, since either would otherwise reject every release that is checked on this sample.
        self.requests.times(self.time)
        if self.label is not None and isinstance(self.requests.type_of(self.label), ListOf):
            raise self.requests.context_of(self.label).error("holds lists. Name a label with one value for each row.")

    def field(self, name: str, type_: str | None = None) -> pa.Array:
        """A column of the requests, as a type or else as its own."""
        return read_as(self.requests, name, type_ or self.requests.type_of(name) or FLOAT)

    def time_of(self, row: int) -> pd.Timestamp:
        return pd.Timestamp(int(self.requests.times(self.time)[row]), tz="UTC")

    def to_blobs(self) -> Iterator[bytes]:
        """Each table, and last the description. Equal rows give equal bytes."""
        ids = []
        for dataset in [self.requests, *self.data.values()]:
            content = to_parquet(dataset)
            ids.append(blob_id(content))
            yield content
        description = {"format": FORMAT, "time": self.time, "label": self.label, "requests": ids[0]}
        yield json.dumps(description | {"data": dict(zip(self.data, ids[1:], strict=True))}, sort_keys=True).encode()

    @staticmethod
    def from_blobs(id: str, fetch: Callable[[str], bytes]) -> Sample:
        description = json.loads(fetch(id))
        data = {name: from_parquet(fetch(blob)) for name, blob in description["data"].items()}
        return Sample(from_parquet(fetch(description["requests"])), data, description["time"], description["label"])

    def __repr__(self) -> str:
        return f"<Sample: {len(self.requests):,} requests, sources {', '.join(self.data) or 'none'}>"

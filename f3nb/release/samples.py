"""The rows that checks run on, and their stored form: a Parquet file for each table, and JSON that lists them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from f3nb.data import Dataset, open_dataset
from f3nb.errors import DataError
from f3nb.release.blobs import blob_id

FORMAT = 1


class Sample:
    """Request rows, the sources' rows, and the names of the requests' time and label columns."""

    def __init__(self, requests: Any, data: Mapping[str, Any], time: str = "ts", label: str | None = None) -> None:
        if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
            raise DataError('data must map source names to their rows, as in {"clicks": frame}.')
        self.requests = open_dataset(requests, name="the sample's requests", time=time)
        self.data = {name: open_dataset(rows, name=f"source {name!r}") for name, rows in data.items()}
        self.time = self.requests.resolve(time)
        self.label = None if label is None else self.requests.resolve(label)
        if not len(self.requests):
            raise DataError("There are no request rows, so no check could fail. Give some.")
        self.requests.times(self.time)

    @cached_property
    def request_table(self) -> pa.Table:
        return self.requests.to_arrow()

    def to_blobs(self) -> Iterator[bytes]:
        """Each table, and last the description. Equal rows give equal bytes."""
        ids = []
        for dataset in [self.requests, *self.data.values()]:
            content = _to_parquet(dataset)
            ids.append(blob_id(content))
            yield content
        description = {"format": FORMAT, "time": self.time, "label": self.label, "requests": ids[0]}
        yield json.dumps(description | {"data": dict(zip(self.data, ids[1:], strict=True))}, sort_keys=True).encode()

    @staticmethod
    def from_blobs(id: str, fetch: Callable[[str], bytes]) -> Sample:
        def table(blob: str) -> pa.Table:
            return pq.ParquetFile(pa.BufferReader(fetch(blob))).read()

        description = json.loads(fetch(id))
        data = {name: table(blob) for name, blob in description["data"].items()}
        return Sample(table(description["requests"]), data, description["time"], description["label"])

    def __repr__(self) -> str:
        return f"<Sample: {len(self.requests):,} requests, sources {', '.join(self.data) or 'none'}>"


def _to_parquet(dataset: Dataset) -> bytes:
    sink = pa.BufferOutputStream()
    try:
        pq.write_table(dataset.to_arrow(), sink, compression="zstd")
    except pa.ArrowException as error:
        raise DataError(f"Cannot store {dataset.name}: {error}. Drop that column.") from None
    return bytes(sink.getvalue())

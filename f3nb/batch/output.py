"""Writes chunks as one Parquet file, which appears whole or not at all."""

from __future__ import annotations

import contextlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from f3nb.batch.results import Chunk, Reach
from f3nb.errors import F3Error

_OTHER_FORMATS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".arrow", ".feather", ".gz")
_NULLABLE = re.compile(r"U?Int\d+|boolean")


class Output:
    """Within `with`, chunks go to a hidden file beside the path. Leaving without an error renames it."""

    def __init__(self, path: str, integers: Sequence[str], inputs: Iterable[str]) -> None:
        if "://" in path:
            raise F3Error(f"{path!r} is not the path of a local file. Write the result here, and then copy it.")
        with self._reporting(path):
            self._path = Path(path).expanduser().resolve()
            if path.endswith(("/", os.sep)) or (self._path.exists() and not self._path.is_file()):
                raise F3Error(f"{path!r} is not a file. Name the Parquet file to write, such as out.parquet.")
            for given in filter(None, inputs):
                if self._path.is_relative_to(Path(given).expanduser().resolve()):
                    raise F3Error(f"Writing {path!r} would change the input {given!r}. Write it elsewhere.")
        if Path(path).suffix.lower() in _OTHER_FORMATS:
            raise F3Error(f"The result is Parquet, so {path!r} would mislead its readers. End the name in .parquet.")
        self._nullable: set[str] = set()
        self._reaches = dict.fromkeys(integers, Reach.SMALL)
        self._parts: list[Path] = []
        self._writer: pq.ParquetWriter | None = None

    def __enter__(self) -> Output:
        # A place that cannot be written should fail now, and not after an hour of work.
        with self._reporting(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            probe = self._hidden_path()
            probe.touch()
            probe.unlink()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                with self._reporting(self._path):
                    self._commit()
        finally:
            with contextlib.suppress(OSError):
                self._close()
            for part in self._parts:
                part.unlink(missing_ok=True)

    def write(self, chunk: Chunk) -> None:
        requests, features = chunk.requests, dict(chunk.features)
        for name in self._reaches:
            self._reaches[name] |= Reach.of(features[name])
            features[name] = self._reaches[name].cast(features[name])
        table = pa.Table.from_arrays([*requests.columns, *features.values()], [*requests.schema.names, *features])
        nullable = _nullable_columns(table, requests.schema)
        with self._reporting(self._path):
            # A later chunk may need a wider or a nullable integer. It starts a new part, and `_commit` joins them.
            if self._writer is None or self._writer.schema != table.schema or not nullable <= self._nullable:
                self._nullable |= nullable
                self._start_part(table.schema.with_metadata(_pandas_metadata(table.schema, self._nullable)))
            assert self._writer is not None
            self._writer.write_table(table)

    def _start_part(self, schema: pa.Schema) -> None:
        self._close()
        self._parts.append(self._hidden_path())
        self._writer = pq.ParquetWriter(self._parts[-1], schema)

    def _commit(self) -> None:
        assert self._writer is not None
        if len(parts := self._parts.copy()) > 1:
            schema = self._writer.schema
            self._start_part(schema)
            for part in parts:
                with pq.ParquetFile(part) as reader:
                    for group in range(reader.num_row_groups):
                        self._writer.write_table(reader.read_row_group(group).cast(schema))
        self._close()
        with self._parts[-1].open("r+b") as file:
            os.fsync(file.fileno())
        self._parts[-1].replace(self._path)

    def _close(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()

    def _hidden_path(self) -> Path:
        return self._path.with_name(f".f3nb-backfill-{uuid.uuid4().hex}.tmp")

    @staticmethod
    @contextlib.contextmanager
    def _reporting(path: str | Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise F3Error(f"Cannot write {str(path)!r}: {cause}. Any earlier result there is unchanged.") from None
        except pa.ArrowNotImplementedError as error:
            raise F3Error(f"Parquet cannot hold a column of the requests, so drop it. Arrow says: {error}") from None


def _nullable_columns(table: pa.Table, requests: pa.Schema) -> set[str]:
    """The integers and bools that are features, have nulls, or were nullable in the requests' pandas frame."""
    given = (requests.pandas_metadata or {}).get("columns", ())
    declared = {each.get("field_name") for each in given if _NULLABLE.fullmatch(str(each.get("numpy_type")))}
    return {
        field.name
        for position, field in enumerate(table.schema)
        if (pa.types.is_integer(field.type) or pa.types.is_boolean(field.type))
        and (position >= len(requests) or field.name in declared or table.column(position).null_count)
    }


def _pandas_metadata(schema: pa.Schema, nullable: set[str]) -> dict[str, str]:
    """Without this, pandas reads integers with nulls as floats, which rounds 64-bit IDs."""
    columns: list[dict[str, Any]] = []
    for field in schema:
        if field.name in nullable and not pa.types.is_decimal(field.type):
            stored = str(field.type)
            dtype = stored.replace("int", "Int").replace("uI", "UI").replace("bool", "boolean")
            names = {"name": field.name, "field_name": field.name}
            columns.append(names | {"pandas_type": stored, "numpy_type": dtype, "metadata": None})
    return {"pandas": json.dumps({"index_columns": [], "column_indexes": [], "columns": columns})}

"""Reads a Parquet file, whole or in runs of rows, and an Arrow IPC (Feather) file."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from f3nb.concurrency import cached_property
from f3nb.data.sources.file import File
from f3nb.data.sources.int96 import exact_times
from f3nb.data.sources.unpacking import COLUMNAR, Allowance
from f3nb.errors import DataError
from f3nb.names import folded

_ARROW_FILE: Final = b"ARROW1\0\0"
ARROW_STARTS: Final = (_ARROW_FILE, b"\xff\xff\xff\xff")
_UNNAMED_INDEX: Final = re.compile(r"__index_level_\d+__|__null_dask_index__")
_IN_RUNS: Final = {"buffer_size": 2**20, "pre_buffer": False}
_WHOLE: Final = {"pre_buffer": True}
# Encodings can make a value far smaller in a file than it is in memory.
_VALUE_BYTES: Final = 8


def read_arrow(content: bytes, subject: str, allowance: Allowance) -> pa.Table:
    with _reporting(subject, "Arrow"):
        is_file = content.startswith(_ARROW_FILE)
        try:
            reader = pa.ipc.open_file(content) if is_file else pa.ipc.open_stream(content)
        except TypeError:
            raise DataError(
                f"Cannot read {subject}: it has a type that pandas writes and cannot read back, such as the "
                "intervals of pd.cut. Save that column as text."
            ) from None
        unread = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
        allowance.spend(COLUMNAR, len(content), 0, subject)
        batches = []
        for batch in unread:
            size = max(batch.get_total_buffer_size(), batch.num_rows * max(_VALUE_BYTES, batch.num_columns))
            allowance.spend(COLUMNAR, 0, size, subject)
            batch.validate(full=True)  # Arrow trusts the offsets in a file, and would read past its buffers.
            batches.append(batch)
        table = pa.Table.from_batches(batches, reader.schema)
    return _with_index(table, _range_index(reader.schema), len(table), 0)


def empty_table(schema: pa.Schema) -> pa.Table:
    """Arrow's own way fails on tensors."""
    return pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


@contextlib.contextmanager
def open_parquet(file: File) -> Iterator[Parquet]:
    with file.open() as source, _reporting(file.subject, "Parquet"):
        yield Parquet(file, source)


class Parquet:
    """Columns go by the names that users see, which pandas' index and a Delta table's log add to and change."""

    def __init__(self, file: File, source: pa.NativeFile) -> None:
        self._file, self._source = file, source
        self._reader = pq.ParquetFile(source, coerce_int96_timestamp_unit="us", **_IN_RUNS)
        self.metadata = self._reader.metadata
        self._stored = self._reader.schema_arrow
        self._leaves = [self.metadata.schema.column(at) for at in range(self.metadata.num_columns)]
        self._int96 = {name for leaf in self._leaves if leaf.physical_type == "INT96" for name in _prefixes(leaf.path)}
        self.has_int96 = bool(self._int96)
        self._index = {} if file.delta else _range_index(self._stored)
        self.ranges = {name: len(ids) == self.metadata.num_rows for name, ids in self._index.items()}

    @cached_property
    def schema(self) -> pa.Schema:
        """INT96 times are in microseconds here, and come in nanoseconds where they have some."""
        rows = empty_table(self._stored)
        fine = empty_table(self._open(_WHOLE).schema_arrow) if self.has_int96 else None
        return self._finish(rows, fine, None, 0).schema

    def filled_schema(self) -> pa.Schema:
        """With the units that the INT96 times need, which only reading them tells."""
        timed = [name for name in self.schema.names if self._with_int96([name])]
        if not timed or not self.metadata.num_rows:
            return self.schema
        found = {tuple(run.select(timed).schema) for _, run in self.all_runs(timed)}
        return pa.unify_schemas([self.schema, *map(pa.schema, found)], promote_options="permissive")

    def sizes(self, names: Sequence[str] | None, *, cast: bool = False) -> list[int]:
        """About how many bytes each row group's columns take in memory, as they are stored or after their casts."""
        widths = {at: _VALUE_BYTES if cast or not _is_byte(self._leaves[at]) else 1 for at in self._leaves_of(names)}
        sizes = []
        for group in map(self.metadata.row_group, range(self.metadata.num_row_groups)):
            chunks = zip(map(group.column, widths), widths.values(), strict=True)
            size = sum(max(chunk.total_uncompressed_size, width * chunk.num_values) for chunk, width in chunks)
            sizes.append(max(size, _VALUE_BYTES * group.num_rows))
        return sizes

    def spend(self, allowance: Allowance, size: int) -> None:
        allowance.spend(COLUMNAR, self._source.size(), size, self._file.subject)

    def repeated_text(self, groups: Sequence[int], names: Sequence[str] | None) -> int:
        """The bytes of the texts that are stored once for many rows. No metadata tells how long they are."""
        size, harmless = 0, COLUMNAR.ratio * self._source.size()
        for at in self._leaves_of(names):
            path, is_text = self._leaves[at].path, self._leaves[at].physical_type == "BYTE_ARRAY"
            if not is_text or path not in self._stored.names or pa.types.is_dictionary(self._stored.field(path).type):
                continue
            chunks = {group: chunk for group in groups if _repeats(chunk := self.metadata.row_group(group).column(at))}
            if sum(chunk.num_values * chunk.total_uncompressed_size for chunk in chunks.values()) > harmless:
                for batch in self._open(_IN_RUNS | {"read_dictionary": [path]}).iter_batches(2**20, [*chunks], [path]):
                    if pa.types.is_dictionary((texts := batch.column(path)).type):
                        size += pc.sum(pc.binary_length(texts.dictionary).take(texts.indices)).as_py() or 0
        return size

    def read(self, allowance: Allowance) -> pa.Table:
        self.spend(allowance, sum(self.sizes(None)))
        allowance.spend(COLUMNAR, 0, self.repeated_text(range(self.metadata.num_row_groups), None), self._file.subject)
        fine = self._open(_WHOLE).read(self._with_int96(None)) if self.has_int96 else None
        return self._finish(self._open(_WHOLE, "us").read(), fine, None, 0)

    def all_runs(self, names: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        return self.runs(2**16, range(self.metadata.num_row_groups), names, 0, range(self.metadata.num_rows))

    def runs(
        self, step: int, groups: Sequence[int], names: Sequence[str], start: int, rows: range
    ) -> Iterator[tuple[int, pa.Table]]:
        """Those rows of the row groups that begin at `start`, `step` at a time, each run with its first row."""
        timed, fine = self._with_int96(names), None
        fine_batches = self._open(_IN_RUNS).iter_batches(step, groups, timed, use_threads=False) if timed else iter(())
        for batch in self._reader.iter_batches(step, groups, self._stored_names(names), use_threads=False):
            # The two readers need not cut their batches at the same rows.
            while timed and (fine is None or len(fine) < len(batch)):
                more = pa.Table.from_batches([next(fine_batches)])
                fine = more if fine is None else pa.concat_tables([fine, more])
            first, stop = max(start, rows.start), min(start + len(batch), rows.stop)
            if first < stop:
                run = pa.Table.from_batches([batch.slice(first - start, stop - first)])
                yield first, self._finish(run, fine and fine.slice(first - start, len(run)), names, first)
            start, fine = start + len(batch), fine and fine.slice(len(batch))
            if start >= rows.stop:
                return

    def _open(self, options: Mapping[str, Any], int96_unit: str = "ns") -> pq.ParquetFile:
        return pq.ParquetFile(self._source, metadata=self.metadata, coerce_int96_timestamp_unit=int96_unit, **options)

    def _stored_names(self, names: Sequence[str] | None) -> list[str]:
        stored, delta = self._stored.names, self._file.delta
        if names is None:
            return list(stored)
        wanted = {delta.stored_name(name, stored) for name in names} if delta else set(names)
        return [name for name in stored if name in wanted]

    def _leaves_of(self, names: Sequence[str] | None) -> list[int]:
        wanted = set(self._stored_names(names))
        return [at for at, leaf in enumerate(self._leaves) if not wanted.isdisjoint(_prefixes(leaf.path))]

    def _with_int96(self, names: Sequence[str] | None) -> list[str]:
        return [name for name in self._stored_names(names) if name in self._int96]

    def _finish(self, rows: pa.Table, fine: pa.Table | None, names: Sequence[str] | None, start: int) -> pa.Table:
        if fine is not None:
            for name in fine.schema.names:
                rows = rows.set_column(rows.schema.get_field_index(name), name, exact_times(rows[name], fine[name]))
        if delta := self._file.delta:
            return delta.apply(rows, delta.schema.names if names is None else names, start)
        return _with_index(rows, self._index, self.metadata.num_rows, start)


def _prefixes(path: str) -> list[str]:
    """The columns that a leaf may belong to. A column's own name may hold dots too."""
    parts = path.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]


def _is_byte(leaf: pq.ColumnSchema) -> bool:
    return bool(leaf.physical_type == "BOOLEAN" or leaf.converted_type in ("INT_8", "UINT_8"))


def _repeats(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether a dictionary leaves under a byte to each row."""
    if not chunk.has_dictionary_page:
        return False
    return bool(
        chunk.total_compressed_size - (chunk.data_page_offset - chunk.dictionary_page_offset) < chunk.num_values
    )


def _range_index(schema: pa.Schema) -> dict[str, range]:
    """pandas stores evenly spaced IDs in its metadata alone."""
    try:
        ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in (schema.pandas_metadata or {}).get("index_columns", ())
            if isinstance(index, dict) and index["name"] is not None
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}
    return {name: ids for name, ids in ranges.items() if folded(name) not in map(folded, schema.names)}


def _with_index(rows: pa.Table, index: dict[str, range], length: int, start: int) -> pa.Table:
    """A named index is a column. The unnamed one that pandas and Dask store is not."""
    for name, ids in index.items():
        if len(ids) == length:  # Otherwise rows were removed, or went to other partitions.
            rows = rows.append_column(name, pa.array(ids.start + ids.step * np.arange(start, start + len(rows))))
    return rows.select([at for at, name in enumerate(rows.schema.names) if not _UNNAMED_INDEX.fullmatch(name)])


@contextlib.contextmanager
def _reporting(subject: str, format_: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:  # Arrow's is an ArrowException too.
        raise
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip().rstrip(".")
        raise DataError(f"Cannot read {subject} as {format_}: {cause}. Check that it is complete.") from None

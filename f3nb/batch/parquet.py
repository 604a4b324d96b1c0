"""Reads a Parquet file or folder in spans, with the rows, order and columns that `f3.read` gives it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from f3nb.batch.packing import Reads, pack
from f3nb.data import Dataset, open_dataset
from f3nb.data.cells import CellColumn
from f3nb.data.context import Context, TimeOptions
from f3nb.data.dataset import Rows
from f3nb.data.number_text import FileHabits
from f3nb.data.parquet import is_column, list_files, partition_of
from f3nb.errors import DataError

_READ_BUFFER = 2**20


class _File(NamedTuple):
    path: Path
    # How an error places a row in it.
    place: str
    schema: pa.Schema
    # The values that its folders' names give, as in day=3/.
    partition: Mapping[str, str | None]


class ParquetInput:
    def __init__(self, path: Path, name: str, options: TimeOptions) -> None:
        self._name, self._options = name, options
        places = list_files(path, f"the folder {str(path)!r} of {name}") if path.is_dir() else [Path()]
        self._files = []
        for place in places:
            with _opened(path / place, name) as reader:
                schema = reader.schema_arrow
            fields = [field for field in schema if is_column(field.name)]
            label = f" of {str(place)!r}" if place.parts else ""
            self._files.append(_File(path / place, label, pa.schema(fields, schema.metadata), partition_of(place)))
        self._stored = dict.fromkeys(column for file in self._files for column in file.schema.names)
        self._partitions = [*{key: None for file in self._files for key in file.partition if key not in self._stored}]
        self.head = open_dataset({column: [] for column in [*self._stored, *self._partitions]}, name=name)

    def pieces(self, reads: Reads, budget: int, *, stored: bool = False) -> Sequence[Span]:
        columns = self.head.names if stored else sorted({self.head.resolve(name) for name, _ in reads})
        partitions = {key: self._partition_values(key) for key in self._partitions} if stored else {}
        schema = self._schema(partitions) if stored else None
        spans = []
        for number, file in enumerate(self._files):
            constants = {key: values[number] for key, values in partitions.items()}
            reading = _Reading(file, self._name, self._options, columns, reads, schema, constants)
            with _opened(file.path, self._name) as reader:
                spans += _spans(reading, reader.metadata, budget)
        return spans or [Span(reading, (), 0, 0, 0)]

    def no_rows(self, reads: Reads) -> pa.Table:
        return self._schema({key: self._partition_values(key) for key in self._partitions}).empty_table()

    def _partition_values(self, key: str) -> pa.Array:
        """One value for each file, typed by all of them."""
        texts = pa.array([file.partition.get(key) for file in self._files], pa.large_string())
        return CellColumn(texts, FileHabits()).to_arrow(Context(f"column {key!r} of {self._name}"))

    def _schema(self, partitions: Mapping[str, pa.Array]) -> pa.Schema:
        fields = [pa.field(column, self._shared_type(column)) for column in self._stored]
        fields += [pa.field(key, values.type) for key, values in partitions.items()]
        return pa.schema(fields, self._files[0].schema.metadata)

    def _shared_type(self, column: str) -> pa.DataType:
        types = {field.type for file in self._files for field in file.schema if field.name == column}
        if len(types) == 1:
            return types.pop()
        plain = [each.value_type if pa.types.is_dictionary(each) else each for each in types]
        wide = [pa.float64() if pa.types.is_floating(each) else each for each in plain]
        try:
            schemas = [pa.schema([(column, each)]) for each in wide]
            return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        except pa.ArrowException:
            raise _no_shared_type(column, self._name, " and ".join(sorted(map(str, types)))) from None


def _no_shared_type(column: str, name: str, types: str) -> DataError:
    return DataError(
        f"The files of {name} store column {column!r} as {types}, and the result has one type for it. "
        "Write them all with one type."
    )


@dataclass(frozen=True)
class _Reading:
    """What to read of one file."""

    file: _File
    name: str
    options: TimeOptions
    columns: Sequence[str]
    reads: Reads
    # Set if the stored columns are wanted too: the types that all files share, and this one's partition values.
    schema: pa.Schema | None
    constants: Mapping[str, pa.Scalar]

    @property
    def in_file(self) -> list[str]:
        return [column for column in self.columns if column in self.file.schema.names]

    def convert(self, batch: pa.RecordBatch, start: int) -> tuple[pa.Table, pa.Table | None]:
        def load(position: int, _: Context) -> Any:
            column = self.columns[position]
            if column in batch.schema.names:
                return batch.column(column)
            value = pa.scalar(self.file.partition.get(column), pa.large_string())
            return CellColumn(pa.repeat(value, len(batch)), FileHabits()) if value.is_valid else pa.nulls(len(batch))

        rows = Rows(list(self.columns), len(batch), load, lambda row: f"row {start + row}{self.file.place}")
        packed = pack(Dataset(rows, self.name, None, self.options), self.reads)
        if self.schema is None:
            return packed, None
        return packed, pa.Table.from_arrays([self._stored(batch, field) for field in self.schema], schema=self.schema)

    def _stored(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if field.name not in batch.schema.names:
            value = self.constants.get(field.name)
            return pa.nulls(len(batch), field.type) if value is None else pa.repeat(value, len(batch))
        array = batch.column(field.name)
        try:
            return array.cast(field.type)
        except pa.ArrowException:
            raise _no_shared_type(field.name, self.name, f"{array.type} and {field.type}") from None


@dataclass(frozen=True)
class Span:
    """Whole row groups, read as runs of `step` rows. With `run`, only that one of the runs."""

    reading: _Reading
    groups: Sequence[int]
    start: int
    length: int
    step: int
    run: int | None = None

    def read(self) -> Iterator[tuple[pa.Table, Any]]:
        reading, start = self.reading, self.start
        if not self.length:
            yield reading.convert(pa.RecordBatch.from_pylist([], reading.file.schema), start)
            return
        with _opened(reading.file.path, reading.name) as reader:
            first = self.start + (self.run or 0) * self.step
            stop = self.start + self.length if self.run is None else first + self.step
            for batch in reader.iter_batches(self.step, self.groups, reading.in_file, use_threads=False):
                skip = max(0, first - start)
                if skip < len(batch):
                    yield reading.convert(batch.slice(skip, stop - start - skip), start + skip)
                start += len(batch)
                if start >= stop:
                    return

    def split(self) -> list[Span]:
        """A span for each run, so that workers can share a huge row group. Each decodes the runs before its own."""
        runs = range(-(-self.length // self.step)) if self.length else ()
        return [Span(self.reading, self.groups, self.start, self.length, self.step, run) for run in runs] or [self]


def _spans(reading: _Reading, metadata: pq.FileMetaData, budget: int) -> list[Span]:
    wanted = set(reading.in_file)
    paths = [metadata.schema.column(leaf).path for leaf in range(metadata.num_columns)]
    leaves = [leaf for leaf, path in enumerate(paths) if path in wanted or path.partition(".")[0] in wanted]
    spans: list[Span] = []
    start, room = 0, 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        rows = group.num_rows
        if not rows:
            continue
        # Encodings can make a column far smaller in the file than it is in memory.
        size = sum(max(group.column(leaf).total_uncompressed_size, 8 * rows) for leaf in leaves) or 8 * rows
        if size <= room:
            last = spans.pop()
            spans.append(Span(reading, (*last.groups, number), last.start, last.length + rows, last.length + rows))
        else:
            spans.append(Span(reading, (number,), start, rows, min(rows, max(1, budget * rows // size))))
            room = budget
        start, room = start + rows, room - size
    return spans


@contextlib.contextmanager
def _opened(path: Path, name: str) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(
            path, coerce_int96_timestamp_unit="us", buffer_size=_READ_BUFFER, pre_buffer=False
        ) as reader:
            yield reader
    except FileNotFoundError:
        raise DataError(
            f"The file {str(path)!r} of {name} was not found. On a cluster, every worker must see it at that path."
        ) from None
    except (pa.ArrowException, OSError) as error:
        raise DataError(
            f"Cannot read the file {str(path)!r} of {name} as Parquet: {str(error).strip()} Check that it is complete."
        ) from None

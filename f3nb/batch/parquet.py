"""Reads Parquet files in spans, with the rows, order and columns that `f3.read` gives them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from f3nb.batch.packing import Reads, pack
from f3nb.data import Dataset, open_dataset
from f3nb.data.context import Context, TimeOptions
from f3nb.data.rows import Rows
from f3nb.data.sources.columnar import empty_table, open_parquet
from f3nb.data.sources.file import File, map_files
from f3nb.data.sources.joining import PartitionColumn
from f3nb.data.sources.mixed import CANNOT_HOLD, conform, shared_type
from f3nb.data.sources.names import Part, align
from f3nb.data.sources.unpacking import Allowance
from f3nb.errors import DataError


class ParquetInput:
    def __init__(self, files: Sequence[File], name: str, options: TimeOptions) -> None:
        self._files, self._name, self._options = files, name, options
        self._schemas, has_int96, ranges = zip(*map_files(_footer, files), strict=True)
        self._has_int96 = any(has_int96)
        names, sources = align(
            [
                Part(file.subject, schema.names, file.partition, own)
                for file, schema, own in zip(files, self._schemas, ranges, strict=True)
            ]
        )
        # For each file, by the shared names: what it calls its own columns, and its partitions' texts.
        self._spellings = [
            {names[at]: schema.names[source] for at, source in own.items() if isinstance(source, int)}
            for schema, own in zip(self._schemas, sources, strict=True)
        ]
        self._partitions = [{names[at]: text for at, text in own.items() if isinstance(text, str)} for own in sources]
        self.head = open_dataset(pa.table([pa.nulls(0)] * len(names), names), name=name)

    def pieces(self, reads: Reads, budget: int, *, stored: bool = False) -> Sequence[Span]:
        needed = {column for name, _ in reads for column in self._holders(name)}
        for name, type_ in reads:
            self._check_partitions(name, type_)
        columns = self.head.names if stored else sorted(needed)
        wanted = set(columns)
        schema, constants = self._stored() if stored else (None, {})
        readings = {
            file.location: _Reading(
                file,
                self._name,
                self._options,
                columns,
                {column: own for column, own in self._spellings[number].items() if column in wanted},
                self._partitions[number],
                reads,
                schema,
                {column: values[number] for column, values in constants.items()},
            )
            for number, file in enumerate(self._files)
        }
        by_file = map_files(lambda file: _spans(readings[file.location], budget), self._files)
        return [span for spans in by_file for span in spans] or [Span(readings[self._files[0].location], (), 0, 0, 0)]

    def no_rows(self, reads: Reads) -> pa.Table:
        return empty_table(self._stored()[0])

    def _check_partitions(self, name: str, type_: str) -> None:
        """A file that is read by itself cannot tell that its folder's name becomes equal to another's."""
        for column in self.head.holders(name)[:1]:
            if len(self._files) > 1 and (texts := self._texts(column)).null_count < len(texts):
                rows = Rows.of({column: PartitionColumn(texts)}, len(texts), lambda at: repr(self._files[at].place))
                Dataset(rows, self._name, None, self._options).column(column, type_)

    def _texts(self, column: str) -> pa.Array:
        """Each file's partition."""
        return pa.array([partition.get(column) for partition in self._partitions], pa.large_string())

    def _holders(self, name: str) -> list[str]:
        """The columns that reading a name needs. A field that no file has is an error."""
        holders = self.head.holders(name)
        witness = self.head
        for column, values in self._samples(holders):
            sample = open_dataset({column: values}, name=self._name)
            if not sample.has(f"{name}\0"):  # Nulls have a field of every name, so they prove nothing.
                witness = sample
                if sample.has(name):
                    break
        witness.resolve(name)
        return holders

    def _samples(self, columns: Sequence[str]) -> Iterator[tuple[str, pa.Array | pa.ChunkedArray]]:
        """Values that between them have all fields of the columns. Only its rows tell which keys a map has."""
        for column in columns:
            types = self._types(column, self._schemas)
            if any(map(_has_map, types)):
                pairs = zip(self._files, self._spellings, strict=True)
                samples = (run for file, own in pairs if column in own for run in _runs(file, own[column]))
            else:
                samples = (_sample(type_) for type_ in types)
            yield from ((column, values) for values in samples)

    def _types(self, column: str, schemas: Sequence[pa.Schema]) -> list[pa.DataType]:
        pairs = zip(schemas, self._spellings, strict=True)
        return list(dict.fromkeys(schema.field(own[column]).type for schema, own in pairs if column in own))

    def _stored(self) -> tuple[pa.Schema, dict[str, pa.Array]]:
        """The types that all files share, and for each partition a value for each file."""
        schemas = map_files(_filled_schema, self._files) if self._has_int96 else self._schemas
        fields, constants = [], {}
        for column in self.head.names:
            types = self._types(column, schemas)
            texts = self._texts(column)
            if not types or texts.null_count < len(texts):
                is_text = any(pa.types.is_string(each) or pa.types.is_large_string(each) for each in types)
                context = Context(f"column {column!r} of {self._name}", options=self._options)
                constants[column] = texts if is_text else PartitionColumn(texts).to_arrow(context)
                types.append(constants[column].type)
            if (shared := shared_type(types)) is None:
                raise _no_shared_type(column, self._name, " and ".join(sorted(set(map(str, types)))))
            fields.append(pa.field(column, shared))
        return pa.schema(fields, schemas[0].metadata), constants


def _sample(type_: pa.DataType) -> pa.Array:
    """One row with all of a type's fields. A null struct or float would seem to have any field."""
    if not pa.types.is_struct(type_):
        return pa.array([0]) if pa.types.is_floating(type_) else pa.nulls(1, type_)
    return pa.StructArray.from_arrays([_sample(field.type) for field in type_], [field.name for field in type_])


def _has_map(type_: pa.DataType) -> bool:
    return pa.types.is_map(type_) or (pa.types.is_struct(type_) and any(_has_map(field.type) for field in type_))


def _runs(file: File, column: str) -> Iterator[pa.ChunkedArray]:
    with open_parquet(file) as parquet:
        for _, run in parquet.all_runs([column]):
            yield run[column]


def _footer(file: File) -> tuple[pa.Schema, bool, dict[str, bool]]:
    with open_parquet(file) as parquet:
        return parquet.schema, parquet.has_int96, parquet.ranges


def _filled_schema(file: File) -> pa.Schema:
    with open_parquet(file) as parquet:
        return parquet.filled_schema()


def _no_shared_type(column: str, name: str, types: str) -> DataError:
    return DataError(
        f"The files of {name} store column {column!r} as {types}, and the result has one type for it. "
        "Write them all with one type."
    )


@dataclass(frozen=True)
class _Reading:
    """What to read of one file."""

    file: File
    name: str
    options: TimeOptions
    columns: Sequence[str]
    # The file's own names of those that it has.
    spellings: Mapping[str, str]
    partition: Mapping[str, str]
    reads: Reads
    # Set if the stored columns are wanted too: the types that all files share, and this one's partition values.
    schema: pa.Schema | None
    constants: Mapping[str, pa.Scalar]

    @property
    def in_file(self) -> list[str]:
        return list(self.spellings.values())

    def convert(self, run: pa.Table, start: int) -> tuple[pa.Table, pa.Table | None]:
        def locate(row: int) -> str:
            return self.file.locate(f"row {start + row}")

        def opened(columns: Mapping[str, Any]) -> Dataset:
            return Dataset(Rows.of(columns, len(run), locate), self.name, None, self.options)

        columns = {column: values for column in self.columns if (values := self._values(run, column)) is not None}
        dataset = opened(columns)
        # Other files have these.
        if absent := {name: pa.nulls(len(run)) for name, _ in self.reads if not dataset.has(name)}:
            dataset = opened(columns | absent)
        packed = pack(dataset, self.reads)
        if self.schema is None:
            return packed, None
        stored = [
            self._stored(run, field, Context(f"column {field.name!r} of {self.name}", locate, self.options))
            for field in self.schema
        ]
        return packed, pa.Table.from_arrays(stored, schema=self.schema)

    def _values(self, run: pa.Table, column: str) -> Any:
        if column in self.spellings:
            return run.column(self.spellings[column])
        if column in self.partition:
            return PartitionColumn(pa.repeat(pa.scalar(self.partition[column], pa.large_string()), len(run)))
        # Nulls would hide a field of that name.
        return None if "." in column else pa.nulls(len(run))

    def _stored(self, run: pa.Table, field: pa.Field, context: Context) -> pa.Array:
        if field.name in self.spellings:
            column = run.column(self.spellings[field.name])
            array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        else:
            array = pa.repeat(self.constants.get(field.name), len(run))
        try:
            return conform(array, field.type, context)
        except CANNOT_HOLD:
            raise _no_shared_type(field.name, self.name, f"{array.type} and {field.type}") from None


@dataclass(frozen=True)
class Span:
    """Whole row groups, read as runs of `step` rows. With `run`, only that one of the runs."""

    reading: _Reading
    groups: Sequence[int]
    start: int
    stop: int
    step: int
    run: int | None = None

    @property
    def length(self) -> int:
        rows = self._rows
        return self.reading.file.count(rows.start, len(rows))

    @property
    def _rows(self) -> range:
        rows = range(self.start, self.stop)
        return rows if self.run is None else rows[self.run * self.step :][: self.step]

    def read(self) -> Iterator[tuple[pa.Table, Any]]:
        reading, rows = self.reading, self._rows
        with open_parquet(reading.file) as parquet:
            if not rows:
                yield reading.convert(empty_table(parquet.schema), self.start)
                return
            parquet.spend(Allowance(), parquet.repeated_text(self.groups, reading.in_file))
            for start, run in parquet.runs(self.step, self.groups, reading.in_file, self.start, rows):
                yield reading.convert(run, start)

    def split(self) -> list[Span]:
        """A span for each run, so that workers can share a huge row group. Each decodes the runs before its own."""
        runs = range(len(range(self.start, self.stop, self.step))) if self.step else ()
        return [replace(self, run=run) for run in runs] or [self]


def _spans(reading: _Reading, budget: int) -> list[Span]:
    with open_parquet(reading.file) as parquet:
        metadata, sizes = parquet.metadata, parquet.sizes(reading.in_file, cast=True)
        parquet.spend(Allowance(), sum(parquet.sizes(reading.in_file)))
    spans: list[Span] = []
    start, room = 0, 0
    for number, size in enumerate(sizes):
        if not (rows := metadata.row_group(number).num_rows):
            continue
        if size <= room:
            last = spans.pop()
            spans.append(Span(reading, (*last.groups, number), last.start, start + rows, start + rows - last.start))
        else:
            spans.append(Span(reading, (number,), start, start + rows, min(rows, max(1, budget * rows // size))))
            room = budget
        start, room = start + rows, room - size
    return spans

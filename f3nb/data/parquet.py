"""Reads a Parquet file, or a folder of them in path order."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from f3nb.data.cells import CellColumn
from f3nb.data.context import Context, row_number
from f3nb.data.dataset import Rows
from f3nb.data.number_text import FileHabits
from f3nb.data.storage import from_objects
from f3nb.errors import DataError

_SUFFIXES: Final = (".parquet", ".pq", ".parq")
_NULL_PARTITION: Final = "__HIVE_DEFAULT_PARTITION__"
_UNNAMED_INDEX: Final = re.compile(r"__index_level_\d+__|__null_dask_index__")


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False  # A pipe can be read only once.
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15" or path.suffix.lower() in _SUFFIXES


def open_parquet(path: Path, subject: str) -> Rows:
    if not path.is_dir():
        table = _read(path, subject)
        return Rows(table.schema.names, table.num_rows, lambda position, _: table.column(position), row_number)

    files = list_files(path, subject)
    tables = [_read(path / file, f"{str(file)!r} in {subject}") for file in files]
    partitions = [partition_of(file) for file in files]
    starts = [0, *itertools.accumulate(table.num_rows for table in tables)]
    stored = dict.fromkeys(name for table in tables for name in table.schema.names)
    names = list(stored | dict.fromkeys(name for partition in partitions for name in partition))

    def load(position: int, context: Context) -> Any:
        name = names[position]
        pieces = [_piece(table, partition, name) for table, partition in zip(tables, partitions, strict=True)]
        if name not in stored:
            return CellColumn(pa.concat_arrays([piece.cast(pa.large_string()) for piece in pieces]), FileHabits())
        return _join(pieces, context)

    def locate(row: int) -> str:
        file = bisect.bisect_right(starts, row) - 1
        return f"row {row - starts[file]} of {str(files[file])!r}"

    return Rows(names, starts[-1], load, locate)


def list_files(folder: Path, subject: str) -> list[Path]:
    """In path order, relative to the folder."""
    try:
        files = sorted((file.relative_to(folder) for file in _parts(folder)), key=lambda file: file.parts)
    except OSError as error:
        raise DataError(f"Cannot list {subject}: {error.strerror}. Check its permissions.") from None
    if not files:
        raise DataError(f"There are no Parquet files in {subject}. Pass a folder that has some, or one file's path.")
    return files


def is_column(name: str) -> bool:
    """False for the unnamed index that pandas and Dask store."""
    return not _UNNAMED_INDEX.fullmatch(name)


def _parts(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        # Writers leave markers, checksums and unfinished parts under such names.
        if entry.name.startswith(("_", ".")) and "=" not in entry.name:
            continue
        if entry.is_dir():
            yield from _parts(entry)
        elif is_parquet(entry):
            yield entry


def _read(file: Path, subject: str) -> pa.Table:
    try:
        # Spark's 96-bit times would wrap around silently as nanoseconds, so they are read in microseconds.
        with pq.ParquetFile(file, coerce_int96_timestamp_unit="us") as reader:
            table = reader.read()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {subject} as Parquet: {str(error).strip()} Check that it is complete.") from None
    return table.select([at for at, name in enumerate(table.schema.names) if is_column(name)])


def partition_of(file: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in file.parts[:-1] if "=" in folder)
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}


def _piece(table: pa.Table, partition: dict[str, str | None], name: str) -> pa.Array | pa.ChunkedArray:
    if name in table.schema.names:
        return table.column(name)
    return pa.repeat(partition.get(name), table.num_rows)


def _join(pieces: list[pa.Array | pa.ChunkedArray], context: Context) -> Any:
    """Files written at different times may store one column in different ways."""
    filled = [piece for piece in pieces if piece.null_count < len(piece)] or pieces
    kept = {id(piece) for piece in filled}
    pieces = [piece if id(piece) in kept else pa.nulls(len(piece)) for piece in pieces]
    if len({piece.type for piece in filled}) > 1:
        pieces = [
            piece.cast(piece.type.value_type) if pa.types.is_dictionary(piece.type) else piece for piece in pieces
        ]
    # Arrow would join integers and narrow floats as narrow floats.
    pieces = [piece.cast(pa.float64()) if pa.types.is_floating(piece.type) else piece for piece in pieces]
    try:
        return pa.concat_tables([pa.table([piece], ["values"]) for piece in pieces], promote_options="permissive")[0]
    except pa.ArrowException:
        return from_objects([value for piece in pieces for value in piece.to_pylist()], context)

"""The files of a log. Each appears whole or not at all, and their names sort by age."""

from __future__ import annotations

import contextlib
import datetime
import os
import re
import secrets
from collections.abc import Iterator
from typing import Final, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from f3nb.data.sources.locations import Location
from f3nb.errors import DataError
from f3nb.traffic.layout import Header

_STAMP: Final = "%Y%m%dT%H%M%S%fZ"
_NAME: Final = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{8}\.parquet")
# Readers of a folder of Parquet pass over what starts with an underscore.
_LATE: Final = "_late"


class LogFile(NamedTuple):
    location: Location
    size: int

    @contextlib.contextmanager
    def opened(self) -> Iterator[pq.ParquetFile | None]:
        """For its schema or a few columns. None if a server has deleted it since it was listed."""
        location = self.location
        with location.reporting(), contextlib.ExitStack() as cleanup:
            try:
                source = cleanup.enter_context(location.filesystem.open_input_file(location.path))
            except FileNotFoundError:
                yield None
                return
            try:
                yield pq.ParquetFile(source)
            except pa.ArrowInvalid as error:
                raise self._damaged(error) from None

    def read(self) -> pa.Table | None:
        """In one request, so that no erasure can replace it half way. None if it has been deleted."""
        with self.location.reporting():
            try:
                content = self.location.read_bytes()
            except FileNotFoundError:
                return None
        try:
            return pq.ParquetFile(pa.BufferReader(content)).read()
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> DataError:
        return DataError(f"The log's file {str(self.location)!r} is damaged ({error}). Delete it.")

    def header_of(self, schema: pa.Schema) -> Header:
        try:
            return Header.from_metadata(schema.metadata)
        except DataError as error:
            raise DataError(f"Cannot read the log's file {str(self.location)!r}. {error}") from None


class Log:
    """Only files with the names that it gives count, so nothing else in the folder is ever read or deleted."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = Location.of(location)
        self.late_folder = self.location / _LATE

    def row_files(self) -> list[LogFile]:
        return _files_in(self.location)

    def late_files(self) -> list[LogFile]:
        return _files_in(self.late_folder)

    def add_rows(self, table: pa.Table, header: Header) -> LogFile:
        return self.add(encoded(table.replace_schema_metadata(header.to_metadata())))

    def add(self, content: pa.Buffer, *, is_late: bool = False) -> LogFile:
        return write((self.late_folder if is_late else self.location) / _new_name(), content)


def encoded(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    # Dictionaries and zstd are set up anew for each of 20,000 columns, which doubles the time and saves little.
    pq.write_table(table, sink, compression="snappy", use_dictionary=False, write_statistics=False)
    return sink.getvalue()


def write(location: Location, content: pa.Buffer) -> LogFile:
    with location.reporting("write"):
        location.upload(content)
    return LogFile(location, content.size)


def _new_name() -> str:
    return f"{datetime.datetime.now(datetime.UTC):{_STAMP}}-{secrets.token_hex(4)}.parquet"


def _files_in(folder: Location) -> list[LogFile]:
    with folder.reporting():
        found = folder.filesystem.get_file_info(fs.FileSelector(folder.path, allow_not_found=True))
    ours = sorted((info.base_name, info.size) for info in found if _NAME.fullmatch(info.base_name))
    return [LogFile(folder / name, size) for name, size in ours]

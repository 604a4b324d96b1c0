"""Reads files into memory. A file's content, not its name, says what it is."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, Final

import pyarrow as pa

from f3nb.data.columns.lists import is_list_type
from f3nb.data.columns.packed import packed_chunks
from f3nb.data.columns.storage import one_chunk
from f3nb.data.context import Context, sentence_case
from f3nb.data.csv.delimited import open_delimited
from f3nb.data.csv.encodings import to_utf8
from f3nb.data.records import open_json
from f3nb.data.rows import Rows
from f3nb.data.sources.columnar import ARROW_STARTS, open_parquet, read_arrow
from f3nb.data.sources.compacting import compacted, is_flat
from f3nb.data.sources.file import File, map_files
from f3nb.data.sources.joining import join_files
from f3nb.data.sources.listing import Listing
from f3nb.data.sources.mixed import MixedColumn, Piece
from f3nb.data.sources.unpacking import ZIP_STARTS, Allowance, decompressed, other_format, zip_members
from f3nb.errors import DataError, brief
from f3nb.names import folded

_OTHER_FORMATS: Final = {
    re.compile(rb"PK\x03\x04"): "an Excel workbook, or an archive within an archive",
    re.compile(rb"\xd0\xcf\x11\xe0"): "an Excel workbook",
    re.compile(rb"SQLite format"): "a SQLite database",
    re.compile(rb"FEA1.*FEA1\Z", re.DOTALL): "in the first version of Feather",
    re.compile(rb"Obj\x01"): "an Avro file",
    re.compile(rb".{257}ustar *\0", re.DOTALL): "a tar archive",
}
_WORKBOOK_SUFFIXES: Final = (".xlsx", ".xlsm", ".xlsb", ".ods")
_JSON: Final = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:\{|\]\s*$))')
_JSON_SUFFIXES: Final = {".jsonl", ".ndjson", ".json"}


def read_files(listing: Listing, *, to_keep: bool = False) -> Rows:
    """Reads them whole now, so that later changes to them cannot reach the rows.

    With `to_keep`, Arrow's columns are made small. Their values stay, but not their storage types.
    """
    with contextlib.suppress(MemoryError):  # As the context of another error, it would hold on to all that was read.
        rows, is_arrow = _read(listing.files)
        if not (to_keep and is_arrow and (columns := _columns(rows))):
            return rows
        # Only the list holds the columns now, so each is freed as soon as it is replaced.
        rows = replace(rows, load=lambda position, _: columns[position], schema=None)
        for position, values in enumerate(columns):
            if isinstance(values, pa.ChunkedArray) and is_flat(values.type):
                columns[position] = compacted(values)
        return rows
    raise DataError(f"There is not enough memory to read {listing.subject}. Read less, or free some.")


def _read(stored: Sequence[File]) -> tuple[Rows, bool]:
    """And whether all have Arrow's types."""
    allowance = Allowance()
    # All are unpacked before any is parsed, so that too much is refused early.
    files = [*itertools.chain.from_iterable(map_files(lambda file: _unpacked(file, allowance), stored))]
    parts = map_files(lambda file: _rows(file, allowance), files)
    _refuse_strangers(files, parts)
    rows = join_files([replace(file, content=None) for file in files], parts)
    has_lists = any(is_list_type(field.type) for part in parts for field in part.schema or ())
    return _joined_now(rows) if has_lists else rows, all(part.schema is not None for part in parts)


def _columns(rows: Rows) -> list[Any]:
    """None of them if one cannot be loaded, whose error must wait until it is read."""
    with contextlib.suppress(DataError):
        return [rows.load(position, Context("", rows.locate)) for position in range(len(rows.names))]
    return []


def _joined_now(rows: Rows) -> Rows:
    """Lists are read where they lie. Joined only when they are read, an embedding table would stay in memory twice."""
    joined = replace(rows, load=lambda position, context: _in_one_piece(rows.load(position, context)))
    return replace(rows, load=joined.loaded(lambda _: Context("", rows.locate)).load)


def _in_one_piece(values: Any) -> Any:
    if isinstance(values, MixedColumn):
        return MixedColumn([Piece(_in_one_piece(own), length) for own, length in values.pieces])
    if isinstance(values, pa.ChunkedArray) and len(values):
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # No feature may ever read it.
            # A null list may take up elements, which reading would leave out by a copy.
            has_gaps = values.null_count and (values.num_chunks > 1 or pa.types.is_fixed_size_list(values.type))
            return (packed_chunks(values.chunks) if has_gaps else None) or one_chunk(values)
    return values


def _refuse_strangers(files: Sequence[File], parts: Sequence[Rows]) -> None:
    """A manifest, or a part without its header, would become rows of nulls."""
    known: set[str] = set()
    for file, rows in zip(files, parts, strict=True):
        names = set(map(folded, rows.names))
        if known and names and known.isdisjoint(names) and not file.is_parquet:
            raise DataError(
                f"{sentence_case(file.subject)} has the columns {brief(rows.names)}, and the files before it have none "
                "of them. Give every file a header, or choose the files with a pattern such as '*.csv'."
            )
        known |= names


def _unpacked(file: File, allowance: Allowance) -> list[File]:
    """The file, or an archive's members, with their plain content. Parquet is left where it is."""
    if file.is_parquet:
        return [file]
    members = [file := replace(file, content=(content := file.read()))]
    if content.startswith(ZIP_STARTS) and not file.location.name.lower().endswith(_WORKBOOK_SUFFIXES):
        members = zip_members(file, allowance)
    return [replace(each, content=decompressed(each.read(), each.subject, allowance)) for each in members]


def _rows(file: File, allowance: Allowance) -> Rows:
    if file.is_parquet:
        with open_parquet(file) as parquet:
            return replace(Rows.of_arrow(parquet.read(allowance)), ranges=parquet.ranges)
    content = file.read()
    if content.startswith(ARROW_STARTS):
        return Rows.of_arrow(read_arrow(content, file.subject, allowance))
    for magic, format_ in _OTHER_FORMATS.items():
        if magic.match(content):
            raise other_format(file.subject, format_)
    content = to_utf8(content, file.subject)
    suffixes = {suffix.lower() for suffix in PurePosixPath(file.location.name).suffixes[-2:]}
    if _JSON.match(content) or (suffixes & _JSON_SUFFIXES and not suffixes & {".csv", ".tsv"}):
        return open_json(content.decode(), file.subject)
    if file.place and not content.strip():
        return Rows.of_arrow(pa.table({}))  # Spark writes a part without rows as a file without a header.
    return open_delimited(content, file.subject)

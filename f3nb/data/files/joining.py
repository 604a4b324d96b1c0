"""Puts the rows of several files one after another. Files written at different times may differ in every way."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from f3nb.data.cells import CellColumn
from f3nb.data.context import Context
from f3nb.data.delimited import DelimitedColumn
from f3nb.data.files.file import File
from f3nb.data.files.mixed import MixedColumn, Piece, from_row, with_room
from f3nb.data.files.names import Part, align
from f3nb.data.nested import Field
from f3nb.data.number_text import FileHabits, JoinedHabits
from f3nb.data.rows import Rows
from f3nb.data.values import decoded
from f3nb.errors import DataError
from f3nb.ir.types import STR

_PARTITION, _JSON = "partition", "JSON"


class PartitionColumn(CellColumn):
    """Folders' names. They are text if a type would make two of them equal, as 1.1 and 1.10."""

    def __init__(self, texts: pa.Array) -> None:
        super().__init__(texts, FileHabits())
        self._distinct = texts.unique()

    def type(self, context: Context) -> str | None:
        if (type_ := super().type(context)) in (None, STR):
            return type_
        try:
            values = CellColumn(self._distinct, FileHabits()).to_arrow(context).drop_null()
        except DataError:
            return type_  # Reading the rows themselves names the right one.
        return type_ if len(values.unique()) == len(values) else STR


def join_files(files: Sequence[File], parts: Sequence[Rows]) -> Rows:
    if len(files) == 1 and not files[0].place:
        return parts[0]
    names, sources = align(
        [Part(file.subject, part.names, file.partition) for file, part in zip(files, parts, strict=True)]
    )
    lengths = [part.length for part in parts]
    starts = [0, *itertools.accumulate(lengths)]

    def load(position: int, context: Context) -> Any:
        pieces = [
            part.load(source, from_row(start, context)) if isinstance(source := own.get(position), int) else source
            for part, own, start in zip(parts, sources, starts, strict=False)
        ]
        runs = _runs([*map(Piece, pieces, lengths)])
        return runs[0].values if len(runs) == 1 else MixedColumn(runs)

    def locate(row: int) -> str:
        at = bisect.bisect_right(starts, row, hi=len(parts)) - 1
        return files[at].locate(parts[at].locate(row - starts[at]))

    values = sum(part.length * len(part.names) if part.values is None else part.values for part in parts)
    is_sparse = any(part.values is not None for part in parts)
    return Rows(names, starts[-1], load, locate, values=values if is_sparse else None)


def _runs(pieces: Sequence[Piece]) -> list[Piece]:
    """Neighbours that are stored alike become one column, so that one file's dates can settle another's."""
    filled = [piece for piece in pieces if not _is_null(piece.values)]
    kind = _kind(next((piece.values for piece in filled or pieces if piece.values is not None), ""))
    runs: list[tuple[Any, list[Piece]]] = [(kind, [])]
    for piece in pieces:
        if _is_null(piece.values):  # It goes with its neighbour, whatever its own type.
            piece = Piece(None, piece.length)
        elif (kind := _kind(piece.values)) != runs[-1][0]:
            runs.append((kind, []))
        runs[-1][1].append(piece)
    return [Piece(_concatenate(kind, run), sum(piece.length for piece in run)) for kind, run in runs]


def _kind(values: Any) -> Any:
    """An Arrow type, a CSV file's separator, _JSON or _PARTITION."""
    if isinstance(values, pa.ChunkedArray):
        return with_room(values.type)
    if isinstance(values, DelimitedColumn):
        return values.habits.separator
    return _JSON if isinstance(values, Field) else _PARTITION


def _is_null(values: Any) -> bool:
    return values is None or (isinstance(values, pa.ChunkedArray) and values.null_count == len(values))


def _concatenate(kind: Any, run: Sequence[Piece]) -> Any:
    if isinstance(kind, pa.DataType):
        chunks = [chunk for values, length in run for chunk in (values.chunks if values else [pa.nulls(length, kind)])]
        return pa.chunked_array([_as_type(chunk, kind) for chunk in chunks], kind)
    if kind == _JSON:
        return _one_field(run)
    text = pa.large_string()
    if kind == _PARTITION:
        return PartitionColumn(pa.concat_arrays([pa.repeat(pa.scalar(value, text), length) for value, length in run]))
    cells = pa.concat_arrays([values.written if values else pa.nulls(length, text) for values, length in run])
    ends = itertools.accumulate(length for _, length in run)
    files = {range(end - length, end): values.habits for (values, length), end in zip(run, ends, strict=True) if values}
    return CellColumn(cells, JoinedHabits(files, kind))


def _as_type(array: pa.Array, type_: pa.DataType) -> pa.Array:
    if array.type == type_:
        return array
    return array.cast(type_) if pa.types.is_dictionary(type_) else decoded(array)


def _one_field(run: Sequence[Piece]) -> Field:
    values, rows, start = [], list[int](), 0
    for field, length in run:
        if field is not None:
            values += field.values
            rows += range(start, start + length) if field.rows is None else [start + row for row in field.rows]
        start += length
    return Field(values, None if len(rows) == start else rows, start, text_may_be_dates=True)

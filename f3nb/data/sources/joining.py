"""Puts the rows of several files one after another. Files written at different times may differ in every way."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from f3nb.data.columns.nested import Field
from f3nb.data.columns.stored import Column
from f3nb.data.context import Context
from f3nb.data.csv.cells import CellColumn
from f3nb.data.csv.number_text import FileHabits, JoinedHabits
from f3nb.data.dataset import Dataset
from f3nb.data.rows import Rows
from f3nb.data.sources.file import File
from f3nb.data.sources.mixed import MixedColumn, Piece, from_row, with_room
from f3nb.data.sources.names import Part, Source, align
from f3nb.data.values import Numbers, decoded
from f3nb.errors import DataError
from f3nb.ir.types import BOOL, NUMBER, STR
from f3nb.names import folded

_PARTITION = "partition"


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

    def numbers(self, type_: str, context: Context) -> Numbers:
        """A feature may have been typed before the second of two such folders was written."""
        numbers = super().numbers(type_, context)
        if type_ != BOOL and len(self._distinct) > 1:
            high, low = CellColumn(self._distinct, FileHabits()).numbers(NUMBER, context)
            values = zip(high, np.zeros(len(high)) if low is None else low, strict=True)
            first: dict[tuple[float, float], str] = {}
            for text, value in zip(self._distinct.to_pylist(), values, strict=True):
                if not np.isnan(value[0]) and first.setdefault(value, text).lstrip("0") != text.lstrip("0"):
                    raise context.error(
                        f"comes from folders named {first[value]!r} and {text!r}, which are one number. Declare it "
                        f"as text, with types={{{context.column!r}: str}}, or give the folders one name."
                    )
        return numbers


def join_files(files: Sequence[File], parts: Sequence[Rows]) -> Rows:
    if len(files) == 1 and not files[0].place:
        return parts[0]
    names, sources = align(
        [Part(file.subject, part.names, file.partition, part.ranges) for file, part in zip(files, parts, strict=True)]
    )
    lengths = [part.length for part in parts]
    starts = [0, *itertools.accumulate(lengths)]
    # Apart from the parts, so that naming a row does not keep their columns in memory.
    locates = [part.locate for part in parts]

    def load(position: int, context: Context) -> Any:
        pieces = [
            _values(part, own.get(position), names[position], from_row(start, context))
            for part, own, start in zip(parts, sources, starts, strict=False)
        ]
        runs = _runs([*map(Piece, pieces, lengths)])
        return runs[0].values if len(runs) == 1 else MixedColumn(runs)

    def locate(row: int) -> str:
        at = bisect.bisect_right(starts, row, hi=len(files)) - 1
        return files[at].locate(locates[at](row - starts[at]))

    values = sum(part.length * len(part.names) if part.values is None else part.values for part in parts)
    is_sparse = any(part.values is not None for part in parts)
    return Rows(names, starts[-1], load, locate, values=values if is_sparse else None)


def _values(part: Rows, source: Source, name: str, context: Context) -> Any:
    if source is None and "." in name:  # One file's column may be a field in another.
        dataset = Dataset(replace(part, locate=context.locate), "", None, context.options)
        return dataset.stored(name) if dataset.has(name) else None
    return part.load(source, context) if isinstance(source, int) else source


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
    """An Arrow type, a CSV file's separator, the spellings of JSON, a column that stays apart, or _PARTITION."""
    if isinstance(values, pa.ChunkedArray):
        return with_room(values.type)
    if isinstance(values, CellColumn):
        return values.habits.separator
    if isinstance(values, Field):
        return _spellings(values.values)
    return values if isinstance(values, Column) else _PARTITION


def _spellings(values: list[Any]) -> frozenset[str]:
    """The names of fields, at any depth, that another file may spell otherwise."""
    names: set[str] = set()
    while dicts := [value for value in values if isinstance(value, dict)]:
        names.update(*dicts)
        values = [value for each in dicts for value in each.values()]
    return frozenset(name for name in names if name != folded(name))


def _is_null(values: Any) -> bool:
    return values is None or (isinstance(values, pa.ChunkedArray) and values.null_count == len(values))


def _concatenate(kind: Any, run: Sequence[Piece]) -> Any:
    if isinstance(kind, pa.DataType):
        chunks = [chunk for values, length in run for chunk in (values.chunks if values else [pa.nulls(length, kind)])]
        return pa.chunked_array([_as_type(chunk, kind) for chunk in chunks], kind)
    if isinstance(kind, frozenset):
        return _one_field(run)
    if isinstance(kind, Column):
        return MixedColumn([Piece(pa.nulls(length) if values is None else values, length) for values, length in run])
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

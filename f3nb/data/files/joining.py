"""Puts the rows of several files one after another. Files written at different times may differ in every way."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from f3nb.data.cells import CellColumn
from f3nb.data.context import Context
from f3nb.data.dataset import Rows
from f3nb.data.delimited import DelimitedColumn
from f3nb.data.files.file import File
from f3nb.data.files.mixed import MixedColumn, from_row, with_room
from f3nb.data.number_text import FileHabits
from f3nb.data.storage import to_column
from f3nb.errors import DataError, brief
from f3nb.ir.types import STR

_PARTITION, _PARSED = "partition", "parsed"


class Alignment(NamedTuple):
    names: list[str]
    sources: list[dict[int, int | str | None]]
    """For each file, by position in `names`: its own column's position, or its partition's text."""


def align(files: Sequence[File], stored: Sequence[Sequence[str]]) -> Alignment:
    """Names that differ in case or surrounding spaces are one column, unless some file has both."""
    own: list[list[tuple[str, int | str | None]]] = [
        [
            *((name, at) for at, name in enumerate(names)),
            *(item for item in file.partition.items() if item[0] not in names),
        ]
        for file, names in zip(files, stored, strict=True)
    ]
    apart = defaultdict(set)
    for columns in own:
        counts = Counter(map(folded, {name for name, _ in columns}))
        for name, _ in columns:
            if counts[folded(name)] > 1:
                apart[folded(name)].add(name)

    keyed = []
    for file, columns in zip(files, own, strict=True):
        seen, keys = Counter[str](), {}
        for name, source in columns:
            if (spellings := apart.get(folded(name))) and name not in spellings:
                raise DataError(
                    f"Column {name!r} of {file.subject} could be either of {brief(sorted(spellings))}, which another "
                    "file has. Give it one of those names."
                )
            seen[name] += 1  # A file may repeat a name.
            keys[name if spellings else folded(name), seen[name]] = name, source
        keyed.append(keys)

    names: dict[Hashable, str] = {}
    every = [(key, name, source) for keys in keyed for key, (name, source) in keys.items()]
    for key, name, _ in sorted(every, key=lambda column: not isinstance(column[2], int)):
        names.setdefault(key, name)
    positions = {key: at for at, key in enumerate(names)}
    sources = [{positions[key]: source for key, (_, source) in keys.items()} for keys in keyed]
    return Alignment(list(names.values()), sources)


def folded(name: str) -> str:
    return name.strip().casefold()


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
    names, sources = align(files, [part.names for part in parts])
    starts = [0, *itertools.accumulate(part.length for part in parts)]

    def load(position: int, context: Context) -> Any:
        pieces = [
            part.load(source, from_row(start, context)) if isinstance(source := own.get(position), int) else source
            for part, own, start in zip(parts, sources, starts, strict=False)
        ]
        runs = _runs(pieces, starts, context)
        return runs[0] if len(runs) == 1 else MixedColumn(runs)

    def locate(row: int) -> str:
        at = bisect.bisect_right(starts, row, hi=len(parts)) - 1
        return files[at].locate(parts[at].locate(row - starts[at]))

    return Rows(names, starts[-1], load, locate)


def _runs(pieces: Sequence[Any], starts: Sequence[int], context: Context) -> list[Any]:
    """Neighbours that are stored alike become one column, so that one file's dates can settle another's."""
    kinds = [_kind(piece) for piece in pieces]
    filled = [kind for kind, piece in zip(kinds, pieces, strict=True) if not _is_null(piece)]
    kind = next(iter(filled or [kind for kind in kinds if kind is not None]), _PARTITION)
    for at, piece in enumerate(pieces):
        # A file without values goes with the one before it.
        kinds[at] = kind = kind if _is_null(piece) else kinds[at]
    runs = []
    for kind, group in itertools.groupby(range(len(pieces)), kinds.__getitem__):
        run = [(pieces[at], starts[at + 1] - starts[at]) for at in group]
        runs += _concatenate(kind, run)
    return [to_column(run, context) for run in runs]


def _kind(piece: Any) -> Any:
    """An Arrow type, a CSV file's separator, _PARTITION, or _PARSED for JSON."""
    if isinstance(piece, pa.ChunkedArray):
        return with_room(piece.type)
    if isinstance(piece, DelimitedColumn):
        return piece.separator
    return None if piece is None else _PARTITION if isinstance(piece, str) else _PARSED


def _is_null(piece: Any) -> bool:
    return piece is None or (isinstance(piece, pa.ChunkedArray) and piece.null_count == len(piece))


def _concatenate(kind: Any, run: Sequence[tuple[Any, int]]) -> list[Any]:
    if isinstance(kind, pa.DataType):
        columns = [
            pa.chunked_array([pa.nulls(size, kind)]) if _is_null(each) else each.cast(kind) for each, size in run
        ]
        return [pa.chunked_array([chunk for column in columns for chunk in column.chunks], kind)]
    if kind == _PARSED:
        return [pa.nulls(size) if _is_null(each) else each for each, size in run]
    text = pa.large_string()
    if kind == _PARTITION:
        values = [pa.repeat(pa.scalar(None if _is_null(each) else each, text), size) for each, size in run]
        return [PartitionColumn(pa.concat_arrays(values))]
    cells = pa.concat_arrays([pa.nulls(size, text) if _is_null(each) else each.written for each, size in run])
    tops = [top for each, _ in run if not _is_null(each) for top in each.tops]
    return [CellColumn(cells, FileHabits(tops, kind))]

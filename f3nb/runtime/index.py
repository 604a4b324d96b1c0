"""The index of one source under one key: a stream for each distinct filter."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from f3nb.data import Numbers
from f3nb.errors import DataError
from f3nb.ir.node import Node, source_name
from f3nb.kernels.keys import NO_KEY
from f3nb.kernels.opcodes import NONE
from f3nb.kernels.segments import gather
from f3nb.plan.program import Program
from f3nb.plan.resources import Keying
from f3nb.runtime.arrays import Ints, Rows
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.keys import KeyCodes, key_order, time_order
from f3nb.runtime.logs import Log
from f3nb.runtime.machine import Machine
from f3nb.runtime.streams import MAX_ENTRIES, Batch, Part, Stream, Wanted, parts_of
from f3nb.runtime.texts import TextPool
from f3nb.runtime.threads import each, threads_for

Conditions = tuple[Node, ...]
Needs = Mapping[Conditions, Wanted]
# Rows evaluated at a time. A multiple of 64, so that each chunk fills whole words of a bitmap.
_CHUNK = 16_384


@dataclass(frozen=True)
class Recipe:
    """A program whose columns start with these conditions of each event, then these parts of its values."""

    program: Program
    conditions: tuple[Node, ...]
    parts: tuple[Part, ...]


class Reader:
    """Reads each column of a log once, however many indexes want it."""

    def __init__(self, log: Log, texts: TextPool) -> None:
        self.log, self.rows = log, len(log)
        self.columns: dict[Node, Numbers] = {}
        self.times: dict[Node, Ints] = {}
        self._texts = texts

    def load(self, keying: Keying, recipe: Recipe) -> dict[str, str]:
        """Returns the reasons, by node ID, for whatever cannot be read."""
        reasons = {}
        for node in [keying.source, *keying.columns, *[target.node for target in recipe.program.inputs]]:
            try:
                if node.op == "column" and node not in self.columns:
                    self.columns[node] = self.log.column(node, self._texts)
                elif node.op != "column" and node not in self.times:
                    self.times[node] = self.log.times(node)
            except DataError as error:
                reasons[node.id] = str(error)
        if self.rows > MAX_ENTRIES:
            name = source_name(keying.source)
            reasons[keying.source.id] = f"Source {name!r} is over the limit of {MAX_ENTRIES:,} rows. Use Dask."
        return reasons


class Index:
    def __init__(self, keying: Keying, log: Log) -> None:
        self.keying, self.log = keying, log
        self.codes = KeyCodes(len(keying.columns))
        self.streams: dict[Conditions, Stream] = {}

    def lacking(self, needs: Needs) -> Needs:
        """The streams that cannot be served without reading the log."""
        return {
            conditions: wanted
            for conditions, wanted in needs.items()
            if (stream := self.streams.get(conditions)) is None
            or (stream.wanted != wanted and not stream.parts.keys() >= set(parts_of(wanted)))
        }

    def serving(self, needs: Needs, lacking: Needs, batch: Batch | None, texts: Ints, threads: int) -> Index:
        """An index with just these streams, sharing with this one what both need."""

        def serve(conditions: Conditions) -> Stream:
            stream, rows = self.streams.get(conditions), None
            if batch and conditions in lacking:
                rows = batch.passing(conditions)
                stream = stream or Stream(batch, rows)
            assert stream is not None
            return stream.serving(needs[conditions], batch, rows, texts)

        other = copy.copy(self)
        other.streams = {key: stream for key, stream in self.streams.items() if stream.wanted == needs.get(key)}
        changed = [conditions for conditions in needs if conditions not in other.streams]
        built = each(serve, changed, threads_for(len(batch.codes) if batch else 0, threads))
        other.streams |= zip(changed, built, strict=True)
        return other

    def append(self, batch: Batch, texts: Ints) -> bool:
        """Returns whether any descriptor changed."""
        moved = False
        for conditions, stream in self.streams.items():
            if len(rows := batch.passing(conditions)):
                moved |= stream.append(batch, rows, texts)
        return moved

    def arrange(self, reader: Reader, recipe: Recipe, machine: Machine, threads: int) -> Batch:
        """Gives codes to the reader's keys, and evaluates the recipe on its rows in key and time order."""
        times = reader.times[self.keying.source]
        codes = self.codes.add([reader.columns[column] for column in self.keying.columns], reader.rows)
        if reader.log is self.log and "time" not in self.keying.source.params:
            self._require_unique(codes[: len(self.log.first)])
        order = key_order(codes, len(self.codes), time_order(times))
        words = np.zeros((len(recipe.conditions) + 1, -(-reader.rows // 64) * 8), np.uint8)
        parts = {part: np.empty(reader.rows, np.int64) for part in (None, *recipe.parts)}
        sorted_codes = np.sort(codes)
        program, bits = recipe.program, len(recipe.conditions)

        def evaluate(starts: range) -> None:
            columns = np.empty((program.columns, min(_CHUNK + 8, reader.rows)))
            for start in starts:
                rows, chunk = order[start : start + _CHUNK], slice(start, start + _CHUNK)
                filled = columns[:, : len(rows)]
                gather(times, rows, parts[None][chunk])
                for node, *places in program.inputs:
                    for place, values in zip(places, reader.columns[node], strict=True):
                        if place != NONE and values is None:
                            filled[place] = 0.0
                        elif place != NONE:
                            gather(values.view(np.int64), rows, filled[place].view(np.int64))
                machine.run_rows(program.stages[0], columns[:0], columns, range(len(rows)))
                octets = slice(start // 8, start // 8 + -(-len(rows) // 8))
                words[0, octets] = np.packbits(sorted_codes[chunk] != NO_KEY, bitorder="little")
                words[1:, octets] = np.packbits(filled[:bits] == 1, axis=1, bitorder="little")
                for column, part in enumerate(recipe.parts, bits):
                    parts[part][chunk] = filled[column].view(np.int64)

        threads = threads_for(reader.rows, threads)
        each(evaluate, [range(first * _CHUNK, reader.rows, threads * _CHUNK) for first in range(threads)], threads)
        bitmaps = dict(zip([None, *recipe.conditions], words.view(np.int64), strict=True))
        return Batch(sorted_codes, len(self.codes), parts, bitmaps)

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self.codes.tables) + sum(stream.nbytes for stream in self.streams.values())

    def _require_unique(self, codes: Rows) -> None:
        repeated = np.flatnonzero(np.bincount(codes[codes != NO_KEY]) > 1)
        if len(repeated):
            rows, first, source = np.flatnonzero(codes == repeated[0]), self.log.first, self.keying.source
            table = first.to_arrow()
            key = ", ".join(f"{name}={table[first.resolve(name)][rows[0]].as_py()!r}" for name in source.params["key"])
            message = (
                f"Table {source_name(source)!r} has the key {key} more than once, in rows {rows[0]} and {rows[1]}. "
                "Keep one row for each key, or declare the table with time= to look up the newest."
            )
            raise UnusableError({source.id: message})


def recipe_for(needs: Needs, schedule: Callable[[Iterable[tuple[Node, int]]], Program]) -> Recipe:
    conditions = tuple(dict.fromkeys(condition for conditions in needs for condition in conditions))
    parts = tuple(dict.fromkeys(part for wanted in needs.values() for part in parts_of(wanted) if part))
    return Recipe(schedule([*[(condition, 0) for condition in conditions], *parts]), conditions, parts)

"""The index of one source under one key: a stream for each distinct filter."""

from __future__ import annotations

import copy
import functools
from typing import NamedTuple

import numpy as np

from f3nb.data import Numbers
from f3nb.data.values import NO_TIME, Mask
from f3nb.ir.node import source_name, time_column
from f3nb.kernels.keys import NO_KEY
from f3nb.plan.resources import Keying
from f3nb.runtime.arrays import Ints, Rows, gathered
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.index.bitmaps import all_of, bitmaps_of, permuted, rows_of
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.events import Conditions, Evaluated, Needs, Recipe, evaluate
from f3nb.runtime.index.keys import KeyCodes, KeyTable, Sorted, key_order, sorted_by_key
from f3nb.runtime.index.logs import Log
from f3nb.runtime.index.one_row import OneRow
from f3nb.runtime.index.routes import Routes
from f3nb.runtime.index.streams import Batch, Part, Stream, parts_of
from f3nb.runtime.stages import Machine
from f3nb.runtime.texts import Encoder
from f3nb.runtime.threads import each, threads_for

# How many streams must read a part, on average.
_WORTH_SORTING = 4
_ONE_ROW, _NO_COLUMNS = np.zeros(1, np.int32), [Numbers(np.zeros(1), None)]


class Touched(NamedTuple):
    """Rows that came to a key, left it or changed, in their own order."""

    keys: list[Numbers]
    codes: Rows
    known: Ints
    rows: Columns


class Index:
    def __init__(self, keying: Keying, log: Log) -> None:
        self.keying, self.log = keying, log
        self.codes = KeyCodes()
        self.streams: dict[Conditions, Stream] = {}
        # The log's sorted rows, kept until the next append, which spares a new filter most of its work.
        self.order: Sorted | None = None
        # The streams whose descriptors have changed since its binding last looked, and None for the tables of keys.
        self.moved: set[Conditions | None] = set()
        self._prepared: tuple[Routes, OneRow] | None = None

    def take_keys_of(self, twin: Index, needs: Needs) -> None:
        """Spares a new index the work that another with the same rows and keys has done."""
        self.codes, self.order = KeyCodes(twin.codes.tables), twin.order
        if () in twin.streams and () in needs:
            self.streams[()] = twin.streams[()].twin(parts_of(needs[()]))

    def lacking(self, needs: Needs) -> Needs:
        """The streams that cannot be served without reading the log."""
        return {
            conditions: wanted
            for conditions, wanted in needs.items()
            if (stream := self.streams.get(conditions)) is None
            or (stream.wanted != wanted and not stream.parts.keys() >= set(parts_of(wanted)))
        }

    def serving(self, needs: Needs, lacking: Needs, batch: Batch | None, texts: Encoder, threads: int) -> Index:
        """An index with just these streams, sharing with this one what both need."""

        def serve(numbered: tuple[int, Conditions]) -> Stream:
            number, conditions = numbered
            stream, rows = self.streams.get(conditions), None
            if batch and conditions in lacking:
                rows = batch.passing(conditions)
                stream = stream or Stream(batch, rows, number)
            assert stream is not None
            return stream.serving(needs[conditions], batch, rows, texts)

        other = copy.copy(self)
        other.moved, other._prepared = {None, *needs}, None
        other.streams = {key: stream for key, stream in self.streams.items() if stream.wanted == needs.get(key)}
        changed = [(number, conditions) for number, conditions in enumerate(needs) if conditions not in other.streams]
        built = each(serve, changed, threads_for(len(batch.codes) if batch else 0, threads))
        other.streams |= zip([conditions for _, conditions in changed], built, strict=True)
        return other

    def prepare(self, recipe: Recipe) -> tuple[Routes, OneRow]:
        """For appends. The recipe is that of all its streams."""
        self._prepared = Routes(self.streams, recipe.bitmaps, recipe.parts), OneRow(recipe)
        return self._prepared

    def append(self, rows: Columns, recipe: Recipe, machine: Machine, threads: int) -> Touched:
        (routes, one), known = self._prepared or self.prepare(recipe), rows.clocks[self.keying.source].known
        if len(known) == 1:
            one.take(rows, machine)
            keys, bitmaps, values, order = one.keys, one.bitmaps, one.values, _ONE_ROW
            self.order, codes = None, self._code_of(keys, is_left_out=known.item() == NO_TIME)
        else:
            (keys, bitmaps, parts), (_, codes, _, _) = self._keyed(rows, recipe, machine, threads)
            values = np.array(list(parts.values()))
            order = key_order(codes, len(self.codes), rows.by_time(self.keying.source))
        self.moved.update(routes.merge(bitmaps, values, codes, order, self.codes, machine.texts))
        return Touched(keys, codes, known, rows)

    def revise(
        self, before: Columns | None, after: Columns, recipe: Recipe, machine: Machine, threads: int
    ) -> list[Touched]:
        """For rows whose derived values have changed, and the streams that read any. `before` is for derived keys."""
        evaluated, new = self._keyed(after, recipe, machine, threads)
        old = new if before is None else self._keyed(before, recipe, machine, threads)[1]
        by_key = self._sorted(after, new.codes)
        order, codes = by_key.keyed()
        bitmaps = dict(zip(recipe.conditions, [permuted(words, order) for words in evaluated.bitmaps], strict=True))
        batch, coming = Batch(codes, len(self.codes), evaluated.parts, order, bitmaps), {}
        for conditions in recipe.streams:
            stream = self.streams[conditions]
            if stream.is_frozen:
                self.moved.add(conditions)
            if len(rows := stream.revise(batch, batch.passing(conditions), old.codes, machine.texts)):
                coming[conditions] = rows
        if coming:
            routes = Routes(self.streams, {it: [number] for number, it in enumerate(coming)}, recipe.parts)
            chosen, values = bitmaps_of(list(coming.values()), len(after)), np.array(list(evaluated.parts.values()))
            self.moved.update(routes.merge(chosen, values, new.codes, by_key.rows, self.codes, machine.texts))
        return [new] if old is new else [old, new]

    def codes_of(self, keys: list[Numbers], left_out: Mask) -> Rows:
        """Gives codes to those that are new."""
        before = [table.descriptor for table in self.codes.tables]
        codes = self.codes.add(keys, left_out)
        for table, old in zip(self.codes.tables, before, strict=False):
            if table.descriptor is not old:
                self.moved.add(None)
        return codes

    def arrange(self, log: Columns, recipe: Recipe, machine: Machine, threads: int) -> Batch:
        """Sorts those of the whole log's rows that any of the recipe's streams takes."""
        keys, bitmaps, parts = evaluate(log, recipe, machine, threads)
        self.order = order = self.order or self._order_of(log, keys)
        del log, keys  # The last index to sort them frees the columns, before it takes memory for its own.
        return self._batch(bitmaps, parts, order, recipe, threads)

    @property
    def arrays(self) -> list[Ints | Rows]:
        parts: list[KeyTable | Stream] = [*self.codes.tables, *self.streams.values()]
        return [*(self.order or ()), *[array for part in parts for array in part.arrays]]

    def _keyed(self, rows: Columns, recipe: Recipe, machine: Machine, threads: int) -> tuple[Evaluated, Touched]:
        evaluated, known = evaluate(rows, recipe, machine, threads), rows.clocks[self.keying.source].known
        self.order = None
        return evaluated, Touched(evaluated.keys, self.codes_of(evaluated.keys, known == NO_TIME), known, rows)

    def _code_of(self, keys: list[Numbers], *, is_left_out: bool) -> Rows:
        """`codes_of` for one row."""
        codes = np.zeros(1, np.int32)
        if is_left_out:
            codes[0] = NO_KEY
        for table, key in zip(self.codes.tables, keys or _NO_COLUMNS, strict=True):
            before = table.descriptor
            table.add(codes, key)
            if table.descriptor is not before:
                self.moved.add(None)
        return codes

    def _order_of(self, log: Columns, keys: list[Numbers]) -> Sorted:
        codes = self.codes_of(keys, log.clocks[self.keying.source].known == NO_TIME)
        if not time_column(self.keying.source):
            self._require_unique(codes[: len(self.log.first)])
        return self._sorted(log, codes)

    def _sorted(self, rows: Columns, codes: Rows) -> Sorted:
        return sorted_by_key(codes, len(self.codes), rows.by_time(self.keying.source))

    def _batch(self, bitmaps: Ints, parts: dict[Part, Ints], rows: Sorted, recipe: Recipe, threads: int) -> Batch:
        (order, codes), streams = rows.keyed(), recipe.streams
        passed = dict(zip(recipe.conditions, bitmaps, strict=True))
        if () not in streams:
            taken = functools.reduce(np.bitwise_or, [all_of(passed, conditions) for conditions in streams])
            kept = rows_of(permuted(taken, order))
            order, codes = order.take(kept), codes.take(kept)
        threads = threads_for(len(order), threads)
        in_order = each(lambda words: permuted(words, order), list(passed.values()), threads)
        sorted_bitmaps = dict(zip(passed, in_order, strict=True))
        if recipe.reads < _WORTH_SORTING * len(parts):
            return Batch(codes, len(self.codes), parts, order, sorted_bitmaps)
        # Many streams read each value, so it is cheaper to put the values in order first. Each old array then goes.
        columns = each(lambda part: gathered(parts.pop(part), order), recipe.parts, threads)
        return Batch(codes, len(self.codes), dict(zip(recipe.parts, columns, strict=True)), None, sorted_bitmaps)

    def _require_unique(self, codes: Rows) -> None:
        repeated = np.flatnonzero(np.bincount(codes[codes != NO_KEY]) > 1)
        if len(repeated):
            rows, first, source = np.flatnonzero(codes == repeated[0]), self.log.first, self.keying.source
            key = ", ".join(f"{name}={first.array(name)[rows[0]].as_py()!r}" for name in source.params["key"])
            message = (
                f"Table {source_name(source)!r} has the key {key} more than once, in rows {rows[0]} and {rows[1]}. "
                "Keep one row for each key, or declare the table with time= to look up the newest."
            )
            raise UnusableError({source.id: message})

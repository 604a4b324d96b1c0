"""The events that pass one filter, laid out so that any window of any key is one range of an array."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from f3nb.concurrency import cached_property
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.node import Node
from f3nb.kernels import layout, revisions, trees
from f3nb.kernels import segments as kernels
from f3nb.kernels.intrinsics import WIDTH
from f3nb.kernels.keys import NO_KEY
from f3nb.kernels.layout import LENGTH, PADDING, START
from f3nb.plan.resources import WIDE
from f3nb.runtime.arrays import Ints, Rows, address, descriptor, owned, shared, with_room
from f3nb.runtime.index.bitmaps import all_of, rows_of
from f3nb.runtime.texts import Encoder

# A value of each event and, if it is decayed, the half-life. Without a value, only the times.
Reading = tuple[Node | None, int]
# The fields of a descriptor that each reading needs: its trees, and those of `_OF_EVENTS`.
Wanted = Mapping[Reading, frozenset[int]]
# The high or low part of a value, or a descriptor's field for what else a stream has of each event. All are bits.
Part = tuple[Node, int] | int
# Besides TIMES, which every stream has. ROWS comes first, because it orders the events that have one time.
_OF_EVENTS = (layout.ROWS, layout.WHEN)

_BUILDERS = address(trees.BUILDERS)

MAX_ENTRIES = 2**31 - 1 - PADDING


@dataclass(frozen=True)
class Batch:
    """Rows of a source in key and time order."""

    codes: Rows
    keys: int
    parts: Mapping[Part, Ints]
    # Where each row's values lie in `parts`, or None if those are in the rows' order.
    origins: Rows | None
    bitmaps: Mapping[Node, Ints]

    @cached_property
    def addresses(self) -> dict[Part, int]:
        return {part: address(values) for part, values in self.parts.items()}

    @cached_property
    def zeros(self) -> set[Part]:
        """The low parts that no value needs, which is usual, and the times of a table without. They take no memory."""
        lows: list[Part] = [part for part in self.parts if isinstance(part, tuple) and part[1]]
        times: list[Part] = [] if self.parts[layout.TIMES][:1].any() else [layout.TIMES]
        return {part for part in [*lows, *times] if not np.count_nonzero(self.parts[part])}

    def passing(self, conditions: tuple[Node, ...]) -> Rows:
        return rows_of(all_of(self.bitmaps, conditions)) if conditions else np.arange(len(self.codes), dtype=np.int32)

    def origins_of(self, rows: Rows) -> Rows:
        if self.origins is None:
            return rows
        return self.origins if len(rows) == len(self.origins) else self.origins.take(rows)


def parts_of(wanted: Wanted) -> list[Part]:
    fields = [field for field in _OF_EVENTS if any(field in needed for needed in wanted.values())]
    values = dict.fromkeys(value for value, _ in wanted if value)
    return [layout.TIMES, *fields, *[part for value in values for part in parts_of_value(value)]]


def parts_of_value(value: Node) -> list[tuple[Node, int]]:
    return [(value, part) for part in range(2 if value.type in WIDE else 1)]


def _holds_lists(part: Part) -> bool:
    return isinstance(part, tuple) and part[0].type in types.LISTS


def _trees_of(wanted: Wanted) -> Wanted:
    return {reading: needed.difference(_OF_EVENTS) for reading, needed in wanted.items()}


class Stream:
    """Appends change a stream in place. A new plan takes a copy, which shares every array that it still needs."""

    def __init__(self, batch: Batch, rows: Rows) -> None:
        self._segments = np.zeros((batch.keys, layout.SEGMENT_SIZE), np.int32)
        _check_size(len(rows) + len(rows) // 32)
        self._used = self._size = kernels.lay_out(rows, batch.codes, self._segments)
        self._is_one_each = self._used == batch.keys and bool((self._segments[:, LENGTH] == 1).all())
        self.wanted: Wanted = {}
        self.parts: dict[Part, Ints] = {}
        self._trees: dict[Reading, dict[int, Ints]] = {}
        self.descriptors: dict[Reading, Ints] = {}

    def twin(self, parts: Iterable[Part]) -> Stream:
        """For another index, which must make it serve. It shares those of these parts that this one has."""
        other = copy.copy(self)
        other._segments, other.wanted, other._trees = shared(self._segments), {}, {}
        other.parts = {part: shared(self.parts[part]) for part in parts if part in self.parts}
        return other

    def serving(self, wanted: Wanted, batch: Batch | None, rows: Rows | None, texts: Encoder) -> Stream:
        """A stream with just what is wanted. For values that this one lacks, it needs all its rows again."""
        other = copy.copy(self)
        other.wanted, other.parts = wanted, {}
        origins = batch.origins_of(rows) if batch and rows is not None else None
        for part in parts_of(wanted):
            if part in self.parts:
                other.parts[part] = self.parts[part]
                continue
            assert batch is not None
            assert origins is not None
            if part in batch.zeros:
                other.parts[part] = np.zeros(self._size + PADDING, np.int64)
            else:
                are_own_numbers = part == layout.ROWS and batch.origins is not None
                other.parts[part] = other._filled(part, origins, batch.parts[part][: 0 if are_own_numbers else None])
        wanted = _trees_of(wanted)
        stale = [reading for reading, needed in wanted.items() if not needed <= self._trees.get(reading, {}).keys()]
        other._trees = {
            reading: other._new_trees(needed) if reading in stale else {t: self._trees[reading][t] for t in needed}
            for reading, needed in wanted.items()
        }
        other._describe()
        other._summarise(stale, texts)
        return other

    def append(self, batch: Batch, rows: Rows, texts: Encoder) -> bool:
        """Returns whether any descriptor changed."""
        was_moved, before = self._own(), self._segments
        self._segments = with_room(before, batch.keys)
        needed = kernels.room_needed(self._segments, rows, batch.codes)
        if moved := self._used + needed > self._size:
            self._repack(needed, texts)
        elif moved := self._segments is not before:
            self._describe()
        changes, ties = np.empty((len(rows), 3), np.int64), int(layout.ROWS in self.parts)
        arrays = batch.codes, batch.origins_of(rows), self._sources(batch), self._addresses
        self._used, changed = kernels.insert(self._segments, self._used, rows, *arrays, ties, changes)
        _update_trees(self._table, changes[:changed], texts)
        return moved or was_moved

    def revise(self, batch: Batch, rows: Rows, before: Rows, texts: Encoder) -> bool:
        """For rows of the source that have changed: `rows` now pass, and `before` has the codes that all had.

        Returns whether any descriptor changed.
        """
        assert batch.origins is not None
        was_moved = self._own()
        positions, after = np.empty(len(before), np.int64), np.full(len(before), NO_KEY, np.int32)
        revisions.locate(
            self.descriptors[None, 0], before, batch.parts[layout.TIMES], batch.parts[layout.ROWS], positions
        )
        origins, changes = batch.origins[rows], np.empty((len(before), 3), np.int64)
        after[origins] = batch.codes[rows]
        stays = (positions >= 0) & (after == before)
        staying = origins[stays[origins]]
        arrays = before[staying], positions[staying], staying, self._sources(batch), self._addresses
        _update_trees(self._table, changes[: revisions.overwrite(self._segments, *arrays, changes)], texts)
        leaving = np.flatnonzero((positions >= 0) & ~stays)
        leaving = leaving[np.argsort(positions[leaving])]
        changed = revisions.remove(self._segments, before[leaving], positions[leaving], self._addresses, changes)
        _update_trees(self._table, changes[:changed], texts)
        coming = rows[~stays[origins]]
        return (bool(len(coming)) and self.append(batch, coming, texts)) or was_moved

    @property
    def longest(self) -> int:
        """The most events that one key has."""
        return int(self._segments[:, LENGTH].max(initial=0))

    @property
    def arrays(self) -> list[Ints | Rows]:
        summaries = [tree for group in self._trees.values() for tree in group.values()]
        return [self._segments, *self.parts.values(), *summaries]

    @property
    def list_codes(self) -> list[Ints]:
        return [codes for part, codes in self.parts.items() if _holds_lists(part)]

    def _own(self) -> bool:
        """Before a change. Copies what it shares with a twin, and returns whether any descriptor changed."""
        if self._segments.flags.writeable and not self._is_one_each:
            return False
        self._is_one_each = False
        self._segments, self.parts = owned(self._segments), {part: owned(it) for part, it in self.parts.items()}
        self._describe()
        return True

    def _sources(self, batch: Batch) -> Ints:
        return np.array([batch.addresses[part] for part in self.parts])

    def _filled(self, part: Part, rows: Rows, values: Ints) -> Ints:
        # A code that reused memory left in a gap would keep its lists from being freed.
        column = (np.zeros if _holds_lists(part) else np.empty)(self._size + PADDING, np.int64)
        kernels.fill(self._segments, rows, values, column)
        return column

    def _new_trees(self, needed: frozenset[int]) -> dict[int, Ints]:
        return {tree: np.empty(self._size // trees.TREE_SHARE + 1 + PADDING, np.int64) for tree in needed}

    def _repack(self, needed: int, texts: Encoder) -> None:
        """Moves to larger arrays, leaving behind the gaps that outgrown segments left."""
        lengths, capacities = self._segments[:, LENGTH], self._segments[:, layout.CAPACITY]
        shifts = self._segments[:, START] - (np.cumsum(lengths) - lengths)
        rows = (np.repeat(shifts, lengths) + np.arange(lengths.sum())).astype(np.int32)
        self._used = int(capacities.sum())
        _check_size(self._used + needed)
        self._size = min((self._used + needed) * 5 // 4 + 64, MAX_ENTRIES)
        self._segments = self._segments.copy()
        self._segments[:, START] = np.cumsum(capacities) - capacities
        self.parts = {part: self._filled(part, rows, column) for part, column in self.parts.items()}
        self._trees = {reading: self._new_trees(needed) for reading, needed in _trees_of(self.wanted).items()}
        self._describe()
        self._summarise(list(self.wanted), texts)

    def _describe(self) -> None:
        addresses = {part: address(column) for part, column in self.parts.items()}
        common = {layout.SEGMENTS: address(self._segments), layout.KEY_COUNT: len(self._segments)}
        common |= {layout.WHEN: addresses[layout.TIMES], layout.BUILDERS: _BUILDERS}
        common |= {part: at for part, at in addresses.items() if isinstance(part, int)}
        self.descriptors = {}
        for (value, half_life), summaries in self._trees.items():
            fields = {**common, **{tree: address(a) for tree, a in summaries.items()}}
            if value:
                fields |= {layout.HIGH: addresses[value, 0], layout.LOW: addresses.get((value, 1), 0)}
                fields[layout.DETAIL] = layout.IS_TEXT if types.item_type(value.type) == types.STR else half_life
                fields[layout.HOLDS_LISTS] = value.type in types.LISTS
            elif self._is_one_each:
                fields[layout.DETAIL] = layout.ONE_EACH
            self.descriptors[value, half_life] = descriptor(fields)
        self._addresses = np.array(list(addresses.values()))
        self._table = self._summarised(list(self._trees))

    def _summarised(self, readings: list[Reading]) -> Ints:
        rows = [self.descriptors[reading] for reading in readings if self._trees[reading]]
        return np.array(rows, np.int64).reshape(-1, layout.DESCRIPTOR_SIZE)

    def _summarise(self, readings: list[Reading], texts: Encoder) -> None:
        if len(table := self._summarised(readings)):
            keys = np.flatnonzero(self._segments[:, LENGTH] >= WIDTH)
            _update_trees(table, np.column_stack([keys, np.zeros_like(keys), self._segments[keys, LENGTH]]), texts)


def _update_trees(descriptors: Ints, changes: Ints, texts: Encoder) -> None:
    if len(changes):
        pools = texts.published
        trees.summarise_keys(trees.BUILDERS, descriptors, changes, pools.addresses)


def _check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise DataError(f"One filter's events are over the limit of {MAX_ENTRIES:,}. Drop old rows, or use Dask.")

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
from f3nb.kernels import layout, merging, revisions, trees
from f3nb.kernels import segments as kernels
from f3nb.kernels.intrinsics import WIDTH
from f3nb.kernels.keys import NO_KEY
from f3nb.kernels.layout import LENGTH, PADDING
from f3nb.kernels.trees import TREE_SHARE
from f3nb.plan.resources import WIDE
from f3nb.runtime.arrays import Ints, Rows, address, descriptor, owned, shared
from f3nb.runtime.index.bitmaps import all_of, rows_of
from f3nb.runtime.index.directories import AT_FIRST, ONCE_FULL, Directory, Listing, Room, counted, directory_of, listed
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

    _directory: Directory

    def __init__(self, batch: Batch, rows: Rows, number: int) -> None:
        """`number` tells it from the other streams of its index."""
        self._number, room = number, AT_FIRST.staggered(number)
        # It is only ever changed in place, because routes hold its address.
        self.ledger = np.zeros(layout.LEDGER_SIZE, np.int64)
        listing, cells = counted(rows, batch.codes, batch.keys, room)
        self._lay_out(listing.segments, room)
        self._direct(directory_of(listing, batch.keys, len(rows), room, cells))
        self._is_one_each = len(rows) == len(listing.keys) == batch.keys
        self.wanted: Wanted = {}
        self.parts: dict[Part, Ints] = {}
        self._trees: dict[Reading, dict[int, Ints]] = {}
        self.descriptors: dict[Reading, Ints] = {}
        # Spares its first `serving` a copy.
        self._fresh: Rows | None = listing.segments

    def __copy__(self) -> Stream:
        other = object.__new__(Stream)
        vars(other).update(vars(self), ledger=self.ledger.copy(), _fresh=None)
        return other

    def twin(self, parts: Iterable[Part]) -> Stream:
        """For another index, which must make it serve. It shares those of these parts that this one has."""
        shared(self._directory.cells)
        self.ledger[layout.IS_FROZEN] = True
        other = copy.copy(self)
        other.wanted, other._trees = {}, {}
        other.parts = {part: shared(self.parts[part]) for part in parts if part in self.parts}
        return other

    def serving(self, wanted: Wanted, batch: Batch | None, rows: Rows | None, texts: Encoder) -> Stream:
        """A stream with just what is wanted. For values that this one lacks, it needs all its rows again."""
        other = copy.copy(self)
        other.wanted, other.parts = wanted, {}
        origins = batch.origins_of(rows) if batch and rows is not None else None
        trees_wanted = _trees_of(wanted)
        stale = [it for it, needed in trees_wanted.items() if not needed <= self._trees.get(it, {}).keys()]
        segments = self._fresh
        if segments is None and (stale or origins is not None):
            segments = listed(self.ledger).segments
        for part in parts_of(wanted):
            if part in self.parts:
                other.parts[part] = self.parts[part]
                continue
            assert batch is not None
            assert origins is not None
            assert segments is not None
            other.parts[part] = self._column(part, is_zero=part in batch.zeros)
            if part not in batch.zeros:
                are_own_numbers = part == layout.ROWS and batch.origins is not None
                kernels.fill(segments, origins, batch.parts[part][: 0 if are_own_numbers else None], other.parts[part])
        other._trees = {
            reading: other._new_trees(needed) if reading in stale else {t: self._trees[reading][t] for t in needed}
            for reading, needed in trees_wanted.items()
        }
        other._describe()
        if segments is not None:
            other._summarise(stale, segments, texts)
        return other

    def since(self, time: int, texts: Encoder) -> Stream:
        """Another stream, of the events from that time on."""
        other, (keys, segments) = copy.copy(self), listed(self.ledger)
        kernels.start_at(segments, self.parts[layout.TIMES], time)
        kept = segments[:, LENGTH] > 0
        other._is_one_each, reach = False, int(keys[-1]) + 1 if len(keys) else 0
        other._repack(Listing(keys[kept], segments[kept]), 0, reach, AT_FIRST.staggered(self._number), texts)
        return other

    def supply(self, lack: int, coming: Rows, keys: int, texts: Encoder) -> None:
        """Gets what `merging.merge` found it to lack for events of these keys. Its descriptors change."""
        if lack == merging.OWN_ARRAYS:
            self._own()
            return
        (listing, added), room = listed(self.ledger).joined(coming), ONCE_FULL.staggered(self._number)
        if lack == merging.ENTRIES:
            self._repack(listing, added, keys, room, texts)
        else:
            self._direct(directory_of(listing, keys, int(listing.segments[:, LENGTH].sum()) + len(coming), room))
            self._describe()

    def revise(self, batch: Batch, rows: Rows, before: Rows, texts: Encoder) -> Rows:
        """For rows of the source that have changed: `rows` now pass, and `before` has the codes that all had.

        Returns the origins of those that are still to be merged. A frozen stream's descriptors change.
        """
        assert batch.origins is not None
        if self.is_frozen:
            self._own()
        count, directory = len(before), self._directory.cells
        positions, cells, after = np.empty(count, np.int64), np.empty(count, np.int32), np.full(count, NO_KEY, np.int32)
        known, numbers = batch.parts[layout.TIMES], batch.parts[layout.ROWS]
        revisions.locate(self.descriptors[None, 0], before, known, numbers, positions, cells)
        origins, changes = batch.origins[rows], np.empty((count, 3), np.int64)
        after[origins] = batch.codes[rows]
        stays = (positions >= 0) & (after == before)
        staying, sources = origins[stays[origins]], np.array([batch.addresses[part] for part in self.parts])
        arrays = cells[staying], positions[staying], staying, sources, self._addresses
        _update_trees(self._table, directory, changes[: revisions.overwrite(directory, *arrays, changes)], texts)
        leaving = np.flatnonzero((positions >= 0) & ~stays)
        leaving = leaving[np.argsort(positions[leaving])]
        changed = revisions.remove(directory, cells[leaving], positions[leaving], self._addresses, changes)
        _update_trees(self._table, directory, changes[:changed], texts)
        return origins.compress(~stays[origins])

    @property
    def is_frozen(self) -> bool:
        """Whether it shares arrays with a twin, or kernels take each key's code for its position."""
        return self._is_one_each or not self._directory.cells.flags.writeable

    @property
    def longest(self) -> int:
        """The most events that one key has."""
        segments = listed(self.ledger).segments if self._directory.form else self._directory.cells
        return int(segments[:, LENGTH].max(initial=0))

    @property
    def arrays(self) -> list[Ints | Rows]:
        summaries = [tree for group in self._trees.values() for tree in group.values()]
        return [self._directory.cells, *self.parts.values(), *summaries]

    @property
    def list_codes(self) -> list[Ints]:
        return [codes for part, codes in self.parts.items() if _holds_lists(part)]

    def _own(self) -> None:
        self._is_one_each = False
        self._directory = self._directory._replace(cells=owned(self._directory.cells))
        self.parts = {part: owned(column) for part, column in self.parts.items()}
        self._describe()

    def _lay_out(self, segments: Rows, room: Room) -> None:
        treeless, used = kernels.lay_out(segments, int(1024 * room.slack))
        _check_size(used)
        self._size, self._first_block = min(room.entries(used, len(segments)), MAX_ENTRIES), treeless // TREE_SHARE
        self.ledger[layout.USED], self.ledger[layout.SIZE] = used, self._size

    def _direct(self, directory: Directory) -> None:
        self._directory = directory
        self.ledger[layout.CELLS_USED], self.ledger[layout.CELL_COUNT] = directory.used, len(directory.cells)

    def _column(self, part: Part, *, is_zero: bool = False) -> Ints:
        # A code that reused memory left in a gap would keep its lists from being freed.
        return (np.zeros if is_zero or _holds_lists(part) else np.empty)(self._size + PADDING, np.int64)

    def _new_trees(self, needed: Iterable[int]) -> dict[int, Ints]:
        return {tree: np.empty(self._size // TREE_SHARE - self._first_block + 1 + PADDING, np.int64) for tree in needed}

    def _repack(self, listing: Listing, added: Rows | int, keys: int, room: Room, texts: Encoder) -> None:
        """Moves these segments to new arrays, without the gaps between them, and with space for so many more events."""
        old, segments = listing.segments, listing.segments.copy()
        _check_size(events := int(old[:, LENGTH].sum() + np.sum(added)))
        segments[:, LENGTH] += added
        self._lay_out(segments, room)
        segments[:, LENGTH] = old[:, LENGTH]
        self._direct(directory_of(Listing(listing.keys, segments), keys, events, room))
        # Each old array is let go before the next new one is written.
        self._trees = {reading: self._new_trees(group) for reading, group in self._trees.items()}
        self.parts = dict(self.parts)
        for part in self.parts:
            kernels.move(old, segments, self.parts[part], column := self._column(part))
            self.parts[part] = column
        self._describe()
        self._summarise(list(self.wanted), segments, texts)

    def _describe(self) -> None:
        addresses, directory = {part: address(column) for part, column in self.parts.items()}, self._directory
        found = {
            layout.SEGMENTS: address(directory.cells) + directory.form,
            layout.KEY_COUNT: directory.used if self._is_one_each else directory.reach,
        }
        common = found | {layout.WHEN: addresses[layout.TIMES], layout.BUILDERS: _BUILDERS}
        common |= {part: at for part, at in addresses.items() if isinstance(part, int)}
        self.descriptors = {}
        for (value, half_life), summaries in self._trees.items():
            # The trees leave out the blocks of the short segments at the start.
            fields = {**common, **{tree: address(a) - 8 * self._first_block for tree, a in summaries.items()}}
            if value:
                fields |= {layout.HIGH: addresses[value, 0], layout.LOW: addresses.get((value, 1), 0)}
                fields[layout.DETAIL] = layout.IS_TEXT if types.item_type(value.type) == types.STR else half_life
                fields[layout.HOLDS_LISTS] = value.type in types.LISTS
            elif self._is_one_each:
                fields[layout.DETAIL] = layout.ONE_EACH
            self.descriptors[value, half_life] = descriptor(fields)
        self._addresses = np.array(list(addresses.values()))
        self._table = self._summarised(list(self._trees))
        found |= {layout.COLUMNS: address(self._addresses), layout.COLUMN_COUNT: len(addresses)}
        found |= {layout.SUMMARISED: address(self._table), layout.SUMMARISED_COUNT: len(self._table)}
        found |= {layout.TIES: layout.ROWS in addresses, layout.IS_FROZEN: self.is_frozen}
        self.ledger[list(found)] = list(found.values())

    def _summarised(self, readings: list[Reading]) -> Ints:
        rows = [self.descriptors[reading] for reading in readings if self._trees[reading]]
        return np.array(rows, np.int64).reshape(-1, layout.DESCRIPTOR_SIZE)

    def _summarise(self, readings: list[Reading], segments: Rows, texts: Encoder) -> None:
        if len(table := self._summarised(readings)):
            changes = np.empty((min(len(segments), self._size // WIDTH) + 1, 3), np.int64)
            _update_trees(table, segments, changes[: kernels.list_long(segments, changes)], texts)


def _update_trees(descriptors: Ints, segments: Rows, changes: Ints, texts: Encoder) -> None:
    if len(changes):
        pools = texts.published
        trees.summarise_keys(trees.BUILDERS, descriptors, segments, changes, pools.addresses)


def _check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise DataError(f"One filter's events are over the limit of {MAX_ENTRIES:,}. Drop old rows, or use Dask.")

"""Where each key's segment of a stream is, and how much room a stream leaves for appends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from f3nb.kernels import directories as kernels
from f3nb.kernels.layout import BRANCH_BITS, CELLS_USED, IS_SPARSE, KEY_COUNT, SEGMENT_SIZE, SEGMENTS
from f3nb.kernels.segments import count_events
from f3nb.runtime.arrays import Ints, Rows

# A dense directory of up to so many keys stays in the cache, and is worth some empty cells.
_FEW_KEYS = 2**13
_GOLDEN = (5**0.5 - 1) / 2


class Room(NamedTuple):
    """What is left free, as shares of what is taken."""

    # In each segment.
    slack: float
    # After the segments, for those that outgrow theirs. Keys count too, since short segments have no slack.
    of_entries: float
    of_keys: float
    # In the directory.
    of_cells: float

    def staggered(self, number: int) -> Room:
        """Up to twice as much, by number, so that streams which grow alike fill up at different times."""
        factor = 1 + number * _GOLDEN % 1
        return Room(*[share * factor for share in self])

    def entries(self, used: int, keys: int) -> int:
        return used + int(self.of_entries * used + self.of_keys * (keys + 512))

    def cells(self, used: int) -> int:
        return used + int(self.of_cells * (used + 512))


# Most streams never take a row. One that has filled up is likely to again.
AT_FIRST, ONCE_FULL = Room(1 / 48, 1 / 128, 1 / 16, 1 / 24), Room(1 / 12, 1 / 8, 1 / 4, 1 / 6)


class Listing(NamedTuple):
    """Keys in order, and their segments."""

    keys: Rows
    segments: Rows

    def joined(self, coming: Rows) -> tuple[Listing, Rows]:
        """With empty segments for those of these ascending keys that are new, and how often each key is among them."""
        most = len(self.keys) + len(coming)
        keys, segments, added = np.empty(most, np.int32), _cells(most), np.zeros(most, np.int32)
        count = kernels.join(*self, coming, keys, segments, added)
        return Listing(keys[:count], segments[:count]), added[:count]


class Directory(NamedTuple):
    cells: Rows
    # The codes that it has a place for are those below this.
    reach: int
    # IS_SPARSE or 0.
    form: int
    # The cells that were taken when it was made.
    used: int


def counted(rows: Rows, codes: Rows, keys: int, room: Room) -> tuple[Listing, Rows]:
    """The lengths of the segments of these rows, which are in key order, and the cells that those are the first of."""
    most = min(len(rows), keys)
    present, cells = np.empty(most, np.int32), _cells(room.cells(most))
    count = count_events(rows, codes, present, cells)
    return Listing(present[:count], cells[:count]), cells


def listed(ledger: Ints) -> Listing:
    """A copy of the segments that have events."""
    most = ledger.item(CELLS_USED if ledger.item(SEGMENTS) & IS_SPARSE else KEY_COUNT) + 1
    keys, segments = np.empty(most, np.int32), np.empty((most, SEGMENT_SIZE), np.int32)
    count = kernels.list_segments(ledger, keys, segments)
    return Listing(keys[:count], segments[:count])


def directory_of(listing: Listing, keys: int, events: int, room: Room, cells: Rows | None = None) -> Directory:
    """It is dense if that takes little beside the events. `cells` are those from `counted`, which may spare a copy."""
    present, reach = listing.keys, room.cells(keys)
    if cells is not None and len(present) == keys:
        return Directory(cells, reach, 0, keys)
    if keys <= events * (3 if keys <= _FEW_KEYS else 1.5):
        kernels.spread(*listing, cells := _cells(reach))
        return Directory(cells, reach, 0, keys)
    # Upper branches cost little, so there are enough for twice the keys.
    uppers, groups = (2 * keys >> 2 * BRANCH_BITS) + 1, present >> BRANCH_BITS
    first = 1 + uppers + int(np.count_nonzero(groups[1:] != groups[:-1])) + bool(len(present))
    used = first + len(present)
    cells = _cells(room.cells(used))
    kernels.link(present, 1 + uppers, first, cells)
    cells[first:used] = listing.segments
    return Directory(cells, uppers << 2 * BRANCH_BITS, IS_SPARSE, used)


def _cells(count: int) -> Rows:
    return np.zeros((count, SEGMENT_SIZE), np.int32)

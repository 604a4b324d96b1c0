"""What travels between workers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.batch.packing import Reads, hash_rows
from f3nb.ir.types import ListOf


class Block(NamedTuple):
    """Rows of an input, in order. Sorting blocks by `place` restores the order that breaks ties in time."""

    place: tuple[int, int]
    packed: pa.Table
    stored: Any = None


class Askers(NamedTuple):
    """The requests of one chunk of the result, or one block of the events that derived values are computed at."""

    chunk: int
    start: int
    fields: pa.Table
    # A digest of the fields, which shows that answers are for these very rows.
    stamp: bytes
    stored: Any

    @staticmethod
    def of(chunk: int, start: int, fields: pa.Table, reads: Reads, stored: Any = None) -> Askers:
        return Askers(chunk, start, fields, hashlib.sha256(hash_rows(fields, reads)[0].data).digest()[:8], stored)


class Questions(NamedTuple):
    """Some askers of one chunk, in order, with what a group needs of them."""

    chunk: int
    stamp: bytes
    positions: NDArray[np.int64]
    packed: pa.Table


class Answers(NamedTuple):
    """A group's values for some askers of one chunk."""

    chunk: int
    group: int
    positions: NDArray[np.int64]
    stamp: bytes
    # Floats travel as one matrix, since a parcel may have a few rows of thousands of columns.
    floats: NDArray[np.float64]
    others: Sequence[pa.Array]
    # Packed columns, or None if the group has no lists.
    lists: pa.Table | None = None


# Chunks of askers, with the answers that they have so far.
Parcels: TypeAlias = Iterable[Askers | Answers]


class Layout(NamedTuple):
    """The names of a group's answers. The matrix holds the floats, then the exact numbers' two parts."""

    floats: Sequence[str]
    numbers: Sequence[str]
    others: Sequence[str]
    # With the types that they travel as.
    lists: Mapping[str, ListOf]

    @property
    def names(self) -> list[str]:
        return [*self.floats, *self.numbers, *self.others, *self.lists]

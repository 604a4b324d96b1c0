"""Which partition a key goes to. Keys hash to slots, and slots are packed into partitions by their counted size."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.batch.packed_lists import high_parts
from f3nb.batch.packing import Reads, hash_rows

Integers: TypeAlias = NDArray[np.int64]
# Null keys take the slot after the last. It holds no events, so their requests match nothing.
NULL_SLOT: Final = 2**16


def slots_of(table: pa.Table, key: Reads) -> Integers:
    hashes, null = hash_rows(table, key)
    return np.where(null, NULL_SLOT, (hashes & (NULL_SLOT - 1)).view(np.int64))


@dataclass(frozen=True)
class Census:
    """What a scan found."""

    rows: Integers
    bytes: int
    # Whether a number may be too large for int64.
    unsigned: bool

    @staticmethod
    def of(table: pa.Table, key: Reads) -> Census:
        rows = np.bincount(slots_of(table, key), minlength=NULL_SLOT + 1)
        return Census(rows, table.nbytes, may_be_unsigned(table))

    def __add__(self, other: Census) -> Census:
        return Census(self.rows + other.rows, self.bytes + other.bytes, self.unsigned or other.unsigned)

    @property
    def row_bytes(self) -> float:
        return self.bytes / max(1, int(self.rows.sum()))


def may_be_unsigned(table: pa.Table) -> bool:
    singles = (table[label].to_numpy() for label in table.schema.names if label.startswith("high:"))
    elements = (high_parts(table[label]) for label in table.schema.names if label.startswith("number_lists:"))
    return any((high >= np.float64(2.0**63)).any() for high in itertools.chain(singles, elements))


@dataclass(frozen=True)
class Routes:
    """Slot s has the partitions from `first[s]` on, `copies[s]` of them. Each gets all its events and some requests."""

    first: Integers
    copies: Integers
    partitions: int

    @staticmethod
    def balanced(held: NDArray[Any], asked: NDArray[Any], budget: float) -> Routes:
        """From the bytes of each slot's events, and of its requests with their answers."""
        # Copies never carry more bytes of events than of requests, so a hot key costs at most twice its answers.
        copies = np.maximum(np.ceil(asked / np.maximum(budget, held)), held > 0).astype(np.int64)
        alone = (copies > 1) | (held + asked > budget)
        sharing = (copies > 0) & ~alone
        sizes = (held + asked)[sharing]
        first = np.zeros(len(held), np.int64)
        bins, first[sharing] = np.unique((np.cumsum(sizes) - sizes) // budget, return_inverse=True)
        first[alone] = len(bins) + np.cumsum(copies[alone]) - copies[alone]
        return Routes(first, copies, max(1, len(bins) + int(copies[alone].sum())))

    def of_events(self, slots: Integers) -> tuple[Integers, Integers]:
        """Row numbers in order, once for each copy, and their partitions."""
        copies = np.where(slots == NULL_SLOT, 0, self.copies[slots])
        if copies.max(initial=0) <= 1:
            rows = np.flatnonzero(copies)
            return rows, self.first[slots[rows]]
        rows = np.repeat(np.arange(len(slots)), copies)
        return rows, self.first[slots[rows]] + np.arange(len(rows)) - (np.cumsum(copies) - copies)[rows]

    def of_requests(self, slots: Integers, positions: Integers) -> Integers:
        spread: Integers = (pd.util.hash_array(positions) >> 1).astype(np.int64)
        return self.first[slots] + spread % self.copies[slots]


def by_target(targets: Integers) -> list[tuple[int, Integers]]:
    """Each target with its row numbers, in order."""
    # NumPy sorts 16-bit integers by radix.
    order = np.argsort(targets.astype(np.min_scalar_type(targets.max(initial=0))), kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(targets[order])) + 1)
    return [(int(targets[run[0]]), run) for run in runs if len(run)]

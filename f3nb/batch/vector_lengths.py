"""Checks that a column's vectors have one length, although no piece of an input sees the others."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.data import Lists
from f3nb.data.columns.stored import odd_vector
from f3nb.data.context import Context


class VectorLengths(NamedTuple):
    """Of one column in some rows."""

    counts: Counter[int]
    # The length, subject and place of the first vector, and of the first that differs from it. Whichever length turns
    # out to be the usual one, the first odd row is one of these.
    firsts: list[tuple[int, str, str]]

    @staticmethod
    def of(lists: Lists, context: Context) -> VectorLengths:
        rows = np.flatnonzero(lengths := lists.vector_lengths())
        lengths = lengths[rows]
        firsts = [0, *np.flatnonzero(lengths != lengths[0])[:1]] if len(rows) else []
        distinct, counts = np.unique(lengths, return_counts=True)
        return VectorLengths(
            Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True))),
            [(int(lengths[at]), context.subject, context.locate(int(rows[at]))) for at in firsts],
        )

    @staticmethod
    def noted_in(packed: pa.Table) -> dict[bytes, VectorLengths]:
        """By column."""
        notes = {name: json.loads(note) for name, note in (packed.schema.metadata or {}).items()}
        return {name: VectorLengths(Counter(dict(counts)), firsts) for name, (counts, firsts) in notes.items()}

    def note(self) -> str:
        """For the metadata of the packed rows, which no longer know their file and row."""
        return json.dumps([list(self.counts.items()), self.firsts])


def require_one_length(pieces: Iterable[dict[bytes, VectorLengths]]) -> None:
    """With the error of a runtime that is given all the pieces, which must be in order."""
    columns: dict[bytes, VectorLengths] = {}
    for piece in pieces:
        for name, (counts, firsts) in piece.items():
            whole = columns.setdefault(name, VectorLengths(Counter(), []))
            whole.counts.update(counts)
            whole.firsts.extend(firsts)
    for counts, firsts in columns.values():
        if len(counts) > 1:
            usual = max(sorted(counts), key=counts.__getitem__)
            length, subject, place = next(first for first in firsts if first[0] != usual)
            raise odd_vector(Context(subject), place, length, usual)

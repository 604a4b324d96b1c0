"""The forms in which columns reach the runtime."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
# Nanoseconds since 1970 in UTC, with NO_TIME for null.
Times: TypeAlias = NDArray[np.int64]

NO_TIME: Final = -(2**63)
MAX_TIME: Final = 2**63 - 1
# From here on, a float64 no longer tells neighbouring integers apart.
EXACT_LIMIT: Final = 2**53
_SHORT: Final = 1024
_PIECE: Final = 2**20


class Numbers(NamedTuple):
    """Null is NaN in `high`, and `low` is None if it is zero everywhere.

    An integer is exactly `high + low`. A float is `high`, and its `low` is the epsilon of the float32 or float16 that
    it was stored as, which comparisons need, or else zero.
    """

    high: Floats
    low: Floats | None


class Texts(NamedTuple):
    """Arrow text as it was stored: plain, or with a dictionary that may repeat a value or hold null."""

    stored: pa.Array

    @property
    def strings(self) -> pa.LargeStringArray:
        if pa.types.is_dictionary(self.stored.type):
            return self.stored.dictionary.cast(pa.large_string()).take(self.stored.indices)
        return self.stored.cast(pa.large_string())

    def distinct(self) -> tuple[NDArray[np.int32], pa.LargeStringArray]:
        """Each row's position among the distinct values, or -1 for null, and those values."""
        encoded = self.strings.dictionary_encode()
        return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


# Numbers that stay as narrow as they were stored, with NaN and the infinities for null.
Raw: TypeAlias = NDArray[np.floating[Any] | np.int8 | np.uint8]


class Lists(NamedTuple):
    """List i has the items from `offsets[i]` to `offsets[i + 1]`. They start at 0, and a null list has none."""

    offsets: NDArray[np.int64]
    null: Mask | None
    items: Numbers | Texts | Raw
    # Of a `top_k`.
    scores: Floats | None = None

    def with_nulls(self) -> Mask:
        """Whether each list, of numbers, holds a null."""
        assert not isinstance(self.items, Texts)
        values = self.items.high if isinstance(self.items, Numbers) else self.items
        found = np.zeros(len(self.offsets) - 1, np.bool_)
        # In pieces, because a mask of all the items would be a quarter of an embedding table's size.
        for start in range(0, len(values), _PIECE):
            nulls = start + np.flatnonzero(~np.isfinite(values[start : start + _PIECE]))
            found[self.offsets.searchsorted(nulls, "right") - 1] = True
        return found

    def vector_lengths(self) -> NDArray[np.int64]:
        """0 for the lists that aggregates of vectors skip."""
        return np.where(self.with_nulls(), 0, np.diff(self.offsets))


class Gathered(NamedTuple):
    """Lists that stay in several pieces, each at its own width. Joining them would copy an embedding table."""

    pieces: Sequence[Lists]
    # Each row's position among the lists of all the pieces, or -1 for null.
    rows: NDArray[np.int64]

    def vector_lengths(self) -> NDArray[np.int64]:
        return np.concatenate([*map(Lists.vector_lengths, self.pieces), np.zeros(1, np.int64)])[self.rows]


Cast: TypeAlias = Numbers | Texts | Lists


def offsets_of(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def split_integers(integers: NDArray[Any], null: Mask | None = None) -> Numbers:
    """Exact Numbers from integers of any width and sign."""
    high = integers.astype(np.float64)
    low = None
    if integers.itemsize == 8 and _may_round(high):
        # Both halves are exact as floats, and so is each step of their difference from `high`.
        low = (integers >> 32).astype(np.float64)
        low *= 2.0**32
        low -= high
        low += integers & 0xFFFFFFFF
    if null is not None:
        high[null] = np.nan
        if low is not None:
            low[null] = 0
    return Numbers(high, low if low is not None and np.count_nonzero(low) else None)


def join_numbers(parts: Sequence[Numbers]) -> Numbers:
    """One after another. A single part is not copied."""
    if len(parts) == 1:
        return parts[0]
    high = np.concatenate([part.high for part in parts])
    if all(part.low is None for part in parts):
        return Numbers(high, None)
    return Numbers(high, np.concatenate([np.zeros(len(each)) if low is None else low for each, low in parts]))


def _may_round(high: Floats) -> bool:
    if len(high) <= _SHORT:
        # One call bounds every magnitude, which is what counts for a request's few values.
        return bool(high.dot(high) >= 2.0**106)
    return bool(high.max() >= EXACT_LIMIT or high.min() <= -EXACT_LIMIT)


def finite_floats(numbers: NDArray[Any]) -> Floats:
    """A float64 copy in which infinities are null."""
    high = numbers.astype(np.float64)
    infinite = np.isinf(high)
    if np.count_nonzero(infinite):
        high[infinite] = np.nan
    return high


def decoded(array: pa.Array) -> pa.Array:
    """Without its dictionary, if it has one. Arrow's own ways fail on string views and on extension types."""
    if not pa.types.is_dictionary(array.type):
        return array
    entries = array.dictionary
    return (entries.cast(pa.large_string()) if pa.types.is_string_view(entries.type) else entries).take(array.indices)


def first_true(mask: Mask) -> int | None:
    return int(mask.argmax()) if np.count_nonzero(mask) else None


def to_mask(flags: pa.BooleanArray) -> Mask:
    """Null counts as false."""
    mask: Mask = (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)
    return mask

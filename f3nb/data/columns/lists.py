"""Columns whose cells are lists. Their elements are one flat column, and so follow the rules of any other."""

from __future__ import annotations

import contextlib
import itertools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.data.columns.nested import ObjectColumn, require_shallow
from f3nb.data.columns.stored import ArrowColumn, Column
from f3nb.data.context import Context
from f3nb.data.values import Lists, Mask, first_true, offsets_of, to_mask
from f3nb.errors import DataError
from f3nb.ir.types import EMPTY_LISTS, MAX_LENGTH, ListOf

LIST_CLASSES: Final = (list, tuple, range, np.ndarray, pd.Series, pd.api.extensions.ExtensionArray, pa.Array)
_NUMBERS: Final = frozenset(np.dtype(code) for code in "bBhHiIlLqQefd")
_LINE: Final = 64
Opener = Callable[[Any, Context], Column]


class Flat(NamedTuple):
    # A null list is empty.
    offsets: NDArray[np.int64]
    null: Mask | None
    # Anything that `to_column` takes. Once a column has opened them, it may leave them out.
    items: Any

    def of_items(self, context: Context) -> Context:
        """For errors that name an item's row."""
        return context._replace(locate=lambda at: context.locate(int(self.offsets.searchsorted(at, "right")) - 1))


class ListColumn(Column):
    """It is taken apart only when it is read, since a column that no feature reads may hold anything."""

    _open: Opener
    _items: Column | None = None

    def type(self, context: Context) -> str | None:
        flat, items, inner = self._parts(context)
        if item := items.type(inner):
            return ListOf(item)
        return None if flat.null is not None and flat.null.all() else EMPTY_LISTS

    def lists(self, type_: ListOf, context: Context) -> Lists:
        flat, items, inner = self._parts(context)
        return Lists(flat.offsets, flat.null, items.as_items(type_.item, inner))

    @abstractmethod
    def _flatten(self, context: Context) -> Flat: ...

    def _parts(self, context: Context) -> tuple[Flat, Column, Context]:
        flat = self._flatten(context)
        inner = flat.of_items(context)
        if self._items is None:
            items = self._open(flat.items, inner)
            if isinstance(items, ListColumn):
                raise context.error("holds lists of lists, which features cannot read. Flatten each into one list.")
            self._items = items
        return flat, self._items, inner


class ArrowListColumn(ListColumn, ArrowColumn):
    def __init__(self, array: pa.Array, open_: Opener) -> None:
        super().__init__(array)
        self._open = open_

    def _flatten(self, context: Context) -> Flat:
        lengths, null, items = taken_apart(self._array)
        return Flat(checked_offsets(lengths, context), null, items)


class ObjectListColumn(ListColumn, ObjectColumn):
    """Python's sequences, and the arrays of NumPy, pandas and Arrow."""

    def __init__(self, values: Sequence[Any], row: int, open_: Opener) -> None:
        super().__init__(values, row)
        self._open = open_

    @property
    def survives_arrow(self) -> bool:  # type: ignore[override]
        with contextlib.suppress(DataError):
            return self._parts(Context(""))[1].survives_arrow
        return True  # No cast can read it.

    def to_arrow(self, context: Context) -> pa.Array:
        require_shallow(self._values, context, filled=True)
        # Arrow alone would round or refuse large integers, and refuse arrays of different types.
        with contextlib.suppress(DataError):
            flat, items, inner = self._parts(context)
            items.type(inner)
            return as_arrow(flat.offsets, flat.null, items.to_arrow(inner))
        return super().to_arrow(context)

    def _require_empty(self, wanted: str, context: Context) -> None:
        require_shallow(self._values[self._row : self._row + 1], context)
        raise self._unfit(self._row, self._values[self._row], "a list", wanted, context)

    def _flatten(self, context: Context) -> Flat:
        for row, cell in enumerate(self._values):
            if cell is not None and not is_list(cell):
                problem = f"but a list in {context.locate(self._row)}. Make each value a list, or null."
                raise context.bad_value(row, cell, problem)
        offsets = checked_offsets(lengths_of(self._values), context)
        cells = [] if self._items is not None else [cell for cell in self._values if cell is not None and len(cell)]
        array, null = one_array(cells), np.array([cell is None for cell in self._values])
        items = list(itertools.chain.from_iterable(map(_elements, cells))) if array is None else array
        return Flat(offsets, null if null.any() else None, items)


def is_list(cell: object) -> bool:
    return isinstance(cell, LIST_CLASSES) and getattr(cell, "ndim", 1) > 0


def holds_plain_numbers(array: NDArray[Any]) -> bool:
    """Whether Arrow can hold them as they are."""
    return type(array) is np.ndarray and array.dtype.newbyteorder("=") in _NUMBERS


def _elements(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, pa.Array | np.ma.MaskedArray) else cell


def is_list_type(stored: pa.DataType) -> bool:
    is_ = pa.types
    if isinstance(stored, pa.FixedShapeTensorType):
        return len(stored.shape) == 1
    kinds = is_.is_list, is_.is_large_list, is_.is_fixed_size_list, is_.is_list_view, is_.is_large_list_view
    return any(is_kind(stored) for is_kind in kinds)


def as_arrow(offsets: NDArray[np.int64], null: Mask | None, items: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, items, mask=None if null is None else pa.array(null))


def from_matrix(matrix: NDArray[Any]) -> Sequence[Any] | pa.Array:
    """A list for each row."""
    if not holds_plain_numbers(matrix):
        return list(matrix)
    items = np.ascontiguousarray(matrix, matrix.dtype.newbyteorder("=")).reshape(-1)
    return as_arrow(np.arange(len(matrix) + 1) * matrix.shape[1], None, pa.array(items))


def taken_apart(array: pa.Array) -> tuple[NDArray[np.int64], Mask | None, pa.Array]:
    array = getattr(array, "storage", array)
    lengths = array.value_lengths().fill_null(0).to_numpy().astype(np.int64)
    return lengths, to_mask(array.is_null()) if array.null_count else None, array.flatten()


def lengths_of(cells: Sequence[Any]) -> NDArray[np.int64]:
    return np.array([0 if cell is None else len(cell) for cell in cells], np.int64)


def one_array(cells: Sequence[Any]) -> NDArray[Any] | None:
    """NumPy arrays of one type of number, joined."""
    if set(map(type, cells)) != {np.ndarray} or len({(cell.dtype, cell.ndim) for cell in cells}) > 1:
        return None
    return joined(cells) if cells[0].ndim == 1 and holds_plain_numbers(cells[0]) else None


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """From the start of a cache line, and in NumPy's memory, which has huge pages. Both speed up look-ups."""
    dtype = parts[0].dtype.newbyteorder("=")
    size = sum(map(len, parts)) * dtype.itemsize
    memory = np.empty(size + _LINE, np.uint8)
    return np.concatenate(parts, out=memory[-memory.ctypes.data % _LINE :][:size].view(dtype))


def checked_offsets(lengths: NDArray[np.int64], context: Context) -> NDArray[np.int64]:
    if (row := first_true(lengths > MAX_LENGTH)) is not None:
        raise context.error(
            f"has a list of {lengths[row]:,} elements in {context.locate(row)}, over the limit of {MAX_LENGTH:,}. "
            "Shorten it, or give its elements as rows of an event log."
        )
    return offsets_of(lengths)

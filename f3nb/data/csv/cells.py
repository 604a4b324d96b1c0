"""Columns that are only text on disk. The type that is asked for guides how they are read."""

from __future__ import annotations

import contextlib
from decimal import Decimal
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from f3nb.concurrency import cached_property
from f3nb.data.columns.number_columns import NumberColumn
from f3nb.data.columns.storage import from_arrow, from_numbers
from f3nb.data.columns.stored import Column, TextColumn
from f3nb.data.context import Context
from f3nb.data.csv.list_text import FALSE_WORDS, TRUE_WORDS, are_quoted, split_lists, unquoted
from f3nb.data.csv.number_text import FileHabits, all_match, are_numbers, is_numeric, plain_digits, without_ornaments
from f3nb.data.times.time_text import are_times, as_written, parse_times, without_blanks
from f3nb.data.values import EXACT_LIMIT, Lists, Numbers, Texts, Times, first_true, to_mask
from f3nb.ir.types import BOOL, DATETIME, FLOAT, INT, STR, ListOf

_TRUE: Final = pa.array(["true", "t", "yes", "y", "1"])
_FALSE: Final = pa.array(["false", "f", "no", "n", "0"])
_INTEGER: Final = r"^-?\d+$"
_SHORT_INTEGER: Final = r"^(?:-?[1-9]\d{0,17}|0)$"
# How spreadsheets are told to keep an ID as it is.
_FORMULA: Final = r'^="([^"]*)"$'


class CellColumn(Column):
    def __init__(self, cells: pa.Array, habits: FileHabits) -> None:
        super().__init__(len(cells))
        self._is_marked_as_text = cells.null_count < len(cells) and all_match(cells, _FORMULA)
        self._cells = pc.replace_substring_regex(cells, _FORMULA, r"\1") if self._is_marked_as_text else cells
        # What it was made of, so that it can be joined with the same column of other files.
        self.written, self.habits = cells, habits
        self._parsed: Column | None = None
        self._inferred: str | None = None

    @cached_property
    def _values(self) -> pa.Array:
        return without_ornaments(without_blanks(self._cells))

    @cached_property
    def _are_short_integers(self) -> bool:
        return all_match(self._values, _SHORT_INTEGER)

    @cached_property
    def _are_bools(self) -> bool:
        return self._values.null_count < len(self) and all_match(self._values, r"^(?i:true|false)$")

    def type(self, context: Context) -> str | None:
        if self._inferred is None and self._cells.null_count < len(self):
            self._inferred = self._infer(context)
        return self._inferred

    def _infer(self, context: Context) -> str:
        values = self._values
        if values.null_count == len(self) or self._is_marked_as_text:
            return STR
        if self._are_short_integers:
            return INT
        if self._are_bools:
            return BOOL
        if not are_numbers(values):
            return DATETIME if are_times(values) else STR
        type_ = self._numbers(context).type(context)
        # Digits alone that are no int are an ID of more than 64 bits.
        return STR if type_ == FLOAT and all_match(values, _INTEGER) else str(type_)

    def to_arrow(self, context: Context) -> pa.Array:
        type_ = self.type(context)
        if type_ is None:
            return pa.nulls(len(self))
        if type_ == DATETIME:
            return self._times_or(self._cells, context)
        return self._cells if type_ == STR else self._numbers(context).to_arrow(context)

    def texts(self, context: Context) -> Texts:
        return Texts(self._cells)

    def numbers(self, type_: str, context: Context) -> Numbers:
        if type_ == BOOL and not is_numeric(self._values):
            return self._bools(context).numbers(BOOL, context)
        return self._numbers(context).numbers(type_, context)

    def times(self, context: Context) -> Times:
        return (
            parse_times(self._values, context) if self._spells_times(context) else self._numbers(context).times(context)
        )

    def lists(self, type_: ListOf, context: Context) -> Lists:
        flat = split_lists(without_blanks(self._cells), context)
        inner = flat.of_items(context)
        return Lists(flat.offsets, flat.null, _elements(flat.items, type_.item, inner).as_items(type_.item, inner))

    def _written_times(self, context: Context) -> NDArray[Any] | None:
        return as_written(self._values, context).stamps if self._spells_times(context) else None

    def _spells_times(self, context: Context) -> bool:
        return not is_numeric(self._values) or (context.options.unit is None and are_times(self._values))

    def _bools(self, context: Context) -> Column:
        words = pc.utf8_lower(self._values)
        true, null = to_mask(pc.is_in(words, _TRUE)), to_mask(words.is_null())
        if (row := first_true(~(true | null | to_mask(pc.is_in(words, _FALSE))))) is not None:
            raise context.bad_value(
                row, self._cells[row].as_py(), "where true or false is needed. Correct it, or leave it empty."
            )
        return NumberColumn(true, null)

    def _numbers(self, context: Context) -> Column:
        if self._parsed is None:
            if self._are_short_integers:
                self._parsed = from_arrow(self._values.cast(pa.int64()))
            elif self._are_bools:
                self._parsed = self._bools(context)
            else:
                self._parsed = _from_digits(plain_digits(self._values, self.habits, context), context)
        return self._parsed


def _elements(written: pa.Array, type_: str, context: Context) -> Column:
    """Quotes make text, as in JSON, and no habit of the file changes what a number in a list means."""
    if type_ == STR:
        return TextColumn(unquoted(written, context))
    if (is_text := are_quoted(written)).true_count:
        return TextColumn(unquoted(written if type_ == DATETIME else pc.if_else(is_text, written, None), context))
    for words, digit in ((TRUE_WORDS, "1"), (FALSE_WORDS, "0")):
        if (is_word := pc.is_in(written, pa.array(words))).true_count:
            written = pc.if_else(is_word, digit, written)
    return _from_digits(written, context)


def _from_digits(digits: pa.Array, context: Context) -> Column:
    if all_match(digits, _INTEGER):
        for storage in (pa.int64(), pa.uint64()):
            with contextlib.suppress(pa.ArrowInvalid):
                return from_arrow(digits.cast(storage))
    floats = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_integer = to_mask(pc.match_substring_regex(digits, _INTEGER))
    if not np.any(is_integer & (np.abs(floats) >= EXACT_LIMIT)):
        return NumberColumn(floats)
    exact: list[int | float | None] = [
        None if text is None else int(Decimal(text)) if whole and np.isfinite(rounded) else rounded
        for text, whole, rounded in zip(digits.to_pylist(), is_integer, floats.tolist(), strict=True)
    ]
    return from_numbers(exact, context)

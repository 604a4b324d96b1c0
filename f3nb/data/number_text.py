"""How numbers are spelt in CSV: with a decimal point or comma, and with marks between thousands."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data.context import Context
from f3nb.data.time_text import without_blanks
from f3nb.data.values import first_true, to_mask

POINT: Final = "."
COMMA: Final = ","

_SPACES: Final = r" '\x{a0}\x{202f}\x{2009}\x{2019}"
_MINUS: Final = "\N{MINUS SIGN}"
_SAMPLE: Final = 64
# Zeros in front, and the plus of a phone number, would be lost in a number.
_ID: Final = r"^(?:[-+]?0\d|\+\d{8,}$|\d+[eE]\d{3,}$)"


def _spelling(decimal: str, thousands: str) -> str:
    groups = (rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+" for marks in (thousands, _SPACES))
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if thousands == COMMA else ""
    digits = rf"(?:\d+|{'|'.join(groups)}{lakhs})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"^[-+{_MINUS}]?(?:(?:{digits})(?:[eE][-+]?\d+)?|(?i:inf|infinity|nan))$"


_SPELLINGS: Final = {POINT: _spelling(POINT, COMMA), COMMA: _spelling(COMMA, POINT)}


def all_match(text: pa.Array, pattern: str) -> bool:
    """Nulls match anything. Most text that fails does so at once, so the top goes first."""
    return not any(pc.match_substring_regex(part, pattern).false_count for part in (text[:_SAMPLE], text))


def _any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(text, pattern).true_count)


def decimal_marks(text: pa.Array) -> list[str]:
    """The decimal marks under which every value is a number."""
    return [mark for mark, spelling in _SPELLINGS.items() if all_match(text, spelling)]


def are_numbers(text: pa.Array) -> bool:
    """Whether every value is a number under some mark, and none is better kept as it is written."""
    return any(all_match(text, spelling) for spelling in _SPELLINGS.values()) and not _any_match(text, _ID)


def file_decimal_mark(columns: Iterable[pa.Array], separator: str) -> str | None:
    """The mark that a file's columns agree on, for a column such as 1,234 that cannot tell by itself."""
    found = {marks[0] for column in columns if len(marks := decimal_marks(without_blanks(column))) == 1}
    if len(found) == 1:
        return found.pop()
    # With nothing else to go by, 1.234 is a fraction, except where semicolons hint at a decimal comma.
    return None if found or separator == ";" else ""


def plain_digits(text: pa.Array, file_mark: Callable[[], str | None], context: Context) -> pa.Array:
    """The same numbers, spelt as Python would read them."""
    marks = decimal_marks(text)
    if not marks:
        unread = {mark: pc.invert(pc.match_substring_regex(text, spelling)) for mark, spelling in _SPELLINGS.items()}
        mark = min(unread, key=lambda mark: unread[mark].true_count)
        row = int(to_mask(unread[mark]).argmax())
        problem = (
            f"but other rows have the decimal mark {mark!r}. Write all its numbers one way."
            if decimal_marks(text[row : row + 1])
            else "which is not a number. Correct it, leave it empty, or declare the column as str."
        )
        raise context.bad_value(row, text[row].as_py(), problem)
    mark = marks[0]
    if len(marks) > 1 and (at := first_true(to_mask(pc.match_substring_regex(text, "[.,]")))) is not None:
        settled = file_mark()
        if settled is None or (not settled and _any_match(text, COMMA)):
            raise context.bad_value(
                at,
                text[at].as_py(),
                "and nothing in the file tells whether that mark is for decimals or for thousands. Save the file with "
                "commas between fields, a decimal point and no thousands marks, or declare the column as str.",
            )
        mark = settled or POINT
    if mark == POINT and all_match(text, r"^[-\d.eE]*$"):
        return text
    text = pc.replace_substring_regex(text, rf"^\+|[{_SPACES}{COMMA if mark == POINT else POINT}]", "")
    return pc.replace_substring(pc.replace_substring(text, _MINUS, "-"), COMMA, POINT)

"""Lists in cells, as JSON, pandas and NumPy write them: [1, 2], ['a', 'b'] and [1. 2.]."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data.columns.lists import Flat, checked_offsets
from f3nb.data.context import Context
from f3nb.data.values import first_true, to_mask

_NULLS: Final = ["null", "None", "nan", "NaN", "<NA>", "inf", "-inf", "Infinity", "-Infinity"]
TRUE_WORDS: Final = ["true", "True", "np.True_"]
FALSE_WORDS: Final = ["false", "False", "np.False_"]
_WORDS: Final = "|".join(map(re.escape, [*_NULLS, *TRUE_WORDS, *FALSE_WORDS]))
_TEXT: Final = r""""(?:[^"\\\x00]|\\[^\x00])*"|'(?:[^'\\\x00]|\\[^\x00])*'"""
# Without leading zeros, so that [1,000] is not two numbers.
_BARE: Final = rf"-?(?:0|[1-9]\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?|{_WORDS}"
# A Python list of NumPy's numbers prints as [np.float32(0.5)].
_ELEMENT: Final = rf"(?:{_TEXT}|{_BARE}|np\.\w+\((?:{_TEXT}|{_BARE})\))"
_LIST: Final = rf"^\[\s*(?:{_ELEMENT}(?:(?:\s*,\s*{_ELEMENT})*|(?:\s+{_ELEMENT})*))?\s*\]$"
_TOKEN: Final = rf"(?:np\.\w+\()?({_TEXT}|[^\s,)]+)\)?[\s,]*"
_JSON_TEXT: Final = re.compile(r'"(?:[^\\]|\\["\\/bfnrtu])*"')
_PYTHON_TEXT: Final = re.compile(r"""(?:[^\\]|\\['"\\nrtxuU])*""")


def split_lists(cells: pa.Array, context: Context) -> Flat:
    """The elements as they are written, with their quotes."""
    if (row := first_true(to_mask(pc.invert(pc.match_substring_regex(cells, _LIST))))) is not None:
        cell = cells[row].as_py()
        problem = (
            "a list that was cut short with '...' when it was printed, so its elements are lost. Save the data again"
            if cell.startswith("[") and ("..." in cell or "…" in cell)
            else """where a list is needed. Write it as [1, 2] or ["a", "b"], split text with .str.split, or save it"""
        )
        raise context.bad_value(row, cell, f"{problem} as Parquet.")
    inside = pc.ascii_trim_whitespace(pc.utf8_slice_codeunits(cells, 1, -1))
    inside = pc.if_else(pc.equal(inside, ""), None, inside)
    if pc.any(pc.match_substring_regex(inside, "[\"'(]")).as_py():
        lists = pc.split_pattern(pc.ascii_rtrim(pc.replace_substring_regex(inside, _TOKEN, "\\1\0"), "\0"), "\0")
    else:
        lists = pc.ascii_split_whitespace(pc.replace_substring(inside, ",", " "))
    offsets = checked_offsets(lists.value_lengths().fill_null(0).to_numpy().astype(np.int64), context)
    written = lists.flatten()
    elements = pc.if_else(pc.is_in(written, pa.array(_NULLS)), None, written)
    return Flat(offsets, to_mask(cells.is_null()) if cells.null_count else None, elements)


def are_quoted(elements: pa.Array) -> pa.Array:
    return pc.or_(pc.starts_with(elements, '"'), pc.starts_with(elements, "'")).fill_null(False)


def unquoted(elements: pa.Array, context: Context) -> pa.Array:
    texts = pc.if_else(are_quoted(elements), pc.utf8_slice_codeunits(elements, 1, -1), elements)
    is_escaped = pc.match_substring(texts, "\\").fill_null(False)
    escaped = elements.filter(is_escaped).dictionary_encode()
    meanings = pa.array(map(_unescaped, escaped.dictionary.to_pylist()), texts.type).take(escaped.indices)
    texts = pc.replace_with_mask(texts, is_escaped, meanings)
    if (at := first_true(to_mask(is_escaped) & to_mask(texts.is_null()))) is not None:
        raise context.bad_value(at, elements[at].as_py(), "whose backslash stands for no character. Double it.")
    return texts


def _unescaped(quoted: str) -> bytes | None:
    with contextlib.suppress(ValueError, SyntaxError):
        if _JSON_TEXT.fullmatch(quoted):
            return str(json.loads(quoted)).encode()
        if _PYTHON_TEXT.fullmatch(quoted):
            return str(ast.literal_eval(quoted)).encode()
    return None

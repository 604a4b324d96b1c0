"""The user's values and index labels as text, for HTML and for a terminal alike."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.ir import types
from f3nb.notebook.lists import norms_of

_MOST_CHARACTERS = 2_000
# What a cell of a table has room for.
CELL_CHARACTERS = 72
_BRIEF_CHARACTERS, _BRIEF_FLOATS = 30, 3
# Nobody reads more of a vector, and a window lists hundreds of them.
_MOST_FLOATS = 32
_LISTS = list, tuple, np.ndarray, pa.Array


def as_text(value: Any) -> str:
    """A value in full, on one line. Only a huge one is cut."""
    if isinstance(value, _LISTS):
        start = _fitting(_elements(value[:_MOST_FLOATS] if _are_floats(value) else value), _MOST_CHARACTERS)
        beyond = len(value) - len(start)
        return f"[{', '.join(start + [f'… ({beyond:,} more)'] * (beyond > 0))}]"
    text = _in_full(value)
    beyond = len(text) - _MOST_CHARACTERS
    return f"{text[:_MOST_CHARACTERS]}… ({beyond:,} more characters)" if beyond > 0 else text


def in_brief(value: Any) -> tuple[str, str] | None:
    """For a list that is too long for a cell: how it starts, and its length and any norm."""
    if not isinstance(value, _LISTS) or len(_fitting(_elements(value), CELL_CHARACTERS)) == len(value):
        return None
    facts = f"length {len(value):,}"
    if _are_floats(value):
        floats = _as_array(value)
        start = ["null" if np.isnan(each) else rounded(each) for each in floats[:_BRIEF_FLOATS]]
        facts += "" if np.isnan(norm := norms_of(floats[None])[0]) else f", norm {rounded(norm)}"
    else:
        start = _fitting(_elements(value), _BRIEF_CHARACTERS)
    return f"[{', '.join([*start, '…'])}]", facts


def in_cell(value: object) -> str:
    """For plain text, where nothing opens."""
    return " ".join(in_brief(value) or [as_text(value)])


def rounded(number: float) -> str:
    """For a statistic, which is not among the user's values."""
    return f"{number:.0f}" if 1e3 <= abs(number) < 1e15 else f"{number:.4g}"


def type_words(type_: str) -> str:
    """Spells out the types that only nodes have, and no column or feature."""
    return "list[float] of one length" if type_ == types.VECTOR else type_.replace(types.NUMBER, "exact number")


def is_null(value: object) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def heading(name: object, values: pd.Series) -> str:
    """Times are shown in UTC, whatever zone they came in, so their column says so."""
    return f"{name} (UTC)" if values.dtype.kind == "M" else str(name)


def index_name(index: pd.Index, default: str) -> str:
    return ", ".join(str(name) for name in index.names if name is not None) or default


def index_labels(index: pd.Index) -> list[str]:
    """As pandas prints them, so a time keeps its zone."""
    return [", ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in index]


def _elements(values: Any) -> Iterator[str]:
    if not isinstance(values, pa.Array):
        return map(as_text, values)
    if pa.types.is_floating(values.type):  # Python's floats would give a float32 more digits than it has.
        return map(as_text, values[:_MOST_CHARACTERS].to_numpy(zero_copy_only=False))
    return (as_text(each.as_py()) for each in values)


def _fitting(texts: Iterable[str], room: int) -> list[str]:
    """The first ones, as many as fit in a list's brackets."""
    found = []
    for text in texts:
        if (room := room - len(text) - len(", ")) < 0:
            break
        found.append(text)
    return found


def _are_floats(values: Any) -> bool:
    if isinstance(values, pa.Array):
        return bool(pa.types.is_floating(values.type))
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values.dtype.kind == "f" and values.ndim == 1
    kinds = set(map(type, values)) - {type(None)}
    return any(issubclass(it, float | np.floating) for it in kinds) and all(issubclass(it, Real) for it in kinds)


def _as_array(floats: Any) -> np.ndarray:
    return np.asarray(floats.to_numpy(zero_copy_only=False) if isinstance(floats, pa.Array) else floats, np.float64)


def _in_full(value: Any) -> str:
    if isinstance(value, Mapping):
        return ": ".join(map(_in_full, value.values()))
    if is_null(value):
        return "null"
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime.datetime):
        moment = value.astimezone(datetime.UTC).replace(tzinfo=None) if value.tzinfo else value
        # A feature's value holds a time such as 9999-12-31 as the last one that nanoseconds can.
        if moment in (pd.Timestamp.min, pd.Timestamp.max):
            return f"{moment:%Y-%m-%d} or {'later' if moment == pd.Timestamp.max else 'earlier'}"
        text = moment.isoformat(" ")
        return text.removesuffix("000") if "." in text else text
    if isinstance(value, float | np.floating):
        # The fewest digits that tell it from every other number of its width.
        return str(value).removesuffix(".0")
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))

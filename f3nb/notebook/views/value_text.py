"""The user's values and index labels as text, for HTML and for a terminal alike."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_MOST_CHARACTERS = 2_000


def as_text(value: object) -> str:
    """A value in full, on one line. Only a huge one is cut."""
    text = _in_full(value)
    beyond = len(text) - _MOST_CHARACTERS
    return f"{text[:_MOST_CHARACTERS]}… ({beyond:,} more characters)" if beyond > 0 else text


def rounded(number: float) -> str:
    """For a statistic, which is not among the user's values."""
    return f"{number:.0f}" if 1e3 <= abs(number) < 1e15 else f"{number:.4g}"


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


def _in_full(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(_in_full, value))}]"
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

"""Figures about a feature's sample values."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from f3nb.data.columns.comparing import differ
from f3nb.notebook import lists


def measure(values: pd.Series) -> str:
    """What `as_numbers` gives, if not the values themselves."""
    return "" if not lists.is_list(values) else "norm" if lists.dimension(values) else "length"


def as_numbers(values: pd.Series) -> np.ndarray | None:
    """Floats to draw and summarise: the values, the norms of vectors or the lengths of lists. None for the rest."""
    if of := measure(values):
        return lists.norms(values) if of == "norm" else lists.lengths(values)
    return values.to_numpy(dtype=np.float64, na_value=np.nan) if values.dtype.kind in "biuf" else None


def shares(values: pd.Series) -> dict[str, float]:
    """Of the rows that have nothing."""
    counts = {"null": values.isna().sum()}
    if lists.is_list(values):
        counts["empty"] = np.count_nonzero(lists.lengths(values) == 0)
    return {name: count / max(len(values), 1) for name, count in counts.items()}


def summary(values: pd.Series) -> dict[str, Any]:
    numbers, of = as_numbers(values), measure(values)
    if numbers is None:
        return {"distinct": distinct} if (distinct := values.nunique()) else {}
    found: dict[str, Any] = {"dimensions": lists.dimension(values)} if of == "norm" else {}
    if np.isnan(numbers).all():
        return found
    # Floats would round large integers.
    exact = values if values.dtype.kind in "iu" else pd.Series(numbers)
    with np.errstate(all="ignore"):
        figures = {"min": exact.min(), "mean": np.nanmean(numbers), "max": exact.max()}
    found |= {f"{name} {of}".strip(): value for name, value in figures.items()}
    if of and not lists.holds_floats(values):
        found["distinct elements"] = lists.ids(values).nunique()
    return found


def telling_row(values: pd.Series) -> int:
    """The row nearest the middle whose value is not null, zero or empty, since those have little to explain."""
    numbers, middle = as_numbers(values), len(values) // 2
    rows = np.flatnonzero(values.notna() if numbers is None else np.nan_to_num(numbers))
    return int(rows[np.abs(rows - middle).argmin()]) if len(rows) else middle


def changed(old: pd.Series, new: pd.Series) -> np.ndarray:
    """Which rows differ. Two nulls are the same."""
    return differ(lists.to_arrow(old), lists.to_arrow(new))

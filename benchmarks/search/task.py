"""What a task is, and how its requests are divided into a learning period and a later one."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import pandas as pd

import f3nb as f3

Kind = Literal["binary", "multiclass", "regression"]


class Period(NamedTuple):
    requests: pd.DataFrame
    label: pd.Series


class Task(NamedTuple):
    kind: Kind
    learning: Period
    later: Period
    tables: dict[str, pd.DataFrame]
    """The raw rows of each source, by its name."""
    sources: list[Any]
    hand_written: dict[str, f3.Expr]

    @property
    def requests(self) -> pd.DataFrame:
        """Those of the learning period, then the later ones."""
        return pd.concat([self.learning.requests, self.later.requests], ignore_index=True)


def periods(requests: pd.DataFrame, label: pd.Series, later_from: pd.Timestamp, gap: str) -> tuple[Period, Period]:
    """`gap` is how far the label looks ahead, so every label that is learned from is known by `later_from`."""
    times, known = requests["ts"], label.notna()

    def period(rows: pd.Series) -> Period:
        return Period(requests[rows].reset_index(drop=True), label[rows].reset_index(drop=True).rename("label"))

    return period(known & (times + pd.Timedelta(gap) <= later_from)), period(known & (times >= later_from))

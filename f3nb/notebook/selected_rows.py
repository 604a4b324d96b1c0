"""Which rows a window or a lookup holds at one moment. Keys and conditions have the values that the kernels gave."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from f3nb.data.values import MAX_TIME, NO_TIME
from f3nb.ir.node import Node, conditions, key_pairs, known_column
from f3nb.ir.spans import Span, span_of
from f3nb.notebook.runtimes import SourceValues

Rows = NDArray[np.int64]


class Moment(NamedTuple):
    """A request, or an event in its place."""

    time: int
    known: int
    # Of at least the keys and the starts of its selections.
    values: Mapping[Node, Any]
    # An event's position in its source.
    row: int = 0


class Selected(NamedTuple):
    """Positions in the source, newest first."""

    held: Rows
    # Those that it would hold if they were known.
    unknown: Rows
    # When its session began, if it is one and holds anything.
    began: int | None


class Selector:
    def __init__(self, values: SourceValues) -> None:
        self._values = values
        self._keys: dict[Node, pd.Series] = {}

    def select(self, selection: Node, moment: Moment) -> Selected:
        by, source = selection.operands[0], selection.source
        assert source is not None
        starts = [moment.values[start] for start in selection.operands[1:]]
        span = span_of(selection, moment.time, *[start.value for start in starts if not pd.isna(start)])
        rows = self.newest_first(source, self._of_key(by, moment))
        known, happened = (clock[rows] for clock in self._values.clocks(source))
        passes = np.ones(len(rows), bool)
        for results in self._values.at(source, conditions(by), rows):
            passes &= results.to_numpy(bool, na_value=False)
        is_known = known <= moment.known if "time" in source.params else np.ones(len(rows), bool)
        if span.precedes:
            is_known &= (known < moment.known) | (rows < moment.row)

        def among(visible: NDArray[np.bool_]) -> tuple[Rows, float]:
            start = span.start if span.pause is None else _session_start(happened[visible], moment.time, span)
            return rows[visible & passes & (happened >= start) & (happened <= span.end)][: span.last], start

        held, start = among(is_known & (known != NO_TIME))
        unknown = rows[:0]
        if known_column(source) and not span.precedes:
            unknown = among(np.ones(len(rows), bool))[0]
            unknown = unknown[np.isin(unknown, rows[~is_known | (known == NO_TIME)])]
        return Selected(held, unknown, int(start) if span.pause is not None and len(held) else None)

    def newest_first(self, source: Node, rows: Rows) -> Rows:
        """Of two with one time, the one known later is the newer, then the later row."""
        known, happened = (clock[rows] for clock in self._values.clocks(source))
        return rows[np.lexsort([rows, np.where(known == NO_TIME, MAX_TIME, known), happened])[::-1]]

    def _of_key(self, by: Node, moment: Moment) -> Rows:
        assert by.source is not None
        rows = np.arange(len(self._values.clocks(by.source).known))
        for key, value in key_pairs(by):
            if pd.isna(wanted := moment.values[value]):
                return rows[:0]
            if key not in self._keys:
                [self._keys[key]] = self._values.at(by.source, [key])
            values = self._keys[key] if len(rows) == len(self._keys[key]) else self._keys[key].take(rows)
            rows = rows[_equal(values, wanted)]
        return rows


def _equal(values: pd.Series, wanted: Any) -> NDArray[np.bool_]:
    """As a Python integer, since NumPy would compare signed with unsigned ones as floats."""
    is_equal = values == (int(wanted) if values.dtype.kind in "iu" else wanted)
    return np.asarray(is_equal.to_numpy(bool, na_value=False))


def _session_start(newest_first: Rows, now: int, span: Span) -> int:
    times = np.append(now, newest_first[newest_first <= now])
    # Unsigned, since two times can lie further apart than a signed integer counts.
    ends = (times[:-1] - times[1:]).view(np.uint64) > span.pause
    return int(times[np.append(ends, True).argmax()])

"""Which candidates there are at all: the request's values, the sizes of windows, and what makes sense."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Final

import numpy as np
import pandas as pd

from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.searching.candidates import DECAYED, Aggregate, Candidate, Combined, Newest, Plain, Size
from f3nb.searching.conditions import Condition
from f3nb.searching.roles import Role, short
from f3nb.searching.schema import Key, Log, Schema
from f3nb.searching.task import Task
from f3nb.searching.values import Value

OF_THE_LAST: Final = ("last", "time_since_last")
ALL_HISTORY: Final[Sequence[Size]] = (None,)
# As a share of a log's span, of a window that all requests share.
LONGEST_SHARED: Final = 0.1
_MOST_CATEGORIES, _MOST_LIVE_SIZES = 64, 12
# Counting distinct values reads the whole window.
_MOST_SCANNED: Final = 1000


class Space:
    def __init__(self, task: Task, schema: Schema, live: Iterable[Node]) -> None:
        self._task, self.logs = task, schema.logs
        self.plain = [candidate for value in schema.values if (candidate := self._as_feature(value))]
        self._usual_events = functools.cache(Log.usual_events)
        windows = [node for node in live if node.family is Family.SELECTION and node.params.get("size")]
        self.sizes = {log: sorted({*log.sizes, *_live_sizes(log, windows)}) for log in schema.logs}

    def makes_sense(self, it: Candidate) -> bool:
        if isinstance(it, Combined):
            return it.left != it.right and self.makes_sense(it.left) and self.makes_sense(it.right)
        if isinstance(it, Plain):
            return True
        keyed, subjects = [key.of_event for key in it.keys], it.values
        # What follows from a key is the same in all of its events.
        is_fixed = [each for each in (*subjects, *keyed) if each.parents and each.column.origin.source != it.log.name]
        if set(subjects) & set(keyed) or any(set(each.parents) <= set(keyed) for each in is_fixed):
            return False
        if isinstance(it.of, Condition) and len(set(subjects)) < len(subjects):
            return False
        if len(set(keyed)) < len(keyed) or len({key.of_request for key in it.keys}) < len(keyed):
            return False
        # The same hour or weekday means something only over several days or weeks.
        if (period := max((key.period for key in keyed), default=0)) and not _spans(it, 3 * period):
            return False
        # Over a long time, what all requests share only tells the date.
        if all(key.period for key in keyed) and _spans(it, it.log.span * LONGEST_SHARED):
            return False
        if it.offset and (it.method in DECAYED or not isinstance(it.size, int) or it.size > it.offset):
            return False
        if it.method == "n_unique":
            share = it.size / it.log.span if isinstance(it.size, int) else 1
            return isinstance(it.size, Newest) or self._usual_events(it.log, it.keys) * share <= _MOST_SCANNED
        if it.method in DECAYED:
            return isinstance(it.size, int)
        return not (it.method in ("count", *OF_THE_LAST) and isinstance(it.size, Newest))

    def first_sizes(self, log: Log, keys: tuple[Key, ...]) -> list[int]:
        """Four, from one that is mostly empty to the longest."""
        gap, sizes = log.span / self._usual_events(log, keys), self.sizes[log]
        sizes = [size for size in sizes if size >= gap / 10] or sizes[-1:]
        return [sizes[at] for at in np.unique(np.linspace(0, len(sizes) - 1, min(4, len(sizes))).round().astype(int))]

    def _as_feature(self, value: Value) -> Plain | None:
        if value.period and value.name == "hour" and (start := _quietest(value.sample)):
            return Plain(value, value.asked.symbol("+", 24 - start).symbol("%", 24), f"hours_since_{start}_utc")
        if value.role is not Role.CODE or value.period:
            return Plain(value, value.asked, value.name)
        if value.sample.nunique() > _MOST_CATEGORIES or not len(ranks := self._task.ranks(value.sample)):
            return None
        mapping = dict(zip(ranks.index.tolist(), ranks.tolist(), strict=True))
        return Plain(value, value.asked.call("map", mapping), f"{short(value.name)}_rank")


def _quietest(hours: pd.Series) -> int:
    """Where the requests' day begins, so that it has no break at midnight in UTC. 0 if they never pause."""
    counts = np.bincount(hours.to_numpy(int), minlength=24)
    return int(counts.argmin()) if counts.min() < counts[0] / 4 else 0


def _spans(it: Aggregate, nanoseconds: float) -> bool:
    return it.size >= nanoseconds if isinstance(it.size, int) else it.size is None and it.method not in OF_THE_LAST


def _live_sizes(log: Log, windows: Sequence[Node]) -> list[int]:
    """A window that already runs is the cheapest."""
    sizes = [parse_duration(node.params["size"]) for node in windows if source_name(node) == log.name]
    values, counts = np.unique([size for size in sizes if size <= log.span], return_counts=True)
    return list(map(int, values[np.argsort(-counts, kind="stable")[:_MOST_LIVE_SIZES]]))

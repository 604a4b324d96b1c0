"""How far in time each source's rows reached at the last positions, and which rows came behind that."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from f3nb.data import Dataset
from f3nb.data.values import NO_TIME, Times
from f3nb.errors import DataError

# Far more than can be applied between a score's end and the look at its position.
_KEPT_POSITIONS: Final = 256
_MOST_SPANS: Final = 64
_NO_TIMES: Final = np.empty(0, np.int64)
Positions: TypeAlias = NDArray[np.int64]
# Takes a source's name, and the positions and times of its late rows.
TakeLate: TypeAlias = Callable[[str, Positions, Times], None]


class Newest(NamedTuple):
    """Rows that were ahead of the clock are kept apart, as a few spans, so that they hide no other's progress."""

    columns: Set[str]
    past: int = NO_TIME
    starts: Times = _NO_TIMES
    ends: Times = _NO_TIMES

    def up_to(self, moment: int) -> int:
        """No row lies between this and that moment, which is not in the past. NO_TIME if none lies before it either."""
        begun = int(np.searchsorted(self.starts, moment, "right")) if len(self.starts) else 0
        return max(self.past, min(int(self.ends[begun - 1]), moment)) if begun else self.past

    def with_times(self, times: Times) -> Newest:
        now, newest = time.time_ns(), int(times.max(initial=NO_TIME))
        if newest <= now and not len(self.starts):
            return self._replace(past=max(self.past, newest))
        ahead, is_over = times[times > now], self.ends <= now
        past = int(max(self.ends[is_over].max(initial=self.past), times.max(where=times <= now, initial=NO_TIME)))
        starts, ends = (np.append(edges[~is_over], ahead) for edges in (self.starts, self.ends))
        if not len(starts):
            return Newest(self.columns, past)
        order = np.argsort(starts)
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        gaps = starts[1:] - ends[:-1]
        widest = np.argsort(gaps)[1 - _MOST_SPANS :]
        cuts = np.sort(widest[gaps[widest] > 0])
        return Newest(self.columns, past, starts[np.append(0, cuts + 1)], ends[np.append(cuts, -1)])


class Progression:
    """One thread at a time may change it. Nothing moves it back, not even an erasure: a call has been told of it."""

    def __init__(self) -> None:
        self.take_late: TakeLate | None = None
        # Of the calls that were logged. Before the first, an earlier run of the server may have logged any.
        self._latest_request: int | None = None
        self._asking = threading.Lock()
        self._history: deque[tuple[int, Mapping[str, Newest]]] = deque([(0, {})], _KEPT_POSITIONS)

    @property
    def current(self) -> Mapping[str, Newest]:
        return self._history[-1][1]

    @property
    def position(self) -> int:
        return self._history[-1][0]

    def asked_at(self, moment: int) -> None:
        """Any thread may say so."""
        with self._asking:
            self._latest_request = moment if self._latest_request is None else max(self._latest_request, moment)

    def at(self, position: int) -> Mapping[str, Newest]:
        history = self._history.copy()
        return next((newest for since, newest in reversed(history) if since <= position), history[0][1])

    def ages(self) -> dict[str, float]:
        """The seconds since the newest row of each source that has one."""
        now = time.time_ns()
        times = {name: newest.up_to(now) for name, newest in self.current.items()}
        return {name: (now - at) / 1e9 for name, at in times.items() if at != NO_TIME}

    def bind(
        self,
        position: int,
        columns: Mapping[str, Set[str]],
        replaced: Mapping[str, Dataset],
        kept: Callable[[str], Iterable[Dataset]],
    ) -> None:
        """Follows these sources by these time columns from now on. `kept` gives the rows of the unreplaced."""
        following = {}
        for name, own in columns.items():
            newest = self.current.get(name)
            if newest is None or newest.columns != own or name in replaced:
                newest = newest if newest and newest.columns == own else Newest(own)
                for times in _times([replaced[name]] if name in replaced else kept(name), own):
                    newest = newest.with_times(times)
            following[name] = newest
        self._history.append((position, following))

    def keep_only(self, names: Set[str]) -> None:
        self._history.append((self.position, {name: it for name, it in self.current.items() if name in names}))

    def add(self, name: str, layers: Sequence[Dataset], positions: Positions) -> None:
        """For rows that no score has seen yet, each with the position of its write."""
        if not (before := self.current.get(name)) or not len(positions):
            return
        newest = before
        for times in _times(layers, before.columns):
            newest = newest.with_times(times)
            if self.take_late and (is_late := (times <= self._late_until(before)) & (times != NO_TIME)).any():
                self.take_late(name, positions[is_late], times[is_late])
        self._history.append((int(positions[-1]), {**self.current, name: newest}))

    def _late_until(self, newest: Newest) -> int:
        now, asked = time.time_ns(), self._latest_request
        return newest.up_to(now) if asked is None else min(newest.up_to(max(now, asked)), asked)


def _times(tables: Iterable[Dataset], columns: Set[str]) -> Iterable[Times]:
    for rows in tables:
        for column in columns:
            with contextlib.suppress(DataError):  # The features that read it say so.
                yield rows.optional_times(column)

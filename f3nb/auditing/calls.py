"""When the logged calls were made, and which of them count as recent."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Final, NamedTuple

import numpy as np

from f3nb.auditing.batches import as_times
from f3nb.auditing.words import moment
from f3nb.data import times_from_values
from f3nb.data.values import Mask, Times
from f3nb.errors import DataError, DefinitionError, F3Error, brief
from f3nb.ir.durations import SECOND, parse_duration
from f3nb.traffic.files import LogFile
from f3nb.traffic.layout import CALL, LOGGED_AT

DAY: Final = 86_400 * SECOND
_ENOUGH_CALLS: Final = 1000
_SKEW, _FEW_STRAYS = 60 * SECOND, 0.1
# How many calls of each period are compared, and fewer if they would hold more values than this.
_MOST_CALLS, _FEWEST_CALLS, _MOST_VALUES = 4000, 500, 2**24


class Period(NamedTuple):
    """Requests from `since` to `end` are recent, and those from `start` until then are earlier."""

    start: int
    since: int
    end: int


class Calls(NamedTuple):
    """In the order of their requests' times."""

    ids: Times
    times: Times
    widest: int

    def until(self, end: object) -> Calls:
        count = self.times.searchsorted(_moment("until", end, int(self.times[-1])), "right")
        if not count:
            raise DataError(f"The first logged request is from {moment(int(self.times[0]))}. Give a later until.")
        return self._replace(ids=self.ids[:count], times=self.times[:count])

    def period(self, since: object) -> Period:
        start, end = int(self.times[0]), int(self.times[-1])
        if (first := self._usual_since() if since is None else _moment("since", since, end)) > end:
            raise DataError(f"The last request to audit is from {moment(end)}. Give an earlier since.")
        return Period(start, first, end)

    @property
    def most(self) -> int:
        return int(np.clip(_MOST_VALUES // self.widest, _FEWEST_CALLS, _MOST_CALLS))

    def some(self, period: Period) -> Times:
        """The IDs of some recent calls and of some earlier ones, the last call among them."""
        return np.concatenate(
            [part[evenly(len(part), self.most)] for part in np.split(self.ids, [self.times.searchsorted(period.since)])]
        )

    def _usual_since(self) -> int:
        """Whole days where the log has several, so that the time of day cancels out."""
        start, end, count = int(self.times[0]), int(self.times[-1]), len(self.times)
        if end - start < 2 * DAY:
            return int(self.times[count * 3 // 4])
        enough = int(self.times[max(count * 3 // 4, count - _ENOUGH_CALLS)])
        return end - ((end - enough) // DAY + 1) * DAY + 1


def calls_in(files: Iterable[LogFile]) -> Calls | None:
    ids, times, clocks, widest = [], [], [], 0
    for file in files:
        with file.opened() as parquet:
            if parquet is None:
                continue
            header = file.header_of(schema := parquet.schema_arrow)
            table = parquet.read([CALL, LOGGED_AT, time := header.field_columns([header.time])[header.time]])
        own, first = np.unique(table[CALL].to_numpy(), return_index=True)
        ids.append(own)
        times.append(as_times(table[time])[first])
        clocks.append(as_times(table[LOGGED_AT])[first])
        widest = max(widest, len(schema))
    if not any(map(len, ids)):
        return None
    order = np.argsort(all_times := np.concatenate(times), kind="stable")
    order = order[~_are_strays(all_times, np.concatenate(clocks))[order]]
    return Calls(np.concatenate(ids)[order], all_times[order], widest)


def _are_strays(times: Times, clocks: Times) -> Mask:
    """The few that are dated off the server's clock. One alone would move the period away from the traffic."""
    ahead, behind = (it & (it.mean() < _FEW_STRAYS) for it in (times > clocks + _SKEW, times < clocks - _SKEW))
    return np.asarray(ahead | behind)


def evenly(count: int, most: int) -> Times:
    """Positions among so many, at random but repeatably, in order and with the last. Even steps could hit a rhythm."""
    if count <= most:
        return np.arange(count)
    return np.append(np.sort(np.random.default_rng(0).choice(count - 1, most - 1, replace=False)), count - 1)


def _moment(name: str, given: object, end: int) -> int:
    with contextlib.suppress(DefinitionError):
        if (length := parse_duration(given)) > 0:
            return end - length
    with contextlib.suppress(F3Error):
        return int(times_from_values([given], name=name)[0])
    raise F3Error(f'{name} must be a time such as "2026-03-01 12:00", or a duration such as "1d", not {brief(given)}.')

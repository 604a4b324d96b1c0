"""Whether a source's rows still come, and as many as before."""

from __future__ import annotations

from typing import Final

import numpy as np
import pyarrow as pa

from f3nb.auditing.calls import DAY, Period
from f3nb.auditing.changes import STALL, VOLUME, WEEK, Change
from f3nb.auditing.words import moment, span
from f3nb.data.values import NO_TIME, Times
from f3nb.ir.durations import SECOND

# How many times its longest usual pause a source must be silent, and by what factor its rate must change.
_STALL_FACTOR, _VOLUME_FACTOR = 2, 1.5
_GROSS_FALL: Final = 2
_FEWEST_ROWS: Final = 100


def stall(asked_at: Times, newest: Times, offline: Times | None, period: Period, is_events: bool) -> Change | None:
    """`asked_at` has the times of calls, in order, and `newest` that of the newest row that each could see."""
    asked_at, newest = asked_at[newest != NO_TIME], newest[newest != NO_TIME]
    if not (is_recent := asked_at >= period.since).any():
        return None
    ages = asked_at.astype(np.float64) - newest
    worst = int(np.argmax(np.where(is_recent, ages, -np.inf)))
    last, is_before = int(newest[worst]), newest < newest[worst]
    pauses = [float(np.quantile(ages[is_before], 0.95))] if is_before.any() else []
    if offline is not None and len(times := np.unique(offline[offline <= last])) > 1:
        first = min(int(times.searchsorted(last - 2 * WEEK)), max(len(times) - _FEWEST_ROWS, 0))
        pauses.append(float(np.diff(times[first:]).max()))
    if not pauses or ages[worst] <= _STALL_FACTOR * (usual := max(*pauses, SECOND)):
        return None
    missed = 0 if offline is None else int(np.count_nonzero((offline > last) & (offline < asked_at[worst])))
    lasts = bool(newest[-1] == last)
    detail = (
        f"The server {'has had' if lasts else 'had'} no new row for {span(ages[worst])} after {moment(last)}, "
        f"where {span(usual)} is usual. "
    )
    if missed:
        detail += f"The offline data has {missed:,} from that time, so look at what feeds the server."
    elif offline is not None:
        detail += "The offline data has none either, so look upstream of both."
    # A table, or a file that never grew, may well stand still.
    is_gross = lasts and bool(missed or (is_events and is_before.any()))
    ages_in_seconds = asked_at, pa.array(ages / SECOND)
    return Change(STALL, 1 - usual / ages[worst], detail.strip(), last, is_gross, over_time=ages_in_seconds)


def volume(times: Times, period: Period) -> Change | None:
    """In the recent period, or in the last day of one that is longer and so would water it down."""
    last_day = period._replace(since=max(period.since, period.end + 1 - DAY))
    changes = filter(None, [_volume(times, period), _volume(times, last_day)])
    return max(changes, key=lambda change: change.score, default=None)


def _volume(times: Times, period: Period) -> Change | None:
    def count(start: int, end: int) -> int:
        return int(np.count_nonzero((times >= start) & (times < end)))

    since, end, first = period.since, period.end + 1, int(times.min())
    if (start := max(period.start, first)) >= since:
        return None
    now, expected = count(since, end), count(start, since) * (end - since) / (since - start)
    if max(now, expected) < _FEWEST_ROWS or _is_near(now, expected):
        return None
    cycles = [cycle for cycle in (DAY, WEEK) if end - since <= cycle and since - cycle >= first]
    detail = f"It has {now:,} rows since {moment(since)}, where its earlier rate would give {expected:,.0f}."
    is_usual = any(_is_near(now, count(since - cycle, end - cycle)) for cycle in cycles)
    counts, edges = np.histogram(times, 48, (start, end))
    over_time = edges[:-1].astype(np.int64), pa.array(counts, pa.float64())
    # Without the week before, a weekend would pass for a fault.
    is_gross = WEEK in cycles and now * _GROSS_FALL < expected
    score = 1 - min(now, expected) / max(now, expected)
    return Change(VOLUME, score, detail, since, is_gross, is_usual, over_time=over_time)


def _is_near(one: float, other: float) -> bool:
    return max(one, other) <= _VOLUME_FACTOR * min(one, other)

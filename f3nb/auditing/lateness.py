"""Which offline rows the server had not yet received when it answered, and what would close that gap."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.auditing.batches import Batch, as_times
from f3nb.auditing.calls import evenly
from f3nb.auditing.offline import Offline, values_of
from f3nb.auditing.words import rounded_up, span
from f3nb.data import Dataset
from f3nb.data.columns.stored import times_to_arrow
from f3nb.data.subsets import with_columns
from f3nb.data.values import NO_TIME, Times
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.build import make_node, rewritten
from f3nb.ir.config import Config, make_config
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, known_column, source_name, time_column, time_columns
from f3nb.plan import link
from f3nb.runtime import Runtime
from f3nb.traffic.files import LogFile
from f3nb.traffic.layout import LATE_ROWS, POSITION, newest_column

_KEPT_DELAYS: Final = 1000
# Rows that share a time are all taken for late if one is, so a true record of arrivals misses a few.
_FITS: Final = 0.9


class Lateness:
    def __init__(self, offline: Offline, files: Sequence[LogFile]) -> None:
        self._offline, self._files = offline, files
        self._late: dict[str, tuple[Times, Times]] = {}
        # By source, how long after their time some rows were still missing, the longest among them.
        self.delays: dict[str, list[Times]] = defaultdict(list)
        self._arrival_columns: dict[str, Counter[str | None]] = defaultdict(Counter)

    def as_served(self, batch: Batch, configs: Mapping[str, Config]) -> dict[str, pa.Array]:
        """The features that read late rows, without those rows for as long as these calls lacked them."""
        plan, data, hiding = link(configs.values()), dict(self._offline.data), {}
        for source in plan.nodes:
            if source.family is Family.SOURCE and (known := self._known(source, batch)) is not None:
                name, column = source_name(source), f"known_{source.id}"
                data[name] = with_columns(data[name], {column: times_to_arrow(known)})
                hiding[source] = make_node(source.operator, **{**source.params, "known_at": column})
        if not hiding:
            return {}
        new = rewritten(plan.nodes, lambda node, _: hiding.get(node))
        changed = [make_config(name, new[it.id]) for name, it in configs.items() if new[it.id].id != it.id]
        runtime = Runtime(link(changed), data, errors="isolate")
        return values_of(runtime.backfill(batch.requests, time=batch.header.time))

    def advice(self, source: str, *, has_stalled: bool) -> str:
        delays = np.concatenate(self.delays[source])
        longest = int(delays.max())
        if has_stalled:
            return f"Rows of {source!r} were missing for up to {span(longest)}, because the source stalled."
        ((column, _),) = self._arrival_columns[source].most_common(1)
        return (
            f"Rows of {source!r} were still missing up to {span(longest)} after their time, half of them after "
            f'{span(np.median(delays))}. Give its windows and lookups offset="{rounded_up(longest)}", or '
            + (f"declare it with known_at={column!r}." if column else "record when rows arrive and name that known_at.")
        )

    def _known(self, source: Node, batch: Batch) -> Times | None:
        """From when each row counts. None if the calls lacked none."""
        name = source_name(source)
        times, newest = self._offline.times(name, time_column(source)), batch.optional_times(newest_column(name))
        if times is None or newest is None:
            return None
        rows, usual = self._offline.data[name], times
        if known_at := known_column(source):
            stamps = rows.optional_times(known_at)
            usual = np.where(stamps == NO_TIME, NO_TIME, np.maximum(stamps, times))
        lacked_at = _last_request_below(newest, batch.times, times)
        late_times, late_positions = self._late_rows(name)
        if len(late_times):
            places = np.minimum(late_times.searchsorted(times), len(late_times) - 1)
            positions = np.where(late_times[places] == times, late_positions[places], NO_TIME)
            lacked_at = np.maximum(
                lacked_at, _last_request_below(batch.column(POSITION).to_numpy(), batch.times, positions)
            )
        if not (is_late := (lacked_at >= usual) & (usual != NO_TIME)).any():
            return None
        known = np.where(is_late, lacked_at + 1, usual)
        delays = np.sort((known - times)[is_late])
        self.delays[name].append(delays[evenly(len(delays), _KEPT_DELAYS)])
        self._arrival_columns[name][_arrival_column(rows, source, np.flatnonzero(is_late), known)] += len(delays)
        return known

    def _late_rows(self, source: str) -> tuple[Times, Times]:
        """The times of rows that came out of order, sorted, and the last position at which one came."""
        if source not in self._late:
            tables = (table for file in self._files if (table := file.read()) is not None)
            own = [LATE_ROWS.empty_table(), *(it.filter(pc.field("source") == source) for it in tables)]
            last = pa.concat_tables(own).group_by("time").aggregate([("position", "max")]).sort_by("time")
            self._late[source] = as_times(last["time"]), last["position_max"].to_numpy()
        return self._late[source]


def _last_request_below(reached: Times, request_times: Times, wanted: Times) -> Times:
    """For each of `wanted`, the latest request among those that had not reached it."""
    order = np.argsort(reached)
    latest = np.append(NO_TIME, np.maximum.accumulate(request_times[order]))
    found: Times = latest[reached[order].searchsorted(wanted)]
    return found


def _arrival_column(rows: Dataset, source: Node, late: Times, known: Times) -> str | None:
    """The column of times that is soonest after the late rows' arrival, if one is."""
    waits = {}
    for name in set(rows.leaves()) - set(map(rows.resolve, time_columns(source))):
        with contextlib.suppress(DataError):
            if rows.type_of(name) == types.DATETIME:
                stamps = rows.optional_times(name)[late]
                if (fits := stamps >= known[late]).mean() >= _FITS:
                    waits[name] = float(np.median((stamps - known[late])[fits]))
    return min(sorted(waits), key=waits.__getitem__, default=None)

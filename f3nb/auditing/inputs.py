"""What has changed among the sources, columns and fields that features read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set

import pyarrow as pa
import pyarrow.compute as pc

from f3nb.auditing import flows
from f3nb.auditing.calls import Period
from f3nb.auditing.changes import Change, change_from_sample, change_over_time
from f3nb.auditing.offline import Offline
from f3nb.auditing.picked import Picked
from f3nb.data import Dataset
from f3nb.data.values import NO_TIME, Times
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.reads import Reads, strictest
from f3nb.release.lineage import Input
from f3nb.release.store.samples import Sample
from f3nb.release.store.stored_rows import read_as
from f3nb.traffic.shifts import comparable


class Inputs:
    def __init__(
        self, offline: Offline, picked: Picked, period: Period, reads: Reads, readers: Mapping[Input, Set[str]]
    ) -> None:
        self._offline, self._picked, self._period = offline, picked, period
        self._reads, self._readers = reads, readers
        by_source = {None: reads.fields} | {source: read.values for source, read in reads.sources.items()}
        self._types = {
            Input(source, name): types.FLOAT if types.FLOAT in columns[name] else type_
            for source, columns in by_source.items()
            for name, type_ in strictest(columns).items()
        }

    def over_time(self) -> Iterator[tuple[Input, Change]]:
        for input_ in self._readers:
            if not input_.column:
                change = self._flow(str(input_.source))
            elif (found := self._values(input_)) and found[0] is not None:
                change = change_over_time(found[0], found[1], self._period, len(self._readers))
            else:
                continue
            if change:
                yield input_, change

    def from_sample(self, input_: Input, sample: Sample) -> Change | None:
        then = self._read(input_, sample.data.get(input_.source) if input_.source else sample.requests)
        if then is None or not (found := self._values(input_)):
            return None
        times, now = found
        # A table's rows count however old they are.
        if times is not None and not (input_.source and self._reads.sources[input_.source].kind == types.TABLE):
            now = now.filter((times >= self._period.since) & (times <= self._period.end))
        return change_from_sample(then, now, len(self._readers))

    def _flow(self, source: str) -> Change | None:
        read = self._reads.sources[source]
        times, is_events = self._offline.times(source, read.time), read.kind == types.EVENTS
        asked_at, newest = self._picked.newest(source)
        if (stall := flows.stall(asked_at, newest, times, self._period, is_events)) or times is None or not is_events:
            return stall
        # Offline data is often some hours behind the server's.
        end = int(times.max()) if newest.max(initial=NO_TIME) > times.max() else self._period.end
        return flows.volume(times, self._period._replace(end=end)) if end > self._period.since else None

    def _values(self, input_: Input) -> tuple[Times | None, pa.Array] | None:
        if input_.source is None:
            return self._picked.fields(self._readers[input_], lambda requests: self._read(input_, requests))
        if (values := self._read(input_, self._offline.data.get(input_.source))) is None:
            return None
        return self._offline.times(input_.source, self._reads.sources[input_.source].time), values

    def _read(self, input_: Input, rows: Dataset | None) -> pa.Array | None:
        """Of IDs and times, which move on by nature, it keeps only whether they are null."""
        if rows is None or not input_.column:
            return None
        try:
            values = read_as(rows, input_.column, type_ := self._types[input_])
        except DataError:
            return None
        if type_ in (types.INT, types.NUMBER, types.DATETIME):
            return pc.if_else(values.is_valid(), 1.0, None)
        return comparable(values)

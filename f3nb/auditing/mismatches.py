"""Recomputes logged rows, and counts those that differ by their cause."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.auditing.batches import Batch, Request
from f3nb.auditing.lateness import Lateness
from f3nb.auditing.offline import Offline, values_of
from f3nb.data.columns.comparing import differ
from f3nb.data.values import NO_TIME, Mask
from f3nb.ir.config import Config
from f3nb.ir.entry import READERS
from f3nb.ir.node import walk
from f3nb.traffic.layout import horizon_column, newest_column

LATE, DIFFERS, RETENTION, UNEXPLAINED = "late rows", "offline data differs", "retention", "unexplained"
# It reads rows that were late, but leaving those out does not give the served value either.
_PARTLY_LATE: Final = "partly late"
_EXAMPLES: Final = 5
# What adding in another order may change.
ROUNDING: Final = 1e-9
# A row that never arrives looks late until a newer one has, so a few such are part of the difference.
_FEW_LATE: Final = 0.1


class Example(NamedTuple):
    request: Request
    served: Any
    offline: Any


@dataclass
class Tally:
    rows: int = 0
    # The last that were logged.
    examples: list[Example] = field(default_factory=list)

    def add(self, other: Tally) -> None:
        self.rows, self.examples = self.rows + other.rows, [*self.examples, *other.examples][-_EXAMPLES:]


class Mismatches:
    def __init__(self, offline: Offline, lateness: Lateness) -> None:
        self._offline, self.lateness = offline, lateness
        self.compared: Counter[Config] = Counter()
        # By source, the latest time before which a server had dropped rows that a call needed.
        self.horizons: dict[str, int] = {}
        # By source, when the offline data ends, if the server had newer rows for calls that differ.
        self.offline_ends: dict[str, int] = {}
        self._tallies: dict[Config, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))

    def add(self, batch: Batch) -> None:
        configs = self._offline.configs(batch.served)
        runtime = self._offline.running(configs.values())
        frame = runtime.backfill(batch.requests, time=batch.header.time, features=configs)
        self._offline.skipped |= frame.attrs["failures"]
        values = values_of(frame)
        self.compared.update({configs[name]: len(batch) for name in values})
        wrong = {name: self._differing(configs[name], batch, offline) for name, offline in values.items()}
        if names := [name for name, rows in wrong.items() if rows.any()]:
            keep = np.logical_or.reduce([wrong[name] for name in names])
            self._explain(
                batch.where(keep),
                configs,
                {name: values[name].filter(keep) for name in names},
                {name: rows[keep] for name, rows in wrong.items()},
            )

    def by_cause(self) -> dict[str, dict[Config, Tally]]:
        found: dict[str, dict[Config, Tally]] = defaultdict(dict)
        for config, tallies in self._tallies.items():
            for cause, tally in tallies.items():
                found[_settled(cause, tallies)].setdefault(config, Tally()).add(tally)
        return found

    def _differing(self, config: Config, batch: Batch, offline: pa.Array, relative: float = 0) -> Mask:
        """After a trim, sums start from another row. That changes their last bits, and all of a sum that cancels."""
        if (rows := differ(served := batch.column(config.name), offline, relative=relative)).any():
            for source in self._offline.reads(config).sources:
                if (horizons := batch.optional_times(horizon_column(source))) is not None:
                    rows &= (horizons == NO_TIME) | differ(served, offline, relative=ROUNDING, absolute=ROUNDING)
        return rows

    def _explain(
        self, batch: Batch, configs: Mapping[str, Config], offline: Mapping[str, pa.Array], wrong: Mapping[str, Mask]
    ) -> None:
        as_served = self.lateness.as_served(batch, {name: configs[name] for name in offline})
        by_id: dict[str, list[str]] = defaultdict(list)
        for name in wrong:
            by_id[configs[name].id].append(name)
        self._note_offline_ends(batch, [configs[name] for name in offline])
        requests: dict[int, Request] = {}
        for name, values in offline.items():
            config, served, left = configs[name], batch.column(name), wrong[name]
            without_late = as_served.get(name, values)
            reads_late = differ(values, without_late, relative=ROUNDING)
            for cause, applies in [
                (LATE, reads_late & ~self._differing(config, batch, without_late, ROUNDING)),
                (UNEXPLAINED, _has_right_inputs(config, by_id, wrong)),
                (RETENTION, self._reads_dropped_rows(config, batch)),
                (_PARTLY_LATE, reads_late),
                (DIFFERS, left),
            ]:
                rows, left = np.flatnonzero(left & applies), left & ~applies
                if last := rows[-_EXAMPLES:].tolist():
                    requests |= {row: batch.request(row) for row in last if row not in requests}
                    examples = [Example(requests[row], served[row].as_py(), values[row].as_py()) for row in last]
                    self._tallies[config][cause].add(Tally(len(rows), examples))

    def _note_offline_ends(self, batch: Batch, configs: Iterable[Config]) -> None:
        reads = (self._offline.reads(config).sources.items() for config in configs)
        for source, column in {(source, read.time) for each in reads for source, read in each}:
            times, newest = self._offline.times(source, column), batch.optional_times(newest_column(source))
            if times is not None and newest is not None and newest.max() > times.max():
                self.offline_ends[source] = int(times.max())

    def _reads_dropped_rows(self, config: Config, batch: Batch) -> Mask:
        found = np.zeros(len(batch), np.bool_)
        for name, read in self._offline.reads(config).sources.items():
            if read.reach is not None and (horizons := batch.optional_times(horizon_column(name))) is not None:
                if (is_cut := (horizons != NO_TIME) & (batch.times - float(read.reach) < horizons)).any():
                    self.horizons[name] = max(self.horizons.get(name, NO_TIME), int(horizons[is_cut].max()))
                found |= is_cut
        return found


def _has_right_inputs(config: Config, by_id: Mapping[str, list[str]], wrong: Mapping[str, Mask]) -> Mask:
    """Where all that it takes from sources was logged as other features, which match."""
    root, right = config.nodes[-1], np.ones_like(wrong[config.name])
    if not any(node.family in READERS for node in config.nodes):
        return right
    if twins := [name for name in by_id[config.id] if name != config.name]:
        return ~wrong[twins[0]]
    own = [*walk(root.operands, skip=by_id), root]
    if any(node.family in READERS for node in own):
        return ~right
    for name in {by_id[id_][0] for node in own for id_ in node.inputs if id_ in by_id}:
        right &= ~wrong[name]
    return right


def _settled(cause: str, tallies: Mapping[str, Tally]) -> str:
    """Rows that are partly late go with the majority. Equal times and derived values keep them from matching."""
    late, partly, differing = (tallies.get(it, Tally()).rows for it in (LATE, _PARTLY_LATE, DIFFERS))
    if cause == _PARTLY_LATE:
        return LATE if late + partly >= differing else DIFFERS
    return DIFFERS if cause == LATE and late + partly < _FEW_LATE * differing else cause

"""Runs one feature, and small probes built from its nodes, on a sample."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from f3nb.data.values import MAX_TIME
from f3nb.ir import types
from f3nb.ir.config import Config, make_config
from f3nb.ir.node import Node, source_name
from f3nb.ir.probes import finds_rows_if_asked, over_all_events
from f3nb.ir.reads import reads_of
from f3nb.plan import link
from f3nb.release.store.samples import Sample
from f3nb.runtime import Runtime

_PROBES_AT_ONCE = 64


class Probes:
    """Figures about nodes. `run` gives the values of some configs for some requests, a few at a time."""

    def __init__(self, sample: Sample, run: Callable[[Sequence[Config], Any], Iterable[pd.Series]]) -> None:
        self.sample, self._run = sample, run
        self._means: dict[str, float] = {}

    def means(self, nodes: Sequence[Node]) -> list[float]:
        """The mean of each number or condition, over the requests or over its source's events. 0 if all are null."""
        unknown = [node for node in nodes if node.id not in self._means]
        self._means |= self._measure(unknown, distinct=False)
        return [self._means[node.id] for node in nodes]

    def distinct(self, nodes: Sequence[Node]) -> list[float]:
        """How many different values each node takes, or has as elements."""
        counts = self._measure(nodes, distinct=True)
        return [counts[node.id] for node in nodes]

    def _measure(self, nodes: Sequence[Node], *, distinct: bool) -> dict[str, float]:
        of_requests = {node.id: node for node in nodes if node.source is None}
        measured = self._probe(of_requests, self.sample.requests, _count_distinct if distinct else _mean)
        # A value of events cannot run by itself, so it is aggregated over the whole log, for the last request.
        if of_events := {node.id: over_all_events(node, distinct=distinct) for node in nodes if node.source}:
            last = int(np.argmax(self.sample.requests.times(self.sample.time)))
            measured |= self._probe(of_events, [{self.sample.time: self.sample.time_of(last)}], _mean)
        return measured

    def _probe(self, probes: dict[str, Node], rows: Any, summarise: Callable[[pd.Series], float]) -> dict[str, float]:
        configs = [make_config(f"probe_{id}", node) for id, node in probes.items()]
        return dict(zip(probes, map(summarise, self._run(configs, rows)), strict=True)) if probes else {}


class Trial(Probes):
    def __init__(self, config: Config, sample: Sample) -> None:
        super().__init__(sample, self._beside_bound)
        self.config = config
        # Binding computes derived values, so the feature joins the plan only once its cost is known to be bearable.
        self.runtime, self._bound = Runtime(link([]), sample.data), list[Config]()

    def values(self) -> pd.Series:
        """The feature's value for each request."""
        self._bound = [self.config]
        self.runtime.swap(link(self._bound))
        return self._backfill(self.sample.requests, [self.config.name])[self.config.name]

    def nodes(self, is_wanted: Callable[[Node], bool]) -> list[Node]:
        """Those of the feature's nodes that can be probed."""
        return [node for node in self.config.nodes if is_wanted(node) and can_probe(node)]

    def hit_shares(self, selections: Sequence[Node]) -> list[float]:
        """How often each finds a row: for the requests, or for the events that those can reach."""
        sources = reads_of(self.config.nodes).sources
        earliest = int(self.sample.requests.times(self.sample.time).min())
        reaches = [sources[source_name(node.asker or node)].reach or 0 for node in selections]
        starts = [int(max(earliest - reach, -MAX_TIME)) for reach in reaches]
        return self.means(list(map(finds_rows_if_asked, selections, starts)))

    def _beside_bound(self, probes: Sequence[Config], rows: Any) -> Iterator[pd.Series]:
        for start in range(0, len(probes), _PROBES_AT_ONCE):
            batch = probes[start : start + _PROBES_AT_ONCE]
            self.runtime.swap(link([*self._bound, *batch]))
            frame = self._backfill(rows, [probe.name for probe in batch])
            yield from (frame[probe.name] for probe in batch)

    def _backfill(self, rows: Any, names: list[str]) -> pd.DataFrame:
        return self.runtime.backfill(rows, time=self.sample.time, features=names)


def can_probe(node: Node) -> bool:
    """Whether it has a value for each request or each event."""
    return bool(node.per_request or node.asker or (node.source is not None and node.source.type == types.EVENTS))


def as_floats(values: pd.Series) -> NDArray[np.float64]:
    return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))


def _count_distinct(values: pd.Series) -> float:
    array = pa.array(values)
    return float(pc.count_distinct(pc.list_flatten(array) if pa.types.is_large_list(array.type) else array).as_py())


def _mean(values: pd.Series) -> float:
    numbers = as_floats(values)
    known = numbers[~np.isnan(numbers)]
    return float(known.mean()) if len(known) else 0.0

"""Runs features, and small probes built from their nodes, on a sample."""

from __future__ import annotations

import functools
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
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.ir.probes import as_type, finds_rows, finds_rows_if_asked, over_all_events
from f3nb.ir.reads import reads_of, strictest
from f3nb.plan import link
from f3nb.release.store.samples import Sample
from f3nb.runtime import Runtime

_PROBES_AT_ONCE = 64
_MOST_SHARED_SCORES = 1000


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
        # As floats, conditions come out of a backfill as they lie.
        of_requests = {
            node.id: as_type(node, types.FLOAT) if node.type == types.BOOL else node
            for node in nodes
            if node.source is None
        }
        measured = self._probe(of_requests, self.sample.requests, _count_distinct if distinct else _mean)
        # A value of events cannot run by itself, so it is aggregated over the whole log, for the last request.
        if of_events := {node.id: over_all_events(node, distinct=distinct) for node in nodes if node.source}:
            last = int(np.argmax(self.sample.requests.times(self.sample.time)))
            measured |= self._probe(of_events, [{self.sample.time: self.sample.time_of(last)}], _mean)
        return measured

    def _probe(self, probes: dict[str, Node], rows: Any, summarise: Callable[[pd.Series], float]) -> dict[str, float]:
        configs = [make_config(f"probe_{id}", node) for id, node in probes.items()]
        return dict(zip(probes, map(summarise, self._run(configs, rows)), strict=True)) if probes else {}


class Rig(Probes):
    """A runtime on a sample. The features that are bound to it run together, which changes no bit of any."""

    def __init__(self, sample: Sample) -> None:
        self._runtime, self._bound = Runtime(link([]), sample.data), list[Config]()
        super().__init__(sample, functools.partial(_beside, self._runtime, self._bound, sample.time))
        self._values: dict[str, pd.Series] = {}
        self._scores: dict[tuple[str, int], Any] = {}

    def bind(self, configs: Sequence[Config]) -> None:
        """In place of those before, whose indexes it reuses."""
        self._values, self._scores, self._bound[:] = {}, {}, []
        self._runtime.swap(link(configs))
        self._bound += configs

    def values(self, config: Config) -> pd.Series:
        """A bound feature's value for each request. Lists can be large, so they are made for one at a time."""
        if config.name not in self._values:
            plain = [each.name for each in self._bound if each.type not in types.LISTS]
            names = plain if config.name in plain else [config.name]
            frame = self._runtime.backfill(self.sample.requests, time=self.sample.time, features=names)
            self._values |= frame.items()
        return self._values.pop(config.name)

    def scores(self, config: Config, rows: Sequence[int]) -> list[Any]:
        """A bound feature's values for some requests, which are scored one at a time, as production would."""
        if any((config.name, row) not in self._scores for row in rows):
            fields, sample = _fields(config), self.sample
            shares = config.type not in types.LISTS and len(rows) <= _MOST_SHARED_SCORES
            alike = [each for each in self._bound if shares and each.type not in types.LISTS]
            names = [each.name for each in alike if _fields(each) == fields] or [config.name]
            columns = {field: sample.field(field, type_) for field, type_ in fields.items()}
            for row in rows:
                request = {field: _value_at(column, row) for field, column in columns.items()}
                request[sample.time] = sample.time_of(row)
                scores = self._runtime.score(request, time=sample.time, features=names)
                self._scores |= {(name, row): scores[name][0] for name in names}
        return [self._scores.pop((config.name, row)) for row in rows]


class Trial:
    """One feature on a sample. Without a rig that it is bound to, it gets one of its own."""

    def __init__(self, config: Config, sample: Sample, rig: Rig | None = None) -> None:
        # Binding computes derived values, so the feature joins the plan only once its cost is known to be bearable.
        self.config, self.sample, self.rig = config, sample, rig or Rig(sample)

    def nodes(self, is_wanted: Callable[[Node], bool]) -> list[Node]:
        """Those of the feature's nodes that can be probed."""
        return [node for node in self.config.nodes if is_wanted(node) and can_probe(node)]

    def hits(self, selections: Sequence[Node]) -> list[Node]:
        """Whether each finds a row: for the requests, or for the events that those can reach."""
        if not any(node.asker for node in selections):
            return list(map(finds_rows, selections))
        sources = reads_of(self.config.nodes).sources
        earliest = int(self.sample.requests.times(self.sample.time).min())
        reaches = [sources[source_name(node.asker or node)].reach or 0 for node in selections]
        starts = [int(max(earliest - reach, -MAX_TIME)) for reach in reaches]
        return list(map(finds_rows_if_asked, selections, starts))


def _beside(
    runtime: Runtime, bound: Sequence[Config], time: str, probes: Sequence[Config], rows: Any
) -> Iterator[pd.Series]:
    for start in range(0, len(probes), _PROBES_AT_ONCE):
        batch = probes[start : start + _PROBES_AT_ONCE]
        runtime.swap(link([*bound, *batch]))
        frame = runtime.backfill(rows, time=time, features=[probe.name for probe in batch])
        yield from (frame[probe.name] for probe in batch)


def _fields(config: Config) -> dict[str, str]:
    return strictest(reads_of(node for node in config.nodes if node.family is Family.FIELD).fields)


def _value_at(column: pa.Array, row: int) -> Any:
    """A float keeps its width, which a Python float would lose."""
    if pa.types.is_large_list(column.type) and pa.types.is_floating(column.type.value_type) and column[row].is_valid:
        return column[row].values.to_numpy(zero_copy_only=False)
    is_float = pa.types.is_floating(column.type)
    return column.slice(row, 1).to_numpy(zero_copy_only=False)[0] if is_float else column[row].as_py()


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
    known = numbers[~null] if (null := np.isnan(numbers)).any() else numbers
    return float(known.mean()) if len(known) else 0.0

"""Runtimes that follow the notebook's drafts and sources, so that a cell reuses the indexes of the cells before it."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from f3nb.data import Dataset, open_dataset
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.config import Config, make_config
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.ir.probes import is_null
from f3nb.language.declaration import Declarations
from f3nb.notebook import lists
from f3nb.notebook.exact_numbers import readable
from f3nb.plan import Plan
from f3nb.runtime import Runtime
from f3nb.runtime.arrays import Ints
from f3nb.runtime.calls.events import event_clocks, event_values
from f3nb.runtime.index.logs import Clocks
from f3nb.runtime.runtime import inspected

_CELLS_AT_ONCE = 5_000_000
_ROUNDS = 7
_PATIENCE_SECONDS = 0.5


class Binding:
    def __init__(self, start: Callable[[Plan, Mapping[str, Dataset]], Runtime]) -> None:
        self._start = start
        self._runtime: Runtime | None = None
        self._serials: dict[str, int] = {}

    def runtime(self, plan: Plan, sources: Declarations) -> Runtime:
        """The one runtime, moved to this plan. Only sources that were declared anew are read again."""
        used = [source_name(node) for node in plan.nodes if node.family is Family.SOURCE]
        serials = {name: sources[name].serial for name in used if name in sources}
        fresh = {name: sources[name].dataset for name, serial in serials.items() if self._serials.get(name) != serial}
        if self._runtime is None:
            self._runtime = self._start(plan, fresh)
        elif fresh or plan.id != self._runtime.plan.id:
            self._runtime.swap(plan, fresh)
        self._serials = serials
        return self._runtime


class SourceValues:
    """What a runtime computes for its sources' own rows. It knows the nodes of the runtime's present plan."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.clocks = functools.cache(self._clocks)

    def at(self, source: Node, nodes: Sequence[Node], rows: Ints | None = None) -> list[pd.Series]:
        """Each node's values at these positions in the source, or at all."""
        if not nodes:
            return []
        arrays = inspected(self._runtime, lambda binding: event_values(binding, source, nodes, rows))
        return [readable(array, node.type) for array, node in zip(arrays, nodes, strict=True)]

    def _clocks(self, source: Node) -> Clocks:
        return inspected(self._runtime, lambda binding: event_clocks(binding, source))


class Bench:
    """Runs any configs beside the drafts. A broken draft disturbs nothing else."""

    def __init__(self, drafts: Callable[[], Mapping[str, Config]]) -> None:
        self._drafts = drafts
        self._binding = Binding(functools.partial(Runtime, errors="isolate"))
        self._plan, self._planned_beside = Plan({}), drafts()

    def values(self, config: Config, requests: pd.DataFrame, time: str, sources: Declarations) -> pd.Series:
        return self.columns([config], requests, time, sources)[0]

    def columns(
        self, configs: Sequence[Config], requests: pd.DataFrame, time: str, sources: Declarations
    ) -> list[pd.Series]:
        frame = self._runtime(configs, sources).backfill(requests, time=time, features=[it.name for it in configs])
        for reason in frame.attrs["failures"].values():
            raise DataError(reason)
        return [
            frame[it.name] if types.is_feature_type(it.type) else readable(lists.to_arrow(frame[it.name]), it.type)
            for it in configs
        ]

    def each(
        self, configs: Sequence[Config], requests: pd.DataFrame, time: str, sources: Declarations
    ) -> Iterator[tuple[Config, pd.Series | str]]:
        """Each feature's values, or why it has none. A few run at a time, and lists alone, to bound the memory."""
        runtime, rows = self._runtime(configs, sources), open_dataset(requests)
        plain, step = [it for it in configs if it.type not in types.LISTS], max(_CELLS_AT_ONCE // len(rows), 1)
        batches = [plain[start : start + step] for start in range(0, len(plain), step)]
        for batch in [*batches, *[[it] for it in configs if it.type in types.LISTS]]:
            frame = runtime.backfill(rows, time=time, features=[it.name for it in batch])
            failures = frame.attrs.pop("failures")  # Or pandas would copy them for each column.
            yield from ((it, failures.get(it.name) or frame[it.name]) for it in batch)

    def source_values(self, config: Config, sources: Declarations) -> SourceValues:
        runtime = self._runtime([config], sources)
        if reason := runtime.failures.get(config.name):
            raise DataError(reason)
        return SourceValues(runtime)

    def seconds(
        self, groups: Sequence[Sequence[Config]], requests: pd.DataFrame, time_column: str, sources: Declarations
    ) -> list[float]:
        """The best backfill time of each group. They take turns, so that a busy moment favours none."""
        runtime = self._runtime([config for group in groups for config in group], sources)
        rows, best = open_dataset(requests), [float("inf")] * len(groups)
        deadline = time.perf_counter() + _PATIENCE_SECONDS
        for round_ in range(_ROUNDS):
            for position, group in enumerate(groups):
                started = time.perf_counter()
                runtime.backfill(rows, time=time_column, features=[config.name for config in group])
                best[position] = min(best[position], time.perf_counter() - started)
            if round_ and time.perf_counter() > deadline:
                break
        return best

    def _runtime(self, configs: Sequence[Config], sources: Declarations) -> Runtime:
        """The plan stays while it has these, or trying each of many drafts would link them all each time."""
        drafts, planned = self._drafts(), self._plan.configs
        if drafts is not self._planned_beside or any(planned.get(it.name) is not it for it in configs):
            self._plan, self._planned_beside = Plan({**drafts, **{it.name: it for it in configs}}), drafts
        return self._binding.runtime(self._plan, sources)


def probe(node: Node) -> Config:
    """A feature that shows one node's values, even if they are of a type that no user's feature has."""
    above = make_config(f"node_{node.id}", is_null(node))
    return replace(above, id=node.id, type=node.type, nodes=above.nodes[:-1])

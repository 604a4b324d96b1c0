"""Finds a plan's costliest nodes by timing them on the sample.

A large plan cannot be timed node by node. Nodes that differ only in their window form a line, along which cost falls
with the events that the window holds. Those are counted on a few requests. The head of each line is timed, and a line
is followed for as long as its nodes rank.
"""

from __future__ import annotations

import heapq
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import pandas as pd

from f3nb.data import Dataset, open_dataset
from f3nb.errors import DataError, F3Error
from f3nb.ir import probes, types
from f3nb.ir.config import Config, make_config
from f3nb.ir.entry import READERS, Family, Work
from f3nb.ir.node import Node, conditions, key_pairs, walk
from f3nb.ir.reads import reads_of
from f3nb.notebook.requests import Requests, thinned
from f3nb.notebook.sharing import FeatureSet
from f3nb.notebook.state import State
from f3nb.plan import link
from f3nb.runtime import Runtime

T = TypeVar("T")

# Any other node is a step of arithmetic, or is timed with the node that reads it.
_TIMED = (*READERS, Family.ELEMENTS, Family.TEXT, Family.HASH)
_COUNTED_REQUESTS = 128
_COUNTED_WINDOWS = 6
_KEPT_INDEXES = 16
# Each of the three steps takes at least so many items, since its first seconds may go to compiling kernels.
_FEWEST = 24
_STEP_SECONDS = 2.0
_MOST_LINES = 400
# A node that would visit more events or items than this is timed on fewer requests, until a run takes long enough.
_MOST_VISITS = 5e7
_LONG_SECONDS = 0.25
_ROUNDS, _ROUNDS_SECONDS = 5, 0.01


class Cost(NamedTuple):
    node: Node
    # For each request, without the timed nodes that it reads.
    seconds: float
    # The mean number of events in its window, or of items in the lists that it goes through.
    size: float | None


class Ranking(NamedTuple):
    costliest: list[Cost]
    # Those that cannot run in this notebook, each with the reason.
    failures: dict[Node, str]
    timed: int
    total: int


class Profiler:
    """Remembers what it has measured, so that a search times only what is new."""

    def __init__(self, state: State, feature_set: FeatureSet) -> None:
        self._state, self._features = state, feature_set
        self._sizes: dict[Node, float] = {}
        self._seconds: dict[Node, float] = {}
        self._failures: dict[Node, str] = {}
        self._requests: dict[object, Requests] = {}

    def rank(self, nodes: Iterable[Node], most: int) -> Ranking:
        wanted = [node for node in nodes if node.per_request and node.family in _TIMED]
        runner = _Runner(self._state)
        self._estimate(runner, wanted)
        started = [line for line in _for_a_while(self._lines(wanted)) if self._time(runner, line[0])]
        # A few more than are listed, as neighbours in a line may cost nearly the same.
        heads = [(-self._seconds[line[0]], number, 0) for number, line in enumerate(started)]
        heapq.heapify(heads)
        for _ in _for_a_while(range(3 * most)):
            if heads:
                _, number, at = heapq.heappop(heads)
                if at + 1 < len(line := started[number]) and self._time(runner, line[at + 1]):
                    heapq.heappush(heads, (-self._seconds[line[at + 1]], number, at + 1))
        timed = [node for node in wanted if node in self._seconds]
        costliest = heapq.nlargest(most, timed, key=self._seconds.__getitem__)
        costs = [Cost(node, self._seconds[node], self._size(runner, node)) for node in costliest]
        failures = {node: self._failures[node] for node in wanted if node in self._failures}
        return Ranking(costs, failures, len(timed), len(wanted))

    def _estimate(self, runner: _Runner, nodes: Sequence[Node]) -> None:
        """Of the windows on one index, a few are counted. Each other is taken to hold as much as the next longer."""
        parts = dict.fromkeys(part for node in nodes for part in _visited(node) if part not in self._sizes)
        groups = _grouped(sorted(parts, key=_extent, reverse=True), _index)
        # The key says most about a window's size, so keys take turns. Filters only lessen it.
        groups.sort(key=lambda group: len(conditions(group[0].operands[0])) if _is_window(group[0]) else 0)
        for group in _for_a_while(_in_turns(_grouped(groups, lambda group: _key(group[0])))):
            step = math.ceil(len(group) / _COUNTED_WINDOWS)
            sizes = self._count(runner, group[::step])
            self._sizes |= {part: sizes[at // step] for at, part in enumerate(group)}

    def _count(self, runner: _Runner, parts: Sequence[Node]) -> list[float]:
        sizes = [probes.as_value(part) if _is_window(part) else probes.length(part) for part in parts]
        try:
            return runner.means(sizes, self._requests_of(parts[0]))
        except F3Error:  # Timing what reads them gives the reason.
            return [0.0] * len(parts)

    def _size(self, runner: _Runner, node: Node) -> float | None:
        return self._count(runner, parts[:1])[0] if (parts := _visited(node)) else None

    def _visits(self, node: Node) -> float:
        return math.prod(max(self._sizes.get(part, 0), 1) for part in _visited(node))

    def _lines(self, nodes: Sequence[Node]) -> list[list[Node]]:
        """Operators take turns, since an event costs each of them something else."""
        largest_first = sorted(nodes, key=lambda node: (self._visits(node), _extent(node.operands[0])), reverse=True)
        by_operator = _grouped(_grouped(largest_first, _line), lambda line: (line[0].operator, line[0].type))
        return _in_turns(by_operator)[:_MOST_LINES]

    def _time(self, runner: _Runner, node: Node) -> bool:
        """Whether it can run here."""
        if node not in self._seconds and node not in self._failures:
            under = [each for each in walk(node.operands) if each.per_request and each.family in _TIMED]
            visits = sum(self._visits(each) for each in [node, *under] if each.operator.work is not Work.SUMMARIES)
            try:
                self._seconds[node] = runner.seconds(node, under, self._requests_of(node), max(visits, 1))
            except F3Error as error:
                self._failures[node] = str(error)
        return node in self._seconds

    def _requests_of(self, node: Node) -> Requests:
        """Those of a feature that has the node. They follow from its sources and fields."""
        config = self._features.configs[self._features.users[node.id][0]]
        reads = reads_of(config.nodes)
        if (key := (tuple(reads.sources), frozenset(reads.fields))) not in self._requests:
            self._requests[key] = self._state.trial(config).requests
        return self._requests[key]


class _Runner:
    """A runtime for a few nodes at a time. It keeps the indexes that it used last."""

    def __init__(self, state: State) -> None:
        data = {name: source.dataset for name, source in state.sources().items()}
        self._runtime = Runtime(link([]), data, errors="isolate", threads=1)
        self._keys: dict[Node, Config] = {}

    def means(self, nodes: Sequence[Node], requests: Requests) -> list[float]:
        names, rows = self._load(nodes), requests.frame.iloc[thinned(len(requests.frame), _COUNTED_REQUESTS)]
        values = self._backfill(rows, requests.time, names)
        return list(pd.DataFrame(values.to_numpy(float, na_value=float("nan"))).mean().fillna(0))

    def seconds(self, node: Node, under: Sequence[Node], requests: Requests, visits: float) -> float:
        """For each request, beyond what the nodes under it take."""
        # Testing for null spares the conversion of lists and text, which only a feature's last node pays for.
        names = self._load([probes.is_null(each) for each in [node, *(under or [probes.null()])]])
        total, count = len(requests.frame), max(int(_MOST_VISITS / visits), _COUNTED_REQUESTS)
        while True:
            rows = requests.frame if count >= total else requests.frame.iloc[thinned(total, count)]
            whole, without = self._best_times([names, names[1:]], rows, requests.time)
            if count >= total or whole > _LONG_SECONDS:
                return max(whole - without, 0) / len(rows)
            count *= 4

    def _best_times(self, groups: Sequence[Sequence[str]], rows: pd.DataFrame, time_column: str) -> list[float]:
        """In this thread's processor time, which other programs do not add to."""
        dataset, best = open_dataset(rows), [float("inf")] * len(groups)
        for round_ in range(_ROUNDS):
            for position, names in enumerate(groups):
                started = time.thread_time()
                self._backfill(dataset, time_column, names)
                best[position] = min(best[position], time.thread_time() - started)
            # The first round also converts the requests, and loads the kernels.
            if round_ and best[0] * (round_ + 1) > _ROUNDS_SECONDS:
                break
        return best

    def _backfill(self, rows: pd.DataFrame | Dataset, time_column: str, names: Sequence[str]) -> pd.DataFrame:
        """Its errors leave out the names, which mean nothing to the user."""
        values = self._runtime.backfill(rows, time=time_column, features=names)
        for reason in values.attrs["failures"].values():
            raise DataError(reason)
        return values

    def _load(self, nodes: Sequence[Node]) -> list[str]:
        configs = list(map(_feature, nodes))
        keys = (node for node in walk(nodes) if node.family is Family.KEY and node.per_request)
        used = {key: self._keys.pop(key) if key in self._keys else _feature(probes.as_value(key)) for key in keys}
        self._keys = dict(list(self._keys.items())[-_KEPT_INDEXES:]) | used
        self._runtime.swap(link([*self._keys.values(), *configs]))
        return [config.name for config in configs]


def _feature(node: Node) -> Config:
    return make_config(f"node_{node.id}", node)


def _visited(node: Node) -> list[Node]:
    """Its window, and the request's lists that it goes through."""
    windows = [operand for operand in node.operands if _is_window(operand)]
    return [*windows, *[each for each in probes.visited_lists(node) if each.per_request]]


def _is_window(node: Node) -> bool:
    return node.type == types.WINDOW


def _extent(node: Node) -> tuple[float, float]:
    """Orders windows by their length, and then by how many events they keep."""
    if not (_is_window(node) and node.operator.reach):
        return 0, 0
    return node.operator.reach(node) - node.operator.lead(node), node.params.get("last", math.inf)


def _index(part: Node) -> object:
    return (part.inputs, "last" in part.params) if _is_window(part) else part


def _key(part: Node) -> object:
    return tuple(key_pairs(part.operands[0])) if _is_window(part) else None


def _line(node: Node) -> object:
    if node.family not in READERS:
        return node
    return node.operator, node.operands[0].inputs, node.inputs[1:], node.operator.length(node)


def _grouped(items: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    groups: dict[object, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _in_turns(groups: Iterable[Sequence[T]]) -> list[T]:
    placed = [(place, item) for group in groups for place, item in enumerate(group)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]


def _for_a_while(items: Iterable[T]) -> Iterator[T]:
    remaining = iter(items)
    yield from itertools.islice(remaining, _FEWEST)
    deadline = time.thread_time() + _STEP_SECONDS
    yield from itertools.takewhile(lambda _: time.thread_time() < deadline, remaining)

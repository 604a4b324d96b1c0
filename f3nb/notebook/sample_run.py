"""One version of a feature, tried on the sample. Every value comes from the real kernels."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data import arrow_to_pandas
from f3nb.errors import DataError
from f3nb.ir.config import Config
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.ir.probes import as_value, reading_all
from f3nb.ir.reads import reads_of
from f3nb.ir.types import ListOf
from f3nb.language.declaration import Declarations
from f3nb.names import folded
from f3nb.notebook import lists, source_rows
from f3nb.notebook.derived_columns import DerivedColumns
from f3nb.notebook.power import Label
from f3nb.notebook.requests import Requests, thinned
from f3nb.notebook.runtimes import Bench, SourceValues, probe
from f3nb.notebook.sharing import FeatureSet, Sharing
from f3nb.plan import link
from f3nb.release.checks.cost import measure_prices
from f3nb.release.checks.measuring import Probes
from f3nb.release.checks.ownership import ownership_checks
from f3nb.release.checks.prices import Prices
from f3nb.release.checks.standard import run_checks
from f3nb.release.records import Check
from f3nb.release.settings import Settings
from f3nb.release.store.ledger import current_user
from f3nb.release.store.samples import Sample
from f3nb.runtime.arrays import Ints

_MOST_NEIGHBOURS = 8


class Timing(NamedTuple):
    alone: float
    # The features that share its nodes, and the seconds that it adds to a backfill of them.
    neighbours: Sequence[str]
    added: float


class Trial:
    def __init__(
        self, config: Config, requests: Requests, sources: Declarations, bench: Bench, derived: DerivedColumns
    ) -> None:
        self.config, self.sources, self._bench = config, sources, bench
        self.names = derived.names_in(config)
        self._asked = set(reads_of(config.nodes).fields)
        self.given, self._derived = requests, derived
        self._checks: dict[tuple[frozenset[str], Settings | None], list[Check]] = {}
        self._timings: dict[tuple[Config, ...], Timing] = {}
        self._nodes: dict[str, pd.Series] = {}

    @cached_property
    def requests(self) -> Requests:
        """Events that stand in for requests have their derived columns too, as far as the feature asks for them."""
        requests = self.given.with_fields(self._asked)
        for name, node in self._derived_fields():
            if folded(name) not in map(folded, requests.frame.columns):
                requests = requests.with_column(name, self._at_events(node, requests.positions))
        return requests

    @property
    def asks(self) -> Hashable:
        """Equal for trials with equal `requests` and `fields`."""
        return self.given, frozenset(self._asked), *self._derived_fields()

    @cached_property
    def fields(self) -> list[str]:
        """The sample's time column, and those of its columns that the feature reads."""
        wanted = set(map(folded, self._asked))
        found = [name for name in self.requests.frame.columns if folded(name) in wanted]
        return list(dict.fromkeys([self.requests.time, *found]))

    @cached_property
    def values(self) -> pd.Series:
        try:
            return self._run(self.config)
        except DataError as error:
            if self._asked - {*self.fields}:
                raise DataError(f"{error} To try it on other requests, run %f3sample FRAME.") from None
            raise

    @property
    def held_bytes(self) -> int:
        return int(self.values.nbytes) if "values" in vars(self) else 0

    @property
    def labels(self) -> Label | None:
        return self.given.labels

    def beside(self, others: Sequence[Config]) -> Iterator[tuple[Config, pd.Series | str]]:
        """The values of features with this one's `asks`, or why they have none."""
        return self._bench.each(others, self.requests.frame, self.requests.time, self.sources)

    def prices(self, configs: Sequence[Config]) -> Prices:
        """As the cost check has them, for features that run on this one's requests."""

        def run(probes: Sequence[Config], rows: Any) -> Iterator[pd.Series]:
            for _, values in self._bench.each(probes, rows, self.requests.time, self.sources):
                if isinstance(values, str):
                    raise DataError(values)
                yield values

        return measure_prices(Probes(self._sample(), run), link(configs).nodes)

    def of_request_node(self, node: Node) -> pd.Series:
        """For each request: a node's value, how many events it holds, or whether it found a row."""
        if node.id == self.config.id:
            return self.values
        if isinstance(node.type, ListOf):  # Too large to keep.
            return self._run(probe(node))
        if node.id not in self._nodes:
            self._nodes[node.id] = self._run(probe(as_value(node)))
        return self._nodes[node.id]

    def at_request(self, nodes: Sequence[Node], request: pd.DataFrame) -> list[object]:
        probes = list(map(probe, nodes))
        _, *found = self._bench.columns([self.config, *probes], request, self.requests.time, self.sources)
        return [cell for values in found for cell in lists.cells(values)]

    def of_event_node(self, node: Node) -> pd.Series:
        """For each row of a source: a node's value, how many events it holds there, or whether it found a row.

        Lists are of only some rows, since this copies a derived vector to each.
        """
        value = as_value(node)
        index = self.index_of(value)
        rows = thinned(len(index)) if isinstance(value.type, ListOf) else None
        if value.family is Family.COLUMN:
            stored = self.rows_of(value)[value.params["name"]]
            return stored if rows is None else stored.iloc[rows]
        return self._at_events(value, rows).set_axis(index if rows is None else index[rows])

    def source_values(self) -> SourceValues:
        return self._bench.source_values(self.config, self.sources)

    def passing(self, filter_: Node) -> int:
        results = self.source_values().at(filter_.operands[0], filter_.operands[1:])
        return int(np.all([each.to_numpy(bool, na_value=False) for each in results], axis=0).sum())

    def rows_of(self, node: Node) -> pd.DataFrame:
        """What the feature reads of the source under this node."""
        name, index = source_name(node), self.index_of(node)
        return to_frame(source_rows.read_by(self.config.nodes, {name: self.sources[name]})[name]).set_axis(index)

    def index_of(self, node: Node) -> pd.Index:
        """Of the source under this node."""
        name = source_name(node)
        if name not in self.sources:
            raise DataError(f"This notebook has not declared the source {name!r}, so it has no rows to show.")
        return self.sources[name].dataset.index

    def checks(self, live: FeatureSet, settings: Settings | None) -> list[Check]:
        """The checks that a release would face."""
        key = frozenset(node.id for node in self.config.nodes if node.id in live.users), settings
        if key not in self._checks:
            self._checks[key] = run_checks(self.config, self._sample(), *key)
        owner = live.owner_of(self.config.name)
        return self._checks[key] + ownership_checks(owner, self.config.owner, current_user(), settings)

    def timing(self, sharing: Sharing) -> Timing:
        """Only features that share its nodes can change what it adds, so a few of those stand for the whole plan."""
        neighbours = self._neighbours(sharing)
        if neighbours not in self._timings:
            groups = [[self.config], neighbours, [*neighbours, self.config]] if neighbours else [[self.config]]
            alone, *others = self._bench.seconds(groups, self.requests.frame, self.requests.time, self.sources)
            added = max(others[1] - others[0], 0.0) if others else alone
            self._timings[neighbours] = Timing(alone, [config.name for config in neighbours], added)
        return self._timings[neighbours]

    def _sample(self) -> Sample:
        data = {name: source.dataset for name, source in self.sources.items()}
        return Sample(self.requests.frame, data, self.requests.time, self.requests.label)

    def _derived_fields(self) -> Iterator[tuple[str, Node]]:
        for name in sorted(self._asked):
            if self.given.events and (node := self._derived.as_field(name, self.given.events, self.config)):
                yield name, node

    def _at_events(self, node: Node, rows: Ints | None = None) -> pd.Series:
        assert node.source is not None
        config = self.config if node in self.config.nodes else probe(reading_all(node))
        return self._bench.source_values(config, self.sources).at(node.source, [node], rows)[0]

    def _neighbours(self, sharing: Sharing) -> tuple[Config, ...]:
        chosen: list[Config] = []
        covered: set[str] = set()
        for node in reversed(self.config.nodes):
            if node.per_request and node.id not in covered and len(chosen) < _MOST_NEIGHBOURS:
                sharers = (
                    feature_set.configs[name]
                    for feature_set in (sharing.drafts, sharing.live)
                    for name in feature_set.users.get(node.id, ())[:_MOST_NEIGHBOURS]
                    if name not in (self.config.name, *[config.name for config in chosen])
                )
                if found := next(filter(self._runs, sharers), None):
                    chosen.append(found)
                    covered.update(each.id for each in found.nodes)
        return tuple(chosen)

    def _runs(self, config: Config) -> bool:
        try:
            self._bench.values(config, self.requests.frame.head(1), self.requests.time, self.sources)
        except DataError:
            return False
        return True

    def _run(self, config: Config) -> pd.Series:
        return self._bench.values(config, self.requests.frame, self.requests.time, self.sources)


def to_frame(table: pa.Table) -> pd.DataFrame:
    return pd.DataFrame({name: arrow_to_pandas(table[name]) for name in table.column_names})

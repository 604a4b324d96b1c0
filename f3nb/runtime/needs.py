"""What a plan needs of a runtime's data, worked out before any row is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from f3nb.ir.entry import Family
from f3nb.ir.node import Node, known_column, source_name, time_column, walk
from f3nb.kernels import layout
from f3nb.kernels.jit import load_if_cached
from f3nb.kernels.opcodes import Op, load_loops
from f3nb.plan.linked import Linked, resource_uses
from f3nb.plan.program import Program
from f3nb.plan.resources import Constants, Keying, KeyPart, Series, Zone
from f3nb.runtime.constants import Table, build_table
from f3nb.runtime.derived.levels import levels_of
from f3nb.runtime.index.events import Conditions, Needs, Recipe
from f3nb.runtime.index.keyed import Index
from f3nb.runtime.index.routes import APPEND_KERNELS
from f3nb.runtime.index.streams import Reading, Stream, Wanted
from f3nb.runtime.texts import TextPool

_MANY_ROWS = 500_000
_KEPT_REVISIONS = 256


class PlanNeeds:
    """Its tables of constants are built here, or taken over from `previous`.

    Correcting the events that looked up a table's row takes an index of them by its key. Most tables without time never
    change, so only those that are `changing` get one.
    """

    def __init__(self, linked: Linked, texts: TextPool, previous: PlanNeeds | None, changing: Collection[str]) -> None:
        self._linked, self._texts = linked, texts
        self.descriptors = np.zeros((len(linked.tape.resources), layout.DESCRIPTOR_SIZE), np.int64)
        self._tables: dict[Constants | Zone, Table] = {}
        self._earlier_tables = previous._tables if previous else {}
        # The resources that lie in each index, by stream (None for its tables of keys) and by number.
        self._indexed: dict[Keying, dict[Conditions | None, dict[int, KeyPart | Series]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self._needs: dict[Keying, dict[Conditions, dict[Reading, frozenset[int]]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self._note(linked.scheduler.opcodes(), linked.uses)

        read = [node for keying, needs in self._needs.items() for node in values_read(keying, needs) if node.depth]
        # What derived values are made of and into, inputs first.
        self.around_derived = walk(read)
        self.derived_from = {source_name(node) for node in self.around_derived if node.family is Family.SOURCE}
        self.levels = levels_of(linked, [node for node in self.around_derived if node.is_derived])
        # The tables that cannot be appended to for lack of that index.
        self.still: set[str] = set()
        for level in self.levels:
            self._note(level.scheduler.opcodes(), level.uses)
            for influence in level.influences:
                table = influence.series.keying.source
                if time_column(table) or source_name(table) in changing:
                    self._want(Series(influence.askers, ()), [layout.ROWS])
                else:
                    self.still.add(source_name(table))
        # For each index that reads derived values, what brings its streams that do up to date with a correction.
        self.revisions: dict[Keying, Recipe] = {}
        for keying, needs in self._needs.items():
            revised = {key: wanted for key, wanted in needs.items() if read and _is_derived(keying, key, wanted)}
            for conditions in revised:
                self._want(Series(keying, conditions), [layout.ROWS])
            if revised:
                self.revisions[keying] = Recipe(keying, revised, self.schedule)
        # Those that derived values read come first, by depth.
        self.indexes: dict[Keying, Needs] = dict(sorted(self._needs.items(), key=lambda it: it[0].level or np.inf))
        self.deriving = [keying for keying in self.indexes if keying.level or keying in self.revisions]
        self.stored = self._stored()
        self._whole_recipes: dict[Keying, Recipe] = {}
        self._narrowed: dict[tuple[Keying, tuple[Node, ...]], Recipe] = {}

    def recipe(self, keying: Keying, needs: Needs) -> Recipe:
        """For some or all of an index's streams."""
        is_whole = len(needs) == len(self.indexes[keying])
        return self.whole_recipe(keying) if is_whole else Recipe(keying, needs, self.schedule)

    def depth_read(self, keying: Keying) -> int:
        """Of the deepest derived value that an index holds, and so must wait for."""
        return max([node.depth for node in values_read(keying, self.indexes[keying])], default=0) if self.levels else 0

    def whole_recipe(self, keying: Keying) -> Recipe:
        if not (recipe := self._whole_recipes.get(keying)):
            recipe = self._whole_recipes[keying] = Recipe(keying, self.indexes[keying], self.schedule)
        return recipe

    def revision(self, keying: Keying, changed: tuple[Node, ...]) -> Recipe:
        """For just those streams of an index that read any of these derived values."""
        if not (recipe := self._narrowed.get((keying, changed))):
            needs = self.indexes[keying]
            affected = made_of(changed, walk(list(values_read(keying, needs))))
            revised = {key: it for key, it in needs.items() if not affected.isdisjoint(values_read(keying, {key: it}))}
            if len(self._narrowed) >= _KEPT_REVISIONS:
                self._narrowed.clear()
            recipe = self._narrowed[keying, changed] = Recipe(keying, revised, self.schedule)
        return recipe

    def prepare_appends(self, indexes: Iterable[Index]) -> None:
        """Does ahead what the first append would, for the indexes beside whose building that is little."""
        for index in indexes:
            if index.keying in self._whole_recipes and len(index.log) >= _MANY_ROWS:
                load_if_cached(*APPEND_KERNELS)
                index.prepare(self._whole_recipes[index.keying])

    def stream(self, indexes: Mapping[Keying, Index], resource: int) -> Stream:
        series = self._linked.tape.resources[resource]
        assert isinstance(series, Series)
        return indexes[series.keying].streams[series.conditions]

    def describe(self, indexes: Iterable[Index]) -> None:
        """Points the descriptors at those of these indexes' arrays that have moved."""
        for index in indexes:
            while index.moved:
                for number, resource in self._indexed[index.keying][index.moved.pop()].items():
                    if isinstance(resource, KeyPart):
                        self.descriptors[number] = index.codes.tables[resource.position].descriptor
                    else:
                        stream = index.streams[resource.conditions]
                        self.descriptors[number] = stream.descriptors[resource.value, resource.half_life]

    def _stored(self) -> dict[str, list[Node]]:
        """For each source with derived values, the nodes that its store holds."""
        nodes: dict[str, list[Node]] = defaultdict(list)
        for level in self.levels:
            nodes[level.name] += [level.source, *level.columns, *level.nodes]
        for keying, recipe in self.revisions.items():
            nodes[source_name(keying.source)] += recipe.columns
        return nodes

    def schedule(self, parts: Iterable[tuple[Node, int]]) -> Program:
        linked = self._linked
        scheduler, _ = linked.schedule([linked.tape.values_of[node.id][part] for node, part in parts], 0)
        self._note(scheduler.opcodes(), resource_uses(linked, scheduler))
        return scheduler.for_rows()

    def _note(self, opcodes: Sequence[int], uses: Iterable[tuple[int, Op]]) -> None:
        load_loops(opcodes)
        fields: dict[int, set[int]] = defaultdict(set)
        for number, op in uses:
            fields[number].update(op.trees)
        for number in fields:
            resource = self._linked.tape.resources[number]
            if isinstance(resource, Constants | Zone):
                table = self._tables.get(resource) or self._earlier_tables.get(resource)
                self._tables[resource] = table = table or build_table(resource, self._texts)
                self.descriptors[number] = table.descriptor
            elif isinstance(resource, KeyPart | Series):
                conditions = resource.conditions if isinstance(resource, Series) else None
                self._indexed[resource.keying][conditions][number] = resource
                if isinstance(resource, Series):
                    self._want(resource, fields[number])

    def _want(self, series: Series, fields: Iterable[int]) -> None:
        wanted, reading = self._needs[series.keying][series.conditions], (series.value, series.half_life)
        always = [layout.WHEN] if known_column(series.keying.source) else []
        wanted[reading] = frozenset([*wanted.get(reading, ()), *fields, *always])


def values_read(keying: Keying, needs: Needs) -> Iterator[Node]:
    """An index's keys, and the conditions and values of these streams."""
    yield from keying.columns
    for conditions, wanted in needs.items():
        yield from conditions
        yield from [value for value, _ in wanted if value]


def made_of(inputs: Iterable[Node], nodes: Iterable[Node]) -> set[Node]:
    """The inputs, and those of the nodes that depend on any. Each node must come after its operands."""
    found = set(inputs)
    for node in nodes:
        if not found.isdisjoint(node.operands):
            found.add(node)
    return found


def _is_derived(keying: Keying, conditions: Conditions, wanted: Wanted) -> bool:
    return any(node.depth for node in values_read(keying, {conditions: wanted}))

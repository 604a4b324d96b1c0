"""A plan bound to data: every resource that its instructions read, built once and kept across plans."""

from __future__ import annotations

import copy
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from f3nb.data import Dataset, Numbers
from f3nb.errors import DataError, did_you_mean
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.plan.linked import Linked
from f3nb.plan.resources import Keying
from f3nb.runtime.aggregate_caches import AggregateCaches
from f3nb.runtime.appending import Append
from f3nb.runtime.arrays import bytes_of
from f3nb.runtime.blocks import Block, Kept
from f3nb.runtime.derived.corrections import Corrections
from f3nb.runtime.derived.first_pass import FirstPass
from f3nb.runtime.derived.store import Store
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.events import Needs, Recipe
from f3nb.runtime.index.keyed import Index
from f3nb.runtime.index.logs import Log
from f3nb.runtime.index.streams import Stream
from f3nb.runtime.intake import Intake
from f3nb.runtime.long_windows import LongWindows
from f3nb.runtime.needs import PlanNeeds, made_of, values_read
from f3nb.runtime.stages import Machine
from f3nb.runtime.text_steps import Memories
from f3nb.runtime.texts import Encoder, TextPool
from f3nb.runtime.threads import each, threads_for

T = TypeVar("T")
_Job = tuple[Index, Needs, Recipe | None]


class Binding:
    """Raises UnusableError, naming the nodes, if the data cannot serve them."""

    def __init__(
        self,
        linked: Linked,
        logs: Mapping[str, Log | DataError],
        texts: TextPool,
        previous: Binding | None,
        threads: int,
        changing: frozenset[str] = frozenset(),
    ) -> None:
        self.linked, self.logs, self.texts, self._threads = linked, logs, texts, threads
        self._changing: frozenset[str] = changing | previous._changing if previous else changing
        self._needs: PlanNeeds = PlanNeeds(linked, texts, previous._needs if previous else None, self._changing)
        self.descriptors, self.schedule = self._needs.descriptors, self._needs.schedule
        self.aggregate_caches = AggregateCaches(self.descriptors, linked.tape.resources)
        self.long_windows = LongWindows(linked)
        self._indexes: dict[Keying, Index] = {}
        self._stores: dict[str, Store] = {}
        self._intakes: dict[str, Intake] = {}
        self._widest = 0
        self._text_results: Memories = {}
        self._lists: Kept = Kept(previous._lists if previous else None)
        blocks: list[Block] = []
        self._collecting(blocks, self._build, previous)
        self._lists.add(blocks)
        self._sweep()
        self._needs.prepare_appends(self._indexes.values())

    @property
    def is_whole(self) -> bool:
        """False once an append was cut short. It is then good only as another binding's `previous`."""
        return len(self._indexes) == len(self._needs.indexes)

    def repaired(self) -> Binding:
        return Binding(self.linked, self.logs, self.texts, self, self._threads)

    def appendable(self, name: str) -> Binding:
        """One that can take rows of that source, which is mostly this one."""
        if name not in self._needs.still:
            return self
        return Binding(self.linked, self.logs, self.texts, self, self._threads, frozenset([name]))

    @property
    def indexes(self) -> Mapping[Keying, Index]:
        return self._indexes

    def derives_from(self, name: str) -> bool:
        return name in self._needs.derived_from

    def with_indexes(self, indexes: Mapping[Keying, Index], logs: Mapping[str, Log]) -> Binding:
        """Another of the same plan, with these in place of its own."""
        changed = copy.copy(self)
        changed._indexes, changed.logs = {**self._indexes, **indexes}, {**self.logs, **logs}
        return changed.repaired()

    def machine(self, texts: Encoder) -> Machine:
        linked, lasting = self.linked, self._text_results if texts is self.texts else None
        return Machine(linked.graph.constants, self.descriptors, linked.tape.resources, texts, self._widest, lasting)

    def stream(self, resource: int) -> Stream:
        return self._needs.stream(self._indexes, resource)

    def derived(self, node: Node) -> Numbers:
        """A derived value in each row of its source. It is valid until the next append."""
        return self._stores[source_name(node)].take().values[node]

    @property
    def nbytes(self) -> int:
        parts: list[Index | Store] = [*self._indexes.values(), *self._stores.values()]
        return self.texts.nbytes + self._lists.nbytes + bytes_of(array for part in parts for array in part.arrays)

    def prepare_append(self, name: str, log: Log, rows: Dataset) -> Callable[[], None]:
        """Checks the rows. What it returns appends them, while nothing reads the index."""
        if name not in self._intakes:
            self._intakes[name] = Intake(name, self._needs, self._indexes, self.texts)
        intake, first = self._intakes[name], self._stores[name].length if name in self._stores else 0
        batch = Log(rows, log)
        blocks: list[Block] = []
        new = self._collecting(blocks, intake.read, batch, range(first, first + len(rows)), self._threads)

        def commit() -> None:
            # Out of the binding while they change, so that whatever stops this leaves them missing and not wrong.
            whole, stores, intakes = self._indexes, self._stores, self._intakes
            self._indexes, self._intakes, corrections = intake.unchanged, {}, {}
            if intake.is_derived_from:
                self._stores, corrections = {}, {source: Corrections(store) for source, store in stores.items()}
            machine = self.machine(self.texts)
            append = Append(self._needs, name, new, intake.changing, corrections, machine, self._threads)
            touched = self._collecting(blocks, append.run)
            self.aggregate_caches.forget(touched)
            self.long_windows.forget(touched, new)
            is_due = bool(blocks) and self._lists.add(blocks)
            log.add(batch)
            if blocks:
                self._measure()
            self._stores, self._intakes = stores, intakes
            self._indexes = whole
            if is_due:
                self._sweep()

        return commit

    def unreadable(self, log: Log, rows: Dataset, nodes: Iterable[Node]) -> dict[str, str]:
        """By node ID, why new rows do not fit those of these sources and columns that they do not."""
        new = Columns(range(len(rows)))
        return self._collecting([], new.load, Log(rows, log), nodes, self.texts, 1)

    def _collecting(self, blocks: list[Block], work: Callable[..., T], *arguments: object) -> T:
        """Meanwhile, lists go there. The pool of texts outlives them, so it keeps none itself."""
        before = self.texts.blocks
        try:
            self.texts.blocks = blocks
            return work(*arguments)
        finally:
            self.texts.blocks = before

    def _measure(self) -> None:
        self._widest = max([log.widest for log in self.logs.values() if isinstance(log, Log)], default=0)

    def _sweep(self) -> None:
        streams = [stream for index in self._indexes.values() for stream in index.streams.values()]
        holders: list[Stream | Store] = [*streams, *self._stores.values()]
        self._lists.sweep([codes for holder in holders for codes in holder.list_codes] if self._lists.nbytes else [])

    def _build(self, previous: Binding | None) -> None:
        needs, stale = self._needs, self._stale(previous)
        earlier = previous._indexes if previous else {}
        columns_of = functools.cache(lambda name: self._columns(name, previous, stale))
        reasons: dict[str, str] = {}
        work: list[_Job] = []
        for keying, wanted in needs.indexes.items():
            name = source_name(keying.source)
            log = self.logs.get(name)
            if not isinstance(log, Log):
                missing = f"No data was given for source {name!r}. Add it. {did_you_mean(name, self.logs)}"
                reasons[keying.source.id] = str(log) if log else missing
                continue
            index = earlier.get(keying)
            if not index or index.log is not log or (stale and not stale.isdisjoint(values_read(keying, wanted))):
                index = Index(keying, log)
            recipe = needs.recipe(keying, lacking) if (lacking := index.lacking(wanted)) else None
            read = [*((keying.source, *recipe.columns) if recipe else ()), *needs.stored.get(name, ())]
            reasons |= columns_of(name).load(log, read, self.texts, self._threads) if read else {}
            work.append((index, lacking, recipe))
        if reasons:
            raise UnusableError(reasons)

        # Only the indexes that have yet to sort them keep a source's columns, unless a store will.
        unsorted = {index.keying: columns_of(source_name(index.keying.source)) for index, _, recipe in work if recipe}
        stored = {name: columns_of(name) for name in needs.stored}
        columns_of.cache_clear()
        self._measure()
        machine = self.machine(self.texts)
        deepest = max([level.depth for level in needs.levels], default=0)
        for depth in range(deepest + 1):
            for level in [level for level in needs.levels if level.depth == depth]:
                rows = stored[level.name]
                if unknown := [node for node in level.nodes if node not in rows.values]:
                    first = FirstPass(self.linked, rows, machine, self.stream, self._threads)
                    rows.values |= first.derive(unknown, self._indexes)
            self._build_indexes([job for job in work if needs.depth_read(job[0].keying) == depth], unsorted, machine)
        self._indexes = {keying: self._indexes[keying] for keying in needs.indexes}
        self._stores = {name: Store(stored[name], nodes) for name, nodes in needs.stored.items()}

    def _build_indexes(self, work: list[_Job], unsorted: dict[Keying, Columns], machine: Machine) -> None:
        twins = {index.keying.grouping: index for index in self._indexes.values() if index.order}

        def build(job: _Job) -> Index:
            index, lacking, recipe = job
            grouping = index.keying.grouping
            if not index.codes.tables and grouping in twins:
                index.take_keys_of(twins[grouping], lacking)
            batch = index.arrange(unsorted.pop(index.keying), recipe, machine, self._threads) if recipe else None
            index = index.serving(self._needs.indexes[index.keying], lacking, batch, self.texts, self._threads)
            if index.order:
                twins[grouping] = index
            return index

        groups: dict[object, list[_Job]] = defaultdict(list)
        # Those with the most columns in their keys take longest, and so start first.
        for job in sorted(work, key=lambda job: -len(job[0].keying.columns)):
            groups[job[0].keying.grouping].append(job)
        # Sorting takes one thread, so indexes are built side by side.
        rows = [len(unsorted[index.keying]) for index, _, recipe in work if recipe]
        threads = threads_for(sum(rows) - max(rows, default=0), self._threads)
        done = each(lambda jobs: list(map(build, jobs)), list(groups.values()), threads)
        built = list(itertools.chain(*done))
        self._indexes |= {index.keying: index for index in built}
        self._needs.describe(built)

    def _stale(self, previous: Binding | None) -> set[Node]:
        """Of the nodes that derived values are made of or into, those that read a source which has been replaced."""
        if not previous:
            return set()
        nodes = self._needs.around_derived
        names = {node: source_name(node) for node in nodes if node.family is Family.SOURCE}
        return made_of([it for it, name in names.items() if previous.logs.get(name) is not self.logs.get(name)], nodes)

    def _columns(self, name: str, previous: Binding | None, stale: set[Node]) -> Columns:
        """All of a source's rows, with what still holds of its store."""
        log = self.logs[name]
        assert isinstance(log, Log)
        if not previous or name not in previous._stores or previous.logs[name] is not log:
            return Columns(range(len(log)))
        columns = previous._stores[name].take()
        columns.values = {node: values for node, values in columns.values.items() if node not in stale}
        return columns

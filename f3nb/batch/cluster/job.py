"""The steps of a backfill on Dask.

1. Scan the inputs: check every cast, measure the lists, and count each key's rows.
2. For each level of derived values, have its groups answer the events, and keep the answers beside those.
3. Cut the requests into the chunks of the result.
4. For each stage of the cut plan, have its groups answer the requests, and shuffle the answers back to their chunks.
5. Run the rest of the plan on each chunk.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any

import dask.dataframe as dd
from distributed import Client, wait

from f3nb.batch.cluster import tasks
from f3nb.batch.cluster.connection import Capacity, require_same_version
from f3nb.batch.cluster.cut import cut_plan
from f3nb.batch.cluster.evaluation import Evaluator, Projection
from f3nb.batch.cluster.exchange import Exchange
from f3nb.batch.cluster.finishing import Finisher, find_reaches, finish_chunk, finish_frame, to_pandas
from f3nb.batch.cluster.groups import Group
from f3nb.batch.cluster.origins import Origin
from f3nb.batch.cluster.parts import Part
from f3nb.batch.cluster.sources import Source
from f3nb.batch.cluster.streams import Stream, collect, shuffle, unwrap
from f3nb.batch.feature_columns import Chunk, chunk_bytes, integer_features, roots
from f3nb.batch.inputs import REQUESTS, check_names, needed_sources, source_subject
from f3nb.batch.packing import Reads, field_reads, request_reads, source_reads
from f3nb.batch.sizes import Sizes
from f3nb.batch.vector_lengths import require_one_length
from f3nb.data.context import TimeOptions
from f3nb.errors import ConfigError, DataError
from f3nb.ir import types
from f3nb.ir.node import Node, source_name
from f3nb.plan import Plan


class Job:
    def __init__(
        self,
        plan: Plan,
        data: Mapping[str, Any],
        requests: Any,
        time: str,
        options: TimeOptions,
        chunk_mb: float | None,
    ) -> None:
        if not isinstance(plan, Plan):
            raise ConfigError(f"A backfill takes a plan, not {type(plan).__name__}. Use f3.link(configs) or f3.load.")
        if not isinstance(data, Mapping):
            raise DataError('data must map the name of each source to its rows, as in {"clicks": "clicks.parquet"}.')
        require_same_version()
        capacity = Capacity.of_current_client()
        self._budget = chunk_bytes(chunk_mb, capacity.chunk_bytes)
        reads = needed_sources(plan, data)
        origins = {name: Origin(data[name], source_subject(name), options) for name in reads}
        self._origin = Origin(requests, REQUESTS, options)
        no_features = check_names(plan, {name: each.head for name, each in origins.items()}, self._origin.head, time)

        cut = cut_plan(plan)
        self._plan, self._time, self._fields = plan, time, request_reads(plan.nodes, time)
        derived = {name: [it for it in plan.nodes if it.is_derived and source_name(it) == name] for name in reads}
        self._sizes = sizes = Sizes(plan)
        self._measure_lists(origins, reads)
        self._sources = {name: Source(origins[name], reads[name], derived[name], sizes, self._budget) for name in reads}
        self._groups = [group for stage in cut.stages for group in stage]
        groups = [*self._groups, *[group for level in cut.levels for group in level]]
        self._exchange = Exchange(groups, self._sources, time, capacity, sizes, self._budget)
        blocks = self._origin.blocks(self._fields, self._budget, stored=True)
        plain = [group for group in groups if not derived[source_name(group.source)]]
        [measured] = self._exchange.scan(plain, [blocks.map(tasks.measure_blocks, sizes.to_measure(self._fields))])
        sizes.add(each.lists for each in measured)
        for group in itertools.chain(*cut.levels, *cut.stages):
            sizes.add_answers(group.answers)
        for level in cut.levels:
            self._derive(level)

        computed = [*roots(cut.top), *[node for group in self._groups for node in group.answers.values()]]
        state = self._cut_requests(blocks, measured, max(map(sizes.row_bytes, [computed, roots(plan)])))
        for stage in cut.stages[:-1]:
            # Kept, because the next stage reads it twice: to count its keys and to send them.
            state = self._gather(self._with_answers(stage, state)).persist()
        self._answered = self._gather(self._with_answers(cut.stages[-1], state) if cut.stages else [state])
        self._finisher = Finisher(self._evaluator(Part(cut.top), cut.copies.values()), cut.copies, no_features)
        self._unsigned = any(each.unsigned for each in [*measured, *self._exchange.censuses.values()])

    def to_frame(self) -> dd.DataFrame:
        """The result, for `backfill_dask`."""
        finisher, answered, reaches = self._finisher, self._answered, {}
        integers = integer_features(self._plan)
        if integers and (self._unsigned or any(map(_gives_unsigned, self._plan.nodes))):
            # A lazy frame must state its types, and these depend on the values.
            answered = answered.persist()
            [found] = collect([answered.map(find_reaches, finisher, integers)])
            reaches = {name: reduce(or_, each) for name, *each in zip(integers, *found, strict=True)}
        meta = to_pandas(Chunk(self._origin.no_rows(self._fields), finisher.empty), 0, reaches)
        return answered.to_frame(finish_frame, finisher, reaches, meta=meta)

    def chunks(self, client: Client, waiting: Callable[[], object]) -> Iterator[Chunk]:
        """The result in order. Workers keep a finished chunk, on disk if need be, until it has been fetched."""
        futures = client.compute(self._answered.map(finish_chunk, self._finisher).frame.to_delayed())[::-1]
        while futures:
            future = futures.pop()
            while not future.done():
                try:
                    wait(future, timeout=0.5)
                except TimeoutError:
                    waiting()
            yield from unwrap(future.result())

    def _measure_lists(self, origins: Mapping[str, Origin], reads: Mapping[str, Reads]) -> None:
        """A scan of their own, since their lengths decide the size of the blocks that the other scans read."""
        sized = {name: some for name in reads if (some := self._sizes.to_measure(reads[name]))}
        scans = [
            origins[name].blocks(some, self._budget).map(tasks.measure_blocks, some) for name, some in sized.items()
        ]
        for measured in collect(scans):
            require_one_length(each.vectors for each in sorted(measured))
            self._sizes.add(each.lists for each in measured)

    def _derive(self, level: Sequence[Group]) -> None:
        assignments = self._exchange.assignments
        answers = dict(zip(level, self._exchange.ask(level, self._events_as_questions), strict=True))
        for name, source in self._sources.items():
            if own := [group for group in level if group.asker and source_name(group.asker) == name]:
                layouts = {assignments[group].number: assignments[group].layout for group in own}
                source.add([answers[group] for group in own], layouts)

    def _events_as_questions(self, group: Group) -> Stream:
        assignment = self._exchange.assignments[group]
        assert group.asker is not None
        assert assignment.asker is not None
        reads = source_reads(assignment.part.probed.nodes)[assignment.asker]
        return self._sources[source_name(group.asker)].questions(reads, group.given)

    def _cut_requests(self, blocks: Stream, measured: Iterable[tasks.Measure], width: int) -> Stream:
        step = max(1, self._budget // max(1, width))
        places = {}
        self.rows = self._chunks = 0
        for place, length, *_ in sorted(measured):
            places[place] = (self._chunks, self.rows, length)
            self._chunks += max(1, -(-length // step))
            self.rows += length
        return blocks.map(tasks.cut_requests, self._fields, places, step)

    def _gather(self, streams: Sequence[Stream]) -> Stream:
        return shuffle(streams, self._chunks)

    def _with_answers(self, stage: Sequence[Group], state: Stream) -> list[Stream]:
        return [state.map(tasks.forward), *self._exchange.ask(stage, partial(self._requests_as_questions, state))]

    def _requests_as_questions(self, state: Stream, group: Group) -> Stream:
        reads = request_reads(self._exchange.assignments[group].part.probed.nodes, self._time)
        return state.through(tasks.as_questions, Projection(self._evaluator(Part.of(group.given)), reads))

    def _evaluator(self, part: Part, more: Collection[str] = ()) -> Evaluator:
        """It takes the answers that the part reads, and those in `more`."""
        names = {*more, *[name for name, _ in field_reads(part.probed.nodes)]}
        needed = [self._exchange.assignments[group] for group in self._groups if not names.isdisjoint(group.answers)]
        return Evaluator(part, REQUESTS, self._time, {each.number: each.layout for each in needed})


def _gives_unsigned(node: Node) -> bool:
    """Whether a constant, its element, or a result of `map`, is too large for int64."""
    if types.item_type(node.type) != types.INT:
        return False
    constant = node.params.get("value")
    values = [*(constant if isinstance(constant, tuple) else [constant]), *node.params.get("values", ())]
    return any(value is not None and value >= 2**63 for value in values)

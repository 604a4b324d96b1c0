"""What workers do with one partition's parcels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from f3nb.batch.arrow_runtime import ArrowRuntime
from f3nb.batch.cluster.evaluation import Projection, unsteady
from f3nb.batch.cluster.key_checks import require_unique_keys
from f3nb.batch.cluster.parts import Part
from f3nb.batch.cluster.payloads import Answers, Askers, Block, Layout, Parcels, Questions
from f3nb.batch.cluster.routes import Census, Routes, by_target, may_be_unsigned, slots_of
from f3nb.batch.cluster.streams import Addressed
from f3nb.batch.inputs import REQUESTS, cut, source_subject
from f3nb.batch.packed_lists import from_result, pack_lists
from f3nb.batch.packing import ROW_TIME, Reads, join, pack, source_reads, unpack
from f3nb.batch.sizes import Lengths, measure
from f3nb.batch.vector_lengths import VectorLengths
from f3nb.data import Dataset, Numbers, open_dataset


def count_keys(parcels: Iterable[Block | Questions], key: Reads) -> Addressed:
    return [(0, Census.of(parcel.packed, key)) for parcel in parcels]


class Measure(NamedTuple):
    place: tuple[int, int]
    length: int
    unsigned: bool
    lists: Lengths
    vectors: dict[bytes, VectorLengths]


def measure_blocks(blocks: Iterable[Block], sized: Reads) -> Addressed:
    for place, packed, _ in blocks:
        lists, vectors = measure(packed, sized), VectorLengths.noted_in(packed)
        yield 0, Measure(place, len(packed), may_be_unsigned(packed), lists, vectors)


def cut_requests(
    blocks: Iterable[Block], reads: Reads, places: Mapping[Any, tuple[int, int, int]], step: int
) -> Addressed:
    """`places` gives each block's first chunk, first position and length."""
    for block in blocks:
        first_chunk, position, length = places.get(block.place, (0, 0, -1))
        if length != len(block.packed):
            raise unsteady(REQUESTS)
        for chunk, start in enumerate(range(0, max(1, length), step), first_chunk):
            fields, stored = cut(block.packed, start, step), cut(block.stored, start, step)
            yield chunk, Askers.of(chunk, position + start, fields, reads, stored)


def hold_events(blocks: Iterable[Block], reads: Reads) -> Addressed:
    """A partition's blocks as one chunk, which has the partition's number."""
    if held := list(blocks):
        chunk = held[0].place[0]
        yield chunk, Askers.of(chunk, 0, join([block.packed for block in held]), reads)


def forward(parcels: Parcels) -> Addressed:
    return ((parcel.chunk, parcel) for parcel in parcels)


def as_events(parcels: Parcels, projection: Projection) -> Iterator[Block]:
    return (Block((askers.chunk, 0), packed) for askers, packed in projection.run(parcels))


def as_questions(parcels: Parcels, projection: Projection) -> Iterator[Questions]:
    for askers, packed in projection.run(parcels):
        yield Questions(askers.chunk, askers.stamp, np.arange(len(packed)) + askers.start, packed)


def send_events(blocks: Iterable[Block], key: Reads, routes: Routes) -> Addressed:
    for block in blocks:
        rows, targets = routes.of_events(slots_of(block.packed, key))
        packed = block.packed.combine_chunks()
        for target, run in by_target(targets):
            yield target, Block(block.place, packed.take(rows[run]))


def send_questions(parcels: Iterable[Questions], key: Reads, routes: Routes, subject: str) -> Addressed:
    for chunk, stamp, positions, packed in parcels:
        slots = slots_of(packed, key)
        if not routes.copies[slots].all():
            raise unsteady(subject)
        for target, rows in by_target(routes.of_requests(slots, positions + (chunk << 32))):
            yield target, Questions(chunk, stamp, positions[rows], packed.take(rows))


class Assignment(NamedTuple):
    """A group, as its workers know it."""

    number: int
    part: Part
    layout: Layout
    source: str
    key: Reads
    # The source that the questions are, which may be `source` itself. None if they are requests, with this time.
    asker: str | None
    time: str


def answer(parcels: Iterable[Block | Questions], group: Assignment) -> Addressed:
    """Runs a group's plan on the events and the questions of the same keys."""
    blocks, asked = [], []
    for parcel in parcels:
        if isinstance(parcel, Block):
            blocks.append(parcel)
        else:
            asked.append(parcel)
    data = {} if group.asker == group.source else {group.source: _events(blocks, group)}
    if not asked:
        return
    # Where the questions are the events too, their order breaks ties.
    asked.sort(key=lambda each: each.chunk)
    questions, layout = unpack(join([each.packed for each in asked]), "the questions"), group.layout
    if group.asker is None:
        values = ArrowRuntime(group.part.plan(), data, threads=1).values(questions, group.time, layout.names)
    else:
        runtime = ArrowRuntime(group.part.plan(), data | {group.asker: questions}, threads=1)
        values = runtime.derived({name: group.part.derived(name) for name in layout.names}, len(questions))
    floats, others = values.outputs.T, list(map(values.arrow, layout.others))
    if exact := list(map(values.arrow, layout.numbers)):
        floats = np.column_stack([floats, *[number.field(part) for part in Numbers._fields for number in exact]])
    lists: dict[str, pa.Array] = {}
    for name, type_ in layout.lists.items():
        lists |= pack_lists(name, from_result(values.arrow(name), type_), type_.item)
    done = 0
    for chunk, stamp, positions, _ in asked:
        rows = np.arange(done, done := done + len(positions))
        own = floats[rows], [each.take(rows) for each in others], pa.table(lists).take(rows) if lists else None
        yield chunk, Answers(chunk, group.number, positions, stamp, *own)


def _events(blocks: Sequence[Block], group: Assignment) -> Dataset:
    reads = source_reads(group.part.probed.nodes)[group.source]
    no_events = pack(open_dataset({name: [] for name, _ in reads}), reads)
    events: pa.Table = join([no_events, *[block.packed for block in sorted(blocks, key=lambda block: block.place)]])
    if all(type_ != ROW_TIME for _, type_ in reads):
        require_unique_keys(events, group.key, group.source)
    return unpack(events, source_subject(group.source))

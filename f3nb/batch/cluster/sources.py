"""A source's rows on the cluster, with the derived values that they have gained so far."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from f3nb.batch.cluster import tasks
from f3nb.batch.cluster.evaluation import Evaluator, Projection
from f3nb.batch.cluster.origins import Origin
from f3nb.batch.cluster.parts import Part
from f3nb.batch.cluster.payloads import Layout
from f3nb.batch.cluster.streams import Stream, shuffle, side_by_side
from f3nb.batch.packing import Reads, field_reads
from f3nb.batch.sizes import Sizes
from f3nb.ir import probes
from f3nb.ir.build import rewritten
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, walk


class Source:
    """One with derived values is read once and held. Its rows stay where they are, and answers come to lie beside them.

    Any other is read afresh for each use, and only the columns for that use.
    """

    def __init__(self, origin: Origin, reads: Reads, derived: Collection[Node], sizes: Sizes, budget: int) -> None:
        """`reads` is all that the plan reads of it."""
        self._origin, self._budget, self.subject = origin, budget, origin.head.name
        self._held: Stream | None = None
        # For each level, the answers, and the layouts of its groups by number.
        self._levels: list[tuple[Stream, Mapping[int, Layout]]] = []
        if derived:
            own = sizes.read_bytes(reads)
            blocks = origin.blocks(reads, max(1, budget * own // (own + sizes.row_bytes(derived))))
            self._held = blocks.map(tasks.hold_events, reads).persist()

    def events(self, reads: Reads, computed: Mapping[str, Node]) -> Stream:
        """Blocks with these columns, among which are derived values and those in `computed`."""
        if not self._held and not computed:
            return self._origin.blocks(reads, self._budget)
        parcels, projection = self._project(reads, computed)
        return parcels.through(tasks.as_events, projection)

    def questions(self, reads: Reads, computed: Mapping[str, Node]) -> Stream:
        parcels, projection = self._project(reads, computed)
        return parcels.through(tasks.as_questions, projection)

    def add(self, answers: Sequence[Stream], layouts: Mapping[int, Layout]) -> None:
        """One level's derived values, addressed to their chunks."""
        assert self._held is not None
        self._levels.append((shuffle(answers, self._held.frame.npartitions).persist(), layouts))

    def _project(self, reads: Reads, computed: Mapping[str, Node]) -> tuple[Stream, Projection]:
        part = Part.of(_over_fields(computed))
        inputs = sorted({*[read for read in reads if read[0] not in computed], *field_reads(part.probed.nodes)})
        names, streams = {name for name, _ in inputs}, []
        layouts: dict[int, Layout] = {}
        for answers, groups in self._levels:
            if needed := {number: layout for number, layout in groups.items() if not names.isdisjoint(layout.names)}:
                streams.append(answers)
                layouts |= needed
        rows = self._held or self._origin.blocks(inputs, self._budget).map(tasks.hold_events, [])
        projection = Projection(Evaluator(part, self.subject, "", layouts), reads)
        return side_by_side([rows, *streams]) if streams else rows, projection


def _over_fields(values: Mapping[str, Node]) -> dict[str, Node]:
    """Values of events as values of requests whose fields are the events' columns."""

    def change(node: Node, _: object) -> Node | None:
        return probes.field(node.params["name"], node.type) if node.family is Family.COLUMN else None

    new = rewritten(walk(values.values()), change)
    return {name: new[node.id] for name, node in values.items()}

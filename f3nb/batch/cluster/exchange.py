"""Brings each group's events and questions together by key, and has them answered."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final

from numpy.typing import NDArray

from f3nb.batch.cluster import tasks
from f3nb.batch.cluster.connection import Capacity
from f3nb.batch.cluster.groups import Group
from f3nb.batch.cluster.key_checks import require_keys_fit
from f3nb.batch.cluster.parts import Part
from f3nb.batch.cluster.routes import NULL_SLOT, Census, Routes
from f3nb.batch.cluster.sources import Source
from f3nb.batch.cluster.streams import Stream, collect, shuffle
from f3nb.batch.inputs import REQUESTS
from f3nb.batch.packing import source_reads
from f3nb.batch.sizes import Sizes
from f3nb.ir import types
from f3nb.ir.entry import READERS
from f3nb.ir.node import source_name
from f3nb.plan import Plan

# What an event adds to the index for each filter, and each value that is aggregated under it.
_INDEX_BYTES: Final = 8
_PARTITIONS_PER_THREAD: Final = 2


class Exchange:
    def __init__(
        self,
        groups: Sequence[Group],
        sources: Mapping[str, Source],
        time: str,
        capacity: Capacity,
        sizes: Sizes,
        budget: int,
    ) -> None:
        self._sources, self._capacity, self._sizes, self._budget = sources, capacity, sizes, budget
        self.assignments = {group: _assignment(number, group, time) for number, group in enumerate(groups)}
        self._events: dict[Group, Stream] = {}
        # Of each group's events.
        self.censuses: dict[Group, Census] = {}

    def scan(self, groups: Iterable[Group], others: Sequence[Stream]) -> list[list[Any]]:
        """Counts the keys of those groups' events that are not yet counted. Collects the other streams meanwhile."""
        new = [group for group in groups if group not in self._events and not group.is_reflexive]
        for group in new:
            assignment = self.assignments[group]
            reads = source_reads(assignment.part.probed.nodes)[assignment.source]
            self._events[group] = self._sources[assignment.source].events(reads, group.computed)
        found = collect([*[self._events[group].map(tasks.count_keys, group.key).total() for group in new], *others])
        self.censuses |= {group: total for group, [total] in zip(new, found, strict=False)}
        return found[len(new) :]

    def ask(self, groups: Sequence[Group], questions_of: Callable[[Group], Stream]) -> Iterator[Stream]:
        """Each group's answers, addressed to the chunks of its questions."""
        questions = {group: questions_of(group) for group in groups}
        counts = [questions[group].map(tasks.count_keys, group.asked_key).total() for group in groups]
        for group, [census] in zip(groups, self.scan(groups, counts), strict=True):
            sent, asked = [], questions[group]
            if group.is_reflexive:
                routes = self._own_routes(group, asked, census)
            else:
                routes = self._routes(group, census)
                sent.append(self._events[group].map(tasks.send_events, group.key, routes))
            subject = self._sources[source_name(group.asker)].subject if group.asker else REQUESTS
            sent.append(asked.map(tasks.send_questions, group.asked_key, routes, subject))
            yield shuffle(sent, routes.partitions).map(tasks.answer, self.assignments[group])

    def _routes(self, group: Group, questions: Census) -> Routes:
        events = self.censuses[group]
        rows = events.rows.copy()
        rows[NULL_SLOT] = 0
        if group.source.type == types.EVENTS:
            # Those that nobody asks for stay behind. A table's rows all travel, so that a repeated key is noticed.
            rows[questions.rows == 0] = 0
        require_keys_fit(group, self._events[group], rows, events.row_bytes, self._capacity)
        held = rows * (events.row_bytes + self._index_bytes(group))
        each = questions.row_bytes + self._sizes.row_bytes(group.answers.values())
        return self._balanced(held, questions.rows * each)

    def _own_routes(self, group: Group, events: Stream, census: Census) -> Routes:
        """For events that are their own questions. Only those with a null key can be spread."""
        rows, each = census.rows.copy(), census.row_bytes + self._sizes.row_bytes(group.answers.values())
        rows[NULL_SLOT] = 0
        require_keys_fit(group, events, rows, each, self._capacity)
        each += self._index_bytes(group)
        return self._balanced(rows * each, (census.rows - rows) * each)

    def _balanced(self, held: NDArray[Any], asked: NDArray[Any]) -> Routes:
        share = (held.sum() + asked.sum()) / (_PARTITIONS_PER_THREAD * self._capacity.threads)
        return Routes.balanced(held, asked, max(1.0, min(self._budget, share)))

    def _index_bytes(self, group: Group) -> int:
        return _INDEX_BYTES * _indexed_values(self.assignments[group].part.probed)


def _assignment(number: int, group: Group, time: str) -> tasks.Assignment:
    asker = source_name(group.questions) if group.questions else None
    part = Part.of(group.answers)
    return tasks.Assignment(number, part, group.layout, source_name(group.source), group.key, asker, time)


def _indexed_values(plan: Plan) -> int:
    readers = [node for node in plan.nodes if node.family in READERS]
    return len({(node.operands[0].inputs[0], *node.inputs[1:]) for node in readers})

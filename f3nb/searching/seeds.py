"""The first look: a few candidates for every key, and then for every column."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from f3nb.names import folded
from f3nb.searching.candidates import Aggregate, Candidate, Combined, Size
from f3nb.searching.neighbours import rates, seasonal
from f3nb.searching.roles import Role
from f3nb.searching.schema import Key, Log
from f3nb.searching.space import ALL_HISTORY, Space
from f3nb.searching.turns import in_turns
from f3nb.searching.values import Value

_FIRST_NUMBERS, _FIRST_PAIRS = 6, 24


class Seeds:
    def __init__(self, space: Space, label: str) -> None:
        self._space, self._label = space, label

    def __iter__(self) -> Iterator[Candidate]:
        """The likeliest first, since the budget may end at any time."""
        logs = self._space.logs
        own = {log: [key for key in log.keys if key.of_event.is_own and key.of_request.is_own] for log in logs}
        singles = [(log, (key,)) for log in logs for key in own[log]]
        reached = [(log, (key,)) for log in logs for key in log.keys if key not in own[log]]
        pairs = [(log, pair) for log in logs for pair in self._pairs(log, own[log])]
        everything = [(log, ()) for log in logs]
        yield from in_turns([self._space.plain, *itertools.starmap(self._basics, singles)])
        for log, keys in (*pairs, *everything, *reached):
            yield from self._basics(log, keys)
        yield from in_turns([self._details(log, keys) for log, keys in singles or everything], 24)

    def _pairs(self, log: Log, own: Sequence[Key]) -> Sequence[tuple[Key, Key]]:
        first = set(own[:_FIRST_PAIRS])
        keys = [key for key in log.keys if key in first or key not in own]
        pairs = [pair for pair in itertools.combinations(keys, 2) if not first.isdisjoint(pair)]
        pairs = [pair for pair in pairs if self._space.makes_sense(Aggregate(log, pair, "count"))]
        return sorted(pairs, key=lambda pair: -sum(key.of_request.is_own for key in pair))[:_FIRST_PAIRS]

    def _basics(self, log: Log, keys: tuple[Key, ...]) -> Iterator[Candidate]:
        sizes, numbers = self._space.first_sizes(log, keys), self._by_promise(log.numbers)
        for value in numbers[:1]:
            yield from (Aggregate(log, keys, "mean", size, value) for size in (None, *sizes))
        for classes in (it for it in log.codes if folded(it.name) == folded(self._label)):
            yield from (Aggregate(log, keys, "mean", None, each) for each in log.conditions(classes))
        yield Aggregate(log, keys, "time_since_last")
        yield from (Aggregate(log, keys, "count", size) for size in sizes or ALL_HISTORY)
        if log.opens_group and len(keys) == 1:
            yield from (Aggregate(log, keys, "decayed_sum", size, None, log.opens_group) for size in sizes)
            yield from (Aggregate(log, keys, "mean", None, total) for total in log.totals)
        for value in numbers[: _FIRST_NUMBERS if len(keys) == 1 else 2]:
            yield Aggregate(log, keys, "last", None, value)
            yield Aggregate(log, keys, "mean", max(sizes, default=None), value)

    def _details(self, log: Log, keys: tuple[Key, ...]) -> Iterator[Candidate]:
        sizes: Sequence[Size] = self._space.first_sizes(log, keys)[-3:] or ALL_HISTORY
        middle = sizes[len(sizes) // 2]
        numbers = (
            Aggregate(log, keys, method, size, value)
            for value in self._by_promise(log.numbers)
            for method, size in [("last", None), ("mean", None), ("sum", middle), ("max", middle), ("std", sizes[-1])]
        )
        conditions = (
            candidate
            for condition in in_turns([log.conditions(value) for value in self._by_promise(log.values)])
            for candidate in (
                Aggregate(log, keys, "count", middle, None, condition),
                Aggregate(log, keys, "time_since_last", None, None, condition),
                Aggregate(log, keys, "mean", None, condition),
            )
        )
        distinct = (Aggregate(log, keys, "n_unique", size, code) for code in log.codes for size in sizes[:2])
        # A change can matter where neither of its parts does.
        changes = (
            Combined(Aggregate(log, keys, "last", None, value), "-", Aggregate(log, keys, "mean", size, value))
            for size in self._space.first_sizes(log, keys)[1:3]
            for value in self._by_promise(log.numbers)
            if value.role is Role.NUMBER
        )
        count = Aggregate(log, keys, "count", sizes[-1])
        trends: list[Candidate] = [Combined(count.but(size=size), "/", count) for size in sizes[:-1]]
        trends += [it for size in self._space.first_sizes(log, keys) for it in seasonal(count.but(size=size))]
        return in_turns([[*rates(self._space, count), *trends], numbers, conditions, distinct, changes], 3)

    def _by_promise(self, values: Sequence[Value]) -> list[Value]:
        """Earlier labels first, then the events' own columns."""
        return sorted(values, key=lambda it: (folded(it.name) != folded(self._label), not it.is_own))

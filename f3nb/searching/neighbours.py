"""The candidates that are one step away from one that did well."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Final, TypeVar

import numpy as np

from f3nb.ir.durations import parse_duration
from f3nb.names import folded
from f3nb.searching.candidates import DECAYED, SMOOTHED, TOTALS, Aggregate, Candidate, Combined, Newest, Plain, Size
from f3nb.searching.conditions import Condition
from f3nb.searching.roles import Role
from f3nb.searching.schema import Key
from f3nb.searching.space import ALL_HISTORY, LONGEST_SHARED, OF_THE_LAST, Space
from f3nb.searching.turns import in_turns
from f3nb.searching.values import CALENDAR, Value

T = TypeVar("T")

_OF_NUMBERS: Final = ("mean", "sum", "max", "min", "std", "last", SMOOTHED, *DECAYED)
_OF_FLAGS: Final = ("mean", "sum", "last", SMOOTHED, *DECAYED)
_NEWEST: Final = (Newest(3), Newest(10), Newest(30))
_MOST_KEYS, _MOST_CROSSED = 3, 12
_SHORTEST_AHEAD: Final = parse_duration("1h")


class Neighbours:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng

    def of(self, parent: Candidate) -> Iterator[Candidate]:
        if isinstance(parent, Plain):
            return iter(())
        if isinstance(parent, Aggregate):
            return in_turns([*map(self._shuffled, self._variations(parent)), self._shuffled(self._comparisons(parent))])
        left, symbol, right = parent.left, parent.symbol, parent.right
        lefts, rights = self._resized(left), self._resized(right)
        if isinstance(left, Aggregate) and isinstance(right, Aggregate) and left.size == right.size:
            resized = [Combined(it, symbol, right.but(size=it.size)) for it in lefts]
        else:
            resized = [Combined(it, symbol, right) for it in lefts] + [Combined(left, symbol, it) for it in rights]
        return in_turns([[left, right], self._shuffled(resized), self.of(left), self.of(right)])

    def crossed(self, partners: Sequence[Candidate]) -> Iterator[Candidate]:
        """A number of the request against its key's usual one, and the chosen amounts against the others."""
        for plain, log in itertools.product(self._space.plain, self._space.logs):
            for value in (it for it in log.numbers if it.role is Role.NUMBER and folded(it.name) == folded(plain.name)):
                yield from (Combined(plain, "/", Aggregate(log, (key,), "mean", None, value)) for key in log.keys)
        numbers = [it for it in self._space.plain if it.value.role is Role.NUMBER][:_MOST_CROSSED]
        for partner in partners:
            if isinstance(partner, Plain) and partner.value.role is Role.NUMBER:
                yield from (Combined(partner, symbol, plain) for plain in numbers for symbol in "/-")
            elif isinstance(partner, Aggregate) and partner.method == "sum":
                yield from (Combined(partner, "/", plain) for plain in numbers)

    def _resized(self, it: Plain | Aggregate) -> list[Aggregate]:
        if isinstance(it, Plain) or it.method in OF_THE_LAST:
            return []
        return [it.but(size=size) for size in (*self._space.sizes[it.log], None, *_NEWEST)]

    def _variations(self, it: Aggregate) -> list[list[Aggregate]]:
        """In its window, its aggregate, its argument, its condition, its keys and its log."""
        log = it.log
        # One without a window leads to those with any.
        near: Sequence[Size] = [it.size] if it.size else self._space.first_sizes(log, it.keys) or ALL_HISTORY
        methods = ["count", "decayed_sum", "time_since_last"]
        if isinstance(it.of, Value):
            methods = list({Role.NUMBER: _OF_NUMBERS, Role.FLAG: _OF_FLAGS}.get(it.of.role, ()))
        elif it.of:
            methods = list(set(_OF_FLAGS) - {SMOOTHED})
        others = [_with_method(it, method, size) for method in sorted(methods) for size in near]
        if isinstance(it.of, Condition):
            others += [it.but(method="count", of=None, where=it.of, size=size) for size in near]
        elif it.where and not it.of:
            others += [it.but(method="mean", of=it.where, where=None, size=size) for size in near]
        arguments = [it.but(method="count", of=None, size=near[-1])]
        method = "sum" if it.method in TOTALS or not it.of else it.method
        arguments += [_with_method(it.but(of=value), method, near[-1]) for value in log.numbers]
        arguments += [it.but(method="n_unique", of=code, size=near[-1]) for code in log.codes]
        if isinstance(it.of, Value) and it.of.role is not Role.CODE:
            arguments += [it.but(method="mean", of=each, size=near[-1]) for each in log.conditions(it.of)]
        conditions = [None, log.opens_group, *[each for value in log.values for each in log.conditions(value)]]
        fewer = _with_one_less(it.keys)
        keys = [*fewer, *[(*start, key) for start in (it.keys, *fewer) for key in log.keys if len(start) < _MOST_KEYS]]
        return [
            self._resized(it),
            others,
            arguments,
            [it.but(where=condition) for condition in conditions],
            [it.but(keys=tuple(sorted(each, key=log.keys.index))) for each in keys],
            list(_in_other_logs(self._space, it)),
        ]

    def _comparisons(self, it: Aggregate) -> list[Candidate]:
        """With itself over a longer time or over more events, and with the request's own value."""
        symbol = "/" if it.method in (*TOTALS, "time_since_last") else "-"
        wider = [
            it.but(where=None),
            *[it.but(keys=keys) for keys in _with_one_less(it.keys)],
        ]
        if isinstance(it.size, int):
            wider += [it.but(size=size) for size in self._space.sizes[it.log] if size > it.size]
        if it.of and it.method not in TOTALS:
            wider += [it.but(method="mean", size=size) for size in (None, *self._space.first_sizes(it.log, it.keys))]
        found: list[Candidate] = [Combined(it, each, other) for other in wider for each in dict.fromkeys([symbol, "/"])]
        if isinstance(it.of, Value):
            same = [each for each in self._space.plain if folded(each.name) == folded(it.of.name)]
            found += [Combined(each, symbol, it) for each in same for symbol in "/-"]
        found += seasonal(it)
        if it.method == "time_since_last":
            found += [Combined(it, "*", it.but(method="count", size=size)) for size in self._space.sizes[it.log][-2:]]
        return [*found, *rates(self._space, it)] if it.method in TOTALS else found

    def _shuffled(self, items: Sequence[T]) -> list[T]:
        return [items[at] for at in self._rng.permutation(len(items))]


def seasonal(it: Aggregate) -> Iterator[Candidate]:
    """Against the same window a day or a week earlier, and what came after it then."""
    for period in (each for each in CALENDAR.values() if each <= it.log.span * LONGEST_SHARED):
        if isinstance(it.size, int) and it.size < period and not it.offset:
            yield Combined(it, "/" if it.method in TOTALS else "-", it.but(offset=period))
            yield from [it.but(offset=period - it.size)] * (it.size >= _SHORTEST_AHEAD)


def rates(space: Space, it: Aggregate) -> Iterator[Candidate]:
    """A total for each event of another log, as clicks for each impression, or for each basket or session."""
    yield from (
        Combined(it, "/", count) for count in _in_other_logs(space, it.but(method="count", of=None, where=None))
    )
    for code in (each for each in it.log.codes if each.is_own and it.method == "sum"):
        yield Combined(it, "/", it.but(method="n_unique", of=code))


def _in_other_logs(space: Space, it: Aggregate) -> Iterator[Aggregate]:
    """Those that have its keys, and a column of the same name and role."""
    if it.where or isinstance(it.of, Condition):
        return
    for log in (each for each in space.logs if each is not it.log):
        keys = {key.of_request: key for key in reversed(log.keys)}
        alike = [
            each for each in (*log.numbers, *log.codes) if it.of and (each.name, each.role) == (it.of.name, it.of.role)
        ]
        if all(key.of_request in keys for key in it.keys) and (alike or not it.of):
            yield it.but(log=log, keys=tuple(keys[key.of_request] for key in it.keys), of=alike[0] if alike else None)


def _with_one_less(keys: tuple[Key, ...]) -> list[tuple[Key, ...]]:
    return list(itertools.combinations(keys, max(len(keys) - 1, 0)))


def _with_method(it: Aggregate, method: str, size: Size) -> Aggregate:
    return it.but(method=method, size=None if method in OF_THE_LAST else size)

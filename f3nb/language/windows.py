"""From a source's events to a value: key, filter, window, aggregate."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from f3nb.concurrency import cached_property
from f3nb.errors import DefinitionError, UnknownColumnError, brief
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.durations import parse_duration
from f3nb.ir.node import Node, source_name
from f3nb.ir.operators import NEWEST
from f3nb.ir.text import spell
from f3nb.language.declaration import Declarations, newest
from f3nb.language.expr import Expr, lift
from f3nb.language.foreign import refuse_pandas_function
from f3nb.language.hints import WINDOW_HINTS, hint
from f3nb.language.readings import Readings
from f3nb.language.unfinished import Unfinished, needs_brackets

Duration = str | datetime.timedelta | np.timedelta64


class _Bounds(NamedTuple):
    """A selection's node, without the keyed events that are its first input."""

    op: str
    params: Mapping[str, Any]
    inputs: tuple[Node, ...] = ()


@needs_brackets
@dataclass(frozen=True, repr=False, eq=False)
class _Selection(Unfinished):
    _source: Node
    _keys: tuple[Node, ...]
    _sources: Declarations
    _conditions: tuple[Node, ...] = ()
    _window: _Bounds | None = None

    def where(self, condition: Expr) -> Self:
        """Keeps the events whose condition is true, and so not those where it is null.

        >>> show(log.by("user").where(log.price < 5).window("1d").count())
        [1.0, 1.0, 0.0]
        """
        if self._window and self._window.params.get("last") is not None:
            raise DefinitionError("where cannot follow last=, which counts the events that pass. Move it before.")
        if not isinstance(condition, Expr):
            raise DefinitionError(
                f"where takes a condition on columns, such as log.clicked == 1, not {brief(condition)}."
            )
        added = tuple(_conjuncts(condition._readings.read(t.BOOL)))
        make_node("filter", self._source, *added)
        sources = newest([self._sources, condition._sources])
        return type(self)(self._source, self._keys, sources, self._conditions + added, self._window)

    @cached_property
    def _node(self) -> Node:
        rows = make_node("filter", self._source, *self._conditions) if self._conditions else self._source
        keyed = make_node("by", rows, *self._keys)
        if self._window is None:
            return keyed
        return make_node(self._window.op, keyed, *self._window.inputs, **self._window.params)

    def __getattr__(self, name: str) -> NoReturn:
        refuse_pandas_function()
        if name.startswith("_"):
            raise AttributeError(name)
        if hasattr(Window, name):
            raise UnknownColumnError(f'{name} needs a window. Add .window("7d") before it; .window() is all history.')
        if hasattr(Expr, name):
            raise UnknownColumnError(self._f3_problem())
        if name in ("window", "ahead"):
            raise UnknownColumnError("These events already have a window. Put size, offset and last in one .window().")
        raise UnknownColumnError(f"{self!r} has no {name!r}. {hint(name, type(self), WINDOW_HINTS)}")

    def _f3_problem(self) -> str:
        ending = ".count()" if self._window else '.window("7d").count()'
        return f"The events {self!r} are not a value yet. End them with an aggregate, such as {ending}."

    def __repr__(self) -> str:
        return spell(self._node)


@needs_brackets
class KeyedEvents(_Selection):
    """The events that match the request's keys.

    >>> show(log.by("ad").window().count())
    [2.0, 2.0, 0.0]
    """

    def window(
        self,
        size: Duration | None = None,
        *,
        offset: Duration | int = 0,
        closed: str = "left",
        last: int | None = None,
        since: object = None,
        session: Duration | None = None,
    ) -> Window:
        """The events from `t - offset - size` to `t - offset`, where t is the request's time.

        Without a size, all history. `closed` says which ends count: "left", "right", "both" or "none".
        `last` keeps only the newest so many.

        In place of a size, `since` is the time at which it starts; null is all history. Or `session` keeps the
        key's current session, which goes back from t for as long as no gap between events is longer than that.

        >>> show(log.by("user").window("2h").count()), show(log.by("user").window("2h", closed="both").count())
        ([2.0, 1.0, 0.0], [3.0, 1.0, 0.0])
        >>> show(log.by("user").window(since=f3.now.floor("day")).count())
        [3.0, 1.0, 0.0]
        >>> show(log.by("user").window(session="45m").count())
        [0.0, 1.0, 0.0]
        """
        starts = {"a size": size, "since=": since, "session=": session}
        if len(given := [name for name, value in starts.items() if value is not None]) > 1:
            raise DefinitionError(f"window() has {' and '.join(given)}, which each say where it starts. Give one.")
        params = {"offset": offset, "closed": closed, "last": last}
        if since is not None:
            start = lift(since)
            if start._readings.type not in (t.DATETIME, None):
                raise DefinitionError(
                    f'since= takes a time, such as f3.now.floor("day") or a datetime, not {brief(since)}. '
                    'For a length, give a size: .window("7d").'
                )
            return self._within(_Bounds("window_since", params, (start._readings.read(t.DATETIME),)), start._sources)
        if session is None:
            return self._within(_Bounds("window", {"size": size, **params}), {})
        if parse_duration(params.pop("offset")):
            raise DefinitionError("A session ends at the request's time, so it takes no offset. Leave that out.")
        return self._within(_Bounds("session", {"session": session, **params}), {})

    def ahead(self, size: Duration, *, offset: Duration | int = 0, closed: str = "right") -> Window:
        """The events from `t + offset` to `t + offset + size`. Only `f3.label` can compute what reads them.

        >>> f3.label(data["log"][:2], {"again": log.by("user").ahead("1h").count()})["again"].tolist()
        [1.0, 1.0]
        """
        return self._within(_Bounds("ahead", {"size": size, "offset": offset, "closed": closed}), {})

    def _within(self, bounds: _Bounds, sources: Declarations) -> Window:
        window = Window(self._source, self._keys, newest([self._sources, sources]), self._conditions, bounds)
        _ = window._node  # A bad parameter is refused here, and not at the aggregate.
        return window


@needs_brackets
class Window(_Selection):
    """The events that an aggregate reads. Aggregates skip nulls.

    >>> show(day.sum(log.price) / day.count(log.price))
    [6.0, 1.0, nan]
    """

    def count(self, x: Expr | None = None) -> Expr:
        """How many events there are, or how many have a value of `x`.

        >>> show(day.count()), show(day.count(log.price))
        ([3.0, 1.0, 0.0], [2.0, 1.0, 0.0])
        """
        return self._aggregate("count") if x is None else self._aggregate("count_values", x)

    def sum(self, x: Expr) -> Expr:
        """The total; 0 over no values. Of vectors it goes element by element, and is null over none.

        >>> show(day.sum(log.price))
        [12.0, 1.0, 0.0]
        """
        return self._total("sum", x)

    def mean(self, x: Expr) -> Expr:
        """The average, of vectors element by element; null over no values.

        >>> show(day.mean(log.price))
        [6.0, 1.0, nan]
        """
        return self._total("mean", x)

    def var(self, x: Expr) -> Expr:
        """The variance, over n - 1; null with fewer than two values.

        >>> show(day.var(log.price))
        [8.0, nan, nan]
        """
        return self._aggregate("var", x)

    def std(self, x: Expr) -> Expr:
        """The standard deviation, over n - 1; null with fewer than two values.

        >>> show(day.std(log.price))
        [2.828427, nan, nan]
        """
        return self._aggregate("std", x)

    def n_unique(self, x: Expr, *more: Expr) -> Expr:
        """The exact number of different values or, of several, of their combinations that hold no null.

        >>> show(day.n_unique(log.category)), show(day.n_unique(log.category, log.price))
        ([2.0, 1.0, 0.0], [2.0, 1.0, 0.0])
        """
        return self._aggregate("n_unique", x, *more, read_as=t.NUMBER)

    def entropy(self, x: Expr) -> Expr:
        """The entropy of the values' frequencies, in nats: 0 if all are equal, and null over no values.

        >>> show(day.entropy(log.category))
        [0.636514, 0.0, nan]
        """
        return self._aggregate("entropy", x, read_as=t.NUMBER)

    def quantile(self, x: Expr, q: float) -> Expr:
        """The exact quantile, interpolated linearly.

        >>> show(day.quantile(log.price, 0.25))
        [5.0, 1.0, nan]
        """
        return self._aggregate("quantile", x, q=q)

    def median(self, x: Expr) -> Expr:
        """The quantile at 0.5.

        >>> show(day.median(log.price))
        [6.0, 1.0, nan]
        """
        return self.quantile(x, 0.5)

    def decayed_sum(self, x: Expr, half_life: Duration) -> Expr:
        """The total, with each value halved for every `half_life` of its age at the request's time.

        >>> show(day.decayed_sum(log.price, "1h"))  # For user 1, 8 / 2**3 + 4 / 2**1.
        [3.0, 0.707107, 0.0]
        """
        return self._total("decayed_sum", x, half_life=half_life)

    def decayed_mean(self, x: Expr, half_life: Duration) -> Expr:
        """The mean under the weights of `decayed_sum`, however old the events are; null over no values.

        >>> show(day.decayed_mean(log.price, "1h"))  # For user 1, (8 / 4 + 4) / (1 / 4 + 1).
        [4.8, 1.0, nan]
        """
        return self._total("decayed_mean", x, half_life=half_life)

    def time_since_last(self) -> Expr:
        """Seconds from the newest event to the request's time.

        >>> show(day.time_since_last())
        [3600.0, 1800.0, nan]
        """
        return self._aggregate("time_since_last")

    def min(self, x: Expr) -> Expr:
        """The least value, in its own type.

        >>> show(day.min(log.ad))
        [10, 11, <NA>]
        """
        return self._of_items("min", x)

    def max(self, x: Expr) -> Expr:
        """The greatest value, in its own type.

        >>> show(day.max(log.ad))
        [11, 11, <NA>]
        """
        return self._of_items("max", x)

    def first(self, x: Expr) -> Expr:
        """The oldest value that is not null.

        >>> show(day.first(log.price))
        [8.0, 1.0, nan]
        """
        return self._select("first", x)

    def last(self, x: Expr) -> Expr:
        """The newest value that is not null.

        >>> show(day.last(log.price))
        [4.0, 1.0, nan]
        """
        return self._select("last", x)

    def nth_last(self, x: Expr, n: int) -> Expr:
        """The nth newest value that is not null; 1 is `last`.

        >>> show(day.nth_last(log.price, 2))
        [8.0, nan, nan]
        """
        nth = self._select("nth_last", x, n=n)
        return self.last(x) if n == 1 else nth

    def mode(self, x: Expr) -> Expr:
        """The most frequent value, in its own type. On a tie, the one seen last.

        >>> show(day.mode(log.category))
        ['hats', 'shoes', nan]
        """
        return self._of_items("mode", x)

    def arg_min(self, x: Expr, by: Expr) -> Expr:
        """`x`, even if null, of the event with the least `by`. On a tie, of the newest.

        >>> show(day.arg_min(log.ad, log.price))
        [10, 11, <NA>]
        """
        return self._select("arg_min", x, by)

    def arg_max(self, x: Expr, by: Expr) -> Expr:
        """`x`, even if null, of the event with the greatest `by`. On a tie, of the newest.

        >>> show(day.arg_max(log.ts, log.price).hour())
        [9, 11, <NA>]
        """
        return self._select("arg_max", x, by)

    def last_k(self, x: Expr, k: int, keep_nulls: bool = False) -> Expr:
        """An ID list of the newest `k` values, newest first.

        With `keep_nulls` it has an entry for each event, so that several lists line up.

        >>> show(day.last_k(log.ad, 2))
        [[10, 11], [11], []]
        """
        return self._of_items("last_k", x, k=k, keep_nulls=keep_nulls)

    def top_k(self, x: Expr, k: int, weight: Expr | None = None) -> Expr:
        """An ID-score list of the `k` most frequent values with their counts. On a tie, the one seen last leads.

        With `weight`, the scores are its sums, and events whose weight is null are skipped.

        >>> show(day.top_k(log.category, 1))
        [[{'id': 'hats', 'score': 2.0}], [{'id': 'shoes', 'score': 1.0}], []]
        >>> show(day.top_k(log.category, 1, weight=log.price))[0]
        [{'id': 'hats', 'score': 12.0}]
        """
        return self._of_items("top_k", x, k=k) if weight is None else self._of_items("weighted_top_k", x, weight, k=k)

    def _aggregate(self, op: str, *x: Expr, read_as: str = t.FLOAT, **params: object) -> Expr:
        arguments, sources = self._arguments(op, x)
        node = make_node(op, self._node, *[argument.read(read_as) for argument in arguments], **params)
        return Expr(Readings.only(node), sources)

    def _total(self, op: str, x: Expr, **params: object) -> Expr:
        """Of numbers, or element by element of vectors."""
        if not (isinstance(x, Expr) and x._readings.type in t.LISTS):
            return self._aggregate(op, x, read_as=t.FLOAT, **params)
        total = self._aggregate(f"vector_{op}", x, read_as=t.VECTOR, **params)
        if t.VECTOR not in x._readings.nodes:
            raise DefinitionError(
                f"{op}() adds up vectors of one length, which {x!r} need not have. For one number from each list, "
                "take its .list.sum() or .list.mean() first."
            )
        return Expr(Readings.of_vector(total._readings.own), total._sources)

    def _select(self, op: str, *x: Expr, **params: object) -> Expr:
        """Gives a value of its first argument, and compares the others."""
        (chosen, *others), sources = self._arguments(op, x)
        window, compared = self._node, [other.read(t.NUMBER) for other in others]
        return Expr(chosen.select(lambda node: make_node(op, window, node, *compared, **params)), sources)

    def _of_items(self, op: str, *x: Expr, **params: object) -> Expr:
        """Gives one or some of its first argument's values or, of a list, elements. Any other is their weight."""
        (items, *others), sources = self._arguments(op, x)
        window, weights = self._node, [other.read(t.FLOAT) for other in others]
        return Expr(items.of_items(lambda node: make_node(op, window, node, *weights, **params)), sources)

    def _arguments(self, op: str, given: tuple[object, ...]) -> tuple[list[Readings], Declarations]:
        for x in given:
            if isinstance(x, str):
                column = f"{source_name(self._source)}[{x!r}]"
                raise DefinitionError(f"{NEWEST[op].title} takes a column, not its name. Write {column}.")
        exprs = list(map(lift, given))
        return [expr._readings for expr in exprs], newest([self._sources, *[expr._sources for expr in exprs]])


def _conjuncts(condition: Node) -> Iterator[Node]:
    """Splits a & b, so that it shares its ID with .where(a).where(b)."""
    seen, stack = set(), [condition]
    while stack:
        node = stack.pop()
        if node.id not in seen:
            seen.add(node.id)
            if node.op == "and":
                stack.extend(node.operands)
            else:
                yield node

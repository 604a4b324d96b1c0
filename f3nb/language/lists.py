"""The methods of lists."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from f3nb.errors import DefinitionError, UnknownColumnError, brief
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.language.hints import LIST_HINTS, hint
from f3nb.language.readings import Readings
from f3nb.language.unfinished import Unfinished, needs_brackets

if TYPE_CHECKING:
    from f3nb.language.expr import Expr


@needs_brackets
class ListMethods(Unfinished):
    """What `x.list` gives. A null list or a null argument gives null, and an empty list is a value.

    >>> show(day.last_k(log.ad, 50).list.contains(f3.request("ad", int)))
    [True, True, False]
    """

    __slots__ = ("_combine", "_list")

    def __init__(self, list_: Expr, combine: Callable[..., Expr]) -> None:
        self._list, self._combine = list_, combine

    def len(self) -> Expr:
        """How many elements it has, nulls included.

        >>> show(tags.list.len(), tags=[["a", None], [], None])
        [2, 0, <NA>]
        """
        return self._combine(lambda own: _only("list_len", t.NUMBER, _ids(own)), self._list)

    def get(self, i: int | Expr) -> Expr:
        """The element at `i`, which counts from 0, or from the end if it is negative. Null past either end.

        >>> show(tags.list.get(-1), tags=[["a", "b"], []])
        ['b', nan]
        """
        if isinstance(i, bool) or (isinstance(i, numbers.Real) and i % 1):
            raise DefinitionError(f"list.get() takes a whole number, such as 0 or -1, not {brief(i)}.")
        return self._combine(lambda own, at: _element("list_get", _ids(own), at), self._list, i)

    def contains(self, x: object) -> Expr:
        """Whether an element equals `x`, which is a constant or an expression.

        >>> show(tags.list.contains("a"), tags=[["b", "a"], ["b", None], None])
        [True, False, <NA>]
        """
        return self._combine(lambda own, it: _search("list_contains", _ids(own), it), self._list, x)

    def count(self, x: object) -> Expr:
        """How many elements equal `x`.

        >>> show(day.last_k(log.ad, 50).list.count(f3.request("ad", int)))
        [2.0, 1.0, 0.0]
        """
        return self._combine(lambda own, it: _search("list_count", _ids(own), it), self._list, x)

    def index(self, x: object) -> Expr:
        """The first position of `x`, from 0, or null if it is not there.

        >>> show(day.last_k(log.ad, 50).list.index(11))
        [1, 0, <NA>]
        """
        return self._combine(lambda own, it: _search("list_index", _ids(own), it), self._list, x)

    def overlap(self, other: object) -> Expr:
        """How many different values, nulls aside, both lists hold. `other` may be a list of constants.

        >>> show(tags.list.overlap(["a", "b"]), tags=[["a", "a", "c"], []])
        [1.0, 0.0]
        """
        return self._combine(lambda a, b: _search("list_overlap", _ids(a), _ids(b)), self._list, other)

    def sum(self) -> Expr:
        """The total of the elements that are not null; 0 if there are none.

        >>> show(vector.list.sum(), vector=[[1, None, 2.5], []])
        [3.5, 0.0]
        """
        return self._combine(lambda own: _only("list_sum", t.FLOAT, own), self._list)

    def mean(self) -> Expr:
        """The average of the elements that are not null; null if there are none.

        >>> show(vector.list.mean(), vector=[[1, None, 2], []])
        [1.5, nan]
        """
        return self._combine(lambda own: _only("list_mean", t.FLOAT, own), self._list)

    def min(self) -> Expr:
        """The least element, in its own type.

        >>> show(tags.list.min(), tags=[["b", None, "a"], []])
        ['a', nan]
        """
        return self._combine(lambda own: _element("list_min", own), self._list)

    def max(self) -> Expr:
        """The greatest element, in its own type.

        >>> show(day.last_k(log.ad, 50).list.max())
        [11, 11, <NA>]
        """
        return self._combine(lambda own: _element("list_max", own), self._list)

    def hash(self, buckets: int) -> Expr:
        """Each element's `hash`: the input of an embedding table.

        >>> show(day.last_k(log.ad, 2).list.hash(1000)) == show(day.last_k(log.ad.hash(1000), 2))
        True
        """
        return self._combine(lambda own: _only("list_hash", t.NUMBER, _ids(own), buckets=buckets), self._list)

    def ids(self) -> Expr:
        """The IDs of a `top_k`, without their scores.

        >>> show(day.top_k(log.category, 2).list.ids())
        [['hats', 'shoes'], ['shoes'], []]
        """
        return self._combine(lambda own: own.of_items(lambda node: make_node("list_ids", node)), self._list)

    def score(self, x: object) -> Expr:
        """The score that a `top_k` has for `x`, or 0 if it is not there.

        >>> show(day.top_k(log.category, 2).list.score("hats"))
        [2.0, 0.0, 0.0]
        """
        return self._combine(lambda own, it: _search("list_score", own, it), self._list, x)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise UnknownColumnError(f".list has no {name!r}. {hint(name, ListMethods, LIST_HINTS)}")

    def _f3_problem(self) -> str:
        return f"{self!r} is not a value yet. Call one of its methods, such as .len()."

    def __repr__(self) -> str:
        return f"{self._list!r}.list"


def of_vectors(op: str, a: Readings, b: Readings) -> Readings:
    return _only(op, t.FLOAT, a, b)


def _ids(lists: Readings) -> Readings:
    """A `top_k` stands for its IDs, wherever its scores could not be meant."""
    return lists.of_items(lambda node: make_node("list_ids", node)) if lists.type in t.SCORED_LISTS else lists


def _only(op: str, read_as: str, *lists: Readings, **params: object) -> Readings:
    return Readings.only(make_node(op, *[each.as_lists().read(read_as) for each in lists], **params))


def _element(op: str, lists: Readings, *numbers: Readings) -> Readings:
    return lists.as_lists().of_items(lambda node: make_node(op, node, *[each.read(t.FLOAT) for each in numbers]))


def _search(op: str, lists: Readings, sought: Readings) -> Readings:
    """Both are read as one kind, which a side without values takes from the other."""
    lists, sought = lists.as_lists(), sought.as_lists() if op == "list_overlap" else sought
    pairs = [(lists.read(kind), sought.read(kind)) for kind in (t.NUMBER, t.STR, t.DATETIME)]
    alike = (pair for pair in pairs if len({t.kind(t.item_type(node.type)) for node in pair}) == 1)
    return Readings.only(make_node(op, *next(alike, pairs[0])))

"""Facts about a dataset that take a pass over a column, and that one feature after another asks for."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Concatenate, ParamSpec, TypeVar

from f3nb.data import Dataset

P = ParamSpec("P")
T = TypeVar("T")

_MOST_FACTS = 1024


def remembered(find: Callable[Concatenate[Dataset, P], T]) -> Callable[Concatenate[Dataset, P], T]:
    """Keeps the small results for as long as their dataset lives, whose rows never change. Errors are not kept."""
    by_dataset: weakref.WeakKeyDictionary[Dataset, dict[Hashable, T]] = weakref.WeakKeyDictionary()

    @functools.wraps(find)
    def recall(rows: Dataset, /, *arguments: P.args, **named: P.kwargs) -> T:
        known, key = by_dataset.get(rows, {}), (arguments, *named.items())
        if key not in known:
            known = by_dataset[rows] = known if len(known) < _MOST_FACTS else {}
            known[key] = find(rows, *arguments, **named)
        return known[key]

    return recall

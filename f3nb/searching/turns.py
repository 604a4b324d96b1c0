"""Shares a budget among several endless lists."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def in_turns(groups: Sequence[Iterable[T]], each: int = 1) -> Iterator[T]:
    waiting = list(map(iter, groups))
    while waiting:
        for group in list(waiting):
            taken = 0
            for item in itertools.islice(group, each):
                taken += 1
                yield item
            if taken < each:
                waiting.remove(group)

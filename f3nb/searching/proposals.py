"""Which candidates to try next: those of the first look, and the neighbours of those that did well."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from f3nb.searching.candidates import Candidate
from f3nb.searching.neighbours import Neighbours
from f3nb.searching.seeds import Seeds
from f3nb.searching.space import Space
from f3nb.searching.turns import in_turns


class Proposals:
    def __init__(self, space: Space, label: str, rng: np.random.Generator) -> None:
        self._space, self._neighbours = space, Neighbours(space, rng)
        self._seen: set[Candidate] = set()
        self._around: dict[Candidate, Iterator[Candidate]] = {}
        self._first_look = self._new(Seeds(space, label))
        self.has_looked = False

    def take(self, count: int, parents: Sequence[Candidate], partners: Sequence[Candidate]) -> list[Candidate]:
        """Half of them, or all once the first look is over, are the parents' neighbours, in turns."""
        for parent in parents:
            if parent not in self._around:
                self._around[parent] = self._new(self._neighbours.of(parent))
        grown = in_turns([self._new(self._neighbours.crossed(partners)), *[self._around[parent] for parent in parents]])
        found = list(itertools.islice(grown, count // 2))
        found += itertools.islice(self._first_look, count - len(found))
        self.has_looked = len(found) < count
        return found + list(itertools.islice(grown, count - len(found)))

    def _new(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        for candidate in candidates:
            if candidate not in self._seen and self._space.makes_sense(candidate):
                self._seen.add(candidate)
                yield candidate

"""A binding's caches of its candidates' aggregates: who gets one, and what an append makes them forget."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence

import numpy as np

from f3nb.kernels.families import aggregate_cache as fields
from f3nb.kernels.opcodes import LOOPS
from f3nb.plan.cached_aggregates import CachedAggregates
from f3nb.plan.candidates import Candidates, Ranking
from f3nb.plan.resources import Keying, KeyPart, Resource
from f3nb.runtime.arrays import Floats, Ints, Rows, address
from f3nb.runtime.index.keyed import Touched

MOST_BYTES = 2**27
MOST_BYTES_FOR_A_KEY, MOST_LINES = 2**25, 2**14
# A cache is judged after this many requests of its own, and one that has had none for as many may be replaced.
TERM = 256
# A cache is no gain if it runs more than this share of its instructions. Its requests then go without for some terms.
_MOST_RUN, _TERMS_OF_REST = 0.5, 16


def _line_bytes(cached: CachedAggregates) -> int:
    """With its tag and its claim."""
    return 8 * (cached.line_size + 2)


def _line_counts(candidates: Candidates) -> list[int]:
    """For each key. However many they are, one cache has room."""
    keys = candidates.cached
    return [min(min(MOST_BYTES_FOR_A_KEY, MOST_BYTES // len(keys)) // _line_bytes(it), MOST_LINES) for it in keys]


class _Lines:
    def __init__(self, cached: CachedAggregates, keying: Keying, descriptors: Ints, count: int) -> None:
        self.keying, self._cached, self.shared = keying, cached, np.empty(len(cached.shared))
        self._lines = np.empty((count, cached.line_size))
        self._tags, self._claims = np.zeros((2, count), np.int64)
        self.state = state = np.zeros(fields.CACHE_SIZE, np.int64)
        state[[fields.CODE, fields.INSTRUCTIONS]] = address(cached.code), len(cached.code)
        state[[fields.BOUNDS, fields.KEY_SLOT]] = cached.bounds, cached.key_slot
        state[[fields.LINES, fields.LINE_COUNT, fields.LINE_SIZE]] = address(self._lines), *self._lines.shape
        state[[fields.TAGS, fields.CLAIMS]] = address(self._tags), address(self._claims)
        state[[fields.LOOPS_AT, fields.DESCRIPTORS_AT]] = address(LOOPS), address(descriptors)
        state[fields.SHARED_AT] = address(self.shared)
        self.address = address(state)

    def forget(self, codes: Rows) -> None:
        numbers = (codes + 1) % len(self._tags)
        self._tags[numbers[self._tags[numbers] == codes + 2]] = 0


class AggregateCache:
    """For requests of one shape, one at a time."""

    def __init__(self, keys: Sequence[_Lines], nbytes: int) -> None:
        self.keys, self.nbytes, self.lock = keys, nbytes, threading.Lock()
        self.last_used = self._served = 0
        self._rest = 0

    def attach(self, ranking: Ranking, shared: Floats) -> None:
        """To a request whose single row has run."""
        for lines, (slot, read) in zip(self.keys, ranking.caches, strict=True):
            lines.shared[:], shared.view(np.int64)[slot] = shared[read], lines.address

    def is_worth_using(self) -> bool:
        """Counts a request."""
        if self._rest:
            self._rest -= 1
            return False
        self._served += 1
        if self._served % TERM == 0:
            run, needed = np.sum([lines.state[fields.RUN : fields.NEEDED + 1] for lines in self.keys], axis=0)
            self._rest = _TERMS_OF_REST * TERM if run > _MOST_RUN * needed else 0
            for lines in self.keys:
                lines.state[fields.RUN : fields.NEEDED + 1] = 0
        return True


class AggregateCaches:
    """A request that finds none free, and no room for another, computes everything itself."""

    def __init__(self, descriptors: Ints, resources: Sequence[Resource]) -> None:
        self._descriptors, self._resources = descriptors, resources
        # Replaced and never changed, so that threads need no lock to read it.
        self._held: dict[Candidates, tuple[AggregateCache, ...]] = {}
        self._requests = self._full_until = 0

    def take(self, candidates: Candidates, rows: int) -> AggregateCache | None:
        """The caller must release its lock."""
        if not candidates.cached or rows > min(_line_counts(candidates)):
            return None
        self._requests += 1
        free = (cache for cache in self._held.get(candidates, ()) if cache.lock.acquire(blocking=False))
        if cache := next(free, None) or self._add(candidates):
            cache.last_used = self._requests
            if cache.is_worth_using():
                return cache
            cache.lock.release()
        return None

    def forget(self, touched: Mapping[Keying, list[Touched]]) -> None:
        """The keys whose events have changed. Nothing may score meanwhile."""
        for caches in self._held.values():
            for lines in [lines for cache in caches for lines in cache.keys]:
                for change in touched.get(lines.keying, ()):
                    lines.forget(change.codes)

    def _add(self, candidates: Candidates) -> AggregateCache | None:
        if self._requests < self._full_until:
            return None
        counts = dict(zip(candidates.cached, _line_counts(candidates), strict=True))
        nbytes = sum(_line_bytes(it) * count for it, count in counts.items())
        held = self._held
        if _bytes_of(held) + nbytes > MOST_BYTES:
            recent = {
                shape: tuple(it for it in own if it.last_used > self._requests - TERM) for shape, own in held.items()
            }
            self._held = held = {shape: own for shape, own in recent.items() if own}
        if _bytes_of(held) + nbytes > MOST_BYTES:
            self._full_until = self._requests + TERM
            return None
        keys = []
        for cached, count in counts.items():
            part = self._resources[cached.key_part]
            assert isinstance(part, KeyPart)
            keys.append(_Lines(cached, part.keying, self._descriptors, count))
        cache = AggregateCache(keys, nbytes)
        cache.lock.acquire()
        self._held = {**held, candidates: (*held.get(candidates, ()), cache)}
        return cache


def _bytes_of(held: Mapping[Candidates, tuple[AggregateCache, ...]]) -> int:
    return sum(cache.nbytes for caches in held.values() for cache in caches)

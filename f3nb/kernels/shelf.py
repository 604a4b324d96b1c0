"""What `score` remembers of long windows: a shelf of states, which threads take out, move on and put back.

A state that is out belongs to one thread. Another that wants it meanwhile builds its own, so nobody waits for work.
"""

from __future__ import annotations

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import Pointer, address_of, call_at, exchange, free, ints
from f3nb.kernels.jit import INT, inline, kernel, reads, subroutine, writes
from f3nb.kernels.layout import SHELF
from f3nb.kernels.opcodes import ROWS_TYPE, Rows

N_UNIQUE, ENTROPY, QUANTILE, MODE, TOP_K = range(5)
# A shelf's head: the most bytes of states, those in use, and the addresses of `answer` and of each kind's loop.
LIMIT, TAKEN, _LOCK, _CLOCK, ANSWER, SWEEPS = range(6)
# A tag has one set of ways. Each place has a tag, a state, and when that was put there.
_WAYS, _PLACES = 64, 4096
_TAGS, _STATES, _USED = range(SWEEPS + TOP_K + 1, 3 * _PLACES, _PLACES)
SHELF_SIZE = _USED + _PLACES
# A state's head: its bytes, a second allocation that it owns, its key, and where its window lies in the key's events.
BYTES, BODY, KEY, SINCE_AT, UNTIL_AT = range(5)
STATE_HEAD = 5
# The lock is held for a few steps. If its holder was paused, or left behind by a fork, others do without the shelf.
_TRIES = 2**14


class Question(NamedTuple):
    rows: Rows
    kind: int


QUESTION_TYPE = numba.types.NamedTuple([ROWS_TYPE, INT], Question)


@inline
def is_recalled(rows: Rows, kind: int) -> bool:
    """Answers the rows if the call has a shelf. That comes back to the loop, without it, for the short windows."""
    if not rows.texts[SHELF]:
        return False
    call_at(ints(rows.texts[SHELF])[ANSWER], Question(rows, kind))
    return True


@inline
def _lock(shelf: Pointer) -> bool:
    tries = _TRIES
    while tries and exchange(address_of(shelf) + 8 * _LOCK, 1):
        tries -= 1
    return tries > 0


@inline
def _unlock(shelf: Pointer) -> None:
    exchange(address_of(shelf) + 8 * _LOCK, 0)


@inline
def _remove(shelf: Pointer, place: int) -> int:
    state = shelf[_STATES + place]
    shelf[TAKEN] -= ints(state)[BYTES] if state else 0
    shelf[_TAGS + place] = shelf[_STATES + place] = shelf[_USED + place] = 0
    return int(state)


@inline
def discard(state: int) -> None:
    if state:
        free(ints(state)[BODY])
        free(state)


@subroutine
def take(shelf: Pointer, tag: int, since_at: int, until_at: int) -> int:
    """The nearest state with this tag, or 0 if none is near enough to be worth moving.

    It moves back only a little, so that two windows of one key do not pull one state to and fro.
    """
    if not _lock(shelf):
        return 0
    first, length = tag & (_PLACES - _WAYS), until_at - since_at
    nearest, least = -1, length // 4
    for place in range(first, first + _WAYS):
        if shelf[_TAGS + place] == tag and shelf[_STATES + place]:
            state = ints(shelf[_STATES + place])
            left, right = since_at - state[SINCE_AT], until_at - state[UNTIL_AT]
            if abs(left) + abs(right) < least and -min(left, right) <= length // 128:
                nearest, least = place, abs(left) + abs(right)
    found = _remove(shelf, nearest) if nearest >= 0 else 0
    _unlock(shelf)
    return found


@inline
def _oldest(shelf: Pointer, first: int, count: int, since: int) -> int:
    """The place that was used longest ago, or -1. An empty one counts as used at 0."""
    oldest, when = -1, shelf[_CLOCK] + 1
    for place in range(first, first + count):
        if since <= shelf[_USED + place] < when:
            oldest, when = place, shelf[_USED + place]
    return oldest


@subroutine
def put(shelf: Pointer, tag: int, state: int) -> None:
    """Keeps a state if it can, at the cost of those that were used longest ago."""
    while ints(state)[BYTES] <= shelf[LIMIT] and _lock(shelf):
        fits = shelf[TAKEN] + ints(state)[BYTES] <= shelf[LIMIT]
        place = _oldest(shelf, tag & (_PLACES - _WAYS), _WAYS, 0) if fits else _oldest(shelf, 0, _PLACES, 1)
        evicted = _remove(shelf, place)
        if fits:
            shelf[TAKEN] += ints(state)[BYTES]
            shelf[_CLOCK] += 1
            shelf[_TAGS + place], shelf[_STATES + place] = tag, state
            shelf[_USED + place] = shelf[_CLOCK]
        _unlock(shelf)
        discard(evicted)
        if fits:
            return
    discard(state)


@kernel(writes("int64"))
def clear(shelf: NDArray[np.int64]) -> None:
    """Once no thread uses it."""
    for place in range(_PLACES):
        discard(_remove(ints(shelf.ctypes.data), place))


@kernel(writes("int64"), reads("int32"))
def forget(shelf: NDArray[np.int64], keys: NDArray[np.int32]) -> None:
    """The states of keys with these ascending codes, in any index. No thread may use the shelf meanwhile."""
    for place in range(_PLACES):
        if shelf[_STATES + place]:
            key = ints(shelf[_STATES + place])[KEY]
            if np.searchsorted(keys, key) < np.searchsorted(keys, key + 1):
                discard(_remove(ints(shelf.ctypes.data), place))

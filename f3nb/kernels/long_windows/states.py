"""A window's state: its band or tally, and what it takes to move that to another window of the same key.

Appends only insert events, each after those with its time. So times alone tell whether any came among a state's own:
one anchors all but the last few, and those are noted one by one. A correction makes the runtime forget its key's.
"""

from __future__ import annotations

from typing import NamedTuple

from f3nb.kernels.delays import Span, holds, is_delayed
from f3nb.kernels.intrinsics import Pointer, address_of, floats, free, from_bits, integer, ints, reallocate
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import HIGH, TIMES, WHEN
from f3nb.kernels.long_windows import bands, tallies
from f3nb.kernels.long_windows.tallies import CHUNK
from f3nb.kernels.scalars import NULL
from f3nb.kernels.searches import search
from f3nb.kernels.shelf import BODY, BYTES, KEY, SINCE_AT, STATE_HEAD, UNTIL_AT, discard

# What it is of, and its span. Positions count from the key's first event, since segments move.
_STREAM, _IS_BAND, _DETAIL, _LO, _HI, _SINCE, _TIE, _UNTIL = range(STATE_HEAD, STATE_HEAD + 8)
_ANCHOR, _ANCHOR_TIME, _NOTED = range(_UNTIL + 1, _UNTIL + 4)
# Room for a chunk of values, and the times of the last events.
_WORK = _NOTED + 1
_TIMES = _WORK + CHUNK
_MOST_NOTED = 2**14


class Window(NamedTuple):
    stream: Pointer
    key: int
    # The positions of the key's first event, and of the end of its events.
    start: int
    stop: int
    span: Span
    is_band: bool
    # The bits of a band's q, or the address of the descriptor of a tally's weights, or 0.
    detail: int


@inline
def weights_of(window: Window) -> int:
    return int(ints(window.detail)[HIGH] if window.detail and not window.is_band else 0)


@inline
def reach_of(window: Window) -> tuple[int, int]:
    """Where it starts and stops among its key's events. With `known_at`, that is only about so."""
    span = window.span
    end = search(ints(window.stream[TIMES]), span.lo, span.hi, span.until) if is_delayed(window.stream) else span.hi
    return span.lo - window.start, end - window.start


@inline
def _span(lo: int, hi: int, since: int, tie: int, until: int) -> Span:
    return Span(integer(0), integer(0), lo, hi, since, tie, until)


@inline
def _is_in(span: Span, time: int, at: int) -> bool:
    return (at >= span.lo) & (at < span.hi) & holds(span, time, at)


@subroutine
def _apply(state: Pointer, window: Window, first: int, end: int, sign: int, among: Span, but: Span) -> bool:
    """The events from `first` to `end`. With `known_at`, only those among one span's and not the other's."""
    stream, body, work = window.stream, ints(state[BODY]), floats(address_of(state) + 8 * _WORK)
    for at in range(first, end, CHUNK):
        values, length = floats(stream[HIGH] + 8 * at), min(CHUNK, end - at)
        if is_delayed(stream):
            when, wanted = ints(stream[WHEN] + 8 * at), 0
            for i in range(length):
                wanted += _is_in(among, when[i], at + i) & (not _is_in(but, when[i], at + i))
            if not wanted:
                continue
            for i in range(length):
                is_wanted, value = _is_in(among, when[i], at + i) & (not _is_in(but, when[i], at + i)), values[i]
                work[i] = value if is_wanted else NULL
            values = work
        if window.is_band:
            is_good = bands.apply(body, values, length, sign)
        else:
            is_good = tallies.apply(body, values, length, sign, stream, window.start, at, weights_of(window))
        if not is_good:
            return False
    return True


@subroutine
def _apply_difference(state: Pointer, window: Window, sign: int, among: Span, but: Span) -> bool:
    if is_delayed(window.stream):
        return _apply(state, window, among.lo, among.hi, sign, among, but)
    return _apply(state, window, among.lo, min(among.hi, but.lo), sign, among, but) and _apply(
        state, window, max(among.lo, but.hi), among.hi, sign, among, but
    )


@subroutine
def _note(state: Pointer, window: Window) -> None:
    span, start, times = window.span, window.start, ints(window.stream[TIMES])
    state[SINCE_AT], state[UNTIL_AT] = reach_of(window)
    state[_LO], state[_HI], state[_TIE] = span.lo - start, span.hi - start, span.tie - start
    state[_SINCE], state[_UNTIL], state[_NOTED] = span.since, span.until, min(state[_NOTED], (span.hi - span.lo) // 2)
    first = span.hi - state[_NOTED]
    state[_ANCHOR], state[_ANCHOR_TIME] = search(times, start, first, times[first - 1]) - start, times[first - 1]
    for i in range(state[_NOTED]):
        state[_TIMES + i] = times[first + i]


@subroutine
def build(window: Window, is_first_try: bool) -> int:
    """A new state, or 0 if there can be none."""
    stream, span, q = window.stream, window.span, from_bits(window.detail)
    length, nothing = span.hi - span.lo, _span(span.hi, span.hi, span.since, span.tie, span.until)
    noted = 0 if is_delayed(stream) else min(length // 32, _MOST_NOTED)
    address = reallocate(0, 8 * (_TIMES + noted))
    if not address:
        return 0
    state = ints(address)
    state[BODY] = 0
    while True:
        failed = state[BODY]
        if window.is_band:
            state[BODY] = bands.create(floats(stream[HIGH] + 8 * span.lo), length, q, is_first_try)
        else:
            state[BODY] = tallies.create(stream, span.lo, length, weights_of(window), failed)
        free(failed)
        if not state[BODY] or _apply_difference(state, window, integer(1), span, nothing):
            break
    if state[BODY] and window.is_band:
        state[BODY] = bands.settled(state[BODY], q)
    if not state[BODY]:
        discard(address)
        return 0
    state[BYTES], state[_NOTED] = 8 * (_TIMES + noted) + ints(state[BODY])[BYTES], noted
    state[_STREAM], state[KEY] = address_of(stream), window.key
    state[_IS_BAND], state[_DETAIL] = window.is_band, window.detail
    _note(state, window)
    return int(address)


@inline
def _catch_up(state: Pointer, window: Window) -> int:
    """Adds the events that came late among its own. Returns where its own now end, or -1 if that is not known."""
    times, span = ints(window.stream[TIMES]), window.span
    if times[window.start + state[_ANCHOR]] != state[_ANCHOR_TIME]:
        return -1
    at = window.start + state[_HI] - state[_NOTED]
    differences = 0
    for i in range(state[_NOTED]):
        differences += times[at + i] != state[_TIMES + i]
    if not differences:
        return int(at + state[_NOTED])
    first_late = window.stop
    for i in range(state[_NOTED]):
        late = at
        while times[at] != state[_TIMES + i]:
            at += 1
        if late < at and not _apply(state, window, late, at, integer(1), span, span):
            return -1
        first_late, at = min(first_late, late) if late < at else first_late, at + 1
    # A tally has the position of each value's newest event.
    return at if window.is_band or _apply(state, window, first_late, at, integer(0), span, span) else -1


@subroutine
def move(state: Pointer, window: Window) -> bool:
    """Returns whether it is now the window's. If not, it is good for nothing."""
    wanted = address_of(window.stream), window.key, window.is_band, window.detail
    is_own = wanted == (state[_STREAM], state[KEY], state[_IS_BAND] > 0, state[_DETAIL])
    hi = _catch_up(state, window) if is_own else -1
    if hi < 0:
        return False
    old = _span(window.start + state[_LO], hi, state[_SINCE], window.start + state[_TIE], state[_UNTIL])
    if not (
        _apply_difference(state, window, integer(-1), old, window.span)
        and _apply_difference(state, window, integer(1), window.span, old)
    ):
        return False
    _note(state, window)
    return True

"""Answers each long window of an instruction once, from its state, and hands the other rows back to the sweep."""

from __future__ import annotations

import numpy as np

from f3nb.kernels.delays import Span, is_delayed
from f3nb.kernels.families.rankings import k_and_weights, write_scored
from f3nb.kernels.hashing import avalanche
from f3nb.kernels.intrinsics import Pointer, address_of, bits_of, call_at, from_bits, integer, ints, truth
from f3nb.kernels.jit import callee, inline, subroutine
from f3nb.kernels.layout import HOLDS_LISTS, SHELF
from f3nb.kernels.lists import SCORED
from f3nb.kernels.long_windows import bands, states, summaries
from f3nb.kernels.long_windows.states import Window, reach_of, weights_of
from f3nb.kernels.long_windows.summaries import LEADER_SIZE, NEWEST, SCORE, leader_at
from f3nb.kernels.long_windows.tallies import PRESENT
from f3nb.kernels.making import begin, finish, made, room
from f3nb.kernels.opcodes import Rows
from f3nb.kernels.runs import sort_known, span_of
from f3nb.kernels.searches import segment_of
from f3nb.kernels.shelf import (
    BODY,
    ENTROPY,
    MODE,
    N_UNIQUE,
    QUANTILE,
    QUESTION_TYPE,
    SWEEPS,
    TOP_K,
    Question,
    discard,
    put,
    take,
)

# From so many events on it pays to bring equal windows together, and to build a band, since a sweep sorts them all.
# A tally needs more to beat the sweep.
_LONG, _LONG_FOR_TALLIES = 256, 4096
# Candidates with so many times on one key are a backfill in small, and one sweep serves them best.
_MOST_WINDOWS = 32


@inline
def _stream(rows: Rows, row: int) -> Pointer:
    return ints(rows.resources[row * rows.step])


@inline
def _key(rows: Rows, row: int) -> int:
    return int(ints(rows.a)[row] >> 32 if is_delayed(_stream(rows, row)) else ints(rows.a)[row])


@subroutine
def _span(rows: Rows, row: int) -> Span:
    return span_of(rows, row)


@inline
def _is_same(rows: Rows, a: int, b: int) -> bool:
    """Of two rows of one instruction."""
    return bool(
        ints(rows.a)[a] == ints(rows.a)[b] and ints(rows.b)[a] == ints(rows.b)[b] and ints(rows.c)[a] == ints(rows.c)[b]
    )


@inline
def _with(rows: Rows, n: int, out: int) -> Rows:
    return Rows(n, out, rows.a, rows.b, rows.c, rows.d, rows.resources, rows.step, rows.texts)


@inline
def _sweep(rows: Rows, kind: int) -> None:
    shelf, rows.texts[SHELF] = rows.texts[SHELF], 0
    call_at(ints(shelf)[SWEEPS + kind], rows)
    rows.texts[SHELF] = shelf


@subroutine
def _read(body: Pointer, window: Window, kind: int, k: int, rows: Rows, chain: Pointer) -> tuple[bool, int]:
    """Whether the band or tally can tell, and the result's bits."""
    if kind == QUANTILE:
        is_held, value = bands.quantile(body, from_bits(window.detail))
        return is_held, bits_of(value)
    if kind in (N_UNIQUE, ENTROPY):
        return True, bits_of(float(body[PRESENT]) if kind == N_UNIQUE else summaries.entropy(body))
    work = np.empty(2 * LEADER_SIZE * k, np.int64)
    leaders = ints(work.ctypes.data)
    found = summaries.rank(body, window.stream, window.start, window.span, weights_of(window), k, leaders)
    result = window.start + work[NEWEST] if found > 0 else -1
    if kind == TOP_K and found >= 0:
        elements = room(rows, chain, SCORED * found)
        for i in range(found):
            leader = leader_at(leaders, i)
            write_scored(elements, i, window.stream, window.start + leader[NEWEST], from_bits(leader[SCORE]))
        result = bits_of(made(chain, found, SCORED))
    work[0] = 0  # Only a pointer to it was used above, so it would otherwise be freed too early.
    return found >= 0, result


@subroutine
def _recall(rows: Rows, row: int, kind: int, chain: Pointer) -> tuple[bool, int]:
    """Whether a state can tell, and the result's bits."""
    shelf, stream, key = ints(rows.texts[SHELF]), _stream(rows, row), _key(rows, row)
    span = _span(rows, row)
    if stream[HOLDS_LISTS] or span.hi - span.lo < (_LONG if kind == QUANTILE else _LONG_FOR_TALLIES):
        return False, 0
    k, detail = k_and_weights(ints(rows.d)[row]) if kind in (MODE, TOP_K) else (0, 0)
    detail, (start, stop) = ints(rows.d)[row] if kind == QUANTILE else detail, segment_of(stream, key)
    window = Window(stream, key, start, stop, span, kind == QUANTILE, detail)
    tag = avalanche(avalanche(avalanche(address_of(stream) + window.is_band) + key) + detail)
    state = take(shelf, tag, *reach_of(window))
    if state and not states.move(ints(state), window):
        discard(state)
        state = 0
    for attempt in range(0 if state else 1, 3):
        state = states.build(window, truth(attempt == 1)) if attempt else state
        if not state:
            break
        is_told, result = _read(ints(ints(state)[BODY]), window, kind, k, rows, chain)
        if is_told:
            put(shelf, tag, state)
            return True, result
        discard(state)
    return False, 0


@inline
def _in_order(rows: Rows, places: Pointer, order: Pointer, spare: Pointer) -> Pointer:
    """The rows by key and time. On a single row they are alike instructions, which come by stream."""
    delayed = is_delayed(_stream(rows, 0))
    for row in range(rows.n):
        places[row] = row if rows.step else ints(rows.a)[row] if delayed else ints(rows.b)[row] + ints(rows.c)[row]
    return sort_known(places, rows.n, order, spare)[0]


@inline
def _same_key(rows: Rows, order: Pointer, first: int) -> tuple[int, int]:
    """Where the rows end that have the key of the first, and how many windows they have."""
    end, windows = first + 1, 1
    while end < rows.n and not rows.step and _key(rows, order[end]) == _key(rows, order[first]):
        end, windows = end + 1, windows + (not _is_same(rows, order[end - 1], order[end]))
    return end, windows


def _answer(question: Question) -> None:
    rows, kind = question
    n, longest = rows.n, 0
    for row in range(n):
        span = _span(rows, row)
        longest = max(longest, span.hi - span.lo)
    if longest < _LONG:
        _sweep(rows, kind)
        return
    work = np.zeros((10, n), np.int64)
    results, left, operands = work[0], work[1], work[5:]
    order = _in_order(rows, ints(work[2].ctypes.data), ints(work[3].ctypes.data), ints(work[4].ctypes.data))
    # The sweep will make the block of this slot, so these lists get that of an address just beside it.
    chain = begin(_with(rows, n, rows.out + 1)) if kind == TOP_K else ints(0)
    first = count = integer(0)
    while first < n:
        (end, windows), is_told, result = _same_key(rows, order, first), False, 0
        for i in range(first, end):
            row = order[i]
            if i == first or not _is_same(rows, order[i - 1], row):
                is_told, result = _recall(rows, row, kind, chain) if windows <= _MOST_WINDOWS else (False, 0)
            results[row], left[count], count = result, row, count + (not is_told)
        first = end
    if kind == TOP_K:
        finish(_with(rows, n, integer(results.ctypes.data)), chain)
    for i in range(count):
        row = left[i]
        operands[0, i], operands[1, i], operands[2, i] = ints(rows.a)[row], ints(rows.b)[row], ints(rows.c)[row]
        operands[3, i] = 0 if kind in (N_UNIQUE, ENTROPY) else ints(rows.d)[row]
        operands[4, i] = rows.resources[row * rows.step]
    if count:
        a = integer(operands.ctypes.data)
        _sweep(
            Rows(count, rows.out, a, a + 8 * n, a + 16 * n, a + 24 * n, ints(a + 32 * n), rows.step, rows.texts), kind
        )
    for i in range(count):
        results[left[i]] = ints(rows.out)[i]
    for row in range(n):
        ints(rows.out)[row] = results[row]


answer = callee(_answer, QUESTION_TYPE)

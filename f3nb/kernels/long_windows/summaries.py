"""The entropy and the leading values of a tally. Only the blocks that changed since the last time are read again."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.delays import Span, holds, is_delayed
from f3nb.kernels.exact_sums import rounded
from f3nb.kernels.families.rankings import is_newer
from f3nb.kernels.families.sweeps import entropy_of, entropy_weight
from f3nb.kernels.intrinsics import WIDTH, Pointer, address_of, bits_of, from_bits, integer, ints, octets
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import WHEN
from f3nb.kernels.long_windows.tallies import (
    BLOCK,
    DIGITS,
    EVENT,
    FRESH,
    IS_SUMMARISED,
    LOWEST,
    SLOTS,
    SUMMARIES,
    SUMMARY_SIZE,
    SUMS,
    TABLE,
    TOTAL,
    last_seen,
    merit_at,
)
from f3nb.kernels.scalars import NULL

# A leader: the bits of its score, its newest event, and its slot or block. A block's summary starts with its leader.
SCORE, NEWEST, _PLACE = range(3)
LEADER_SIZE = 3
_MOST, _COARSE, _FINE = range(LEADER_SIZE, LEADER_SIZE + 3)
# The bits of a block's byte.
_HAS_WEIGHTS, _HAS_LEADER = 1, 2
# The counts below this are weighed together.
_SMALL = 7
# How often the leaders are chosen again, before building the tally anew is the better bet.
_ROUNDS = 4


@inline
def _summary(tally: Pointer, block: int) -> Pointer:
    return ints(tally[SUMMARIES] + 8 * SUMMARY_SIZE * block)


@inline
def _merit(tally: Pointer, block: int, word: int) -> int:
    """0 for the words that are keys, so that one vector loop can read all of a block."""
    return int(ints(tally[TABLE] + 16 * BLOCK * block)[word] & -(word // WIDTH & 1))


@inline
def _weigh(tally: Pointer, block: int, weights: NDArray[np.int64]) -> None:
    # A byte for each small count, with how many slots have it. That of 0 may spill into that of 1, but neither weighs.
    often = most = coarse = fine = 0
    for word in range(2 * BLOCK):
        count = _merit(tally, block, word) >> 32
        often, most = often + (1 << 8 * min(count, _SMALL)), max(most, count)
    for count in range(2, _SMALL):
        slots = often >> 8 * count & 0xFF
        coarse, fine = coarse + slots * weights[count, 0], fine + slots * weights[count, 1]
    for slot in range(BLOCK * block, BLOCK * (block + 1) if most >= _SMALL else 0):
        count = ints(tally[TABLE])[merit_at(slot)] >> 32
        if count >= _SMALL:
            weight = entropy_weight(count)
            coarse, fine = coarse + weight[0], fine + weight[1]
    summary = _summary(tally, block)
    summary[_MOST], summary[_COARSE], summary[_FINE] = most, coarse, fine
    octets(tally[FRESH])[block] |= _HAS_WEIGHTS


@subroutine
def entropy(tally: Pointer) -> float:
    weights, tally[IS_SUMMARISED] = np.empty((_SMALL, 2), np.int64), 1
    for count in range(_SMALL):
        weights[count, 0], weights[count, 1] = entropy_weight(count)
    most = coarse = fine = 0
    for block in range(tally[SLOTS] // BLOCK):
        if not octets(tally[FRESH])[block] & _HAS_WEIGHTS:
            _weigh(tally, block, weights)
        summary = _summary(tally, block)
        most, coarse, fine = max(most, summary[_MOST]), coarse + summary[_COARSE], fine + summary[_FINE]
    return entropy_of(tally[TOTAL], most, coarse, fine) if tally[TOTAL] else NULL


@inline
def _score(tally: Pointer, slot: int) -> float:
    if tally[DIGITS]:
        return rounded(ints(tally[SUMS] + 8 * tally[DIGITS] * slot), tally[LOWEST], tally[DIGITS])
    return float(ints(tally[TABLE])[merit_at(slot)] >> 32)


@inline
def _beats(stream: Pointer, start: int, score: float, newest: int, leader: Pointer) -> bool:
    rival = from_bits(leader[SCORE])
    return score > rival or (score == rival and is_newer(stream, start + newest, start + leader[NEWEST]))


@inline
def _write(leader: Pointer, score: float, newest: int, place: int) -> None:
    leader[SCORE], leader[NEWEST], leader[_PLACE] = bits_of(score), newest, place


@inline
def leader_at(leaders: Pointer, i: int) -> Pointer:
    return ints(address_of(leaders) + 8 * LEADER_SIZE * i)


@subroutine
def _sink(stream: Pointer, start: int, heap: Pointer, size: int, score: float, newest: int, place: int) -> None:
    """Replaces the top of a heap, which is its weakest."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        weaker = leader_at(heap, child)
        if child + 1 < size and _beats(
            stream, start, from_bits(weaker[SCORE]), weaker[NEWEST], leader_at(heap, child + 1)
        ):
            child, weaker = child + 1, leader_at(heap, child + 1)
        if not _beats(stream, start, score, newest, weaker):
            break
        _write(leader_at(heap, at), from_bits(weaker[SCORE]), weaker[NEWEST], weaker[_PLACE])
        at = child
    _write(leader_at(heap, at), score, newest, place)


@inline
def _offer(stream: Pointer, start: int, heap: Pointer, size: int, k: int, score: float, newest: int, place: int) -> int:
    """To a heap of the best k. Returns its new size."""
    if size == k:
        if _beats(stream, start, score, newest, heap):
            _sink(stream, start, heap, size, score, newest, place)
        return size
    at = size
    while at and not _beats(stream, start, score, newest, leader_at(heap, (at - 1) >> 1)):
        parent = leader_at(heap, (at - 1) >> 1)
        _write(leader_at(heap, at), from_bits(parent[SCORE]), parent[NEWEST], parent[_PLACE])
        at = (at - 1) >> 1
    _write(leader_at(heap, at), score, newest, place)
    return size + 1


@subroutine
def _offer_block(tally: Pointer, block: int, stream: Pointer, start: int, heap: Pointer, size: int, k: int) -> int:
    for slot in range(BLOCK * block, BLOCK * (block + 1)):
        # Most counts are too low, which is easier to foresee than whether a slot is empty.
        least = int(from_bits(heap[SCORE])) if size == k and not tally[DIGITS] else 1
        merit = ints(tally[TABLE])[merit_at(slot)]
        if merit >> 32 >= least:
            size = _offer(stream, start, heap, size, k, _score(tally, slot), merit & EVENT, slot)
    return size


@inline
def _find_leader(tally: Pointer, block: int, stream: Pointer, start: int) -> None:
    summary, best = _summary(tally, block), 0
    if tally[DIGITS] or is_delayed(stream):
        is_empty = not _offer_block(tally, block, stream, start, summary, integer(0), integer(1))
    else:
        for word in range(2 * BLOCK):
            best = max(best, _merit(tally, block, word))
        _write(summary, float(best >> 32), best & EVENT, 0)
        is_empty = best <= EVENT
    if is_empty:
        summary[SCORE] = bits_of(NULL)
    octets(tally[FRESH])[block] |= _HAS_LEADER


@subroutine
def _choose(tally: Pointer, stream: Pointer, start: int, k: int, leaders: Pointer) -> int:
    """The best k lie in the k blocks with the best leaders."""
    blocks, chosen, found = leader_at(leaders, k), integer(0), integer(0)
    for block in range(tally[SLOTS] // BLOCK):
        if not octets(tally[FRESH])[block] & _HAS_LEADER:
            _find_leader(tally, block, stream, start)
        summary = _summary(tally, block)
        if not math.isnan(from_bits(summary[SCORE])):
            chosen = _offer(stream, start, blocks, chosen, k, from_bits(summary[SCORE]), summary[NEWEST], block)
    for i in range(chosen - 1, -1, -1):
        found = _offer_block(tally, leader_at(blocks, i)[_PLACE], stream, start, leaders, found, k)
    for size in range(found - 1, 0, -1):
        last = leader_at(leaders, size)
        score, newest, slot = from_bits(last[SCORE]), last[NEWEST], last[_PLACE]
        _write(last, from_bits(leaders[SCORE]), leaders[NEWEST], leaders[_PLACE])
        _sink(stream, start, leaders, size, score, newest, slot)
    return int(found)


@subroutine
def rank(tally: Pointer, stream: Pointer, start: int, span: Span, weights: int, k: int, leaders: Pointer) -> int:
    """Lists the best values, in room for 2k leaders. Returns how many, or -1 if the tally cannot tell.

    Where a window's end has moved back, a slot's newest event may be one that has left. That only flatters the slot,
    so it is looked into only if the slot leads.
    """
    tally[IS_SUMMARISED] = 1
    for _ in range(_ROUNDS):
        found, is_sure = _choose(tally, stream, start, k, leaders), True
        for i in range(found):
            slot, at = leader_at(leaders, i)[_PLACE], start + leader_at(leaders, i)[NEWEST]
            if is_delayed(stream):
                if not (span.lo <= at < span.hi and holds(span, ints(stream[WHEN])[at], at)):
                    return -1
                continue
            seen = last_seen(tally, slot, stream, span.lo, min(at + 1, span.hi), weights)
            if seen != at:
                ints(tally[TABLE])[merit_at(slot)] += seen - at
                octets(tally[FRESH])[slot // BLOCK], is_sure = 0, False
        if is_sure:
            return found
    return -1

"""Keeping the aggregates of candidates' keys from one request to the next.

A cache has a line for each of some keys. An aggregate holds for as long as neither edge of its window passes an event,
so a line has, for each bound, the range of edges that find the same event. What no longer holds is computed again by
the usual loops, so a cached value has the bits of a new one.
"""

from __future__ import annotations

import numpy as np

from f3nb.kernels.intrinsics import Pointer, call_at, int32s, ints, lowest_bit, pick
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import DESCRIPTOR_SIZE, TIMES
from f3nb.kernels.opcodes import INSTRUCTION_SIZE, NONE, OPCODE, OUT, RESOURCE, VALUE, A, B, Rows, loop
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.kernels.searches import segment_of

# A cache's fields. CODE has the bounds first, and in VALUE a number that is equal for those that can run as one loop.
CODE, INSTRUCTIONS, BOUNDS, KEY_SLOT, LINES, LINE_SIZE, LINE_COUNT = range(7)
# For each line, its key's code plus two or else 0, and the last turn that used it.
TAGS, CLAIMS, TURN = range(7, 10)
# The addresses of `opcodes.LOOPS`, of the binding's descriptors, and of what it reads of the request's single row.
LOOPS_AT, DESCRIPTORS_AT, SHARED_AT = range(10, 13)
# How many instructions it has run, and how many the candidates needed.
RUN, NEEDED = range(13, 15)
CACHE_SIZE = 15
# A line has the results, the key, the bounds' first edges, their last edges, the bounds, and any other positions.
# An operand is one of its slots, or this minus a place among the shared values.
IN_SHARED = NONE - 1

_BATCH = 128
# The columns of a batch. The first five are a loop's slots.
_OPERANDS, _STREAM, _TARGET, _COLUMNS = 1, 5, 6, 7


@loop()
def refresh(rows: Rows) -> None:
    """Gives the address of each key's line, once that is up to date. There must be no fewer lines than rows."""
    cache, lines, keys = ints(ints(rows.b)[0]), ints(rows.out), ints(rows.a)
    code, shared, bounds = int32s(cache[CODE]), ints(cache[SHARED_AT]), cache[BOUNDS]
    work = np.empty(_COLUMNS * _BATCH + bounds + cache[LINE_SIZE], np.int64)
    batch = int(np.int64(work.ctypes.data))
    edges, stale = ints(batch + 8 * _COLUMNS * _BATCH), ints(batch + 8 * (_COLUMNS * _BATCH + bounds))
    for bound in range(bounds):
        edges[bound] = shared[IN_SHARED - code[INSTRUCTION_SIZE * bound + B]]
    cache[TURN] += 1
    cache[NEEDED] += rows.n * cache[INSTRUCTIONS]
    spare = cache[LINE_COUNT] - 1
    # Each slot gets a word of `stale`, with a bit for each of 64 rows.
    for first in range(0, rows.n, 64):
        for slot in range(cache[LINE_SIZE]):
            stale[slot] = 0
        for row in range(min(64, rows.n - first)):
            key, tags, claims = keys[first + row], ints(cache[TAGS]), ints(cache[CLAIMS])
            number = (key + 1) % cache[LINE_COUNT]
            is_new, is_claimed = tags[number] != key + 2, claims[number] == cache[TURN]
            if is_new and is_claimed:  # By another key of this request, so this one borrows a line.
                while claims[spare] == cache[TURN]:
                    spare -= 1
                number = spare
            tags[number], claims[number] = 0 if is_new and is_claimed else key + 2, cache[TURN]
            lines[first + row] = line = cache[LINES] + 8 * cache[LINE_SIZE] * number
            if is_new:
                ints(line)[cache[KEY_SLOT]] = key
                stale[cache[KEY_SLOT]] |= 1 << row
            elif not is_claimed:
                _mark_moved(cache, line, edges, stale, row)
        _mark_to_run(cache, stale)
        _run_marked(cache, ints(rows.out + 8 * first), stale, batch, rows.texts)
    work[0] = 0  # Only its address was used above, so it would otherwise be freed too early.


@inline
def _mark_moved(cache: Pointer, line: int, edges: Pointer, stale: Pointer, row: int) -> None:
    bounds, after_key = cache[BOUNDS], cache[KEY_SLOT] + 1
    firsts, lasts = ints(line + 8 * after_key), ints(line + 8 * (after_key + bounds))
    for bound in range(bounds):
        has_moved = (edges[bound] < firsts[bound]) | (edges[bound] > lasts[bound])
        stale[after_key + 2 * bounds + bound] |= has_moved << row


@inline
def _mark_to_run(cache: Pointer, stale: Pointer) -> None:
    """What reads a stale slot, and then the positions that it needs: a stream may have moved since they were found."""
    code, end = int32s(cache[CODE]), INSTRUCTION_SIZE * cache[INSTRUCTIONS]
    for at in range(0, end, INSTRUCTION_SIZE):
        for field in range(A, A + 4):
            if code[at + field] >= 0:
                stale[code[at + OUT]] |= stale[code[at + field]]
    for at in range(end - INSTRUCTION_SIZE, -1, -INSTRUCTION_SIZE):
        for field in range(A, A + 4 if stale[code[at + OUT]] else A):
            if code[at + field] > cache[KEY_SLOT]:
                stale[code[at + field]] |= stale[code[at + OUT]]


@inline
def _run_marked(cache: Pointer, lines: Pointer, stale: Pointer, batch: int, texts: Pointer) -> None:
    code, count, shared, n = int32s(cache[CODE]), cache[INSTRUCTIONS], ints(cache[SHARED_AT]), 0
    for position in range(count):
        at = INSTRUCTION_SIZE * position
        rows = stale[code[at + OUT]]
        first = n
        while rows:
            ints(batch)[_TARGET * _BATCH + n] = lines[lowest_bit(rows)]
            rows, n = rows & (rows - 1), n + 1
        if n > first:
            targets, streams = ints(batch + 8 * _TARGET * _BATCH), ints(batch + 8 * _STREAM * _BATCH)
            for field in range(4):
                slot, operands = code[at + A + field], ints(batch + 8 * (_OPERANDS + field) * _BATCH)
                for i in range(first, first if slot == NONE else n):
                    operands[i] = ints(targets[i])[slot] if slot >= 0 else shared[IN_SHARED - slot]
            for i in range(first, n):
                targets[i] += 8 * code[at + OUT]
                streams[i] = cache[DESCRIPTORS_AT] + 8 * DESCRIPTOR_SIZE * code[at + RESOURCE]
        is_last = position + 1 == count or code[at + VALUE] != code[at + INSTRUCTION_SIZE + VALUE]
        if n > _BATCH - 64 or (n and is_last):
            _run_batch(cache, code[at + OPCODE], n, batch, position < cache[BOUNDS], texts)
            n = 0


@inline
def _run_batch(cache: Pointer, op: int, n: int, batch: int, are_bounds: bool, texts: Pointer) -> None:
    a, b, c, d = batch + 8 * _BATCH, batch + 16 * _BATCH, batch + 24 * _BATCH, batch + 32 * _BATCH
    results, streams, targets = ints(batch), ints(batch + 8 * _STREAM * _BATCH), ints(batch + 8 * _TARGET * _BATCH)
    call_at(ints(cache[LOOPS_AT])[op], Rows(n, batch, a, b, c, d, streams, np.int64(1), texts))
    cache[RUN] += n
    for i in range(n):
        ints(targets[i])[0] = results[i]
    for i in range(n if are_bounds else 0):
        stream, at = ints(streams[i]), results[i]
        (start, stop), times = segment_of(stream, ints(a)[i]), ints(stream[TIMES])
        ints(targets[i] - 16 * cache[BOUNDS])[0] = pick(at > start, times[max(at - 1, 0)] + 1, EARLIEST)
        ints(targets[i] - 8 * cache[BOUNDS])[0] = pick(at < stop, times[at], LATEST)

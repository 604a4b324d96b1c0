"""Where a key's current session starts. A block without a long pause is crossed in one step."""

from __future__ import annotations

import numpy as np

from f3nb.kernels.delays import BLOCK_TIMES, block_at, delayed_span, is_delayed, largest_block
from f3nb.kernels.intrinsics import WIDTH, Pointer, integer, ints
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import EARLIEST_TREE, GAP_TREE, LATEST_TREE, TIMES, WHEN
from f3nb.kernels.opcodes import Resource, each_row
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.kernels.trees import builds


@inline
def _pause(earlier: int, later: int) -> int:
    """Zero if they are the other way round."""
    return int(integer(min(np.uint64(later - earlier), np.uint64(LATEST)))) if later > earlier else 0


@builds(GAP_TREE)
def _summarise(stream: Pointer, at: int, block: int, is_lowest: bool, texts: Pointer) -> None:
    """No two of the block's events that follow each other in time are further apart than this."""
    starts = ints(stream[WHEN if is_lowest else EARLIEST_TREE])
    ends = ints(stream[WHEN if is_lowest else LATEST_TREE])
    widest = 0
    for i in range(at, at + WIDTH):
        before = EARLIEST
        for other in range(at, at + WIDTH):
            before = max(before, ends[other] if starts[other] < starts[i] else EARLIEST)
        widest = max(widest, 0 if before == EARLIEST else _pause(before, starts[i]))
        widest = max(widest, 0 if is_lowest else ints(stream[GAP_TREE])[i])
    ints(stream[GAP_TREE])[block] = widest


@each_row(trees=(*BLOCK_TIMES, GAP_TREE))
def session_start(key: int, stop: int, now: int, gap: int, stream: Resource) -> int:
    """The time of its first event, or else the request's. `stop` is where the events end that the request may see."""
    span = delayed_span(stream, key << 32 | stop, integer(EARLIEST), integer(LATEST))
    start, known, when = now, ints(stream[TIMES]), ints(stream[WHEN])
    while True:
        at, before = stop, start
        while at > span.lo and _pause(known[at - 1], start) <= gap:
            size = largest_block(span, at, at - span.lo)
            while size > 1:
                block = block_at(span, at - size, size)
                earliest, latest = ints(stream[EARLIEST_TREE])[block], ints(stream[LATEST_TREE])[block]
                if earliest >= start or _pause(latest, start) > gap:
                    break
                if ints(stream[GAP_TREE])[block] <= gap:
                    start = earliest
                    break
                size >>= 3
            if size == 1 and _pause(when[at - 1], start) <= gap:
                start = min(start, when[at - 1])
            at -= size
        # An event that became known late may have come within reach only after it was passed.
        if start == before or not is_delayed(stream):
            return start

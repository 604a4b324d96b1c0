"""Making lists. An instruction puts those of all its rows into one block of offsets and values, which grows to fit.

A block belongs to the slot that has its codes. In the buffer it is freed when that slot next gets lists, so a list
lives as long as any other value. The blocks of full columns are left for the runtime to keep or free.

Once the blocks have used up LIST_ROOM, all further lists are null, and the runtime raises. An error that was raised
here would leak every array that the interpreter holds.
"""

from __future__ import annotations

from f3nb.kernels.intrinsics import Pointer, address_of, floats, free, integer, ints, reallocate
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import BUFFER_END, BUFFER_START, IN_BUFFER, IN_COLUMNS, LIST_ROOM
from f3nb.kernels.lists import IS_MADE, KIND_SHIFT
from f3nb.kernels.opcodes import Rows
from f3nb.kernels.scalars import NULL

# A block's head: the next block of its chain, its slot's address, its bytes, those in use, its lists so far, and
# whether it takes no more.
NEXT, SLOT, SIZE, _USED, _COUNT, _IS_FULL = range(6)
HEAD = 6
_FIRST_ROOM = 1024
_FOR_GOOD = -(2**62)


@inline
def _resize(state: Pointer, chain: Pointer, block: int, size: int) -> Pointer:
    """Of the first block of a chain, or of a new one if that is 0."""
    state[LIST_ROOM] -= size - (ints(block)[SIZE] if block else 0)
    state[LIST_ROOM] = state[LIST_ROOM] if state[LIST_ROOM] >= 0 else _FOR_GOOD
    moved = reallocate(block, size)
    if not moved:
        raise MemoryError("The lists of these rows do not fit in memory. Ask for shorter ones, or for fewer rows.")
    if not block:
        ints(moved)[NEXT] = chain[0]
    ints(moved)[SIZE], ints(moved)[_IS_FULL], chain[0] = size, state[LIST_ROOM] < 0, moved
    return ints(moved)


@subroutine
def begin(rows: Rows) -> Pointer:
    """Starts the instruction's block. Returns its chain, of which it stays the first."""
    state = rows.texts
    is_buffered = state[BUFFER_START] <= rows.out < state[BUFFER_END]
    link = chain = ints(address_of(state) + 8 * (IN_BUFFER if is_buffered else IN_COLUMNS))
    while is_buffered and link[0]:
        old = ints(link[0])
        if old[SLOT] == rows.out:
            link[0] = old[NEXT]
            state[LIST_ROOM] += old[SIZE]
            free(address_of(old))
            break
        link = old
    used = 8 * (HEAD + rows.n + 1)
    block = _resize(state, chain, integer(0), used + _FIRST_ROOM)
    block[SLOT], block[_USED], block[_COUNT] = rows.out, used, 0
    return chain


@subroutine
def _grow(state: Pointer, chain: Pointer, needed: int) -> None:
    _resize(state, chain, chain[0], needed + max(min(needed, state[LIST_ROOM] - needed + ints(chain[0])[SIZE]), 0))


@inline
def room(rows: Rows, chain: Pointer, size: int) -> Pointer:
    """Where the next list's elements go, with room for this many bytes."""
    needed = ints(chain[0])[_USED] + size
    if needed > ints(chain[0])[SIZE]:
        _grow(rows.texts, chain, needed)
    return floats(chain[0] + ints(chain[0])[_USED])


@inline
def made(chain: Pointer, length: int, kind: int) -> float:
    """Ends the list in `room`. Returns what stands for it in the slot, until `finish` knows where the block stays."""
    block = ints(chain[0])
    if block[_IS_FULL]:
        return NULL
    block[HEAD + block[_COUNT]] = block[_USED] | kind << KIND_SHIFT | IS_MADE
    block[_USED] += length * kind
    block[_COUNT] += 1
    return -float(block[_COUNT])


@subroutine
def finish(rows: Rows, chain: Pointer) -> None:
    block, out = ints(chain[0]), floats(rows.out)
    if address_of(chain) == address_of(rows.texts) + 8 * IN_COLUMNS:
        block = _resize(rows.texts, chain, chain[0], block[_USED])
    block[HEAD + block[_COUNT]] = block[_USED]
    for i in range(block[_COUNT] + 1):
        block[HEAD + i] += address_of(block)
    before_first = float(address_of(block) + 8 * (HEAD - 1))
    for i in range(rows.n):
        out[i] = before_first - 8 * out[i] if out[i] < 0 else out[i]

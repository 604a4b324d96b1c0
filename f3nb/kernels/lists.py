"""Reading lists. A slot holds one as its code, a float, so whatever passes values on passes lists without a copy.

The code is the address of an offset. The list's elements lie from there to the next offset, and offsets are addresses
too, so a column is read where it is stored. Above its address an offset has the list's kind, which is the size of an
element in bytes.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.intrinsics import (
    WIDTH,
    Pointer,
    float32s,
    floats,
    from_bits,
    int16s,
    integer,
    ints,
    lowest_bit,
    octets,
    prefetch,
)
from f3nb.kernels.jit import INT, inline, kernel, reads, subroutine, writes
from f3nb.kernels.scalars import NULL, clean

# A pair is a high and a low part, and a scored element has its score after those. Text is its code.
INT8, FLOAT16, FLOAT32, FLOAT64, PAIR, SCORED, UINT8 = 1, 2, 4, 8, 16, 24, 33
KIND_SHIFT = 56
ADDRESS = 2**KIND_SHIFT - 1
# Set in the offset of a list that an instruction made, and which may go when its slot is next written.
IS_MADE = 2**62
MOST_PREFETCHED = 1024


@inline
def place_of(code: float) -> tuple[int, int, int]:
    """The address of the elements, how many there are, and their kind. A null list has none."""
    if math.isnan(code):
        return 0, 0, FLOAT64
    offsets = ints(int(code))
    start, kind = offsets[0] & ADDRESS, offsets[0] >> KIND_SHIFT & 63
    length = (offsets[1] & ADDRESS) - start >> lowest_bit(kind)
    return start, length // 3 if kind == SCORED else length, kind


@inline
def length_of(code: float) -> int:
    return place_of(code)[1]


@inline
def fetch(code: float) -> None:
    """Asks for the first elements."""
    start, length, kind = place_of(code)
    for line in range(start & -64, start + min(length * (kind & 31), MOST_PREFETCHED), 64):
        prefetch(line)


@subroutine
def room_for(codes: Pointer, count: int) -> int:
    """How many floats hold the longest of these lists, with room for a vector load past its end."""
    longest = changes = 0
    for i in range(1, count):
        changes += codes[i] != codes[i - 1]
    for i in range(count if changes else 0):
        prefetch(int(codes[i]) if codes[i] > 0 else 0)
    for i in range(count if changes else min(count, 1)):
        if not i or codes[i] != codes[i - 1]:
            longest = max(longest, length_of(codes[i]))
    return longest + WIDTH


@inline
def steadier_first(a: Pointer, b: Pointer, count: int) -> tuple[Pointer, Pointer]:
    """Of two slots, first the one whose list changes less often from row to row."""
    lead = 0
    for i in range(1, count):
        lead += (a[i] != a[i - 1]) - (b[i] != b[i - 1])
    return (b, a) if lead > 0 else (a, b)


@inline
def same_until(codes: Pointer, start: int, count: int) -> int:
    """The end of the rows from this one on that have its list. A null stands alone."""
    stop = start + 1
    while stop + 2 * WIDTH <= count:
        same = True
        for i in range(2 * WIDTH):
            same &= codes[stop + i] == codes[start]
        if not same:
            break
        stop += 2 * WIDTH
    while stop < count and codes[stop] == codes[start]:
        stop += 1
    return stop


@inline
def _from_half(bits: int) -> float:
    magnitude = from_bits((bits & 0x7FFF) << 42) * 2.0**1008
    return NULL if bits & 0x7C00 == 0x7C00 else (0.0 - magnitude if bits < 0 else magnitude)


@subroutine
def widen(start: int, count: int, kind: int, highs: Pointer) -> None:
    """Copies elements as float64."""
    if kind == FLOAT32:
        for i in range(count):
            highs[i] = clean(float(np.float64(float32s(start)[i])))
    elif kind == FLOAT64:
        for i in range(count):
            highs[i] = clean(floats(start)[i])
    elif kind == FLOAT16:
        for i in range(count):
            highs[i] = _from_half(integer(int16s(start)[i]))
    elif kind & 31 == 1:
        sign = 128 if kind == INT8 else 0
        for i in range(count):
            highs[i] = (integer(octets(start)[i]) ^ sign) - sign
    else:
        for i in range(count):
            highs[i] = floats(start + kind * i)[0]


@inline
def low_at(start: int, kind: int, at: int) -> float:
    if PAIR <= kind <= SCORED:
        return float(floats(start + kind * at)[1])
    return 2.0**-23 if kind == FLOAT32 else 2.0**-10 if kind == FLOAT16 else 0.0


@inline
def read_highs(code: float, highs: Pointer) -> int:
    """Returns how many there are."""
    start, length, kind = place_of(code)
    widen(start, length, kind, highs)
    return length


@subroutine
def read_parts(code: float, highs: Pointer, lows: Pointer) -> int:
    start, length, kind = place_of(code)
    widen(start, length, kind, highs)
    for i in range(length):
        lows[i] = low_at(start, kind, i)
    return length


@kernel(reads("float64"), writes("int64"))
def list_offsets(codes: NDArray[np.float64], offsets: NDArray[np.int64]) -> bool:
    """Where each list's elements will start, and the last one's end. Returns whether any has low parts."""
    offsets[0], has_lows = 0, False
    for i in range(len(codes)):
        _, length, kind = place_of(codes[i])
        offsets[i + 1], has_lows = offsets[i] + length, has_lows | (PAIR <= kind <= SCORED)
    return has_lows


@kernel(reads("float64"), INT, writes("float64"))
def copy_lists(codes: NDArray[np.float64], part: int, values: NDArray[np.float64]) -> None:
    """One list after another: the elements' high parts (0), their low parts (1) or their scores (2)."""
    target = integer(values.ctypes.data)
    for code in codes:
        start, length, kind = place_of(code)
        if not part or PAIR <= kind <= SCORED:
            widen(start + 8 * part, length, kind, floats(target))
        else:
            for i in range(length):
                floats(target)[i] = low_at(start, kind, i)
        target += 8 * length

"""One quantile of a window, from a band: the few values around it in order, and how many lie before those.

A band is built by selection, which takes linear time. It serves until the quantile drifts out of it.
"""

from __future__ import annotations

import math

from f3nb.kernels.families.sweeps import interpolated, quantile_places
from f3nb.kernels.intrinsics import Pointer, address_of, floats, free, integer, ints, reallocate
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.scalars import NULL
from f3nb.kernels.selecting import STACK_SIZE, scattered, sort_part
from f3nb.kernels.shelf import BYTES

# The window's values, those before the band, and those in it. Until it is settled, it takes all from _LEAST to _MOST.
_TOTAL, _BEFORE, _COUNT, _ROOM, _IS_SETTLED, _LEAST, _MOST = range(BYTES + 1, BYTES + 8)
_STACK = _MOST + 1
_VALUES = _STACK + STACK_SIZE
_SAMPLE = 1024


@inline
def _values(band: Pointer) -> Pointer:
    return floats(address_of(band) + 8 * _VALUES)


@subroutine
def _allocate(room: int) -> int:
    size = 8 * (_VALUES + room + 1)
    address = reallocate(0, size)
    if address:
        band = ints(address)
        band[BYTES], band[_ROOM] = size, room
        band[_TOTAL] = band[_BEFORE] = band[_COUNT] = band[_IS_SETTLED] = 0
        floats(address)[_LEAST], floats(address)[_MOST] = -math.inf, math.inf
    return int(address)


@subroutine
def create(events: Pointer, length: int, q: float, is_first_try: bool) -> int:
    """For a window among these events. At the first try, a sample tells which values can hardly be the quantile."""
    address = _allocate(length)
    if address and is_first_try and length >= 8 * _SAMPLE:
        sample, count = _values(ints(address)), integer(0)
        for i in range(_SAMPLE):
            sample[count] = events[scattered(i, 0, length)]
            count += not math.isnan(sample[count])
        doubt = 4 * math.sqrt(count * q * (1 - q)) + 8
        first, last = int(q * count - doubt), int(q * count + doubt)
        sort_part(sample, count, first, last + 1, ints(address + 8 * _STACK))
        floats(address)[_LEAST] = sample[first] if first > 0 else -math.inf
        floats(address)[_MOST] = sample[last] if last < count else math.inf
    return address


@subroutine
def apply(band: Pointer, events: Pointer, length: int, sign: int) -> bool:
    """Adds these values, or takes them away. Returns whether the band is still good."""
    values, total, before, count = _values(band), band[_TOTAL], band[_BEFORE], band[_COUNT]
    if not band[_IS_SETTLED]:
        least, most = floats(address_of(band))[_LEAST], floats(address_of(band))[_MOST]
        for i in range(length):
            total, before = total + (not math.isnan(events[i])), before + (events[i] < least)
        for i in range(length):
            value = values[count] = events[i]
            count += (value >= least) & (value <= most)
    for i in range(length if band[_IS_SETTLED] else 0):
        if not 0 < count < band[_ROOM]:
            return False
        value = events[i]
        total, before = total + sign * (not math.isnan(value)), before + sign * (value < values[0])
        if (value >= values[0]) & (value <= values[count - 1]):
            at = count
            if sign > 0:
                while values[at - 1] > value:
                    values[at], at = values[at - 1], at - 1
                values[at] = value
            else:
                while values[at - 1] > value:
                    at -= 1
                for later in range(at, count):
                    values[later - 1] = values[later]
            count += sign
    band[_TOTAL], band[_BEFORE], band[_COUNT] = total, before, count
    return True


@inline
def _places(band: Pointer, q: float) -> tuple[int, int, float]:
    lower, upper, share = quantile_places(q, band[_TOTAL])
    return lower - band[_BEFORE], upper - band[_BEFORE], share


@subroutine
def settled(address: int, q: float) -> int:
    """Once all of the window was added. Frees the band, and returns a narrow one or 0."""
    wide = ints(address)
    # Events that come and go at random move the quantile by about the root of their number.
    place, reach = min(max(_places(wide, q)[0], 0), wide[_COUNT]), int(math.sqrt(wide[_TOTAL])) // 2 + 8
    first, end = max(place - reach, 0), min(place + reach, wide[_COUNT])
    sort_part(_values(wide), wide[_COUNT], first, end, ints(address + 8 * _STACK))
    narrow = _allocate(4 * reach)
    if narrow:
        band = ints(narrow)
        band[_TOTAL], band[_BEFORE], band[_COUNT] = wide[_TOTAL], wide[_BEFORE] + first, end - first
        band[_IS_SETTLED] = 1
        for i in range(first, end):
            _values(band)[i - first] = _values(wide)[i]
    free(address)
    return narrow


@inline
def quantile(band: Pointer, q: float) -> tuple[bool, float]:
    """Whether the band holds it, and its value."""
    lower, upper, share = _places(band, q)
    if band[_TOTAL] and lower >= 0 and upper < band[_COUNT]:
        return True, interpolated(_values(band)[lower], _values(band)[upper], share)
    return band[_TOTAL] == 0, NULL

"""How often each value occurs in a window, in a hash table whose buckets are compared eight slots at a time.

A slot has a value's key, and its merit: its count, above the newest of its events. Events count from their key's first.
A bucket has its keys and then their merits, so that one page holds both.
A value that has left keeps its slot, so a tally that fills up is built again.
"""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels.delays import is_delayed, is_older
from f3nb.kernels.exact_sums import add_term, digits_for
from f3nb.kernels.hashing import avalanche
from f3nb.kernels.intrinsics import (
    WIDTH,
    Pointer,
    address_of,
    ask_for_huge_pages,
    bits_of,
    floats,
    integer,
    ints,
    lowest_bit,
    octets,
    pick,
    places_of,
    prefetch,
    reallocate,
)
from f3nb.kernels.jit import inline, subroutine
from f3nb.kernels.layout import HIGH, LOW
from f3nb.kernels.scalars import integer_bits
from f3nb.kernels.shelf import BYTES

# The slots, those with a key, the values and the events in the window, and the digits of each slot's sum of weights.
SLOTS, _KEYED, PRESENT, TOTAL, LOWEST, DIGITS, _CODING, _ORIGIN, _IS_MISCODED = range(BYTES + 1, BYTES + 10)
# The addresses of its arrays. Each block of slots has summaries, and a byte for which of those are up to date.
TABLE, SUMS, SUMMARIES, FRESH, IS_SUMMARISED = range(_IS_MISCODED + 1, _IS_MISCODED + 6)
BLOCK, SUMMARY_SIZE = 128, 8
EVENT = 2**32 - 1
# Events whose keys and buckets are worked out together, so that the buckets can be fetched ahead.
CHUNK, _AHEAD = 512, 32
_CHUNK_KEYS = IS_SUMMARISED + 1
_CHUNK_BUCKETS = _CHUNK_KEYS + CHUNK
_WAITING = _CHUNK_BUCKETS + CHUNK
_HEAD = _WAITING + CHUNK + _AHEAD
# No 64 bits tell all floats and all integers apart, so a tally takes the first of these that fits its values.
# Whole numbers that lie close, as counters and the codes of text do, need no hash: a key is its slot, from _ORIGIN on.
_AS_SLOT, _AS_FLOAT, _AS_SIGNED, _AS_UNSIGNED = range(4)
# Keys are taken xor these bits of a NaN, which leaves 0 for null and for an empty slot.
_NO_VALUE = 0x7FF6A09E667F3BCD
_FEWEST_SLOTS, _REGISTERS = 2048, 1024
# A large table is read at random, which on small pages costs a walk of the page tables each time.
_PAGE, _WORTH_HUGE_PAGES = 2**12, 2**22


@inline
def _key_at(slot: int) -> int:
    return slot + (slot & -WIDTH)


@inline
def merit_at(slot: int) -> int:
    return _key_at(slot) + WIDTH


@subroutine
def _estimate(highs: Pointer, lows: Pointer, length: int, work: Pointer) -> float:
    """The number of different values, to a few percent if they are thousands: Flajolet's HyperLogLog."""
    seen = octets(address_of(work) + 8 * CHUNK)
    for i in range(_REGISTERS):
        seen[i] = 0
    for start in range(0, length, CHUNK):
        for i in range(min(CHUNK, length - start)):
            work[i] = avalanche(bits_of(highs[start + i]) + 3 * (bits_of(lows[start + i]) >> 32))
        for i in range(min(CHUNK, length - start)):
            register = work[i] >> 32 & _REGISTERS - 1
            seen[register] = max(integer(seen[register]), lowest_bit(work[i] | 2**31) + 1)
    total = 0.0
    for i in range(_REGISTERS):
        total += 1 / (1 << integer(seen[i]))
    return 0.72 * _REGISTERS**2 / total


@inline
def _whole(value: float) -> tuple[int, bool]:
    """As an integer, and whether it is one that has no low part."""
    number = int(value if abs(value) < 2.0**53 else 0.0)
    return number, number == value


@subroutine
def _extent(values: Pointer, length: int, room: int) -> tuple[int, int]:
    """The least value, and the distance to the greatest. That is `room` if it is more, or if any is not whole."""
    least, most, others = 2**53, -(2**53), 0
    for start in range(0, length, CHUNK):
        for i in range(start, min(start + CHUNK, length)):
            number, is_whole = _whole(values[i])
            least, most = min(least, number if is_whole else 2**53), max(most, number if is_whole else -(2**53))
            others += (not is_whole) & (not math.isnan(values[i]))
        if others or most - least >= room:
            return least, room
    return least, most - least


@subroutine
def create(stream: Pointer, first: int, length: int, weights: int, failed: int) -> int:
    """For a window among these events, or 0 if none can serve. `failed` is the try before, or 0."""
    slots, coding, origin = _FEWEST_SLOTS + length // 64, _AS_FLOAT, 0
    if failed:
        slots, coding = ints(failed)[SLOTS], ints(failed)[_CODING] + ints(failed)[_IS_MISCODED]
        if not ints(failed)[_IS_MISCODED]:
            highs = floats(stream[HIGH] + 8 * first)
            lows = floats(stream[LOW] + 8 * first) if coding > _AS_FLOAT else highs
            different = _estimate(highs, lows, length, ints(failed + 8 * _CHUNK_KEYS))
            slots = max(2 * slots, int(1.4 * min(different, length)))
            least, extent = _extent(highs, length, slots)
            if 0 <= extent < slots:
                slots, coding, origin = extent + extent // 4 + BLOCK, _AS_SLOT, least - extent // 16 - 1
    lowest, digits = digits_for(floats(weights + 8 * first), length) if weights else (0, 0)
    blocks = slots // BLOCK + (slots % BLOCK > 0)
    # One more bucket, whose first slot takes the nulls.
    slots, held = blocks * BLOCK, blocks * BLOCK + WIDTH
    zeroed = (2 + digits) * held + blocks // 8 + 1
    size = 8 * (_HEAD + 2 * WIDTH + zeroed + SUMMARY_SIZE * blocks)
    address = reallocate(0, size) if coding <= _AS_UNSIGNED else 0
    if address:
        tally, keys = ints(address), (address + 8 * _HEAD + 127) & -128
        if size >= _WORTH_HUGE_PAGES:
            ask_for_huge_pages(address + _PAGE & -_PAGE, size - _PAGE)
        for i in range((keys - address) // 8 + zeroed):
            tally[i] = 0
        tally[BYTES], tally[SLOTS], tally[LOWEST], tally[DIGITS], tally[_CODING] = size, slots, lowest, digits, coding
        tally[_ORIGIN], tally[TABLE], tally[SUMS] = origin, keys, keys + 16 * held
        tally[FRESH], tally[SUMMARIES] = keys + 8 * (2 + digits) * held, keys + 8 * zeroed
    return int(address)


@inline
def _encode(tally: Pointer, highs: Pointer, lows: int, length: int) -> bool:
    """Fills the chunk's keys. Returns whether they stand for the values."""
    keys, misfits = ints(address_of(tally) + 8 * _CHUNK_KEYS), 0
    if tally[_CODING] == _AS_SLOT:
        origin, slots = tally[_ORIGIN], tally[SLOTS]
        for i in range(length):
            number, is_whole = _whole(highs[i])
            fits = is_whole & (number > origin) & (number < origin + slots)
            keys[i], misfits = number - origin if fits else 0, misfits + ((not fits) & (not math.isnan(highs[i])))
        return misfits == 0
    if tally[_CODING] == _AS_FLOAT:
        for i in range(length):
            keys[i] = 0 if math.isnan(highs[i]) else bits_of(highs[i] + 0.0) ^ _NO_VALUE
        for i in range(length if lows else 0):
            # A fraction marks a narrow float, and a 7 is a 7 however it was stored.
            misfits += (abs(floats(lows)[i]) >= 1) & (not math.isnan(highs[i]))
        return misfits == 0
    least = -(2.0**63) if tally[_CODING] == _AS_SIGNED else 0.0
    for i in range(length):
        is_known = not math.isnan(highs[i])
        high, low = highs[i], floats(lows)[i]
        is_inside = ((high > least) | ((high == least) & (low > -1))) & (
            (high < least + 2.0**64) | ((high == least + 2.0**64) & (low <= -1))
        )
        fits = is_inside & (high == np.floor(high))
        keys[i] = integer_bits(high if fits else 0.0, low if fits else 0.0) ^ _NO_VALUE if fits else 0
        misfits += is_known & (keys[i] == 0)
    return misfits == 0


@inline
def _fetch(table: Pointer, first: int) -> None:
    prefetch(address_of(table) + 16 * first)
    prefetch(address_of(table) + 16 * first + 8 * WIDTH)


@subroutine
def _count(tally: Pointer, length: int, sign: int, first: int, are_newest: bool) -> None:
    """The chunk's keys, of the events from `first` on. Leaves each one's slot in place of its bucket."""
    slots, table, keyed, present, known = tally[SLOTS], ints(tally[TABLE]), tally[_KEYED], tally[PRESENT], 0
    chunk, buckets = ints(address_of(tally) + 8 * _CHUNK_KEYS), ints(address_of(tally) + 8 * _CHUNK_BUCKETS)
    waiting, are_slots = ints(address_of(tally) + 8 * _WAITING), tally[_CODING] == _AS_SLOT
    for i in range(length):
        hashed = ((avalanche(chunk[i]) & EVENT) * (slots // WIDTH) >> 32) * WIDTH
        buckets[i], waiting[i], known = chunk[i] & -WIDTH if are_slots else hashed, i, known + (chunk[i] != 0)
    while length:
        left = 0
        for turn in range(min(length, _AHEAD)):
            _fetch(table, buckets[waiting[turn]])
        for turn in range(length):
            _fetch(table, buckets[waiting[turn + _AHEAD]])
            i = waiting[turn]
            key, bucket = chunk[i], buckets[i]
            slot = key if key else slots
            if key and not are_slots:
                # A bucket fills from its first slot on, so the key comes before any empty one.
                found = places_of(table, 2 * bucket, key) | places_of(table, 2 * bucket, 0)
                if not found:
                    # The next bucket is tried in the next round, when it has been fetched.
                    buckets[i], waiting[left], left = bucket + WIDTH if bucket + WIDTH < slots else 0, i, left + 1
                    continue
                slot = bucket + lowest_bit(found)
            # Only a new key is stored, since a bucket that was just written is slow to load.
            is_new, merit, buckets[i] = table[_key_at(slot)] != key, table[merit_at(slot)], slot
            table[pick(is_new, _key_at(slot), merit_at(slots + 1))], keyed = key, keyed + is_new
            count = merit >> 32
            newest = pick(count == 0, first + i, max(merit & EVENT, first + i if are_newest else 0))
            table[merit_at(slot)] = (count + sign) << 32 | newest
            present += (count == 0) - (count + sign == 0)
        length = left
    present -= table[merit_at(slots)] >> 32 != 0
    table[merit_at(slots)] = 0
    tally[_KEYED], tally[PRESENT], tally[TOTAL] = keyed, present, tally[TOTAL] + sign * known


@subroutine
def apply(
    tally: Pointer, highs: Pointer, length: int, sign: int, stream: Pointer, start: int, first: int, weights: int
) -> bool:
    """Adds up to a chunk of events from position `first` on, or takes them away. Returns whether it is still good.

    With a sign of 0, it only notes that they are there. `start` is the position of their key's first event.
    """
    slots, table = tally[SLOTS], ints(tally[TABLE])
    chunk, found = ints(address_of(tally) + 8 * _CHUNK_KEYS), ints(address_of(tally) + 8 * _CHUNK_BUCKETS)
    if tally[_KEYED] + length > slots - slots // 8 and tally[_CODING] != _AS_SLOT:
        return False
    if not _encode(tally, highs, stream[LOW] + 8 * first if stream[LOW] else 0, length):
        tally[_IS_MISCODED] = 1
        return False
    weight = floats(weights + 8 * first)
    if weights:
        lowest, digits = digits_for(weight, length)
        if lowest < tally[LOWEST] or (lowest < 64 and lowest + digits > tally[LOWEST] + tally[DIGITS]):
            return False
        for i in range(length):
            chunk[i] = 0 if math.isnan(weight[i]) else chunk[i]
    _count(tally, length, sign, first - start, sign >= 0 and not is_delayed(stream))
    for i in range(length if tally[IS_SUMMARISED] else 0):
        octets(tally[FRESH])[found[i] // BLOCK] = 0
    for i in range(length if weights else 0):
        prefetch(tally[SUMS] + 8 * tally[DIGITS] * found[i + _AHEAD])
        if chunk[i]:
            add_term(ints(tally[SUMS] + 8 * tally[DIGITS] * found[i]), tally[LOWEST], sign * weight[i])
    for i in range(length if sign > 0 and is_delayed(stream) else 0):
        merit = table[merit_at(found[i])]
        is_newest = is_older(stream, start + (merit & EVENT), first + i)
        table[merit_at(found[i])] = pick(is_newest, merit & ~EVENT | first + i - start, merit)
    return True


@subroutine
def last_seen(tally: Pointer, slot: int, stream: Pointer, first: int, end: int, weights: int) -> int:
    """The last position from `first` to `end` whose event counts for the slot, or -1."""
    length = 1
    while end > first:
        length = min(2 * length, CHUNK, end - first)
        end -= length
        _encode(tally, floats(stream[HIGH] + 8 * end), stream[LOW] + 8 * end if stream[LOW] else 0, length)
        for i in range(length - 1, -1, -1):
            is_weighed = not (weights and math.isnan(floats(weights)[end + i]))
            if tally[_CHUNK_KEYS + i] == ints(tally[TABLE])[_key_at(slot)] and is_weighed:
                return end + i
    return -1

"""Sums of floats that are exact, and so the same in whichever order terms were added and taken away.

A sum is a row of digits in base 2^32. Digit 0 counts the smallest float, and a row holds only the digits from some
`lowest` on that its terms can reach.
"""

from __future__ import annotations

import math

from f3nb.kernels.intrinsics import Pointer, bits_of
from f3nb.kernels.jit import inline, subroutine

_DIGIT = 2**32 - 1


@inline
def _parts(x: float) -> tuple[int, int]:
    """Its magnitude is the first, times the smallest float, times two to the power of the second."""
    exponent, fraction = bits_of(x) >> 52 & 0x7FF, bits_of(x) & (2**52 - 1)
    return (fraction | 2**52, exponent - 1) if exponent else (fraction, 0)


@subroutine
def digits_for(terms: Pointer, count: int) -> tuple[int, int]:
    """The lowest digit that any of these terms has, and how many a sum of them needs."""
    lowest, highest = 64, 0
    for i in range(count):
        if terms[i] != 0 and not math.isnan(terms[i]):
            digit = _parts(terms[i])[1] >> 5
            lowest, highest = min(lowest, digit), max(highest, digit)
    return lowest, max(highest - lowest, 0) + 4


@inline
def add_term(digits: Pointer, lowest: int, x: float) -> None:
    """Nothing is carried: a digit has room for 2^31 terms."""
    if x != 0:
        mantissa, power = _parts(x)
        at, shift, sign = (power >> 5) - lowest, power & 31, 1 if x > 0 else -1
        upper = mantissa >> (32 - shift)
        digits[at] += sign * (mantissa << shift & _DIGIT)
        digits[at + 1] += sign * (upper & _DIGIT)
        digits[at + 2] += sign * (upper >> 32)


@subroutine
def rounded(digits: Pointer, lowest: int, count: int) -> float:
    """Within one unit in the last place."""
    carry = 0
    for i in range(count):
        carry = (carry + digits[i]) >> 32
    sign, carry = -1 if carry < 0 else 1, 0
    # The highest digit that is not zero, and the two below it.
    top, first, second, third, previous, before = -1, 0, 0, 0, 0, 0
    for i in range(count):
        carry += sign * digits[i]
        if carry & _DIGIT:
            top, first, second, third = i, carry & _DIGIT, previous, before
        carry, previous, before = carry >> 32, carry & _DIGIT, previous
    leading = first * 2.0**64 + (second * 2.0**32 + third)
    return sign * math.ldexp(leading, 32 * (lowest + top - 2) - 1074) + 0.0

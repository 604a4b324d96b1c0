"""Steps on single values, which the row loops share."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels.intrinsics import Pointer, bits_of, from_bits, ints, octets
from f3nb.kernels.jit import inline
from f3nb.kernels.layout import EXTRA, KNOWN, TEXT_OFFSETS, UTF8

NULL = math.nan
EARLIEST, LATEST = -(2**63), 2**63 - 1
_EXPONENT_BITS = 0x7FF0000000000000


@inline
def clean(x: float) -> float:
    """Infinities and NaNs become the one null, and -0.0 becomes 0.0, so that equal results have equal bits."""
    return x + 0.0 if abs(x) < math.inf else NULL


@inline
def is_below(a_high: float, a_low: float, b_high: float, b_low: float) -> bool:
    return (a_high < b_high) | ((a_high == b_high) & (a_low < b_low))


@inline
def is_narrow(low: float) -> bool:
    """An integer's low part is whole. A fraction there is the epsilon of the float32 or float16 that a value was."""
    return (low > 0) & (low < 1)


@inline
def narrowed(x: float, epsilon: float) -> float:
    """The nearest float32 or float16, whichever has this epsilon."""
    smallest = 2.0**-126 if epsilon < 2.0**-10 else 2.0**-14
    power = min(max(from_bits(bits_of(x) & _EXPONENT_BITS), smallest), 2.0**127)
    # The sum has no room for the bits that the narrow type lacks.
    large = math.copysign(power * epsilon * 2.0**52, x)
    return (x + large) - large


@inline
def at_shared_precision(x: float, x_low: float, y: float, y_low: float) -> tuple[float, float, float, float]:
    """So that a float32 0.1 equals 0.1. An integer keeps its digits."""
    if is_narrow(x_low) | is_narrow(y_low):
        epsilon = max(x_low if x_low < 1 else 0.0, y_low if y_low < 1 else 0.0)
        if is_narrow(x_low) | (x != np.floor(x)):
            x, x_low = narrowed(x, epsilon), 0.0
        if is_narrow(y_low) | (y != np.floor(y)):
            y, y_low = narrowed(y, epsilon), 0.0
    return x, x_low, y, y_low


@inline
def integer_bits(high: float, low: float) -> int:
    """The low 64 bits of an exact integer."""
    return int(high - 2.0**64 if high >= 2.0**63 else high) + int(low)


@inline
def text_of(texts: Pointer, code: float) -> tuple[int, int]:
    """The address and length of a text's UTF-8."""
    pool, index = (KNOWN, int(code)) if code >= 0 else (EXTRA, -1 - int(code))
    offsets = ints(texts[pool + TEXT_OFFSETS])
    return texts[pool + UTF8] + offsets[index], offsets[index + 1] - offsets[index]


@inline
def order_of_texts(texts: Pointer, a: float, b: float) -> float:
    """Negative, zero or positive as `a` comes before, with or after `b` by code point."""
    if a == b:
        return 0.0
    a_address, a_length = text_of(texts, a)
    b_address, b_length = text_of(texts, b)
    for i in range(min(a_length, b_length)):
        if octets(a_address)[i] != octets(b_address)[i]:
            return float(octets(a_address)[i]) - float(octets(b_address)[i])
    return float(a_length - b_length)

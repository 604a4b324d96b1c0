"""Arithmetic on floats. Each result passes through `clean`."""

from __future__ import annotations

import math

import numpy as np

from f3nb.kernels.intrinsics import bits_of, from_bits
from f3nb.kernels.opcodes import each_row
from f3nb.kernels.scalars import NULL, clean

_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
# ln 2 in two parts. The first has so few bits that multiplying it by an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469057e-04
_EARTH_RADIUS_KM = 6371.0088


@each_row()
def add(a: float, b: float) -> float:
    return clean(a + b)


@each_row()
def subtract(a: float, b: float) -> float:
    return clean(a - b)


@each_row()
def multiply(a: float, b: float) -> float:
    return clean(a * b)


@each_row()
def divide(a: float, b: float) -> float:
    return clean(a / b)


@each_row()
def power(a: float, b: float) -> float:
    return NULL if math.isnan(a) or math.isnan(b) else clean(math.pow(a, b))


@each_row()
def remainder(a: float, b: float) -> float:
    return clean(np.remainder(a, b))


@each_row()
def floor_divide(a: float, b: float) -> float:
    return clean(a // b)  # Compiled, np.floor_divide would floor the rounded quotient, unlike NumPy's own.


@each_row()
def negate(x: float) -> float:
    return clean(-x)


@each_row()
def abs_(x: float) -> float:
    return clean(abs(x))


@each_row()
def log(x: float) -> float:
    return clean(math.log(x))


@each_row()
def log1p(x: float) -> float:
    """Within one unit in the last place. Unlike the C library's it has no branches, so loops over it vectorise."""
    rounded = 1.0 + x
    exponent = (bits_of(rounded) - _SQRT_HALF_BITS) >> 52
    f = from_bits(bits_of(rounded) - (exponent << 52)) - 1.0
    # log(1 + f) = 2 atanh(s), whose series converges quickly because |s| < 0.172.
    s = f / (2.0 + f)
    z = s * s
    z2 = z * z
    odd = 2 / 3 + z2 * (2 / 7 + z2 * (2 / 11 + z2 * (2 / 15 + z2 * (2 / 19))))
    even = 2 / 5 + z2 * (2 / 9 + z2 * (2 / 13 + z2 * (2 / 17 + z2 * (2 / 21))))
    half_square = 0.5 * f * f
    lost = (1.0 - (rounded - x) if x > 1.0 else x - (rounded - 1.0)) / rounded
    small = s * (half_square + (z * odd + z2 * even)) + (exponent * _LN2_LOW + lost)
    result = exponent * _LN2_HIGH + (f - (half_square - small))
    return clean(result) if x > -1.0 else NULL


@each_row()
def exp(x: float) -> float:
    return clean(math.exp(x))


@each_row()
def sqrt(x: float) -> float:
    return clean(math.sqrt(x))


@each_row()
def sin(x: float) -> float:
    return clean(math.sin(x))


@each_row()
def cos(x: float) -> float:
    return clean(math.cos(x))


@each_row()
def floor(x: float) -> float:
    return clean(np.floor(x))


@each_row()
def ceil(x: float) -> float:
    return clean(np.ceil(x))


@each_row()
def round_(x: float, times: float, over: float) -> float:
    """One of the two powers of ten is 1. A number too large to scale has no such decimals."""
    scaled = x * times / over
    return clean(np.rint(scaled) * over / times if abs(scaled) < math.inf else x)


@each_row()
def distance_km(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    """The haversine and its complement, each as a sum of squares, so that neither near nor opposite points cancel."""
    apart, middle, across = math.radians(lat2 - lat1) / 2, math.radians(lat2 + lat1) / 2, math.radians(lon2 - lon1) / 2
    sine, cosine = math.sin(across), math.cos(across)
    near = math.hypot(math.sin(apart) * cosine, math.cos(middle) * sine)
    far = math.hypot(math.cos(apart) * cosine, math.sin(middle) * sine)
    return clean(2 * _EARTH_RADIUS_KM * math.atan2(near, far))


@each_row()
def clip(x: float, lo: float, hi: float) -> float:
    return clean(lo if x < lo else hi if x > hi else x)


@each_row()
def boxcox(x: float, lmbda: float) -> float:
    logarithm = math.log(x)
    return clean(logarithm if abs(lmbda) < 1e-20 else math.expm1(lmbda * logarithm) / lmbda)


@each_row()
def whole(x: float) -> float:
    """A computed key, which the runtime then checks."""
    return x


@each_row()
def whole_or_null(x: float) -> float:
    return x if (x == np.floor(x)) & (abs(x) < 2.0**53) else NULL


@each_row()
def truncate(x: float) -> float:
    return clean(np.trunc(x))

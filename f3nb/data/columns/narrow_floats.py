"""Values that were stored as float32 or float16. They are widened exactly, and compared at their own precision."""

from __future__ import annotations

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from f3nb.data.values import Floats, Numbers, Raw, finite_floats

EPSILONS: Final[dict[type, float]] = {np.float32: 2.0**-23, np.float16: 2.0**-10}


def epsilons_of(floats: NDArray[Any]) -> Floats | None:
    """The low parts of an array of floats."""
    epsilon = EPSILONS.get(floats.dtype.type)
    return None if epsilon is None else np.full(len(floats), epsilon)


def widened(items: Numbers | Raw) -> Numbers:
    return items if isinstance(items, Numbers) else Numbers(finite_floats(items), epsilons_of(items))


def as_stored(numbers: Numbers) -> NDArray[Any]:
    """Floats in the narrow type that they all had. Among wider ones, each becomes the number that it shows."""
    high, low = numbers
    if low is None:
        return high
    shown = high.copy()
    for narrow, epsilon in EPSILONS.items():
        marked = low == epsilon
        if marked.any() and (marked | np.isnan(high)).all():
            return high.astype(narrow)
        fractional = marked & (high > np.floor(high))
        shown[fractional] = high[fractional].astype(narrow).astype(str).astype(np.float64)
    return shown

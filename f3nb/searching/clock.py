"""Shows a search's progress, and ends its rounds in time."""

from __future__ import annotations

import math
import sys
import time
from typing import Final

import numpy as np
from tqdm import tqdm

# The ending takes about as long as so many of the rounds' longer steps.
_STEPS_TO_END: Final = 4


class OutOfTimeError(Exception):
    pass


class Clock:
    """The first round always finishes, since it may wait for kernels."""

    def __init__(self, budget: float, most_rounds: int | None) -> None:
        self._budget, self._most_rounds, self._start = budget, most_rounds or math.inf, time.monotonic()
        self._last, self._steps, self._rounds = math.nan, list[float](), 0

    def __enter__(self) -> None:
        layout = "search: {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"
        # Jupyter shows stderr as a warning.
        file = sys.stdout if "ipykernel" in sys.modules else sys.stderr
        self._bar = tqdm(total=1, bar_format=layout, delay=1, leave=False, miniters=0, file=file)

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def note(self, rounds: int, remark: str) -> None:
        self._rounds = rounds
        self._bar.set_postfix_str(remark, refresh=False)

    def check(self) -> None:
        now = time.monotonic() - self._start
        self._steps += [now - self._last] * (self._last < now)
        self._last = now
        self._bar.update(min(max(now / self._budget, self._rounds / self._most_rounds), 1) - self._bar.n)
        # A quantile, since one step that compiled a kernel says nothing about the next.
        ending = _STEPS_TO_END * np.quantile(self._steps or [0], 0.9, method="lower")
        if self._rounds and now + ending > self._budget:
            raise OutOfTimeError

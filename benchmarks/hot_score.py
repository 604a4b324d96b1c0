"""One `score` of 20 candidates that ask for a hot key's exact aggregates, over one `np.quantile` of that window.

A cold request is a runtime's first for that key. A warm one is a little later, after ten more events, of which one is
late. Each aggregate meets several columns and places of the key, and its worst ratio is reported.
"""

from __future__ import annotations

import gc
import itertools
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.harness import duration, is_tiny, report, require_agreement, timed

_START, _STEP = np.datetime64("2026-01-01", "ns"), np.timedelta64(1, "s")
_CANDIDATES, _K, _Q, _ROUNDS, _APPENDED = 20, 5, 0.9, 3, 10
_HOT, _OTHERS, _EVENTS_OF_OTHERS = 0, 9, 100

# The request's fields, and the candidates'.
PLACES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "every candidate's key": ({}, {"key": np.full(_CANDIDATES, _HOT)}),
    "among other keys": ({}, {"key": np.arange(_CANDIDATES) % 2 * (1 + np.arange(_CANDIDATES) % _OTHERS)}),
    "the request's key": ({"key": _HOT}, {"item": np.arange(_CANDIDATES)}),
}
# From a number that stands for each value, in the values' order.
COLUMNS: dict[str, Callable[[np.ndarray], Any]] = {
    "few numbers": lambda codes: codes,
    "many numbers": lambda codes: codes / 8,
    "many 64-bit IDs": lambda codes: 2**62 + 3 * codes,
    "few texts": lambda codes: pd.array(codes).astype("string[pyarrow]"),
    "many texts": lambda codes: pd.array(codes).astype("string[pyarrow]"),
}


def _best(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, ages, counts = np.unique(codes[::-1], return_index=True, return_counts=True)
    best = np.lexsort((ages, -counts))[:_K]
    return values[best], counts[best]


def _entropy(codes: np.ndarray) -> float:
    shares = np.bincount(codes)[np.bincount(codes) > 0] / len(codes)
    return -np.sum(shares * np.log(shares))


AGGREGATES: dict[str, Callable[[Any, f3.Expr], f3.Expr]] = {
    "quantile": lambda window, x: window.quantile(x, _Q),
    "median": lambda window, x: window.median(x),
    "n_unique": lambda window, x: window.n_unique(x),
    "entropy": lambda window, x: window.entropy(x),
    "mode": lambda window, x: window.mode(x),
    "top_k": lambda window, x: window.top_k(x, _K),
}


def _require_correct(name: str, found: Any, codes: np.ndarray, to_values: Callable[[np.ndarray], Any]) -> None:
    if name in ("mode", "top_k"):
        best, counts = _best(codes)
        ranked = [{"id": value, "score": count} for value, count in zip(to_values(best), counts, strict=True)]
        if found != (ranked if name == "top_k" else ranked[0]["id"]):
            raise AssertionError(f"For {name}, f3nb gave {found}, and NumPy {ranked}")
        return
    if name in ("quantile", "median"):
        expected = np.quantile(to_values(codes), _Q if name == "quantile" else 0.5)
    else:
        expected = _entropy(codes) if name == "entropy" else np.count_nonzero(np.bincount(codes))
    require_agreement(np.array([[found]], float), np.array([[expected]], float), f"NumPy's {name}", tolerance=1e-9)


class Trial:
    """One column. The hot key has an event each second, and its window holds `size` of them."""

    def __init__(self, column: str, size: int) -> None:
        self._to_values, self._size, self._rng = COLUMNS[column], size, np.random.default_rng(11)
        self._different, self._is_text = 50 if "few" in column else 10 * size, "texts" in column
        self._seconds, self._codes = np.arange(size + 1000), self._rng.integers(self._different, size=size + 1000)
        others = np.arange(_OTHERS * _EVENTS_OF_OTHERS)
        rows = [self._rows(_HOT, self._seconds, self._codes), self._rows(1 + others % _OTHERS, size - others, others)]
        events = pd.concat(rows, ignore_index=True)
        log = f3.events("events", events, time="ts")
        window = log.by("key").window(f"{size}s")
        self.names = [name for name in AGGREGATES if not (self._is_text and name in ("quantile", "median"))]
        self._plan = f3.link([f3.compile(name, AGGREGATES[name](window, log.x)) for name in self.names])
        self._runtime = f3.Runtime(self._plan, {"events": events})

    def ratios(self, name: str, place: str, is_checked: bool) -> tuple[float, float, float]:
        """A cold and a warm request over `np.quantile`, and the seconds of that."""
        cold, warm, peer = [], [], []
        for _ in range(_ROUNDS):
            self._runtime.swap(self._plan)  # Forgets every window, and keeps the index.
            self._score(name, place, 0)  # Schedules this kind of request, on empty windows.
            cold.append(self._score(name, place, self._now)[0])
            self._append()
            seconds, found = self._score(name, place, self._now)
            warm.append(seconds)
            codes = self._codes[self._seconds.searchsorted(self._now - self._size) :]
            peer.append(timed(np.quantile, codes / 8, _Q)[0])
        if is_checked:
            _require_correct(name, found, codes, self._to_values)
        return *(statistics.median(it) / statistics.median(peer) for it in (cold, warm)), statistics.median(peer)

    @property
    def _now(self) -> int:
        return int(self._seconds[-1]) + 1

    def _rows(self, keys: Any, seconds: np.ndarray, codes: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"key": keys, "ts": _START + seconds * _STEP, "x": self._to_values(codes)})

    def _append(self) -> None:
        seconds = np.append(self._now - 3, self._now + np.arange(_APPENDED - 1))
        codes = self._rng.integers(self._different, size=_APPENDED)
        self._runtime.append("events", self._rows(_HOT, seconds, codes))
        places = self._seconds.searchsorted(seconds, "right")
        self._seconds, self._codes = np.insert(self._seconds, places, seconds), np.insert(self._codes, places, codes)

    def _score(self, name: str, place: str, second: int) -> tuple[float, Any]:
        fields, candidates = PLACES[place]
        request = {**fields, "ts": _START + second * _STEP}
        seconds, scores = timed(lambda: self._runtime.score(request, candidates, features=[name]))
        return seconds, scores[name].tolist()[0]


def main(tiny: bool) -> None:
    size = 5000 if tiny else 1_000_000
    print(f"A window of {size:,} events of one key, for {_CANDIDATES} candidates. Times one np.quantile of them.")
    found: dict[str, list[tuple[float, float, float, str]]] = {name: [] for name in AGGREGATES}
    for column in COLUMNS:
        trial = Trial(column, size)
        for name, (i, place) in itertools.product(trial.names, enumerate(PLACES)):
            found[name].append((*trial.ratios(name, place, tiny or i == 1), f"{column}, {place}"))
    for (name, cases), (i, state) in itertools.product(found.items(), enumerate(["cold", "warm"])):
        worst, best = max(cases, key=lambda case: case[i]), min(case[i] for case in cases)
        detail = f"of {duration(worst[2])}; {worst[3]}; at best {best:.2g}x"
        report(f"One hot key, {state} {name}: over np.quantile", f"{worst[i]:.2g}x", detail)


if __name__ == "__main__":
    gc.freeze()
    main(is_tiny(__doc__))

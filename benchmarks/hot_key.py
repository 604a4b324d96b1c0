"""Shows that no aggregate's backfill is quadratic when one key holds every event.

Four times the events and rows cost a linear backfill about 4 times the time, and a quadratic one 16 times.
Each operator meets several windows and columns, and its worst growth is reported.
"""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import f3nb as f3
from benchmarks.harness import alternate, duration, is_tiny, report, require_agreement

_START, _DAY = pd.Timestamp("2026-01-01"), 86_400
_DAYS, _DAYS_LATE, _K, _Q, _HALF_LIFE = 40, 3, 5, 0.9, 2 * _DAY
_CHECKED_ROWS = 4


class Case(NamedTuple):
    """Every window grows with the log, so that reading each row's whole window would be quadratic."""

    column: str
    days: int | None = None
    last_share: float | None = None
    known_at: str | None = None

    def last(self, events: int) -> int | None:
        return int(self.last_share * events) if self.last_share else None


CASES = {
    "all history, many values": Case("varied"),
    "sliding window, few values": Case("repeated", days=10),
    "newest tenth, nearly all null": Case("rare", last_share=0.1),
    "sliding window, known days late": Case("varied", days=10, known_at="reported"),
}


class Seen(NamedTuple):
    """One request's window, oldest first: the values that are not null, their ages, and every event's age."""

    values: np.ndarray
    value_ages: np.ndarray
    ages: np.ndarray


class Operator(NamedTuple):
    define: Callable[[Any, f3.Expr], f3.Expr]
    expect: Callable[[Seen], Any]
    takes_lists: bool = False


def _statistic(function: Callable[[np.ndarray], Any], least: int = 1) -> Callable[[Seen], float]:
    return lambda seen: function(seen.values) if len(seen.values) >= least else np.nan


def _entropy(values: np.ndarray) -> float:
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return -np.sum(shares * np.log(shares))


def _best(values: np.ndarray, weight: int = 1) -> list[dict[str, float]]:
    # A Counter breaks ties in favour of the value that it met first.
    return [{"id": value, "score": weight * count} for value, count in Counter(values[::-1].tolist()).most_common(_K)]


def _decayed_mean(seen: Seen) -> float:
    return np.average(seen.values, weights=0.5 ** (seen.value_ages / _HALF_LIFE)) if len(seen.values) else np.nan


OPERATORS = {
    "count": Operator(lambda w, x: w.count(), lambda seen: len(seen.ages)),
    "count_values": Operator(lambda w, x: w.count(x), lambda seen: len(seen.values)),
    "sum": Operator(lambda w, x: w.sum(x), _statistic(np.sum, least=0)),
    "mean": Operator(lambda w, x: w.mean(x), _statistic(np.mean)),
    "var": Operator(lambda w, x: w.var(x), _statistic(partial(np.var, ddof=1), least=2)),
    "std": Operator(lambda w, x: w.std(x), _statistic(partial(np.std, ddof=1), least=2)),
    "min": Operator(lambda w, x: w.min(x), _statistic(np.min)),
    "max": Operator(lambda w, x: w.max(x), _statistic(np.max)),
    "first": Operator(lambda w, x: w.first(x), _statistic(lambda values: values[0])),
    "last": Operator(lambda w, x: w.last(x), _statistic(lambda values: values[-1])),
    "n_unique": Operator(lambda w, x: w.n_unique(x), lambda seen: len(np.unique(seen.values))),
    "entropy": Operator(lambda w, x: w.entropy(x), _statistic(_entropy)),
    "quantile": Operator(lambda w, x: w.quantile(x, _Q), _statistic(partial(np.quantile, q=_Q))),
    "decayed_sum": Operator(
        lambda w, x: w.decayed_sum(x, f"{_HALF_LIFE}s"),
        lambda seen: np.sum(seen.values * 0.5 ** (seen.value_ages / _HALF_LIFE)),
    ),
    "time_since_last": Operator(
        lambda w, x: w.time_since_last(), lambda seen: seen.ages[-1] if len(seen.ages) else np.nan
    ),
    "last_k": Operator(lambda w, x: w.last_k(x, _K), lambda seen: seen.values[::-1][:_K].tolist()),
    "top_k": Operator(lambda w, x: w.top_k(x, _K), lambda seen: _best(seen.values)),
    "weighted_top_k": Operator(lambda w, x: w.top_k(x, _K, weight=x * 0 + 2), lambda seen: _best(seen.values, 2)),
    "mode": Operator(lambda w, x: w.mode(x), _statistic(lambda values: _best(values)[0]["id"])),
    "nth_last": Operator(lambda w, x: w.nth_last(x, _K), _statistic(lambda values: values[-_K], least=_K)),
    "arg_min": Operator(lambda w, x: w.arg_min(x, -x), _statistic(np.max)),
    "arg_max": Operator(lambda w, x: w.arg_max(x, -x), _statistic(np.min)),
    "decayed_mean": Operator(lambda w, x: w.decayed_mean(x, f"{_HALF_LIFE}s"), _decayed_mean),
    "n_unique of pairs": Operator(lambda w, x: w.n_unique(x, x > 9), lambda seen: len(np.unique(seen.values))),
}


def _on_lists(name: str, of_result: Callable[[f3.Expr], f3.Expr]) -> Operator:
    """Each value twice in a list, which changes no aggregate that is tried here. Over no vectors, all are null."""
    define, expect, _ = OPERATORS[name]
    return Operator(
        lambda w, lists: of_result(define(w, lists)),
        lambda seen: expect(seen) if len(seen.values) or name == "n_unique" else np.nan,
        takes_lists=True,
    )


OPERATORS["n_unique of lists"] = _on_lists("n_unique", lambda count: count)
for _name in ("sum", "mean", "decayed_sum", "decayed_mean"):
    OPERATORS[f"vector_{_name}"] = _on_lists(_name, lambda vector: vector.list.get(1))


def generate(size: int, seed: int = 11) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Events in time order, and as many requests in no order."""
    rng = np.random.default_rng(seed)

    def frame(seconds: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"key": 1, "ts": _START + pd.to_timedelta(seconds, unit="s")})

    events = frame(np.sort(rng.integers(_DAYS * _DAY, size=size)))
    events["varied"], events["repeated"] = rng.integers(size, size=size), rng.integers(50, size=size)
    # Fewer than k, so that a search for the newest values can never stop early.
    events["rare"] = events["varied"].astype("Int64").where(events.index.isin(rng.choice(size, _K - 1)))
    events["reported"] = events["ts"] + pd.to_timedelta(rng.integers(_DAYS_LATE * _DAY, size=size), unit="s")
    return events, frame(rng.integers(_DAYS * _DAY, size=size))


def _seen(case: Case, events: pd.DataFrame, time: pd.Timestamp) -> Seen:
    if case.known_at:
        events = events[events[case.known_at] <= time].sort_values(["ts", case.known_at])
    ages = (time - events["ts"]).dt.total_seconds().to_numpy()
    inside = np.flatnonzero((ages > 0) & (ages <= (case.days or _DAYS) * _DAY))[-(case.last(len(events)) or 0) :]
    values, ages = events[case.column].to_numpy(float, na_value=np.nan)[inside], ages[inside]
    return Seen(values[~np.isnan(values)], ages[~np.isnan(values)], ages)


def _require_correct(name: str, found: pd.Series, windows: list[Seen]) -> None:
    expected = [OPERATORS[name].expect(seen) for seen in windows]
    if not isinstance(expected[0], list):
        column = found.to_numpy(float, na_value=np.nan)[:, np.newaxis]
        require_agreement(column, np.array(expected, float)[:, np.newaxis], f"NumPy's {name}", tolerance=1e-9)
    elif found.tolist() != expected:
        raise AssertionError(f"For {name}, f3nb gave {found.tolist()}, and NumPy {expected}")


class Trial:
    """One case at one size, with the windows of its first few requests, read directly."""

    def __init__(self, case: Case, events: pd.DataFrame, requests: pd.DataFrame) -> None:
        self._case, self._events, self._requests = case, events, requests
        values = events[case.column].to_numpy(float, na_value=np.nan)
        lists = pa.FixedSizeListArray.from_arrays(values.repeat(2), 2, mask=pa.array(np.isnan(values)))
        self._with_lists = events.assign(lists=pd.arrays.ArrowExtensionArray(lists))
        self._log = f3.events("events", self._with_lists, time="ts", known_at=case.known_at)
        self._windows = [_seen(case, events, time) for time in requests["ts"].head(_CHECKED_ROWS)]

    def checked_backfill(self, name: str) -> Callable[[], pd.DataFrame]:
        size = f"{self._case.days}d" if self._case.days else None
        window = self._log.by("key").window(size, last=self._case.last(len(self._events)))
        define, _, takes_lists = OPERATORS[name]
        column, events = ("lists", self._with_lists) if takes_lists else (self._case.column, self._events)
        plan = f3.link([f3.compile("feature", define(window, self._log[column]))])

        def backfill() -> pd.DataFrame:
            return f3.Runtime(plan, {"events": events}).backfill(self._requests)

        _require_correct(name, backfill()["feature"].head(_CHECKED_ROWS), self._windows)
        return backfill


def main(tiny: bool) -> None:
    size = 300 if tiny else 100_000
    print(f"One hot key: {size:,} and {4 * size:,} events and rows. Linear is 4x, and quadratic 16x.")
    small, large = generate(size), generate(4 * size)
    trials = {label: (Trial(case, *small), Trial(case, *large)) for label, case in CASES.items()}
    for name in OPERATORS:
        seconds = {
            label: alternate({"n": n.checked_backfill(name), "4n": n4.checked_backfill(name)}, 1 if tiny else 3)
            for label, (n, n4) in trials.items()
        }
        label, worst = max(seconds.items(), key=lambda item: item[1]["4n"] / item[1]["n"])
        detail = f"{duration(worst['n'])} to {duration(worst['4n'])}; {label}"
        report(f"One hot key, {name}: time for 4x the size", f"{worst['4n'] / worst['n']:.1f}x", detail)


if __name__ == "__main__":
    gc.freeze()  # Or else the collection before each run would walk every imported module.
    main(is_tiny(__doc__))

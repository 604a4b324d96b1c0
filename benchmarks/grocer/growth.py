"""Shows that derived columns, sessions and late outcomes take linear time and memory, on a hot key too.

Ten times the lines and requests fall in the same year, so every window is ten times as full.
"""

from __future__ import annotations

import gc
from collections.abc import Callable

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.grocer.workload import TIME, Sources, Tables, derived_lines, features, load, plan_of, requests_for
from benchmarks.harness import alternate, duration, is_tiny, report
from benchmarks.memory import in_new_process, peak_growth, touch

Change = Callable[[pd.DataFrame], pd.DataFrame]
_LINES_A_REQUEST, _DAYS_LATE = 15, 7


def _hot(lines: pd.DataFrame) -> pd.DataFrame:
    return lines.assign(household_id=1)


def _without_pauses(lines: pd.DataFrame) -> pd.DataFrame:
    return lines.assign(**{TIME: pd.date_range(lines[TIME].iloc[0], lines[TIME].iloc[-1], len(lines))})


def _late(lines: pd.DataFrame) -> pd.DataFrame:
    delays = np.random.default_rng(15).integers(_DAYS_LATE * 86_400, size=len(lines))
    return lines.assign(reported=lines[TIME] + pd.to_timedelta(delays, unit="s"))


CASES: dict[str, list[Change]] = {
    "as it is": [],
    "one hot key": [_hot],
    "one long session": [_hot, _without_pauses],
    "known days late": [_late],
    "all three": [_hot, _without_pauses, _late],
}


def _plan(tables: Tables) -> f3.Plan:
    """The grocer's features, and two whose derived columns are themselves a long window and a session."""
    sources = Sources(tables)
    e = derived_lines(sources)
    household = e.by("household_id")
    usual, so_far = household.window("28d").mean(e.sales_value), household.window(session="4h").count()
    more = f3.derive(e, usual=usual, so_far=so_far)
    week = more.by("household_id").window("7d")
    added = {"above_usual": week.mean(more.sales_value > more.usual), "longest_trip": week.max(more.so_far)}
    return plan_of(features(sources, e) | added)


def _backfill(tables: Tables, case: str, share: int) -> Callable[[], pd.DataFrame]:
    """On the baskets of one household in so many."""
    lines, returns = (rows[rows["household_id"] % share == 0] for rows in (tables.lines, tables.returns))
    for change in CASES[case]:
        lines = change(lines)
    tables = tables._replace(lines=lines, returns=returns)
    plan, requests = _plan(tables), requests_for(lines, len(lines) // _LINES_A_REQUEST)
    return lambda: f3.Runtime(plan, tables._asdict()).backfill(requests)


def _peak(case: str, share: int, lines: int | None) -> int:
    _backfill(load(1_000), case, 1)()  # Loads the kernels.
    return peak_growth(_backfill(load(lines), case, share))[0]


def main(tiny: bool) -> None:
    tables = load(lines := 5_000 if tiny else None)
    print(f"Grocer: a tenth of the households, and all with their {len(tables.lines):,} lines. Linear is 10x.")
    for case in CASES:
        runs = {"tenth": _backfill(tables, case, 10), "all": _backfill(tables, case, 1)}
        runs["tenth"]()
        touch(0 if tiny else 2**31)
        seconds = alternate(runs, 1 if tiny or _late in CASES[case] else 3)
        detail = f"{duration(seconds['tenth'])} to {duration(seconds['all'])}"
        report(f"Grocer, {case}: time for 10x the size", f"{seconds['all'] / seconds['tenth']:.1f}x", detail)
        small, large = (
            _peak(case, share, lines) if tiny else in_new_process(_peak, case, share, lines) for share in (10, 1)
        )
        detail = f"{small / 1e6:,.0f} MB to {large / 1e6:,.0f} MB"
        report(f"Grocer, {case}: memory for 10x the size", f"{large / max(small, 1):.1f}x", detail)


if __name__ == "__main__":
    gc.freeze()  # Or else the collection before each run would walk every imported module.
    main(is_tiny(__doc__))

"""A runtime that is in use: appends of single rows, and scores beside a long backfill and a waiting append."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.common import bind, compile_all, later_events
from benchmarks.harness import duration, is_tiny, report, require_agreement, timed

SMALL_PLAN: dict[str, workload.Definition] = {
    "views": ("agg", "user_id", (), 24, "count", None),
    "spend": ("agg", "user_id", (), 168, "sum", "price"),
    "views_on_ios": ("agg", "user_id", (("device", "ios"),), 168, "count", None),
}
FORMS: dict[str, Callable[[pa.Table], Any]] = {
    "a dict of lists": pa.Table.to_pydict,
    "a list of dicts": pa.Table.to_pylist,
    "a list of dicts, times as text": lambda rows: [{**row, "ts": row["ts"].isoformat()} for row in rows.to_pylist()],
    "pandas": pa.Table.to_pandas,
    "Arrow": lambda rows: rows,
    "Polars": pl.from_arrow,
}
Request = tuple[dict, dict | None]


def compare_appends(events: pd.DataFrame, size: int, rounds: int, each: int) -> None:
    """Each form has its own runtime. Rows have nine columns, of which the plan reads four."""
    configs, later = compile_all(SMALL_PLAN, events), later_events(events, size * rounds * each)
    table, runtimes = pa.Table.from_pandas(later), {form: bind(configs, events) for form in FORMS}
    at, users = later["ts"].iloc[-1].to_pydatetime(), later["user_id"].tolist()
    appends: dict[str, list[float]] = {form: [] for form in FORMS}
    scores: list[float] = []
    for first in range(0, rounds * each, each):
        numbers = range(first, first + each)
        for form, runtime in runtimes.items():
            batches = [FORMS[form](table.slice(number * size, size)) for number in numbers]
            appends[form] += [timed(runtime.append, "impressions", batch)[0] for batch in batches]
            scores += [timed(runtime.score, {"user_id": users[number], "ts": at})[0] for number in numbers]

    requests, score = later[["user_id", "ts"]][-1000:], float(np.median(scores))
    expected = bind(configs, pd.concat([events, later])).backfill(requests).to_numpy()
    report(f"append of {size:,} to a plan of {len(configs)} features / a score of it", "", duration(score))
    for form, runtime in runtimes.items():
        require_agreement(runtime.backfill(requests).to_numpy(), expected, "a new runtime", tolerance=0)
        median, mean = float(np.median(appends[form])), float(np.mean(appends[form]))
        report(f"  {form}", f"{median / score:.1f}x", f"{duration(median)}; the mean is {mean / score:.1f}x")


def latencies(runtime: f3.Runtime, requests: Iterator[Request], pause: float, go_on: Callable[[], bool]) -> list[float]:
    seconds = [timed(runtime.score, *next(requests))[0]]
    while go_on():
        if pause:
            time.sleep(pause)
        seconds.append(timed(runtime.score, *next(requests))[0])
    return seconds


def compare_scores(runtime: f3.Runtime, events: pd.DataFrame, rows: int, pause: float, label: str) -> None:
    """One thread backfills, and the append of another arrives when the first rows are done."""
    requests = itertools.cycle([workload.ranking_request(events, 1, seed) for seed in range(500)])
    asked = events[["user_id", "ad_id", "ts"]].sample(rows, replace=True, random_state=1)
    # One user's events come again, so a backfill that saw them for some of its rows would differ there.
    user = asked["user_id"].iloc[0]
    late, is_affected = events[events["user_id"] == user], asked["user_id"].to_numpy() == user
    features = runtime.plan.features[: 100_000_000 // rows]
    alone, expected = timed(lambda: runtime.backfill(asked, features=features))
    expected = expected[is_affected]
    until = time.perf_counter() + alone
    usual = latencies(runtime, requests, pause, lambda: time.perf_counter() < until)

    has_begun = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        backfill = pool.submit(
            timed, lambda: runtime.backfill(asked, features=features, progress=lambda *_: has_begun.set())
        )
        backfill.add_done_callback(lambda _: has_begun.set())
        append = pool.submit(lambda: has_begun.wait() and runtime.append("impressions", late))
        beside = latencies(runtime, requests, pause, lambda: not append.done())
    (took, values), _ = backfill.result(), append.result()
    values = values[is_affected]
    require_agreement(values.to_numpy(), expected.to_numpy(), "the backfill alone", tolerance=0)

    before, during = np.percentile(usual, 99), np.percentile(beside, 99)
    report(f"  {label}", f"{during / before:.2f}x", f"{duration(during)} / {duration(before)}")
    report("    the slowest score / the backfill", f"{max(beside) / took:.3f}x", duration(max(beside)))
    report("    the backfill / one alone", f"{took / alone:.2f}x", f"{duration(took)} / {duration(alone)}")


def main(tiny: bool) -> None:
    events = workload.impressions(5_000 if tiny else 1_000_000)
    compare_appends(events, 1, *((2, 3) if tiny else (10, 200)))
    compare_appends(events, 1000, *((1, 2) if tiny else (5, 10)))
    for features, rows in [(20, 1000)] if tiny else [(20, 3_000_000), (20_000, 400_000)]:
        runtime = bind(compile_all(workload.definitions(features), events), events)
        report(f"p99 of a score of {features:,} features: beside a backfill and an append / usual", "")
        compare_scores(runtime, events, rows, 0, "one after another")
        compare_scores(runtime, events, rows, 0.002, "2 ms apart")


if __name__ == "__main__":
    main(is_tiny(__doc__))

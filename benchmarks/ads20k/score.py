"""Scoring 20,000 features, against hand-tuned NumPy, with and without events arriving in between."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.common import bind, compile_all, later_events
from benchmarks.ads20k.peers import NumpyIndex
from benchmarks.harness import duration, is_tiny, report, require_agreement, timed


def arrivals(events: pd.DataFrame, batches: int) -> Iterator[pd.DataFrame]:
    """Batches of ten events."""
    rows = later_events(events, 10 * batches)
    return (rows.iloc[start : start + 10] for start in range(0, len(rows), 10))


def dense(runtime: f3.Runtime, request: tuple[dict, dict]) -> np.ndarray:
    return runtime.score(*request).dense


def compact(runtime: f3.Runtime, request: tuple[dict, dict], dtype: str) -> f3.CompactScores:
    return runtime.score(*request, dtype=dtype).compact()


def spelt_out(scores: f3.CompactScores, names: tuple[str, ...]) -> np.ndarray:
    shared = np.broadcast_to(scores.shared, (len(scores.candidates), len(scores.shared)))
    places = pd.Index(scores.shared_names + scores.candidate_names).get_indexer(names)
    return np.hstack([shared, scores.candidates])[:, places]


def compare(configs: list[f3.Config], peer: NumpyIndex, events: pd.DataFrame, candidates: int, tiny: bool) -> None:
    rounds, each = (2, 3) if tiny else (10, 200 if candidates == 1 else 50)
    steady, growing = bind(configs, events), bind(configs, events)
    forms = {"dense": dense}
    if candidates > 1:
        forms |= {f"compact, {dtype}": functools.partial(compact, dtype=dtype) for dtype in ("float64", "float32")}
    # No request is asked twice.
    requests = (workload.ranking_request(events, candidates, seed) for seed in itertools.count())
    batches = arrivals(events, rounds * each)
    seconds: dict[str, list[float]] = collections.defaultdict(list)
    for runtime, form in itertools.product((steady, growing), forms.values()):
        form(runtime, next(requests))
    for _ in range(rounds):
        for name, form in forms.items():
            seconds[name] += [timed(form, steady, request)[0] for request in list(itertools.islice(requests, each))]
        for request in list(itertools.islice(requests, each)):
            growing.append("impressions", next(batches))
            seconds["appending"].append(timed(dense, growing, request)[0])
        for user, ads in itertools.islice(requests, 3):
            took, theirs = timed(peer.run, pd.DataFrame({**ads, **user}))
            seconds["numpy"].append(took)
        for name, form in forms.items():
            ours = form(steady, (user, ads))
            ours = ours if name == "dense" else spelt_out(ours, steady.plan.features)
            require_agreement(ours, theirs, "NumPy", tolerance=1e-3)
        seconds["fill"] += [timed(np.full, theirs.shape, 1.0)[0] for _ in range(each)]
    # Days apart, so that nothing of the request before holds.
    for turn, (user, ads) in enumerate(list(itertools.islice(requests, each)) if candidates > 1 else ()):
        request = {**user, "ts": user["ts"] - pd.Timedelta(days=turn % 3)}, ads
        seconds["unrelated"].append(timed(dense, steady, request)[0])

    median = {name: float(np.median(times)) for name, times in seconds.items()}
    numpy, ours = median["numpy"], median["dense"]
    label = f"score, {len(configs):,} features, {candidates} candidate{'s' * (candidates > 1)}"
    report(f"{label}: NumPy / f3nb", f"{numpy / ours:.0f}x", f"{duration(numpy)} / {duration(ours)}")
    report("  p99 / median", f"{np.percentile(seconds['dense'], 99) / ours:.2f}x")
    report("  with ten events appended before each / without", f"{median['appending'] / ours:.2f}x")
    if candidates > 1:
        for name in list(forms)[1:]:
            report(f"  NumPy / f3nb, {name}", f"{numpy / median[name]:.0f}x", duration(median[name]))
        report(
            "  NumPy / f3nb, requests days apart", f"{numpy / median['unrelated']:.0f}x", duration(median["unrelated"])
        )
        report("  f3nb / just filling the output", f"{ours / median['fill']:.1f}x", duration(median["fill"]))
        report("  index", f"{steady.index_bytes / 1e6:.0f} MB")


def compare_appends(configs: list[f3.Config], events: pd.DataFrame, batches: int) -> None:
    logs = {"short": workload.impressions(len(events) // 10), "long": events}
    runs = {name: (bind(configs, log), arrivals(log, batches), []) for name, log in logs.items()}
    for _ in range(batches):
        for runtime, rows, seconds in runs.values():
            seconds.append(timed(runtime.append, "impressions", next(rows))[0])
    for name, summary in (("median", np.median), ("mean", np.mean)):
        short, long = (float(summary(seconds)) for *_, seconds in runs.values())
        figures = f"{duration(long)} / {duration(short)}"
        report(f"append of ten events, {name}: the log / one a tenth as long", f"{long / short:.2f}x", figures)


def main(tiny: bool) -> None:
    events = workload.impressions(5_000 if tiny else 1_000_000)
    definitions = workload.definitions(100 if tiny else 20_000)
    configs, peer = compile_all(definitions, events), NumpyIndex(list(definitions.values()), events)
    for candidates in (1, 100):
        compare(configs, peer, events, candidates, tiny)
    compare_appends(configs, events, 5 if tiny else 2000)


if __name__ == "__main__":
    main(is_tiny(__doc__))

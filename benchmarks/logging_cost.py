"""What --log with ten shadows adds to a score on ads20k: python -m benchmarks.logging_cost [--tiny]

Two servers take turns of a second or so under one client that never pauses. Shorter turns would let the one that logs
do its background work while the other is timed.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from prometheus_client.parser import text_string_to_metric_families

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.harness import is_tiny, timed
from benchmarks.servers import Client, export, score_body, serving
from benchmarks.serving import MODEL_FEATURES, ads_plan
from f3nb.serving.http.replies import ARROW


class Size(NamedTuple):
    events: int
    features: int
    many_candidates: int
    share: float
    requests: int
    turns: int
    seconds: float


FULL = Size(1_000_000, 20_000, 100, 0.01, 200, 20, 1.0)
TINY = Size(5_000, 40, 10, 0.5, 5, 2, 0.05)
SHADOWS = 10
TARGET = 1.05


def shadows_of(plan: f3.Plan, source: Any) -> list[f3.Config]:
    """Each adds a filter of its own, and so a stream of the index, to a feature that every call returns."""
    return [
        f3.compile(
            name, plan.configs[name].expr + source.by(key).where(source.price > n).window("3d").sum(source.dwell)
        )
        for n, (name, key) in enumerate(zip(plan.features[:SHADOWS], itertools.cycle(["user_id", "ad_id"])))
    ]


def counts(client: Client) -> Counter[str]:
    """By metric, summed over its labels, but of shadows only the values that were computed."""
    totals: Counter[str] = Counter()
    for family in text_string_to_metric_families(bytes(client.call("/metrics")).decode()):
        for sample in family.samples:
            totals[sample.name] += sample.value * (sample.labels.get("outcome", "computed") == "computed")
    return totals


def settled(client: Client) -> Counter[str]:
    """Once every row whose shadows were computed is written or dropped."""
    deadline = time.monotonic() + 120
    while True:
        time.sleep(0.5)
        now = counts(client)
        done = now["f3nb_logged_rows_total"] + now["f3nb_log_dropped_rows_total"]
        if SHADOWS * done >= now["f3nb_shadow_values_total"]:
            return now
        if time.monotonic() > deadline:
            raise RuntimeError("The log was not written.")


def compare(plain: Client, logging: Client, bodies: list[bytes], size: Size) -> dict[str, float]:
    before = counts(logging)
    for body in bodies:
        if bytes(plain.call("/score", body, ARROW)) != bytes(logging.call("/score", body, ARROW)):
            raise RuntimeError("The log or its shadows changed a reply.")
    seconds: dict[Client, list[float]] = {plain: [], logging: []}
    messages = {client: itertools.cycle([client.message("/score", it, ARROW) for it in bodies]) for client in seconds}
    for turn in range(size.turns):
        for client in (plain, logging) if turn % 2 else (logging, plain):
            end = time.perf_counter() + size.seconds
            while time.perf_counter() < end:
                seconds[client].append(timed(client.send, next(messages[client]))[0])
    (p50, p99), (p50_with, p99_with) = (np.percentile(it, [50, 99]) * 1000 for it in seconds.values())
    added = settled(logging) - before
    return {
        "calls": len(seconds[logging]),
        "p50 ms": p50,
        "p50 ms with": p50_with,
        "ratio": p50_with / p50,
        "p99 ms": p99,
        "p99 ms with": p99_with,
        "rows logged": int(added["f3nb_logged_rows_total"]),
        "rows dropped": int(added["f3nb_log_dropped_rows_total"]),
        "shadow values": int(added["f3nb_shadow_values_total"]),
    }


def measure(size: Size) -> pd.DataFrame:
    events = workload.impressions(size.events)
    source, plan = ads_plan(events, size.features)
    model, rows = plan.features[:MODEL_FEATURES], []
    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as cleanup:
        folder = Path(temporary)
        events.to_parquet(folder / "impressions.parquet")
        export(folder, plan, {"model": model}, shadows=shadows_of(plan, source))
        log = "--log", str(folder / "log"), "--log-share", str(size.share)
        plain, logging = (
            cleanup.enter_context(cleanup.enter_context(serving(folder, "--state", str(folder / state), *flags))())
            for state, flags in [("plain", ()), ("logging", log)]
        )
        for features, candidates, selection in [
            (len(model), 1, {"model": "model"}),
            (size.features, 1, {}),
            (size.features, size.many_candidates, {}),
        ]:
            calls = [workload.ranking_request(events, candidates, seed) for seed in range(size.requests)]
            figures = compare(plain, logging, [score_body(*call, **selection) for call in calls], size)
            rows.append({"features": features, "candidates": candidates, **figures})
    return pd.DataFrame(rows)


def main() -> None:
    size = TINY if is_tiny(__doc__) else FULL
    print(f"{size.features:,} features over {size.events:,} events. Client and servers share {os.cpu_count()} cores.")
    print(
        f"\nWithout --log, and with it at {size.share:.0%} and {SHADOWS} shadows (target: a ratio of at most {TARGET})"
    )
    print(measure(size).to_string(index=False, float_format="{:,.3f}".format))


if __name__ == "__main__":
    main()

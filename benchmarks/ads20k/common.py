"""ads20k through f3nb's public API."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.ads20k.workload import Definition, definitions, impressions, to_f3nb, training_rows
from benchmarks.memory import peak_growth


def compile_all(features: Mapping[str, Definition], events: pd.DataFrame) -> list[f3.Config]:
    source = f3.events("impressions", events, time="ts")
    return [f3.compile(name, to_f3nb(definition, source)) for name, definition in features.items()]


def bind(configs: list[f3.Config], events: pd.DataFrame) -> f3.Runtime:
    """Links and binds from scratch."""
    return f3.Runtime(f3.link(configs), {"impressions": events})


def later_events(events: pd.DataFrame, count: int) -> pd.DataFrame:
    """Drawn by traffic. They continue the log in time order, 5 ms apart."""
    rows = events.sample(count, replace=True, random_state=3).reset_index(drop=True)
    return rows.assign(ts=events["ts"].iloc[-1] + pd.to_timedelta(5 * np.arange(1, count + 1), unit="ms").as_unit("us"))


def measure_memory(events: int, rows: int, features: int) -> tuple[int, int]:
    """A backfill's peak with its inputs, and the size of its output, index and inputs. Run it in a new process."""
    log = impressions(events)
    requests, configs = training_rows(log, rows), compile_all(definitions(features), log)
    bind(configs[:1], log.iloc[:10]).backfill(requests.iloc[:1])
    inputs = sum(int(frame.memory_usage(deep=True).sum()) for frame in (log, requests))

    def run() -> int:
        runtime = bind(configs, log)
        return runtime.backfill(requests).to_numpy().nbytes + runtime.index_bytes

    growth, held = peak_growth(run)
    return growth + inputs, held + inputs

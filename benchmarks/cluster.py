"""Backfills a log that is larger than all the workers' memory, on a Dask cluster of two processes.

Run as `python -m benchmarks.cluster [--tiny] [--derived]`.
"""

from __future__ import annotations

import argparse
import contextlib
import logging
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import f3nb as f3

WORKERS = 2
START = np.datetime64("2026-01-01", "us")
MONTH = 30 * 86_400 * 10**6
ADS = 20_000
MEASURES = ("price", "dwell", "scroll", "score", "floor")
ON_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    "silence_logs": logging.ERROR,
}


class Size(NamedTuple):
    events: int
    files: int
    users: int
    requests: int
    sample: int
    worker_bytes: int


FULL = Size(events=28_000_000, files=112, users=500_000, requests=500_000, sample=200, worker_bytes=800 * 10**6)
TINY = Size(events=20_000, files=4, users=500, requests=2_000, sample=50, worker_bytes=800 * 10**6)


class Report(NamedTuple):
    log_bytes: int
    log_file_bytes: int
    features: int
    seconds: float
    worker_peak: int
    client_peak: int
    workers_lost: int
    rows_checked: int


@contextlib.contextmanager
def local_cluster(worker_bytes: int, folder: Path) -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, memory_limit=worker_bytes, local_directory=str(folder), **ON_LOOPBACK
    )
    # 15 s after a worker dies, Dask closes for good any of that name that is absent, even one that is restarting.
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1d"}), cluster, Client(cluster) as client:
        yield client


def random_rows(random: np.random.Generator, rows: int, users: int) -> dict[str, np.ndarray]:
    return {
        "ts": START + random.integers(0, MONTH, rows),
        # Skewed, so that the busiest user has hundreds of times the mean.
        "user_id": (random.random(rows) ** 2 * users).astype(np.int64),
        "ad_id": random.integers(0, ADS, rows),
    }


def write_inputs(size: Size, folder: Path) -> int:
    """Returns the log's size in memory."""
    random = np.random.default_rng(0)
    (folder / "log").mkdir()
    in_memory = 0
    for number in range(size.files):
        rows = size.events // size.files
        part = pa.table(random_rows(random, rows, size.users) | {name: random.random(rows) for name in MEASURES})
        pq.write_table(part, folder / f"log/{number:04}.parquet", use_dictionary=False)
        in_memory += part.nbytes
    pq.write_table(pa.table(random_rows(random, size.requests, size.users)), folder / "requests.parquet")
    ads = pa.table({"ad_id": np.arange(ADS), "parent_id": random.integers(0, ADS, ADS), "bid": random.random(ADS)})
    pq.write_table(ads, folder / "ads.parquet")
    return in_memory


def make_plan(folder: Path, derived: bool) -> f3.Plan:
    """Features on the request's user, and on a key that is looked up. The former read every column of the log."""
    log = f3.events("log", folder / "log/0000.parquet", time="ts")
    ads = f3.table("ads", folder / "ads.parquet", key="ad_id")
    user, parent = log.by("user_id"), log.by(ad_id=ads.lookup("parent_id"))
    features = {
        "user_lifetime_spend": user.window().sum(log.price),
        "user_count_1d": user.window("1d").count(),
        "user_std_7d": user.window("7d").std(log.price),
        "user_last_ads": user.window().last_k(log.ad_id, 5),
        **{f"user_{name}_14d": user.window("14d").mean(log[name]) for name in MEASURES},
        "parent_mean_7d": parent.window("7d").mean(log.price),
        "bid_over_user_mean": ads.lookup("bid") / user.window().mean(log.price),
    }
    if derived:
        log = f3.derive(log, bid=ads.lookup("bid"), is_new=f3.is_first(log.user_id, log.ad_id))
        log = f3.derive(log, usual_bid=user.window("7d").mean(log.bid))
        features["new_over_usual_bid"] = user.where(log.is_new).window().mean(log.bid / log.usual_bid)
    return f3.link([f3.compile(name, expression) for name, expression in features.items()])


def check_sample(plan: f3.Plan, size: Size, folder: Path) -> int:
    """Compares sampled rows with one machine's runtime, which is given only the events of their keys."""
    parts = sorted((folder / "out").iterdir(), key=lambda part: int(part.name.split(".")[1]))
    result = pa.concat_tables(map(pq.read_table, parts))
    requests = pq.read_table(folder / "requests.parquet")
    if not result.select(requests.schema.names).equals(requests):
        raise AssertionError("The result does not hold the requests, in order.")
    sample = result.take(np.random.default_rng(1).choice(size.requests, size.sample, replace=False))
    ads = pq.read_table(folder / "ads.parquet")
    wanted = pc.field("user_id").isin(sample["user_id"])
    wanted |= pc.field("ad_id").isin(ads["parent_id"].take(sample["ad_id"]))
    log = pa.concat_tables(pq.read_table(part, filters=wanted) for part in sorted((folder / "log").iterdir()))
    expected: pd.DataFrame = f3.Runtime(plan, {"log": log, "ads": ads}).backfill(sample.select(requests.schema.names))
    for name in plan.features:
        if sample[name].to_pylist() != pa.array(expected[name], from_pandas=True).to_pylist():
            raise AssertionError(f"{name} differs from the single-machine result.")
    return len(sample)


def peak_bytes() -> int:
    """The most memory that this process has had resident."""
    status = Path("/proc/self/status")
    if status.exists():
        # Linux carries ru_maxrss over from the parent process.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(client: Client, size: Size, folder: Path, *, derived: bool = False) -> Report:
    log_bytes = write_inputs(size, folder)
    plan = make_plan(folder, derived)
    workers = set(client.nthreads())
    started = time.perf_counter()
    data = {"log": folder / "log", "ads": folder / "ads.parquet"}
    f3.backfill_dask(plan, data, folder / "requests.parquet").to_parquet(folder / "out", write_index=False)
    seconds = time.perf_counter() - started
    peaks = client.run(peak_bytes)
    return Report(
        log_bytes=log_bytes,
        log_file_bytes=sum(part.stat().st_size for part in (folder / "log").iterdir()),
        features=len(plan.features),
        seconds=seconds,
        worker_peak=max(peaks.values()),
        client_peak=peak_bytes(),
        workers_lost=len(workers - peaks.keys()),
        rows_checked=check_sample(plan, size, folder),
    )


def describe(size: Size, report: Report) -> str:
    limit = WORKERS * size.worker_bytes
    lines = {
        "Log": f"{size.events:,} events, {report.log_file_bytes / 1e6:,.0f} MB of Parquet",
        "Log in memory": f"{report.log_bytes / 1e6:,.0f} MB, {report.log_bytes / limit:.2f} times the workers' limit",
        "Workers' limit": f"{WORKERS} x {size.worker_bytes / 1e6:,.0f} MB",
        "Requests": f"{size.requests:,} rows, {report.features} features",
        "Time": f"{report.seconds:.1f} s",
        "Peak of a worker": f"{report.worker_peak / 1e6:,.0f} MB, {report.workers_lost} workers lost",
        "Peak of the client": f"{report.client_peak / 1e6:,.0f} MB, with the scheduler and the making of the log",
        "Checked": f"{report.rows_checked} sampled rows equal the single-machine runtime's",
    }
    return "\n".join(f"{label:20}{value}" for label, value in lines.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a few seconds, to see that it works")
    parser.add_argument("--derived", action="store_true", help="add a feature of a chain of derived columns")
    options = parser.parse_args()
    size = TINY if options.tiny else FULL
    with tempfile.TemporaryDirectory() as name, local_cluster(size.worker_bytes, Path(name)) as client:
        print(describe(size, measure(client, size, Path(name), derived=options.derived)))


if __name__ == "__main__":
    main()

"""How the index's memory follows the data, and what the first appends cost when there are many keys and filters."""

from __future__ import annotations

import gc
import statistics

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.common import bind, compile_all
from benchmarks.harness import duration, is_tiny, report, timed
from benchmarks.memory import in_new_process, peak_growth

FILTERS = 250


def megabytes(*sizes: int) -> str:
    return " / ".join(f"{size / 1e6:.0f} MB" for size in sizes)


def require_same(runtime: f3.Runtime, fresh: f3.Runtime, requests: pd.DataFrame) -> None:
    if not runtime.backfill(requests).equals(fresh.backfill(requests)):
        raise AssertionError("Appending gave other values than binding to all rows")


def compare_users(tiny: bool) -> None:
    rows, batches = (2_000, 4) if tiny else (1_000_000, 200)
    batch = rows // 1000
    log = workload.impressions(rows)
    later = workload.impressions(rows, seed=3)[: batches * batch]
    later["ts"] += pd.Timedelta(days=workload.DAYS)
    configs, whole = compile_all(workload.definitions(20 if tiny else 20_000), log), pd.concat([log, later])
    spread = whole.assign(user_id=np.random.default_rng(4).integers(0, rows * 2 // 5, len(whole)))
    sizes = []
    for users, events in {rows // 200: whole, rows * 2 // 5: spread}.items():
        runtime = bind(configs, events[:rows])
        runtime.append("impressions", events[rows : rows + batch])
        sizes.append(runtime.index_bytes)
        gc.collect()
        starts = range(rows + batch, len(events), batch)
        seconds = [timed(runtime.append, "impressions", events[start : start + batch])[0] for start in starts]
        fresh = bind(configs, events)
        require_same(runtime, fresh, events[-20:])
        report(
            f"index of {users:,} users after {batches} appends / bound to all rows",
            f"{runtime.index_bytes / fresh.index_bytes:.2f}x",
            f"{megabytes(runtime.index_bytes, fresh.index_bytes)}; an append of {batch:,} rows: "
            f"mean {duration(statistics.mean(seconds))}, longest {duration(max(seconds))}",
        )
    report("index after an append: 80 times the users", f"{sizes[1] / sizes[0]:.2f}x", megabytes(*sizes[::-1]))


def measure_appends(users: int, batch: int, are_new: bool) -> tuple[list[float], int, int]:
    """Each append's seconds, the index's bytes, and how far memory rose in the first. Run it in a new process."""
    rng, appends = np.random.default_rng(5), 100
    rows = users + appends * batch
    later = np.arange(users, rows) if are_new else rng.integers(0, users, rows - users)
    events = pd.DataFrame(
        {
            "ts": workload.START + pd.to_timedelta(np.arange(rows), unit="s"),
            "user_id": np.concatenate([rng.permutation(users), later]),
            "shop": np.arange(rows) % FILTERS,
            "price": rng.random(rows),
        }
    )
    source = f3.events("impressions", events, time="ts")
    windows = [source.by("user_id").where(source.shop == shop).window("7d") for shop in range(FILTERS)]
    configs = [f3.compile(f"f{shop}", window.sum(source.price)) for shop, window in enumerate(windows)]
    batches = [events[start : start + batch] for start in range(users, rows, batch)]
    runtime, watched = bind(configs, events[:users]), bind(configs, events[:users])
    seconds, size = [timed(runtime.append, "impressions", each)[0] for each in batches], watched.index_bytes
    # Apart, because the thread that watches would slow the first append.
    growth, _ = peak_growth(lambda: watched.append("impressions", batches[0]))
    require_same(runtime, bind(configs, events), events[-20:].assign(ts=events["ts"].max()))
    return seconds, size, growth


def compare_appends(tiny: bool) -> None:
    cases = {"1 row": (1, False), "1,000 rows": (1000, False), "1,000 new users": (1000, True)}
    for name, case in {"10 new users": (10, True)}.items() if tiny else cases.items():
        seconds, size, growth = measure_appends(2_000, *case) if tiny else in_new_process(measure_appends, 10**6, *case)
        usual = statistics.median(seconds[1:])
        report(
            f"first append of {name} / a later one, {FILTERS} filters",
            f"{seconds[0] / usual:.1f}x",
            f"{duration(seconds[0])} / {duration(usual)}; the longest of {len(seconds)}: {duration(max(seconds))}",
        )
        report("  memory that it took / the index", f"{growth / size:.1%}", megabytes(growth, size))


def main(tiny: bool) -> None:
    compare_users(tiny)
    compare_appends(tiny)


if __name__ == "__main__":
    main(is_tiny(__doc__))

"""What an audit costs beside the backfill in it, and how often it reports drift in real data, with and without a fault.

The logs hold backfilled values, as a server that was never late would have written them.
"""

from __future__ import annotations

import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import f3nb as f3
from benchmarks.ads20k import workload as ads
from benchmarks.grocer import workload as grocer
from benchmarks.harness import alternate, duration, is_tiny, report
from f3nb.auditing.offline import values_of
from f3nb.data import open_dataset
from f3nb.data.columns.stored import times_to_arrow
from f3nb.demo import flights
from f3nb.ir.reads import reads_of
from f3nb.traffic import layout
from f3nb.traffic.files import Log

DAY = pd.Timedelta("1D")
LOGGED_DAYS, MOST_CALLS, ROWS_IN_FILE = 8, 8000, 1000
Data = Mapping[str, pd.DataFrame]


def released(folder: Path, plan: f3.Plan, data: Data, requests: pd.DataFrame) -> f3.Registry:
    registry = f3.Registry(folder / f"{uuid.uuid4().hex}.db")
    registry.set_sample(requests, data)
    registry.submit_many(plan.configs.values())
    registry.work()
    return registry


def logged(folder: Path, plan: f3.Plan, data: Data, requests: pd.DataFrame) -> Path:
    header, count = layout.Header(plan.id, "ts", layout.versions_of(plan.configs)), len(requests)
    columns, fields = values_of(f3.Runtime(plan, data).backfill(requests)), open_dataset(requests, time="ts")
    columns |= {column: fields.array(name) for name, column in header.field_columns(fields.names).items()}
    columns |= {layout.CALL: np.arange(count), layout.POSITION: np.zeros(count, np.int64)}
    columns[layout.LOGGED_AT] = fields.array("ts")
    columns[layout.FAILED] = columns[layout.UNASKED] = pa.array([[]] * count, pa.list_(pa.string()))
    for source, read in reads_of(plan.nodes).sources.items():
        if read.time:
            times = np.sort(open_dataset(data[source]).times(read.time))
            newest = times[np.maximum(times.searchsorted(fields.times("ts"), "right") - 1, 0)]
            columns[layout.newest_column(source)] = times_to_arrow(newest)
    table, log = pa.table(columns), folder / uuid.uuid4().hex
    for start in range(0, count, ROWS_IN_FILE):
        Log(log).add_rows(table.slice(start, ROWS_IN_FILE), header)
    return log


def cost(folder: Path, tiny: bool) -> None:
    events = ads.impressions(20_000 if tiny else 1_000_000)
    source, data = f3.events("log", events, time="ts"), {"log": events}
    definitions = ads.definitions(20 if tiny else 2000)
    requests = ads.training_rows(events, 500 if tiny else 20_000).sort_values("ts")
    plan = f3.link(f3.compile(name, ads.to_f3nb(it, source)) for name, it in definitions.items())
    registry = released(folder, plan, data, ads.training_rows(events, 1000, seed=2))
    plan = registry.plan()
    log = logged(folder, plan, data, requests)

    def audit() -> None:
        if not (mismatches := f3.audit(log, registry, data).mismatches).empty:
            raise AssertionError(f"Equal data gave mismatches:\n{mismatches}")

    seconds = alternate(
        {"audit": audit, "backfill": lambda: f3.Runtime(plan, data).backfill(requests)}, 1 if tiny else 3
    )
    report(
        f"Audit of {len(requests):,} rows of {len(plan.features):,} features",
        duration(seconds["audit"]),
        f"{seconds['audit'] / seconds['backfill']:.1f} times binding and backfilling them",
    )


def alarms(
    folder: Path, title: str, plan: f3.Plan, data: Data, requests: pd.DataFrame, column: str, ends: pd.DatetimeIndex
) -> None:
    """The fault is that `column` is 100 times larger on a log's last day."""

    def asked(start: pd.Timestamp, end: pd.Timestamp, most: int) -> pd.DataFrame:
        rows = requests[requests["ts"].between(start, end)]
        return rows.sample(min(len(rows), most), random_state=0).sort_values("ts")

    first = ends[0] - LOGGED_DAYS * DAY
    registry = released(folder, plan, data, asked(first - 30 * DAY, first, 2000))
    (source, name), plan = column.split("."), registry.plan()
    rows = data[source]
    times = open_dataset(rows).times(str(reads_of(plan.nodes).sources[source].time))
    raised = found = 0
    for end in ends:
        calls = asked(end - LOGGED_DAYS * DAY, end, MOST_CALLS)
        raised += not f3.audit(logged(folder, plan, data, calls), registry, data).causes.empty
        faulty = {**data, source: rows.assign(**{name: rows[name].mask(times > (end - DAY).value, rows[name] * 100)})}
        causes = f3.audit(logged(folder, plan, faulty, calls), registry, faulty).causes
        found += causes[["input", "kind"]][:1].to_numpy().tolist() == [[column, "unit"]]
    report(f"{title}: logs with any drift, as the data is", f"{raised} of {len(ends)}")
    report(f"{title}: logs whose first cause is a planted unit", f"{found} of {len(ends)}")


def main(tiny: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        cost(folder := Path(name), tiny)
        ends = pd.date_range("2013-03-01 08:00", periods=1 if tiny else 30, freq="10D", tz="UTC")
        flown = flights.load()
        plan = f3.link(flights.features(flown))
        alarms(folder, "Flights", plan, flown.sources, flown.requests, "departures.delay", ends)
        if not tiny:
            tables = grocer.load()
            requests = f3.read(grocer.requests_for(tables.lines, 300_000), time="ts")
            ends = pd.date_range("2017-05-01 08:00", periods=12, freq="20D", tz="UTC")
            alarms(folder, "Grocer", grocer.whole_plan(tables), tables._asdict(), requests, "lines.sales_value", ends)


if __name__ == "__main__":
    main(is_tiny(__doc__))

"""What derived columns add to an append, and what a late row or a changed product costs.

The peer is the same features on a log that already holds those columns, and its values must be the same, bit for bit.
"""

from __future__ import annotations

import gc
import statistics
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.grocer.workload import TIME, Sources, Tables, derived_lines, features, load, plan_of, requests_for
from benchmarks.harness import duration, is_tiny, report, timed

PLANS = {"one join": ["produce_spend_28d"], "one gap": ["category_overdue"], "all features": None}
# The size of a batch, and how many of them are timed.
_BATCHES, _TINY_BATCHES = {1: 200, 100: 40, 10_000: 15}, {1: 4, 100: 2}
_FROM_WINDOWS = "basket_value", "basket_lines", "gap", "price_before", "category_gap"
_FROM_TABLES = "department", "category", "is_private", "is_treat", "is_in_ounces", "income", "has_kids"


def prepared(tables: Tables) -> pd.DataFrame:
    """The lines with their derived columns. Each is the value of a window whose one event is that line."""
    lines = tables.lines.assign(line=np.arange(len(tables.lines)))
    numbered = tables._replace(lines=lines)
    e = derived_lines(Sources(numbered))
    own = e.by("line").window(closed="both")
    plan = plan_of({name: own.last(e[name]) for name in (*_FROM_TABLES, *_FROM_WINDOWS, "opens_basket", "is_new")})
    columns = f3.Runtime(plan, numbered._asdict()).backfill(lines, time=TIME)
    flags = [name for name in columns if name.startswith(("is_", "has_", "opens_"))]
    return tables.lines.join(columns.astype(dict.fromkeys(flags, "boolean")))


class Pair:
    """A runtime that derives its columns and one that is given them, each on the lines up to some row."""

    def __init__(self, tables: Tables, wide: pd.DataFrame, names: list[str] | None, rows: int) -> None:
        self._rows, self._lines, self.runtimes = rows, {}, {}
        for side, lines in {"derived": tables.lines, "plain": wide}.items():
            sources = Sources(tables._replace(lines=lines))
            plan = plan_of(features(sources, derived_lines(sources) if side == "derived" else sources.lines))
            plan = plan.select(names or plan.features)
            self._lines[side] = lines[[name for name in lines if name in tables.lines or name in _columns_read(plan)]]
            self.runtimes[side] = f3.Runtime(plan, tables._replace(lines=self._lines[side].iloc[:rows])._asdict())

    def append(self, size: int, count: int) -> dict[str, float]:
        """Each side's median seconds for the next batches of this size."""
        seconds = defaultdict(list)
        for _ in range(count):
            for side, runtime in self.runtimes.items():
                batch = self._lines[side].iloc[self._rows : self._rows + size]
                seconds[side].append(timed(runtime.append, "lines", batch)[0])
            self._rows += size
        return {side: statistics.median(times) for side, times in seconds.items()}

    def require_agreement(self) -> None:
        """Before the last line's instant, since its basket may be incomplete."""
        lines = self._lines["derived"].iloc[: self._rows]
        requests = requests_for(lines.tail(1000), 500).assign(ts=lines[TIME].iloc[-1])
        pd.testing.assert_frame_equal(*[it.backfill(requests) for it in self.runtimes.values()], check_exact=True)


def _columns_read(plan: f3.Plan) -> set[str]:
    return {node.params.get("name") for config in plan.configs.values() for node in config.nodes}


def in_order(tables: Tables, batches: dict[int, int]) -> None:
    wide, room = prepared(tables), sum(size * count for size, count in batches.items())
    for label, names in PLANS.items():
        short, long = (Pair(tables, wide, names, (len(wide) - room) // share) for share in (10, 1))
        for size, count in batches.items():
            before, seconds = short.append(size, count), long.append(size, count)
            growth = f"{seconds['derived'] / before['derived']:.1f}x that on a tenth of the log"
            detail = f"{duration(seconds['derived'])} against {duration(seconds['plain'])}; {growth}"
            ratio = seconds["derived"] / seconds["plain"]
            report(f"Grocer, {label}: append of {size:,}, derived over plain", f"{ratio:.1f}x", detail)
        long.require_agreement()


def _median_append(runtime: f3.Runtime, source: str, batches: Iterable[pd.DataFrame]) -> float:
    return statistics.median(timed(runtime.append, source, batch)[0] for batch in batches)


def corrections(tables: Tables, rounds: int) -> None:
    lines, products, sources = tables.lines, tables.products, Sources(tables)
    runtime = f3.Runtime(plan_of(features(sources, derived_lines(sources))), tables._asdict())
    for label, share in {"just": 0.999, "half the log": 0.5, "the whole log": 0.001}.items():
        at = int(share * len(lines))
        late = [lines.iloc[[row]] for row in range(at - rounds, at)]
        report(f"Grocer, a line that is {label} late", duration(_median_append(runtime, "lines", late)))

    sold = lines["product_id"].value_counts()
    for wanted in (1, 100, 1_000, len(lines)):
        product = sold.index[np.abs(sold.to_numpy() - wanted).argmin()]
        row = products[products["product_id"] == product]
        moved = [row.assign(department=name, product_category=name) for name in ("DELI", "PRODUCE") * rounds]
        seconds = _median_append(runtime, "products", moved)
        report(f"Grocer, a changed product with {sold[product]:,} lines", duration(seconds))


def late_in_a_sum(tables: Tables, rounds: int) -> None:
    """A late row moves its key's blocks, and with them the last bits of every later sum, though not of a maximum."""
    lines = tables.lines.assign(store_id=1)
    e = f3.events("lines", lines, time=TIME)
    hour, late = e.by("store_id").window("1h"), [lines.iloc[[len(lines) // 2]]] * rounds
    for name, value in {"maximum": hour.max(e.sales_value), "sum": hour.sum(e.sales_value)}.items():
        busy = f3.derive(e, busy=value)
        runtime = f3.Runtime(plan_of({"busy": busy.by("household_id").window("28d").mean(busy.busy)}), {"lines": lines})
        seconds, detail = _median_append(runtime, "lines", late), f"{len(lines) // 2:,} later lines on its key"
        report(f"Grocer, a late line under a derived {name}", duration(seconds), detail)


def main(tiny: bool) -> None:
    tables = load(5_000 if tiny else None)
    print(f"Grocer: appends to {len(tables.lines):,} lines")
    in_order(tables, _TINY_BATCHES if tiny else _BATCHES)
    corrections(tables, 1 if tiny else 9)
    late_in_a_sum(tables, 1 if tiny else 5)


if __name__ == "__main__":
    gc.freeze()  # Or else a collection during an append would walk every imported module.
    main(is_tiny(__doc__))

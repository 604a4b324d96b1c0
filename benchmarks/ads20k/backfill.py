"""Backfilling 1,000 features for 100,000 rows, index building included, against Polars, DuckDB and NumPy."""

from __future__ import annotations

import functools
import time

import f3nb as f3
from benchmarks.ads20k import peers, workload
from benchmarks.ads20k.common import bind, compile_all, measure_memory
from benchmarks.harness import alternate, duration, is_tiny, report, require_agreement, timed
from benchmarks.memory import in_new_process, touch

PEERS = {"Polars": peers.polars_backfill, "DuckDB": peers.duckdb_backfill, "NumPy": peers.numpy_backfill}


def main(tiny: bool) -> None:
    size = (5_000, 500, 20) if tiny else (1_000_000, 100_000, 1_000)
    events = workload.impressions(size[0])
    requests, definitions = workload.training_rows(events, size[1]), workload.definitions(size[2])
    configs, features = compile_all(definitions, events), list(definitions.values())
    warm_up = functools.partial(touch, 3 * 8 * size[1] * size[2])

    def ours() -> object:
        return bind(configs, events).backfill(requests).to_numpy()

    result, first = ours(), {}
    for name, peer in PEERS.items():
        warm_up()
        first[name], theirs = timed(peer, features, events, requests)
        require_agreement(result, theirs, name, tolerance=1e-3)
    del result, theirs
    # Only a peer that could be the fastest is worth more rounds.
    close = [name for name in PEERS if first[name] < 2 * min(first.values())]
    contestants = {name: functools.partial(PEERS[name], features, events, requests) for name in close}
    seconds = first | alternate({"f3nb": ours, **contestants}, 1 if tiny else 5, warm_up)
    for name in PEERS:
        figures = f"{duration(seconds[name])} / {duration(seconds['f3nb'])}"
        label = f"backfill, {size[2]:,} features x {size[1]:,} rows: {name} / f3nb"
        report(label, f"{seconds[name] / seconds['f3nb']:.1f}x", figures)

    warm_up()
    start = time.process_time()
    took = timed(ours)[0]
    report("  cores busy", f"{(time.process_time() - start) / took:.2f}")
    for plan in (f3.link(configs), f3.link(compile_all(workload.definitions(20 * size[2]), events))):
        figures = f"{plan.slots:,} / {len(plan.nodes):,}"
        report(f"  slots / nodes at {len(plan.features):,} features", f"{plan.slots / len(plan.nodes):.1%}", figures)
    peak, floor = in_new_process(measure_memory, *size)
    report("  peak memory / (output + index + inputs)", f"{peak / floor:.2f}x", f"{peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main(is_tiny(__doc__))

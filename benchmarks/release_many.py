"""Releasing 200 ads20k features on one sample of a million events, from submission until all are live.

Each way of releasing many is set against releasing them one by one, where each is bound by itself, and must give every
feature the same checks. Each starts with an empty registry, and with a checker that has not seen the sample.
"""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.notebook import SETUP, time_cells
from benchmarks.harness import duration, report, timed
from f3nb.release.registry import worker_for
from f3nb.release.workers.checker import close_idle

FEATURES = "{{name: workload.to_f3nb(each, log) for name, each in workload.definitions({count}).items()}}"
DEFINITIONS = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import f3nb as f3
from benchmarks.ads20k import workload
log = f3.events("impressions", workload.impressions(100), time="ts")
features = [f3.compile(f"ads_{{{{name}}}}", expr) for name, expr in {FEATURES}.items()]
"""
WARM_UP = ['%%f3feature warm\nlog.by("user_id").window("1h").count()', "%f3queue warm --wait"]


def one_by_one(registry: f3.Registry, configs: Sequence[f3.Config]) -> None:
    for config in configs:
        registry.submit(config)
        registry.work()


def all_at_once(registry: f3.Registry, configs: Sequence[f3.Config]) -> None:
    registry.submit_many(configs)
    registry.work()


def in_a_loop(registry: f3.Registry, configs: Sequence[f3.Config]) -> None:
    for config in configs:
        registry.submit(config)
    registry.work()


def beside_a_worker(registry: f3.Registry, configs: Sequence[f3.Config]) -> None:
    worker = worker_for(registry).start()
    try:
        for config in configs:
            registry.submit(config)
        while registry.queue(1):
            time.sleep(0.01)
    finally:
        worker.stop()


WAYS = {"submit_many, then work": all_at_once, "submit for each, then work": in_a_loop}
WAYS["submit for each, beside a worker"] = beside_a_worker


class Contest:
    def __init__(self, rows: int, count: int, folder: Path, new_location: Callable[[], str]) -> None:
        self._rows, self._count, self._folder, self._new_location = rows, count, folder, new_location
        events = workload.impressions(rows)
        self._log = f3.events("impressions", events, time="ts")
        self._requests = events[["user_id", "ad_id", "ts", "clicked"]].sample(rows // 100, random_state=1)
        definitions = workload.definitions(count).items()
        self._configs = [f3.compile(f"ads_{name}", workload.to_f3nb(each, self._log)) for name, each in definitions]

    def in_process(self, way: Callable[[f3.Registry, Sequence[f3.Config]], None]) -> tuple[float, f3.Registry]:
        close_idle()
        warm, events = f3.Registry(self._new_location()), workload.impressions(1000)
        warm.set_sample(events, {"impressions": events}, label="clicked")
        all_at_once(warm, self._configs[:20])
        registry = self._with_sample(self._new_location())
        return timed(way, registry, self._configs)[0], registry

    def applied(self) -> tuple[float, f3.Registry]:
        """The whole command, with the start of its two processes."""
        registry = self._with_sample(location := self._new_location())
        (file := self._folder / "features.py").write_text(DEFINITIONS.format(count=self._count))
        command = [sys.executable, "-m", "f3nb", "apply", file, "--registry", location, "--wait"]
        return timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=600))[0], registry

    def from_a_notebook(self) -> tuple[float, f3.Registry]:
        """`%f3queue`, which also stores a sample for each set of columns that the features read."""
        location = self._new_location()
        cells = [SETUP.format(rows=self._rows), f"%f3registry {self._new_location()}", *WARM_UP]
        cells += [f"%f3registry {location}", f"%%f3feature ads\n{FEATURES.format(count=self._count)}"]
        *_, seconds = time_cells([(cell, "") for cell in [*cells, "%f3queue ads --wait"]], str(self._folder))
        return seconds, f3.Registry(location)

    def checks(self, registry: f3.Registry) -> list[object]:
        releases = [registry.live(config.name) for config in self._configs]
        if not all(releases):
            raise AssertionError(f"Not all are live: {registry.counts()}")
        return [release.checks for release in releases if release]

    def _with_sample(self, location: str) -> f3.Registry:
        registry = f3.Registry(location)
        registry.set_sample(self._requests, [self._log], label="clicked")
        return registry


@contextlib.contextmanager
def locations(folder: Path, postgres: str | None) -> Iterator[Callable[[], str]]:
    """Gives a maker of empty ones."""
    if not postgres:
        yield lambda: str(folder / f"{uuid.uuid4().hex}.db")
        return
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as connection, contextlib.ExitStack() as schemas:

        def new_schema() -> str:
            connection.execute(f"CREATE SCHEMA {(name := f'benchmark_{uuid.uuid4().hex}')}")
            schemas.callback(connection.execute, f"DROP SCHEMA {name} CASCADE")
            return f"{postgres}{'&' if '?' in postgres else '?'}options=-csearch_path%3D{name}"

        yield new_schema


def main(tiny: bool, postgres: str | None = None) -> None:
    rows, count = (5000, 8) if tiny else (1_000_000, 200)
    with tempfile.TemporaryDirectory() as folder, locations(Path(folder), postgres) as new_location:
        contest, what = Contest(rows, count, Path(folder), new_location), f"{count} features"
        alone, registry = contest.in_process(one_by_one)
        expected = contest.checks(registry)
        report(f"{what}, one by one:", duration(alone / count), f"each, on {rows:,} events")

        def compare(name: str, seconds: float, registry: f3.Registry) -> None:
            if contest.checks(registry) != expected:
                raise AssertionError(f"With {name}, some feature got other checks than by itself.")
            report(f"{what}, {name}:", duration(seconds / count), f"each, {alone / seconds:.1f} times as fast")

        for name, way in WAYS.items():
            compare(name, *contest.in_process(way))
        compare("f3nb apply", *contest.applied())
        compare("a notebook's family", *contest.from_a_notebook())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a size that only shows that everything runs and agrees")
    parser.add_argument("--postgres", metavar="URL", help="use temporary schemas of this database, and not SQLite")
    main(**vars(parser.parse_args()))

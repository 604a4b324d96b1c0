"""Does releasing features one by one add compute? Three ways to run ads20k, and an ablation."""

from __future__ import annotations

import argparse
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks import harness
from benchmarks.ads20k import workload
from benchmarks.claims import internals, measuring, merged
from benchmarks.claims.ablation import Ablation
from benchmarks.claims.measuring import Ratio
from benchmarks.claims.released import Production

# The difference in CPU that the rounds are meant to resolve.
MARGIN = 0.03
MERGED, ALONE, RELEASED = "(a) merged", "(b) alone", "(c) released"
CALLS = ("1 candidate", "100 candidates", "backfill")
MEMORY = ("index", "plan", "working")
_TWIN = "(a) again"
_REQUESTS = 5


@dataclass(frozen=True)
class Scale:
    sizes: tuple[int, ...] = (100, 1000, 5000, 20_000)
    events: int = 200_000
    backfill_rows: int = 500
    rounds: int = 60
    ablation_rounds: int = 5
    processes: int = 4
    # How many features (b) runs. They share nothing, so the cost of more is that of these, scaled.
    sampled: int = 100
    # The features of (c) that get a swap each: the first so many, and the last so many before each size.
    first_alone: int = 1000
    last_alone: int = 100


TINY = Scale(
    sizes=(20, 60), events=5000, backfill_rows=50, rounds=6, ablation_rounds=1, processes=2, sampled=20, first_alone=30,
    last_alone=15,
)  # fmt: skip


@dataclass(frozen=True)
class Comparison:
    features: int
    # A row for each contestant: nodes, instructions, CPU seconds for each of CALLS, and bytes for each of MEMORY.
    figures: pd.DataFrame
    # For each call, the CPU of (c) over that of (a), and of a second build of (a) over the first.
    ratios: dict[str, tuple[Ratio, Ratio]]
    swaps: dict[str, int]


class Experiment:
    def __init__(self, scale: Scale) -> None:
        self._scale = scale
        self._events = workload.impressions(scale.events)
        self._rows = workload.training_rows(self._events, scale.backfill_rows)
        self._requests = {
            call: [workload.ranking_request(self._events, candidates, seed) for seed in range(_REQUESTS)]
            for call, candidates in zip(CALLS, (1, 100), strict=False)
        }
        self._definitions = workload.definitions(scale.sizes[-1])
        self._names = names = list(self._definitions)
        alone = set(names[: scale.first_alone]).union(*[names[:size][-scale.last_alone :] for size in scale.sizes])
        self._production = Production(self._definitions, alone, self._events, scale.processes)
        self._run_alone = functools.cache(self._run_alone)

    def comparisons(self) -> Iterator[Comparison]:
        """One for each size, as a single runtime grows through them all."""
        for size in self._scale.sizes:
            self._production.grow_to(size)
            yield self._compare(size)

    def ablation(self) -> pd.DataFrame:
        """A row for each step, at the largest size: its instructions, CPU seconds and working bytes."""
        self._production.grow_to(self._scale.sizes[-1])
        runtime, found = self._production.runtime, {}
        for call, rows in (("1 row", self._rows[:1]), ("backfill", self._rows)):
            ablation, expected = Ablation(internals.Kernels(runtime, rows)), runtime.backfill(rows).to_numpy()
            seconds = measuring.cpu_rounds(ablation.steps, self._scale.ablation_rounds)
            for name, step in ablation.steps.items():
                _require_equal(expected, step().T, name)
                figures = {"instructions": ablation.instructions, call: np.median(seconds[name])}
                found[name] = found.get(name, {}) | figures
        for name, step in ablation.steps.items():
            found[name]["working"] = measuring.working_bytes(step, expected.nbytes)
        return pd.DataFrame.from_dict(found, orient="index")

    def _compare(self, size: int) -> Comparison:
        definitions = dict(itertools.islice(self._definitions.items(), size))
        runtimes = {name: self._start(merged.merged_plan(definitions)) for name in (MERGED, _TWIN)}
        runtimes[RELEASED] = self._production.runtime
        values = self._values(runtimes[RELEASED])
        _require_equal(values, self._values(runtimes[MERGED]), MERGED)

        figures = {
            MERGED: self._inspect(runtimes[MERGED], runtimes[MERGED].plan.configs.values()),
            ALONE: self._estimate_alone(size, values),
            RELEASED: self._inspect(runtimes[RELEASED], self._production.configs),
        }
        if figures[MERGED]["nodes"] != (counted := merged.count_nodes(definitions.values())):
            raise AssertionError(
                f"The merged graph has {counted} nodes, but {figures[MERGED]['nodes']} were seen to run"
            )
        ratios = {}
        for call in CALLS:
            seconds = self._cpu(runtimes, call, self._scale.rounds)
            for name in (MERGED, RELEASED):
                figures[name][call] = np.median(seconds[name])
            ratios[call] = tuple(measuring.paired_ratio(seconds[name], seconds[MERGED]) for name in (RELEASED, _TWIN))
        table = pd.DataFrame.from_dict(figures, orient="index")[["nodes", "instructions", *CALLS, *MEMORY]]
        return Comparison(size, table, ratios, dict(self._production.swaps))

    def _estimate_alone(self, size: int, expected: np.ndarray) -> dict[str, float]:
        # Definitions are drawn independently, so the first ones are a fair sample of any size.
        sample = range(min(size, self._scale.sampled))
        values, figures = zip(*map(self._run_alone, sample), strict=True)
        _require_equal(expected[:, sample], np.hstack(values), ALONE)
        each = pd.DataFrame(figures)
        nodes = sum(merged.count_nodes([self._definitions[name]]) for name in self._names[:size])
        return {**each.mean() * size, "nodes": nodes, "working": each["working"].max()}

    def _run_alone(self, number: int) -> tuple[np.ndarray, dict[str, float]]:
        """One feature with a plan, a runtime and an index of its own."""
        configs = [self._production.configs[number]]
        runtime = self._start(f3.link(configs))
        values = self._values(runtime)
        seconds = {call: np.median(self._cpu({ALONE: runtime}, call, rounds=3)[ALONE]) for call in CALLS}
        return values, self._inspect(runtime, configs) | seconds

    def _start(self, plan: f3.Plan) -> f3.Runtime:
        return f3.Runtime(plan, {"impressions": self._events}, threads=1)

    def _values(self, runtime: f3.Runtime) -> np.ndarray:
        scores = [runtime.score(*request).dense for requests in self._requests.values() for request in requests]
        return np.vstack([*scores, runtime.backfill(self._rows).to_numpy()])

    def _cpu(self, runtimes: Mapping[str, f3.Runtime], call: str, rounds: int) -> dict[str, np.ndarray]:
        """The seconds that one such call takes, in each round."""

        def work(runtime: f3.Runtime) -> Callable[[], object]:
            if call == "backfill":
                return lambda: runtime.backfill(self._rows)
            return lambda: [runtime.score(*request).dense.shape for request in self._requests[call]]

        seconds = measuring.cpu_rounds({name: work(runtime) for name, runtime in runtimes.items()}, rounds)
        return {name: times / (1 if call == "backfill" else _REQUESTS) for name, times in seconds.items()}

    def _inspect(self, runtime: f3.Runtime, ever_released: Iterable[f3.Config]) -> dict[str, float]:
        candidates = {node for config in ever_released for node in config.nodes if node.op in merged.COUNTED}
        nodes, instructions = internals.executed(runtime, self._rows, candidates)
        result_bytes = 8 * len(self._rows) * len(runtime.plan.features)
        return {
            "nodes": len(nodes),
            "instructions": instructions,
            "index": runtime.index_bytes,
            "plan": measuring.held_bytes(internals.linked_form(runtime)),
            "working": measuring.working_bytes(lambda: runtime.backfill(self._rows), result_bytes),
        }


def _require_equal(ours: np.ndarray, theirs: np.ndarray, peer: str) -> None:
    if not np.array_equal(ours, theirs, equal_nan=True):
        harness.require_agreement(ours, theirs, peer, tolerance=0)  # Slower, but says where.


def in_words(figures: pd.DataFrame) -> pd.DataFrame:
    """The figures as text, with their units."""

    def spell(column: pd.Series) -> pd.Series:
        if column.name in MEMORY:
            return column.map(lambda size: f"{size / 1e6:,.{0 if size >= 1e8 else 1 if size >= 1e6 else 2}f} MB")
        return column.map("{:,.0f}".format if column.name in ("nodes", "instructions") else harness.duration)

    return figures.apply(spell)


def show(comparison: Comparison) -> None:
    swaps = ", ".join(f"{count:,} {reason}" for reason, count in comparison.swaps.items())
    print(f"\n{comparison.features:,} features, with equal values in all three. Swaps so far in (c): {swaps}")
    print(in_words(comparison.figures).to_string())
    extra = comparison.figures["nodes"][RELEASED] - comparison.figures["nodes"][MERGED]
    harness.report("Nodes that (c) executes beyond (a)", f"{extra:,.0f}")
    for call, (ratio, floor) in comparison.ratios.items():
        detail = f"{measuring.verdict(ratio, floor, MARGIN)}: {ratio}; (a) against itself {floor}"
        harness.report(f"CPU of (c) over (a), {call}", f"{ratio.median - 1:+.1%}", detail)


def main(scale: Scale) -> None:
    print(f"{scale}\nThe CPU, instructions, index and plan of (b) are scaled up from {scale.sampled} features.")
    experiment = Experiment(scale)
    for comparison in experiment.comparisons():
        show(comparison)
    print(f"\nThe four mechanisms, added one at a time, at {scale.sizes[-1]:,} features")
    print(in_words(experiment.ablation()).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a size that only shows that everything runs and agrees")
    parser.add_argument("--no-groups", action="store_true", help="give every feature a swap of its own, which is slow")
    flags = parser.parse_args()
    chosen = TINY if flags.tiny else Scale()
    main(replace(chosen, first_alone=chosen.sizes[-1]) if flags.no_groups else chosen)

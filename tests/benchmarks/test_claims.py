"""The two claims' benchmarks: that their baselines are what they say, and that their measures can show a failure."""

from dataclasses import replace

import numpy as np
import pytest

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.claims import cost, internals, measuring, merged, time_to_production
from benchmarks.claims.batched import replay_in_batches
from benchmarks.claims.cost import ALONE, MERGED, RELEASED
from benchmarks.claims.measuring import Ratio
from benchmarks.claims.queued import replay_through_queue
from benchmarks.claims.trace import Assumptions, Submission, make_trace

DAY = ("agg", "user_id", (), 24, "sum", "price")
WEEK = ("agg", "user_id", (), 168, "sum", "price")


@pytest.fixture(scope="module")
def events():
    return workload.impressions(2000)


@pytest.fixture(scope="module")
def experiment():
    return cost.Experiment(replace(cost.TINY, sizes=(20, 300), sampled=5, rounds=2))


@pytest.fixture(scope="module")
def comparisons(experiment):
    return list(experiment.comparisons())


def compiled(events, **definitions):
    source = f3.events("impressions", events, time="ts")
    return [f3.compile(name, workload.to_f3nb(definition, source)) for name, definition in definitions.items()]


def test_lone_releases_end_with_the_work_of_a_merged_graph(comparisons):
    for comparison in comparisons:
        work = comparison.figures[["nodes", "instructions"]]
        assert work.loc[RELEASED].tolist() == work.loc[MERGED].tolist()
    last = comparisons[-1]
    assert last.figures["nodes"][ALONE] > last.figures["nodes"][MERGED]
    assert last.swaps.keys() == {"release", "change", "rollback", "retirement", "group"}


def test_the_report_names_each_contestant_and_the_noise_floor(comparisons, capsys):
    cost.show(comparisons[0])
    printed = capsys.readouterr().out
    assert all(words in printed for words in (MERGED, ALONE, RELEASED, "against itself"))


def test_ids_remove_the_repeats_and_the_buffer_the_memory(experiment, comparisons):
    steps = experiment.ablation()
    alone, *shared = steps["instructions"]
    assert len(shared) == 4
    assert alone > shared[0] == shared[-1]
    assert steps["working"]["+ shared buffer"] < steps["working"]["+ shared plan"] / 2


def test_different_values_stop_the_comparison(experiment, comparisons, monkeypatch):
    plan_of = merged.merged_plan
    monkeypatch.setattr(merged, "merged_plan", lambda definitions: plan_of(definitions | {"f000007": DAY}))
    with pytest.raises(AssertionError, match="feature 7"):
        experiment._compare(300)


def test_the_merged_graph_shares_equal_expressions_without_any_computation_id(events, monkeypatch):
    monkeypatch.setattr("f3nb.ir.build.computation_id", None)
    definitions = {"day": DAY, "log": ("log1p", DAY), "ratio": ("ratio", DAY, WEEK)}
    nodes = merged.merged_plan(definitions).nodes
    assert sorted(int(node.id) for node in nodes) == list(range(len(nodes)))
    counted = sorted(node.op for node in nodes if node.op in merged.COUNTED)
    assert counted == ["add", "divide", "log1p", "sum", "sum", "window", "window"]
    assert merged.count_nodes(definitions.values()) == len(counted)


def test_nodes_are_counted_from_what_runs_and_not_from_the_plan(events, monkeypatch):
    day, week = compiled(events, day=DAY, week=("log1p", WEEK))
    candidates = {node for node in (*day.nodes, *week.nodes) if node.op in merged.COUNTED}
    runtime = f3.Runtime(f3.link([day, week]), {"impressions": events})

    def executed():
        return sorted(node.op for node in internals.executed(runtime, events, candidates)[0])

    with monkeypatch.context() as leaky:
        leaky.setattr(f3.Runtime, "plan", f3.link([day]))
        assert executed() == ["log1p", "sum", "sum", "window", "window"]
    runtime.swap(f3.link([day]))
    assert executed() == ["sum", "window"]


@pytest.mark.parametrize("is_read", [False, True])
def test_a_retired_mean_is_not_counted_for_the_step_of_a_std(events, is_read):
    mean, std = (("agg", "user_id", (), 24, stat, "dwell") for stat in ("mean", "std"))
    mean, std = compiled(events, mean=("log1p", mean) if is_read else mean, std=std)
    candidates = {node for node in (*mean.nodes, *std.nodes) if node.op in ("mean", "std")}
    runtime = f3.Runtime(f3.link([mean, std]), {"impressions": events})
    assert internals.executed(runtime, events, candidates)[0] == candidates
    runtime.swap(runtime.plan.remove("mean"))
    assert [node.op for node in internals.executed(runtime, events, candidates)[0]] == ["std"]


@pytest.mark.parametrize(
    ("ratio", "floor", "expected"),
    [
        (Ratio(1.01, 1.0, 1.02), Ratio(1.0, 0.99, 1.01), "within +3%"),
        (Ratio(1.06, 1.05, 1.07), Ratio(1.0, 0.99, 1.01), "over +3%"),
        (Ratio(1.02, 1.0, 1.04), Ratio(1.0, 0.99, 1.01), "too noisy to tell"),
        (Ratio(1.0, 0.99, 1.01), Ratio(0.95, 0.9, 1.0), "too noisy to tell"),
        (Ratio(1.06, 1.05, 1.07), Ratio(1.0, 0.9, 1.1), "too noisy to tell"),
    ],
)
def test_a_verdict_must_stand_clear_of_the_noise(ratio, floor, expected):
    assert measuring.verdict(ratio, floor, 0.03) == expected


def test_pairing_rounds_cancels_drift():
    baseline = np.linspace(1, 3, 30)
    assert measuring.paired_ratio(1.05 * baseline, baseline) == pytest.approx((1.05, 1.05, 1.05))


def test_held_bytes_counts_an_array_once_however_it_is_reached():
    array = np.zeros(100_000)
    assert measuring.held_bytes({"views": [array[:1], array[1:]]}) == pytest.approx(array.nbytes, rel=0.01)


def test_a_plan_is_not_charged_for_the_compiler_that_its_kernels_share(events):
    runtime = f3.Runtime(f3.link(compiled(events, day=DAY)), {"impressions": events})
    runtime.score(*workload.ranking_request(events, 1, 0))
    assert 1000 < measuring.held_bytes(internals.linked_form(runtime)) < 200_000


# Each is a trace, then the waits that were worked out for it in the queue (one worker a lane) and in batches (two).
SCENES = {
    "a lone feature gains nothing": ([Submission("a", 5, 10)], [10], [10]),
    "a new feature does not wait for a model test": (
        [Submission("a", 0, 10, "m", 100), Submission("b", 0, 10), Submission("c", 20, 10)],
        [110, 10, 10],
        [110, 110, 100],
    ),
    "a failure holds only itself": ([Submission("a", 0, 10, fix=50), Submission("b", 0, 10)], [70, 20], [70, 70]),
    "a broken change is tested twice": ([Submission("a", 0, 10, "m", 100, fix=50)], [270], [270]),
    "a batch can use the workers of an idle lane": (
        [Submission("a", 0, 10), Submission("b", 0, 10)],
        [10, 20],
        [10, 10],
    ),
}


@pytest.mark.parametrize(("trace", "queued", "batched"), SCENES.values(), ids=SCENES)
def test_both_pipelines_give_the_waits_worked_out(trace, queued, batched):
    names = [submission.feature for submission in trace]
    assert replay_through_queue(trace, workers_per_lane=1) == dict(zip(names, queued, strict=True))
    assert replay_in_batches(trace, workers=2) == dict(zip(names, batched, strict=True))


def test_the_real_queue_tests_one_change_at_a_time_for_each_model():
    trace = [Submission("a", 0, 10, "m", 100), Submission("b", 0, 10, "m", 100), Submission("c", 0, 10, "other", 100)]
    assert replay_through_queue(trace, workers_per_lane=3) == {"a": 110, "b": 220, "c": 110}


def test_a_sweep_changes_one_thing_in_the_trace():
    assumed = Assumptions(submissions=200)
    trace, sound = make_trace(assumed), make_trace(replace(assumed, failure_rate=0))
    assert {submission.kind for submission in trace} == {"new", "change", "broken"}
    assert [replace(submission, fix=None) for submission in trace] == sound


def test_the_simulation_repeats_exactly_and_nothing_ships_before_its_checks():
    assumed = Assumptions(submissions=30, failure_rate=0.2)
    waits = time_to_production.simulate(assumed)
    assert waits.equals(time_to_production.simulate.__wrapped__(assumed))
    for submission in make_trace(assumed):
        least = submission.checks if submission.fix is None else 2 * submission.checks + submission.fix
        assert waits.loc[submission.feature, ["queue", "batch"]].min() >= least / 3600


def test_the_simulation_prints_every_kind_and_sweep(capsys):
    time_to_production.main(tiny=True)
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("A simulation", "broken p95", "2% broken", "15 min", "0.25 an hour"))

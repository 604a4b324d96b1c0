import gc

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from benchmarks import audits, flights, hot_key, hot_score, lookups
from benchmarks.grocer import appends, backfill, growth
from benchmarks.mixed import __main__ as mixed
from benchmarks.mixed.contest import require_same_features
from benchmarks.mixed.workload import KINDS
from benchmarks.sequences import footprint, score
from f3nb.ir.entry import Family
from f3nb.ir.operators import NEWEST

# `is_first` takes no window. The grocer's benchmarks have it on a hot key.
AGGREGATES = {name for name, op in NEWEST.items() if op.family in (Family.AGGREGATE, Family.LIST)} - {"is_first"}


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.parametrize(
    ("benchmark", "subjects"),
    [
        (mixed, [*KINDS, "all features"]),
        (flights, [*flights.KINDS, "all features"]),
        (lookups, ["text keys", "sparse integer keys", "in order", "shuffled"]),
        (hot_key, AGGREGATES),
        (hot_score, [f"{state} {name}" for name in hot_score.AGGREGATES for state in ("cold", "warm")]),
        (backfill, ["backfill"]),
        (appends, appends.PLANS),
        (score, ["NumPy in float64", "NumPy in float32", "50 history features"]),
        pytest.param(footprint, ["memory allocated", "memory resident"], marks=pytest.mark.slow),
        pytest.param(growth, growth.CASES, marks=pytest.mark.slow),
    ],
)
def test_a_tiny_size_agrees_and_reports_every_subject(benchmark, subjects, capsys):
    benchmark.main(tiny=True)
    printed = capsys.readouterr().out
    assert [subject for subject in subjects if f", {subject}:" not in printed] == []


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([1.0, 2.0], [1.0, 2.001]),
        ([1.0, None], [1.0, 0.0]),
        ([["a"], ["a", "b"]], [["a"], ["b", "a"]]),
        ([["a"], []], [["a"], None]),
        ([[], [{"id": "a", "score": 1.0}]], [[], [{"id": "a", "score": 2.0}]]),
    ],
)
def test_a_difference_from_polars_is_caught(ours, theirs):
    frame = pd.DataFrame({"feature": pd.arrays.ArrowExtensionArray(pa.array(ours))})
    require_same_features(frame, pl.DataFrame({"feature": ours}))
    with pytest.raises(AssertionError, match="Row 1"):
        require_same_features(frame, pl.DataFrame({"feature": theirs}))


@pytest.mark.parametrize(("name", "other"), [("max", "min"), ("last_k", "top_k")])
def test_a_wrong_answer_on_the_hot_key_is_caught(monkeypatch, name, other):
    trial = hot_key.Trial(hot_key.Case("varied"), *hot_key.generate(100))
    monkeypatch.setitem(
        hot_key.OPERATORS, name, hot_key.OPERATORS[name]._replace(define=hot_key.OPERATORS[other].define)
    )
    with pytest.raises(AssertionError, match="f3nb gave"):
        trial.checked_backfill(name)


@pytest.mark.slow
def test_a_tiny_audit_reports_its_cost_and_finds_the_planted_unit(capsys):
    audits.main(tiny=True)
    printed = capsys.readouterr().out
    assert "Audit of 500 rows of 20 features" in printed
    assert "planted unit 1 of 1" in " ".join(printed.split())

"""Explain finds a selection's rows apart from the kernels, so it is held against the oracle, on random features."""

import pandas as pd
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.ir.entry import Family
from f3nb.ir.operators import NEWEST
from f3nb.language.sources import declarations
from f3nb.notebook import requests
from f3nb.notebook.derived_columns import DerivedColumns
from f3nb.notebook.explanation import Choices, explain
from f3nb.notebook.runtimes import Bench
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.views import explained, plain
from tests.oracle import ROUNDED, Oracle
from tests.runtime.features import random_configs
from tests.runtime.helpers import listed
from tests.runtime.worlds import make_world

OPS = ["at_events", "is_first", "window_since", "session", "window", "lookup", "at_events"]


def oracle_for(world, trial):
    """It reads rounded values as the kernels gave them, as in the runtime's tests."""
    settled = {}
    for node in trial.config.nodes:
        if node.op in ROUNDED and (node.is_derived or not node.source):
            settled[node.id] = listed(trial.of_event_node(node) if node.source else trial.of_request_node(node))
    return Oracle(world.rows, world.asked, settled)


def check(steps, asker, oracle):
    """Gives each selection that held something, at any depth."""
    for selection in steps.selections:
        expected = oracle._selected(selection.node)[asker][::-1]
        expected = expected[:1] if selection.node.op == "row" else expected
        held = selection.positions[selection.is_known].tolist()
        assert (selection.total, held) == (len(expected), expected[: len(held)]), selection.node
        assert bool(held) == bool(expected)
        known, horizon = oracle.clocks(selection.node.source)[1], oracle.clocks(selection.node.asker)[1][asker]
        assert all(known[row] is None or known[row] > horizon for row in {*selection.positions} - {*held})
        yield from [selection] if held else []
        if selection.opened:
            yield from check(selection.opened.steps, selection.opened.position, oracle)


def derived_since(log):
    """Random features seldom derive such a window that holds anything."""
    log = f3.derive(log, lately=log.by("word").window(since=f3.now - pd.Timedelta(hours=3)).count())
    return f3.compile("derived_since", log.by().window().max(log.lately))


def explain_world(seed):
    world, checked = make_world(seed, events=150, requests=12), []
    sources = {**declarations(world.log), **declarations(world.ads), **declarations(world.history)}
    asked, bench = requests.from_frame(world.requests, "requests", "ts"), Bench(dict)
    for config in [*random_configs(world, seed, OPS), derived_since(world.log)]:
        trial = Trial(config, asked, sources, bench, DerivedColumns())
        oracle = oracle_for(world, trial)
        for row in (1, 5):
            explanation = explain(trial, row)
            checked += (found := list(check(explanation.steps, row, oracle)))
            oldest = {each.path: each.positions[each.is_known][-1] for each in found}
            checked += check(explain(trial, row, Choices(opened=oldest)).steps, row, oracle)
            result, value = explanation.steps.values[-1][1], trial.values.tolist()[row]
            result = result.to_pylist() if isinstance(result, pa.Array) else result
            assert str(result) == str(value) or (pd.isna(result) and pd.isna(value))
        assert "Request" in explained.show(explanation, "row")
        assert "Request" in plain.explained(explanation, "row")
    return checked


@pytest.mark.parametrize("seed", range(2))
def test_the_rows_listed_are_those_that_were_read(seed):
    assert any(selection.node.asker for selection in explain_world(seed))


@pytest.mark.slow
def test_so_they_are_for_every_kind_of_selection():
    checked = [selection for seed in range(2, 14) for selection in explain_world(seed)]
    kinds = {op for op, entry in NEWEST.items() if entry.family is Family.SELECTION} - {"ahead"}
    assert {selection.node.op for selection in checked if selection.node.asker} == kinds
    assert {selection.node.op for selection in checked if selection.total_unknown} == kinds - {"earlier"}

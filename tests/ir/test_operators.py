"""The operator table: it holds every released version, and it is the only place that knows an operator."""

import ast
import dataclasses
import pickle
import string
from pathlib import Path

import pytest

import f3nb as f3
from f3nb.batch.cluster.cut import cut_plan
from f3nb.ir import operators
from f3nb.ir.entry import READERS
from f3nb.ir.node import walk
from f3nb.ir.operators import NEWEST, OPERATORS
from f3nb.kernels.families import arithmetic
from f3nb.kernels.opcodes import OP_NAMED
from f3nb.plan.lowering.rules import RULES, lowers
from tests.runtime.helpers import asks, log

ROWS, ASKED = log((1, 0, 2.0), (1, 1, 4.0)), asks((1, 5))
PACKAGE = Path(f3.__file__).parent


def feature():
    events = f3.events("log", ROWS, time="ts")
    return (events.by("k").window().sum(events.x) + f3.request("k", float)).sqrt()


@pytest.fixture
def stored(monkeypatch):
    """A config's text from before `sum` came to mean the mean, and `sqrt` the negative root."""
    text = f3.compile("old", feature()).to_json()
    for name in ("sum", "sqrt"):
        monkeypatch.setitem(NEWEST, name, NEWEST[name])
        operators.register(dataclasses.replace(NEWEST[name], version=2))
    monkeypatch.setitem(OP_NAMED, "sum_v2", OP_NAMED["mean"])
    lowers("sqrt", version=2)(lambda tape, _, x: tape.add(arithmetic.negate, tape.add(arithmetic.sqrt, x[0])))
    yield text
    del RULES[OPERATORS["sqrt", 2]], OPERATORS["sqrt", 2], OPERATORS["sum", 2]


def versions(nodes):
    return {(node.op, node.operator.version) for node in nodes if node.op in ("sum", "sqrt")}


def test_two_versions_run_side_by_side(stored):
    old, new = f3.Config.from_json(stored), f3.Config.from_json(f3.compile("new", feature()).to_json())
    assert old.to_json() == stored
    assert versions(new.nodes) == {("sum", 2), ("sqrt", 2)}
    runtime = f3.Runtime(f3.link([old, new]), {"log": ROWS})
    assert runtime.backfill(ASKED).to_dict("records") == [{"old": 7**0.5, "new": -2.0}]
    assert runtime.score(ASKED.iloc[0]).dense.tolist() == [[7**0.5, -2.0]]


def test_rebuilt_nodes_keep_their_version(stored):
    old = f3.Config.from_json(stored)
    assert pickle.loads(pickle.dumps(old.nodes[-1])).id == old.id
    cut = cut_plan(f3.link([old]))
    assert versions([*cut.top.nodes, *walk(cut.stages[0][0].answers.values())]) == {("sum", 1), ("sqrt", 1)}


def test_an_f3nb_without_a_version_refuses_its_configs(stored, monkeypatch):
    text = f3.compile("new", feature()).to_json().replace("\n", " ")
    with monkeypatch.context() as older:
        older.delitem(OPERATORS, ("sum", 2))
        with pytest.raises(f3.F3Error, match="needs version 2 of the operator 'sum'"):
            f3.Config.from_json(text)


def test_no_version_is_missing_or_has_two_entries():
    assert {(name, version) for name, it in NEWEST.items() for version in range(1, it.version + 1)} == set(OPERATORS)
    with pytest.raises(ValueError, match="two entries"):
        operators.register(dataclasses.replace(NEWEST["sum"]))


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=lambda operator: operator.name)
def test_an_entry_is_complete(operator):
    assert (operator.work is not None) == (operator.family in READERS)
    if isinstance(operator.phrase, str) and operator.phrase:
        named = {name for _, name, _, _ in string.Formatter().parse(operator.phrase) if name}
        assert {*operator.inputs} <= named <= {*operator.inputs, *operator.params}


def test_only_the_ir_the_language_and_lowering_name_operators():
    def names_one(node):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "make_node":
            return isinstance(node.args[0], ast.Constant)
        return isinstance(node, ast.Attribute) and node.attr == "op"

    allowed = [PACKAGE / folder for folder in ("ir", "language", "plan/lowering")]
    paths = [path for path in PACKAGE.rglob("*.py") if any(map(names_one, ast.walk(ast.parse(path.read_bytes()))))]
    assert paths
    assert [path for path in paths if not any(map(path.is_relative_to, allowed))] == []

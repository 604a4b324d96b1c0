"""What users send to other processes, or copy."""

import copy
import pickle
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import f3nb as f3
from tests.ir.examples import EXAMPLES, day, log
from tests.runtime.helpers import asks, bits, plan_of
from tests.runtime.helpers import log as rows

EVENTS = rows((1, 1, 2.0), (1, 2, 4.0)).assign(word=["a", "b"])
E = f3.events("e", EVENTS, time="ts")
W = E.by("k").window()


@pytest.fixture(params=["pickle", "oldest pickle", "deepcopy"])
def copied(request):
    if request.param == "deepcopy":
        return copy.deepcopy
    return lambda value: pickle.loads(pickle.dumps(value, 0 if request.param == "oldest pickle" else None))


def test_every_operator_keeps_its_id(copied):
    for name, expr in copied(EXAMPLES).items():
        assert expr._readings.own.id == EXAMPLES[name]._readings.own.id


def test_a_very_deep_expression():
    deep = day.sum(log.price)
    for _ in range(2 * sys.getrecursionlimit()):
        deep = deep + deep
    plan = f3.link([config := f3.compile("f", deep)])
    assert f3.compile("f", pickle.loads(pickle.dumps(deep))) == config
    assert pickle.loads(pickle.dumps(plan)).id == copy.deepcopy(plan).id == plan.id


def test_copies_mix_with_the_originals(copied):
    table = f3.table("t", EVENTS, key="word", types={"k": float})
    e, t, keyed, window = copied((E, table, E.by("k").where(E.x > 1), W))
    built = window.sum(e.x) + keyed.window("1d").max(E.k) + t.lookup("k")
    expected = W.sum(E.x) + E.by("k").where(E.x > 1).window("1d").max(E.k) + table.lookup("k")
    assert f3.compile("f", built) == f3.compile("f", expected)


@pytest.mark.parametrize(
    "given", [pd.DataFrame, pa.table, pl.from_pandas, lambda frame: frame.to_dict("records"), "csv", "parquet"]
)
def test_a_source_takes_its_rows_along(given, tmp_path):
    if isinstance(given, str):
        getattr(EVENTS, f"to_{given}")(path := tmp_path / f"e.{given}", index=False)
    sent = pickle.dumps(f3.events("e", path if isinstance(given, str) else given(EVENTS), time="ts"))
    for file in tmp_path.iterdir():
        file.unlink()
    e = pickle.loads(sent)
    total = e.by("k").window().sum(e.x)
    assert repr(f3.fit(total, "buckets", asks((1, 2), (1, 9)), buckets=2)) == repr(total.bucketize([6]))


def test_an_expression_crosses_to_another_process():
    script = "import pickle, sys, f3nb as f3; print(f3.compile('f', pickle.load(sys.stdin.buffer)).id, end='')"
    sent = pickle.dumps(W.last(E.word))
    child = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, timeout=120, check=True)
    assert child.stdout.decode() == f3.compile("f", W.last(E.word)).id


def test_scores_carry_their_values_and_nothing_of_the_runtime(copied):
    features = {"word": W.last(E.word), "total": W.sum(E.x), "top": W.top_k(E.word, 2), "at": W.last(E.ts)}
    plan = plan_of(**features, missing=f3.request("y", int))
    many_texts = rows(*[(2, 1, 0.0)] * 5000).assign(word=[f"word {n}" for n in range(5000)])
    runtime = f3.Runtime(plan, {"e": pd.concat([EVENTS, many_texts])}, errors="isolate")
    scores = runtime.score({"ts": "now"}, {"k": [1, 3]})
    other = copied(scores)
    assert bits(other.to_pandas()) == bits(scores.to_pandas())
    assert other.to_arrow().equals(scores.to_arrow())
    assert (other.plan_id, list(other.failures), other.dense_names) == (plan.id, ["missing"], ("total",))
    assert other["word"][0] == "b"
    other.dense[:] = -1
    assert scores.dense.tolist() == [[6], [0]]
    assert len(pickle.dumps(scores)) < 5000


def test_a_runtime_names_what_to_send_instead(copied):
    with pytest.raises(f3.F3Error, match=r"Pickle runtime\.plan and the data"):
        copied(f3.Runtime(f3.link([]), {}))


def test_a_shallow_copy_of_a_runtime_scores():
    runtime = f3.Runtime(f3.link([f3.compile("f", f3.request("x", float) + 1)]), {})
    assert copy.copy(runtime).score({"x": 1}).dense.tolist() == [[2]]

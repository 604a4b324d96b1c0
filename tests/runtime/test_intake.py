"""Small batches take short cuts on their way in and when they are merged. None changes a value or an error."""

import datetime
import gc
import random
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.data.columns.copies import private_copy
from tests.runtime.helpers import bits, plan_of

START = datetime.datetime(2026, 1, 1)
VALUES = {
    pa.int64(): [1, -5, 2**53 + 1, -(2**63), None],
    pa.uint64(): [0, 2**64 - 1],
    pa.int8(): [0, 1, None],
    pa.float64(): [0.1, -0.0, 3.0, 1e300, np.nan, np.inf, None],
    pa.float32(): [0.1, 2.0, None],
    pa.bool_(): [True, False, None],
    pa.string(): ["a", "", "é" * 200, "2026-01-02T03:04:05+01:00", None],
    pa.dictionary(pa.int32(), pa.string()): ["a", "b", None],
    pa.timestamp("ns", "Europe/Berlin"): [1, 2**62 + 1, None],
    pa.timestamp("us"): [1000, 253_402_214_400 * 10**6, None],
    pa.duration("ms"): [1500, None],
    pa.list_(pa.float64()): [[1.0, 2.0], None],
    pa.struct([("a", pa.int64())]): [{"a": 1}, {"a": None}, None],
}
FORMS = {
    "arrow": lambda table: table,
    "record batch": lambda table: table.to_batches()[0],
    "polars": pl.from_arrow,
    "pandas": pa.Table.to_pandas,
    "pandas over arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas objects": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
    "lists": pa.Table.to_pydict,
    "arrays": lambda table: {name: table[name].to_numpy() for name in table.column_names},
    "dicts": pa.Table.to_pylist,
    "dicts without nulls": lambda table: [{k: v for k, v in row.items() if v is not None} for row in table.to_pylist()],
}


def reader(example):
    name = "x.a" if isinstance(example, dict) else "x"
    e = f3.events("e", [{"k": 1, "ts": START, "x": example}], time="ts")
    window = e.by("k").window()
    if isinstance(example, list):
        return plan_of(x=window.last(e[name]))
    narrow = {"tenths": window.where(e.x == 0.1).count()} if isinstance(example, float) else {}
    return plan_of(x=window.last_k(e[name], 99), **narrow)


READERS = [reader(example) for example in (1, 0.5, True, "a", START, [0.5], {"a": 1})]
COUNT = plan_of(n=f3.events("e", {"k": [1], "ts": [START]}, time="ts").by("k").window().count())


def batch(stored, length, rng):
    times = [START + datetime.timedelta(microseconds=rng.randrange(9)) for _ in range(length)]
    return pa.table({"k": [1] * length, "ts": times, "x": pa.array(rng.choices(VALUES[stored], k=length), stored)})


def as_any_other(rows):
    """Opened in the general way, which an append leaves as it is."""
    return open_dataset(private_copy(rows), name="the rows appended to 'e'")


def started(plan):
    return f3.Runtime(plan, {"e": {"k": [1], "ts": [START], "x": [None]}})


def state(runtime):
    return bits(runtime.score({"k": 1, "ts": "2027-01-01"}).to_pandas())


def refusal(call, *arguments):
    try:
        return call(*arguments)
    except f3.F3Error as error:
        return str(error)


@pytest.mark.parametrize("plan", READERS, ids=range(len(READERS)))
def test_every_form_gives_the_values_and_errors_of_the_general_way(plan):
    rng, quick, general = random.Random(0), started(plan), started(plan)
    for stored in VALUES:
        for name, form in FORMS.items():
            table = batch(stored, rng.choice([1, 1, 2, 9, 17]), rng)
            if plan is READERS[-1] and table["x"].null_count == len(table):
                continue  # A few nulls fit any type, one with fields too.
            rows = form(table)
            expected = refusal(general.append, "e", as_any_other(rows))
            assert refusal(quick.append, "e", rows) == expected, (stored, name)
            assert expected or state(quick) == state(general), (stored, name)


@pytest.mark.parametrize("first", range(12))
def test_merged_batches_read_as_they_did_alone(first, monkeypatch):
    rng, kinds = random.Random(first), list(VALUES)
    given = [
        rng.choice(list(FORMS.values()))(batch(rng.choice(kinds[first : first + 2]), rng.choice([1, 1, 2, 17]), rng))
        for _ in range(13)
    ]
    alone, merged = started(COUNT), started(COUNT)
    for rows in given:
        alone.append("e", as_any_other(rows))
    monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 4)
    for rows in given:
        merged.append("e", rows)
    for plan in READERS:
        assert bool(refusal(merged.swap, plan)) == bool(refusal(alone.swap, plan))
        assert state(merged) == state(alone)


@pytest.mark.parametrize(
    "cells", [[{"a": 1}, {"A": 2}, {"a": 3}], [{"a": 1}, 5, {"a": 3}], [{"a": 1, "b": b"x"}, {"a": 2, "b": "y"}, None]]
)
def test_fields_that_disagree_are_found_after_a_merge(cells, monkeypatch):
    alone, merged = started(COUNT), started(COUNT)
    for runtime, every in [(alone, 99), (merged, 3)]:
        monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", every)
        for cell in [*cells, None]:
            runtime.append("e", [{"k": 1, "ts": START, "x": cell}])
        runtime.swap(READERS[-1])
    assert state(merged) == state(alone)


def test_bad_text_that_nothing_reads_stops_no_later_append(monkeypatch):
    monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 2)
    runtime = started(COUNT)
    for _ in range(3):
        runtime.append("e", pd.DataFrame({"k": [1], "ts": [START], "x": pd.array(["\ud800"], "string[python]")}))
    assert runtime.score({"k": 1, "ts": "2027-01-01"})["n"][0] == 4


def test_batches_of_one_schema_are_merged_whatever_their_sizes(monkeypatch):
    monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 4)
    for stored in list(VALUES)[2:8]:
        runtime, rng = started(COUNT), random.Random(0)
        for length in [1, 40, 2, 40, 1]:
            runtime.append("e", batch(stored, length, rng))
        assert list(map(len, runtime._state.binding.logs["e"]._batches)) == [1, 83, 1], stored


@pytest.mark.parametrize("form", FORMS)
def test_single_rows_with_fields_are_merged(form, monkeypatch):
    monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 8)
    runtime, rng = started(COUNT), random.Random(0)
    for _ in range(9):
        runtime.append("e", FORMS[form](batch(list(VALUES)[-1], 1, rng)))
    assert list(map(len, runtime._state.binding.logs["e"]._batches)) == [1, 8, 1]


@pytest.mark.parametrize("form", FORMS)
def test_no_rows_add_nothing(form):
    runtime, rows = started(COUNT), batch(pa.int64(), 1, random.Random(0))
    runtime.append("e", rows.to_batches()[0][:0] if form == "record batch" else FORMS[form](rows[:0]))
    assert state(runtime) == state(started(COUNT))


def test_remembered_codes_of_texts_are_few_and_right(monkeypatch):
    monkeypatch.setattr("f3nb.runtime.intake._MOST_TEXTS", 3)
    runtime, words = started(READERS[3]), random.Random(0).choices("abcdef", k=60)
    for word in words:
        runtime.append("e", [{"k": 1, "ts": START, "x": word}])
    assert list(runtime.score({"k": 1, "ts": "2027-01-01"})["x"][0]) == words[::-1]
    assert max(len(codes or ()) for codes in runtime._state.binding._intakes["e"]._nodes.values()) <= 3


def test_a_frame_is_read_without_the_internals_of_pandas():
    class Hidden(pd.DataFrame):
        def __getattribute__(self, name):
            if name == "_mgr" and sys._getframe(1).f_globals["__name__"].startswith("f3nb"):
                raise AttributeError(name)
            return super().__getattribute__(name)

    rows = pd.DataFrame({"k": [1], "ts": [pd.Timestamp(START, tz="Asia/Tokyo")], "x": ["a"]})
    with_them, without = started(READERS[3]), started(READERS[3])
    with_them.append("e", rows)
    without.append("e", Hidden(rows))
    assert state(without) == state(with_them) != state(started(READERS[3]))


@pytest.mark.parametrize(("extra", "most"), [({}, 120), ({"order": {"total": 1.5}}, 500)])
def test_a_log_of_single_rows_takes_few_bytes_for_each(extra, most):
    def held_after(count):
        for number in range(count):
            runtime.append("e", [{"k": 1, "ts": START, "x": f"word {number}", **extra}])
        gc.collect()
        return tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()

    runtime = started(COUNT)
    tracemalloc.start()
    try:
        before, after = held_after(256), held_after(1024)
    finally:
        tracemalloc.stop()
    assert after - before < 1024 * most

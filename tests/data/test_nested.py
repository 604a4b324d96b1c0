"""Fields inside columns, and the limits on values that hold others."""

import json
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from f3nb.data import column_from_values, open_dataset, read
from f3nb.errors import DataError
from tests.data.helpers import ns, plain

ROWS = [
    {"id": 1, "order": {"total": 1.5, "ship": {"city": "Oslo", "at": "2026-01-01T01:00:00"}}},
    {"id": 2, "order": None},
    {"id": 3, "order": {"total": 2, "ship": None}},
]


@pytest.fixture(params=["dicts", "pandas", "arrow", "polars", "parquet", "json", "read", "pickled"])
def orders(request, tmp_path):
    table = pa.Table.from_pylist(ROWS)
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=2)
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    return {
        "dicts": ROWS,
        "pandas": pd.DataFrame(ROWS),
        "arrow": table,
        "polars": pl.from_arrow(table),
        "parquet": tmp_path / "rows.parquet",
        "json": tmp_path / "rows.jsonl",
        "read": read(tmp_path / "rows.jsonl"),
        "pickled": pickle.loads(pickle.dumps(open_dataset(ROWS))),
    }[request.param]


def test_fields_at_any_depth(orders):
    dataset = open_dataset(orders, timezone="Europe/Oslo")
    assert plain(dataset.column("order.total", "float")) == [1.5, None, 2]
    assert plain(dataset.column("Order.SHIP.city", "str")) == ["Oslo", None, None]
    assert plain(dataset.column("order.ship.at", "datetime")) == [ns("2026-01-01"), None, None]
    assert (dataset.resolve("ORDER.total"), dataset.type_of("order.total")) == ("order.total", "float")
    assert sorted(dataset.leaves()) == ["id", "order.ship.at", "order.ship.city", "order.total"]
    assert dataset.holders("order.ship.city") == ["order"]
    assert dataset.names == list(read(orders)) == ["id", "order"]
    assert not dataset.has("id.total")
    with pytest.raises(DataError, match=r"no column 'order\.totl'.*'order\.total'"):
        dataset.resolve("order.totl")
    with pytest.raises(DataError, match=r"'order' .*holds fields.*as in 'order\.(total|ship)'"):
        dataset.column("order", "float")


def test_a_column_with_a_dot_in_its_name_wins():
    dataset = open_dataset([{"a": {"b": 1, "c.d": 2, "c": {"d": 3, "e": 4}}, "a.b": 5}])
    assert [plain(dataset.column(name, "int")) for name in ("a.b", "a.c.d", "a.c.e")] == [[5], [2], [4]]
    assert dataset.leaves() == ["a.b", "a.c.d", "a.c.e"]


def test_each_field_is_read_alone():
    dataset = open_dataset([{"a": {"id": 2**64 - 1, "odd": 1}}, {"a": {"id": 1, "odd": "x"}}, {"a": np.nan}])
    assert plain(dataset.column("a.id", "int")) == [2**64 - 1, 1, None]
    with pytest.raises(DataError, match=r"'a\.odd' .*'x' in row 1"):
        dataset.column("a.odd", "int")
    with pytest.raises(DataError, match="'lost' in row 1, but a dict of fields in row 0"):
        open_dataset({"a": [{"b": 1}, "lost"]}).has("a.b")


def test_the_keys_of_a_map_are_fields():
    tags = pa.array([[("size", 1)], None, [("size", 2), ("age", 3)]], pa.map_(pa.string(), pa.int8()))
    assert plain(open_dataset({"tags": tags}).column("tags.age", "int")) == [None, None, 3]


@pytest.mark.parametrize("values", [[None], np.array([np.nan]), pa.nulls(1), [{"ship": None}]])
def test_a_column_without_values_has_any_field(values):
    assert plain(open_dataset({"order": values}).column("order.ship.city", "str")) == [None]


@pytest.mark.parametrize("store", [list, pd.DataFrame])
def test_a_field_can_be_the_time(store):
    frame = read(store([{"meta": {"ts": 5}}]), time="meta.ts", unit="s")
    assert list(frame) == ["meta", "meta.ts"]
    assert open_dataset(frame).times("meta.ts").tolist() == [5 * 10**9]


def test_fields_that_few_rows_have_read_as_any_other():
    rare = {"n": 2**63 + 1, "word": "a", "at": "2026-01-01", "in": {"x": np.float32(0.1)}, "odd": 1}
    rows = [{f"own{row}": row} for row in range(40)]
    rows[7], rows[30] = rare, {"odd": "x", "in": {f"y{n}": n for n in range(9)}}
    dataset, dense = open_dataset(rows), open_dataset({name: [row.get(name) for row in rows] for name in rare})
    for name, type_ in [("n", "int"), ("word", "str"), ("at", "datetime"), ("in.x", "float"), ("in.y3", "int")]:
        assert dataset.array(name, type_).null_count == 39
        assert (dataset.array(name, type_), dataset.array(name)) == (dense.array(name, type_), dense.array(name))
    with pytest.raises(DataError, match=r"'x' in row 30, .* in row 7"):
        dataset.type_of("odd")


@pytest.mark.parametrize("given", ["dicts", "file", "cells", "list"])
def test_memory_grows_with_the_input_when_each_row_has_its_own_fields(given, saved):
    rows = [{f"f{row}": row} for row in range(5000)]
    data = {"dicts": rows, "file": saved(json.dumps(rows), "rows.json"), "cells": {"x": rows}, "list": {"x": [rows]}}
    tracemalloc.start()
    try:
        dataset = open_dataset(data[given])
        dataset.leaves()
        if given in ("dicts", "file"):
            assert {dataset.type_of(name) for name in dataset.names} == {"int"}
            assert dataset.array("f7").drop_null().to_pylist() == [7]
        with pytest.raises(DataError, match="5,000 different fields in 5,000 rows"):
            dataset.to_pandas()
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_values_may_be_nested_up_to_the_limit():
    value = 7
    for _ in range(100):
        value = {"a": value}
    assert plain(open_dataset({"a": [value]}).column(".".join("a" * 101), "int")) == [7]
    assert len(read({"a": [value]})) == 1
    with pytest.raises(DataError, match="nested more than 100 deep"):
        column_from_values([[value]], "int", name="x")


DEEP = """
import collections, functools, numpy as np, pandas as pd
from f3nb.data import column_from_values, open_dataset, read, times_from_values
from f3nb.errors import DataError

def cell(value):
    array = np.empty(1, object)
    array[0] = value
    return array

def deep(wrap, depth=100_000):
    return functools.reduce(lambda inner, _: wrap(inner), range(depth), 1)

twice, own = [], {}
twice += [twice, twice]
own.update(a=own, b=own)
wraps = [lambda x: [x], lambda x: (x,), lambda x: {"a": x}, lambda x: [{"a": x}]]
for value in [*map(deep, wraps), deep(cell, 2000), deep(lambda x: collections.deque([x]), 2000), twice, own]:
    rows = [{"x": value, "y": 1}]
    assert open_dataset(rows).column("y", "int").high == 1
    assert "y" in open_dataset(rows).leaves()
    for attempt in (
        lambda: read(rows),
        lambda: read({"x": [[1], value]}),
        lambda: read(rows, timezone=value),
        lambda: read(rows, time=deep(wraps[0])),
        lambda: open_dataset(pd.DataFrame({"x": cell(value)})).to_arrow(),
        lambda: open_dataset(rows).type_of("x" + ".a" * 5000),
        lambda: open_dataset({"x": [{"a": 1}, [value]]}).has("x.a"),
        lambda: column_from_values([1, value], "float", name="x"),
        lambda: times_from_values([value], name="x"),
    ):
        try:
            attempt()
        except DataError:
            continue
        raise SystemExit("accepted")
print("refused")
"""


@pytest.mark.timeout(300)
def test_values_of_any_depth_are_refused_without_a_crash():
    done = subprocess.run([sys.executable, "-c", DEEP], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "refused\n"), done.stderr[-2000:]

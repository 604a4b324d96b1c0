"""Lists in files: Parquet, Feather, JSON Lines and CSV."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import f3nb as f3
from f3nb.data import open_dataset
from tests.data.helpers import ns, plain
from tests.data.reading import column, table, write
from tests.memory import wait_until_arrow_holds_under

ROWS = [[0.5, 2], None, [None, 3]]
FLOAT = pa.float32()


def for_parquet(rows):
    """Older versions of Arrow keep neither list views nor null lists of a fixed size in Parquet."""
    try:
        pq.write_table(rows, sink := pa.BufferOutputStream())
        pq.read_table(pa.BufferReader(sink.getvalue()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return rows.drop_columns("v").append_column("v", pa.array(rows["v"].to_pylist(), pa.list_(FLOAT)))
    return rows


@pytest.mark.parametrize(
    "type_",
    [pa.list_(FLOAT), pa.large_list(FLOAT), pa.list_(FLOAT, 2), pa.list_view(FLOAT), pa.large_list_view(FLOAT)],
    ids=str,
)
def test_every_kind_of_arrow_list(tmp_path, type_):
    rows = pa.table({"v": pa.array(ROWS, type_)})
    pq.write_table(for_parquet(rows), tmp_path / "v.parquet", row_group_size=2)
    feather.write_feather(rows, tmp_path / "v.feather", chunksize=2)
    for paths in (["v.parquet"], ["v.feather"], ["v.parquet", "v.feather"]):
        paths = [tmp_path / path for path in paths]
        assert column(paths, "v", "list[float]") == ROWS * len(paths) == table(paths)["v"]
        assert open_dataset(paths).column("v", "vector").items.dtype == np.float32


def test_tensors_and_polars(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.float32([[1, 2], [3, 4]]))
    write(tmp_path / "tensors/0.parquet", v=tensors)
    write(tmp_path / "tensors/1.parquet", v=pa.array([[5.0]], pa.list_(FLOAT)))
    assert column(tmp_path / "tensors", "v", "list[float]") == [[1, 2], [3, 4], [5]] == table(tmp_path / "tensors")["v"]
    words = [["a", None], None, []]
    types = {
        "a": pl.Array(pl.Float32, 2),
        "b": pl.List(pl.Float64),
        "c": pl.List(pl.Categorical),
        "d": pl.List(pl.String),
    }
    frame = pl.DataFrame({"a": ROWS, "b": ROWS, "c": words, "d": words}, types, strict=False)
    is_kept = for_parquet(rows := pa.table({"v": pa.array(ROWS, pa.list_(FLOAT, 2))})) is rows
    frame.cast({} if is_kept else {"a": pl.List(pl.Float32)}).write_parquet(tmp_path / "p.parquet")
    frame.write_ipc(tmp_path / "p.arrow")
    frame.write_ndjson(tmp_path / "p.jsonl")
    for data in (frame, *tmp_path.glob("p.*")):
        assert [open_dataset(data).type_of(name) for name in types] == ["list[float]"] * 2 + ["list[str]"] * 2
        assert column(data, "a", "list[float]") == column(data, "b", "list[float]") == ROWS
        assert column(data, "c", "list[str]") == column(data, "d", "list[str]") == words


@pytest.mark.parametrize(
    ("arrays", "type_", "values"),
    [
        ([pa.array([[1]], pa.list_(pa.int8())), [[2**62 + 1]], [[]], [None]], "int", [[1], [2**62 + 1], [], None]),
        ([pa.array([[0.5]], pa.list_(FLOAT, 1)), [[2**24 + 1]]], "float", [[0.5], [2**24 + 1]]),
        ([[[]], pa.array([[0.5]], pa.large_list(FLOAT))], "float", [[], [0.5]]),
        ([[["a"]], pa.array([["b", None]], pa.large_list(pa.large_string()))], "str", [["a"], ["b", None]]),
    ],
)
def test_files_whose_elements_differ_in_type(tmp_path, arrays, type_, values):
    for number, array in enumerate(arrays):
        write(tmp_path / f"{number}.parquet", v=array)
    assert open_dataset(tmp_path).type_of("v") == f"list[{type_}]"
    assert column(tmp_path, "v", f"list[{type_}]") == values == table(tmp_path)["v"]


def test_lists_of_several_formats_join(tmp_path):
    paths = [
        write(tmp_path / "a.parquet", k=[1], v=[[-1]]),
        write(tmp_path / "b.jsonl", json.dumps({"k": 1, "v": [2**64 - 1, None]}) + '\n{"k": 2}'),
        write(tmp_path / "c.csv", 'k,v\n1,"[3, 4]"\n'),
    ]
    assert open_dataset(paths).type_of("v") == "list[int]"
    assert column(paths, "v", "list[int]") == [[-1], [2**64 - 1, None], None, [3, 4]]
    assert table(paths)["v"] == [[-1], [2**64 - 1, None], None, [3, 4]]
    for other, problem in [([["a"]], "'a' in row 0 of '.*d.parquet'"), ([5], "5 in row 0 of '.*d.parquet'")]:
        with pytest.raises(f3.F3Error, match=problem):
            column([*paths, write(tmp_path / "d.parquet", v=other)], "v", "list[int]")


@pytest.mark.parametrize("nulls", [False, True])
@pytest.mark.parametrize("name", ["one.parquet", "folder", "mixed", "one.feather"])
def test_an_embedding_table_is_held_once(tmp_path, name, nulls):
    mask = pa.array(np.arange(1000) == (5 if nulls else -1))
    vectors = pa.FixedSizeListArray.from_arrays(np.random.default_rng(0).random(256_000, np.float32), 256, mask=mask)
    rows = pa.table({"k": range(1000), "v": vectors})
    pq.write_table(storable := for_parquet(rows), tmp_path / "one.parquet", row_group_size=300)
    pq.write_to_dataset(storable, tmp_path / "folder", max_rows_per_file=300, row_group_size=300)
    write(tmp_path / "mixed/0.parquet", k=[-1], v=[[0.1]])
    pq.write_table(storable, tmp_path / "mixed/1.parquet")
    feather.write_feather(rows, tmp_path / "one.feather", chunksize=300)
    plan = f3.link([f3.compile("found", f3.table("t", rows, key="k").lookup("v"))])
    f3.Runtime(plan, {"t": rows[:1]})
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    runtime = f3.Runtime(plan, {"t": tmp_path / name})
    in_numpy = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    wait_until_arrow_holds_under(before + 1.3 * rows.nbytes - in_numpy)
    assert runtime.backfill({"k": [999]})["found"][0] == vectors[999].as_py()


def csv(tmp_path, *cells):
    pd.DataFrame({"k": 1, "v": pd.Series(cells, dtype=object)}).to_csv(tmp_path / "v.csv", index=False)
    return tmp_path / "v.csv"


TEXTS = ["it's", 'a "b", c', "", "é😀", "\\", "\x00\n", "None", "[1]", " np.x(1) "]


@pytest.mark.parametrize("spell", [json.dumps, list, np.array, lambda values: list(np.array(values))])
@pytest.mark.parametrize(
    ("type_", "values"),
    [
        ("int", [2**62 + 1, -7, 0]),
        ("float", [1.0, 1.234, -1e-9, 1e22] * 9),
        ("float", [7, 1.25, 1000]),
        ("bool", [True, False]),
        ("str", TEXTS),
    ],
)
def test_cells_as_json_pandas_and_numpy_write_them(tmp_path, spell, type_, values):
    path = csv(tmp_path, spell(values), None, spell([]), spell(values[:1]))
    assert column(path, "v", f"list[{type_}]") == [values, None, [], values[:1]]
    assert open_dataset(path).type_of("v") == "str"


def test_nulls_times_and_numbers_as_text(tmp_path):
    path = csv(tmp_path, "[null, None, 1]", " [nan  2. inf] ", "NA", "[18446744073709551615,-1]")
    assert column(path, "v", "list[int]") == [[None, None, 1], [None, 2, None], None, [2**64 - 1, -1]]
    assert column(csv(tmp_path, "[1, 'a', None]"), "v", "list[str]") == [["1", "a", None]]
    assert column(csv(tmp_path, ["2026-03-04 05:00"]), "v", "list[datetime]") == [[ns("2026-03-04 05:00")]]
    assert column(csv(tmp_path, None), "v", "list[str]") == [None]


@pytest.mark.parametrize(
    ("cell", "type_", "problem"),
    [
        (np.arange(2000), "int", "cut short"),
        *[(cell, "int", "where a list is needed") for cell in ("1|2", "[1, 2", "[[1]]", "[1,000]", "[1,5 2,5]")],
        ("[New York, Paris]", "str", "where a list is needed"),
        ("[1, '2']", "int", "'2' in line 3, which is text"),
        ("[1.5]", "int", "whole number"),
        (r"['\q']", "str", "backslash"),
        (r'["\ud800"]', "str", "backslash"),
        (str([1] * 20_000), "int", "over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_cells_that_are_refused(tmp_path, cell, type_, problem):
    with pytest.raises(f3.F3Error, match=problem) as raised:
        column(csv(tmp_path, "[]", cell), "v", f"list[{type_}]")
    assert "line 3" in str(raised.value)


def test_a_pinned_column_of_a_text_file_feeds_features(tmp_path):
    path = write(tmp_path / "t.tsv", 'k\tv\ttags\n1\t[3. 4.]\t["a", "b"]\n2\t\t[]\n')
    rows = f3.table("t", path, key="k", types={"v": list[float], "tags": list[str]})
    plan = f3.link([f3.compile("v", rows.lookup("v").list.sum()), f3.compile("tags", rows.lookup("tags"))])
    got = f3.Runtime(plan, {"t": path}).backfill({"k": [1, 2]})
    assert (plain(open_dataset(got).column("v", "float")), got["tags"].tolist()) == ([7, None], [["a", "b"], []])

"""However lists are stored, they read alike, and what cannot be read names its row."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.data.inputs import open_copy
from f3nb.errors import DataError
from f3nb.ir.types import MAX_LENGTH

ROWS = [[1.5, 2.0], None, [-3.0, None], [0.0, 4.0]]
FLOATS = pa.list_(pa.float32())


def cells(dtype):
    return [np.nan if row is None else np.array([np.inf if it is None else it for it in row], dtype) for row in ROWS]


STORED = {
    "lists": ROWS,
    "tuples": [row and tuple(row) for row in ROWS],
    "arrays": cells("float32"),
    "arrays in a frame": pd.Series(cells("float16")),
    "arrays of several types": [*cells("float64")[:2], *cells(">f4")[2:]],
    "long doubles": cells("longdouble"),
    "masked arrays": [row and np.ma.masked_invalid(np.array(row, float)) for row in ROWS],
    "pandas' arrays": [row and pd.array(row, "Float64") for row in ROWS],
    "series": [row and pd.Series(row) for row in ROWS],
    "Arrow's arrays": [row and pa.array(row) for row in ROWS],
    "Arrow": pa.array(ROWS, FLOATS),
    "large": pa.array(ROWS, pa.large_list(pa.float64())),
    "fixed": pa.array(ROWS, pa.list_(pa.float32(), 2)),
    "views": pa.array(ROWS, pa.list_view(pa.float32())),
    "a slice": pa.array([[9, 9], *ROWS, [9, 9]], pa.list_(pa.float32(), 2))[1:5],
    "chunks": pa.chunked_array([ROWS[:1], [], ROWS[1:]], FLOATS),
    "tensors": pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.float32(), [2]), pa.array(ROWS, pa.list_(pa.float32(), 2))
    ),
    "pandas' Arrow": pd.Series(ROWS, dtype=pd.ArrowDtype(FLOATS)),
    "Polars": pl.Series(ROWS),
    "Polars' arrays": pl.Series(ROWS, dtype=pl.Array(pl.Float32, 2)),
}


def read(values, type_, opener=open_dataset):
    return opener({"x": values}, name="source 's'").array("x", type_).to_pylist()


def through_a_runtime(table):
    plan = f3.link([f3.compile("x", f3.table("t", table, key="k").lookup("x"))])
    return f3.Runtime(plan, {"t": table}).score({}, {"k": np.arange(len(table["k"]))}).to_arrow()["x"].to_pylist()


@pytest.mark.parametrize("values", STORED.values(), ids=STORED)
def test_every_storage_gives_the_same_lists(values):
    assert open_dataset({"x": values}).type_of("x") == "list[float]"
    assert through_a_runtime({"k": range(4), "x": values}) == ROWS
    plan = f3.link([f3.compile("x", f3.request("x", list[float]))])
    assert f3.Runtime(plan, {}).score({}, {"x": values}).to_arrow()["x"].to_pylist() == ROWS


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int8", "uint8", "int16", "uint64", ">f8", "longdouble"]
)
def test_a_matrix_is_a_column_of_vectors(dtype):
    matrix = np.array([[1, 127, 5], [-2 if "u" not in dtype else 200, 0, 7]], dtype)
    assert through_a_runtime({"k": [0, 1], "x": matrix}) == matrix.tolist()
    plan = f3.link([f3.compile("x", f3.dot(f3.request("x", list[float]), [1, 1]))])
    assert f3.Runtime(plan, {}).score({}, {"x": matrix[:, :2]})["x"].tolist() == matrix[:, :2].sum(1).tolist()


def test_every_float16_is_widened_exactly():
    halves = np.arange(2**16).astype(np.uint16).view(np.float16)
    expected = [float(half) if np.isfinite(half) else None for half in halves]
    assert np.ravel(through_a_runtime({"k": range(8), "x": halves.reshape(8, -1)})).tolist() == expected


@pytest.mark.parametrize(
    ("rows", "type_"),
    [
        ([[2**64 - 1, None], [-1, 2**53 + 1]], "list[int]"),
        ([["é", None, ""], []], "list[str]"),
        ([[True], None], "list[bool]"),
        ([[], None], "list[null]"),
    ],
)
def test_elements_are_exact(rows, type_):
    assert open_dataset({"x": rows}).type_of("x") == type_
    assert through_a_runtime({"k": [0, 1], "x": rows}) == rows


def test_a_list_that_few_rows_have():
    rows = [{f"other {row}": 1} for row in range(50)] + [{"x": [1, 2]}, {"x": None}, {"x": []}]
    assert open_dataset(rows).array("x", "list[int]").to_pylist() == [*[None] * 50, [1, 2], None, []]


@pytest.mark.parametrize("opener", [open_dataset, open_copy])
@pytest.mark.parametrize(
    ("values", "type_", "message"),
    [
        ([[1], [], None, [2, 0.5]], "list[int]", "0.5 in row 3, where a whole number is needed"),
        ([[1], [2, "a"]], "list[int]", "'a' in row 1, which is text"),
        ([[], ["a"]], "list[float]", "'a' in row 1, which is text, where a number is needed"),
        ([[1], 2], "list[int]", "2 in row 1, but a list in row 0"),
        ([None, 2], "list[int]", "2 in row 1, which is a number, where a list of numbers is needed"),
        ([np.array(1.0)], "list[float]", "each ndarray must become a bool, int, float, str, datetime or list"),
        ([[[1]]], "list[int]", "lists of lists"),
        ([np.zeros((2, 2))], "list[float]", "lists of lists"),
        (pa.array([[[1]]]), "list[int]", "lists of lists"),
        ([[1.0, 2.0], [], [None], [3.0], [4.0, 5.0]], "vector", "vector of 1 numbers in row 3, but of 2 in other"),
        ([[0.0], np.zeros(MAX_LENGTH + 1)], "list[float]", "16,385 elements in row 1, over the limit of 16,384"),
        (np.zeros((1, MAX_LENGTH + 1), "float32"), "list[float]", "over the limit"),
    ],
)
def test_bad_lists_are_refused(values, type_, message, opener):
    with pytest.raises(DataError, match=f"Column 'x' of source 's' .*{message}"):
        read(values, type_, opener)


def test_a_column_that_nothing_reads_may_hold_any_lists():
    table = {"k": [0, 1], "x": [[1], [2]], "mixed": [[1, "a"], 3], "long": [[0.5] * (MAX_LENGTH + 1), None]}
    assert through_a_runtime(table) == [[1], [2]]


def test_the_cells_of_a_groupby_are_lists_that_a_runtime_copies():
    cells = pd.DataFrame({"k": [0, 0, 1], "x": pd.array([7, None, 2**60 + 1], "Int64")}).groupby("k").x.unique()
    table = cells.reset_index()
    plan = f3.link([f3.compile("x", f3.table("t", table, key="k").lookup("x"))])
    runtime = f3.Runtime(plan.remove("x"), {"t": table})
    cells[0][0] = 8
    runtime.swap(plan)
    assert runtime.score({}, {"k": [0, 1]}).to_arrow()["x"].to_pylist() == [[7, None], [2**60 + 1]]

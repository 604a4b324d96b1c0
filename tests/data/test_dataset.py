import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from f3nb.data import open_dataset, read
from f3nb.errors import DataError
from tests.data.helpers import listed, ns, plain

COLUMNS = {"id": [2**53 + 1, None], "tag": ["a", None], "ts": ["2026-01-01T00:00:00Z", "2026-01-02T01:00:00+01:00"]}
TABLE = pa.table(COLUMNS)


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        TABLE,
        TABLE.to_batches()[0],
        TABLE.to_pylist(),
        pd.DataFrame(COLUMNS, dtype=object),
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        open_dataset(TABLE),
    ],
)
def test_every_kind_of_input(data):
    dataset = open_dataset(data)
    assert (dataset.names, len(dataset), list(dataset.index)) == (["id", "tag", "ts"], 2, [0, 1])
    assert [dataset.type_of(name) for name in dataset.names] == ["int", "str", "str"]
    assert dataset.to_arrow().to_pydict() == COLUMNS
    frame = read(data, time="ts")
    assert listed(frame["id"]) == COLUMNS["id"]
    assert frame["ts"].dtype == "datetime64[ns, UTC]"
    assert [time.value for time in frame["ts"]] == [ns("2026-01-01"), ns("2026-01-02")]


def test_edits_to_the_input_reach_neither_the_dataset_nor_its_columns():
    frame = pd.DataFrame({"x": [1.0], "tag": ["a"], "ts": pd.to_datetime([5])})
    array = np.array([1.0])
    dataset, mapping = open_dataset(frame), open_dataset({"x": array})
    other = frame.copy()
    numbers, times = open_dataset(other).column("x", "float"), open_dataset(other).times("ts")
    for edited in (frame, other):
        edited.loc[0, ["x", "tag", "ts"]] = [2.0, "b", pd.Timestamp(6)]
    array[0] = 2
    assert plain(dataset.column("x", "float")) == plain(mapping.column("x", "float")) == plain(numbers) == [1]
    assert plain(dataset.column("tag", "str")) == ["a"]
    assert list(dataset.times("ts")) == list(times) == [5]


def test_read_keeps_the_index_and_the_other_columns_and_leaves_the_input_alone():
    frame = pd.DataFrame({"ts": [1, 2], "odd": [{1}, object()], 3: pd.Categorical(["a", "b"])}, index=[9, 9])
    before = frame.copy()
    result = read(frame, time="ts", unit="s")
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result.drop(columns="ts"), before.drop(columns="ts"))
    assert list(result["ts"]) == list(pd.to_datetime([1, 2], unit="s", utc=True))


def test_a_frame_from_arrow_can_be_edited():
    frame = read(pa.table({"i": [1], "x": [1.5], "n": [True], "ts": pa.array([1], pa.timestamp("ns"))}), time="ts")
    frame.loc[0] = [2, 2.5, False, pd.Timestamp(2, tz="UTC")]
    assert list(frame.loc[0]) == [2, 2.5, False, pd.Timestamp(2, tz="UTC")]


def test_names():
    frame = pd.DataFrame([[1] * 6], columns=["id", "ID", " Price ", "twice", "twice", 7]).rename_axis("day")
    dataset = open_dataset(frame, name="the requests")
    assert [dataset.resolve(name) for name in ("id", "ID", "price", "7")] == ["id", "ID", " Price ", "7"]
    assert plain(dataset.column("price", "int")) == [1]
    assert dataset.has("PRICE")
    assert not dataset.has("prise")
    for name, message in [
        ("Id", "Several columns .* 'id', 'ID'"),
        ("twice", "Several columns"),
        ("prise", "no column 'prise' in the requests. Did you mean ' Price '"),
        ("day", "reset_index"),
    ]:
        with pytest.raises(DataError, match=message):
            dataset.resolve(name)


def test_types():
    dataset = open_dataset({"none": [None], "nan": np.array([np.nan]), "flag": [True], "set": [{1}]})
    assert [dataset.type_of(name) for name in ("none", "nan", "flag")] == [None, "float", "bool"]
    with pytest.raises(DataError, match=r"'set'.*holds set"):
        dataset.type_of("set")


def test_reopening():
    dataset = open_dataset({"ts": [1]}, name="first", unit="s")
    assert open_dataset(dataset) is dataset
    renamed = open_dataset(dataset, name="second")
    assert (dataset.name, renamed.name, list(renamed.times("ts"))) == ("first", "second", [10**9])
    assert list(open_dataset(dataset, unit="ms").times("ts")) == [10**6]


def test_rows_may_lack_fields():
    dataset = open_dataset([{"a": 2**64 - 1}, {"b": "x"}])
    assert dataset.to_arrow().to_pydict() == {"a": [2**64 - 1, None], "b": [None, "x"]}
    assert len(open_dataset([{}, {}]).to_arrow()) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "from None"),
        ("", "not the path of a local file"),
        (pd.Series([1]), "type Series"),
        ([{"a": 1}, 2], "Row 1 of the data"),
        ({"a": 1}, "single int"),
        ({"a": "text"}, "single str"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        open_dataset(data)


def test_threads_may_share_a_dataset():
    tags = np.arange(20_000).astype(str)
    dataset = open_dataset(pd.DataFrame({"tag": tags}))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: dataset.column("tag", "str"), range(8)))
    assert all(result.strings.to_pylist() == tags.tolist() for result in results)


def test_reading_loads_neither_polars_nor_numba():
    code = "import sys, f3nb.data; f3nb.data.read({'a': [1]}); sys.exit(bool({'polars', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

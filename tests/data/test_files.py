import datetime
import gzip
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from f3nb.data import open_dataset, read
from f3nb.errors import DataError
from tests.data.helpers import listed, ns, plain

ROWS = [
    {"ts": "2026-03-04T10:15:00Z", "id": 2**64 - 1, "code": "007"},
    {"ts": "2026-03-05T10:15:00Z", "id": None, "code": "a\u2028b"},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        gzip.compress(LINES.encode()),
        json.dumps(ROWS, indent=2),
    ],
    ids=["plain", "Windows", "gzip", "array"],
)
def test_json(saved, content):
    frame = read(saved(content, "rows"))
    assert list(map(str, frame.dtypes[:2])) == ["datetime64[ns, UTC]", "UInt64"]
    assert isinstance(frame["code"].dtype, pd.StringDtype)
    assert frame["ts"][0].value == ns(ROWS[0]["ts"])
    assert (listed(frame["id"]), listed(frame["code"])) == ([2**64 - 1, None], ["007", "a\u2028b"])


def test_json_text_is_never_a_number(saved):
    dataset = open_dataset(saved("\n" + LINES, "rows.jsonl"))
    assert plain(dataset.column("ts", "str")) == [row["ts"] for row in ROWS]
    with pytest.raises(DataError, match="'007' in line 2, which is text"):
        dataset.column("code", "int")


def test_later_edits_of_a_frame_do_not_reach_its_rows():
    frame = pd.DataFrame({"x": [1.0], "k": ["a"]})
    dataset = open_dataset(frame)
    frame.loc[0, "x"], frame.loc[0, "k"] = 2.0, "b"
    assert (plain(dataset.column("x", "float")), plain(dataset.column("k", "str"))) == ([1], ["a"])


def test_parquet_file(tmp_path):
    frame = pd.DataFrame({"id": pd.array([2**63 + 1, None], "UInt64"), "tags": [["a"], []]}, index=[5, 3])
    frame.assign(until=datetime.datetime(9999, 12, 31)).to_parquet(tmp_path / "rows")
    result = read(str(tmp_path / "rows"))
    assert list(result) == ["id", "tags", "until"]
    assert (listed(result["id"]), result["tags"].tolist()) == ([2**63 + 1, None], [["a"], []])
    assert result["until"][0].year == 9999


def test_parquet_folder_in_path_order_with_partitions(tmp_path):
    write(tmp_path / "day=2026-01-02/shop=__HIVE_DEFAULT_PARTITION__/part.0", n=[4])
    write(tmp_path / "day=2026-01-01/shop=007/b.parquet", n=[3])
    write(tmp_path / "day=2026-01-01/shop=007/a.parquet", n=[1, 2])
    write(tmp_path / "_temporary/0.parquet", n=[99])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README").write_text("Clicks by day")
    frame = read(tmp_path, time="day")
    assert (listed(frame["n"]), listed(frame["shop"])) == ([1, 2, 3, 4], ["007", "007", "007", None])
    assert list(frame["day"].dt.day) == [1, 1, 1, 2]
    with pytest.raises(DataError, match=r"2 in row 1 of '.*a\.parquet'"):
        open_dataset(tmp_path).column("n", "bool")


@pytest.mark.parametrize(
    ("first", "second", "type_"),
    [
        (pa.array([-1], pa.int8()), pa.array([2**64 - 1], pa.uint64()), "int"),
        (pa.array([2**53 + 1]), pa.array([2.0]), "int"),
        (pa.array([2**24 + 1], pa.int32()), pa.array([0.5], pa.float32()), "float"),
        (pa.array([None], pa.float64()), pa.array(["a"]), "str"),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.large_string()), "str"),
    ],
)
def test_parts_may_store_a_column_differently(tmp_path, first, second, type_):
    write(tmp_path / "a.parquet", x=first)
    write(tmp_path / "b.parquet", x=second)
    write(tmp_path / "c.parquet", other=[1])
    assert plain(open_dataset(tmp_path).column("x", type_)) == [*first.to_pylist(), *second.to_pylist(), None]


def test_parts_may_differ_in_unit_and_zone(tmp_path):
    write(tmp_path / "a.parquet", ts=pa.array([1], pa.timestamp("ms")))
    write(tmp_path / "b.parquet", ts=pa.array([1], pa.timestamp("ns", "Asia/Tokyo")))
    assert open_dataset(tmp_path).times("ts").tolist() == [10**6, 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.jsonl", LINES[:-9], "line 2 .* not valid JSON"),
        ("rows.jsonl", LINES + "7\n", "Line 3 .* type int"),
        ("rows.csv.gz", gzip.compress(b"a,b\n1,2\n")[:-6], "decompress"),
        ("rows.parquet", b"PAR1", "as Parquet"),
        ("rows.xlsx", b"PK\x03\x04", "Excel"),
    ],
    ids=range(5),
)
def test_broken_files(saved, name, content, message):
    with pytest.raises(DataError, match=message):
        read(saved(content, name))


def test_wrong_paths(saved, tmp_path):
    saved("a\n1\n", "clicks.csv")
    with pytest.raises(DataError, match=r"of source 's' does not exist. Did you mean 'clicks.csv'"):
        open_dataset(tmp_path / "clikcs.csv", name="source 's'")
    (tmp_path / "notes").mkdir()
    saved("Clicks by day", "notes/README.txt")
    with pytest.raises(DataError, match=r"no Parquet, CSV, .* files in the folder .* 'notes/\*\.txt'"):
        read(tmp_path / "notes")
    with pytest.raises(DataError, match="Cannot open"):
        read("a,b\n" * 2000)

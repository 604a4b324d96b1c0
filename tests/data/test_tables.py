"""Delta, Iceberg and Hudi folders."""

import datetime
import json
import shutil
import struct
import sys
import zlib

import deltalake
import pyarrow as pa
import pytest

from f3nb.data import read
from f3nb.errors import DataError, F3Error
from tests.data.reading import column, table, write

pytest_plugins = ["tests.s3"]


def save(path, mode="append", *, options=None, **columns):
    deltalake.write_deltalake(path, pa.table(columns), mode=mode, **(options or {}))


def commit(path, *actions):
    """For what Spark can write and deltalake cannot."""
    version = deltalake.DeltaTable(path).version() + 1
    write(path / f"_delta_log/{version:020}.json", "\n".join(map(json.dumps, actions)))


def first_action(path, kind):
    lines = (path / f"_delta_log/{0:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


@pytest.fixture
def log(tmp_path):
    """Its current rows are 3 and 4."""
    path = tmp_path / "lake/the log"
    save(path, n=[1, 2], day=[1, 2], options={"partition_by": "day"})
    save(path, "overwrite", n=[3], day=[1])
    save(path, n=[4], day=[3])
    return path


@pytest.mark.parametrize("path", [".", "..", "*", "*/*.parquet", "**/*.parquet", "../*", "../**/part-*"])
def test_only_the_current_version_is_read(log, path):
    assert table(log / path) == {"n": [3, 4], "day": [1, 3]}


def test_a_part_of_a_table(log, tmp_path):
    (tmp_path / "link").symlink_to(log / "day=1")
    for path in (log / "day=1", log / "day=1/*", [log / "day=1"], tmp_path / "link"):
        assert table(path) == {"n": [3], "day": [1]}
    assert column(deltalake.DeltaTable(log).file_uris(file_pruning_predicate="day = 3"), "day", "int") == [3]
    for path in (log / "day=2", log / "day=2/*.parquet", sorted(log.glob("*/*.parquet"))):
        with pytest.raises(DataError, match=r"lies in a Delta table.* Pass the table's folder"):
            read(path)


def test_rows_are_in_the_order_of_their_commits(tmp_path):
    for number in range(6):
        save(tmp_path, n=[number])
    deltalake.DeltaTable(tmp_path).create_checkpoint()
    assert column(tmp_path, "n", "int") == column(tmp_path / "*.parquet", "n", "int") == list(range(6))


def test_partitions_have_the_types_of_the_table(tmp_path):
    noon = datetime.datetime(2026, 3, 4, 12, tzinfo=datetime.UTC)
    for code in ("7", "a b%/=", None):
        save(tmp_path, n=[0], code=pa.array([code], pa.string()), at=[noon], options={"partition_by": ["code", "at"]})
    assert table(tmp_path, timezone="Asia/Tokyo") == {"n": [0] * 3, "code": ["7", "a b%/=", None], "at": [noon] * 3}


def test_a_schema_that_grew_and_a_table_that_was_emptied(tmp_path):
    save(tmp_path, n=[1])
    save(tmp_path, n=[2], note=["new"], options={"schema_mode": "merge"})
    assert table(tmp_path) == {"n": [1, 2], "note": [None, "new"]}
    assert column(tmp_path, "note", "str") == [None, "new"]
    deltalake.DeltaTable(tmp_path).delete()
    assert table(tmp_path) == {"n": [], "note": []}


def test_renamed_columns(tmp_path):
    options = {"configuration": {"delta.columnMapping.mode": "name"}, "partition_by": "day"}
    save(tmp_path, old=[1, 2], order=[{"items": [{"old": 5}]}, None], day=[3, 3], options=options)
    metadata = first_action(tmp_path, "metaData")
    commit(tmp_path, {"metaData": metadata | {"schemaString": metadata["schemaString"].replace('"old"', '"new"')}})
    assert table(tmp_path) == {"new": [1, 2], "order": [{"items": [{"new": 5}]}, None], "day": [3, 3]}
    assert column(tmp_path, "new", "int") == [1, 2]


def delete_by_vector(path, rows):
    """Writes the rows' numbers as a Roaring bitmap, to the file of the UUID zero."""
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    content = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    write(path / "deletion_vector_00000000-0000-0000-0000-000000000000.bin", content)
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": len(bitmap)}
    added = first_action(path, "add")
    removed = {"path": added["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(path, {"remove": removed}, {"add": added | {"deletionVector": vector | {"cardinality": len(rows)}}})


@pytest.fixture
def thinned(tmp_path):
    """Its current rows are 1, 4, 5 and 6."""
    options = {"configuration": {"delta.enableDeletionVectors": "true"}, "partition_by": "shop"}
    save(path := tmp_path / "a table", n=range(7), shop=["a b%"] * 7, options=options)
    delete_by_vector(path, [0, 2, 3])
    return path


def test_deletion_vectors(thinned):
    assert pa.table(deltalake.DeltaTable(thinned).scan())["n"].to_pylist() == [1, 4, 5, 6]
    assert table(thinned)["n"] == column(thinned / "*/*.parquet", "n", "int") == [1, 4, 5, 6]
    assert column(thinned, "shop", "str") == ["a b%"] * 4


@pytest.mark.slow
def test_on_s3(log, thinned, s3):
    url = s3.upload(log, "lake/the log")
    assert table(url) == table(s3.url("lake")) == table(f"{url}/*/*.parquet") == {"n": [3, 4], "day": [1, 3]}
    assert column(f"{url}/day=1", "n", "int") == [3]
    assert column(s3.upload(thinned, "run #1"), "n", "int") == [1, 4, 5, 6]


def test_a_damaged_table_is_refused(log):
    shutil.rmtree(log / "day=3")
    with pytest.raises(DataError, match=r"'day=3/.* was not found"):
        read(log)
    write(log / f"_delta_log/{1:020}.json", "{")
    with pytest.raises(DataError, match=r"Delta table .* log cannot be read"):
        read(log)


def test_what_cannot_be_read_is_named(log, monkeypatch):
    commit(log, {"add": first_action(log, "add") | {"path": "file:///elsewhere/part.parquet"}})
    with pytest.raises(DataError, match="shallow clone"):
        read(log)
    save(log / "../by id", n=[1], options={"configuration": {"delta.columnMapping.mode": "id"}})
    with pytest.raises(DataError, match="column mapping by ID"):
        read(log / "../by id")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(F3Error, match="the extra 'delta'"):
        read(log)


@pytest.mark.parametrize(
    ("name", "marker"),
    [("Iceberg", "metadata/00001-9c2a.metadata.json"), ("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/a")],
)
def test_other_table_formats_are_refused_by_name(tmp_path, name, marker):
    part = write(tmp_path / "log/data/part.parquet", n=[1])
    write(tmp_path / "log/metadata/report.metadata.json", "{}")
    assert table(tmp_path) == {"n": [1]}
    write(tmp_path / "log" / marker, "{}")
    for path in (tmp_path, tmp_path / "log", part.parent, tmp_path / "**/*.parquet", [part]):
        with pytest.raises(DataError, match=f"the {name} table"):
            read(path)

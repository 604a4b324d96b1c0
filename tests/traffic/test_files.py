import json

import pyarrow as pa
import pytest

from f3nb.errors import DataError
from f3nb.traffic.files import Log, encoded, write
from f3nb.traffic.layout import Header, Version

HEADER = Header("plan", "ts", {"price": Version("a", "b")}, {"price": Version("c", "d")})


def test_files_come_back_oldest_first_with_their_headers(tmp_path):
    log = Log(tmp_path / "log")
    assert log.row_files() == log.late_files() == []
    for value in range(3):
        log.add_rows(pa.table({"price": [value]}), HEADER)
    (tmp_path / "log" / "mine.parquet").write_text("not the log's")
    tables = [file.read() for file in log.row_files()]
    assert [table["price"][0].as_py() for table in tables] == [0, 1, 2]
    assert log.row_files()[0].header_of(tables[0].schema) == HEADER


def test_a_field_keeps_its_name_unless_that_is_taken():
    fields = ["user", "Price", "f3:call", "request:x", "shadow:price"]
    columns = HEADER.field_columns(fields)
    assert list(columns.values()) == ["user", *(f"request:{name}" for name in fields[1:])]
    assert HEADER.fields_among([*columns.values(), "price", "shadow:price", "f3:call"]) == columns


def test_a_file_that_went_is_skipped_and_a_damaged_one_named(tmp_path):
    gone, damaged = (Log(tmp_path).add_rows(pa.table({"price": [1]}), HEADER) for _ in range(2))
    gone.location.local.unlink()
    damaged.location.local.write_bytes(damaged.location.read_bytes()[:-9])
    assert gone.read() is None
    with pytest.raises(DataError, match=f"{damaged.location.name}' is damaged"):
        damaged.read()


@pytest.mark.parametrize(("metadata", "fix"), [({"f3nb": json.dumps({"format": 2})}, "Upgrade"), (None, "Move it")])
def test_a_file_of_another_format_is_refused(tmp_path, metadata, fix):
    file = Log(tmp_path).add_rows(pa.table({"price": [1]}), HEADER)
    write(file.location, encoded(pa.table({"price": [1]}, metadata=metadata)))
    with pytest.raises(DataError, match=fix):
        file.header_of(file.read().schema)

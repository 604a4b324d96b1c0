import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.batch.helpers import export, hours
from tests.s3 import PASSWORD, USER

pytest_plugins = ["tests.s3"]
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _temporary_files_where_run_looks_for_leftovers(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_the_result_on_a_store_is_the_local_one(run, s3, echo, tmp_path):
    export(echo, s3.url("export"))
    assert run() is None
    assert run(folder=s3.url("export"), out=s3.url("new/out.parquet")) is None
    assert s3.get("new/out.parquet") == (tmp_path / "out.parquet").read_bytes()
    assert [key for key in s3.list() if not key.startswith("export/")] == ["new/out.parquet"]
    assert not (tmp_path / "s3:").exists()


def test_a_failure_keeps_the_earlier_result(run, s3, intercept, echo):
    out = s3.put("out.parquet", b"earlier")
    intercept(lambda method, path: 403 if method == "PUT" and "out.parquet" in path else None)
    assert "access was denied" in run(out=out)
    intercept(lambda method, path: None)
    pq.write_table(pa.table({"ts": hours(range(50)), "n": [1.0] * 49 + [0.5]}), "requests.parquet")
    assert "has 0.5 in row 49" in run("--chunk-mb", "0.0001", out=out)
    assert (s3.list(), s3.get("out.parquet")) == (["out.parquet"], b"earlier")


def test_a_place_that_cannot_be_written_is_refused_before_any_input_is_read(run, s3, intercept, echo):
    s3.put("asked/part.parquet", b"rows")
    assert "there is no bucket 'mistyped'" in run(requests="absent", out="s3://mistyped/out.parquet")
    for out in ("", "asked", "new/"):
        assert "is not a file" in run(requests="absent", out=s3.url(out))
    refusal = run(requests=f"s3a://{USER}:{PASSWORD}@{s3.name}/asked/", out=s3.url("asked/out.parquet"))
    assert f"would change the input 's3a://{s3.name}/asked/'" in refusal
    intercept(lambda method, path: 403 if method in ("PUT", "POST") else None)
    assert "access was denied" in run(requests="absent", out=s3.url("out.parquet"))

"""Every way to compute features reads the same rows from the same files."""

import deltalake
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from tests.batch.helpers import export, hours, link

pytest_plugins = ["tests.s3"]

LOG = pd.DataFrame({"ts": hours([0, 1, 2]), "k": [10, 10, 11], "x": [1.0, 2.0, 4.0]})


def delta(folder):
    deltalake.write_deltalake(folder, pa.table(LOG.assign(x=100.0)), partition_by="k")
    deltalake.write_deltalake(folder, pa.table(LOG), mode="overwrite")
    return "log"


def text_files(folder):
    LOG[:1].to_csv(folder / "1.csv.zip", index=False, sep=";")
    LOG[1:].to_json(folder / "2.jsonl", orient="records", lines=True, date_format="iso")
    return "log"


def parquet_pattern(folder):
    pq.write_table(pa.table(LOG[:1]), folder / "day1.parquet", use_deprecated_int96_timestamps=True)
    LOG[1:].rename(columns=str.upper).to_parquet(folder / "day2.parquet")
    LOG.to_parquet(folder / "backup.parquet")
    return "log/day*.parquet"


@pytest.mark.parametrize("where", ["here", pytest.param("s3", marks=pytest.mark.slow)])
@pytest.mark.parametrize("write", [delta, text_files, parquet_pattern])
def test_the_runtime_the_command_and_dask_agree(run, tmp_path, request, write, where):
    (tmp_path / "log").mkdir()
    path = write(tmp_path / "log")
    if where == "s3":
        s3 = request.getfixturevalue("s3")
        s3.upload(tmp_path / "log", "log")
        path = s3.url(path)
    pd.DataFrame({"ts": hours([3, 3])}, index=pd.RangeIndex(10, 12, name="k")).to_parquet("requests.parquet")
    log = f3.events("log", [path], time="ts")
    plan = export(link({"total": log.by("k").window().sum(log.x)}), tmp_path / "export")
    expected = {"k": [10, 11], "total": [3, 4]}

    runtime = f3.Runtime(plan, {"log": path})
    assert runtime.backfill("requests.parquet")["total"].tolist() == [3, 4]
    runtime.append("log", [path])
    assert runtime.backfill(["requests.parquet"])["total"].tolist() == [6, 8]
    assert run("--data", f"log={path}") is None
    assert pd.read_parquet("out.parquet")[["k", "total"]].to_dict("list") == expected
    spread = f3.backfill_dask(plan, {"log": [path]}, "req*.parquet").compute(scheduler="sync")
    assert spread[["k", "total"]].to_dict("list") == expected


def test_a_value_too_deep_to_send_to_a_worker_is_refused():
    deep = []
    for _ in range(100_000):
        deep = [deep]
    requests = LOG.assign(unread=pd.Series([deep, None, None]))
    with pytest.raises(f3.F3Error, match="nested too deep"):
        f3.backfill_dask(link({"echo": f3.request("x", float)}), {}, requests)

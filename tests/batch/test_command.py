"""`f3nb backfill` on one machine."""

import io
import signal
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from tests.batch.helpers import START, assert_file_holds, export, hours, link, write_folder


def test_equals_the_runtime_chunk_by_chunk(run, tmp_path, world, features):
    data, requests = world
    plan = export(link(features), tmp_path / "export")
    write_folder(data["log"], tmp_path / "log", row_group_size=400)
    data["ads"].to_csv("ads.csv", index=False)
    data["bids"].to_parquet("bids.parquet")
    requests.to_parquet("requests.parquet", row_group_size=130)
    assert run("--data", "log=log", "ads=ads.csv", "--data", "bids=bids.parquet", "--chunk-mb", "0.01") is None
    expected = f3.Runtime(plan, data | {"ads": "ads.csv"}).backfill(requests)
    assert_file_holds("out.parquet", pq.read_table("requests.parquet"), expected)
    assert pq.ParquetFile("out.parquet").num_row_groups > 5
    assert pd.read_parquet("out.parquet")["newest_session"].dtype == "Int64"


def test_chunks_shrink_as_the_output_widens(run, tmp_path):
    pq.write_table(pa.table({"ts": hours(range(100)), "x": range(100)}), "requests.parquet")
    export(link({f"f{n}": f3.request("x", float) + n for n in range(250)}), tmp_path / "export")
    assert run("--chunk-mb", "0.05") is None
    metadata = pq.read_metadata("out.parquet")
    assert [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)] == [25] * 4


@pytest.mark.parametrize(
    ("values", "type_"),
    [
        ([None, 1, -1], pa.int64()),
        ([None, 1, 2**64 - 1, 2], pa.uint64()),
        ([-1, None, 2**63], pa.decimal128(20, 0)),
        ([1, 2**63, -(2**63), 3], pa.decimal128(20, 0)),
    ],
)
def test_one_integer_type_holds_every_chunk(run, tmp_path, values, type_):
    ids = pa.array([None if value is None else Decimal(value) for value in values], pa.decimal128(20, 0))
    table = pa.table({"ts": hours(range(len(values))), "n": ids})
    pq.write_table(table, "requests.parquet")
    window = (log := f3.events("log", table, time="ts")).by().window(closed="right", last=1)
    made = {"one": window.last(log.n), "list": window.last_k(log.n, 1), "top": window.top_k(log.n, 1)}
    plan = export(link(made), tmp_path / "export")
    assert run("--data", "log=requests.parquet", "--chunk-mb", "0.000001") is None
    assert pq.read_schema("out.parquet").field("one").type == type_
    assert pq.read_table("out.parquet")["one"].to_pylist() == values
    assert_file_holds("out.parquet", table, f3.Runtime(plan, {"log": table}).backfill(table))


def test_pandas_reads_ids_exactly_though_their_first_null_comes_late(run, echo):
    pq.write_table(pa.table({"n": [1, 2, 3], "id": [2**62 + 1, 5, None]}), "requests.parquet")
    assert run("--chunk-mb", "0.000001") is None
    written = pd.read_parquet("out.parquet")
    assert (written["id"].tolist(), written["n"].dtype) == ([2**62 + 1, 5, pd.NA], "int64")


def test_text_of_the_requests_is_passed_on_as_written(run, tmp_path):
    export(link({"new": f3.request("version", str) == "1.10"}), tmp_path / "export")
    (tmp_path / "asked.tsv").write_text("Version\tn\n1.10\t1\n")
    assert run(requests="asked.tsv") is None
    assert pq.read_table("out.parquet").to_pylist() == [{"Version": "1.10", "n": 1, "new": True}]
    (tmp_path / "asked.tsv").write_text("version\tunread\nbeta\t1,234\n")
    assert run(requests="asked.tsv") is None
    assert pq.read_table("out.parquet")["unread"].to_pylist() == ["1,234"]


def test_reads_a_partitioned_folder_whose_files_differ(run, tmp_path, echo):
    for day, columns in {"1": {"n": pa.array([1], pa.int8())}, "2": {"n": [2**40], "note": ["late"]}}.items():
        (tmp_path / f"asked/day={day}").mkdir(parents=True)
        pq.write_table(pa.table({"ts": hours([0]), **columns}), f"asked/day={day}/part.parquet")
    (tmp_path / "asked/_SUCCESS").touch()
    plan = export(echo.add(f3.compile("tomorrow", f3.request("day", int) + 1)), tmp_path / "export")
    assert run(requests="asked") is None
    expected = pa.table({"ts": hours([0, 0]), "n": [1, 2**40], "note": [None, "late"], "day": [1, 2]})
    assert_file_holds("out.parquet", expected, f3.Runtime(plan, {}).backfill("asked"))


def test_a_field_may_be_absent_from_a_chunk_but_not_from_the_file(run, tmp_path):
    tags = pa.array([[("a", 1)], [("b", 2)]], pa.map_(pa.string(), pa.int64()))
    pq.write_table(pa.table({"tags": tags, "order": [None, {"total": 3}]}), "requests.parquet")
    export(link({"b": f3.request("tags.b", int), "total": f3.request("order.total", int)}), tmp_path / "export")
    assert run("--chunk-mb", "0.000001") is None
    assert pq.read_table("out.parquet", columns=["b", "total"]).to_pydict() == {"b": [None, 2], "total": [None, 3]}
    export(link({"total": f3.request("order.totl", int)}), tmp_path / "export")
    assert "Did you mean 'order.total'" in run()


def test_read_flags_apply_to_every_file(run, tmp_path):
    log = f3.events("log", pd.DataFrame({"ts": hours([0])}), time="ts")
    export(link({"since": log.by().window().time_since_last()}), tmp_path / "export")
    pq.write_table(pa.table({"ts": [START.value // 10**6]}), "log.parquet")
    (tmp_path / "asked.csv").write_text("when,who\n02/01/2026 01:00,me\n")
    assert "'when', 'who'. Name it with --time" in run("--data", "log=log.parquet", requests="asked.csv")
    flags = ["--data", "log=log.parquet", "--time", "when", "--dayfirst", "--timezone", "Europe/Berlin"]
    assert "unit=" in run(*flags, requests="asked.csv")
    assert "--no-dayfirst" in run(*flags[:4], "--unit", "ms", requests="asked.csv")
    assert run(*flags, "--unit", "ms", requests="asked.csv") is None
    assert pq.read_table("out.parquet").to_pylist() == [{"when": hours(24), "who": "me", "since": 86_400}]


def test_no_requests_give_a_file_with_every_column(run, echo):
    pq.write_table(pq.read_table("requests.parquet").slice(0, 0), "requests.parquet")
    assert run(out="new/folder/out.parquet") is None
    written = pq.read_table("new/folder/out.parquet")
    assert (written.schema.names, len(written), written["echo"].type) == (["ts", "n", "echo"], 0, pa.int64())


def test_a_late_failure_keeps_the_earlier_result(run, tmp_path, echo):
    assert run() is None
    before = (tmp_path / "out.parquet").read_bytes()
    pq.write_table(pa.table({"ts": hours(range(50)), "n": [1.0] * 49 + [0.5]}), "requests.parquet")
    assert "'n' of the requests has 0.5 in row 49" in run("--chunk-mb", "0.0001")
    assert (tmp_path / "out.parquet").read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(run, tmp_path, echo, monkeypatch, number):
    def interrupt(*_):
        signal.getsignal(number)(number, None)

    before = signal.getsignal(number)
    monkeypatch.setattr("tqdm.tqdm.update", interrupt)
    assert run() is not None
    assert signal.getsignal(number) == before
    assert not (tmp_path / "out.parquet").exists()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"n": [1], "echo": [1]}, "'echo' names both a feature and a column of the requests"),
        ({"m": [1]}, "'n'"),
        ({"n": ["one"]}, "has 'one' in row 0"),
    ],
)
def test_bad_requests(run, echo, columns, message):
    pq.write_table(pa.table({"ts": hours([0]), **columns}), "requests.parquet")
    assert message in run()


def test_bad_paths_and_flags(run, tmp_path, echo, features):
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "requests.parquet").read_bytes()[:-9])
    assert "Check that it is complete" in run(requests="cut.parquet")
    assert "Did you mean 'requests.parquet'" in run(requests="request.parquet")
    assert "would change the input" in run(out="requests.parquet")
    assert "is not a file" in run(out="export")
    assert "Cannot write" in run(out="cut.parquet/out.parquet")
    assert "above zero" in run("--chunk-mb", "0")
    assert "is not a file" in run(out="new/")
    assert "s4:// only through fsspec" in run(out="s4://bucket/out.parquet")
    assert "End the name in .parquet" in run(out="out.csv")
    assert "not the path of a local file" in run(requests="")
    (tmp_path / "asked.jsonl").write_text('{"n": 1, "extra": {}}')
    assert "Parquet cannot hold a column" in run(requests="asked.jsonl")
    export(link(features, ["everything"]), tmp_path / "export")
    assert "source 'log', but no data has that name. Add it. No feature reads 'logs'" in run("--data", "logs=x.csv")


@pytest.mark.parametrize(
    ("requests", "refused", "allowed"),
    [
        ("*.parquet", "out.parquet", "new/out.parquet"),
        ("req*.parquet", "requests.parquet", "out.parquet"),
        ("**/requests.parquet", "a/b/requests.parquet", "a/b/out.parquet"),
        ("day[12]", "day1/out.parquet", "day3/out.parquet"),
    ],
)
def test_the_result_may_not_become_part_of_a_pattern(run, tmp_path, echo, requests, refused, allowed):
    write_folder(pd.read_parquet("requests.parquet"), tmp_path / "day1")
    assert "would change the input" in run(requests=requests, out=refused)
    assert run(requests=requests, out=allowed) is None


def test_shows_a_progress_bar_on_a_terminal(run, echo, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert run() is None
    assert "Backfilling: 100%" in terminal.getvalue()


def test_imports_no_notebook_database_or_cluster(tmp_path, echo):
    script = (
        "import sys; from f3nb.cli import main\n"
        "assert main('backfill export --requests requests.parquet --out out.parquet'.split()) == 0\n"
        "print(sorted({'IPython', 'sqlalchemy', 'dask', 'distributed', 'numba'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["Wrote out.parquet (rows: 3, features: 1)", "['numba']"]

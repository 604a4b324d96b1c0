"""Lists through `f3nb backfill`, and through Dask in this process."""

import re
import tracemalloc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from f3nb.batch.cluster import tasks
from f3nb.batch.local import LocalJob
from f3nb.data.context import NO_OPTIONS
from tests.batch.helpers import assert_file_holds, check, export, hours, link
from tests.batch.lists import make_list_features, make_list_world
from tests.data.reading import write
from tests.memory import wait_until_arrow_holds_under

pytestmark = pytest.mark.usefixtures("in_this_process")


@pytest.fixture(scope="module")
def list_world():
    data, requests = make_list_world()
    return link(make_list_features(data)), data, requests


def matrix(rows, length):
    return pa.FixedSizeListArray.from_arrays(np.random.default_rng(0).random(rows * length, np.float32), length)


def test_the_command_gives_the_same_bits(run, tmp_path, list_world):
    plan, data, requests = list_world
    for name, table in (data | {"requests": requests}).items():
        pq.write_table(table, f"{name}.parquet", row_group_size=50)
    plan = export(plan, tmp_path / "export")
    expected = f3.Runtime(plan, data).backfill(requests)
    assert all(expected[name].astype(str).nunique() > 1 for name in expected.columns.drop(["since", "mean_share"]))
    assert run("--data", "log=log.parquet", "ads=ads.parquet", "--chunk-mb", "0.01") is None
    assert_file_holds("out.parquet", requests, expected)


def test_lists_survive_the_cut(list_world):
    check(*list_world)


@pytest.mark.slow
def test_inputs_without_rows(list_world):
    plan, data, requests = list_world
    check(plan, data, requests[:0])
    check(plan, {name: table[:0] for name, table in data.items()}, requests)


def test_files_of_different_widths_keep_their_precision(run, tmp_path):
    stored = [pa.float32(), pa.float64(), pa.float16(), pa.int8(), pa.null()]
    for key, type_ in enumerate(stored):
        cell = np.array([0.1, 2], type_.to_pandas_dtype()) if key < 4 else []
        write(tmp_path / f"t/{key}.parquet", k=[key], v=pa.array([cell], pa.list_(type_)))
    found = f3.table("t", tmp_path / "t", key="k").lookup("v")
    plan = export(link({"has": found.list.contains(f3.request("x", float)), "found": found}), tmp_path / "export")
    requests = write(tmp_path / "requests.parquet", k=range(6), x=[0.1] * 6)
    got = check(plan, {"t": tmp_path / "t"}, requests)
    assert got["has"].tolist() == [True, True, True, False, False, pd.NA]
    assert run("--data", "t=t") is None
    assert_file_holds("out.parquet", pq.read_table(requests), got[list(plan.features)])


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ([[3, 3, 3], [2, 2]], "2 numbers in row 0 of '1.parquet'"),
        # By itself, the first file would blame its other row.
        ([[3, 2], [3, 0, 3]], "2 numbers in row 1 of '0.parquet'"),
        ([[0, 4], [3, 3, 5]], "4 numbers in row 1 of '0.parquet'"),
    ],
)
def test_two_vector_lengths_are_one_error_however_the_rows_are_divided(run, tmp_path, files, place):
    for number, lengths in enumerate(files):
        write(tmp_path / f"log/{number}.parquet", ts=hours(lengths), k=lengths, v=[[1.0] * n for n in lengths])
    log = f3.events("log", tmp_path / "log", time="ts")
    plan = export(link({"total": log.by("k").window().sum(log.v)}), tmp_path / "export")
    requests = write(tmp_path / "requests.parquet", ts=hours([9]), k=[3])
    with pytest.raises(f3.F3Error) as raised:
        f3.Runtime(plan, {"log": tmp_path / "log"})
    message = f"Column 'v' of source 'log' has a vector of {place}, but of 3 in"
    assert message in str(raised.value)
    assert message in run("--data", "log=log", "--chunk-mb", "0.00001")
    with pytest.raises(f3.F3Error, match=re.escape(message)):
        f3.backfill_dask(plan, {"log": tmp_path / "log"}, requests, chunk_mb=0.00001)


def test_labels_can_be_lists():
    rows = pa.table({"ts": hours([0, 1, 2, 9]), "k": [1] * 4, "v": [[1, 2], [3, 4], [5, 4], [5, 6]]})
    log = f3.events("log", rows, time="ts")
    ahead = log.by("k").ahead("3h")
    labels = {"mean": ahead.mean(log.v), "ids": ahead.top_k(log.v, 1).list.ids(), "first": ahead.first(log.v)}
    got = pa.table(f3.label({"ts": hours([0, 5, 8]), "k": [1] * 3}, labels)).to_pydict()
    assert got == {"mean": [[4, 4], None, None], "ids": [[4], [], None], "first": [[3, 4], None, None]}


def test_dask_frames_of_lists():
    frame = pd.DataFrame({"ts": hours(range(4)), "k": 1, "v": [np.float32([row, 0.1]) for row in range(4)]})
    log = f3.events("log", frame, time="ts")
    plan = link({"near": f3.cosine(log.by("k").window().mean(log.v), f3.request("v", list[float]))})
    with pytest.raises(f3.F3Error, match=r"'v' of partition \d of source 'log' holds text.*convert-string"):
        f3.backfill_dask(plan, {"log": dd.from_pandas(frame, npartitions=2)}, frame)
    with dask.config.set({"dataframe.convert-string": False}):
        given = dd.from_pandas(frame, npartitions=2)
        odd = dd.from_pandas(frame.assign(v=[*frame["v"][:3], [1.0]]), npartitions=2)
    got = f3.backfill_dask(plan, {"log": given}, given).compute()
    pd.testing.assert_series_equal(
        got["near"], f3.Runtime(plan, {"log": frame}).backfill(frame)["near"], check_exact=True
    )
    with pytest.raises(f3.F3Error, match="partition 1 of source 'log' has a vector of 1 numbers in row 1, but of 2"):
        f3.backfill_dask(plan, {"log": odd}, given)


@pytest.mark.parametrize("name", ["looked_up", "mean", "derived", "split", "asked"])
def test_chunks_are_sized_by_the_lists_in_the_data(name):
    rows = pa.table({"ts": hours([0] * 4), "k": range(4), "v": matrix(4, 500), "text": ["words " * 500] * 4})
    table, log = f3.table("t", rows, key="k"), f3.events("log", rows, time="ts")
    derived = f3.derive(log, found=table.lookup("v"))
    features = {
        "looked_up": table.lookup("v"),
        "mean": log.by("k").window().mean(log.v),
        "derived": derived.by("k").window().last(derived.found),
        "split": table.lookup("text").str.split(" "),
        "asked": f3.request("ids", list[int]).list.hash(9),
    }
    requests = pa.table({"ts": hours([1] * 100), "k": [1] * 100})
    if name == "asked":
        requests = requests.append_column("ids", pa.array([[1] * 500] * 100))
    plan, data = link(features, [name]), {"t": rows, "log": rows}
    sizes = [chunk.features[name].nbytes for chunk in LocalJob(plan, data, requests, "ts", NO_OPTIONS, 0.2).chunks()]
    assert 50_000 < max(sizes) < 210_000
    assert 2 <= f3.backfill_dask(plan, data, requests, chunk_mb=0.2).npartitions <= 20


def test_float32_travels_as_float32(monkeypatch):
    ads, log = pa.table({"ad": range(4), "v": matrix(4, 8)}), pa.table({"ts": hours([0] * 4), "ad": range(4)})
    found = f3.table("ads", ads, key="ad").lookup("v")
    events = f3.derive(f3.events("log", log, time="ts"), v=found)
    plan = link({"near": f3.cosine(events.by().window(closed="both").last(events.v), found)})
    seen, answer = set(), tasks.answer
    monkeypatch.setattr(tasks, "answer", _watched)
    monkeypatch.setattr(_watched, "state", (seen, answer), raising=False)
    check(plan, {"ads": ads, "log": log}, log)
    assert {type_.value_type for type_ in seen if pa.types.is_large_list(type_)} == {pa.float32()}


def _watched(parcels, group):
    """Notes the types that reach a group, and that leave it."""
    (seen, answer), parcels = _watched.state, list(parcels)
    answers = list(answer(parcels, group))
    seen.update(*[each.packed.schema.types for each in parcels], *[each.lists.schema.types for _, each in answers])
    return answers


def test_the_command_holds_an_embedding_table_once(tmp_path):
    ads = pa.table({"ad": range(2000), "v": matrix(2000, 256)})
    pq.write_table(ads, path := tmp_path / "ads.parquet", row_group_size=300)
    plan, requests = link({"total": f3.table("ads", ads, key="ad").lookup("v").list.sum()}), {"ad": [1]}
    LocalJob(plan, {"ads": ads[:1]}, requests, "ts", NO_OPTIONS, None)
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    job = LocalJob(plan, {"ads": path}, requests, "ts", NO_OPTIONS, 0.5)
    in_numpy = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    wait_until_arrow_holds_under(before + 1.3 * ads.nbytes - in_numpy)
    assert job.rows == 1

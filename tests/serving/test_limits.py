"""Small calls that ask much of a real server, which has little memory to spare."""

import gzip
import json
import resource
import select
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from tests.serving.helpers import ARROW, NOON, Server, click, clicks, clicks_flags, eventually, export, week

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can cap another process."),
]
JSON = "application/json"
SPARE = 400 * 2**20
# The lists that one call makes may take 800 MB.
SPARE_FOR_LISTS = 900 * 2**20
FEATURES = {
    "n": week.count(),
    "ads": week.last_k(clicks.ad_id, 10_000),
    "top": week.top_k(clicks.ad_id, 10_000),
    "device": week.last(clicks.device),
    "devices": week.last_k(clicks.device, 5),
    "echo": f3.request("text", str),
    "query": f3.request("query", list[float]),
    "hashed": f3.request("query", list[float]).list.hash(1000),
    "made": week.last_k(clicks.ad_id, 10_000).list.hash(1000).list.max(),
    "words": f3.request("text", str).str.split(" "),
    "twice": f3.request("x", float) * 2,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    yield from capped(tmp_path_factory.mktemp("limits"), SPARE)


@pytest.fixture(scope="module")
def roomy_server(tmp_path_factory):
    yield from capped(tmp_path_factory.mktemp("lists"), SPARE_FOR_LISTS)


def capped(folder, spare):
    export(folder / "export", FEATURES)
    # Arrow's own allocator reserves a gigabyte ahead, which the cap would not see being filled.
    environment = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    server = Server(
        folder / "export", *clicks_flags(folder), "--state", folder / "state", log=folder / "log", env=environment
    )
    try:
        server.post([click(1, ad_id=ad) for ad in range(10_000)]).raise_for_status()
        server.post([click(2, device="x" * 1_000_000)]).raise_for_status()
        cap = psutil.Process(server.process.pid).memory_info().data + spare
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield server
    finally:
        server.close()
    assert "Traceback" not in server.log.read_text()


def score(server, feature, request, candidates, accept=JSON):
    call = {"request": {"ts": NOON, **request}, "candidates": candidates, "features": [feature]}
    return server.http.post("/score", json=call, headers={"Accept": accept})


@pytest.mark.parametrize(
    ("fields", "count", "words"),
    [
        (lambda row: {f"c{row % 990}": 1}, 40_000, "new columns"),
        (lambda row: {"ts": NOON, f"c{row}": 1}, 990, "new columns"),
        (lambda row: {"ts": NOON, "props": {f"c{row}": 1}}, 20_000, "new columns"),
        (lambda row: {f"c{row % 400}": 1}, 40_000, "Split the batch"),
        (lambda row: {"x" * 100_000: dict.fromkeys(map(str, range(50_000)), 1)}, 1, "255 characters"),
    ],
)
def test_rows_that_differ_in_their_fields_are_refused(server, fields, count, words):
    before = server.metric("f3nb_state_bytes")
    response = server.post(list(map(fields, range(count))))
    assert (response.status_code, response.json()["field"]) == (413, "rows")
    assert words in response.json()["error"]
    assert server.metric("f3nb_state_bytes") == before


def test_events_of_many_kinds_fit_in_one_batch(server):
    rows = [click(3, **{f"kind{row % 30}_{field}": 1 for field in range(10)}) for row in range(5000)]
    assert server.post(rows).status_code == 200


def test_objects_that_differ_in_their_fields_make_no_table(server):
    objects = [{f"c{row}": 1} for row in range(10_000)]
    assert "tags" in server.post([click(3, tags=objects * 2)]).json()["error"]
    assert "'x'" in score(server, "twice", {}, {"x": objects}).json()["failures"]["twice"]
    assert "'x'" in score(server, "twice", {"x": objects}, None).json()["failures"]["twice"]
    response = score(server, "twice", {}, {f"c{field}": [1] for field in range(100_000)})
    assert (response.status_code, "10,000" in response.json()["error"]) == (413, True)


@pytest.mark.parametrize(
    ("feature", "shared", "accept"),
    [
        ("ads", {"user_id": 1}, JSON),
        ("top", {"user_id": 1}, ARROW),
        ("device", {"user_id": 2}, ARROW),
        ("devices", {"user_id": 2}, JSON),
        ("echo", {"text": "x" * 1_000_000}, JSON),
        ("query", {"query": [0.5] * 4096}, JSON),
        ("hashed", {"query": [0.5] * 4096}, ARROW),
        ("words", {"text": "x" * 1_000_000}, ARROW),
    ],
)
def test_lists_and_text_count_against_the_limit_of_a_reply(server, feature, shared, accept):
    response = score(server, feature, shared, {"x": [1] * 10_000}, accept)
    assert response.status_code == 413
    assert "25,000,000" in response.json()["error"]


def test_a_reply_within_the_limit_but_beyond_the_memory_is_a_clear_503(server):
    response = score(server, "echo", {"text": "\x01" * 15_000}, {"x": [1] * 10_000})
    assert (response.status_code, "memory" in response.json()["error"]) == (503, True)
    assert server.score(features=["n"])["features"] == {"n": [2]}


@pytest.mark.parametrize(("feature", "status"), [("ads", 413), ("made", 200)])
def test_lists_that_are_made_for_each_candidate_stay_within_the_memory_and_are_freed(roomy_server, feature, status):
    for _ in range(3):
        assert score(roomy_server, feature, {}, {"user_id": [1, 7] * 5000}, ARROW).status_code == status


def test_lists_count_for_what_they_hold(server):
    users = [7] * 9_850 + [1] * 150
    lists = score(server, "ads", {}, {"user_id": users}).json()["features"]["ads"]
    assert list(map(len, lists)) == [2] * 9_850 + [10_000] * 150
    assert lists[-1] == list(range(10_000))[::-1]


@pytest.mark.parametrize("path", ["/score", "/events/clicks"])
def test_no_body_is_ever_unpacked(server, path):
    gigabyte = gzip.compress(b" " * 2**20) * 1024
    assert server.http.post(path, content=gigabyte, headers={"Content-Encoding": "gzip"}).status_code == 415
    assert server.http.post(path, content=gigabyte).status_code == 400
    zeros, sink = pa.record_batch({"x": np.zeros(2**20)}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, zeros.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        for _ in range(128):
            writer.write_batch(zeros)
    assert server.http.post(path, content=bytes(sink.getvalue()), headers={"Content-Type": ARROW}).status_code == 400


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/events/clicks", lambda: {"rows": [1] * 2_000_000}),
        ("/score", lambda: {"request": {}, "features": [1] * 2_000_000}),
        ("/score", lambda: {"request": {}, "candidates": dict.fromkeys(range(600_000), 1)}),
        ("/score", lambda: dict.fromkeys(range(600_000), 1)),
    ],
)
def test_a_body_of_nothing_but_mistakes_is_refused_for_one(server, path, body):
    assert server.http.post(path, content=json.dumps(body())).status_code in (413, 422)


@pytest.mark.parametrize("depth", [200, 1000, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deeply_nested_values_are_refused(server, depth, opening, closing):
    deep = f"{opening * depth}1{closing * depth}"
    posted = server.http.post("/events/clicks", content=f'{{"rows": [{{"ts": "{NOON}", "x": {deep}}}]}}')
    assert posted.status_code in (400, 413, 422)
    scored = server.http.post("/score", content=f'{{"request": {{"ts": "now", "x": {deep}}}, "features": ["twice"]}}')
    assert scored.status_code == 400 or "twice" in scored.json()["failures"]


def test_slow_scores_hold_up_no_other_call_nor_the_exit(start, tmp_path):
    vectors = pa.FixedSizeListArray.from_arrays(np.ones(32_000_000, np.float32), 32)
    times = pd.Timestamp("2026-01-09") + pd.to_timedelta(np.arange(len(vectors)), unit="ms")
    rows = pa.table({"ts": times, "user_id": np.full(len(vectors), 7), "vector": vectors})
    pq.write_table(rows, tmp_path / "many.parquet")
    # Each weighs every vector by a half-life of its own, so they share no sum, and together outlast the test by far.
    many = f3.events("clicks", rows[:1], time="ts")
    window = many.by("user_id").window("7d")
    slow_features = {f"slow_{n}": window.decayed_mean(many.vector, half_life=f"{86_400 + n}s") for n in range(2000)}
    export(tmp_path / "export", {"n": week.count(), **slow_features})
    server = start(tmp_path / "export", "--data", f"clicks={tmp_path / 'many.parquet'}", "--state", tmp_path / "state")
    process, body = psutil.Process(server.process.pid), json.dumps({"request": {"user_id": 7, "ts": NOON}}).encode()
    idle, stored = process.cpu_times().user, server.metric("f3nb_state_bytes")
    with server.connect() as first, server.connect() as second, ThreadPoolExecutor(1) as pool:
        try:
            for slow in (first, second):
                slow.sendall(b"POST /score HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            eventually(lambda: process.cpu_times().user > idle + 0.5)
            pool.submit(server.post, [click(1)] * 1000)
            eventually(lambda: server.metric("f3nb_state_bytes") > stored)
            for rows in (1, 2) * 10:
                assert server.health()["status"] == "ok"
                assert server.score(features=["n"], candidates={"x": [1] * rows})["features"] == {"n": [1e6] * rows}
            assert not select.select([first, second], [], [], 0)[0]
            server.process.terminate()
            assert server.process.wait(40) == 0
        finally:
            server.kill()

"""Every form of a reply, however it came about, holds what scoring in process gives."""

import contextlib
import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import f3nb as f3
from tests.docs.pages import page
from tests.serving.helpers import ARROW, CLICKS, NOON, Server, click, clicks, clicks_flags, export, read_arrow, week

JSON = "application/json"
by_ad = clicks.by("ad_id").window("7d")
FEATURES = {
    "a_third": week.sum(clicks.price) / 3,
    "ad_mean": by_ad.mean(clicks.price) / 7,
    "both": week.count() * by_ad.count(),
    "device": by_ad.last(clicks.device),
    "huge": week.sum(clicks.price) * 1e100,
    "is_active": week.count() > 1,
    "mean": week.mean(clicks.price),
}
MODELS = {"ranker": ("mean", "both", "a_third", "ad_mean")}
SELECTIONS = [
    {},
    {"model": "ranker"},
    {"features": ["both", "is_active", "mean"]},
    {"features": ["mean"]},
    {"features": ["both"]},
    {"features": []},
]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replies")
    plan = export(folder / "export", FEATURES, MODELS)
    server = Server(folder / "export", *clicks_flags(folder), "--max-candidates", 100_000, log=folder / "log")
    server.runtime, server.folder = f3.Runtime(plan, {"clicks": CLICKS}), folder / "export"
    yield server
    server.close()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def server(running):
    deploy(running, FEATURES)
    return running


def deploy(server, features):
    server.wait_for(plan := export(server.folder, features, MODELS))
    server.runtime.swap(plan)


def fetch(client, call, accept, **headers):
    return client.post("/score", json=call, headers={"Accept": accept, **headers}).raise_for_status()


def compact_reply(client, call, accept):
    """In either format as JSON has it."""
    response = fetch(client, call | {"compact": True}, accept)
    if accept == JSON:
        return response.json()
    record = pa.ipc.open_stream(response.content).read_next_batch()
    record.validate(full=True)
    assert record["shared"].values.type == record["candidates"].values.type == pa.type_for_alias(call["dtype"])
    reply = {name: value for name, value in record.to_pylist()[0].items() if value is not None}
    other = pa.RecordBatch.from_struct_array(record["other"].values).to_pydict()
    return reply | {"other": other, "failures": dict(reply["failures"])}


def assert_same(given, expected):
    np.testing.assert_array_equal(np.array(given, expected.dtype).reshape(expected.shape), expected)


def check(server, client, call, accept):
    names = MODELS.get(call.get("model"), call.get("features"))
    scores = server.runtime.score(call["request"], call["candidates"], features=names)
    table = scores.to_arrow()
    other = table.drop_columns(list(scores.dense_names)).to_pydict()

    response = fetch(client, call, accept)
    if accept == JSON:
        assert list(response.json()["features"].items()) == list(table.to_pydict().items())
    else:
        _, dense_names, dense, rest = read_arrow(response.content)
        assert (tuple(dense_names), rest.to_pydict()) == (scores.dense_names, other)
        assert_same(dense, scores.dense)

    for dtype in ("float64", "float32"):
        expected = server.runtime.score(call["request"], call["candidates"], features=names, dtype=dtype).compact()
        reply = compact_reply(client, call | {"dtype": dtype}, accept)
        assert (reply["plan_id"], reply["rows"], reply["other"]) == (scores.plan_id, len(scores.dense), other)
        assert tuple(reply.pop("shared_names")) == expected.shared_names
        assert tuple(reply.pop("candidate_names")) == expected.candidate_names
        assert_same(reply["shared"], expected.shared)
        assert_same(reply["candidates"], expected.candidates.T)
        again = compact_reply(client, call | {"dtype": dtype, "layout_id": reply["layout_id"]}, accept)
        np.testing.assert_equal(again, reply)


def random_call(rng, rows):
    ads = rng.choice([3, 4, 9, 999], rows).tolist()
    return {"request": {"user_id": int(rng.choice([7, 8, 999])), "ts": NOON}, "candidates": {"ad_id": ads}}


@pytest.mark.parametrize("accept", [JSON, ARROW])
def test_all_forms_agree_through_appends_and_deploys_in_several_threads(server, accept):
    def check_all(seed):
        rng = np.random.default_rng(seed)
        with server.client() as client:
            for selection in SELECTIONS:
                check(server, client, random_call(rng, rng.choice([0, 1, 2, 20])) | selection, accept)

    changed = FEATURES | {"mean": by_ad.max(clicks.price), "new": week.count()}
    for number, (day, features) in enumerate([(10, FEATURES), (5, changed), (9, FEATURES)]):
        row = click(8, ts=f"2026-01-{day:02}T01:00:00Z", ad_id=4, price=0.1 * day)
        server.post([row]).raise_for_status()
        server.runtime.append("clicks", [row])
        deploy(server, features)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(check_all, [number, 10 + number]))


@pytest.mark.slow
@pytest.mark.parametrize("accept", [JSON, ARROW])
def test_replies_that_are_sent_in_pieces_agree_too(server, accept):
    check(server, server.http, random_call(np.random.default_rng(0), 70_000) | {"model": "ranker"}, accept)


@pytest.mark.parametrize("accept", [JSON, ARROW])
def test_a_reply_is_the_same_with_a_thread_with_a_task_and_with_neither(server, accept):
    rng = np.random.default_rng(0)
    for features, rows, compact in itertools.product([["both", "mean"], ["is_active"]], [1, 3], [False, True]):
        call = random_call(rng, rows) | {"features": features, "compact": compact}
        padded = call | {"request": call["request"] | {"unread": " " * 20_000}}
        replies = [
            fetch(server.http, padded, accept),
            fetch(server.http, call, accept, Connection="close"),
            fetch(server.http, call, accept),
        ]
        assert len({reply.content for reply in replies}) == 1
        headers = [{**reply.headers, "date": bool(reply.headers["date"])} for reply in replies]
        assert headers[0] == headers[2]


@pytest.mark.parametrize("accept", [JSON, ARROW])
def test_the_layout_follows_the_names_and_not_the_plan_or_the_rows(server, accept):
    call = {"request": {"user_id": 7, "ts": NOON}, "candidates": {"ad_id": [3]}, "model": "ranker", "dtype": "float64"}
    first = compact_reply(server.http, call, accept)
    assert (first["shared_names"], first["candidate_names"]) == (["mean", "a_third"], ["both", "ad_mean"])

    def shared_names(**changes):
        reply = compact_reply(server.http, call | {"layout_id": first["layout_id"], **changes}, accept)
        assert ("shared_names" in reply) == (reply["layout_id"] != first["layout_id"])
        return reply.get("shared_names")

    assert shared_names(candidates={"ad_id": [3, 9]}) is None
    assert shared_names(request={"ad_id": 3, "ts": NOON}, candidates={"user_id": [7]}) == ["ad_mean"]
    assert shared_names(candidates={"ad_id": ["three", "nine"]}) == list(MODELS["ranker"])
    deploy(server, FEATURES | {"mean": week.max(clicks.price), "new": week.count()})
    assert shared_names() is None
    deploy(server, FEATURES | {"mean": by_ad.max(clicks.price)})
    assert shared_names() == ["a_third"]


def test_more_selections_and_sizes_than_are_kept(server):
    rng = np.random.default_rng(0)
    for features in itertools.islice(itertools.permutations(["a_third", "ad_mean", "both", "huge", "mean"], 3), 40):
        assert tuple(server.score(candidates={"ad_id": [3]}, features=features)["features"]) == features
    for rows in [*range(1, 270), 1]:
        call = random_call(rng, rows) | {"model": "ranker"}
        expected = server.runtime.score(call["request"], call["candidates"], features=MODELS["ranker"]).dense
        assert_same(read_arrow(fetch(server.http, call, ARROW).content)[2], expected)


def test_the_client_in_the_docs_follows_a_deploy(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    section = page("reference/server.md").partition("### Compact replies")[2]
    code, example = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], {}
    assert "http://127.0.0.1:8000" in code
    exec(code.replace("http://127.0.0.1:8000", server.url), example)
    with contextlib.closing(example["client"]):
        assert example["values"].shape == (2, 2)
        call = {"user_id": 7, "ts": NOON}, {"ad_id": [3, 9, 999]}
        for features in (FEATURES, FEATURES | {"mean": by_ad.max(clicks.price)}):
            deploy(server, features)
            expected = server.runtime.score(*call, dtype="float32").compact()
            shared_names, shared, candidate_names, values = example["score"](*call)
            assert (tuple(shared_names), tuple(candidate_names)) == (expected.shared_names, expected.candidate_names)
            np.testing.assert_array_equal(shared, expected.shared, strict=True)
            np.testing.assert_array_equal(values, expected.candidates, strict=True)

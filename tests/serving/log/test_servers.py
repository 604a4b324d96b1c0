"""The log of real servers."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import f3nb as f3
from f3nb.traffic.layout import CALL
from tests.serving.helpers import CLICKS, click, clicks, clicks_flags, eventually, export, week
from tests.serving.log.helpers import FEATURES, assert_backfill_repeats, late_rows, logged

pytest_plugins = ["tests.s3"]
pytestmark = pytest.mark.slow
LOGGED = "f3nb_logged_rows_total"


@pytest.fixture
def flags(tmp_path):
    export(tmp_path / "export", FEATURES)
    return [tmp_path / "export", *clicks_flags(tmp_path), "--log-share", 1]


def stop(server):
    server.process.terminate()
    assert server.process.wait(40) == 0


def erase(server, **key):
    reply = server.http.post("/erase", json={"key": key})
    assert reply.status_code == 200, reply.text


def users(location):
    return sorted(row["user_id"] for row in logged(location))


def test_shadows_come_with_a_deploy_and_a_kill_leaves_the_log_readable(start, flags, tmp_path):
    log = tmp_path / "log"
    server = start(*flags, "--log", log)
    before = server.score(candidates={"ad_id": [3, 9]})
    tips = f3.events("clicks", CLICKS.assign(tip=1.0), time="ts")
    shadows = {"spend": week.sum(clicks.price), "same_ad": tips.by("user_id").window("1d").sum(tips.tip)}
    plan = export(tmp_path / "export", FEATURES, shadows=shadows)
    eventually(lambda: server.health()["shadows"])
    assert server.score(candidates={"ad_id": [3, 9]}) == before
    health = server.health()
    assert (health["status"], health["features"], list(health["shadow_failures"])) == ("ok", 3, ["same_ad"])
    assert [server.metric(f"f3nb_{it}") for it in ("shadows", "failing_shadows", "failing_features")] == [2, 1, 0]
    assert server.http.get("/readyz").status_code == 200
    eventually(lambda: server.metric(LOGGED) == 4)

    server.post([click(8, ts=pd.Timestamp.now("UTC").isoformat())])
    assert 0 < server.metric('f3nb_source_age_seconds{source="clicks"}') < 60
    server.score()
    server.kill()
    assert f3.read(log)["shadow:spend"].tolist()[2:4] == [6, 6]
    assert_backfill_repeats(log, plan, {"clicks": CLICKS})


def test_workers_share_their_figures_and_an_erasure_and_finish_at_sigterm(start, tmp_path):
    export(tmp_path / "export", {**FEATURES, "bid": f3.request("bid", float)})
    log, draw = tmp_path / "log", random.Random(0)
    server = start(tmp_path / "export", *clicks_flags(tmp_path), "--workers", 2, "--log", log, "--log-share", 1)
    with server.client() as other:

        def score(calls, unit):
            for _ in range(calls):
                for client, user_id in [(server.http, 7), (other, 8)]:
                    request = {"user_id": user_id, "ad_id": 3, "ts": "now", "bid": unit * draw.uniform(1, 2)}
                    client.post("/score", json={"request": request}).raise_for_status()

        score(80, 1)
        eventually(lambda: server.metric(LOGGED) == 160)
        assert server.metric("f3nb_drifting_features") == 0
        score(80, 100)
        eventually(lambda: server.metric('f3nb_drift_score{feature="bid"}') > 0.5)
        assert server.metric("f3nb_drifting_features") == 1
        score(3, 1)
        erase(server, user_id=8)
        assert 8 not in users(log)
        score(1, 1)
    server.post([click(7, ts="2026-01-02T00:00:00Z")])
    stop(server)
    assert users(log) == [7] * 164 + [8]
    assert len({row[CALL] for row in logged(log)}) == 165
    assert {row[1] for row in late_rows(log)} == {2}


def test_replicas_share_a_store_and_an_erasure_and_one_was_down(start, flags, tmp_path, s3, empty_schema):
    log, own = s3.url("log"), tmp_path / "own"
    with ThreadPoolExecutor(3) as pool:
        first, second, third = pool.map(lambda it: start(*flags, "--state", empty_schema, "--log", it), [log, log, own])
    for server in (first, second, third):
        for user_id in (7, 8):
            server.score(user_id)
    stop(third)
    eventually(lambda: len(logged(log)) == 4)
    second.score(7)
    erase(first, user_id=7)
    assert (users(log), users(own)) == ([8, 8], [7, 8])
    first.score(7)
    for server in (first, second):
        stop(server)
    assert users(log) == [7, 8, 8]
    assert f3.read(log)["user_id"].tolist() == [8, 8, 7]
    start(*flags, "--state", empty_schema, "--log", own)
    eventually(lambda: users(own) == [8])


def test_scores_go_on_while_the_store_refuses_or_hangs(start, flags, s3, intercept):
    server = start(*flags, "--log", s3.url("log"))
    intercept(lambda method, path: 403)
    server.score()
    eventually(lambda: server.metric('f3nb_log_dropped_rows_total{reason="write"}') == 1)
    eventually(lambda: "access was denied" in "".join(server.health()["problems"]))

    is_hanging, is_over = threading.Event(), threading.Event()
    intercept(lambda method, path: is_hanging.set() or (is_over.wait(60) and None))
    server.score()
    assert is_hanging.wait(30)
    for _ in range(20):
        server.score()
    assert s3.list() == []
    is_over.set()
    stop(server)
    assert len(logged(s3.url("log"))) == 21

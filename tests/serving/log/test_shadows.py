import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.errors import DataError, F3Error
from f3nb.runtime.runtime import mark_of
from f3nb.runtime.shadows import label
from f3nb.serving.engine.descriptions import Recorder, recorded
from f3nb.serving.journal.store import Journal
from f3nb.serving.settings import Settings
from f3nb.traffic.layout import FAILED, UNASKED, newest_column, versions_of
from tests.serving.conftest import RowsEngine
from tests.serving.helpers import CLICKS, NOON, click, clicks, eventually, snapshot, week
from tests.serving.log.helpers import FEATURES, at

SHADOWS = {"spend": week.sum(clicks.price) / 2, "bid": f3.request("bid", float) * 2}
VIEWS = pd.DataFrame({"ts": pd.to_datetime(["2026-01-09"]), "user_id": [7], "seconds": [5]})
views = f3.events("views", VIEWS, time="ts")


def wider(**columns):
    return f3.events("clicks", CLICKS.assign(**columns), time="ts")


def test_a_shadow_is_logged_and_nothing_that_a_client_sees_changes(rig, tmp_path):
    server, plain = rig(shadows=SHADOWS), rig(log=tmp_path / "plain")
    for options in ({}, {"compact": True}, {"features": ["device"]}):
        assert server.score({"ad_id": [3, 9]}, options, bid=2) == plain.score({"ad_id": [3, 9]}, options, bid=2)
    assert server.score(ad_id=3) == plain.score(ad_id=3)
    configs = server.engine.shadows.configs
    for name in ("bid", "shadow:spend", label(configs["spend"])):
        with pytest.raises(F3Error, match="The plan has no feature"):
            server.score(options={"features": [name]})
    rows = server.flush()[::2]
    assert [(row["shadow:spend"], row["shadow:bid"]) for row in rows] == [(3, 4), (3, 4), (None, 4), (3, None)]
    assert [row[FAILED] for row in rows] == [[], [], ["same_ad", "spend", "shadow:spend"], ["shadow:bid"]]
    assert [row[UNASKED] for row in rows] == [[], [], ["same_ad", "spend", "shadow:spend"], []]
    (file,) = server.log.row_files()
    assert file.header_of(file.read().schema).shadows == versions_of(configs)
    assert list(server.logbook.shadow_failures()) == ["bid"]
    assert server.counts("shadows") == {"computed": 11, "failed": 1}


def test_it_shares_the_index_and_unlogged_calls_run_none_of_it(rig, tmp_path):
    server, plain = rig(shadows=SHADOWS), rig(log=tmp_path / "plain")
    assert server.engine.index_bytes == plain.engine.index_bytes
    state, other = (it.engine._runtime._state for it in (server, plain))
    assert state.linked.live_values == other.linked.live_values < state.binding.linked.live_values


def test_a_server_without_a_log_ignores_shadows():
    engine = RowsEngine(
        snapshot(FEATURES, shadows=SHADOWS), {"clicks": open_dataset(CLICKS)}, Journal(None), Settings()
    )
    assert not engine.shadows.configs
    engine.journal.close()


def test_rows_that_saw_other_events_than_the_call_are_listed(rig):
    server = rig(shadows={"same_ad": FEATURES["same_ad"] + 1, "device": week.first(clicks.device)})
    server.score({"ad_id": [3, 9]})
    server.post([click(7, ad_id=9)])
    rows = server.flush()
    assert [row[FAILED] for row in rows] == [[], ["shadow:same_ad"]]
    assert rows[0]["shadow:same_ad"] == 2
    assert server.counts("shadows") == {"computed": 3, "stale": 1}


def test_a_promotion_between_the_reply_and_the_shadow_loses_no_row(rig):
    server = rig(shadows=SHADOWS)
    server.score(ad_id=3, bid=1)
    server.engine.deploy(snapshot({**FEATURES, "spend": SHADOWS["spend"]}, shadows={"bid": SHADOWS["bid"]}))
    (row,) = server.flush()
    assert (row["spend"], row["shadow:bid"], "shadow:spend" in row) == (2, 2, False)


def test_one_that_cannot_bind_fails_alone_until_its_column_comes(rig):
    tips = wider(tip=1.0)
    server = rig(shadows={**SHADOWS, "tips": tips.by("user_id").window("7d").sum(tips.tip)})
    assert server.score(ad_id=3, bid=1)["failures"] == server.engine.served.failures == {}
    assert server.flush()[0][FAILED] == ["shadow:tips"]
    assert "no column 'tip'" in server.logbook.shadow_failures()["tips"]
    server.post([click(7, tip=4)])
    server.score(ad_id=3, bid=1)
    assert server.flush()[1]["shadow:tips"] == 4
    assert server.logbook.shadow_failures() == {}


def test_a_batch_that_does_not_fit_a_shadow_is_stored_and_the_shadow_fails(rig):
    sized = wider(size=1)
    shadows = {**SHADOWS, "sizes": sized.by("size").window("7d").count()}
    server = rig(shadows=shadows, data={"clicks": CLICKS.assign(size=1)})
    with pytest.raises(DataError, match="price"):
        server.post([click(7, size=1.5, price="free")])
    assert not server.engine.shadows.failures
    server.post([click(7, size=1.5)])
    for _ in range(2):
        assert list(server.engine.shadows.failures) == ["sizes"]
        assert server.score(ad_id=3, bid=1, size=1)["features"]["spend"] == [7 / 3]
        row = server.flush()[-1]
        assert (row[FAILED], row["shadow:spend"]) == (["shadow:sizes"], 3.5)
        server.engine.deploy(snapshot(FEATURES, shadows=shadows))


def test_text_where_a_shadow_reads_whole_numbers_is_stored(rig):
    coded = wider(code=1)
    shadows = {"codes": coded.by("user_id").window("7d").sum(coded.code)}
    server = rig(shadows=shadows, data={"clicks": CLICKS.assign(code=None)})
    assert not server.engine.shadows.failures
    server.post([click(7, code="x")])
    assert (server.engine.position, list(server.engine.shadows.failures)) == (1, ["codes"])


def test_a_source_that_only_shadows_read_follows_its_rows_and_refuses_none_for_them(rig):
    seen = views.by("user_id").window("7d")
    data = {"clicks": CLICKS, "views": VIEWS.assign(kind=None)}
    kinds = f3.events("views", VIEWS.assign(kind=1), time="ts")
    shadows = {"seen": seen.sum(views.seconds), "kinds": kinds.by("user_id").window("7d").max(kinds.kind)}
    server = rig(shadows=shadows, data=data, retention="8d")
    server.post([{"ts": "2026-01-10T00:00:00Z", "user_id": 7, "seconds": 2, "kind": "long"}], "views")
    server.post([{"ts": "2025-01-01T00:00:00Z", "user_id": 7, "seconds": 2}], "views")
    server.engine.trim()
    server.score(ad_id=3)
    (row,) = server.flush()
    assert (row["shadow:seen"], row[FAILED], row[newest_column("views")]) == (7, ["shadow:kinds"], at("2026-01-10"))
    assert list(server.engine.horizons()) == ["clicks"]
    server.erase(user_id=7)
    server.score(ad_id=3)
    assert server.flush()[0]["shadow:seen"] == 0


def test_what_kafka_checks_rows_against_is_the_same(rig):
    found = []
    for shadows in ({}, {**SHADOWS, "seen": views.by("user_id").window("1d").count()}):
        server = rig(shadows=shadows, data={"clicks": CLICKS, "views": VIEWS})
        Recorder(server.engine, {}).record()
        found.append([recorded(server.engine.journal, name) for name in ("clicks", "views")])
    assert found[0] == found[1]


def test_a_shadows_known_at_stamps_nothing_that_live_features_read(rig):
    frame = CLICKS.assign(seen=CLICKS.ts)
    plain, known = f3.events("clicks", frame, time="ts"), f3.events("clicks", frame, time="ts", known_at="seen")
    shadows = {"known": known.by("user_id").window().count()}
    server = rig(shadows=shadows, data={"clicks": frame})
    server.post([click(7)])
    server.score(ad_id=3, ts="now")
    assert server.flush()[0]["shadow:known"] == 4

    reader = {"seen": plain.by("user_id").window().last(plain.seen)}
    server.engine.deploy(snapshot(reader, shadows=shadows))
    unshadowed = rig(reader, data={"clicks": frame})
    unshadowed.post([click(7)])
    assert server.score(ts="now")["features"] == unshadowed.score(ts="now")["features"]
    assert "only once it is live" in server.logbook.shadow_failures()["known"]


def test_text_in_a_shadows_known_at_is_stored_beside_rows_that_leave_it_out(rig):
    known = f3.events("clicks", CLICKS.assign(seen=CLICKS.ts), time="ts", known_at="seen")
    server = rig(shadows={"known": known.by("user_id").window().count()}, data={"clicks": CLICKS.assign(seen=None)})
    assert not server.engine.shadows.failures
    server.post([click(7, seen=NOON), click(7)])
    server.post([click(7, seen="soon"), click(7)])
    assert (server.engine.position, list(server.engine.shadows.failures)) == (2, ["known"])


def test_an_error_in_binding_shadows_leaves_the_deploy_whole(rig, monkeypatch):
    server = rig()
    bind = f3.Runtime._bind

    def without_memory(runtime, plan, shadows, *rest):
        if shadows.running:
            raise MemoryError
        return bind(runtime, plan, shadows, *rest)

    monkeypatch.setattr(f3.Runtime, "_bind", without_memory)
    server.engine.deploy(snapshot({"clicks": week.count()}, shadows=SHADOWS))
    assert server.score()["features"] == {"clicks": [2]}
    assert server.logbook.shadow_failures() == dict.fromkeys(SHADOWS, "The shadows could not be bound: MemoryError()")


def test_a_batch_waits_for_one_slow_shadow_and_not_for_the_next(rig):
    engine = rig(FEATURES, SHADOWS).engine
    begun, ended, positions = threading.Event(), threading.Event(), []

    class Slow(dict):
        def __getitem__(self, name):
            begun.set()
            assert ended.wait(30)
            return super().__getitem__(name)

    def shadows():
        for kind in (Slow, dict):
            positions.append(mark_of(engine.score_shadows(kind(user_id=7, ts=NOON, bid=1), None)[1]))

    with ThreadPoolExecutor(2) as pool:
        try:
            scoring = pool.submit(shadows)
            assert begun.wait(30)
            appending = pool.submit(engine.append, "clicks", [click(7)], None)
            eventually(lambda: not engine._no_rows_wait.is_set())
        finally:
            ended.set()
        scoring.result(30)
        assert appending.result(30)
    assert positions == [0, engine.position] != [0, 0]

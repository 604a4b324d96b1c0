import random
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import f3nb as f3
from f3nb.errors import F3Error
from f3nb.traffic.layout import CALL, FAILED, LOGGED_AT, POSITION, horizon_column, newest_column, versions_of
from tests.serving.helpers import BIG, CLICKS, NOON, click, clicks, snapshot, week
from tests.serving.log.helpers import FEATURES, assert_backfill_repeats, at, late_rows

NEWEST = newest_column("clicks")


def test_a_row_has_the_fields_the_served_values_and_where_they_came_from(rig):
    server = rig({**FEATURES, "ads": week.last_k(clicks.ad_id, 2)})
    server.scorer.warm_up()
    server.post([click(7)])
    before = pd.Timestamp.now("UTC")
    reply = server.score({"ad_id": [3, 9], "slot": ["top", None]}, impression="i1")
    first, second = rows = server.flush()
    for name, values in reply["features"].items():
        assert [row[name] for row in rows] == values
    assert [(row["user_id"], row["ad_id"], row["slot"], row["impression"]) for row in rows] == [
        (7, 3, "top", "i1"),
        (7, 9, None, "i1"),
    ]
    assert (first["ts"], first[POSITION], first[FAILED]) == (pd.Timestamp(NOON), 1, [])
    assert first[CALL] == second[CALL]
    assert first[NEWEST] == at("2026-01-10 06:00")
    assert before < first[LOGGED_AT] < pd.Timestamp.now("UTC")

    (file,) = server.log.row_files()
    header, plan = file.header_of((table := file.read()).schema), server.engine.served.plan
    assert (header.plan, header.time, header.features) == (reply["plan_id"], "ts", versions_of(plan.configs))
    direct = server.engine.score({"user_id": 7, "ts": NOON}, {"ad_id": [3, 9]}, lambda _: None).scores.to_arrow()
    assert table.select(plan.features).to_pydict() == direct.to_pydict()
    assert table.select(plan.features).schema.types == direct.schema.types
    assert table["ts"].type == pa.timestamp("ns", "UTC")
    assert server.counts("logged") == {"": 2}


def test_now_and_the_times_of_candidates_are_logged_as_scored(rig):
    server = rig({"second": f3.now})
    now = server.score(ts="now")["features"]["second"]
    server.score({"ts": [NOON, "2026-01-11T00:00:00.000000001Z"]}, ts=...)
    rows = server.flush()
    assert [row["ts"] for row in rows] == [row["second"] for row in rows]
    assert rows[0]["ts"] == pd.Timestamp(now[0])


def test_a_float32_reply_is_the_same_and_the_log_has_all_bits(rig, tmp_path):
    features = {**FEATURES, "own": f3.request("ad_id", int) / 7, "huge": f3.request("ad_id", int) * 1e300}
    logging, other = rig(features), rig(features, log=tmp_path / "other", share=1e-12)
    for candidates in ({"ad_id": [3, 9]}, {"ad_id": [3]}):
        call = candidates, {"compact": True, "dtype": "float32"}
        assert logging.score(*call) == other.score(*call)
    assert [row["own"] for row in logging.flush()] == [3 / 7, 9 / 7, 3 / 7]
    assert other.flush() == []


def test_whole_calls_are_drawn_and_failed_or_empty_ones_are_not(rig, monkeypatch):
    monkeypatch.setattr("random.random", random.Random(1).random)
    server = rig(share=0.25)
    for _ in range(400):
        server.score({"ad_id": [1, 2, 3]})
    for _ in range(20):
        server.score({"ad_id": []})
        with pytest.raises(F3Error):
            server.score(options={"features": ["missing"]})
    sizes = pd.Series([row[CALL] for row in server.flush()]).value_counts()
    assert set(sizes) == {3}
    assert 75 < len(sizes) < 125
    assert server.counts("dropped") == {}


def test_failed_lists_what_has_no_value_and_not_what_is_merely_doubtful(rig):
    server = rig({**FEATURES, "all": clicks.by("user_id").window().count()}, retention="30d")
    ran = server.engine.served.plan.configs["spend"]
    absent = f3.events("clicks", CLICKS.assign(tip=1.0), time="ts")
    unfit = absent.by("user_id").window("1d").sum(absent.tip)
    features = {**FEATURES, "all": clicks.by("user_id").window().count(), "spend": unfit, "new": unfit}
    server.engine.deploy(snapshot(features, failures={"torn": "It is damaged."}))
    assert server.score(ad_id=3)["failures"].keys() == {"all", "spend", "new", "torn"}
    server.score()
    server.score(options={"features": ["spend"]})
    assert [row[FAILED] for row in server.flush()] == [
        ["new", "torn"],
        ["new", "same_ad", "torn"],
        ["all", "device", "new", "same_ad", "torn"],
    ]
    (file,) = server.log.row_files()
    assert file.header_of(file.read().schema).features["spend"].digest == ran.digest


def test_calls_for_other_features_get_another_file_before_gaps_take_over(rig):
    server = rig({f"f{n:03}": f3.request("ad_id", int) + n for n in range(300)})
    server.score({"ad_id": [1]})
    server.score({"ad_id": list(range(1000))}, {"features": ["f001"]})
    assert not any(row[FAILED] for row in server.flush())
    assert len(server.log.row_files()) == 2


def test_whole_numbers_keep_their_digits_whatever_other_calls_returned(rig):
    server = rig({"id": f3.request("id", int), "ids": f3.request("ids", list[int])})
    for given in ([1, BIG], [1, BIG, -1]):
        for each in given:
            server.score(id=each, ids=[each])
        assert [(row["id"], *row["ids"]) for row in server.flush()[-len(given) :]] == [(it, it) for it in given]
    assert len(server.log.row_files()) == 2


def test_the_log_is_a_training_set_across_deploys(rig, tmp_path):
    server = rig()
    server.score({"ad_id": [3, 9]}, impression=1, note=None)
    server.flush()
    server.engine.deploy(
        snapshot({"spend": FEATURES["spend"], "clicks": week.count()}, shadows={"spend": week.count()})
    )
    server.post([click(8, ts="2026-01-02T00:00:00Z")])
    server.score({"ad_id": [4]}, impression=2, note="x")
    server.flush()
    folder = tmp_path / "log"
    assert late_rows(folder)
    in_polars = pl.concat([pl.scan_parquet(it) for it in sorted(folder.glob("*.parquet"))], how="diagonal_relaxed")
    in_duckdb = duckdb.sql(f"FROM read_parquet('{folder}/*.parquet', union_by_name = true)")
    for frame in (f3.read(folder), in_polars.collect().to_pandas(), in_duckdb.arrow().read_all().to_pandas()):
        assert frame[["impression", "ad_id", "spend"]].to_numpy().tolist() == [[1, 3, 2], [1, 9, 2], [2, 4, 2]]
        assert frame["clicks"].isna().tolist() == [True, True, False]
    plan = f3.link(snapshot(FEATURES).configs.values())
    assert f3.Runtime(plan, {"clicks": CLICKS}).backfill(folder)["same_ad"].tolist() == [1, 0, 0]


@pytest.mark.slow
def test_the_log_is_a_sample_and_a_holdout(rig, tmp_path):
    server = rig()
    for number in range(40):
        server.score(user_id=7 + number % 2, ad_id=3, clicked=number % 2)
    server.flush()
    registry = f3.Registry(tmp_path / "registry.db")
    registry.set_sample(server.location, {"clicks": CLICKS}, label="clicked")
    registry.submit(f3.compile("spend", FEATURES["spend"]))
    registry.work()
    rows = f3.read(server.location)
    model = LogisticRegression().fit(rows[["spend"]], rows["clicked"])
    registry.add_model("clicks", model, holdout=server.location, label="clicked")
    assert dict(registry.snapshot().models) == {"clicks": ("spend",)}


def test_files_of_one_plan_have_one_schema_though_values_vary(rig, tmp_path):
    server = rig(shadows={"x": f3.request("x", str)})
    for fields in ({"bid": 0.5, "x": "a"}, {"bid": 1, "x": None}, {"BID": None, "x": "b"}):
        server.score(ad_id=3, **fields)
        server.flush()
    assert pl.read_parquet(tmp_path / "log" / "*.parquet")["bid"].to_list() == [0.5, 1, None]


def test_newest_is_that_of_the_calls_position_and_late_rows_are_the_rest(rig):
    server = rig()
    server.post([click(8, ts="2026-01-02T00:00:00Z")])  # An earlier run may have logged calls.
    server.score(ts="2026-01-09T12:00:00Z")
    server.post([click(7, ts=f"2026-01-{day}T00:00:00Z") for day in ("03", "03", "10", "12")])
    server.score(ts="2026-01-11T00:00:00Z")
    server.post([click(7, ts=f"2026-01-{day}T00:00:00Z") for day in ("11", "12", "13")])
    assert [(row[POSITION], row[NEWEST]) for row in server.flush()] == [(1, at("2026-01-10")), (2, at("2026-01-12"))]
    assert late_rows(server.location) == [("clicks", n, at(f"2026-01-{day}")) for n, day in [(1, 2), (2, 3), (3, 11)]]
    assert server.counts("late") == {"": 3}


def test_rows_dated_in_the_future_do_not_blind_it(rig):
    server, now = rig(), pd.Timestamp.now("UTC")
    ahead = [now + pd.Timedelta(hours=1, seconds=n) for n in range(500)]
    server.post([click(7, ts=it.isoformat()) for it in [*ahead, at("2100-01-01")]])
    server.score(ts="now")
    server.post([click(7, ts=(recent := pd.Timestamp.now("UTC")).isoformat())])
    for ts in ("now", "2099-01-01", "2101-01-01"):
        server.score(ts=ts)
    assert [row[NEWEST] for row in server.flush()] == [at("2026-01-10"), recent, ahead[-1], at("2100-01-01")]
    assert late_rows(server.location) == []
    assert 0 < server.engine.progression.ages()["clicks"] < time.time() - now.timestamp()


@pytest.mark.parametrize("skips", [False, True])
def test_late_rows_of_another_replica_have_the_positions_of_their_writes(rig, tmp_path, skips):
    server, other = rig(state=tmp_path / "state"), rig(state=tmp_path / "state", log=tmp_path / "other")
    server.score()
    for day in (2, 3, 4):
        other.post([click(7, ts=f"2026-01-0{day}T00:00:00Z"), click(7, ts=NOON)])
    if skips:
        other.erase(user_id=8)
    server.engine.catch_up()
    server.score()
    assert server.flush()[-1][NEWEST] == pd.Timestamp(NOON)
    assert late_rows(server.location) == [("clicks", n, at(f"2026-01-0{n + 1}")) for n in (1, 2, 3)]


def test_a_horizon_appears_once_retention_has_cut(rig):
    server = rig(retention="8d")
    server.score()
    server.engine.trim()
    server.score()
    horizon = pd.Timestamp(server.engine.horizons()["clicks"], tz="UTC")
    assert [row[horizon_column("clicks")] for row in server.flush()] == [None, horizon]


def test_a_backfill_of_the_logged_fields_gives_the_served_bits(rig):
    server = rig()
    for user_id in (7, 8, None, 7.0, BIG):
        server.score({"ad_id": [3, BIG, None]}, user_id=user_id)
    assert len(server.flush()) == 15
    assert_backfill_repeats(server.location, server.engine.served.plan, {"clicks": CLICKS})


def test_newest_and_late_rows_tell_exactly_what_each_call_lacked_while_rows_arrive(rig):
    count = clicks.by("user_id").window().count()
    server, draw, start = rig({"n": count}, {"n": count + 1}), random.Random(0), at("2026-02-01")
    minutes = draw.sample(range(3000), 300)
    times = [start + pd.Timedelta(minutes=it) for it in sorted(minutes, key=lambda it: it + draw.randint(0, 300))]

    def post():
        for first in range(0, len(times), 3):
            server.post([click(1, ts=it.isoformat()) for it in times[first : first + 3]])

    with ThreadPoolExecutor(1) as pool:
        posting = pool.submit(post)
        while not posting.done():
            near = times[min(3 * server.engine.position, len(times) - 1)]
            server.score(user_id=1, ts=(near + pd.Timedelta(seconds=30)).isoformat())
            if draw.random() < 0.1:
                server.prepare()
            time.sleep(0.001)
        posting.result()
    rows = server.flush()
    late = {time_: position for _, position, time_ in late_rows(server.location)}
    assert len(late) > 20
    for row in rows:
        seen = [it for it in times if it <= min(row["ts"], row[NEWEST]) and late.get(it, 0) <= row[POSITION]]
        assert row["n"] == len(seen)
        assert row[FAILED] or row["shadow:n"] == row["n"] + 1

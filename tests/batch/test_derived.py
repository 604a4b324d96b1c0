"""Derived values, late rows and computed starts, in this process. test_cluster.py has them on worker processes."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from f3nb.batch.cluster import exchange, streams
from f3nb.batch.cluster.connection import Capacity
from f3nb.batch.cluster.cut import cut_plan
from f3nb.batch.cluster.evaluation import Evaluator
from f3nb.batch.cluster.parts import Part
from f3nb.batch.cluster.payloads import Answers, Askers, Layout
from f3nb.batch.packing import pack
from f3nb.data import open_dataset
from tests.batch.helpers import (
    assert_file_holds,
    assert_same_bits,
    check,
    export,
    hours,
    link,
    make_relations,
    write_folder,
)
from tests.runtime import worlds
from tests.runtime.features import random_configs

pytestmark = pytest.mark.usefixtures("in_this_process")
_LOADS = []


def _counted_and_reversed(parcels):
    parcels = list(parcels)
    _LOADS.append(sum(len(parcel.packed) for parcel in parcels))
    return parcels[::-1]


@pytest.fixture
def loads(monkeypatch):
    """How many rows each partition by key has received. They come in the reverse of the usual order."""
    monkeypatch.setattr(exchange, "shuffle", lambda *sent: streams.shuffle(*sent).through(_counted_and_reversed))
    _LOADS.clear()
    return _LOADS


@pytest.mark.parametrize("known_at", [pytest.param(None, marks=pytest.mark.slow), "seen"])
def test_relations_survive_the_cut(late_world, known_at):
    got = check(link(make_relations(late_world[0], known_at)), *late_world, chunk_mb=0.3)
    assert (got.astype(str).nunique() > 1).all()


def test_the_command_on_one_machine_reads_all_that_relations_need(run, tmp_path, late_world):
    data, requests = late_world
    plan = export(link(make_relations(data, "seen")), tmp_path / "export")
    requests.to_parquet("requests.parquet")
    paths = [f"{name}={write_folder(frame, tmp_path / name)}" for name, frame in data.items()]
    assert run("--chunk-mb", "0.02", "--data", *paths) is None
    assert_file_holds("out.parquet", pq.read_table("requests.parquet"), f3.Runtime(plan, data).backfill(requests))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_chains_survive_the_cut(seed):
    world = worlds.make_world(seed)
    configs = random_configs(world, seed, ["at_events", "is_first", "whole_or_null", "window_since"] * 2, depth=4)
    check(f3.link(configs), world.data, world.requests, chunk_mb=0.02)


def test_values_of_one_key_and_depth_share_a_shuffle(late_world):
    cut = cut_plan(link(make_relations(late_world[0], "seen"), ["kinds", "longest_run", "since_own", "since_other"]))
    levels = [[(group.labels, group.is_reflexive) for group in level] for level in cut.levels]
    assert levels == [[(["ad"], False), (["user"], True)]]
    assert [[group.labels for group in stage] for stage in cut.stages] == [[["ad"]], [["user"], ["user"]]]


@pytest.mark.usefixtures("loads")
@pytest.mark.parametrize("known_at", [None, "seen"])
def test_the_earlier_row_is_first_whatever_order_the_shuffle_gives(known_at):
    rows = pd.DataFrame({"ts": hours([0] * 6), "seen": hours([None, 2, 1, 1, 1, 1]), "k": 7, "row": range(6)})
    log = f3.events("log", rows, time="ts", known_at=known_at)
    plan = link({"first": log.by("k").where(f3.is_first(log.k)).window().last_k(log.row, 9)})
    data = {"log": dd.from_pandas(rows, npartitions=6)}
    got = f3.backfill_dask(plan, data, pd.DataFrame({"ts": hours([3]), "k": 7})).compute()
    assert got["first"].tolist() == [[2 if known_at else 0]]


def test_empty_sources_and_partitions(late_world):
    data, requests = late_world
    plan = link(make_relations(data, "seen"), ["of_owner"])
    check(plan, {name: frame[:0] for name, frame in data.items()}, requests)
    log = dd.from_pandas(data["log"], npartitions=3).query("1000 <= index < 2000")
    got = f3.backfill_dask(plan, data | {"log": log}, requests).compute()
    assert_same_bits(got[["of_owner"]], f3.Runtime(plan, data | {"log": log.compute()}).backfill(requests))


def hot_log():
    """Most events are of one ad, and have no user."""
    users = pd.Series(np.arange(4000) // 10, dtype="Int64").mask(np.arange(4000) % 5 > 0)
    return pd.DataFrame({"ts": hours(np.arange(4000) % 50), "user": users, "ad": (np.arange(4000) % 100 == 0) * 1})


def test_no_task_gets_much_of_a_source(loads):
    data = {"log": hot_log(), "ads": pd.DataFrame({"ad": [0, 1], "bid": [0.1, 0.3]})}
    log, ads = f3.events("log", data["log"], time="ts"), f3.table("ads", data["ads"], key="ad")
    log = f3.derive(log, bid=ads.lookup("bid"), before=log.by("user").window().count())
    check(link({"f": log.by("user").window().sum(log.bid + log.before)}), data, data["log"][:500], chunk_mb=0.02)
    assert max(loads) < 1000
    # Once to the table and once by user, then the few that have a user to the requests.
    assert sum(loads) < 2.5 * 4000


def test_a_derived_key_that_fits_no_worker_is_named(monkeypatch):
    monkeypatch.setattr(Capacity, "key_bytes", 20_000)
    data = {"log": hot_log(), "ads": pd.DataFrame({"ad": [0, 1], "kind": ["car", "toy"]})}
    log, ads = f3.events("log", data["log"], time="ts"), f3.table("ads", data["ads"], key="ad")
    log = f3.derive(log, kind=ads.lookup("kind"))
    features = {
        "of_kind": log.by(kind=ads.lookup("kind")).window().count(),
        "firsts": log.by("user").window().mean(f3.is_first(log.kind)),
    }
    for name in features:
        with pytest.raises(f3.F3Error, match=rf"ads\.lookup\('kind'.*='car' of source 'log' has 3,960 rows.*'{name}'"):
            f3.backfill_dask(link(features, [name]), data, data["log"])


@pytest.mark.parametrize(("source", "column"), [("log", "seen"), ("bids", "seen"), ("bids", "bid")])
def test_a_missing_column_names_its_feature(late_world, source, column):
    data, requests = late_world
    plan = link(make_relations(data, "seen"), ["of_category"])
    with pytest.raises(f3.F3Error, match=f"'of_category' cannot run.* no column '{column}' in source '{source}'"):
        f3.backfill_dask(plan, data | {source: data[source].drop(columns=column)}, requests)


def test_a_repeated_key_of_a_joined_table_is_named(late_world):
    data, requests = late_world
    ads = pd.concat([data["ads"], data["ads"][3:4]])
    with pytest.raises(f3.F3Error, match=r"^Table 'ads' has the key ad=3 in 2 rows"):
        f3.backfill_dask(link(make_relations(data, None), ["owners"]), data | {"ads": ads}, requests)


def test_a_fractional_key_that_a_group_gives_names_its_feature(world):
    log = f3.events("log", world[0]["log"], time="ts")
    plan = link({"halved": log.by(ad=log.by("user").window().count() / 2).window().count()})
    with pytest.raises(f3.F3Error, match=r"halved.* fractional"):
        f3.backfill_dask(plan, *world)


def test_a_float32_is_a_key_and_a_value_at_once():
    rows = pa.table({"ts": hours([0, 1, 2]), "k": pa.array([1, 1, 2], pa.float32()), "x": np.float32([0.1, 0.1, 0.2])})
    log = f3.events("log", rows, time="ts")
    log = f3.derive(log, before=log.by("k").window().last(log.x))
    window = log.by("k").window(closed="both")
    plan = link({"same": window.sum((log.before == 0.1) & (log.k < 1.5)), "new": window.sum(f3.is_first(log.k, log.x))})
    got = check(plan, {"log": rows}, pd.DataFrame({"ts": hours([3, 3]), "k": [1, 2]}))
    assert got[["same", "new"]].to_dict("list") == {"same": [1, 0], "new": [1, 1]}


def test_a_map_may_give_what_no_int64_holds():
    plan = link({"id": f3.request("n", int).map({1: 2**64 - 1}, default=0)})
    assert check(plan, {}, pd.DataFrame({"n": [0, 1]}), chunk_mb=0.000008)["id"].tolist() == [0, 2**64 - 1]


def test_a_long_chain_reads_its_source_once():
    rows, readings = pd.DataFrame({"ts": hours(range(9)), "a": [0, 1, 2] * 3, "x": np.arange(9) / 7}), []

    def read(start):
        readings.append(start)
        return rows[start : start + 5]

    log = f3.events("log", rows, time="ts")
    value = log.x
    for _ in range(6):
        value = f3.derive(log, total=log.by("a").window(closed="both").sum(value)).total
    plan = link({"f": log.by("a").window().last(value)})
    got = f3.backfill_dask(plan, {"log": dd.from_map(read, [0, 5], meta=rows[:0])}, rows).compute()
    assert_same_bits(got[["f"]], f3.Runtime(plan, {"log": rows}).backfill(rows))
    assert sorted(readings) == [0, 5]


def test_answers_for_rows_that_were_read_in_another_order_are_refused():
    """As when a lost worker's rows are read again."""
    reads = [("x", "float")]
    first, again = (Askers.of(0, 0, pack(open_dataset({"x": x}), reads), reads) for x in ([1, 2], [2, 1]))
    answers = Answers(0, 0, np.array([1, 0]), first.stamp, np.array([[4.0], [3.0]]), [])
    evaluator = Evaluator(Part.of({}), "source 'log'", "", {0: Layout(["y"], [], [], {})})
    [(_, found, _)] = evaluator.run([answers, first])
    assert found["y"].tolist() == [3, 4]
    with pytest.raises(f3.F3Error, match="rows of source 'log' changed"):
        list(evaluator.run([answers, again]))

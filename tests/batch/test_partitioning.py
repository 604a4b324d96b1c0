"""How plans are cut and keys are routed. These run in this process; test_cluster.py uses worker processes."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from f3nb.batch.cluster.cut import cut_plan
from f3nb.batch.cluster.routes import NULL_SLOT, Routes, slots_of
from f3nb.batch.cluster.streams import Stream, collect
from f3nb.batch.packing import pack
from f3nb.data import open_dataset
from tests.batch.helpers import BIG, assert_same_bits, check, hours, link, write_folder
from tests.runtime import worlds
from tests.runtime.features import random_configs

pytestmark = pytest.mark.usefixtures("in_this_process")


def slots(values, type_):
    reads = [("key", type_)]
    return slots_of(pack(open_dataset({"key": values}), reads), reads).tolist()


def test_keys_are_placed_by_value():
    expected = slots([7, 0, None], "int")
    assert expected[2] == NULL_SLOT
    for stored in (pa.array([7, 0, None], pa.int32()), [7.0, -0.0, np.inf], pd.Categorical([7, 0, None])):
        assert slots(stored, "int") == expected
    assert slots([7, 0, None, 2**64 - 1], "int")[:3] == expected
    assert slots(pd.Categorical(["a", "", None]), "str") == slots(["a", "", None], "str")
    assert len(set(slots([BIG + step for step in range(100)], "int"))) > 95


def test_hot_and_null_requests_are_spread():
    held, asked = np.zeros(NULL_SLOT + 1), np.zeros(NULL_SLOT + 1)
    held[:100], asked[:100] = 10, 10
    asked[[5, NULL_SLOT]] = 1000
    routes = Routes.balanced(held, asked, 100)
    for slot in (5, NULL_SLOT):
        loads = np.unique(routes.of_requests(np.full(1000, slot), np.arange(1000) * 10), return_counts=True)[1]
        assert len(loads) == 10
        assert loads.max() < 140
    rows, targets = routes.of_events(np.array([NULL_SLOT, 5, 200, 6]))
    assert rows.tolist() == [1] * 10 + [3]
    assert set(targets[:10]) == set(routes.of_requests(np.full(1000, 5), np.arange(1000)))


def test_features_on_one_key_share_one_shuffle(features):
    cut = cut_plan(link(features, ["lifetime_sum", "day_std", "recent_ads", "composite", "hour"]))
    keys = [[[name for name, _ in group.key] for group in stage] for stage in cut.stages]
    assert keys == [[["ad"]], [["user"], ["category", "user"]]]
    assert cut.top.features == ("recent_ads", "hour")


def test_random_features_survive_the_cut():
    world = worlds.make_world(1)
    configs = random_configs(world, 1)[::3]
    # Room for a derived list of 10,000 would leave one event to each small chunk.
    wide = [
        it for it in configs if any(node.is_derived and (node.operator.length(node) or 0) > 99 for node in it.nodes)
    ]
    check(f3.link(it for it in configs if it not in wide), world.data, world.requests, chunk_mb=0.02)
    check(f3.link(wide), world.data, world.requests, chunk_mb=10)


def test_files_that_store_a_key_differently_meet(tmp_path):
    stored = [pa.array([7, 1], pa.int32()), [7.0, None], pa.array([7, 2**64 - 1], pa.uint64()), pa.nulls(2)]
    (tmp_path / "log").mkdir()
    for number, keys in enumerate(stored):
        pq.write_table(
            pa.table({"ts": hours([0, 0]), "k": keys, "x": [number, -1]}), tmp_path / f"log/{number}.parquet"
        )
    log = f3.events("log", tmp_path / "log/0.parquet", time="ts")
    plan = link({"seen": log.by("k").window().last_k(log.x, 5)})
    requests = pd.DataFrame({"ts": hours([1] * 4), "k": pd.array([7, 2**64 - 1, 2**64 - 2, None], "UInt64")})
    assert check(plan, {"log": tmp_path / "log"}, requests)["seen"].tolist() == [[2, 1, 0], [-1], [], []]


def test_exact_numbers_cross_from_a_group_to_the_requests():
    values = [2**64 - 1, 2**64 - 1025, 2**63 + 1024, 2**53 + 1, -(2**63) + 1, -(2**62) - 255, 5, None]
    ids = pa.array([None if value is None else Decimal(value) for value in values], pa.decimal128(20, 0))
    table = pa.table({"k": range(len(values)), "id": ids})
    found = f3.table("ids", table, key="k").lookup("id").fill_null(0.5)
    plan = link({"same": found == f3.request("id", int), "hash": f3.cross(found, f3.request("k", int), buckets=2**50)})
    requests = table.append_column("ts", pa.array(hours([0] * len(values))))
    assert check(plan, {"ids": table}, requests)["same"].tolist() == [True] * 7 + [pd.NA]


@pytest.mark.parametrize("values", [[1, None, 2**63], [-1, None, 2**63], [1, 2, 3]])
def test_every_partition_has_the_type_that_the_values_need(values):
    ids = [None if value is None else Decimal(value) for value in [*values, 2**64 - 1]]
    events = pa.table({"ts": hours([0] * 4), "k": range(4), "id": pa.array(ids, pa.decimal128(20, 0))})
    window = (log := f3.events("log", events, time="ts")).by("k").window()
    plan = link({"one": window.last(log.id), "top": window.top_k(log.id, 1)})
    check(plan, {"log": events}, pd.DataFrame({"ts": hours([1] * 3), "k": range(3)}), chunk_mb=0.00002)


def test_empty_inputs_and_partitions(world, features):
    data, requests = world
    plan = link(features, ["recent_ads", "same_session", "composite"])
    check(plan, data, requests[:0])
    check(plan, {name: frame[:0] for name, frame in data.items()}, requests)
    some = dd.from_pandas(requests, npartitions=3).query("index >= 250")
    got = f3.backfill_dask(plan, data, some).compute()
    assert_same_bits(got, requests[250:].join(f3.Runtime(plan, data).backfill(requests[250:])))


def test_a_plan_without_sources_keeps_the_index_and_columns(features):
    requests = pd.DataFrame({"ts": hours([3, 1, 2]), "kind": pd.Categorical(["a", "b", "a"])}, index=["x", "x", "a"])
    got = check(link(features, ["hour"]), {}, requests, chunk_mb=0.00001)
    pd.testing.assert_frame_equal(got[["ts", "kind"]], requests)


def test_a_log_can_be_its_own_requests(tmp_path, world, features):
    log = dd.read_parquet(write_folder(world[0]["log"], tmp_path / "log", files=8))
    plan = link(features, ["newest_price"])
    got = f3.backfill_dask(plan, {"log": log}, log[["ts", "user"]]).compute()
    expected = f3.Runtime(plan, world[0]).backfill(world[0]["log"])
    assert_same_bits(got[["newest_price"]].reset_index(drop=True), expected)


def test_a_large_row_group_is_shared_and_unused_columns_are_not_read(tmp_path, world, features):
    data, requests = world
    data["log"].to_parquet(path := tmp_path / "log.parquet")
    unused = pq.read_metadata(path).row_group(0).column(7)
    with path.open("r+b") as file:
        file.seek(unused.dictionary_page_offset)
        file.write(b"\xff" * unused.total_compressed_size)
    with pytest.raises(OSError, match="page header"):
        pq.read_table(path)
    plan = link(features, ["newest_price"])
    got = f3.backfill_dask(plan, {"log": path}, requests, chunk_mb=0.02).compute()
    assert_same_bits(got[["newest_price"]], f3.Runtime(plan, data).backfill(requests))


def test_errors_name_the_place(tmp_path, world, features):
    data, requests = world
    plan = link(features, ["lifetime_sum"])
    log = data["log"].assign(ts=lambda frame: frame.ts.mask(frame.index == 2500))
    with pytest.raises(f3.F3Error, match=r"'ts' of source 'log' has no time in row 500 of '2\.parquet'"):
        f3.backfill_dask(plan, {"log": write_folder(log, tmp_path / "log", row_group_size=200)}, requests)
    with pytest.raises(f3.F3Error, match="partition 2 of source 'log' has no time in row 500"):
        f3.backfill_dask(plan, {"log": dd.from_pandas(log, npartitions=3)}, requests)
    with pytest.raises(f3.F3Error, match="'price'"):
        f3.backfill_dask(plan, {"log": log.drop(columns="price")}, requests)
    with pytest.raises(f3.F3Error, match="names both a feature and a column"):
        f3.backfill_dask(plan, data, requests.assign(lifetime_sum=0))
    with pytest.raises(f3.F3Error, match="takes a plan"):
        f3.backfill_dask("export", data, requests)
    with pytest.raises(f3.F3Error, match="reset_index"):
        f3.backfill_dask(plan, data, requests.set_index("ts"))
    with pytest.raises(f3.F3Error, match=r"Call \.compute\(\) first"):
        f3.Runtime(plan, {"log": dd.from_pandas(log)})


def test_requests_that_change_meanwhile_are_refused(tmp_path, world, features):
    data, requests = world
    requests.to_parquet(path := tmp_path / "requests.parquet")
    frame = f3.backfill_dask(link(features, ["lifetime_sum"]), data, path)
    requests.assign(user=requests.user + 1000).to_parquet(path)
    with pytest.raises(f3.F3Error, match="requests changed"):
        frame.compute()


def test_a_repeated_key_of_a_table_is_named_though_nobody_asks_for_it(world, features):
    data, requests = world
    ads = pd.concat([data["ads"], data["ads"][:1].assign(ad=99), data["ads"][:1].assign(ad=99)])
    with pytest.raises(f3.F3Error, match=r"^Table 'ads' has the key ad=99 in 2 rows"):
        f3.backfill_dask(link(features, ["age"]), {"ads": ads}, requests).compute()


def test_plain_lookups_need_no_time(world):
    ads = f3.table("ads", world[0]["ads"], key="ad")
    check(link({"owner": ads.lookup("owner")}), world[0], world[1][["ad"]])


def test_a_fractional_computed_key_names_its_feature(world):
    ads = f3.table("ads", world[0]["ads"], key="ad")
    plan = link({"halved": ads.lookup("owner", ad=f3.request("ad", int) / 2)})
    with pytest.raises(f3.F3Error, match="halved"):
        f3.backfill_dask(plan, *world)


def test_a_float32_crosses_from_a_group_to_the_requests_at_its_precision():
    table = pa.table({"k": [1, 2], "x": pa.array([0.1, 1e12], pa.float32())})
    stored, asked = f3.table("t", table, key="k").lookup("x"), f3.request("x", float)
    plan = link({"same": stored == asked, "whole": f3.where(asked > 0, stored, 0) == 1e12})
    requests = pd.DataFrame({"k": [1, 2, 1], "x": [0.1, 1e12, 0.2]})
    result = check(plan, {"t": table}, requests)
    # A constant is rounded to the float32, and a whole number from the data is not, as in pandas.
    assert result["same"].tolist() == [True, False, False]
    assert result["whole"].tolist() == [False, True, False]


def test_what_is_kept_lies_outside_the_pool_that_a_spill_cannot_shrink():
    before = pa.total_allocated_bytes()
    kept = Stream.of([b"x" * 10**7]).persist()
    assert pa.total_allocated_bytes() - before < 10**6
    assert collect([kept]) == [[b"x" * 10**7]]

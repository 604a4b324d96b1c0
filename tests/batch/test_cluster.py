"""Backfills on a real cluster of worker processes."""

import os
import signal
import socket
import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster, WorkerPlugin

import f3nb as f3
from benchmarks import cluster as benchmark
from f3nb.batch.cluster import connection
from f3nb.cli import main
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
from tests.batch.lists import make_list_features, make_list_world
from tests.runtime import worlds
from tests.runtime.features import random_configs


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    # If `local_cluster` left this timer alone, it would now close every restarting worker, and not the odd one.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}),
        benchmark.local_cluster(900 * 10**6, tmp_path_factory.mktemp("dask")) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory, world):
    folder = tmp_path_factory.mktemp("files")
    data, requests = world
    write_folder(requests, folder / "requests", files=2)
    return {name: write_folder(frame, folder / name) for name, frame in data.items()}, folder / "requests"


def test_dask_frames_give_the_single_machine_bits(client, world, features):
    data, requests = world
    requests = requests.set_axis(np.arange(len(requests))[::-1] // 2)
    plan = link(features)
    frames = {name: dd.from_pandas(frame, npartitions=3) for name, frame in data.items()}
    frames["log"] = frames["log"].categorize(["category"])
    result = f3.backfill_dask(plan, frames, dd.from_pandas(requests, npartitions=2, sort=False), chunk_mb=0.04)
    assert result.npartitions > 2
    expected = pd.concat([requests, f3.Runtime(plan, data).backfill(requests)], axis="columns")
    assert_same_bits(result.compute(), expected)
    assert result.dtypes.to_dict() == expected.dtypes.to_dict()


@pytest.mark.parametrize(
    "names", [["affinity", "wide_ids"], pytest.param(None, marks=pytest.mark.slow)], ids=["some", "all"]
)
def test_lists_give_the_single_machine_bits(client, tmp_path, names):
    data, requests = make_list_world()
    plan = link(make_list_features(data), names)
    pq.write_table(data["log"], log := tmp_path / "log.parquet", row_group_size=200)
    check(plan, data | {"log": log}, requests, chunk_mb=0.05)


@pytest.mark.parametrize(
    "names", [["of_owner", "since_other"], pytest.param(None, marks=pytest.mark.slow)], ids=["some", "all"]
)
def test_derived_values_give_the_single_machine_bits(client, late_world, names):
    data, requests = late_world
    plan = link(make_relations(data, "seen"), names)
    frames = {name: dd.from_pandas(frame, npartitions=3) for name, frame in data.items()}
    got = f3.backfill_dask(plan, frames, requests, chunk_mb=0.2).compute()
    assert_same_bits(got[list(plan.features)], f3.Runtime(plan, data).backfill(requests))


@pytest.mark.slow
def test_random_features_give_the_single_machine_bits(client):
    world = worlds.make_world(2)
    configs = random_configs(world, 2, ["at_events", "is_first", "whole_or_null", "window_since", "session"] * 2)
    check(f3.link(configs), world.data, world.requests, chunk_mb=0.02)


def test_the_command_gives_the_single_machine_bits_without_a_notebook(client, tmp_path, world, features, files):
    plan = export(link(features, ["composite", "top_categories", "newest_session"]), tmp_path / "export")
    arguments = ["backfill", "export", "--requests", str(files[1]), "--out", "out.parquet", "--chunk-mb", "0.02"]
    arguments += ["--scheduler", client.scheduler.address, "--data", *[f"{n}={path}" for n, path in files[0].items()]]
    script = (
        "import sys; from f3nb.cli import main\n"
        "assert main(sys.argv[1:]) == 0\n"
        "assert not {'IPython', 'sqlalchemy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, check=True)
    expected = f3.Runtime(plan, world[0]).backfill(world[1])
    assert_file_holds(tmp_path / "out.parquet", pq.read_table(files[1]), expected)


@pytest.mark.parametrize(
    ("keys", "message"),
    [(["k", "site"], "The key k=77, site='shop' of source 'log' has 1,000,000 rows"), ([], r"by\(\) with no key")],
)
def test_a_key_that_fits_no_worker_is_named(client, tmp_path, keys, message):
    part = pa.table({"ts": np.zeros(250_005, "M8[s]"), "k": np.r_[np.full(250_000, 77), :5]})
    part = part.append_column("site", pa.repeat("shop", len(part))).append_column(
        "note", pa.repeat("x" * 50, len(part))
    )
    (tmp_path / "log").mkdir()
    pq.write_table(part, tmp_path / "log/0.parquet")
    for number in (1, 2, 3):
        (tmp_path / f"log/{number}.parquet").hardlink_to(tmp_path / "log/0.parquet")
    log = f3.events("log", part[:1], time="ts")
    plan = link({"notes": log.by(*keys).window().count(log.note)})
    with pytest.raises(f3.F3Error, match=f"{message}.* a worker has 900 MB"):
        f3.backfill_dask(plan, {"log": tmp_path / "log"}, pd.DataFrame({"ts": hours([0]), "k": 77, "site": "shop"}))


def test_an_absent_scheduler_is_reported(tmp_path, features, capsys):
    export(link(features, ["hour"]), tmp_path / "export")
    with socket.socket() as unserved, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        unserved.bind(("127.0.0.1", 0))
        flags = ["--out", str(tmp_path / "out"), "--scheduler", f"127.0.0.1:{unserved.getsockname()[1]}"]
        assert main(["backfill", str(tmp_path / "export"), "--requests", "requests.csv", *flags]) == 1
    assert "Cannot reach a Dask scheduler" in capsys.readouterr().err


def test_a_scheduler_that_goes_away_is_reported():
    def wait_until_it_has_gone(cluster):
        with connection.connected(cluster.scheduler_address) as client:
            never_runs = client.submit(abs, 1, resources={"absent": 1})
            cluster.close()
            never_runs.result()

    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **benchmark.ON_LOOPBACK) as cluster,
        pytest.raises(f3.F3Error, match="went away"),
    ):
        wait_until_it_has_gone(cluster)


def test_workers_with_another_version_are_refused(client, world, features, monkeypatch):
    monkeypatch.setattr(connection, "_VERSION", "99.0")
    with pytest.raises(f3.F3Error, match=r"worker at tcp://127\.0\.0\.1:\d+ has f3nb .*, but this is f3nb 99\.0"):
        f3.backfill_dask(link(features, ["hour"]), *world)


def test_the_benchmark_at_its_tiny_size(client, tmp_path):
    report = benchmark.measure(client, benchmark.TINY, tmp_path)
    assert report.rows_checked == benchmark.TINY.sample
    assert report.log_bytes == benchmark.TINY.events * 64
    assert 10**7 < report.worker_peak < 900 * 10**6


def kill_once(step, marker):
    """A plugin that ends the first worker to finish a task of that step, as the kernel would when memory runs out."""

    class Killer(WorkerPlugin):
        def setup(self, worker):
            self.worker = worker

        def transition(self, key, start, finish, **_):
            if (start, finish) == ("executing", "memory") and step in str(key):
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    return Killer()


@pytest.mark.slow
@pytest.mark.parametrize("step", ["answer", "finish_chunk"])
def test_a_killed_worker_changes_nothing(client, tmp_path, world, features, files, step):
    log = f3.events("log", world[0]["log"], time="ts")
    features = features | {"firsts": log.by("ad").where(f3.is_first(log.user)).window().sum(log.price)}
    plan = export(link(features, ["lifetime_sum", "composite", "firsts"]), tmp_path / "export")
    client.wait_for_workers(2, timeout=60)
    before = set(client.run(os.getpid).values())
    client.register_plugin(kill_once(step, tmp_path / "killed"), name="killer")
    flags = ["--requests", str(files[1]), "--out", str(tmp_path / "out.parquet"), "--chunk-mb", "0.02"]
    flags += ["--scheduler", client.scheduler.address, "--data", *[f"{n}={path}" for n, path in files[0].items()]]
    assert main(["backfill", str(tmp_path / "export"), *flags]) == 0
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1
    expected = f3.Runtime(plan, world[0]).backfill(world[1])
    assert_file_holds(tmp_path / "out.parquet", pq.read_table(files[1]), expected)

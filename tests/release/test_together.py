"""Releases that wait are checked together, and each must fare exactly as it would by itself."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import f3nb as f3
from benchmarks.ads20k import workload
from benchmarks.ads20k.common import compile_all
from f3nb.release.batches import rehearse
from f3nb.release.changes.queue import Queue
from f3nb.release.checks import together
from f3nb.release.checks.standard import run_checks
from f3nb.release.registry import worker_for
from f3nb.release.settings import Settings
from f3nb.release.store.blobs import blob_id
from f3nb.release.store.samples import Sample
from f3nb.release.store.shelf import Shelf
from f3nb.release.workers.checker import Checker
from tests.release.helpers import (
    ADS,
    DATA,
    LOG,
    REQUESTS,
    SAMPLE,
    add_click_model,
    ads,
    live_nodes,
    log,
    path_of,
    put_live,
    rate,
    ship,
    version,
    wait_until,
)

twice = f3.table("twice", ADS, key="ad")
WITH_TWICE = {**DATA, "twice": ADS.assign(ad=ADS["ad"] // 2)}
BROKEN = {"no_field", "no_source", "repeated_key", "too_dear"}


def mixed():
    day, shop = log.by("user").window("1d"), ads.lookup("shop")
    derived = f3.derive(log, earlier=log.by("user").window("1h").count())
    features = {
        "rate": rate(),
        "null": rate() / 0,
        "clipped": day.sum(log.price).log().clip(0, 1),
        "closed": log.by("ad").window("1h", closed="both").max(log.clicked),
        "filtered": log.by("user").where(log.clicked == 1).window("2m").count(),
        "distinct": day.n_unique(log.ad),
        "median": day.quantile(log.price, 0.5),
        "recent": day.last_k(log.ad, 3),
        "derived": derived.by("user").window("1d").mean(derived.earlier),
        "text": shop,
        "hashed": shop.hash(2),
        "words": shop.str.split(" "),
        "user_as_int": f3.request("user", int),
        "user_as_float": f3.request("user", float) / 2,
        "hour": f3.now.hour(),
        "no_field": f3.request("absent", int),
        "no_source": f3.table("absent", ADS, key="ad").lookup("bid"),
        "repeated_key": twice.lookup("bid"),
        "too_dear": log.by().window("30d").n_unique(log.ad),
    }
    configs = [f3.compile(name, expr) for name, expr in features.items()]
    return [*configs, f3.compile("unexpected", rate(), expect={"max": 0.1})]


@pytest.fixture
def jobs(monkeypatch):
    """How many features each job of a checker has had."""
    sizes, run = [], Checker.run
    monkeypatch.setattr(
        Checker, "run", lambda self, job, *rest: sizes.append(len(job.get("together", "1"))) or run(self, job, *rest)
    )
    return sizes


def outcomes(registry):
    releases = registry.recent(1000)
    return [(it.feature, it.state, it.checks, it.reason, it.replaces, path_of(registry, it)) for it in releases]


@pytest.mark.parametrize("limits", [{}, {"_MOST_BYTES": 300_000}, {"_MOST_WORK": 400_000}])
def test_findings_are_those_of_each_by_itself_in_any_order(monkeypatch, limits):
    for name, limit in limits.items():
        monkeypatch.setattr(together, name, limit)
    sample, settings = Sample(REQUESTS, WITH_TWICE, "ts", "clicked"), Settings(max_added_cost=1000, fail_on=["hashes"])
    configs = mixed()
    random.Random(str(limits)).shuffle(configs)
    groups = list(together.check_together(dict.fromkeys(configs, sample), sample, settings))
    found = {config: findings for group in groups for config, findings in group.items()}
    assert {config.name for config in configs if not found[config]} == BROKEN
    live = {node.id for node in version("live").nodes}
    for config in filter(found.get, configs):
        assert found[config].checks(config.nodes, live, 1000) == run_checks(config, sample, live, settings)


def test_groups_are_bounded_and_a_heavy_feature_is_left_to_itself(monkeypatch):
    configs = [f3.compile(f"by_{key}", log.by(key).window("1d").sum(log.price)) for key in ("user", "ad", "clicked")]

    def sizes(**limits):
        with monkeypatch.context() as patch:
            for name, limit in limits.items():
                patch.setattr(together, name, limit)
            groups = together.check_together(dict.fromkeys(configs, SAMPLE), SAMPLE, Settings())
            return [size for group in groups if (size := sum(map(bool, group.values())))]

    assert sizes() == [3]
    assert sizes(_MOST_BYTES=200_000) == sizes(_MOST_WORK=60_000) == [1, 1, 1]
    assert sizes(_MOST_WORK=1000) == []


def test_a_run_that_is_out_of_time_still_reaches_the_first(monkeypatch):
    monkeypatch.setattr(together, "_ENOUGH_SECONDS", -1)
    monkeypatch.setattr(together, "_MOST_WORK", 60_000)
    first, later = (f3.compile(f"by_{key}", log.by(key).window("1d").sum(log.price)) for key in ("user", "ad"))
    broken = f3.compile("broken", f3.request("absent", int))
    blobs = {blob_id(content): content for content in SAMPLE.to_blobs()}
    features = {config.digest: [list(blobs)[-1], config.to_json()] for config in (first, broken, later)}
    results = together.check_waiting(features, Shelf(blobs.get), Settings())
    assert {digest: bool(record) for digest, record in results.items()} == {first.digest: True, broken.digest: False}


def test_an_urgent_release_does_not_wait_for_the_checks_of_those_that_it_overtook(sqlite_registry, jobs):
    sqlite_registry.submit_many([version(f"f{number}", number) for number in range(5)])
    sqlite_registry.submit(version("urgent"), priority=1)
    sqlite_registry.work()
    assert jobs == [1, 5]


def test_a_queue_ends_as_if_each_had_been_released_before_the_next(registry, tmp_path, jobs):
    one_by_one, configs = f3.Registry(tmp_path / "one_by_one.db"), mixed()
    configs += [version("replaced", 2), version("taken", 2, owner="bo"), version("back", 2)]
    configs.append(f3.compile("like_the_replaced", rate("3d")))
    for each in (registry, one_by_one):
        each.set_sample(REQUESTS, WITH_TWICE, label="clicked")
        each.configure(max_added_cost=1000, fail_on=["ownership"])
        put_live(each, f3.compile("replaced", rate("3d")), version("taken", owner="al"), version("back"))
        each.retire("back")
    registry.submit_many(configs)
    registry.work()
    assert jobs == [len(configs), *[1] * len(BROKEN)]
    for config in configs:
        ship(one_by_one, config)
    assert outcomes(registry) == outcomes(one_by_one)
    assert registry.counts()["rejected"] == len(BROKEN) + 2
    assert live_nodes(registry) == {node.id for node in registry.plan().nodes}
    for name in registry.plan().features:
        registry.retire(name)
    assert live_nodes(registry) == set()


def test_a_rehearsal_shares_its_work_too(sqlite_registry, jobs):
    configs = [version(f"f{number}", number) for number in range(5)]
    assert list(rehearse(sqlite_registry, configs, SAMPLE)) == [run_checks(each, SAMPLE, ()) for each in configs]
    assert jobs == [5]


def test_each_is_judged_on_its_own_sample(sqlite_registry, jobs):
    spend, late = log.by("user").window("1d").sum(log.price), LOG["ts"] + np.timedelta64(1, "D")
    rows = {
        "plain": LOG[["ts", "user", "price"]],
        "more": LOG,
        "lacking": LOG[["ts", "user", "clicked"]],
        "filled_in_later": LOG.assign(priced_at=late),
        "other_case": LOG[["ts", "user"]].assign(Price=-LOG["price"]),
        "other_values": LOG.assign(price=LOG["price"] * 2),
        "fewer_rows": LOG.iloc[:1500],
    }
    configs = {name: f3.compile(name, spend, expect={"min": 0}) for name in rows}
    for name, config in configs.items():
        sqlite_registry.submit(config, sample=sqlite_registry.store_sample(REQUESTS, {"log": rows[name]}))
    sqlite_registry.work()
    assert jobs == [len(rows), 1]
    for name, config in configs.items():
        live = {node.id for node in config.nodes if name != "plain"}
        alone = run_checks(config, Sample(REQUESTS, {"log": rows[name]}), live)
        assert list(sqlite_registry.history(name)[0].checks) == alone
    assert {name for name in rows if not sqlite_registry.live(name)} == {"lacking", "other_case"}
    assert "filled in later" in sqlite_registry.live("filled_in_later").reason


def meanwhile(monkeypatch, change):
    """Makes a change after the first releases were checked together, and before their turns."""
    finish, changes = Queue.finish, [change]

    def finish_and_change(*arguments):
        release = finish(*arguments)
        while changes:
            changes.pop()()
        return release

    monkeypatch.setattr(Queue, "finish", finish_and_change)


@pytest.mark.slow
def test_what_happens_in_the_queue_before_their_turns_counts(registry, monkeypatch):
    put_live(registry, version("consumed"))
    names = ["first", "cancelled", "superseded", "consumed", "last"]
    first, cancelled, superseded, consumed, last = registry.submit_many([version(name, 2) for name in names])

    def change():
        registry.cancel(cancelled.id)
        registry.submit(version("superseded", 3, expect={"max": 0}))
        registry.submit(f3.compile("urgent", rate("2d")), priority=1)
        add_click_model(registry, ["consumed"])

    meanwhile(monkeypatch, change)
    registry.work()
    assert path_of(registry, cancelled) == ["queued", "cancelled"]
    assert path_of(registry, superseded) == ["queued", "superseded"]
    assert registry.history("superseded")[-1].state == "rejected"
    assert registry.release(consumed.id).checks[-1].name == "model clicks"
    first_at, urgent_at, last_at = (registry.transitions(it.id)[-1].at for it in (first, registry.live("urgent"), last))
    assert first_at < urgent_at < last_at


def test_new_settings_apply_from_the_next_release(sqlite_registry, monkeypatch):
    sqlite_registry.submit_many([f3.compile(f"f{number}", rate() / 0) for number in range(6)])
    meanwhile(monkeypatch, lambda: sqlite_registry.configure(fail_on=["values"]))
    sqlite_registry.work()
    assert sqlite_registry.counts() == {"live": 1, "rejected": 5}


@pytest.mark.slow
def test_two_workers_finish_each_release_once(registry):
    releases = registry.submit_many([version(f"f{number}", number) for number in range(30)])
    workers = [worker_for(registry, lane="standard").start() for _ in range(2)]
    try:
        wait_until(lambda: not registry.queue())
    finally:
        for worker in workers:
            worker.stop()
    assert {tuple(path_of(registry, release)) for release in releases} == {("queued", "validating", "live")}
    assert live_nodes(registry) == {node.id for node in registry.plan().nodes}


def test_the_estimate_that_bounds_a_group_covers_its_index():
    events = workload.impressions(20_000)
    configs, data = compile_all(workload.definitions(100), events), {"impressions": events}
    sample = Sample(events.iloc[:1], data)
    parts = {name: size for config in configs for name, size in together._parts(config, sample).items()}
    assert f3.Runtime(f3.link(configs), data).index_bytes < sum(parts.values())


BAD_NEIGHBOUR = """
import os, sys, time
if "f3nb.release.workers.checker_main" in sys.orig_argv:
    from f3nb.release.checks.measuring import Rig

    def bind(self, configs, bind=Rig.bind):
        if any(config.name == "bad" for config in configs):
            {}
        bind(self, configs)

    Rig.bind = bind
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trouble", "reason"),
    [("time.sleep(1000)", "ran out of time"), ("os._exit(9)", "crashed"), ("raise MemoryError", "MemoryError")],
)
def test_a_neighbour_in_trouble_is_the_only_one_rejected(sqlite_registry, tmp_path, trouble, reason):
    sqlite_registry.configure(check_timeout="3s")
    sqlite_registry.submit_many([version(name) for name in ["a", "b", "c", "bad", "d"]])
    (tmp_path / "sitecustomize.py").write_text(BAD_NEIGHBOUR.format(trouble))
    command = [sys.executable, "-c", "import f3nb; f3nb.Registry('registry.db').work()"]
    path = os.pathsep.join([str(tmp_path), str(Path(f3.__file__).parents[1])])
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": path}, check=True, timeout=300)
    assert sqlite_registry.plan().features == ("a", "b", "c", "d")
    assert reason in sqlite_registry.history("bad")[0].reason

import contextlib
import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import f3nb as f3
from f3nb.cli import main
from tests.release.helpers import DATA, LOG, REQUESTS, add_click_model, put_live, queue_of, states, version, wait_for


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("F3NB_REGISTRY", raising=False)


@pytest.fixture
def registry():
    registry = f3.Registry(".f3nb/registry.db")
    registry.set_sample(REQUESTS, DATA)
    return registry


@pytest.fixture
def run(capsys):
    def run(command, code=0):
        assert main(command.split()) == code
        return "".join(capsys.readouterr())

    return run


def save(*configs):
    Path("configs").mkdir(exist_ok=True)
    for config in configs:
        Path(f"configs/{config.name}.json").write_text(config.to_json())


def test_lists_from_files_to_an_export(run):
    rows = LOG.head(200).assign(ids=[[1, 2**53 + 1], None, [], [3, 4]] * 50, vector=[[0.5, 1], None] * 100)
    rows.to_parquet("log.parquet")
    rows.to_json("requests.jsonl", orient="records", lines=True, date_format="iso")
    log = f3.events("log", rows, time="ts")
    day = log.by("user").window("1d")
    shared = day.last(log.ids).list.overlap(f3.request("ids", list[int]))
    save(f3.compile("taste", day.mean(log.vector)), f3.compile("shared", shared))
    sample = "--requests requests.jsonl --data log=log.parquet"
    assert run(f"submit configs --registry team.db --wait {sample}").count(" live ") == 2
    assert "2 features" in run("export out --registry team.db")
    assert f3.load("out").configs["taste"].type == "list[float]"


def test_from_files_to_an_export_without_python(run):
    save(version("a"), version("b"))
    for name, rows in [("log", LOG), ("requests", REQUESTS)]:
        rows.assign(ts=rows["ts"].astype("datetime64[s]").astype("int64")).to_csv(f"{name}.csv", index=False)
    sample = "--requests requests.csv --data log=log.csv --unit s --label clicked"
    assert run(f"submit configs --registry team.db --wait {sample}").count(" live ") == 2
    assert "2 features" in run("export out --registry team.db")
    assert f3.load("out").features == ("a", "b")
    assert run(f"submit out --registry other.db {sample}").count(" queued ") == 2


def test_waiting_fails_if_any_release_does(registry, run):
    save(version("good"), f3.compile("bad", f3.request("absent", float)))
    assert "'absent'" in run("submit configs/good.json configs/bad.json --wait --priority 3", code=1)
    assert registry.live("good").priority == 3
    history = run("status bad")
    assert all(word in history for word in ["queued", "validating", "rejected", "fail  columns"])


def test_rollback_and_force(registry, run):
    first, *_ = put_live(registry, version("a", 1), version("a", 2), version("a", 3))
    assert "release 2" in run("rollback a --reason clicks-fell")
    assert f"release {first.id}" in run(f"rollback a --to {first.id}")
    assert "clicks-fell" in run("status a")
    save(version("a", 3))
    assert "rolled back" in run("submit configs", code=1)
    run("submit configs --force")
    assert states(registry, "a") == ["live", "rolled_back", "rolled_back", "queued"]


def test_a_script_can_name_the_releases_that_it_saw(registry, run):
    put_live(registry, version("a", 1), version("a", 2))
    save(version("a", 3))
    for command in ("rollback a", "submit configs"):
        assert "You saw release 1 live. Release 2, by" in run(f"{command} --expected 1", code=1)
    run("submit configs --expected 2 --expected-queued 0")
    assert "Release 3, by" in run("rollback a --expected 2 --expected-queued 0", code=1)
    assert states(registry, "a") == ["superseded", "live", "queued"]
    assert "release 1" in run("rollback a --expected 2 --expected-queued 3")
    save(version("b"))
    assert "Submit its config alone" in run("submit configs --expected 0", code=1)


def test_a_release_that_no_worker_has_taken_comes_with_a_hint(registry, run):
    put_live(registry, version("done"))
    save(version("a"))
    for command in ("submit configs", "status", "status a"):
        assert f"f3nb worker --registry {registry.location}" in run(command)
    assert "f3nb worker" not in run("status done")
    queue_of(registry).claim("standard", "a worker", 600)
    assert "f3nb worker" not in run("status")


def test_status(registry, run, monkeypatch):
    assert "no releases yet" in run("status")
    monkeypatch.setenv("F3NB_AUTHOR", "\x1b[2Jsomeone")
    put_live(registry, version("done"))
    registry.submit(version("later"))
    registry.submit(version("sooner"), priority=1)
    shown = run("status")
    assert "1 live, 2 queued" in shown
    assert "\x1b" not in shown
    assert shown.index("sooner") < shown.index("later") < shown.index("done")
    monkeypatch.setenv("F3NB_REGISTRY", registry.location)
    monkeypatch.chdir("..")
    assert [release["feature"] for release in json.loads(run("status --json"))] == ["sooner", "later", "done"]


def test_export_of_one_model(registry, run):
    put_live(registry, version("a"), version("b"))
    add_click_model(registry, ["b"])
    assert "1 feature to" in run("export out --model clicks")
    assert f3.load("out").features == ("b",)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("export out --registry typo.db", "no registry at"),
        ("status --registry typo.db", "no registry at"),
        ("export out --registry=", "nameless"),
        ("status absent", "no releases"),
        ("rollback absent", "no live feature"),
        ("submit absent.json", "Cannot read 'absent.json'"),
        ("submit .f3nb", "no .json file"),
        ("submit .f3nb/registry.db", "registry.db: This config"),
        ("submit configs --data log=log.csv", "--requests"),
        ("submit configs --requests r.csv --data s3://key:secret@bucket/day=1", "not 's3://bucket/day=1'"),
        ("worker --lease never", "not a duration"),
    ],
)
def test_mistakes_get_one_line(registry, run, command, message):
    save(version("a"))
    (line,) = run(command, code=1).splitlines()
    assert message in line
    assert not Path("typo.db").exists()


def test_only_the_registry_that_retired_an_exports_features_empties_it(registry, run):
    put_live(registry, version("a"))
    run("export out")
    f3.Registry("new.db")
    assert "would empty" in run("export out --registry new.db", code=1)
    assert f3.load("out").features == ("a",)
    registry.retire("a")
    assert "0 features" in run("export out")


def test_a_database_of_something_else_is_not_exported_as_an_empty_registry(run):
    with contextlib.closing(sqlite3.connect("shop.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    assert "no registry at" in run("export out --registry shop.db", code=1)
    assert not Path("out").exists()


def test_the_worker_works_until_it_is_terminated(registry):
    command = [sys.executable, "-m", "f3nb", "worker", "--registry", registry.location, "--lease", "10s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as worker:
        try:
            assert "both lanes" in worker.stderr.readline()
            wait_for(registry, registry.submit(version("a")), "live")
        finally:
            worker.terminate()
        assert "a (release 1) is live" in worker.stderr.read()
    assert worker.returncode == 0


def test_no_bad_config_blocks_another(registry, run):
    put_live(registry, version("back", 1), version("back", 2))
    registry.rollback("back")
    waiting = registry.submit(version("back", 3))
    save(version("back", 2), version("good"), version("twice"))
    Path("configs/copy.json").write_text(version("good").to_json())
    Path("configs/other.json").write_text(version("twice", 2).to_json())
    Path("configs/cut.json").write_text(version("cut").to_json()[:99])
    shown = run("submit configs absent.json", code=1)
    assert all(words in shown for words in ["rolled back", "named 'twice'", "cut.json: This config", "absent.json"])
    assert [release.feature for release in registry.queue()] == ["back", "good"]
    assert registry.queue()[0].id == waiting.id


def test_an_export_with_a_damaged_config_gives_the_others(registry, run):
    put_live(registry, version("a"), version("b"))
    run("export out")
    next(Path("out").glob("a.*.json")).write_text("{")
    other = f3.Registry("other.db")
    other.set_sample(REQUESTS, DATA)
    assert "damaged" in run("submit out --registry other.db", code=1)
    assert [release.feature for release in other.queue()] == ["b"]


def test_a_rollback_names_what_is_built_on_the_version(registry, run):
    put_live(registry, version("f", 1), version("f", 2))
    put_live(registry, f3.compile("more", registry.feature("f") + 1))
    assert registry.lineage(column="log.clicked")["feature"].tolist() == ["f", "more"]
    assert "Still built on the withdrawn version: more." in run("rollback f")
    assert "Still built" not in run("rollback f --to 1")


def test_a_shadow_from_its_submission_to_its_promotion(registry, run):
    put_live(registry, version("a"))
    save(version("a", 2), version("b"))
    assert run("submit configs --shadow").count("queued as shadow") == 2
    assert run("submit configs --shadow --wait").count(" shadow ") == 2
    assert "1 live, 2 shadow" in run("status")
    assert [each["shadow"] for each in json.loads(run("status a --json"))] == [False, True]
    assert "1 feature " in run("export out")
    assert "has changed since you saw it" in run("promote a --expected-shadow 3", 1)
    assert " live " in run("promote a --wait --expected 1 --expected-shadow 2")
    assert "no shadow to promote" in run("promote a", 1)
    registry.configure(max_added_cost=1)
    assert " rejected " in run("promote b --wait", 1)
    put_live(registry, version("a", 3), shadow=True)
    assert " cancelled " in run("cancel 4")
    assert states(registry, "a") == ["superseded", "live", "cancelled"]

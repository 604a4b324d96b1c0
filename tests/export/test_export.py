import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import filelock
import pytest

import f3nb as f3
from f3nb.export import Snapshot, read_export, reader, write_export, writer
from tests.export.helpers import ROWS, config, export, file_of, snapshot_of

LOCK = ".f3nb.lock"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_what_is_written_is_read(tmp_path):
    written = export(tmp_path / "new" / "folder", b=1, a=2, A=3)
    assert read_export(tmp_path / "new" / "folder") == written
    assert f3.load(str(tmp_path / "new" / "folder")).features == ("A", "a", "b")
    assert len({name.lower() for name in contents(tmp_path / "new" / "folder")}) == 4
    export(tmp_path / "empty")
    assert f3.load(tmp_path / "empty").features == ()


def test_many_files_are_flushed_together(tmp_path, monkeypatch):
    flushes = []
    monkeypatch.setattr(writer, "_MANY_FILES", 2)
    monkeypatch.setattr(os, "sync", lambda: flushes.append(set(contents(tmp_path))), raising=False)
    assert export(tmp_path, a=1, b=1, c=1) == read_export(tmp_path)
    assert flushes == [{LOCK, *[file_of(name, 1) for name in "abc"]}]


def test_the_manifest_says_what_production_must_supply(tmp_path):
    plan = export(tmp_path, a=7).plan()
    assert json.loads((tmp_path / "manifest.json").read_text()) == {
        "kind": "f3nb export",
        "format": 1,
        "plan_id": plan.id,
        "sources": {
            "ads": {"kind": "table", "time": None, "keys": ["ad"], "columns": {"ad": "int", "price": "float"}},
            "log": {"kind": "events", "time": "ts", "keys": ["user"], "columns": {"price": "float", "user": "int"}},
        },
        "request_fields": {"ad": "int", "user": "int"},
        "models": {"model": ["a"]},
        "features": {"a": {"release": 7, "type": "float", "file": file_of("a", 7)}},
    }


def test_the_manifest_lists_every_time_column_of_a_source(tmp_path):
    by_arrival = f3.events("log", ROWS.assign(arrived=ROWS["ts"]), time="arrived")
    configs = {"a": config("a", 1), "b": f3.compile("b", by_arrival.by().window("1d").count())}
    write_export(tmp_path, lambda: Snapshot(configs, {}, {"a": 1, "b": 2}, {}))
    source = json.loads((tmp_path / "manifest.json").read_text())["sources"]["log"]
    assert (source["time"], source["columns"]) == ("ts", {"arrived": "datetime", "price": "float", "user": "int"})


def test_the_manifest_has_known_at_and_what_only_derived_columns_read(tmp_path):
    late = f3.events("log", ROWS.assign(seen=ROWS["ts"]), time="ts", known_at="seen")
    joined = f3.derive(late, bid=f3.table("bids", ROWS, key="ad").lookup("price"))
    configs = {"a": config("a", 1), "b": f3.compile("b", joined.by("user").window("1d").sum(joined.bid))}
    written = write_export(tmp_path, lambda: Snapshot(configs, {}, {"a": 1, "b": 2}, {}))
    assert read_export(tmp_path) == written
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    log, bids = manifest["sources"]["log"], manifest["sources"]["bids"]
    assert (log["known_at"], log["keys"]) == (["seen"], ["user"])
    assert log["columns"] == {"ad": "int", "price": "float", "seen": "datetime", "user": "int"}
    assert bids == {"kind": "table", "time": None, "keys": ["ad"], "columns": {"ad": "int", "price": "float"}}
    # So an older server refuses only the feature that it cannot run, and keeps serving the others.
    formats = [json.loads((tmp_path / it["file"]).read_text())["format"] for it in manifest["features"].values()]
    assert (manifest["format"], formats) == (1, [1, 2])


@pytest.mark.parametrize("folder", [None, "", 5])
def test_a_folder_must_be_named(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for call in (f3.load, export):
        with pytest.raises(f3.F3Error, match="give its path"):
            call(folder)
    assert contents(tmp_path) == {}


def test_same_state_same_bytes_and_one_change_one_file(tmp_path):
    export(tmp_path / "one", a=1, b=1)
    export(tmp_path / "two", a=1, b=1)
    before = contents(tmp_path / "one")
    assert before == contents(tmp_path / "two")
    untouched = (tmp_path / "one" / file_of("a", 1)).stat()
    export(tmp_path / "one", a=1, b=2)
    changed = {name for name, _ in contents(tmp_path / "one").items() ^ before.items()}
    assert changed == {"manifest.json", file_of("b", 2)}
    assert (tmp_path / "one" / file_of("a", 1)).stat().st_ino == untouched.st_ino


def test_the_previous_manifests_files_stay_and_older_ones_go(tmp_path):
    for days in (1, 2, 3, 3):
        export(tmp_path, a=days)
    assert set(contents(tmp_path)) == {"manifest.json", file_of("a", 2), file_of("a", 3)}


def test_other_files_are_never_deleted(tmp_path):
    theirs = {
        "notes.txt": b"mine",
        "draft.json": config("draft", 1).to_json().encode(),
        f"draft.{'0' * 32}.json": config("draft", 1).to_json().encode(),
        file_of("lookalike", 1): b"{}",
    }
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "loop").symlink_to("loop")
    for days in (1, 2, 3):
        export(tmp_path, a=days)
    (tmp_path / "loop").unlink()
    assert theirs.items() <= contents(tmp_path).items()


@pytest.mark.parametrize(
    ("manifest", "message"),
    [('{"name": "a web app"}', "not an f3nb export"), ('{"kind": "f3nb export", "format": 2}', "Upgrade f3nb")],
)
def test_a_manifest_of_something_else_is_not_overwritten(tmp_path, manifest, message):
    (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(f3.F3Error, match=message):
        export(tmp_path, a=1)
    assert contents(tmp_path) == {"manifest.json": manifest.encode()}


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_failed_export_leaves_the_old_one_whole(tmp_path, monkeypatch, renames):
    old, replace, allowed = export(tmp_path, a=1, b=1), writer._replace, iter(range(renames))

    def replace_until_the_disk_is_full(path, text, flush):
        if next(allowed, None) is None:
            raise OSError(28, "No space left on device")
        replace(path, text, flush=flush)

    monkeypatch.setattr(writer, "_replace", replace_until_the_disk_is_full)
    with pytest.raises(f3.F3Error, match="No space left"):
        export(tmp_path, a=2, b=2)
    assert read_export(tmp_path) == old


@pytest.mark.parametrize("damage", [None, "", config("b", 9).to_json(), config("b", 1).to_json().replace("1d", "2d")])
def test_a_damaged_config_fails_alone_until_the_next_export(tmp_path, damage):
    whole = export(tmp_path, a=1, b=1)
    assert read_export(tmp_path) == whole
    (tmp_path / file_of("b", 1)).unlink()
    if damage is not None:
        (tmp_path / file_of("b", 1)).write_text(damage + " ")
    with pytest.raises(f3.F3Error, match="'b' cannot be loaded"):
        f3.load(tmp_path)
    assert f3.load(tmp_path, errors="isolate").features == ("a",)
    assert list(read_export(tmp_path).failures) == ["b"]
    export(tmp_path, a=1, b=1)
    assert read_export(tmp_path) == whole


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:50],
        lambda text: "[]",
        lambda text: text.replace('"file": "', '"file": "../'),
        lambda text: text.replace('["a"]', '["absent"]'),
    ],
)
def test_a_damaged_manifest_is_an_error_until_the_next_export(tmp_path, damage):
    whole = export(tmp_path, a=1)
    (tmp_path / "manifest.json").write_text(damage((tmp_path / "manifest.json").read_text()))
    with pytest.raises(f3.F3Error, match="damaged"):
        f3.load(tmp_path, errors="isolate")
    export(tmp_path, a=1)
    assert read_export(tmp_path) == whole


def test_only_retiring_its_features_empties_an_export(tmp_path):
    export(tmp_path, a=1, b=1)
    before = contents(tmp_path)
    for retired in ([], ["other"], ["a"]):
        with pytest.raises(f3.F3Error, match=r"would empty .* never released: \[('a', )?'b'\]"):
            write_export(tmp_path, snapshot_of, retired.copy)
        assert contents(tmp_path) == before
    write_export(tmp_path, snapshot_of, lambda: ["a", "b"])
    assert f3.load(tmp_path).features == ()


def test_a_folder_without_an_export(tmp_path):
    with pytest.raises(f3.F3Error, match=r"manifest\.json"):
        f3.load(tmp_path / "absent")


def test_reading_again_parses_only_what_changed(tmp_path, monkeypatch):
    export(tmp_path, a=1, b=1, c=1)
    read_export(tmp_path)
    export(tmp_path, a=1, b=2, c=1)
    parse, parsed = reader._parse, []
    monkeypatch.setattr(reader, "_parse", lambda path, file: parsed.append(file) or parse(path, file))
    assert read_export(tmp_path).configs["b"] == config("b", 2)
    assert parsed == [file_of("b", 2)]


def test_readers_see_only_whole_exports_while_two_writers_race(tmp_path):
    export(tmp_path, a=100, b=100)

    def write(first):
        for days in range(first, first + 25):
            export(tmp_path, a=days, b=days)

    writers = [threading.Thread(target=write, args=[first]) for first in (1, 51)]
    for thread in writers:
        thread.start()
    try:
        while any(thread.is_alive() for thread in writers):
            snapshot = read_export(tmp_path)
            days = snapshot.releases["a"]
            assert snapshot.configs == {"a": config("a", days), "b": config("b", days)}
    finally:
        for thread in writers:
            thread.join()
    assert len(contents(tmp_path)) == 5


def test_the_snapshot_is_taken_under_a_lock_that_other_users_can_open(tmp_path):
    def take_snapshot():
        assert (tmp_path / LOCK).stat().st_mode & 0o666 == 0o666
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(tmp_path / LOCK).acquire(timeout=0)
        return snapshot_of(a=1)

    assert write_export(tmp_path, take_snapshot) == read_export(tmp_path)


def test_writers_take_turns_though_each_deletes_the_lock(tmp_path):
    inside, crowds = [], set()

    def take_snapshot():
        inside.append(None)
        time.sleep(0.002)
        crowds.add(len(inside))
        inside.pop()
        return snapshot_of(a=1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: write_export(tmp_path, take_snapshot), range(200), timeout=120))
    assert crowds == {1}
    assert LOCK not in contents(tmp_path)


def test_loading_needs_no_database_library(tmp_path):
    export(tmp_path, a=1)
    code = "import sys, f3nb; f3nb.load(sys.argv[1]); sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 0


def test_the_manifest_names_lists_as_users_declare_them(tmp_path):
    rows = ROWS.assign(vector=[[0.5, 1]], counts=[[1, 2]], seen=[[3]], tags=[["a"]])
    log = f3.events("log", rows, time="ts")
    day = log.by("user").window("1d")
    exprs = {
        "near": f3.cosine(day.mean(log.vector), f3.request("query", list[float])),
        "counts": day.last(log.counts).fill_null([2**64 - 1, None]),
        "totals": day.sum(log.counts),
        "seen": day.last(log.seen).list.contains(3),
        "tags": day.top_k(log.tags, 3),
    }
    configs = {name: f3.compile(name, exprs[name]) for name in sorted(exprs)}
    written = write_export(tmp_path, lambda: Snapshot(configs, {}, dict.fromkeys(configs, 1), {}))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    lists = {"vector": "list[float]", "counts": "list[int]", "seen": "list[number]", "tags": "list[str]"}
    assert manifest["sources"]["log"]["columns"] == {"user": "int", **lists}
    assert manifest["request_fields"] == {"query": "list[float]", "user": "int"}
    assert manifest["features"]["totals"]["type"] == "list[float]"
    assert read_export(tmp_path) == written
    request = {"user": 1, "ts": "2026-01-01T01:00", "query": [1, 2]}
    loaded, own = (
        f3.Runtime(it, {"log": rows}).score(request).to_arrow() for it in (f3.load(tmp_path), written.plan())
    )
    assert (loaded, own["totals"].to_pylist()) == (own, [[1, 2]])

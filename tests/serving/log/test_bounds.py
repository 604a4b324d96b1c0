import random
import threading
import time
import tracemalloc

import pytest

import f3nb as f3
from f3nb import cli
from f3nb.serving.log import buffer, folder, logbook, writing
from tests.serving.helpers import click, clicks_flags, eventually, export, snapshot, week
from tests.serving.log.helpers import FEATURES, late_rows, logged

SMALLEST = 2**16


def sizes(server):
    return [sum(file.size for file in files) for files in (server.log.row_files(), server.log.late_files())]


def noise(length):
    return random.Random(length).randbytes(length).hex()


def test_the_oldest_files_of_all_servers_make_room_and_other_files_stay(rig):
    servers = [rig(max_bytes=SMALLEST) for _ in range(2)]
    (other := servers[0].location / "notes.parquet").write_bytes(b"x" * 2 * SMALLEST)
    for number in range(16):
        (server := servers[number % 2]).score(n=number, note=noise(2000))
        rows = server.flush()
        assert sum(sizes(server)) <= SMALLEST
    assert [row["n"] for row in rows] == list(range(16 - len(rows), 16))
    assert 4 < len(rows) < 16
    assert other.exists()


def test_the_number_of_files_is_bounded(rig, monkeypatch):
    monkeypatch.setattr(folder, "MAX_LOG_FILES", 4)
    server = rig()
    for number in range(6):
        server.score(n=number)
        server.flush()
    assert [row["n"] for row in logged(server.location)] == [2, 3, 4, 5]
    for _ in range(6):
        server.post([click(7, ts="2026-01-02T00:00:00Z")])
        server.flush()
    assert (len(server.log.row_files()), len(server.log.late_files())) == (2, 2)


def test_late_rows_do_not_crowd_out_scored_ones(rig):
    server = rig(max_bytes=SMALLEST)
    server.score()
    for batch in range(25):
        server.post([click(7, ts=f"2026-01-02T00:{batch:02}:00.{n**3 % 10**9:09}Z") for n in range(500)])
        assert len(server.flush()) == 1
        assert 0 < sizes(server)[1] <= SMALLEST // 10
    assert server.counts("late")[""] + server.counts("late_dropped")["buffer"] == 25 * 500
    assert late_rows(server.location)[-1][1] == 25


def test_a_file_larger_than_the_log_is_dropped_and_deletes_nothing(rig):
    server = rig(max_bytes=SMALLEST)
    server.score()
    server.flush()
    server.score(note=noise(2 * SMALLEST))
    assert len(server.flush()) == 1
    assert server.counts("dropped") == {"size": 1}
    assert "Raise --log-max-bytes" in server.chores["log"].problem


def test_a_full_buffer_drops_calls_until_it_is_written(rig, monkeypatch):
    monkeypatch.setattr(buffer, "MAX_LOG_BUFFER", 50_000)
    server = rig()
    for _ in range(30):
        server.score(ad_id=3)
    server.score({"ad_id": list(range(100))}, note="x" * 200)
    server.prepare()
    kept = len(server.flush())
    assert server.counts("dropped") == {"buffer": 30 - kept, "size": 100}
    assert "Lower --log-share" in server.chores["log-buffer"].problem
    server.score(ad_id=3)
    assert 2 < kept == len(server.flush()) - 1


@pytest.mark.slow
def test_calls_of_ten_million_values_stay_within_the_bound_on_memory(rig):
    ad = f3.request("ad_id", float)
    server = rig({f"f{number:05}": ad + number for number in range(1000)})
    call = {"ad_id": list(range(10_000))}, {"compact": True}
    server.score({"ad_id": [1, 2]}, call[1])
    server.flush()
    tracemalloc.start()
    try:
        for _ in range(5):
            server.reply(*call, media_type="application/vnd.apache.arrow.stream")
        server.logbook.close()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    eventually(lambda: server.counts("logged") == {"": 2 + 3 * 10_000}, 120)
    assert server.counts("dropped") == {"buffer": 2 * 10_000}
    assert peak < 1.5 * buffer.MAX_LOG_BUFFER


def test_a_folder_that_cannot_be_written_is_a_problem_until_it_can(rig, monkeypatch):
    monkeypatch.setattr(writing, "_RETRY_SECONDS", 0)
    server = rig()
    server.location.rmdir()
    server.location.touch()
    server.post([click(7, ts="2026-01-02T00:00:00Z")])
    server.score({"ad_id": [3, 9]})
    server.logbook.close()
    assert (server.counts("dropped"), server.counts("late_dropped")) == ({"write": 2}, {"write": 1})
    assert "Cannot write" in server.chores["log"].problem
    server.location.unlink()
    server.chores["log"].run_once()
    assert server.chores["log"].problem is None


def test_a_write_that_hangs_is_a_problem_and_holds_up_no_score_or_shadow(rig, monkeypatch):
    monkeypatch.setattr(logbook, "_HANG_SECONDS", 0)
    server = rig(shadows={"spend": week.count()})
    server.score()
    with folder.locked(server.log.location):
        (closing := threading.Thread(target=server.logbook.close)).start()
        eventually(lambda: server.prepare() or server.chores["log"].problem)
        server.score()
        server.prepare()
        assert server.counts("shadows") == {"computed": 2}
        assert "Check the disk or the store" in server.chores["log"].problem
    closing.join(30)
    assert (len(server.flush()), server.chores["log"].problem) == (2, None)


def test_rows_are_written_soon_after_a_start_or_a_deploy_and_less_often_later(rig, monkeypatch):
    server, now = rig(), [time.monotonic()]
    monkeypatch.setattr(writing, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def seconds_until_written():
        server.score()
        server.prepare()
        before = server.counts("logged")
        for seconds in range(100):
            server.chores["log"].run_once()
            if server.counts("logged") != before:
                return seconds
            now[0] += 1.001
        return None

    assert [seconds_until_written() for _ in range(7)] == [2, 4, 8, 16, 32, 60, 60]
    server.engine.deploy(snapshot(FEATURES, shadows={"spend": week.count()}))
    assert seconds_until_written() == 2


def test_what_a_kill_left_half_written_is_deleted(rig, tmp_path):
    (tmp_path / "log" / "_late").mkdir(parents=True)
    for name in (".f3nb-1.partial", "_late/.f3nb-2.partial", "mine.partial"):
        (tmp_path / "log" / name).write_bytes(b"PAR1")
    rig()
    assert [file.name for file in (tmp_path / "log").rglob("*") if file.is_file()] == ["mine.partial"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--log", ""], "--log is empty"),
        (["--log", "clicks.parquet"], "--log needs a folder that it can write"),
        (["--log", "clicks.parquet/log"], "--log needs a folder that it can write"),
        (["--log", "nowhere://log"], "--log needs a folder that it can write"),
        (["--log", "log", "--log-share", "0"], "above 0 and at most 1"),
        (["--log", "log", "--log-share", "5"], "For 1% of calls, give 0.01"),
        (["--log", "log", "--log-share", "nan"], "above 0 and at most 1"),
        (["--log", "log", "--log-max-bytes", "10"], "must be at least"),
        (["--log-share", "0.5"], "--log-share needs --log"),
    ],
)
def test_bad_flags_are_refused_at_the_start(tmp_path, monkeypatch, capfd, flags, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("F3NB_TOKEN", raising=False)
    export(tmp_path / "export", FEATURES)
    assert cli.main(["serve", "export", *clicks_flags(tmp_path), "--port", "0", *flags]) == 1
    assert words in capfd.readouterr().err

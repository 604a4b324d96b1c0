import pyarrow.parquet as pq
import pytest

from f3nb.errors import DataError
from f3nb.serving.errors import RequestError
from f3nb.serving.log import erasing
from f3nb.traffic import files
from f3nb.traffic.files import LogFile
from tests.serving.log.helpers import logged


def users(location):
    return [row["user_id"] for row in logged(location)]


def score_each(server, *user_ids):
    for user_id in user_ids:
        server.score(user_id=user_id)
    server.flush()


def test_written_and_waiting_rows_go_and_later_calls_are_logged(rig):
    server = rig()
    score_each(server, 7, 8)
    score_each(server, 7)
    names = [file.location.name for file in server.log.row_files()]
    server.score({"user_id": [7, 9]}, user_id=...)
    server.erase(user_id="7")
    assert users(server.location) == [8]
    (file,) = server.log.row_files()
    assert (file.location.name, file.header_of(file.read().schema).plan) == (names[0], server.engine.served.plan.id)
    score_each(server, 7)
    server.erase(user_id=8)
    assert users(server.location) == [9, 7]
    assert server.counts("dropped") == {"erased": 1}
    server.score(user_id=7)
    server.erase(user_id=7)
    server.flush()
    assert users(server.location) == [9]


@pytest.mark.parametrize("key", [{"session": "a"}, {"SPEND": "a"}, {"who.id": 1}, {"session": "a", "user_id": 7}])
def test_a_key_that_only_requests_have_is_erased_also_after_a_restart(rig, key):
    server = rig()
    server.score(session="a", spend="a", who={"id": 1})
    server.score(session="b", spend="b", who={"id": 2})
    server.flush()
    rig().erase(**key)
    assert [row["session"] for row in logged(server.location)] == ["b"]
    with pytest.raises(DataError, match="No source has the column 'sesion'"):
        server.erase(sesion="b")


def test_a_replica_catches_up_in_its_own_folder_and_rereads_no_file(rig, tmp_path, state, monkeypatch):
    server, other = rig(state=state), rig(state=state, log=tmp_path / "other")
    score_each(other, 7, 8)
    score_each(other, 9)
    other.score(user_id=7)
    server.erase(user_id=7)
    other.flush()
    other.chores["log-erasures"].run_once()
    assert users(other.location) == [8, 9]

    server.erase(user_id=8)
    again = rig(state=state, log=other.location)
    again.chores["log-erasures"].run_once()
    assert users(other.location) == [9]

    monkeypatch.setattr(LogFile, "opened", None)
    chore = rig(state=state, log=other.location).chores["log-erasures"]
    chore.run_once()
    assert chore.problem is None


@pytest.mark.parametrize("moment", ["encoding", "upload"])
def test_an_erasure_that_comes_while_a_file_is_on_its_way_reaches_it(rig, tmp_path, monkeypatch, moment):
    server, other = rig(state=tmp_path / "state"), rig(state=tmp_path / "state", log=tmp_path / "other")
    owner, name = (pq, "write_table") if moment == "encoding" else (files, "write")
    original, seen = getattr(owner, name), []

    def overtaken(*arguments, **options):
        monkeypatch.setattr(owner, name, original)
        other.erase(user_id=7)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, overtaken)
    if moment == "encoding":
        monkeypatch.setattr(erasing.Eraser, "written", lambda *_: seen.extend(users(server.location)))
    score_each(server, 7, 8)
    assert users(server.location) == [8]
    assert 7 not in seen


def test_a_file_that_a_killed_server_wrote_after_the_sweep_is_found(rig, tmp_path, monkeypatch):
    server = rig(state=tmp_path / "state")
    score_each(server, 7, 8)
    (file,) = server.log.row_files()
    table = file.read()
    server.erase(user_id=7)
    server.log.add_rows(table, file.header_of(table.schema))
    monkeypatch.setattr(erasing, "_LOOK_SECONDS", 0)
    server.chores["log-erasures"].run_once()
    assert users(server.location) == [8, 8]


def test_a_sweep_that_a_later_erasure_overtakes_keeps_the_calls_after_its_own(rig, tmp_path):
    server, other = rig(state=tmp_path / "state"), rig(state=tmp_path / "state")
    server.erase(user_id=7)
    earlier = server.logbook._eraser.known()
    other.erase(user_id=8)
    score_each(other, 7)
    server.logbook._eraser.sweep(lambda: earlier)
    assert users(server.location) == [7]


def test_a_damaged_file_is_named_and_stops_no_other(rig):
    server = rig()
    score_each(server, 7)
    score_each(server, 7, 8)
    (damaged := server.log.row_files()[0].location.local).write_bytes(b"PAR1")
    with pytest.raises(RequestError, match=f"has not reached all of the log.*{damaged.name}.*Delete it") as caught:
        server.erase(user_id=7)
    assert caught.value.status == 503
    damaged.unlink()
    assert users(server.location) == [8]
    server.erase(user_id=7)


def test_an_erasure_that_reached_every_file_does_not_fail_for_want_of_its_record(rig):
    server = rig()
    score_each(server, 7, 8)
    (server.location / "_erasures" / "checked.json").mkdir(parents=True)
    server.erase(user_id=7)
    assert users(server.location) == [8]

"""State folders of formats 2 and 3, and PostgreSQL's tables, must open whole and go on working.

The files in v3_server/ are never edited or made again. A server took the recorded posts, and was restarted with
--retention 30d, whose trim merged the clicks: that is `format_2`. Restarted without it, it read the topics, a record
from each partition, and made the erasures: that is `format_3`. No feature reads "views". `postgres.sql` is a plain dump
after all of the same steps. Two of the recorded scores are a nanosecond before and at the arrival of a sale.
"""

import base64
import contextlib
import json
import shutil
from pathlib import Path

import psycopg
import pytest

from benchmarks.brokers import mock_broker
from f3nb import cli
from f3nb.serving.journal.runs import layers
from f3nb.serving.journal.store import Journal
from f3nb.serving.kafka.running import ingesters
from f3nb.serving.kafka_settings import KafkaSettings
from tests.kafka.helpers import accounted, encoded, letters, run_until, stored
from tests.serving.conftest import start  # noqa: F401
from tests.serving.helpers import ARROW

FOLDER = Path(__file__).parent / "v3_server"
RECORDED = json.loads((FOLDER / "recorded.json").read_bytes())
SERVE = [FOLDER / "export", "--data", f"clicks={FOLDER / 'clicks.csv'}", "--state"]
FORMAT_2, FORMAT_3, POSTGRES = "format_2", "format_3", "postgres.sql"


def slow(name):
    return pytest.param(name, marks=pytest.mark.slow)


@pytest.fixture
def state(name, request, tmp_path):
    if name != POSTGRES:
        return shutil.copytree(FOLDER / name, tmp_path / "state")
    with psycopg.connect(url := request.getfixturevalue("empty_schema")) as connection:
        connection.execute((FOLDER / name).read_text(encoding="utf-8"))
    return url


def retry(server, post):
    if "rows" in post:
        return server.post(post["rows"], post["key"], post["source"]).json()
    headers = {"Idempotency-Key": post["key"], "Content-Type": ARROW}
    return server.http.post(
        f"/events/{post['source']}", content=base64.b64decode(post["arrow"]), headers=headers
    ).json()


def assert_recorded_scores(server, scores):
    def unworded(reply):
        return reply | {"failures": list(reply["failures"])}

    for score in scores:
        assert unworded(server.http.post("/score", json=score["call"]).json()) == unworded(score["reply"])


@pytest.mark.parametrize("name", [slow(FORMAT_2), FORMAT_3, slow(POSTGRES)])
def test_a_server_gives_the_recorded_replies_and_goes_on(start, state, name):  # noqa: F811
    server, scores = start(*SERVE, state), RECORDED["scores"][name]
    assert server.health()["status"] == "ok"
    retries = [retry(server, post) for post in RECORDED["posts"]]
    assert [reply["duplicate"] for reply in retries] == [True] * len(retries)
    if name == POSTGRES:
        assert [reply["position"] for reply in retries] == RECORDED["positions"]
    assert_recorded_scores(server, scores)

    assert server.post([{"ts": "2026-01-09", "user_id": 3}], "whole").status_code == 409
    reply = server.post([{"ts": "2026-01-09", "user_id": 3}]).json()
    assert reply["position"] == scores[0]["reply"]["position"] + 1
    assert server.score(3, features=["n"])["features"] == {"n": [1]}
    server.http.post("/erase", json={"key": {"user_id": 9}}).raise_for_status()
    assert server.score(9, features=["n"])["features"] == {"n": [0]}
    assert server.score(8, features=["n"])["features"] == {"n": [2 if name == FORMAT_2 else 0]}


@pytest.mark.slow
@pytest.mark.parametrize("name", [FORMAT_3])
def test_a_folder_moves_to_postgres(start, state, empty_schema):  # noqa: F811
    assert cli.main(["move-state", str(state), empty_schema]) == 0
    # Only in PostgreSQL does an earlier trim go on cutting the file, which a score that misses rows would show.
    whole = [score for score in RECORDED["scores"][FORMAT_3] if not score["reply"]["failures"]]
    assert_recorded_scores(start(*SERVE, empty_schema), whole)


@pytest.mark.parametrize("name", [FORMAT_2])
def test_a_merged_run_has_each_value_in_its_own_type_and_each_rows_position(state):
    with contextlib.closing(Journal(state)) as journal:
        [run] = journal.runs("clicks")
    whole, fractions = (layer.to_pydict() for layer in layers(run.table))
    assert (whole["dwell"], fractions["dwell"]) == ([2**53 + 1, 3, None, None], [None, None, 0.5, None])
    assert whole["order.total"] == [None, None, 5, None]
    assert run.positions.tolist() == [2, 2, 3, 3]


@pytest.mark.parametrize("name", [FORMAT_3, slow(POSTGRES)])
def test_its_dead_letters_are_listed(state, capsys):
    assert cli.main(["dead-letters", "--state", str(state)]) == 0
    listed = map(json.loads, capsys.readouterr().out.splitlines())
    assert sorted(listed, key=lambda letter: letter["partition"]) == RECORDED["letters"]


@pytest.mark.parametrize("name", [FORMAT_3, slow(POSTGRES)])
@pytest.mark.parametrize(
    ("source", "misfit"), [("clicks", {"ts": "2026-01-11", "user_id": 0.5}), ("views", {"user_id": 4})]
)
def test_an_ingester_reads_on_and_knows_what_fits(state, source, misfit):
    """A server described the clicks. For the views, their first records decided."""
    topic = f"ad-{source}"
    earlier = [each.encode() if isinstance(each, str) else each for each in RECORDED["topics"][topic]]
    with mock_broker() as broker, contextlib.closing(Journal(state)) as journal:
        users, dead = stored(journal, "user_id", source), len(letters(journal))
        broker.create(topic)
        broker.send(topic, encoded(earlier))
        broker.send(topic, encoded([misfit, {"ts": "2026-01-11", "user_id": 5}]), partition=0)
        with ingesters(journal, KafkaSettings(broker.address, {source: [topic]}, {}, {}), {}) as (chore,):
            run_until(chore, lambda: accounted(journal, source) == len(earlier) + 2)
        assert stored(journal, "user_id", source) == [*users, 5]
        assert [json.loads(letter.record) for letter in letters(journal)[dead:]] == [misfit]

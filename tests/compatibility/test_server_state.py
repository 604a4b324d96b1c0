"""The state folder of the first version's server must open whole, give the recorded replies, and go on working.

The files in v1_server/ are never edited or made again. That server took the recorded posts, trimmed once on the way,
gave the recorded scores and was killed, so its last batches are still in the write-ahead log.
"""

import json
import shutil
from pathlib import Path

from tests.serving.conftest import start  # noqa: F401

V1 = Path(__file__).parent / "v1_server"
RECORDED = json.loads((V1 / "recorded.json").read_bytes())


def test_the_state_opens_whole_and_again_once_it_is_merged(start, tmp_path):  # noqa: F811
    state = shutil.copytree(V1 / "state", tmp_path / "state")
    arguments = [V1 / "export", "--data", f"clicks={V1 / 'clicks.csv'}", "--state", state]
    for earlier_starts in range(2):
        server = start(*arguments)
        for post in RECORDED["posts"]:
            assert server.post(post["rows"], post["key"], post["source"]).json()["duplicate"]
        for score in RECORDED["scores"]:
            assert server.http.post("/score", json=score["call"]).json() == score["reply"]
        server.post([{"ts": "2026-01-09", "user_id": 3}]).raise_for_status()
        assert server.score(3)["features"]["n"] == [earlier_starts + 1]
        server.kill()

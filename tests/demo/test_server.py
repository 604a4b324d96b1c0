import psutil
import pytest

import f3nb as f3
from f3nb.demo import server
from tests.serving.helpers import export

# The notebook 05_raw_tables takes the path on which nothing fails, in every `make test`.
pytestmark = pytest.mark.slow


def test_a_refused_call_is_an_error_and_the_server_ends_with_its_block(tmp_path, monkeypatch):
    monkeypatch.setenv("F3NB_TOKEN", "meant-for-another-server")
    file = tmp_path / "clicks.csv"
    file.write_text("ts,user\n2026-01-01,7\n")
    count = f3.events("clicks", file, time="ts").by("user").window().count()
    export(tmp_path / "export", {"clicks": count})
    others = set(psutil.Process().children())

    def score_and_fail():
        with server.running(tmp_path / "export", {"clicks": file}) as post:
            assert post("/score", {"request": {"user": 7, "ts": "2026-01-02"}})["features"] == {"clicks": [1]}
            post("/events/clacks", {"rows": [{"user": 7, "ts": "2026-01-02"}]})

    with pytest.raises(f3.F3Error, match=r"404.*clacks"):
        score_and_fail()
    assert set(psutil.Process().children()) <= others


def test_a_server_that_cannot_start_says_why(tmp_path):
    with (
        pytest.raises(f3.F3Error, match=r"(?s)did not start.*nowhere"),
        server.running(tmp_path / "nowhere", {"a": "b"}),
    ):
        pass

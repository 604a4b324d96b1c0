import numpy as np
import pandas as pd
import pytest

from benchmarks.grocer.workload import TIME
from benchmarks.search import compare, peer
from benchmarks.search.judge import Judge
from benchmarks.search.tasks import TASKS

pytestmark = pytest.mark.timeout(240)
LOOKS_AHEAD = {"repurchase": "14D", "late_flight": "1D", "spend": "28D", "next_trip": "7D"}


@pytest.mark.parametrize("name", TASKS)
def test_no_label_reaches_the_later_period_and_no_hand_written_feature_looks_ahead(name):
    task = TASKS[name](tiny=True)
    start = task.later.requests["ts"].min()
    assert task.learning.requests["ts"].max() + pd.Timedelta(LOOKS_AHEAD[name]) <= start
    assert 20 <= len(task.hand_written) <= compare.MAX_FEATURES

    known = {}
    for table, rows in task.tables.items():
        times = rows.get("ts", rows.get(TIME))
        known[table] = rows if times is None else rows[times <= start]
    early = task.requests["ts"] <= start
    whole, cut = (compare.backfill(each, task.hand_written) for each in (task, task._replace(tables=known)))
    pd.testing.assert_frame_equal(whole[early], cut[early])


def test_the_judge_finds_the_telling_column_and_sees_no_difference_between_equals():
    task = TASKS["spend"](tiny=True)
    judge = Judge(task)
    noise = np.random.default_rng(0).random(len(judge.labels))
    features = pd.DataFrame({"noise": noise, "text": np.where(noise > 0.5, "a", None), "answer": judge.labels})
    assert list(judge.best(features, 1)) == ["answer"]
    good, bad = judge.predictions(features), judge.predictions(features[["noise", "text"]])
    assert judge.score(good) > 0.5 > judge.score(bad)
    assert judge.error(good, good, draws=5) == 0 < judge.error(good, bad, draws=5)


def test_no_features_score_as_chance():
    judge = Judge(TASKS["late_flight"](tiny=True))
    assert judge.score(judge.predictions(pd.DataFrame())) == 0.5


@pytest.mark.slow
def test_a_tiny_size_reports_every_task_and_says_which_peers_are_absent(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PEERS_VENV", str(tmp_path))
    compare.main(tiny=True)
    printed = capsys.readouterr().out
    assert "getML is not run" in printed
    for name in TASKS:
        assert f"{name}, search: lead over hand-written" in printed
        assert f"{name}: Featuretools was not run" in printed


@pytest.mark.slow
@pytest.mark.skipif(not peer.python().exists(), reason="needs the peers' environment, which `make test-slow` makes")
def test_a_tiny_size_compares_with_featuretools(capsys):
    compare.main(tiny=True, names=["late_flight"])
    assert "late_flight, short search: lead over Featuretools' best" in capsys.readouterr().out

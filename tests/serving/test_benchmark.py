import pytest

from benchmarks import logging_cost, replicas, replies, serving, workers


def test_the_benchmark_runs_at_a_tiny_size(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["serving", "--tiny"])
    serving.main()
    report = capsys.readouterr().out
    for words in ("ratio", "calls/s", "p50 ms", "p99 ms", "/score, JSON", "rollback"):
        assert words in report
    assert "NaN" not in report


@pytest.mark.slow
def test_the_benchmark_of_workers_runs_at_a_tiny_size(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["workers", "--tiny"])
    workers.main()
    report = capsys.readouterr().out
    for words in ("ratio", "by CPU", "server CPU ms", "busiest worker's share"):
        assert words in report


@pytest.mark.slow
def test_the_benchmark_of_the_log_runs_and_logs_rows_with_shadows():
    table = logging_cost.measure(logging_cost.TINY)
    assert (table[["ratio", "p99 ms with", "rows logged", "shadow values"]] > 0).all(axis=None)
    assert not table["rows dropped"].any()


@pytest.mark.slow
def test_the_benchmark_of_replies_runs_and_its_contestants_agree(capsys):
    replies.main(tiny=True)
    report = capsys.readouterr().out
    for words in ("Arrow / an empty route", "JSON / an empty route", "predict", "NumPy / Arrow, float32"):
        assert words in report


@pytest.mark.slow
@pytest.mark.usefixtures("postgres_binaries")
def test_the_benchmark_of_replicas_runs_and_they_agree(capsys):
    replicas.main(tiny=True)
    report = capsys.readouterr().out
    for words in ("Start after 400 batches", "over a folder, 4 at a time", "min_position", "Erasing"):
        assert words in report

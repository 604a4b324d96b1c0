import pytest

from benchmarks import ingestion


@pytest.mark.slow
def test_the_benchmark_runs_at_a_tiny_size(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["ingestion", "--tiny"])
    ingestion.main()
    report = capsys.readouterr().out
    for words in ("JSON, 4 at a time", "Arrow, 1 at a time", "start from Parquet", "start from the state", "trim"):
        assert words in report

from benchmarks import serving


def test_the_benchmark_runs_at_a_tiny_size(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["serving", "--tiny"])
    serving.main()
    report = capsys.readouterr().out
    for words in ("ratio", "calls/s", "p50 ms", "p99 ms", "/score, JSON", "rollback"):
        assert words in report
    assert "NaN" not in report

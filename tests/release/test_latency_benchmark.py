import re

from benchmarks import release_latency


def test_it_runs_at_a_tiny_size(capsys):
    release_latency.main(["--tiny"])
    assert re.search(r"ratio\s+\d+\.\d+x", capsys.readouterr().out)

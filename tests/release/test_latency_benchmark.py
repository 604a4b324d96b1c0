import re

import pytest

from benchmarks import release_latency, release_many


def test_it_runs_at_a_tiny_size(capsys):
    release_latency.main(["--tiny"])
    assert re.search(r"ratio\s+\d+\.\d+x", capsys.readouterr().out)


@pytest.mark.slow
def test_every_way_of_releasing_many_gives_the_checks_of_one_by_one(capsys):
    release_many.main(tiny=True)
    assert capsys.readouterr().out.count("times as fast") == len(release_many.WAYS) + 2

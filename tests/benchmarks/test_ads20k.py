import numpy as np
import pytest

from benchmarks.ads20k import backfill, changes, footprint, live, notebook, scaling, score
from benchmarks.harness import require_agreement


@pytest.mark.parametrize(
    ("benchmark_module", "figure"),
    [
        (score, "NumPy / f3nb"),
        (backfill, "DuckDB / f3nb"),
        (scaling, "ten times"),
        (changes, "from scratch"),
        (live, "beside a backfill"),
        (footprint, "a later one"),
        (notebook, "a card on 5,000 events"),
    ],
)
def test_a_tiny_size_runs_and_agrees_with_its_peers(benchmark_module, figure, capsys):
    benchmark_module.main(tiny=True)
    assert figure in capsys.readouterr().out


@pytest.mark.parametrize("theirs", [[[1.1]], [[np.nan]], [[1.0], [1.0]]])
def test_disagreement_is_noticed(theirs):
    with pytest.raises(AssertionError, match="peer"):
        require_agreement(np.array([[1.0]]), np.array(theirs), "peer")

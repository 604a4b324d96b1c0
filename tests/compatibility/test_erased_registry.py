"""A registry from which rows were erased must open whole and go on working.

The files in v2_erased/ are never edited or made again, and are laid out as those in v1/. Its sample has lists, nested
fields and a column that no feature can read, and is every model's holdout. User 3 was erased from it, and then user 6.
The recorded values are those of rows that never had either, and the predictions are the libraries' own.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import f3nb as f3
from f3nb.release.store.blobs import get_blob
from f3nb.release.store.pruning import prune
from f3nb.release.store.samples import Sample
from tests.compatibility.reading import assert_values, restored, with_its_scikit_learn
from tests.release.helpers import ship

FOLDER = Path(__file__).parent / "v2_erased"
RECORDED = json.loads((FOLDER / "recorded.json").read_bytes())
*EARLIER_IDS, SAMPLE_ID = RECORDED["samples"]


@pytest.fixture
def registry(tmp_path):
    return restored(FOLDER, tmp_path / "registry.db")


def sample_of(registry):
    return Sample.from_blobs(registry.live("rate").sample, partial(get_blob, registry._database))


def test_its_sample_gives_the_recorded_values_and_the_rejection_quotes_no_row(registry):
    sample = sample_of(registry)
    assert_values(RECORDED, registry.plan(), sample.requests, sample.data)
    with pytest.raises(f3.F3Error, match="No feature could read the column 'grid'"):
        sample.data["users"].array("grid")
    (rejected,) = registry.history("wrong")
    assert rejected.reason == registry.transitions(rejected.id)[-1].reason == RECORDED["rejection"]


def test_the_samples_earlier_ids_lead_to_it_after_a_prune_and_another_erasure(registry):
    def sample_for(id):
        return registry.submit(f3.compile(f"on_{id}", registry.feature("rate")), sample=id).sample

    prune(registry._database, aggressive=True)
    assert [sample_for(id) for id in EARLIER_IDS] == [SAMPLE_ID] * 2
    assert (registry.erase(user=3), registry.erase(user=1)) == (0, 16 + 20 + 1)
    assert sample_for(SAMPLE_ID) == registry.live("rate").sample != SAMPLE_ID


@pytest.mark.parametrize("name", ["missing", "by_time", pytest.param("vectors", marks=with_its_scikit_learn(RECORDED))])
def test_its_models_predict(registry, name):
    sample = sample_of(registry)
    features = f3.Runtime(registry.plan(), sample.data).backfill(sample.requests)
    np.testing.assert_allclose(registry.model(name).predict(features), RECORDED["predictions"][name], rtol=1e-6)


@pytest.mark.slow
def test_its_ranker_judges_on_the_rows_that_are_left(registry):
    for name in ("vectors", "missing"):
        registry.remove_model(name)
    release = ship(registry, f3.compile("rate", 1 - registry.feature("rate")))
    assert (release.state, release.checks[-1].name) == ("rejected", "model by_time")
    assert release.checks[-1].figures["new_ndcg"] < release.checks[-1].figures["old_ndcg"]

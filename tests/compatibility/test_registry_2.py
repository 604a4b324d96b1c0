"""Samples of format 2, models with notes, and an export with model files must open whole and go on working.

The files in v2_registry/ are never edited or made again: if a test here fails, the code must change. They are laid out
as those in v1/, and made from its rows. The recorded predictions are the libraries' own. "rate" changed after the
models were added.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import f3nb as f3
from f3nb.export import read_export, read_exported_model
from f3nb.release.models.predictors import from_file
from f3nb.release.store.blobs import get_blob
from f3nb.release.store.pruning import prune
from f3nb.release.store.samples import Sample
from tests.compatibility.reading import assert_values, restored
from tests.release.helpers import ship

FOLDER = Path(__file__).parent / "v2_registry"
RECORDED = json.loads((FOLDER / "recorded.json").read_bytes())
SAMPLES, PREDICTIONS = RECORDED["samples"], RECORDED["predictions"]
ROWS = FOLDER.with_name("v1") / "data"
DATA = {name: ROWS / f"{name}.csv" for name in ("log", "ads")}


@pytest.fixture
def registry(tmp_path):
    return restored(FOLDER, tmp_path / "registry.db")


def features_of(plan):
    return f3.Runtime(plan, DATA).backfill(ROWS / "requests.csv")


def test_its_samples_and_models_outlive_a_prune(registry):
    assert prune(registry._database).samples == (SAMPLES["unused"],)
    sample = Sample.from_blobs(SAMPLES["default"], partial(get_blob, registry._database))
    assert (sample.time, sample.label) == ("ts", "clicked")
    assert_values(RECORDED, registry.plan(), sample.requests, sample.data)
    with pytest.raises(f3.F3Error, match="was pruned"):
        registry.submit(f3.compile("again", registry.feature("rate")), sample=SAMPLES["pruned"])
    features = features_of(registry.plan())
    for name, recorded in PREDICTIONS.items():
        np.testing.assert_allclose(registry.model(name).predict(features), recorded, rtol=1e-6, err_msg=name)
    assert registry.model("words").classes == ("buy", "click", "none")


def test_the_exports_models_predict_each_row_alone():
    snapshot = read_export(FOLDER / "export")
    features = features_of(snapshot.plan())
    for name, recorded in PREDICTIONS.items():
        file, rows = snapshot._model_files[name], features[list(snapshot.models[name])]
        predictor = from_file(file.format, read_exported_model(FOLDER / "export", file))
        alone = [predictor.predictions(rows.iloc[[row]])[0] for row in range(len(rows))]
        np.testing.assert_allclose(alone, recorded, rtol=1e-6, err_msg=name)


def test_its_models_still_judge_against_their_baselines(registry):
    rate = registry.feature("rate")
    release = ship(registry, f3.compile("rate", rate * 0.99999))
    figures = {check.name: check.figures for check in release.checks}
    assert release.state == "live"
    assert all("total_loss_change" in figures[f"model {name}"] for name in PREDICTIONS)
    assert "registered_ndcg" in figures["model ranks"]
    assert "would suffer" in ship(registry, f3.compile("rate", 1 - rate)).reason

"""What the first version stored must open whole, give the recorded values, and go on working.

The files in v1/ are never edited or made again: if a test here fails, the code must change. A new format gets a folder
of its own. `registry.sql` is a dump of a SQLite registry, less its blobs, which are the files in `blobs/`. Its sample
is the rows in `data/`, and `export/` is its export.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest

import f3nb as f3
from f3nb.export import read_export
from f3nb.release.registry import same_rows
from f3nb.release.store.blobs import get_blob
from f3nb.release.store.pruning import prune
from f3nb.release.store.samples import Sample
from tests.compatibility.reading import assert_values, record_of, restored, with_its_scikit_learn

V1 = Path(__file__).parent / "v1"
RECORDED = json.loads((V1 / "recorded.json").read_bytes())
REQUESTS = V1 / "data" / "requests.csv"
DATA = {name: V1 / "data" / f"{name}.csv" for name in ("log", "ads")}
LIVE = {release["feature"]: release["id"] for release in RECORDED["releases"] if release["state"] == "live"}

log = f3.events("log", DATA["log"], time="ts")
week = log.by("user").window("7d")


@pytest.fixture
def registry(tmp_path):
    return restored(V1, tmp_path / "registry.db")


def assert_recorded_values(plan, requests=REQUESTS, data=DATA):
    assert_values(RECORDED, plan, requests, data)


def ship(registry, name, expr):
    release = registry.submit(f3.compile(name, expr))
    registry.work()
    return registry.release(release.id)


def test_the_export_gives_the_recorded_values():
    assert_recorded_values(f3.load(V1 / "export"))
    snapshot = read_export(V1 / "export")
    assert snapshot.releases == LIVE
    assert snapshot.models == {name: tuple(model["features"]) for name, model in RECORDED["models"].items()}


def test_the_registry_gives_the_recorded_values_from_its_own_sample(registry):
    sample = Sample.from_blobs(registry.live("rate").sample, partial(get_blob, registry._database))
    assert (sample.time, sample.label) == ("ts", "clicked")
    assert_recorded_values(registry.plan(), sample.requests, sample.data)


def test_its_sample_is_known_when_stored_again_and_outlives_a_prune(registry):
    old, fetch = registry.live("rate").sample, partial(get_blob, registry._database)
    new = registry.set_sample(REQUESTS, DATA, label="clicked")
    assert (old == new, same_rows(registry, old, new)) == (False, True)
    changed = {**DATA, "log": f3.read(DATA["log"])[::-1]}
    assert not same_rows(registry, old, registry.store_sample(REQUESTS, changed, label="clicked"))
    assert old not in prune(registry._database).samples
    sample = Sample.from_blobs(old, fetch)
    assert_recorded_values(registry.plan(), sample.requests, sample.data)


def test_its_model_predicts_after_any_prune_and_joins_its_export(registry, tmp_path):
    prune(registry._database, aggressive=True)
    rates = RECORDED["values"]["rate"]
    assert registry.model("clicks").predict({"rate": rates}).tolist() == pytest.approx(rates)
    registry.export(folder := shutil.copytree(V1 / "export", tmp_path / "export"))
    assert read_export(folder)._model_files.keys() == RECORDED["models"].keys()


def test_the_registry_keeps_its_history_models_and_settings(registry):
    assert [record_of(registry, release) for release in registry.recent(100)[::-1]] == RECORDED["releases"]
    assert registry.plan(at=RECORDED["past"]["at"]).id == RECORDED["past"]["plan_id"]
    models = {
        model.name: {"features": list(model.features), "tolerances": model.tolerances} for model in registry.models()
    }
    assert models == RECORDED["models"]
    assert (registry.settings().min_hit_share, registry.settings().fail_on) == (0.25, ("leakage",))


def test_its_unfinished_releases_finish_and_its_model_still_judges(registry):
    unfinished = registry.queue()
    assert [(release.state, release.lane) for release in unfinished] == [
        ("validating", "standard"),
        ("queued", "model"),
    ]
    registry.work()
    assert [registry.release(release.id).state for release in unfinished] == ["live", "live"]
    assert registry.live("rate").checks[-1].name == "model clicks"
    assert "Model 'clicks' would suffer" in ship(registry, "rate", week.sum(log.clicked) / 100).reason
    new = ship(registry, "seen_again", week.count())
    assert new.state == "live"
    assert next(check for check in new.checks if check.name == "cost").figures["new_nodes"] == 0


def test_its_rollbacks_and_consumers_still_hold(registry):
    first, _, rolled_back, *_ = registry.history("rate")
    with pytest.raises(f3.F3Error, match="was rolled back"):
        registry.submit(rolled_back.config)
    assert registry.rollback("rate").id == first.id
    assert registry.rollback("seen").state == "live"
    with pytest.raises(f3.F3Error, match="consumed by 'prices'"):
        registry.retire("spend")
    registry.remove_model("prices")
    assert registry.retire("spend").state == "retired"


@with_its_scikit_learn(RECORDED)
def test_its_skops_model_still_judges(registry):
    assert "Model 'prices' would suffer" in ship(registry, "spend", week.sum(log.price) * -10).reason


def test_the_export_can_be_exported_over(registry, tmp_path):
    folder = shutil.copytree(V1 / "export", tmp_path / "export")
    (outgoing,) = folder.glob("rate.*.json")
    registry.rollback("rate")
    assert registry.export(folder).id == f3.load(folder).id != RECORDED["plan_id"]
    assert outgoing.exists()
    registry.retire("shop")
    assert registry.export(folder).id == f3.load(folder).id
    assert not outgoing.exists()

import pytest

import f3nb as f3
from tests.release.helpers import put_live
from tests.searching.shop import clicks, search

LOG = clicks()
SOURCE = f3.events("log", LOG, time="ts")


@pytest.fixture
def registry(tmp_path):
    registry = f3.Registry(tmp_path / "registry.db")
    registry.set_sample(LOG, {"log": LOG, "one": LOG, "two": LOG})
    return registry


def test_it_creates_no_registry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert search(LOG, "clicked", max_rounds=1).features
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("max_cost", [0, 20, 60])
def test_max_cost_is_a_hard_limit(max_cost):
    found = search(LOG, "clicked", max_cost=max_cost)
    assert found.report.added_cost.sum() <= max_cost
    assert found.report.python.str.contains("window").any() == (max_cost == 60)


def test_the_added_cost_is_what_a_release_is_charged(registry):
    found = search(LOG, "clicked", max_features=1)
    release = registry.submit(f3.compile("best", *found.features.values()))
    registry.work()
    (check,) = [it for it in registry.release(release.id).checks if it.name == "cost"]
    assert check.figures["added_cost"] == found.report.added_cost[0]


@pytest.mark.parametrize("copy", ["one", "two"])
def test_of_two_equal_features_the_one_beside_a_live_one_wins(registry, copy):
    sources = {name: f3.events(name, LOG, time="ts") for name in ("one", "two")}
    put_live(registry, f3.compile("seen", sources[copy].by("user_id").window().count()))
    found = search(LOG, "clicked", sources, registry=registry, max_features=1, max_rounds=None)
    assert found.report.python[0].lstrip("(\n ").startswith(copy)
    assert found.report.added_cost[0] < search(LOG, "clicked", max_features=1).report.added_cost[0]


def test_a_live_feature_is_free_and_keeps_its_name(registry, tmp_path, monkeypatch):
    (best,) = search(LOG, "clicked", max_features=1).features.values()
    put_live(registry, f3.compile("ctr", best))
    monkeypatch.setenv("F3NB_REGISTRY", str(tmp_path / "registry.db"))
    found = search(LOG, "clicked", max_cost=0)
    assert (found.report.feature[0], found.report.added_cost[0]) == ("ctr", 0)


def test_a_name_that_is_live_as_something_else_is_not_taken(registry):
    (name,) = search(LOG, "clicked", max_features=1).features
    put_live(registry, f3.compile(name, f3.request("price", float)))
    assert list(search(LOG, "clicked", max_features=1, registry=registry).features) == [f"{name}_2"]

import pytest

from tests.release.helpers import add_click_model, put_live, ship, version


def verdict(release):
    return release.state, next((check.status for check in release.checks if check.name == "ownership"), None)


@pytest.mark.parametrize(
    ("live", "new", "author", "status"),
    [
        ("ads", "ranking", "ranking", "warn"),
        ("ads", "", "ci", "warn"),
        ("ads", "ads", "ci", "pass"),
        ("ads", "ranking", "ads", "pass"),
        ("", "ranking", "ranking", None),
    ],
)
def test_only_its_owner_gives_a_feature_away(sqlite_registry, monkeypatch, live, new, author, status):
    put_live(sqlite_registry, version("a", owner=live))
    monkeypatch.setenv("F3NB_AUTHOR", author)
    release = sqlite_registry.submit(version("a", 2, owner=new))
    monkeypatch.setenv("F3NB_AUTHOR", live)  # Who runs the worker does not matter.
    sqlite_registry.work()
    release = sqlite_registry.release(release.id)
    assert verdict(release) == ("live", status)
    assert ("belongs to 'ads'" in release.reason) == (status == "warn")


def test_fail_on_makes_it_a_rejection_before_any_model_is_tested(registry):
    registry.configure(fail_on=["ownership"])
    put_live(registry, version("a", owner="ads"))
    add_click_model(registry, ["a"])
    release = ship(registry, version("a", 2, owner="ranking"))
    assert verdict(release) == ("rejected", "fail")
    assert release.checks[-1].name == "ownership"
    assert registry.live("a").config.owner == "ads"


def test_a_retired_features_name_is_free(sqlite_registry):
    put_live(sqlite_registry, version("a", owner="ads"))
    sqlite_registry.retire("a")
    assert verdict(ship(sqlite_registry, version("a", 2, owner="ranking"))) == ("live", None)

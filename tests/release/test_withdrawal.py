"""Rollback, retirement, cancelling, and the history that they leave."""

import datetime

import pytest

import f3nb as f3
from f3nb.release.histories import last_changed
from tests.release.helpers import add_click_model, live_nodes, log, path_of, put_live, states, version


def test_each_rollback_goes_one_further_back_and_touches_one_feature(registry):
    first, second, _, other = put_live(registry, version("a", 1), version("a", 2), version("a", 3), version("b"))
    registry.submit(version("b", 2))
    assert registry.rollback("a").id == second.id
    assert registry.rollback("a").id == first.id
    with pytest.raises(f3.F3Error, match="retire"):
        registry.rollback("a")
    assert states(registry, "a") == ["live", "rolled_back", "rolled_back"]
    assert states(registry, "b") == ["live", "queued"]
    assert dict(registry.plan().configs) == {"a": first.config, "b": other.config}


def test_rollback_to_a_chosen_release(registry):
    first, _, third, other = put_live(registry, version("a", 1), version("a", 2), version("a", 3), version("b"))
    unproven = registry.submit(version("a", 4))
    for target, message in [(other.id, "belongs to 'b'"), (unproven.id, "never live"), (999, "no release")]:
        with pytest.raises(f3.F3Error, match=message):
            registry.rollback("a", to=target)
    assert registry.release(unproven.id).state == "queued"
    assert registry.rollback("a", to=first.id).state == registry.rollback("a", to=str(first.id)).state == "live"
    assert states(registry, "a") == ["live", "rolled_back", "rolled_back", "cancelled"]
    with pytest.raises(f3.F3Error, match="force"):
        registry.submit(version("a", 2))
    assert registry.rollback("a", to=third).id == third.id


def test_retire_and_its_undoing(registry):
    (live,) = put_live(registry, version("a"))
    registry.submit(version("a", 2))
    assert registry.retire("a").state == registry.retire("a").state == "retired"
    assert (registry.plan().features, registry.live("a")) == ((), None)
    assert states(registry, "a") == ["retired", "cancelled"]
    assert registry.rollback("a").id == live.id
    with pytest.raises(f3.F3Error, match="Did you mean 'a'"):
        registry.retire("A")


def test_a_consumed_feature_neither_leaves_nor_changes_type(registry):
    put_live(registry, f3.compile("a", log.by("user").window("1d").last(log.ad)), version("a"))
    add_click_model(registry, ["a"])
    for call in (registry.retire, registry.rollback):
        with pytest.raises(f3.F3Error, match="consumed by 'clicks'"):
            call("a")
    registry.remove_model("clicks")
    assert registry.rollback("a").config.type == "int"


def test_cancel(registry):
    (live,) = put_live(registry, version("a"))
    waiting = registry.submit(version("b"))
    with pytest.raises(f3.F3Error, match=f"cancel release {waiting.id}"):
        registry.rollback("b")
    assert registry.cancel(waiting.id).state == registry.cancel(waiting.id).state == "cancelled"
    assert path_of(registry, waiting) == ["queued", "cancelled"]
    with pytest.raises(f3.F3Error, match="Roll the feature back"):
        registry.cancel(live.id)
    assert registry.counts() == {"live": 1, "cancelled": 1}


def test_the_history_says_who_when_and_why(registry, monkeypatch):
    monkeypatch.setenv("F3NB_AUTHOR", "author")
    _, second = put_live(registry, version("a", 1), version("a", 2))
    monkeypatch.setenv("F3NB_AUTHOR", "on call")
    registry.rollback("a", reason="Clicks fell.")
    steps = registry.transitions(second.id)
    assert (second.author, [step.actor for step in steps]) == ("author", ["author", "test", "test", "on call"])
    assert "Clicks fell." in steps[-1].reason
    assert second.submitted_at == steps[0].at < steps[-1].at <= datetime.datetime.now(datetime.UTC)


def test_a_rollback_brings_old_releases_back_among_the_last_changed(registry):
    first, second, other = put_live(registry, version("a", 1), version("a", 2), version("b"))
    registry.rollback("a")
    registry.submit(version("c"))
    assert [release.id for release in last_changed(registry, 20)] == [second.id, first.id, other.id]
    assert [release.id for release in last_changed(registry, 2)] == [second.id, first.id]


def test_the_plan_at_any_past_time(registry):
    seen = []
    for change in [
        lambda: None,
        lambda: put_live(registry, version("b", 1), version("a")),
        lambda: put_live(registry, version("b", 2)),
        lambda: registry.rollback("b"),
        lambda: registry.retire("a"),
    ]:
        change()
        seen.append((datetime.datetime.now(datetime.UTC), registry.plan().id))
    assert len({id for _, id in seen}) == 4
    for moment, id in seen:
        assert registry.plan(at=moment).id == registry.plan(at=moment.replace(tzinfo=None).isoformat()).id == id


def test_live_nodes_are_exactly_those_of_the_plan(registry):
    put_live(registry, version("a", 1), version("b", 1), version("a", 2), version("c", 3), version("b", 4))
    registry.rollback("a")
    registry.retire("c")
    assert live_nodes(registry) == {node.id for node in registry.plan().nodes}


def test_a_plain_rollback_never_restores_what_was_rolled_back(registry):
    first, second, third = put_live(registry, version("a", 1), version("a", 2), version("a", 3))
    registry.rollback("a", to=first.id)
    registry.rollback("a", to=third.id)
    assert states(registry, "a") == ["superseded", "rolled_back", "live"]
    assert registry.rollback("a").id == first.id
    put_live(registry, version("a", 4), version("a", 5))
    registry.rollback("a", to=second.id)
    assert states(registry, "a") == ["superseded", "live", *["rolled_back"] * 3]
    assert registry.rollback("a").id == first.id


def test_going_back_past_a_retired_release_rolls_it_back(registry):
    first, _ = put_live(registry, version("a", 1), version("a", 2))
    registry.retire("a")
    registry.rollback("a", to=first.id)
    with pytest.raises(f3.F3Error, match="force"):
        registry.submit(version("a", 2))

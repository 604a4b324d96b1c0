"""Shadows: checked like any release, beside the live version, and live only once they are promoted."""

import random
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from sqlalchemy import text, update

import f3nb as f3
from f3nb.release import Check, ConflictError, RegistryError, RolledBackError
from f3nb.release.store import schema
from f3nb.release.store.pruning import prune
from tests.release.helpers import (
    DATA,
    REQUESTS,
    add_click_model,
    live_nodes,
    path_of,
    put_live,
    put_shadow,
    queue_of,
    rate,
    ship,
    states,
    version,
    wave_through,
)

PROMOTED = ["queued", "validating", "shadow", "queued", "validating"]


def test_a_shadow_is_beside_the_live_version_until_it_is_promoted(registry):
    (live,) = put_live(registry, version("a"))
    nodes, revision = live_nodes(registry), registry.revision()
    shadow, new = put_shadow(registry, version("a", 2), version("new", 3))
    assert (shadow.state, shadow.shadow, registry.shadow("a"), registry.live("a")) == ("shadow", True, shadow, live)
    assert dict(registry.snapshot().shadows) == {"a": shadow.config, "new": new.config}
    assert registry.plan().configs == registry.plan(at="now").configs == {"a": live.config}
    assert live_nodes(registry) == nodes
    assert registry.revision() > revision

    assert registry.promote("a") == registry.promote("a") == registry.shadow("a")
    assert registry.snapshot().shadows["a"] == shadow.config
    before = pd.Timestamp.now("UTC")
    wave_through(registry)
    assert (registry.live("a").id, registry.live("a").shadow, registry.shadow("a")) == (shadow.id, False, None)
    assert path_of(registry, shadow) == [*PROMOTED, "live"]
    assert list(registry.snapshot().shadows) == ["new"]
    assert live_nodes(registry) == {node.id for node in shadow.config.nodes}
    assert registry.plan(at=before).configs == {"a": live.config}
    assert registry.rollback("a").id == live.id


def test_only_a_newer_shadow_that_passes_supersedes_the_older(sqlite_registry):
    registry = sqlite_registry
    first = ship(registry, version("a"), shadow=True)
    assert ship(registry, version("a", 2, expect={"max": 0}), shadow=True).state == "rejected"
    assert registry.shadow("a") == first
    ship(registry, version("a", 3), shadow=True)
    assert states(registry, "a") == ["superseded", "rejected", "shadow"]


def test_shadows_that_are_checked_together_stay_shadows_and_pay_for_their_own_work(sqlite_registry):
    registry, configs = sqlite_registry, [version(f"f{n}", n) for n in range(6)]
    registry.submit_many(configs, shadow=True)
    registry.work()
    assert (registry.counts(), live_nodes(registry)) == ({"shadow": 6}, set())
    registry.configure(max_added_cost=1)
    assert "cost" in ship(registry, version("twin", 1), shadow=True).reason.lower()


@pytest.mark.parametrize(
    ("number", "shadow", "given", "after"),
    [
        (1, True, 1, ["live", "shadow"]),
        (1, False, 1, ["live", "shadow"]),
        (2, True, 2, ["live", "shadow"]),
        (2, False, 2, ["superseded", "live"]),
        (3, True, 3, ["live", "superseded", "shadow"]),
        (3, False, 3, ["superseded", "shadow", "live"]),
    ],
)
def test_submitting_beside_a_shadow(sqlite_registry, number, shadow, given, after):
    registry = sqlite_registry
    put_live(registry, version("a", 1))
    put_shadow(registry, version("a", 2))
    for _ in range(2):
        assert registry.submit(version("a", number), shadow=shadow).id == given
    wave_through(registry)
    assert states(registry, "a") == after


@pytest.mark.parametrize(("first", "end"), [(True, "live"), (False, "shadow")])
def test_the_last_word_decides_where_a_waiting_version_goes(sqlite_registry, first, end):
    sqlite_registry.submit(version("a"), shadow=first)
    sqlite_registry.submit(version("a"), shadow=not first)
    wave_through(sqlite_registry)
    assert states(sqlite_registry, "a") == ["superseded", end]


@pytest.mark.slow
def test_promotion_faces_a_model_that_was_added_since(sqlite_registry):
    registry = sqlite_registry
    (live,) = put_live(registry, version("a"))
    shadow = ship(registry, f3.compile("a", 1 - rate()), shadow=True)
    add_click_model(registry, ["a"])
    assert (shadow.state, registry.promote("a").lane) == ("shadow", "model")
    registry.work()
    assert "would suffer" in registry.release(shadow.id).reason
    assert path_of(registry, shadow) == [*PROMOTED, "rejected"]
    assert (registry.live("a"), registry.snapshot().shadows) == (live, {})


def test_promotion_is_tested_against_what_is_live_by_then(sqlite_registry):
    registry = sqlite_registry
    put_live(registry, version("a"), version("b"))
    add_click_model(registry, ["a", "b"])
    put_shadow(registry, version("a", 2))
    newer = put_live(registry, version("a", 3), version("b", 4))
    registry.promote("a")
    (test,) = queue_of(registry).claim("model", "test", 60).model_tests
    assert test.computations == tuple((each.feature, each.config.id) for each in newer)


@pytest.mark.parametrize("displace", [lambda it: it.submit(version("a", 4)), lambda it: it.rollback("a")])
def test_a_displaced_promotion_is_a_shadow_again(registry, displace):
    put_live(registry, version("a", 1), version("a", 2))
    (shadow,) = put_shadow(registry, version("a", 3))
    registry.promote("a")
    claim = queue_of(registry).claim("standard", "test", 60)
    displace(registry)
    assert queue_of(registry).finish(claim, []) is None
    assert (registry.shadow("a").shadow, path_of(registry, shadow)) == (True, [*PROMOTED, "shadow"])
    assert "promotion was called off" in registry.shadow("a").reason


@pytest.mark.parametrize("promoted", [False, True])
@pytest.mark.parametrize("end", [lambda it: it.cancel(2), lambda it: it.retire("a")])
def test_cancel_and_retire_end_a_shadow(sqlite_registry, end, promoted):
    registry = sqlite_registry
    put_live(registry, version("a"))
    put_shadow(registry, version("a", 2))
    if promoted:
        registry.promote("a")
    end(registry)
    assert (registry.release(2).state, registry.snapshot().shadows) == ("cancelled", {})
    with pytest.raises(f3.F3Error, match="no shadow to promote"):
        registry.promote("a")


def test_a_rollback_ends_only_a_shadow_that_it_restores_or_withdraws(sqlite_registry):
    registry = sqlite_registry
    shadows = {"restored": version("restored", 1), "withdrawn": version("withdrawn", 2, description="New words.")}
    for name, config in (shadows | {"other": version("other", 3)}).items():
        put_live(registry, version(name, 1), version(name, 2))
        put_shadow(registry, config)
        registry.rollback(name)
    assert [states(registry, name)[-1] for name in [*shadows, "other"]] == ["superseded", "cancelled", "shadow"]
    with pytest.raises(RolledBackError):
        registry.submit(version("other", 2), shadow=True)


def test_rollbacks_follow_the_order_of_going_live(registry):
    put_live(registry, version("a", 1))
    put_shadow(registry, version("a", 2))
    put_live(registry, version("a", 3))
    registry.promote("a")
    wave_through(registry)
    assert registry.rollback("a").id == 3
    assert states(registry, "a") == ["superseded", "rolled_back", "live"]
    registry.retire("a")
    registry.rollback("a", to=2)
    registry.retire("a")
    assert [registry.rollback("a").id for _ in range(3)] == [2, 3, 1]


def test_promote_refuses_what_its_caller_did_not_see(sqlite_registry):
    registry = sqlite_registry
    put_live(registry, version("a", 1))
    put_shadow(registry, version("a", 2), version("a", 3))
    with pytest.raises(ConflictError, match="You saw nothing live"):
        registry.promote("a", expected=0)
    with pytest.raises(ConflictError, match="Release 2 is superseded, and its shadow is release 3"):
        registry.promote("a", expected=1, expected_shadow=2)
    waiting = registry.submit(version("a", 4))
    with pytest.raises(ConflictError, match=r"release 4, by .*, is queued"):
        registry.promote("a")
    registry.cancel(waiting.id)
    assert registry.promote("a", expected=1, expected_shadow=3).state == "queued"


def test_mistakes_name_the_fix(sqlite_registry):
    registry = sqlite_registry
    registry.submit(version("clicks"), shadow=True)
    with pytest.raises(f3.F3Error, match="Wait for release 1"):
        registry.promote("clicks")
    wave_through(registry)
    with pytest.raises(f3.F3Error, match="'clicks'"):
        registry.promote("click")
    with pytest.raises(f3.F3Error, match="cancel release 1"):
        registry.retire("clicks")
    with pytest.raises(f3.F3Error, match="never live"):
        registry.rollback("clicks", to=put_live(registry, version("clicks", 2))[0].id - 1)
    with pytest.raises(f3.F3Error, match="shadow must be True or False"):
        registry.submit(version("b"), shadow="no")


def test_the_database_refuses_a_second_shadow_and_a_live_one_that_was_not_promoted(registry):
    put_shadow(registry, version("a", 1), version("a", 2))
    registry.submit(version("b"), shadow=True)
    for change in ("state = 'shadow' WHERE id = 1", "state = 'live' WHERE id = 3"):
        with pytest.raises(RegistryError, match="constraint"), registry._database.writing() as connection:
            connection.execute(text(f"UPDATE f3nb_releases SET {change}"))


def test_a_shadow_that_cannot_be_loaded_is_left_out(sqlite_registry):
    put_live(sqlite_registry, version("a"))
    bad, _ = put_shadow(sqlite_registry, version("a", 2), version("b"))
    with sqlite_registry._database.writing() as connection:
        connection.execute(update(schema.configs).where(schema.configs.c.digest == bad.digest).values(json="{}"))
    snapshot = sqlite_registry.snapshot()
    assert (list(snapshot.shadows), snapshot.failures, snapshot.plan().features) == (["b"], {}, ("a",))


def test_a_shadows_sample_outlives_a_prune_and_loses_erased_rows(sqlite_registry):
    registry = sqlite_registry
    shadow = ship(registry, version("a"), shadow=True, sample=registry.store_sample(REQUESTS[:50], DATA))
    assert prune(registry._database, aggressive=True).kept_bytes["shadow"] > 0
    registry.erase(user=int(user := REQUESTS["user"].iloc[0]))
    registry.promote("a")
    registry.work()
    rows = next(check.figures["rows"] for check in registry.live("a").checks if check.name == "runs")
    assert (registry.live("a").id, rows) == (shadow.id, (REQUESTS["user"][:50] != user).sum())


@pytest.mark.slow
def test_racing_changes_put_no_shadow_live_unasked(registry, location):
    configs = [version("a", number) for number in range(5)]

    def act(seed):
        own, choice = f3.Registry(location), random.Random(seed).choice
        queue = queue_of(own)

        def work():
            if claim := queue.claim("standard", "test", 60):
                queue.finish(claim, [Check("runs", choice(["pass"] * 5 + ["fail"]), "As the test says.")])

        steps = [lambda: own.submit(choice(configs), shadow=choice([True, True, False]), force=True), work] * 3
        steps += [lambda: own.promote("a")] * 4 + [work] * 5
        steps += [lambda: own.cancel(own.shadow("a")), lambda: choice([own.rollback] * 3 + [own.retire])("a")]
        for _ in range(250):
            try:
                choice(steps)()
            except f3.F3Error as refusal:
                if isinstance(refusal, RegistryError):
                    raise
            snapshot = own.snapshot()
            assert not snapshot.shadows or snapshot.shadows != snapshot.configs

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(act, range(4), timeout=120))
    promoted = 0
    for release in registry.history("a"):
        steps = registry.transitions(release.id)
        assert steps[-1].state == release.state
        if steps[0].reason == "Submitted as a shadow." and "live" in (path := [step.state for step in steps]):
            assert path[path.index("live") - 3 : path.index("live")] == PROMOTED[2:]
            promoted += 1
    assert promoted
    assert live_nodes(registry) == {node.id for node in registry.plan().nodes}

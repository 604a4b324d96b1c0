"""Changes that name the releases which their caller saw."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import f3nb as f3
from f3nb.release.records import ConflictError
from tests.release.helpers import put_live, queue_of, states, version


@pytest.fixture(params=["submit", "rollback"])
def change(request, registry):
    if request.param == "submit":
        return lambda **seen: registry.submit(version("a", 9), **seen)
    return lambda **seen: registry.rollback("a", **seen)


def refusal(registry, change, **seen):
    before = registry.history("a"), registry.revision()
    with pytest.raises(ConflictError) as caught:
        change(**seen)
    assert (registry.history("a"), registry.revision()) == before
    return str(caught.value)


def test_a_refusal_says_what_changed_and_who_changed_it(registry, change, monkeypatch):
    put_live(registry, version("a", 1), version("a", 2))
    monkeypatch.setenv("F3NB_AUTHOR", "colleague")
    put_live(registry, version("a", 3))
    assert "You saw release 2 live. Release 3, by colleague, is live since" in refusal(registry, change, expected=2)
    assert "You saw nothing live" in refusal(registry, change, expected=0)
    monkeypatch.setenv("F3NB_AUTHOR", "on call")
    registry.rollback("a")
    assert "Release 2 is live: on call rolled back to it" in refusal(registry, change, expected=3)
    registry.retire("a")
    assert "Nothing is live: on call retired release 2" in refusal(registry, change, expected=2)
    assert change(expected=0).state in ("queued", "live")


def test_an_unfinished_release_is_displaced_only_if_it_was_seen(registry, change, monkeypatch):
    _, live = put_live(registry, version("a", 1), version("a", 2))
    seen = registry.submit(version("a", 3))
    monkeypatch.setenv("F3NB_AUTHOR", "colleague")
    newer = registry.submit(version("a", 4))
    assert "colleague submitted another version" in registry.release(seen.id).reason
    for id in (0, seen.id):
        assert "Release 4, by colleague, is queued" in refusal(registry, change, expected=live.id, expected_queued=id)
    change(expected=live, expected_queued=newer)
    assert registry.release(newer.id).state in ("superseded", "cancelled")


def test_an_unfinished_release_that_has_left_is_no_conflict_unless_it_went_live(registry, change):
    put_live(registry, version("a", 1), version("a", 2), version("a", 3))
    assert "Release 3, by" in refusal(registry, change, expected=2, expected_queued=3)
    left = registry.cancel(registry.submit(version("a", 4)).id)
    assert change(expected=3, expected_queued=left.id).state in ("queued", "live")


@pytest.mark.parametrize("expected", [True, False, -1, 1.5, "live", 99, 2**70])
def test_what_is_not_a_release_cannot_be_expected(sqlite_registry, expected):
    put_live(sqlite_registry, version("a"))
    with pytest.raises(f3.F3Error, match="There is no release"):
        sqlite_registry.submit(version("a", 2), expected=expected)


def test_of_many_who_saw_the_same_release_one_rolls_it_back(registry):
    *_, live = put_live(registry, *[version("a", number) for number in range(5)])
    together = threading.Barrier(4, timeout=60)

    def roll_back():
        together.wait()
        registry.rollback("a", expected=live.id)

    with ThreadPoolExecutor(4) as pool:
        errors = [each.exception(120) for each in [pool.submit(roll_back) for _ in range(4)]]
    assert sorted(type(error).__name__ for error in errors) == [*["ConflictError"] * 3, "NoneType"]
    assert states(registry, "a")[-3:] == ["superseded", "live", "rolled_back"]


def test_a_lane_is_unattended_while_no_worker_holds_a_lease_in_it(registry):
    queue = queue_of(registry)
    assert not queue.unattended()
    registry.submit_many([version("a"), version("b")])
    assert queue.unattended() == {"standard"}
    claim = queue.claim("standard", "a worker", 600)
    assert not queue.unattended()
    queue.renew(claim, 0)
    assert queue.unattended() == {"standard"}

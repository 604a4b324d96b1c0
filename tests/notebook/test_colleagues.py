"""A notebook beside a colleague who uses the same registry."""

import re

import pytest

import f3nb as f3
from tests.notebook.colleagues import JOIN, Team, body, old_button, release_tab
from tests.release.helpers import queue_of, states


@pytest.mark.parametrize("goes_live", [True, False])
@pytest.mark.parametrize(
    ("view", "label"),
    [
        (1, "Roll back"),
        (1, "Make live again"),
        (1, "Queue again"),
        (9, "Queue"),
        (0, "Roll back"),
        (0, "Make live again"),
    ],
)
def test_an_old_button_undoes_nothing_and_says_what_changed(notebook, team, view, label, goes_live):
    team.ship(1, 2, author="me")
    notebook.run(JOIN)
    page = release_tab(notebook, view) if view else notebook.open("%f3board")
    press = old_button(page, label)
    (team.ship if goes_live else team.queue)(3)
    with team.untouched():
        assert f"Release 3, by colleague, is {'live' if goes_live else 'queued'}" in press()
    assert "f3-problem" in page.panel.notice
    assert "#3 by colleague" in page.text
    page.press(label)
    assert states(team.registry, "n")[2:] not in (["live"], ["queued"])


def test_a_first_release_does_not_land_on_one_that_was_not_seen(notebook, team):
    notebook.run(JOIN)
    press = old_button(release_tab(notebook, 1), "Queue")
    team.ship(2)
    with team.untouched():
        assert "You saw nothing live" in press()


def test_views_of_another_registry_do_not_act(notebook, team, monkeypatch, tmp_path):
    other = Team(monkeypatch, "other.db")
    for each in (team, other):
        each.ship(1, 2)
        each.queue(3)
    notebook.run(JOIN)
    board, card = notebook.open("%f3board"), release_tab(notebook, 9)
    presses = [old_button(board, label) for label in ("Cancel", "Roll back", "Export")] + [old_button(card, "Queue")]
    notebook.run("%f3registry other.db --no-worker")
    for page in (board, card):
        page.wait_for("has since chosen the registry other.db")
        assert "f3-button" not in page.html
    assert "Releases team.db" in board.text
    with team.untouched(), other.untouched():
        for press in presses:
            assert "Run its cell again" in press()
    assert not (tmp_path / "out").exists()


def test_views_go_on_following_after_a_reload_and_after_an_error(notebook, team, monkeypatch):
    notebook.run(JOIN)
    board, errors = notebook.open("%f3board"), [RuntimeError("Not a user's mistake.")]
    notebook.run(f"%reload_ext f3nb\n{JOIN}")
    stamp = notebook.magics.state.stamp

    def failing_once():
        if errors:
            raise errors.pop()
        return stamp()

    monkeypatch.setattr(notebook.magics.state, "stamp", failing_once)
    for days in (1, 2):
        team.ship(days)
        board.wait_for(f"#{days} ● live")
    assert "Release 1 is live" in board.press("Roll back")


@pytest.mark.parametrize("line", ["%f3rollback n --to 1", "%f3rollback n"])
@pytest.mark.parametrize("drafts", [(), (1,), (2,)])
def test_a_rollback_is_not_repeated(team, run_all, line, drafts):
    team.ship(1, 2)
    assert "Release 1 is live" in run_all(*drafts, line)
    for change in (lambda: None, lambda: team.queue(3), team.work):
        change()
        with team.untouched():
            said = run_all(*drafts, line)
    assert "Release 3, by colleague, stays live. To go back anyway, add --force --expected 3" in said
    assert "Release 1 is live" in run_all(*drafts, f"{line} --force --expected 3")
    team.ship(4)
    with team.untouched():
        assert "You saw release 3 live" in run_all(*drafts, f"{line} --force --expected 3")


def test_a_rollback_that_found_its_release_live_is_not_repeated_either(team, run_all):
    team.ship(1)
    team.queue(2)
    assert "release 2 is cancelled" in run_all("%f3rollback n --to 1")
    team.ship(3)
    with team.untouched():
        run_all("%f3rollback n --to 1")


def test_each_new_version_of_the_notebook_can_be_rolled_back_once(team, run_all):
    team.ship(1)
    for days in (2, 3):
        assert "Release 1 is live" in run_all(days, "%f3queue n", team.work, "%f3rollback n")
    for bring_back in (lambda: team.ship(3, force=True), lambda: team.registry.rollback("n", to=3)):
        bring_back()
        with team.untouched():
            assert "not rolled back" in run_all(3, "%f3queue n", team.work, "%f3rollback n")


def test_a_cancelled_release_stays_cancelled(team, run_all):
    run_all(1, "%f3queue n")
    team.registry.cancel(1)
    with team.untouched():
        assert "was cancelled. Cancelled by me. To queue it anyway, add --force" in run_all(1, "%f3queue n")
    assert "release 2 is queued" in run_all(1, "%f3queue n --force")


@pytest.mark.parametrize("edit", [" --owner ads", '\n"Reworded."'])
def test_rewording_an_old_version_does_not_bring_it_back_but_amends_the_live_one(team, run_all, edit):
    team.ship(1, author="me")
    team.ship(2)
    with team.untouched():
        assert "(release 1) was superseded" in run_all(f"%%f3feature n{edit}\n{body(1)}", "%f3queue n")
    assert "release 3 is queued" in run_all(f"%%f3feature n{edit}\n{body(2)}", "%f3queue n")


@pytest.mark.parametrize("magic", ["%f3queue", "%f3rollback"])
def test_the_line_beside_a_button_has_its_guards(notebook, team, magic):
    team.ship(1, 2)
    notebook.run(JOIN)
    line = re.search(rf"{magic} n( --[\w-]+| \d+)+", release_tab(notebook, 1).text)[0]
    waiting = team.queue(3)
    with team.untouched():
        assert "Release 3, by colleague, is queued" in notebook.run(line)
    team.registry.cancel(waiting.id)
    assert re.search("release 4 is queued|Release 1 is live", notebook.run(line))


def test_a_colleagues_waiting_release_is_displaced_only_by_force(team, run_all):
    run_all(1, "%f3queue n")
    assert "displaces release 1, by me" in run_all(2, "%f3queue n")
    team.queue(3)
    with team.untouched():
        assert "colleague submitted another version" in run_all(2, "%f3queue n")
        assert "would displace release 3, by colleague" in run_all(4, "%f3queue n")
        assert "You saw release 1 live. Nothing is live" in run_all(4, "%f3queue n --force --expected 1")
    assert "displaces release 3, by colleague" in run_all(4, "%f3queue n --force --expected 0")


def test_a_rejected_version_is_not_tried_on_new_rows_once_another_came_after_it(team, run_all):
    run_all(1, "%f3queue n", lambda: team.work("fail"))
    assert "release 2 is queued" in run_all("%f3sample requests", 1, "%f3queue n")
    team.work("fail")
    team.queue(2, author="me")  # As where everyone has the same login name.
    for change in (lambda: None, team.work):
        change()
        with team.untouched():
            assert "release 3, by me" in run_all("%f3sample requests --rows 9", 1, "%f3queue n")


@pytest.mark.parametrize("has_released", [False, True])
def test_a_mistyped_registry_takes_no_feature_out_of_an_export(notebook, team, monkeypatch, has_released):
    team.ship(1)
    team.registry.submit(f3.compile("theirs", f3.request("user", int)))
    team.work()
    notebook.run(f"{JOIN}\n%f3export out")
    notebook.run("%f3registry taem.db --no-worker")
    if has_released:
        Team(monkeypatch, "taem.db").ship(2)
    for refusal in (notebook.mistake("%f3export out"), notebook.open("%f3board").press("Export", folder="out")):
        assert "theirs. The export is unchanged" in refusal
    assert f3.load("out").id == team.registry.plan().id
    team.registry.retire("theirs")
    assert "Exported 1 live feature" in notebook.run(f"{JOIN}\n%f3export out")


def test_the_board_shows_an_old_features_rollback_and_what_is_live(notebook, team):
    team.ship(1, 2)
    for number in range(20):
        team.registry.submit(f3.compile(f"other_{number}", f3.request("user", int)))
        team.work()
    team.registry.rollback("n", reason="Clicks fell.")
    notebook.run(JOIN)
    board = notebook.open("%f3board")
    assert re.search(
        r"changes #2 ↺ rolled back n \w+ me: Rolled back to release 1. Clicks fell. #1 is live", board.text
    )
    assert re.search(r"#1 ● live n \w+ me: Restored by a rollback", board.text)
    assert "Clicks fell. Release 1 is live.\n  n: release 1 is live. Restored" in notebook.displayed[0]["text/plain"]
    assert "other_0" not in board.text
    assert "other_0" in board.press("and 7 more")


def test_views_say_when_no_worker_has_a_release_or_its_worker_has_died(notebook, team):
    notebook.run(JOIN)
    board, card = notebook.open("%f3board"), release_tab(notebook, 1)
    hint = "start one: f3nb worker --registry team.db"
    assert hint not in board.text
    assert hint in card.press("Queue")
    board.wait_for(hint)
    claim = queue_of(team.registry).claim("standard", "worker", 600)
    for page in (board, card):
        page.wait_for("validating")
        assert hint not in page.text
    queue_of(team.registry).renew(claim, 0)
    for page in (board, card):
        page.wait_for(hint)

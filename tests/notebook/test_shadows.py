"""Shadows from a notebook: `%f3queue --shadow`, and the buttons of the card and the board."""

import pytest

from tests.notebook.colleagues import JOIN, body, old_button, release_tab
from tests.release.helpers import states

SHADOW, LIVE = "%f3queue n --shadow", "%f3queue n"


def test_a_notebook_that_shadows_and_then_promotes_can_be_run_again(team, run_all):
    team.ship(1)
    assert "n: release 2 is queued in the standard lane, as a shadow." in run_all(2, SHADOW)
    team.work()
    with team.untouched():
        assert run_all(2, SHADOW) == "n: release 2 is the shadow.\n"
    assert "n: this promotes its shadow." in run_all(2, SHADOW, LIVE)
    for _ in range(2):
        with team.untouched():
            run_all(2, SHADOW, LIVE)
        team.work()
    assert states(team.registry, "n") == ["superseded", "live"]


def test_a_version_that_was_queued_to_go_live_by_mistake_can_still_be_a_shadow(team, run_all):
    assert "this displaces release 1" in run_all(1, LIVE, SHADOW)
    team.work()
    assert states(team.registry, "n") == ["superseded", "shadow"]


@pytest.mark.parametrize(
    ("meanwhile", "cells", "why"),
    [
        (lambda team: team.ship(4), [3, LIVE], "release 4, by colleague, went live after"),
        (lambda team: team.queue(4), [3, LIVE], "displace release 4, by colleague"),
        (lambda team: (team.registry.promote("n"), team.registry.rollback("n")), [3, LIVE], "was promoted before"),
        (lambda team: team.registry.cancel(3), [3, SHADOW], "was cancelled"),
        (lambda team: team.ship(4, shadow=True), [5, SHADOW], "replace release 4, by colleague, as the shadow"),
    ],
)
def test_a_line_undoes_nothing_that_came_after_its_shadow(team, run_all, meanwhile, cells, why):
    team.ship(1, 2)
    run_all(3, SHADOW, team.work)
    meanwhile(team)
    with team.untouched():
        assert why in run_all(*cells)
    assert "is queued" in run_all(cells[0], f"{cells[1]} --force")


def test_the_card_queues_a_shadow_and_the_board_promotes_it(team, notebook):
    team.ship(1)
    notebook.run(JOIN)
    card = release_tab(notebook, 2)
    assert "%f3queue n --shadow" in card.text
    card.press("Queue as shadow", priority="3")
    team.work()
    card.wait_for("Release 2 is the shadow.")
    assert 'promote("n", expected=1, expected_shadow=2)' in card.text
    assert "#2 is its shadow" in notebook.open("%f3catalog").text
    board = notebook.open("%f3board")
    assert "1 live feature, 1 shadow, 0 in the queue" in board.text
    assert board.html.count('data-key="2"') == 1
    assert "promoted, priority 3" in board.press("Promote")
    team.work()
    assert states(team.registry, "n") == ["superseded", "live"]


def test_the_card_cancels_its_shadow(team, notebook):
    team.ship(1, shadow=True)
    notebook.run(JOIN)
    assert "release 1 is cancelled" in release_tab(notebook, 1).press("Cancel")


@pytest.mark.parametrize("label", ["Promote", "Queue as shadow"])
@pytest.mark.parametrize("shadow", [True, False])
def test_a_late_click_undoes_nothing_unseen(team, notebook, label, shadow):
    team.ship(1)
    team.ship(2, shadow=True)
    notebook.run(JOIN)
    click = old_button(release_tab(notebook, 3), label)
    team.ship(4, shadow=shadow)
    with team.untouched():
        assert "has changed since you saw it" in click()


def test_a_family_does_not_promote_its_shadows_by_its_queue_button(team, notebook):
    notebook.run(JOIN)
    family = notebook.card("f", f"{{'a': {body(1)}, 'b': {body(2)}}}")
    notebook.run("%f3queue f_a --shadow")
    team.work()
    family.wait_for("1 shadow")
    family.press("Queue 1")
    assert (states(team.registry, "f_a"), states(team.registry, "f_b")) == (["shadow"], ["queued"])

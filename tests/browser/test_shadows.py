import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, tab

SETUP = """
import f3nb as f3
from f3nb.demo import ads
%load_ext f3nb
%f3registry shadows.db
rows = ads.generate(5_000).requests
clicks = f3.events("clicks", rows, time="ts")
%f3sample rows
"""
FEATURE = '%%f3feature seen\nclicks.by("user_id").window("{}").count()'


@pytest.mark.slow
def test_a_shadow_is_queued_on_its_card_and_promoted_on_the_board(lab):
    lab.create("shadows.ipynb", [SETUP, FEATURE.format("1d"), "%f3queue seen --wait", "%f3board"])
    for cell in range(3):
        lab.run(cell)
    card = lab.panel(1, FEATURE.format("2d"))
    tab(card, "Release")
    press(card, "Queue as shadow")
    expect(card).to_contain_text("Release 2 is the shadow.")

    board = lab.panel(3)
    expect(board).to_contain_text("1 live feature, 1 shadow")
    board.locator(".f3-badge.f3-shadow").first.click()
    press(board, "Promote")
    expect(card.locator(".f3-title .f3-badge").first).to_contain_text("live")
    expect(board).to_contain_text("1 live feature, 0 in the queue")
    lab.close()

"""A card whose browser stalls, or whose kernel is busy or gone."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, tab

pytestmark = pytest.mark.slow

SETUP = """
import os, pathlib, time
import f3nb as f3
%load_ext f3nb
log = f3.events("log", {"user": [1, 1], "ts": ["2026-01-01", "2026-01-02"]}, time="ts")
"""
FEATURE = '%%f3feature seen\nlog.by("user").window("7d").count()'
STALL_ONCE = """() => {
    const original = URL.createObjectURL;
    URL.createObjectURL = blob => {
        URL.createObjectURL = original;
        for (const end = performance.now() + 2300; performance.now() < end; );
        window.stalled = true;
        return original(blob);
    };
}"""
LOSE_A_CLICK = """() => {
    const original = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) {
        const text = typeof data === "string" ? data : new TextDecoder().decode(data);
        if (!text.includes('"action"')) return original.call(this, data);
        WebSocket.prototype.send = original;
    };
}"""
RECONNECT = "notebook.sessionContext.session.kernel.reconnect()"
# Through a second connection, as another tab would.
RESTART_UNSEEN = "notebook.sessionContext.session.kernel.clone().restart()"
# Holding the lock keeps clicks waiting even where they have a subshell of their own.
BUSY = """
magics, exports = get_ipython().meta["f3nb"], []
f3.Registry.export, export = lambda *arguments: exports.append(1) or export(*arguments), f3.Registry.export
with magics.state.lock:
    print("holding")
    while not pathlib.Path("free").exists():
        time.sleep(0.05)
"""


@pytest.fixture
def name(lab, request):
    name = f"{request.node.name}.ipynb"
    lab.create(name, [SETUP, FEATURE, "", "", ""])
    lab.run(0)
    yield name
    lab.close()


def shows_the_saved_view(cell, why):
    expect(cell.locator(".f3-why-saved")).to_contain_text(why)
    expect(cell.get_by_alt_text("The graph of computations")).to_be_visible()
    expect(cell.locator(".f3-live-panel")).to_have_count(0)


def test_a_card_answers_after_a_stall_and_a_reload_and_says_when_its_kernel_has_gone(lab, name):
    lab.page.evaluate(STALL_ONCE)
    tab(lab.panel(1), "Cost")
    assert lab.page.evaluate("window.stalled")

    lab.reload(name)
    card = lab.cell(1).locator(".f3-live-panel")
    tab(card, "Test")

    lab.page.evaluate(LOSE_A_CLICK)
    card.get_by_role("tab", name="Release").click()
    expect(card.locator(".f3-wait")).to_be_visible()
    lab.page.evaluate(RECONNECT)
    expect(card).to_contain_text("%f3queue seen")

    lab.page.evaluate("notebook.sessionContext.restartKernel()")
    shows_the_saved_view(lab.cell(1), "Its kernel was restarted")
    lab.reload(name)
    shows_the_saved_view(lab.cell(1), "No kernel answers")

    lab.run(0)
    tab(lab.panel(1), "Cost")
    lab.page.evaluate("notebook.sessionContext.shutdown()")
    shows_the_saved_view(lab.cell(1), "Its kernel has stopped")


def test_a_card_finds_out_that_its_kernel_was_restarted_from_elsewhere(lab, name):
    card = lab.panel(1)
    tab(card, "Cost")
    lab.page.evaluate(RESTART_UNSEEN)
    card.get_by_role("tab", name="Test").click()
    shows_the_saved_view(lab.cell(1), "Its kernel was restarted")


def test_clicks_wait_for_a_busy_kernel_and_count_once_unless_it_dies(lab, name):
    card = lab.panel(1)
    board = lab.panel(2, "%f3queue seen --wait\n%f3board")
    lab.start_cell(3, BUSY)
    expect(lab.cell(3).locator(".jp-OutputArea")).to_contain_text("holding")
    press(board, "Export")
    expect(board).to_contain_text("The kernel is busy")
    press(board, "Export")
    lab.page.evaluate(RECONNECT)
    (lab.folder / "free").touch()
    expect(board).to_contain_text("Exported 1 live feature")
    expect(board).not_to_contain_text("The kernel is busy")
    expect(board).not_to_have_attribute("aria-busy", "true")
    tab(card, "Cost")
    expect(lab.run(4, "exports").locator(".jp-OutputArea-output")).to_have_text("[1]")

    (lab.folder / "free").unlink()
    lab.start_cell(3, BUSY + "    os._exit(1)")
    expect(lab.cell(3).locator(".jp-OutputArea")).to_contain_text("holding")
    card.get_by_role("tab", name="Test").click()
    expect(card).to_contain_text("The kernel is busy")
    (lab.folder / "free").touch()
    shows_the_saved_view(lab.cell(1), "Your last click got no answer")

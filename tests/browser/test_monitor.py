import nbformat
import pytest
from playwright.sync_api import expect

from tests.auditing import world
from tests.auditing.world import FAULT, SALES
from tests.browser.lab import press, tab
from tests.notebook import monitored
from tests.notebook.monitored import DECLARE, IN_CENTS, LATE, NO_USER, SETUP
from tests.release.helpers import states

pytestmark = pytest.mark.slow
TUTORIAL = "06_monitoring.ipynb"
# What the server got, the offline data, and the titles of the entries.
PLANTED = {
    "steady": ({}, "SALES", []),
    "stalled": ({"sales": SALES[SALES["ts"] < FAULT]}, "SALES", ["sales stalled"]),
    "late": ({"arrivals": LATE}, "SALES", ["sales has rows that arrive late"]),
    "null": ({"sales": NO_USER}, "NO_USER", ["sales.user changed its share of nulls"]),
    "unit": ({"sales": IN_CENTS}, "IN_CENTS", ["sales.price changed its unit"]),
}


def test_each_planted_fault_is_shown_with_its_cause(lab):
    registry = monitored.release(lab.folder, shadows=False)
    lab.create("faults.ipynb", [SETUP, ""])
    lab.run(0)
    for name, (served, offline, titles) in PLANTED.items():
        world.serve(lab.folder / name, registry, requests=world.REQUESTS[::3], **served)
        view = lab.panel(1, f"{DECLARE.format(offline)}\n%f3monitor {name}")
        expect(view.locator(".f3-head")).to_contain_text(f"%f3monitor {name}")
        assert view.locator(".f3-entry > .f3-title > b").all_inner_texts() == titles
        assert ("all is well" in view.inner_text()) == (not titles)
        if titles:
            press(view, "Explain")
            expect(view).to_contain_text("Each node's value")
        assert view.locator(".f3-problem").count() == 0

    press(view, "Roll back")
    expect(view.locator(".f3-notice")).to_contain_text("dearest_6h: rolled back.")
    assert states(registry, "dearest_6h") == ["live", "rolled_back"]
    lab.page.set_viewport_size({"width": 700, "height": 1100})
    lab.page.wait_for_function("notebook.node.clientWidth < 700")
    assert view.evaluate("view => view.scrollWidth <= view.clientWidth")
    lab.page.set_viewport_size({"width": 1280, "height": 1100})

    lab.close()
    lab.open("faults.ipynb", kernel=False)
    picture = lab.cell(1).get_by_alt_text("sales.price over time")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 500
    expect(lab.cell(1).get_by_role("button", name="Explain")).to_have_count(0)
    assert lab.outside_requests == []


def test_the_tutorial_runs_and_its_shadow_is_promoted_from_the_monitor(lab):
    cells = nbformat.read(lab.folder / TUTORIAL, 4).cells
    *before, last = [at for at, cell in enumerate(cells) if cell.cell_type == "code"]

    def run(at):
        assert "Error" not in (output := lab.run(at).locator(".jp-OutputArea").inner_text()), output

    def view_of(magic):
        return lab.cell(next(at for at in before if magic in cells[at].source)).locator(".f3-live-panel")

    lab.open(TUTORIAL)
    for at in before:
        run(at)
    monitor, card = view_of("%f3monitor"), view_of("%f3test")
    expect(monitor).to_contain_text("clicks.price changed its unit")
    expect(monitor).to_contain_text("4 features moved. Models affected: click_model.")
    tab(card, "Diff")
    expect(card).to_contain_text("Change in predictions")
    press(monitor, "Promote")
    expect(monitor.locator(".f3-badge.f3-live")).to_be_visible()
    expect(monitor.get_by_role("button", name="Roll back")).to_be_visible()
    run(last)
    lab.close()

import pytest
from playwright.sync_api import expect

from tests.browser.lab import press

SETUP = """
import f3nb as f3
from f3nb.demo import ads
%load_ext f3nb
rows = ads.generate(20_000).requests
clicks = f3.events("clicks", rows, time="ts")
found = f3.search(rows, "clicked", [clicks], max_rounds=2, budget="10m")
"""


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_rows_of_a_search_become_drafts_and_a_cell(lab):
    lab.create("search.ipynb", [SETUP, "%f3search", "%f3search --cell 1", "f3.workspace()"])
    lab.run(0)
    view = lab.panel(1)
    rows, boxes = view.locator("tbody tr"), view.get_by_role("checkbox")
    count, name = rows.count(), boxes.first.get_attribute("aria-label")
    assert view.get_by_role("img").evaluate("image => image.naturalWidth") > 0

    rows.first.locator("summary").click()
    boxes.first.press("Space")
    expect(boxes.first).to_be_checked()
    expect(boxes.first).to_be_focused()
    expect(rows.first.locator("pre")).to_be_visible()
    rows.first.locator(".f3-link").click()
    expect(view.locator(".f3-title > b")).to_have_text(name)
    press(view, "← All that was found")
    press(view, "Make 1 draft")
    expect(rows.first).to_contain_text("○ draft")

    expect(lab.run(3, f"%f3drop {name}")).to_contain_text("Dropped 1 draft")
    expect(rows.first).not_to_contain_text("○ draft")
    expect(lab.run(2)).to_contain_text(f"%%f3feature {name}")
    lab.panel(2)
    expect(rows.first).to_contain_text("○ draft")

    lab.page.set_viewport_size({"width": 600, "height": 900})
    lab.page.wait_for_function("notebook.node.clientWidth < 600")
    assert view.evaluate("panel => panel.scrollWidth <= panel.clientWidth")

    lab.close()
    lab.open("search.ipynb", kernel=False)
    saved = lab.cell(1).locator(".f3-saved")
    expect(saved.locator("tbody tr")).to_have_count(count)
    expect(saved.locator("button")).to_have_count(0)
    saved.locator("tbody summary").first.click()
    expect(saved.locator("pre").first).to_be_visible()
    assert not lab.outside_requests

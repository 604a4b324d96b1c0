import pytest
from playwright.sync_api import expect

from tests.browser.lab import press, tab

SETUP = """
import f3nb as f3
from f3nb.demo import ads
%load_ext f3nb
rows = ads.generate(20_000).requests
clicks = f3.events("clicks", rows, time="ts")
%f3sample rows --label clicked
"""
FAMILY = '''%%f3feature recent --owner ads
"""What a user or an ad did <b>lately</b>."""
windows = {(key, f"{n}h"): clicks.by(key).window(f"{n}h") for key in ["user_id", "ad_id"] for n in range(6, 301, 6)}
{(*key, name): getattr(window, name)(clicks.clicked) for key, window in windows.items() for name in ["mean", "sum"]}'''


@pytest.mark.slow
def test_a_family_is_sorted_filtered_opened_and_queued(lab):
    lab.create("family.ipynb", [SETUP, FAMILY])
    lab.run(0)
    family = lab.panel(1)
    lines, table = family.locator("tbody tr"), family.locator(".f3-scroll")
    expect(lines).to_have_count(200)
    expect(family).to_contain_text("<b>lately</b>")
    press(family, "AUC for clicked")
    expect(family).to_contain_text("AUC for clicked ▼")

    last = lines.last.get_by_role("button")
    name = last.inner_text()
    last.click()
    expect(family.locator(".f3-title > b")).to_have_text(name)
    tab(family, "Test")
    expect(family).to_contain_text("parity")
    press(family, "← All of recent")
    expect(lines.last).to_contain_text(name)
    assert table.evaluate("table => table.scrollTop") > 1000

    family.get_by_label("Filter").press_sequentially("user*_6?h_sum")
    expect(lines).to_have_count(2)
    expect(family.get_by_label("Filter")).to_be_focused()
    press(family, "Queue 2")
    expect(family.locator(".f3-title")).to_contain_text("2 live")
    family.get_by_label("Filter").fill("")
    expect(lines).to_have_count(200)

    lab.page.set_viewport_size({"width": 600, "height": 900})
    lab.page.wait_for_function("notebook.node.clientWidth < 600")
    assert family.evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    light = lines.first.evaluate("line => getComputedStyle(line).color")
    lab.theme("Dark")
    expect(lines.first).not_to_have_css("color", light)

    lab.close()
    assert (lab.folder / "family.ipynb").stat().st_size < 500_000
    lab.open("family.ipynb", kernel=False)
    expect(lab.cell(1).locator(".f3-saved tbody tr")).to_have_count(200)
    assert not lab.outside_requests

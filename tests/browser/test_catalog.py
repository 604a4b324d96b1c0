import pytest
from playwright.sync_api import expect

import f3nb as f3
from tests.browser.lab import press, tab
from tests.notebook.team_registry import fill
from tests.release.helpers import log, put_live

SETUP = "import f3nb as f3\n%load_ext f3nb\n%f3registry team.db --no-worker"


@pytest.mark.slow
def test_find_a_feature_trace_its_column_and_open_its_card(lab):
    registry = fill(lab.folder / "team.db")
    lab.create("catalog.ipynb", [SETUP, "%f3catalog"])
    lab.run(0)
    view = lab.panel(1)
    search, entries = view.get_by_label("Find"), view.locator(".f3-entry")

    search.press_sequentially("Spend_", delay=30)
    expect(entries).to_have_count(5)
    put_live(registry, f3.compile("spend_max", log.by("user").window("1d").max(log.price)))
    expect(entries).to_have_count(6)
    lab.page.keyboard.type("m")
    expect(entries).to_have_count(1)
    expect(view.get_by_text('f3.workspace().registry.feature("spend_max")')).to_be_visible()

    press(view, "log.user")
    expect(search).to_have_value("column:log.user")
    expect(view).to_contain_text("1 column → 9 features → 2 models")
    view.locator(".f3-node", has_text="pacing").click()
    expect(search).to_have_value("model:pacing")
    view.locator(".f3-node[data-argument=ctr]").click()
    expect(view).to_contain_text("The live feature click_rate, owned by Growth team, already computes the same.")
    tab(view, "Release")
    press(view, "Roll back")
    expect(view.locator(".f3-notice")).to_contain_text("Still built on the withdrawn version: ad_ctr_log.")

    press(view, "← Catalog")
    expect(search).to_have_value("model:pacing")
    tab(view, "Features")
    lab.page.set_viewport_size({"width": 700, "height": 1100})
    lab.page.wait_for_function("notebook.node.clientWidth < 700")
    entries.last.locator("summary").click()
    assert entries.last.locator(".f3-step").last.bounding_box()["height"] < 150
    assert view.evaluate("view => view.scrollWidth <= view.clientWidth")

    lab.panel(1, "%f3catalog log.price --lineage")
    lab.close()
    lab.open("catalog.ipynb", kernel=False)
    picture = lab.cell(1).get_by_alt_text("The lineage of the features")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 150
    expect(lab.cell(1).locator(".f3-saved table")).to_contain_text("payments")
    assert lab.outside_requests == []

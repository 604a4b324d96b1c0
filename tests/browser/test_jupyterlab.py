import re
from pathlib import Path

import nbformat
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import f3nb as f3
from tests.browser.lab import press, tab

ROOT = Path(__file__).parents[2]
SETUP = """
import f3nb as f3
from f3nb.demo import ads
%load_ext f3nb
clicks = f3.events("clicks", ads.generate(5000).clicks, time="ts")
"""
FEATURE = '%%f3feature user_clicks\n"""Clicks <b>lately</b>."""\nclicks.by("user_id").window("7d").count()'
WIDE = """%%f3feature wide
f3.cross(*[f3.request(f"field_{n}", float).log().exp().sqrt().log1p().abs() > 1 for n in range(7)], buckets=9)
"""


def shows_graph_and_values(place):
    saved = place.locator(".f3-saved").first
    graph = saved.get_by_alt_text("The graph of computations")
    expect(graph).to_be_visible()
    assert graph.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    expect(saved.locator("table:visible").first).to_contain_text("2026-01-")


def stays_legible_in_a_narrow_window(lab, card):
    size, drawing = lab.page.viewport_size, card.locator(".f3-drawing")
    lab.page.set_viewport_size(size | {"width": 700})
    lab.page.wait_for_function("notebook.node.clientWidth < 700")
    assert drawing.bounding_box()["width"] > 0.75 * float(drawing.get_attribute("width")) > 400
    rightmost = max(card.locator(".f3-node:not(.f3-result)").all(), key=lambda node: node.bounding_box()["x"])
    rightmost.click()
    expect(card.locator(".f3-selected")).to_have_count(1)
    assert card.locator(".f3-graph .f3-wide").evaluate("graph => graph.scrollLeft") > 0
    lab.page.set_viewport_size(size)


def saved_graph_stays_legible(lab):
    size, graph = lab.page.viewport_size, lab.cell(4).get_by_alt_text("The graph of computations")
    lab.page.set_viewport_size(size | {"width": 700})
    lab.page.wait_for_function("notebook.node.clientWidth < 700")
    natural = graph.evaluate("image => image.decode().then(() => image.naturalWidth)")
    assert graph.bounding_box()["width"] > 0.75 * natural > 500
    lab.page.set_viewport_size(size)


def test_lab_opens_the_quickstart(lab):
    expect(lab.page.get_by_role("heading", name="Quickstart")).to_be_visible()


@pytest.mark.slow
def test_a_vector_is_shortened_and_opens_on_a_click(lab):
    setup = SETUP + 'table = f3.table("ads", ads.generate(5000, embeddings=True).catalog, key="ad_id")'
    lab.create("vectors.ipynb", [setup, '%%f3feature style\ntable.lookup("embedding")'])
    lab.run(0)
    cell = lab.panel(1).locator(".f3-list").first
    expect(cell).to_have_text(re.compile(r"^\[([^,]+, ){3}…\] length 16, norm [\d.]+$"), use_inner_text=True)
    closed = cell.bounding_box()
    cell.locator("summary").click()
    expect(cell).to_have_text(re.compile(r"\[([^,]+, ){15}[^,]+\]$"), use_inner_text=True)
    assert cell.bounding_box()["width"] < 2 * closed["width"]
    lab.close()


def test_a_derived_value_is_drawn_dashed_and_explained_at_any_event(lab):
    setup = "from tests.notebook.helpers import LOG, f3\n"
    setup += "from tests.notebook import grocer\nglobals().update(grocer.variables())\n%load_ext f3nb\n%f3sample asks"
    feature = '%%f3feature refunded\nsales.by("home").window().last(sales.refunded)'
    lab.create("derived.ipynb", [f"import sys\nsys.path.append({str(ROOT)!r})\n{setup}", feature])
    lab.run(0)
    card = lab.panel(1)
    expect(card.locator(".f3-node", has_text="refunded = sum").locator("path")).not_to_have_css(
        "stroke-dasharray", "none"
    )
    expect(card.locator(".f3-result path")).to_have_css("stroke-dasharray", "none")
    tab(card, "Explain a row")
    expect(card.locator(".f3-derivation .f3-unknown")).to_have_count(2)
    press(card, "1")
    expect(card.locator(".f3-derivation")).to_contain_text("Derived at source row 1")
    expect(card.locator(".f3-opened")).to_contain_text("01:00:00")
    expect(card.locator(".f3-unknown")).to_have_count(0)

    lab.run(0, "%f3sample LOG\ne = f3.events('log', LOG, time='ts')\ne = f3.derive(e, twice=e.price * 2)")
    card = lab.panel(1, "%%f3feature all\ne.by().window().sum(e.twice)")
    tab(card, "Explain a row")
    press(card, "150")
    expect(card.locator(".f3-opened")).to_contain_text("150")
    expect(card.locator(".f3-opened")).to_be_in_viewport()
    lab.close()


def test_a_features_life_from_cell_to_rollback_to_reopening(lab):
    lab.create("life.ipynb", [SETUP, FEATURE, "%f3board", "%f3plan", "%f3edit user_clicks", "clicks.user"])
    lab.run(0)
    card = lab.panel(1)
    expect(card).to_contain_text("Clicks <b>lately</b>.")
    expect(lab.cell(1).locator(".f3-saved")).to_be_hidden()

    window = card.locator(".f3-node", has_text="last 7d")
    window.click()
    expect(card.locator(".f3-detail")).to_contain_text(window.get_attribute("data-argument"))
    expect(card.locator(".f3-detail")).to_contain_text("events in the window")
    card.locator(".f3-node", has_text="events clicks").press("Enter")
    expect(card.locator(".f3-detail")).to_contain_text("source row")

    board = lab.panel(2)
    tab(card, "Release")
    card.get_by_label("Priority").fill("3")
    expect(card).to_contain_text("%f3queue user_clicks --priority 3")
    press(card, "Queue")
    expect(card.locator(".f3-title")).to_contain_text("● live")
    expect(board).to_contain_text("1 live feature")

    card = lab.panel(1, FEATURE.replace("7d", "1d"))
    tab(card, "Diff")
    expect(card).to_contain_text("of sample rows change")
    tab(card, "Release")
    press(card, "Queue")
    press(card, "Roll back")
    expect(card.locator(".f3-title")).to_contain_text("rolled back")
    expect(board.locator("summary").first).to_contain_text("rolled back")
    history = f3.Registry(lab.folder / ".f3nb/registry.db").history("user_clicks")
    assert [(release.state, release.priority) for release in history] == [("live", 3), ("rolled_back", 0)]

    plan = lab.panel(3)
    plan.get_by_label("Find").press_sequentially("user_cl", delay=120)
    expect(plan).to_contain_text("%f3plan --find user_cl")
    expect(plan.get_by_label("Find")).to_be_focused()
    expect(lab.run(4).locator(".cm-content")).to_contain_text('window("7d")')
    mistake = lab.run(5).locator(".jp-OutputArea")
    expect(mistake).to_contain_text("Did you mean 'user_id'?")
    assert len(mistake.inner_text().strip().splitlines()) == 3
    expect(lab.page.locator(".jp-RenderedText", has_text="Fontconfig")).to_have_count(0)

    stays_legible_in_a_narrow_window(lab, lab.panel(4, WIDE))
    lab.run(5, "%f3registry --no-worker\n%f3queue wide")
    expect(board.locator("summary").first).to_contain_text("queued")
    assert board.locator(".f3-why").first.evaluate("why => why.scrollWidth <= why.clientWidth")

    light = card.evaluate("card => getComputedStyle(card).color")
    lab.theme("Dark")
    expect(card).not_to_have_css("color", light)

    lab.close()
    lab.open("life.ipynb", kernel=False)
    shows_graph_and_values(lab.cell(1))
    expect(lab.cell(1).locator(".f3-saved .f3-title")).to_contain_text("rolled back")
    expect(
        lab.page.get_by_text(re.compile("Error displaying widget|Loading widget")).filter(visible=True)
    ).to_have_count(0)

    saved_graph_stays_legible(lab)

    # Someone else's notebook is not trusted, and loses its styles and any inline SVG.
    received = nbformat.read(lab.folder / "life.ipynb", 4)
    received.cells[0].source += "# changed elsewhere"
    nbformat.write(received, lab.folder / "received.ipynb")
    lab.open("received.ipynb", kernel=False)
    shows_graph_and_values(lab.cell(1))
    expect(lab.cell(1).locator(".jp-OutputArea style")).to_have_count(0)
    saved_graph_stays_legible(lab)
    assert not lab.outside_requests

    page = lab.page.context.browser.new_page(offline=True)
    page.set_content(HTMLExporter().from_notebook_node(nbformat.read(lab.folder / "life.ipynb", 4))[0])
    shows_graph_and_values(page)

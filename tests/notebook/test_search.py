import dataclasses
import html
import re

import pandas as pd
import pytest

import f3nb as f3
from tests.notebook.helpers import open_notebook
from tests.notebook.kernels import kernel
from tests.release.helpers import put_live
from tests.searching.shop import drawn, search, visits

HTML = "<img src=x>"
VISITS = visits(users=30)
# The label follows this price and the user's last one, so there are several features to find, and one reads the source.
VISITS["clicked"] = drawn(0.05 + 0.3 * (VISITS.price > 1) + 0.6 * (VISITS.groupby("user_id").price.shift() > 1))
SHOP = f3.events("visits", VISITS, time="ts")


def ids(expressions):
    return [f3.compile("x", expr).id for expr in expressions]


def draft_ids():
    return [config.id for config in f3.workspace().configs.values()]


def written(notebook, line):
    """The cell that a line writes, and whether that takes the line's place."""
    cells = []
    notebook.shell.set_next_input = lambda text, replace: cells.append((text, replace))
    notebook.run(line)
    (cell,) = cells
    return cell


@pytest.fixture(scope="module")
def found():
    found = search(VISITS, "clicked", SHOP, max_rounds=2)
    assert len(found.features) > 1
    return found


@pytest.fixture(scope="module")
def joined():
    """It takes a join, since no item comes twice and the shelves are too many for classes."""
    items = pd.DataFrame({"item_id": range(3000), "shelf": [f"s{at % 150}" for at in range(3000)]})
    log = visits().assign(
        item_id=range(3000), clicked=drawn([0.05 + 0.9 * (at % 150 * 7 % 11 > 5) for at in range(3000)])
    )
    sources = {"shop": f3.events("visits", log, time="ts"), "stock": f3.table("items", items, key="item_id")}
    found = search(log, "clicked", sources, max_rounds=3)
    return found, sources, found.report.feature[found.report.python.str.contains("f3.derive")].iloc[0]


@pytest.fixture
def terminal(terminal, found):
    terminal.shell.push({"found": found, "VISITS": VISITS, "shop": SHOP})
    return terminal


@pytest.fixture
def notebook(notebook, found):
    notebook.shell.push({"found": found, "VISITS": VISITS, "shop": SHOP})
    return notebook


def test_a_terminal_gets_each_row_with_its_sentence(terminal, found):
    terminal.run("%f3search --draft 2")
    text = terminal.run("%f3search")
    for number, row in enumerate(found.report.itertuples(), 1):
        line = rf"{number} +{row.feature} +{row.gain:.2%} +{row.added_cost:,}{' +draft' * (number == 2)}\n +"
        assert re.search(line + re.escape(row.sentence.splitlines()[0]), text)
    assert "%f3search found --draft ROW" in text


def test_the_latest_search_shows_under_the_name_that_lasts(terminal, found):
    terminal.shell.push({"newer": dataclasses.replace(found, _serial=found._serial + 1)})
    terminal.run("newer")
    assert "%f3search newer --draft" in terminal.run("%f3search")
    terminal.run("runs = {'a b': found}; del newer")
    assert re.search(r"%f3search _\d+ --draft", terminal.run("%f3search"))
    line = re.search("%f3search .* --draft", terminal.run("""%f3search "runs['a b']" """))[0]
    assert "Made 1 draft" in terminal.run(f"{line} 1")


def test_picked_rows_become_drafts(notebook, found):
    page, (first, second, *_) = notebook.open("%f3search"), found.features
    assert "total gain against the total added cost" in page.html
    assert ("shop.by(" in page.text, "visits.by(" in page.text) == (True, False)
    assert "%f3search found --draft *" in page.press("Pick all")
    assert "--draft" not in page.press("Pick none")
    for name in (first, second, first):
        page.send("pick", name)
    assert "%f3search found --draft 2 " in page.text
    assert f"Made 1 draft: {second}." in page.press("Make 1 draft")
    assert (page.text.count("○ draft"), draft_ids()) == (1, ids([found.features[second]]))


def test_the_saved_view_has_the_rows_and_no_controls(notebook, found):
    saved = notebook.open("%f3search").saved
    assert saved.count("<details") == len(found.features)
    assert "<button" not in saved


def test_a_row_opens_its_card_without_making_a_draft(notebook, joined):
    found, _, name = joined
    notebook.shell.push({"found": found})
    notebook.run("del shop")
    page = notebook.open("%f3search")
    assert all(code in html.unescape(page.html) for code in found.report.python if "visits" in code)
    page.send("pick", name)
    assert ids([found.features[name]])[0][:8] in page.send("card", name)
    assert ("○ proposed" in page.text, "dropped" in page.text) == (True, False)
    assert "make a draft of its row" in page.send("tab", "release")
    assert "parity" in page.send("tab", "test")
    assert "Make 1 draft" in page.press("← All that was found")
    assert not draft_ids()
    page.press("Make 1 draft")
    assert "○ draft" in page.send("card", name)
    assert f"%f3queue {name}" in page.send("tab", "release")


def test_a_draft_with_a_join_is_released_though_no_variable_holds_its_sources(terminal, joined):
    found, _, name = joined
    terminal.shell.push({"found": found})
    terminal.run(f"del shop\n%f3search --draft {name}")
    assert f"{name}: release 1 is live" in terminal.run("%f3queue * --wait")
    assert re.search(rf"{name} .* live\n", terminal.run("%f3search"))


def test_the_cell_of_one_row_gives_its_id(terminal, joined):
    found, sources, name = joined
    terminal.shell.push({"found": found, **sources})
    cell, replaces = written(terminal, f"%f3search --cell {name}")
    assert (replaces, draft_ids()) == (True, [])
    terminal.run("del found")
    terminal.run(cell)
    assert draft_ids() == ids([found.features[name]])


def test_the_cells_of_several_rows_are_families_that_leave_each_other_alone(terminal, found):
    cell, replaces = written(terminal, "x = 1\n%f3search --cell *")
    terminal.run(cell)
    assert (replaces, draft_ids()) == (False, ids(found.features.values()))
    assert f"draft as picked_{found.report.feature[0]}" in terminal.run("%f3search")
    terminal.run(written(terminal, "%f3search --cell 2 1 2")[0])
    assert draft_ids()[len(found.features) :] == draft_ids()[1::-1]
    assert len(draft_ids()) == len(found.features) + 2


def test_a_cell_imports_what_the_notebook_lacks(terminal, joined):
    found, sources, name = joined
    terminal.shell.push({"found": found, **sources})
    terminal.run("del f3")
    terminal.run(written(terminal, f"%f3search --cell {name}")[0])
    assert draft_ids() == ids([found.features[name]])


def test_the_view_shows_the_cell_or_why_there_is_none(notebook):
    page = notebook.open("%f3search")
    page.press("Pick all")
    page.press("Show the cell")
    assert written(notebook, "%f3search --cell *")[0] in html.unescape(page.html)
    assert "%%f3feature" not in page.press("Hide the cell")
    notebook.run("shop")
    notebook.run("del shop")
    assert "Assign f3.events('visits', ...) to one" in page.press("Show the cell")
    assert "Made" in page.send("drafts", notebook.shell.user_ns["found"].report.feature[0])


def test_a_cell_never_reads_another_column_of_the_same_name(terminal):
    log = f3.events("log", VISITS, time="ts")
    terminal.shell.push({"log": log, "mine": f3.derive(log, twice=log.price * 2)})
    terminal.shell.push({"found": search(VISITS, "clicked", terminal.shell.user_ns["mine"], max_rounds=2)})
    terminal.run("mine = f3.derive(log, twice=log.price * 3)")
    assert "Assign f3.derive(...) to one" in terminal.mistake("%f3search --cell *")
    terminal.run("again = f3.derive(log, twice=log.price * 2, more=log.price + 1)")
    assert "again.by(" in written(terminal, "%f3search --cell *")[0]


def test_leaks_show_when_nothing_was_found(notebook):
    rows = VISITS[["ts", "price"]].assign(**{f"tax{at}{HTML}": VISITS.price * at for at in range(1, 6)})
    notebook.shell.push({"empty": search(rows, "price", [])})
    page = notebook.open("%f3search")
    for text in (page.text, page.panel._saved["text/plain"]):
        assert ("Nothing helps" in text, "Try other sources" in text, text.count("Set aside tax")) == (True, True, 5)
    assert "and 2 more" in page.text
    assert HTML not in page.html + page.saved
    assert "It has 0 rows" in notebook.mistake("%f3search --draft 1")


def test_the_names_of_columns_stay_text(notebook):
    label = f'{HTML}"""\\'
    log = VISITS.rename(columns={"clicked": label, "user_id": f"{label} id"})
    source = f3.events("log", log, time="ts")
    notebook.shell.push({"odd": (found := search(log, label, source, max_rounds=2)), "e": source})
    page = notebook.open("%f3search")
    page.press("Pick all")
    assert f"Search for {label!r}" in page.press("Show the cell")
    assert found.report.python.str.contains(HTML).any()
    assert HTML not in page.html + page.saved
    notebook.run(written(notebook, "%f3search --cell *")[0])
    assert draft_ids() == ids(found.features.values())


def test_mistakes_are_named(terminal, found):
    first = found.report.feature[0]
    terminal.run(f"f3.workspace().define({{{first!r}: f3.request('other', float)}})")
    for line, message in {
        "fuond": "no variable 'fuond'. Did you mean 'found'",
        "VISITS": "VISITS is of type DataFrame",
        "--draft 0": f"no row '0'. It has {len(found.features)} rows",
        "--cell 999": "no row '999'",
        f"--draft {first}x": f"Did you mean '{first}'",
        "--draft zz*": "No feature matches 'zz*'",
        "--draft 1 --cell 1": "either --draft or --cell",
        "--draft 2 1": f"Other drafts are named {first}",
    }.items():
        assert message in terminal.mistake(f"%f3search {line}")
    assert draft_ids() == ids([f3.request("other", float)])
    assert "No variable holds a search yet" in terminal.mistake("del found\n%f3search")


def test_a_search_is_priced_beside_the_registry_of_the_open_notebook(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def best():
        return search(VISITS, "clicked", max_features=1, max_rounds=1)

    alone = best()
    live = f3.compile("ctr", *alone.features.values(), owner="ann", description="Ann's words.")
    registry = f3.Registry(tmp_path / "team.db")
    registry.set_sample(VISITS, {"log": VISITS})
    put_live(registry, live)
    with open_notebook(capsys, widgets=True) as notebook:
        notebook.run("%f3registry team.db --no-worker")
        notebook.shell.push({"found": (found := best())})
        assert (found.report.feature[0], found.report.added_cost[0]) == ("ctr", 0)
        page = notebook.open("%f3search")
        assert ("● live" in page.text, "<img" in page.html) == (True, True)
        notebook.run("%f3search --draft ctr")
        assert f3.workspace().configs["ctr"].digest == live.digest
    assert best().report.equals(alone.report)


# Each round but the first waits, so the search is still running when the interrupt comes.
ENDLESS = """
import time
from f3nb.searching.rounds import Rounds
from tests.searching.shop import clicks, search

def after(self, standing, check, after=Rounds.after):
    yield next(after(self, standing, check))
    for _ in range(1200):
        time.sleep(0.1)
        check()

expected = search(clicks(), "clicked", max_rounds=1)
Rounds.after = after
"""


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_an_interrupt_leaves_the_best_so_far(tmp_path):
    with kernel(tmp_path / "kernel") as running:
        running.run(ENDLESS)
        printed = running.send('found = search(clicks(), "clicked")')
        assert any(re.search(r"search: .* [1-9]\d* chosen of", text) for text in printed)
        running.interrupt()
        list(printed)
        said = running.run("print(found.ended, bool(found.features), found.report.equals(expected.report))")
        assert said == "interrupted True True\n"

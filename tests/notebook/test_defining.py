import pandas as pd
import pytest
from IPython.core.completer import provisionalcompleter

import f3nb as f3
from f3nb.notebook import arguments, progress
from tests.notebook.helpers import CTR, LOG, REQUESTS, SEEN


def test_a_cell_binds_its_name_and_nothing_else(terminal):
    terminal.run('limits = {"min": 0}\nsizes = ["1d", "2d"]')
    before = set(terminal.shell.user_ns)
    body = '"""Two\n   lines."""\nby = e.by("user")\na, b = [by.window(size).count() for size in sizes]\na / b'
    terminal.run(f'%%f3feature ratio --owner "ads team" --expect limits  # why not\n{body}')
    assert {name for name in set(terminal.shell.user_ns) - before if not name.startswith("_")} == {"ratio"}
    config = f3.workspace().configs["ratio"]
    assert (config.description, config.owner, config.expect) == ("Two\nlines.", "ads team", {"min": 0})
    assert config.id == f3.compile("x", terminal.shell.user_ns["ratio"]).id


def test_a_terminal_gets_text_and_drafting_leaves_no_files(terminal, tmp_path):
    terminal.define("seen", SEEN)
    text = terminal.define("seen_log", "seen.log1p()")
    assert "The logarithm of one plus the number of log with this user in the last 1d." in text
    assert "0 of 7 nodes already run in production; this adds 7, of which 6 are shared with other drafts." in text
    assert "On 600 rows of source 'log'" in text
    assert "2 features, none failing" in terminal.run("%f3test")
    assert "parity" in terminal.run("%f3test seen")
    assert "Each node's value" in terminal.run("%f3test seen --row 500")
    assert "13 nodes if each ran alone, 7 nodes in the plan" in terminal.run("%f3plan")
    assert not terminal.displayed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("body", ["e.nothing", "1 / 0", "42", "x = 1", "e.by(", '"""Only words."""', "e.price"])
def test_a_failed_cell_keeps_the_previous_definition(terminal, body):
    terminal.define("seen", SEEN)
    config, expr = f3.workspace().configs["seen"], terminal.shell.user_ns["seen"]
    assert len(terminal.mistake(f"%%f3feature seen\n{body}").splitlines()) <= 5
    assert f3.workspace().configs["seen"] is config
    assert terminal.shell.user_ns["seen"] is expr


def test_a_mistake_shows_the_line_the_cause_and_the_fix(terminal):
    shown = terminal.mistake('%%f3feature spend\nday = e.by("user").window("1d")\nday.sum(e.prise)').splitlines()
    assert shown[0] == "Cell In[1], line 3"
    assert [line.strip() for line in shown[1:3]] == ["day.sum(e.prise)", "^^^^^^^"]
    assert "Did you mean 'price'?" in shown[3]
    assert len(shown) == 4


def test_mistakes_are_short_in_ordinary_cells_too_unless_asked(terminal):
    assert terminal.mistake("x = 1\ne.prise").splitlines()[:2] == ["Cell In[1], line 2", "    e.prise"]
    terminal.run("%xmode Verbose")
    assert "sources.py" in terminal.mistake("e.prise")


@pytest.mark.parametrize(
    ("cell", "fix"),
    [
        (f"%%f3feature\n{SEEN}", "Write: %%f3feature"),
        (f"%%f3feature class\n{SEEN}", "Python reserves it"),
        (f"%%f3feature a-b\n{SEEN}", "ASCII letters"),
        (f"%%f3feature a --expect limits\n{SEEN}", "no variable 'limits'"),
        (f"%%f3feature a\nn = {SEEN}", "a last line that says just n"),
        ("%f3sample request", "Did you mean 'requests'?"),
        ("%f3sample requests --label click", "Did you mean 'clicked'?"),
        ("%f3sample requests --time when", "no column 'when'"),
        ("%f3sample requests.head(0)", "no rows"),
        ("%f3sample requests --rows 0", "above zero"),
        ("%f3sample data/requests.csv", "'data/requests.csv' of the sample does not exist"),
        ("%f3sample requests.tail(", "put a path in quotes"),
        ("%f3sample --label clicked", "either a FRAME"),
        ("%f3sample requests --reset", "either a FRAME"),
        ("%f3drop absent", "no feature 'absent'"),
        ("%f3drop absent_*", "No feature matches"),
        ("%f3test", "Define a feature"),
        ("%f3plan", "Define a feature"),
        ("%f3queue absent", "%%f3feature absent"),
        ("%f3queue a --priority high", "Write: %f3queue"),
        ("%f3export 'out", "No closing quotation"),
        ("%f3edit absent", "no feature 'absent'"),
    ],
)
def test_a_wrong_line_gets_one_line_back(terminal, cell, fix):
    (shown,) = terminal.mistake(cell).splitlines()
    assert fix in shown


def test_a_cell_that_builds_on_its_own_name_can_run_again(terminal):
    terminal.define("seen", SEEN)
    ids = set()
    for _ in range(3):
        terminal.define("seen", "seen + 1")
        ids.add(f3.workspace().configs["seen"].id)
    assert ids == {f3.compile("x", terminal.shell.ev(f"{SEEN} + 1")).id}


def is_defined_as(notebook, code):
    return f3.workspace().configs["x"].id == f3.compile("x", notebook.shell.ev(code)).id


@pytest.mark.parametrize("first", [f"%%f3feature x\n{SEEN}", f"x = {SEEN}"])
def test_rewording_a_cell_that_builds_on_its_own_name_applies_it_once(terminal, first):
    terminal.run(first)
    for rest in [
        "\nx.log1p()",
        '\n"Words."\nx.log1p()',
        '\n""\nx.log1p()',
        " --owner ads --expect \"{'min': 0}\"\nx.log1p()",
        "  # why\n# A comment.\n\n(x\n  .log1p( ))  # More.",
    ]:
        assert "another cell" not in terminal.run(f"%%f3feature x{rest}")
        assert is_defined_as(terminal, f"{SEEN}.log1p()"), rest


def test_an_edited_cell_replaces_its_own_step_and_another_cell_adds_one(terminal):
    def run(cell_id, body):
        return terminal.run(f"%%f3feature x\n{body}", cell_id=cell_id)

    for size in ("1d", "2d"):
        run("a", SEEN.replace("1d", size))
        run("b", "x.log1p()")
        assert "another cell, which ends in x.log1p()" in run("c", "x + 1")
        assert is_defined_as(terminal, f"{SEEN.replace('1d', size)}.log1p() + 1")
    run("a", SEEN)
    for cell_id, body, expected in [
        ("b", "x.log1p()", ".log1p()"),
        ("b", "x.sqrt()", ".sqrt()"),
        ("c", "x + 1", ".sqrt() + 1"),
        ("c", "x + 2", ".sqrt() + 2"),
        ("b", "x.exp()", ".exp()"),
        ("c", "x + 2", ".exp() + 2"),
    ]:
        run(cell_id, body)
        assert is_defined_as(terminal, SEEN + expected)


def test_a_step_in_a_function_is_not_applied_twice_either(terminal):
    terminal.define("x", SEEN)
    terminal.run("def step(): return x.log1p()")
    for description in ("", '"Words."\n'):
        terminal.define("x", f"{description}step()")
        assert is_defined_as(terminal, f"{SEEN}.log1p()")


def test_calls_from_one_cell_of_python_build_on_each_other(terminal):
    code = f"for body in {[SEEN, 'x.log1p()', 'x + 1']}:\n    get_ipython().run_cell_magic('f3feature', 'x', body)"
    terminal.run(code, cell_id="a")
    assert is_defined_as(terminal, f"{SEEN}.log1p() + 1")


@pytest.mark.parametrize("since", ["a new cell", "step"])
def test_a_cell_from_edit_replaces_the_step_that_it_was(terminal, since):
    offered = []
    terminal.shell.set_next_input = lambda text, replace: offered.append(text)
    terminal.define("x", SEEN)
    terminal.run("%%f3feature x\nx.log1p()", cell_id="step")
    terminal.run("%f3registry --no-worker\n%f3queue x")
    terminal.run("%%f3feature x\nx + 1", cell_id=since)
    terminal.run("%f3edit x")
    terminal.run(offered[0] + " * 2")
    assert is_defined_as(terminal, f"{SEEN}.log1p() * 2")


def test_a_feature_named_after_its_source_can_be_edited_and_says_what_it_hides(terminal):
    source = terminal.shell.user_ns["e"]
    terminal.define("e", SEEN)
    assert "The variable e held a source" in terminal.define("e", SEEN.replace("1d", "2d"))
    assert f3.workspace().configs["e"].id == f3.compile("x", source.by("user").window("2d").count()).id


def test_a_source_that_is_declared_again_takes_effect(terminal):
    terminal.define("spend", 'e.by("user").window().max(e.price)')
    before = f3.workspace().runtime.backfill(REQUESTS)["spend"]
    terminal.run('other_name = f3.events("log", LOG.assign(price=777.0), time="ts")')
    assert before.max() == LOG["price"].max()
    assert set(f3.workspace().runtime.backfill(REQUESTS)["spend"]) == {777}
    assert "777" in terminal.run("%f3test spend")


def test_the_sample_can_be_replaced_thinned_or_read_from_a_file(terminal):
    terminal.define("seen", SEEN)
    assert "10 of 300 rows of requests" in terminal.run("%f3sample requests --rows 10")
    assert "It ran on 10 requests" in terminal.run("%f3test seen")
    REQUESTS.head(7).rename(columns={"ts": "at"}).to_csv("some rows.csv", index=False)
    terminal.run('%f3sample "some rows.csv" --time at --label "clicked"')
    assert "It ran on 7 requests" in terminal.run("%f3test seen")


def test_without_a_sample_the_features_own_rows_serve(terminal):
    assert "rows of source 'log'" in terminal.define("age", 'people.lookup("age")')
    terminal.run('cities = f3.table("cities", {"city": ["Oslo"], "size": [709]}, key="city")')
    assert "709" in terminal.define("size", 'cities.lookup("size")')
    text = terminal.define("bid", 'f3.request("bid", float) * 2')
    assert "'bid'" in text
    assert "%f3sample FRAME" in text
    assert "3 features, 1 failing" in terminal.run("%f3test")


def test_the_workspace_runs_what_a_plain_runtime_runs(terminal):
    terminal.define("seen", SEEN)
    terminal.define("ctr", CTR)
    terminal.define("seen", SEEN + " + 1")
    terminal.run("%reload_ext f3nb")
    workspace = f3.workspace()
    assert workspace.plan.features == ("seen", "ctr")
    expected = f3.Runtime(f3.link(workspace.configs.values()), {"log": LOG}).backfill(REQUESTS)
    pd.testing.assert_frame_equal(workspace.runtime.backfill(REQUESTS), expected)


def test_only_a_long_backfill_shows_progress(terminal, monkeypatch):
    terminal.define("seen", SEEN)
    assert terminal.run("_ = f3.workspace().runtime.backfill(requests)") == ""
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert "300/300" in terminal.run("_ = f3.workspace().runtime.backfill(requests)")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ('%%f3feature x\ne.by("us', "user"),
        ('e.by("user", "ki', "kind"),
        ("people.lookup('a", "age"),
        ('f3.request("cl', "clicked"),
        ("%f3queue other se", "seen"),
        ('%%f3feature x\ne.by("user").window().sum(e.pr', "price"),
        ('e["pr', "price"),
    ],
)
def test_tab_completes_names(terminal, typed, offered):
    terminal.run("%f3sample requests")
    terminal.define("seen", SEEN)
    with provisionalcompleter():
        found = terminal.shell.Completer.completions(typed, len(typed))
        assert any((typed[: each.start] + each.text).rstrip('"]').endswith(offered) for each in found)


def test_each_magic_has_help(terminal):
    for line in arguments.ALL:
        shown = terminal.shell.object_inspect_text(line.prog)
        assert f"usage: {line.prog}" in shown
        assert " ".join(line.description.split()[:4]) in shown


def test_there_is_no_workspace_outside_ipython(monkeypatch):
    monkeypatch.setattr("f3nb.notebook.get_ipython", lambda: None)
    with pytest.raises(f3.F3Error, match="%load_ext f3nb"):
        f3.workspace()

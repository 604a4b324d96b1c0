import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import f3nb as f3
from f3nb.notebook import families
from tests.notebook import shop
from tests.notebook.helpers import LOG, REQUESTS, SEEN
from tests.release.helpers import put_live

SPEND = '{size: e.by("user").window(size).sum(e.price) for size in %r}'
MIXED = """w = e.by("user").window("1d")
{"rate": w.mean(e.clicked), "seen": w.count(), "log_seen": w.count().log1p(), "fewer": -w.count(), "again": w.count(),
 "kinds": w.n_unique(e.kind), "age": people.lookup("age"), "one": w.count() >= 0, "kind": w.last(e.kind),
 "upper": w.last(e.kind).str.to_uppercase(), "when": w.last(e.ts), "bid": f3.request("bid", float)}"""


def drafts():
    return list(f3.workspace().configs)


def rows(page):
    """The cells of the table, by feature."""
    lines = [re.findall(r"<td[^>]*>(.*?)</td>", line) for line in page.panel.body.split("<tr>")]
    cells = [[re.sub(r"<[^>]*>", "", cell) for cell in line] for line in lines if line]
    return {name: rest for name, *rest in cells}


def test_a_dict_is_a_family_that_follows_its_cell(terminal):
    line = """%%f3feature spend --owner ads --expect '{"min": 0}'"""
    text = terminal.run(f'{line}\n"Money."\n{SPEND % ["1h", "1d", "7d"]}')
    assert "spend  a family of 3" in text
    assert drafts() == ["spend_1h", "spend_1d", "spend_7d"]
    config, bound = f3.workspace().configs["spend_1d"], terminal.shell.user_ns["spend"]
    assert (config.owner, config.description, config.expect) == ("ads", "Money.", {"min": 0})
    assert f3.compile("x", bound["1d"]).id == config.id
    assert "spend_1d" not in terminal.shell.user_ns

    terminal.define("spend_total", SEEN)
    assert "Dropped from the drafts: spend_1h." in terminal.define("spend", SPEND % ["1d", "7d", "9d"])
    assert drafts() == ["spend_1d", "spend_7d", "spend_total", "spend_9d"]
    terminal.define("spend", SEEN)
    assert drafts() == ["spend_total", "spend"]
    assert "another name defined: spend_total" in terminal.define("spend", f'{{"total": {SEEN} + 1}}')
    assert drafts() == ["spend_total"]
    terminal.define("spend_total", SEEN)
    terminal.define("spend", SPEND % ["1d"])
    assert drafts() == ["spend_total", "spend_1d"]


def test_keys_become_names(terminal):
    terminal.define("x", f'dict.fromkeys([7, 0.5, ("a", "1d"), "DRUG GM", "in-store", True], {SEEN})')
    assert drafts() == ["x_7", "x_0_5", "x_a_1d", "x_DRUG_GM", "x_in_store", "x_True"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{}", "is empty"),
        (f'{{"a": {SEEN}, "b": 3}}', "'x_b' must be an expression"),
        (f'{{"a": {SEEN}, "b": e.price}}', "x_b"),
        (f'{{"a b": {SEEN}, "a-b": {SEEN}}}', "'a b' and 'a-b' both give 'x_a_b'"),
        (f'{{1: {SEEN}, "1": {SEEN}}}', "both give 'x_1'"),
        (f'{{"<b>": {SEEN}}}', "The key '<b>' cannot"),
        (f"{{-1: {SEEN}}}", "The key -1 cannot"),
        (f'{{"a" * 200: {SEEN}}}', "up to 120"),
        (f"[{SEEN}, {SEEN}]", "end the cell with a dict"),
        (f"dict.fromkeys(range({families.MOST_MEMBERS + 1}), {SEEN})", "over the limit of 5,000"),
    ],
)
def test_a_bad_family_changes_nothing(terminal, body, words):
    terminal.define("x", SPEND % ["1d"])
    bound = terminal.shell.user_ns["x"]
    assert words in terminal.mistake(f"%%f3feature x\n{body}")
    assert drafts() == ["x_1d"]
    assert terminal.shell.user_ns["x"] is bound


def test_a_family_that_builds_on_its_own_name_applies_once(terminal):
    terminal.define("x", SPEND % ["1d"])
    for _ in range(2):
        terminal.define("x", "{key: each.log1p() for key, each in x.items()}")
    once = terminal.shell.ev('e.by("user").window("1d").sum(e.price).log1p()')
    assert f3.workspace().configs["x_1d"].id == f3.compile("x", once).id


def test_the_table_agrees_with_other_tools_and_with_the_cost_check(notebook):
    notebook.run("%f3sample requests --label clicked")
    page = notebook.card("x", MIXED)
    table, frame = rows(page), f3.workspace().runtime.backfill(REQUESTS.assign(bid=1.0))
    assert "AUC for clicked" in page.text
    for name in ["x_rate", "x_seen", "x_fewer", "x_age"]:
        known = frame[name].notna()
        assert float(table[name][0].rstrip("%")) == pytest.approx(100 - 100 * known.mean(), abs=0.05)
        assert table[name][1] == f"{roc_auc_score(REQUESTS.clicked[known], frame[name][known]):.3f}"
    assert {name: cells[-1] for name, cells in table.items() if cells[-1] and name != "x_bid"} == {
        "x_log_seen": "≈ x_seen (1.000)",
        "x_fewer": "≈ x_seen (-1.000)",
        "x_again": "= x_seen",
        "x_one": "Constant.",
        "x_upper": "≈ x_kind (1.000)",
    }
    assert "bid" in table["x_bid"][-1]
    assert "1 cannot run" in page.text

    for name in ["x_kinds", "x_log_seen"]:
        notebook.run(f"%f3queue {name} --wait")
        (check,) = [each for each in f3.workspace().registry.live(name).checks if each.name == "cost"]
        assert int(table[name][2]) == check.figures["added_cost"] > 0
        page.panel.refresh()
        table = rows(page)
    assert table["x_seen"][2:4] == ["0", "○ draft"]
    assert table["x_kinds"][2:4] == ["0", "● live"]


def test_shared_nulls_alone_make_no_near_duplicates(notebook):
    body = 'w = e.by("user").window("50m")\n{"price": w.last(e.price), "minute": w.time_since_last()}'
    table = rows(notebook.card("x", body))
    assert float(table["x_price"][0].rstrip("%")) > 75
    assert [cells[-1] for cells in table.values()] == ["", ""]


def test_lists_and_derived_keys_need_no_sample(notebook):
    notebook.shell.push(shop.variables())
    members = ", ".join(f"{name!r}: {shop.FEATURES[name]}" for name in ["recent", "taste", "top_tags", "repeats"])
    notebook.run('aged = f3.derive(e, age=people.lookup("age"))')
    page = notebook.card("x", f'{{{members}, "peers": aged.by("age").window("1d").count()}}')
    assert [cells[-1] for cells in rows(page).values()] == [""] * 5
    assert "rows of source 'views' and 600 rows of source 'log'" in page.text


def test_sorting_filtering_and_opening(notebook):
    notebook.run("%f3sample requests --label clicked")
    page = notebook.card("x", MIXED)
    page.press("AUC for clicked")
    strengths = [abs(float(cells[1]) - 0.5) for cells in rows(page).values() if cells[1]]
    assert strengths == pytest.approx(sorted(strengths, reverse=True), abs=1e-9)
    page.press("AUC for clicked ▼")
    assert next(iter(rows(page))) == "x_one"
    assert rows(page)[list(rows(page))[-1]][1] == ""
    page.send("filter", filter="SEEN")
    assert set(rows(page)) == {"x_seen", "x_log_seen"}
    page.press("Hide 4 near-duplicates")
    assert set(rows(page)) == {"x_seen"}

    assert "The number of log with this user" in page.press("x_seen")
    assert "parity" in page.press("Test")
    assert "a family of 12" in page.saved
    page.press("← All of x")
    assert set(rows(page)) == {"x_seen"}
    page.send("filter", filter="x_k*")
    assert set(rows(page)) == {"x_kinds", "x_kind"}
    assert "No member matches" in page.send("filter", filter="<b>")
    assert "<b>&" not in page.html


def test_one_click_queues_those_shown_and_each_is_judged_alone(notebook):
    body = SPEND % ["1h", "1d", "7d", "8d"]
    page = notebook.open(f"%%f3feature spend --expect '{{\"max\": 35}}'\n{body}")
    assert "%f3queue spend_*" in page.text
    assert "%f3queue spend_7d" in page.send("filter", filter="7d")
    page.send("filter", filter="")
    notebook.run("%f3drop spend_8d")
    said = page.press("Queue 4")
    assert "spend_8d: not queued, as it is no longer" in said
    notebook.run("%f3queue spend --wait")
    assert [notebook.states(f"spend_{size}") for size in ["1h", "7d", "8d"]] == [["live"], ["rejected"], []]
    page.panel.refresh()
    assert "above the expected max" in rows(page)["spend_7d"][-1]
    assert rows(page)["spend_8d"][-1].endswith("Dropped since.")


def test_a_late_click_replaces_no_release_that_it_did_not_show(notebook):
    page = notebook.card("spend", SPEND % ["1h", "1d"])
    (argument,) = re.findall(r'"queue_members" data-argument="([^"]*)"', page.html)
    registry = f3.workspace().registry
    registry.set_sample(REQUESTS, {"log": LOG})
    theirs = registry.submit(f3.compile("spend_1d", notebook.shell.ev(SEEN)))
    registry.work()
    assert "has changed since you saw it" in page.send("queue_members", argument)
    assert [each.id for each in registry.history("spend_1d")] == [theirs.id]
    assert len(registry.history("spend_1h")) == 1
    assert "replaces 1 live" in page.text


def test_200_members_are_one_small_output_and_a_few_lines_to_queue(notebook):
    notebook.run("%f3sample requests --label clicked\n%f3registry --no-worker")
    page = notebook.card("spend", SPEND % [f"{hours}h" for hours in range(1, 201)])
    assert len(rows(page)) == 200
    assert len(notebook.displayed) == 2
    assert len(json.dumps([notebook.displayed, page.panel.get_state()])) < 500_000
    said = notebook.run("%f3queue spend_*")
    assert "200 releases: 200 queued." in said
    assert len(said.splitlines()) < 10
    assert len({each.sample for each in f3.workspace().registry.queue()}) == 1


def test_a_member_that_cannot_be_queued_blocks_no_other(terminal):
    terminal.run('%f3registry --no-worker\nghost = f3.events("ghost", None, time="ts", types={"user": int})')
    terminal.define("x", f'{{"a": ghost.by("user").window().count(), "b": {SEEN}}}')
    assert "x_a: not queued. Source 'ghost' is declared by types alone" in terminal.run("%f3queue x_*")
    assert terminal.states("x_b") == ["queued"]


def test_magics_take_patterns_and_families(terminal):
    offered = []
    terminal.shell.set_next_input = lambda text, replace: offered.append(text)
    terminal.define("spend", SPEND % ["1h", "1d"])
    terminal.define("seen", SEEN)
    assert "2 features, none failing" in terminal.run("%f3test spend_*")
    assert "2 features" in terminal.run("%f3plan spend")
    terminal.run("%f3queue spend_1? --wait")
    terminal.define("spend", f'{{"1h": {SEEN}, "1d": {SEEN} + 1}}')
    terminal.run("%f3queue s* --wait")
    assert "Name it alone" in terminal.mistake("%f3rollback spend_* --to 1")
    assert "Name it alone" in terminal.mistake("%f3queue spend --expected 1")
    assert "came from 2 cells" in terminal.mistake("%f3edit s*")
    assert "has no earlier live release" in terminal.run("%f3rollback s*")
    assert [terminal.states(name) for name in drafts()] == [["live", "rolled_back"]] * 2 + [["live"]]
    terminal.run("%f3edit spend_*")
    assert offered == [f"%%f3feature spend\n{SPEND % ['1h', '1d']}"]
    assert "Still live until retired: spend_1h, spend_1d." in terminal.run("%f3drop spend")
    assert drafts() == ["seen"]
    assert "Did you mean 'seen'?" in terminal.mistake("%f3drop seen sean*")
    assert drafts() == ["seen"]


def test_a_rollback_prefers_a_live_feature_to_a_family_of_its_name(terminal):
    for body in [SEEN, f"{SEEN} + 1", SPEND % ["1d"], f'{{"1d": {SEEN}}}']:
        terminal.define("x", body)
        terminal.run("%f3queue x --wait")
    terminal.run("%f3rollback x")
    assert [terminal.states("x"), terminal.states("x_1d")] == [["live", "rolled_back"], ["superseded", "live"]]


def test_a_card_says_that_its_draft_is_gone(notebook):
    page = notebook.card("x", SEEN)
    notebook.run("%f3drop x")
    page.wait_for("x has been dropped or renamed since")


def test_define_takes_expressions_or_configs_all_or_none(terminal):
    workspace, seen = f3.workspace(), terminal.shell.ev(SEEN)
    other = f3.events("other", LOG, time="ts").by("user").window().count()
    workspace.define({"a": seen, "b": other})
    workspace.define([f3.compile("c", seen + 1, owner="ads")])
    workspace.define(f3.compile("d", seen + 2))
    workspace.define(f3.link([f3.compile("a", seen + 3)]).configs)
    frame = workspace.runtime.backfill(REQUESTS)
    assert list(frame) == ["a", "b", "c", "d"]
    assert (frame.a - frame.c).eq(2).all()
    for bad, words in [
        ({"x": seen, "y": 3}, "'y' must be an expression"),
        ({"x": seen, "a b": seen}, "cannot name a feature"),
        ({"x": f3.compile("y", seen)}, "is named 'y'"),
        ([f3.compile("x", seen), f3.compile("x", other)], "Two different configs"),
        ([seen], "dict of name to expression"),
        (seen, "dict of name to expression"),
        ("x", "dict of name to expression"),
    ]:
        with pytest.raises(f3.F3Error, match=words):
            workspace.define(bad)
    with pytest.raises(f3.F3Error, match="in quotes"):
        workspace.drop("a", seen)
    assert "did not come from a cell" in terminal.mistake("%f3edit c")
    assert "c: release 1 is live" in terminal.run("%f3queue c --wait")
    workspace.drop("a", "[bc]")
    assert list(workspace.runtime.backfill(REQUESTS)) == ["d"]


def test_building_on_a_live_feature(terminal):
    terminal.define("seen", SEEN)
    terminal.run("%f3queue seen --wait\n%f3drop seen")
    text = terminal.define("more", 'f3.workspace().registry.feature("seen").log1p()')
    assert "6 of 7 nodes already run in production" in text
    assert "On 600 rows of source 'log'" in text
    with pytest.raises(f3.F3Error, match="Did you mean 'seen'"):
        f3.workspace().registry.feature("sean")


class TestRenaming:
    def test_the_old_name_leaves_the_training_frame(self, terminal):
        terminal.run(f"%%f3feature old\n{SEEN}", cell_id="a")
        terminal.run(f"%%f3feature other\n{SEEN} + 1", cell_id="b")
        assert "This cell was named old" in terminal.run(f"%%f3feature new\n{SEEN}", cell_id="a")
        assert list(f3.workspace().runtime.backfill(REQUESTS)) == ["other", "new"]
        assert "old" not in terminal.shell.user_ns
        terminal.run(f"%%f3feature x\n{SPEND % ['1h']}", cell_id="a")
        terminal.run(f"%%f3feature y\n{SPEND % ['1h']}", cell_id="a")
        assert drafts() == ["other", "y_1h"]

    def test_a_cell_that_fails_renames_nothing(self, terminal):
        terminal.run(f"%%f3feature old\n{SEEN}", cell_id="a")
        assert not terminal.shell.run_cell("%%f3feature new\ne.nothing", cell_id="a").success
        assert drafts() == ["old"]
        assert "old" in terminal.shell.user_ns

    def test_a_copied_cell_gives_the_name_back(self, terminal):
        terminal.run(f"%%f3feature x\n{SEEN}", cell_id="a")
        first, bound = f3.workspace().configs["x"], terminal.shell.user_ns["x"]
        terminal.run(f"%%f3feature x\n{SEEN} + 1", cell_id="copy")
        assert "x is as another cell defined it" in terminal.run(f"%%f3feature y\n{SEEN} + 1", cell_id="copy")
        assert f3.workspace().configs["x"] is first
        assert terminal.shell.user_ns["x"] is bound

    def test_a_step_that_gets_its_own_name_applies_once(self, terminal):
        terminal.run(f"%%f3feature x\n{SEEN}", cell_id="a")
        terminal.run("%%f3feature x\nx.log1p()", cell_id="b")
        terminal.run("%%f3feature y\nx.log1p()", cell_id="b")
        seen = terminal.shell.ev(SEEN)
        assert [each.id for each in f3.workspace().configs.values()] == [
            f3.compile("f", each).id for each in (seen, seen.log1p())
        ]

    def test_a_feature_that_the_cell_now_builds_on_stays(self, terminal):
        terminal.run(f"%%f3feature x\n{SEEN}", cell_id="a")
        for _ in range(2):
            terminal.run("%%f3feature y\nx.log1p()", cell_id="a")
        assert drafts() == ["x", "y"]

    @pytest.mark.parametrize(
        ("name", "words"),
        [("sum", "hides Python's sum"), ("e", "held a source"), ("LOG", "held a frame"), ("f3", "held a module")],
    )
    @pytest.mark.parametrize("body", [SEEN, SPEND % ["1d"]])
    def test_it_warns_of_what_a_name_hides_and_gives_that_back(self, terminal, name, words, body):
        hidden = terminal.shell.ev(name)
        assert words in terminal.run(f"%%f3feature {name}\n{body}", cell_id="a")
        assert words in terminal.run(f"%%f3feature {name}\n{body.replace('1d', '2d')}", cell_id="a")
        assert words not in terminal.run(f"%%f3feature fine\n{body}", cell_id="a")
        assert terminal.shell.ev(name) is hidden


class TestLabels:
    @pytest.fixture
    def figures(self, notebook):
        def of(label):
            notebook.shell.push({"labelled": REQUESTS.assign(y=label)})
            said = notebook.run("%f3sample labelled --label y")
            page = notebook.card("age", 'people.lookup("age")')
            ages = f3.workspace().runtime.backfill(REQUESTS)["age"].astype(float)
            known = ages.notna() & pd.notna(label)
            return said, page.press("Test"), ages[known], pd.Series(label)[known]

        return of

    @pytest.mark.parametrize("dtype", [object, "category"])
    def test_three_classes(self, figures, dtype):
        label = pd.Series(np.array(["mid", "low", "<top>", None])[(REQUESTS.user // 6).to_numpy()], dtype=dtype)
        said, text, ages, label = figures(label.mask(REQUESTS.index % 7 == 0))
        assert "has 3 classes (<top>, low, mid), so power is the mean AUC" in said
        aucs = {each: roc_auc_score(label == each, ages) for each in label.unique()}
        assert f"{sum(max(auc, 1 - auc) * (label == each).mean() for each, auc in aucs.items()):.3f} mean AUC" in text
        assert "Share of y = mid" in text

    def test_three_numbers_are_amounts_unless_they_are_categories(self, figures):
        said, text, ages, label = figures(REQUESTS.user % 3)
        assert "3 values (0, 1, 2), taken as amounts" in said
        assert f"{spearmanr(ages, label)[0]:.3f} rank correlation" in text
        assert "3 classes" in figures((REQUESTS.user % 3).astype("category"))[0]

    @pytest.mark.parametrize(
        "label", [[1] * 300, [None] * 300, list(map(str, range(300))), [[1]] * 300, [{"a": 1}] * 300]
    )
    def test_one_that_tells_nothing(self, notebook, label):
        notebook.shell.push({"labelled": REQUESTS.assign(y=label)})
        assert "so no power is shown" in notebook.run("%f3sample labelled --label y")
        assert rows(notebook.card("x", SPEND % ["1d"]))["x_1d"][0] != "100%"


def test_a_family_that_only_the_registry_has_needs_its_pattern(terminal):
    terminal.define("spend", SPEND % ["1h", "1d"])
    terminal.run("%f3queue spend --wait\n%f3drop spend")
    assert "write spend_*." in terminal.mistake("%f3test spend")
    assert "Did you mean 'spend_1h'" in terminal.mistake("%f3plan spemd_1h")


def test_python_that_mentions_the_magic_renames_nothing(terminal):
    loop = f"for name in 'ab':  # as %%f3feature does\n    get_ipython().run_cell_magic('f3feature', name, {SEEN!r})"
    terminal.run(loop, cell_id="loop")
    assert drafts() == ["a", "b"]


def test_a_rollback_by_pattern_spares_what_a_colleague_released_since(terminal):
    terminal.define("spend", SPEND % ["1h", "1d"])
    terminal.run("%f3queue spend --wait")
    terminal.define("spend_1h", SEEN)
    terminal.run("%f3queue spend_1h --wait\n%f3rollback spend_*\n%f3registry --no-worker")
    registry = f3.workspace().registry
    registry.set_sample(REQUESTS, {"log": LOG})
    put_live(registry, f3.compile("spend_1d", terminal.shell.ev(SEEN) + 1))
    assert "has run this line before" in terminal.run("%f3rollback spend_*")
    assert terminal.states("spend_1d") == ["superseded", "live"]


def test_pricing_more_members_links_the_plan_no_more_often(terminal, monkeypatch):
    swaps, swap = [], f3.Runtime.swap
    monkeypatch.setattr(f3.Runtime, "swap", lambda *given: swaps.append(1) or swap(*given))
    terminal.define("kinds", '{n: e.by("user").window(f"{n}h").n_unique(e.kind) for n in range(1, 201)}')
    assert len(swaps) == 1

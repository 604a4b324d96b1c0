import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import f3nb as f3
from f3nb.notebook.explanation import MOST_EVENTS, explain
from f3nb.notebook.views.card import Card
from tests.notebook.helpers import CTR, LOG, REQUESTS, SEEN

EVERY_KIND = {
    "ratio": 'e.by("user").where((e.price > 1) & (e.kind != "a")).window("1d").sum(e.price * 2) / people.lookup("age")',
    "text": 'e.by("user").window(last=3).last(e.kind)',
    "moment": 'e.by("user").window("1d", offset="1h").max(e.ts)',
    "flag": f'({SEEN} > 6) | (f3.request("user", int) == 3)',
    "ids": 'e.by("user").window().last_k(e.kind, 3)',
    "scored": 'e.by().window("1h").top_k(e.user, 2)',
    "nothing": f"{SEEN} / 0",
    "huge": f"({SEEN} - 6) * 2.5e307",
    "hour": "f3.now.hour()",
}


@pytest.mark.parametrize("name", EVERY_KIND)
def test_every_tab_and_node_shows_for_every_kind_of_feature(notebook, name):
    notebook.run("%f3sample requests --label clicked")
    card = notebook.card(name, EVERY_KIND[name])
    config = f3.workspace().configs[name]
    for node in config.nodes if name in ("ratio", "flag") else config.nodes[-1:]:
        assert node.id in card.send("node", node.id)
        assert "f3-problem" not in card.html, card.text
    for tab, sign in [
        ("Cost", "ms alone"),
        ("Test", "parity"),
        ("Explain a row", "Request"),
        ("Release", config.digest),
    ]:
        assert sign in card.press(tab)
        assert "f3-problem" not in card.html, card.text


def test_a_node_shows_who_shares_it_and_its_values(notebook):
    notebook.define("seen", SEEN)
    notebook.run("%f3queue seen --wait")
    notebook.define("cheap", 'e.by("user").where(e.price < 1).window("1d").count()')
    card = notebook.card("share", f"cheap / {SEEN}")
    nodes = f3.workspace().configs["share"].nodes
    assert f"6 of {len(nodes)} nodes already run in production; this adds {len(nodes) - 6}, of which 7 are" in card.text
    assert "Drafts: seen, share Live: seen" in card.send("node", f3.workspace().configs["seen"].id)
    filter_ = next(node for node in nodes if node.op == "filter")
    assert f"{(LOG.price < 1).sum()} of 600 events pass" in card.send("node", filter_.id)
    classes = dict(re.findall(r'class="f3-node f3-(\w+)[^>]*data-argument="(\w+)"', card.html)[::-1])
    assert set(classes) == {"live", "shared", "new"}
    assert classes["new"] == nodes[-1].id
    assert "beside cheap, seen" in card.press("Cost").replace("seen, cheap", "cheap, seen")


def test_the_test_tab_agrees_with_scikit_learn(notebook):
    notebook.run("%f3sample requests --label clicked")
    text = notebook.card("ctr", CTR).press("Test")
    values = f3.workspace().runtime.backfill(REQUESTS)["ctr"]
    assert f"{roc_auc_score(REQUESTS.clicked, values):.3f} AUC for clicked" in text
    assert f"{values.mean():.4g} mean" in text


def test_an_explanation_lists_exactly_the_rows_that_were_read(notebook):
    notebook.run("%f3sample requests")
    body = 'e.by("user").where(e.price > 1).window("2d").sum(e.price) + e.by().window().count() + people.lookup("age")'
    card = notebook.card("mixed", body)
    trial = notebook.magics.state.trial(f3.workspace().configs["mixed"])
    for row in (REQUESTS.user.idxmin(), REQUESTS.user.idxmax()):
        user, at = REQUESTS.user[row], REQUESTS.ts[row]
        explanation = explain(trial, row)
        found = {each.node.params.get("size", each.node.op): each for each in explanation.steps.selections}
        inside = LOG[(LOG.user == user) & (LOG.price > 1) & LOG.ts.between(at - pd.Timedelta("2D"), at, "left")]
        assert list(found["2d"].rows.index) == list(inside.index[::-1])
        assert list(found["2d"].rows.price) == list(inside.price[::-1])
        assert (found["window"].total, len(found["window"].rows)) == (300 + row, MOST_EVENTS)
        assert list(found["row"].rows.age) == ([30 + user] if user < 15 else [])
        np.testing.assert_equal(explanation.steps.values[-1][1], trial.values[row])
    assert "%f3test mixed --row 12" in card.send("explain", row="12")
    assert "Choose one from 0 to 299" in card.send("explain", row="300")
    assert "must be a whole number" in card.send("explain", row="x")


def test_queue_diff_and_roll_back_by_their_buttons(notebook):
    notebook.run("%f3sample requests --label clicked")
    first = notebook.card("ctr", CTR)
    first.press("Release")
    first.press("Queue", priority="4")
    first.wait_for("ctr ● live")
    registry = f3.workspace().registry
    assert registry.live("ctr").priority == 4
    old = f3.workspace().runtime.backfill(REQUESTS)
    model = LogisticRegression().fit(old, REQUESTS.clicked)
    registry.add_model("ranker", model, features=["ctr"], holdout=REQUESTS, label="clicked", data={"log": LOG})
    notebook.define("ctr_log", "ctr.log1p()")

    second = notebook.card("ctr", CTR.replace("7d", "3d"))
    assert "Built on an older version of ctr: ctr_log" in second.text
    first.wait_for("has been defined again")
    assert "no longer the notebook's version" in first.send("queue")
    share = (f3.workspace().runtime.backfill(REQUESTS).ctr != old.ctr).mean()
    diff = second.press("Diff")
    assert 0 < share < 1
    assert f"{share:.1%} of sample rows change".replace(".0%", "%") in diff
    assert re.search(r"Changed nodes - removed \w+ last 7d \+ added \w+ last 3d New IDs for 4 more nodes", diff)
    assert "test of ranker" in diff

    registry.remove_model("ranker")
    second.press("Release")
    second.press("Queue")
    second.wait_for("%f3rollback ctr --to 1")
    assert "Release 1 is live" in second.press("Roll back")
    second.send("rollback", 1)
    assert notebook.states("ctr") == ["live", "rolled_back"]
    assert "%f3queue ctr --force" in second.text


def test_roll_back_leads_where_the_magic_does(notebook):
    for body in (SEEN, f"{SEEN} * 2"):
        notebook.define("seen", body)
        notebook.run("%f3queue seen --wait")
    f3.workspace().registry.retire("seen")
    notebook.define("seen", f"{SEEN} * 3")
    notebook.run("%f3queue seen --wait")
    assert "%f3rollback seen --to 2" in notebook.open("%f3test seen").press("Release")
    assert "Release 2 is live" in notebook.run("%f3rollback seen")


def test_a_rejection_shows_its_reason(notebook):
    notebook.run('limits = {"max": 1}')
    card = notebook.open(f"%%f3feature seen --expect limits\n{SEEN}")
    card.press("Release")
    card.press("Queue")
    card.wait_for("Release 1 was rejected")
    assert "above the expected max of 1" in card.text
    assert "Checks ✕ fail expectations" in card.press("Test")
    assert "Release 1 was rejected" in card.text
    card.panel.refresh()
    assert all("Release 1 was rejected" in form for form in notebook.displayed[-1].values())


def test_the_first_row_explained_has_a_value_and_names_its_window(notebook):
    card = notebook.card("rare", 'e.by("user").where(e.price > 9).window("1d").count()')
    config = f3.workspace().configs["rare"]
    counts = f3.workspace().runtime.backfill(LOG)["rare"]
    assert counts[len(LOG) // 2] == 0
    text = card.press("Explain a row")
    count = counts[int(re.search(r"--row (\d+)", text)[1])]
    assert count > 0
    assert f"count of {config.nodes[-1].inputs[0][:8]} {count:.0f}" in text
    assert "1 constant in the labels" in card.press("Graph")


def test_times_say_their_zone_and_keep_their_fractions(notebook):
    notebook.run('%f3sample {"user": [1], "ts": ["2026-01-02 09:00:00.250+09:00"]}')
    assert "ts (UTC) user value 0 2026-01-02 00:00:00.250 1" in notebook.card("seen", SEEN).text


def test_the_diff_shows_an_edited_constant_once(notebook):
    notebook.define("seen", f"{SEEN} + 1")
    notebook.run("%f3queue seen --wait")
    diff = notebook.card("seen", f"{SEEN} + 2").press("Diff")
    assert re.search(r"Changed nodes - removed \w+ x \+ 1 \+ added \w+ x \+ 2 Models", diff)


def test_a_bug_behind_a_button_is_shown(notebook, monkeypatch):
    card = notebook.card("seen", SEEN)
    monkeypatch.setattr(Card, "on_tab", lambda *_: 1 / 0)
    card.panel.click({"action": "tab", "argument": "test", "inputs": {}})
    assert "ZeroDivisionError" in card.panel.notice


@pytest.mark.parametrize("text", ['<script>"&amp;\\N $x^$ {0}', "<b>", "a\\", "\x01日本語'\n"])
def test_users_text_stays_text(notebook, text):
    frame = LOG.assign(kind=text).rename(columns={"kind": text})
    notebook.shell.push({"odd": f3.events(text, frame, time="ts"), "text": text})
    card = notebook.card("f", f'{text!r}\nodd.by(text).where(odd[text] == text).window("1h").last(odd[text])')
    labels = [each.text for each in ElementTree.fromstring(re.search("<svg.*</svg>", card.html, re.S)[0]).iter()]
    assert "".join(each if each.isprintable() else " " for each in text) in labels
    pages = [notebook.displayed[0]["text/html"]]
    for tab in ("Cost", "Test", "Explain a row", "Release"):
        card.press(tab)
        pages.append(card.html)
    pages.append(notebook.open("%f3plan").html)
    for page in pages:
        assert 'f3-problem"' not in page
        assert "<script" not in page
        assert page.count("<b>") == page.count("</b>")
        for image in re.findall(r'base64,([^"]*)', page):
            assert not ElementTree.fromstring(base64.b64decode(image)).findall(".//{*}script")


def test_the_saved_form_stands_alone(notebook):
    notebook.define("seen", SEEN)
    saved, widget = notebook.displayed
    assert saved["text/html"].count("<img") == 2
    assert "<table" in saved["text/html"]
    assert "http" not in re.sub(r'base64,[^"]*', "", saved["text/html"])
    assert "last 1d" in saved["text/plain"]
    assert "application/vnd.jupyter.widget-view+json" in widget


def test_an_interrupted_cell_keeps_the_previous_definition(notebook, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    notebook.define("seen", SEEN)
    before = dict(f3.workspace().configs), notebook.shell.user_ns["seen"]
    monkeypatch.setattr(Card, "body", interrupted)
    with pytest.raises(KeyboardInterrupt):
        notebook.magics.f3feature("seen", CTR)
    assert f3.workspace().configs == before[0]
    assert notebook.shell.user_ns["seen"] is before[1]


def test_running_a_cell_again_closes_its_old_card(notebook):
    for cell_id in ("a", "a", "b", "a"):
        notebook.run(f"%%f3feature seen\n{SEEN}", cell_id=cell_id)
    assert sorted(notebook.magics.screen.panels.values()) == ["a", "b"]


def test_a_closed_card_does_nothing(notebook):
    card = notebook.card("seen", SEEN)
    card.press("Release")
    card.panel.close()
    card.press("Queue")
    assert notebook.states("seen") == []


def test_a_very_deep_feature_draws_its_last_nodes(notebook):
    card = notebook.card("deep", f"x = {SEEN}\nfor _ in range(1500):\n    x = (x + x) / 2\nx")
    assert card.html.count('class="f3-node ') == 60
    assert "2,946 earlier nodes not drawn" in card.text
    assert "(2,746 not listed)" in card.text
    hidden = f3.workspace().configs["deep"].nodes[-100].id
    assert f'data-action="node" data-argument="{hidden}" class="f3-link"' in card.html


def test_an_explanation_says_how_many_nodes_it_leaves_out(notebook):
    card = notebook.card("deep", f"x = {SEEN}\nfor _ in range(101):\n    x = (x + x) / 2\nx")
    assert " 6 earlier nodes left out" in card.press("Explain a row")

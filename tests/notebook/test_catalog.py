import re

import pytest
from sqlalchemy import event, func, update

import f3nb as f3
from f3nb.release.store import schema
from tests.notebook.helpers import SEEN
from tests.notebook.team_registry import CTR, fill
from tests.release.helpers import add_click_model, log, put_live, rate

SPEND = ["spend_1d", "spend_1h", "spend_30d", "spend_6h", "spend_7d"]


def join_team(notebook):
    registry = fill("team.db")
    notebook.run("%f3registry team.db --no-worker")
    return registry


def found(notebook, text):
    return re.findall(r"^(\w+)  \w+  ", notebook.run(f"%f3catalog {text}"), re.MULTILINE)


def test_search(terminal):
    join_team(terminal)
    for text, names in {
        "ctr": ["ctr", "ad_ctr_log"],
        "CTR  # the one in the ranker": ["ctr", "ad_ctr_log"],
        "spend": [*SPEND, "bid"],
        "spend_*": SPEND,
        "SPEND_?h": ["spend_1h", "spend_6h"],
        "spend 1d": ["spend_1d"],
        "spend, 7d": ["spend_7d"],
        "user's": ["ad_ctr_log"],
        "often clicks": ["ctr"],
        '"user clicks"': ["ctr"],
        "growth": ["ad_ctr_log", "click_rate"],
        'owner:"growth team" ranker': ["ad_ctr_log"],
        "Owner: auction": ["bid"],
        "source:ads": ["bid"],
        "owner=auction": ["bid"],
        "log.price": SPEND,
        "log.pri": SPEND,
        "price 30": ["spend_30d"],
        "*.bid": ["bid"],
        "position": ["slot"],
        "request.position": ["slot"],
        "pacing": ["bid", "ctr"],
        "model:rank": ["ad_ctr_log", "ctr"],
        "name:ctr": ["ctr"],
        "[": [],
        "(a+\\": [],
    }.items():
        assert found(terminal, text) == names, text
    assert "up to 20 words" in terminal.mistake("%f3catalog " + " ".join(map(str, range(21))))


def test_a_terminal_shows_everything_about_a_feature(terminal, monkeypatch):
    monkeypatch.setenv("F3NB_AUTHOR", "ads")
    registry = join_team(terminal)
    put_live(registry, f3.compile("ctr", rate("2d"), owner="ads"))
    monkeypatch.setenv("F3NB_AUTHOR", "on-call")
    registry.rollback("ctr", reason="Clicks fell.")
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "WHEN", " ".join(terminal.run("%f3catalog name:ctr").split()))
    assert text.startswith("team.db: 1 of 14 live features ctr float ads How often the user clicks. The sum of")
    assert text.endswith(
        "Reads: log.clicked, log.ts, log.user, request.user Models: pacing, ranker Same as: click_rate "
        'Built on it: ad_ctr_log To use it: f3.workspace().registry.feature("ctr") '
        "#16 rolled back WHEN by ads. on-call: Rolled back to release 2. Clicks fell. "
        "#2 live WHEN by ads. on-call: Restored by a rollback. Clicks fell. "
        "#1 superseded WHEN by ads. Release 2 went live."
    )
    assert "and 4 more: views_1d, views_1h, views_6h, views_7d" in terminal.run("%f3catalog")
    assert " ".join(terminal.run("%f3catalog log.clicked --lineage").split()).endswith(
        "1 column → 3 features → 2 models if this goes these features break models owners "
        "log.clicked ad_ctr_log, ctr, click_rate ranker, pacing Growth team, ads"
    )


def test_it_says_why_it_found_nothing_and_creates_no_registry(terminal, tmp_path):
    assert "There is no registry yet. Release a feature with %f3queue" in terminal.run("%f3catalog ctr --lineage")
    assert list(tmp_path.iterdir()) == []
    terminal.run("%f3registry empty.db --no-worker")
    assert "Nothing is live yet." in terminal.run("%f3catalog")
    join_team(terminal)
    assert "No live feature matches 'paymnets'. Did you mean 'payments'?" in terminal.run("%f3catalog spend paymnets")
    assert "no feature matches them all" in terminal.run("%f3catalog spend ranker")


def test_it_follows_releases_and_opens_cards(notebook):
    page = notebook.open("%f3catalog ctr")
    registry = join_team(notebook)
    page.wait_for("2 of 14 live features")
    assert "The user's <b>rate</b>, flattened." in page.text
    assert "The live feature click_rate, owned by Growth team, already computes the same." in page.press("ctr")
    assert "which they keep after a rollback: ad_ctr_log" in page.press("Release")
    assert "Release 1 is live. Still built on the withdrawn version: ad_ctr_log." in page.press("Roll back")
    assert "Restored by a rollback." in page.press("← Catalog")
    assert "4 columns → 2 features → 2 models" in page.press("Lineage")
    assert "2 features → 1 model" in page.press("ranker")
    page.press("Features")
    assert "and 4 more" in page.send("find", "")
    assert "views_7d" in page.press("and 4 more")
    registry.retire("views_7d")
    assert "views_7d is no longer live." in page.send("card", "views_7d")
    assert "views_1h" not in page.saved


def test_a_config_that_cannot_be_loaded_hides_no_other(notebook):
    registry = fill("team.db")
    with registry._database.writing() as connection:
        damaged = update(schema.configs).where(schema.configs.c.digest == registry.live("bid").digest)
        connection.execute(damaged.values(json=func.replace(schema.configs.c.json, '"format": 1', '"format": 99')))
    notebook.run("%f3registry team.db --no-worker")
    page = notebook.open("%f3catalog pacing")
    assert re.search(r"Cannot be loaded.*: bid\..* bid used by pacing ✕ This config has format 99.* ctr ads", page.text)
    assert "Upgrade f3nb" in page.panel._saved["text/plain"]
    assert "4 columns → 1 feature → 2 models" in page.press("Lineage")
    assert "0 features" in page.send("find", "name:bid")


def test_names_stay_text_and_lead_back_to_their_features(notebook):
    odd = '<img src=x> "a\\N" &amp; b'
    registry = join_team(notebook)
    source = f3.events("odd", None, time="ts", types={"user": int, odd: float})
    put_live(registry, f3.compile("odd", source.by("user").window("1d").sum(source[odd]), owner=odd))
    add_click_model(registry, ["click_rate"], name=odd)
    page = notebook.open("%f3catalog img --lineage")
    assert "<img src=x>" not in page.html + page.saved
    drawn = re.findall(r"<text[^>]*>([^<]*)", page.html)
    assert [text.replace("\xa0", " ") for text in drawn].count('&lt;img src=x&gt; "a\\N" &amp;amp; b') == 3
    for field in ("owner", "column", "model"):
        assert "1 of 15" in page.send("trace", f"{field}:'{odd}'")


def test_more_features_cost_no_more_queries_or_output(notebook):
    registry = join_team(notebook)
    sizes = []
    for start, end in ((1, 20), (20, 80)):
        put_live(registry, *[f3.compile(f"a_{n}", log.by("user").window(f"{n}h").count()) for n in range(start, end)])
        page = notebook.open("%f3catalog log")
        sizes.append([len(page.saved), len(page.html), len(page.press("Lineage") and page.html)])
    assert sizes[1] == pytest.approx(sizes[0], rel=0.1)

    queries, counts = [], []
    event.listen(f3.workspace().registry._database._engine, "before_cursor_execute", lambda *_: queries.append(1))
    with notebook.magics.state.lock:
        for click in (("tab", "features"), ("longer",), ("longer",)):
            queries.clear()
            page.send(*click)
            counts.append(len(queries))
    assert page.text.count("Live since") == 40
    assert counts[0] == counts[1] == counts[2] > 0


def test_a_card_names_the_live_features_that_compute_the_same(terminal):
    join_team(terminal)
    terminal.shell.push({"CTR": CTR})
    assert (
        "The live feature click_rate, owned by Growth team, already computes the same. Others that do: ctr. "
        'To use it: f3.workspace().registry.feature("click_rate")'
    ) in terminal.define("mine", "CTR")
    built = terminal.define("mine", 'f3.workspace().registry.feature("click_rate").log1p()')
    assert "The live feature ad_ctr_log, owned" in built
    assert "computes the same" not in terminal.define("mine", "CTR + 1")
    assert "computes the same" not in terminal.run("%f3test ad_ctr_log")


def test_a_rollback_names_what_is_built_on_it_and_is_not_repeated(terminal):
    registry = join_team(terminal)
    assert terminal.run("%f3rollback ctr") == (
        "ctr: rolled back. Release 1 is live. Still built on the withdrawn version: ad_ctr_log.\n"
    )
    assert "has run this line before" in terminal.run("%f3rollback ctr")
    assert registry.live("ctr").id == 1


def test_a_draft_that_loses_its_last_step_names_what_was_built_on_it(terminal):
    terminal.define("seen", f"{SEEN}.log1p()")
    terminal.define("twice", "seen * 2")
    assert "Built on an older version of seen: twice." in terminal.define("seen", SEEN)

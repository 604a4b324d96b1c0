"""Cards of features that read, derive or give lists."""

import base64
import collections
import html
import itertools
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from IPython.core.completer import provisionalcompleter

import f3nb as f3
from f3nb.data import arrow_to_pandas
from f3nb.ir.types import ListOf
from f3nb.notebook import requests, source_rows, state, statistics
from f3nb.notebook.views.markup import shown
from f3nb.notebook.views.value_text import as_text, in_cell
from tests.notebook import shop
from tests.notebook.shop import ASKS, BIG, FEATURES, ITEMS, RECENT, VECTORS, WINDOW
from tests.release.helpers import as_stored

QUICK = ("top_score", "shared", "closeness", "repeats", "late")


def in_shop(notebook, sample=True):
    notebook.shell.push(shop.variables())
    if sample:
        notebook.run("%f3sample asks --label clicked")
    return notebook


def backfilled(name):
    return pa.array(f3.workspace().runtime.backfill(ASKS)[name]).to_pylist()


def chart_labels(card):
    """Of the last chart."""
    svg = base64.b64decode(re.findall(r'base64,([^"]+)', card.html)[-1]).decode()
    return re.findall(r">([^<>]+)</text>", svg)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in FEATURES]
)
def test_every_tab_and_node_shows(notebook, name):
    card = in_shop(notebook).card(name, FEATURES[name])
    for node in f3.workspace().configs[name].nodes:
        if isinstance(node.type, ListOf) or name not in QUICK:
            assert node.id in card.send("node", node.id)
            assert "f3-problem" not in card.html, card.text
    for tab, sign in [("Cost", "ms alone"), ("Test", "parity"), ("Explain a row", "Request"), ("Release", "Queue")]:
        assert sign in card.press(tab)
        assert "f3-problem" not in card.html, card.text
        assert not re.search(r"\bnan\b|<NA>|None|pyarrow", card.text)
        assert "<b>red" not in card.html


@pytest.mark.slow
def test_all_are_told_in_text_and_released(terminal):
    in_shop(terminal)
    for name, body in FEATURES.items():
        assert "On 200 rows of asks" in terminal.define(name, body)
        assert "Each node's value" in terminal.run(f"%f3test {name} --row 150")
    assert f"{len(FEATURES)} features, none failing" in terminal.run("%f3test")
    queued = terminal.run(f"%f3queue {' '.join(FEATURES)} --wait")
    assert queued.count(" is live") == len(FEATURES), queued


def test_the_plan_shows_their_costs_and_programs(notebook):
    in_shop(notebook)
    for name in ("was_seen", "closeness", "repeats"):
        notebook.define(name, FEATURES[name])
    plan = notebook.open("%f3plan")
    for tab, sign in [("Most costly", "decayed_mean"), ("Instructions", "list.contains"), ("Buffer", "slots")]:
        assert sign in plan.press(tab)
        assert "f3-problem" not in plan.html, plan.text


def test_id_lists_show_their_lengths_and_most_common_ids(notebook):
    card = in_shop(notebook).card("top", f"{WINDOW}.top_k(views.tags, 2)")
    found = backfilled("top")
    lengths, ids = np.array(list(map(len, found))), collections.Counter(it["id"] for each in found for it in each)
    assert f"{lengths.mean():.4g} mean length 2 max length {len(ids)} distinct elements" in card.text
    assert chart_labels(card)[-len(ids) :] == [html.escape(name) for name, _ in ids.most_common()[::-1]]
    assert "AUC of the length for clicked" in card.press("Test")


def test_null_and_empty_lists_are_told_apart(notebook):
    notebook.shell.push({"catalog": ITEMS.append_column("ts", pa.array(ASKS.ts[:12]))})
    in_shop(notebook).run("%f3sample catalog")
    card = notebook.card("tags", 'items.lookup("tags")')
    assert "16.7% null 16.7% empty" in card.text
    assert re.search(r"lookup\(tags\) of \w+ \[\] ", card.send("explain", 2))
    assert re.search(r"lookup\(tags\) of \w+ null ", card.send("explain", 3))
    assert "[red, null, new]" in card.send("explain", 4)


def test_vectors_show_their_dimension_and_norms(notebook):
    card = in_shop(notebook).card("taste", FEATURES["taste"])
    norms = [np.linalg.norm(each) for each in backfilled("taste") if each]
    figures = f"16 dimensions {min(norms):.4g} min norm {np.mean(norms):.4g} mean norm {max(norms):.4g} max norm"
    assert figures in card.press("Test")
    assert f"length 16, norm {np.linalg.norm(VECTORS[7]):.4g}" in card.press("Explain a row")
    notebook.define("recent", RECENT)
    overview = notebook.open("%f3test").text
    assert f"norm {np.mean(norms):.4g} " in overview
    assert "recent list[int] 0% length 0 length " in overview


def test_searched_ids_are_shown_exactly(terminal):
    terminal.shell.push({"one": pd.DataFrame({"ts": ["2026-01-01"], "item": 3, "wanted": BIG})})
    in_shop(terminal).run("%f3sample one")
    terminal.define("has", 'items.lookup("similar").list.contains(f3.request("wanted", int))')
    values = " ".join(terminal.run("%f3test has --row 0").partition("Each node's value")[2].split())
    assert f"request wanted {BIG} " in values
    assert f" [{BIG}, 4] " in values


def test_a_row_that_is_never_known_has_no_derived_list(terminal):
    rows = pd.DataFrame({"ts": pd.to_datetime([1, 2], unit="s"), "item": [0, 1], "known": ["1970-01-02", None]})
    items = f3.table("items", pa.table({"item": [0, 1], "ids": [[BIG, None], [7]]}), key="item")
    late = f3.derive(f3.events("late", rows, time="ts", known_at="known"), ids=items.lookup("ids"))
    terminal.shell.push({"late": late})
    terminal.run("%f3sample requests")
    terminal.define("ids", "late.by().window().last(late.ids)")
    text = " ".join(terminal.run("%f3test ids --row 0").split())
    assert f"null 1 null not yet known 0 1970-01-01 00:00:01 1970-01-02 00:00:00 0 [{BIG}, null]" in text


def test_events_stand_in_for_requests_with_their_stored_and_derived_lists(terminal):
    fields = 'f3.dot(f3.request("vector", list[float]), f3.request("basket", list[int]))'
    text = in_shop(terminal, sample=False).define("close", f"{fields} + {WINDOW}.count()")
    assert "On 600 rows of source 'views'" in text
    assert f"length 16, norm {np.linalg.norm(VECTORS[60 * 7 % 13]):.4g}" in text


FLAT = pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), 16)
WISHES = {
    "arrays": list(VECTORS),
    "lists": VECTORS.tolist(),
    "tuples": list(map(tuple, VECTORS.tolist())),
    "fixed": FLAT,
    "chunks": pa.chunked_array([FLAT[:5], FLAT[5:]]),
    "views": pa.array(VECTORS.tolist(), pa.list_view(pa.float32())),
    "tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS),
}


@pytest.mark.parametrize("kind", WISHES)
def test_a_sample_may_hold_its_vectors_in_any_form(terminal, kind):
    rows = {"ts": ASKS.ts[:12].tolist(), "wish": WISHES[kind]}
    terminal.shell.push({"wishes": pd.DataFrame(rows) if isinstance(WISHES[kind], list) else pa.table(rows)})
    terminal.run("%f3sample wishes")
    text = terminal.define("total", 'f3.request("wish", list[float]).list.sum()')
    assert f"length 16, norm {np.linalg.norm(VECTORS[1]):.4g}" in text


def test_an_edit_shows_which_lists_change(notebook):
    in_shop(notebook).define("recent", RECENT)
    before = backfilled("recent")
    notebook.run("%f3queue recent --wait")
    text = notebook.card("recent", RECENT.replace("50", "12")).press("Diff")
    share = np.mean([len(each) > 12 for each in before])
    assert f"{share:.1%} of sample rows change".replace(".0%", "%") in text
    assert f"{np.mean(list(map(len, before))):.4g} → " in text
    assert "Most common elements" in text
    for body, chart in [(FEATURES["taste"], "Norms, draft"), (f"{WINDOW}.last(views.kind)", "List lengths, live")]:
        card = notebook.card("recent", body)
        assert chart in card.press("Diff")
        assert "f3-problem" not in card.html, card.text


def test_changed_rows_are_those_that_python_finds_unequal():
    columns = [
        [None, [], [1, 2], [1, None], [BIG], [3]],
        [None, None, [1, 2], [1, None], [BIG + 1], [3, 4]],
        [[], [], [1.0, 2.5], [1.0, None], None, [3.0]],
        [None, [], ["a", "b"], [None, None], ["c"], ["3"]],
        [None, [], [{"id": 1, "score": 2.0}], [], [{"id": 1, "score": 2.0}], []],
        [None, [], [{"id": 1, "score": 3.0}], [], [{"id": 1, "score": 2.0}], [{"id": 3, "score": 1.0}]],
        [None, 1, 2, 3, BIG, 0],
        [None, 1.0, 2.5, None, 1.0, 0.0],
        [None, True, False, None, True, False],
        ["a", None, "2", "3", None, ""],
    ]
    arrays = [pa.array(each) for each in columns]
    arrays = [it.cast(pa.large_list(it.type.value_type)) if pa.types.is_list(it.type) else it for it in arrays]
    arrays.append(pa.array([None, 1, 2, 3, BIG + 1, 2**64 - 1], pa.uint64()))
    for old, new in itertools.product(arrays, repeat=2):
        expected = [a != b for a, b in zip(old.to_pylist(), new.to_pylist(), strict=True)]
        assert statistics.changed(*[pd.Series(arrow_to_pandas(it)) for it in (old, new)]).tolist() == expected


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (pa.array([], pa.int64()), "[]"),
        (pa.array([0.1, None], pa.float32()), "[0.1, null]"),
        (pa.array(range(100, 150)), "[100, 101, 102, 103, 104, 105, …] length 50"),
        (np.full(4096, 0.5, np.float16), "[0.5, 0.5, 0.5, …] length 4,096, norm 32"),
        ([None, *[1 / 3] * 9], "[null, 0.3333, 0.3333, …] length 10"),
        (np.arange(1001.0, 1021.0), "[1001, 1002, 1003, …] length 20, norm 4519"),
        (["x" * 99], "[…] length 1"),
    ],
)
def test_a_long_list_is_shortened_in_a_cell(value, text):
    assert in_cell(value) == text
    assert re.sub("<[^>]*>", "", shown(value)) in (text, text + as_text(value))


def test_an_opened_list_says_how_much_is_missing():
    assert as_text(pa.array(range(10_000))).endswith(", 420, 421, … (9,578 more)]")
    assert as_text(np.full(4096, 0.5)) == f"[{'0.5, ' * 32}… (4,064 more)]"


def test_a_stored_sample_keeps_a_table_at_its_width(terminal):
    in_shop(terminal).define("wished", f"{FEATURES['wished']} + {FEATURES['closeness']}")
    tables = source_rows.checked_by(f3.workspace().configs["wished"], terminal.magics.state.sources())
    for name in ("vector", "half", "bytes"):
        assert as_stored(tables["items"]).array(name, "list[float]").type.value_type == ITEMS[name].type.value_type


def test_long_vectors_are_neither_copied_to_every_event_nor_hoarded(notebook, monkeypatch):
    events, width = 200_000, 4096
    vectors = pa.FixedSizeListArray.from_arrays(np.ones(10 * width, np.float32), width)
    items = f3.table("items", pa.table({"item": range(10), "vector": vectors}), key="item")
    rows = pd.DataFrame({"ts": pd.to_datetime(np.arange(events), unit="s"), "item": np.arange(events) % 10})
    views = f3.derive(f3.events("views", rows, time="ts"), vector=items.lookup("vector"))
    monkeypatch.setattr(requests.thinned, "__defaults__", (300,))
    monkeypatch.setattr(state, "_MOST_TRIAL_BYTES", 15 * 2**20)
    notebook.shell.push({"views": views, "rows": rows})
    notebook.run("%f3sample rows --rows 300")
    card = notebook.card("taste", "views.by().window(last=100).mean(views.vector)")
    [derived] = [node for node in f3.workspace().configs["taste"].nodes if node.is_derived]
    assert "From 300 of 200,000 values in views" in card.send("node", derived.id)
    assert card.send("explain", 150).count("length 4,096, norm 64") > 100
    assert len(card.html) < 100_000
    for last in (2, 3):
        notebook.define("taste", f"views.by().window(last={last}).mean(views.vector)")
    assert len(notebook.magics.state._trials) <= 2


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (f"{RECENT}.list.con", "contains"),
        (f"{RECENT}.li", "list"),
        ("views.basket.list.ov", "overlap"),
        ('views.query.str.split(" ").list.ha', "hash"),
        ('items.lookup("tags").list.get(0).str.to_l', "to_lowercase"),
        ("f3.cos", "cosine"),
    ],
)
def test_tab_completes_the_methods_of_lists(terminal, typed, offered):
    in_shop(terminal, sample=False)
    with provisionalcompleter():
        found = terminal.shell.Completer.completions(typed, len(typed))
        assert any((typed[: each.start] + each.text).endswith(f".{offered}") for each in found)

"""Cards show the user's values in full, under the user's index, and what they cut short opens."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.notebook.views.markup import listed, shown
from f3nb.notebook.views.value_text import as_text
from tests.notebook.helpers import LOG, SEEN

BIG = 2**63 - 25
ORDERS = pd.DataFrame(
    {
        "user": [BIG, BIG, BIG, 7],
        "ts": pd.to_datetime([1_000_000_001, 2_000_000_000, 3_000_000_000, 4_000_000_000], utc=True),
        "amount": [104.45, 1200.50, 249.99, 0.00012345678],
    },
    index=pd.Index(["A-17", "A-18", "B-2", "C-9"], name="order"),
)
ASKS = pd.DataFrame({"user": [7, BIG], "ts": pd.to_datetime([9, 9], unit="s", utc=True)}, index=[5012, 77])
SPEND = 'orders.by("user").window("1d").sum(orders.amount)'


def with_orders(notebook):
    notebook.shell.push({"orders": f3.events("orders", ORDERS, time="ts"), "asks": ASKS})
    notebook.run("%f3sample asks")
    return notebook


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1200.5, "1200.5"),
        (0.1 + 0.2, "0.30000000000000004"),
        (np.float64(1700000000.123456), "1700000000.123456"),
        (np.float32(0.1), "0.1"),
        (3.0, "3"),
        (np.uint64(2**64 - 1), "18446744073709551615"),
        (pd.Timestamp("2026-01-02 09:00:00.000000001+09:00"), "2026-01-02 00:00:00.000000001"),
        (datetime.datetime(1, 1, 1, tzinfo=datetime.UTC), "0001-01-01 00:00:00"),
        ("a\tb\n", "a\\tb\\n"),
        ("f" * 128, "f" * 128),
        (list(range(9)), "[0, 1, 2, 3, 4, 5, 6, 7, 8]"),
        ([{"id": "a", "score": 1200.5}], "[a: 1200.5]"),
    ],
)
def test_a_value_is_shown_in_full(value, text):
    assert as_text(value) == text
    assert re.sub("<[^>]*>", "", shown(value)) == text


def test_a_huge_value_or_list_says_how_much_is_missing():
    assert as_text("x" * 1_000_000).endswith("x… (998,000 more characters)")
    html = listed([f"<{number}>" for number in range(20_000)], 2)
    assert "and 19,998 more</summary> &lt;2&gt;, " in html
    assert "(19,798 not listed)" in html
    assert len(html) < 4_000


def test_explain_shows_the_users_values_under_the_users_index(notebook):
    card = with_orders(notebook).card("spend", SPEND)
    assert (
        f"index ts (UTC) user value 5012 1970-01-01 00:00:09 7 0.00012345678 77 1970-01-01 00:00:09 {BIG}" in card.text
    )
    text = card.press("77")
    assert "%f3test spend --row 1" in text
    assert f"order ts (UTC) amount user B-2 1970-01-01 00:00:03 249.99 {BIG} A-18 1970-01-01 00:00:02 1200.5 " in text
    assert "A-17 1970-01-01 00:00:01.000000001 104.45" in text
    assert " 1554.94 " in text
    assert "--row 0" in card.press("Explain", index=" 5012")
    assert "None of the 2 rows of asks has the index '0'" in card.press("Explain", index="0")
    source = f3.workspace().configs["spend"].nodes[0]
    assert "C-9 1970-01-01 00:00:04 0.00012345678" in card.send("node", source.id)


def test_so_does_text_and_row_still_counts_from_zero(terminal):
    defined = " ".join(with_orders(terminal).define("spend", SPEND).split())
    assert "index ts (UTC) user spend --row 5012 1970-01-01 00:00:09 7 0.00012345678 0 77 " in defined
    explained = " ".join(terminal.run("%f3test spend --row 1").split())
    assert f"77 1970-01-01 00:00:09 {BIG} 3 rows" in explained
    assert "A-18 1970-01-01 00:00:02 1200.5" in explained
    terminal.define("who", 'orders.by("user").window().last(orders.user)')
    overview = " ".join(terminal.run("%f3test").split())
    assert f"who int 0% 7 4.612e+18 {BIG}" in overview
    assert f"77 1970-01-01 00:00:09 1554.94 {BIG}" in overview


@pytest.mark.parametrize(
    ("index", "heading", "label"),
    [
        (None, "index", "599"),
        (pd.MultiIndex.from_arrays([LOG.kind, LOG.index], names=["k", "n"]), "k, n", f"{LOG.kind[599]}, 599"),
        (pd.Index(LOG.ts.dt.tz_convert("Asia/Tokyo"), name="at"), "at", "2026-01-05 12:50:00+09:00"),
        (["same"] * 600, "index", "same"),
    ],
)
def test_a_thinned_sample_keeps_its_labels(notebook, index, heading, label):
    notebook.shell.push({"asks": LOG if index is None else LOG.set_axis(index)})
    notebook.run("%f3sample asks --rows 3")
    notebook.define("seen", SEEN)
    card = notebook.open("%f3test seen --row 2")
    assert f"Request {heading} ts (UTC) user {label} 2026-01-05 03:50:00" in card.text
    assert "--row 2" in card.press("Explain", index=label)
    assert "larger --rows" in card.press("Explain", index="1")


def test_every_event_of_a_window_can_be_listed(notebook):
    notebook.define("everyone", "e.by().window().count()")
    card = notebook.open("%f3test everyone --row 62")
    assert "the newest" not in card.text
    assert card.saved.count("2026-01-01 ") == 62 + 1
    card = notebook.open("%f3test everyone --row 599")
    assert "599 events, the newest 200 shown" in card.text
    assert "0 2026-01-01 00:00:00" not in card.text
    assert card.press("Show all").endswith(" 0 2026-01-01 00:00:00")


def test_lists_that_are_cut_short_hold_the_rest(notebook):
    for hours in range(1, 15):
        notebook.define(f"seen_{hours}h", SEEN.replace("1d", f"{hours}h"))
    card = notebook.card("among", f"{SEEN}.isin(range(100, 112))")
    assert "107 and 4 more 108, 109, 110, 111" in card.text
    assert "108, 109, 110, 111" in card.saved
    assert re.search(r"seen_2h and 12 more seen_3h, .*? seen_14h", card.press("Cost"))
    by = next(node for node in f3.workspace().configs["among"].nodes if node.op == "by")
    assert re.search(r"seen_8h and 7 more seen_9h, .*? among", card.send("node", by.id))

    plan = notebook.open("%f3plan --find seen_")
    assert "and 2 more" in plan.text
    assert f3.workspace().configs["seen_14h"].id in plan.press("seen_14h")
    assert len(re.findall(r"\w{8} last \w+", plan.send("find", by.id).partition("9 readers not drawn")[2])) == 9

"""Derived columns, known-at times and the anchored windows, in every view."""

import re

import pytest

import f3nb as f3
from f3nb.ir import wording
from tests.notebook import grocer
from tests.notebook.kernels import kernel

SPEND = 'sales.by("home", "dept").window("1d").sum(sales.paid)'
CHAIN = 'sales.by("home").window().max(sales.before)'
REFUNDS = 'refunds.by("home").window("1d").sum(refunds.sum)'
VISITS = 'sales.by("home").where(f3.is_first(sales.basket)).window(session="3h").mean(sales.gap)'
TODAY = 'sales.by("home").window(since=f3.now.floor("day")).mode(sales.dept.str.to_lowercase().map({"food": 1}, 0))'
REFUNDED = 'sales.by("home").window().last(sales.refunded)'


@pytest.fixture
def shop(notebook):
    notebook.shell.push(grocer.variables())
    return notebook


def explained(notebook, body):
    notebook.run("%f3sample asks")
    notebook.define("f", body)
    return notebook.open("%f3test f --row 0")


@pytest.mark.parametrize("body", [f"{CHAIN} + {REFUNDED}", f"{VISITS} + {TODAY}"])
def test_every_tab_and_node_shows(shop, body):
    card = shop.card("f", body)
    for node in f3.workspace().configs["f"].nodes:
        if node.depth or node.asker:
            assert node.id in card.send("node", node.id)
            assert "f3-problem" not in card.html, card.text
    for tab, sign in [
        ("Cost", "at each of the 5 events of sales"),
        ("Test", "parity"),
        ("Explain a row", "Derived at"),
    ]:
        assert sign in card.press(tab)
        assert "f3-problem" not in card.html, card.text


def test_a_chain_is_told_one_column_at_a_time(shop):
    assert (
        "The greatest before of sales with this home so far. For each event of sales: "
        "• before is the number of sales with that event's home and that event's dept before that event. "
        "• dept is the aisle in products for that event's item. "
    ) in shop.card("f", CHAIN).text


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (
            SPEND,
            "The sum of paid over sales with this home and this dept in the last 1d.\n"
            "For each event of sales, dept is the aisle in products for that event's item.",
        ),
        (
            VISITS,
            "The mean of x1 over sales with this home in the current session (no pause over 3h) where the event is the "
            "first with its basket.\nFor each event of sales, x1 is the seconds since the newest of sales with that "
            "event's home before that event.",
        ),
        (
            REFUNDS,
            "The sum of sum over refunds with this home in the last 1d.\n"
            "A row of refunds counts only once it is known, at its seen.",
        ),
        (
            'sales.by().window(since=f3.now.floor("month")).nth_last(sales.dept.str.slice(-2), 3)',
            "The 3rd newest (the last 2 characters of products.aisle) of sales since the start of the request's month "
            "in UTC.\nFor each event of sales, products.aisle is the aisle in products for that event's item.",
        ),
    ],
)
def test_a_config_is_told_without_the_notebooks_names(body, told):
    assert wording.sentence(f3.compile("f", eval(body, {"f3": f3, **grocer.variables()})).nodes[-1]) == told


def test_the_graph_marks_and_names_what_is_derived(shop):
    card = shop.card("f", SPEND)
    marked = re.findall(r'f3-derived"[^>]*>\s*<title>([^<]*)', card.html)
    assert sorted(marked) == ["at each event of sales", "by item", "dept = lookup(aisle)", "row"]
    assert "derived at each event" in card.text
    lookup = next(node for node in f3.workspace().configs["f"].nodes if node.is_derived)
    assert "source row dept 0 Food 1 Home 2 Food 3 Food 4 Food" in card.send("node", lookup.id)


def test_a_column_has_the_name_that_it_was_given_last_even_in_a_cell(shop):
    body = 'own = f3.derive(sales, {0}=sales.paid * 2)\nown.by("home").window().sum(own.{0})'
    for name in ("twice", "doubled"):
        card = shop.card("f", body.format(name))
        assert f"For each event of sales, {name} is paid times 2." in card.text
        assert f"paid {name} " in card.press("Explain a row")


def test_events_that_stand_in_for_requests_have_their_derived_columns(shop):
    assert "row ts (UTC) home dept value" in (card := shop.card("f", SPEND)).text
    assert "4 2026-01-01 06:00:00 a Food 9 " in card.text
    assert "1 2026-01-01 01:00:00 Home 4 " in shop.card("g", 'f3.request("dept", str).str.len_chars()').text


def test_a_source_behind_a_derived_column_does_not_stand_in(shop):
    assert "From 5 rows of source 'sales'" in shop.card("f", REFUNDED).text


def test_explain_follows_a_chain_from_any_event(shop):
    card = explained(shop, CHAIN)
    assert "source row ts (UTC) home item before 4 2026-01-01 06:00:00 a milk 2 3 " in card.text
    assert re.search(r"Derived at source row 4 .* 2 events .* Derived at source row 3 .* 2 Food tea$", card.text)
    text = card.press("1")
    assert re.search(r"Derived at source row 1 .* dept = lookup\(aisle\) of \w+ Home .* 1 Home soap 0 events", text)
    assert "Derived at source row 4" in card.send("explain", 0)


def test_explain_marks_rows_that_were_not_yet_known(shop):
    card = explained(shop, f"{REFUNDS} + {REFUNDED}")
    rows = "2 not yet known 2026-01-01 04:00:00 null a 4 1 not yet known 2026-01-01 03:00:00 2026-01-01 09:00:00 a 2 0 "
    # For the request, and for its newest sale.
    assert card.text.count("1 event, and 2 not yet known") == card.text.count(rows) == 2
    assert "08:00:00" not in card.text
    assert re.search(r"Derived at source row 1 .* 0 events \w{8}", card.press("1"))


def test_explain_says_when_a_session_began_and_why_an_event_is_first(shop):
    text = explained(shop, VISITS).text
    assert re.search(r"2 events \w+ \S+ The session began at 2026-01-01 05:00:00 UTC", text)
    assert re.search(r"is_first of (\w+) true .* 0 events \1 earlier\(sales.basket\)", text)


def test_explain_shows_a_computed_argument_and_its_steps(shop):
    text = explained(shop, TODAY).text
    assert re.search(r"item dept map of 1 value \w{8} 4 2026-01-01 06:00:00 a milk Food 1 ", text)
    assert re.search(r"Derived at source row 4 .* str.to_lowercase\(dept\) food \w{8} map of 1 value 1 ", text)


def test_a_terminal_explains_the_same(terminal):
    terminal.shell.push(grocer.variables())
    terminal.run("%f3sample asks")
    assert "refunded = sum(sum)" in terminal.define("f", REFUNDED)
    text = terminal.run("%f3test f --row 0")
    assert "  | Derived at source row 4:\n  | 1 row, and 2 not yet known in refunds.by(" in text
    assert len(re.findall(r"(?m)^  \|   \d .* not yet known$", text)) == 2


def test_a_long_chain_opens_only_its_start_until_asked(shop):
    step = 's = f3.derive(s, **{f"c{n + 1}": s.by("user").window().last(s[f"c{n}"])})'
    shop.run(f"s = f3.derive(e, c0=e.price * 1)\nfor n in range(14):\n    {step}")
    shop.define("deep", 's.by("user").window().last(s.c14)')
    card = shop.open("%f3test deep --row 599")
    assert "The graph has the other derived columns." in card.text
    assert card.text.count("Derived at") == 12
    deepest = re.findall(r'data-action="open" data-argument="([^"]*)"', card.html)[-1]
    assert card.send("open", deepest).count("Derived at") == 13


def test_the_plan_finds_lists_and_shows_derived_values(shop):
    for name, body in {"visits": VISITS, "today": TODAY, "chain": CHAIN}.items():
        shop.define(name, body)
    plan = shop.open("%f3plan --find gap")
    assert "gap = time_since_last" in plan.text
    assert re.search(r"instructions that derive \w+ at each event of sales.* output 0", plan.press("Instructions"))
    assert "Derived values have programs of their own" in plan.press("Show all")
    timed, _, derived = plan.press("Most costly").partition("Derived values")
    assert timed.count("sales.by('home')") == 3
    assert "Not measured" not in timed
    assert "dept = products.lookup('aisle', item=sales.item) finds a row sales" in derived
    assert "slots that they share" in plan.press("Buffer")


def test_queue_stores_every_source_and_the_diff_names_the_edit(shop):
    body = 's = f3.derive(sales, n=(sales.refunded + 0).map({{0: 1, 1: {}}}))\ns.by("home", "dept").window().sum(s.n)'
    shop.define("f", body.format(2))
    said = shop.run("%f3queue f --wait")
    for part in ["5 requests (ts, home, dept)", "3 rows of products (aisle, item)", "4 rows of refunds (seen, ts, "]:
        assert part in said
    assert "release 1 is live" in said
    diff = shop.card("f", body.format(3)).press("Diff")
    assert "20% of sample rows change" in diff
    assert re.search(r"removed \w+ n = map of 2 values with 1: 2 \+ added \w+ n = map of 2 values with 1: 3", diff)


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ('sales.by("home").ahead("1d").count()', "f3.label("),
        ('sales.by("home").window().sum(sales.gaps)', "Did you mean 'gap'?"),
        ('sales.by("home").window().sum(sales.paid * people.lookup("age"))', "f3.derive(sales"),
        ('sales.by("home").window().mode(sales.dept.str.lower())', "to_lowercase"),
    ],
)
def test_a_mistake_is_short_and_has_its_fix(shop, body, fix):
    shown = shop.mistake(f"%%f3feature f\n{body}")
    assert fix in shown.splitlines()[-1]
    assert len(shown.splitlines()) <= 4


def test_a_kernel_completes_derived_columns_and_chains(tmp_path):
    offers = {
        "sales.de": "dept",
        'sales["be': "before",
        'sales.by("home", "de': "dept",
        "sales.dept.str.to_l": "to_lowercase",
        "sales.dept.str.strip_chars().str.ext": "extract",
        "sales.dept.str.strip_chars().ma": "map",
        'sales.by("home").where(sales.item == ")").ah': "ahead",
        'sales.by("home").where(sales.gap > 1).window("1d").arg_ma': "arg_max",
        'x = (sales.by("home")\n  .window("1d").where(sales.gap > 1).nth': "nth_last",
        'sales.by("home").window(sess': "session=",
        "f3.is_first(sales.basket, wi": "within=",
    }
    with kernel(tmp_path / "kernel") as running:
        running.run("from tests.notebook import grocer\nglobals().update(grocer.variables())")
        for typed, offered in offers.items():
            assert offered in running.completions(f"%%f3feature f\n{typed}"), typed
        assert "aisle" not in running.completions('sales.by("')
        assert "mode" not in running.completions('sales.by("home").where(sales.gap > 1).m')


@pytest.mark.parametrize("name", ['<script>"&amp;\\N {0}', "two words"])
def test_a_derived_name_stays_text(shop, name):
    shop.shell.push({"name": name})
    card = shop.card("f", "s = f3.derive(sales, **{name: sales.gap + 1})\ns.by(name).window().sum(s[name])")
    pages = [card.html, card.saved]
    for tab in ("Cost", "Explain a row"):
        assert name in card.press(tab)
        pages.append(card.html)
    for page in pages:
        assert 'f3-problem"' not in page
        assert "<script" not in page


def test_sources_without_rows_are_explained(shop):
    shop.shell.push({"SALES": grocer.SALES, "REFUNDS": grocer.REFUNDS})
    shop.run('refunds = f3.events("refunds", REFUNDS[:0], time="ts", known_at="seen")')
    assert re.search(r"Derived at source row 4 .* 0 events", explained(shop, REFUNDED).text)
    shop.run('lines = f3.events("sales", SALES[:0], time="ts")')
    card = explained(shop, VISITS)
    assert "0 events" in card.text
    assert "From 0 values in sales" in card.send("node", f3.workspace().configs["f"].nodes[-1].inputs[1])


def test_a_feature_whose_names_are_unknown_is_tried_and_explained(notebook):
    notebook.shell.push({"spend": eval(SPEND, grocer.variables())})
    card = notebook.card("f", "spend")
    assert "4 2026-01-01 06:00:00 a Food 9 " in card.text
    assert re.search(r"paid lookup\(aisle\) \w{8} 3 2026-01-01 05:00:00 a tea 7 Food", card.press("4"))

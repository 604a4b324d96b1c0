"""The Diff tab's list of edits."""

import html
import itertools
import re

import pytest

import f3nb as f3
from f3nb.notebook.views import difference
from tests.notebook.helpers import LOG

e = f3.events("log", LOG, time="ts")
day, week = e.by("user").window("1d"), e.by("user").window("7d")
a, b, c = (f3.request(name, float) for name in "abc")


def listed(live, draft):
    """Each row's text, without its ID."""
    table = difference._nodes(f3.compile("f", draft), f3.compile("f", live), {})
    rows = re.findall("<tr>(.*?)</tr>", re.sub(r'<code [^>]*"f3-id".*?</code>', "", table))
    return [" ".join(html.unescape(re.sub("<[^>]*>", " ", row)).split()) for row in rows]


def test_two_windows_that_swap_places():
    short, long = "log.by('user').window('1d')", "log.by('user').window('7d')"
    assert listed((day.sum(e.price) / week.count()).log1p(), (week.sum(e.price) / day.count()).log1p()) == [
        f"~ rewired sum(price) takes {long} in place of {short}",
        f"~ rewired count takes {short} in place of {long}",
    ]


@pytest.mark.parametrize(
    ("live", "draft", "shown"),
    [
        (day.count() / week.count(), week.count() / day.count(), "count takes log.by('user').window('7d') in place"),
        (day.count().log().sqrt(), day.count().sqrt().log(), "count().sqrt().log() in place"),
        (
            day.sum(e.price) + week.count(),
            week.sum(e.price) + day.count(),
            "sum(price) takes log.by('user').window('7d')",
        ),
        (f3.where(c > 0, a.exp(), b.log()), f3.where(c > 0, b.log(), a.exp()), "takes request('b').log() in place"),
        (a.isin(range(9)), a.isin([*range(8), 77]), "+ added isin(a, values=[0, 1, 2, 3, 4, 5, ...]) with 77"),
    ],
)
@pytest.mark.parametrize(
    ("around_live", "around_draft"),
    [
        (lambda x: x, lambda x: x),
        (lambda x: x + 1, lambda x: x + 2),
        (lambda x: x, lambda x: abs(x * 3) - c),
        (lambda x: abs(x * 3) - c, lambda x: x),
    ],
)
def test_another_edit_hides_no_change(live, draft, shown, around_live, around_draft):
    rows = listed(around_live(live), around_draft(draft))
    assert any(shown in row for row in rows), rows


@pytest.mark.parametrize(
    ("live", "draft"),
    [
        (day.count() + 1, day.count() + 2),
        (day.count(), day.count().log1p() + week.count()),
        (day.sum(e.price) + day.count(), week.sum(e.price) + week.count()),
        (day.sum(e.price) * day.max(e.clicked), day.sum(e.clicked) * day.max(e.clicked)),
    ],
)
def test_an_edit_of_a_node_is_no_rewiring(live, draft):
    for rows in (listed(live, draft), listed(draft, live)):
        assert rows
        assert not any("rewired" in row for row in rows), rows


def test_every_arrangement_of_the_same_parts_differs_visibly_from_every_other():
    parts = [day.count(), week.count(), day.sum(e.price), week.sum(e.price)]
    shapes = [(w - x) / (y + z) for w, x, y, z in itertools.permutations(parts)]
    for live, draft in itertools.product(shapes[:6], shapes):
        rewired = [row for row in listed(live, draft) if "in place of" in row]
        assert bool(rewired) == (f3.compile("f", live).id != f3.compile("f", draft).id)

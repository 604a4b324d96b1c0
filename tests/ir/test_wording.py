import pytest

import f3nb as f3
from f3nb.ir import wording
from f3nb.ir.operators import NEWEST
from tests.ir.examples import EXAMPLES, config_of
from tests.notebook.helpers import LOG

e = f3.events("views", LOG, time="ts")
prices = f3.table("prices", LOG, key="kind", time="ts")
week = e.by("user").window("7d")
x, y = f3.request("x", float), f3.request("y", float)


def nodes(expr):
    return f3.compile("f", expr).nodes


@pytest.mark.parametrize(
    ("expr", "sentence"),
    [
        (
            week.where(e.clicked == 1).count(),
            "The number of views with this user where clicked is 1 in the last 7d.",
        ),
        (
            e.by().where(e.price > 2).window("1d", offset="1h", last=5).mean(e.price),
            "The mean of price over the newest 5 views where price is above 2 in the 1d that ended 1h ago.",
        ),
        (
            prices.lookup("price", max_age="1d"),
            "The price in prices for this kind as of the request, at most 1d old.",
        ),
        (x / (y + 1), "The request's x divided by (the request's y plus 1)."),
        (e.by(kind="a").window("1h").count() + 1, "The number of views with kind equal to 'a' in the last 1h, plus 1."),
        ((x + 1) / y, "(The request's x plus 1) divided by the request's y."),
        (1 - x, "1 minus the request's x."),
        (x >= 3, "Whether the request's x is at least 3."),
        (x.clip(hi=2), "The request's x, clipped to at most 2."),
    ],
)
def test_sentences(expr, sentence):
    assert wording.sentence(nodes(expr)[-1]) == sentence


def test_labels():
    labels = [wording.label(node) for node in nodes(week.where(e.clicked == 1).sum(e.price) / (week.count() + 1))]
    assert {"events views", "clicked == 1", "by user", "last 7d", "sum(price)", "x + 1", "a / b"} <= set(labels)


def test_a_constant_key_is_in_the_label_since_no_graph_draws_constants():
    assert "by kind='a'" in map(wording.label, nodes(prices.lookup("price", kind="a")))


def test_every_operator_has_words():
    graphs = [config_of(op).nodes for op in EXAMPLES]
    assert {node.op for graph in graphs for node in graph} == set(NEWEST)
    for graph in graphs:
        assert len(wording.sentence(graph[-1]).split()) > 2
        assert all(map(wording.label, graph))

import contextlib
import functools

import pandas as pd
import pytest

import f3nb as f3
from f3nb.errors import DefinitionError
from f3nb.ir import wording
from f3nb.ir.build import make_node, rewritten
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
        (
            e.by("user").window("7d", closed="both").count(),
            "The number of views with this user in the last 7d (both ends included).",
        ),
        (
            f3.events("views", LOG.rename(columns={"ts": "at"}), time="at").by().window().count(),
            "The number of views so far.\nThe time of a row of views is its at.",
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


OTHER_VALUES = [None, True, False, -3, 0, 1, 2, 3, 0.5, "", "(a)(b)", "a", "b", "ts", "0s", "1h", "2h", "day", "hour"]
OTHER_VALUES += ["left", "right", "both", "none", "UTC", "Asia/Tokyo", [0], [1], [0, 1], [1, 0, 2], ["a"], ["a", "b"]]
# The card shows the type beside the sentence, no config holds `until`, and a table's key changes with its `by`.
UNSPOKEN = {"type", "until", "key"}


def swapped(old, new, node, _):
    return new if node == old else None


def variations(graph):
    """Each parameter of each node, with the graph's root for each other value that it can take."""
    for node in graph:
        for name in node.operator.params.keys() - UNSPOKEN:
            for value in OTHER_VALUES:
                with contextlib.suppress(DefinitionError):
                    other = make_node(node.operator, *node.operands, **node.params | {name: value})
                    new = rewritten(graph, functools.partial(swapped, node, other))
                    if other != node:
                        yield (node.op, name), new[graph[-1].id]


def test_features_that_differ_in_a_parameter_have_different_sentences():
    varied = set()
    for op in EXAMPLES:
        graph = config_of(op).nodes
        told = {wording.sentence(graph[-1]): graph[-1]}
        for parameter, root in variations(graph):
            varied.add(parameter)
            assert told.setdefault(wording.sentence(root), root) == root, (parameter, wording.sentence(root))
    assert varied == {(op, name) for op, operator in NEWEST.items() for name in operator.params.keys() - UNSPOKEN}


@pytest.mark.parametrize(
    "build",
    [
        lambda last: x.isin([*range(6), last]),
        lambda last: x.bucketize([*range(6), last]),
        lambda last: x.map({**dict.fromkeys(range(4), 0), 9: last}),
        lambda last: f3.request("ids", list[int]).list.overlap([*range(6), last]),
        lambda last: sum([y] * 30, x + last),
        lambda last: f3.now < pd.Timestamp(last),
    ],
)
def test_what_is_too_long_to_tell_is_told_apart_by_its_id(build):
    one, other = (f3.compile("f", build(last)) for last in (10, 11))
    assert wording.sentence(one.nodes[-1]).endswith(f"This is shortened. The whole has the ID {one.id[:8]}.")
    assert wording.sentence(one.nodes[-1]) != wording.sentence(other.nodes[-1])


def test_a_parameter_of_a_method_of_times_is_not_a_time():
    assert repr(f3.now.hash(10)) == "now.hash(buckets=10)"
    assert wording.label(nodes(f3.now.hash(10))[-1]) == "hash(now, buckets=10)"

"""A config as an expression: whatever is built on it has the ID that it would have on the original."""

import datetime
import random

import pandas as pd
import pytest

import f3nb as f3
from f3nb.errors import DataError, DefinitionError
from f3nb.ir.build import make_node
from f3nb.ir.config import make_config
from tests.ir import examples
from tests.runtime.features import RECIPES, Scope
from tests.runtime.worlds import make_world

WORLD = make_world(0, events=20, requests=5)
log, ads = WORLD.log, WORLD.ads
day = log.by("user").window("1d")
flag, n = f3.request("flag", bool), f3.request("n", int)


def at_events(x):
    return f3.derive(log, built=x).built


USES = {
    "itself": lambda x: x,
    "log1p": lambda x: x.log1p(),
    "compared": lambda x: x > 1,
    "compared with itself": lambda x: x == x,
    "null": lambda x: x.is_null(),
    "negated": lambda x: ~x,
    "hashed": lambda x: x.hash(10),
    "bucketized": lambda x: x.bucketize([1]),
    "key": lambda x: log.by(n=x).window().count(),
    "text key": lambda x: log.by(word=x).window().count(),
    "looked up": lambda x: ads.lookup("x", ad=x),
    "since": lambda x: log.by().window(since=x).count(),
    "filled with an int": lambda x: x.fill_null(0),
    "filled with a float": lambda x: x.fill_null(0.5).hash(10),
    "chosen as a key": lambda x: ads.lookup("x", ad=f3.where(flag, x, n)),
    "chosen beside a list": lambda x: f3.where(flag, x, [1, 2]),
    "chosen beside nothing": lambda x: f3.where(flag, x, []),
    "length": lambda x: x.list.len(),
    "element": lambda x: x.list.get(0),
    "element as a key": lambda x: ads.lookup("x", ad=x.list.get(0)),
    "searched": lambda x: x.list.contains(n),
    "scored": lambda x: x.list.score(n),
    "summed": lambda x: x.list.sum(),
    "dot": lambda x: f3.dot(x, [1, 2]),
    "derived and summed": lambda x: day.sum(at_events(x)),
    "derived and counted": lambda x: day.n_unique(at_events(x)),
    "derived and chosen": lambda x: day.last(at_events(x)),
    "derived as a key": lambda x: f3.derive(log, built=x).by(built=n).window().count(),
}


def outcomes(expr):
    def outcome(use):
        try:
            return f3.compile("built", use(expr)).id
        except DefinitionError:
            return "refused"

    return {name: outcome(use) for name, use in USES.items()}


def stored(expr):
    return f3.Config.from_json(f3.compile("stored", expr).to_json())


def rounds_a_constant(expr):
    """Whether it is a choice of floats that was given an integer which only an int can hold."""
    exact, rounded = (expr._readings.read(type_) for type_ in ("number", "float"))
    return exact != rounded and f3.compile("f", expr).type.strip("]").endswith("float") and has_huge_integer(exact)


def has_huge_integer(node):
    value = node.params.get("value") if node.op == "constant" else None
    values = value if isinstance(value, tuple) else [value]
    is_huge = any(isinstance(each, int) and abs(each) >= 2**53 for each in values)
    return is_huge or any(has_huge_integer(node.operands[place]) for place in node.operator.handed_on)


def test_every_operator():
    for op, config in examples.configs().items():
        assert outcomes(config.expr) == outcomes(examples.EXAMPLES[op]), op


@pytest.mark.parametrize("seed", range(3))
def test_random_features(seed):
    scope = Scope(WORLD, random.Random(seed), 3)
    for op in [*RECIPES, *["where", "fill_null", "minimum", "list_get", "last"] * 8]:
        expr = scope.build(op)
        config = stored(expr)
        assert f3.compile("again", config.expr).id == config.id
        assert rounds_a_constant(expr) or outcomes(config.expr) == outcomes(expr), expr


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (f3.where(flag, 2**53, 0.5), f3.where(flag, 2**53 + 1, 0.5)),
        (f3.where(flag, n.hash(9), 0.5), f3.where(flag, n.hash(9) + 0, 0.5)),
    ],
)
def test_of_two_expressions_with_one_id_it_stands_for_the_plainer(one, other):
    assert stored(one).id == stored(other).id
    assert outcomes(stored(other).expr) == outcomes(one) != outcomes(other)


def test_a_config_that_no_expression_gives_keeps_its_id():
    whole, real = (make_node("request", name="n", type=type_) for type_ in ("int", "float"))
    null = make_node("constant", type="datetime")
    for root in (make_node("add", whole, real), make_node("fill_null", null, null)):
        assert f3.compile("f", make_config("f", root).expr).id == root.id


def test_a_deep_config():
    expr = n
    for step in range(1500):
        expr = expr.fill_null(step)
    assert f3.compile("f", stored(expr).expr.log1p()).id == f3.compile("f", expr.log1p()).id


def test_fit_and_label_ask_for_the_rows():
    rows = pd.DataFrame({"user": [1, 1, 1], "ts": pd.date_range("2026-01-01", periods=3, freq="h")})
    count = f3.events("visits", rows, time="ts").by("user").window(datetime.timedelta(days=1)).count()
    expr = stored(count).expr
    for run in (
        lambda **data: f3.fit(expr, "zscore", rows, **data),
        lambda **data: f3.label(rows, {"y": expr}, **data),
    ):
        with pytest.raises(DataError, match=r"Give them as data=\{'visits': rows\}"):
            run()
    assert repr(f3.fit(expr, "zscore", rows, data={"visits": rows})) == repr(f3.fit(count, "zscore", rows))
    assert f3.label(rows, {"y": expr}, data={"visits": rows})["y"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("use", [lambda config: day.count() + config, lambda config: f3.compile("g", config)])
def test_a_config_in_place_of_an_expression_points_to_expr(use):
    with pytest.raises(DefinitionError, match=r"take its \.expr"):
        use(f3.compile("f", day.count()))

"""Random features on random data are as accurate as promised."""

import random

import pytest

import f3nb as f3
from f3nb.ir.operators import NEWEST
from tests.oracle import ROUNDED
from tests.runtime.features import AGGREGATES, Scope, random_configs
from tests.runtime.helpers import assert_matches_oracle, bits
from tests.runtime.worlds import make_world


@pytest.fixture(scope="module")
def world(seed):
    return make_world(seed)


@pytest.mark.parametrize("op", [op for op in NEWEST if op != "ahead"])  # Which test_labels.py has.
def test_each_operator(op, world, seed):
    configs = random_configs(world, f"{seed} {op}", [op] * 10, depth=1)
    assert all(op in {node.op for node in config.nodes} for config in configs)
    assert assert_matches_oracle(world, configs) > 0


def test_nested_features(world, seed):
    assert assert_matches_oracle(world, random_configs(world, seed, depth=4)) > 500


@pytest.mark.parametrize("events", [0, 1, 9])
def test_hardly_any_events(events, seed):
    world = make_world(seed, events)
    assert_matches_oracle(world, random_configs(world, seed, AGGREGATES, depth=2))


@pytest.mark.parametrize("source", ["log", "late_log"])
def test_hot_keys(seed, source):
    """Windows of up to 8^4 events and more, so that four levels of summaries are read."""
    world = make_world(seed, events=9000, requests=8)
    scope, log = Scope(world, random.Random(seed), depth=0), getattr(world, source)
    exprs = []
    for window in [log.by().window(), log.by("ad").window("2h", offset="10m")]:
        for column in [log.spiky, log.flat, log.scaled, log.sparse]:
            exprs += [window.sum(column), window.mean(column), window.std(column), window.quantile(column, 0.3)]
            exprs += [window.decayed_sum(column, scope.pick(["10s", "1h"])), window.var(column), window.count(column)]
        for column in [log.spiky, log.sparse, log.big, log.user, log.word, log.seen]:
            exprs += [window.min(column), window.max(column), window.first(column), window.last(column)]
            exprs += [window.n_unique(column), window.last_k(column, 5), window.top_k(column, 5)]
            exprs += [window.nth_last(column, 4), window.arg_max(log.x, column), window.top_k(column, 3, log.scaled)]
        exprs += [window.decayed_mean(log.sparse, "1s"), window.decayed_mean(log.scaled, "1h")]
        exprs += [window.sum(log.vector), window.mean(log.narrow), window.decayed_mean(log.vector, "1m")]
        exprs += [window.entropy(log.ids), window.top_k(log.tags, 3, log.x)]
    exprs += [log.by().window(session=gap).count() for gap in ["5s", "10s", "1m", "10m"]]
    assert assert_matches_oracle(world, [f3.compile(f"f{n}", expr) for n, expr in enumerate(exprs)]) > 300


def test_rounded_functions_give_the_same_bits_inside_an_aggregate(world):
    functions = {"power": lambda x: x**1.5, "boxcox": lambda x: x.boxcox(0.3)}
    functions |= {op: getattr(f3.Expr, op) for op in ["log", "log1p", "exp", "sin", "cos"]}
    functions["distance_km"] = lambda x: f3.distance_km(x, 1, 2, x)
    functions |= {"dot": lambda it: f3.dot(it, [1, 2, 3]), "cosine": lambda it: f3.cosine(it, [1, 2, 3])}
    functions |= {"list_sum": lambda it: it.list.sum(), "list_mean": lambda it: it.list.mean()}
    assert functions.keys() == ROUNDED - {"seconds_between", "list_score", *AGGREGATES}
    newest = world.log.by().window(last=1)

    def run(build):
        columns = {
            op: world.log.vector if "list" in NEWEST[op].inputs or op in ("dot", "cosine") else world.log.x
            for op in functions
        }
        plan = f3.link([f3.compile(op, build(function, columns[op])) for op, function in functions.items()])
        return bits(f3.Runtime(plan, world.data).backfill(world.requests))

    assert run(lambda function, x: newest.last(function(x))) == run(lambda function, x: function(newest.last(x)))

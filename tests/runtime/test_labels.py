"""Labels look ahead, and are null until their outcome is in."""

import random

import pandas as pd
import pytest

import f3nb as f3
from f3nb.ir.config import make_config
from tests.runtime.features import AGGREGATES, RECIPES, Scope
from tests.runtime.helpers import asks, assert_matches_oracle, frame, listed, log
from tests.runtime.worlds import make_world

ROWS = log((1, 10, 1.0), (1, 20, 2.0), (1, 30, 4.0), (2, 40, 8.0))
E = f3.events("e", ROWS, time="ts")
NEXT = E.by("k").ahead("10s")
READ_AGES = ("time_since_last", "decayed_sum", "decayed_mean", "is_first")


def labelled(expr, requests, **options):
    return listed(f3.label(requests, {"y": expr}, **options)["y"])


def second(number):
    return pd.Timestamp(number, unit="s")


def test_every_aggregate_ahead_matches_the_oracle(seed):
    world, rng, configs = make_world(seed), random.Random(seed), []
    for number, op in enumerate([op for op in AGGREGATES if op.removeprefix("vector_") not in READ_AGES] * 4):
        scope, (kinds, recipe) = Scope(world, rng, depth=1), RECIPES[op]
        scope.window = lambda *_, scope=scope, **__: scope.ahead()
        configs.append(make_config(f"{op}_{number}", recipe(scope, rng.choice(kinds))._readings.own, is_label=True))
    assert all("ahead" in {node.op for node in config.nodes} for config in configs)
    assert assert_matches_oracle(world, configs) > 300


def test_a_window_that_ends_exactly_at_until_is_complete():
    requests = asks((1, 10), (1, 20), (1, 21), (3, 20), (3, 21))
    assert labelled(NEXT.sum(E.x), requests, until=second(30)) == [2, 4, None, 0, None]
    assert labelled(E.by("k").ahead("5s", offset="5s").count(), requests, until=second(30)) == [1, 1, None, 0, None]


def test_a_window_that_looks_back_is_open_too_while_it_ends_after_until():
    requests, until = asks((1, 15), (1, 25), (1, 26), (1, 99)), second(25)
    assert labelled(E.by("k").window().count(), requests, until=until) == [1, 2, None, None]
    assert labelled(E.by("k").window(offset="1s").last_k(E.x, 1), requests, until=until) == [[1], [2], [2], None]


def test_until_defaults_to_each_sources_own_last_row():
    short = f3.events("short", ROWS[:2], time="ts")
    labels = f3.label(asks((1, 10), (1, 20)), {"long": NEXT.count(), "short": short.by("k").ahead("10s").count()})
    assert {name: listed(column) for name, column in labels.items()} == {"long": [1, 1], "short": [1, None]}


def test_rows_known_after_until_are_out_and_the_rest_count_however_late():
    rows = frame([(1, 12, 1.0), (1, 14, 2.0), (1, 16, 4.0)], "k ts x").assign(seen=[second(50), second(90), None])
    late = f3.events("late", rows, time="ts", known_at="seen")
    spent = late.by("k").ahead("10s").sum(late.x)
    assert [labelled(spent, asks((1, 10)), until=until) for until in (second(49), second(50), None)] == [[0], [1], [3]]


def test_an_open_list_is_null_and_a_closed_one_may_be_empty():
    assert labelled(NEXT.last_k(E.x, 2), asks((1, 10), (3, 10), (1, 35))) == [[2.0], [], None]
    assert labelled(NEXT.top_k(E.k, 1), asks((1, 10), (1, 35))) == [[{"id": 1, "score": 1.0}], None]


def test_a_label_can_look_back_too_and_read_derived_columns():
    steps = f3.derive(E, step=E.by("k").window().last(E.x))
    gain = NEXT.sum(steps.x - steps.step) - E.by("k").window(closed="both").count()
    assert labelled(gain, asks((1, 10), (1, 20), (1, 31))) == [0, 0, None]


def test_the_frame_has_the_requests_index_and_any_names():
    requests = asks((1, 10), (2, 30)).rename(columns={"ts": "at"}).set_axis(["a", "b"])
    names = ["buys again?", "buys again!", "é" * 200, "has_buys"]
    labels = f3.label(requests, dict.fromkeys(names, NEXT.count() > 0), time="at", data={"e": ROWS[1:]})
    assert labels.to_dict("index") == {row: dict.fromkeys(names, True) for row in "ab"}


@pytest.mark.parametrize("rows", [ROWS[:0], ROWS[:1]])
def test_no_outcome_is_in_without_later_rows(rows):
    assert labelled(NEXT.count(), asks((1, 10)), data={"e": rows}) == [None]

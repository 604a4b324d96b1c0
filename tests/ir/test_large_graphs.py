"""Deep and heavily shared graphs take work in proportion to their nodes."""

import sys

import pandas as pd
import pytest

import f3nb as f3
from tests.runtime.helpers import asks, log

EVENTS = log((1, 0, 3.0))
E = f3.events("e", EVENTS, time="ts")
TOTAL = E.by("k").window().sum


def repeated(step, start, rounds):
    for _ in range(rounds):
        start = step(start)
    return start


def chain(rounds):
    return repeated(lambda x: x + 1, TOTAL(E.x), rounds), 3 + rounds


def doubling(rounds):
    return repeated(lambda x: x + x, TOTAL(E.x), rounds), 3 * 2.0**rounds


def doubling_of_events(rounds):
    return TOTAL(repeated(lambda x: x + x, E.x, rounds)), 3 * 2.0**rounds


def choices(rounds):
    return repeated(lambda x: f3.where(x > 0, x, x.fill_null(0)), TOTAL(E.x), rounds), 3


def conditions(rounds):
    return E.by("k").where(repeated(lambda c: c & c, E.x > 0, rounds)).window().count(), 1


def looked_up_keys(rounds):
    return repeated(lambda key: E.by(k=key).window().last(E.k), f3.request("k", int), rounds), 1


def use(shape, rounds):
    expr, expected = shape(rounds)
    config = f3.Config.from_json(f3.compile("f", expr).to_json())
    runtime = f3.Runtime(f3.link([config]), {"e": EVENTS})
    assert len(f"{expr!r} {config!r} {config.nodes[-1]!r} {runtime!r}") < 10_000
    assert list(runtime.backfill(asks((1, 5)))["f"]) == [expected]
    assert list(runtime.score({"k": 1, "ts": pd.Timestamp(5, unit="s")})["f"]) == [expected]


def calls(shape, rounds):
    count = 0

    def profile(*_):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        use(shape, rounds)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("shape", [chain, doubling, doubling_of_events, choices, conditions, looked_up_keys])
def test_work_grows_linearly(shape, monkeypatch):
    monkeypatch.setattr("f3nb.ir.config._FEW_NODES", 0)  # So that all sizes take the costlier path of large configs.
    use(shape, 1)
    small, medium, large = [calls(shape, rounds) for rounds in (50, 100, 200)]
    assert large - medium < 2.3 * (medium - small)


def test_a_chain_10_000_deep():
    use(chain, 10_000)

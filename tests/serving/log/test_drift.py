import random

import pytest

import f3nb as f3
from f3nb.serving.log import drift
from f3nb.serving.log.drift import Drift, worst_of
from tests.serving.helpers import snapshot

price = f3.request("price", float)
FEATURES = {
    **{f"price{number:02}": price * (number + 1) for number in range(12)},
    "age": f3.request("age", int),
    "device": f3.request("device", str),
    "tags": f3.request("tags", list[int]),
    "clock": f3.now,
}


@pytest.fixture
def server(rig, monkeypatch):
    monkeypatch.setattr("f3nb.serving.log.logbook._COMPARE_SECONDS", -1)
    monkeypatch.setattr(drift, "_SECONDS_AT_ONCE", 60)
    monkeypatch.setattr(drift, "random", random.Random(0))
    return rig(FEATURES)


def after(server, calls, unit=1, **fixed):
    draw = random.Random(calls)
    for _ in range(calls):
        fields = {"age": draw.randint(18, 80), "device": draw.choice(["ios", "web"]), "tags": [1] * draw.randint(0, 3)}
        server.score({"price": [unit * draw.lognormvariate(0, 1) for _ in range(2)]}, ts="now", **fields | fixed)
    server.prepare()
    return server.logbook.drift()


def test_steady_traffic_shows_none_and_another_unit_the_ten_worst(server):
    for calls in (30, 200, 500):
        assert after(server, calls) == Drift({}, 0)
    worst, drifting = after(server, 200, unit=100)
    assert (len(worst), drifting) == (10, 12)
    assert all(name.startswith("price") and score > 0.5 for name, score in worst.items())


def test_nulls_texts_and_lists_drift_and_a_changed_feature_starts_afresh(server, monkeypatch):
    after(server, 100)
    assert after(server, 101, age=None, device="tv", tags=[1] * 9).worst.keys() == {"age", "device", "tags"}
    server.engine.deploy(snapshot({**FEATURES, "age": FEATURES["age"] + 1, "a_new_one": price}))
    assert after(server, 1).worst.keys() == {"device", "tags"}
    monkeypatch.setattr(drift, "_STALE_SECONDS", 0)
    assert server.logbook.drift() == Drift({}, 0)


def test_one_round_compares_only_what_fits_its_time(server, monkeypatch):
    monkeypatch.setattr(drift, "_SECONDS_AT_ONCE", 0)
    after(server, 100)
    counts = [after(server, 0 if turn else 101, unit=100).drifting for turn in range(len(FEATURES))]
    assert (counts[0], counts[-1]) == (0, 12)


def test_the_figures_of_workers_do_not_add_up():
    one, other = Drift({"a": 0.5, "b": 0.05}, 1), Drift({"a": 0.7, "c": 0.3}, 2)
    assert worst_of([one, other]) == Drift({"a": 0.7, "c": 0.3, "b": 0.05}, 2)

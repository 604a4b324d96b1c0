import itertools
import signal
import types

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.searching import clock, running, task, trials
from tests.searching.shop import clicks, search

LOG = clicks()
SOURCE = f3.events("log", LOG, time="ts")


def test_it_ends_within_its_budget_and_the_rounds_repeat_it(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(clock, "time", types.SimpleNamespace(monotonic=lambda: next(ticks)))
    found = search(LOG, "clicked", budget="20s", max_rounds=None)
    assert (found.ended, 12 <= next(ticks) <= 20) == ("budget", True)
    assert "more time may find more" in repr(found)
    assert found.report.equals(search(LOG, "clicked", max_rounds=found.rounds).report)


def test_it_ends_when_nothing_more_is_gained():
    assert search(LOG[["ts", "user_id", "clicked"]], "clicked", max_rounds=None).ended == "exhausted"


@pytest.mark.parametrize(("batches", "rounds"), [(0, 0), (1, 1), (2, 1)])
def test_ctrl_c_returns_the_best_so_far(monkeypatch, batches, rounds):
    calls, measure = itertools.count(), trials.measure_prices

    def interrupted(*arguments):
        if next(calls) == batches:
            signal.raise_signal(signal.SIGINT)
        return measure(*arguments)

    monkeypatch.setattr(trials, "measure_prices", interrupted)
    found = search(LOG, "clicked", max_rounds=9)
    assert (found.ended, found.rounds, "Nothing helps" in repr(found)) == ("interrupted", rounds, False)
    assert found.report.equals(search(LOG, "clicked", max_rounds=1).report) if rounds else not found.features


@pytest.mark.parametrize(("step", "rounds"), [("Schema", 0), ("values_of", 1)])
def test_ctrl_c_before_or_after_the_rounds_returns_too(monkeypatch, step, rounds):
    def interrupted(*_):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(running, step, interrupted)
    found = search(LOG, "clicked", max_rounds=1)
    assert (found.ended, found.rounds, bool(found.features)) == ("interrupted", rounds, bool(rounds))
    assert "It was interrupted" in repr(found)


def test_of_many_requests_a_sample_chooses_which_keeps_the_rare_class(monkeypatch):
    monkeypatch.setattr(task, "MOST_ROWS", 500)
    requests = LOG.assign(clicked=(LOG.index % 30 == 0).astype(int))
    chosen = task.Task(f3.data.open_dataset(requests), "ts", "clicked", np.random.default_rng(0))
    assert (len(chosen.choosing.rows), chosen.choosing.labels.sum(), len(chosen.newest.rows)) == (500, 80, 500)


def test_requests_at_one_instant_are_split_at_random():
    requests = LOG.assign(ts=LOG.ts.max() + pd.Timedelta(days=1)).sort_values("clicked")
    assert search(requests, "clicked", [SOURCE]).score > 0.72


def test_requests_without_a_label_are_left_out():
    known = LOG[LOG.index % 3 > 0]
    found = search(LOG.assign(clicked=known.clicked), "clicked", [SOURCE])
    assert found.report.equals(search(known, "clicked", [SOURCE]).report)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label": "clickd"}, "clicked"),
        ({"label": LOG.clicked}, "label must be the name of a column"),
        ({"label": "ts"}, "cannot be a label"),
        ({"time": "when"}, "when"),
        ({"requests": LOG[:50]}, "a search needs 100"),
        ({"requests": LOG.assign(clicked=1)}, "nothing to learn"),
        ({"requests": LOG.assign(clicked=LOG.index.astype(str))}, "too many for classes"),
        ({"requests": LOG.join(pd.DataFrame(0, LOG.index, [f"c{at}" for at in range(1000)]))}, "takes up to 1,000"),
        ({"sources": LOG}, "sources must come from f3.events"),
        ({"sources": [SOURCE, f3.events("log", LOG, time="ts")]}, "Two sources are named 'log'"),
        ({"sources": [f3.events(f"s{at}", LOG, time="ts") for at in range(51)]}, "takes up to 50"),
        ({"baseline": ["clicked"]}, "baseline reads the label"),
        ({"baseline": [3]}, "baseline takes expressions"),
        ({"baseline": ["price"] * 1001}, "over the limit of 1,000"),
        ({"max_features": 0}, "max_features must be a whole number from 1 to 200"),
        ({"max_cost": -1}, "max_cost must be a number from 0 up"),
        ({"max_cost": float("nan")}, "max_cost must be a number from 0 up"),
        ({"budget": "soon"}, "soon"),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"registry": "registry.db"}, "registry must be an f3.Registry"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(f3.F3Error, match=message):
        f3.search(**{"requests": LOG, "label": "clicked", "sources": [SOURCE], "max_rounds": 1} | changes)

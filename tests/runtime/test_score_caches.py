"""Both caches of `score`, where an index changes by other means than a whole append or a swap."""

import numpy as np
import pytest

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.runtime.aggregate_caches import AggregateCaches
from f3nb.runtime.index.logs import Log
from f3nb.runtime.long_windows import LongWindows
from f3nb.runtime.runtime import renew
from tests.runtime.test_aggregate_caches import aggregates, held
from tests.runtime.test_long_windows import SPAN, assert_scores_as_backfill, at, events, plan_from, remembered_bytes

ROWS = events(np.random.default_rng(0), np.arange(SPAN))[["k", "ts", "many", "skewed"]]
LOG = f3.events("log", ROWS, time="ts")
EVER = LOG.by("k").window()
PLAN = plan_from([*aggregates(LOG.by("k"), LOG.many), EVER.median(LOG.many), EVER.top_k(LOG.skewed, 3)])


@pytest.fixture
def runtime():
    """With both caches filled."""
    runtime = f3.Runtime(PLAN, {"log": ROWS})
    assert_scores_as_backfill(runtime, SPAN)
    assert held(runtime)
    assert remembered_bytes(runtime)
    return runtime


def test_after_old_rows_are_dropped_in_place(runtime):
    assert renew(runtime, "log", lambda: open_dataset(ROWS[50:], name="the rest"), at(50).value)
    assert_scores_as_backfill(runtime, SPAN)
    runtime.append("log", ROWS[-9:])
    assert_scores_as_backfill(runtime, SPAN)


@pytest.mark.parametrize("step", [(AggregateCaches, "forget"), (LongWindows, "forget"), (Log, "add")])
def test_after_an_append_was_cut_short(runtime, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(*step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            runtime.append("log", ROWS[-9:])
    assert_scores_as_backfill(runtime, SPAN)


def test_after_appends_that_move_the_events_of_other_keys(runtime):
    for count in (1, 3000, 30_000):
        runtime.append("log", ROWS.sample(count, replace=True, random_state=0).assign(k=np.arange(count) + 5))
        assert_scores_as_backfill(runtime, SPAN - count % 7)

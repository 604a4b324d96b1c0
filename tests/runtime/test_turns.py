"""Who waits for whom, when scores, backfills and changes meet."""

import math
import threading
import time
from collections import deque

import pytest

import f3nb as f3
from f3nb.concurrency import Turn
from f3nb.runtime import threads
from tests.runtime.helpers import asks, listed, log, plan_of
from tests.runtime.test_interruptions import elsewhere, in_child, interrupt

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

ROW = log((1, 1, 1.0))
E = f3.events("e", ROW, time="ts")
PLAN = plan_of(total=E.by("k").window().sum(E.x))
REQUESTS = asks(*[(1, 9)] * 4)


@pytest.fixture
def runtime(monkeypatch):
    monkeypatch.setattr("f3nb.runtime.chunks._CHUNK", 1)
    return f3.Runtime(PLAN, {"e": ROW}, threads=1)


def total(runtime):
    return runtime.score({"k": 1, "ts": "now"})["total"].item()


def totals(runtime, **options):
    return listed(runtime.backfill(REQUESTS, **options)["total"])


def paused_backfill(runtime):
    """Its result, and what lets it go on from its first rows."""
    has_paused, may_go_on = threading.Event(), threading.Event()
    done = elsewhere(lambda: totals(runtime, progress=lambda *_: (has_paused.set(), may_go_on.wait(60))))
    assert has_paused.wait(30)
    return done, may_go_on


def wait_for(turns, *kinds):
    """Until just these run or wait."""
    deadline = time.monotonic() + 30
    while [kind for kind, *_ in turns._queue.copy().values()] != list(kinds):
        assert time.monotonic() < deadline
        time.sleep(0.001)


def interrupted_append(runtime, where):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(where, lambda *_: interrupt())
        with pytest.raises(KeyboardInterrupt):
            runtime.append("e", ROW)


def test_scores_pass_an_append_and_a_swap_that_wait_and_later_backfills_do_not(runtime):
    first, may_go_on = paused_backfill(runtime)
    append = elsewhere(runtime.append, "e", ROW)
    wait_for(runtime._backfills, Turn.READ, Turn.WRITE)
    swap, second = elsewhere(runtime.swap, PLAN), elsewhere(totals, runtime)
    wait_for(runtime._backfills, Turn.READ, Turn.WRITE, Turn.READ)
    wait_for(runtime._changes, Turn.CHANGE, Turn.CHANGE)
    assert elsewhere(total, runtime).result(30) == 1
    assert in_child(lambda: (runtime.append("e", ROW), total(runtime), totals(runtime)) == (None, 2, [2] * 4))
    may_go_on.set()
    assert [each.result(30) for each in (first, append, swap, second)] == [[1] * 4, None, None, [2] * 4]


def test_scores_that_come_later_cannot_starve_an_append(runtime):
    may_go_on = threading.Event()
    elsewhere(runtime._scores.take, Turn.READ, lambda: may_go_on.wait(60))
    wait_for(runtime._scores, Turn.READ)
    elsewhere(runtime.append, "e", ROW)
    wait_for(runtime._scores, Turn.READ, Turn.WRITE)
    later = elsewhere(total, runtime)
    wait_for(runtime._scores, Turn.READ, Turn.WRITE, Turn.READ)
    may_go_on.set()
    assert later.result(30) == 2


def test_an_append_that_is_interrupted_while_it_waits_holds_up_nothing(runtime):
    first, may_go_on = paused_backfill(runtime)
    interrupted_append(runtime, "f3nb.concurrency.Turns._is_queued")
    assert elsewhere(totals, runtime).result(30) == [1] * 4
    may_go_on.set()
    assert (first.result(30), total(runtime)) == ([1] * 4, 1)


def test_a_score_that_needs_a_repair_does_not_stay_behind_the_append_that_made_it(runtime):
    interrupted_append(runtime, "f3nb.runtime.appending.Append.run")
    may_repair, paused = threading.Event(), []

    def append():
        may_repair.wait(60)
        runtime.append("e", ROW, before_commit=lambda: paused.extend(paused_backfill(runtime)))

    appended = elsewhere(runtime._changes.take, Turn.CHANGE, append)
    wait_for(runtime._changes, Turn.CHANGE)
    score = elsewhere(total, runtime)
    wait_for(runtime._changes, Turn.CHANGE, Turn.CHANGE)
    may_repair.set()
    assert score.result(30) == 1
    wait_for(runtime._backfills, Turn.READ, Turn.WRITE)
    paused[1].set()
    assert (paused[0].result(30), appended.result(30), total(runtime)) == ([1] * 4, None, 2)


def test_a_backfill_from_inside_a_score_does_not_wait_for_an_append_that_waits_for_the_score(runtime):
    def as_a_signal_handler_would():
        append = elsewhere(runtime.append, "e", ROW)
        wait_for(runtime._scores, Turn.READ, Turn.WRITE)
        return totals(runtime), append

    values, append = elsewhere(runtime._scores.take, Turn.READ, as_a_signal_handler_would).result(30)
    assert (values, append.result(30), total(runtime)) == ([1] * 4, None, 2)


@pytest.mark.parametrize(("scorer", "cores"), [("other", 3), ("own", 2)])
def test_a_backfill_keeps_the_cores_that_no_other_thread_scores_on(runtime, monkeypatch, scorer, cores):
    monkeypatch.setattr(threads, "usable_cores", lambda: cores)
    monkeypatch.setattr(threads, "_claims", deque())
    assert (elsewhere(total, runtime).result(30) if scorer == "other" else total(runtime)) == 1
    threads._claims.append((threads._claims.pop()[0], math.inf))
    together, places = threading.Barrier(2), []
    runtime.backfill(REQUESTS[:1], progress=lambda *_: places.extend(threads.each(together.wait, [30, 30], 2)))
    assert sorted(places) == [0, 1]


def test_a_backfill_leaves_a_core_to_a_thread_that_scores_and_then_takes_it_back(runtime, monkeypatch):
    has_looked, together, workers = threading.Event(), threading.Barrier(2), []
    monkeypatch.setattr(threads, "usable_cores", lambda: has_looked.set() or 2)
    monkeypatch.setattr(threads, "_claims", deque())
    elsewhere(total, runtime).result(30)
    threads._claims.append((threads._claims.pop()[0], math.inf))

    def work(item):
        assert has_looked.wait(30)
        if item == 3:
            threads._claims.clear()
        if item > 3:
            together.wait(30)
        return threading.get_ident()

    runtime.backfill(REQUESTS[:1], progress=lambda *_: workers.extend(threads.each(work, range(6), 2)))
    assert set(workers[:4]) == {threading.get_ident()} < set(workers[4:])

"""An interrupt, a lack of memory or a fork, at any moment, leaves a runtime that works."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

import pyarrow as pa
import pytest

import f3nb as f3
from f3nb import concurrency, runtime
from f3nb.data import Texts
from f3nb.kernels.layout import KNOWN, TEXT_COUNT
from f3nb.runtime.texts import TextPool
from f3nb.runtime.threads import each
from tests.runtime.helpers import bits, frame, plan_of

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def rows(keys, word):
    return pa.table(frame([(key, 5 - key % 3, key + 0.5, f"{word}{key}") for key in keys], "k ts x word"))


FIRST, BATCH = rows([1, 2], "a"), rows([1, *range(1000, 1200)], "b")
E = f3.events("e", FIRST, time="ts")
# The batch's rows are late, so they correct this.
SEEN = f3.derive(E, seen=E.by().window().count()).seen
PLAN = plan_of(total=E.by("k").window().sum(E.x + SEEN), words=E.by().where(E.word != "a1").window().last_k(E.word, 3))
OTHER = plan_of(total=E.by("k").where(E.word != "c").window().max(E.x), n=E.by().window().n_unique(E.k))
CANDIDATES = {"k": [1, 2, 1100]}
CALLS = {
    "append": lambda runtime: runtime.append("e", BATCH),
    "swap": lambda runtime: runtime.swap(OTHER),
    "score": lambda runtime: runtime.score({"ts": "now"}, CANDIDATES, features=["words"]),
}
# Elsewhere, an exception only passes through these.
STATEFUL = (str(Path(runtime.__file__).parent), str(Path(f3.__file__).parent / "plan"), concurrency.__file__)


def start():
    """With a batch that the next append will merge, where the test says so."""
    started = f3.Runtime(f3.link(PLAN.configs.values()), {"e": FIRST})
    started.append("e", FIRST)
    started.append("e", FIRST)
    return started


def state(runtime):
    return bits(runtime.score({"ts": "now"}, CANDIDATES).to_pandas())


def history(runtime):
    """What it gives now, then after an append, then from its logs alone."""
    seen = [state(runtime)]
    runtime.append("e", BATCH)
    seen.append(state(runtime))
    runtime.swap(f3.link([]))
    runtime.swap(PLAN)
    return [*seen, state(runtime)]


def all_or_nothing(call):
    changed = start()
    call(changed)
    return [history(start()), history(changed)]


def elsewhere(work, *arguments):
    """In another thread, which would wait for any lock that this one has left behind."""
    result = Future()

    def run():
        try:
            result.set_result(work(*arguments))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


@contextlib.contextmanager
def on_each_line(act):
    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(STATEFUL):
            return None
        if event == "line":
            act((frame.f_code.co_filename, frame.f_lineno))
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


def moments(call, every):
    """The first and the last time that each line runs."""
    lines, started = [], start()
    with on_each_line(lines.append):
        call(started)
    numbered = list(zip(lines, itertools.count()))
    return sorted({*dict(numbered).values(), *dict(reversed(numbered)).values()})[::every]


def at_moment(moment, act):
    count = itertools.count()
    return on_each_line(lambda _: next(count) == moment and act())


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def early_merging(monkeypatch):
    monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 2)


@pytest.mark.parametrize("every", [23, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CALLS)
def test_an_interrupt_on_any_line(name, every):
    allowed = all_or_nothing(CALLS[name])
    for moment in moments(CALLS[name], every):
        hit = start()
        with pytest.raises(KeyboardInterrupt), at_moment(moment, interrupt):
            CALLS[name](hit)
        assert elsewhere(history, hit).result(60) in allowed, moment


@pytest.mark.parametrize("every", [41, pytest.param(3, marks=pytest.mark.slow)])
def test_a_second_interrupt_during_the_repair(every, monkeypatch):
    def damaged():
        hit = start()
        with monkeypatch.context() as patch:
            patch.setattr("f3nb.runtime.index.streams.Stream._describe", lambda _: interrupt())
            with pytest.raises(KeyboardInterrupt):
                hit.append("e", BATCH)
        return hit

    expected, lines, hit = history(start()), [], damaged()
    with on_each_line(lines.append):
        state(hit)
    for moment in range(0, len(lines), 3 * every):
        hit = damaged()
        with pytest.raises(KeyboardInterrupt), at_moment(moment, interrupt):
            state(hit)
        assert elsewhere(history, hit).result(60) == expected, moment


def test_no_thread_works_on_after_repeated_interrupts():
    main, interrupts, has_begun, finished = threading.get_ident(), threading.Semaphore(0), threading.Event(), []

    def handle(*_):
        interrupts.release()
        interrupt()

    def work(_):
        if threading.get_ident() == main:
            has_begun.wait(60)
            return
        has_begun.set()
        for _ in range(3):
            # A signal that comes just before a wait begins is handled only after it, so the next one follows anyway.
            while not interrupts.acquire(timeout=0.05):
                signal.pthread_kill(main, signal.SIGINT)
        finished.append(True)

    before = signal.signal(signal.SIGINT, handle)
    try:
        with pytest.raises(KeyboardInterrupt):
            each(work, [0, 1], 2)
    finally:
        signal.signal(signal.SIGINT, before)
    assert finished


def in_child(check):
    """Whether the check holds in a fork of this process."""
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("every", [101, pytest.param(11, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CALLS)
def test_a_fork_while_another_thread_is_on_any_line(name, every):
    def check(moment):
        busy, has_paused, may_go_on = start(), threading.Event(), threading.Event()

        def call():
            with at_moment(moment, lambda: (has_paused.set(), may_go_on.wait(120))):
                CALLS[name](busy)

        done = elsewhere(call)
        assert has_paused.wait(60)
        works = in_child(lambda: history(busy) in allowed)
        may_go_on.set()
        done.result(60)
        assert works, moment
        assert history(busy) == allowed[1]

    allowed = all_or_nothing(CALLS[name])
    for moment in moments(CALLS[name], every):
        check(moment)


def test_a_fork_from_before_commit():
    forking, (expected, _), results = start(), all_or_nothing(CALLS["append"]), []
    forking.append("e", BATCH, before_commit=lambda: results.append(in_child(lambda: history(forking) == expected)))
    assert results == [True]


def test_before_commit_may_change_the_runtime():
    nested, in_order = start(), start()
    nested.append("e", BATCH, before_commit=lambda: nested.swap(OTHER))
    in_order.swap(OTHER)
    in_order.append("e", BATCH)
    assert history(nested) == history(in_order)


def test_a_text_that_a_fork_left_half_added_is_forgotten():
    def encode(*words):
        return pool.encode(Texts(pa.array(words, pa.large_string()))).tolist()

    pool = TextPool()
    encode("whole", "half")
    pool._pools.addresses[KNOWN + TEXT_COUNT], pool._is_encoding = 1, True
    assert encode("next", "half", "whole") == [1, 2, 0]


UNDER_A_CAP = """
import resource
import numpy as np, psutil, f3nb as f3

def rows(count, first):
    keys = np.arange(first, first + count)
    return {"k": keys, "ts": keys.view("datetime64[ns]"), "x": np.ones(count)}

e = f3.events("e", rows(1, 0), time="ts")
windows = [e.by().window(), *[e.by("k").where(e.x > -n).window() for n in range(6)]]
plan = f3.link([f3.compile(f"f{n}", window.sum(e.x)) for n, window in enumerate(windows)])
batch, (_, hard), outcomes = rows(500_000, 1), resource.getrlimit(resource.RLIMIT_AS), []
f3.Runtime(plan, {"e": rows(9, 0)}).append("e", rows(9, 0))
for megabytes in range(5, 1000, 15):
    runtime = f3.Runtime(plan, {"e": rows(9, 0)})
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + megabytes * 2**20, hard))
    try:
        runtime.append("e", batch)
        added = 1
    except MemoryError:
        added = 0
    outcomes.append("added" if added else "refused" if runtime._state.binding.is_whole else "repaired")
    scores = runtime.score({"k": 1, "ts": "now"}).dense.tolist()
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    assert scores == [[9 + 500_000 * added, *[1 + added] * 6]], scores
    if added:
        break
print(*outcomes)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_an_append_that_runs_out_of_memory_adds_nothing():
    child = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True, timeout=300)
    assert child.returncode == 0, child.stderr
    assert {"repaired", "added"} <= set(child.stdout.split())

"""Keys with hundreds of rows that have happened but are not yet known, whose windows share work from row to row."""

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from tests.runtime.helpers import assert_same_bits, bits, plan_of

SIZE, GAP = 3000, 6


@pytest.fixture(scope="module")
def rows():
    """Whole seconds, so that times tie, with some pauses that end a session."""
    rng = np.random.default_rng(5)
    times = np.cumsum(rng.choice([0, 1, 20], SIZE, p=[0.5, 0.497, 0.003]))
    x = np.where(rng.random(SIZE) < 0.3, np.nan, rng.normal(size=SIZE))
    columns = {"k": rng.choice(2, SIZE, p=[0.8, 0.2]), "t": times, "known": times + rng.integers(500, size=SIZE)}
    frame = pd.DataFrame({**columns, "x": x, "row": np.arange(SIZE)})
    return frame.assign(ts=pd.to_datetime(times, unit="s"), seen=pd.to_datetime(frame["known"], unit="s"))


@pytest.fixture(scope="module")
def e(rows):
    return f3.events("e", rows, time="ts", known_at="seen")


def test_rows_together_give_the_bits_of_each_alone_on_the_log_of_its_time(rows, e):
    key, exprs = e.by("k"), []
    for w in [key.window("600s"), key.window("200s", offset="150s"), key.window(last=300), key.window(session="90s")]:
        exprs += [w.count(), w.count(e.x), w.sum(e.x), w.mean(e.x), w.std(e.x), w.min(e.x), w.arg_max(e.row, e.x)]
        exprs += [w.first(e.x), w.last(e.x), w.nth_last(e.x, 5), w.last_k(e.x, 3), w.time_since_last()]
        exprs += [w.decayed_sum(e.x, "100s"), w.decayed_mean(e.x, "100s")]
    plan, requests = plan_of(**{f"f{i}": expr for i, expr in enumerate(exprs)}), rows[["k", "ts"]].iloc[::3]
    together = f3.Runtime(plan, {"e": rows}).backfill(requests)
    for at in range(100, len(requests), 90):
        request = requests.iloc[[at]]
        alone = f3.Runtime(plan, {"e": rows[rows["seen"] <= request["ts"].iloc[0]]}).backfill(request)
        assert_same_bits(plan, bits(together.iloc[[at]]), bits(alone))


def session_length(times, now):
    chain = np.append(np.sort(times[times < now]), now)
    return len(chain) - 1 - np.flatnonzero(np.diff(chain, prepend=-np.inf) > GAP)[-1]


def test_each_event_sees_just_what_was_known(rows, e):
    window = e.by("k").window("400s")
    asked = {
        "count": window.count(),
        "sum": window.sum(e.x),
        "max": window.max(e.x),
        "first": window.first(e.row),
        "last": window.last(e.row),
        "session": e.by("k").window(session=f"{GAP}s").count(),
    }
    derived = f3.derive(e, **{f"its_{name}": expr for name, expr in asked.items()})
    own = derived.by("row").window()
    plan = plan_of(**{name: own.last(derived[f"its_{name}"]) for name in asked})
    found = f3.Runtime(plan, {"e": rows}).backfill(rows.assign(ts=rows["seen"].max() + pd.Timedelta("1s")))

    k, t, known, x, row = (rows[name].to_numpy() for name in ("k", "t", "known", "x", "row"))
    expected = []
    for at in range(SIZE):
        seen = (k == k[at]) & (known <= known[at])
        inside = row[seen & (t >= t[at] - 400) & (t < t[at])]
        by_age = inside[np.lexsort((known[inside], t[inside]))] if len(inside) else [np.nan]
        values = [len(inside), np.nansum(x[inside]), np.fmax.reduce(x[inside], initial=np.nan), by_age[0], by_age[-1]]
        expected.append([*values, session_length(t[seen], t[at])])
    np.testing.assert_allclose(found.to_numpy(float, na_value=np.nan), expected, rtol=0, atol=1e-9)

"""Hashes, calendars and logarithms, against outside references."""

import math
import random
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xxhash

import f3nb as f3
from tests.oracle import Oracle, agrees, bucket_of
from tests.runtime.helpers import asks, listed, log, plan_of, values
from tests.runtime.worlds import EXTREMES, SECOND, SIGNED, TIME, USERS, WORDS

X, WORD = f3.request("x", float), f3.request("word", str)
BUCKETS = 2**53 - 111


def test_text_of_every_length_hashes_as_xxh64():
    rng = random.Random(0)
    words = [*WORDS, *["".join(rng.choices("abc", k=length)) for length in range(140)], "é日😀" * 500]
    expected = [xxhash.xxh64_intdigest(word.encode()) % BUCKETS for word in words]
    assert values(WORD.hash(BUCKETS), {}, pa.table({"word": words})) == expected


@pytest.mark.parametrize(
    "column",
    [
        pa.array(SIGNED),
        pa.array(USERS, pa.uint64()),
        pa.array([*EXTREMES, *[-value for value in EXTREMES], 0.1, 7.0]),
        pa.array([True, False]),
    ],
    ids=lambda column: str(column.type),
)
def test_numbers_hash_by_value_and_crosses_chain_the_seed(column):
    requests, numbers = pa.table({"x": column, "word": ["é"] * len(column)}), column.to_pylist()
    assert values(X.hash(BUCKETS), {}, requests) == [bucket_of([x], ["number"], BUCKETS) for x in numbers]
    crossed = [bucket_of([x, "é", x], ["number", "str", "number"], 1000) for x in numbers]
    assert values(f3.cross(X, WORD, X, buckets=1000), {}, requests) == crossed


def assert_accurate(expr, rows, **columns):
    config = f3.compile("f", expr)
    got = values(expr, {}, pa.table({**rows, **columns}))
    for row, (value, expected) in enumerate(zip(got, Oracle({}, rows).expected(config.nodes[-1]), strict=True)):
        assert agrees(value, expected), {name: column[row] for name, column in rows.items()}


@pytest.mark.parametrize(
    "zone",
    [
        "UTC",
        "America/New_York",
        "Australia/Lord_Howe",
        "Asia/Kathmandu",
        "Pacific/Apia",
        "Africa/Casablanca",
        "America/Havana",
    ],
)
def test_calendars_match_zoneinfo(zone):
    rng = random.Random(0)
    # Every quarter of an hour, and the nanosecond before it, around changes of clocks and Samoa's skipped day.
    # Havana's clocks skip one midnight and repeat another.
    days = ["1969-12-31", "2011-12-29", "2024-03-09", "2024-04-06", "2024-11-02", "2101-03-12"]
    times = [pd.Timestamp(day).value + step * 900 * SECOND - by for day in days for step in range(192) for by in (0, 1)]
    times += [rng.randrange(-(2**63) + 1, 2**63) for _ in range(1000)]
    fields = [getattr(f3.now, name)(zone) for name in ("hour", "weekday", "day", "month", "year")]
    floors = [f3.now.floor(unit, zone) for unit in ("hour", "day", "week", "month", "year")]
    shifts = [f3.now + pd.Timedelta(by) for by in ("1ns", "-50000D", "50000D")]
    for expr in [*fields, *floors, *shifts, f3.now.hash(BUCKETS)]:
        assert_accurate(expr, {"ts": times}, ts=pa.array(times, TIME))


def test_log1p_is_within_one_unit_in_the_last_place():
    rng = random.Random(0)
    numbers = [rng.uniform(-1, 2) for _ in range(3000)] + [float(n) for n in range(-2, 500)]
    numbers += [sign * 10 ** rng.uniform(-323, 308) for sign in (1, -1) for _ in range(500)]
    for edge in [-1, math.sqrt(0.5) - 1, 0, 2**-53, math.sqrt(2) - 1, 1, 2**53, sys.float_info.max]:
        numbers += [math.nextafter(edge, -math.inf), float(edge), math.nextafter(edge, math.inf)]
    assert_accurate(X.log1p(), {"x": numbers})


def test_windows_at_the_ends_of_time():
    earliest, latest = pd.Timestamp.min.value, pd.Timestamp.max.value - 1
    events = pa.table({"ts": pa.array([earliest, 0, latest], TIME)})
    e = f3.events("e", events, time="ts")
    far = e.by().window("50000d", offset="50000d", closed="both")
    assert values(e.by().window(closed="both").count(), {"e": events}, events) == [1, 2, 3]
    assert values(e.by().window().count(), {"e": events}, events) == [0, 1, 2]
    assert values(far.count(), {"e": events}, events) == [0, 0, 0]
    assert values(f3.now, {}, events) == [earliest, 0, latest]
    assert values(f3.now - e.by().window().first(e.ts), {"e": events}, events)[2] == pytest.approx(2**64 / 1e9)


def test_the_latest_time_sees_the_newest_rows():
    rows, requests = log((1, 0, 5)), pd.DataFrame({"k": [1], "ts": [pd.Timestamp.max]})
    e, table = f3.events("e", rows, time="ts"), f3.table("e", rows, key="k", time="ts")
    assert values(table.lookup("x"), {"e": rows}, requests) == [5]
    assert values(e.by("k").window(closed="both").count(), {"e": rows}, requests) == [1]


def test_results_have_their_documented_types():
    events = log((1, 0, 5)).assign(word="a")
    e = f3.events("e", events, time="ts")
    w = e.by("k").window()
    plan = plan_of(
        f=w.sum(e.x), i=w.last(e.x), b=w.last(e.x) > 0, s=w.last(e.word), t=w.last(e.ts), ids=w.last_k(e.x, 2)
    )
    for requests in [asks((1, 5)), asks((2, 5)), asks((1, 5))[:0]]:
        out = f3.Runtime(plan, {"e": events}).backfill(requests)
        text = "string" if pd.__version__.startswith("2.2.") else "str"
        assert [str(dtype) for dtype in out.dtypes[:5]] == ["float64", "Int64", "boolean", text, "datetime64[ns, UTC]"]
        assert out["ids"].dtype.pyarrow_dtype.value_type == pa.int64()


def test_computed_zeros_have_no_sign():
    events = log((1, 0, -0.0), (1, 1, 0.0))
    e = f3.events("e", events, time="ts")
    w = e.by("k").window()
    plan = plan_of(
        negated=-w.sum(e.x), first=w.first(e.x), low=w.min(e.x), q=w.quantile(e.x, 0), distinct=w.n_unique(e.x)
    )
    out = f3.Runtime(plan, {"e": events}).backfill(asks((1, 5)))
    assert not np.signbit(out.to_numpy()).any()
    assert listed(out["distinct"]) == [1]

"""Stand-ins such as 9999-12-31, which nanoseconds cannot hold."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.data import column_from_values, open_dataset, read
from f3nb.errors import DataError
from tests.data.helpers import ns, plain

EARLIEST, LATEST = pd.Timestamp.min.value, pd.Timestamp.max.value
TEXTS = ["9999-12-31", "2026-07-01", None, "0001-01-01"]
DATES = [text and datetime.date.fromisoformat(text) for text in TEXTS]
FORMS = [
    TEXTS,
    ["12/31/9999 11:59:59 PM", "7/1/2026 12:00 AM", "", "1/1/0001 12:00:00 AM"],
    ["9999-12-31 23:59:59.9999999", "2026-07-01 00:00:00.0000000", None, "0001-01-01T00:00:00+01:00"],
    ["99991231", "20260701", None, "00010101"],
    ["+275760-09-13T00:00:00.000Z", "2026-07-01", None, "-271821-04-20T00:00:00.000Z"],
    DATES,
    [datetime.datetime.max, pd.Timestamp("2026-07-01"), pd.NaT, datetime.datetime.min],
    [np.datetime64("20000-01-01"), np.datetime64("2026-07"), None, np.datetime64("-0044-03-15")],
    *(np.array(TEXTS, f"datetime64[{unit}]") for unit in ("D", "s", "us")),
    np.array([2**63 - 1, ns("2026-07-01") // 1000, -(2**63), 1 - 2**63]).view("datetime64[us]"),
    pd.Series(np.array(TEXTS, "datetime64[ms]")),
    pd.Series(DATES, dtype="category"),
    pd.Series(TEXTS, dtype="period[D]"),
    pa.array(DATES),
    pl.Series(DATES),
]


@pytest.mark.parametrize("values", FORMS)
@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Tokyo"])
def test_far_times_are_the_ends_of_time_except_as_the_time_of_a_row(values, zone):
    expected = [LATEST, pd.Timestamp("2026-07-01", tz=zone).value, None, EARLIEST]
    dataset = open_dataset({"x": values}, timezone=zone)
    stored = open_dataset({"x": dataset.array("x", "datetime")})
    copies = [dataset, stored]
    if dataset.type_of("x") == "datetime":
        copies.append(open_dataset(read(dataset)))
    for copy in copies:
        assert plain(copy.column("x", "datetime")) == expected
        with pytest.raises(DataError, match="row 0, which is outside"):
            copy.times("x")
    if zone is None:
        assert plain(column_from_values(values, "datetime", name="x")) == expected


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_a_frame_from_a_text_file_keeps_the_zone_and_the_far_dates(saved, name):
    rows = [json.dumps({"x": text}) for text in TEXTS[:2]] if name.endswith("jsonl") else ["x", *TEXTS[:2]]
    path = saved("\n".join(rows), name)
    assert open_dataset(path).type_of("x") == "datetime"
    assert list(map(str, read(path, timezone="Asia/Tokyo")["x"])) == [
        "9999-12-31 00:00:00+00:00",
        "2026-06-30 15:00:00+00:00",
    ]


def test_nanoseconds_beside_a_far_time_are_kept():
    dataset = open_dataset({"x": ["9999-12-31", "1970-01-01T00:00:00.000000001", "2262-04-11 23:47:16.854775999"]})
    assert dataset.array("x", "datetime").cast(pa.int64()).to_pylist() == [LATEST, 1, LATEST]


def test_a_zone_can_push_a_time_past_the_end():
    times = [pd.Timestamp.max, pd.Timestamp("2262-04-11 23:00"), pd.Timestamp.min]
    dataset = open_dataset(pd.DataFrame({"x": times}), timezone="America/Lima")
    assert plain(dataset.column("x", "datetime")) == [LATEST, LATEST, EARLIEST]
    with pytest.raises(DataError, match="row 1, which is outside"):
        dataset.times("x")


def test_a_count_is_a_far_time_only_if_its_unit_is_plausible():
    counts = open_dataset({"x": [253_402_300_799, 5, -62_135_596_800, 2**63 - 1]}, unit="s")
    assert plain(counts.column("x", "datetime")) == [LATEST, 5 * 10**9, EARLIEST, LATEST]
    with pytest.raises(DataError, match="looks like 'ms'"):
        open_dataset({"x": [1_700_000_000_000]}, unit="s").column("x", "datetime")


def test_nothing_that_is_computed_from_them_wraps_around():
    rows = {"k": [1, 2, 3, 4], "ts": ["2026-01-01"] * 4, "x": np.array(TEXTS, "datetime64[us]")}
    events = f3.events("e", rows, time="ts")
    x, everything = events.by("k").window().last(events.x), events.by().window()
    features = {
        "x": x,
        "later": x > pd.Timestamp("2262-04-11"),
        "earlier": x < pd.Timestamp("1677-09-22"),
        "left": x - f3.now,
        "span": everything.max(events.x) - everything.min(events.x),
        "hour": x.hour("Asia/Tokyo"),
        "weekday": x.weekday(),
        "recent": everything.last_k(events.x, 3),
    }
    runtime = f3.Runtime(f3.link([f3.compile(name, expr) for name, expr in features.items()]), {"e": rows})
    found = runtime.backfill({"k": [1, 4], "ts": ["2026-07-01"] * 2})
    assert [time.value for time in found["x"]] == [LATEST, EARLIEST]
    assert (found["later"].tolist(), found["earlier"].tolist()) == ([True, False], [False, True])
    assert found["left"].tolist() == pytest.approx([(end - ns("2026-07-01")) / 1e9 for end in (LATEST, EARLIEST)])
    assert found["span"].tolist() == pytest.approx([2**64 / 1e9] * 2)
    assert (found["hour"].tolist(), found["weekday"].tolist()) == ([8, 9], [4, 1])
    assert "2262-04-11" in repr(found[["x"]])
    scores = runtime.score({"ts": "2026-07-01"}, {"k": [1, 4]}).to_arrow()
    assert [time.year for time in scores["x"].to_pylist()] == [2262, 1677]
    assert sorted(time.year for time in scores["recent"].to_pylist()[0]) == [1677, 2026, 2262]

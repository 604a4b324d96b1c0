import datetime
import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from f3nb.data import open_dataset, read, times_from_values
from f3nb.errors import DataError
from tests.data.helpers import ns, plain

MOMENT = pd.Timestamp("2026-03-14 15:30:00")


def times(values, **options):
    return open_dataset({"ts": values}, **options).times("ts").tolist()


@pytest.mark.parametrize(
    "values",
    [
        *(pd.Series([MOMENT]).dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")),
        pd.Series([MOMENT]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.Series([MOMENT], dtype="category"),
        np.array([MOMENT], "datetime64[m]"),
        pa.array([MOMENT], pa.timestamp("ms", "America/New_York")),
        pl.Series([MOMENT.to_pydatetime()]),
        [MOMENT],
        [MOMENT.to_datetime64()],
        [datetime.datetime(2026, 3, 14, 16, 30, tzinfo=ZoneInfo("Europe/Berlin"))],
        *(
            [text]
            for text in (
                "2026-03-14 15:30", "2026-03-14T15:30:00Z", "2026-03-14t15:30:00z", "2026-03-14T21:00:00+05:30",
                "2026-03-14 10:30:00 -0500", "2026-03-14 15:30:00.000 UTC", "2026-03-14 16:30:00+01", "2026/3/14 15:30",
                " 14.03.2026 15:30:00,0 ", "3/14/2026 3:30 PM", "3/14/26, 3:30\u202fpm", "14-Mar-26 15:30",
                "March 14th, 2026 at 3:30 p.m.", "Sat, 14 Mar 2026 15:30:00 GMT", "20260314T153000Z",
            )
        ),
    ],
)  # fmt: skip
def test_one_moment_in_every_form(values):
    assert times(values) == times_from_values(values, name="ts").tolist() == [MOMENT.value]


def test_nanoseconds_dates_and_mixed_zones():
    values = [
        "2026-01-01T00:00:00.123456789Z",
        datetime.date(2026, 1, 2),
        pd.Timestamp(1, tz="UTC"),
        "1/1/2026 12:05 AM",
    ]
    expected = [ns("2026-01-01") + 123456789, ns("2026-01-02"), 1, ns("2026-01-01 00:05")]
    assert times(values) == expected
    assert times_from_values(values[:1], name="ts").tolist() == expected[:1]
    assert times(pa.array([datetime.date(1969, 1, 2)])) == [ns("1969-01-02")]


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        ([1_700_000_000], "s", 1_700_000_000 * 10**9),
        ([1_700_000_000.123], "s", 1_700_000_000_123 * 10**6),
        ([-1.5], "ms", -1_500_000),
        ([1_700_000_000_123_456_789], "ns", 1_700_000_000_123_456_789),
    ],
)
def test_numbers_with_a_unit(values, unit, expected):
    assert times(values, unit=unit) == [expected]


def test_the_order_of_day_and_month():
    assert times(["03/04/2026"], dayfirst=True) == [ns("2026-04-03")]
    assert times(["03/04/2026"], dayfirst=False) == [ns("2026-03-04")]
    assert times(["03/04/2026", "13/04/2026"]) == [ns("2026-04-03"), ns("2026-04-13")]
    assert times(["2026-03-04"], dayfirst=True) == [ns("2026-03-04")]
    assert times(["04/04/2026"]) == [ns("2026-04-04")]


def test_timezone_applies_only_to_times_without_one():
    got = times(["2026-07-01 12:00", "2026-07-01 12:00Z"], timezone="Europe/Berlin")
    assert got == [ns("2026-07-01 10:00"), ns("2026-07-01 12:00")]
    frame = pd.DataFrame({"ts": [MOMENT], "seen": [MOMENT], "day": [MOMENT.date()]})
    result = read(frame, time="ts", timezone="Asia/Tokyo")
    assert [time.value for time in result.loc[0]] == [ns("2026-03-14 06:30")] * 2 + [ns("2026-03-13 15:00")]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([MOMENT, None], {}, "no time in row 1"),
        (["2026-01-01", ""], {}, "no time in row 1"),
        ([1.0, np.inf], {"unit": "s"}, "no time in row 1"),
        ([1_700_000_000_000], {}, "1700000000000 in row 0.*unit='ms'"),
        ([1_700_000_000_000], {"unit": "s"}, "outside.*looks like 'ms'"),
        ([46085.5], {}, "spreadsheet"),
        (["2026-01-01", "soon"], {}, "'soon' in row 1, which is not a time"),
        (["2026-02-30"], {}, "not a time"),
        (["2026-01-01 25:00"], {}, "not a time of day"),
        (["2026-01-01 10:00 CST"], {}, "zone.*timezone="),
        (["03/04/2026"], {}, "2026-03-04 or 2026-04-03.*dayfirst=True"),
        (["14/03/26"], {}, "dayfirst=True"),
        (["13/04/2026", "04/13/2026"], {}, "row 1, which does not have the day first"),
        (["13/04/2026"], {"dayfirst": False}, "dayfirst=False"),
        (["2026-10-25 02:30"], {"timezone": "Europe/Berlin"}, "occurs twice in Europe/Berlin.*offset"),
        (["2026-03-29 02:30"], {"timezone": "Europe/Berlin"}, "never occurs"),
        (["9999-12-31"], {}, "outside.*2262"),
        ([datetime.datetime(1, 1, 1)], {}, "outside.*2262"),
        (np.array(["2026", "9999"], "datetime64[s]"), {}, "row 1, which is outside"),
        (pa.array([datetime.date(9999, 12, 31)]), {}, "outside"),
    ],
)
def test_what_cannot_be_known_is_refused(values, options, message):
    with pytest.raises(DataError, match=f"'ts'.*{message}"):
        times(values, **options)
    if not options:
        with pytest.raises(DataError, match=f"'ts'.*{message}"):
            times_from_values(values, name="ts")


@pytest.mark.parametrize(
    "option", [{"unit": "days"}, {"timezone": "Mars/Olympus"}, {"timezone": 1}, {"timezone": ""}, {"dayfirst": "yes"}]
)
def test_bad_options(option):
    with pytest.raises(DataError, match=next(iter(option))):
        read({"ts": [MOMENT]}, time="ts", **option)


def test_unit_needs_a_time_column():
    with pytest.raises(DataError, match="needs time="):
        read({"ts": [1]}, unit="s")


def test_other_time_columns_may_have_nulls():
    assert plain(open_dataset({"seen": [MOMENT, pd.NaT]}).column("seen", "datetime")) == [MOMENT.value, None]


@pytest.mark.parametrize(
    ("number", "moment"),
    [
        (14102100, "2014-10-21"),
        ("09102107", "2009-10-21 07:00"),
        (20141021, "2014-10-21"),
        (2014102115, "2014-10-21 15:00"),
        (201410211530, "2014-10-21 15:30"),
        (20141021153000, "2014-10-21 15:30"),
        (141021153000.0, "2014-10-21 15:30"),
        (201410, "2014-10-01"),
        (1413905400, "2014-10-21 15:30"),
        (1413905400000, "2014-10-21 15:30"),
        (41933.5, "2014-10-21 12:00"),
    ],
)
def test_the_fix_that_is_offered_for_a_number_gives_its_time(number, moment):
    with pytest.raises(DataError) as refusal:
        open_dataset({"x": [None, number]}).column("x", "datetime")
    (fix,) = re.findall(r"pd\.to_datetime\(.*\)", str(refusal.value))
    assert eval(fix, {"pd": pd, "column": pd.Series([None, number])}).tolist() == [pd.NaT, pd.Timestamp(moment)]


@pytest.mark.parametrize(("number", "options"), [(14102100, {}), (20141021153000, {"unit": "s"})])
def test_no_unit_is_offered_for_a_date_in_digits(number, options):
    with pytest.raises(DataError, match=r"digits YY.*which no unit= reads") as refusal:
        times([number], **options)
    assert "1970" not in str(refusal.value)


def test_digits_that_could_also_be_seconds_get_both_fixes():
    with pytest.raises(DataError, match=r"format='%y%m%d%H%M'.*2014-09-08T21:25:30Z.*unit='s'"):
        times([1410211530])


def test_a_mistyped_time_column_names_those_that_hold_times():
    rows = {"item": [1], "seen": [MOMENT]}
    for use in (lambda: open_dataset(rows, time="time"), lambda: open_dataset(rows).times("time")):
        with pytest.raises(DataError, match=r"no column 'time'.* Times are in 'seen'"):
            use()

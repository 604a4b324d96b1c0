"""UUIDs, durations, periods, intervals and decimals, in every storage."""

import datetime
import subprocess
import sys
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from f3nb.data import column_from_values, open_dataset, read
from f3nb.errors import DataError
from tests.data.helpers import listed, ns, plain

ONE, OTHER = uuid.UUID(int=1), uuid.UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")
UUIDS = pa.array([ONE.bytes, None, OTHER.bytes], pa.binary(16))
SPANS = [datetime.timedelta(milliseconds=90), None, datetime.timedelta(days=-4000, microseconds=1)]
MONTHS = pd.Series(["2026-03", None, "1969-12"], dtype="period[M]")
BINS = pd.cut([1, 50, 5], [0, 2, 10])


def read_everywhere(values, type_):
    """What a column, a request's field and the frame from `read` give, which must be the same."""
    dataset = open_dataset({"x": values})
    assert dataset.type_of("x") == type_
    found = plain(dataset.column("x", type_))
    assert plain(column_from_values(values, type_, name="x")) == found
    assert plain(open_dataset(read({"x": values})).column("x", type_)) == found
    return found


@pytest.mark.parametrize(
    "values",
    [
        [ONE, None, OTHER],
        [str(ONE), np.nan, OTHER],
        pd.Series([ONE, None, OTHER], dtype="category"),
        pl.Series([ONE, None, OTHER], dtype=pl.Object),
        pa.ExtensionArray.from_storage(pa.uuid(), UUIDS),
        pa.ExtensionArray.from_storage(pa.uuid(), pa.concat_arrays([UUIDS, UUIDS]))[3:],
        pa.chunked_array([pa.ExtensionArray.from_storage(pa.uuid(), part) for part in (UUIDS[:1], UUIDS[1:])]),
        UUIDS.dictionary_encode(),
    ],
)
def test_a_uuid_is_its_text(values):
    assert read_everywhere(values, "str") == [str(ONE), None, str(OTHER)]


def test_the_types_of_a_database(tmp_path):
    rows = duckdb.sql(f"select '{OTHER}'::uuid id, '[1]'::json body, interval 36 hour wait, interval 1 month term")
    rows.write_parquet(str(tmp_path / "rows.parquet"))
    stored = open_dataset(tmp_path / "rows.parquet")
    assert [plain(stored.column(name, "str")) for name in ("id", "body")] == [[str(OTHER)], ["[1]"]]
    fetched = open_dataset(pa.table(rows))
    assert plain(fetched.column("wait", "float")) == [36 * 3600]
    with pytest.raises(DataError, match="holds month_day_nano_interval"):
        fetched.column("term", "float")


@pytest.mark.parametrize(
    "values",
    [
        SPANS,
        [pd.Timedelta(SPANS[0]), np.timedelta64("NaT"), np.timedelta64(SPANS[2])],
        *(pd.Series(SPANS, dtype=dtype) for dtype in ["m8[us]", "m8[ns]", "duration[us][pyarrow]", "category"]),
        np.array(SPANS, "m8[us]"),
        pa.array(SPANS, pa.duration("ns")),
        pl.Series(SPANS),
    ],
)
def test_a_duration_is_its_seconds(values):
    assert read_everywhere(values, "float") == [0.09, None, SPANS[2].total_seconds()]


def test_durations_of_any_unit_and_size():
    assert read_everywhere(np.array([2], "m8[W]"), "float") == [14 * 86_400]
    assert read_everywhere([pd.Timedelta(1, "ns")], "float") == [1e-9]
    assert read_everywhere([datetime.timedelta.max], "float") == [datetime.timedelta.max.total_seconds()]
    counts = np.random.default_rng(0).integers(2**50, 2**53, 100)
    assert read_everywhere((counts * 1000).view("m8[ns]"), "float") == [count / 10**6 for count in counts.tolist()]


@pytest.mark.parametrize("values", [MONTHS, MONTHS.tolist(), MONTHS.astype("category"), pa.array(MONTHS)])
def test_a_period_is_its_start(values):
    assert read_everywhere(values, "datetime") == [ns("2026-03-01"), None, ns("1969-12-01")]


@pytest.mark.parametrize("frequency", ["Y", "Q-MAR", "W", "D", "2h", "ms", "ns"])
def test_periods_of_any_length_start_in_the_users_zone(frequency):
    frame = pd.DataFrame({"x": pd.period_range("2026-03-14 15:30:00.123456789", periods=2, freq=frequency)})
    starts = [period.start_time.tz_localize("Asia/Tokyo").value for period in frame["x"]]
    assert open_dataset(read(frame, timezone="Asia/Tokyo")).times("x").tolist() == starts


@pytest.mark.parametrize("values", [BINS, pd.Series(BINS), [BINS[0], None, BINS[2]], pa.array(BINS)])
def test_a_bin_is_its_label(values):
    assert read_everywhere(values, "str") == ["(0, 2]", None, "(2, 10]"]


@pytest.mark.parametrize(
    "bins",
    [
        pd.qcut([0.5, 1.25, 7.0], 2),
        pd.cut([1.0, 3.0], [-np.inf, 2, np.inf], right=False),
        pd.cut(pd.to_datetime(["2026-01-01", "2026-02-01"], utc=True), 2),
    ],
)
def test_labels_are_those_that_pandas_shows(bins):
    assert read_everywhere(bins, "str") == list(map(str, bins))


@pytest.mark.timeout(300)
def test_a_new_process_reads_periods_and_intervals_from_parquet(tmp_path):
    pd.DataFrame({"month": MONTHS[:1], "bin": pd.interval_range(0, 1)}).to_parquet(tmp_path / "rows.parquet")
    code = (
        "import sys, f3nb.data as d; r = d.open_dataset(sys.argv[1]); print(r.times('month'), r.array('bin', 'str')[0])"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "rows.parquet"], capture_output=True, text=True)
    assert done.stdout == f"[{ns('2026-03-01')}] (0, 1]\n", done.stderr


def test_read_leaves_the_types_as_they_are(tmp_path):
    pq.write_table(pa.table({"wait": SPANS}), tmp_path / "rows.parquet")
    assert listed(read(tmp_path / "rows.parquet")["wait"]) == listed(read({"wait": SPANS})["wait"]) == SPANS


@pytest.mark.parametrize("type_", ["float", "number"])
def test_a_decimal_equals_the_double_of_the_same_number(type_):
    texts = [f"{cents / 100:.2f}" for cents in range(-500, 500)] + ["1e19", "-1e19", "1e30", "0.123456789012345678"]
    decimals, doubles = list(map(Decimal, texts)), column_from_values(list(map(float, texts)), type_, name="x")
    for values in (decimals, pa.array(decimals, pa.decimal256(60, 20)), pd.Series(decimals, dtype="category")):
        assert plain(column_from_values(values, type_, name="x")) == plain(doubles)
    for values in (pl.Series(decimals[:1000]), pa.array(decimals[:1000]).dictionary_encode()):
        assert plain(column_from_values(values, type_, name="x")) == plain(doubles)[:1000]
    assert plain(column_from_values([Decimal("1e999999999")], type_, name="x")) == [None]

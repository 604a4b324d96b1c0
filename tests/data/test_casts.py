import datetime
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from f3nb.data import arrow_to_pandas, column_from_values, open_dataset, to_arrow_array
from f3nb.errors import DataError
from tests.data.helpers import listed, plain

TYPES = ["bool", "int", "float", "number", "str", "datetime"]
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
edges = st.builds(int.__add__, st.sampled_from([-(2**63), -(2**53), 0, 2**53, 2**63, 2**64]), st.integers(-1100, 1100))
integers = (st.integers(-(2**63), 2**64 - 1) | edges).map(lambda value: min(max(value, -(2**63)), 2**64 - 1))


def cast(values, type_):
    return plain(open_dataset({"x": values}, name="source 's'").column("x", type_))


@seeded
@given(st.lists(st.none() | integers, max_size=12))
def test_integers_survive_the_round_trip(values):
    numbers = column_from_values(values, "int", name="x")
    assert plain(numbers) == values
    assert [high for high in numbers.high if not math.isnan(high)] == [float(v) for v in values if v is not None]
    assert numbers.low is None or numbers.low.any()
    assert listed(pd.Series(arrow_to_pandas(to_arrow_array(numbers, "int")))) == values


@seeded
@given(
    st.lists(st.none() | integers | st.floats() | st.booleans() | st.sampled_from([0, 1, 1.0]), max_size=3)
    | st.lists(st.none() | st.text(max_size=2) | st.datetimes() | st.datetimes().map(str), max_size=3),
    st.sampled_from(TYPES),
)
def test_short_cuts_agree_with_columns(values, type_):
    def outcome(convert):
        try:
            return plain(convert())
        except DataError:
            return "refused"

    assert outcome(lambda: column_from_values(values, type_, name="x")) == outcome(
        lambda: open_dataset({"x": values}).column("x", type_)
    )


@pytest.mark.parametrize(
    "values",
    [
        *(
            pd.Series([7, None, 3], dtype=dtype)
            for dtype in ["Int8", "UInt64", "Float32", "float32", "category", object]
        ),
        pd.Series([7, None, 3], dtype="int32[pyarrow]"),
        pd.Series([7, None, 3], dtype="Sparse[float]"),
        pd.Series([7, pd.NA, np.int8(3)], dtype=object),
        pd.Categorical([7, None, 3], categories=pd.Index([3, 7, "unused"])),
        np.array([7, np.inf, 3], ">f8"),
        np.array([7, 0, -np.inf, 0, 3])[::2],
        np.ma.array([7, 1, 3], mask=[0, 1, 0]),
        pa.chunked_array([[7], [None, 3]]),
        pa.array([0, 7, None, 3])[1:],
        pa.array([7, None, 3]).dictionary_encode(),
        pa.array([Decimal("7.00"), None, Decimal("3.00")]),
        [Decimal(7), Decimal("NaN"), 3.0],
        pl.Series([7, None, 3], dtype=pl.UInt8),
        pl.Series([7, None, 3], dtype=pl.Int128),
    ],
)
@pytest.mark.parametrize("type_", ["int", "float", "number"])
def test_numbers_match_by_value(values, type_):
    assert cast(values, type_) == plain(column_from_values(values, type_, name="x")) == [7, None, 3]


@pytest.mark.parametrize(
    "values",
    [
        *(pd.Series(["b", None, "", "b"], dtype=dtype) for dtype in ["str", "string[python]", "category", object]),
        ["b", math.nan, np.str_(""), "b"],
        pa.array(["b", None, "", "b"], pa.string_view()),
        pa.array([b"b", None, b"", b"b"]),
        pa.DictionaryArray.from_arrays([0, 1, 2, 3], ["b", None, "", "b"]),
        pa.DictionaryArray.from_arrays([0, 1, 2, 3], ["b", None, "", "b", "unused"]),
        pa.chunked_array([pa.array(part).dictionary_encode() for part in (["b", None], ["", "b"])]),
        pl.Series(["b", None, "", "b"]),
        pl.Series(["b", None, "", "b"], dtype=pl.Categorical),
        pl.Series(["b", None, "", "b"], dtype=pl.Enum(["", "b"])),
    ],
)
def test_text_matches_by_value(values):
    texts = column_from_values(values, "str", name="x")
    assert plain(texts) == ["b", None, "", "b"]
    assert texts.distinct()[0].tolist() == [0, -1, 1, 0]


@pytest.mark.parametrize("type_", TYPES)
@pytest.mark.parametrize(
    "values",
    [
        [],
        [None, math.nan, pd.NaT],
        np.array([np.nan, np.inf]),
        np.array([], np.int64),
        pd.Series([None], dtype="str"),
        pd.Series([None], dtype="category"),
        pd.Series([pd.NaT]),
        pa.array([None], pa.list_(pa.int8())),
        pa.array([None], pa.decimal128(5, 2)),
        pa.DictionaryArray.from_arrays([0], pa.array([None], pa.string())),
        pa.chunked_array([], pa.string()),
    ],
)
def test_a_column_without_values_fits_any_type(values, type_):
    assert cast(values, type_) == [None] * len(values)


@pytest.mark.parametrize(
    ("values", "type_", "message"),
    [
        ([1.0, 1.5], "int", "1.5 in row 1, where a whole number"),
        ([1.0, 2.0**53], "int", r"row 1, a float of 2\^53"),
        ([2**60, 0.5], "int", "0.5 in row 1"),
        (pa.array([Decimal("1.0"), Decimal("1.00000000000000000001")]), "int", "row 1, where a whole number"),
        ([1, 2**64], "int", "row 1, which does not fit in 64 bits"),
        ([1, 10**400], "float", "row 1, which does not fit in 64 bits"),
        ([0, 2], "bool", "2 in row 1, where true or false"),
        ([None, "7"], "int", "'7' in row 1, which is text, where a number"),
        ([None, 7], "str", "7 in row 1, which is a number, where text"),
        ([7, "7"], "str", "'7' in row 1, which is text, but a number in row 0"),
        ([None, datetime.date(2026, 1, 1)], "float", "row 1, which is a time"),
        ([None, True], "datetime", "row 1, which is true or false"),
        (["a", "\ud800"], "str", "row 1, which is not valid Unicode"),
        (pd.array(["a", "\ud800"], "string[python]"), "str", "row 1, which is not valid Unicode"),
        (pd.Categorical.from_codes([0], pd.Index(["\ud800"], "string[python]")), "str", "not valid Unicode"),
        (np.array([np.nan, 1], np.float16), "str", "row 1, which is a number, where text"),
        ([1, object()], "int", "row 1, a.* object"),
        ([[1], [2]], "int", "row 0, which is a list, where a number is needed"),
        (np.array([1], "timedelta64[M]"), "float", "no fixed length"),
        ([np.timedelta64(1, "Y")], "float", "no fixed length"),
        ([None, datetime.timedelta(1)], "datetime", "a duration in row 1"),
        ([datetime.time(1)], "str", "holds time"),
        (pa.array([Decimal(10**30)], pa.decimal128(38, 0)), "number", "does not fit in 64 bits"),
        (np.zeros((2, 2)), "float", "row 0, which is a list of numbers, where a number is needed"),
        (np.zeros((2, 2, 2)), "float", "flat array"),
    ],
)
def test_lossy_casts_are_refused(values, type_, message):
    with pytest.raises(DataError, match=f"Column 'x' of source 's' .*{message}"):
        cast(values, type_)
    with pytest.raises(DataError, match=f"Field 'x' .*{message}"):
        column_from_values(values, type_, name="x")


def test_number_keeps_each_value_as_stored():
    assert cast([2**63 + 1, 0.5, None, -3], "number") == [2**63 + 1, 0.5, None, -3]
    assert cast([2**63 + 1], "float") == [2**63]
    assert cast(pa.array([Decimal("0.1"), Decimal("9007199254740993.0")]), "number") == [0.1, 2**53 + 1]


@pytest.mark.parametrize("size", [1, 5000])
def test_arrays_of_any_size_stay_exact(size):
    for value in (2**53 + 1, -(2**53) - 1, 2**64 - 1):
        assert plain(column_from_values(np.array([value] * size), "int", name="x")) == [value] * size


@pytest.mark.parametrize(
    ("values", "type_", "dtype"),
    [
        ([True, None], "bool", "boolean"),
        ([0.5, None], "float", "float64"),
        ([2**63 - 1, -1, None], "int", "Int64"),
        ([2**63, None], "int", "UInt64"),
        ([2**63, -1], "int", "decimal128(20, 0)[pyarrow]"),
        ([pd.Timestamp("2026-01-01T00:00:00.000000001Z"), None], "datetime", "datetime64[ns, UTC]"),
    ],
)
def test_results_have_exact_dtypes(values, type_, dtype):
    result = pd.Series(arrow_to_pandas(to_arrow_array(column_from_values(values, type_, name="x"), type_)))
    assert (str(result.dtype), listed(result)) == (dtype, values)


def test_text_and_list_results():
    dtype = pd.Series(arrow_to_pandas(pa.array(["a", None]).dictionary_encode())).dtype
    assert dtype == (
        "string[pyarrow_numpy]" if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)
    )
    assert pd.Series(arrow_to_pandas(pa.array([[2**63 - 1], []]))).tolist() == [[2**63 - 1], []]

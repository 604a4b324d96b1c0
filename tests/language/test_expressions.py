import copy
import datetime
import subprocess
import sys
import zoneinfo

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.ir.text import spell
from f3nb.language.sources import declarations
from tests.ir import examples
from tests.ir.examples import ROWS, a, ads, day, log, n, word, x
from tests.runtime import helpers
from tests.runtime.helpers import asks, values


def test_importing_and_compiling_load_nothing_heavy():
    code = "import sys, f3nb as f3; f3.link([f3.compile('f', f3.now.hour())]).nodes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "f3nb.language" in loaded
    assert not {"IPython", "sqlalchemy", "numba"} & set(loaded)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (n + n, "float"),
        (-a, "float"),
        (n.clip(0, 1), "float"),
        (day.count(), "float"),
        (day.max(log.ad), "int"),
        (day.max(log.clicked), "bool"),
        (day.first(log.ts), "datetime"),
        (day.last_k(log.word, 2), "list[str]"),
        (day.top_k(log.ad, 2), "scored[int]"),
        (n.fill_null(0), "int"),
        (n.fill_null(0.0), "float"),
        (a.fill_null(0), "int"),
        (f3.where(a, word, None), "str"),
        (f3.maximum(x.hash(9), 0.5), "float"),
        (x.bucketize([1]), "int"),
        (f3.now.hour(), "int"),
        (f3.now - f3.now, "float"),
        (f3.table("t", ROWS, key="ad", types={"user": float}).lookup("user"), "float"),
    ],
    ids=repr,
)
def test_result_types(expr, expected):
    assert f3.compile("f", expr).type == expected


@pytest.mark.parametrize(
    "code",
    [
        "log.by('user', word=ads.lookup('word')).where(log.price > 2).window('7d', closed='both').sum(log.price)",
        "prices.lookup('price', ad=7, max_age='1h').clip(lo=0).bucketize(edges=[1, 2.5])",
        "((-2) ** log.price) / (-(log.price - 1))",
        "~log.word.is_null()",
    ],
)
def test_an_expression_prints_as_its_code(code):
    assert repr(eval(code, dict(vars(examples)))) == code


def test_a_source_shadows_no_column():
    names = ["name", "time", "key", "where", "window", "columns", "lookup", "_hidden"]
    e = f3.events("e", ROWS.assign(**dict.fromkeys(names, 1)), time="ts")
    assert [repr(getattr(e, name)) for name in names] == [f"e.{name}" for name in names]
    assert set(dir(e)) == {"by", *ROWS.columns, *names}
    assert not hasattr(e, "absent")


def test_numpy_pandas_and_copies_leave_expressions_whole():
    assert repr(np.float64(2) * x) == "request('x') * 2"
    assert repr(pd.Timestamp("2026-01-01") - f3.now) == "2026-01-01T00:00:00Z - now"
    assert f3.compile("f", copy.deepcopy([day.count()])[0]) == f3.compile("f", day.count())


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "**", "==", "!=", "<", "<=", ">", ">=", "&", "|"])
def test_a_numpy_scalar_on_the_left_acts_as_a_python_one(symbol):
    left, right = (True, x > 0) if symbol in "&|" else (2.5, x)
    made = [eval(f"a {symbol} b", {"a": each, "b": right}) for each in (left, np.array(left)[()])]
    assert f3.compile("f", made[0]) == f3.compile("f", made[1])


def test_a_count_may_be_a_whole_float():
    assert f3.compile("f", x.hash(1e6)) == f3.compile("f", x.hash(1_000_000))


def test_a_zone_may_be_an_object():
    assert repr(f3.now.hour(zoneinfo.ZoneInfo("Asia/Tokyo"))) == repr(f3.now.hour("Asia/Tokyo"))


def test_an_integer_beyond_64_bits_is_taken_if_a_float_holds_it():
    assert f3.compile("f", x / 2**64) == f3.compile("f", x / 2.0**64)


def test_an_expression_knows_the_newest_declaration_of_each_source():
    newer = f3.table("ads", ROWS, key="ad")
    expr = log.by(ad=ads.lookup("user")).window().count() + newer.lookup("price")
    assert declarations(expr) == {**declarations(log), **declarations(newer)}


def test_a_looked_up_row_is_spelt_as_users_write_it():
    nodes = f3.compile("price", ads.lookup("price", ad=7)).nodes
    assert spell(next(node for node in nodes if node.op == "row")) == "ads.lookup(..., ad=7)"


class TestReadings:
    """The sample held integers; what the runtime's data may hold depends on how the column is used."""

    e = f3.events("e", helpers.log((1, 0, 1)), time="ts")
    window = e.by("k").window()

    def run(self, expr, value):
        return values(expr, {"e": helpers.log((1, 0, value))}, asks((1, 1)))

    def test_arithmetic_and_comparisons_take_fractions(self):
        assert self.run(self.window.max(self.e.x.fill_null(0)) * 2, 1.25) == [2.5]
        assert self.run(self.window.where(self.e.x > 1).count(), 1.25) == [1]

    def test_comparisons_stay_exact(self):
        assert self.run(self.window.last(self.e.x) > 2**53, 2**53 + 1) == [True]

    def test_an_integer_result_refuses_fractions(self):
        with pytest.raises(f3.F3Error, match=r"'x'.*1\.25"):
            self.run(self.window.max(self.e.x), 1.25)

    @pytest.mark.parametrize("value", [3, "a", datetime.datetime(2026, 1, 1)])
    def test_a_column_without_values_fits_any_type(self, value):
        empty = f3.events("e", helpers.log((1, 0, None)), time="ts")
        matches = empty.by("k").where(empty.x == value).window().count()
        assert [self.run(matches, value), self.run(matches, None)] == [[1], [0]]

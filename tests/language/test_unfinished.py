"""A method without its brackets, a source or a window never turns into a Python constant."""

import copy
import functools
import inspect
import pickle
import pydoc

import numpy as np
import pandas as pd
import pytest
from IPython.core.completer import IPCompleter, provisionalcompleter
from IPython.core.oinspect import getdoc

import f3nb as f3
from tests.ir import examples
from tests.ir.examples import ads, day, log, word, x

OWNERS = [x, log, ads, log.by("user"), day, word.str, word.list]
METHODS = [
    (owner, name) for owner in OWNERS for name in dir(type(owner)) if name[0] != "_" and name not in ("str", "list")
]
USES = [
    *[f"it {symbol} 3" for symbol in ("==", "!=", "<", ">=", "+", "-", "*", "/", "**", "%", "//", "&", "|")],
    *["3 == it", "3 < it", "3 * it", "True & it", "it == True", "it != 'a'", "it == f3.now.hour", "it in [5, 6]"],
    *["x == it", "it == x", "x * it", "it * x", "a & it", "-it", "~it", "abs(it)", "float(it)", "3 in it"],
    *["np.float64(2) * it", "np.int64(2) == it", "np.log(it)", "np.where(it, 1, 0)", "ROWS.price == it"],
    *["f3.where(it, 1, 0)", "f3.maximum(it, 1)", "f3.cross(it, x, buckets=3)", "f3.compile('f', it)"],
    *["f3.fit(it, 'zscore', ROWS)", "x.fill_null(it)", "x.isin(it)", "x.isin([it])", "x.clip(it)", "log[it]"],
    *["day.where(it)", "day.sum(it)", "log.by(it)", "log.by(user=it)", "ads.lookup('price', ad=it)"],
]


def refusals(it, uses):
    for use in uses:
        with pytest.raises(f3.F3Error) as refused:
            eval(use, {**vars(examples), "np": np, "it": it})
        yield use, str(refused.value)


@pytest.mark.parametrize(("owner", "name"), METHODS, ids=[f"{type(owner).__name__}.{name}" for owner, name in METHODS])
def test_a_method_needs_its_brackets(owner, name):
    for use, message in refusals(getattr(owner, name), [*USES, "it == None", "it.isin([1])", "it[0]"]):
        assert f"{name} is a method, so it needs its brackets. Write .{name}(" in message, use


def test_a_method_that_looks_like_a_value_is_neither_true_nor_in_a_set():
    for method in (x.is_null, x.abs, x.log1p, f3.now.hour, f3.now.weekday, day.count, day.time_since_last):
        for use, message in refusals(method, ["it and a", "not it", "1 if it else 0", "it in {5, 6}"]):
            assert "needs its brackets" in message, use


def test_two_methods_are_not_compared_as_values():
    for it in (day.first != day.last, f3.now.hour == f3.now.weekday):
        for use, message in refusals(it, ["f3.compile('f', it)", "f3.where(it, 1, 0)", "x * it", "day.where(it)"]):
            assert "needs its brackets" in message, use
    assert day.first != day.last
    assert [day.first, day.last].index(day.last) == 1


def test_any_other_method_is_true_and_can_be_a_key():
    for method in (day.sum, day.quantile, x.isin, ads.lookup, log.by, log.by("user").window):
        assert (method or None) is method
    assert {day.sum: "total", day.mean: "mean"}[day.mean] == "mean"
    assert repr(functools.cache(lambda aggregate: aggregate(log.price))(day.sum)) == repr(day.sum(log.price))


@pytest.mark.parametrize(
    ("it", "fix"),
    [
        (log, "log.by(...).window(...).count()"),
        (ads, 'ads.lookup("column")'),
        (log.by("user"), 'such as .window("7d").count()'),
        (day, "such as .count()"),
    ],
    ids=["events", "table", "keyed events", "window"],
)
def test_rows_are_not_a_value(it, fix):
    for use, message in refusals(it, USES):
        assert fix in message, use


def test_methods_sources_and_windows_can_still_be_passed_around():
    built = [aggregate() if aggregate == day.count else aggregate(log.price) for aggregate in (day.count, day.sum)]
    assert list(map(repr, built)) == [repr(day.count()), repr(day.sum(log.price))]
    for method in (functools.partial(day.sum), pickle.loads(pickle.dumps(day.sum)), copy.deepcopy(day.sum)):
        assert repr(method(log.price)) == repr(built[1])
    assert {log: 1, day: 2}[day] == 2
    for rows in (log, day):
        assert (rows or None) is rows
        assert [None, ads, log.by("user"), rows].index(rows) == 3


def test_a_method_still_explains_itself():
    assert str(inspect.signature(x.hour)) == "(tz: 'str' = 'UTC') -> 'Expr'"
    assert (x.hour.__name__, x.hour.__doc__) == ("hour", f3.Expr.hour.__doc__)
    assert getdoc(x.hour) == inspect.cleandoc(f3.Expr.hour.__doc__)
    for subject in (x.hour, f3.Expr):
        text = pydoc.plain(pydoc.render_doc(subject))
        assert "tz: 'str' = 'UTC') -> 'Expr'" in text
        assert "The hour of a time" in text


@pytest.mark.parametrize(
    ("typed", "offered"), [("day.qua", "quantile"), ("day.count().log1", "log1p"), ("x.hour(t", "tz=")]
)
def test_completion(typed, offered):
    with provisionalcompleter():
        completer = IPCompleter(namespace={"day": day, "x": x})
        assert offered in [completion.text for completion in completer.completions(typed, len(typed))]


def test_numpy_and_pandas_may_hold_and_combine_expressions():
    y = f3.request("y", float)
    assert repr(np.float64(2) * x) == repr(np.dot(2, x)) == repr(2 * x)
    assert repr(np.sum([x, y])) == repr(np.stack([x, y]).sum()) == repr(x + y)
    assert repr(np.dot([2, 3], [x, y])) == repr(2 * x + 3 * y)
    held = pd.DataFrame({"expr": pd.Series({"x": x, "y": y})})
    assert "request('y')" in repr(pd.concat([held, held]))
    assert repr(held["expr"].map(lambda expr: expr + 1)["y"]) == repr(y + 1)

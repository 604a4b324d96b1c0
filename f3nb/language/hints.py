"""What to write instead of a method that Polars or pandas has and this language lacks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final, NoReturn

from f3nb.errors import UnsupportedError, did_you_mean
from f3nb.ir.entry import Family
from f3nb.ir.operators import NEWEST

_AGGREGATES: Final = [
    it.method or it.name for it in NEWEST.values() if it.family is Family.AGGREGATE and "x" in it.inputs
]
_TRANSFORMS: Final = [it.name for it in NEWEST.values() if it.family is Family.NORMALISE and not it.params]
_OF_TEXT: Final = [it.name for it in NEWEST.values() if it.method.startswith("str.")]

# The closest name can mislead: that of is_not_null is its opposite.
EXPRESSION_HINTS: Final = {
    **{name: f"Aggregates belong to a window: source.by(...).window(...).{name}(x)." for name in _AGGREGATES},
    **dict.fromkeys(("is_not_null", "is_not_nan", "notnull", "notna"), "Write ~x.is_null()."),
    **dict.fromkeys(("is_nan", "isna"), "Write x.is_null(), which is true for NaN too."),
    **dict.fromkeys(("is_between", "between"), "Write (x >= low) & (x <= high)."),
    **dict.fromkeys(("cast", "astype"), "Pin a column's type with types=. In arithmetic, a bool counts as 0 or 1."),
    **dict.fromkeys(("log2", "log10"), "Divide x.log() by the logarithm of the base."),
    **{name: f"Write x.list.{name}(...)." for name in ("len", "get", "overlap")},
    **{name: f"Write f3.{name}(a, b)." for name in ("dot", "cosine")},
    "arr": "Lists and vectors have their methods under x.list.",
    "alias": "f3.compile(name, expr) names a feature.",
    "over": "Start from the source: source.by(...).window(...).mean(x).",
    "dt": "A time has .hour(), .weekday(), .day(), .month(), .year() and .floor(unit) itself.",
    "pow": "Write x ** n.",
    **dict.fromkeys(("dayofweek", "day_of_week"), "Write time.weekday()."),
    **dict.fromkeys(("date", "normalize"), 'Write time.floor("day").'),
    "truncate": "Write time.floor(unit).",
    **dict.fromkeys(("minute", "second"), 'Subtract time.floor("hour") from the time, which gives seconds.'),
    "cut": "Use x.bucketize(edges) for whole steps.",
    "tan": "Divide the sine by the cosine.",
    **{name: f"Write x.str.{name}(...)." for name in _OF_TEXT},
    **{name: f"Write x.str.to_{name}case()." for name in ("lower", "upper")},
    **dict.fromkeys(("replace", "replace_strict"), "Write x.map({...}), or x.str.replace_all(pattern, value) in text."),
    **dict.fromkeys(("where", "mask"), "Write f3.where(c, a, b), or choose events with source.by(...).where(c)."),
    **dict.fromkeys(("not_in", "notin", "is_not_in"), "Write ~x.isin([...])."),
    **dict.fromkeys(("shift", "lag", "diff"), "The value before is f3.derive(e, x=e.by(...).window().last(e.y))."),
    **dict.fromkeys(("cum_sum", "cumsum"), "The total so far is f3.derive(e, x=e.by(...).window().sum(e.y))."),
    **dict.fromkeys(("is_first_distinct", "is_duplicated", "duplicated"), "Use f3.is_first(x), or its negation."),
    "sign": "Write f3.where(x > 0, 1, 0) - (x < 0).",
    "week": 'time.floor("week") is the start of its week.',
    "expm1": "Write x.exp() - 1.",
}
WINDOW_HINTS: Final = {
    "avg": "Use mean(x).",
    **dict.fromkeys(("len", "size"), "Use count()."),
    **dict.fromkeys(("count_distinct", "distinct", "unique"), "Use n_unique(x)."),
    **dict.fromkeys(("argmax", "idxmax", "max_by"), "Use arg_max(x, by)."),
    **dict.fromkeys(("argmin", "idxmin", "min_by"), "Use arg_min(x, by)."),
    **dict.fromkeys(("shift", "lag", "nth"), "Use nth_last(x, n)."),
    **dict.fromkeys(("ewm", "ewm_mean"), "Use decayed_mean(x, half_life)."),
    "filter": "Use where(condition).",
}
TEXT_HINTS: Final = {
    **{name: f"Use to_{name}case()." for name in ("lower", "upper")},
    "strip": "Use strip_chars().",
    "len": "Use len_chars().",
    **dict.fromkeys(("match", "find"), "Use contains(pattern)."),
    "cat": "Use f3.concat(a, b).",
    "replace": "Use replace_all(pattern, value).",
}
LIST_HINTS: Final = {
    **dict.fromkeys(("length", "lengths", "size"), "Use len()."),
    "first": "Use get(0).",
    "last": "Use get(-1).",
    "count_matches": "Use count(x).",
    **dict.fromkeys(("index_of", "position", "find"), "Use index(x)."),
    **dict.fromkeys(("set_intersection", "intersection", "intersect"), "overlap(other) counts the common values."),
    **dict.fromkeys(("explode", "n_unique", "unique"), "A window's n_unique, mode, entropy and top_k take elements."),
    **dict.fromkeys(("head", "slice", "tail"), "Ask last_k or top_k for fewer, or take one element with get(i)."),
    **{name: f"Write f3.{name}(a, b)." for name in ("dot", "cosine")},
    "norm": "Write f3.dot(x, x).sqrt().",
}
# For the functions of NumPy and pandas.
FUNCTION_HINTS: Final = {
    **EXPRESSION_HINTS,
    **{name: f"Write x.{name}()." for name in _TRANSFORMS},
    **{name: f"Write f3.{name}(a, b)." for name in ("minimum", "maximum")},
    **dict.fromkeys(("where", "select", "piecewise"), "Write f3.where(c, a, b)."),
    **dict.fromkeys(("isnan", "isnat"), EXPRESSION_HINTS["isna"]),
    **dict.fromkeys(("digitize", "searchsorted", "cut"), "Write x.bucketize(edges)."),
    **dict.fromkeys(("logical_and", "logical_or", "logical_not"), "Write (a) & (b), (a) | (b) or ~(a)."),
    **dict.fromkeys(("to_numeric", "to_datetime"), "Pin a column's type with types=."),
    "qcut": 'Write f3.fit(x, "buckets", requests).',
    **dict.fromkeys(("round", "around", "rint"), "Write x.round(decimals)."),
    **dict.fromkeys(("remainder", "fmod"), "Write a % b."),
    "floor_divide": "Write a // b.",
    "absolute": "Write x.abs().",
    "clip": "Write x.clip(lo, hi).",
    "isin": "Write x.isin([...]).",
    "isfinite": EXPRESSION_HINTS["notna"],
    "nan_to_num": "Write x.fill_null(0).",
    "power": EXPRESSION_HINTS["pow"],
}


def hint(name: str, owner: type, hints: Mapping[str, str]) -> str:
    return hints.get(name) or did_you_mean(name, [method for method in dir(owner) if not method.startswith("_")])


def refusal(message: str) -> Callable[..., NoReturn]:
    """An operator that only says why it cannot be used."""

    def refuse(*_: object) -> NoReturn:
        raise UnsupportedError(message)

    return refuse

"""What to write instead of a method that Polars or pandas has and this language lacks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final, NoReturn

from f3nb.errors import UnsupportedError, did_you_mean

_AGGREGATES: Final = ("count", "sum", "mean", "min", "max", "var", "std", "n_unique", "quantile", "first", "last")

# The closest name can mislead: that of is_not_null is its opposite.
EXPRESSION_HINTS: Final = {
    **{name: f"Aggregates belong to a window: source.by(...).window(...).{name}(x)." for name in _AGGREGATES},
    **dict.fromkeys(("is_not_null", "is_not_nan", "notnull", "notna"), "Write ~x.is_null()."),
    **dict.fromkeys(("is_nan", "isna"), "Write x.is_null(), which is true for NaN too."),
    **dict.fromkeys(("is_between", "between"), "Write (x >= low) & (x <= high)."),
    **dict.fromkeys(("cast", "astype"), "Pin a column's type with types=. In arithmetic, a bool counts as 0 or 1."),
    **dict.fromkeys(("log2", "log10"), "Divide x.log() by the logarithm of the base."),
    "alias": "f3.compile(name, expr) names a feature.",
    "over": "Start from the source: source.by(...).window(...).mean(x).",
    "dt": "A time has .hour() and .weekday() itself.",
    "pow": "Write x ** n.",
}
WINDOW_HINTS: Final = {
    "median": "Use quantile(x, 0.5).",
    "avg": "Use mean(x).",
    "len": "Use count().",
    "filter": "Use where(condition).",
}


def hint(name: str, owner: type, hints: Mapping[str, str]) -> str:
    return hints.get(name) or did_you_mean(name, [method for method in dir(owner) if not method.startswith("_")])


def refusal(message: str) -> Callable[..., NoReturn]:
    """An operator that only says why it cannot be used."""

    def refuse(*_: object) -> NoReturn:
        raise UnsupportedError(message)

    return refuse

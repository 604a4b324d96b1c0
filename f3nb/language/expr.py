"""The expression that users hold: a friendly wrapper around immutable nodes."""

from __future__ import annotations

import datetime
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final, NoReturn, cast

import numpy as np

from f3nb.errors import DefinitionError, UnknownColumnError, UnsupportedError, brief
from f3nb.ir import params
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.durations import format_duration, parse_duration
from f3nb.ir.operators import NEWEST
from f3nb.ir.text import spell
from f3nb.language.declaration import Declarations, newest
from f3nb.language.foreign import call_numpy, refusal_of, refuse_pandas_function
from f3nb.language.hints import EXPRESSION_HINTS, hint, refusal
from f3nb.language.lists import ListMethods
from f3nb.language.mappings import map_parameters
from f3nb.language.readings import Readings, choice, listed, literal, plain, shared_type
from f3nb.language.texts import TextMethods
from f3nb.language.unfinished import needs_brackets

# NumPy turns `np.float64(2) * x` into a call of its own function, so each of those is handed back.
_REFLECTED: Final = {
    "add": "radd", "subtract": "rsub", "multiply": "rmul", "divide": "rtruediv", "power": "rpow",
    "equal": "eq", "not_equal": "ne", "less": "gt", "less_equal": "ge", "greater": "lt", "greater_equal": "le",
    "bitwise_and": "rand", "bitwise_or": "ror", "remainder": "rmod", "floor_divide": "rfloordiv",
}  # fmt: skip
_DURATIONS: Final = (datetime.timedelta, np.timedelta64)


def _refused(what: str, fix: str) -> Callable[..., NoReturn]:
    return refusal(f"Expressions have no {what}. {fix}")


@needs_brackets
class Expr:
    """A value for each request, or for each event of a source. Combine expressions to define a feature.

    >>> show((day.sum(log.price) / day.count() > 2) & (ads.lookup("category") == "hats"))
    [True, False, <NA>]
    """

    __slots__ = ("_readings", "_sources")
    # Makes pandas hand `series * x` over to this class.
    __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, readings: Readings, sources: Declarations) -> None:
        self._readings = readings
        self._sources = sources

    def __add__(self, other: object) -> Expr:
        return _shifted(self, other, 1) if isinstance(other, _DURATIONS) else _arithmetic("add", self, other)

    def __radd__(self, other: object) -> Expr:
        return _shifted(self, other, 1) if isinstance(other, _DURATIONS) else _arithmetic("add", other, self)

    def __sub__(self, other: object) -> Expr:
        return _shifted(self, other, -1) if isinstance(other, _DURATIONS) else _subtract(self, other)

    def __rsub__(self, other: object) -> Expr:
        return _subtract(other, self)

    def __mul__(self, other: object) -> Expr:
        return _arithmetic("multiply", self, other)

    def __rmul__(self, other: object) -> Expr:
        return _arithmetic("multiply", other, self)

    def __truediv__(self, other: object) -> Expr:
        return _arithmetic("divide", self, other)

    def __rtruediv__(self, other: object) -> Expr:
        return _arithmetic("divide", other, self)

    def __pow__(self, other: object) -> Expr:
        return _arithmetic("power", self, other)

    def __rpow__(self, other: object) -> Expr:
        return _arithmetic("power", other, self)

    def __mod__(self, other: object) -> Expr:
        return _arithmetic("remainder", self, other)

    def __rmod__(self, other: object) -> Expr:
        return _arithmetic("remainder", other, self)

    def __floordiv__(self, other: object) -> Expr:
        return _arithmetic("floor_divide", self, other)

    def __rfloordiv__(self, other: object) -> Expr:
        return _arithmetic("floor_divide", other, self)

    def __round__(self, decimals: int | None = None) -> Expr:
        return self.round(decimals or 0)

    def __floor__(self) -> Expr:
        return self.floor()

    def __ceil__(self) -> Expr:
        return self.ceil()

    def __neg__(self) -> Expr:
        return _arithmetic("negate", self)

    def __abs__(self) -> Expr:
        return self.abs()

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return _compare("equal", self, other)

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return _compare("not_equal", self, other)

    def __lt__(self, other: object) -> Expr:
        return _compare("less", self, other)

    def __le__(self, other: object) -> Expr:
        return _compare("less_equal", self, other)

    def __gt__(self, other: object) -> Expr:
        return _compare("less", other, self)

    def __ge__(self, other: object) -> Expr:
        return _compare("less_equal", other, self)

    def __and__(self, other: object) -> Expr:
        return apply("and", t.BOOL, self, other)

    def __or__(self, other: object) -> Expr:
        return apply("or", t.BOOL, self, other)

    __rand__ = __and__
    __ror__ = __or__

    def __invert__(self) -> Expr:
        return apply("not", t.BOOL, self)

    __xor__ = __rxor__ = _refused("^", "Use ** for a power, or != for exactly one of two conditions.")
    __pos__ = _refused("unary +", "Leave it out.")
    __float__ = _refused("value until they run", "Instead of float(x) or math.log(x), use x itself or x.log().")
    __int__ = _refused("value until they run", "Instead of int(x), use x itself; a bool counts as 0 or 1.")
    __contains__ = _refused(
        "`in`", "To look for x among constants, write x.isin([...]); in a list, items.list.contains(x)."
    )
    __getitem__ = _refused(
        "items",
        "Of a list, use .list.get(i). For the newest value, use last(x); to choose events, use .where(condition).",
    )

    def __array_ufunc__(self, function: Any, _: str, *operands: Any, **__: Any) -> Any:
        name, left = function.__name__, operands[0]
        if name in _REFLECTED and hasattr(left, "ndim"):
            return getattr(self, f"__{_REFLECTED[name]}__")(left if left.ndim else left[()])
        raise refusal_of("np", name)

    def __array_function__(self, function: Any, _: object, arguments: Any, named: Any) -> Any:
        return call_numpy(function, arguments, named)

    def abs(self) -> Expr:
        """The absolute value.

        >>> show(x.abs(), x=[-2, 0.5, None])
        [2.0, 0.5, nan]
        """
        return _arithmetic("abs", self)

    def log(self) -> Expr:
        """The natural logarithm; null at zero and below.

        >>> show(x.log(), x=[1, 10, 0, -1])
        [0.0, 2.302585, nan, nan]
        """
        return _arithmetic("log", self)

    def log1p(self) -> Expr:
        """log(1 + x), accurate for small x; null at -1 and below.

        >>> show(x.log1p(), x=[0, 9, -1])
        [0.0, 2.302585, nan]
        """
        return _arithmetic("log1p", self)

    def exp(self) -> Expr:
        """e to the power of x; null if that overflows.

        >>> show(x.exp(), x=[0, 1, 1000])
        [1.0, 2.718282, nan]
        """
        return _arithmetic("exp", self)

    def sqrt(self) -> Expr:
        """The square root; null below zero.

        >>> show(x.sqrt(), x=[9, 0, -1])
        [3.0, 0.0, nan]
        """
        return _arithmetic("sqrt", self)

    def sin(self) -> Expr:
        """The sine of an angle in radians.

        >>> show(x.sin(), x=[0, 1.570796, None])
        [0.0, 1.0, nan]
        """
        return _arithmetic("sin", self)

    def cos(self) -> Expr:
        """The cosine of an angle in radians.

        >>> show(x.cos(), x=[0, 3.141593, None])
        [1.0, -1.0, nan]
        """
        return _arithmetic("cos", self)

    def floor(self, unit: str | None = None, tz: str = "UTC") -> Expr:
        """A number rounded down, or the first instant of a time's "hour", "day", "week", "month" or "year" in a zone.

        A week starts on Monday.

        >>> show(x.floor(), x=[2.7, -0.5]), show(f3.now - f3.now.floor("day", "Europe/Paris"))[0]
        ([2.0, -1.0], 46800.0)
        """
        if unit is None and tz == "UTC" and self._readings.type != t.DATETIME:
            return _arithmetic("floor", self)
        return apply("floor_time", t.DATETIME, self, unit=unit, tz=tz)

    def ceil(self) -> Expr:
        """A number rounded up.

        >>> show(x.ceil(), x=[2.1, -0.5, None])
        [3.0, 0.0, nan]
        """
        return _arithmetic("ceil", self)

    def round(self, decimals: int = 0) -> Expr:
        """A number rounded as in NumPy, where a half goes to the even neighbour.

        >>> show(x.round(), x=[0.5, 1.5]), show(x.round(-2), x=[1250.1])
        ([0.0, 2.0], [1300.0])
        """
        return apply("round", t.FLOAT, self, decimals=decimals)

    def clip(self, lo: float | None = None, hi: float | None = None) -> Expr:
        """Moves values below `lo` up to it and values above `hi` down to it. Either may be None.

        >>> show(x.clip(0, 10), x=[-5, 5, 50, None])
        [0.0, 5.0, 10.0, nan]
        """
        if isinstance(lo, Expr) or isinstance(hi, Expr):
            raise DefinitionError("clip() takes constants. For expressions, write f3.minimum(f3.maximum(x, lo), hi).")
        lo = None if isinstance(lo, float) and lo == -math.inf else lo
        hi = None if isinstance(hi, float) and hi == math.inf else hi
        return apply("clip", t.FLOAT, self, lo=lo, hi=hi)

    def zscore(self, mean: float, std: float) -> Expr:
        """(x - mean) / std, with constants. `f3.fit` finds them from sample data.

        >>> show(x.zscore(mean=10, std=2), x=[10, 14, None])
        [0.0, 2.0, nan]
        """
        try:
            mean, std = params.real(mean), params.real(std)
        except DefinitionError as error:
            raise DefinitionError(f"In zscore(), each of mean and std {error}") from None
        if std <= 0:
            raise DefinitionError(f"In zscore(), std must be above zero, not {std}.")
        return (self - mean) / std

    def boxcox(self, lmbda: float) -> Expr:
        """(x ** lmbda - 1) / lmbda, or log(x) if lmbda is 0; null below zero.

        >>> show(x.boxcox(0.5), x=[9, 1, 0, -1])
        [4.0, 0.0, -2.0, nan]
        """
        return apply("boxcox", t.FLOAT, self, lmbda=lmbda)

    def fill_null(self, v: object) -> Expr:
        """`v`, a constant or an expression, wherever this is null.

        >>> show((1 / x).fill_null(-1), x=[4, 0, None])
        [0.25, -1.0, -1.0]
        """
        return either("fill_null", self, v)

    def is_null(self) -> Expr:
        """True for None, NaN, NaT and infinities. Never null itself.

        >>> show(x.is_null(), x=[0, None, float("inf")])
        [False, True, True]
        """
        return apply("is_null", t.FLOAT, self)

    def isin(self, values: Iterable[object]) -> Expr:
        """True if this equals one of the constants; null if this is null.

        >>> show(x.isin([1, 2]), x=[1, 3, None])
        [True, False, <NA>]
        """
        given = _listed("isin", values)
        constants = [plain(value) for value in given]
        kind = t.kind(self._readings.type or (constants and constants[0][0]) or t.NUMBER)
        for value, (type_, _) in zip(given, constants, strict=True):
            if type_ is None:
                raise DefinitionError("isin() cannot look for a null, which equals nothing. Add | x.is_null() instead.")
            if t.kind(type_) != kind:
                raise DefinitionError(
                    f"isin() cannot mix {self!r}, which is {t.in_words(kind)}, with {brief(value)}, which is "
                    f"{t.in_words(type_)}. Use one type, or pin the column's type with types=."
                )
        return apply("isin", kind, self, values=[value for _, value in constants])

    def bucketize(self, edges: Iterable[float]) -> Expr:
        """How many of the ascending edges are at or below x.

        >>> show(x.bucketize([1, 10]), x=[0, 1, 9.5, 10, None])
        [0, 1, 1, 2, <NA>]
        """
        return apply("bucketize", t.NUMBER, self, edges=_listed("bucketize", edges))

    def map(self, mapping: Mapping[Any, Any], default: object = None) -> Expr:
        """The constant that the mapping has for this value, or else `default`; null if this is null.

        >>> show(x.map({1: "web", 2: "app"}, default="other"), x=[2, 9, None])
        ['app', 'other', nan]
        """
        kind, parameters = map_parameters(self._readings, mapping, default)
        return apply("map", kind, self, **parameters)

    def hash(self, buckets: int) -> Expr:
        """A stable bucket from 0 to `buckets` - 1, by XXH64.

        >>> show(x.hash(1_000_000), x=[7, 0.5, None])
        [62044, 769668, <NA>]
        """
        return apply("hash", t.NUMBER, self, buckets=buckets)

    def hour(self, tz: str = "UTC") -> Expr:
        """The hour of a time on the clocks of that zone, from 0 to 23.

        >>> show(day.last(log.ts).hour("Asia/Tokyo"))
        [20, 20, <NA>]
        """
        return apply("hour", t.DATETIME, self, tz=tz)

    def weekday(self, tz: str = "UTC") -> Expr:
        """The day of the week of a time in that zone. Monday is 0.

        >>> show(f3.now.weekday())[0], show(f3.now.weekday("Pacific/Auckland"))[0]
        (3, 4)
        """
        return apply("weekday", t.DATETIME, self, tz=tz)

    def day(self, tz: str = "UTC") -> Expr:
        """The day of the month of a time in that zone, from 1.

        >>> show(f3.now.day())[0], show(f3.now.day("Pacific/Auckland"))[0]
        (1, 2)
        """
        return apply("day", t.DATETIME, self, tz=tz)

    def month(self, tz: str = "UTC") -> Expr:
        """The month of a time in that zone. January is 1.

        >>> show((f3.now - pd.Timedelta("1D")).month())[0]
        12
        """
        return apply("month", t.DATETIME, self, tz=tz)

    def year(self, tz: str = "UTC") -> Expr:
        """The year of a time in that zone.

        >>> show(day.last(log.ts).year())
        [2026, 2026, <NA>]
        """
        return apply("year", t.DATETIME, self, tz=tz)

    def __bool__(self) -> NoReturn:
        raise DefinitionError(
            f"{self!r} is not true or false yet, so `and`, `or`, `not`, `if`, `in`, max() and a < x < b cannot use it. "
            "Write (a) & (b), (a) | (b), ~(a), f3.where(c, a, b), x.isin([...]) or f3.maximum(a, b)."
        )

    def __iter__(self) -> NoReturn:
        raise UnsupportedError(f"{self!r} has no values until it runs, so it cannot be looped over. Use an aggregate.")

    def __getattr__(self, name: str) -> NoReturn:
        refuse_pandas_function()
        if name.startswith("_"):
            raise AttributeError(name)
        raise UnknownColumnError(f"An expression has no {name!r}. {hint(name, Expr, EXPRESSION_HINTS)}")

    def __reduce__(self) -> tuple[type[Expr], tuple[Readings, Declarations]]:
        return Expr, (self._readings, self._sources)

    def __deepcopy__(self, _: object) -> Expr:
        return self

    def __repr__(self) -> str:
        return spell(self._readings.own)

    # Last, because from here on the class has other meanings for these names.
    @property
    def list(self) -> ListMethods:
        """The methods of lists.

        >>> show(f3.request("tags", list[str]).list.get(0), tags=[["new", "sale"], []])
        ['new', nan]
        """
        return ListMethods(self, on_lists)

    @property
    def str(self) -> TextMethods:
        """The methods of text.

        >>> show(f3.request("name", str).str.strip_chars().str.len_chars(), name=[" Ada ", None])
        [3, <NA>]
        """
        return TextMethods(self, functools.partial(_on_text, self))


def lift(value: object) -> Expr:
    return value if isinstance(value, Expr) else Expr(literal(value), {})


def _lift_list(value: object) -> Expr:
    """Only beside a list does a sequence stand for a constant. Elsewhere it is more likely meant as a column."""
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return Expr(listed(cast("Sequence[object]", value)), {}) if is_list else lift(value)


def on_lists(build: Callable[..., Readings], /, *operands: object) -> Expr:
    """What `build` makes of the operands' readings."""
    exprs = list(map(_lift_list, operands))
    return Expr(build(*[expr._readings for expr in exprs]), newest([expr._sources for expr in exprs]))


def apply(op: str, read_as: str, /, *operands: object, **parameters: Any) -> Expr:
    """An operator whose result has one type, over operands that are all read as `read_as`."""
    exprs = [lift(operand) for operand in operands]
    node = make_node(op, *[expr._readings.read(read_as) for expr in exprs], **parameters)
    return Expr(Readings.only(node), newest([expr._sources for expr in exprs]))


def either(op: str, a: object, b: object, condition: Expr | None = None) -> Expr:
    """An operator that returns a value of `a` or of `b`."""
    has_list = any(isinstance(it, Expr) and not t.LISTS.isdisjoint(it._readings.nodes) for it in (a, b))
    has_list |= all(it is None or isinstance(it, list) for it in (a, b))
    exprs = [*map(_lift_list if has_list else lift, (a, b)), *([] if condition is None else [condition])]
    lead = [] if condition is None else [condition._readings.read(t.BOOL)]
    readings = choice(
        lambda x, y: make_node(op, *lead, x, y), exprs[0]._readings, exprs[1]._readings, NEWEST[op].inputs["a"]
    )
    return Expr(readings, newest([expr._sources for expr in exprs]))


def _arithmetic(op: str, *operands: object) -> Expr:
    return apply(op, t.FLOAT, *operands)


def _on_text(text: Expr, op: str, **parameters: Any) -> Expr:
    return apply(op, t.STR, text, **parameters)


def _shifted(time: Expr, duration: object, sign: int) -> Expr:
    if time._readings.type not in (t.DATETIME, None):
        return _arithmetic("add", time, duration)  # Which says what is wrong.
    by = sign * parse_duration(duration)
    return apply("shift", t.DATETIME, time, by=format_duration(by)) if by else time


def _subtract(a: object, b: object) -> Expr:
    a, b = lift(a), lift(b)
    if {a._readings.type, b._readings.type} - {None} == {t.DATETIME}:
        return apply("seconds_between", t.DATETIME, a, b)
    return _arithmetic("subtract", a, b)


def _compare(op: str, a: object, b: object) -> Expr:
    if a is None or b is None:
        raise DefinitionError("A comparison with None is always null. Use x.is_null() or ~x.is_null().")
    a, b = lift(a), lift(b)
    return apply(op, t.kind(shared_type([a._readings, b._readings]) or t.NUMBER), a, b)


def _listed(op: str, values: object) -> list[Any]:
    if isinstance(values, str | bytes | Expr) or not isinstance(values, Iterable):
        raise DefinitionError(f"{op}() takes a list of constants in square brackets, not {brief(values)}.")
    # One more than the limit is enough to refuse a list, even an endless one.
    found = list(itertools.islice(values, params.MAX_VALUES + 1))
    if any(isinstance(value, Expr) for value in found):
        raise DefinitionError(f"{op}() takes constants, not expressions. Compare with each, as in (x == a) | (x == b).")
    return found

"""The operator table: what each operator takes and gives. What it computes is in `f3nb.kernels`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from f3nb.ir import params as p
from f3nb.ir import types as t

Family = Literal["source", "rows", "leaf", "aggregate", "list", "lookup", "arithmetic", "logic", "normalise", "hash"]
ResultType = Callable[[Mapping[str, Any], Sequence[str]], str]


@dataclass(frozen=True)
class Operator:
    family: Family
    # The types allowed for each input, and for any number of further inputs.
    takes: tuple[Collection[str], ...]
    gives: str | ResultType
    more: Collection[str] = ()
    params: Mapping[str, p.Check] = field(default_factory=dict)
    # A parameter at its default is left out of the ID, so a default never changes.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # Inputs from this position on must be of one kind: all numbers, all text or all times.
    alike_from: int | None = None
    # Set only where swapping the inputs gives the same bits.
    commutative: bool = False
    # Names the operator's meaning. A change of results takes a new version, and the old one stays runnable.
    version: int = 1


def _declared(params: Mapping[str, Any], _: Sequence[str]) -> str:
    return str(params["type"])


def _of_last_input(_: Mapping[str, Any], inputs: Sequence[str]) -> str:
    return inputs[-1]


def _keyed(_: Mapping[str, Any], inputs: Sequence[str]) -> str:
    return t.KEYED_EVENTS if inputs[0] == t.EVENTS else t.KEYED_TABLE


def _of_either_choice(_: Mapping[str, Any], inputs: Sequence[str]) -> str:
    choices = set(inputs[-2:])
    if len(choices) == 1:
        return inputs[-1]
    if t.NUMBER in choices or choices == {t.INT, t.FLOAT}:
        return t.NUMBER
    return t.FLOAT if t.FLOAT in choices else t.INT


_NUMBER, _ANY, _BOOL, _TIME, _WINDOW = t.NUMERIC, t.SCALARS, (t.BOOL,), (t.DATETIME,), (t.WINDOW,)
_KEY = (t.INT, t.STR, t.DATETIME)
_TYPE = p.one_of(*sorted(t.SCALARS))
_K = {"k": p.count_up_to(p.MAX_K)}

_STATISTIC = Operator("aggregate", (_WINDOW, _NUMBER), t.FLOAT)
_SELECTION = Operator("aggregate", (_WINDOW, _ANY), _of_last_input)
_BINARY = Operator("arithmetic", (_NUMBER, _NUMBER), t.FLOAT)
_COMMUTING = Operator("arithmetic", (_NUMBER, _NUMBER), t.FLOAT, commutative=True)
_EXTREME = Operator("arithmetic", (_ANY, _ANY), _of_either_choice, alike_from=0, commutative=True)
_TRANSFORM = Operator("normalise", (_NUMBER,), t.FLOAT)
_EQUALITY = Operator("logic", (_ANY, _ANY), t.BOOL, alike_from=0, commutative=True)
_ORDERING = Operator("logic", (_ANY, _ANY), t.BOOL, alike_from=0)
_CONNECTIVE = Operator("logic", (_BOOL, _BOOL), t.BOOL, commutative=True)
_CALENDAR = Operator("arithmetic", (_TIME,), t.INT, params={"tz": p.zone}, defaults={"tz": "UTC"})

OPERATORS: Mapping[str, Operator] = {
    "events": Operator("source", (), t.EVENTS, params={"source": p.name, "time": p.name}),
    "table": Operator(
        "source", (), t.TABLE, params={"source": p.name, "key": p.names, "time": p.name}, defaults={"time": None}
    ),
    # Inputs: events, then the conditions that must all hold.
    "filter": Operator("rows", ((t.EVENTS,), _BOOL), t.EVENTS, more=_BOOL),
    # Inputs: the rows, then pairs of a key column and the request value that it must equal.
    "by": Operator("rows", ((t.EVENTS, t.TABLE),), _keyed, more=_KEY),
    "window": Operator(
        "rows",
        ((t.KEYED_EVENTS,),),
        t.WINDOW,
        params={
            "size": p.positive_duration,
            "offset": p.offset,
            "closed": p.one_of("left", "right", "both", "none"),
            "last": p.count_up_to(p.MAX_LAST),
        },
        defaults={"size": None, "offset": "0s", "closed": "left", "last": None},
    ),
    "row": Operator(
        "rows",
        ((t.KEYED_TABLE,),),
        t.ROW,
        params={"max_age": p.offset, "offset": p.offset},
        defaults={"max_age": None, "offset": "0s"},
    ),
    "column": Operator("leaf", ((t.EVENTS, t.TABLE),), _declared, params={"name": p.name, "type": _TYPE}),
    "request": Operator("leaf", (), _declared, params={"name": p.name, "type": _TYPE}),
    "constant": Operator("leaf", (), _declared, params={"type": _TYPE, "value": p.literal}, defaults={"value": None}),
    "now": Operator("leaf", (), t.DATETIME),
    "lookup": Operator("lookup", ((t.ROW,), _ANY), _of_last_input),
    "count": Operator("aggregate", (_WINDOW,), t.FLOAT),
    "count_values": Operator("aggregate", (_WINDOW, _ANY), t.FLOAT),
    "sum": _STATISTIC,
    "mean": _STATISTIC,
    "var": _STATISTIC,
    "std": _STATISTIC,
    "n_unique": Operator("aggregate", (_WINDOW, _ANY), t.FLOAT),
    "quantile": Operator("aggregate", (_WINDOW, _NUMBER), t.FLOAT, params={"q": p.share}),
    "min": _SELECTION,
    "max": _SELECTION,
    "first": _SELECTION,
    "last": _SELECTION,
    "decayed_sum": Operator("aggregate", (_WINDOW, _NUMBER), t.FLOAT, params={"half_life": p.positive_duration}),
    "time_since_last": Operator("aggregate", (_WINDOW,), t.FLOAT),
    "last_k": Operator("list", (_WINDOW, t.COLUMN_TYPES), lambda _, inputs: t.id_list(inputs[1]), params=_K),
    "top_k": Operator("list", (_WINDOW, t.COLUMN_TYPES), lambda _, inputs: t.scored_list(inputs[1]), params=_K),
    "add": _COMMUTING,
    "subtract": _BINARY,
    "multiply": _COMMUTING,
    "divide": _BINARY,
    "power": _BINARY,
    "negate": Operator("arithmetic", (_NUMBER,), t.FLOAT),
    "minimum": _EXTREME,
    "maximum": _EXTREME,
    "seconds_between": Operator("arithmetic", (_TIME, _TIME), t.FLOAT),
    "hour": _CALENDAR,
    "weekday": _CALENDAR,
    # A computed float used as a key. A value that is fractional or reaches 2^53 is an error.
    "whole": Operator("arithmetic", ((t.FLOAT,),), t.INT),
    "equal": _EQUALITY,
    "not_equal": _EQUALITY,
    "less": _ORDERING,
    "less_equal": _ORDERING,
    "and": _CONNECTIVE,
    "or": _CONNECTIVE,
    "not": Operator("logic", (_BOOL,), t.BOOL),
    "where": Operator("logic", (_BOOL, _ANY, _ANY), _of_either_choice, alike_from=1),
    "is_null": Operator("logic", (_ANY,), t.BOOL),
    "isin": Operator("logic", (_ANY,), t.BOOL, params={"values": p.value_set}),
    "fill_null": Operator("logic", (_ANY, _ANY), _of_either_choice, alike_from=0),
    "abs": _TRANSFORM,
    "log": _TRANSFORM,
    "log1p": _TRANSFORM,
    "exp": _TRANSFORM,
    "sqrt": _TRANSFORM,
    "clip": Operator(
        "normalise", (_NUMBER,), t.FLOAT, params={"lo": p.real, "hi": p.real}, defaults={"lo": None, "hi": None}
    ),
    "boxcox": Operator("normalise", (_NUMBER,), t.FLOAT, params={"lmbda": p.real}),
    "bucketize": Operator("normalise", (_NUMBER,), t.INT, params={"edges": p.edges}),
    # One input is `x.hash`, several are `cross`.
    "hash": Operator("hash", (_ANY,), t.INT, more=_ANY, params={"buckets": p.count_up_to(p.MAX_BUCKETS)}),
}

"""From a window of events to a value or a list."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as p
from f3nb.ir import types as t
from f3nb.ir.entry import Describe, Family, Operator, Work, format_2, format_2_with
from f3nb.ir.node import Node
from f3nb.ir.text import spell
from f3nb.ir.wording import input_words

_COST = 10
# Of a list, these take each element.
_COUNTED = t.SCALARS | t.PLAIN_LISTS


def _aggregate(
    name: str, phrase: Any, x: Collection[str] | None, work: Work, gives: Any = t.FLOAT, **details: Any
) -> Operator:
    inputs = {"window": (t.WINDOW,), **({"x": x} if x else {})}
    return Operator(name, Family.AGGREGATE, inputs, gives, phrase, cost=_COST, work=work, **details)


def _sum(name: str, phrase: str, **details: Any) -> Operator:
    return _aggregate(name, phrase, t.NUMERIC, Work.SUMMARIES, adds_blocks=True, **details)


def _decayed(name: str, phrase: str, **details: Any) -> Operator:
    return _sum(name, phrase, params={"half_life": p.positive_duration}, check=_check_ages, **details)


def _of_vectors(scalar: Operator) -> Operator:
    """The same aggregate, element by element."""
    return replace(
        scalar,
        name=f"vector_{scalar.name}",
        method=scalar.name,
        inputs={**scalar.inputs, "x": t.NUMBER_LISTS},
        gives=t.ListOf(t.FLOAT),
        work=Work.SCAN,
        format=format_2,
    )


def _selection(name: str, phrase: Any, x: Collection[str] = t.VALUES, **details: Any) -> Operator:
    return _aggregate(name, phrase, x, Work.SUMMARIES, t.of_last_input, **details)


def _at_extreme(name: str, extreme: str) -> Operator:
    return Operator(
        name,
        Family.AGGREGATE,
        {"window": (t.WINDOW,), "x": t.VALUES, "by": t.SCALARS},
        lambda _, inputs: inputs[1],
        f"the {{x}} at the {extreme} {{by}} of {{window}}",
        cost=_COST,
        work=Work.SUMMARIES,
        format=format_2,
    )


def _list(name: str, phrase: Any, work: Work, is_scored: bool, **details: Any) -> Operator:
    inputs = {"window": (t.WINDOW,), "x": _COUNTED if is_scored else t.SCALARS, **details.pop("inputs", {})}
    return Operator(
        name,
        Family.LIST,
        inputs,
        lambda _, inputs: t.ListOf(t.item_type(inputs[1]), is_scored),
        phrase,
        params={"k": p.count_up_to(p.MAX_K), **details.pop("params", {})},
        cost=_COST,
        work=work,
        length=lambda node: node.params["k"],
        **details,
    )


def _check_ages(operands: Sequence[Node], _: object) -> None:
    if (window := operands[0]).operator.is_for_labels(window):
        raise DefinitionError(
            f"The events {spell(window)} come after the request, so they have no age. For the seconds until the "
            "next one, write .first(time) - f3.now with the source's time column."
        )


def _check_combinations(operands: Sequence[Node], _: object) -> None:
    if operands[2:] and isinstance(operands[1].type, t.ListOf):
        raise DefinitionError(f"n_unique() cannot combine the list {spell(operands[1])} with others. Count it alone.")


def _phrase_n_unique(node: Node, words: Describe) -> str:
    window, *values = input_words(node, words)
    different = f"combinations of {' and '.join(values)}" if values[1:] else f"{values[0]} values"
    return f"the number of different {different} in {window}"


def _phrase_nth_last(node: Node, words: Describe) -> str:
    (window, x), n = input_words(node, words), node.params["n"]
    ending = "th" if n % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(n % 10, "th")
    return f"the {n:,}{ending} newest {x} of {window}"


def _phrase_last_k(node: Node, words: Describe) -> str:
    window, x = input_words(node, words)
    return f"the newest {node.params['k']} {x} values{', nulls too,' if node.param('keep_nulls') else ''} of {window}"


_TOTALS = (
    _sum("sum", "the sum of {x} over {window}"),
    _sum("mean", "the mean of {x} over {window}"),
    _decayed("decayed_sum", "the sum of {x}, halved every {half_life}, over {window}"),
    _decayed("decayed_mean", "the mean of {x}, with weights halved every {half_life}, over {window}", format=format_2),
)
ENTRIES = (
    _aggregate("count", "the number of {window}", None, Work.SUMMARIES),
    _aggregate("count_values", "the number of {x} values in {window}", t.VALUES, Work.SUMMARIES, method="count"),
    *_TOTALS,
    *map(_of_vectors, _TOTALS),
    _sum("var", "the variance of {x} over {window}"),
    _sum("std", "the standard deviation of {x} over {window}"),
    _aggregate(
        "n_unique",
        _phrase_n_unique,
        _COUNTED,
        Work.SCAN,
        more=t.SCALARS,
        check=_check_combinations,
        arrange=lambda operands: [operands[0], *sorted(set(operands[1:]), key=lambda value: value.id)],
        format=lambda node: 2 if node.inputs[2:] else 1,
    ),
    _aggregate("entropy", "the entropy of {x} over {window}", _COUNTED, Work.SCAN),
    _aggregate("quantile", "the {q} quantile of {x} over {window}", t.NUMERIC, Work.SCAN, params={"q": p.share}),
    _selection("min", "the least {x} of {window}", t.SCALARS),
    _selection("max", "the greatest {x} of {window}", t.SCALARS),
    _selection("first", "the oldest {x} of {window}"),
    _selection("last", "the newest {x} of {window}", newest=lambda _: 1),
    _selection(
        "nth_last",
        _phrase_nth_last,
        params={"n": p.count_up_to(p.MAX_K)},
        newest=lambda node: node.params["n"],
        format=format_2,
    ),
    _aggregate(
        "mode",
        "the most frequent {x} of {window}",
        _COUNTED,
        Work.SCAN,
        lambda _, inputs: t.item_type(inputs[1]),
        format=format_2,
    ),
    _at_extreme("arg_min", "least"),
    _at_extreme("arg_max", "greatest"),
    _aggregate(
        "time_since_last",
        "the seconds since the newest of {window}",
        None,
        Work.SUMMARIES,
        check=_check_ages,
        newest=lambda _: 1,
    ),
    _list(
        "last_k",
        _phrase_last_k,
        Work.NEWEST,
        is_scored=False,
        params={"keep_nulls": p.flag},
        defaults={"keep_nulls": False},
        newest=lambda node: node.params["k"],
        format=format_2_with("keep_nulls"),
    ),
    _list("top_k", "the {k} most frequent {x} values of {window}", Work.SCAN, is_scored=True),
    _list(
        "weighted_top_k",
        "the {k} {x} values with the greatest sums of {weight} over {window}",
        Work.SCAN,
        is_scored=True,
        inputs={"weight": t.NUMERIC},
        spelling=lambda node, code: "{}.top_k({}, k={k}, weight={})".format(*map(code, node.operands), **node.params),
        method="top_k",
        format=format_2,
    ),
)

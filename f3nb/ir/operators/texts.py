"""Operators on text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as p
from f3nb.ir import patterns
from f3nb.ir import types as t
from f3nb.ir.entry import Describe, Family, Operator, format_2
from f3nb.ir.node import Node
from f3nb.ir.text import as_function
from f3nb.ir.wording import input_words

# In characters, of a pattern or another constant that an operator takes.
MAX_ARGUMENT = 10_000
# In bytes. What would grow longer is null, as a number is that overflows.
MAX_GROWN_TEXT = 1_000_000
_TEXT = (t.STR,)
_COST = 50
_FURTHEST = 2**31 - 1


def _argument(value: object) -> str:
    if len(text := p.text(value)) > MAX_ARGUMENT:
        raise DefinitionError(f"may have up to {MAX_ARGUMENT:,} characters. For many values, use isin() or map().")
    return text


def _method(name: str, gives: str, phrase: str, **details: Any) -> Operator:
    """The phrase shows its constants in quotes."""

    def filled(node: Node, words: Describe) -> str:
        constants = {each: node.param(each) for each in node.operator.params}
        shown = {each: "the end" if value is None else repr(value) for each, value in constants.items()}
        return phrase.format(x=input_words(node, words)[0], **shown)

    details = {"method": f"str.{name}", "is_loose": gives == t.STR, "cost": _COST, "format": format_2, **details}
    return Operator(name, Family.TEXT, {"x": _TEXT}, gives, filled, **details)


def _check_pattern(_: object, params: Mapping[str, Any]) -> None:
    if not params.get("literal"):
        patterns.require_pattern(params["pattern"])


def _check_extract(_: object, params: Mapping[str, Any]) -> None:
    patterns.require_pattern(params["pattern"])
    patterns.capture(params["pattern"], params.get("group_index", 1))


def _phrase_concat(node: Node, words: Describe) -> str:
    separator = node.param("separator")
    return f"{' and '.join(input_words(node, words))} joined{f' by {separator!r}' if separator else ''}"


ENTRIES = (
    _method("to_lowercase", t.STR, "{x} in lower case"),
    _method("to_uppercase", t.STR, "{x} in upper case"),
    _method("strip_chars", t.STR, "{x} without surrounding spaces"),
    _method("len_chars", t.INT, "the number of characters in {x}"),
    _method("starts_with", t.BOOL, "{x} starts with {prefix}", params={"prefix": _argument}),
    _method("ends_with", t.BOOL, "{x} ends with {suffix}", params={"suffix": _argument}),
    _method(
        "contains",
        t.BOOL,
        "{x} contains {pattern}",
        params={"pattern": _argument, "literal": p.flag},
        defaults={"literal": False},
        check=_check_pattern,
    ),
    _method(
        "slice",
        t.STR,
        "the characters of {x} from position {offset}, up to {length}",
        params={"offset": p.whole_between(-_FURTHEST, _FURTHEST), "length": p.whole_between(0, _FURTHEST)},
        defaults={"length": None},
    ),
    _method(
        "extract",
        t.STR,
        "group {group_index} of {pattern} in {x}",
        params={"pattern": _argument, "group_index": p.whole_between(0, MAX_ARGUMENT)},
        defaults={"group_index": 1},
        check=_check_extract,
        has_domain=True,
    ),
    _method(
        "replace_all",
        t.STR,
        "{x} with {value} for each {pattern}",
        params={"pattern": _argument, "value": _argument, "literal": p.flag},
        defaults={"literal": False},
        check=_check_pattern,
    ),
    Operator(
        "concat",
        Family.TEXT,
        {"a": _TEXT, "b": _TEXT},
        t.STR,
        _phrase_concat,
        more=_TEXT,
        params={"separator": _argument},
        defaults={"separator": ""},
        spelling=as_function,
        is_loose=True,
        cost=_COST,
        format=format_2,
    ),
)

"""Operators on text."""

from __future__ import annotations

from collections.abc import Callable, Mapping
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


def _separator(value: object) -> str:
    if not (text := _argument(value)):
        raise DefinitionError('must not be empty. Give the text between the parts, such as ",".')
    return text


def _method(name: str, gives: str, phrase: str | Callable[[Node], str], **details: Any) -> Operator:
    """The phrase, or the one that it chooses for a node, shows its constants in quotes."""

    def filled(node: Node, words: Describe) -> str:
        shown = {each: repr(node.param(each)) for each in node.operator.params}
        return (phrase if isinstance(phrase, str) else phrase(node)).format(x=input_words(node, words)[0], **shown)

    details = {"method": f"str.{name}", "is_loose": gives == t.STR, "cost": _COST, "format": format_2, **details}
    return Operator(name, Family.TEXT, {"x": _TEXT}, gives, filled, **details)


def _check_pattern(_: object, params: Mapping[str, Any]) -> None:
    if not params.get("literal"):
        patterns.require_pattern(params["pattern"])


def _check_extract(_: object, params: Mapping[str, Any]) -> None:
    patterns.require_pattern(params["pattern"])
    patterns.capture(params["pattern"], params.get("group_index", 1))


def _sought(node: Node) -> str:
    return "{pattern}" if node.param("literal") else "the pattern {pattern}"


def _phrase_slice(node: Node) -> str:
    offset, length = node.params["offset"], node.param("length")
    count = -offset if length is None else length
    characters = "character" if count == 1 else f"{count:,} characters"
    if offset < 0 and length is None:
        return f"the last {characters} of {{x}}"
    if length is None:
        return "{x} from position {offset} on"
    return f"the {characters} of {{x}} at position {{offset}}" if offset else f"the first {characters} of {{x}}"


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
        lambda node: f"{{x}} contains {_sought(node)}",
        params={"pattern": _argument, "literal": p.flag},
        defaults={"literal": False},
        check=_check_pattern,
    ),
    _method(
        "slice",
        t.STR,
        _phrase_slice,
        params={"offset": p.whole_between(-_FURTHEST, _FURTHEST), "length": p.whole_between(0, _FURTHEST)},
        defaults={"length": None},
    ),
    _method(
        "extract",
        t.STR,
        "group {group_index} of the pattern {pattern} in {x}",
        params={"pattern": _argument, "group_index": p.whole_between(0, MAX_ARGUMENT)},
        defaults={"group_index": 1},
        check=_check_extract,
        has_domain=True,
    ),
    _method(
        "replace_all",
        t.STR,
        lambda node: f"{{x}} with {_sought(node)} replaced by {{value}}",
        params={"pattern": _argument, "value": _argument, "literal": p.flag},
        defaults={"literal": False},
        check=_check_pattern,
    ),
    _method("split", t.ListOf(t.STR), "{x} split at each {by}", params={"by": _separator}, is_loose=True),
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

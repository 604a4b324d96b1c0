"""From a source to the rows that a request reads: a filter, a key, and a table's row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as p
from f3nb.ir import types as t
from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import LEAVES, Describe, Family, Operator, Work, format_2
from f3nb.ir.node import Node, conditions, key_pairs, source_name, time_column
from f3nb.ir.text import key_names, require_alike, spell_params
from f3nb.ir.wording import is_name


def _check_filter(operands: Sequence[Node], _: object) -> None:
    if operands[0].family is not Family.SOURCE:
        raise DefinitionError("filter must read a source directly.")


def _check_asker(operands: Sequence[Node], _: object) -> None:
    if operands[0].asker or operands[1].family is not Family.SOURCE:
        raise DefinitionError("at_events takes the rows of a source, and a source of events.")


def _check_keys(operands: Sequence[Node], _: object) -> None:
    source, columns, values = operands[0].source or operands[0], operands[1::2], operands[2::2]
    if len(columns) != len(values):
        raise DefinitionError("by takes pairs of a column and a request value.")
    for column, value in zip(columns, values, strict=True):
        require_alike("A key", column, value)
    names = sorted(column.params["name"] for column in columns if column.family is Family.COLUMN)
    if len(set(names)) < len(names):
        raise DefinitionError(f"by() names {max(names, key=names.count)!r} twice. Give each key once.")
    if source.type == t.TABLE and (tuple(names) != source.params["key"] or len(names) < len(columns)):
        key = ", ".join(source.params["key"])
        raise DefinitionError(f"A lookup in {source_name(source)!r} must match its key, {key}.")


def _arrange_keys(operands: Sequence[Node]) -> list[Node]:
    """Columns by name, then computed keys by ID."""

    def place(pair: tuple[Node, Node]) -> tuple[bool, str]:
        key, value = pair
        return (False, key.params["name"]) if key.family is Family.COLUMN else (True, key.id + value.id)

    pairs = sorted(zip(operands[1::2], operands[2::2], strict=True), key=place)
    return [operands[0], *[node for pair in pairs for node in pair]]


def _format_of_by(by: Node) -> int:
    is_plain = all(key.family is Family.COLUMN and key.type in (t.INT, t.STR, t.DATETIME) for key in by.operands[1::2])
    return 1 if is_plain else 2


def _spell_keys(by: Node, code: Describe) -> list[str]:
    def name_of(key: Node) -> str:
        text = code(key)
        name = text.removeprefix(f"{source_name(by)}.")
        return name if name.isidentifier() else f"({text})"

    return [f"{name}={code(value)}" for name, value in key_names(by, name_of) if value]


def _spell_by(by: Node, code: Describe) -> str:
    filters = "".join(f".where({code(condition)})" for condition in conditions(by))
    plain = [repr(name) for name, value in key_names(by, lambda _: "") if not value]
    return f"{source_name(by)}.by({', '.join(plain + _spell_keys(by, code))}){filters}"


def phrase_keys(by: Node, preposition: str, words: Describe) -> str:
    def inner(value: Node) -> str:
        text = words(value)
        return text if value.family in LEAVES or is_name(text) else f"({text})"

    def match(key: Node, value: Node) -> str:
        mine = inner(key)
        theirs = mine if value == key else inner(value)
        if by.asker and mine == theirs:
            return f"that event's {mine}"
        if value.family is Family.FIELD and mine == value.params["name"]:
            return f"this {mine}"
        owner = "that event's " if value.source and is_name(theirs) else ""
        return f"{mine} equal to {owner}{theirs}"

    keys = [match(*pair) for pair in key_pairs(by)]
    return f" {preposition} {' and '.join(keys)}" if keys else ""


def details(node: Node, **templates: str) -> str:
    """The templates of those parameters that are not at their defaults, filled in."""
    return "".join(text.format(node.params[name]) for name, text in templates.items() if name in node.params)


def _check_row(operands: Sequence[Node], params: Mapping[str, Any]) -> None:
    if params and not time_column(operands[0]):
        raise DefinitionError(
            f"max_age and offset need a time, but table {source_name(operands[0])!r} has none. Declare it with time=."
        )


def _phrase_row(row: Node, words: Describe) -> str:
    age = f" as of {'that event' if row.asker else 'the request'}" + details(
        row, offset=", {} earlier", max_age=", at most {} old"
    )
    return f"{source_name(row)}{phrase_keys(row.input('table'), 'for', words)}{age if time_column(row) else ''}"


def _label_row(row: Node) -> str:
    now, ago = ("the event", "{} before") if row.asker else ("now", "{} ago")
    moment = (details(row, offset=ago) or now) + details(row, max_age=", max age {}")
    return f"as of {moment}" if time_column(row) else "row"


def _spell_row(row: Node, code: Describe, column: str = "...") -> str:
    arguments = [column, *_spell_keys(row.input("table"), code), *spell_params(row)]
    return f"{source_name(row)}.lookup({', '.join(arguments)})"


def _spell_lookup(lookup: Node, code: Describe) -> str:
    x = lookup.input("x")
    return _spell_row(lookup.input("row"), code, repr(x.params["name"]) if x.family is Family.COLUMN else code(x))


ENTRIES = (
    # The conditions must all hold.
    Operator(
        "filter",
        Family.FILTER,
        {"events": (t.EVENTS,), "condition": (t.BOOL,)},
        t.EVENTS,
        more=(t.BOOL,),
        check=_check_filter,
        arrange=lambda operands: [operands[0], *sorted(set(operands[1:]), key=lambda condition: condition.id)],
        method="where",
        label=lambda _: "filter",
    ),
    Operator(
        "at_events",
        Family.ASKER,
        {"rows": (t.EVENTS, t.TABLE), "events": (t.EVENTS,)},
        lambda _, inputs: inputs[0],
        check=_check_asker,
        spelling=lambda node, code: code(node.input("rows")),
        label=lambda node: f"at each event of {source_name(node.input('events'))}",
        format=format_2,
    ),
    # The further inputs are pairs of a value of the rows and what it must equal.
    Operator(
        "by",
        Family.KEY,
        {"rows": (t.EVENTS, t.TABLE)},
        lambda _, inputs: t.KEYED_EVENTS if inputs[0] == t.EVENTS else t.KEYED_TABLE,
        more=t.SCALARS,
        check=_check_keys,
        arrange=_arrange_keys,
        spelling=_spell_by,
        format=_format_of_by,
        cost=20,
    ),
    Operator(
        "row",
        Family.SELECTION,
        {"table": (t.KEYED_TABLE,)},
        t.ROW,
        _phrase_row,
        params={"max_age": p.offset, "offset": p.offset},
        defaults={"max_age": None, "offset": "0s"},
        check=_check_row,
        spelling=_spell_row,
        method="lookup",
        label=_label_row,
        cost=10,
        # Before that, a key's newest row is enough.
        reach=lambda row: parse_duration(row.param("offset")),
        lead=lambda row: parse_duration(row.param("offset")),
    ),
    Operator(
        "lookup",
        Family.LOOKUP,
        {"row": (t.ROW,), "x": t.VALUES},
        t.of_last_input,
        "the {x} in {row}",
        spelling=_spell_lookup,
        work=Work.ROW,
        newest=lambda _: 1,
    ),
)

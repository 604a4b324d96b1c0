"""Where values come from: sources and their columns, the request, and constants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as p
from f3nb.ir import types as t
from f3nb.ir.entry import Family, Operator, format_2_on_lists, format_2_with
from f3nb.ir.node import Node, known_column, source_name
from f3nb.ir.text import spell, spell_column, spell_value


def _declared(params: Mapping[str, Any], _: Sequence[str]) -> str:
    return t.named(params["type"])


def _source(name: str, params: Mapping[str, p.Check], optional: Sequence[str] = ()) -> Operator:
    """Rows that became known after `until` count as never known."""
    return Operator(
        name,
        Family.SOURCE,
        {},
        name,
        spelling=lambda node, _: source_name(node),
        label=lambda node: f"{name} {source_name(node)}" + (f", known at {at}" if (at := known_column(node)) else ""),
        params={"source": p.name, **params, "time": p.name, "known_at": p.name, "until": p.instant},
        defaults=dict.fromkeys([*optional, "known_at", "until"]),
        check=_check_source,
        format=format_2_with("known_at"),
        is_for_labels=lambda node: "until" in node.params,
    )


def _check_source(_: object, params: Mapping[str, Any]) -> None:
    if "known_at" in params and "time" not in params:
        raise DefinitionError(
            f"known_at needs a time, but table {params['source']!r} has none. Declare it with time=, which may name "
            "the same column."
        )


def _check_column(operands: Sequence[Node], _: object) -> None:
    if operands[0].family is not Family.SOURCE:
        raise DefinitionError("column must read a source directly.")


_TYPE = p.one_of(*sorted(t.VALUES))

ENTRIES = (
    _source(t.EVENTS, {}),
    _source(t.TABLE, {"key": p.names}, optional=["time"]),
    Operator(
        "column",
        Family.COLUMN,
        {"source": (t.EVENTS, t.TABLE)},
        _declared,
        lambda node, _: node.params["name"],
        params={"name": p.name, "type": _TYPE},
        check=_check_column,
        spelling=lambda node, _: spell_column(node, node.params["name"]),
        label=lambda node: node.params["name"],
        format=format_2_on_lists,
    ),
    Operator(
        "request",
        Family.FIELD,
        {},
        _declared,
        "the request's {name}",
        params={"name": p.name, "type": _TYPE},
        spelling=lambda node, _: f"request({node.params['name']!r})",
        label=lambda node: f"request {node.params['name']}",
        format=format_2_on_lists,
    ),
    Operator(
        "constant",
        Family.CONSTANT,
        {},
        _declared,
        lambda node, _: spell(node),
        params={"type": _TYPE, "value": p.literal},
        defaults={"value": None},
        spelling=lambda node, _: spell_value(node.param("value"), t.item_type(node.type)),
        label=spell,
        format=format_2_on_lists,
    ),
    Operator("now", Family.CLOCK, {}, t.DATETIME, "the request's time", spelling=lambda *_: "now", label=spell),
)

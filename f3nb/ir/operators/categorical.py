"""Operators that put a value into a set or a bucket, or replace it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as p
from f3nb.ir import types as t
from f3nb.ir.entry import Describe, Family, Operator, format_2
from f3nb.ir.node import Node
from f3nb.ir.text import as_function, as_method, bracketed, spell, spell_mapping
from f3nb.ir.wording import MOST_PAIRS, as_call, input_words


def _check_isin(operands: Sequence[Node], params: Mapping[str, Any]) -> None:
    (x,), values = operands, params["values"]
    if values and isinstance(values[0], str) != (x.type == t.STR):
        raise DefinitionError(
            f"isin() cannot look for {spell(x)}, which is {t.in_words(x.type)}, among values "
            f"such as {values[0]!r}. Use one type, or pin the column's type with types=."
        )


def _check_map(operands: Sequence[Node], params: Mapping[str, Any]) -> None:
    (x,), keys, values, type_ = operands, params["keys"], params["values"], params["type"]
    if keys and isinstance(keys[0], str) != (x.type == t.STR):
        raise DefinitionError(f"map() cannot look for {spell(x)}, which is {t.in_words(x.type)}, among {keys[0]!r}.")
    if len(values) != len(keys) + 1:
        raise DefinitionError("map takes a value for each key, and then the default.")
    for value in values:
        p.typed_literal(bool(value) if type_ == t.BOOL and value in (0, 1) else value, type_)


def _mapping(node: Node, otherwise: str) -> str:
    pairs, default = spell_mapping(node, MOST_PAIRS)
    more = ", ..." if node.params["keys"][MOST_PAIRS:] else ""
    return f"{{{', '.join(pairs)}{more}}}{'' if node.params['values'][-1] is None else otherwise + default}"


def _phrase_hash(node: Node, words: Describe) -> str:
    return f"{' and '.join(input_words(node, words))}, hashed into {node.params['buckets']:,} buckets"


ENTRIES = (
    Operator(
        "isin",
        Family.LOGIC,
        {"x": t.SCALARS},
        t.BOOL,
        "{x} is one of {values}",
        params={"values": p.value_set},
        check=_check_isin,
    ),
    Operator(
        "bucketize",
        Family.NORMALISE,
        {"x": t.NUMERIC},
        t.INT,
        "the bucket of {x} among the edges {edges}",
        params={"edges": p.edges},
    ),
    # The keys ascend, and the last value is the default.
    Operator(
        "map",
        Family.NORMALISE,
        {"x": t.SCALARS},
        lambda params, _: str(params["type"]),
        lambda node, words: f"{input_words(node, words)[0]} mapped by {_mapping(node, ', or else to ')}",
        params={"keys": p.value_set, "values": p.value_list, "type": p.one_of(*t.COLUMN_TYPES)},
        check=_check_map,
        spelling=lambda node, code: f"{bracketed(node.input('x'), code)}.map({_mapping(node, ', default=')})",
        is_loose=True,
        label=lambda node: f"map of {len(node.params['keys']):,} value{'s' * (len(node.params['keys']) != 1)}",
        has_domain=True,
        format=format_2,
    ),
    # One input is `x.hash`, several are `cross`.
    Operator(
        "hash",
        Family.HASH,
        {"x": t.SCALARS},
        t.INT,
        _phrase_hash,
        more=t.SCALARS,
        params={"buckets": p.count_up_to(p.MAX_BUCKETS)},
        spelling=lambda node, code: as_function(node, code, "cross") if node.inputs[1:] else as_method(node, code),
        is_loose=True,
        label=lambda node: as_call("cross" if node.inputs[1:] else "hash", node),
    ),
)

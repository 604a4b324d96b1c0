"""Making nodes: checked, in canonical form, with their ID. Typed expressions and loaded configs both come here."""

from __future__ import annotations

import copyreg
import weakref
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from types import MappingProxyType
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as checks
from f3nb.ir import types
from f3nb.ir.ids import computation_id
from f3nb.ir.node import Node, source_name, walk
from f3nb.ir.operators import OPERATORS, Operator
from f3nb.ir.scopes import scope_of
from f3nb.ir.text import spell, spell_operator

# Features overlap heavily. Handing out the living node saves both the hashing and the memory.
_living: weakref.WeakValueDictionary[tuple[str, ...], Node] = weakref.WeakValueDictionary()
_PLAIN = frozenset({str, int, float, bool, type(None)})
_id_of = attrgetter("id")
_Steps = list[tuple[str, dict[str, Any], list[int]]]


def make_node(op: str, /, *operands: Node, **params: Any) -> Node:
    """The node for an operator, its inputs and its parameters, or a DefinitionError that says what is wrong."""
    if params and not _PLAIN.issuperset(map(type, params.values())):
        return _make(op, operands, params)
    # repr keeps 1, 1.0 and True apart, which a dict key would not.
    key = (op, repr(params) if params else "", *map(_id_of, operands))
    node = _living.get(key)
    if node is None:
        node = _living[key] = _make(op, operands, params)
    return node


def _reduce(root: Node) -> tuple[Callable[[_Steps], Node], tuple[_Steps]]:
    """A node is pickled as a flat list, since following its operands would overflow the stack in a deep graph."""
    nodes = walk([root])
    places = {node.id: place for place, node in enumerate(nodes)}
    return _rebuild, ([(node.op, dict(node.params), [places[id_] for id_ in node.inputs]) for node in nodes],)


def _rebuild(steps: _Steps) -> Node:
    nodes: list[Node] = []
    for op, params, places in steps:
        nodes.append(make_node(op, *[nodes[place] for place in places], **params))
    return nodes[-1]


copyreg.pickle(Node, _reduce)


def _make(op: str, operands: Sequence[Node], given: Mapping[str, Any]) -> Node:
    operator = OPERATORS[op]
    _check_inputs(op, operator, operands)
    params = _canonical_params(op, operator, given)
    source, per_request = scope_of(op, operator, operands)
    _check_relations(op, operands, params)
    operands = _canonical_order(op, operator, operands)
    gives = operator.gives
    type_ = gives if isinstance(gives, str) else gives(params, [operand.type for operand in operands])
    inputs = tuple([operand.id for operand in operands])
    node_id = computation_id(op, operator.version, params, inputs)
    is_bulky = len(inputs) > 20 or any(map(_is_long, params.values())) or any(node._is_bulky for node in operands)
    return Node(node_id, op, MappingProxyType(params), inputs, type_, tuple(operands), source, per_request, is_bulky)


def _is_long(value: object) -> bool:
    if isinstance(value, tuple):
        return len(value) > 20 or any(map(_is_long, value))
    return isinstance(value, str) and len(value) > 100


def _check_inputs(op: str, operator: Operator, operands: Sequence[Node]) -> None:
    extra = len(operands) - len(operator.takes)
    if extra < 0 or (extra and not operator.more):
        raise DefinitionError(f"{op} takes {len(operator.takes)} inputs, not {len(operands)}.")
    for operand, allowed in zip(operands, [*operator.takes, *[operator.more] * extra], strict=True):
        if operand.type not in allowed:
            raise _wrong_type(op, operand, set(allowed))
    if operator.alike_from is not None:
        _check_alike(spell_operator(op), *operands[operator.alike_from :])


def _wrong_type(op: str, operand: Node, allowed: set[str]) -> DefinitionError:
    if types.item_type(operand.type):
        fix = "A list can only be a feature's result."
    elif allowed == {types.BOOL}:
        fix = "Compare it with something, as in (x == 1); & and | need brackets around each comparison."
    elif allowed == types.NUMERIC and operand.type == types.DATETIME:
        fix = "Subtract two times to get seconds, as in (f3.now - time) < 3600."
    elif allowed == types.NUMERIC and operand.type == types.STR:
        fix = "Count, compare or hash text; if the column holds numbers, declare that with types=."
    else:
        fix = "Give it a value of that type."
    wanted = "a number" if allowed == types.NUMERIC else " or ".join(sorted(set(map(types.in_words, allowed))))
    if allowed.issuperset(types.COLUMN_TYPES):
        wanted = "a single value"
    found = f"{spell(operand)} is {types.in_words(operand.type)}"
    return DefinitionError(f"{spell_operator(op)} needs {wanted}, but {found}. {fix}")


def _check_alike(subject: str, a: Node, b: Node) -> None:
    if types.kind(a.type) != types.kind(b.type):
        fix = "Write a time as a datetime or pd.Timestamp" if types.DATETIME in (a.type, b.type) else "Use one type"
        raise DefinitionError(
            f"{subject} cannot mix {spell(a)}, which is {types.in_words(a.type)}, with {spell(b)}, which is "
            f"{types.in_words(b.type)}. {fix}, or pin the column's type with types=."
        )


def _canonical_params(op: str, operator: Operator, given: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := given.keys() - operator.params.keys():
        raise DefinitionError(f"{op} has no parameter {min(unknown)!r} in this version of f3nb.")
    params: dict[str, Any] = {}
    for name, check in operator.params.items():
        optional = name in operator.defaults
        if optional and (name not in given or given[name] is operator.defaults[name]):
            continue
        try:
            value = check(given.get(name))
            if check is checks.literal:
                value = checks.typed_literal(value, params["type"])
        except DefinitionError as error:
            raise DefinitionError(f"In {spell_operator(op)}, {name} {error}") from None
        if not optional or value != operator.defaults[name]:
            params[name] = value
    return params


def _check_relations(op: str, operands: Sequence[Node], params: Mapping[str, Any]) -> None:
    """The rules that tie an operator's inputs and parameters to each other."""
    if op in ("filter", "column") and operands[0].family != "source":
        raise DefinitionError(f"{op} must read a source directly.")
    if op == "whole" and operands[0].source:
        raise DefinitionError("whole must read a value of the request.")
    if op == "by":
        _check_keys(operands[0], operands[1:])
    elif op == "row" and params and "time" not in operands[0].operands[0].params:
        raise DefinitionError(
            f"max_age and offset need a time, but table {source_name(operands[0])!r} has none. Declare it with time=."
        )
    elif op == "clip" and params.get("lo", -float("inf")) > params.get("hi", float("inf")):
        raise DefinitionError(f"clip() has lo={params['lo']} above hi={params['hi']}. Swap them.")
    elif op == "isin" and params["values"] and isinstance(params["values"][0], str) != (operands[0].type == types.STR):
        raise DefinitionError(
            f"isin() cannot look for {spell(operands[0])}, which is {types.in_words(operands[0].type)}, among values "
            f"such as {params['values'][0]!r}. Use one type, or pin the column's type with types=."
        )


def _check_keys(rows: Node, keys: Sequence[Node]) -> None:
    columns = keys[::2]
    if len(keys) % 2 or any(column.op != "column" for column in columns):
        raise DefinitionError("by takes pairs of a column and a request value.")
    for column, value in zip(columns, keys[1::2], strict=True):
        _check_alike("A key", column, value)
    names = sorted(column.params["name"] for column in columns)
    if len(set(names)) < len(names):
        raise DefinitionError(f"by() names {max(names, key=names.count)!r} twice. Give each key once.")
    if rows.op == "table" and tuple(names) != rows.params["key"]:
        raise DefinitionError(f"A lookup in {source_name(rows)!r} must match its key, {', '.join(rows.params['key'])}.")


def _canonical_order(op: str, operator: Operator, operands: Sequence[Node]) -> Sequence[Node]:
    if operator.commutative:
        return sorted(operands, key=lambda operand: operand.id)
    if op == "filter":
        return [operands[0], *sorted(set(operands[1:]), key=lambda condition: condition.id)]
    if op == "by":
        pairs = sorted(zip(operands[1::2], operands[2::2], strict=True), key=lambda pair: pair[0].params["name"])
        return [operands[0], *[node for pair in pairs for node in pair]]
    return operands

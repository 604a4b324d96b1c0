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
from f3nb.ir.entry import READERS, Operator
from f3nb.ir.ids import computation_id
from f3nb.ir.node import Node, walk
from f3nb.ir.operators import NEWEST, OPERATORS
from f3nb.ir.scopes import scope_of
from f3nb.ir.text import require_alike, spell

# Features overlap heavily. Handing out the living node saves both the hashing and the memory.
_living: weakref.WeakValueDictionary[tuple[object, ...], Node] = weakref.WeakValueDictionary()
_PLAIN = frozenset({str, int, float, bool, type(None)})
_id_of, _depth_of = attrgetter("id"), attrgetter("depth")
_Steps = list[tuple[str, int, dict[str, Any], list[int]]]


def make_node(op: str | Operator, /, *operands: Node, **params: Any) -> Node:
    """The node for an operator, its inputs and its parameters, or a DefinitionError that says what is wrong.

    A name stands for the newest version. Whatever rebuilds a node passes its `operator`, which keeps the version.
    """
    operator = NEWEST[op] if isinstance(op, str) else op
    if params and not _PLAIN.issuperset(map(type, params.values())):
        return _make(operator, operands, params)
    # repr keeps 1, 1.0 and True apart, which a dict key would not.
    key = (operator, repr(params) if params else "", *map(_id_of, operands))
    node = _living.get(key)
    if node is None:
        node = _living[key] = _make(operator, operands, params)
    return node


def rewritten(nodes: Sequence[Node], change: Callable[[Node, list[Node]], Node | None]) -> dict[str, Node]:
    """The new form of each of these nodes, which come inputs first, by its old ID.

    `change` gets a node and its inputs' new forms. Where it gives None, only the inputs change.
    """
    new: dict[str, Node] = {}
    for node in nodes:
        operands = [new.get(operand.id, operand) for operand in node.operands]
        new[node.id] = change(node, operands) or make_node(node.operator, *operands, **node.params)
    return new


def _reduce(root: Node) -> tuple[Callable[[_Steps], Node], tuple[_Steps]]:
    """A node is pickled as a flat list, since following its operands would overflow the stack in a deep graph."""
    nodes = walk([root])
    places = {node.id: place for place, node in enumerate(nodes)}
    steps = [(it.op, it.operator.version, dict(it.params), [places[id_] for id_ in it.inputs]) for it in nodes]
    return _rebuild, (steps,)


def _rebuild(steps: _Steps) -> Node:
    nodes: list[Node] = []
    for op, version, params, places in steps:
        nodes.append(make_node(OPERATORS[op, version], *[nodes[place] for place in places], **params))
    return nodes[-1]


copyreg.pickle(Node, _reduce)


def _make(operator: Operator, operands: Sequence[Node], given: Mapping[str, Any]) -> Node:
    _check_inputs(operator, operands)
    params = _canonical_params(operator, given)
    scope = scope_of(operator, operands)
    if operator.check:
        operator.check(operands, params)
    if operator.commutative:
        operands = sorted(operands, key=_id_of)
    elif operator.arrange:
        operands = operator.arrange(operands)
    gives = operator.gives
    type_ = gives if isinstance(gives, str) else gives(params, [operand.type for operand in operands])
    inputs = tuple([operand.id for operand in operands])
    node_id = computation_id(operator.name, operator.version, params, inputs)
    is_bulky = len(inputs) > 20 or any(map(_is_long, params.values())) or any(node._is_bulky for node in operands)
    depth = max(map(_depth_of, operands), default=0) + (scope.source is not None and operator.family in READERS)
    return Node(node_id, operator, MappingProxyType(params), inputs, type_, tuple(operands), *scope, depth, is_bulky)


def _is_long(value: object) -> bool:
    if isinstance(value, tuple):
        return len(value) > 20 or any(map(_is_long, value))
    return isinstance(value, str) and len(value) > 100


def _check_inputs(operator: Operator, operands: Sequence[Node]) -> None:
    extra = len(operands) - len(operator.inputs)
    if extra < 0 or (extra and not operator.more):
        raise DefinitionError(f"{operator.name} takes {len(operator.inputs)} inputs, not {len(operands)}.")
    for operand, allowed in zip(operands, [*operator.inputs.values(), *[operator.more] * extra], strict=True):
        if operand.type not in allowed:
            raise _wrong_type(operator, operand, set(allowed))
    if operator.alike:
        named = dict(zip(operator.inputs, operands, strict=False))
        require_alike(operator.title, *map(named.__getitem__, operator.alike))


def _wrong_type(operator: Operator, operand: Node, allowed: set[str]) -> DefinitionError:
    wanted = "a number" if allowed == types.NUMERIC else " or ".join(sorted(set(map(types.in_words, allowed))))
    if allowed.issuperset(types.COLUMN_TYPES):
        wanted = "a single value"
    elif allowed == types.PLAIN_LISTS:
        wanted = "a list without scores" if operand.type in types.LISTS else "a list"
    found = f"{spell(operand)} is {types.in_words(operand.type)}"
    return DefinitionError(f"{operator.title} needs {wanted}, but {found}. {_fix(operand.type, allowed)}")


def _fix(type_: str, allowed: set[str]) -> str:
    if allowed == types.SCORED_LISTS:
        return "Only top_k() gives one."
    if type_ in types.SCORED_LISTS:
        return "Take its .list.ids(), or one .list.score(x)."
    if allowed <= types.LISTS:
        split = "Split text with .str.split(by). " if type_ == types.STR else ""
        return f"{split}Lists come from last_k(), top_k(), and columns and fields of a type such as list[float]."
    if type_ in types.LISTS:
        return "Read it with a method of .list, such as .list.get(0) or .list.contains(x), or with f3.cosine."
    if allowed == {types.BOOL}:
        return "Compare it with something, as in (x == 1); & and | need brackets around each comparison."
    if allowed == types.NUMERIC and type_ == types.DATETIME:
        return "Subtract two times to get seconds, as in (f3.now - time) < 3600. To move a time, add a timedelta."
    if allowed == types.NUMERIC and type_ == types.STR:
        return "Count, compare, hash or f3.concat text; if the column holds numbers, declare that with types=."
    return "Give it a value of that type."


def _canonical_params(operator: Operator, given: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := given.keys() - operator.params.keys():
        raise DefinitionError(f"{operator.name} has no parameter {min(unknown)!r} in this version of f3nb.")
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
            raise DefinitionError(f"In {operator.title}, {name} {error}") from None
        if not optional or value != operator.defaults[name]:
            params[name] = value
    return params

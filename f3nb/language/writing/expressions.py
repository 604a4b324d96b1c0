"""Nodes as the code that compiles to them. An operator's entry says whether it is a symbol, a function or a method."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.entry import READERS, ROWS, Family
from f3nb.ir.node import Node, conditions, key_pairs, source_name, time_column, time_columns
from f3nb.ir.text import Names, as_function, infix, param_type
from f3nb.language.writing.code import Code, Codes, Form, as_variable
from f3nb.language.writing.column_types import ColumnTypes
from f3nb.language.writing.constants import length_code, scalar_text, value_code
from f3nb.language.writing.sources import Derived, Sources

T = TypeVar("T")
# The inputs that their methods take by name.
_NAMED_INPUTS = ("since", "weight")
# Only a derived column makes an expression of a constant alone.
_CONSTANTS = make_node("events", source="constants", time="ts")


class _Use(NamedTuple):
    node: Node
    # Whether the node's type must be the expression's own. Otherwise it is enough that it can be read as that.
    is_exact: bool = False
    # Whether a value of each event is written as one of the request, as inside `f3.derive`.
    is_asked: bool = False


# Yields the uses whose code it needs, which keeps a deep graph off Python's stack.
_Steps: TypeAlias = Generator[Sequence[_Use], list[Code], T]


class Expressions:
    def __init__(self, nodes: Sequence[Node], names: Names, types: ColumnTypes, sources: Sources, codes: Codes) -> None:
        self._names, self._types, self._sources, self._codes = names, types, sources, codes
        self._written: dict[_Use, Code] = {}
        # For each code that a variable could hold, the node that it first stood for.
        self.nodes: dict[Code, Node] = {}
        # The values of events that can be written as values of the request.
        self._askable: set[Node] = set()
        for node in nodes:
            inputs = [] if node.family in (Family.COLUMN, *READERS) else [it for it in node.operands if it.source]
            is_askable = all(each in self._askable and each.id not in names for each in inputs)
            if is_askable and node.op not in ("is_first", "whole_or_null"):
                self._askable.add(node)

    def of_feature(self, root: Node) -> Code:
        first = _Use(root, self._types.needs_care(root))
        stack: list[tuple[_Use, _Steps[Code], Sequence[_Use], list[Code]]] = []

        def resume(use: _Use, steps: _Steps[Code], found: list[Code] | None) -> None:
            try:
                stack.append((use, steps, next(steps) if found is None else steps.send(found), []))
            except StopIteration as done:
                self._written[use] = done.value
                self.nodes.setdefault(done.value, use.node)

        resume(first, self._value(first), None)
        while stack:
            use, steps, needed, found = stack[-1]
            if len(found) == len(needed):
                stack.pop()
                resume(use, steps, found)
            elif (next_use := needed[len(found)]) in self._written:
                found.append(self._written[next_use])
            else:
                resume(next_use, self._value(next_use), None)
        return self._as_expr(root, self._written[first])

    def _value(self, use: _Use) -> _Steps[Code]:
        node = use.node
        if use.is_asked or not self._is_derived_column(node):
            return (yield from self._computation(use))
        assert node.source
        return self._read(node.source, (yield from self._derived(node.source, node, is_exact=use.is_exact)))

    def _is_derived_column(self, node: Node) -> bool:
        if not node.source or node.family in ROWS:
            return False
        if node.family is Family.COLUMN:  # No declaration gives a time column another type.
            return node.type != t.DATETIME and node.params["name"] in time_columns(node)
        return node.id in self._names or node.op == "whole_or_null" or (node.is_derived and node.op != "is_first")

    def _derived(
        self, source: Node, node: Node, *wishes: str, is_exact: bool = False, copy: int = 0
    ) -> _Steps[Derived]:
        is_asked = node in self._askable and (node.depth > 0 or node.family is Family.COLUMN)
        value = yield from self._computation(_Use(node, is_exact, is_asked))
        self.nodes.setdefault(value, node)
        return self._sources.derive(source, value, self._names.get(node.id), [*wishes, title(node)], copy)

    def _read(self, source: Node, column: Derived) -> Code:
        return self._sources.column(self._sources.variable(source), *column)

    def _field(self, name: str, type_: str, stage: int = 0) -> Code:
        return self._codes.call("f3.request", [self._codes.string(name, stage), self._codes.word(type_)])

    def _as_expr(self, node: Node, code: Code) -> Code:
        if node.family is not Family.CONSTANT:
            return code
        return self._read(_CONSTANTS, self._sources.derive(_CONSTANTS, code, None, ["value"]))

    def _computation(self, use: _Use) -> _Steps[Code]:
        node, codes = use.node, self._codes
        if node.family in (Family.COLUMN, Family.FIELD):
            return self._leaf(use)
        if node.family is Family.CLOCK:
            return codes.word("f3.now")
        if node.family is Family.CONSTANT:
            return value_code(codes, node.param("value"), t.item_type(node.type), is_exact=use.is_exact)
        if node.family is Family.KEY:
            return (yield from self._keyed_events(node))
        if node.family is Family.LOOKUP:
            return (yield from self._lookup(use))
        if node.family is Family.SELECTION:
            [events] = yield [_Use(node.operands[0])]
            starts = []
            for start in node.operands[1:]:
                starts.append(self._not_none(start, (yield from self._asked(node.asker, start))[0]))
            return self._method(node, [events, *starts])
        if node.op == "is_first":
            earlier = node.input("earlier")
            values = yield [_Use(value) for value, _ in key_pairs(earlier.input("events"))]
            return codes.call("f3.is_first", values, self._parameters(earlier))
        if node.op == "whole_or_null" and node.source:  # Not as a key, but as a field of the type int.
            column = yield from self._derived(node.source, _before_key(node))
            return self._field(column.name, t.INT, column.stage)
        exact = self._types.exact_inputs(node, is_exact=use.is_exact)
        is_asked = use.is_asked and node.family not in READERS
        inputs = yield [_Use(each, each in exact, is_asked and bool(each.source)) for each in node.operands]
        return self._operation(node, inputs)

    def _leaf(self, use: _Use) -> Code:
        node, name = use.node, use.node.params["name"]
        type_ = self._types.of_leaf(node, is_exact=use.is_exact)
        if use.is_asked and (name, type_) == (time_column(node), t.DATETIME):
            return self._codes.word("f3.now")
        if use.is_asked or not node.source:
            return self._field(name, type_)
        return self._sources.column(self._declaration(node.source, [use]), name)

    def _declaration(self, source: Node, columns: Sequence[_Use]) -> str:
        """The variable of one that has all these columns in types that suit."""
        if all(self._types.is_usual(use.node, is_exact=use.is_exact) for use in columns):
            return self._sources.variable(source)
        types = {use.node.params["name"]: self._types.of_leaf(use.node, is_exact=use.is_exact) for use in columns}
        return self._sources.variable(source, types)

    def _operation(self, node: Node, inputs: Sequence[Code]) -> Code:
        operator, codes = node.operator, self._codes
        if len(operator.handed_on) < 2:
            inputs = list(map(self._not_none, node.operands, inputs))
        if operator.commutative and not operator.symbol and node.operands[0].family is Family.CONSTANT:
            inputs = inputs[::-1]
        if operator.spelling is as_function or (node.op == "hash" and inputs[1:]):
            return codes.call("f3.cross" if node.op == "hash" else f"f3.{node.op}", inputs, self._parameters(node))
        if operator.is_infix and not all(each.family is Family.CONSTANT for each in node.operands):
            left, symbol, right = infix(node, inputs)
            # A sum of many is then written without brackets.
            is_turned = operator.commutative and (right.form, right.text) == (Form.SYMBOL, symbol)
            return codes.make(Form.SYMBOL, symbol, [right, left] if is_turned else [left, right])
        first, *others = self._as_expr(node.operands[0], inputs[0]), *inputs[1:]
        if operator.symbol:
            return codes.make(Form.SYMBOL, operator.symbol, [first, *others])
        if node.op == "shift":
            by = node.params["by"]
            return codes.make(Form.SYMBOL, "-" if by[0] == "-" else "+", [first, length_code(codes, by)])
        if node.op == "map":
            return self._map(node, first)
        if node.family in READERS:  # Which would take text for the name of a column.
            others = [
                self._as_expr(each, code) if each.type == t.STR else code
                for each, code in zip(node.operands[1:], others, strict=True)
            ]
        return self._method(node, [first, *others])

    def _not_none(self, node: Node, code: Code) -> Code:
        """Outside a choice, None is refused or means that an argument was left out."""
        return self._codes.word('float("nan")') if node.op == "constant" and node.param("value") is None else code

    def _method(self, node: Node, inputs: Sequence[Code]) -> Code:
        operator, named = node.operator, self._parameters(node)
        first, *arguments = inputs
        if (last := list(operator.inputs)[-1]) in _NAMED_INPUTS:
            named = {last: arguments.pop(), **named}
        for name in list(named)[:1]:
            if name == "size" or not (arguments or name in operator.defaults or node.family is Family.SELECTION):
                arguments.append(named.pop(name))
        return self._codes.method(first, operator.method or node.op, arguments, named)

    def _parameters(self, node: Node) -> dict[str, Code]:
        return {name: value_code(self._codes, it, param_type(node, it)) for name, it in node.params.items()}

    def _map(self, node: Node, x: Code) -> Code:
        key_type = t.kind(node.input("x").type)
        keys = [scalar_text(key, key_type) for key in node.params["keys"]]
        *results, default = [value_code(self._codes, it, node.type, is_exact=True) for it in node.params["values"]]
        named = {} if node.params["values"][-1] is None else {"default": default}
        return self._codes.method(x, "map", [self._codes.mapping(zip(keys, results, strict=True))], named)

    def _keyed_events(self, by: Node) -> _Steps[Code]:
        codes, source = self._codes, by.source
        assert source
        plain: list[Code] = []
        mapped: dict[str, Code] = {}
        stored: list[_Use] = []
        computed: list[Derived] = []
        copies = Counter[Node]()
        for key, value in key_pairs(by):
            if key.family is Family.COLUMN and not self._is_derived_column(key):
                stored.append(_Use(key))
                name = key.params["name"]
            else:
                wishes = [value.params["name"]] if value.family is Family.FIELD else []
                computed.append((yield from self._derived(source, _before_key(key), *wishes, copy=copies[key])))
                copies[key] += 1
                name = computed[-1].name
            code, field = yield from self._asked(by.asker, value, name)
            if field == name:
                plain.append(codes.string(name, code.stage))
            else:
                mapped[name] = code
        variable = self._declaration(source, stored)
        events = codes.word(variable, max([0, *[column.stage for column in computed]]))
        if computed and variable != self._sources.variable(source):
            events = codes.call("f3.derive", [events], {it.name: self._read(source, it) for it in computed})
        events = codes.method(events, "by", plain, mapped)
        tests = conditions(by)
        for test, code in zip(tests, (yield list(map(_Use, tests))), strict=True):
            self.nodes.setdefault(events, by)
            events = codes.method(events, "where", [self._as_expr(test, code)])
        return events

    def _lookup(self, use: _Use) -> _Steps[Code]:
        row, column = use.node.operands
        by, mapped, stage = row.input("table"), {}, 0
        assert by.source
        for key, value in key_pairs(by):
            code, field = yield from self._asked(by.asker, value, key.params["name"])
            stage = max(stage, code.stage)
            if field != key.params["name"]:
                mapped[key.params["name"]] = code
        columns = [*[_Use(key) for key, _ in key_pairs(by)], _Use(column, use.is_exact)]
        table = self._codes.word(self._declaration(by.source, columns), stage)
        name = self._codes.string(column.params.get("name", ""))
        return self._codes.method(table, "lookup", [name], mapped | self._parameters(row))

    def _asked(self, asker: Node | None, value: Node, *wishes: str) -> _Steps[tuple[Code, str | None]]:
        """A key's value or a window's start, of the request or of each event. If it is a field, also its name."""
        node = _before_key(value)
        if asker and node.source and (node.id in self._names or node not in self._askable):
            column = yield from self._derived(asker, node, *wishes)
            return self._field(column.name, value.type, column.stage), column.name
        [code] = yield [_Use(node, is_asked=node.source is not None)]
        return code, node.params["name"] if node.family in (Family.COLUMN, Family.FIELD) else None


def _before_key(node: Node) -> Node:
    """Without the steps that make an int of a key, which using it as a key adds again."""
    if node.op not in ("whole", "whole_or_null"):
        return node
    [x] = node.operands
    return x.operands[0] if x.op == "abs" and x.operands[0].type == t.BOOL else x


def title(node: Node) -> str:
    """A name for what it computes, such as sum_price_7d."""
    rows = node.operands[0] if node.family in READERS else node
    words = [node.operator.method or node.op]
    if node.family is Family.LOOKUP:
        words = [source_name(rows)]
    elif node.family in (Family.KEY, Family.SELECTION):
        by = node if node.family is Family.KEY else node.operands[0]
        words = [source_name(by), *[key.params["name"] for key, _ in key_pairs(by) if key.family is Family.COLUMN]]
    elif node.family is Family.COLUMN:
        words = [node.params["name"], node.type]
    words += [each.params["name"] for each in node.operands[:2] if each.family in (Family.COLUMN, Family.FIELD)]
    return as_variable("_".join(dict.fromkeys([*words, *filter(None, [rows.params.get("size")])])))

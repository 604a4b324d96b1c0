"""Nodes in plain words: a short label for each, and sentences for a whole feature."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from f3nb.ir import types
from f3nb.ir.entry import LEAVES, READERS, ROWS, Describe, Family
from f3nb.ir.node import Node, key_pairs, known_column, source_name, time_column, walk
from f3nb.ir.text import MOST_VALUES, NO_NAMES, Names, infix, key_names, spell, spell_mapping, spell_param, spell_value

MOST_PAIRS = 4
_USUAL_TIME = "ts"
_MOST_PHRASES = 14
_MOST_DEFINITIONS = 6


def label(node: Node, names: Names = NO_NAMES) -> str:
    """What one node does, as in "last 7d" or "gap = time_since_last". Inputs without names are x, or a, b and c."""
    if node.family is Family.KEY:
        text = _label_keys(node, names)
    elif node.operator.label:
        text = node.operator.label(node)
    elif node.operator.is_infix:
        text = " ".join(infix(node, _arguments(node, names)))
    else:
        text = as_call(node.operator.method or node.op, node, names)
    return f"{names[node.id]} = {text}" if node.id in names else text


def as_call(name: str, node: Node, names: Names = NO_NAMES) -> str:
    given = [f"{name}={value}" for name, value in parameter_words(node).items() if name in node.params]
    arguments = _arguments(node, names) + given
    return f"{name}({', '.join(arguments)})" if arguments else name


def letters(node: Node, names: Names = NO_NAMES) -> dict[str, str]:
    """The letter that `label` gives to each computed input without a name, where there are several to tell apart."""
    if node.family in ROWS:
        return {}
    values = [each.id for each in node.operands if each.family not in (Family.SOURCE, *LEAVES, *ROWS)]
    computed = dict.fromkeys(each for each in values if each not in names)
    return dict(zip(computed, "abcdefghijklmnopqrstuvwxyz", strict=False)) if len(computed) > 1 else {}


def unlabelled(node: Node) -> dict[str, list[str]]:
    """All the items of each list or mapping of which the label shows only some."""
    if "keys" in node.params:
        pairs, default = spell_mapping(node)
        return {"mapping": [*pairs, f"anything else: {default}"]}
    lists = {
        name: items for name, items in node.params.items() if isinstance(items, tuple) and len(items) > MOST_VALUES
    }
    return {name: [spell_value(it, (node.operands or [node])[0].type) for it in items] for name, items in lists.items()}


def sentence(root: Node, names: Names = NO_NAMES) -> str:
    """A feature in one sentence, which may trail off. Further lines say what it derives, and when rows count.

    Features that differ in more than the types that they read have different texts.
    """
    nodes = walk([root])
    teller = _Teller(nodes, names)
    text = teller.tell(root)
    start = len(text) - len(text.lstrip("("))
    lines = [f"{text[:start]}{text[start].upper()}{text[start + 1 :]}.", *teller.definitions(), *_clocks(nodes)]
    is_shortened = teller.has_cut or any(map(_has_unspoken_values, nodes))
    return "\n".join([*lines, f"This is shortened. The whole has the ID {root.id[:8]}."] if is_shortened else lines)


def _clocks(nodes: Sequence[Node]) -> list[str]:
    lines = set()
    for source in (node for node in nodes if node.family is Family.SOURCE):
        if time_column(source) not in (None, _USUAL_TIME):
            lines.add(f"The time of a row of {source_name(source)} is its {time_column(source)}.")
        if at := known_column(source):
            lines.add(f"A row of {source_name(source)} counts only once it is known, at its {at}.")
    return sorted(lines)


def _has_unspoken_values(node: Node) -> bool:
    """Whether it holds more constants than its phrase shows, or times that are finer."""
    lists = [value for value in node.params.values() if isinstance(value, tuple) and node.family is not Family.SOURCE]
    if any(len(items) > (MOST_PAIRS + 1 if "keys" in node.params else MOST_VALUES) for items in lists):
        return True
    values = [node.params.get("value"), *itertools.chain(*lists)]
    has_times = any(types.item_type(each.type) == types.DATETIME for each in (node, *node.operands[:1]))
    return has_times and any(isinstance(value, int) and value % 1000 for value in values)


class _Teller:
    """Calls derived columns by name and defines them afterwards, since a chain of them in brackets cannot be read."""

    def __init__(self, nodes: Sequence[Node], names: Names) -> None:
        self._names, self._mentioned = dict(names), dict[str, Node]()
        self.has_cut = False
        askers = {node.asker for node in nodes}
        columns = [node.params["name"] for node in nodes if node.family is Family.COLUMN and node.source in askers]
        self._taken = {*names.values(), *columns}
        keys = [pair for node in nodes if node.family is Family.KEY for pair in key_pairs(node)]
        self._fields = {key.id: value.params["name"] for key, value in keys if value.family is Family.FIELD}
        self._stand_ins = (f"x{number}" for number in itertools.count(1))

    def tell(self, root: Node) -> str:
        left = _MOST_PHRASES

        def words(node: Node, *, is_read: bool) -> str:
            """`is_read` says that an aggregate or a lookup lies between the node and the root."""
            nonlocal left
            if node != root and (name := self._name(node, is_read=is_read)):
                self._mentioned.setdefault(node.id, node)
                return name
            if node.family not in (*LEAVES, *ROWS):
                left -= 1
                if left < 0:
                    self.has_cut = True
                    return "…"

            def inner(each: Node) -> str:
                return words(each, is_read=is_read or node.family in READERS)

            phrase = node.operator.phrase
            return _filled(phrase, node, inner) if isinstance(phrase, str) else phrase(node, inner)

        return f"{'whether ' if root.operator.gives == types.BOOL else ''}{words(root, is_read=False)}"

    def definitions(self) -> list[str]:
        """Of the names that were mentioned, and of those that these mention in turn."""
        told: dict[str, dict[str, None]] = {}
        for place in range(_MOST_DEFINITIONS):
            if place < len(self._mentioned):
                node = list(self._mentioned.values())[place]
                told.setdefault(source_name(node), {})[f"{self._names[node.id]} is {self.tell(node)}"] = None
        lines: list[str] = []
        for source, parts in told.items():
            start, (first, *others) = f"For each event of {source}", parts
            lines += [f"{start}:", *[f"• {part}." for part in parts]] if others else [f"{start}, {first}."]
        if len(self._mentioned) > _MOST_DEFINITIONS:
            self.has_cut = True
            lines.append("The graph has the other derived columns.")
        return lines

    def _name(self, node: Node, *, is_read: bool) -> str | None:
        """Configs hold no names, so one may have to be found. A condition such as is_first reads well without."""
        if node.id not in self._names and node.is_derived and is_read and node.operator.gives != types.BOOL:
            looked_up = node.input("x").params.get("name") if node.family is Family.LOOKUP else None
            own = f"{source_name(node.operands[0])}.{looked_up}" if looked_up else None
            free = [name for name in (self._fields.get(node.id), own) if name and name not in self._taken]
            self._names[node.id] = free[0] if free else next(self._stand_ins)
            self._taken.add(self._names[node.id])
        return self._names.get(node.id) if node.source else None


def input_words(node: Node, words: Describe, operands: Sequence[Node] = ()) -> list[str]:
    """Each input's phrase, in brackets where it would run into the words around it."""

    def nested(each: Node) -> str:
        is_loose = each.operator.is_loose or each.operator.is_infix
        is_loose |= len(node.operands) > 1 and each.family is Family.NORMALISE
        text = words(each)
        return f"({text})" if is_loose and not is_name(text) else text

    return list(map(nested, operands or node.operands))


def is_name(words: str) -> bool:
    """Whether these words stand for a value without describing it, and so need no brackets or comma."""
    return " " not in words


def parameter_words(node: Node) -> dict[str, str]:
    values = {name: node.param(name) for name in node.operator.params}
    return {name: value if isinstance(value, str) else spell_param(node, name) for name, value in values.items()}


def _filled(template: str, node: Node, words: Describe) -> str:
    operator, operands = node.operator, node.operands
    if (operator.commutative or operator.mirrored_phrase) and operands[0].family is Family.CONSTANT:
        template, operands = operator.mirrored_phrase or template, operands[::-1]
    named = dict(zip(operator.inputs, input_words(node, words, operands), strict=True))
    for name, first in zip(named, operands[:1], strict=False):
        # Without the comma, "in the last 3h plus 1" reads as a longer window.
        leads = template.startswith(f"{{{name}}} ") and node.family is not Family.LOGIC
        if leads and first.family in READERS and not is_name(named[name]):
            named[name] += ","
    return template.format(**named, **parameter_words(node))


def _label_keys(by: Node, names: Names) -> str:
    named = key_names(by, lambda key: names.get(key.id, "x"))
    keys = [name + (f"={spell(it)}" if it and it.family is Family.CONSTANT else "") for name, it in named]
    return f"by {', '.join(keys)}" if keys else "all events"


def _arguments(node: Node, names: Names) -> list[str]:
    named = {**letters(node, names), **{each: names[each] for each in node.inputs if each in names}}
    values = [operand for operand in node.operands if operand.family not in (Family.SOURCE, *ROWS)]
    return [
        str(each.params.get("name") or spell(each)) if each.family in LEAVES else named.get(each.id, "x")
        for each in values
    ]

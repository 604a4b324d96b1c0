"""Cuts a plan into groups that each read one source by one key, and what remains above them.

Each value of the request is computed as low as it can be. One that needs only a group's aggregates, constants and the
request's time is computed beside that group's events. What stands above reads it back as a request field.

A derived value is a group's answer to each event of a source. What stands above reads it back as a column of those.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from f3nb.batch.cluster.groups import Group
from f3nb.ir import probes, types
from f3nb.ir.build import make_node
from f3nb.ir.config import make_config
from f3nb.ir.entry import READERS, Family
from f3nb.ir.node import Node, walk
from f3nb.ir.reads import reads_of
from f3nb.plan import Plan, link


@dataclass(frozen=True)
class Cut:
    # The groups that events ask, by depth. A level needs only the answers of earlier levels.
    levels: list[list[Group]]
    # The groups that requests ask. What a stage's questions carry needs only the answers of earlier stages.
    stages: list[list[Group]]
    # The features that combine answers and request fields.
    top: Plan
    # The other features, each with the answer that it is.
    copies: Mapping[str, str]


def cut_plan(plan: Plan) -> Cut:
    cutter = _Cutter()
    top, copies = [], {}
    for name, config in plan.configs.items():
        for node in config.nodes:
            cutter.place(node, name)
        root = config.nodes[-1]
        # Lists travel packed, and the runtime above gives them their Arrow type.
        if root.id in cutter.homes and root.type not in types.LISTS:
            copies[name] = cutter.answer(root)
        else:
            top.append(make_config(name, cutter.above(root)))
    groups = cutter.groups.values()
    levels = _levels([group for group in groups if group.asker])
    return Cut(levels, _stages([group for group in groups if not group.asker]), link(top), copies)


def _levels(groups: list[Group]) -> list[list[Group]]:
    levels: dict[int, list[Group]] = {}
    for group in groups:
        levels.setdefault(group.depth, []).append(group)
    return [levels[depth] for depth in sorted(levels)]


def _stages(groups: list[Group]) -> list[list[Group]]:
    """A group that no question needs goes last, so that its answers travel only once."""
    in_questions = reads_of(walk([value for group in groups for value in group.given.values()])).fields.keys()
    stages: list[list[Group]] = [[] for _ in range(max((group.depth for group in groups), default=0))]
    for group in groups:
        stages[-1 if in_questions.isdisjoint(group.answers) else group.depth - 1].append(group)
    return stages


class _Cutter:
    """Takes nodes inputs first. One that it does not rewrite reads no request field and no group."""

    def __init__(self) -> None:
        self.groups: dict[tuple[object, ...], Group] = {}
        self.homes: dict[str, Group] = {}
        # The nodes that read request fields or several groups, each with the depth of its deepest group.
        self._mixed: dict[str, int] = {}
        self._rewritten: dict[str, Node] = {}

    def place(self, node: Node, feature: str) -> None:
        # A `by` joins a group with its selection, or if events ask with its reader, since those settle the depth.
        if node.id in self._rewritten or node.asker or node.family is Family.KEY:
            return
        if node.is_derived:
            self._place_derived(node, feature)
        elif node.family is Family.SELECTION:
            self._place_selection(node, feature)
        elif node.per_request:
            self._place_value(node)
        elif node.depth:
            self._rewritten[node.id] = self._rebuilt(node)

    def answer(self, node: Node) -> str:
        name = f"_{node.id}"
        self.homes[node.id].answers[name] = self._rewritten[node.id]
        return name

    def above(self, node: Node) -> Node:
        """The node, for use where the requests or the events are."""
        if node.id in self.homes:
            return probes.field(self.answer(node), node.type)
        return self._inside(node)

    def _place_derived(self, reader: Node, feature: str) -> None:
        assert reader.source is not None
        selection, *arguments = reader.operands
        by, *bounds = selection.operands
        group = self._group(by, reader.depth, feature)
        given = [group.give(self._inside(bound), "since") if bound.source else bound for bound in bounds]
        selected = make_node(selection.operator, group.by(by, self._inside), *given, **selection.params)
        name = f"_{reader.id}"
        group.answers[name] = make_node(reader.operator, selected, *map(self._inside, arguments), **reader.params)
        # Only a source's own column must have vectors of one length.
        type_ = types.ListOf(types.FLOAT) if reader.type == types.VECTOR else reader.type
        self._rewritten[reader.id] = probes.column(reader.source, name, type_)

    def _place_selection(self, selection: Node, feature: str) -> None:
        """A start that a group of the same keys gives is read there. Any other travels with the questions."""
        by, *bounds = selection.operands
        homes = [self.homes[bound.id] for bound in bounds if bound.id in self.homes]
        if homes and homes[0] is self.groups.get(_identity(by, homes[0].depth)):
            group, given = homes[0], list(map(self._inside, bounds))
        else:
            group = self._group(by, 1 + max(map(self._depth, [*by.operands[2::2], *bounds]), default=0), feature)
            given = [group.give(self.above(it), "since") if it.id in self._rewritten else it for it in bounds]
        self.homes[selection.id] = group
        keyed = group.by(by, self._inside)
        self._rewritten[selection.id] = make_node(selection.operator, keyed, *given, **selection.params)

    def _place_value(self, node: Node) -> None:
        homes = {self.homes[operand] for operand in node.inputs if operand in self.homes}
        if node.family is Family.FIELD or len(homes) > 1 or any(operand in self._mixed for operand in node.inputs):
            self._mixed[node.id] = max(map(self._depth, node.operands), default=0)
            self._rewritten[node.id] = self._lifted(node)
        elif homes:
            self.homes[node.id] = homes.pop()
            self._rewritten[node.id] = self._rebuilt(node)

    def _inside(self, node: Node) -> Node:
        return self._rewritten.get(node.id, node)

    def _rebuilt(self, node: Node) -> Node:
        return make_node(node.operator, *map(self._inside, node.operands), **node.params)

    def _lifted(self, node: Node) -> Node:
        return make_node(node.operator, *map(self.above, node.operands), **node.params)

    def _key(self, node: Node) -> Node:
        """A key's last step may refuse a request, so it runs where the error can name the feature."""
        return self._lifted(node) if node.id in self.homes and node.family not in READERS else self.above(node)

    def _depth(self, node: Node) -> int:
        return self.homes[node.id].depth if node.id in self.homes else self._mixed.get(node.id, 0)

    def _group(self, by: Node, depth: int, feature: str) -> Group:
        if (identity := _identity(by, depth)) not in self.groups:
            self.groups[identity] = Group(by, depth, feature, self._key)
        return self.groups[identity]


def _identity(by: Node, depth: int) -> tuple[object, ...]:
    return by.source, by.asker, depth, *by.inputs[1:]

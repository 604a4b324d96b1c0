"""What was edited between two versions of a feature. A node above an edit has a new ID, but is no edit itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from f3nb.ir import wording
from f3nb.ir.config import Config
from f3nb.ir.entry import LEAVES, Family
from f3nb.ir.node import Node

# Pairing every input of a very wide node with every other would take seconds.
_MOST_TRIED = 32


class Rewiring(NamedTuple):
    """`reader`, or the feature itself if that is None, now takes `new` where it took `old`."""

    reader: Node | None
    old: Node
    new: Node


class Edits(NamedTuple):
    removed: list[Node]
    added: list[Node]
    rewired: list[Rewiring]
    # How many other nodes have new IDs.
    renamed: int


def between(old: Config, new: Config) -> Edits:
    gone, come = _only_in(old, new), _only_in(new, old)
    removed, added = _unmatched(gone, come), _unmatched(come, gone)
    edited = {*removed, *added}
    renamed = {*gone, *come} - edited
    rewired = list(_rewirings(old.nodes[-1], new.nodes[-1], edited, renamed))
    return Edits(removed, added, rewired, len(renamed.intersection(come) - {each.reader for each in rewired}))


def _step(node: Node) -> tuple[object, ...]:
    """What a node does, whatever computes its inputs. The label alone cuts long parameters short."""
    return node.operator, wording.label(node), *sorted(node.params.items())


def _only_in(config: Config, other: Config) -> list[Node]:
    """Constants are left out, as in the graph: the labels of their readers show them."""
    kept = set(other.nodes)
    return [node for node in config.nodes if node not in kept and node.family is not Family.CONSTANT]


def _unmatched(nodes: Sequence[Node], others: Sequence[Node]) -> list[Node]:
    spare, found = Counter(map(_step, others)), []
    for node in reversed(nodes):
        spare[step := _step(node)] -= 1
        if spare[step] < 0:
            found.append(node)
    return found[::-1]


def _rewirings(old_root: Node, new_root: Node, edited: set[Node], renamed: set[Node]) -> Iterator[Rewiring]:
    """Goes down both graphs side by side, to where they differ though no node was removed or added."""
    places, visited = [Rewiring(None, old_root, new_root)], set()
    while places:
        reader, old, new = place = places.pop()
        if old == new or place in visited:
            continue
        visited.add(place)
        if _step(old) == _step(new) or (old in edited and new in edited):
            places += reversed([Rewiring(new, *pair) for pair in _paired_inputs(old, new)])
        elif new in edited:
            places += [Rewiring(new, old, each) for each in _counterpart(old, new, edited, renamed)]
        elif old in edited:
            places += [Rewiring(reader, each, new) for each in _counterpart(new, old, edited, renamed)]
        elif reader not in edited or not (old.family in LEAVES or new.family in LEAVES):  # Else its label shows it.
            yield place


def _paired_inputs(old: Node, new: Node) -> list[tuple[Node, Node]]:
    has_order = not (old.operator.commutative or new.operator.commutative or new.family is Family.FILTER)
    if has_order and len(old.operands) == len(new.operands):
        return list(zip(old.operands, new.operands, strict=True))
    before, after = Counter(old.operands), Counter(new.operands)
    olds, news = list((before - after).elements()), list((after - before).elements())
    pairs = []
    for each in olds[: len(news)]:
        news.remove(partner := max(news[:_MOST_TRIED], key=partial(_likeness, each)))
        pairs.append((each, partner))
    return pairs


def _counterpart(node: Node, top: Node, edited: set[Node], renamed: set[Node]) -> list[Node]:
    """The node that stands for `node` beneath the steps that were put in or taken out from `top` down, if any does."""
    reached, pending = {top: None}, [top]
    while pending:
        inputs = [each for each in pending.pop().operands if each not in reached]
        reached |= dict.fromkeys(inputs)
        pending += [each for each in inputs if each in edited]
    candidates = [each for each in reached if _step(each) == _step(node) or {each, node} <= renamed]
    return sorted(candidates, key=partial(_likeness, node))[-1:]


def _likeness(one: Node, other: Node) -> tuple[bool, bool, bool, int]:
    shared = {*one.operands} & {*other.operands}
    return one == other, _step(one) == _step(other), one.operator is other.operator, len(shared)

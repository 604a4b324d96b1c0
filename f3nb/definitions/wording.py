"""What changed between two versions of a feature, in a few words each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from f3nb.errors import brief
from f3nb.ir import edits, types, wording
from f3nb.ir.config import Config
from f3nb.ir.entry import LEAVES, Family
from f3nb.ir.node import Node, walk
from f3nb.ir.text import spell

_MOST_EDITS = 8


def edits_in_words(old: Config, new: Config) -> list[str]:
    """Those of the computation first, as in ["window 7d → 14d", "owner 'ads' → 'ranking'"]."""
    if old.id == new.id:
        return list(_metadata(old, new))
    found = list(dict.fromkeys(_computation(old, new))) or ["computation changed"]
    if len(found) > _MOST_EDITS:
        found[_MOST_EDITS - 1 :] = [f"{len(found) - _MOST_EDITS + 1:,} more edits"]
    return [*found, *_metadata(old, new)]


def _metadata(old: Config, new: Config) -> Iterator[str]:
    if old.type != new.type:
        yield f"type {old.type} → {new.type}"
    pairs = {"description": (old.description or None, new.description or None)}
    pairs["owner"] = old.owner or None, new.owner or None
    expected = {f"expected {key}": (old.expect.get(key), new.expect.get(key)) for key in {**old.expect, **new.expect}}
    for name, (before, after) in (pairs | expected).items():
        if before != after:
            yield f"{name} {_shown(before)} → {_shown(after)}"


def _computation(old: Config, new: Config) -> Iterator[str]:
    removed, added, rewired, _ = edits.between(old, new)
    before, after = _conditions(old), _conditions(new)
    gone, come = [text for text in before if text not in after], [text for text in after if text not in before]
    yield from (f"filter {one} → {other}" for one, other in zip(gone, come, strict=False))
    yield from (f"filter removed: {text}" for text in gone[len(come) :])
    yield from (f"filter added: {text}" for text in come[len(gone) :])
    told = set(walk([*map(before.__getitem__, gone), *map(after.__getitem__, come)]))
    told.update(node for node in [*removed, *added] if node.family is Family.FILTER and (gone or come))
    # The label of an edited node names the columns and fields that it reads.
    told.update(each for node in [*removed, *added] for each in node.operands if each.family in LEAVES)
    removed, added = ([node for node in nodes if node not in told] for nodes in (removed, added))
    for likeness in (wording.label, lambda node: node.operator.name, lambda node: node.family):
        yield from (_changed(*pair) for pair in _take_pairs(removed, added, likeness))
    yield from (f"{wording.label(node)} removed" for node in removed)
    yield from (f"{wording.label(node)} added" for node in added)
    for reader, one, other in rewired:
        if not {one, other} <= told:
            subject = f"{wording.label(reader)} takes" if reader else "the result is"
            yield f"{subject} {spell(other)} in place of {spell(one)}"


def _conditions(config: Config) -> dict[str, Node]:
    return {spell(test): test for node in config.nodes if node.family is Family.FILTER for test in node.operands[1:]}


def _take_pairs(removed: list[Node], added: list[Node], likeness: Callable[[Node], object]) -> list[tuple[Node, Node]]:
    """Takes the nodes that have a like one on the other side out of both lists."""
    waiting: dict[object, list[Node]] = {}
    for node in reversed(added):
        waiting.setdefault(likeness(node), []).append(node)
    pairs = [(node, alike.pop()) for node in removed if (alike := waiting.get(likeness(node)))]
    paired = {node for pair in pairs for node in pair}
    removed[:], added[:] = ([node for node in nodes if node not in paired] for nodes in (removed, added))
    return pairs


def _changed(old: Node, new: Node) -> str:
    before, after = wording.label(old), wording.label(new)
    if before == after:
        names = [name for name in {**old.params, **new.params} if old.params.get(name) != new.params.get(name)]
        return f"{after}: {', '.join(_parameter(name, old.params.get(name), new.params.get(name)) for name in names)}"
    if new.type == types.WINDOW:
        return f"window {before.removeprefix('last ')} → {after.removeprefix('last ')}"
    return f"{before} → {after}"


def _parameter(name: str, old: object, new: object) -> str:
    """Long lists would look the same, so they are told by the items that differ."""
    if isinstance(old, tuple) and isinstance(new, tuple) and set(old) != set(new):
        moves = {"loses": _only_in(old, new), "gains": _only_in(new, old)}
        return f"{name} {' and '.join(f'{verb} {brief(items)}' for verb, items in moves.items() if items)}"
    return f"{name} {_shown(old)} → {_shown(new)}"


def _only_in(items: Sequence[object], others: Sequence[object]) -> list[object]:
    known = set(others)
    return [item for item in items if item not in known]


def _shown(value: object) -> str:
    return "none" if value is None else brief(value).removesuffix(".0")

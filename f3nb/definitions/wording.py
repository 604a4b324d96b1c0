"""What changed between two versions of a feature, in a few words each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

from f3nb.errors import brief
from f3nb.ir import edits, types, wording
from f3nb.ir.config import Config
from f3nb.ir.entry import LEAVES, READERS, ROWS
from f3nb.ir.node import Node, conditions, walk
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
    # Aggregates share their windows and filters, so what became of those shows only from each aggregate down.
    told: set[Node] = set()
    for one, other in _pairs(_own_readers(old, new), _own_readers(new, old), _with_window):
        yield from _rows(one.operands[0], other.operands[0], told)
    # The label of an edited node names the columns and fields that it reads.
    told.update(each for node in [*removed, *added] for each in node.operands if each.family in LEAVES)
    removed, added = ([node for node in nodes if node not in told] for nodes in (removed, added))
    yield from (_changed(*pair) for pair in _pairs(removed, added))
    yield from (f"{wording.label(node)} removed" for node in removed)
    yield from (f"{wording.label(node)} added" for node in added)
    for reader, one, other in rewired:
        if reader not in told and not {one, other} <= told:
            subject = f"{wording.label(reader)} takes" if reader else "the result is"
            yield f"{subject} {spell(other)} in place of {spell(one)}"


def _own_readers(config: Config, other: Config) -> list[Node]:
    shared = set(other.nodes)
    return [node for node in config.nodes if node.family in READERS and node not in shared]


def _with_window(reader: Node) -> tuple[str, str]:
    return wording.label(reader), wording.label(reader.operands[0])


def _rows(old: Node, new: Node, told: set[Node]) -> Iterator[str]:
    """How two windows, or two rows of tables, differ. It adds the nodes that this accounts for to `told`."""
    keys = old.operands[0], new.operands[0]
    before, after = ({spell(test): test for test in conditions(by)} for by in keys)
    gone, come = [text for text in before if text not in after], [text for text in after if text not in before]
    found = [f"filter {one} → {other}" for one, other in zip(gone, come, strict=False)]
    found += [f"filter removed: {text}" for text in gone[len(come) :]]
    found += [f"filter added: {text}" for text in come[len(gone) :]]
    found += [_changed(one, other) for one, other in (keys, (old, new)) if wording.label(one) != wording.label(other)]
    if found:
        told.update(walk([*map(before.__getitem__, gone), *map(after.__getitem__, come)]))
        told.update(node for node in walk([old, new]) if node.family in ROWS)
        told.update(each for by in keys for each in by.operands[1:] if each.family in LEAVES)
    yield from found


def _pairs(removed: list[Node], added: list[Node], *closest: Callable[[Node], object]) -> list[tuple[Node, Node]]:
    """Takes the nodes that have a counterpart out of both lists, the most alike first."""
    likenesses: list[Callable[[Node], object]] = [*closest, wording.label, attrgetter("op"), attrgetter("family")]
    return [pair for likeness in likenesses for pair in _take_alike(removed, added, likeness)]


def _take_alike(removed: list[Node], added: list[Node], likeness: Callable[[Node], object]) -> list[tuple[Node, Node]]:
    waiting: dict[object, list[Node]] = {}
    for node in reversed(added):
        waiting.setdefault((likeness(node), node.is_derived), []).append(node)
    pairs = [(node, alike.pop()) for node in removed if (alike := waiting.get((likeness(node), node.is_derived)))]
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

"""What must be supplied for some features to run."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.node import Node, source_name

# Of two ways to read one column, data that suits the earlier also suits the later.
_STRICTEST_FIRST = (types.BOOL, types.INT, types.NUMBER, types.FLOAT, types.DATETIME, types.STR)


@dataclass
class SourceNeeds:
    kind: str
    time: str | None
    # A table's key, or every column that events are keyed by.
    keys: tuple[str, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)


@dataclass
class Needs:
    sources: dict[str, SourceNeeds]
    fields: dict[str, str]


def needs(configs: Iterable[Config]) -> Needs:
    """Sorted by name. Where features read one column as several types, it has the strictest."""
    found = Needs({}, {})
    for node in {node.id: node for config in configs for node in config.nodes}.values():
        if node.family == "source":
            found.sources.setdefault(source_name(node), SourceNeeds(node.op, node.params.get("time")))
        elif node.op == "by":
            source = found.sources[source_name(node)]
            source.keys = tuple(sorted({*source.keys, *(column.params["name"] for column in node.operands[1::2])}))
        elif node.op == "column":
            _note(found.sources[source_name(node)].columns, node)
        elif node.op == "request":
            _note(found.fields, node)
    for source in found.sources.values():
        source.columns = dict(sorted(source.columns.items()))
    return Needs(dict(sorted(found.sources.items())), dict(sorted(found.fields.items())))


def _note(known: dict[str, str], node: Node) -> None:
    name = node.params["name"]
    known[name] = min(known.get(name, node.type), node.type, key=_STRICTEST_FIRST.index)

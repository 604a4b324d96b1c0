"""A feature's standalone config, and its JSON format. docs/reference/format.md specifies it."""

from __future__ import annotations

import json
import re
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from f3nb.errors import ConfigError, DefinitionError, brief, did_you_mean
from f3nb.ir import params, types
from f3nb.ir.build import make_node
from f3nb.ir.ids import fingerprint
from f3nb.ir.node import Node, walk
from f3nb.ir.operators import OPERATORS
from f3nb.ir.scopes import require_past, require_request_value
from f3nb.ir.text import spell

if TYPE_CHECKING:
    from f3nb.language.restoring import Expr

# The newest. A config is written in the oldest that can hold it, so that older versions of f3nb read it.
FORMAT = 2
MAX_NODES = 100_000
MAX_BYTES = 32 * 2**20
MAX_NAME = 120
MAX_METADATA = 10_000

_FEW_NODES = 1000
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com[0-9]|lpt[0-9]", re.IGNORECASE)
_EXPECTATIONS: Mapping[str, params.Check] = {"min": params.real, "max": params.real, "max_null_share": params.share}
_FIELDS = frozenset({"format", "name", "description", "owner", "expect", "id", "digest", "nodes"})
_NODE_FIELDS = frozenset({"id", "op", "version", "params", "inputs"})
_dump = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
_BEFORE_NODES, _BETWEEN_NODES, _AFTER_NODES = ',\n  "nodes": [\n    ', ",\n    ", "\n  ]\n}\n"
# Most lines of a config are in others too, and one that was checked needs no parsing while its node lives.
_checked_lines: weakref.WeakValueDictionary[str, Node] = weakref.WeakValueDictionary()


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Config:
    """Everything that one feature needs in order to run, and nothing about any other feature.

    Attributes:
        name, description, owner, expect: As given to `f3.compile`.
        id: Names the computation, whatever the feature is called.
        digest: Names this version: it covers the ID, the name and the metadata.
        type: The result's type, such as "float".
        nodes: Each computation once, inputs first, with `.id`, `.op` and `.inputs` (IDs).

    >>> spend.type, [node.op for node in spend.nodes]
    ('float', ['events', 'column', 'request', 'by', 'window', 'column', 'sum'])
    """

    name: str
    id: str
    digest: str
    type: str
    description: str
    owner: str
    expect: Mapping[str, float]
    nodes: tuple[Node, ...]

    @property
    def expr(self) -> Expr:
        """The feature as an expression to build on. It names its sources, and holds none of their rows.

        >>> f3.compile("log_spend", spend.expr.log1p())
        <Config log_spend 8f33237f: log.by('user').window('1d').sum(log.price).log1p()>
        """
        # The one import against the layers. It is made here, so that what only runs configs never loads the language.
        from f3nb.language.restoring import restored

        return restored(self.nodes)

    def to_json(self) -> str:
        """One field and one node to a line, so that two versions diff well.

        >>> spend.to_json().splitlines()[1:3]
        ['  "format": 1,', '  "name": "spend",']
        """
        format_ = max(node.operator.format(node) for node in self.nodes)
        head = {"format": format_, "name": self.name, **_metadata(self.description, self.owner, self.expect)}
        head |= {"id": self.id, "digest": self.digest}
        fields = ",\n".join(f'  "{key}": {_dump(value)}' for key, value in head.items())
        nodes = _BETWEEN_NODES.join(_dump(_node_record(node)) for node in self.nodes)
        return f"{{\n{fields}{_BEFORE_NODES}{nodes}{_AFTER_NODES}"

    @staticmethod
    def from_json(text: str | bytes) -> Config:
        """Reads `to_json`'s text, checking every ID and the digest.

        >>> f3.Config.from_json(spend.to_json()) == spend
        True
        """
        record, lines = _parse(text)
        try:
            return _from_record(record, lines)
        except DefinitionError as error:
            name = brief(record.get("name"))
            raise ConfigError(f"The config of {name} is not valid. {error} Compile the feature again.") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Callable[[str], Config], tuple[str]]:
        return Config.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<Config {self.name} {self.id[:8]}: {spell(self.nodes[-1])}>"


def make_config(
    name: str,
    root: Node,
    *,
    description: str = "",
    owner: str = "",
    expect: Mapping[str, float] | None = None,
    is_label: bool = False,
) -> Config:
    """The config that computes `root`. That of a label is never stored."""
    check_feature_name(name)
    if not types.is_feature_type(root.type):
        raise DefinitionError(f"Feature {name!r} must be a value, not {root.type}. End it with an aggregate or lookup.")
    require_request_value(root)
    nodes = tuple(walk([root]))
    if not is_label:
        require_past(nodes, f"Feature {name!r}")
    if len(nodes) > MAX_NODES:
        raise DefinitionError(f"Feature {name!r} has {len(nodes):,} nodes, over the limit of {MAX_NODES:,}. Split it.")
    description, owner = _checked_text("description", description), _checked_text("owner", owner)
    expect = _checked_expectations(name, root, expect)
    digest = fingerprint({"name": name, "id": root.id, **_metadata(description, owner, expect)})
    config = Config(name, root.id, digest, root.type, description, owner, MappingProxyType(expect), nodes)
    # Writing the JSON only to measure it would double the cost of compiling an ordinary feature.
    if len(nodes) > _FEW_NODES or root._is_bulky:
        _check_size(config.to_json())
    return config


def check_feature_name(name: object) -> None:
    """Names are safe as file names on any system, and as Python variables."""
    if not isinstance(name, str) or not _NAME.fullmatch(name) or len(name) > MAX_NAME:
        raise DefinitionError(
            f"{brief(name)} cannot name a feature. Use up to {MAX_NAME} ASCII letters, digits and underscores, "
            "and do not start with a digit."
        )
    if _WINDOWS_DEVICE.fullmatch(name):
        raise DefinitionError(f"{name!r} cannot name a feature, because Windows reserves it. Make it longer.")


def _check_size(text: str | bytes) -> None:
    size = len(text) if isinstance(text, bytes) or text.isascii() else len(text.encode(errors="replace"))
    if size > MAX_BYTES:
        raise ConfigError(
            f"A config of {size:,} bytes is over the limit of {MAX_BYTES:,}. Move long lists of values into a table."
        )


def _checked_text(what: str, value: object) -> str:
    if not isinstance(value, str) or len(value) > MAX_METADATA or re.search("[\0\ud800-\udfff]", value):
        raise DefinitionError(f"A feature's {what} must be plain text of at most {MAX_METADATA:,} characters.")
    return value


def _checked_expectations(name: str, root: Node, expect: object) -> dict[str, float]:
    if expect is None:
        return {}
    if not isinstance(expect, Mapping):
        raise DefinitionError(f'expect of {name!r} must be a dict such as {{"min": 0, "max_null_share": 0.1}}.')
    checked = {}
    for key in sorted(expect, key=str):
        if key not in _EXPECTATIONS:
            raise DefinitionError(f"{key!r} is not an expectation. {did_you_mean(key, _EXPECTATIONS)}")
        try:
            checked[key] = _EXPECTATIONS[key](expect[key])
        except DefinitionError as error:
            raise DefinitionError(f"The expected {key} of {name!r} {error}") from None
    if checked.keys() & {"min", "max"} and root.type not in types.NUMERIC:
        raise DefinitionError(f"{name!r} is {types.in_words(root.type)}, so it has no range. Drop min and max.")
    if checked.get("min", -float("inf")) > checked.get("max", float("inf")):
        raise DefinitionError(f"The expected min of {name!r} is above its max. Swap them.")
    return checked


def _metadata(description: str, owner: str, expect: Mapping[str, float]) -> dict[str, Any]:
    """Empty fields are left out, so that a field added later changes no digest."""
    fields = {"description": description, "owner": owner, "expect": dict(expect)}
    return {key: value for key, value in fields.items() if value}


def _node_record(node: Node) -> dict[str, Any]:
    record = {"id": node.id, "op": node.op, "version": node.operator.version}
    record |= {"params": dict(node.params), "inputs": node.inputs}
    return {key: value for key, value in record.items() if value}


def _parse(text: str | bytes) -> tuple[dict[str, Any], list[str]]:
    """The record, and its nodes' lines if the text is laid out as `to_json` does it."""
    if not isinstance(text, str | bytes):
        raise ConfigError(f"from_json takes the text of a config, not {type(text).__name__}. Read the file first.")
    _check_size(text)
    try:
        text = text.removeprefix("\ufeff") if isinstance(text, str) else text
        record, lines = _parse_by_line(text) or (json.loads(text), [])
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"This config is cut short or damaged ({error}). Export or compile it again.") from None
    if not isinstance(record, dict) or type(record.get("format")) is not int or record["format"] < 1:
        raise ConfigError("This JSON is not an f3nb config: it has no format version. Use the text of to_json().")
    if record["format"] > FORMAT:
        raise ConfigError(f"This config has format {record['format']}, but this f3nb reads {FORMAT}. Upgrade f3nb.")
    return record, lines


def _parse_by_line(text: str | bytes) -> tuple[dict[str, Any], list[str]] | None:
    """What json.loads gives, but with a Node for each line that was checked before. None for another layout."""
    try:
        head, _, body = (text if isinstance(text, str) else text.decode()).partition(_BEFORE_NODES)
        if not body.endswith(_AFTER_NODES):
            return None
        lines = body.removesuffix(_AFTER_NODES).split(_BETWEEN_NODES)
        nodes = [_checked_lines.get(line) or json.loads(line) for line in lines]
        return json.loads(head + "}") | {"nodes": nodes}, lines
    except ValueError:
        return None


def _from_record(record: dict[str, Any], lines: list[str]) -> Config:
    entries = record.get("nodes")
    if not _FIELDS.issuperset(record):
        raise DefinitionError(f"It has the unknown field {min(record.keys() - _FIELDS)!r}.")
    if not isinstance(entries, list) or not 0 < len(entries) <= MAX_NODES:
        raise DefinitionError(f"It must list from 1 to {MAX_NODES:,} nodes, which is the limit.")
    known: dict[str, Node] = {}
    for position, entry in enumerate(entries, 1):
        if isinstance(entry, Node):
            node = entry
            if not all(map(known.__contains__, node.inputs)):
                raise _malformed(position)
        else:
            node = _node_from(entry, known, position)
            if lines:
                _checked_lines[lines[position - 1]] = node
        known[node.id] = node
    metadata = {key: record[key] for key in ("description", "owner", "expect") if key in record}
    config = make_config(record.get("name", ""), node, **metadata)
    if (record.get("id"), record.get("digest"), len(entries)) != (config.id, config.digest, len(config.nodes)):
        raise DefinitionError("Its digest does not match its contents, so it was edited.")
    return config


def _node_from(entry: Any, known: Mapping[str, Node], position: int) -> Node:
    try:
        op, version, given = entry["op"], entry["version"], {**entry.get("params", {})}
        operands = [known[input_id] for input_id in entry.get("inputs", ())]
        operator = OPERATORS.get((op, version))
        well_formed = _NODE_FIELDS.issuperset(entry)
    except (KeyError, TypeError):
        well_formed = False
    if not well_formed:
        raise _malformed(position)
    if not operator:
        raise ConfigError(f"This config needs version {brief(version)} of the operator {brief(op)}. Upgrade f3nb.")
    node = make_node(operator, *operands, **given)
    if node.id != entry.get("id"):
        raise DefinitionError(f"The ID of node {position} ({op}) does not match its contents, so it was edited.")
    return node


def _malformed(position: int) -> DefinitionError:
    return DefinitionError(f"Node {position} is malformed or reads a node that does not come before it.")

"""The whole file: what goes into variables, in which order, and the proof that it gives the same configs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from f3nb.errors import ConfigError, F3Error
from f3nb.ir.config import Config
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, walk
from f3nb.ir.text import NO_NAMES, Names
from f3nb.language.declaration import Declarations
from f3nb.language.writing.code import Code, Codes, Form, Namespace, as_variable, quoted
from f3nb.language.writing.column_types import ColumnTypes
from f3nb.language.writing.constants import value_code
from f3nb.language.writing.expressions import Expressions, title
from f3nb.language.writing.layout import Layout
from f3nb.language.writing.sources import Sources

_LIST = "features"
# A part that is used twice and is longer than this gets a variable, and so does one that is nested this deep.
_LONGEST_REPEAT, _DEEPEST = 50, 10


def definitions_text(
    configs: Sequence[Config], names: Names = NO_NAMES, declared: Declarations = MappingProxyType({})
) -> str:
    """A Python file whose list `features` holds these configs. It has been run, and gave their digests.

    A config holds how a column is read, which often leaves its type open. Then it has that of the `declared` source.
    """
    text = _text(configs, names, declared)
    if problem := _problem(text, configs):
        for config in configs:
            if alone := _problem(_text([config], names, declared), [config]):
                raise ConfigError(
                    f"Feature {config.name!r} cannot be written as Python. {alone} Define it again with this version "
                    "of f3nb, or leave it out and keep its JSON."
                )
        raise ConfigError(f"These features cannot be written as one file. {problem} Write fewer at a time.")
    return text


def _problem(text: str, configs: Sequence[Config]) -> str | None:
    variables: dict[str, Any] = {}
    try:
        # Whatever a config holds is a quoted constant or a checked name in this text.
        exec(compile(text, "<definitions>", "exec"), variables)
    except (F3Error, TypeError, NameError) as error:
        return f"Its code would fail with: {error}"
    for config, again in zip(configs, variables[_LIST], strict=True):
        if config != again:
            return f"No expression compiles to {config.name!r} as it is stored, with the ID {config.id[:8]}."
    return None


def _text(configs: Sequence[Config], names: Names, declared: Declarations) -> str:
    roots = [config.nodes[-1] for config in configs]
    nodes, codes, free = walk(roots), Codes(), Namespace(["f3", "pd", "datetime", _LIST])
    types = ColumnTypes(nodes, roots, declared)
    sources = Sources(codes, free, types.columns(), [names[node.id] for node in nodes if node.id in names])
    for node in nodes:
        if node.family is Family.SOURCE:
            sources.variable(node)
    expressions = Expressions(nodes, names, types, sources, codes)
    calls = [_compilation(codes, config, expressions.of_feature(config.nodes[-1])) for config in configs]
    declarations, derivations = sources.declarations(), sources.derivations()
    features = {config.id: config.name for config in reversed(configs)}
    variables = _variables(codes.all(), expressions.nodes, features, free)
    layout = Layout(variables)
    # The sort is stable, so in each stage the variables come before the derived columns, and after their own parts.
    steps = sorted([*[(name, code) for code, name in variables.items()], *derivations], key=lambda step: step[1].stage)
    blocks = [
        '"""Feature definitions, for `f3nb check`, `diff` and `apply`."""',
        *_imports(codes.all()),
        "\n".join(layout.assignment(name, code) for name, code in declarations.items()),
        "\n".join(layout.assignment(name, code) for name, code in steps),
        layout.assignment(_LIST, codes.listed(calls)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _compilation(codes: Codes, config: Config, expr: Code) -> Code:
    metadata = {"description": config.description, "owner": config.owner}
    named = {name: codes.string(text) for name, text in metadata.items() if text}
    if config.expect:
        named["expect"] = codes.mapping((quoted(name), value_code(codes, it)) for name, it in config.expect.items())
    return codes.call("f3.compile", [codes.string(config.name), expr], named)


def _variables(
    codes: Sequence[Code], nodes: Mapping[Code, Node], features: Mapping[str, str], free: Namespace
) -> dict[Code, str]:
    """These keep the text's length in proportion to the graph's, and its nesting within what can be read."""
    variables: dict[Code, str] = {}
    layout, uses, depths = Layout(variables), Counter(part for code in codes for part in code.parts), dict[Code, int]()
    for code in codes:
        depths[code] = max([0, *[depths[part] + 1 for part in code.parts if part not in variables]])
        if (node := nodes.get(code)) and (
            depths[code] >= _DEEPEST or (uses[code] > 1 and len(layout.flat(code)) > _LONGEST_REPEAT)
        ):
            variables[code] = free.take(as_variable(features[node.id]) if node.id in features else title(node))
    return variables


def _imports(codes: Sequence[Code]) -> list[str]:
    """In the groups of isort."""
    words = [code.text for code in codes if code.form is not Form.STRING]
    has_times, has_pandas = not {"datetime", "list[datetime]"}.isdisjoint(words), any(w[:3] == "pd." for w in words)
    return ["from datetime import datetime" * has_times, "import f3nb as f3" + "\nimport pandas as pd" * has_pandas]

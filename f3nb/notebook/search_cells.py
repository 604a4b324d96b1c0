"""From the rows of a search to drafts, and to the text of a cell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

import f3nb
from f3nb.errors import F3Error, did_you_mean
from f3nb.ir.config import Config
from f3nb.language.functions import compile
from f3nb.language.sources import Events, Source
from f3nb.language.writing.code import Code, Codes, Namespace, as_variable, quoted
from f3nb.language.writing.layout import Layout
from f3nb.notebook.patterns import is_pattern, matching
from f3nb.notebook.state import State
from f3nb.phrases import counted, some
from f3nb.searching import Search

_FAMILY: Final = "picked"
# IPython's, which mean something else when the notebook runs again.
_OUTPUT_VARIABLE: Final = re.compile(r"_+\d*")


def latest(variables: Mapping[str, Any]) -> str:
    """Of its names, the notebook's own is best, and `_7` lasts longer than `_`."""
    if not (searches := _held_by(variables, Search)):
        raise F3Error("No variable holds a search yet. Run found = f3.search(requests, label, sources) first.")
    return max(searches, key=lambda name: (searches[name]._serial, not name.startswith("_"), name.strip("_") != ""))


def picked(search: Search, words: Sequence[str]) -> list[str]:
    """By name, by pattern or by number, counting from 1."""
    names, found = list(search.features), []
    for word in words:
        if is_pattern(word):
            found += matching(word, names)
        elif word.isdecimal() and 1 <= int(word) <= len(names):
            found.append(names[int(word) - 1])
        elif word in names:
            found.append(word)
        else:
            hint = (
                f"It has {counted(len(names), 'row')}." if word.isdecimal() or not names else did_you_mean(word, names)
            )
            raise F3Error(f"The search has no row {word!r}. {hint}")
    return list(dict.fromkeys(found))


def config_of(state: State, search: Search, name: str) -> Config:
    """As a draft or live, it keeps its metadata. Else it has no description, since every view gives its sentence."""
    config = compile(name, search.features[name])
    known = [state.drafts.features.configs.get(name), state.releasing.live().configs.get(name)]
    return next((it for it in known if it and it.id == config.id), config)


def make_drafts(state: State, search: Search, names: Sequence[str]) -> str:
    """All or none. A draft that computes something else under one of the names stays."""
    configs = [config_of(state, search, name) for name in names]
    if kept := [it.name for it in configs if it.name in state.drafts and state.drafts[it.name].config.id != it.id]:
        raise F3Error(f"Other drafts are named {some(kept)}. Remove them with %f3drop, or rename them.")
    state.drafts.add(config for config in configs if config.name not in state.drafts)
    return f"Made {counted(len(names), 'draft')}: {some(names)}. %f3queue NAME releases one, and %f3queue * all drafts."


def cell(search: Search, names: Sequence[str], variables: Mapping[str, Any]) -> str:
    """Of one feature, or of a family. It reads the notebook's sources, and needs no search."""
    codes = {name: search._found[name].code for name in names}
    parts, given = list(dict.fromkeys(part for code in codes.values() for part in _parts(code))), search._origins.given
    named = {part: _variable(given[part], variables) for part in parts if part in given}
    free = Namespace(["f3", *variables, *names])
    needs_import = variables.get("f3") is not f3nb and any(part.text.startswith("f3.") for part in parts)
    lines = ["import f3nb as f3"] if needs_import else []
    for part in (it for it in parts if it.text == "f3.derive("):
        columns = [each.text.removesuffix("=") for each in part.parts[1:]]
        variable = free.take(as_variable("_".join([named[part.parts[0]], "with", *columns])))
        lines.append(Layout(named).assignment(variable, part))
        named = named | {part: variable}
    name, result = names[0], codes[names[0]]
    if len(names) > 1:
        # Under the name of an earlier family, it would drop that one's drafts.
        name, result = free.take(_FAMILY), Codes().mapping((quoted(each), code) for each, code in codes.items())
    return "\n".join([f"%%f3feature {name}", *lines, Layout(named).expression(result)])


def _parts(code: Code) -> Iterator[Code]:
    """Each after its own."""
    for part in code.parts:
        yield from _parts(part)
    yield code


def _held_by(variables: Mapping[str, Any], kind: type) -> dict[str, Any]:
    # `isinstance` would wake any lazy proxy that the notebook holds.
    return {name: value for name, value in list(variables.items()) if type(value) is kind}


def _variable(source: Source, variables: Mapping[str, Any]) -> str:
    """One that holds this source, or else the same one declared again or with more columns."""
    held = _held_by(variables, type(source))
    for name in sorted(held, key=lambda name: held[name] is not source):
        if not _OUTPUT_VARIABLE.fullmatch(name) and _meaning(source) <= _meaning(held[name]):
            return name
    name, kind = source._f3_declaration.name, "events" if isinstance(source, Events) else "table"
    raise F3Error(
        f"No variable holds source {name!r} as the search had it, and the cell must read it. "
        f"Assign f3.{'derive(...)' if source._f3_derived else f'{kind}({name!r}, ...)'} to one, or make drafts."
    )


def _meaning(source: Source) -> set[object]:
    derived = [(name, column._readings.own.id) for name, column in source._f3_derived.items()]
    return {source._f3_declaration.node.id, *source._f3_names, *derived}

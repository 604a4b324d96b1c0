"""The sources of a file: their variables, their declarations and their derived columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from f3nb.ir import types as t
from f3nb.ir.node import Node, source_name, time_columns
from f3nb.language.sources import Events
from f3nb.language.writing.code import Code, Codes, Namespace, as_variable, is_plain, quoted
from f3nb.names import folded


class Derived(NamedTuple):
    name: str
    # The stage from which it can be read.
    stage: int


def column_suffix(name: str) -> str:
    is_attribute = is_plain(name) and name not in ("lookup", *dir(Events))
    return f".{name}" if is_attribute else f"[{quoted(name)}]"


class Sources:
    def __init__(
        self, codes: Codes, variables: Namespace, columns: Mapping[Node, Mapping[str, str]], given: Iterable[str]
    ) -> None:
        """`columns` has their usual types. The `given` names are kept for the derived columns that have them."""
        self._codes, self._variables, self._columns = codes, variables, columns
        self._given = set(map(folded, given))
        self._declared: dict[tuple[Node, tuple[tuple[str, str], ...]], str] = {}
        self._names: dict[Node, Namespace] = {}
        self._derived: dict[tuple[Node, Code, int], Derived] = {}

    def variable(self, source: Node, unusual: Mapping[str, str] | None = None) -> str:
        """To read columns as `unusual` types takes a further declaration, with just those."""
        key = source, tuple(sorted((unusual or {}).items()))
        if key not in self._declared:
            self._declared[key] = self._variables.take(as_variable(source_name(source)))
        return self._declared[key]

    def column(self, variable: str, name: str, stage: int = 0) -> Code:
        return self._codes.word(variable + column_suffix(name), stage)

    def derive(self, source: Node, value: Code, given: str | None, invented: Iterable[str], copy: int = 0) -> Derived:
        """The column that has this value. A new one takes its `given` name, or the first free one of the others."""
        if (source, value, copy) not in self._derived:
            if source not in self._names:
                self._names[source] = Namespace([*self._columns.get(source, ()), *time_columns(source)], folded)
            names = self._names[source]
            choices = [given] if given else [name for name in invented if folded(name) not in self._given] or ["value"]
            name = names.take(next(filter(names.is_free, choices), choices[-1]))
            self._derived[source, value, copy] = Derived(name, value.stage + 1)
        return self._derived[source, value, copy]

    def declarations(self) -> dict[str, Code]:
        found = {
            variable: self._declaration(source, dict(unusual) or self._columns.get(source, {}))
            for (source, unusual), variable in self._declared.items()
        }
        return dict(sorted(found.items()))

    def derivations(self) -> list[tuple[str, Code]]:
        """One call for each source and stage, with the variable that it replaces."""
        calls: dict[tuple[int, str], dict[str, Code]] = defaultdict(dict)
        for (source, value, _), column in self._derived.items():
            calls[value.stage, self.variable(source)][column.name] = value
        codes = self._codes
        return [
            (name, codes.call("f3.derive", [codes.word(name)], named)) for (_, name), named in sorted(calls.items())
        ]

    def _declaration(self, source: Node, columns: Mapping[str, str]) -> Code:
        codes, times = self._codes, time_columns(source)
        types = {name: type_ for name, type_ in columns.items() if name not in times}
        # A time column is implied, unless another could be taken for it.
        types |= {time: t.DATETIME for time in times if folded(time) in map(folded, types)}
        named = {name: codes.string(source.params[name]) for name in ("time", "known_at") if name in source.params}
        if keys := list(map(codes.string, source.params.get("key", ()))):
            named = {"key": codes.listed(keys) if keys[1:] else keys[0], **named}
        named["types"] = codes.mapping((quoted(name), codes.word(types[name])) for name in sorted(types))
        return codes.call(f"f3.{source.op}", [codes.string(source_name(source)), codes.word("None")], named)

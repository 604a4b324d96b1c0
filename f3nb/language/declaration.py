"""What `events` and `table` were told: a name, sample data and column types."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from f3nb.data import open_dataset
from f3nb.data.columns.copies import private_copy
from f3nb.errors import DataError, DefinitionError, UnknownColumnError, brief
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.node import Node, known_column, source_name, time_column
from f3nb.language.readings import Readings

_serials = itertools.count()


class Declaration:
    """The data only types the columns here. A runtime is given its own."""

    def __init__(self, node: Node, data: Any, types: Mapping[str, object] | None) -> None:
        self.node = node
        self.name = source_name(node)
        self.dataset = open_dataset(private_copy(data), name=f"source {self.name!r}")
        # Of two declarations with one name, a notebook uses the later.
        self.serial = next(_serials)
        self._columns: dict[str, Readings] = {}
        if types is not None and not isinstance(types, Mapping):
            raise DefinitionError('types must map column names to types, as in {"zip": str}.')
        self._pinned = {self._resolve(name): t.column_type(type_) for name, type_ in (types or {}).items()}
        for time in filter(None, [time_column(node), known_column(node)]):
            self._pinned[self._resolve(time, as_time=True)] = t.DATETIME
        for key in node.params.get("key", ()):
            self._resolve(key)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Another process's serial means nothing here.
        vars(self).update(state, serial=next(_serials))

    def __deepcopy__(self, _: object) -> Declaration:
        return self

    def column(self, name: str) -> Readings:
        if not isinstance(name, str) or name not in self._columns:
            stored = self._resolve(name)
            type_ = self._pinned.get(stored) or self.dataset.type_of(stored)
            self._columns[name] = Readings.of_leaf(type_, lambda t: make_node("column", self.node, name=name, type=t))
        return self._columns[name]

    def _resolve(self, name: object, *, as_time: bool = False) -> str:
        if not isinstance(name, str):
            raise DefinitionError(f"A column of {self.name!r} is named by text, not by {brief(name)}.")
        try:
            return self.dataset.resolve(name, as_time=as_time)
        except DataError as error:
            raise UnknownColumnError(str(error)) from None


Declarations = Mapping[str, Declaration]


def newest(groups: Iterable[Declarations]) -> dict[str, Declaration]:
    """The latest declaration of each name."""
    merged: dict[str, Declaration] = {}
    for group in groups:
        for name, declaration in group.items():
            if name not in merged or declaration.serial > merged[name].serial:
                merged[name] = declaration
    return merged

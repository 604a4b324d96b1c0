"""What `events` and `table` were told: a name, sample data and column types."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from f3nb.data import Dataset, open_dataset
from f3nb.data.columns.copies import private_copy
from f3nb.errors import DataError, DefinitionError, UnknownColumnError, brief, did_you_mean
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name, time_columns
from f3nb.language.readings import Readings
from f3nb.names import folded

_serials = itertools.count()


class Declaration:
    """The data only types the columns here. A runtime is given its own. With None for data, `types` is all there is."""

    def __init__(self, node: Node, data: Any, types: Mapping[str, object] | None) -> None:
        self.node = node
        self.name = source_name(node)
        self.has_rows = data is not None
        # Of two declarations with one name, a notebook uses the later.
        self.serial = next(_serials)
        self._columns: dict[str, Readings] = {}
        if types is not None and not isinstance(types, Mapping):
            raise DefinitionError('types must map column names to types, as in {"zip": str}.')
        times = time_columns(node)
        self._dataset = open_dataset(
            private_copy(data) if self.has_rows else self._named_columns(types, times), name=f"source {self.name!r}"
        )
        self._pinned = {self._resolve(name): t.column_type(type_) for name, type_ in (types or {}).items()}
        for time in times:
            self._pinned[self._resolve(time, as_time=True)] = t.DATETIME
        for key in node.params.get("key", ()):
            self._resolve(key)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Another process's serial means nothing here.
        vars(self).update(state, serial=next(_serials))

    def __deepcopy__(self, _: object) -> Declaration:
        return self

    @property
    def dataset(self) -> Dataset:
        self.require_rows()
        return self._dataset

    @property
    def names(self) -> list[str]:
        return self._dataset.names

    @property
    def precedence(self) -> tuple[bool, int]:
        """Of several with one name, the greatest counts."""
        return self.has_rows, self.serial

    def require_rows(self) -> None:
        if not self.has_rows:
            raise DataError(
                f"Source {self.name!r} is declared by types alone, so it has no rows. Declare it with them too, as in "
                f"f3.{self.node.op}({self.name!r}, rows, ...), or pass them as data= to a call that takes it."
            )

    def has(self, name: str) -> bool:
        return self._dataset.has(name)

    def unknown(self, name: str, known: Iterable[str]) -> UnknownColumnError:
        fix = "" if self.has_rows else f" If it has one, add it to types, as in types={{{name!r}: float}}."
        hint = did_you_mean(name, known)
        return UnknownColumnError(f"There is no column {name!r} in source {self.name!r}. {hint}{fix}")

    def column(self, name: str) -> Readings:
        if not isinstance(name, str) or name not in self._columns:
            stored = self._resolve(name)
            type_ = self._pinned.get(stored) or self._dataset.type_of(stored)
            self._columns[name] = Readings.of_leaf(type_, lambda t: make_node("column", self.node, name=name, type=t))
        return self._columns[name]

    def _resolve(self, name: object, *, as_time: bool = False) -> str:
        if not isinstance(name, str):
            raise DefinitionError(f"A column of {self.name!r} is named by text, not by {brief(name)}.")
        if not self.has_rows and not self.has(name):
            raise self.unknown(name, self.names)
        try:
            return self._dataset.resolve(name, as_time=as_time)
        except DataError as error:
            raise UnknownColumnError(str(error)) from None

    def _named_columns(self, types: Mapping[str, object] | None, times: list[str]) -> pa.Table:
        """No rows, in which a name is found as it would be in data."""
        if types is None:
            raise DataError(
                f"Cannot read source {self.name!r} from None. Pass a pandas, Polars or Arrow frame, or a path or a "
                'list of paths. To declare it without rows, give its columns, as in types={"user": int}.'
            )
        names = [name for name in types if isinstance(name, str)]
        names += [time for time in times if folded(time) not in map(folded, names)]
        # A column of nulls would be taken to have any field that is asked of it.
        return pa.table(dict.fromkeys(names, pa.array([], pa.bool_())))


Declarations = Mapping[str, Declaration]


def newest(groups: Iterable[Declarations]) -> dict[str, Declaration]:
    """The latest declaration of each name, of those with rows if there are any."""
    merged: dict[str, Declaration] = {}
    for group in groups:
        for name, declaration in group.items():
            other = merged.get(name)
            if other is None or declaration.precedence > other.precedence:
                merged[name] = declaration
    return merged


def with_rows(declared: Declarations, needed_by: Iterable[Node]) -> dict[str, Declaration]:
    """Those that have rows. It is an error if these nodes read one of the others."""
    for node in needed_by:
        if node.family is Family.SOURCE and source_name(node) in declared:
            declared[source_name(node)].require_rows()
    return {name: declaration for name, declaration in declared.items() if declaration.has_rows}

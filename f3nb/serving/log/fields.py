"""The fields of calls as columns from which a backfill reads just what the calls gave."""

from __future__ import annotations

import functools
import itertools
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, Final, NamedTuple, TypeAlias

import pyarrow as pa

from f3nb.data import column_from_values
from f3nb.data.values import EXACT_LIMIT
from f3nb.errors import DataError
from f3nb.ir.types import VECTOR
from f3nb.names import folded
from f3nb.serving.engine.fields import MAX_COLUMNS

_LONGEST_NAME: Final = 255
# A type is an accident, and would only spoil the column for readers, while it has under this share of the recent calls.
_USUAL_SHARE, _RECENT_CALLS = 0.2, 1000
# What is true of some of a column's values, or of the items of its lists. Columns are joined by joining these.
Traits: TypeAlias = frozenset[str]
_BOOL, _TEXT, _INT, _FLOAT, _OTHER = "bool", "text", "int", "float", "other"
_NEGATIVE, _PAST_FLOATS, _PAST_INT64 = "negative", "past 2^53", "past 2^63"
_SINGLE, _LIST, _FIT, _UNFIT, _LENGTH = "single", "list", "fits ", "does not fit ", "length "
_OF_CLASS: Final = {bool: _BOOL, str: _TEXT, int: _INT, float: _FLOAT}


class OddFieldsError(Exception):
    """A call whose fields no columns can hold."""


class Field(NamedTuple):
    name: str
    # One for each row, or one for all.
    values: list[Any]
    traits: Traits


def fields_of(given: Mapping[str, list[Any]], read: Mapping[str, Set[str]]) -> dict[str, Field]:
    """By folded name, with objects taken apart as /events does. `read` has the types that features read them as."""
    fields: dict[str, Field] = {}
    for name, values in _leaves(given, ""):
        key, traits = folded(name), _traits(values)
        if key in fields or not key or "\0" in key or len(fields) == MAX_COLUMNS or arrow_type(traits) is None:
            raise OddFieldsError
        fields[key] = Field(name, values, traits.union(_fit(values, read.get(key, ()) if traits else ())))
    return fields


@functools.lru_cache(maxsize=1024)
def arrow_type(traits: Traits) -> pa.DataType | None:
    """None if values with these traits cannot share a column."""
    kinds = {_INT if it == _FLOAT else it for it in traits & {_BOOL, _TEXT, _INT, _FLOAT}}
    if len(kinds) > 1 or _OTHER in traits or sum(it.startswith(_LENGTH) for it in traits) > 1:
        return None
    if traits >= {_SINGLE, _LIST} or traits >= {_FLOAT, _PAST_FLOATS}:
        return None
    # One value that a feature cannot read would fail it for the whole column.
    if any(it.startswith(_FIT) and it.replace(_FIT, _UNFIT) in traits for it in traits):
        return None
    whole = pa.int64() if _PAST_INT64 not in traits else pa.decimal128(20, 0) if _NEGATIVE in traits else pa.uint64()
    types = {_BOOL: pa.bool_(), _TEXT: pa.large_string(), _FLOAT: pa.float64(), _INT: whole}
    item = next((type_ for trait, type_ in types.items() if trait in traits), pa.null())
    return pa.large_list(item) if _LIST in traits else item


class Habits:
    """What the fields of recent calls were like, so that files agree on each column's name and type."""

    def __init__(self) -> None:
        # By folded name. The most recently seen is last.
        self._kinds: dict[str, Counter[Traits]] = {}
        self._columns: dict[str, tuple[str, Traits]] = {}
        self._lock = threading.Lock()

    def __contains__(self, name: str) -> bool:
        with self._lock:
            return folded(name) in self._kinds

    def learn(self, fields: Mapping[str, Field]) -> None:
        with self._lock:
            for key, field in fields.items():
                kinds = self._kinds[key] = self._kinds.pop(key, Counter())
                if field.traits:
                    kinds[field.traits] += 1
                if kinds.total() > _RECENT_CALLS:
                    self._kinds[key] = +Counter({kind: count // 2 for kind, count in kinds.items()})
            for key in list(itertools.islice(self._kinds, max(len(self._kinds) - 2 * MAX_COLUMNS, 0))):
                del self._kinds[key]
                self._columns.pop(key, None)

    def are_usual(self, fields: Mapping[str, Field]) -> bool:
        with self._lock:
            return all(self._is_usual(key, field.traits) for key, field in fields.items() if field.traits)

    def column(self, name: str, traits: Traits) -> tuple[str, pa.DataType]:
        """Spelt as before, and of the earlier type if that holds the values. Only nulls would have no type."""
        with self._lock:
            name, before = self._columns.get(key := folded(name), (name, traits))
            traits = traits if arrow_type(traits | before) is None else traits | before
            if key in self._kinds:
                self._columns[key] = name, traits
        return name, arrow_type(traits)

    def _is_usual(self, key: str, kind: Traits) -> bool:
        kinds = self._kinds.get(key) or Counter([kind])
        alike = sum(count for other, count in kinds.items() if arrow_type(kind | other) is not None)
        return alike >= min(_USUAL_SHARE * kinds.total(), max(kinds.values()))


def _leaves(fields: Mapping[str, list[Any]], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for name, values in fields.items():
        if len(prefix) + len(name) > _LONGEST_NAME:
            raise OddFieldsError
        if dict not in (classes := set(map(type, values))):
            yield prefix + name, values
            continue
        if classes - {dict, type(None)}:
            raise OddFieldsError
        objects = [it or {} for it in values]
        if len(names := dict.fromkeys(itertools.chain.from_iterable(objects))) > MAX_COLUMNS:
            raise OddFieldsError
        # As a table, objects that differ in all their fields would take far more memory than they did in the call.
        if len(names) * len(objects) > MAX_COLUMNS + 4 * (len(objects) + sum(map(len, objects))):
            raise OddFieldsError
        inner = {field: [it.get(field) for it in objects] for field in names}
        yield from _leaves(inner, f"{prefix}{name.strip()}.") if inner else [(prefix + name, [None] * len(values))]


def _traits(values: Sequence[Any]) -> Traits:
    classes = set(map(type, values)) - {type(None)}
    traits = {_LIST if class_ is list else _SINGLE for class_ in classes}
    if classes == {list}:
        values = list(itertools.chain.from_iterable(filter(None, values)))
        classes = set(map(type, values)) - {type(None)}
    traits.update(_OF_CLASS.get(class_, _OTHER) for class_ in classes)
    if int in classes:
        whole = [value for value in values if value.__class__ is int]
        low, high = min(whole), max(whole)
        holds = {_NEGATIVE: low < 0, _PAST_FLOATS: max(high, -low) >= EXACT_LIMIT, _PAST_INT64: high >= 2**63}
        traits.update(itertools.compress(holds, holds.values()))
    return frozenset(traits)


def _fit(values: list[Any], types: Iterable[str]) -> Iterator[str]:
    for type_ in types:
        try:
            column_from_values(values, type_, name="a field")
        except DataError:
            yield _UNFIT + type_
        else:
            yield _FIT + type_
            if type_ == VECTOR:
                yield from (f"{_LENGTH}{len(it)}" for it in values if it and isinstance(it, list))

"""Calls that wait together, as the few tables that become files."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Final

import numpy as np
import pyarrow as pa

from f3nb.data import Numbers
from f3nb.data.columns.stored import times_to_arrow
from f3nb.data.values import NO_TIME
from f3nb.ir.config import Config
from f3nb.ir.types import FLOAT
from f3nb.plan.layout import Layout
from f3nb.runtime.coding import typed_array
from f3nb.runtime.texts import CallTexts, TextPool
from f3nb.serving.engine.fields import MAX_COLUMNS
from f3nb.serving.log.calls import Entry
from f3nb.serving.log.fields import Habits, Traits, arrow_type
from f3nb.traffic.layout import CALL, FAILED, LOGGED_AT, POSITION, UNASKED, Header, shadow_column, versions_of

# The cells of a file that may be empty because calls asked for other features, or had other fields.
_MOST_GAPS: Final = 250_000
_MOST_SHAPES: Final = 64


class Pack:
    """Calls of one plan and one set of shadows that fit into one table."""

    def __init__(self, entries: list[Entry]) -> None:
        """All have the same features and the same traits."""
        first = entries[0]
        self.entries, self.rows, self._versions = entries, sum(it.rows for it in entries), _versions(first)
        self._names = dict.fromkeys(first.features.layout.names)
        self._traits = {key: field.traits for key, field in first.fields.items()}
        self._cells = self.rows * (len(self._names) + len(self._traits))

    def absorb(self, other: Pack) -> bool:
        """False if they do not fit together."""
        if other._versions != self._versions:
            return False
        traits = self._traits | {key: it | self._traits.get(key, it) for key, it in other._traits.items()}
        if len(traits) > MAX_COLUMNS or any(arrow_type(it) is None for it in traits.values()):
            return False
        names, rows, cells = self._names | other._names, self.rows + other.rows, self._cells + other._cells
        if rows * (len(names) + len(traits)) - cells > _MOST_GAPS:
            return False
        self.entries, self._names, self._traits = self.entries + other.entries, names, traits
        self.rows, self._cells = rows, cells
        return True

    def table(self, habits: Habits, time: str) -> tuple[pa.Table, Header]:
        entries = sorted(self.entries, key=lambda it: it.logged_at)
        first, lengths = entries[0], [it.rows for it in entries]
        configs = first.plan.select(self._names).configs
        shadows = {name: it.config for name, it in first.shadows.items()}
        header = Header(first.plan.id, time, versions_of(configs), versions_of(shadows))

        def repeated(values: Iterable[int]) -> np.ndarray:
            return np.repeat(np.fromiter(values, np.int64), lengths)

        fields = {time: times_to_arrow(np.concatenate([np.broadcast_to(it.times, it.rows) for it in entries]))}
        fields |= _fields(entries, self._traits, habits)
        columns = {column: fields[name] for name, column in header.field_columns(fields).items()}
        columns |= _features(entries, configs)
        for name, config in shadows.items():
            columns[shadow_column(name)] = _joined([it.shadows[name].values for it in entries], lengths, config.type)
        columns[CALL], columns[POSITION] = repeated(it.id for it in entries), repeated(it.position for it in entries)
        columns[LOGGED_AT] = times_to_arrow(repeated(it.logged_at for it in entries))
        columns[FAILED], columns[UNASKED] = _failed(entries, list(configs)), _unasked(entries, list(configs))
        for name in sorted({name for it in entries for name in it.seen}):
            columns[name] = times_to_arrow(repeated(it.seen.get(name, NO_TIME) for it in entries))
        return pa.table(columns), header


def packed(entries: Iterable[Entry]) -> list[Pack]:
    """Without the rarest, if there would be too many."""
    alike: dict[Hashable, list[Entry]] = defaultdict(list)
    for it in entries:
        traits = frozenset((key, field.traits) for key, field in it.fields.items())
        alike[_versions(it), it.features.layout, traits].append(it)
    packs: list[Pack] = []
    for pack in map(Pack, sorted(alike.values(), key=len, reverse=True)):
        if not any(other.absorb(pack) for other in packs) and len(packs) < _MOST_SHAPES:
            packs.append(pack)
    return packs


def _versions(entry: Entry) -> Hashable:
    return entry.plan.id, tuple(it.config.digest for it in entry.shadows.values())


def _fields(entries: Sequence[Entry], traits: Mapping[str, Traits], habits: Habits) -> dict[str, pa.Array]:
    columns = {}
    for key in sorted(traits):
        given = [it.fields.get(key) for it in entries]
        name, type_ = habits.column(next(field.name for field in given if field), traits[key])
        values = [field.values if field else [None] for field in given]
        counts = [np.full(len(own), it.rows // len(own)) for it, own in zip(entries, values, strict=True)]
        array = pa.array(list(itertools.chain.from_iterable(values)), type_)
        columns[name] = array.take(np.repeat(np.arange(len(array)), np.concatenate(counts)))
    return dict(sorted(columns.items()))


def _features(entries: Sequence[Entry], configs: Mapping[str, Config]) -> dict[str, pa.Array]:
    lengths = [it.rows for it in entries]
    places = {name: at for at, name in enumerate(name for name, it in configs.items() if it.type == FLOAT)}
    places_of = functools.cache(lambda layout: np.array([places[name] for name in layout.dense_names], np.intp))
    rows = sum(lengths)
    dense = np.full((len(places), rows), np.nan)
    for it, end in zip(entries, itertools.accumulate(lengths), strict=True):
        features, own = it.features, places_of(it.features.layout)
        dense[own[features.split.shared_places], end - it.rows : end] = features.shared[:, None]
        dense[own[features.split.candidate_places], end - it.rows : end] = features.own
    floats = pa.array(dense.ravel(), from_pandas=True)
    return {
        name: floats.slice(places[name] * rows, rows)
        if name in places
        else _joined([it.features.typed.get(name) for it in entries], lengths, config.type)
        for name, config in configs.items()
    }


def _joined(parts: Sequence[pa.Array | None], lengths: Sequence[int], type_: str) -> pa.Array:
    """Whole numbers have a wider type in a call that has one past 2^63."""
    types = dict.fromkeys(part.type for part in parts if part is not None) or {_arrow_type(type_): None}

    def joined_as(shared: pa.DataType) -> pa.Array:
        pairs = zip(parts, lengths, strict=True)
        return pa.concat_arrays([pa.nulls(rows, shared) if it is None else _as(it, shared) for it, rows in pairs])

    for each in types:
        with contextlib.suppress(pa.ArrowInvalid):
            return joined_as(each)
    return joined_as(_widest(next(iter(types))))


def _as(array: pa.Array, type_: pa.DataType) -> pa.Array:
    return array if array.type == type_ else array.cast(type_)


def _widest(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_widest(field.type)) for field in type_])
    if pa.types.is_large_list(type_):
        return pa.large_list(_widest(type_.value_type))
    return pa.decimal128(20, 0) if pa.types.is_integer(type_) else type_


@functools.cache
def _arrow_type(type_: str) -> pa.DataType:
    return typed_array(Numbers(np.full(1, np.nan), np.zeros(1)), type_, CallTexts(TextPool())).type


def _unasked(entries: Sequence[Entry], features: Sequence[str]) -> pa.Array:
    live_shadows = [name for name in entries[0].shadows if name in entries[0].plan.configs]

    @functools.cache
    def besides(returned: Layout) -> list[str]:
        asked = set(returned.names)
        return [it for it in features if it not in asked] + [
            shadow_column(it) for it in live_shadows if it not in asked
        ]

    return pa.array([besides(it.features.layout) for it in entries for _ in range(it.rows)], pa.list_(pa.string()))


def _failed(entries: Sequence[Entry], features: Sequence[str]) -> pa.Array:
    @functools.cache
    def without_values(returned: Layout, failed: frozenset[str]) -> list[str]:
        valued = set(returned.names) - failed
        return [name for name in features if name not in valued]

    rows: list[list[str]] = []
    for it in entries:
        shadows = {shadow_column(name): shadow for name, shadow in it.shadows.items()}
        names = without_values(it.features.layout, it.features.failed)
        names = names + [name for name, shadow in shadows.items() if shadow.values is None]
        if stale := {name: shadow.stale for name, shadow in shadows.items() if shadow.stale is not None}:
            rows += [names + [name for name, mask in stale.items() if mask[row]] for row in range(it.rows)]
        else:
            rows += [names] * it.rows
    return pa.array(rows, pa.list_(pa.string()))

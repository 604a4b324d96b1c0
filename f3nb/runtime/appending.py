"""Adding rows to the indexes, and correcting every derived value that they change."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from f3nb.ir.node import source_name, time_column
from f3nb.plan.resources import Influence, Keying
from f3nb.runtime.arrays import Ints
from f3nb.runtime.derived.corrections import Corrections
from f3nb.runtime.derived.influences import influenced
from f3nb.runtime.derived.levels import Level
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.keyed import Index, Touched
from f3nb.runtime.needs import PlanNeeds
from f3nb.runtime.stages import Machine


class Append(NamedTuple):
    needs: PlanNeeds
    source: str
    rows: Columns
    # Those that can change, in the order of `needs.indexes`.
    indexes: Mapping[Keying, Index]
    # By source. Empty if no derived value reads these rows.
    corrections: Mapping[str, Corrections]
    machine: Machine
    threads: int

    def run(self) -> dict[Keying, list[Touched]]:
        """Each level's indexes take the new rows and the corrections so far. Then its derived values follow."""
        touched: dict[Keying, list[Touched]] = {}
        if not self.corrections:
            for keying, index in self.indexes.items():
                touched[keying] = [index.append(self.rows, self.needs.whole_recipe(keying), self.machine, self.threads)]
            self.needs.describe(self.indexes.values())
            return touched
        for depth, group in itertools.groupby(self.indexes.values(), lambda index: index.keying.level):
            touched |= {index.keying: self._update(index) for index in group}
            levels = [level for level in self.needs.levels if level.depth == depth]
            outdated = [self._outdated(level, touched) for level in levels]
            self.needs.describe(self.indexes.values())
            for level, rows in zip(levels, outdated, strict=True):
                self._derive(level, rows)
        if self.source in self.corrections:
            self.corrections[self.source].store.extend(self.rows)
        return touched

    def _update(self, index: Index) -> list[Touched]:
        name, touched = source_name(index.keying.source), []
        fixes = self.corrections.get(name)
        if fixes and (whole := self.needs.revisions.get(index.keying)) and (changed := fixes.changed(whole.columns)):
            rows, recipe = _union(list(changed.values())), self.needs.revision(index.keying, tuple(changed))
            before = fixes.before(rows) if any(key.depth for key in index.keying.columns) else None
            touched += index.revise(before, fixes.store.take(rows, recipe.columns), recipe, self.machine, self.threads)
        if name == self.source:
            touched.append(index.append(self.rows, self.needs.whole_recipe(index.keying), self.machine, self.threads))
        return touched

    def _outdated(self, level: Level, touched: Mapping[Keying, list[Touched]]) -> Ints | None:
        """The stored rows whose values of this level may have changed, if any may."""
        fixes = self.corrections[level.name]
        found = list(fixes.changed(level.columns).values())
        latest = fixes.store.latest[level.source]
        for influence in level.influences:
            for change in touched[influence.series.keying]:
                if not self._is_in_order(influence, change, latest):
                    found.append(influenced(influence, change, self.indexes))
        if not found:
            return None
        rows = _union(found)
        return rows[rows < fixes.store.length]

    def _is_in_order(self, influence: Influence, change: Touched, latest: int) -> bool:
        """Whether these are new rows that no stored event can see."""
        source = influence.series.keying.source
        if change.rows is not self.rows or not time_column(source):
            return False
        return change.known.item(self.rows.by_time(source)[0]) + influence.lead > latest

    def _derive(self, level: Level, outdated: Ints | None) -> None:
        stream = functools.partial(self.needs.stream, self.indexes)
        if outdated is not None and len(outdated):
            fixes = self.corrections[level.name]
            old = fixes.store.take(outdated)
            fixes.apply(old, level.compute(old, self.machine, stream, self.threads))
        if level.name == self.source:
            self.rows.values |= level.compute(self.rows, self.machine, stream, self.threads)


def _union(sets: list[Ints]) -> Ints:
    return np.unique(np.concatenate(sets))

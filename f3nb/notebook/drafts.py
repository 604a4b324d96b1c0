"""A notebook's features, and the cells that they came from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from f3nb.ir.config import Config
from f3nb.notebook.cell_runs import CellRun, Origin
from f3nb.notebook.cells import Body
from f3nb.notebook.sharing import FeatureSet


@dataclass(frozen=True, eq=False)
class Draft:
    config: Config
    # None for one from `define`.
    run: CellRun | None
    # The IDs of this notebook's earlier versions.
    earlier: frozenset[str]

    @property
    def cell(self) -> str | None:
        return self.run.cell if self.run else None


class Rename(NamedTuple):
    """A cell's run under its old name, and what that name stands for without it."""

    run: CellRun
    binding: Mapping[str, Any]


class Drafts(Mapping[str, Draft]):
    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.features = FeatureSet({})
        self._variables = variables
        self._drafts: dict[str, Draft] = {}
        # Under each name, the last run of every cell that has it. The one in force is last.
        self._runs: dict[str, list[CellRun]] = {}
        # How many steps each version of a feature was built in, and the step that %f3edit has put in a cell.
        self._depths: dict[tuple[str, str], int] = {}
        self._reopened: dict[str, CellRun] = {}

    def __getitem__(self, name: str) -> Draft:
        return self._drafts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._drafts)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._drafts)

    def __len__(self) -> int:
        return len(self._drafts)

    def of_cell(self, name: str) -> list[str]:
        """The drafts from the cell of this name: a feature, or a family's members."""
        return [each for each, draft in self._drafts.items() if draft.run and draft.run.name == name]

    def holds(self, config: Config) -> bool:
        return self.features.configs.get(config.name) == config

    def hidden_by(self, run: CellRun) -> list[str]:
        """A caution, while its name keeps something else from the other cells."""
        return [what] if self._is_bound(run) and (what := run.what_it_hides()) else []

    def origin_for(self, name: str, cell_id: str | None, body: Body) -> Origin:
        """What `name` stands for in its own cell. Run again, it neither sees its result nor loses its source."""
        reads, built_on = body.reads(name), next(filter(self._is_bound, self._runs.get(name, [])[-1:]), None)
        shadowed: Mapping[str, Any] = {name: self._variables[name]} if name in self._variables else {}
        hidden = built_on.origin.hidden if built_on else shadowed
        if built_on and (step := built_on.replaced_by(cell_id, body.code) or self._reopened.get(name)):
            shadowed, built_on = step.origin.shadowed, step.origin.built_on
        return Origin(cell_id, body.code, reads, hidden, shadowed, built_on if reads else None)

    def renames(self, name: str, cell_id: str | None, body: Body) -> list[Rename]:
        """What this cell defined under other names, apart from a feature that it now builds on."""
        found = []
        for old, runs in self._runs.items() if cell_id else ():
            if old == name or not (run := next((each for each in runs if each.origin.cell_id == cell_id), None)):
                continue
            if not self._is_bound(run):
                binding = {old: self._variables[old]} if old in self._variables else {}
            elif others := [each for each in runs if each is not run]:
                binding = {old: others[-1].value}
            else:
                binding = dict(run.origin.hidden)
            if binding or run.origin.reads_own_name or not body.reads(old):
                found.append(Rename(run, binding))
        return found

    def reopen(self, config: Config) -> None:
        """Makes the feature's next cell an edit of the step that once gave this version."""
        if (draft := self.get(config.name)) and draft.run:
            steps, depth = list(draft.run.steps()), self._depths.get((config.name, config.id), 0)
            if 0 < depth <= len(steps) and steps[-depth].origin.reads_own_name:
                self._reopened[draft.run.name] = steps[-depth]

    def record(self, run: CellRun) -> None:
        """Its features take the place of all that its name defined before."""
        others = [each for each in self._runs.get(run.name, []) if each.origin.cell_id != run.origin.cell_id]
        self._runs[run.name] = [*others, run]
        self._reopened.pop(run.name, None)
        depth = len(list(run.steps()))
        self._depths |= {(name, config.id): depth for name, config in run.configs.items()}
        self.drop(name for name in self.of_cell(run.name) if name not in run.configs)
        self.add(run.configs.values(), run)

    def forget(self, run: CellRun) -> None:
        """Another cell of its name is then in force again, if there is one."""
        runs = self._runs[run.name]
        others = self._runs[run.name] = [each for each in runs if each is not run]
        if not others:
            self.drop(self.of_cell(run.name))
        elif runs[-1] is run:
            self.record(others[-1])

    def add(self, configs: Iterable[Config], run: CellRun | None = None) -> None:
        for config in configs:
            old = self.get(config.name)
            self._drafts[config.name] = Draft(config, run, old.earlier | {old.config.id} if old else frozenset())
        self._index()

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            del self._drafts[name]
        self._index()

    @contextlib.contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        before = dict(self._drafts), dict(self._runs), self.features
        try:
            yield
        except BaseException:
            self._drafts, self._runs, self.features = before
            raise

    def _is_bound(self, run: CellRun) -> bool:
        return self._variables.get(run.name) is run.value

    def _index(self) -> None:
        self.features = FeatureSet({name: draft.config for name, draft in self._drafts.items()})

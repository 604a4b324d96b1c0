"""The state behind the magics."""

from __future__ import annotations

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from f3nb.errors import F3Error, did_you_mean
from f3nb.ir.config import Config
from f3nb.ir.node import Node
from f3nb.ir.text import Names
from f3nb.language.declaration import Declaration, newest, with_rows
from f3nb.language.expr import Expr
from f3nb.language.sources import Source, declarations
from f3nb.notebook import requests
from f3nb.notebook.cells import Body
from f3nb.notebook.derived_columns import DerivedColumns
from f3nb.notebook.drafts import Draft, Origin
from f3nb.notebook.progress import RuntimeWithProgress
from f3nb.notebook.releasing import Releasing
from f3nb.notebook.requests import Requests
from f3nb.notebook.runtimes import Bench, Binding
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.sharing import Catalog, Sharing
from f3nb.plan import Plan, link
from f3nb.release import Registry
from f3nb.runtime import Runtime

_MOST_TRIALS = 64
# Only long lists come near this: a full sample of vectors of 4,096 is a third of it.
_MOST_TRIAL_BYTES = 2**30


class State:
    """Cells, clicks and the background refresh each run in a thread of their own, and hold `lock` while they do."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.lock = threading.RLock()
        self.drafts: dict[str, Draft] = {}
        self.catalog = Catalog({})
        self.sample: Requests | None = None
        self.releasing = Releasing()
        self._variables = variables
        self._derived = DerivedColumns()
        # How many steps each version of a feature was built in, and the step that %f3edit has put in a cell.
        self._depths: dict[tuple[str, str], int] = {}
        self._reopened: dict[str, Draft] = {}
        self._sources: dict[str, Declaration] = {}
        self._stand_ins: dict[str, tuple[int, Requests]] = {}
        self._trials: OrderedDict[tuple[object, ...], Trial] = OrderedDict()
        self._bench = Bench(lambda: self.catalog.configs)

    def origin_for(self, name: str, cell_id: str | None, body: Body) -> Origin:
        """What `name` stands for in its own cell. Run again, it neither sees its result nor loses its source."""
        draft, reads = self.drafts.get(name), body.reads(name)
        shadowed: Mapping[str, Any] = {name: self._variables[name]} if name in self._variables else {}
        built_on = draft if draft and shadowed.get(name) is draft.expr else None
        if built_on and (step := built_on.replaced_by(cell_id, body.code) or self._reopened.get(name)):
            shadowed, built_on = step.origin.shadowed, step.origin.built_on
        return Origin(cell_id, body.code, reads, shadowed, built_on if reads else None)

    def reopen(self, config: Config) -> None:
        """Makes the feature's next cell an edit of the step that once gave this version."""
        steps = list(self.drafts[config.name].steps()) if config.name in self.drafts else []
        depth = self._depths.get((config.name, config.id), 0)
        if 0 < depth <= len(steps) and steps[-depth].origin.reads_own_name:
            self._reopened[config.name] = steps[-depth]

    def define(self, config: Config, expr: Expr, cell: str, origin: Origin, variables: Mapping[str, Any]) -> None:
        """`variables` are those that the cell ended with, since it may have derived columns for itself."""
        self._derived.learn(_held(variables, Source))
        old = self.drafts.get(config.name)
        earlier = old.earlier | {old.config.id} if old else frozenset()
        draft = self.drafts[config.name] = Draft(config, expr, cell, origin, earlier)
        self._reopened.pop(config.name, None)
        self._depths[config.name, config.id] = len(list(draft.steps()))
        self.catalog = Catalog({name: draft.config for name, draft in self.drafts.items()})
        self._sources = newest([self._sources, declarations(expr)])

    @contextlib.contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        before = dict(self.drafts), self.catalog
        try:
            yield
        except BaseException:
            self.drafts, self.catalog = before
            raise

    def draft(self, name: str) -> Draft:
        if name not in self.drafts:
            hint = did_you_mean(name, self.drafts) if self.drafts else f"Define it with %%f3feature {name}."
            raise F3Error(f"This notebook has no feature {name!r}. {hint}")
        return self.drafts[name]

    def config(self, name: str) -> Config:
        """The draft of that name, or else the live feature."""
        live = self.releasing.live().configs
        return live[name] if name in live and name not in self.drafts else self.draft(name).config

    def sources(self, needed_by: Sequence[Node] = ()) -> Mapping[str, Declaration]:
        """The latest declaration with rows of each name, among the notebook's variables and behind its drafts."""
        held = _held(self._variables, Source | Expr)
        self._derived.learn(value for value in held if isinstance(value, Source))
        self._sources = newest([self._sources, *map(declarations, held)])
        return with_rows(self._sources, needed_by)

    def names(self) -> Names:
        """Of all the derived columns that the notebook has had."""
        self.sources()
        return self._derived.names

    def sharing(self) -> Sharing:
        return Sharing(self.catalog, self.releasing.live())

    def requests_for(self, config: Config) -> Requests:
        if self.sample is not None:
            return self.sample
        source = requests.stand_in(config, self.sources(), self._derived)
        if self._stand_ins.get(source.name, (None,))[0] != source.serial:
            self._stand_ins[source.name] = source.serial, requests.from_source(source)
        return self._stand_ins[source.name][1]

    def trial(self, config: Config, on: Requests | None = None) -> Trial:
        """The feature on today's sample and sources."""
        sources, on = self.sources(config.nodes), on or self.requests_for(config)
        key = (
            (config.digest, *self._derived.names_in(config).items()),
            on,
            *[source.serial for source in sources.values()],
        )
        # Older trials would keep replaced data alive.
        for stale in [other for other in self._trials if other[2:] != key[2:]]:
            del self._trials[stale]
        if key not in self._trials:
            self._trials[key] = Trial(config, on, sources, self._bench, self._derived)
        self._trials.move_to_end(key)
        while len(self._trials) > _MOST_TRIALS or (
            len(self._trials) > 1 and sum(trial.held_bytes for trial in self._trials.values()) > _MOST_TRIAL_BYTES
        ):
            self._trials.popitem(last=False)
        return self._trials[key]

    def built_on_older(self, config: Config) -> Sequence[str]:
        """The other features that hold a copy of an earlier version of this one, and none of this version."""
        draft, sharing = self.drafts.get(config.name), self.sharing()
        released = {release.config.id for release in self.releasing.history(config.name)}
        older = (released | (draft.earlier if draft else set())) - {config.id}
        found = []
        for name in dict.fromkeys(name for node_id in sorted(older) for name in sharing.users(node_id)):
            ids = {node.id for node in self.config(name).nodes}
            # A feature that equals the older version is its twin, and was not built on it.
            if name != config.name and config.id not in ids and older & (ids - {self.config(name).id}):
                found.append(name)
        return found

    def stamp(self) -> tuple[object, ...]:
        """Differs whenever a view may have to change."""
        serials = [source.serial for source in self.sources().values()]
        releasing = self.releasing
        released = releasing.existing, releasing.live(), releasing.revision, releasing.working, releasing.unattended()
        return self.catalog, self.sample, *released, *serials


def _held(variables: Mapping[str, Any], kind: Any) -> list[Any]:
    # `isinstance` would wake any lazy proxy that the notebook holds.
    return [value for value in list(variables.values()) if issubclass(type(value), kind)]


class Workspace:
    """The features that this notebook has defined, and what runs and releases them.

    >>> f3.workspace().runtime.plan.id == f3.workspace().plan.id
    True
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._binding = Binding(RuntimeWithProgress)

    @property
    def configs(self) -> Mapping[str, Config]:
        """Each draft by name, in the order of first definition.

        >>> f3.workspace().configs["spend"]
        <Config spend 5b469d9c: log.by('user').window('1d').sum(log.price)>
        """
        return MappingProxyType(self._state.catalog.configs)

    @property
    def plan(self) -> Plan:
        """The drafts, linked.

        >>> f3.workspace().plan.features
        ('spend',)
        """
        return link(self.configs.values())

    @property
    def runtime(self) -> Runtime:
        """The plan on the latest declaration of each source. Its long backfills show their progress.

        >>> f3.workspace().runtime.backfill(requests)["spend"].tolist()
        [12.0, 1.0, 0.0]
        """
        with self._state.lock:
            return self._binding.runtime(plan := self.plan, self._state.sources(plan.nodes))

    @property
    def registry(self) -> Registry:
        """The one that `%f3registry` chose, or else that of $F3NB_REGISTRY, or else a SQLite file under .f3nb/.

        >>> f3.workspace().registry.history("spend")  # A draft is not there until it is queued.
        []
        """
        with self._state.lock:
            return self._state.releasing.registry

    def __repr__(self) -> str:
        return f"<Workspace: {', '.join(self.configs) or 'no features'}>"

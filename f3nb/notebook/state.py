"""The state behind the magics."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from f3nb.errors import F3Error, brief, did_you_mean
from f3nb.ir.config import Config
from f3nb.ir.node import Node
from f3nb.ir.text import Names
from f3nb.language.declaration import Declaration, Declarations, newest, with_rows
from f3nb.language.expr import Expr
from f3nb.language.sources import Source, declarations
from f3nb.notebook import requests
from f3nb.notebook.derived_columns import DerivedColumns
from f3nb.notebook.drafts import Draft, Drafts
from f3nb.notebook.patterns import is_pattern, matching
from f3nb.notebook.releasing import Releasing
from f3nb.notebook.requests import Requests
from f3nb.notebook.runtimes import Bench
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.sharing import Sharing
from f3nb.notebook.traffic import Traffic

_MOST_TRIALS = 64
# Only long lists come near this: a full sample of vectors of 4,096 is a third of it.
_MOST_TRIAL_BYTES = 2**30


class State:
    """Cells, clicks and the background refresh each run in a thread of their own, and hold `lock` while they do."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.lock = threading.RLock()
        self.drafts = Drafts(variables)
        self.sample: Requests | None = None
        self.releasing = Releasing()
        self.traffic: Traffic | None = None
        self._variables = variables
        self._derived = DerivedColumns()
        self._sources: dict[str, Declaration] = {}
        self._stand_ins: dict[str, tuple[int, Requests]] = {}
        self._trials: OrderedDict[tuple[object, ...], Trial] = OrderedDict()
        self._bench = Bench(lambda: self.drafts.features.configs)

    def learn(self, values: Iterable[object]) -> None:
        """Of sources and expressions that no variable of the notebook may hold."""
        held = _held(values, Source | Expr)
        self._derived.learn(value for value in held if isinstance(value, Source))
        self._sources = newest([self._sources, *map(declarations, held)])

    def named(self, words: Iterable[str], *, live: bool = False) -> list[str]:
        """The drafts, and with `live` the live features, that names, families and patterns stand for."""
        known = dict.fromkeys([*self.drafts, *(self.releasing.live().configs if live else ())])
        found: list[str] = []
        for word in words:
            if not isinstance(word, str):
                raise F3Error(f"A feature is named by text, not by {brief(word)}. Give each name in quotes.")
            if is_pattern(word):
                found += matching(word, known)
            elif names := self.drafts.of_cell(word) or [word] * (word in known):
                found += names
            else:
                raise _unknown(word, known)
        return list(dict.fromkeys(found))

    def draft(self, name: str) -> Draft:
        if name not in self.drafts:
            raise _unknown(name, self.drafts)
        return self.drafts[name]

    def config(self, name: str) -> Config:
        """The draft of that name, or else the live feature."""
        live = {} if name in self.drafts else self.releasing.live().configs
        return live[name] if name in live else self.draft(name).config

    def sources(self, needed_by: Sequence[Node] = ()) -> Mapping[str, Declaration]:
        """The latest declaration with rows of each name, among the notebook's variables and behind its drafts."""
        self.learn(self._variables.values())
        return with_rows(self._sources, needed_by)

    def names(self) -> Names:
        """Of all the derived columns that the notebook has had."""
        self.sources()
        return self._derived.names

    def sharing(self) -> Sharing:
        return Sharing(self.drafts.features, self.releasing.live())

    def _requests_for(self, config: Config, sources: Declarations) -> Requests:
        if self.sample is not None:
            return self.sample
        source = requests.stand_in(config, sources, self._derived)
        if self._stand_ins.get(source.name, (None,))[0] != source.serial:
            self._stand_ins[source.name] = source.serial, requests.from_source(source)
        return self._stand_ins[source.name][1]

    def trial(self, config: Config, on: Requests | None = None) -> Trial:
        """The feature on today's sample and sources."""
        sources = self.sources(config.nodes)
        on = on or self._requests_for(config, sources)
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

    def one_of_many(self, config: Config) -> Trial:
        """A trial that is not kept, on the sources as `sources` last found them."""
        sources = with_rows(self._sources, config.nodes)
        return Trial(config, self._requests_for(config, sources), sources, self._bench, self._derived)

    def built_on_older(self, config: Config) -> Sequence[str]:
        """The other features that hold a copy of an earlier version of this one."""
        draft, sharing = self.drafts.get(config.name), self.sharing()
        released = {release.config.id for release in self.releasing.history(config.name)}
        older = (released | (draft.earlier if draft else set())) - {config.id}
        return sharing.built_on(sorted(older), config)

    def stamp(self) -> tuple[object, ...]:
        """Differs whenever a view may have to change."""
        serials = [source.serial for source in self.sources().values()]
        releasing = self.releasing
        released = releasing.existing, releasing.live(), releasing.revision, releasing.working, releasing.unattended()
        traffic = self.traffic, self.traffic and self.traffic.readings
        return self.drafts.features, self.sample, *released, *traffic, *serials


def _unknown(name: str, known: Collection[str]) -> F3Error:
    """A registry knows no families, so only a pattern finds one that this kernel has not defined."""
    if any(each.startswith(f"{name}_") for each in known):
        hint = f"For those that begin with it, write {name}_*."
    else:
        hint = did_you_mean(name, known) if known else f"Define it with %%f3feature {name}."
    return F3Error(f"This notebook has no feature {name!r}. {hint}")


def _held(values: Iterable[object], kind: Any) -> list[Any]:
    # `isinstance` would wake any lazy proxy that the notebook holds.
    return [value for value in list(values) if issubclass(type(value), kind)]

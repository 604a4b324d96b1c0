"""What programs see of the notebook's state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from f3nb.ir.config import Config
from f3nb.language.expr import Expr
from f3nb.notebook import families
from f3nb.notebook.progress import RuntimeWithProgress
from f3nb.notebook.runtimes import Binding
from f3nb.notebook.state import State
from f3nb.phrases import some
from f3nb.plan import Plan, link
from f3nb.release import Registry
from f3nb.runtime import Runtime

_MOST_SHOWN = 50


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
        return MappingProxyType(self._state.drafts.features.configs)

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

    def define(self, features: Mapping[str, Expr] | Iterable[Config] | Config) -> None:
        """Adds drafts, all or none, from a dict of name to expression or from configs. It binds no variable.

        >>> f3.workspace().define({f"views_{size}": log.by("user").window(size).count() for size in ["1h", "1d"]})
        >>> f3.workspace().plan.features
        ('spend', 'views_1h', 'views_1d')
        """
        configs = families.of_argument(features)
        with self._state.lock:
            self._state.learn(features.values() if isinstance(features, Mapping) else ())
            self._state.drafts.add(configs.values())

    def drop(self, *names: str) -> None:
        """Removes drafts, by their names, their family's or a pattern. Variables and releases stay as they are.

        >>> f3.workspace().drop("sp*")
        >>> f3.workspace()
        <Workspace: no features>
        """
        with self._state.lock:
            self._state.drafts.drop(self._state.named(names))

    def __repr__(self) -> str:
        return f"<Workspace: {some(list(self.configs), _MOST_SHOWN) or 'no features'}>"
